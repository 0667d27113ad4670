"""Numba types for rows, spans and tables. Each is a bare pointer; its layout is known at compile time."""

import operator
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_constant
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import (
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    typeof_impl,
)

from ecs_physics.kernel.compiler.formulas import SCALARS, TracedType, lift, lower
from ecs_physics.kernel.compiler.symbols import BIT, F32, F64, I32, I64, Traced, convert, width_of
from ecs_physics.kernel.compiler.transpose import gather, scatter
from ecs_physics.kernel.host import CHECK_BOUNDS
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.layouts import Layout, NumbersLayout
from ecs_physics.kernel.sparse import SparseLayout
from ecs_physics.kernel.tables import (
    POISON,
    RowClass,
    SpanLayout,
    TableLayout,
    address_of,
    at,
    layout_of,
    overlay,
    scratch,
)
from ecs_physics.kernel.values import assemble, flatten

BYTE = ir.IntType(8)
POINTER = BYTE.as_pointer()
_STORED = {"bool": BYTE, "int8": BYTE, "int32": I32, "int64": I64, "float32": F32, "float64": F64}


def _innermost_class(layout: Any) -> Any:
    """Numba tells types apart by their keys, and two classes may have one name."""
    while hasattr(layout, "item"):
        layout = layout.item
    return layout.value_class if isinstance(layout, NumbersLayout) else layout.cls


class Reference(types.Type):
    """Points at a layout. With `rows`, at one per lane: a base address and lanes of row numbers, of that type."""

    def __init__(self, layout: Any, rows: ir.VectorType | None = None, stride: int = 0) -> None:
        self.layout = layout
        self.rows = rows
        self.width = rows.count if rows else 0
        self.stride = stride
        super().__init__(f"{layout.label}[{rows}x{stride}]" if rows else layout.label)

    @property
    def key(self) -> tuple[str, Any]:
        return self.name, _innermost_class(self.layout)


class _RowClassType(types.Dummy):
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        super().__init__(f"class {layout.label}")

    @property
    def key(self) -> Any:
        return _innermost_class(self.layout)


@register_model(Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Reference) -> None:
        super().__init__(manager, kind, ir.LiteralStructType([POINTER, kind.rows]) if kind.rows else POINTER)


register_model(_RowClassType)(models.OpaqueModel)
typeof_impl.register(RowClass)(lambda cls, context: _RowClassType(layout_of(cls)))
lower_constant(_RowClassType)(lambda context, builder, kind, value: context.get_dummy_value())


def _type_when_read(place: Reference) -> types.Type:
    layout = place.layout
    if not isinstance(layout, NumbersLayout):
        return place
    widest = {"b": BIT, "i": I64, "f": F64}[layout.element.kind]
    if not (width := place.width or layout.width):
        return TracedType(F64, layout.value_class) if layout.value_class else SCALARS[widest]
    widens = widest == BIT or (place.rows and place.rows.element == I64)
    return TracedType(ir.VectorType(widest if widens else _STORED[layout.element.name], width), layout.value_class)


def _field(parent: Reference, name: str) -> Reference:
    return Reference(parent.layout.fields[name][0], parent.rows, parent.stride)


def _item(parent: Reference, index: types.Type) -> Reference:
    item = parent.layout.item
    if isinstance(index, TracedType):
        return Reference(item, index.number, item.dtype.itemsize)
    return Reference(item, parent.rows, parent.stride)


def _shifted(builder: ir.IRBuilder, kind: Reference, value: ir.Value, offset: ir.Value) -> ir.Value:
    if kind.width:
        return builder.insert_value(value, builder.gep(builder.extract_value(value, 0), [offset]), 0)
    return builder.gep(value, [offset], inbounds=True)


def _item_address(context: Any, builder: ir.IRBuilder, kind: Reference, base: ir.Value, index: Traced) -> ir.Value:
    layout = kind.layout
    if isinstance(layout, SparseLayout):
        if width_of(index.value.type):
            raise TypeError("lanes cannot index a Sparse: keep row numbers in them, and index its `rows`")
        numbers, rows = (builder.gep(base, [I64(layout.fields[name][1])]) for name in ("index", "rows"))
        entry = _item_address(context, builder, _field(kind, "index"), numbers, index)
        number = builder.zext(builder.load(builder.bitcast(entry, I32.as_pointer())), I64)
        return _item_address(context, builder, _field(kind, "rows"), rows, Traced(builder, number))
    if isinstance(layout, TableLayout):
        header = base
        base, limit = (
            builder.load(builder.bitcast(builder.gep(header, [I64(layout.fields[name][1])]), field.as_pointer()))
            for name, field in (("address", POINTER), ("capacity", I64))
        )
        base.set_metadata("invariant.load", builder.module.add_metadata([]))  # only Python grows a table
    else:
        limit = I64(layout.count)
    if CHECK_BOUNDS:
        with cgutils.if_unlikely(builder, ((index < 0) | (index >= Traced(builder, limit))).any_lane().value):
            context.call_conv.return_user_exc(builder, IndexError)
    if width_of(index.value.type):
        return cgutils.make_anonymous_struct(builder, [base, index.value])
    return _shifted(builder, kind, base, (index * layout.item.dtype.itemsize).value)


