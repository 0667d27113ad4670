"""The joints of KHR_physics_rigid_bodies and OMI_physics_joint, which are lists of limits and drives, as ours."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ecs_physics.components.joint import Joint
from ecs_physics.dynamics.joint_parts import AXES, WIDEST_SWING, limits_can_hold
from ecs_physics.io.importers.gltf.drives import FASTEST, Law, Mobility, drive_fields, law_of, without_damping
from ecs_physics.io.importers.gltf.mobility import mobility
from ecs_physics.io.importers.gltf.objects import BOUND, SIZE, Item
from ecs_physics.io.importers.solids import SAME, Matrix, Points, pose_fields, quaternion_of
from ecs_physics.validation import checks

_AXIS = checks.Integer(0, 2)
_FAR = 1e6  # an end that a limit leaves open
_LOCKED = (0.0, 0.0)
_TYPES = {(): "fixed", (3, 4, 5): "ball", (3,): "hinge", (0,): "slider"}  # by their free axes
_ROUNDNESS = "the roundness of joint limits on several axes"
_SOFTNESS = "the softness of joint limits"


class End(NamedTuple):
    """A joint's frame in the space of the entity that it holds."""

    name: str
    position: Points
    rotation: Matrix
    inverse_mass: Callable[[], Matrix]  # at that frame


class Limit(NamedTuple):
    """Axes 0 to 2 are linear and 3 to 5 angular. The rest is in the world's units."""

    axes: frozenset[int]
    low: float
    high: float
    stiffness: float = math.inf
    damping: float = 0.0


def limits_of(items: Sequence[Item], scale: float, keys: Sequence[tuple[str, float]] = ()) -> list[Limit]:
    """`keys` are those of the two ends, with their defaults."""
    limits = []
    for item in items:
        for key, first, unit, weight in (("linearAxes", 0, scale, 1.0), ("angularAxes", 3, 1.0, scale * scale)):
            low, high = (item.get(end, BOUND, usual) for end, usual in keys or (("min", -math.inf), ("max", math.inf)))
            if low > high:
                raise item.error(f"its min {low:g} is above its max {high:g}")
            low, high = np.clip([low * unit, high * unit], -_FAR, _FAR).tolist()
            softness = abs(item.get("stiffness", BOUND, math.inf)) * weight, item.get("damping", SIZE, 0.0) * weight
            if axes := frozenset(first + axis for axis in item.values(key, _AXIS)):
                limits.append(Limit(axes, low, high, *softness))
    return limits


def early_omi_limits(constraints: Sequence[Item], scale: float) -> list[Limit]:
    """In OMI's first form each axis is limited alone, by the last constraint that names it."""
    listed = limits_of(constraints, scale, (("lowerLimit", 0.0), ("upperLimit", 0.0)))
    return list({axis: each._replace(axes=frozenset([axis])) for each in listed for axis in each.axes}.values())


