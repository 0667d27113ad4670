"""`world.clip`, the queries with shapes. Each checks its arguments, and is then answered at once or deferred.

All take the same filter. `mask` holds the layers to look at. `ignore` is one entity or several; with each go its
owner, what it owns, and what has the same owner, unless `relatives` is true. Areas count only with `areas`, and
static bodies unless `static` is false.
"""

import dataclasses
import functools
import math
import operator
import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from ecs_physics.components.collider import ALL
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.surfaces import layer_at
from ecs_physics.geometry.shapes.descriptions import Plane, Shape, ShapeRule, Surface, resolved
from ecs_physics.geometry.shapes.library import to_pose
from ecs_physics.kernel.maths import HUGE, ZERO, Pose, Vec3, length
from ecs_physics.queries.closest import FROM_POINT
from ecs_physics.queries.quick import LONGEST_SWEEP
from ecs_physics.queries.raycasts import Rays
from ecs_physics.queries.requests import REACH, Ignore, Mask, Requests
from ecs_physics.queries.results import Deferred, Hit, Touch, Trace
from ecs_physics.queries.searcher import POINT, Filter
from ecs_physics.validation import checks
from ecs_physics.validation.checks import POSITION, ROTATION, BadValueError, VectorLike, show

T = TypeVar("T")
_UPRIGHT = (0.0, 0.0, 0.0, 1.0)
_SHAPE = ShapeRule()
_AXIS, _ANGLE = checks.Direction(3, "axis"), checks.Number(-1e6, 1e6)


def _placed(shape: Any, position: VectorLike, rotation: VectorLike, name: str = "position") -> tuple[Shape, Pose]:
    parsed = _SHAPE.check(shape, "shape")
    if isinstance(resolved(parsed), Plane | Surface):
        raise BadValueError("a query needs a convex shape or a compound, not a plane, mesh or height field", "shape")
    turned = rotation if rotation is _UPRIGHT else ROTATION.check(rotation, "rotation")
    return parsed, to_pose(POSITION.check(position, name), turned)


def _is_shape(point_or_shape: Any) -> bool:
    return not isinstance(point_or_shape, tuple | np.ndarray) and isinstance(point_or_shape, Shape | Mapping)


def _travel(pose: Pose, end: VectorLike) -> Vec3:
    travel = Vec3(*POSITION.check(end, "end")) - pose.position
    _check_sweep(length(travel))
    return travel


def _check_sweep(metres: float) -> None:
    if metres > LONGEST_SWEEP:
        raise BadValueError(f"the sweep is {metres:g} m long, and the limit is {LONGEST_SWEEP:g} m; a ray has none")