def _locate_item(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> ir.Value:
    kind, index_kind = signature.args[:2]
    return _item_address(context, builder, kind, arguments[0], lift(builder, arguments[1], index_kind))


def _lane_addresses(builder: ir.IRBuilder, place: Reference, value: ir.Value, writing: bool) -> list[ir.Value]:
    """They are worked out in lanes, and only then taken apart."""
    base, rows = cgutils.unpack_tuple(builder, value, 2)
    narrow = rows if rows.type.element == I32 else builder.trunc(rows, ir.VectorType(I32, place.width))
    numbers = Traced(builder, builder.zext(narrow, ir.VectorType(I64, place.width)))
    addresses = numbers * place.stride + Traced(builder, builder.ptrtoint(base, I64))
    if writing:
        sink = cgutils.alloca_once(builder, ir.ArrayType(I64, place.layout.count))
        addresses = select(numbers == 0, Traced(builder, builder.ptrtoint(sink, I64)), addresses)
    return [builder.inttoptr(builder.extract_element(addresses.value, I32(k)), POINTER) for k in range(place.width)]


def _number_addresses(builder: ir.IRBuilder, layout: NumbersLayout, value: ir.Value) -> list[ir.Value]:
    stored = _STORED[layout.element.name]
    first = builder.bitcast(value, (ir.VectorType(stored, layout.width) if layout.width else stored).as_pointer())
    return [builder.gep(first, [I64(k)], inbounds=True) for k in range(layout.count)]


def _read(context: Any, builder: ir.IRBuilder, place: Reference, value: ir.Value) -> ir.Value:
    layout, kind = place.layout, _type_when_read(place)
    if isinstance(kind, Reference):
        return value
    if place.width:
        addresses = _lane_addresses(builder, place, value, writing=False)
        loaded = gather(builder, addresses, _STORED[layout.element.name], layout.count)
    else:
        loaded = [
            builder.load(address, align=layout.alignment) for address in _number_addresses(builder, layout, value)
        ]
    if layout.element.kind == "b":
        return builder.icmp_unsigned("!=", loaded[0], loaded[0].type(None))
    numbers = (Traced(builder, number) for number in loaded)
    return lower(context, builder, assemble(layout.value_class, numbers) if layout.value_class else next(numbers), kind)


def _write(builder: ir.IRBuilder, place: Reference, value: ir.Value, new: Any) -> None:
    layout = place.layout
    stored, width = _STORED[layout.element.name], place.width or layout.width
    target = ir.VectorType(stored, width) if width else stored
    numbers = [convert(builder, number, target) for number in (flatten(new) if layout.value_class else [new])]
    if place.width:
        scatter(builder, _lane_addresses(builder, place, value, writing=True), numbers)
    else:
        for address, number in zip(_number_addresses(builder, layout, value), numbers, strict=True):
            builder.store(number, address, align=layout.alignment)


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> types.Type | None:
        return _type_when_read(_field(kind, name)) if name in kind.layout.fields else None


@lower_getattr_generic(Reference)
def _read_field(context: Any, builder: ir.IRBuilder, kind: Reference, row: ir.Value, name: str) -> ir.Value:
    return _read(context, builder, _field(kind, name), _shifted(builder, kind, row, I64(kind.layout.fields[name][1])))


@lower_setattr_generic(Reference)
def _write_field(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value], name: str) -> None:
    kind, new_kind = signature.args
    address = _shifted(builder, kind, arguments[0], I64(kind.layout.fields[name][1]))
    _write(builder, _field(kind, name), address, lift(builder, arguments[1], new_kind))


def _is_indexable(kind: types.Type) -> bool:
    return isinstance(kind, Reference) and isinstance(kind.layout, SpanLayout | TableLayout | SparseLayout)


@infer_global(operator.getitem)
class _GetItem(AbstractTemplate):
    def generic(self, arguments: tuple[types.Type, ...], keywords: Any) -> Any:
        return _type_when_read(_item(*arguments))(*arguments) if _is_indexable(arguments[0]) else None


@infer_global(operator.setitem)
class _SetItem(AbstractTemplate):
    def generic(self, arguments: tuple[types.Type, ...], keywords: Any) -> Any:
        if not _is_indexable(arguments[0]):
            return None
        return types.none(*arguments[:2], _type_when_read(_item(*arguments[:2])))


@lower_builtin(operator.getitem, Reference, types.Any)
def _read_item(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> ir.Value:
    return _read(context, builder, _item(*signature.args), _locate_item(context, builder, signature, arguments))


@lower_builtin(operator.setitem, Reference, types.Any, types.Any)
def _write_item(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> None:
    address = _locate_item(context, builder, signature, arguments)
    _write(builder, _item(*signature.args[:2]), address, lift(builder, arguments[2], signature.args[2]))


class _RowOfClass(AbstractTemplate):
    def generic(self, arguments: tuple[types.Type, ...], keywords: Any) -> Any:
        return Reference(arguments[-1].layout)(*arguments)


for _function in (at, overlay, scratch):
    infer_global(_function)(type(_function.__name__, (_RowOfClass,), {}))


@lower_builtin(overlay, Reference, _RowClassType)
def _overlay(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    return arguments[0]


@lower_builtin(at, types.Integer, _RowClassType)
def _at(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    return builder.inttoptr(arguments[0], POINTER)


@infer_global(address_of)
class _AddressOf(AbstractTemplate):
    def generic(self, arguments: tuple[types.Type, ...], keywords: Any) -> Any:
        return types.int64(*arguments)


@lower_builtin(address_of, Reference)
def _address_of(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    return builder.ptrtoint(arguments[0], I64)


@lower_builtin(scratch, _RowClassType)
def _allocate_scratch(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
    layout = signature.return_type.layout
    with builder.goto_entry_block():  # not `alloca_once`, which would also zero it
        memory = builder.alloca(ir.ArrayType(BYTE, layout.dtype.itemsize))
    memory.align = layout.alignment
    start = builder.bitcast(memory, POINTER)
    if CHECK_BOUNDS:
        cgutils.memset(builder, start, I64(layout.dtype.itemsize), POISON)
    return start
