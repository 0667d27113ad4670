"""A contact that is about to be solved, as a contact rule sees it, and how the rule's changes are made."""

from dataclasses import dataclass
from typing import Any

from ecs_physics.components.velocity import spatial_of
from ecs_physics.dynamics.contacts import Manifold
from ecs_physics.dynamics.contacts import Material as Mixed
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import material_at
from ecs_physics.ecs.vectors import Vector, from_vec3, to_vec3
from ecs_physics.geometry.shapes.materials import Material
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import absolute, is_set, select
from ecs_physics.kernel.maths import ONES, Vec3, at_most, dot, point_velocity
from ecs_physics.schedule.compiled.primitives import View, state_of, to_flag, to_float
from ecs_physics.schedule.compiled.rows import Change
from ecs_physics.schedule.compiled.views import EntityView, MaterialView, entity_at, material_view
from ecs_physics.validation.checks import AMOUNT, VectorLike

_MOST = float(AMOUNT.high)


@dataclass
class PendingContact:
    """What a contact rule is given: where its entity touches another, or may in this step.

    The rule may assign the last four fields. Make one yourself to call a rule from Python.
    """

    other: Entity
    point: VectorLike = (0.0, 0.0, 0.0)
    """The deepest, in world space, in metres."""
    normal: VectorLike = (0.0, 1.0, 0.0)
    """From `other` into the rule's entity."""
    depth: float = 0.0
    """Of the overlap, in metres; negative across a gap."""
    speed: float = 0.0
    """At which they come together, in m/s; negative if they part."""
    part: int = 0
    """Of `other`."""
    material: Material | None = None
    """That part's, or else its collider's."""
    own_part: int = 0
    """The child or triangle of the rule's entity."""
    enabled: bool = True
    """False drops the contact for this step."""
    friction: float = 0.6
    """It starts as the mix of both surfaces."""
    restitution: float = 0.0
    """It starts as the mix of both surfaces."""
    surface_velocity: VectorLike = (0.0, 0.0, 0.0)
    """Of the other's surface less that of its own, in world space, in m/s."""


@helper
def _manifold(contact: View) -> Manifold:
    return state_of(contact).manifolds[contact._call.change.manifold]


@helper
def _sign(contact: View) -> float:
    return select(contact._row == 1, 1.0, -1.0)


@helper
def _deepest(manifold: Manifold) -> int:
    deepest = 0
    for k in range(1, manifold.count):
        deepest = select(manifold.points[k].load.separation < manifold.points[deepest].load.separation, k, deepest)
    return deepest


@helper
def _body(contact: View, side: int) -> int:
    return state_of(contact).pairs[_manifold(contact).pair].ends[side].body


@helper
def _part(contact: View, side: int) -> int:
    return select(side == 0, _manifold(contact).number_a, _manifold(contact).part_b)


class PendingView(View):
    """Its `_row` is the end of the pair that the rule's entity is."""

    _label = "PendingContact"

    @property
    def other(self) -> EntityView:
        return entity_at(self, _body(self, 1 - self._row))

    @property
    def point(self) -> Vector:
        manifold = _manifold(self)
        return from_vec3(state_of(self).bodies[_body(self, 1)].centre + manifold.points[_deepest(manifold)].anchor)

    @property
    def normal(self) -> Vector:
        return from_vec3(_manifold(self).normal * _sign(self) + 0.0)

    @property
    def depth(self) -> float:
        manifold = _manifold(self)
        return -manifold.points[_deepest(manifold)].load.separation

    @property
    def speed(self) -> float:
        velocities, manifold = state_of(self).velocities, _manifold(self)
        anchor, between = manifold.points[_deepest(manifold)].anchor, manifold.centres.a - manifold.centres.b
        of_a = point_velocity(spatial_of(velocities[_body(self, 0)]), anchor + between)
        return dot(of_a - point_velocity(spatial_of(velocities[_body(self, 1)]), anchor), manifold.normal)

    @property
    def part(self) -> int:
        return _part(self, 1 - self._row)

    @property
    def own_part(self) -> int:
        return _part(self, self._row)

    @property
    def material(self) -> MaterialView | None:
        other = 1 - self._row
        return material_view(self, material_at(state_of(self), _body(self, other), _part(self, other)))

    @property
    def enabled(self) -> bool:
        return not self._call.change.drops

    @property
    def friction(self) -> float:
        given = self._call.change.friction
        return select(is_set(given), given, _manifold(self).material.friction)

    @property
    def restitution(self) -> float:
        given = self._call.change.restitution
        return select(is_set(given), given, _manifold(self).material.restitution)

    @property
    def surface_velocity(self) -> Vector:
        given = self._call.change.conveyor
        return from_vec3(select(is_set(given.x), given, _manifold(self).conveyor) * _sign(self) + 0.0)

    def _set_enabled(self, value: Any) -> None:
        self._call.change.drops = not to_flag(value)

    def _set_friction(self, value: Any) -> None:
        if not 0.0 <= to_float(value) <= _MOST:
            raise ValueError("a contact's friction must be from 0 to 1e+06")
        self._call.change.friction = to_float(value)

    def _set_restitution(self, value: Any) -> None:
        if not 0.0 <= to_float(value) <= 1.0:
            raise ValueError("a contact's restitution must be from 0 to 1")
        self._call.change.restitution = to_float(value)

    def _set_surface_velocity(self, value: Any) -> None:
        velocity: Vec3 = to_vec3(value)
        if not at_most(absolute(velocity), ONES * _MOST):
            raise ValueError("a contact's surface_velocity must be within 1e+06 m/s")
        self._call.change.conveyor = velocity * _sign(self)


@helper
def make_change(state: State, change: Change) -> None:
    """It lasts for one step, as the pair's manifolds are then found again."""
    manifold = state.manifolds[change.manifold]
    pair, old = state.pairs[manifold.pair], manifold.material
    pair.recycle_distance = 0.0
    manifold.material = Mixed(
        select(is_set(change.friction), change.friction, old.friction),
        select(is_set(change.restitution), change.restitution, old.restitution),
        old.rolling,
    )
    manifold.conveyor = select(is_set(change.conveyor.x), change.conveyor, manifold.conveyor)
    if change.drops:
        pair.points, manifold.count = pair.points - manifold.count, 0
        pair.waived = pair.points == 0
