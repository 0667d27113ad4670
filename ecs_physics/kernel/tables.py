"""Rows and tables: memory that Python, NumPy and kernels all see.

A `Row` subclass declares a record by its annotations:

    float, Vec3, ...        float64            Single[float], Single[Vec3]   float32
    int, Long, bool         int32, int64, byte Wide[float], Wide[Vec3]       float32 in SIMD lanes
    another Row             nested in place    Double[float], Double[Vec3]   float64 in half as many lanes
    Table[T]                a growable array   Annotated[Span[T], n]         n of T in place
    Sparse[T]               a row for some slots only

Narrow fields widen when read, so scalar code computes in float64 and int64 only. A kernel gets one pointer to a
root row and reaches every table through it, so a call is cheap and growth needs no rebinding. Indexing a table
with lanes of integers gathers and scatters; a scatter never writes row 0, which serves as padding. Through
64-bit lanes, narrow fields widen as they do in scalar code, so both give the same bits.
"""

import ctypes
import functools
import inspect
import mmap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, Self, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.host import CHECK_BOUNDS
from ecs_physics.kernel.interrupts import uninterrupted
from ecs_physics.kernel.layouts import Lanes, Layout, Long, NumbersLayout, Role

T = TypeVar("T")
R = TypeVar("R", bound="Row")
_CACHE_LINE = 64
_INTEGERS = {"int8": "b", "int64": "q"}  # as `struct` names them
_PAGES = 1 << 18  # bytes
PER_SLOT = "a note on a list: its owner keeps room in it for an item per slot"
BY_SLOT = "a note on a table: it has a row for each slot, at that index"
NO_ROOM = 1
"""What a kernel returns when `has_room` said no. Its caller grows the tables and calls it again."""
POISON = 0xFF
"""A checked build fills scratch memory with this byte, which reads as NaN, as -1 and as true."""
Slots = int | list[int] | NDArray[np.integer[Any]]


class SpanLayout(Layout):
    def __init__(self, item: Layout, count: int) -> None:
        self.item = item
        self.count = count
        self.alignment = item.alignment
        self.dtype = np.dtype((item.dtype.base, (count, *item.dtype.shape)))
        self.label = f"{item.label}_{count}"

    def read(self, memory: memoryview, offset: int) -> Any:
        return Span(self.item, memory[offset : offset + self.dtype.itemsize])


class RowLayout(Layout):
    def __init__(self, cls: type["Row"]) -> None:
        self.cls = cls
        self.label = cls.__qualname__
        self.alignment = 1
        self.fields: dict[str, tuple[Layout, int]] = {}
        self.end = 0
        for name, hint in get_type_hints(cls, include_extras=True).items():
            if get_origin(hint) is not ClassVar:
                self.append(name, layout_of(hint))
        self.close(cls._spare)

    def append(self, name: str, layout: Layout) -> None:
        offset = self.end + -self.end % layout.alignment
        self.fields[name] = layout, offset
        self.end = offset + layout.dtype.itemsize
        self.alignment = max(self.alignment, layout.alignment)

    def close(self, spare: int = 0) -> None:
        """Fix its size."""
        self.dtype = np.dtype(
            {
                "names": list(self.fields),
                "formats": [layout.dtype for layout, _ in self.fields.values()],
                "offsets": [offset for _, offset in self.fields.values()],
                "itemsize": self.end + -self.end % self.alignment + spare,
            }
        )

    def read(self, memory: memoryview, offset: int) -> Any:
        return self.cls(memory, offset)


class TableLayout(RowLayout):
    def __init__(self, item: Layout, role: Role, *notes: str) -> None:
        super().__init__(Header)
        self.item = item
        self.role = role
        self.notes = notes
        self.label = f"Table_{item.label}"

    def read(self, memory: memoryview, offset: int) -> Any:
        return Table(memory, offset, self)


@functools.cache
def layout_of(hint: Any) -> Layout:
    cls, *notes = get_args(hint) if get_origin(hint) is Annotated else (hint,)
    if container := get_origin(cls):
        return container._layout_class(layout_of(get_args(cls)[0]), *notes)  # type: ignore[no-any-return]
    if issubclass(cls, Row):
        return RowLayout(cls)
    if notes and isinstance(notes[0], Lanes):
        integer, real = "qd" if notes[0].bits == 64 else "if"
        return NumbersLayout(cls, integer if cls is int else real, notes[0].width)
    return NumbersLayout(cls, {bool: "?", int: _INTEGERS[notes[0]] if notes else "i"}.get(cls, "d"), 0)


def fields_of(cls: Any) -> dict[str, tuple[Layout, int]]:
    """The layout and the offset of each field of a row class."""
    layout = layout_of(cls)
    assert isinstance(layout, RowLayout)
    return layout.fields


def _fresh_pages(size: int) -> NDArray[np.uint8]:
    """They take no memory until written, and go back to the system when dropped. The heap promises neither."""
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.uint8)


