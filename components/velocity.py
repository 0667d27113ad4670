"""The `Velocity` component."""

from typing import Any

from ecs_physics.ecs.component import Component
from ecs_physics.ecs.constructors import unrolled
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.registry import can_move, register
from ecs_physics.ecs.state import WAKE, State
from ecs_physics.kernel.cells import Cell
from ecs_physics.kernel.decorators import inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.maths import Spatial, Vec3
from ecs_physics.kernel.objects import Numbers
from ecs_physics.kernel.tables import Row, Slots
from ecs_physics.validation import checks
from ecs_physics.validation.checks import Array, VectorLike

VELOCITY = 1 << 1
FREE, STEERING, ARRIVED = range(3)
_RATE = checks.Vector(checks.RATE.number.low, checks.RATE.number.high, reach=checks.RATE_REACH)


class VelocityRow(Row):
    linear: Vec3  # m/s; of the centre of mass
    angular: Vec3  # rad/s
    steering: int  # whether the velocity is the engine's, on the way to a kinematic target


_STEERING = Cell(VelocityRow, "steering")
VELOCITIES = Cell(VelocityRow, "linear", "angular")


@inlined
def spatial_of(velocity: VelocityRow) -> Spatial:
    return Spatial(velocity.linear, velocity.angular)


@kernel
def before_velocity(state: State, slot: int, numbers: Numbers) -> int:
    state.velocities[slot].steering = FREE
    return WAKE


def stop_unless_moving(host: Host, slot: int) -> None:
    """Once it has lost what moved it."""
    if not can_move(host, slot):
        host.state.forces.discard(slot)
        host.state.velocities.discard(slot)


@unrolled
@register("velocity", VelocityRow, table="velocities", bit=VELOCITY, dense=True)
class Velocity(Component):
    """How a body moves, in world space. A static body ignores it, and a bound one gets it from its parent."""

    __slots__ = ()
    _spawns_plainly = True

    linear = Field[Array](_RATE, (0.0, 0.0, 0.0), "Of the centre of mass, in m/s.", WAKE, effect=before_velocity)
    angular = Field[Array](_RATE, (0.0, 0.0, 0.0), "Axis times rate, in rad/s.", WAKE, effect=before_velocity)

    def __init__(self, linear: VectorLike = (0.0, 0.0, 0.0), angular: VectorLike = (0.0, 0.0, 0.0)) -> None:
        super().__init__(linear=linear, angular=angular)

    @classmethod
    def _changed(cls, host: Host, slots: Slots) -> None:
        if type(slots) is int:
            _STEERING.set(host.state.velocities, slots, (FREE,))
        else:
            host.state.velocities.set("steering", slots, FREE)

    @classmethod
    def _to_scene(cls, host: Host, slot: int) -> dict[str, Any] | None:
        return super()._to_scene(host, slot) or None
