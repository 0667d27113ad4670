"""Vehicles as a kind of constraint. The chassis is the only body, and each wheel is like a contact of one point.

The model follows Jorrit Rouwe's in Jolt, with a friction ellipse, and with the engine and the brakes as a motor row.

`fitting` derives what was not given. In each step `steering` turns the wheels, `casting` finds their ground, `prepare`
makes their rows, with the bounds that `drivetrain` gives, and `colouring` puts those in lanes. `sweeps` solves them by
the laws in `tyres`, and `store` ends the step. `links` sees to sleep.
"""

from ecs_physics.schedule.probes import STATE
from ecs_physics.schedule.stage import Pass
from ecs_physics.systems.solver.kinds import ConstraintKind, register_kind, sweep_passes
from ecs_physics.systems.solver.vehicles.casting import cast_wheels
from ecs_physics.systems.solver.vehicles.colouring import colour_wheels
from ecs_physics.systems.solver.vehicles.fitting import update_vehicles
from ecs_physics.systems.solver.vehicles.links import AWAKE, WATCHED, link_vehicles, list_vehicles
from ecs_physics.systems.solver.vehicles.prepare import prepare_vehicles
from ecs_physics.systems.solver.vehicles.steering import steer_vehicles
from ecs_physics.systems.solver.vehicles.store import store_vehicles
from ecs_physics.systems.solver.vehicles.sweeps import sweep_wheels
from ecs_physics.tuning import JOB_BLOCK, WIDE_BLOCK

_WORK = STATE.vehicle_solver
_LISTED = 0, _WORK.listed.count
_CASTING = Pass(cast_wheels, _LISTED, JOB_BLOCK, when=_WORK.listed.count)
register_kind(
    ConstraintKind(
        name="vehicles",
        order=5,  # before linkages, which must see the masses that it changes
        used=STATE.vehicles.ever_used,
        update=[Pass(update_vehicles)],
        link=[Pass(list_vehicles, argument=WATCHED), _CASTING, Pass(link_vehicles)],
        prepare=[
            Pass(list_vehicles, argument=AWAKE),
            Pass(steer_vehicles, _LISTED, JOB_BLOCK),
            _CASTING,
            Pass(prepare_vehicles, _LISTED, JOB_BLOCK),
            Pass(colour_wheels),
        ],
        active=_WORK.listed.count,
        **sweep_passes(sweep_wheels, colours=_WORK.buffer.colour_ends, grain=WIDE_BLOCK),
        store=[Pass(store_vehicles, _LISTED, JOB_BLOCK)],
    )
)
