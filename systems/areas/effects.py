"""What the areas that a body is in do to it. Priorities and modes are those of Godot's areas."""

from ecs_physics.components.area import COMBINE, COMBINE_REPLACE, DISABLED, REPLACE
from ecs_physics.components.character_rows import FLY, pull_on
from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.body import DYNAMIC, Scales
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.convex import Convex, extent, set_convex
from ecs_physics.geometry.collision.immersion import immersed
from ecs_physics.geometry.collision.parts import is_gap, part_count, shape_part
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import is_set, maximum, reciprocal, select
from ecs_physics.kernel.maths import (
    HUGE,
    Y_AXIS,
    ZERO,
    Pose,
    Spatial,
    Vec3,
    conjugate,
    cross,
    dot,
    from_rotation_vector,
    length,
    place,
    rotate,
    squared,
    unit,
)
from ecs_physics.kernel.tables import scratch
from ecs_physics.kernel.values import Value, value_type
from ecs_physics.systems.poses import displaced
from ecs_physics.systems.setup import acceleration_of, burden_of, damping_for


@value_type
class Setting(Value):
    """One of the three things that areas override, as far as the search has got."""

    value: Vec3
    open: float  # 1 while areas of lower priority, and the world, still count


@formula
def overridden(setting: Setting, value: Vec3, mode: int) -> Setting:
    adds = (mode == COMBINE) | (mode == COMBINE_REPLACE)
    closes = (mode == REPLACE) | (mode == COMBINE_REPLACE)
    changed = Setting(select(adds, setting.value + value, value), select(closes, 0.0, 1.0))
    return select((setting.open > 0.0) & is_set(value.x) & (mode != DISABLED), changed, setting)


@helper
def comes_before(state: State, a: int, b: int) -> bool:
    first, second = state.areas[a].priority, state.areas[b].priority
    return (first > second) | ((first == second) & (state.entities[a].id < state.entities[b].id))


@helper
def next_area(state: State, slot: int, last: int) -> int:
    """Of the areas that a body is in, the one after `last`; the first after 0, and 0 after the last."""
    best, edge = 0, state.graph[slot].first_edge
    while edge:
        pair = state.pairs[edge >> 1]
        area, edge = pair.ends[0].body, pair.ends[edge & 1].next
        if pair.sensor and pair.touching and (not last or comes_before(state, last, area)):
            best = select(best == 0 or comes_before(state, area, best), area, best)
    return best


@helper
def gravity_in(state: State, slot: int, point: Vec3) -> Vec3:
    """NaN if the area has none of its own."""
    area, usual = state.areas[slot], state.settings.gravity
    is_vector = is_set(area.gravity.y)
    if not is_set(area.gravity_point.x):
        return select(is_vector, area.gravity, unit(usual, -Y_AXIS) * area.gravity.x)
    strength = select(is_vector, length(area.gravity), select(is_set(area.gravity.x), area.gravity.x, length(usual)))
    inward = place(pose_of(state.transforms[slot]), area.gravity_point) - point
    reach = area.gravity_distance
    fading = select(is_set(reach), reach * reach / maximum(squared(inward), 1e-6 * reach * reach), 1.0)
    return unit(inward, ZERO) * (strength * fading)


@helper
def fluid_level(state: State, area: int, up: Vec3) -> float:
    geometry = state.geometry
    whole = state.colliders[area].shape
    convex = scratch(Convex)
    level = -HUGE
    for part in range(part_count(geometry, whole)):
        shape, pose = shape_part(geometry, whole, pose_of(state.transforms[area]), part)
        set_convex(convex, geometry, shape, pose)
        hollow = geometry.shapes[shape].volume == 0.0
        level = maximum(level, dot(pose.position, up) if hollow else extent(geometry, convex, up))
    return level


@helper
def displacement(state: State, slot: int, pose: Pose, up: Vec3, level: float) -> tuple[float, Vec3]:
    """The volume under the level, and its moment about the centre of mass."""
    geometry = state.geometry
    whole = state.colliders[slot].shape
    volume = 0.0
    moment = ZERO
    for part in range(part_count(geometry, whole)):
        if is_gap(geometry, whole, part):
            continue
        shape, placed = shape_part(geometry, whole, pose, part)
        local_up = rotate(conjugate(placed.rotation), up)
        under, middle = immersed(geometry, geometry.shapes[shape], local_up, level - dot(placed.position, up))
        volume = volume + under
        moment = moment + (place(placed, middle) - place(pose, state.masses[slot].centre)) * under
    return volume, moment


