"""The attributes, methods, operators and loops of views and vectors."""

import functools
import inspect
import operator
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import RefType, iternext_impl, lower_constant
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_builtin, lower_getattr, lower_getattr_generic, models, register_model, typeof_impl

from ecs_physics.ecs.vectors import Quaternion, Vector
from ecs_physics.kernel.compiler.symbols import I64
from ecs_physics.kernel.tables import at
from ecs_physics.schedule.compiled import primitives
from ecs_physics.schedule.compiled.capturing import STAND_INS, ShapeNumber, new_quaternion
from ecs_physics.schedule.compiled.compiler.deferring import COMPILING, ClassType, deferred_method, emit_call
from ecs_physics.schedule.compiled.compiler.functions import callable_type, invoke, make_callable, result_of, route
from ecs_physics.schedule.compiled.compiler.kinds import (
    CALL,
    ENTITY,
    QUATERNION,
    VECTOR,
    ListType,
    NumbersType,
    ViewType,
    bare,
    describe,
    intrinsic,
    is_numbers,
    mistake,
    unchanged,
)
from ecs_physics.schedule.compiled.primitives import Constant, Deferred, Refused, ViewClass
from ecs_physics.schedule.compiled.rows import Call, Run
from ecs_physics.schedule.compiled.views import ShapeView
from ecs_physics.validation.checks import suggestion

_PARTS = {"_call": CALL, "_slot": types.int64, "_row": types.int64}

typeof_impl.register(ViewClass)(lambda cls, context: ClassType(cls))
lower_constant(ClassType)(lambda context, builder, kind, value: context.get_dummy_value())
for _function in STAND_INS.values():
    make_callable(_function)


@functools.cache
def view_type(cls: Any) -> ViewType:
    if not hasattr(cls, "_first"):
        return ViewType(cls)
    kind = ListType(cls)
    kind.iterator_type = _Iterator(kind)
    return kind


def _class_of(kind: types.Type) -> Any:
    if not isinstance(kind, ClassType):
        raise mistake(f"it needs the class of a component here, not {describe(kind)}")
    return kind.cls


