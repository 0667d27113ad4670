"""A link's collision shapes, surface and colour, and the search for its mesh files."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from ecs_physics.components.collider import Collider
from ecs_physics.geometry.shapes.descriptions import Box, Capsule, Cylinder, Plane, Shape, Sphere
from ecs_physics.io.importers.building import Level
from ecs_physics.io.importers.faults import blaming
from ecs_physics.io.importers.models.manager import load_shape
from ecs_physics.io.importers.solids import SAME, Z_TO_Y, Matrix, Points
from ecs_physics.io.importers.sources import read_file
from ecs_physics.io.importers.urdf.elements import Element
from ecs_physics.io.importers.urdf.robot import Link, Placement, origin_of
from ecs_physics.validation import checks
from ecs_physics.validation.checks import printable, show, suggestion

_KINDS = ("box", "sphere", "cylinder", "capsule", "mesh", "plane")  # the last is Bullet's
_ALONG_Z = Placement(rotation=Z_TO_Y.T)  # our round shapes lie along Y
_ABOVE = ["../" * count for count in range(9)]
_UP_AXIS = re.compile(rb"<up_axis>\s*([XZ])_UP")
_BACK_FROM_Y_UP = {b"X": np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]]), b"Z": Z_TO_Y.T}
_SURFACE = {"lateral_friction": Collider.friction, "restitution": Collider.restitution}


class Part(NamedTuple):
    shape: Shape
    placement: Placement


def package_folders() -> tuple[str, ...]:
    """Where ROS 1 and ROS 2 keep packages."""
    return tuple(
        os.path.abspath(os.path.join(folder, below))
        for variable, below in (("ROS_PACKAGE_PATH", ""), ("AMENT_PREFIX_PATH", "share"))
        for folder in os.environ.get(variable, "").split(os.pathsep)
        if folder
    )


def _candidates(mesh: Element, name: str) -> Iterator[str]:
    """Paths from the URDF's folder, the likeliest first."""
    scheme, _, path = name.replace("\\", "/").rpartition("://")
    for spelling in dict.fromkeys((path, unquote(path))):
        if scheme in ("package", "model"):
            package, _, within = spelling.lstrip("/").partition("/")
            yield from (f"{above}{package}/{within}" for above in _ABOVE)
            for folder in package_folders():
                yield f"{folder}/{within}" if os.path.basename(folder) == package else f"{folder}/{package}/{within}"
            yield from (above + within for above in _ABOVE)  # the package's folder has another name
        elif scheme not in ("", "file"):
            raise mesh.error(f"{show(scheme + '://')} is not read; use a path, file:// or package://")
        elif os.path.isabs(spelling):
            yield re.sub(r"^/(?=[A-Za-z]:/)", "", spelling)
        else:
            yield from (above + spelling for above in _ABOVE[:3])


def _as_written(path: Path) -> Matrix:
    """Models come with Y up if they say what is up. ROS takes COLLADA's coordinates as they stand."""
    if path.suffix.lower() == ".dae":
        return _BACK_FROM_Y_UP[found[1]] if (found := _UP_AXIS.search(read_file(path))) else SAME
    return Z_TO_Y.T if path.suffix.lower() in (".gltf", ".glb") else SAME


def _mesh(level: Level, mesh: Element, kind: str) -> Shape:
    name = mesh.text("filename").strip()
    scale = mesh.numbers("scale", 1 if len(mesh.text("scale", "").split()) == 1 else 3, "1 1 1") * np.ones(3)
    if not scale.all():
        raise mesh.error("'scale' cannot have a 0")
    label = printable(name[:300])
    for candidate in _candidates(mesh, name):
        if path := level.sources.find(candidate):
            with blaming(lambda cause: mesh.error(f"{label}: {cause}")):
                shape, others = load_shape(path, kind, np.diag(scale * level.scale) @ _as_written(path))
            for other in others:
                level.sources.find(os.path.join(os.path.dirname(candidate), other))
            return shape
    hint = "; put the folder that holds the package in ROS_PACKAGE_PATH" if name.startswith("package:") else ""
    raise mesh.error(f"{label}: no such file{hint}")


