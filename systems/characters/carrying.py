"""How its ground carries a character: by its motion, and as a conveyor."""

from ecs_physics.components.transform import pose_of
from ecs_physics.components.upright import follows_gravity
from ecs_physics.components.velocity import spatial_of
from ecs_physics.dynamics.body import DYNAMIC, STATIC
from ecs_physics.ecs.graph import edge_to
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import is_set, select
from ecs_physics.kernel.maths import (
    STILL,
    ZERO,
    Spatial,
    Vec3,
    across,
    dot,
    from_rotation_vector,
    place,
    point_velocity,
    rotate,
    squared,
    unit,
)
from ecs_physics.systems.areas.effects import next_area, surroundings
from ecs_physics.systems.characters.rows import Walker


@helper
def ground_motion(state: State, ground: int) -> Spatial:
    moving = (state.bodies[ground].row > 0) & (state.bodies[ground].motion != STATIC)
    halted = (
        state.plans[state.teams[ground].master].blocked_part != 0
        and not state.bodies[ground].led
        and not state.graph[ground].leader
    )
    return select(moving and not halted, spatial_of(state.velocities[ground]), STILL)


@helper
def carrying_motion(state: State, walker: Walker, ground: int) -> Spatial:
    """A prop that is narrower than its foot rolls under it, and is no turntable."""
    body, motion = state.bodies[ground], ground_motion(state, ground)
    is_prop = body.motion == DYNAMIC and body.size < state.bodies[walker.slot].inner
    return Spatial(motion.linear, select(is_prop, ZERO, motion.angular))


@helper
def _own_belt(state: State, slot: int) -> Vec3:
    local = state.colliders[slot].surface_velocity
    return rotate(state.bodies[slot].rotation, local) if squared(local) > 0.0 else ZERO


@helper
def _belt_of(state: State, walker: Walker, ground: int) -> Vec3:
    """The ground's surface velocity, or what a contact rule has put in its place for this step."""
    slot, edge = walker.slot, edge_to(state, walker.slot, ground)
    belt = _own_belt(state, ground)
    pair = state.pairs[edge >> 1]
    index = select(pair.recycle_distance == 0.0, pair.manifold, 0)  # what a rule has changed is never recycled
    while index:
        manifold, sign = state.manifolds[index], select(edge & 1 == 1, 1.0, -1.0)
        index, given, own = manifold.next, manifold.conveyor * sign, _own_belt(state, slot)
        is_ruled = squared(given - (belt - own)) > 1e-12 * (squared(belt) + squared(own))  # beyond float32's rounding
        if manifold.count and is_ruled and dot(manifold.normal, walker.up) * sign >= walker.steepest:
            return across(given, manifold.normal)
    return belt


@helper
def _lean(state: State, slot: int, foot: Vec3, velocity: Vec3) -> Vec3:
    """How far its up turns in this step, as its foot is carried round a point that gravity pulls towards."""
    if is_set(state.characters[slot].up.x) or not follows_gravity(state, slot):
        return ZERO
    area = next_area(state, slot, 0)
    while area and not is_set(state.areas[area].gravity_point.x):
        area = next_area(state, slot, area)
    if not area:
        return ZERO
    arm = place(pose_of(state.transforms[area]), state.areas[area].gravity_point) - state.bodies[area].centre
    ahead = foot + (velocity - point_velocity(ground_motion(state, area), arm)) * state.settings.dt
    return unit(surroundings(state, slot, foot)[0], ZERO) - unit(surroundings(state, slot, ahead)[0], ZERO)


@helper
def carrying_velocity(state: State, walker: Walker, ground: int, point: Vec3) -> Vec3:
    """Of its centre. Along the chord, not the tangent, so that it rides a turntable without creeping outward."""
    body, dt, position = state.bodies[ground], state.settings.dt, state.transforms[walker.slot].position
    velocity, height = _belt_of(state, walker, ground), dot(position - point, walker.up)
    foot = position - walker.up * height
    if body.row:
        motion, arm = carrying_motion(state, walker, ground), foot - body.centre
        velocity = motion.linear + (rotate(from_rotation_vector(motion.angular * dt), arm) - arm) / dt + velocity
    if state.graph[walker.slot].areas and squared(velocity) > 0.0:
        velocity += _lean(state, walker.slot, foot, velocity) * (height / dt)
    return velocity * walker.free
