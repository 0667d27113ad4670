"""Small immutable values that are classes in Python and objects in JSON: shapes, motions, motors and springs."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from ecs_physics.kernel.values import per_class
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadTypeError, BadValueError, Rule, Schema, show

V = TypeVar("V", bound="ValidatedValue")


T = TypeVar("T")


@per_class
def rules_of(cls: Any) -> dict[str, Rule]:
    return {field.name: field.type.__metadata__[0] for field in dataclasses.fields(cls)}  # type: ignore[union-attr]


@per_class
def required_of(cls: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(cls) if field.default is dataclasses.MISSING]


@dataclass(frozen=True)
class ValidatedValue:
    """Parses each field by the rule in its annotation."""

    def __post_init__(self) -> None:
        for name, rule in rules_of(self.__class__).items():
            object.__setattr__(self, name, rule.check(getattr(self, name), name, subject=type(self).__name__))

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_value, (type(self), {name: getattr(self, name) for name in rules_of(self.__class__)})

    @classmethod
    def _trusted(cls, **members: Any) -> Self:
        """From plain fields and baked members that were checked before."""
        made = cls.__new__(cls)
        vars(made).update(members)
        return made


def restore_value(cls: type[V], fields: dict[str, Any]) -> V:
    """Stored pickles name this function."""
    with checks.resuming():
        return cls(**fields)


def pickled_by_position(*names: str) -> Callable[[type[V]], type[V]]:
    """For a class that takes only keywords. Some stored pickles call it with exactly these fields, by position."""

    def allow(cls: type[V]) -> type[V]:
        by_keyword = cls.__init__

        @functools.wraps(by_keyword)
        def initialise(self: V, *values: Any, **fields: Any) -> None:
            if len(values) == len(names) and not fields:
                values, fields = (), dict(zip(names, values, strict=True))
            by_keyword(self, *values, **fields)

        cls.__init__ = initialise  # type: ignore[method-assign, assignment]
        return cls

    return allow


def grown(cls: type[T]) -> type[T]:
    """For a frozen dataclass with slots. The fields that it has gained since a pickle was stored get their defaults."""
    fields = dataclasses.fields(cls)  # type: ignore[arg-type]

    def set_state(self: T, state: list[Any]) -> None:
        for index, field in enumerate(fields):
            object.__setattr__(self, field.name, state[index] if index < len(state) else field.default)

    cls.__setstate__ = set_state  # type: ignore[attr-defined]
    return cls


def value_schema(cls: type, **constants: str) -> Schema:
    properties = {name: {"const": value} for name, value in constants.items()}
    properties |= {name: rule.schema for name, rule in rules_of(cls).items()}
    return checks.object_schema(properties, [*constants, *required_of(cls)]) | {"description": cls.__doc__}


class ValueRule(Rule):
    """An instance of one of some classes, or a dict of its fields. With several, the dict names its `type`."""

    def __init__(self, noun: str, *classes: type[ValidatedValue]) -> None:
        self.noun, self.types = noun, {cls.__name__.lower(): cls for cls in classes}
        self.tagged = len(classes) > 1
        options = [value_schema(cls, **({"type": name} if self.tagged else {})) for name, cls in self.types.items()]
        self.schema = {"oneOf": options} if self.tagged else options[0]

    def parse(self, value: Any) -> Any:
        if type(value) in self.types.values():
            return value
        if not isinstance(value, Mapping):
            raise BadTypeError(f"must be {self.noun}, not {show(value)}")
        if self.tagged and "type" not in value:
            raise BadValueError("the key 'type' is missing")
        cls = self.types[
            checks.Choice(*self.types).check(value["type"], "type") if self.tagged else next(iter(self.types))
        ]
        fields = checks.check_keys(value, ["type"] * self.tagged + [*rules_of(cls)], required_of(cls))
        return cls(**{field.name: fields[field.name] for field in dataclasses.fields(cls) if field.name in fields})


class FrozenMapping(Mapping[str, T]):
    """Read-only like a `MappingProxyType`, which cannot be pickled. Stored pickles name this class."""

    def __init__(self, items: Mapping[str, T]) -> None:
        self._items = dict(items)

    def __getitem__(self, key: str) -> T:
        return self._items[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __or__(self, other: Mapping[str, T]) -> dict[str, T]:
        return {**self, **other}

    def __ror__(self, other: Mapping[str, T]) -> dict[str, T]:
        return {**other, **self}

    def copy(self) -> dict[str, T]:
        """As a dict."""
        return dict(self)

    def __repr__(self) -> str:
        return repr(self._items)
