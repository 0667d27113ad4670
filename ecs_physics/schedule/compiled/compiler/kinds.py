"""Numba's types for views, vectors and the other values of a system, and the conversions between them."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from llvmlite import ir
from numba.core import cgutils, errors, types
from numba.core.imputils import lower_cast
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model, typeof_impl

from ecs_physics.ecs.vectors import Quaternion, Vector, from_quat, from_vec3, spread, to_quat, to_vec3
from ecs_physics.kernel.compiler.formulas import numba_type
from ecs_physics.kernel.compiler.memory import Reference
from ecs_physics.kernel.compiler.symbols import F64, I64
from ecs_physics.kernel.maths import IDENTITY, ZERO
from ecs_physics.kernel.tables import layout_of
from ecs_physics.schedule.compiled import primitives
from ecs_physics.schedule.compiled.capturing import QuaternionConstant, Unusable, VectorConstant
from ecs_physics.schedule.compiled.rows import Call
from ecs_physics.schedule.compiled.views import EntityView

CALL = Reference(layout_of(Call))
VEC3, QUAT = numba_type(ZERO), numba_type(IDENTITY)
OPEN, CLOSE = "\N{LEFT WHITE SQUARE BRACKET}", "\N{RIGHT WHITE SQUARE BRACKET}"
Emit = Callable[[Any, ir.IRBuilder, Any, Sequence[ir.Value]], ir.Value]


def mistake(cause: str) -> Exception:
    """Numba wraps a cause in much text, so it is marked to be found again."""
    return errors.TypingError(f"{OPEN}{cause}{CLOSE}")  # type: ignore[no-any-return]


class ViewType(types.Type):
    def __init__(self, cls: Any) -> None:
        self.cls = cls
        super().__init__(cls._label or "View")

    @property
    def key(self) -> Any:
        return self.cls

    @property
    def mangling_args(self) -> Any:
        return f"View{id(self.cls)}", ()


class ListType(ViewType, types.IterableType):
    """A view that can be looped over."""

    iterator_type: Any = None  # set when it is made


@register_model(ViewType)
@register_model(ListType)
class _ViewModel(models.StructModel):
    def __init__(self, manager: Any, kind: ViewType) -> None:
        super().__init__(manager, kind, [("_call", CALL), ("_slot", types.int64), ("_row", types.int64)])


class NumbersType(types.NamedUniTuple):
    """A vector or a quaternion. Where branches meet, it takes in a tuple of as many numbers."""

    def __init__(self, cls: Any) -> None:
        super().__init__(types.float64, len(cls._fields), cls)
        self.name = cls.__name__

    def can_convert_from(self, context: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if is_numbers(other, len(self)) else None

    def unify(self, context: Any, other: types.Type) -> types.Type | None:
        return self if is_numbers(other, len(self)) else None


register_model(NumbersType)(models.UniTupleModel)
VECTOR, QUATERNION = NumbersType(Vector), NumbersType(Quaternion)
ENTITY = ViewType(EntityView)
typeof_impl.register(VectorConstant)(lambda value, context: VECTOR)
typeof_impl.register(QuaternionConstant)(lambda value, context: QUATERNION)


@typeof_impl.register(Unusable)
def _refuse_unusable(value: Unusable, context: Any) -> NoReturn:
    raise mistake(value.cause)


def is_number(kind: types.Type) -> bool:
    return isinstance(kind, types.Integer | types.Float | types.Boolean)


def is_numbers(kind: types.Type, count: int) -> bool:
    return isinstance(kind, types.BaseTuple) and len(kind) == count and all(map(is_number, kind))


def bare(kind: types.Type) -> types.Type:
    """Without the chance of being `None`."""
    return kind.type if isinstance(kind, types.Optional) else kind


def describe(kind: types.Type) -> str:
    """For a user."""
    kind = types.unliteral(bare(kind))
    if isinstance(kind, types.BaseAnonymousTuple):
        return f"a tuple of {len(kind)}"
    if isinstance(kind, types.BaseNamedTuple):
        return f"a {kind.instance_class.__name__}"
    nouns = {types.Float: "a float", types.Integer: "an int", types.Boolean: "a bool", types.NoneType: "None"}
    nouns |= {types.UnicodeType: "a string", types.List: "a list; write a tuple", types.Array: "an array"}
    return next((noun for cls, noun in nouns.items() if isinstance(kind, cls)), str(kind))


def _floats(context: Any, builder: ir.IRBuilder, kind: types.Type, value: ir.Value, count: int) -> list[ir.Value]:
    """Of one number that stands for all, of a tuple, or of an array."""
    if is_number(kind):
        return [context.cast(builder, value, kind, types.float64)] * count
    if isinstance(kind, types.BaseTuple):
        items = zip(cgutils.unpack_tuple(builder, value, count), kind, strict=True)
        return [context.cast(builder, item, each, types.float64) for item, each in items]
    array = context.make_array(kind)(context, builder, value)
    with cgutils.if_unlikely(builder, builder.icmp_signed("!=", array.nitems, I64(count))):
        context.call_conv.return_user_exc(builder, ValueError, (f"must be {count} numbers",))
    places = (cgutils.get_item_pointer(context, builder, kind, array, [I64(k)]) for k in range(count))
    return [
        context.cast(builder, context.unpack_value(builder, kind.dtype, each), kind.dtype, types.float64)
        for each in places
    ]


@lower_cast(types.BaseTuple, NumbersType)
@lower_cast(NumbersType, NumbersType)
def _from_tuple(context: Any, builder: ir.IRBuilder, source: Any, target: Any, value: ir.Value) -> ir.Value:
    return cgutils.pack_array(builder, _floats(context, builder, source, value, len(target)))


@lower_cast(NumbersType, types.BaseTuple)
def _to_tuple(context: Any, builder: ir.IRBuilder, source: Any, target: Any, value: ir.Value) -> ir.Value:
    items = zip(cgutils.unpack_tuple(builder, value), target, strict=True)
    return context.make_tuple(
        builder, target, [context.cast(builder, item, types.float64, each) for item, each in items]
    )


def intrinsic(function: Any, typing: Callable[..., Any]) -> Callable[[Emit], Emit]:
    """`typing` gives the signature for the arguments' types."""

    class _Typing(AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[types.Type, ...], keywords: Any) -> Any:
            return typing(*arguments)

    infer_global(function, types.Function(_Typing))
    return lower_builtin(function, types.VarArg(types.Any))  # type: ignore[no-any-return]


