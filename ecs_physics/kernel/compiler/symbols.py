"""Numbers that emit LLVM instructions when Python computes with them."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from ecs_physics.kernel.lanes import Symbol

BIT = ir.IntType(1)
I32 = ir.IntType(32)
I64 = ir.IntType(64)
F32 = ir.FloatType()
F64 = ir.DoubleType()


def width_of(kind: ir.Type) -> int:
    return int(kind.count) if isinstance(kind, ir.VectorType) else 0


def element_of(kind: ir.Type) -> ir.Type:
    return kind.element if width_of(kind) else kind


def is_real(kind: ir.Type) -> bool:
    return element_of(kind) in (F32, F64)


def bytes_of(kind: ir.Type) -> int:
    """Of one lane."""
    element = element_of(kind)
    return 4 if element == F32 else 8 if element == F64 else int(element.width) // 8


def type_of(number: Any) -> ir.Type:
    if isinstance(number, Traced):
        return number.value.type
    return BIT if isinstance(number, bool) else I64 if isinstance(number, int) else F64


def common_type(numbers: Sequence[Any]) -> ir.Type:
    kinds = [type_of(number) for number in numbers]
    width = max(map(width_of, kinds))
    is_long = not width or any(width_of(kind) and bytes_of(kind) == 8 for kind in kinds)
    if any(map(is_real, kinds)):
        element = F64 if is_long else F32
    else:
        element = BIT if all(element_of(kind) == BIT for kind in kinds) else I64 if is_long else I32
    return ir.VectorType(element, width) if width else element


def shuffle(builder: ir.IRBuilder, first: ir.Value, second: ir.Value, order: Sequence[int]) -> ir.Value:
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(order))(list(order)))


def convert(builder: ir.IRBuilder, number: Any, target: ir.Type) -> ir.Value:
    """A symbol or a Python number as an LLVM value of type `target`."""
    value = number.value if isinstance(number, Traced) else type_of(number)(number)
    source = value.type
    if source == target:
        return value
    if width_of(target) and not width_of(source):
        first = builder.insert_element(target(ir.Undefined), convert(builder, number, target.element), I32(0))
        return shuffle(builder, first, first, [0] * target.count)
    if is_real(source):
        if not is_real(target):
            raise TypeError("a float cannot be stored as an integer")
        return (builder.fpext if element_of(target) == F64 else builder.fptrunc)(value, target)
    if element_of(source) == BIT:
        return (builder.uitofp if is_real(target) else builder.zext)(value, target)
    if is_real(target):
        return builder.sitofp(value, target)
    return (builder.sext if element_of(target).width > element_of(source).width else builder.trunc)(value, target)


def _binary(on_reals: str, on_integers: str | None, *leading: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """An operator's method and its reflection."""

    def apply(builder: ir.IRBuilder, *operands: Any) -> Any:
        if not all(isinstance(operand, Traced | int | float) for operand in operands):
            return NotImplemented
        kind = common_type(operands if on_integers else (*operands, 0.0))
        instruction = getattr(builder, on_integers if on_integers and not is_real(kind) else on_reals)
        return Traced(builder, instruction(*leading, *(convert(builder, operand, kind) for operand in operands)))

    return lambda self, other: apply(self.builder, self, other), lambda self, other: apply(self.builder, other, self)


class Traced(Symbol):
    __slots__ = ("builder", "value")

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value

    __add__, __radd__ = _binary("fadd", "add")
    __sub__, __rsub__ = _binary("fsub", "sub")
    __mul__, __rmul__ = _binary("fmul", "mul")
    __truediv__, __rtruediv__ = _binary("fdiv", None)
    __and__, __rand__ = _binary("and_", "and_")
    __or__, __ror__ = _binary("or_", "or_")
    __lt__, __gt__ = _binary("fcmp_ordered", "icmp_signed", "<")
    __le__, __ge__ = _binary("fcmp_ordered", "icmp_signed", "<=")
    __eq__ = _binary("fcmp_ordered", "icmp_signed", "==")[0]
    __ne__ = _binary("fcmp_unordered", "icmp_signed", "!=")[0]

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch: use `select`, or make it a helper")

    def __neg__(self) -> Any:
        return Traced(self.builder, self.builder.fneg(self.value)) if is_real(self.value.type) else 0 - self

    def __abs__(self) -> Any:
        if not is_real(self.value.type):
            return self._choose(self < 0, -self, self)
        return self._intrinsic("fabs", self.value.type)

    def emit(self, primitive: str, *operands: Any) -> Any:
        return self._choose(*operands) if primitive == "_choose" else getattr(self, primitive)(*operands[1:])

    def _intrinsic(self, name: str, result: ir.Type, *extra: ir.Value) -> "Traced":
        kind, operands = self.value.type, [self.value, *extra]
        suffix = (f"v{kind.count}" if width_of(kind) else "") + element_of(kind).intrinsic_name
        signature = ir.FunctionType(result, [operand.type for operand in operands])
        function = cgutils.get_or_insert_function(self.builder.module, signature, f"llvm.{name}.{suffix}")
        return Traced(self.builder, self.builder.call(function, operands))

    def _choose(self, condition: Any, then: Any, otherwise: Any) -> Any:
        if not isinstance(condition, Traced):
            return then if condition else otherwise
        kind = common_type((condition, then, otherwise))
        sides = (convert(self.builder, side, kind) for side in (then, otherwise))
        return Traced(self.builder, self.builder.select(condition.value, *sides))

    def sqrt(self) -> "Traced":
        return self._intrinsic("sqrt", self.value.type)

    def lane_bits(self) -> "Traced":
        bits = self.builder.bitcast(self.value, ir.IntType(width_of(self.value.type) or 1))
        return Traced(self.builder, self.builder.zext(bits, I64))

    def any_lane(self) -> Any:
        return self.lane_bits() != 0

    def lowest_bit(self) -> "Traced":
        return self._intrinsic("cttz", I64, BIT(0))

    def least_lane(self) -> "Traced":
        builder, value = self.builder, self.value
        while (half := width_of(value.type) // 2) > 0:
            low, high = (shuffle(builder, value, value, range(start, start + half)) for start in (0, half))
            value = builder.select(builder.fcmp_ordered("<", low, high), low, high)
        return Traced(builder, value)._lane_at(0)

    def _lane_at(self, lane: Any) -> "Traced":
        if not width_of(self.value.type):  # typing may meet a scalar first, which a loop then widens
            return self
        number = Traced(self.builder, self.builder.extract_element(self.value, convert(self.builder, lane, I64)))
        return Traced(self.builder, convert(self.builder, number, common_type([number])))

    def widened(self) -> "Traced":
        kind = ir.VectorType(F64 if is_real(self.value.type) else I64, width_of(self.value.type))
        return Traced(self.builder, convert(self.builder, self, kind)) if kind.count else self

    def lane_numbers(self) -> "Traced":
        width, element = width_of(self.value.type), I64 if bytes_of(self.value.type) == 8 else I32
        return Traced(self.builder, ir.VectorType(element, width)(list(range(width))))
