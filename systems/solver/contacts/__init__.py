"""Contacts as a kind of constraint.

`colouring` puts manifolds that share no body side by side, `prepare` moves them into lanes and back, `sweeps` solves
them, and `restitution` adds the bounce. `lift` and `ballast` keep loads from sinking.
"""

from ecs_physics.schedule.probes import STATE, all_of
from ecs_physics.schedule.stage import Assign, If, Operation, Pass
from ecs_physics.systems.solver.contacts.ballast import add_ballast
from ecs_physics.systems.solver.contacts.colouring import colour_manifolds, enter_manifolds
from ecs_physics.systems.solver.contacts.prepare import store_bounced
from ecs_physics.systems.solver.contacts.restitution import apply_restitution
from ecs_physics.systems.solver.contacts.sweeps import sweep_contacts
from ecs_physics.systems.solver.kinds import ConstraintKind, register_kind, sweep_passes
from ecs_physics.tuning import PAIR_BLOCK, WIDE_BLOCK

_BUFFER = STATE.solver.buffer
_COLOURING = [
    Pass(add_ballast),
    Pass(enter_manifolds, (0, STATE.near_pairs.count), PAIR_BLOCK),
    Pass(colour_manifolds),
]
_BOUNCING: list[Operation] = [
    Assign(STATE.solver.bounces, 0),
    Pass(apply_restitution, needs=STATE.features.bounces),
    Pass(store_bounced, (0, _BUFFER.starts.count), WIDE_BLOCK, needs=STATE.features.bounces),
]
register_kind(
    ConstraintKind(
        name="contacts",
        order=100,  # last, so that no other constraint pulls a body through a wall
        used=STATE.features.dynamic_kinds,
        prepare=[
            Assign(STATE.counts.contacts, 0),
            If(all_of(STATE.active_pairs.count, STATE.near_pairs.count), _COLOURING, [Assign(_BUFFER.starts.count, 0)]),
        ],
        active=_BUFFER.starts.count,
        **sweep_passes(sweep_contacts, colours=_BUFFER.colour_ends, grain=WIDE_BLOCK),
        store=[If(STATE.solver.bounces, _BOUNCING)],
        frozen_jacobians=True,
    )
)
