"""A field of a component: the descriptor that checks, stores and presents one value."""

from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.host import Host
from ecs_physics.ecs.state import REBUILD
from ecs_physics.geometry.shapes.descriptions import to_json
from ecs_physics.kernel.cells import Cell
from ecs_physics.kernel.interrupts import uninterrupted
from ecs_physics.kernel.layouts import NumbersLayout
from ecs_physics.kernel.tables import Row, fields_of
from ecs_physics.validation.checks import (
    Choice,
    Flag,
    InputError,
    Maybe,
    Number,
    Rule,
    Vector,
    frozen,
)

if TYPE_CHECKING:
    from ecs_physics.ecs.component import Component

T = TypeVar("T")


def _format_for(rule: Rule) -> str | None:
    """That of a column that holds just what the rule parses to."""
    if isinstance(rule, Vector):
        return f"{rule.size}d"
    return "1d" if isinstance(rule, Number) else "1?" if isinstance(rule, Flag) else None


@uninterrupted
def _write_whole(field: "Field[Any]", handle: "Component", stored: Any) -> None:
    field.write(handle, stored)


class Field(Generic[T]):
    """One field of a component, stored in the column of the same name.

    A value has three forms: plain (what its rule parses to), stored (in the column) and presented (to the user).
    """

    in_row = True  # whether spawning writes it to its column; else the component's `_attached` acts on it
    worked_out = False  # whether, if unset, it reads as something that only a world knows

    def __init__(self, rule: Rule, default: Any, doc: str, edit: int = REBUILD, *, vetted: bool = False) -> None:
        """A `vetted` field's value may not go with the entity's other components; see `Component._check_entity`."""
        self.vetted = vetted
        self.rule = rule
        self.default = default
        self.__doc__ = doc
        self.edit = edit
        self._cell: Any = None
        self._read_by: type | None = None
        self._written_by: type | None = None

    def shorten(self, cls: type["Component"], row: type[Row], *, dense: bool, alone: bool) -> None:
        """If it is nothing but numbers in a row, let this class's live handles go straight there.

        Writes do so only if its fields are each checked `alone`.
        """
        layout = fields_of(row)[self.name][0]
        if type(self) is not Field or self._cell or not isinstance(layout, NumbersLayout) or layout.width:
            return
        if layout.format == _format_for(self.rule):
            self._cell, self._is_vector = Cell(row, self.name), isinstance(self.rule, Vector)
            self._table, self._dense = cls._tables[0], dense
            self._read_by = cls
            self._written_by = cls if alone and not self.vetted and self.name != "rotation" else None

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def encode(self, host: Host, plain: Any) -> Any:
        """May refuse, but changes nothing."""
        return np.nan if plain is None else plain

    def decode(self, host: Host, stored: Any) -> Any:
        if isinstance(self.rule, Maybe) and np.isnan(stored).any():
            return None
        return tuple(stored.tolist()) if stored.ndim else stored.item()

    def present(self, plain: Any) -> Any:
        return frozen(plain) if isinstance(plain, tuple) else plain

    def to_json(self, plain: Any) -> Any:
        return to_json(plain)

    def detached(self, plain: Any) -> Any:
        """The value without any tie to a world."""
        return plain

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        """The column without anything that depends on where things happen to be stored."""
        return column

    def load(self, handle: "Component") -> Any:
        host = handle._live_host()
        return self.decode(host, handle._storage(host).get(self.name, handle._slot))

    def read(self, handle: "Component") -> Any:
        return self.present(self.load(handle))

    def write(self, handle: "Component", stored: Any) -> None:
        host = handle._live_host()
        if self.vetted:
            host.vet(handle._slot, {handle._class: {self.name: stored}})
        handle._assign(host, handle._slot, self, stored)

    @overload
    def __get__(self, handle: None, owner: type) -> Self: ...
    @overload
    def __get__(self, handle: "Component", owner: type) -> T: ...
    def __get__(self, handle: "Component | None", owner: type) -> Any:
        if handle is None:
            return self
        if (slot := handle._slot) and self._read_by is handle._class:
            table = getattr(handle._host.state, self._table)  # type: ignore[union-attr]
            if not self._dense:
                table, slot = table.rows, table.row_of(slot)
            return self._cell.array(table, slot) if self._is_vector else self._cell.get(table, slot)[0]
        if handle._host is None and self.worked_out and self.name not in handle._given:
            handle._spawn_if_waiting()
        if handle._host is None:
            return self.present(handle._given.get(self.name, self.default))
        return self.read(handle)

    def __set__(self, handle: "Component", value: Any) -> None:
        if (slot := handle._slot) and self._written_by is handle._class:
            try:
                plain = self.rule.parse(value)
            except InputError:
                plain = None
            if plain is not None and type(plain) is not np.ndarray:  # else the long way says what is wrong
                host: Any = handle._host
                table, row = getattr(host.state, self._table), slot
                if not self._dense:
                    table, row = table.rows, table.row_of(slot)
                try:
                    self._cell.set(table, row, plain if self._is_vector else (plain,))
                    handle._changed(host, slot)
                    host.touch(slot, self.edit)
                except KeyboardInterrupt:  # holding it back would take longer than the write, so finish that now
                    self._set_with_all_checks(handle, value)
                    raise
                return
        self._set_with_all_checks(handle, value)

    def _set_with_all_checks(self, handle: "Component", value: Any) -> None:
        subject = type(handle).__name__
        plain = self.rule.check(value, self.name, subject=subject, batch=handle._host is None)
        if handle._host is None:
            handle._given[self.name] = plain
            return
        try:
            stored = self.encode(handle._live_host(), plain)
            if handle._required:
                handle._check_together({name: getattr(handle, name) for name in handle._required} | {self.name: plain})
            _write_whole(self, handle, stored)
        except InputError as error:
            raise error.inside(*() if error.path[:1] == (self.name,) else (self.name,), subject=subject) from None


class ChoiceField(Field[Any]):
    """One of some words, and perhaps `None`, stored as its position."""

    def __init__(self, choices: tuple[str | None, ...], default: str | None, doc: str) -> None:
        rule = Choice(*filter(None, choices))
        super().__init__(Maybe(rule) if None in choices else rule, default, doc)
        self.choices = choices

    def encode(self, host: Host, plain: Any) -> Any:
        return self.choices.index(plain)

    def decode(self, host: Host, stored: Any) -> Any:
        return self.choices[stored]
