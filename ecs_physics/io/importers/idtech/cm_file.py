"""Parses DOOM 3's .cm files: named collision models, each of polygons and brushes."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ecs_physics.io.importers.contents import Contents, combined
from ecs_physics.io.importers.faults import at_line
from ecs_physics.io.importers.idtech.brushes import MOST_SIDES, Brush, Side
from ecs_physics.io.importers.idtech.scanner import Scanner
from ecs_physics.io.importers.solids import Z_TO_Y, Points, Surface
from ecs_physics.io.importers.sources import Sources, read_file

_MOST = 2**31
_ON_BRUSH = 0.2  # units; DOOM welds vertices within half of this
# The words for contents, with their bits in old files.
_CONTENTS = {
    "solid": ("solid", 0),
    "water": ("water", 2),
    "playerclip": ("player_clip", 3),
    "monsterclip": ("monster_clip", 4),
    "moveableclip": ("moveable_clip", 5),
    "body": ("solid", 8),
    "trigger": ("trigger", 12),
}


class Polygon(NamedTuple):
    corners: Points  # counter-clockwise from the front
    plane: tuple[float, ...]
    material: str

    def triangles(self) -> Points:
        rest = np.arange(1, len(self.corners) - 1)
        return self.corners[np.column_stack([0 * rest, rest, rest + 1])]


@dataclass
class CollisionModel:
    name: str
    line: int
    polygons: list[Polygon] = field(default_factory=list)
    brushes: list[tuple[Brush, Contents]] = field(default_factory=list)


def parse_cm(content: bytes) -> list[CollisionModel]:
    """The world, if there is one, comes first."""
    scanner = Scanner(content)
    scanner.expect("CM")
    if (version := scanner.string("a version")) != "1.00":
        raise at_line(scanner.line, f"only DOOM 3's version 1.00 is read, not {version[:20]!r}")
    scanner.integer("a checksum", -_MOST, 2 * _MOST)
    models = [_model(scanner)]
    while scanner.peek():
        models.append(_model(scanner))
    return sorted(models, key=lambda model: model.name.lower() != "worldmap")


def _model(scanner: Scanner) -> CollisionModel:
    scanner.expect("collisionModel")
    model = CollisionModel(scanner.string("a name"), scanner.line)
    vertices: list[list[float]] = []
    edges: list[list[int]] = []
    scanner.expect("{")
    while (section := scanner.take()) != "}":
        if section not in ("vertices", "edges", "nodes", "polygons", "brushes"):
            scanner.fail("vertices, edges, nodes, polygons, brushes or '}'", section)
        if section in ("polygons", "brushes") and scanner.peek() != "{":
            scanner.integer("a size", 0, _MOST)
        scanner.expect("{")
        if section == "vertices":
            vertices += [scanner.numbers(3) for _ in range(scanner.integer("a count", 0, _MOST))]
        elif section == "edges":
            edges += [_edge(scanner, len(vertices)) for _ in range(scanner.integer("a count", 0, _MOST))]
        while not scanner.accept("}"):
            if section == "nodes":
                scanner.numbers(2)
            elif section == "polygons":
                model.polygons.append(_polygon(scanner, vertices, edges))
            elif section == "brushes":
                model.brushes.append(_brush(scanner))
            else:
                scanner.fail(f"'}}' after as many {section} as were counted", scanner.take())
    return model


def _edge(scanner: Scanner, vertices: int) -> list[int]:
    scanner.expect("(")
    ends = [scanner.integer("a vertex", 0, max(vertices - 1, 0)) for _ in range(2)]  # the dummy edge needs none
    scanner.expect(")")
    scanner.number()
    scanner.number()
    return ends


def _plane(scanner: Scanner) -> tuple[float, ...]:
    normal, offset = scanner.numbers(3), scanner.number()
    if (size := math.hypot(*normal)) < 1e-9:
        raise at_line(scanner.line, "a plane's normal must not be zero")
    return tuple(part / size for part in (*normal, offset))


def _skip_bounds(scanner: Scanner) -> None:
    scanner.numbers(3)
    scanner.numbers(3)


def _polygon(scanner: Scanner, vertices: list[list[float]], edges: list[list[int]]) -> Polygon:
    count = scanner.integer("a count of edges", 3, _MOST)
    if not vertices or not edges:
        raise at_line(scanner.line, "a polygon needs the vertices and edges before it")
    scanner.expect("(")
    numbers = [scanner.integer("an edge", 1 - len(edges), len(edges) - 1) for _ in range(count)]
    scanner.expect(")")
    plane = _plane(scanner)
    _skip_bounds(scanner)
    corners = np.array([vertices[edges[abs(number)][number < 0]] for number in numbers])
    return Polygon(corners, plane, scanner.string("a material"))


def _brush(scanner: Scanner) -> tuple[Brush, Contents]:
    count, line = scanner.integer("a count of planes", 1, MOST_SIDES), scanner.line
    scanner.expect("{")
    sides = [Side(_plane(scanner), "", 0) for _ in range(count)]
    scanner.expect("}")
    _skip_bounds(scanner)
    if scanner.peek().startswith('"'):
        words = scanner.string("contents").lower().replace(",", " ").split()
    else:
        bits = scanner.integer("contents", -_MOST, 2 * _MOST)
        words = [word for word, (_, bit) in _CONTENTS.items() if bits >> bit & 1]
    return Brush(line, sides, True), combined([frozenset(_CONTENTS[word][0] for word in words if word in _CONTENTS)])


def loose_polygons(model: CollisionModel, corners: list[Points]) -> list[Polygon]:
    """Those of patches and meshes. The rest are faces of brushes, and one may span several of them."""

    def rounded(plane: tuple[float, ...]) -> tuple[int, ...]:
        return *(round(part * 100) for part in plane[:3]), round(plane[3])

    by_plane = defaultdict(list)
    for index, (brush, _) in enumerate(model.brushes):
        for side in brush.sides if len(corners[index]) else ():
            by_plane[rounded(side.plane)].append(index)
    boxes = np.array([(each.min(axis=0), each.max(axis=0)) if len(each) else np.zeros((2, 3)) for each in corners])
    planes = [np.array([side.plane for side in brush.sides]) for brush, _ in model.brushes]
    loose = []
    for polygon in model.polygons:
        points = np.vstack([polygon.corners, polygon.corners.mean(axis=0)])
        covered = np.zeros(len(points), bool)
        if (flush := np.array(by_plane[rounded(polygon.plane)])).size:
            low, high = points.min(axis=0) - _ON_BRUSH, points.max(axis=0) + _ON_BRUSH
            for index in flush[((boxes[flush, 0] <= high) & (boxes[flush, 1] >= low)).all(axis=1)]:
                covered |= (points @ planes[index][:, :3].T - planes[index][:, 3]).max(axis=1) < _ON_BRUSH
        if not covered.all():
            loose.append(polygon)
    return loose


def cm_surfaces(sources: Sources) -> list[Surface]:
    polygons = parse_cm(read_file(sources.path))[0].polygons
    return [Surface(polygon.material, polygon.triangles() @ Z_TO_Y.T) for polygon in polygons]
