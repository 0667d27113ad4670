"""`@component`: from a class with annotated fields to a component class."""

import dataclasses
import inspect
import re
import sys
import types
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeVar, dataclass_transform, get_args, get_origin, overload

import numpy as np

from ecs_physics.ecs.component import Component, is_component_class
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.user_classes import UserComponent, check_key, check_name, new_class
from ecs_physics.ecs.user_fields import FieldSpec
from ecs_physics.ecs.vectors import Quaternion, Vector
from ecs_physics.validation.checks import BadTypeError, InputError, show, suggestion

T = TypeVar("T")
_NUMBERS = {float: "float", np.float64: "float", int: "int", np.int64: "int", bool: "bool", np.bool_: "bool"}
_SINGLE: dict[Any, str] = {**_NUMBERS, Vector: "vector", Quaternion: "quaternion", Entity: "entity"}
_KINDS = {"f": "float", "i": "int", "u": "int", "b": "bool"}
_ALLOWED = (
    "a field is a float, int, bool, ep.Vector, ep.Quaternion, ep.Entity, or a fixed array of floats, ints or bools"
)
_NO_DEFAULT: Any = dataclasses.MISSING


@overload
def component(cls: type[T], /) -> type[T]: ...
@overload
def component(*, key: str | None = None) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(eq_default=False, field_specifiers=(dataclasses.field,))
def component(cls: Any = None, /, *, key: str | None = None) -> Any:
    """Make a class with annotated fields a component, which worlds store in arrays.

    Its `key` names it in scene files, and is the class name in snake case unless it is given.
    """
    nearby = sys._getframe(1).f_locals  # string annotations may name what a function has imported
    return (lambda cls: _declare(cls, key, nearby)) if cls is None else _declare(cls, key, nearby)


def _declare(cls: Any, key: str | None, nearby: Mapping[str, Any]) -> Any:
    if not isinstance(cls, type):
        raise BadTypeError(f"@component goes on a class, not on {show(cls)}")
    try:
        _check_class(cls)
        if key is None:
            key = re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", cls.__name__)
            key = key.lower().lstrip("_")
        check_key(key, '; rename the class, or write @ep.component(key="...")')
        members = {name: member for name, member in vars(cls).items() if name not in ("__dict__", "__weakref__")}
        bases = tuple(base for base in cls.__bases__ if base not in (object, Component))
        bases += () if issubclass(cls, UserComponent) else (UserComponent,)
        if any(base.__dictoffset__ for base in bases):
            members.setdefault("__setattr__", _set_known)
        members["__qualname__"] = cls.__qualname__
        made = new_class(cls.__name__, bases, members, key, tuple(_specs(cls, nearby).values()))
    except InputError as error:
        raise error.inside(subject=cls.__name__) from None
    for cell in _class_cells(members):
        if cell.cell_contents is cls:
            cell.cell_contents = made
    return made


def _check_class(cls: type) -> None:
    if dataclasses.is_dataclass(cls):
        raise BadTypeError("a component has a constructor already, so leave out @dataclass")
    if is_component_class(cls):
        if not cls._is_users:
            raise BadTypeError(f"a component of your own cannot extend {cls._class.__name__}")
        if cls._class is cls:
            raise BadTypeError("it is a component already")
    if type(cls) is not type:
        raise BadTypeError(f"a component cannot have the metaclass {type(cls).__name__}")
    for base in cls.__mro__[:-1]:
        if base in (Component, UserComponent, typing.Generic) or vars(base).get("_class") is base:
            continue
        for name in ("__init__", "__new__", "__post_init__"):
            if name in vars(base):
                raise BadTypeError(f"a component cannot have {name}, as worlds make its handles; use a classmethod")
        if vars(base).get("__slots__"):
            raise BadTypeError("a component keeps nothing but its fields, so leave out __slots__")
        for name in vars(base).keys() - {"_fields", "_inner_fields"} if issubclass(base, Component) else vars(base):
            if not name.startswith("__") and (hasattr(UserComponent, name) or name in ("_class", "_key", "_specs")):
                raise BadTypeError("the engine uses this name", name)


def _set_known(component: Component, name: str, value: Any) -> None:
    """A base class has given it a `__dict__`, in which a typo would go unnoticed."""
    if not hasattr(getattr(type(component), name, None), "__set__") and type(component) is component._class:
        raise AttributeError(f"{type(component).__name__} has no field {name!r}{suggestion(name, component._fields)}")
    object.__setattr__(component, name, value)