@helper
def _float(state: State, slot: int, area: int, gravity: Vec3, scale: float) -> Scales:
    """Add buoyancy and the pull of the current, and return the rates of drag."""
    body = state.bodies[slot]
    fluid = state.areas[area]
    velocity = state.velocities[slot]
    dt = state.settings.dt
    heavy = state.solver.masses[body.row]
    up = unit(-gravity, Y_AXIS)
    mass = state.masses[slot].mass * burden_of(state, slot)
    # The force is held for the whole step, so it is taken half way: taken at the start, it would pump the bobbing.
    halfway = displaced(state, slot, velocity.linear * (0.5 * dt), from_rotation_vector(velocity.angular * (0.5 * dt)))
    volume, moment = displacement(state, slot, halfway, up, fluid_level(state, area, up))
    lift = gravity * (-fluid.fluid_density * scale * scale)
    whole = state.geometry.shapes[state.colliders[slot].shape].volume
    linear = heavy.acceleration.linear + heavy.inverse_mass.linear * lift * volume
    angular = heavy.acceleration.angular + heavy.inverse_mass.angular @ cross(moment, lift)
    # A cork at the surface is a stiff spring. Softening its acceleration keeps it stable, and its waterline right.
    stiffness = select((volume > 0.0) & (volume < whole), length(lift) * whole / (2.0 * body.inner * mass), 0.0)
    calm = 1.0 / (1.0 + stiffness * dt * dt)
    current = rotate(state.bodies[area].rotation, fluid.fluid_velocity)
    section = 0.75 * volume * reciprocal(body.size)  # a sphere's, if it is all under
    drag = 0.5 * fluid.fluid_drag * fluid.fluid_density * section / mass
    rate = drag * length(velocity.linear - current)
    heavy.acceleration = Spatial(linear * calm + current * state.masses[slot].free_axes.linear * rate, angular * calm)
    return Scales(rate, drag * length(velocity.angular) * body.size)


@helper
def surroundings(state: State, slot: int, point: Vec3) -> tuple[Vec3, Scales, int]:
    """What a body's areas come to: the gravity at a point, the rates of damping, and the area whose fluid counts."""
    gravity = linear = angular = Setting(ZERO, 1.0)
    fluid, area = 0, next_area(state, slot, 0)
    while area:
        row = state.areas[area]
        gravity = overridden(gravity, gravity_in(state, area, point), row.mode)
        linear = overridden(linear, Vec3(row.linear_damping, 0.0, 0.0), row.mode)
        angular = overridden(angular, Vec3(row.angular_damping, 0.0, 0.0), row.mode)
        fluid = select((fluid == 0) & (row.fluid_density > 0.0), area, fluid)
        area = next_area(state, slot, area)
    return gravity.value + state.settings.gravity * gravity.open, Scales(linear.value.x, angular.value.x), fluid


@helper
def _apply(state: State, slot: int) -> None:
    body = state.bodies[slot]
    rigid = state.rigid_bodies[slot]
    heavy = state.solver.masses[body.row]
    # The pull is held for the whole step. Taken here, the substeps make a leapfrog of it, and orbits keep their energy.
    ahead = body.centre + state.velocities[slot].linear * (
        0.5 * state.settings.dt * (1.0 - 1.0 / state.settings.substeps)
    )
    local, rates, fluid = surroundings(state, slot, ahead)
    pull = pull_on(state.characters[slot], local) / burden_of(state, slot)
    scale = state.time_scales[state.characters[slot].time_group]  # a character feels it all in its own time
    heavy.acceleration = acceleration_of(state, slot, heavy.inverse_mass * (scale * scale), pull)
    rates = (rates + Scales(rigid.linear_damping, rigid.angular_damping)) * scale
    if fluid:
        rates += _float(state, slot, fluid, local, scale)
    heavy.damping = damping_for(state.settings, rates)


@kernel
def apply_areas(state: State, start: int, stop: int) -> None:
    for row in range(start, stop):
        slot = state.awake[row]
        if state.graph[slot].areas and state.bodies[slot].motion == DYNAMIC and state.characters[slot].mode != FLY:
            _apply(state, slot)
