"""Catches up with what users changed since the last step.

`derive` is a pure function of a body's components, so a read may run it early without changing any result.
`apply_edits` changes the contact graph, and runs only as part of a step.
"""

from collections.abc import Sequence

from ecs_physics.components.area import acts_on_bodies
from ecs_physics.components.character import CHARACTER
from ecs_physics.components.character_rows import gravity_scale_of, locks_of
from ecs_physics.components.collider import COLLIDER
from ecs_physics.components.mover import MOVER
from ecs_physics.components.rigid_body import RIGID_BODY
from ecs_physics.components.transform import pose_of
from ecs_physics.components.vehicle_rows import VEHICLE
from ecs_physics.components.velocity import FREE
from ecs_physics.dynamics.body import DYNAMIC, KINEMATIC, STATIC, MassRow, free_axes_of
from ecs_physics.ecs.state import REBUILD, SLEEP, SOFT_BODY, UNDERIVED, State
from ecs_physics.ecs.surfaces import layers_of, masks_of, surface_at
from ecs_physics.geometry.shapes.part_surfaces import weigh_parts
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import absolute, is_set, maximum, select
from ecs_physics.kernel.maths import ONES, STILL, ZERO, Symmetric, largest, length, place
from ecs_physics.kernel.tables import NO_ROOM, push
from ecs_physics.queries.index import note_bounds
from ecs_physics.schedule.probes import STATE
from ecs_physics.schedule.stage import If, Operation, Pass, Stage
from ecs_physics.systems.activity import found_island, leave_awake_list, leave_island, wake
from ecs_physics.systems.bounds import list_if_moved, reset_bounds
from ecs_physics.systems.dozing import grant_requests, overrule_requests
from ecs_physics.systems.pairs import destroy_pair, has_room_for_events, is_still_valid, renew_pair, unlink_pair
from ecs_physics.systems.parking import is_parked, next_descendant, park_descendants
from ecs_physics.systems.solver.kinds import ConstraintKind

_NO_TURNING = 0b111000
_SHAPELESS_INERTIA = Symmetric(ONES * 0.1, ZERO)  # of a ball 1 m across


@formula
def _is_anisotropic(inertia: Symmetric) -> bool:
    moments = inertia.diagonal
    return maximum(largest(absolute(moments - moments.x)), largest(absolute(inertia.off))) > 1e-9 * moments.x


@helper
def _motion_of(state: State, slot: int) -> int:
    if state.bodies[slot].led:
        return KINEMATIC
    if state.entities[slot].components & CHARACTER:
        return DYNAMIC
    if state.entities[slot].components & RIGID_BODY:
        return select(state.rigid_bodies[slot].kinematic, KINEMATIC, DYNAMIC)
    if state.entities[slot].components & SOFT_BODY:
        return select(state.soft_bodies[slot].frozen, STATIC, DYNAMIC)
    return STATIC


@helper
def _derive_mass(state: State, slot: int, mass: MassRow) -> None:
    """What the user gave, and else what the shape gives."""
    components = state.entities[slot].components
    collider = state.colliders[slot]
    given = state.rigid_bodies[slot]
    mass.mass = 1.0
    mass.centre = ZERO
    unit_inertia = _SHAPELESS_INERTIA
    if components & COLLIDER and state.geometry.shapes[collider.shape].volume > 0.0:
        shape = state.geometry.shapes[collider.shape]
        density = surface_at(state, slot, -1).z
        mass.mass = shape.volume * density
        mass.centre = shape.centroid
        unit_inertia = shape.inertia
        if shape.has_densities and components & RIGID_BODY:
            mass.mass, mass.centre, unit_inertia = weigh_parts(state.geometry, collider.shape, density)
    mass.inertia = unit_inertia * mass.mass
    if components & RIGID_BODY:
        mass.mass = select(is_set(given.mass), given.mass, mass.mass)
        mass.centre = select(is_set(given.center_of_mass.x), given.center_of_mass, mass.centre)
        mass.inertia = select(is_set(given.inertia.off.x), given.inertia, unit_inertia * mass.mass)
    mass.anisotropic = _is_anisotropic(mass.inertia)
    lock, mass.gravity_scale = given.lock, given.gravity_scale
    if components & CHARACTER:
        mass.mass = state.characters[slot].mass
        lock = locks_of(state, slot) | _NO_TURNING
        mass.gravity_scale = gravity_scale_of(state, slot)
    if components & SOFT_BODY:  # it stands in for its particles in the islands
        mass.mass, lock = state.soft_bodies[slot].mass, _NO_TURNING
    lock = select(state.bodies[slot].motion == DYNAMIC, lock, -1)
    mass.free_axes = free_axes_of(lock)


