"""The tree of links and joints that a file describes, in metres. The defaults are those of urdfdom."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ecs_physics.io.importers.faults import blaming
from ecs_physics.io.importers.solids import SAME, Matrix, Points, matrix_of
from ecs_physics.io.importers.urdf.elements import Element
from ecs_physics.validation import checks
from ecs_physics.validation.checks import show, suggestion

ONE_AXIS = ("revolute", "continuous", "prismatic")
_TYPES = (*ONE_AXIS, "fixed", "floating", "planar", "spherical")  # the last is Bullet's


class Placement(NamedTuple):
    position: Points = checks.frozen(np.zeros(3))
    rotation: Matrix = SAME

    def __matmul__(self, inner: "Placement") -> "Placement":
        return Placement(self.position + self.rotation @ inner.position, self.rotation @ inner.rotation)

    def inverse(self) -> "Placement":
        return Placement(-self.rotation.T @ self.position, self.rotation.T)


@dataclass(eq=False)
class Link:
    element: Element
    name: str
    joint: "Joint | None" = None  # to its parent
    children: list["Link"] = field(default_factory=list)

    @property
    def is_world(self) -> bool:
        return self.name == "world" and self.joint is None


@dataclass(eq=False)
class Joint:
    element: Element
    name: str
    type: str
    parent: Link
    child: Link
    origin: Placement
    axis: Points
    unit: float  # of its coordinate: metres for each unit of the file, or 1 for an angle
    low: float = -math.inf
    high: float = math.inf

    def moved(self, coordinate: float) -> Placement:
        """The child in the parent's space."""
        if self.type == "prismatic":
            return self.origin @ Placement(self.axis * coordinate)
        turn = matrix_of([*(self.axis * math.sin(coordinate / 2)), math.cos(coordinate / 2)])
        return self.origin @ Placement(rotation=turn)


class Robot(NamedTuple):
    links: list[Link]  # each after its parent
    joints: dict[str, Joint]


def origin_of(holder: Element, scale: float) -> Placement:
    origin = holder.optional("origin")
    if "quat_xyzw" in origin.attributes and "rpy" in origin.attributes:
        raise origin.error("give either 'rpy' or 'quat_xyzw'")
    with blaming(origin.error):
        if "quat_xyzw" in origin.attributes:
            rotation = checks.ROTATION.check(origin.numbers("quat_xyzw", 4), "quat_xyzw")
        else:  # roll, pitch and yaw are about the fixed X, Y and Z
            angles = np.degrees(np.fmod(origin.numbers("rpy", 3, "0 0 0"), math.tau))
            rotation = checks.ROTATION.check({"euler_degrees": angles.tolist()}, "rpy")
        position = checks.OFFSET.check(origin.numbers("xyz", 3, "0 0 0") * scale, "xyz")
    return Placement(np.array(position), matrix_of(rotation))


def _by_name(elements: list[Element]) -> dict[str, Element]:
    named: dict[str, Element] = {}
    for element in elements:
        if not (name := element.text("name")):
            raise element.error("'name' is empty")
        if (first := named.setdefault(name, element)) is not element:
            raise element.error(f"the {element.tag} on line {first.line} has that name already")
    return named


def _end(element: Element, links: dict[str, Link]) -> Link:
    if (name := element.text("link")) not in links:
        raise element.error(f"no link is named {show(name)}{suggestion(name, links)}")
    return links[name]


def _read_joint(name: str, element: Element, links: dict[str, Link], scale: float) -> Joint:
    if (kind := element.text("type")) not in _TYPES:
        raise element.error(f"unknown type {show(kind)}{suggestion(kind, _TYPES)}")
    parent, child = _end(element.one("parent"), links), _end(element.one("child"), links)
    if child.joint:
        other = f"{child.joint.element} on line {child.joint.element.line}"
        raise element.error(f"{show(child.name)} is the child of {other} already; a URDF is a tree")
    axis, direction = element.optional("axis"), SAME[0]
    if kind in (*ONE_AXIS, "planar"):
        direction = axis.numbers("xyz", 3, "1 0 0")
        if (length := np.linalg.norm(direction)) < checks.SHORTEST_DIRECTION:
            raise axis.error("'xyz' cannot be zero")
        direction = direction / length
    else:  # exporters write one, and it means nothing
        axis.pass_over()
    unit = scale if kind == "prismatic" else 1.0
    joint = Joint(element, name, kind, parent, child, origin_of(element, scale), direction, unit)
    if kind in ("revolute", "prismatic") and {"lower", "upper"} & (limit := element.one("limit")).attributes.keys():
        low, high = (limit.number(key, "0", endless=True) for key in ("lower", "upper"))
        if low > high:
            raise limit.error(f"'lower' ({low:g}) is above 'upper' ({high:g}); for no limits, leave both out")
        joint.low, joint.high = low * unit, high * unit
    child.joint = joint
    parent.children.append(child)
    return joint


def read_robot(root: Element, scale: float) -> Robot:
    if root.tag != "robot":
        raise root.error("the outermost element of a URDF is <robot>")
    if not (version := root.text("version", "1.0")).startswith("1"):
        raise root.error(f"version {show(version)} is not known; 1.0 to 1.2 are")
    links = {name: Link(element, name) for name, element in _by_name(root.all("link")).items()}
    if not links:
        raise root.error("<link> is missing")
    joints = {name: _read_joint(name, each, links, scale) for name, each in _by_name(root.all("joint")).items()}
    ordered = [link for link in links.values() if not link.joint]
    if len(ordered) > 1:
        raise ordered[1].element.error(f"no joint has it as its child, and {show(ordered[0].name)} is the root already")
    for link in ordered:
        ordered += link.children
    if len(ordered) < len(links):
        seen = set(ordered)
        joint = next(joint for joint in joints.values() if joint.child not in seen)
        while joint.parent.joint and joint.child not in seen:  # up to the loop itself
            seen.add(joint.child)
            joint = joint.parent.joint
        raise joint.element.error(f"it makes {show(joint.child.name)} its own ancestor; a URDF is a tree")
    return Robot(ordered, joints)
