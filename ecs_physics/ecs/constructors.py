"""Writes the `__init__` of a component class. It does what `Component.__init__` does, without a loop."""

from collections.abc import Callable, Sequence
from typing import Any

from ecs_physics.ecs.component import Component, is_same
from ecs_physics.validation.checks import InputError, suggestion

_MISSING: Any = object()


def _unknown(component: Component, names: dict[str, Any]) -> TypeError:
    name = next(iter(names))
    return TypeError(f"{type(component).__name__} has no field {name!r}{suggestion(name, component._fields)}")


def _needed(component: Component, name: str) -> TypeError:
    return TypeError(f"{type(component).__name__} needs the field {name!r}")


def _placed(error: InputError, component: Component, name: str) -> InputError:
    return error.inside(*() if error.path[:1] == (name,) else (name,), subject=type(component).__name__)


def constructor(
    cls: type[Component], by_position: Sequence[str], by_keyword: Sequence[str] = ()
) -> Callable[..., None]:
    """Its own names begin with an underscore, which those of fields never do."""
    names = [*by_position, *by_keyword]
    scope: dict[str, Any] = {"_unknown": _unknown, "_needed": _needed, "_placed": _placed, "_same": is_same}
    scope |= {"_InputError": InputError, "_type": type, "_tuple": tuple}
    parameters, checks, parsing = [], [], []
    for index, name in enumerate(names):
        field, default = cls._fields[name], f"_default{index}"
        scope[default], scope[f"_parse{index}"] = _MISSING if name in cls._required else field.default, field.rule.parse
        parameters += ["*"] * (index == len(by_position)) + [f"{name}={default}"]
        if name in cls._required:
            checks += [f"    if {name} is {default}: raise _needed(_self, {name!r})"]
        differs = f"{name} is not {default}"
        if isinstance(field.default, tuple) and is_same(field.default, field.default):
            differs += f" and not (_type({name}) is _tuple and _same({name}, {default}))"
        parsing += [
            f"    if {differs}:",
            f"        try: _given[{name!r}] = _parse{index}({name})",
            f"        except _InputError as _error: raise _placed(_error, _self, {name!r}) from None",
        ]
    lines = [
        f"def __init__(_self, /, {''.join(f'{each}, ' for each in parameters)}**_others):",
        "    _self._given = _given = {}",
        "    _self._host = None",
        "    _self._slot = 0",
        "    if _others: raise _unknown(_self, _others)",
        *checks,
        *parsing,
    ]
    exec(compile("\n".join(lines), f"<constructor of {cls.__name__}>", "exec"), scope)
    made: Callable[..., None] = scope["__init__"]
    made.__qualname__, made.__module__ = f"{cls.__qualname__}.__init__", cls.__module__
    return made
