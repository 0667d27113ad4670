"""Solves a linkage exactly, with its motors, limits and contacts, where sweeps would leave it rubbery.

Sweeps pass a load along one link at a time. Here every row is a stiff spring, in the symbols of `solver`:

    p = p_0 - k (J V + bias),   low <= p <= high

With the rows that are at a bound held there, and V changing by M^-1 J^T (p - what was applied), that is one linear
system for the change of velocity:

    (M + J^T k J) dV = J^T (p_0 - k (J V + bias) - applied)

Its matrix has a 6 by 6 block for each body and for each two that are tied. It is positive definite however redundant
the rows are, and a tree is factorised in linear time. This is the primal form of MuJoCo's soft constraints (Todorov),
beside sweeps as in Mizerski's "Improving an iterative physics solver using a direct method" (2020).

`choosing` finds the linkages that need this, `gathering` their bodies and constraints, and `ordering` an order of
elimination. `joints`, `transmissions` and `contacts` make the rows. `factorising` solves the system, and
`newton` finds which rows are at their bounds. `weighing` and `tension` see to the masses, and `sweeps` is the part in
each substep.
"""

from ecs_physics.schedule.probes import STATE, unless
from ecs_physics.schedule.stage import Assign, If, Pass
from ecs_physics.systems.solver.articulations.gathering import find_linkages
from ecs_physics.systems.solver.articulations.sweeps import sweep_linkages
from ecs_physics.systems.solver.joints import BREAKING, JOINTS
from ecs_physics.systems.solver.kinds import RELAX, SOLVE, ConstraintKind, register_kind

_LINKAGES = STATE.articulations.linkages.count


def _sweep(kind: int) -> Pass:
    return Pass(sweep_linkages, (0, _LINKAGES), 1, argument=kind)


register_kind(
    ConstraintKind(
        name="articulations",
        order=JOINTS.order - 10,  # first, as its solve is also its warm start
        used=JOINTS.used,
        prepare=[
            Assign(_LINKAGES, 0),
            Assign(STATE.solver.claimed.count, 0),
            Pass(find_linkages, when=STATE.active_pairs.count),
        ],
        active=_LINKAGES,
        solve=[_sweep(SOLVE)],
        relax=[_sweep(RELAX)],
        store=[If(unless(JOINTS.active), [BREAKING])],  # or else the lanes do it next
    )
)
