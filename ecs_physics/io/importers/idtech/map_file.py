"""Parses a .map file of Quake 1 to 3, Valve 220 or DOOM 3 into entities with keys, brushes and patches."""

import math
import re
from dataclasses import dataclass, field

import numpy as np

from ecs_physics.io.importers.faults import at_line
from ecs_physics.io.importers.idtech.brushes import MOST_SIDES, Brush, Side
from ecs_physics.io.importers.idtech.patches import MOST_CUTS, MOST_SPAN, Patch
from ecs_physics.io.importers.idtech.scanner import Scanner


@dataclass
class MapEntity:
    line: int
    keys: dict[str, tuple[str, str, int]] = field(default_factory=dict)
    """By the key in small letters: the key as it is spelled, its value and its line."""
    brushes: list[Brush] = field(default_factory=list)
    patches: list[Patch] = field(default_factory=list)


@dataclass
class MapFile:
    is_doom: bool
    entities: list[MapEntity]
    game: str  # as TrenchBroom notes it, or empty
    forms: set[str]  # of brushes: `brushDef` and the like, and `flags` if plain sides have Quake 2's


def parse_map(content: bytes) -> MapFile:
    scanner = Scanner(content)
    version = scanner.number() if scanner.accept("Version") else 1
    entities = [_entity(scanner)]
    while scanner.peek():
        entities.append(_entity(scanner))
    brushes = [brush for each in entities for brush in each.brushes]
    forms = {brush.form for brush in brushes}
    forms |= {"flags" for brush in brushes for side in brush.sides if side.flags is not None}
    game = re.match(r"[\s\ufeff]*// *Game: *(.*)", scanner.text)
    return MapFile(version >= 2 or any(brush.is_local for brush in brushes), entities, game[1] if game else "", forms)


def _entity(scanner: Scanner) -> MapEntity:
    scanner.expect("{")
    entity = MapEntity(scanner.line)
    while not scanner.accept("}"):
        if scanner.accept("{"):
            _primitive(scanner, entity)
        elif scanner.peek().startswith('"'):
            key, value = _pair(scanner)
            entity.keys[key.lower()] = key, value, scanner.line
        else:
            scanner.fail(f"a key, a brush or the '}}' of the entity from line {entity.line}", scanner.take())
    return entity


def _pair(scanner: Scanner) -> tuple[str, str]:
    key, line = scanner.string("a key").strip(), scanner.line
    value = scanner.string("a value") if scanner.peek().startswith('"') else None
    if value is None or scanner.line != line:
        raise at_line(line, f"the key {key[:100]!r} has no value in quotes on its line")
    return key, value


def _primitive(scanner: Scanner, entity: MapEntity) -> None:
    line = scanner.line
    if scanner.peek() in ("(", "}"):
        entity.brushes.append(_brush(scanner, "", line))
        return
    form = scanner.take()
    if form not in ("brushDef", "brushDef2", "brushDef3", "patchDef2", "patchDef3"):
        scanner.fail("a side, brushDef, brushDef2, brushDef3, patchDef2 or patchDef3", form)
    scanner.expect("{")
    if form.startswith("brush"):
        entity.brushes.append(_brush(scanner, form, line))
    else:
        entity.patches.append(_patch(scanner, form, line))
    scanner.expect("}")


def _brush(scanner: Scanner, form: str, line: int) -> Brush:
    brush = Brush(line, [], is_local=form in ("brushDef2", "brushDef3"), form=form)
    while (token := scanner.peek()) != "}":
        if form and token.startswith('"'):
            _pair(scanner)
            continue
        if len(brush.sides) == MOST_SIDES:
            raise at_line(line, f"a brush may have at most {MOST_SIDES} sides")
        if side := _side(scanner, form, brush.is_local):
            brush.sides.append(side)
    scanner.take()
    return brush


def _side(scanner: Scanner, form: str, has_equation: bool) -> Side | None:
    """`None` if its points are in a line, which compilers pass over too."""
    if has_equation:
        x, y, z, behind = scanner.numbers(4)
        offset = -behind
    else:
        (ax, ay, az) = scanner.numbers(3)
        (bx, by, bz) = scanner.numbers(3)
        (cx, cy, cz) = scanner.numbers(3)
        ax = ax - bx
        ay = ay - by
        az = az - bz
        cx = cx - bx
        cy = cy - by
        cz = cz - bz
        x = ay * cz - az * cy
        y = az * cx - ax * cz
        z = ax * cy - ay * cx
        offset = x * bx + y * by + z * bz
    if form:
        scanner.expect("(")
        scanner.numbers(3)
        scanner.numbers(3)
        scanner.expect(")")
    material, rest = scanner.name("a material"), scanner.rest_of_line()
    if not form:
        rest = _after_texture(scanner, rest)
    flags = int(rest[0]) if rest and rest[0].isdecimal() and len(rest[0]) <= 10 else None
    size = math.hypot(x, y, z)
    return Side((x / size, y / size, z / size, offset / size), material, flags) if size > 1e-9 else None


def _after_texture(scanner: Scanner, words: list[str]) -> list[str]:
    """A texture is placed by 5 numbers or, in Valve 220, by two axes of 4 in square brackets and 3 more."""
    numbers = " ".join(words).replace("[", " ").replace("]", " ").split()
    count = 11 if words and words[0].startswith("[") else 5
    if len(numbers) < count:
        raise at_line(scanner.line, f"expected {count} numbers after the material, but found {len(numbers)}")
    return numbers[count:]


def _patch(scanner: Scanner, form: str, line: int) -> Patch:
    material = scanner.name("a material")
    scanner.expect("(")
    width, height = (scanner.integer("a count of control points", 3, MOST_SPAN) for _ in range(2))
    if not width % 2 or not height % 2:
        raise at_line(scanner.line, f"a patch needs odd counts of control points, not {width} by {height}")
    cuts = [max(scanner.integer("a count of cuts", 0, MOST_CUTS), 1) for _ in range(2 * (form == "patchDef3"))]
    for _ in range(3):
        scanner.number()
    scanner.expect(")")
    scanner.expect("(")
    points = []
    for _ in range(width):
        scanner.expect("(")
        points.append([scanner.numbers(5)[:3] for _ in range(height)])
        scanner.expect(")")
    scanner.expect(")")
    while scanner.peek().startswith('"'):
        _pair(scanner)
    scanner.expect("}")
    return Patch(line, material, np.array(points), cuts)
