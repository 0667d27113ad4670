"""URDF's joints as ours: their fields, the mimics among them, and where each starts."""

import math
from typing import Any, NamedTuple

import numpy as np

from ecs_physics.io.importers.building import Level
from ecs_physics.io.importers.solids import SAME
from ecs_physics.io.importers.urdf.robot import ONE_AXIS, Joint, Placement
from ecs_physics.validation.checks import show, suggestion

_FAR = 1e6  # an end that a limit leaves open
_MOST_FORCE = 1e18
_TYPES = {"revolute": "hinge", "continuous": "hinge", "prismatic": "slider", "planar": "six_dof", "spherical": "ball"}


class Mimic(NamedTuple):
    """A coordinate that is `multiplier` times the leader's, plus `offset`."""

    leader: Joint
    multiplier: float
    offset: float


def axis_frame(joint: Joint) -> Placement:
    """In the child's space, with X along the axis."""
    side = np.cross(joint.axis, np.roll(SAME, -1, 0)[np.argmax(abs(joint.axis))])
    side /= np.linalg.norm(side)
    return Placement(rotation=np.column_stack([joint.axis, np.cross(side, joint.axis), side]))


def read_mimics(joints: dict[str, Joint]) -> dict[Joint, Mimic]:
    """By follower. One that follows nothing that moves is held by its limits instead."""
    mimics = {}
    for joint in joints.values():
        if joint.type not in ONE_AXIS or not (element := joint.element.maybe("mimic")):
            continue
        if (name := element.text("joint")) not in joints:
            raise element.error(f"no joint is named {show(name)}{suggestion(name, joints)}")
        if (leader := joints[name]).type not in (*ONE_AXIS, "fixed"):
            raise element.error(f"{show(name)} is {leader.type}, and so has no one coordinate to follow")
        multiplier = element.number("multiplier", "1") * joint.unit / leader.unit
        offset = element.number("offset", "0") * joint.unit
        if multiplier and leader.type != "fixed":
            mimics[joint] = Mimic(leader, multiplier, offset)
        else:
            joint.low = joint.high = offset
    return mimics


def _from_the_first(mimics: dict[Joint, Mimic]) -> dict[Joint, Mimic]:
    """The same, with each in terms of the joint at the head of its chain."""
    resolved: dict[Joint, Mimic] = {}
    for joint in mimics:
        chain: dict[Joint, Mimic] = {}
        while joint in mimics and joint not in resolved:
            if joint in chain:
                raise joint.element.one("mimic").error("the joint would follow itself")
            chain[joint] = mimics[joint]
            joint = mimics[joint].leader
        for follower, (leader, multiplier, offset) in reversed(chain.items()):
            above = resolved.get(leader, Mimic(leader, 1.0, 0.0))
            resolved[follower] = Mimic(above.leader, multiplier * above.multiplier, multiplier * above.offset + offset)
    return resolved


def starts_of(level: Level, joints: list[Joint], mimics: dict[Joint, Mimic]) -> dict[Joint, float]:
    """The coordinates nearest to 0 that the limits allow. A follower loses limits that would jam its leader."""
    ranges = {joint: (joint.low, joint.high) for joint in joints}
    followers = _from_the_first(mimics)
    for joint, (leader, multiplier, offset) in followers.items():
        if not 1 / _FAR <= abs(multiplier) <= _FAR:
            raise joint.element.one("mimic").error(
                f"the multiplier comes to {multiplier:g}; keep it within 1e-6 to 1e6"
            )
        low, high = sorted((end - offset) / multiplier for end in (joint.low, joint.high))
        low, high = max(low, ranges[leader][0]), min(high, ranges[leader][1])
        if low < high:
            ranges[leader] = low, high
        else:
            level.ignore("limits of mimic joints that leave their leaders no room", joint.name)
            joint.low, joint.high = -math.inf, math.inf
    starts = {joint: min(max(0.0, low), high) for joint, (low, high) in ranges.items()}
    starts |= {joint: each.multiplier * starts[each.leader] + each.offset for joint, each in followers.items()}
    for joint, start in starts.items():
        if not abs(start) <= _FAR:
            raise joint.element.error(f"it would start at {start:g}, and the limit is ±{_FAR:g}")
    return starts


def ratings_of(joint: Joint) -> dict[str, float]:
    """The `effort` and `velocity` that it states. One below 0, or endless, is no bound."""
    if joint.type not in ONE_AXIS:
        return {}
    limit = joint.element.optional("limit")
    effort, velocity = (limit.number(key, "-1", endless=True) for key in ("effort", "velocity"))
    ratings = {"effort": (effort, _MOST_FORCE), "velocity": (velocity * joint.unit, _FAR)}
    return {key: value for key, (value, most) in ratings.items() if 0 <= value <= most}


def motor_of(level: Level, joint: Joint, start: float) -> dict[str, Any]:
    ratings = ratings_of(joint)
    if ratings.get("effort") == 0:
        level.ignore("motors of joints whose effort is 0", joint.name)
        return {}
    if ratings.get("velocity") == 0:
        level.ignore("velocity limits of 0", joint.name)
    bounds = {"speed": ratings.get("velocity"), "max_force": ratings.get("effort")}
    return {"motor": {"target": start} | {key: value for key, value in bounds.items() if value}}


def fields_of(level: Level, joint: Joint) -> dict[str, Any]:
    """All but its bodies, its frames and its motor."""
    fields: dict[str, Any] = {"type": _TYPES.get(joint.type, "fixed")}
    if joint.type == "fixed":
        for tag in ("limit", "dynamics"):  # they have nothing to act on
            joint.element.optional(tag).pass_over()
        return fields
    dynamics = joint.element.optional("dynamics")
    amount = dynamics.number("friction", "0", least=0)
    friction = {"friction": amount} if amount else {}
    if damping := dynamics.number("damping", "0", least=0):
        if joint.type in ONE_AXIS:
            fields["damping"] = damping
        else:
            level.ignore("the damping of planar and spherical joints", joint.name)
    if joint.type == "planar":
        return fields | {"axes": {axis: dict(friction) for axis in ("y", "z", "rx")}}
    if joint.low > -_FAR or joint.high < _FAR:
        fields["limits"] = np.clip([joint.low, joint.high], -_FAR, _FAR).tolist()
    return fields | friction


def transmission_of(follower: Joint, mimic: Mimic) -> tuple[dict[str, Any], Joint, Joint]:
    """Its fields, and the joints whose children are its `a` and `b`.

    It keeps a + ratio b constant, and the mimic keeps follower - multiplier leader so. In a rack `a` is what turns.
    """
    slides = mimic.leader.type == "prismatic", follower.type == "prismatic"
    if slides == (True, False):
        return {"type": "rack", "ratio": -mimic.multiplier}, follower, mimic.leader
    return {"type": ("gear", "rack", "coupler")[sum(slides)], "ratio": -1 / mimic.multiplier}, mimic.leader, follower
