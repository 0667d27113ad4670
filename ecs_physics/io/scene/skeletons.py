"""A ragdoll from the user's own bones, as the entities of a scene."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from ecs_physics.dynamics.joint_parts import AXES, LIMITS
from ecs_physics.geometry.shapes.library import to_pose
from ecs_physics.kernel.arrays import dots, lengths
from ecs_physics.kernel.maths import X_AXIS, Y_AXIS, Pose, Quat, Vec3, arc, length, relative
from ecs_physics.kernel.values import flatten
from ecs_physics.tuning import EARTH_GRAVITY
from ecs_physics.validation import checks
from ecs_physics.validation.checks import Array, BadValueError, Maybe, Number, VectorLike, suggestion
from ecs_physics.validation.values import ValidatedValue, ValueRule

_MOST_BONES = 1000
_SLENDERNESS = 0.15  # a bone's usual radius, as a share of its length
_USUAL_TWIST = (-0.5, 0.5)
_CLEARANCE = 1.1  # bones that are nearer than this many times their radii would rub at the least movement


@dataclass(frozen=True)
class Bone(ValidatedValue):
    """One bone of `ragdoll(bones=...)`: a capsule from `head` to `tail`, in metres, in the model's pose of rest.

    Its body stands at `head` with the bone's own `rotation`, so its transform is the bone's. It turns on its `parent`
    at `head`: within `swing_limit` of its line, with `limits` on its twist; or about `axis` alone, within `limits`.
    """

    name: Annotated[str, checks.NAME]
    head: Annotated[VectorLike, checks.OFFSET]
    tail: Annotated[VectorLike, checks.OFFSET]
    parent: Annotated[str | None, Maybe(checks.NAME)] = None
    radius: Annotated[float | None, Maybe(checks.LENGTH)] = None
    mass: Annotated[float | None, Maybe(Number(1e-6, 1e9))] = None
    rotation: Annotated[VectorLike, checks.ROTATION] = (0.0, 0.0, 0.0, 1.0)
    axis: Annotated[VectorLike | None, Maybe(checks.Direction(3, "axis"))] = None
    swing_limit: Annotated[float | None, Maybe(Number(0, math.pi))] = None
    limits: Annotated[VectorLike | None, LIMITS] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if math.dist(self.head, self.tail) < 10 * checks.LENGTH.low:
            raise BadValueError("must not be at the head", "tail").inside(subject="Bone")
        if self.axis is not None and self.swing_limit is not None:
            raise BadValueError("does not go with `axis`, which makes a hinge", "swing_limit").inside(subject="Bone")


_BONE = ValueRule("a bone", Bone)


def _parents(bones: Sequence[Bone]) -> list[int]:
    """By number, with -1 for the root."""
    numbers: dict[str, int] = {}
    for number, bone in enumerate(bones):
        if numbers.setdefault(bone.name, number) != number:
            raise BadValueError(f"another bone is named {bone.name!r}", number, "name")
    for number, bone in enumerate(bones):
        if bone.parent is not None and bone.parent not in numbers:
            raise BadValueError(f"no bone is named {bone.parent!r}{suggestion(bone.parent, numbers)}", number, "parent")
    parents = [-1 if bone.parent is None else numbers[bone.parent] for bone in bones]
    if parents.count(-1) != 1:
        raise BadValueError(f"must have one root, a bone without a parent, not {parents.count(-1)}")
    return parents


def _masses(bones: Sequence[Bone], volumes: Array, total: float) -> Array:
    """Those without one share what the others leave, by volume."""
    masses = np.array([bone.mass for bone in bones], float)
    unset = np.isnan(masses)
    if unset.any():
        if (left := total - masses[~unset].sum()) <= 0:
            raise BadValueError(f"those with a mass leave nothing of the whole {total:g} kg for the others")
        masses[unset] = volumes[unset] * (left / volumes[unset].sum())
    return masses


def _carried(parents: list[int], masses: Array) -> Array:
    """The mass of each bone with all beyond it."""
    carried = np.zeros(len(parents))
    for number, mass in enumerate(masses):
        above = number
        for _ in parents:
            carried[above] += mass
            if (above := parents[above]) < 0:
                break
        else:
            raise BadValueError("leads round in a circle, and never to the root", number, "parent")
    return carried


def _distances(middles: Array, ways: Array, halves: Array) -> Array:
    """Between each two segments, by taking the nearest point of each in turn."""
    point = np.broadcast_to(middles, (len(middles), *middles.shape))
    for _ in range(17):
        other = point.swapaxes(0, 1)
        along = np.clip(dots(other - middles, ways), -halves, halves)
        point = middles + ways * along[..., None]
    return lengths(point - other)


def _body(bone: Bone, radius: float, half: float, mass: float) -> dict[str, Any]:
    head, tail = Vec3(*bone.head), Vec3(*bone.tail)
    way = (tail - head) / length(tail - head)
    turn = arc(Y_AXIS, way) if way.y > -1 + 1e-9 else Quat(X_AXIS, 0.0)
    placed = flatten(relative(to_pose(bone.head, bone.rotation), Pose((head + tail) / 2, turn)))
    capsule = {"type": "capsule", "radius": radius, "height": 2 * (half + radius)}
    child = {"shape": capsule, "position": placed[:3], "rotation": placed[3:]}
    return {
        "name": bone.name,
        "transform": {"position": bone.head, "rotation": bone.rotation},
        "rigid_body": {"mass": mass, "inertia": [limb_inertia(mass, radius, 2 * half)] * 3},
        "collider": {"shape": {"type": "compound", "children": [child]}, "rolling_resistance": 0.1},
    }


def limb_inertia(mass: float, radius: float, core: float) -> float:
    """As hard to twist as to swing, since a joint's limits are only as firm as its bodies are heavy."""
    return mass * (0.4 * radius**2 + (core + radius) ** 2 / 12)


