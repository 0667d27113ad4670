"""Writes the `__init__` of a component class. It does what `Component.__init__` does, without a loop."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ecs_physics.ecs.component import Component, is_same
from ecs_physics.validation.checks import InputError, suggestion

C = TypeVar("C", bound=type[Component])
_MISSING: Any = object()


def _unknown(component: Component, names: dict[str, Any]) -> TypeError:
    name = next(iter(names))
    return TypeError(f"{type(component).__name__} has no field {name!r}{suggestion(name, component._fields)}")


def _needed(component: Component, name: str) -> TypeError:
    return TypeError(f"{type(component).__name__} needs the field {name!r}")


def _placed(error: InputError, component: Component, name: str) -> InputError:
    return error.inside(*() if error.path[:1] == (name,) else (name,), subject=type(component).__name__)


def constructor(cls: type[Component], names: Sequence[str]) -> Callable[..., None]:
    """It takes the fields in this order. Its own names begin with an underscore, which those of fields never do."""
    defaults = {name: f"_default_{name}" for name in names}
    checks = ["    if _others: raise _unknown(_self, _others)"]
    checks += [f"    if {name} is {defaults[name]}: raise _needed(_self, {name!r})" for name in cls._required]
    parameters = ["_self", "/", *(f"{name}={default}" for name, default in defaults.items()), "**_others"]
    return _written(cls, names, parameters, checks, {"_unknown": _unknown, "_needed": _needed})


def unrolled(cls: C) -> C:
    """For a class whose `__init__` only passes its arguments on. That still serves subclasses, which may differ."""
    general = cls.__init__
    _, *taken = inspect.signature(general).parameters.values()
    names = [each.name for each in taken]
    parameters = ["_self", *(name if name in cls._required else f"{name}=_default_{name}" for name in names)]
    if by_keyword := sum(each.kind is each.KEYWORD_ONLY for each in taken):
        parameters.insert(-by_keyword, "*")
    check = f"    if _type(_self) is not _cls: return _general(_self, {', '.join(f'{name}={name}' for name in names)})"
    made = _written(cls, names, parameters, [check], {"_cls": cls, "_general": general})
    cls.__init__ = functools.update_wrapper(made, general)  # type: ignore[method-assign]
    return cls


def _written(
    cls: type[Component], names: Sequence[str], parameters: list[str], checks: list[str], scope: dict[str, Any]
) -> Callable[..., None]:
    scope |= {"_placed": _placed, "_same": is_same, "_InputError": InputError, "_type": type, "_tuple": tuple}
    lines = [f"def __init__({', '.join(parameters)}):", *checks]
    lines += ["    _self._given = _given = {}", "    _self._host = None", "    _self._slot = 0"]
    for name in names:
        field, default = cls._fields[name], f"_default_{name}"
        scope[default], scope[f"_parse_{name}"] = _MISSING if name in cls._required else field.default, field.rule.parse
        lines += [
            f"    if {name} is not {default}:",
            f"        try: _given[{name!r}] = _plain = _parse_{name}({name})",
            f"        except _InputError as _error: raise _placed(_error, _self, {name!r}) from None",
        ]
        if isinstance(field.default, tuple) and is_same(field.default, field.default):
            same = f"_type(_plain) is _type({name}) is _tuple and _plain == {default} and _same({name}, {default})"
            lines += [f"        if {same}: del _given[{name!r}]"]
    exec(compile("\n".join(lines), f"<constructor of {cls.__name__}>", "exec"), scope)
    made: Callable[..., None] = scope["__init__"]
    made.__qualname__, made.__module__ = f"{cls.__qualname__}.__init__", cls.__module__
    return made