def _packing(function: Any, result: types.Type, count: int, *, spreads: bool = False, optional: bool = False) -> None:
    def typing(given: types.Type) -> Any:
        kind = bare(given)
        is_row = isinstance(kind, types.Array) and kind.ndim == 1
        if not (
            is_numbers(kind, count) or is_row or (spreads and is_number(kind)) or (optional and kind == types.none)
        ):
            raise mistake(f"it needs {count} numbers here, not {describe(kind)}")
        return result(kind)

    @intrinsic(function, typing)
    def _emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> ir.Value:
        if signature.args[0] == types.none:
            return cgutils.pack_array(builder, [F64(float("nan"))] * count)
        return cgutils.pack_array(builder, _floats(context, builder, signature.args[0], arguments[0], count))


def unchanged(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> ir.Value:
    return arguments[0]


def _scalar(function: Any, result: types.Type, allowed: Any, noun: str) -> None:
    def typing(given: types.Type) -> Any:
        if not isinstance(bare(given), allowed):
            raise mistake(f"it needs {noun} here, not {describe(given)}")
        return result(result)

    intrinsic(function, typing)(unchanged)


def _entity_part(function: Any, member: int) -> None:
    def typing(given: types.Type) -> Any:
        if bare(given) not in (ENTITY, types.none):
            raise mistake(f"it needs an entity or None here, not {describe(given)}")
        return types.int64(types.Optional(ENTITY))

    @intrinsic(function, typing)
    def _emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> ir.Value:
        given = context.make_helper(builder, signature.args[0], arguments[0])
        return builder.select(
            cgutils.as_bool_bit(builder, given.valid), builder.extract_value(given.data, member), I64(0)
        )


_packing(to_vec3, VEC3, 3)
_packing(spread, VEC3, 3, spreads=True)
_packing(primitives.to_point, VEC3, 3, optional=True)
_packing(to_quat, QUAT, 4)
intrinsic(from_vec3, lambda given: VECTOR(VEC3))(unchanged)
intrinsic(from_quat, lambda given: QUATERNION(QUAT))(unchanged)
_scalar(primitives.to_float, types.float64, types.Float | types.Integer, "a number")
_scalar(primitives.to_int, types.int64, types.Integer | types.IntEnumMember, "a whole number")
_scalar(primitives.to_flag, types.boolean, types.Boolean, "True or False")
_entity_part(primitives.to_slot, 1)
_entity_part(primitives.to_id, 2)