class Clip(Requests):
    """`world.clip`: queries with a convex shape or a compound. All see the world as it is at the moment."""

    def translation(
        self,
        shape: Shape,
        start: VectorLike,
        end: VectorLike,
        rotation: VectorLike = _UPRIGHT,
        *,
        mask: Mask = ALL,
        ignore: Ignore = None,
        areas: bool = False,
        static: bool = True,
        relatives: bool = False,
    ) -> Trace:
        """Move a shape in a straight line from `start` to `end` (metres) until it hits something."""
        sought = self._short.sought(mask, ignore, areas, static, relatives)
        if trace := self._short.trace(sought, shape, start, end, rotation, None):
            return trace
        parsed, pose = _placed(shape, start, rotation, "start")
        chosen = self._filter(mask, ignore, areas, static, relatives)
        return self._submit(self._searcher.trace, chosen, parsed, pose, _travel(pose, end), ZERO, ZERO)

    def rotation(
        self,
        shape: Shape,
        position: VectorLike,
        point: VectorLike,
        axis: VectorLike,
        angle: float,
        rotation: VectorLike = _UPRIGHT,
        *,
        mask: Mask = ALL,
        ignore: Ignore = None,
        areas: bool = False,
        static: bool = True,
        relatives: bool = False,
    ) -> Trace:
        """Swing a shape by `angle` radians about an `axis` through `point` until it hits something."""
        (x, y, z), angle = _AXIS.check(axis, "axis"), _ANGLE.check(angle, "angle")
        sought = self._short.sought(mask, ignore, areas, static, relatives) if abs(angle) <= math.tau else None
        turning = (x * angle, y * angle, z * angle), point
        if trace := self._short.trace(sought, shape, position, position, rotation, turning):
            return trace
        parsed, pose = _placed(shape, position, rotation)
        pivot, way = Vec3(*POSITION.check(point, "point")), Vec3(x, y, z)
        _check_sweep(length(pose.position - pivot) * min(abs(angle), math.tau))
        return self._submit(
            self._swing, self._filter(mask, ignore, areas, static, relatives), parsed, pose, pivot, way, angle
        )

    def motion(
        self,
        shape: Shape,
        start: VectorLike,
        end: VectorLike,
        turn: VectorLike,
        rotation: VectorLike = _UPRIGHT,
        *,
        mask: Mask = ALL,
        ignore: Ignore = None,
        areas: bool = False,
        static: bool = True,
        relatives: bool = False,
    ) -> Trace:
        """Move a shape from `start` to `end` while it turns about its own origin by the rotation vector `turn`."""
        sought = self._short.sought(mask, ignore, areas, static, relatives)
        if trace := self._short.trace(sought, shape, start, end, rotation, (turn, start)):
            return trace
        parsed, pose = _placed(shape, start, rotation, "start")
        if length(spin := Vec3(*checks.RATE.check(turn, "turn"))) > math.tau * (1 + 1e-9):
            raise BadValueError(f"must be at most a whole turn, not {length(spin):g} radians", "turn")
        chosen = self._filter(mask, ignore, areas, static, relatives)
        return self._submit(self._searcher.trace, chosen, parsed, pose, _travel(pose, end), spin, pose.position)

    def contacts(
        self,
        shape: Shape,
        position: VectorLike,
        rotation: VectorLike = _UPRIGHT,
        *,
        margin: float = 0.0,
        mask: Mask = ALL,
        ignore: Ignore = None,
        areas: bool = False,
        static: bool = True,
        relatives: bool = False,
    ) -> list[Touch]:
        """The points at which a shape overlaps anything, or is within `margin` metres of it; the deepest first."""
        sought = self._short.sought(mask, ignore, areas, static, relatives)
        if (touches := self._short.touches(sought, shape, position, rotation, margin)) is not None:
            return touches
        placed, margin = _placed(shape, position, rotation), checks.AMOUNT.check(margin, "margin")
        return self._submit(
            self._searcher.touches, self._filter(mask, ignore, areas, static, relatives), *placed, margin
        )

    def overlaps(
        self,
        shape: Shape,
        position: VectorLike,
        rotation: VectorLike = _UPRIGHT,
        *,
        mask: Mask = ALL,
        ignore: Ignore = None,
        areas: bool = False,
        static: bool = True,
        relatives: bool = False,
    ) -> list[Entity]:
        """The entities that a shape overlaps, in the order of their ids."""
        sought = self._short.sought(mask, ignore, areas, static, relatives)
        if (entities := self._short.overlaps(sought, shape, position, rotation)) is not None:
            return entities
        return self._submit(
            self._searcher.overlaps,
            self._filter(mask, ignore, areas, static, relatives),
            *_placed(shape, position, rotation),
        )

    def contents(
        self,
        point_or_shape: VectorLike | Shape,
        position: VectorLike = (0.0, 0.0, 0.0),
        rotation: VectorLike = _UPRIGHT,
        *,
        mask: Mask = ALL,
        ignore: Ignore = None,
        areas: bool = False,
        static: bool = True,
        relatives: bool = False,
    ) -> int:
        """The union of the layers, within `mask`, of all that is at a point or overlaps a shape. Meshes are hollow."""
        is_shape = _is_shape(point_or_shape)
        given: Any = (point_or_shape, position, rotation) if is_shape else (POINT, point_or_shape, _UPRIGHT)
        by_parts = self._store.state.geometry.has_child_filters
        sought = None if by_parts else self._short.sought(mask, ignore, areas, static, relatives)
        if (layers := self._short.layers(sought, *given)) is not None:
            return layers
        placed = _placed(*given) if is_shape else _placed(POINT, given[1], _UPRIGHT, "point")
        return self._submit(self._layers_in, self._filter(mask, ignore, areas, static, relatives), *placed)

    def closest(
        self,
        point_or_shape: VectorLike | Shape,
        position: VectorLike = (0.0, 0.0, 0.0),
        rotation: VectorLike = _UPRIGHT,
        *,
        max_distance: float = math.inf,
        mask: Mask = ALL,
        ignore: Ignore = None,
        areas: bool = False,
        static: bool = True,
        relatives: bool = False,
    ) -> Hit | None:
        """The nearest point of any entity within `max_distance` metres of a point or a shape, or `None`.

        In an overlap the distance is minus its depth, and the deepest counts as the nearest.
        """
        is_shape = _is_shape(point_or_shape)
        given: Any = (point_or_shape, position, rotation) if is_shape else (POINT, point_or_shape, _UPRIGHT)
        sought, flags = self._short.sought(mask, ignore, areas, static, relatives), 0 if is_shape else FROM_POINT
        if (hits := self._short.closest(sought, given[0], given[1], given[2], max_distance, flags)) is not None:
            return hits[0] if hits else None
        placed = _placed(*given) if is_shape else _placed(POINT, given[1], _UPRIGHT, "point")
        chosen, reach = self._filter(mask, ignore, areas, static, relatives), REACH.check(max_distance, "max_distance")
        return self._submit(self._searcher.closest, chosen, *placed, min(reach, HUGE), flags)

    def defer(self, query: Callable[..., T] | str, *arguments: Any, **keywords: Any) -> Deferred[T]:
        """Queue a query, to be answered at the start of the next step before anything moves.

        `query` is one of this world's query methods, or its name. The arguments are checked now.
        """
        name = query if isinstance(query, str) else getattr(query, "__name__", "")
        owner = self if isinstance(query, str) else getattr(query, "__self__", None)
        if name not in _DEFERRABLE or getattr(owner, "_clip", owner) is not self:
            raise BadValueError(
                f"{show(query)} is not one of this world's queries{checks.suggestion(name, _DEFERRABLE)}"
            )
        self._deferring.add(threading.get_ident())
        try:
            deferred: Deferred[T] = getattr(self if hasattr(self, name) else Rays(self), name)(*arguments, **keywords)
        finally:
            self._deferring.discard(threading.get_ident())
        return deferred

    def _swing(self, chosen: Filter, shape: Shape, pose: Pose, pivot: Vec3, axis: Vec3, angle: float) -> Trace:
        """Whatever more than a whole turn would hit, the first whole turn hits."""
        swept = min(max(angle, -math.tau), math.tau)
        trace = self._searcher.trace(chosen, shape, pose, ZERO, axis * swept, pivot)
        if swept == angle:
            return trace
        if trace.entity is not None:
            return dataclasses.replace(trace, fraction=trace.fraction * swept / angle)
        return self._searcher.trace(
            chosen._replace(mask=0), shape, pose, ZERO, axis * math.fmod(angle, math.tau), pivot
        )

    def _layers_in(self, chosen: Filter, shape: Shape, pose: Pose) -> int:
        layers = (layer_at(self._store.state, *found) for found in self._searcher.parts_in(chosen, shape, pose))
        return functools.reduce(operator.or_, layers, 0) & chosen.mask


_DEFERRABLE = [name for cls in (Clip, Rays) for name in vars(cls) if not name.startswith("_") and name != "defer"]
