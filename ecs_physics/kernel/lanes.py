"""The primitives of branch-free code. Each works on numbers, on SIMD lanes and, float by float, on values.

To a type checker, lanes of floats are a `float`, lanes of integers an `int` and a lane mask a `bool`. Scalars
compute in 64 bits. Lanes compute in 32, unless some of the lanes in an operation have 64. Nothing is fused or
reordered, so every lane width gives the same bits.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from ecs_physics.kernel.decorators import F, formula
from ecs_physics.kernel.values import Value, each

T = TypeVar("T")


class Symbol:
    """Stands for a number while a formula is being compiled."""

    __slots__ = ()

    def emit(self, primitive: str, *operands: Any) -> Any:
        raise NotImplementedError


def _primitive(in_python: F) -> F:
    """The body says what the primitive does to Python numbers; the compiler has an instruction for it."""

    @functools.wraps(in_python)
    def dispatch(*operands: Any) -> Any:
        for operand in operands:
            if isinstance(operand, Symbol):
                return operand.emit(in_python.__name__, *operands)
        return in_python(*operands)

    return cast(F, formula(dispatch))


@_primitive
def _choose(condition: Any, then: Any, otherwise: Any) -> Any:
    if isinstance(condition, np.ndarray):
        return np.where(condition, then, otherwise)
    return then if condition else otherwise


@_primitive
def sqrt(x: float) -> float:
    return np.sqrt(x) if isinstance(x, np.ndarray) else math.sqrt(x)


@_primitive
def any_lane(mask: bool) -> bool:
    return mask


@_primitive
def lane_bits(mask: bool) -> int:
    """Bit k is lane k."""
    return int(mask)


@_primitive
def lowest_bit(bits: int) -> int:
    """The position of the lowest set bit. There must be one."""
    return (bits & -bits).bit_length() - 1


@_primitive
def least_lane(x: float) -> float:
    return x


@_primitive
def _lane_at(x: float, lane: int) -> float:
    return x


@_primitive
def lane_numbers(like: float) -> int:
    """0, 1, 2, ... in as many lanes as `like` has."""
    return 0


@_primitive
def widened(x: T) -> T:
    """Lanes of 32 bits as lanes of 64."""
    return x


def _float_by_float(function: Callable[[Any, Any], Any], first: T, second: Any) -> T:
    return cast(T, each(function, first, second) if isinstance(first, Value) else function(first, second))


@formula
def lane_at(x: T, lane: int) -> T:
    return _float_by_float(_lane_at, x, lane)


@formula
def broadcast(x: T, like: float) -> T:
    """In every lane, with as many lanes and bits as `like` has. A `select` between two scalars would give 32 bits."""
    return _float_by_float(lambda p, ones: p * ones, x, lane_numbers(like) * 0 + 1)


@formula
def lane_of_least(x: float) -> int:
    """The first lane that has it, among at most 16. Lane 0 if there is a NaN in the way."""
    return lowest_bit(lane_bits(x == least_lane(x)) | 1 << 16) & 15


@formula
def select(condition: bool, then: T, otherwise: T | float) -> T:
    """Both sides are computed, but a NaN on the side not taken does no harm."""
    return _float_by_float(lambda p, q: _choose(condition, p, q), then, otherwise)


@formula
def minimum(first: T, second: T | float) -> T:
    return _float_by_float(lambda p, q: _choose(p < q, p, q), first, second)


@formula
def maximum(first: T, second: T | float) -> T:
    return _float_by_float(lambda p, q: _choose(p > q, p, q), first, second)


@formula
def clamp(x: T, low: T | float, high: T | float) -> T:
    return minimum(maximum(x, low), high)


@formula
def absolute(x: T) -> T:
    return _float_by_float(lambda p, _: abs(p), x, 0.0)


@formula
def signed(size: T, like: T | float) -> T:
    """`size`, negated where `like` is negative."""
    return _float_by_float(lambda p, q: _choose(q < 0.0, -p, p), size, like)


@formula
def is_set(x: float) -> bool:
    """A value that the user did not give is stored as NaN, which is unequal to itself."""
    return x == x


@formula
def reciprocal(x: float) -> float:
    """1 / x, or 0 unless x is positive: the mass that belongs to an inverse mass."""
    return select(x > 0.0, 1.0 / select(x > 0.0, x, 1.0), 0.0)