def _joint(bone: Bone, way: list[float], friction: float) -> dict[str, Any]:
    joint: dict[str, Any] = {"a": bone.parent, "b": bone.name, "anchor": bone.head, "friction": friction}
    if bone.axis is None:
        joint |= {"type": "cone_twist", "axis": way, "swing_limit": bone.swing_limit}
        joint["limits"] = _USUAL_TWIST if bone.limits is None else bone.limits
    else:
        joint |= {"type": "hinge", "axis": bone.axis, "limits": bone.limits}
    return {"name": f"{bone.name}.joint", "joint": {key: value for key, value in joint.items() if value is not None}}


def skeleton_entities(given: Any, mass: float, friction: float) -> list[dict[str, Any]]:
    """The bodies, in the order of the bones, and then the joints. `friction` is a share of weight times height."""
    bones = [_BONE.check(bone, number) for number, bone in enumerate(checks.check_list(given))]
    if len(bones) > _MOST_BONES:
        raise BadValueError(f"must be at most {_MOST_BONES}, not {len(bones)}")
    parents = _parents(bones)
    heads, tails = np.array([bone.head for bone in bones]), np.array([bone.tail for bone in bones])
    spans = lengths(tails - heads)
    ways = (tails - heads) / spans[:, None]
    radii = np.array([bone.radius or _SLENDERNESS * each for bone, each in zip(bones, spans, strict=True)])
    halves = np.maximum(spans / 2 - radii, 0)
    masses = _masses(bones, radii * radii * (2 * halves + 4 / 3 * radii), mass)
    # A finger must not be as stiff as a hip.
    borne = np.minimum(10 * _carried(parents, masses), masses.sum())
    frictions = friction * EARTH_GRAVITY * np.ptp(np.concatenate([heads, tails]), axis=0).max() * borne
    entities = [_body(*each) for each in zip(bones, radii.tolist(), halves.tolist(), masses.tolist(), strict=True)]
    entities += [_joint(*each) for each in zip(bones, ways.tolist(), frictions.tolist(), strict=True) if each[0].parent]
    near = _distances((heads + tails) / 2, ways, halves) < _CLEARANCE * (radii + radii[:, None])
    for a, b in np.argwhere(np.triu(near, 1)).tolist():
        if parents[a] != b and parents[b] != a:  # a joint that holds nothing keeps them from colliding
            free = {"type": "six_dof", "a": bones[a].name, "b": bones[b].name, "axes": {axis: {} for axis in AXES}}
            entities.append({"joint": free})
    return entities
