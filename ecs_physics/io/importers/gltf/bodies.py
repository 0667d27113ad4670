"""The motions, materials and collision filters of glTF's two physics extensions, as components."""

from typing import Any

import numpy as np

from ecs_physics.components.collider import ALL, Collider
from ecs_physics.components.rigid_body import RigidBody
from ecs_physics.dynamics.joint_parts import AXES
from ecs_physics.io.importers.building import Entry, Level
from ecs_physics.io.importers.gltf.objects import NUMBER, SIZE, Item
from ecs_physics.io.importers.gltf.shapes import KHR, OMI
from ecs_physics.io.importers.solids import Matrix, matrix_of
from ecs_physics.validation import checks

_MIXES = {"average": "average", "minimum": "min", "maximum": "max", "multiply": "multiply"}
_OMI_TYPES = checks.Choice("static", "kinematic", "dynamic")
_MOMENTS = checks.Vector(0, 1e18)
_NONE = (0.0, 0.0, 0.0)
_AS_IF_INFINITE = 1e6  # times the largest finite moment
_FILTER_KEYS = ("collisionSystems", "collideWithSystems", "notCollideWithSystems")
_Filter = tuple[frozenset[str] | None, ...]


def motion_components(level: Level, motion: Item, dialect: str, rotation: Matrix, stretch: Matrix) -> Entry:
    """`rotation` and `stretch` are the node's in the world."""
    kind = motion.get("type", _OMI_TYPES) if dialect == OMI else "dynamic"
    if kind == "static":
        return {}
    mass = motion.get("mass", SIZE, None)
    moments = np.array(motion.get("inertiaDiagonal", _MOMENTS, _NONE))
    linear, angular = (np.array(motion.get(key, checks.RATE, _NONE)) for key in ("linearVelocity", "angularVelocity"))
    body: dict[str, Any] = {"mass": mass} if mass else {"mass": 1.0} if dialect == OMI else {}
    if kind == "kinematic" or motion.get("isKinematic", checks.FLAG, False):
        body["kinematic"] = True
    if "centerOfMass" in motion or dialect == OMI:
        body["center_of_mass"] = (stretch @ motion.get("centerOfMass", checks.OFFSET, _NONE) + 0.0).tolist()
    if "gravityFactor" in motion:
        body["gravity_scale"] = motion.get("gravityFactor", NUMBER)
    if dialect == KHR:  # in which 0 means infinite
        if mass == 0:
            body |= {"lock": list(AXES[:3])} if moments.any() else {"kinematic": True}
        if "inertiaDiagonal" in motion:
            moments = np.where(moments > 0, moments, _AS_IF_INFINITE * (moments.max() or 1e6 * (mass or 1.0)))
    if moments.all():
        axes = matrix_of(motion.get("inertiaOrientation", checks.ROTATION, (0.0, 0.0, 0.0, 1.0)))
        inertia = axes * moments @ axes.T * level.scale**2
        body["inertia"] = ((inertia + inertia.T) / 2).tolist()
    RigidBody(**body)
    axes = rotation if dialect == KHR else level.turn
    rates = {"linear": axes @ linear * level.scale, "angular": axes @ angular}
    velocity = {key: list(checks.RATE.check(rate, key)) for key, rate in rates.items() if rate.any()}
    return {"rigid_body": body} | ({"velocity": velocity} if velocity else {})


def material_fields(level: Level, material: Item | None) -> dict[str, Any]:
    if material is None:
        return {}
    friction = material.get("dynamicFriction", Collider.friction.rule, 0.6)
    if material.get("staticFriction", SIZE, 0.6) != friction:
        level.ignore("static friction that differs from the dynamic", f"material {material.path[-1]}")
    fields = {"friction": friction, "restitution": min(material.get("restitution", SIZE, 0.0), 1.0)}
    for key in ("friction", "restitution"):
        if f"{key}Combine" in material:
            fields[f"{key}_mix"] = _MIXES[material.get(f"{key}Combine", checks.Choice(*_MIXES))]
    return fields


def _allows(own: _Filter, other: _Filter) -> bool:
    (_, wanted, refused), systems = own, other[0] or frozenset()
    return (wanted is None or bool(wanted & systems)) and not (refused and refused & systems)


class Filters:
    """Two colliders touch only if both filters allow it, so each filter gets a layer and the masks are mutual.

    Layers are given out from the top, away from those that a game names. A collider with no filter touches all.
    """

    def __init__(self) -> None:
        self._users: dict[_Filter, list[dict[str, Any]]] = {}

    def enrol(self, item: Item | None, collider: dict[str, Any]) -> None:
        if item is not None:
            rules = tuple(frozenset(item.values(key, checks.TEXT)) if key in item else None for key in _FILTER_KEYS)
            self._users.setdefault(rules, []).append(collider)
            if len(self._users) > 31:
                raise item.error("a file may use at most 31 different collision filters")

    def assign(self) -> None:
        """A filter that rules nothing out needs no layer, and so meets a game's bodies whatever their masks."""
        layers = {rules: 1 << 31 - index for index, rules in enumerate(self._users)}
        for rules, colliders in self._users.items():
            if barred := sum(layers[each] for each in layers if not (_allows(rules, each) and _allows(each, rules))):
                for collider in colliders:
                    collider |= {"layer": layers[rules], "mask": ALL & ~barred}
