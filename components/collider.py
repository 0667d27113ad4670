"""The `Collider` component: a shape, its surface, and whom it meets."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ecs_physics.components.scale import ScaleField, apply_scale, check_scale
from ecs_physics.ecs.baked_fields import MaterialField, ShapeField
from ecs_physics.ecs.component import Component, Encoded
from ecs_physics.ecs.constructors import unrolled
from ecs_physics.ecs.field import ChoiceField, Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.references import Reference
from ecs_physics.ecs.registry import register
from ecs_physics.geometry.shapes.baked import MESH, PLANE
from ecs_physics.geometry.shapes.copies import UNSCALED
from ecs_physics.geometry.shapes.descriptions import (
    SHAPE_TYPES,
    Child,
    Shape,
    ShapeRule,
    Surface,
    parse_shape,
    resolved,
)
from ecs_physics.geometry.shapes.materials import DENSITY, MATERIAL, RESTITUTION, Material
from ecs_physics.kernel.cells import Cell
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.maths import Vec3
from ecs_physics.kernel.tables import Row, Slots
from ecs_physics.validation import checks
from ecs_physics.validation.checks import AMOUNT, FLAG, Array, BadValueError, InputError, Number, VectorLike
from ecs_physics.validation.layers import EVERY_BIT, Bits, layer_bits

COLLIDER = 1 << 3
ALL = EVERY_BIT
"""The mask that holds every layer."""
MIXES = ("geometric_mean", "multiply", "max", "min", "average")
"""Where two colliders each ask for a mix, the later in this list wins, as in glTF."""
_SHAPE_CLASSES = frozenset(SHAPE_TYPES.values())
_NEVER_DYNAMIC = {
    PLANE: "a plane has no finite mass, so its body must be static or kinematic",
    MESH: "a mesh or height field has no inside, so it cannot be dynamic; use a hull, or a compound of convex shapes",
}
USUAL, GEOMETRIC_MEAN, MULTIPLY, MAX, MIN, AVERAGE = range(6)


class ColliderRow(Row):
    shape: int  # in the geometry tables
    ray_mesh: int  # its row plus one, or 0
    enabled: bool  # false without a collider
    layer: Long
    mask: Long
    owner: Long  # an entity id, or 0
    friction: float
    restitution: float
    rolling_resistance: float
    friction_mix: int
    restitution_mix: int
    surface_velocity: Vec3  # m/s; local
    density: float  # kg/m³
    material: int  # its number, or 0
    impact_speed: float  # m/s; NaN for no impact events
    one_way: Vec3  # local; NaN if it is solid from all sides
    scale: Vec3


_SHAPES = Cell(ColliderRow, "shape", "ray_mesh")
_SCALE = Cell(ColliderRow, "scale")


class _Shapes(ShapeRule):
    def parse(self, value: Any) -> Any:
        if type(value) in _SHAPE_CLASSES:
            return value
        if not isinstance(value, list | tuple | np.ndarray):
            return parse_shape(value)
        return checks.frozen([ShapeRule().check(item, index) for index, item in enumerate(value)], object)


class _SurfaceRule(ShapeRule):
    def parse(self, value: Any) -> Any:
        if not isinstance(resolved(shape := parse_shape(value)), Surface):
            raise checks.BadValueError(f"must be a mesh or a height field, not {checks.show(shape)}")
        return shape


class LayersField(Field[Any]):
    def encode(self, host: Host, plain: Any) -> Any:
        return layer_bits(plain, host.layers)

    def present(self, plain: Any) -> Any:
        return plain


def parse_layers(value: Any) -> dict[str, int]:
    """A table of layer names: a list, whose positions are the bit numbers, or an object of bit numbers."""
    try:
        if isinstance(value, Mapping):
            return {checks.NAME.check(name): checks.Integer(0, 31).check(bit, name) for name, bit in value.items()}
        names = [checks.NAME.check(name, index) for index, name in enumerate(checks.check_list(value))]
        if len(names) > 32 or len(set(names)) < len(names):
            raise checks.BadValueError("must be at most 32 names, all different")
    except InputError as error:
        raise error.inside("layers") from None
    return {name: bit for bit, name in enumerate(names)}


@unrolled
@register("collider", ColliderRow, table="colliders", bit=COLLIDER, dense=True)
class Collider(Component):
    """Gives an entity a shape that others run into. Unless another component moves it, it is static."""

    __slots__ = ()
    _required = ("shape",)
    _spawns_plainly = True

    shape = ShapeField(_Shapes(), None, "The shape, in the entity's own space.", vetted=True)
    ray_mesh = ShapeField(
        checks.Maybe(_SurfaceRule()), None, "A detailed mesh that rays hit in place of the shape.", vetted=True
    )
    scale = ScaleField("Stretches the shape along the entity's own axes: one factor, or three.")
    friction = Field[float](AMOUNT, 0.6, "Coulomb's coefficient, for sticking and sliding alike.")
    restitution = Field[float](RESTITUTION, 0.0, "The share of its approach speed that a bounce returns.")
    density = Field[float](DENSITY, 1000.0, "In kg/m³. It gives the mass, unless the rigid body sets one.")
    rolling_resistance = Field[float](AMOUNT, 0.0, "Torque against rolling, over normal force times radius.")
    surface_velocity = Field[Array](checks.RATE, (0.0, 0.0, 0.0), "A conveyor's speed in local space, in m/s.")
    layer = LayersField(Bits(), 1, "The layers that it is on: 32 bits, or a list of names.")
    mask = LayersField(Bits(), ALL, "The layers that push it: 32 bits, or a list of names.")
    owner = Reference("It meets neither this entity nor others with the same owner.", many=True)
    enabled = Field[bool](FLAG, True, "While false it meets nothing, but still gives the mass.")
    friction_mix = ChoiceField(
        (None, *MIXES), None, "How friction combines with another collider's. Unset: geometric mean."
    )
    restitution_mix = ChoiceField((None, *MIXES), None, "How restitution combines with another collider's. Unset: max.")
    material = MaterialField(
        checks.Maybe(MATERIAL), None, "What it is made of. The numbers that this has take the place of its own."
    )
    impact_speed = Field[float | None](
        checks.Maybe(Number(1e-6, 1e6)), None, "A blow at this many m/s or more is an impact event."
    )
    one_way = Field[Array | None](
        checks.Maybe(checks.Direction(3, "direction")), None, "It is solid only from this side, in local space."
    )
    material.is_later = impact_speed.is_later = one_way.is_later = True

    def __init__(
        self,
        shape: Shape | Mapping[str, Any] | Sequence[Shape],
        *,
        friction: float | VectorLike = 0.6,
        restitution: float | VectorLike = 0.0,
        density: float | VectorLike = 1000.0,
        rolling_resistance: float | VectorLike = 0.0,
        surface_velocity: VectorLike = (0.0, 0.0, 0.0),
        layer: int | Sequence[str] | VectorLike = 1,
        mask: int | Sequence[str] | VectorLike = ALL,
        owner: Any = None,
        enabled: bool | NDArray[np.bool_] = True,
        friction_mix: str | None = None,
        restitution_mix: str | None = None,
        ray_mesh: Shape | Mapping[str, Any] | None = None,
        material: Material | str | Mapping[str, Any] | None = None,
        impact_speed: float | VectorLike | None = None,
        one_way: VectorLike | None = None,
        scale: float | VectorLike = UNSCALED,
    ) -> None:
        super().__init__(
            shape=shape,
            friction=friction,
            restitution=restitution,
            density=density,
            rolling_resistance=rolling_resistance,
            surface_velocity=surface_velocity,
            layer=layer,
            mask=mask,
            owner=owner,
            enabled=enabled,
            friction_mix=friction_mix,
            restitution_mix=restitution_mix,
            ray_mesh=ray_mesh,
            material=material,
            impact_speed=impact_speed,
            one_way=one_way,
            scale=scale,
        )

    def set_heights(self, x: int, z: int, block: ArrayLike) -> None:
        """Write `block[i][j]`, or one number, to a height field's `heights[x + i][z + j]`. What it buries is lifted."""
        host = self._live_host()
        host.reshaping.set_heights(host, self._slot, x, z, block)

    def set_holes(self, x: int, z: int, block: ArrayLike) -> None:
        """Write `block[i][j]`, or one flag, to a height field's `holes[x + i][z + j]`."""
        host = self._live_host()
        host.reshaping.set_holes(host, self._slot, x, z, block)

    def set_material_indices(self, x: int, z: int, block: ArrayLike) -> None:
        """Write `block[i][j]`, or one index, to a height field's `material_indices[x + i][z + j]`."""
        host = self._live_host()
        host.reshaping.set_material_indices(host, self._slot, x, z, block)

    def add_children(self, children: Sequence[Child | Shape | Mapping[str, Any]] | Child) -> list[int]:
        """Add parts to a compound, and return their numbers: the lowest that are free. The others keep theirs."""
        host = self._live_host()
        numbers: list[int] = host.reshaping.add_children(host, self._slot, children)
        return numbers

    def remove_children(self, parts: int | Collection[int]) -> list[Child]:
        """Remove parts from a compound by their numbers, and return them. Each leaves `None` in `shape.children`."""
        host = self._live_host()
        removed: list[Child] = host.reshaping.remove_children(host, self._slot, parts)
        return removed

    @classmethod
    def _check_entity(cls, host: Host, slot: int, proposed: Encoded) -> None:
        scale = proposed.get(cls, {}).get("scale")
        check_scale(host, slot, proposed, _SCALE.get(host.state.colliders, slot) if scale is None else scale)

    @classmethod
    def _finish_row(cls, host: Host, row: bytearray) -> None:
        if (scale := _SCALE._unpack(row, _SCALE._offset)) != UNSCALED:
            shape, ray_mesh = _SHAPES._unpack(row, _SHAPES._offset)
            ray_mesh = ray_mesh and host.library.rescaled(ray_mesh - 1, scale) + 1
            _SHAPES._pack(row, _SHAPES._offset, host.library.rescaled(shape, scale), ray_mesh)

    @classmethod
    def _changed(cls, host: Host, slots: Slots) -> None:
        unscaled = type(slots) is int and _SCALE.get(host.state.colliders, slots) == UNSCALED
        if host.state.geometry.scalings.count or not unscaled:
            apply_scale(host, slots)

    @classmethod
    def _restored(cls, host: Host) -> None:
        if host.state.geometry.scalings.count:
            apply_scale(host, cls._holders(host))


Collider._inert = tuple(Collider._fields.keys() - {"shape", "ray_mesh", "scale"})


def proposed_kinds(host: Host, slot: int, proposed: Encoded) -> Any:
    """The kind of the shape that an entity would have, or of each of a batch. Empty without a collider."""
    shape = Collider._proposed(host, slot, proposed, "shape")
    return host.state.geometry.shapes.get("kind", [] if shape is None else shape)


def check_may_be_dynamic(kinds: Any, slot: int) -> None:
    found = kinds.ravel().tolist()
    for kind, cause in _NEVER_DYNAMIC.items():
        if kind in found:
            raise BadValueError(cause, *(() if slot else ("collider", "shape")))
