"""Rows and tables: memory that Python, NumPy and kernels all see.

A `Row` subclass declares a record by its annotations:

    float, Vec3, ...        float64            Single[float], Single[Vec3]   float32
    int, Long, bool         int32, int64, byte Wide[float], Wide[Vec3]       float32 in SIMD lanes
    another Row             nested in place    Annotated[Span[T], n]         n of T in place
    Table[T]                a growable array

Narrow fields widen when read, so scalar code computes in float64 and int64 only. A kernel gets one pointer to a
root row and reaches every table through it, so a call is cheap and growth needs no rebinding. Indexing a table
with lanes of integers gathers and scatters; a scatter never writes row 0, which serves as padding.
"""

import ctypes
import enum
import functools
import inspect
import mmap
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Self, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.host import WIDTH
from ecs_physics.kernel.values import Value, assemble, flatten, float_count

T = TypeVar("T")
R = TypeVar("R", bound="Row")
_CACHE_LINE = 64
_PAGES = 1 << 18  # bytes
PER_SLOT = "a note on a table: its owner keeps room in it for a row per slot"


class Role(enum.Enum):
    STATE = "is part of what the world is"
    CACHE = "can be rebuilt from the state"
    SCRATCH = "means nothing between steps"


@dataclass(frozen=True)
class Lanes:
    """Marks a field as 32-bit numbers, `width` side by side; 0 for a single one."""

    width: int


Long = Annotated[int, "int64"]
Single = Annotated[T, Lanes(0)]
Wide = Annotated[T, Lanes(WIDTH)]


class Layout:
    """How one type lies in memory."""

    dtype: np.dtype[Any]
    alignment: int
    label: str

    def read(self, memory: memoryview, offset: int) -> Any:
        raise NotImplementedError

    def write(self, memory: memoryview, offset: int, value: Any) -> None:
        raise TypeError(f"a {self.label} is changed field by field")


