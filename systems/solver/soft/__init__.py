"""Soft bodies: position-based particles, in substeps of their own within the rigid solver's.

`following` takes them along with teleported holders. `search` finds their contacts once in a step, with `touching` and
`distances`, and `waking` links them into the islands.
`prepare`, `media` and `loads` work out what holds for the step. `substeps` then solves the `constraints` within each
body, and its `contacts` and `attachments`, and `store` ends the step.

A body that pushes rigid ones goes after their warm start, so that their own contacts and joints have the last word.
Those take turns on one thread. All the others are shared out among the threads, body by body.
"""

from ecs_physics.components import soft_body  # noqa: F401 (it declares `state.soft_bodies`)
from ecs_physics.queries import soft_rays  # noqa: F401 (it gives soft bodies their rays)
from ecs_physics.schedule.probes import STATE
from ecs_physics.schedule.stage import Pass
from ecs_physics.systems.broad_phase import UPDATE_INDEX
from ecs_physics.systems.solver.kinds import ConstraintKind, register_kind
from ecs_physics.systems.solver.soft.following import follow_holders
from ecs_physics.systems.solver.soft.loads import load_soft_bodies
from ecs_physics.systems.solver.soft.media import find_media
from ecs_physics.systems.solver.soft.prepare import prepare_soft_bodies
from ecs_physics.systems.solver.soft.search import AFRESH, NEWCOMERS, find_soft_contacts
from ecs_physics.systems.solver.soft.store import store_soft_bodies
from ecs_physics.systems.solver.soft.substeps import ALONE, COUPLED, step_soft_bodies
from ecs_physics.systems.solver.soft.waking import link_soft_bodies, note_neighbours, update_soft_bodies

_WORK, _USED = STATE.soft_solver, STATE.soft_bodies.ever_used
_ALL, _AWAKE = (1, STATE.soft_bodies.rows.count), (0, _WORK.awake.count)

register_kind(
    ConstraintKind(
        name="soft_bodies",
        order=150,
        used=_USED,
        update=[UPDATE_INDEX, Pass(update_soft_bodies)],
        link=[
            UPDATE_INDEX,
            Pass(follow_holders, _ALL),
            Pass(find_soft_contacts, _ALL, argument=AFRESH),
            Pass(link_soft_bodies, _ALL),
        ],
        prepare=[
            Pass(find_soft_contacts, _ALL, argument=NEWCOMERS),
            Pass(prepare_soft_bodies, _ALL),
            Pass(find_media, _AWAKE, when=STATE.areas.ever_used),
            Pass(load_soft_bodies, _AWAKE, grain=1),
        ],
        active=_WORK.awake.count,
        before_move=[Pass(step_soft_bodies, (0, _WORK.alone.count), grain=1, argument=ALONE)],
        store=[Pass(store_soft_bodies, _AWAKE, grain=1), Pass(note_neighbours, _AWAKE)],
        frozen_jacobians=True,
    )
)
register_kind(
    ConstraintKind(
        name="coupled_soft_bodies",
        order=151,
        used=_USED,
        active=_WORK.coupled.count,
        warm_start=[Pass(step_soft_bodies, (0, _WORK.coupled.count), argument=COUPLED)],
    )
)
