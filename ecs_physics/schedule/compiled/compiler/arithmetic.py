"""Python's arithmetic, where Numba's gives another answer without a word, or has none."""

import math
import operator
from typing import Any

from numba.core import types

from ecs_physics.ecs.vectors import Vector, from_vec3, to_vec3
from ecs_physics.kernel.lanes import absolute
from ecs_physics.schedule.compiled.compiler.functions import route
from ecs_physics.schedule.compiled.compiler.kinds import VECTOR, bare
from ecs_physics.schedule.compiled.primitives import to_int

_MOST = 2.0**63
CHECKED: dict[Any, Any] = {}
"""For some built-in functions and operators, what a system calls in their place."""


def _stand_in(original: Any, choose: Any) -> None:
    """`choose` gives a function for some types of argument, or `None` for the original."""

    def stand_in(*arguments: Any) -> Any:
        raise NotImplementedError

    plain = [None, lambda a: original(a), lambda a, b: original(a, b), lambda a, b, c: original(a, b, c)]
    route(stand_in, lambda *kinds: (choose(*map(bare, kinds)) or plain[len(kinds)], kinds))
    stand_in.__name__, CHECKED[original] = original.__name__, stand_in


def _to_whole(original: Any) -> None:
    def whole(number: float) -> int:
        if not -_MOST <= number < _MOST:
            raise ValueError("a NaN, an infinity or a number beyond 64 bits has no whole value")
        return original(number)  # type: ignore[no-any-return]

    def choose(kind: types.Type, *rest: types.Type) -> Any:
        if isinstance(kind, types.IntEnumMember):
            return _value_of
        return whole if isinstance(kind, types.Float) and not rest else None

    _stand_in(original, choose)


def _value_of(member: Any) -> int:
    return to_int(member)


def _whole_power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise ValueError("a whole number's power must not be negative; make the base a float")
    return base**exponent  # type: ignore[no-any-return]


def _length(x: float, y: float, z: float) -> float:
    return math.sqrt(x * x + y * y + z * z)


def _sizes(vector: Vector) -> Vector:
    return from_vec3(absolute(to_vec3(vector)))


def _power(*kinds: types.Type) -> Any:
    return _whole_power if all(isinstance(kind, types.Integer) for kind in kinds) and len(kinds) == 2 else None


for _function in (int, round, math.floor, math.ceil, math.trunc):
    _to_whole(_function)
for _raising in (pow, operator.pow, operator.ipow):
    _stand_in(_raising, _power)
_stand_in(math.hypot, lambda *kinds: _length if len(kinds) == 3 else None)
_stand_in(abs, lambda kind: _sizes if kind == VECTOR else None)
route(operator.matmul, lambda *kinds: (Vector.dot, kinds) if VECTOR in kinds else None)