class NumbersLayout(Layout):
    """A number or a value, alone or in lanes."""

    def __init__(self, cls: type, element: str, width: int) -> None:
        self.value_class = cls if issubclass(cls, Value) else None
        self.count = float_count(self.value_class) if self.value_class else 1
        self.element, self.width = np.dtype(element), width
        shape = ((self.count,) if self.value_class else ()) + ((width,) if width else ())
        self.dtype = np.dtype((self.element, shape))
        self.alignment = self.element.itemsize * (width or 1)
        self.label = f"{cls.__name__}_{self.element.name}_{width}"
        self._format = struct.Struct(f"={self.count}{element}")

    def read(self, memory: memoryview, offset: int) -> Any:
        numbers = self._format.unpack_from(memory, offset)
        return assemble(self.value_class, iter(numbers)) if self.value_class else numbers[0]

    def write(self, memory: memoryview, offset: int, value: Any) -> None:
        self._format.pack_into(memory, offset, *(flatten(value) if self.value_class else (value,)))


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
        self.label = f"{cls.__module__}.{cls.__qualname__}"
        self.alignment = 1
        self.fields: dict[str, tuple[Layout, int]] = {}
        size = 0
        for name, hint in get_type_hints(cls, include_extras=True).items():
            layout = layout_of(hint)
            size += -size % layout.alignment
            self.fields[name] = layout, size
            size += layout.dtype.itemsize
            self.alignment = max(self.alignment, layout.alignment)
        self.dtype = np.dtype(
            {
                "names": list(self.fields),
                "formats": [layout.dtype for layout, _ in self.fields.values()],
                "offsets": [offset for _, offset in self.fields.values()],
                "itemsize": size + -size % self.alignment,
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
        return (SpanLayout if container is Span else TableLayout)(layout_of(get_args(cls)[0]), *notes)
    if issubclass(cls, Row):
        return RowLayout(cls)
    if notes and isinstance(notes[0], Lanes):
        return NumbersLayout(cls, "i" if cls is int else "f", notes[0].width)
    return NumbersLayout(cls, {bool: "?", int: "q" if notes else "i"}.get(cls, "d"), 0)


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
    """A step reads a hundred counts and flags, so a single number takes the shortest way."""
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


class RowClass(type):
    """Lets the compiler recognise a row class that a kernel names."""


class Row(metaclass=RowClass):
    """A view of one record. A view into a table goes stale when the table grows, so do not keep it."""

    def __init_subclass__(cls) -> None:
        if inspect.get_annotations(cls):
            layout = layout_of(cls)
            assert isinstance(layout, RowLayout)
            for name, (part, offset) in layout.fields.items():
                field = _numbers_field(part, offset) if isinstance(part, NumbersLayout) else _Field(name, part, offset)
                setattr(cls, name, field)

    def __init__(self, memory: memoryview, offset: int) -> None:
        self._memory, self._offset = memory, offset

    @classmethod
    def allocate(cls) -> Self:
        return cls(_aligned_bytes(layout_of(cls).dtype.itemsize).data, 0)

    @functools.cached_property
    def _as_parameter_(self) -> ctypes.c_void_p:
        """What ctypes passes to a kernel."""
        return ctypes.c_void_p(np.frombuffer(self._memory, np.uint8).ctypes.data + self._offset)


class Span(Generic[T]):
    """A fixed number of items in place."""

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

    def __init__(self, memory: memoryview, offset: int, layout: TableLayout) -> None:
        super().__init__(memory, offset)
        self.role = layout.role
        self.notes = layout.notes
        self._item = layout.item
        self.data: NDArray[Any] = np.zeros(0, layout.item.dtype)
        self.resize(16)

    def reserve(self, capacity: int) -> None:
        if capacity > len(self.data):
            self.resize(max(capacity, len(self.data) * 3 // 2))

    def resize(self, capacity: int) -> None:
        item = self._item
        raw = _aligned_bytes(capacity * item.dtype.itemsize)
        kept = self.data[:capacity].reshape(-1).view(np.uint8)
        for start in range(0, len(kept), _PAGES):
            if (part := kept[start : start + _PAGES]).any():  # rows that nothing uses then take no memory
                raw[start : start + len(part)] = part
        Span.__init__(self, item, raw.data)
        self.data = raw.view(item.dtype.base).reshape(capacity, *item.dtype.shape)
        self.address, self.capacity = raw.ctypes.data, capacity

    def extend(self, items: Any) -> int:
        """Append an array's items, and return the index of the first."""
        first = self.count
        self.reserve(first + len(items))
        self.data[first : first + len(items)] = items
        self.count = first + len(items)
        return first

    def append(self, item: T) -> None:
        count = self.count
        self.reserve(count + 1)
        self[count], self.count = item, count + 1

    def borrow(self, array: NDArray[Any]) -> None:
        """Have kernels see a contiguous array of like items in place of its own, for as long as the caller keeps it."""
        self.address = array.ctypes.data
        self.capacity = len(array)
        self.count = len(array)

    @property
    def used(self) -> NDArray[Any]:
        return self.data[: self.count]


def tables_in(row: Row, prefix: str = "") -> Iterator[tuple[str, Table[Any]]]:
    """Every table under `row`, with its dotted path."""
    layout = layout_of(type(row))
    assert isinstance(layout, RowLayout)
    for name, (part, _) in layout.fields.items():
        if isinstance(part, TableLayout):
            yield prefix + name, getattr(row, name)
        elif isinstance(part, RowLayout):
            yield from tables_in(getattr(row, name), f"{prefix}{name}.")


def scratch(cls: type[R]) -> R:
    """An uninitialised row on the calling function's stack. Pass it down; never return it."""
    return cls.allocate()


def overlay(row: Row, cls: type[R]) -> R:
    """The memory from a row's start, seen as another class."""
    return cls(row._memory, row._offset)


@helper
def has_room(table: Table[T], extra: int) -> bool:
    """Whether `extra` more rows fit. If not, the kernel must stop so that Python can grow the table."""
    if table.count + extra <= table.capacity:
        return True
    table.wanted = table.count + extra
    return False


@helper
def push(table: Table[int], item: int) -> None:
    table[table.count] = item
    table.count += 1
