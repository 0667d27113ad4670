"""Continuous collision detection (CCD): the last check against tunnelling.

The narrow phase sweeps each body along the course that it was expected to take, and the solver does the rest. But a
body may be knocked off that course within the step. So a small ball at the heart of each part of a fast body is
cast along the way that it really went, and the body is put back to where that ball first hits. It keeps its
velocity, so in the next step it meets the obstacle like any other, with the same bounce and events.
"""

from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import mask_at
from ecs_physics.geometry.collision.casts import Cast, cast_aabb, set_straight
from ecs_physics.geometry.collision.parts import is_gap, part_count, shape_part
from ecs_physics.geometry.traversal import Traversal, begin_traversal, next_leaf
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select, signed
from ecs_physics.kernel.maths import IDENTITY, ZERO, Pose, Vec3, dot, normalised, place, rotate, squared
from ecs_physics.kernel.tables import scratch
from ecs_physics.queries.filter import is_area, stops
from ecs_physics.queries.shapes import hits_sooner
from ecs_physics.schedule.probes import STATE, all_of, any_of
from ecs_physics.schedule.stage import ANYTHING_AWAKE, AWAKE_ROWS, Assign, If, Operation, Pass, Stage
from ecs_physics.systems.broad_phase import UPDATE_INDEX
from ecs_physics.systems.poses import is_fast, place_body, pose_before
from ecs_physics.systems.reshaping.lifting import LIFT_BURIED
from ecs_physics.tuning import BODY_BLOCK, FAST_SHARE

_TRIES = 8


@helper
def _moved(state: State, slot: int) -> Vec3:
    return state.transforms[slot].position - pose_before(state, slot).position


@helper
def _shorten(state: State, slot: int, cast: Cast, start: Vec3, travel: Vec3, hit: int) -> int:
    """Cast against all that the body must not pass. Returns what it hits first, which may still be `hit`."""
    traversal, geometry = scratch(Traversal), state.geometry
    for moving in range(1 + state.rigid_bodies[slot].bullet):
        bvh = state.moving_bvh if moving else state.static_bvh
        cast.start, cast.travel = Pose(start, IDENTITY), travel
        begin_traversal(traversal, start, cast_aabb(geometry, cast).high - start, travel)
        other = bvh.leaves and next_leaf(bvh.nodes, 0, traversal, 1.0)
        while other:
            if stops(state, other, slot):
                moved = _moved(state, other)
                cast.start, cast.travel = Pose(start + moved, IDENTITY), travel - moved
                if hits_sooner(state, cast, other, hit, slot):
                    hit = other
            other = next_leaf(bvh.nodes, 0, traversal, 1.0)
    return hit


@helper
def _take_back(state: State, slot: int, last_try: bool) -> bool:
    """Returns whether the body must be checked again: if it turns, its parts are not put back along straight lines."""
    geometry = state.geometry
    shape = state.colliders[slot].shape
    cast = scratch(Cast)
    hit = 0
    before = pose_before(state, slot)
    after = pose_of(state.transforms[slot])
    centre = state.masses[slot].centre
    set_straight(cast, 0, before, ZERO)
    for part in range(part_count(geometry, shape)):
        if is_gap(geometry, shape, part):
            continue
        cast.shape, start = shape_part(geometry, shape, before, part)
        row, cast.mask = geometry.shapes[cast.shape], mask_at(state, slot, part)
        heart, cast.ball = place(start, row.centroid), FAST_SHARE * row.inner
        travel = place(shape_part(geometry, shape, after, part)[1], row.centroid) - heart
        if squared(travel) > cast.ball * cast.ball:
            hit = _shorten(state, slot, cast, heart, travel, hit)
    if not hit:
        return False
    first = before.rotation
    last = after.rotation
    kept = select(last_try, 0.0, cast.fraction)
    rotation = normalised(signed(first, dot(first.vector, last.vector) + first.w * last.w) * (1.0 - kept) + last * kept)
    middle = (place(before, centre) + _moved(state, hit)) * (1.0 - kept) + place(after, centre) * kept
    place_body(state, slot, Pose(middle - rotate(rotation, centre), rotation))
    return kept > 0.0 and part_count(geometry, shape) > 1


@kernel
def sweep_fast_bodies(state: State, start: int, stop: int, bullets: int) -> None:
    """All but bullets are cast at static bodies alone, so they are independent. Bullets follow, on one thread."""
    for row in range(start, stop):
        slot = state.awake[row]
        if (
            state.bodies[slot].motion == DYNAMIC
            and is_fast(state, slot)
            and state.colliders[slot].enabled
            and not is_area(state, slot)
        ):
            if state.rigid_bodies[slot].bullet == (bullets != 0):
                tries = 1
                while _take_back(state, slot, tries == _TRIES):
                    tries += 1
            elif not bullets:
                state.counts.fast_bullets = True


_SWEEPING: list[Operation] = [
    UPDATE_INDEX,
    Assign(STATE.counts.fast_bullets, 0),
    Pass(sweep_fast_bodies, AWAKE_ROWS, BODY_BLOCK, needs=STATE.features.dynamic_kinds),
    Pass(sweep_fast_bodies, AWAKE_ROWS, argument=1, when=STATE.counts.fast_bullets, needs=STATE.features.dynamic_kinds),
]
STAGE = Stage(
    "continuous",
    [
        If(STATE.counts.fast, _SWEEPING),
        LIFT_BURIED,
    ],
    when=all_of(any_of(STATE.counts.fast, STATE.reshaping.lifts.count), ANYTHING_AWAKE),
    moves=True,
)