@helper
def _derive_body(state: State, slot: int) -> None:
    body = state.bodies[slot]
    mass = state.masses[slot]
    pose = pose_of(state.transforms[slot])
    led = (state.teams[slot].parent != 0) | (state.entities[slot].components & MOVER != 0)
    body.led = led & (not body.parked)
    body.motion = select(body.parked, STATIC, _motion_of(state, slot))
    body.wheeled = state.entities[slot].components & VEHICLE != 0
    body.size = 0.0
    body.swing = 0.0
    _derive_mass(state, slot, mass)
    body.centre, body.rotation = place(pose, mass.centre), pose.rotation
    if state.entities[slot].components & COLLIDER:
        shape = state.geometry.shapes[state.colliders[slot].shape]
        body.size = shape.reach + shape.radius
        body.inner = shape.inner
        body.rounding = shape.radius
        body.swing = select(body.motion == STATIC, 0.0, length(shape.middle - mass.centre) + shape.reach)
    reset_bounds(state, slot)


@kernel
def derive(state: State) -> None:
    for index in range(state.underived.count):
        root = slot = state.underived[index]
        spreads = is_parked(state, root) != state.bodies[root].parked
        while slot:
            state.bodies[slot].parked = is_parked(state, slot)
            # A descendant in play is only hidden, so that nothing is left of it if its parent is back by the next step.
            if slot == root or state.graph[slot].parked or state.entities[slot].edits & REBUILD:
                _derive_body(state, slot)
            note_bounds(state, slot)
            slot = next_descendant(state, root, slot) if spreads else 0
        state.entities[root].edits &= ~UNDERIVED
    state.underived.count = 0


@helper
def _rebuild(state: State, slot: int) -> None:
    """Wake what the body touched, look at its pairs afresh, and put it where its kind of motion belongs."""
    node, motion = state.graph[slot], state.bodies[slot].motion
    edge = node.first_edge
    while edge:
        index, side = edge >> 1, edge & 1
        pair = state.pairs[index]
        other, edge = pair.ends[1 - side].body, pair.ends[side].next
        if pair.linked:
            wake(state, other)
            unlink_pair(state, pair)
        if pair.sensor and pair.touching and side == 0 and (pair.acts or acts_on_bodies(state.areas[slot])):
            wake(state, other)
        if pair.joint or is_still_valid(state, pair):
            renew_pair(state, index)
        else:
            destroy_pair(state, index)
    if motion == DYNAMIC and not node.leader:
        found_island(state, slot)
    elif motion != DYNAMIC and node.leader:
        wake(state, node.next)
        leave_island(state, slot)
    if motion == STATIC:
        leave_awake_list(state, slot)
    else:
        state.counts.moving_layers |= layers_of(state, slot)
        state.counts.moving_masks |= masks_of(state, slot)
    if (motion != KINEMATIC or state.bodies[slot].led) and not state.bodies[slot].parked:
        state.velocities[slot].steering = FREE
    state.clip_bounds[slot].changed = True
    if state.entities[slot].components & CHARACTER:
        state.characters[slot].unsettled = True
    list_if_moved(state, slot)


@kernel
def apply_edits(state: State) -> int:
    if not has_room_for_events(state):
        return NO_ROOM
    for index in range(state.edited.count):
        if state.entities[state.edited[index]].edits & REBUILD:
            _rebuild(state, state.edited[index])
    for index in range(state.edited.count):
        slot = state.edited[index]
        if not state.entities[slot].edits & SLEEP:
            wake(state, slot)
        if state.bodies[slot].parked:
            loads = state.forces[slot]
            loads.once = loads.held = loads.asked = loads.carried = STILL
    if state.features.dozing:
        grant_requests(state)
    for index in range(state.edited.count):
        slot = state.edited[index]
        entity = state.entities[slot]
        if entity.despawned:
            entity.id, entity.despawned, entity.parked, entity.under = 0, False, False, 0
            push(state.free_slots, slot)
        entity.edits = 0
        entity.stepped = entity.id != 0
        state.bodies[slot].unpredicted = True
    state.edited.count = 0
    return 0


def stage(kinds: Sequence[ConstraintKind]) -> Stage:
    deriving = Pass(derive, when=STATE.underived.count)
    operations: list[Operation] = [
        deriving,
        If(STATE.features.parking, [Pass(park_descendants), deriving]),
        Pass(overrule_requests, when=STATE.features.dozing),
        *(If(kind.used, [*kind.update, deriving]) for kind in kinds if kind.update),
        Pass(apply_edits),
    ]
    return Stage("edits", operations, when=STATE.edited.count)
