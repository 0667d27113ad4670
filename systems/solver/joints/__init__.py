"""Joints as a kind of constraint.

`edits` brings them into the contact graph, `steering` aims their drives, `prepare` moves them into lanes and back,
`jacobians` and `drives` have their algebra, and `sweeps` solves them. `balls` is the short way for plain ball joints.
"""

from ecs_physics.schedule.probes import STATE, Number, all_of
from ecs_physics.schedule.stage import Assign, If, Pass
from ecs_physics.systems.parking import park_joints
from ecs_physics.systems.solver.joints.edits import update_joints
from ecs_physics.systems.solver.joints.prepare import break_joints, colour_joints, place_joints
from ecs_physics.systems.solver.joints.steering import steer_grabs, steer_rotations
from ecs_physics.systems.solver.joints.sweeps import sweep_joints
from ecs_physics.systems.solver.kinds import ConstraintKind, register_kind, sweep_passes
from ecs_physics.tuning import PAIR_BLOCK, WIDE_BLOCK

_WORK = STATE.joint_solver
_AWAKE = 0, STATE.joint_pairs.count
_PLACING = [
    Pass(place_joints, _AWAKE, PAIR_BLOCK),
    Pass(steer_rotations, _AWAKE, PAIR_BLOCK, when=STATE.steering.rotations),
    Pass(steer_grabs, when=STATE.steering.grabs),
]
_ANY = all_of(STATE.active_pairs.count, STATE.joint_pairs.count)
BREAKING = Pass(break_joints, when=_WORK.overloaded)
_USED = STATE.joints.ever_used
# For lanes and exact linkages alike, so before both. It has no sweeps.
register_kind(ConstraintKind(name="joint_frames", order=0, used=_USED, prepare=[If(_ANY, _PLACING)], active=Number()))
JOINTS = register_kind(
    ConstraintKind(
        name="joints",
        order=20,
        used=_USED,
        update=[Pass(park_joints, when=STATE.features.parking), Pass(update_joints)],
        prepare=[If(_ANY, [Pass(colour_joints)], otherwise=[Assign(_WORK.buffer.starts.count, 0)])],
        active=_WORK.buffer.starts.count,
        **sweep_passes(sweep_joints, colours=_WORK.buffer.colour_ends, grain=WIDE_BLOCK),
        store=[BREAKING],
    )
)
