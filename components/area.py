"""The `Area` component: a region that notices bodies, and may change their gravity and damping or float them."""

from typing import Any

import numpy as np

from ecs_physics.ecs.component import Component
from ecs_physics.ecs.field import ChoiceField, Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.references import Reference
from ecs_physics.ecs.registry import register
from ecs_physics.ecs.state import State
from ecs_physics.kernel.atomics import call
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.lanes import is_set
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.maths import Vec3
from ecs_physics.kernel.objects import Object, Python, new_whole
from ecs_physics.kernel.tables import Row
from ecs_physics.validation import checks
from ecs_physics.validation.checks import AMOUNT, FLAG, Array, Maybe, Number, Rule, VectorLike

AREA = 1 << 6
MODES = ("disabled", "combine", "combine_replace", "replace", "replace_combine")
DISABLED, COMBINE, COMBINE_REPLACE, REPLACE, REPLACE_COMBINE = range(5)
CHARACTERS, BODIES = range(2)


class AreaRow(Row):
    """What was not given is NaN."""

    gravity: Vec3  # m/s²; a bare strength has only x
    gravity_point: Vec3  # m; local
    gravity_distance: float  # m
    linear_damping: float  # 1/s
    angular_damping: float
    mode: int  # `DISABLED` without an area
    priority: int
    fluid_density: float  # kg/m³
    fluid_drag: float
    fluid_velocity: Vec3  # m/s; local
    opens: Long  # a mover's id, or 0
    opens_slot: int  # where that was last found; checked before use
    opens_for: int
    opens_once: bool


@helper
def acts_on_bodies(area: AreaRow) -> bool:
    pulls = is_set(area.gravity.x) | is_set(area.gravity_point.x)
    damps = is_set(area.linear_damping) | is_set(area.angular_damping)
    return (area.fluid_density > 0.0) | ((area.mode != DISABLED) & (pulls | damps))


@helper
def next_occupant(state: State, edge: int) -> int:
    """The first of an area's edges, from this one on, that leads to an occupant; or 0."""
    while edge:
        pair = state.pairs[edge >> 1]
        if pair.touching and pair.sensor and not edge & 1 and not state.entities[pair.ends[1].body].despawned:
            break
        edge = pair.ends[edge & 1].next
    return edge


@helper
def _list_occupants(python: Python, state: State, slot: int, ids: Object) -> int:
    """Returns how many there are. It puts their ids in a tuple, if it is given one."""
    edge, count = next_occupant(state, state.graph[slot].first_edge), 0
    while edge:
        ends = state.pairs[edge >> 1].ends
        if ids:
            call(python.PyTuple_SetItem, ids, count, new_whole(python, state.entities[ends[1].body].id))
        edge, count = next_occupant(state, ends[0].next), count + 1
    return count


@direct
def read_occupants(python: Python, state: State, slot: int) -> Object:
    ids = call(python.PyTuple_New, _list_occupants(python, state, slot, 0))
    _list_occupants(python, state, slot, ids)
    return ids if not call(python.PyErr_Occurred) else 0


class _Gravity(Rule):
    schema = {"anyOf": [checks.RATE.number.schema, checks.RATE.schema]}  # noqa: RUF012

    def parse(self, value: Any) -> Any:
        return (checks.RATE if isinstance(value, list | tuple | np.ndarray) else checks.RATE.number).parse(value)


class _GravityField(Field[Any]):
    is_costly = True

    def encode(self, host: Host, plain: Any) -> Any:
        return (plain, np.nan, np.nan) if isinstance(plain, float) else super().encode(host, plain)

    def decode(self, host: Host, stored: Any) -> Any:
        return super().decode(host, stored[0] if np.isnan(stored[1]) else stored)


@register("area", AreaRow, table="areas", bit=AREA)
class Area(Component):
    """Turns an entity's collider into a region that blocks nothing and notices the moving bodies in its mask.

    Of gravity and the two dampings, it overrides only those that are given.
    """

    __slots__ = ()

    gravity = _GravityField(
        Maybe(_Gravity()), None, "In m/s²: a world vector, or a strength along the world's gravity."
    )
    gravity_point = Field[Array | None](Maybe(checks.OFFSET), None, "A local point that gravity pulls towards instead.")
    gravity_distance = Field[float | None](
        Maybe(checks.LENGTH),
        None,
        "Where that pull has its strength, if it is to fade with the square of distance, in metres.",
    )
    linear_damping = Field[float | None](Maybe(AMOUNT), None, "In 1/s, added to a body's own.")
    angular_damping = Field[float | None](Maybe(AMOUNT), None, "In 1/s, added to a body's own.")
    mode = ChoiceField(MODES, "replace", "How it combines with areas of other priorities, and with the world.")
    priority = Field[int](checks.Integer(-(2**31), 2**31 - 1), 0, "Higher areas come first; among equals, lower ids.")
    fluid_density = Field[float](Number(0, 1e9), 0.0, "In kg/m³. Above 0 it is filled to its top, and bodies float.")
    fluid_drag = Field[float](AMOUNT, 0.5, "The fluid's drag coefficient.")
    fluid_velocity = Field[Array](checks.RATE, (0.0, 0.0, 0.0), "The fluid's current in local space, in m/s.")
    opens = Reference("A mover that it opens, and holds open, while it is occupied.")
    opens_for = ChoiceField(("characters", "bodies"), "characters", "Who opens it; `bodies` adds dynamic bodies.")
    opens_once = Field[bool](FLAG, False, "Whether `opens` is cleared once it has acted.")

    def __init__(
        self,
        *,
        gravity: float | VectorLike | None = None,
        gravity_point: VectorLike | None = None,
        gravity_distance: float | None = None,
        linear_damping: float | None = None,
        angular_damping: float | None = None,
        mode: str = "replace",
        priority: int = 0,
        fluid_density: float = 0.0,
        fluid_drag: float = 0.5,
        fluid_velocity: VectorLike = (0.0, 0.0, 0.0),
        opens: Any = None,
        opens_for: str = "characters",
        opens_once: bool = False,
    ) -> None:
        super().__init__(
            gravity=gravity,
            gravity_point=gravity_point,
            gravity_distance=gravity_distance,
            linear_damping=linear_damping,
            angular_damping=angular_damping,
            mode=mode,
            priority=priority,
            fluid_density=fluid_density,
            fluid_drag=fluid_drag,
            fluid_velocity=fluid_velocity,
            opens=opens,
            opens_for=opens_for,
            opens_once=opens_once,
        )

    @property
    def occupants(self) -> list[Any]:
        """The entities in it as of the last step, asleep or not, in the order of their ids."""
        host = self._live_host()
        return list(map(host.entity, sorted(read_occupants.call(host.address, self._slot))))
