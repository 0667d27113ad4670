"""The `SoftBody` component: cloth, a rope, or a skin that holds a gas."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ecs_physics.components import soft_fields as rules
from ecs_physics.components.area import AREA
from ecs_physics.components.character import CHARACTER
from ecs_physics.components.collider import ALL, COLLIDER, LayersField
from ecs_physics.components.mover import MOVER
from ecs_physics.components.rigid_body import RIGID_BODY
from ecs_physics.components.soft_arrays import (
    NOTHING,
    ArrayField,
    AttachmentsField,
    SourceField,
    check_arrays,
    check_bodies,
    create,
    mesh_in,
)
from ecs_physics.components.soft_fields import Attachment, Listed
from ecs_physics.components.soft_particles import NORMALS
from ecs_physics.components.soft_storage import borne_by, load_kernels, read, storage_of
from ecs_physics.components.team import TEAM
from ecs_physics.components.vehicle_rows import VEHICLE
from ecs_physics.dynamics.soft.builders import Ball, Cloth, Rope, SourceRule, mesh_of
from ecs_physics.dynamics.soft.meshes import SoftMesh
from ecs_physics.dynamics.soft.rows import SoftBodyRow
from ecs_physics.ecs.component import Arrival, Component, Encoded
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.registry import register
from ecs_physics.ecs.state import SOFT_BODY, WAKE
from ecs_physics.ecs.time_groups import TimeGroupField
from ecs_physics.geometry.shapes.descriptions import Shape
from ecs_physics.validation import checks
from ecs_physics.validation.checks import AMOUNT, FLAG, Array, BadValueError, InputError, Maybe, Number, VectorLike
from ecs_physics.validation.layers import Bits

_IN_WORLD = ("positions", "pin_positions")


def _check_closed(mesh: SoftMesh, pressure: Any) -> None:
    if np.any(pressure) and mesh.opening:
        raise BadValueError(f"needs a closed mesh, but {mesh.opening}", "pressure")


class _Pressure(Field[float]):
    """Its mesh must be closed."""

    is_numbers = True

    def checked(self, handle: Component, value: Any) -> Any:
        stored, state = super().checked(handle, value), handle._live_host().state
        if not state.soft.forms[state.soft_bodies[handle._slot].form].volume:
            _check_closed(storage_of(state).mesh_of(state.soft_bodies[handle._slot]), stored)
        return stored


@register("soft_body", SoftBodyRow, table="soft_bodies", bit=SOFT_BODY)
class SoftBody(Component):
    """Particles that are joined by `triangles` into cloth, or by `edges` into rope. The entity's transform places it.

    Each stiffness is a frequency of the whole body, so it depends on neither its mass nor how fine its mesh is.
    """

    __slots__ = ()
    _moves = True
    _excludes = COLLIDER | RIGID_BODY | TEAM | AREA | MOVER | CHARACTER | VEHICLE
    _why_not_held = "must not be a soft body; only its own pins and attachments can hold one"

    vertices = ArrayField(rules.POINTS, (), "Its particles at rest, in metres in the entity's space.")
    triangles = ArrayField(rules.TRIANGLES, (), "Vertex numbers, counter-clockwise seen from the front.")
    edges = ArrayField(rules.EDGES, (), "Pairs of vertex numbers: pieces of rope.")
    shape = SourceField(Maybe(SourceRule()), "A cloth, rope, ball, mesh or model, to take those three from.")
    pinned = ArrayField(rules.VERTICES, (), "The vertices that are held where they are.")
    attachments = AttachmentsField(rules.AttachmentsRule(), (), "Vertices that are tied to bodies.")
    positions = ArrayField(Maybe(rules.PLACES), None, "Of its particles, in metres in world space.")
    velocities = ArrayField(Maybe(rules.SPEEDS), None, "Of its particles, in m/s.")
    pin_positions = ArrayField(
        Maybe(rules.PLACES), None, "Where each pin is to be after the next step, in metres in world space."
    )
    mass = Field[float](Number(1e-6, 1e9), 1.0, "Of the whole, in kg.")
    radius = Field[float](Number(1e-4, 1e3), 0.01, "How far it stays from surfaces, in metres: half its thickness.")
    stretch_frequency = Field[float](
        Number(1e-3, 1e6), 30.0, "At which it would bob if it hung by one end, in Hz.", WAKE
    )
    shear_frequency = Field[float](AMOUNT, 2.0, "The same for a sideways shear of its squares, in Hz.", WAKE)
    bend_frequency = Field[float](AMOUNT, 0.002, "At which it would wag if it were clamped at one end, in Hz.", WAKE)
    pressure = _Pressure(
        Number(0, 1e9), 0.0, "Of the gas in a closed mesh, in pascals above the air's. 0 for no gas.", WAKE, vetted=True
    )
    damping = Field[float](AMOUNT, 1.0, "In 1/s. It slows swinging and wobbling, but not flight.", WAKE)
    drag = Field[float](AMOUNT, 1.0, "Its drag coefficient, in still air and in the fluids of areas.", WAKE)
    density = Field[float](
        Number(1, 1e9), 1300.0, "Of its fibres, in kg/m³. It decides whether open cloth floats.", WAKE
    )
    friction = Field[float](AMOUNT, 0.6, "Coulomb's coefficient.", WAKE)
    layer = LayersField(Bits(), 1, "The layers that it is on: 32 bits, or a list of names.")
    mask = LayersField(Bits(), ALL, "The layers that push it: 32 bits, or a list of names.")
    substeps = Field[int](checks.Integer(0, 1024), 0, "Its own, in each of the world's. 0 chooses them.", WAKE)
    time_group = TimeGroupField()
    can_sleep = Field[bool](FLAG, True, "Whether it leaves the simulation once it is at rest.", WAKE)
    frozen = Field[bool](FLAG, False, "While true it keeps its shape and meets nothing. Quarantine sets it.")

    def __init__(
        self,
        vertices: ArrayLike = (),
        triangles: ArrayLike = (),
        *,
        edges: ArrayLike = (),
        shape: Shape | Mapping[str, Any] | None = None,
        pinned: ArrayLike = (),
        attachments: Sequence[Attachment | Mapping[str, Any]] = (),
        positions: ArrayLike | None = None,
        velocities: ArrayLike | None = None,
        pin_positions: ArrayLike | None = None,
        mass: float | VectorLike = 1.0,
        radius: float | VectorLike = 0.01,
        stretch_frequency: float | VectorLike = 30.0,
        shear_frequency: float | VectorLike = 2.0,
        bend_frequency: float | VectorLike = 0.002,
        pressure: float | VectorLike = 0.0,
        damping: float | VectorLike = 1.0,
        drag: float | VectorLike = 1.0,
        density: float | VectorLike = 1300.0,
        friction: float | VectorLike = 0.6,
        layer: int | Sequence[str] | VectorLike = 1,
        mask: int | Sequence[str] | VectorLike = ALL,
        substeps: int = 0,
        time_group: str | None = None,
        can_sleep: bool | NDArray[np.bool_] = True,
        frozen: bool | NDArray[np.bool_] = False,
    ) -> None:
        given = locals()
        super().__init__(**{name: given[name] for name in self._fields})
        self._given = {name: plain for name, plain in self._given.items() if not _is_empty(plain)}
        try:
            self._check_together(self._given)
        except InputError as error:
            raise error.inside(subject=type(self).__name__) from None

    @classmethod
    def cloth(
        cls, size: VectorLike = (1.0, 1.0), resolution: int | Sequence[int] = 16, plane: str = "xy", **fields: Any
    ) -> Self:
        """A centred sheet of `size` metres with `resolution` vertices, across and down, numbered row by row.

        In the `plane` "xy" it stands, with its first row at the top. In "xz" it lies, with that row towards -Z.
        """
        return cls._built(Cloth(size, resolution, plane), fields)

    @classmethod
    def rope(
        cls, start: VectorLike, end: VectorLike, segments: int = 32, length: float | None = None, **fields: Any
    ) -> Self:
        """Vertex 0 is at `start`, and vertex `segments` at `end`. A `length` beyond their distance gives it slack."""
        return cls._built(Rope(start, end, segments, length), fields)

    @classmethod
    def ball(cls, size: float = 1.0, subdivisions: int = 2, **fields: Any) -> Self:
        """A closed skin `size` metres across, with 12, 42, 162, 642, ... vertices. Give it a `pressure`."""
        return cls._built(Ball(size, subdivisions), fields)

    @classmethod
    def _built(cls, source: Cloth | Rope | Ball, fields: dict[str, Any]) -> Self:
        mesh = mesh_of(source)
        return cls(mesh.vertices, mesh.triangles, edges=mesh.edges, **fields)

    @property
    def normals(self) -> Array:
        """For each particle, a unit vector out of the front of its triangles; zero for one that has none."""
        return checks.frozen(read(self._live_host().state, self._slot, NORMALS))

    @property
    def sleeping(self) -> bool:
        """Whether it has come to rest and left the simulation until something disturbs it."""
        state = self._live_host().state
        return not (state.entities[self._slot].edits or state.bodies[self._slot].row)

    def wake(self) -> None:
        """Wake it, and from the next step all that it touches."""
        self._live_host().touch(self._slot, WAKE)

    def _values(self) -> dict[str, Any]:
        values = super()._values()
        if self._slot:
            pins = values["positions"].array[values.get("pinned", NOTHING).array.astype(np.int64)]
            if np.array_equal(values["pin_positions"].array, pins):
                del values["pin_positions"]
            if not (
                values["velocities"].array.any() or self._live_host().state.velocities.data[self._slot]["linear"].any()
            ):
                del values["velocities"]
        return {name: plain for name, plain in values.items() if not _is_empty(plain)}

    @classmethod
    def _check_together(cls, values: Mapping[str, Any]) -> None:
        mesh = mesh_in(values)
        check_arrays(values, len(mesh.vertices))
        _check_closed(mesh, values.get("pressure", 0.0))

    @classmethod
    def _check_references(cls, host: Host, ids: Sequence[int], values: Mapping[str, Any]) -> None:
        check_bodies(host, values.get("attachments", ()), ids)
        if any(identity in host.dependants for identity in ids):
            raise BadValueError("an entity that has joints cannot be a soft body; attach some of its vertices instead")
        load_kernels()  # now, while Ctrl-C can still break it off

    @classmethod
    def _attached(cls, host: Host, arrivals: Sequence[Arrival]) -> None:
        for slots, values in arrivals:
            for slot in slots:
                create(host, slot, values)
        storage_of(host.state).tidy(host.state)

    @classmethod
    def _removing(cls, host: Host, slot: int) -> None:
        if host.state.soft_bodies[slot].company:
            host.touch(borne_by(host.state, slot), WAKE)
        storage_of(host.state).let_go(host.state.soft_bodies[slot])

    @classmethod
    def _restored(cls, host: Host) -> None:
        if host.state.soft_bodies.ever_used:
            storage_of(host.state).restore(host.state)

    @classmethod
    def _place(cls, entry: Encoded, offset: tuple[float, ...], repeated: bool) -> None:
        for name in _IN_WORLD:
            if entry[cls].get(name) is not None:
                if repeated:
                    raise BadValueError("are in world space, so they cannot go with a repeat", name)
                entry[cls][name] = Listed(entry[cls][name].array + offset)


for _field in SoftBody._fields.values():  # only the pressure depends on the mesh
    _field.quick_once_set = _field is not SoftBody.pressure


def _is_empty(plain: Any) -> bool:
    return isinstance(plain, Listed | tuple) and not len(plain)
