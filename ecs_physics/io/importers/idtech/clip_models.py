"""The shapes of a map's entities: from brushes and patches, from bounds, or from a model file."""

import itertools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from ecs_physics.geometry.shapes.descriptions import Box, Child, Hull, Mesh, Shape
from ecs_physics.io.importers.building import Entry, Level
from ecs_physics.io.importers.contents import CLIPS, LAYERS, ORIGIN, SOLID, TRIGGER, WATER, Contents, combined
from ecs_physics.io.importers.faults import at_line
from ecs_physics.io.importers.idtech.brushes import Brush, Side, corners_of
from ecs_physics.io.importers.idtech.games import QUAKE_2
from ecs_physics.io.importers.idtech.patches import triangles_of
from ecs_physics.io.importers.idtech.spawn_arguments import Arguments
from ecs_physics.io.importers.models.libraries import MissingExtraError
from ecs_physics.io.importers.models.manager import READERS, load_shape
from ecs_physics.io.importers.solids import (
    Z_TO_Y,
    Matrix,
    Points,
    box_corners,
    hull_of,
    in_range,
    mesh_of,
    ring,
    transformed,
)
from ecs_physics.validation.checks import InputError

_QUAKE_2_CONTENTS = {
    0x38: WATER,
    0x40: frozenset[str](),
    0x10000: frozenset(["player_clip"]),
    0x20000: frozenset(["monster_clip"]),
    0x1000000: ORIGIN,
}
_CURRENTS_AND_LADDERS = 0xFC0000 | 0x20000000
_DOOM_FLATNESS, _QUAKE_FLATNESS = 24.0, 4.0  # units; DOOM's makes a map collide as its .cm does
_MOST_TRIANGLES = 2**22
_THINNEST = 1 / 32  # units; what equal bounds are widened to
_WATER_DENSITY = 1000.0
_FOLDERS_UP = 5


class Piece(NamedTuple):
    """One shape of an entity, in metres and the world's axes."""

    contents: Contents
    shape: Shape
    position: tuple[float, ...] = (0.0, 0.0, 0.0)

    def points(self) -> Points:
        """Enough to give its bounds."""
        if isinstance(self.shape, Box):
            return box_corners(-np.divide(self.shape.size, 2), np.divide(self.shape.size, 2)) + self.position
        assert isinstance(self.shape, Hull | Mesh)
        points = self.shape.points if isinstance(self.shape, Hull) else self.shape.vertices
        return np.asarray(points, np.float64) + np.array(self.position, np.float64)

    def child(self) -> Child:
        return Child(self.shape, self.position)


def middle_of(points: Points) -> Points:
    return np.asarray((points.min(axis=0) + points.max(axis=0)) / 2)


def components_of(level: Level, contents: Contents, shape: Shape) -> Entry:
    collider: dict[str, Any] = level.collider(shape)
    if contents != SOLID:
        collider["layer"] = [layer for layer in LAYERS if layer in contents]
    if contents in (WATER, TRIGGER):
        return {"collider": collider, "area": {"fluid_density": _WATER_DENSITY} if contents == WATER else {}}
    return {"collider": collider}


class Hulls:
    """Makes each brush a hull about its own middle, so that brushes of one form share it."""

    def __init__(self, level: Level) -> None:
        self._level = level
        self._made: dict[bytes, Hull] = {}

    def pieces(self, brush: Brush, corners: Points, contents: Contents, matrix: Matrix) -> Iterator[Piece]:
        """One, or none."""
        if len(corners) >= 4:
            middle = middle_of(corners)
            try:
                in_range(corners @ matrix.T)
            except InputError as error:
                raise at_line(brush.line, f"the brush is too large: {error.cause}") from None
            points = (corners - middle).round(9) @ matrix.T + 0.0
            try:
                if (key := points.tobytes()) not in self._made:
                    self._made[key] = Hull(points)
            except InputError:
                pass
            else:
                yield Piece(contents, self._made[key], tuple((matrix @ middle + 0.0).tolist()))
                return
        self._level.ignore("brushes that are open, empty or flat", f"line {brush.line}")


