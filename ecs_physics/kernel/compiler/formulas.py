"""Numba types for lanes and values, and formulas compiled by running them on symbols."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_cast, lower_constant
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import lower_builtin, lower_getattr_generic, models, register_model, typeof_impl

from ecs_physics.kernel.compiler.symbols import BIT, F64, I64, Traced, common_type, convert, type_of
from ecs_physics.kernel.values import Value, assemble, flatten, float_count

SCALARS = {BIT: types.boolean, I64: types.int64, F64: types.float64}


class TracedType(types.Type):
    """Lanes or a value. Where branches meet, a scalar widens to lanes, so a sum may start from `0.0` or `ZERO`."""

    def __init__(self, number: ir.Type, cls: type[Value] | None = None) -> None:
        self.number, self.cls = number, cls
        self.llvm = ir.ArrayType(number, float_count(cls)) if cls else number
        super().__init__(f"{cls.__name__ if cls else 'Lanes'}({number})")

    @property
    def key(self) -> tuple[str, type[Value] | None]:
        return self.name, self.cls  # two classes may have one name

    def can_convert_from(self, context: Any, other: types.Type) -> Conversion | None:
        if self.cls:
            scalar = isinstance(other, TracedType) and other.cls is self.cls and other.number == F64
        else:
            scalar = isinstance(other, types.Boolean if self.number.element == BIT else types.Number)
        return Conversion.promote if scalar else None


@register_model(TracedType)
class _TracedModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: TracedType) -> None:
        super().__init__(manager, kind, kind.llvm)


def numba_type(result: Any) -> types.Type:
    if isinstance(result, tuple):
        return types.BaseTuple.from_types([numba_type(item) for item in result])
    if isinstance(result, Value):
        return TracedType(common_type([*flatten(result), 0.0]), type(result))
    return SCALARS.get(type_of(result)) or TracedType(type_of(result))


def llvm_type(kind: types.Type) -> ir.Type:
    if isinstance(kind, TracedType):
        return kind.llvm
    return BIT if isinstance(kind, types.Boolean) else F64 if isinstance(kind, types.Float) else I64


def lift(builder: ir.IRBuilder, value: ir.Value, kind: types.Type) -> Any:
    """An LLVM value as something that Python can compute with."""
    if isinstance(kind, TracedType) and kind.cls:
        return assemble(kind.cls, (Traced(builder, part) for part in cgutils.unpack_tuple(builder, value)))
    return Traced(builder, convert(builder, Traced(builder, value), llvm_type(kind)))


def lower(context: Any, builder: ir.IRBuilder, result: Any, kind: types.Type) -> ir.Value:
    """The inverse of `lift`."""
    if isinstance(result, tuple):
        items = [lower(context, builder, *item) for item in zip(result, kind, strict=True)]
        return context.make_tuple(builder, kind, items)
    if isinstance(result, Value):
        return cgutils.pack_array(builder, [convert(builder, number, kind.number) for number in flatten(result)])
    return convert(builder, result, llvm_type(kind))


@functools.cache
def _result_type(function: Callable[..., Any], kinds: tuple[types.Type, ...]) -> types.Type:
    """Found by a rehearsal whose instructions are thrown away."""
    rehearsal = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), map(llvm_type, kinds)), "rehearsal")
    builder = ir.IRBuilder(rehearsal.append_basic_block())
    return numba_type(function(*(lift(builder, *each) for each in zip(rehearsal.args, kinds, strict=True))))


def register_formula(function: Callable[..., Any], patterns: Sequence[tuple[Any, ...]] = ()) -> None:
    """With `patterns`, `function` is an operator, and Numba keeps the cases that have no lanes or values."""

    class _Typing(AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[types.Type, ...], keywords: Any) -> Any:
            kinds = tuple(map(types.unliteral, arguments))
            if patterns and not any(isinstance(kind, TracedType) for kind in kinds):
                return None
            return _result_type(function, kinds)(*kinds)

    infer_global(function, types.Function(_Typing))  # as a decorator, it would refuse a nested function

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> ir.Value:
        operands = [lift(builder, *each) for each in zip(arguments, signature.args, strict=True)]
        return lower(context, builder, function(*operands), signature.return_type)

    for pattern in patterns or [(types.VarArg(types.Any),)]:
        lower_builtin(function, *pattern)(emit)


_OPERANDS = [(TracedType, TracedType), (TracedType, types.Number), (types.Number, TracedType)]
_MASKS = [(TracedType, types.Boolean), (types.Boolean, TracedType)]
for _name in ("add", "sub", "mul", "truediv", "iadd", "isub", "imul", "matmul", "lt", "le", "gt", "ge", "eq", "ne"):
    register_formula(getattr(operator, _name), _OPERANDS)
for _name in ("and_", "or_", "iand", "ior"):
    register_formula(getattr(operator, _name), _OPERANDS + _MASKS)
register_formula(operator.neg, [(TracedType,)])


@infer_getattr
class _Members(AttributeTemplate):
    key = TracedType

    def generic_resolve(self, kind: TracedType, name: str) -> types.Type:
        return _result_type(_getter(name), (kind,))


_getter = functools.cache(operator.attrgetter)


@lower_getattr_generic(TracedType)
def _read_member(context: Any, builder: ir.IRBuilder, kind: TracedType, value: ir.Value, name: str) -> ir.Value:
    member = getattr(lift(builder, value, kind), name)
    return lower(context, builder, member, numba_type(member))


@lower_cast(TracedType, TracedType)
@lower_cast(types.Number, TracedType)
@lower_cast(types.Boolean, TracedType)
@lower_cast(types.IntegerLiteral, TracedType)
@lower_cast(types.BooleanLiteral, TracedType)
def _widen(context: Any, builder: ir.IRBuilder, source: types.Type, target: TracedType, value: ir.Value) -> ir.Value:
    return lower(context, builder, lift(builder, value, source), target)


@typeof_impl.register(Value)
def _type_constant(value: Value, context: Any) -> types.Type:
    return numba_type(value)


@lower_constant(TracedType)
def _lower_constant(context: Any, builder: ir.IRBuilder, kind: TracedType, value: Value) -> ir.Value:
    return lower(context, builder, value, kind)
