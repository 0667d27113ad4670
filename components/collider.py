"""The `Collider` component: a shape, its surface, and whom it meets."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.component import COLLIDER, Array, ChoiceField, Component, Field, Host
from ecs_physics.ecs.references import Reference
from ecs_physics.geometry.shapes.descriptions import Shape, ShapeRule, Surface, parse_shape, resolved, to_json
from ecs_physics.kernel.maths import Vec3
from ecs_physics.kernel.tables import Long, Row
from ecs_physics.validation import checks
from ecs_physics.validation.checks import AMOUNT, FLAG, InputError, Number, UnknownNameError, VectorLike

ALL = 0xFFFFFFFF
"""The mask that holds every layer."""
MIXES = ("geometric_mean", "multiply", "max", "min", "average")
"""Where two colliders each ask for a mix, the later in this list wins, as in glTF."""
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


class _Shapes(ShapeRule):
    def parse(self, value: Any) -> Any:
        if not isinstance(value, list | tuple | np.ndarray):
            return parse_shape(value)
        return checks.frozen([ShapeRule().check(item, index) for index, item in enumerate(value)], object)


class _ShapeField(Field[Shape]):
    def encode(self, host: Host, plain: Any) -> Any:
        if isinstance(plain, np.ndarray):
            return np.array(host.library.add_many(plain.tolist()), np.int32)
        return host.library.add(plain)

    def decode(self, host: Host, stored: Any) -> Any:
        return host.library.shapes[stored]

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        rows, places = np.unique(column, return_inverse=True)
        texts = (repr(to_json(host.library.shapes[row], embed=True)).encode() for row in rows)
        return np.array([hashlib.sha256(text).digest() for text in texts], "S32")[places]


class _SurfaceRule(ShapeRule):
    def parse(self, value: Any) -> Any:
        if not isinstance(resolved(shape := parse_shape(value)), Surface):
            raise checks.BadValueError(f"must be a mesh or a height field, not {checks.show(shape)}")
        return shape


class _RayMeshField(_ShapeField):
    def encode(self, host: Host, plain: Any) -> Any:
        return 0 if plain is None else host.library.add(plain) + 1

    def decode(self, host: Host, stored: Any) -> Any:
        return host.library.shapes[stored - 1] if stored else None

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([(column > 0).astype("S32"), super().for_hash(host, column[column > 0] - 1)])


class Bits(checks.Integer):
    def __init__(self) -> None:
        super().__init__(0, ALL)
        self.schema = {"anyOf": [self.schema, checks.list_schema(checks.NAME.schema)]}

    def parse(self, value: Any) -> Any:
        if isinstance(value, str):
            return (checks.NAME.parse(value),)
        if not isinstance(value, list | tuple | np.ndarray):
            return super().parse(value)
        if all(isinstance(item, str) for item in value):
            return tuple(map(checks.NAME.parse, value))
        return checks.frozen([checks.Integer(0, ALL).check(item, index) for index, item in enumerate(value)], np.int64)


def layer_bits(plain: Any, layers: Mapping[str, int]) -> Any:
    if not isinstance(plain, tuple):
        return plain
    for name in plain:
        if name not in layers:
            raise UnknownNameError(f"no layer is named {name!r}{checks.suggestion(name, layers)}")
    return sum({1 << layers[name] for name in plain})


class _BitsField(Field[Any]):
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


class Collider(Component):
    """Gives an entity a shape that others run into. Without a `RigidBody` or a team parent it is static."""

    __slots__ = ()
    _key = "collider"
    _bit = COLLIDER
    _row = ColliderRow
    _required = ("shape",)

    shape = _ShapeField(_Shapes(), None, "The shape, in the entity's own space.")
    ray_mesh = _RayMeshField(checks.Maybe(_SurfaceRule()), None, "A detailed mesh that rays hit in place of the shape.")
    friction = Field[float](AMOUNT, 0.6, "Coulomb's coefficient, for sticking and sliding alike.")
    restitution = Field[float](Number(0, 1), 0.0, "The share of its approach speed that a bounce returns.")
    density = Field[float](Number(1e-3, 1e9), 1000.0, "In kg/m³. It gives the mass, unless the rigid body sets one.")
    rolling_resistance = Field[float](AMOUNT, 0.0, "Torque against rolling, over normal force times radius.")
    surface_velocity = Field[Array](checks.RATE, (0.0, 0.0, 0.0), "A conveyor's speed in local space, in m/s.")
    layer = _BitsField(Bits(), 1, "The layers that it is on: 32 bits, or a list of names.")
    mask = _BitsField(Bits(), ALL, "The layers that push it: 32 bits, or a list of names.")
    owner = Reference("It meets neither this entity nor others with the same owner.", many=True)
    enabled = Field[bool](FLAG, True, "While false it meets nothing, but still gives the mass.")
    friction_mix = ChoiceField(
        (None, *MIXES), None, "How friction combines with another collider's. Unset: geometric mean."
    )
    restitution_mix = ChoiceField((None, *MIXES), None, "How restitution combines with another collider's. Unset: max.")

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
        )