class JointBuilder:
    """`start` is the second frame as seen from the first. `ignore` takes what is not honoured."""

    def __init__(self, ends: tuple[End, End], start: tuple[Points, Matrix], ignore: Callable[[str], None]) -> None:
        self._ends, self._start, self._ignore = ends, start, ignore
        self._ranges: dict[int, tuple[float, float]] = {}
        self._distance: tuple[float, float] | None = None
        self._cone: tuple[int, float] | None = None  # its axis and half angle
        self._laws: dict[int, Law] = defaultdict(Law)

    def add_limits(self, limits: Sequence[Limit], may_be_soft: bool) -> None:
        """A soft limit that leaves no play is a spring, unless it is stiffer than any."""
        springs = []
        for limit in limits:
            if limit.stiffness == math.inf:
                self._add_limit(limit)
            elif may_be_soft and (limit.low == limit.high if len(limit.axes) == 1 else limit.high <= 0):
                springs.append(limit)
            elif limit.stiffness or not may_be_soft:
                self._ignore(_SOFTNESS)
                self._add_limit(limit)
        for axes, _, high, stiffness, damping in springs:
            rest = high if len(axes) == 1 else 0.0
            for axis in sorted(axes):
                if stiffness * self._mobility(axis).pair > FASTEST * FASTEST:
                    self._add_limit(Limit(frozenset([axis]), rest, rest))
                else:
                    self._laws[axis] = self._laws[axis].plus(Law(stiffness * rest, stiffness, damping, math.inf))

    def _add_limit(self, limit: Limit) -> None:
        axes, low, high = limit[:3]
        if len(axes) > 1 and high > 0:  # it limits a distance or an angle over all of them
            if axes == {0, 1, 2}:
                before = self._distance or (0.0, _FAR)
                self._distance = max(low, before[0]), min(high, before[1])
                return
            if len(axes) == 2 and min(axes) >= 3 and low <= 0:
                high = min(high, math.pi)
                self._cone = 12 - sum(axes), high
            else:
                self._ignore(_ROUNDNESS)
            low = -high
        elif len(axes) > 1:
            low = high = 0.0
        for axis in axes:
            before = self._ranges.get(axis, (low, high))
            self._ranges[axis] = max(low, before[0]), min(high, before[1])

    def add_drives(self, drives: Sequence[Item], scale: float) -> None:
        for drive in drives:
            is_angular = drive.get("type", checks.Choice("linear", "angular")) == "angular"
            axis = drive.get("axis", _AXIS) + 3 * is_angular
            if self._ranges.get(axis) != _LOCKED and (moved := self._mobility(axis)).pair:
                self._laws[axis] = self._laws[axis].plus(law_of(drive, is_angular, scale, moved))

    def _mobility(self, axis: int) -> Mobility:
        locked = [each for each, ends in self._ranges.items() if ends == _LOCKED and each != axis]
        first, second = (end.inverse_mass() for end in self._ends)
        alone = [moved for each in (first, second) if (moved := mobility(each, axis, ()))]
        return Mobility(mobility(first + second, axis, locked), min(alone, default=0.0))

    def _position(self, axis: int) -> float:
        if axis < 3:
            return float(self._start[0][axis])
        turn = quaternion_of(self._start[1])
        return 2 * math.atan2(turn[axis - 3], turn[3])

    def _main_axis(self) -> int:
        """The one to become X, which is the only one that our joints can turn about without end."""
        if self._cone:
            return self._cone[0] - 3
        free = [axis for axis in (3, 4, 5, 0, 1, 2) if self._ranges.get(axis) != _LOCKED]
        endless = [axis for axis in free if axis >= 3 and axis not in self._ranges]
        spun = [axis for axis in endless if axis in self._laws and self._laws[axis].pull]
        return (spun or endless or free or [0])[0] % 3

    def joints(self, collide: bool) -> list[dict[str, Any]]:
        """One joint, and a second if it also limits the distance."""
        axes = [axis for axis in range(6) if self._ranges.get(axis) != _LOCKED]
        main, free = self._main_axis(), {}
        for axis in axes:
            fields: dict[str, Any] = {"limits": list(self._ranges[axis])} if axis in self._ranges else {}
            if axis in self._laws and (moved := self._mobility(axis)).pair:
                fields |= drive_fields(self._laws[axis], moved, self._position(axis), self._ignore)
                fields = without_damping(fields, moved) if len(axes) > 1 or self._cone else fields
            free[axis // 3 * 3 + (axis - main) % 3] = fields
        shared: dict[str, Any] = {"collide": collide}
        for key, end in zip("ab", self._ends, strict=True):
            shared |= {key: end.name, f"frame_{key}": pose_fields(end.position, end.rotation @ np.roll(SAME, -main, 1))}
        kinds: list[dict[str, Any]] = [{"type": "distance", "limits": list(self._distance)}] if self._distance else []
        if not kinds or len(free) < 6 or any(free.values()):
            kinds.insert(0, self._simplest(free))
        for fields in kinds:
            Joint(**fields | shared)
        return [fields | shared for fields in kinds]

    def _simplest(self, free: dict[int, dict[str, Any]]) -> dict[str, Any]:
        if self._cone:
            swing = [-self._cone[1], self._cone[1]]
            is_round = all(free.get(axis) == {"limits": swing} for axis in (4, 5))
            if min(free, default=0) >= 3 and is_round and "spring" not in free.get(3, {}):  # it would hold the swing
                return {"type": "cone_twist", "swing_limit": self._cone[1]} | free.get(3, {"limits": list(_LOCKED)})
            self._ignore(_ROUNDNESS)
        kind = _TYPES.get(tuple(sorted(free)))
        if kind and (len(free) == 1 or not any(free.values())):
            return {"type": kind} | next(iter(free.values()), {})
        for axis in (4, 5) if len(free.keys() & {3, 4, 5}) > 1 else ():
            if not limits_can_hold(*(ends := free.get(axis, {}).get("limits", _LOCKED))):
                free[axis]["limits"] = np.clip(ends, -WIDEST_SWING, WIDEST_SWING).tolist()
                self._ignore("joint limits of half a turn or more, on a second free axis")
        return {"type": "six_dof", "axes": {AXES[axis]: free[axis] for axis in sorted(free)}}