def _aligned_bytes(size: int) -> NDArray[np.uint8]:
    """Zeroed, with room after the end: a gather loads four floats at a time."""
    raw = np.zeros(size + 2 * _CACHE_LINE, np.uint8) if size < _PAGES else _fresh_pages(size + _CACHE_LINE)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size]


class _Field:
    def __init__(self, name: str, layout: Layout, offset: int) -> None:
        self.name = name
        self.layout = layout
        self.offset = offset

    def __get__(self, row: "Row", owner: type) -> Any:
        """A nested row or table is made once, and then shadows this descriptor."""
        part = row.__dict__[self.name] = self.layout.read(row._memory, row._offset + self.offset)
        return part


def _numbers_field(layout: NumbersLayout, offset: int) -> property:
    """A single number takes the shortest way, as handles and the scheduler read many."""
    unpack, pack = layout._format.unpack_from, layout._format.pack_into
    if layout.value_class:
        return property(
            lambda row: layout.read(row._memory, row._offset + offset),
            lambda row, value: layout.write(row._memory, row._offset + offset, value),
        )
    return property(
        lambda row: unpack(row._memory, row._offset + offset)[0],
        lambda row, value: pack(row._memory, row._offset + offset, value),
    )


def _descriptor(name: str, layout: Layout, offset: int) -> object:
    return _numbers_field(layout, offset) if isinstance(layout, NumbersLayout) else _Field(name, layout, offset)


class RowClass(type):
    """Lets the compiler recognise a row class that a kernel names."""


class Row(metaclass=RowClass):
    """A view of one record. A view into a table goes stale when the table grows, so do not keep it."""

    _spare = 0  # bytes at its end, for the fields that `declare` adds
    _saved = False  # whether a snapshot keeps its numbers, when it is a member of a world's state

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if inspect.get_annotations(cls):
            for name, (layout, offset) in fields_of(cls).items():
                setattr(cls, name, _descriptor(name, layout, offset))

    @classmethod
    def declare(cls, **hints: Any) -> None:
        """Add fields to a class that has spare room. Rows that exist already have them too, as zeros."""
        whole = layout_of(cls)
        assert isinstance(whole, RowLayout)
        parts = {name: layout_of(hint) for name, hint in hints.items()}
        if taken := [name for name in parts if name in dir(cls)]:
            raise ValueError(f"{cls.__name__} has a member named {taken[0]!r} already")
        if whole.end + sum(part.dtype.itemsize + part.alignment for part in parts.values()) > whole.dtype.itemsize:
            raise ValueError(f"{cls.__name__} has no room left for {', '.join(parts)}; keep large things in a Table")
        for name, part in parts.items():
            whole.append(name, part)
            setattr(cls, name, _descriptor(name, *whole.fields[name]))

    def __init__(self, memory: memoryview, offset: int) -> None:
        self._memory, self._offset = memory, offset

    @classmethod
    def allocate(cls) -> Self:
        row = cls(_aligned_bytes(layout_of(cls).dtype.itemsize).data, 0)
        address_of(row)  # now, as ctypes would turn a Ctrl-C during its first look into an `ArgumentError`
        return row

    def _fields(self) -> dict[str, tuple[Layout, int]]:
        return fields_of(type(self))

    @functools.cached_property
    def _as_parameter_(self) -> ctypes.c_void_p:
        """What ctypes passes to a kernel."""
        return ctypes.c_void_p(np.frombuffer(self._memory, np.uint8).ctypes.data + self._offset)


def address_of(row: Row) -> int:
    """Kernels can call it too."""
    return row._as_parameter_.value or 0


def word_of(row: Row, name: str, cls: type[Row] | None = None) -> memoryview:
    """One of its `Long` fields as `[0]`, which takes a fifth of the time of the attribute."""
    return row._memory[row._offset + fields_of(cls or type(row))[name][1] :][:8].cast("q")


class Span(Generic[T]):
    """A fixed number of items in place."""

    _layout_class: ClassVar[type[Layout]] = SpanLayout

    def __init__(self, item: Layout, memory: memoryview) -> None:
        self._item = item
        self._items = memory
        self._stride = item.dtype.itemsize

    def __getitem__(self, index: int) -> T:
        return self._item.read(self._items, index * self._stride)  # type: ignore[no-any-return]

    def __setitem__(self, index: int, value: T) -> None:
        self._item.write(self._items, index * self._stride, value)


class Header(Row):
    address: Long
    capacity: Long
    count: Long  # rows in use, for tables that are filled from the front
    wanted: Long  # the capacity that a kernel asked for before it gave up


