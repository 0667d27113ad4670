"""A humanoid of eleven bodies and ten joints, as the entities of a scene."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ecs_physics.geometry.shapes.library import to_pose
from ecs_physics.io.scene.skeletons import Bone, limb_inertia, skeleton_entities
from ecs_physics.kernel.maths import (
    X_AXIS,
    Y_AXIS,
    Pose,
    Vec3,
    arc,
    attach,
    compose,
    cross,
    length,
    place,
    rotate,
    squared,
    unit,
)
from ecs_physics.kernel.values import flatten
from ecs_physics.tuning import EARTH_GRAVITY
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadValueError, InputError

RAGDOLL_RULES = {"height": checks.Number(0.01, 1000), "mass": checks.Number(1e-6, 1e9), "stiffness": checks.AMOUNT}
_DEFAULTS = {"height": 1.8, "mass": 70.0, "stiffness": 1.0}
_FRICTION = 0.002  # in its joints, as a share of its weight times its height

# For a figure 1 high that faces +Z: the ends of each capsule's core, its radius and its share of the mass.
_BODIES = {
    "pelvis": ((-0.03, 0.54, 0), (0.03, 0.54, 0), 0.065, 0.2),
    "chest": ((0, 0.68, 0), (0, 0.77, 0), 0.078, 0.3),
    "head": ((0, 0.925, 0), (0, 0.94, 0), 0.06, 0.08),
    "upper_arm": ((0.118, 0.8, 0), (0.127, 0.67, 0), 0.028, 0.03),
    "forearm": ((0.13, 0.61, 0), (0.14, 0.45, 0), 0.025, 0.025),
    "thigh": ((0.055, 0.46, 0), (0.055, 0.31, 0), 0.042, 0.1),
    "shin": ((0.055, 0.24, 0), (0.055, 0.035, 0), 0.035, 0.055),
}
# Each joint's bodies, anchor and axis; then a cone's half angle or None for a hinge, and the limits about the axis.
_JOINTS = {
    "waist": ("pelvis", "chest", (0, 0.61, 0), Y_AXIS, 0.6, (-0.5, 0.5)),
    "neck": ("chest", "head", (0, 0.86, 0), Y_AXIS, 0.7, (-0.9, 0.9)),
    "shoulder": ("chest", "upper_arm", (0.118, 0.81, 0), -Y_AXIS, 1.9, (-0.8, 0.8)),
    "elbow": ("upper_arm", "forearm", (0.129, 0.64, 0), -X_AXIS, None, (0.0, 2.4)),
    "hip": ("pelvis", "thigh", (0.055, 0.5, 0), -Y_AXIS, 1.1, (-0.4, 0.4)),
    "knee": ("thigh", "shin", (0.055, 0.275, 0), X_AXIS, None, (0.0, 2.3)),
}
RAGDOLL_SIZE = 21
"""Its bodies and joints."""
_AT_ORIGIN = to_pose((0, 0, 0), (0, 0, 0, 1))
_TRUNK = ("pelvis", "chest", "head", "waist", "neck")


class _Figure(dict[str, Any]):
    """The scene that `ragdoll` makes, which remembers its options."""

    options: dict[str, float]


def ragdoll(
    height: float = 1.8,
    mass: float = 70.0,
    stiffness: float = 1.0,
    *,
    bones: Sequence[Bone | Mapping[str, Any]] | None = None,
) -> dict[str, Any]:
    """A scene of one ragdoll that stands at the origin and faces +Z, for `World.spawn_scene`.

    It stands against the gravity of the world that it is spawned in, unless the scene has been changed.
    `height` is in metres and `mass` in kg. `stiffness` scales the friction in its joints.
    With `bones` it is that skeleton instead, where and as large as they say.
    """
    options = parse_ragdoll({"height": height, "mass": mass, "stiffness": stiffness})
    if bones is not None:
        if height != _DEFAULTS["height"]:
            raise BadValueError("does not go with `bones`, which give the size", "height").inside(subject="ragdoll")
        try:
            return {"entities": skeleton_entities(bones, options["mass"], _FRICTION * options["stiffness"])}
        except InputError as error:
            raise error.inside("bones", subject="ragdoll") from None
    figure = _Figure(entities=list(ragdoll_entities(options, "", _AT_ORIGIN)))
    figure.options = options
    return figure


def stood_against(gravity: Vec3, pose: Pose) -> Pose:
    """A figure that has only a heading is turned so that its Y axis is up. Any other was turned on purpose."""
    up = unit(-gravity, Y_AXIS)
    if squared(cross(Y_AXIS, up)) < 1e-10 or squared(rotate(pose.rotation, up) - up) > 1e-10:
        return pose
    return Pose(pose.position, compose(pose.rotation, arc(Y_AXIS, up)))


def entities_under(gravity: Vec3, document: Mapping[str, Any]) -> Any:
    """A scene's entities. Those of an untouched `ragdoll()` are made anew if they would not stand."""
    entities, pose = document["entities"], stood_against(gravity, _AT_ORIGIN)
    if not isinstance(document, _Figure) or pose is _AT_ORIGIN:
        return entities
    is_untouched = repr(entities) == repr(list(ragdoll_entities(document.options, "", _AT_ORIGIN)))
    return list(ragdoll_entities(document.options, "", pose)) if is_untouched else entities


def parse_ragdoll(given: Any) -> dict[str, float]:
    checks.check_keys(given, RAGDOLL_RULES)
    return _DEFAULTS | {name: RAGDOLL_RULES[name].check(value, name) for name, value in given.items()}


def _sides(name: str) -> list[tuple[str, float]]:
    return [("", 1.0)] if name in _TRUNK else [("left_", 1.0), ("right_", -1.0)]


def ragdoll_entities(options: Mapping[str, float], prefix: str, pose: Pose) -> Iterator[dict[str, Any]]:
    height, mass = options["height"], options["mass"]

    def scaled(point: tuple[float, ...], mirror: float) -> Vec3:
        return Vec3(point[0] * mirror, point[1], point[2]) * height

    for name, (start, end, radius, share) in _BODIES.items():
        for side, mirror in _sides(name):
            low, high = sorted((scaled(start, mirror), scaled(end, mirror)), key=lambda point: point.y)
            core = length(high - low)
            placed = flatten(attach(pose, Pose((low + high) / 2, arc(Y_AXIS, (high - low) / core))))
            shape = {"type": "capsule", "radius": radius * height, "height": core + 2 * radius * height}
            inertia = limb_inertia(share * mass, radius * height, core)
            yield {
                "name": prefix + side + name,
                "transform": {"position": placed[:3], "rotation": placed[3:]},
                "rigid_body": {"mass": share * mass, "inertia": [inertia] * 3},
                "collider": {"shape": shape, "rolling_resistance": 0.1},
            }
    friction = _FRICTION * options["stiffness"] * mass * EARTH_GRAVITY * height
    for name, (a, b, anchor, axis, cone, limits) in _JOINTS.items():
        for side, mirror in _sides(name):
            joint = {
                "type": "hinge" if cone is None else "cone_twist",
                "a": prefix + (a if a in _TRUNK else side + a),
                "b": prefix + side + b,
                "anchor": flatten(place(pose, scaled(anchor, mirror))),
                "axis": flatten(rotate(pose.rotation, axis)),
                "limits": limits,
                "friction": friction,
            }
            yield {"name": prefix + side + name, "joint": joint | ({} if cone is None else {"swing_limit": cone})}
