"""A soft body without pins goes along when its holders are teleported or turned at once.

That comes before the search for contacts, which must be those of where it arrives.
"""

from ecs_physics.components.soft_particles import bound_patches, origin_of
from ecs_physics.components.transform import note_teleport, pose_of
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.soft.rows import Anchor, Particle, SoftBodyRow, set_vector, vector_at
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import IDENTITY, ZERO, Pose, Quat, Vec3, length, place, rotate, squared, turn_between
from ecs_physics.kernel.runs import indices_of
from ecs_physics.systems.activity import wake
from ecs_physics.systems.poses import place_body
from ecs_physics.systems.solver.soft.neighbours import holds

_ALIKE = 0.1  # the sine of half the angle within which two holders count as turned together


@helper
def _turn_of(state: State, anchor: Anchor) -> Quat:
    """Of its holder, since the last step. Older snapshots have zeros for the rotation."""
    is_known = squared(anchor.rotation.vector) + anchor.rotation.w * anchor.rotation.w > 0.5
    return select(is_known, turn_between(anchor.rotation, state.transforms[anchor.slot].rotation), IDENTITY)


@helper
def _shared_turn(state: State, body: SoftBodyRow) -> Quat:
    """None unless all its holders have turned alike: a leash does not swing round with one of its ends."""
    turn, is_first = IDENTITY, True
    for index in indices_of(body.attachments):
        if holds(state, state.soft.anchors[index]):
            own = _turn_of(state, state.soft.anchors[index])
            turn, is_first = select(is_first, own, turn), False
            if length(turn_between(turn, own).vector) > _ALIKE:
                return IDENTITY
    return turn


@helper
def _turn(state: State, body: SoftBodyRow, turn: Quat, steady: Vec3) -> None:
    """About its origin. It keeps the velocity `steady`, as its holders may turn and still go the same way."""
    tables = state.soft
    for row in indices_of(body.positions):
        particle, velocities = tables.particles[row], tables.blocks[row >> 3].velocity
        tables.particles[row] = Particle(rotate(turn, particle.position), particle.inverse_mass)
        set_vector(velocities, row & 7, steady + rotate(turn, vector_at(velocities, row & 7) - steady))
    bound_patches(tables, body)


@helper
def _follow(state: State, slot: int) -> None:
    """The entity moves, and not the particles within it, so that float32 holds them after a jump of any length."""
    tables, body, origin = state.soft, state.soft_bodies[slot], origin_of(state, slot)
    before, after, steady, jumps, held = ZERO, ZERO, ZERO, 0.0, 0
    for index in indices_of(body.attachments):
        anchor = tables.anchors[index]
        if holds(state, anchor):
            row = body.positions.first + anchor.vertex
            old = tables.particles[row].position - anchor.gap
            new = place(pose_of(state.transforms[anchor.slot]), anchor.point) - origin
            before, after, jumps, held = before + old, after + new, jumps + length(new - old), held + 1
            steady += vector_at(tables.blocks[row >> 3].velocity, row & 7)
    if not jumps > held * tables.forms[body.form].spacing:
        return
    turn, transform = _shared_turn(state, body), state.transforms[slot]
    _turn(state, body, turn, steady / held)
    pose = Pose(transform.position + (after - rotate(turn, before)) / held, transform.rotation)
    place_body(state, slot, pose)
    note_teleport(state, slot, pose)
    wake(state, slot)


@kernel
def follow_holders(state: State, start: int, stop: int) -> None:
    for number in range(start, stop):
        slot, body = state.soft_bodies.slots[number], state.soft_bodies.rows[number]
        runs = state.bodies[slot].motion == DYNAMIC and state.time_scales[body.time_group] > 0.0
        if runs and body.attachments.count and not body.pinned.count:
            _follow(state, slot)