class Table(Header, Span[T]):
    """A growable array. `data` is the NumPy view of its whole capacity."""

    _layout_class = TableLayout

    def __init__(self, memory: memoryview, offset: int, layout: TableLayout) -> None:
        super().__init__(memory, offset)
        self.role = layout.role
        self.notes = layout.notes
        self._item = layout.item
        self.data: NDArray[Any] = np.zeros(0, layout.item.dtype)
        self._count = word_of(self, "count", Header)
        self._zeros = bytes(layout.item.dtype.itemsize)
        self.resize(16)

    if not TYPE_CHECKING:  # the header's own field, in half the time

        @property
        def count(self):
            return self._count[0]

        @count.setter
        def count(self, count):
            self._count[0] = count

    def reserve(self, capacity: int) -> None:
        if capacity > len(self.data):
            self.resize(max(capacity, len(self.data) * 3 // 2))

    @uninterrupted
    def resize(self, capacity: int) -> None:
        item = self._item
        raw = _aligned_bytes(capacity * item.dtype.itemsize)
        kept = self.data[:capacity].reshape(-1).view(np.uint8)
        for start in range(0, len(kept), _PAGES):
            if (part := kept[start : start + _PAGES]).any():  # rows that nothing uses then take no memory
                raw[start : start + len(part)] = part
        if CHECK_BOUNDS and self.role == Role.SCRATCH and not self.notes:  # tables of slots begin as zeros
            raw[len(kept) :] = POISON
        Span.__init__(self, item, raw.data)
        self.data = raw.view(item.dtype.base).reshape(capacity, *item.dtype.shape)
        self.numbers: Any = None if item.dtype.names is not None or item.dtype.shape else self.data.data
        """For a table of single numbers: a view that reads and writes one in half of NumPy's time."""
        self.address, self.capacity = raw.ctypes.data, capacity

    def extend(self, items: Any) -> int:
        """Append an array's items, and return the index of the first."""
        first = self.count
        self.reserve(first + len(items))
        self.data[first : first + len(items)] = items
        self.count = first + len(items)
        return first

    def append(self, number: float) -> None:
        """To a table of single numbers."""
        count = self._count[0]
        if count >= len(self.numbers):
            self.reserve(count + 1)
        self.numbers[count], self._count[0] = number, count + 1

    def borrow(self, array: NDArray[Any]) -> None:
        """Have kernels see a contiguous array of like items in place of its own, for as long as the caller keeps it."""
        self.address = array.ctypes.data
        self.capacity = len(array)
        self.count = len(array)

    def get(self, name: str, slots: Slots) -> Any:
        """One field of some rows. This and the next six are also those of a `Sparse`."""
        return self.data[name][slots]

    def set(self, name: str, slots: Slots, values: Any) -> None:
        self.data[name][slots] = values

    def take(self, slots: Slots) -> Any:
        return self.data[slots]

    def put(self, slots: Slots, rows: Any) -> None:
        if type(slots) is int:  # NumPy would go field by field
            self.put_bytes(slots, rows.tobytes())
        else:
            self.data[slots] = rows

    def get_bytes(self, slot: int) -> bytes:
        start = slot * self._stride
        return self._items[start : start + self._stride].tobytes()

    def put_bytes(self, slot: int, row: bytes | bytearray) -> None:
        start = slot * self._stride
        self._items[start : start + self._stride] = row

    def discard(self, slot: int) -> None:
        start = slot * self._stride
        self._items[start : start + self._stride] = self._zeros

    @property
    def used(self) -> NDArray[Any]:
        return self.data[: self.count]


def one_or_many(slots: list[int]) -> Slots:
    """A single slot takes the short ways."""
    return slots[0] if len(slots) == 1 else slots


def tables_in(row: Row, prefix: str = "") -> Iterator[tuple[str, Table[Any]]]:
    """Every table under `row`, with its dotted path. A table gets its memory when first touched."""
    for name, (part, _) in row._fields().items():
        if isinstance(part, TableLayout):
            yield prefix + name, getattr(row, name)
        elif isinstance(part, RowLayout):
            yield from tables_in(getattr(row, name), f"{prefix}{name}.")


def grow_wanted(row: Row) -> None:
    """Give every table under `row` the room that a kernel asked for."""
    for _, table in tables_in(row):
        table.reserve(table.wanted)


def scratch(cls: type[R]) -> R:
    """An uninitialised row on the calling function's stack. Pass it down; never return it."""
    return cls.allocate()


def overlay(row: Row, cls: type[R]) -> R:
    """The memory from a row's start, seen as another class."""
    return cls(row._memory, row._offset)


def at(address: int, cls: type[R]) -> R:
    """The row at an address. Only a kernel can call this."""
    raise NotImplementedError


@helper
def can_hold(table: Table[T], count: int) -> bool:
    """Whether so many rows fit in all. If not, the kernel must return `NO_ROOM`, and be safe to run again."""
    if count <= table.capacity:
        return True
    table.wanted = count
    return False


@helper
def has_room(table: Table[T], extra: int) -> bool:
    """`can_hold`, for `extra` more rows than it has."""
    return can_hold(table, table.count + extra)


@helper
def push(table: Table[int], item: int) -> None:
    table[table.count] = item
    table.count += 1