def _lengths(level: Level, element: Element, key: str, count: int = 1) -> Points:
    if (values := element.numbers(key, count)).min() <= 0:
        raise element.error(f"{key!r} must be above 0, not {show(element.text(key))}")
    return np.maximum(values * level.scale, checks.LENGTH.low)


def _part(level: Level, link: Link, element: Element, is_static: bool) -> Part:
    if element.tag == "box":
        return Part(Box(_lengths(level, element, "size", 3)), Placement())
    if element.tag == "mesh":
        if not is_static:
            level.ignore("the hollows in meshes of moving links", link.name)
        return Part(_mesh(level, element, "mesh" if is_static else "hull"), Placement())
    if element.tag == "plane":
        if not is_static:
            raise element.error("a plane has no finite mass, so its link cannot move")
        return Part(Plane(element.numbers("normal", 3, "0 0 1")), Placement())
    (radius,) = _lengths(level, element, "radius")
    if element.tag == "sphere":
        return Part(Sphere(radius), Placement())
    if element.tag == "capsule":  # its length leaves out the caps
        return Part(Capsule(radius, element.number("length", least=0) * level.scale + 2 * radius), _ALONG_Z)
    return Part(Cylinder(radius, _lengths(level, element, "length")[0]), _ALONG_Z)


def parts_of(level: Level, link: Link, is_static: bool) -> list[Part]:
    """In the link's space."""
    parts = []
    for collision in link.element.all("collision"):
        if not (geometry := collision.one("geometry")).children:
            raise geometry.error("it has no shape")
        element = geometry.one(geometry.children[0].tag)
        if element.tag not in _KINDS:
            raise element.error(f"unknown shape{suggestion(element.tag, _KINDS)}")
        with blaming(element.error):
            shape, turn = _part(level, link, element, is_static)
        parts.append(Part(shape, origin_of(collision, level.scale) @ turn))
    return parts


def surface_of(link: Link) -> dict[str, Any]:
    """A collider's fields, from Bullet's <contact>."""
    contact, fields = link.element.optional("contact"), {}
    for tag, field in _SURFACE.items():
        if element := contact.maybe(tag):
            with blaming(element.error):
                fields[field.name] = field.rule.check(element.number("value"))
    return fields


class Colours:
    """A material may be defined at the top, or in any visual, and be used by name elsewhere."""

    def __init__(self, level: Level, root: Element, links: list[Link]) -> None:
        self._level = level
        self._named: dict[str, str] = {}
        for material in root.all("material"):
            self._read(material)
        self._used: dict[Link, list[tuple[str, str | None]]] = {link: [] for link in links}
        for link in links:
            for visual in link.element.all("visual"):
                level.ignore("visual shapes, as collision shapes are what is drawn", link.name)
                self._used[link] += map(self._read, visual.all("material"))
                visual.pass_over()

    def _read(self, material: Element) -> tuple[str, str | None]:
        name, code = material.text("name", ""), None
        if colour := material.maybe("color"):
            try:
                rgba = colour.numbers("rgba", 4)
            except checks.InputError:  # urdfdom goes on too
                rgba = np.full(4, np.nan)
            if rgba.min() >= 0 and rgba.max() <= 1:
                code = "#" + bytes(round(255 * value) for value in rgba[: 4 if rgba[3] < 1 else 3]).hex()
                self._named.setdefault(name, code)
            else:
                self._level.ignore("colours that are not 4 numbers from 0 to 1", f"line {colour.line}")
        return name, code

    def of(self, link: Link) -> str | None:
        codes = (code or (self._named.get(name) if name else None) for name, code in self._used[link])
        return next(filter(None, codes), None)
