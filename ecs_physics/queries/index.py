"""The two BVHs of a world: one for static colliders, and one for all that can move."""

from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.body import STATIC
from ecs_physics.ecs.state import State
from ecs_physics.geometry.bvh import BVH, add_item, build, insert, refit_all, remove, set_leaf, widen
from ecs_physics.geometry.shapes.baked import shape_aabb
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.maths import contains, union
from ecs_physics.kernel.tables import NO_ROOM, Table, can_hold, push
from ecs_physics.queries.filter import is_present


@helper
def _belongs(state: State, slot: int, static: bool) -> bool:
    return is_present(state, slot) & ((state.bodies[slot].motion == STATIC) == static)


@helper
def _update(state: State, bvh: BVH, static: bool, slots: Table[int]) -> None:
    changes, upheavals = 0, 0
    for index in range(slots.count):
        slot = slots[index]
        belongs, held = _belongs(state, slot, static), bvh.homes[slot] != 0
        changes += belongs | held
        # One that comes, goes or is teleported needs a new place.
        upheavals += (belongs != held) | (held & (state.transforms[slot].moved_in > state.clock.step_count))
    bvh.churn += changes
    many, worn = 16 * changes > bvh.leaves, bvh.churn > 3 * bvh.leaves
    if many and not (upheavals or worn):
        for index in range(slots.count):
            if bvh.homes[slots[index]]:
                set_leaf(bvh, slots[index], state.clip_bounds[slots[index]].box)
        refit_all(bvh)
        return
    rebuild = worn | (4 * changes > bvh.leaves)
    for index in range(slots.count):  # all first, so that no insertion meets an outdated leaf
        remove(bvh, slots[index], not rebuild)
    for index in range(slots.count):
        slot = slots[index]
        if _belongs(state, slot, static) and (rebuild or not insert(bvh, state.clip_bounds, slot)):
            add_item(bvh, state.clip_bounds, slot)
            rebuild = True
    if rebuild:
        build(bvh, state.clip_bounds)


@helper
def note_bounds(state: State, slot: int) -> None:
    """A body's clip bounds have changed, or it has gained or lost them."""
    if not state.clip_bounds[slot].unindexed:
        state.clip_bounds[slot].unindexed = True
        push(state.unindexed, slot)


@kernel
def index_bodies(state: State) -> int:
    """A query may do this early: the BVHs are a cache, so it changes no result."""
    nodes = state.entities.count + 2
    if not (can_hold(state.static_bvh.nodes, nodes) & can_hold(state.moving_bvh.nodes, nodes)):
        return NO_ROOM
    for kind in range(2):
        _update(state, state.moving_bvh if kind else state.static_bvh, kind == 0, state.unindexed)
    for index in range(state.unindexed.count):
        state.clip_bounds[state.unindexed[index]].unindexed = False
    state.unindexed.count = 0
    return 0


@kernel
def index_strays(state: State) -> None:
    """Between the solver and the refit, a body that was knocked off its course may be outside its clip bounds."""
    geometry = state.geometry
    for row in range(1, state.awake.count):
        slot = state.awake[row]
        if state.transforms[slot].moved_in > state.clock.step_count and state.moving_bvh.homes[slot]:
            collider = state.colliders[slot]
            pose = pose_of(state.transforms[slot])
            held = state.clip_bounds[slot].box
            box = shape_aabb(geometry, geometry.shapes[collider.shape], pose)
            if collider.ray_mesh:
                box = union(box, shape_aabb(geometry, geometry.shapes[collider.ray_mesh - 1], pose))
            if not contains(held, box):
                widen(state.moving_bvh, slot, union(held, box))
