"""The `Velocity` component. Its row is in `motion`."""

from ecs_physics.dynamics.body import FREE, VelocityRow
from ecs_physics.ecs.component import VELOCITY, WAKE, Array, Component, Field, Host, Slots
from ecs_physics.validation import checks
from ecs_physics.validation.checks import VectorLike


class Velocity(Component):
    """How a body moves, in world space. A static body ignores it, and a bound one gets it from its parent."""

    __slots__ = ()
    _key = "velocity"
    _bit = VELOCITY
    _row = VelocityRow

    linear = Field[Array](checks.RATE, (0.0, 0.0, 0.0), "Of the centre of mass, in m/s.", WAKE)
    angular = Field[Array](checks.RATE, (0.0, 0.0, 0.0), "Axis times rate, in rad/s.", WAKE)

    def __init__(self, linear: VectorLike = (0.0, 0.0, 0.0), angular: VectorLike = (0.0, 0.0, 0.0)) -> None:
        super().__init__(linear=linear, angular=angular)

    @classmethod
    def _changed(cls, host: Host, slots: Slots) -> None:
        host.table(VelocityRow).data["steering"][slots] = FREE
