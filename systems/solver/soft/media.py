"""Finds what surrounds each particle of the soft bodies that reach into areas, by the rules that rigid bodies have."""

from ecs_physics.components.soft_particles import origin_of, reach_of
from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.soft.rows import LANES, blocks_of
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.collide import are_within
from ecs_physics.geometry.collision.convex import Convex, set_convex
from ecs_physics.geometry.collision.parts import is_gap, part_count, shape_part
from ecs_physics.geometry.collision.patch import Patch
from ecs_physics.geometry.shapes.baked import BOX, MESH, shape_aabb
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import X_AXIS, Y_AXIS, ZERO, Vec3, dot, overlap, rotate, unit
from ecs_physics.kernel.runs import indices_of
from ecs_physics.kernel.tables import scratch
from ecs_physics.queries.filter import is_area
from ecs_physics.systems.areas.effects import Setting, comes_before, fluid_level, gravity_in, overridden
from ecs_physics.systems.solver.soft.distances import from_primitive, make_particle
from ecs_physics.systems.solver.soft.loads import STILL_AIR
from ecs_physics.systems.solver.soft.neighbours import gather_near


@helper
def _next_area(state: State, last: int) -> int:
    """Of those in `near`: the first after 0, and 0 after the last."""
    best, near = 0, state.soft_solver.near
    for index in range(near.count):
        area = near[index]
        if is_area(state, area) and (not last or comes_before(state, last, area)):
            best = select(best == 0 or comes_before(state, area, best), area, best)
    return best


@helper
def _contains(state: State, convex: Convex, point: Vec3) -> bool:
    if convex.kind <= BOX:
        return from_primitive(state.geometry, convex, point)[0] <= 0.0
    piece, patch = scratch(Convex), scratch(Patch)
    make_particle(piece, convex.size)
    piece.position, patch.margin, patch.normal = point, 0.0, unit(point - convex.position, X_AXIS)
    return are_within(state.geometry, convex, piece, patch)


@helper
def _enter(state: State, slot: int, area: int, convex: Convex) -> None:
    """One part of an area."""
    body, row, origin = state.soft_bodies[slot], state.areas[area], origin_of(state, slot)
    flow, damping = rotate(state.bodies[area].rotation, row.fluid_velocity), Vec3(row.linear_damping, 0.0, 0.0)
    for index in indices_of(body.positions):
        medium, point = state.soft_solver.media[index], origin + state.soft.particles[index].position
        if medium.last != area and _contains(state, convex, point):
            gravity = overridden(Setting(medium.gravity, medium.gravity_open), gravity_in(state, area, point), row.mode)
            slowing = overridden(Setting(X_AXIS * medium.damping, medium.damping_open), damping, row.mode)
            medium.gravity, medium.gravity_open = gravity.value, gravity.open
            medium.damping, medium.damping_open, medium.last = slowing.value.x, slowing.open, area
            if row.fluid_density > 0.0 and not medium.fluid:
                medium.fluid, medium.flow, medium.density = area, flow, row.fluid_density
                medium.drag = row.fluid_density * row.fluid_drag


@helper
def _finish(state: State, slot: int, first: int, stop: int) -> None:
    origin, fluid, up, level = origin_of(state, slot), 0, ZERO, 0.0
    for index in range(first, stop):
        medium = state.soft_solver.media[index]
        medium.gravity += state.settings.gravity * medium.gravity_open
        if medium.fluid:
            if medium.fluid != fluid:
                fluid, up = medium.fluid, unit(-medium.gravity, Y_AXIS)
                level = fluid_level(state, fluid, up) - dot(origin, up)
            medium.depth = level - dot(state.soft.particles[index].position, up)


@helper
def _immerse(state: State, slot: int, area: int) -> None:
    """`area` is the first that it reaches."""
    geometry, body, convex = state.geometry, state.soft_bodies[slot], scratch(Convex)
    first, stop, box = body.positions.first, blocks_of(body)[1] * LANES, reach_of(state, slot)
    for index in range(first, stop):
        medium = state.soft_solver.media[index]
        medium.gravity = medium.flow = ZERO
        medium.damping = medium.density = medium.depth = 0.0
        medium.gravity_open = medium.damping_open = 1.0
        medium.drag, medium.last, medium.fluid = STILL_AIR, 0, 0
    while area:
        whole = state.colliders[area].shape
        for part in range(part_count(geometry, whole) * (geometry.shapes[whole].kind != MESH)):
            shape, pose = shape_part(geometry, whole, pose_of(state.transforms[area]), part)
            if not is_gap(geometry, whole, part) and overlap(box, shape_aabb(geometry, geometry.shapes[shape], pose)):
                set_convex(convex, geometry, shape, pose)
                _enter(state, slot, area, convex)
        area = _next_area(state, area)
    _finish(state, slot, first, stop)


@kernel
def find_media(state: State, start: int, stop: int) -> None:
    for index in range(start, stop):
        number = state.soft_solver.awake[index]
        slot = state.soft_bodies.slots[number]
        gather_near(state, slot, 0.0, False)
        area = _next_area(state, 0)
        if area:
            _immerse(state, slot, area)
            state.soft_solver.jobs[number].immersed = True
