"""Which links become rigid bodies, and with what mass.

URDF lets a link have no mass or no inertia, and a rigid body needs both. A link that is welded to one that has them
is carried by it. The others get stand-ins.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ecs_physics.components.collider import Collider
from ecs_physics.components.rigid_body import RigidBody
from ecs_physics.geometry.shapes.baked import Geometry
from ecs_physics.geometry.shapes.descriptions import Shape
from ecs_physics.geometry.shapes.library import ShapeLibrary
from ecs_physics.io.importers.building import Level
from ecs_physics.io.importers.faults import blaming
from ecs_physics.io.importers.solids import SAME, Matrix, Points
from ecs_physics.io.importers.urdf.robot import Link, Placement, origin_of
from ecs_physics.kernel.maths import Vec3
from ecs_physics.kernel.values import flatten

SLIGHT = 1e-3
"""A share of a mass or a moment that hardly changes the motion."""
_ROUNDING = 1e-9  # of the largest moment
_LEAST_MASS, _LEAST_MOMENT = 1e-12, 1e-20  # anything less is a way to write 0
_POINT_RADIUS = 1e-3  # m; the radius of gyration of a point mass
_KEYS = (("ixx", "ixy", "ixz"), ("ixy", "iyy", "iyz"), ("ixz", "iyz", "izz"))


class Mass(NamedTuple):
    mass: float = 0.0
    centre: Points = Placement().position
    inertia: Matrix = 0 * SAME  # about the centre

    def placed(self, placement: Placement) -> "Mass":
        turn = placement.rotation
        return Mass(self.mass, placement.position + turn @ self.centre, turn @ self.inertia @ turn.T)

    @property
    def is_whole(self) -> bool:
        """Whether a rigid body can have it."""
        least, _, most = np.linalg.eigvalsh(self.inertia)
        return bool(self.mass and least > max(_ROUNDING * most, _LEAST_MOMENT))

    def fields(self) -> dict[str, Any]:
        inertia = (self.inertia + self.inertia.T) / 2 + 0.0
        body: dict[str, Any] = {"mass": self.mass, "center_of_mass": (self.centre + 0.0).tolist()}
        RigidBody(**(body := body | {"inertia": inertia.tolist()}))
        return body


def total(masses: list[Mass]) -> Mass:
    """By the theorem of parallel axes."""
    if len(masses := [each for each in masses if each.mass]) < 2:
        return masses[0] if masses else Mass()
    mass = sum(each.mass for each in masses)
    centre = np.sum([each.mass * each.centre for each in masses], axis=0) / mass
    arms = [(each, each.centre - centre) for each in masses]
    inertias = [each.inertia + each.mass * (arm @ arm * SAME - np.outer(arm, arm)) for each, arm in arms]
    return Mass(mass, centre, np.sum(inertias, axis=0))


def stated_mass(level: Level, link: Link) -> Mass:
    """In the link's space."""
    if not (inertial := link.element.maybe("inertial")):
        return Mass()
    mass = inertial.one("mass").number("value", least=0)
    if mass < _LEAST_MASS:
        inertial.pass_over()
        return Mass()
    element = inertial.one("inertia")
    entries = np.array([[element.number(key, None if key[1] == key[2] else "0") for key in row] for row in _KEYS])
    for axis, moment in enumerate(entries.diagonal()):
        if moment < -_ROUNDING * max(entries.max(), mass * _POINT_RADIUS**2):
            raise element.error(f"{_KEYS[axis][axis]!r} cannot be below 0, and is {moment:g}")
    moments, axes = np.linalg.eigh(inertia := entries * level.scale**2)
    if moments[0] < -_ROUNDING * moments[2]:
        level.ignore("principal moments below 0, which no body has", link.name)
        inertia = axes * np.maximum(moments, 0) @ axes.T
    return Mass(mass, inertia=inertia).placed(origin_of(inertial, level.scale))


def _solid(shape: Shape) -> Mass:
    geometry = Geometry.allocate()
    row = geometry.shapes[ShapeLibrary(geometry).add(shape)]
    mass = row.volume * Collider.density.default
    inertia = [flatten(row.inertia @ Vec3(*axis)) for axis in SAME.tolist()]
    return Mass(mass, np.array(flatten(row.centroid)), mass * np.array(inertia))


@dataclass(eq=False)
class Weld:
    """Links with only fixed joints between them, each after its parent."""

    parent: "Weld | None"
    links: list[Link] = field(default_factory=list)
    is_static: bool = False

    def carriers(self, masses: dict[Link, Mass]) -> dict[Link, Link]:
        """For each link, the one whose entity has its mass, its shapes and its joints."""
        if self.is_static:
            return {link: link for link in self.links}
        heaviest = max(self.links, key=lambda link: (masses[link].mass, bool(link.element.all("collision"))))
        least = SLIGHT * masses[heaviest].mass
        own = {link: link for link in self.links if masses[link].is_whole and masses[link].mass >= least}
        carriers = own or {heaviest: heaviest}
        carriers.setdefault(self.links[0], next(iter(carriers)))
        for link in self.links[1:]:
            assert link.joint
            carriers.setdefault(link, carriers[link.joint.parent])
        return carriers


def completed(level: Level, link: Link, mass: Mass, shape: Shape | None) -> Mass:
    """With what the file leaves out taken from the shape. It still has no mass if there is neither."""
    if mass.is_whole or not (mass.mass or shape):
        return mass
    with blaming(link.element.error):
        solid = _solid(shape) if shape else Mass(1.0, inertia=_POINT_RADIUS**2 * SAME)
    if not mass.mass:
        level.ignore("the lack of mass in moving links, which weigh as their shapes would in water", link.name)
        return solid
    level.ignore("moments of inertia of 0", link.name)
    moments, axes = np.linalg.eigh(mass.inertia)
    if moments[2] * SLIGHT > _LEAST_MOMENT:
        return mass._replace(inertia=axes * np.maximum(moments, SLIGHT * moments[2]) @ axes.T)
    return mass._replace(inertia=solid.inertia * mass.mass / solid.mass)


def stand_in(neighbour: Mass | None) -> Mass:
    """For a link that only joins two joints: a slight share of what it carries, as seen from that link's origin."""
    mass, centre, inertia = neighbour or Mass(1.0, inertia=SLIGHT * SAME)
    return Mass(SLIGHT * mass, inertia=SLIGHT * (np.trace(inertia) / 3 + mass * centre @ centre) * SAME)
