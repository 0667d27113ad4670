"""The joints of KHR_physics_rigid_bodies, which are lists of limits and drives, as ours."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ecs_physics.components.joint import Joint
from ecs_physics.dynamics.joint_parts import AXES, WIDEST_SWING, limits_can_hold
from ecs_physics.io.importers.building import Level
from ecs_physics.io.importers.gltf.objects import NUMBER, SIZE, Item
from ecs_physics.io.importers.solids import SAME, Matrix, Points, pose_fields
from ecs_physics.validation import checks

_AXIS = checks.Integer(0, 2)
_FAR = 1e6  # an end that a limit leaves open
_LOCKED = (0.0, 0.0)
_TYPES = {(): "fixed", (3, 4, 5): "ball", (3,): "hinge", (0,): "slider"}  # by their free axes


class End(NamedTuple):
    """A joint's frame in the space of the entity that it holds."""

    name: str
    position: Points
    rotation: Matrix
    mobility: Callable[[bool, Points, Points], float]
    """The inverse of its mass or, if angular, of its moment about an axis through a point."""


class _Limits:
    """Axes 0 to 2 are linear and 3 to 5 angular."""

    def __init__(self, level: Level, description: Item, label: str) -> None:
        self.ranges: dict[int, tuple[float, float]] = {}
        self.distance: tuple[float, float] | None = None
        self.cone: tuple[int, float] | None = None  # its axis and half angle
        for limit in description.items("limits"):
            linear = limit.values("linearAxes", _AXIS)
            angular = limit.values("angularAxes", _AXIS)
            if "stiffness" in limit:
                level.ignore("the softness of joint limits", label)
            for axes, unit in ((set(linear), level.scale), ({axis + 3 for axis in angular}, 1.0)):
                low, high = (limit.get(key, NUMBER, far) * unit for key, far in (("min", -_FAR), ("max", _FAR)))
                if low > high:
                    raise limit.error(f"its min {low:g} is above its max {high:g}")
                self._add(level, label, axes, max(low, -_FAR), min(high, _FAR))

    def _add(self, level: Level, label: str, axes: set[int], low: float, high: float) -> None:
        if len(axes) > 1 and high > 0:  # it limits a distance or an angle over all of them
            if axes == {0, 1, 2}:
                self.distance = max(low, 0.0), high
                return
            if len(axes) == 2 and min(axes) >= 3 and low <= 0:
                self.cone = 12 - sum(axes), min(high, math.pi)
            else:
                level.ignore("the roundness of joint limits on several axes", label)
            low = -high
        elif len(axes) > 1:
            low = high = 0.0
        for axis in axes:
            before = self.ranges.get(axis, (low, high))
            self.ranges[axis] = max(low, before[0]), min(high, before[1])

    def main_axis(self) -> int:
        """The one to become X, which is the only one that our joints can turn about without end."""
        if self.cone:
            return self.cone[0] - 3
        free = [axis for axis in (3, 4, 5, 0, 1, 2) if self.ranges.get(axis) != _LOCKED]
        endless = [axis for axis in free if axis >= 3 and axis not in self.ranges]
        return (endless or free or [0])[0] % 3


def _drive(level: Level, drive: Item, axis: int, ends: tuple[End, End], label: str) -> dict[str, Any]:
    unit = level.scale if axis < 3 else 1.0
    stiffness, damping = drive.get("stiffness", SIZE, 0.0), drive.get("damping", SIZE, 0.0)
    speed = drive.get("velocityTarget", NUMBER, 0.0) * unit
    most = drive.get("maxForce", SIZE, None)
    mobility = 1.0
    if drive.get("mode", checks.Choice("force", "acceleration"), "force") == "force":
        mobility = sum(end.mobility(axis >= 3, end.rotation[:, axis % 3], end.position) for end in ends)
    if not stiffness * mobility:
        return {"motor": {"speed": speed} | ({} if most is None else {"max_force": most})} if damping else {}
    if most is not None:
        level.ignore("the force limits of position drives", label)
    rate = math.sqrt(stiffness * mobility)
    rest = drive.get("positionTarget", NUMBER, 0.0) * unit + damping * speed / stiffness
    return {"spring": {"frequency": rate / math.tau, "damping_ratio": damping * mobility / (2 * rate), "rest": rest}}


def joints_of(level: Level, description: Item, ends: tuple[End, End], collide: bool, label: str) -> list[Any]:
    """One joint, and a second if it also limits the distance."""
    limits = _Limits(level, description, label)
    free: dict[int, dict[str, Any]] = {
        axis: {"limits": list(limits.ranges[axis])} if axis in limits.ranges else {}
        for axis in range(6)
        if limits.ranges.get(axis) != _LOCKED
    }
    for drive in description.items("drives"):
        axis = drive.get("axis", _AXIS) + 3 * (drive.get("type", checks.Choice("linear", "angular")) == "angular")
        if axis in free:
            free[axis] |= _drive(level, drive, axis, ends, label)
    main = limits.main_axis()
    free = {axis // 3 * 3 + (axis - main) % 3: fields for axis, fields in free.items()}
    shared: dict[str, Any] = {"collide": collide}
    for key, end in zip("ab", ends, strict=True):
        shared |= {key: end.name, f"frame_{key}": pose_fields(end.position, end.rotation @ np.roll(SAME, -main, 1))}
    kinds: list[dict[str, Any]] = [{"type": "distance", "limits": list(limits.distance)}] if limits.distance else []
    if not kinds or len(free) < 6 or any(free.values()):
        kinds.insert(0, _simplest(level, free, limits, label))
    for fields in kinds:
        Joint(**fields | shared)
    return [fields | shared for fields in kinds]


def _simplest(level: Level, free: dict[int, dict[str, Any]], limits: _Limits, label: str) -> dict[str, Any]:
    if limits.cone:
        if min(free, default=0) >= 3 and all(free.get(axis, {}).keys() == {"limits"} for axis in (4, 5)):
            return {"type": "cone_twist", "swing_limit": limits.cone[1]} | free.get(3, {"limits": list(_LOCKED)})
        level.ignore("the roundness of joint limits on several axes", label)
    kind = _TYPES.get(tuple(sorted(free)))
    if kind and (len(free) == 1 or not any(free.values())):
        return {"type": kind} | next(iter(free.values()), {})
    for axis in (4, 5) if len(free.keys() & {3, 4, 5}) > 1 else ():
        if not limits_can_hold(*(ends := free.get(axis, {}).get("limits", _LOCKED))):
            free[axis]["limits"] = np.clip(ends, -WIDEST_SWING, WIDEST_SWING).tolist()
            level.ignore("joint limits of half a turn or more, on a second free axis", label)
    return {"type": "six_dof", "axes": {AXES[axis]: free[axis] for axis in sorted(free)}}