class ClipModels:
    def __init__(self, level: Level, everyone: Sequence[Arguments]) -> None:
        self._level, self._hulls, self._triangles = level, Hulls(level), 0
        brushes = [brush for each in everyone for brush in each.entity.brushes]
        self._corners = dict(zip(map(id, brushes), corners_of(brushes), strict=True))
        built = (each for each in everyone if each.entity.brushes or each.entity.patches)
        self._inline = {(each.text("model") or each.given_name).lower(): each for each in built}
        self._files: dict[tuple[str, str, bytes], Shape | None] = {}

    def _contents(self, brush: Brush) -> Contents:
        return combined(map(self._side_contents, brush.sides))

    def _side_contents(self, side: Side) -> Contents:
        contents = self._level.materials.of(side.material)
        if side.flags and contents == SOLID:
            flagged = [each for bits, each in _QUAKE_2_CONTENTS.items() if side.flags & bits]
            return combined(flagged) if flagged else SOLID
        return contents

    def pivot_of(self, arguments: Arguments) -> Points:
        """Its origin brush, else its `origin`, else the middle of its brushes."""
        brushes = [each for each in arguments.entity.brushes if len(self._corners[id(each)]) and not each.is_local]
        chosen = [each for each in brushes if self._contents(each) == ORIGIN]
        if not chosen and ("origin" in arguments or not brushes):
            return arguments.vector("origin")
        return middle_of(np.concatenate([self._corners[id(each)] for each in chosen or brushes]))

    def has_origin(self, arguments: Arguments) -> bool:
        return "origin" in arguments or any(self._contents(each) == ORIGIN for each in arguments.entity.brushes)

    def of_primitives(
        self, arguments: Arguments, pivot: Points, matrix: Matrix, forced: Contents | None = None
    ) -> list[Piece]:
        """`forced` takes the place of what the materials say."""
        pieces: list[Piece] = []
        for brush in arguments.entity.brushes:
            contents = self._contents(brush)
            if arguments.game == QUAKE_2 and any((side.flags or 0) & _CURRENTS_AND_LADDERS for side in brush.sides):
                self._level.ignore("currents and ladders", f"line {brush.line}")
            if contents != ORIGIN and (forced or contents or not brush.sides):
                corners = self._corners[id(brush)] - (0.0 if brush.is_local else pivot)
                pieces += self._hulls.pieces(brush, corners, forced or contents, matrix)
        sheets = defaultdict(list)
        for patch in arguments.entity.patches:
            contents = forced or combined([self._level.materials.of(patch.material)])
            if contents == SOLID or contents & CLIPS:
                triangles = triangles_of(patch, _DOOM_FLATNESS if arguments.is_doom else _QUAKE_FLATNESS)
                self._triangles += len(triangles)
                if self._triangles > _MOST_TRIANGLES:
                    raise at_line(patch.line, f"patches may have at most {_MOST_TRIANGLES:,} triangles")
                if len(triangles):
                    sheets[contents].append(transformed(triangles - pivot, matrix))
            elif contents:
                self._level.ignore("patches of water or triggers, which have no inside", f"line {patch.line}")
        return pieces + [Piece(contents, mesh_of(np.concatenate(each))) for contents, each in sheets.items()]

    def default_of(self, arguments: Arguments, matrix: Matrix, forced: Contents | None, convex: bool) -> list[Piece]:
        """In DOOM's order. `matrix` leads from the entity's own space in the map to that in the world."""
        if pieces := self._named(arguments.text("clipmodel"), matrix, forced, convex):
            return pieces
        if arguments.flag("noclipmodel"):
            return []
        if bounds := _bounds(arguments):
            return [_from_bounds(arguments, *bounds, matrix, forced or SOLID)]
        if arguments.entity.brushes or arguments.entity.patches:
            return self.of_primitives(arguments, self.pivot_of(arguments), matrix, forced)
        own = arguments.text("model").lower() == arguments.given_name.lower()  # and so it is empty, not missing
        return [] if own else self._named(arguments.text("model"), matrix, forced, convex)

    def _named(self, name: str, matrix: Matrix, forced: Contents | None, convex: bool) -> list[Piece]:
        if not name:
            return []
        if owner := self._inline.get(name.lower()):
            return self.of_primitives(owner, self.pivot_of(owner), matrix, forced)
        kind = "hull" if convex or forced else "mesh"
        if (key := (name, kind, matrix.tobytes())) not in self._files:
            self._files[key] = self._from_file(name, kind, matrix @ Z_TO_Y.T)
        return [Piece(forced or SOLID, shape)] if (shape := self._files[key]) else []

    def _from_file(self, name: str, kind: str, matrix: Matrix) -> Shape | None:
        """Names start from the game's folder, which is the map's or one above it. A .cm beside a mesh comes first."""
        level, (stem, suffix) = self._level, os.path.splitext(name.replace("\\", "/").lstrip("/"))
        endings = [".cm", *([suffix] if suffix.lower() in READERS else [])]
        names = [each for ending in endings for each in (stem + ending, (stem + ending).lower())]
        for depth, spelled in itertools.product(range(_FOLDERS_UP), names):
            if path := level.sources.find(relative := "../" * depth + spelled):
                try:
                    shape, others = load_shape(path, kind, matrix, level.materials)
                except MissingExtraError:
                    raise
                except InputError as error:
                    level.ignore("models that cannot be used", f"{spelled} ({error})")
                    return None
                level.sources.others |= {str(PurePosixPath(relative).parent / each): others[each] for each in others}
                return shape
        level.ignore("models that were not found" if len(endings) > 1 else "models of other formats", name)
        return None


def _bounds(arguments: Arguments) -> tuple[Points, Points] | None:
    if "mins" in arguments and "maxs" in arguments:
        low, high = arguments.vector("mins"), arguments.vector("maxs")
        if (low > high).any():
            cause = f"its bounds are inverted: 'mins' is {arguments.text('mins')} and 'maxs' {arguments.text('maxs')}"
            raise arguments.error(cause, "mins")
        return low, high
    if "size" in arguments and (arguments.is_doom or len(arguments.text("size").split()) > 1):  # Quake has other uses
        size = arguments.vector("size")
        if (size < 0).any():
            raise arguments.error(f"its bounds are inverted: 'size' is {arguments.text('size')}", "size")
        return size * (-0.5, -0.5, 0), size * (0.5, 0.5, 1)
    return None


def _from_bounds(arguments: Arguments, low: Points, high: Points, matrix: Matrix, contents: Contents) -> Piece:
    size = np.maximum(high - low, _THINNEST)
    position = tuple((matrix @ (low + high) / 2 + 0.0).tolist())
    prism, pyramid = int(arguments.number("cylinder")), int(arguments.number("cone"))
    if prism > 0 or pyramid > 0:
        around = ring(max(min(prism, 10) if prism > 0 else min(pyramid, 15), 3))
        top = np.insert(around if prism > 0 else np.zeros((1, 2)), 2, 1.0, axis=1)
        points = np.concatenate([np.insert(around, 2, -1.0, axis=1), top]) * size / 2
    elif np.count_nonzero(matrix) == 3:
        return Piece(contents, Box(abs(matrix @ size)), position)
    else:
        points = box_corners(-size / 2, size / 2)
    return Piece(contents, hull_of(points @ matrix.T), position)
