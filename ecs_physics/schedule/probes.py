"""Numbers in a world's state, named ahead of time, and conditions on them.

`STATE.awake.count > 1` reads nothing. It is data, which the driver tests in each step without any Python.
"""

import dataclasses
from dataclasses import dataclass

from ecs_physics.ecs.state import State
from ecs_physics.kernel.layouts import Layout, NumbersLayout
from ecs_physics.kernel.tables import Row, RowLayout, SpanLayout, address_of, layout_of

_STANDING = ("features", "settings", "geometry")


class Probe:
    """A member of the state. If that is a flag or a whole number from 0 up, `&` masks it and `+` adds to it."""

    def __init__(self, path: tuple[str, ...], layout: Layout, offset: int) -> None:
        self._path = path
        self._layout = layout
        self._offset = offset

    def __getitem__(self, index: int) -> "Probe":
        """An item of a span."""
        assert isinstance(self._layout, SpanLayout)
        return Probe(self._path, self._layout.item, self._offset + index * self._layout.item.dtype.itemsize)

    def __getattr__(self, name: str) -> "Probe":
        fields = self._layout.fields if isinstance(self._layout, RowLayout) and not name.startswith("_") else {}
        if name not in fields:
            raise AttributeError(f"{'.'.join(('STATE', *self._path))} has no member {name!r}")
        layout, offset = fields[name]
        return Probe((*self._path, name), layout, self._offset + offset)

    def __and__(self, mask: int) -> "Number":
        return dataclasses.replace(number(self), mask=number(self).mask & mask)

    def __add__(self, constant: int) -> "Number":
        return number(self) + constant

    def __gt__(self, other: "NumberLike") -> "Greater":
        return Greater(number(self), number(other))

    def __lt__(self, other: "NumberLike") -> "Greater":
        return Greater(number(other), number(self))

    def __bool__(self) -> bool:
        raise TypeError("a probe has no value yet: use `all_of`, `any_of` and `unless` for `and`, `or` and `not`")


@dataclass(frozen=True)
class Number:
    """The bits of eight bytes that are in a mask, plus a constant."""

    path: tuple[str, ...] = ()
    offset: int = 0
    mask: int = 0
    constant: int = 0

    def __add__(self, constant: int) -> "Number":
        return dataclasses.replace(self, constant=self.constant + constant)

    def value(self, state: State) -> int:
        return (int.from_bytes(state._memory[self.offset : self.offset + 8], "little") & self.mask) + self.constant

    @property
    def is_standing(self) -> bool:
        """Whether only an edit can change it."""
        return not self.path or self.path[0] in _STANDING or self.path[-1] == "ever_used"


@dataclass(frozen=True)
class Greater:
    first: Number
    second: Number


@dataclass(frozen=True)
class AllOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Condition", ...]


NumberLike = Probe | Number | int
Condition = Greater | AllOf | AnyOf
ConditionLike = Condition | Probe | Number
"""A number holds if it is not 0."""
STATE = Probe((), layout_of(State), 0)
ALWAYS = AllOf(())


def probe_of(row: Row, state: State) -> Probe:
    """For a row that is no member of a world's state, but lasts as long as the program that tests it."""
    return Probe((type(row).__name__,), layout_of(type(row)), address_of(row) - address_of(state))


def number(given: NumberLike) -> Number:
    if not isinstance(given, Probe):
        return given if isinstance(given, Number) else Number(constant=int(given))
    layout = given._layout
    if not isinstance(layout, NumbersLayout) or layout.dtype.kind not in "bi":
        raise TypeError(f"STATE.{'.'.join(given._path)} is no flag or whole number")
    return Number(given._path, given._offset, (1 << min(8 * layout.dtype.itemsize, 63)) - 1)


def condition(given: ConditionLike) -> Condition:
    return Greater(number(given), Number()) if isinstance(given, Probe | Number) else given


def all_of(*parts: ConditionLike) -> Condition:
    return AllOf(tuple(map(condition, parts)))


def any_of(*parts: ConditionLike) -> Condition:
    return AnyOf(tuple(map(condition, parts)))


def unless(given: ConditionLike) -> Condition:
    test = condition(given)
    if isinstance(test, Greater):
        return Greater(test.second + 1, test.first)
    return (any_of if isinstance(test, AllOf) else all_of)(*map(unless, test.parts))


def numbers_in(test: Condition) -> list[Number]:
    if isinstance(test, Greater):
        return [test.first, test.second]
    return [each for part in test.parts for each in numbers_in(part)]


def may_hold(test: Condition, state: State) -> bool:
    """False if it cannot come true without an edit."""
    if isinstance(test, Greater):
        standing = test.first.is_standing and test.second.is_standing
        return not standing or test.first.value(state) > test.second.value(state)
    return (all if isinstance(test, AllOf) else any)(may_hold(part, state) for part in test.parts)