@intrinsic(primitives.view, lambda cls, *parts: view_type(_class_of(cls))(cls, *_PARTS.values()))
def _view(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> ir.Value:
    return cgutils.make_anonymous_struct(builder, arguments[1:])


@intrinsic(primitives.number_of, lambda cls: _class_of(cls) and types.int64(cls))
def _number_of(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> ir.Value:
    return I64(signature.args[0].cls._number)


def _named_shape(call: Call, shape: ShapeNumber) -> int:
    return at(call.run, Run).shapes[shape.number]


def _viewed_shape(call: Call, shape: ShapeView) -> int:
    return shape._row


def _shape_function(call: types.Type, shape: types.Type) -> Any:
    if getattr(shape, "instance_class", None) is ShapeNumber:
        return _named_shape, (call, shape)
    if getattr(shape, "cls", None) is not ShapeView:
        raise mistake(f"it needs a collider's shape, or one that was made outside the system, not {describe(shape)}")
    return _viewed_shape, (call, shape)


route(primitives.to_shape, _shape_function)


def _member(kind: ViewType, name: str) -> Any:
    member = inspect.getattr_static(kind.cls, name, COMPILING.shorthands.get(name) if kind == ENTITY else None)
    if member is None:
        known = [each for each in vars(kind.cls) if not each.startswith("_")]
        raise mistake(f"{kind} has no {name!r} in a compiled system{suggestion(name, known)}")
    if isinstance(member, Refused):
        raise mistake(member.cause)
    return member


@infer_getattr
class _ViewMembers(AttributeTemplate):
    key = ViewType

    def generic_resolve(self, kind: ViewType, name: str) -> types.Type:
        if name in _PARTS:
            return _PARTS[name]
        member = _member(kind, name)
        if isinstance(member, Deferred):
            return deferred_method(name, member.like, kind)
        if isinstance(member, Constant):
            return self.context.resolve_value_type(member.value)
        return result_of(member.fget, kind) if isinstance(member, property) else callable_type(member, kind)


@lower_getattr_generic(ViewType)
def _read_member(context: Any, builder: ir.IRBuilder, kind: ViewType, value: ir.Value, name: str) -> ir.Value:
    if name in _PARTS:
        return builder.extract_value(value, list(_PARTS).index(name))
    if isinstance(member := _member(kind, name), Constant):
        return _read_constant(context, builder, kind, value, name)
    return invoke(context, builder, member.fget, [kind], [value])


@infer_getattr
class _ClassMembers(AttributeTemplate):
    key = ClassType

    def generic_resolve(self, kind: ClassType, name: str) -> types.Type | None:
        if name == "__call__":  # Numba asks before each call
            return None
        if not isinstance(member := vars(kind.cls).get(name), Constant):
            raise mistake(f"{kind} has no constant or static method {name!r}")
        return self.context.resolve_value_type(member.value)


@lower_getattr_generic(ClassType)
def _read_constant(context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value, name: str) -> ir.Value:
    constant = vars(kind.cls)[name].value
    return context.get_constant_generic(builder, context.typing_context.resolve_value_type(constant), constant)


@functools.cache
def assigning(name: str) -> Any:
    """A function of an object and a value. Numba's own assignment would convert the value without a word."""

    def assign(target: Any, value: Any) -> None:
        raise NotImplementedError

    def setter(target: types.Type) -> Any:
        if isinstance(target, NumbersType):
            raise mistake(f"a {target} cannot be changed in place; assign a whole one")
        if not isinstance(target, ViewType):
            raise mistake(f"{name!r} of {describe(target)} cannot be assigned in a compiled system")
        if not hasattr(target.cls, f"_set_{name}"):
            _member(target, name)
            raise mistake(f"{target}.{name} cannot be assigned in a compiled system")
        return _member(target, f"_set_{name}")

    def typing(target: types.Type, value: types.Type) -> Any:
        if isinstance(value, types.Tuple) and is_numbers(value, len(value)) and types.float64 in value:
            value = types.UniTuple(types.float64, len(value))  # so that a loop can go through it
        if not isinstance(function := setter(bare(target)), Deferred):
            result_of(function, bare(target), value)
        return types.none(bare(target), value)

    @intrinsic(assign, typing)
    def _emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> ir.Value:
        if isinstance(function := setter(signature.args[0]), Deferred):
            return emit_call(context, builder, f"_set_{name}", signature.args, arguments)
        return invoke(context, builder, function, signature.args, arguments)

    return assign


@infer_getattr
class _NumbersMembers(AttributeTemplate):
    key = NumbersType

    def generic_resolve(self, kind: NumbersType, name: str) -> types.Type | None:
        if name in kind.fields:
            return None
        member = vars(kind.instance_class).get(name)
        if isinstance(member, property):
            return result_of(member.fget, kind)
        if not inspect.isfunction(member):
            known = [each for each in vars(kind.instance_class) if not each.startswith("_")]
            raise mistake(f"a {kind} has no {name!r}{suggestion(name, known)}")
        return callable_type(member, kind)


@lower_getattr(NumbersType, "length")
def _length(context: Any, builder: ir.IRBuilder, kind: NumbersType, value: ir.Value) -> ir.Value:
    return invoke(context, builder, vars(Vector)["length"].fget, [kind], [value])


@infer_getattr
class _StaticMethods(AttributeTemplate):
    key = callable_type(new_quaternion)

    def resolve_about(self, kind: types.Type) -> types.Type:
        return callable_type(Quaternion.about)


lower_getattr(types.Function, "about")(lambda context, builder, kind, value: context.get_dummy_value())


def _arithmetic(name: str, *operands: types.Type) -> Any:
    kinds = [bare(kind) for kind in operands]
    if name == "mul" and QUATERNION in kinds:
        return Quaternion.__mul__, kinds
    return (vars(Vector)[f"__{name}__"], kinds) if VECTOR in kinds else None


for _name in ("add", "sub", "mul", "truediv"):
    route(getattr(operator, _name), functools.partial(_arithmetic, _name))
    route(getattr(operator, f"i{_name}"), functools.partial(_arithmetic, _name))
route(operator.neg, functools.partial(_arithmetic, "neg"))


def _count(items: Any) -> int:
    count, cursor = 0, items._first()
    while cursor:
        count, cursor = count + 1, items._after(cursor)
    return count


def _total(items: Any) -> Any:
    total = 0
    for item in items:
        total += item
    return total


def _holds(items: Any, wanted: Any) -> bool:
    for item in items:  # noqa: SIM110 (there are no generators here)
        if item == wanted:
            return True
    return False


def _has_any(items: Any) -> bool:
    return items._first() != 0  # type: ignore[no-any-return]


def truth(value: Any) -> bool:
    """In place of `bool`, which in Numba takes a value that may be `None` for one that is not."""
    raise NotImplementedError


def falsehood(value: Any) -> bool:
    return not truth(value)


def _is_given_and_true(value: Any) -> bool:
    return value is not None and truth(_unwrapped(value))


def _unwrapped(value: Any) -> Any:
    raise NotImplementedError


def _always(value: Any) -> bool:
    return True


def _never(value: Any) -> bool:
    return False


def _as_numba_has_it(value: Any) -> bool:
    return bool(value)


def _truth(kind: types.Type) -> Any:
    if isinstance(kind, types.Optional):
        return _is_given_and_true, (kind,)
    if kind == types.none:
        return _never, (kind,)
    if isinstance(kind, ViewType | types.BaseNamedTuple):
        return _has_any if isinstance(kind, ListType) else _always, (kind,)
    return _as_numba_has_it, (kind,)


def _subscript(name: str, target: types.Type, *rest: types.Type) -> Any:
    if name == "__setitem__" and isinstance(target, NumbersType):
        raise mistake(f"a {target} cannot be changed in place; assign a whole one")
    if isinstance(target, ListType) and name == "__len__":
        return getattr(target.cls, name, _count), (target,)
    return (_member(target, name), (target, *rest)) if isinstance(target, ListType) else None


route(truth, _truth)
make_callable(falsehood)
intrinsic(_unwrapped, lambda kind: bare(kind)(bare(kind)))(unchanged)
route(len, functools.partial(_subscript, "__len__"))
route(sum, lambda items, *start: (_total, (items,)) if isinstance(items, ListType) and not start else None)
route(operator.contains, lambda items, wanted: (_holds, (items, wanted)) if isinstance(items, ListType) else None)
route(operator.getitem, functools.partial(_subscript, "__getitem__"))
route(operator.setitem, functools.partial(_subscript, "__setitem__"))


class _Iterator(types.SimpleIteratorType):
    def __init__(self, items: ListType) -> None:
        self.items = items
        super().__init__(f"iterator {id(items.cls)}", result_of(items.cls._item, items, types.int64))


@register_model(_Iterator)
class _IteratorModel(models.StructModel):
    def __init__(self, manager: Any, kind: _Iterator) -> None:
        super().__init__(manager, kind, [("items", kind.items), ("cursor", types.EphemeralPointer(types.int64))])


@lower_builtin("getiter", ListType)
def _begin_loop(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> ir.Value:
    first = invoke(context, builder, signature.args[0].cls._first, signature.args, arguments)
    return cgutils.make_anonymous_struct(builder, [arguments[0], cgutils.alloca_once_value(builder, first)])


@lower_builtin("iternext", _Iterator)
@iternext_impl(RefType.UNTRACKED)
def _next_item(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value], result: Any) -> None:
    kind, (items, place) = signature.args[0].items, cgutils.unpack_tuple(builder, arguments[0], 2)
    cursor = builder.load(place)
    going = builder.icmp_signed("!=", cursor, I64(0))
    result.set_valid(going)
    with builder.if_then(going):
        result.yield_(invoke(context, builder, kind.cls._item, [kind, types.int64], [items, cursor]))
        builder.store(invoke(context, builder, kind.cls._after, [kind, types.int64], [items, cursor]), place)
