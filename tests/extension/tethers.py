"""A component and a kind of constraint from outside the engine: a tether between two centres of mass.

With n the unit vector from A to B, and m their masses:

    C = length - |xB - xA| >= 0        J = [n, 0, -n, 0]        K = 1 / mA + 1 / mB
"""

from typing import Annotated

import numpy as np

from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.ecs.component import Component
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.references import BodyReference
from ecs_physics.ecs.registry import register
from ecs_physics.ecs.state import WAKE, State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, reciprocal, select
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.maths import X_AXIS, Spatial, Vec3, dot, length, unit
from ecs_physics.kernel.tables import NO_ROOM, Row, Table, can_hold
from ecs_physics.schedule.probes import STATE
from ecs_physics.schedule.stage import Pass
from ecs_physics.systems.activity import hold_together, wake
from ecs_physics.systems.solver.kinds import SOLVE, WARM_START, ConstraintKind, register_kind, sweep_passes
from ecs_physics.validation import checks


class TetherRow(Row):
    a: Long  # ids
    b: Long
    length: float  # m
    slot_a: int
    slot_b: int
    impulse: float  # N s; in the last substep
    substeps: int  # that it has seen


@register("tether", TetherRow, table="tethers")
class Tether(Component):
    """Keeps two bodies within a length of each other."""

    __slots__ = ()
    _is_body = False
    _required = ("a", "b")

    a = BodyReference("One body.")
    b = BodyReference("The other.")
    length = Field[float](checks.LENGTH, 1.0, "In metres.", WAKE)

    @property
    def tension(self):
        state = self._live_host().state
        return state.tethers[self._slot].impulse * state.settings.substeps / state.settings.dt

    @classmethod
    def _changed(cls, host, slots):
        for slot in np.atleast_1d(slots).tolist():
            row = host.state.tethers[slot]
            row.slot_a, row.slot_b = host.slot_of(row.a), host.slot_of(row.b)

    @classmethod
    def _removing(cls, host, slot):
        row = host.state.tethers[slot]
        host.touch([row.slot_a, row.slot_b], WAKE)


class BatteryRow(Row):
    charge: float


@register("battery", BatteryRow, table="batteries")
class Battery(Component):
    """Plain data on a body."""

    __slots__ = ()
    charge = Field[float](checks.AMOUNT, 100.0, "In joules.", WAKE)


class Taut(Row):
    tether: int  # its row
    row_a: int  # in the solver; negated unless dynamic
    row_b: int
    offset: Vec3  # m; from A to B as the step began


State.declare(awake_tethers=Annotated[Table[Taut], Role.SCRATCH])


@kernel
def update_tethers(state: State) -> None:
    for index in range(state.edited.count):
        tether = state.tethers[state.edited[index]]
        wake(state, tether.slot_a)
        wake(state, tether.slot_b)


@kernel
def link_tethers(state: State, start: int, stop: int) -> None:
    for index in range(start, stop):
        hold_together(state, state.tethers.rows[index].slot_a, state.tethers.rows[index].slot_b)


@kernel
def prepare_tethers(state: State, start: int, stop: int) -> int:
    awake = state.awake_tethers
    if not can_hold(awake, stop):
        return NO_ROOM
    awake.count = 0
    for index in range(start, stop):
        tether, taut = state.tethers.rows[index], awake[awake.count]
        a, b = state.bodies[tether.slot_a], state.bodies[tether.slot_b]
        taut.tether, taut.offset = index, b.centre - a.centre
        taut.row_a, taut.row_b = select(a.motion == DYNAMIC, a.row, -a.row), select(b.motion == DYNAMIC, b.row, -b.row)
        awake.count += taut.row_a > 0 or taut.row_b > 0
    return 0


@helper
def _push(state: State, row: int, impulse: Vec3) -> None:
    if row > 0:
        velocity = state.solver.bodies[row].velocity
        linear = velocity.linear + state.solver.masses[row].inverse_mass.linear * impulse
        state.solver.bodies[row].velocity = Spatial(linear, velocity.angular)


@kernel
def sweep_tethers(state: State, start: int, stop: int, sweep: int) -> None:
    solver, rate = state.solver, state.settings.substeps / state.settings.dt
    for index in range(start, stop):
        taut = state.awake_tethers[index]
        tether, a, b = state.tethers.rows[taut.tether], solver.bodies[abs(taut.row_a)], solver.bodies[abs(taut.row_b)]
        between = taut.offset + b.shift.linear - a.shift.linear
        normal, room, change = unit(between, X_AXIS), tether.length - length(between), tether.impulse
        if sweep != WARM_START:
            of_a, of_b = solver.masses[maximum(taut.row_a, 0)], solver.masses[maximum(taut.row_b, 0)]
            mass = reciprocal(dot(normal, (of_a.inverse_mass.linear + of_b.inverse_mass.linear) * normal))
            bias = select(room > 0.0, room * rate, select(sweep == SOLVE, 0.2 * room * rate, 0.0))
            speed = dot(normal, a.velocity.linear - b.velocity.linear)
            change = maximum(tether.impulse - mass * (speed + bias), 0.0) - tether.impulse
            tether.impulse += change
        _push(state, taut.row_a, normal * change)
        _push(state, taut.row_b, normal * -change)


@kernel
def count_substep(state: State, start: int, stop: int) -> None:
    for index in range(start, stop):
        state.tethers.rows[state.awake_tethers[index].tether].substeps += 1


_ALL, _AWAKE = (1, STATE.tethers.rows.count), (0, STATE.awake_tethers.count)
register_kind(
    ConstraintKind(
        name="tethers",
        order=50,
        used=STATE.tethers.ever_used,
        update=[Pass(update_tethers)],
        link=[Pass(link_tethers, _ALL)],
        prepare=[Pass(prepare_tethers, _ALL)],
        active=STATE.awake_tethers.count,
        **sweep_passes(sweep_tethers, over=_AWAKE),
        after_move=[Pass(count_substep, _AWAKE, grain=8)],
    )
)
