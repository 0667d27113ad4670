"""Contacts whose arms change as a body rolls: under a weighted ball, or between a plank and the log that it rocks on.

The torque of the body's weight changes with them, and a torque that lags behind a swing feeds it. So these manifolds
are never recycled, and they are those of a moment L into the step.

Over n substeps of h, a torque -k (x + L v) that is frozen for the step dt = n h maps (x, v) with the determinant
1 + k dt ((dt - h) / 2 - L). The swing keeps its energy if that is 1.
"""

from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.contacts import Anchors, Manifold
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.convex import Convex, Polygon, find_feature
from ecs_physics.geometry.shapes.baked import CAPSULE, CONE, CYLINDER, SPHERE
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.lanes import clamp, select
from ecs_physics.kernel.maths import ZERO, Vec3, across, dot, from_rotation_vector, kept_within, rotate, squared, unit
from ecs_physics.kernel.tables import scratch

_CENTRED = 1e-4  # of a part's size
_ALONG = 0.9999  # cosine
_ON_CAP = 0.99  # cosine
_ACROSS = 0.015  # cosine


@helper
def _lead(state: State) -> float:
    return 0.5 * (state.settings.dt - state.settings.dt / state.settings.substeps)


@helper
def _change_by_turning(state: State, slot: int, vector: Vec3) -> Vec3:
    turn = from_rotation_vector(kept_within(state.velocities[slot].angular * _lead(state), 1.0))
    return rotate(turn, vector) - vector


@helper
def _move_anchors(manifold: Manifold, side: int, change: Vec3) -> None:
    """Only across the normal, so that they still tell where the surface is."""
    change = across(change, manifold.normal)
    manifold.centres += select(side == 0, Anchors(change, ZERO), Anchors(ZERO, change))
    for k in range(side * manifold.count):
        manifold.points[k].anchor += change
    manifold.recycle_distance = 0.0


@helper
def _eccentricity(convex: Convex, centre: Vec3, normal: Vec3) -> Vec3:
    """From the centre of mass to the point or the axis that the part's surface is round about, if it is."""
    offset, axis = convex.position - centre, convex.axes.y
    if SPHERE <= convex.kind <= CAPSULE:
        return offset - axis * clamp(dot(offset, axis), -convex.half.y, convex.half.y)
    if CYLINDER <= convex.kind <= CONE and abs(dot(axis, normal)) < _ON_CAP:
        return across(offset, axis)
    return ZERO


@inlined
def lead_if_weighted(state: State, manifold: Manifold, side: int, convex: Convex, centre: Vec3) -> None:
    """For a fresh manifold, and the part at one end of its pair. `centre` is that body's, in the part's frame."""
    offset = _eccentricity(convex, centre, manifold.normal)
    if squared(offset) > _CENTRED * _CENTRED * convex.size * convex.size and manifold.count:
        slot = state.pairs[manifold.pair].ends[side].body
        if state.bodies[slot].motion == DYNAMIC:
            _move_anchors(manifold, side, _change_by_turning(state, slot, offset))


@helper
def _rock(state: State, manifold: Manifold, side: int, log: Convex, plank: Convex) -> None:
    """The normal turns with the plank's face or edge, and the contact goes round the log with it."""
    ends, sign = state.pairs[manifold.pair].ends, select(side == 0, 1.0, -1.0)
    slot, outward, feature = ends[1 - side].body, manifold.normal * sign, scratch(Polygon)
    on_side = log.kind != SPHERE and abs(dot(log.axes.y, outward)) < _ACROSS
    if log.kind == CYLINDER and not on_side:
        return
    find_feature(state.geometry, plank, -outward, feature)
    tilt = _change_by_turning(state, slot, outward)
    if feature.count == 2:
        edge = unit(feature.points[1] - feature.points[0], outward)
        if abs(dot(edge, outward)) > _ACROSS:
            return
        tilt = edge * dot(edge, tilt)
    elif feature.count < 2 or dot(feature.normal, outward) > -_ALONG:
        return
    axis = select(on_side, log.axes.y, ZERO)
    tilt, radius = across(tilt, axis), select(log.kind == CYLINDER, log.half.x, log.radius)
    travel = (state.velocities[slot].linear - state.velocities[ends[side].body].linear) * _lead(state)
    _move_anchors(manifold, side, tilt * radius)
    _move_anchors(manifold, 1 - side, tilt * radius - across(travel, axis))
    manifold.normal = unit(outward + tilt, outward) * sign


@inlined
def lead_if_rocking(state: State, manifold: Manifold, side: int, log: Convex, plank: Convex) -> None:
    """For a fresh manifold that bears a load, with `log` at that end of its pair.

    Within a pile, where friction at the other contacts takes more than this gives, it is left to be recycled.
    """
    if log.kind != SPHERE and log.kind != CAPSULE and log.kind != CYLINDER:
        return
    ends, pressing = state.pairs[manifold.pair].ends, 0.0
    for k in range(manifold.count):
        pressing += manifold.points[k].load.impulse
    slot = ends[1 - side].body
    alone = state.bodies[ends[side].body].motion != DYNAMIC or state.graph[slot].contacts == 1
    if pressing > 0.0 and alone and plank.kind != SPHERE and state.bodies[slot].motion == DYNAMIC:
        _rock(state, manifold, side, log, plank)