def _class_cells(members: Mapping[str, Any]) -> Iterator[types.CellType]:
    """Those through which a bare `super()` finds its class."""
    for member in members.values():
        functions: Any = (member.fget, member.fset) if isinstance(member, property) else (member,)
        for function in functions:
            function = inspect.unwrap(function) if type(function) in (types.FunctionType, classmethod) else None
            if isinstance(function, types.FunctionType) and "__class__" in function.__code__.co_freevars:
                yield (function.__closure__ or ())[function.__code__.co_freevars.index("__class__")]


def _specs(cls: type, nearby: Mapping[str, Any]) -> dict[str, FieldSpec]:
    specs: dict[str, FieldSpec] = {}
    for base in reversed(cls.__mro__):
        if "_specs" in vars(base):
            specs |= {spec.name: spec for spec in vars(base)["_specs"]}
        elif base not in (Component, UserComponent):
            hints = inspect.get_annotations(base)
            for name in [*hints, *(name for name in specs if name in vars(base) and name not in hints)]:
                try:
                    if name not in hints:
                        specs[name] = specs[name]._replace(required=False, default=_default(base, name)).checked()
                    elif (hint := _evaluated(hints[name], base, nearby)) is not ClassVar:
                        check_name(name, "a field's name")
                        specs[name] = _spec(name, hint, _default(base, name)).checked()
                except InputError as error:
                    raise error.inside(name) from None
    return specs


def _default(cls: type, name: str) -> Any:
    default = vars(cls).get(name, _NO_DEFAULT)
    if isinstance(default, dataclasses.Field):
        return default.default if default.default_factory is dataclasses.MISSING else default.default_factory()
    return default


def _evaluated(hint: Any, cls: type, nearby: Mapping[str, Any]) -> Any:
    if (
        hint is ClassVar
        or get_origin(hint) is ClassVar
        or (isinstance(hint, str) and re.match(r"(\w+\.)?ClassVar\b", hint))
    ):
        return ClassVar
    scope = {"Entity": Entity, "Vector": Vector, "Quaternion": Quaternion, "NDArray": np.typing.NDArray}
    module = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    try:
        holder = types.SimpleNamespace(__annotations__={"hint": hint})
        return typing.get_type_hints(holder, scope | module, dict(nearby))["hint"]
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        raise BadTypeError(f"its type {hint!r} cannot be read: {error}") from None


def _spec(name: str, hint: Any, default: Any) -> FieldSpec:
    required = default is _NO_DEFAULT
    default = None if required else default
    if get_origin(hint) in (typing.Union, types.UnionType) and {*get_args(hint)} == {Entity, type(None)}:
        hint = Entity
    if isinstance(hint, type) and hint in _SINGLE:
        return FieldSpec(name, _SINGLE[hint], (), required, default)
    item, sides = _array(hint, hint)
    if item is None or None in sides:
        if required:
            raise BadTypeError("needs a default, which gives the array its shape")
        try:
            sample = np.asarray(default)
        except ValueError:
            sample = np.asarray(None)
        if not sample.ndim or sample.dtype.kind not in _KINDS:
            raise BadTypeError(f"its default must be an array of numbers, not {show(default)}")
        item, sides = item or _KINDS[sample.dtype.kind], sample.shape
    return FieldSpec(name, item, tuple(side or 0 for side in sides), required, default)


def _array(hint: Any, whole: Any) -> tuple[str | None, tuple[int | None, ...]]:
    """The type of its items and its sides, as far as the annotation says."""
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if isinstance(hint, type) and hint in _NUMBERS:
        return _NUMBERS[hint], ()
    if origin is np.ndarray or origin is np.typing.NDArray:
        item: Any = (get_args(arguments[-1]) or arguments)[-1] if arguments else Any
        if item in _NUMBERS or item is Any or isinstance(item, TypeVar):
            return _NUMBERS.get(item), (None,)
        raise BadTypeError(f"an array holds float64, int64 or bool, not {getattr(item, '__name__', item)}")
    if origin in (tuple, list, Sequence):
        if not arguments:
            return None, (None,)
        if all(each in (arguments[0], ...) for each in arguments):
            item, sides = _array(arguments[0], whole)
            return item, (len(arguments) if origin is tuple and ... not in arguments else None, *sides)
    label = whole.__name__ if isinstance(whole, type) else str(whole)
    raise BadTypeError(f"cannot be of the type {label}: {_ALLOWED}; keep other things in entity.data")
