"""The motions of glTF's two physics extensions, as components."""

from typing import Any

import numpy as np

from ecs_physics.components.rigid_body import RigidBody
from ecs_physics.dynamics.joint_parts import AXES
from ecs_physics.io.importers.building import Entry, Level
from ecs_physics.io.importers.gltf.extensions import KHR, OMI
from ecs_physics.io.importers.gltf.objects import NUMBER, SIZE, Item
from ecs_physics.io.importers.solids import Matrix, matrix_of
from ecs_physics.validation import checks

_OMI_TYPES = checks.Choice("static", "kinematic", "dynamic")
_MOMENTS = checks.Vector(0, 1e18)
_NONE = (0.0, 0.0, 0.0)
_AS_IF_INFINITE = 1e6  # times the largest finite moment


def motion_components(level: Level, motion: Item, dialect: str, name: str, rotation: Matrix, stretch: Matrix) -> Entry:
    """`rotation` and `stretch` are the node's in the world."""
    kind = motion.get("type", _OMI_TYPES, "dynamic") if dialect == OMI else "dynamic"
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
    elif moments.any():
        level.ignore("inertia that is given for only some axes", name)
    RigidBody(**body)
    mirror = np.where(np.diag(stretch) < 0, -1.0, 1.0)  # a spin is mirrored on the other two axes
    along, about = (rotation * mirror, rotation * mirror * mirror.prod()) if dialect == KHR else (level.turn,) * 2
    rates = {"linear": along @ linear * level.scale, "angular": about @ angular}
    velocity = {key: list(checks.RATE.check(rate, key)) for key, rate in rates.items() if rate.any()}
    return {"rigid_body": body} | ({"velocity": velocity} if velocity else {})
