"""The classes of users' components, and the stand-ins for those that a file describes."""

import functools
import inspect
import keyword
import unicodedata
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ecs_physics.ecs.component import Component, restore_component
from ecs_physics.ecs.constructors import constructor
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.registry import COMPONENTS, SCENE_KEYS
from ecs_physics.ecs.user_fields import FieldSpec
from ecs_physics.kernel.sparse import Sparse
from ecs_physics.kernel.tables import Row, Slots, layout_of
from ecs_physics.validation.checks import BadValueError, show

Specs = tuple[FieldSpec, ...]
MOST_FIELDS = 256
_LARGEST_ROW = 1 << 16  # bytes


class UserComponent(Component):
    """Its rows are in a sparse set of each world that has met it."""

    __slots__ = ()
    _is_users, _is_body = True, False
    _bit, _tables = 0, ()
    _specs: ClassVar[Specs]
    _stands_in: ClassVar[bool] = False

    @classmethod
    def _storage(cls, host: Host) -> Sparse[Any]:
        return host.user_tables[cls._class]

    @classmethod
    def _has(cls, host: Host, slots: Slots) -> Any:
        index = host.user_tables[cls._class].index.data
        return index.item(slots) != 0 if type(slots) is int else index[slots] != 0

    def _values(self) -> dict[str, Any]:
        values = super()._values()
        return dict.fromkeys(self._required) | values if self._slot else values  # a reference may have become None

    def __reduce__(self) -> tuple[Any, ...]:
        reduced = super().__reduce__()
        return (
            (restore_stand_in, (self._key, tuple(map(tuple, self._specs)), reduced[1][1]))
            if self._stands_in
            else reduced
        )


def check_name(name: Any, noun: str) -> None:
    plain = isinstance(name, str) and name.isidentifier() and unicodedata.normalize("NFKC", name) == name
    if not plain or keyword.iskeyword(name) or name.startswith("_"):
        raise BadValueError(f"{noun} must be a Python name that does not start with an underscore, not {show(name)}")


def check_key(key: Any, hint: str = "") -> None:
    check_name(key, "a component's key")
    if key in SCENE_KEYS or any(key == cls._key for cls in COMPONENTS):
        raise BadValueError(f"the key {key!r} is the engine's own{hint}")


@functools.cache
def row_for(specs: Specs) -> type[Row]:
    """It is no member of the class, which cloudpickle must be able to carry to a batch's workers."""
    columns = {spec.name: spec.column() for spec in specs}
    members = {"__annotations__": columns, "__module__": __name__, "_spare": int(not specs)}
    return type(Row)("UserRow", (Row,), members)  # type: ignore[no-any-return,misc]


def row_dtype(cls: type[UserComponent]) -> np.dtype[Any]:
    return layout_of(row_for(cls._specs)).dtype


def new_class(name: str, bases: tuple[type, ...], members: dict[str, Any], key: str, specs: Specs) -> Any:
    if len(specs) > MOST_FIELDS:
        raise BadValueError(f"a component has at most {MOST_FIELDS} fields")
    if layout_of(row_for(specs)).dtype.itemsize > _LARGEST_ROW:
        raise BadValueError(f"a component's fields may take at most {_LARGEST_ROW >> 10} KiB")
    names = tuple(spec.name for spec in specs)
    members = {"__match_args__": names} | members | {spec.name: spec.field() for spec in specs}
    members |= {"__slots__": (), "_key": key, "_specs": specs}
    cls: Any = type(name, bases, members | {"_required": tuple(spec.name for spec in specs if spec.required)})
    cls._class, cls._fields = cls, {name: members[name] for name in names}
    cls.__init__ = constructor(cls, names)
    cls.__init__.__signature__ = _signature(specs)
    return cls


def _signature(specs: Sequence[FieldSpec]) -> inspect.Signature:
    """For `help`. It cannot say that a required field may come by position after one with a default."""
    parameter = inspect.Parameter
    kind: Any = parameter.POSITIONAL_OR_KEYWORD
    parameters, optional = [parameter("_self", parameter.POSITIONAL_ONLY)], False
    for spec in specs:
        kind, optional = parameter.KEYWORD_ONLY if spec.required and optional else kind, optional or not spec.required
        parameters.append(parameter(spec.name, kind, default=parameter.empty if spec.required else spec.default))
    return inspect.Signature(parameters)


@functools.cache
def stand_in(key: str, specs: Specs) -> type[UserComponent]:
    members = {"__doc__": "Stands in for a class that this world has not met.", "_stands_in": True}
    return new_class(key.title().replace("_", ""), (UserComponent,), members, key, specs)  # type: ignore[no-any-return]


def restore_stand_in(key: str, specs: Sequence[Sequence[Any]], values: dict[str, Any]) -> Component:
    """Stored pickles name this function."""
    return restore_component(stand_in(key, tuple(FieldSpec(*spec) for spec in specs)), values)


def check_fits(stored: Specs, cls: type[UserComponent]) -> None:
    """Refuse a class that cannot take over values that were stored with these fields."""
    own = {spec.name: spec for spec in cls._specs}
    holder = f"this world's {cls._key!r}" if cls._stands_in else f"the class {cls.__name__}"
    for spec in stored:
        if spec.name not in own:
            raise BadValueError(f"the stored {cls._key!r} has the field {spec.name!r}, which {holder} lacks")
        if (label := own.pop(spec.name).label) != spec.label:
            raise BadValueError(f"the stored {cls._key}.{spec.name} is {spec.label}, but {holder} has it as {label}")
    for spec in own.values():
        if spec.required:
            raise BadValueError(
                f"the stored {cls._key!r} has no field {spec.name!r}, so {holder} needs a default for it"
            )
