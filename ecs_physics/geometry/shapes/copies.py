"""Gives a scaled copy of a shape its rows. `scaling.py` fills them in.

Colliders with the same shape and scale share a copy. One whose scale keeps changing gets a private copy, which is
rewritten in place, so that animating it takes no memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ecs_physics.geometry.shapes.baked import BOX, Geometry, Scaling, ShapeRow
from ecs_physics.geometry.shapes.bundles import lines_for_hull
from ecs_physics.geometry.shapes.descriptions import Shape
from ecs_physics.geometry.shapes.library import ShapeLibrary
from ecs_physics.geometry.shapes.scaling import (
    BOX_FACES,
    BOX_VERTICES,
    NOT_ROUND,
    REQUEST,
    TOO_LARGE,
    TOO_SMALL,
    find_faults,
    rescale_row,
)
from ecs_physics.kernel.library import Baking, Rows
from ecs_physics.kernel.loading import load
from ecs_physics.kernel.maths import ZERO
from ecs_physics.kernel.tables import layout_of
from ecs_physics.validation import checks
from ecs_physics.validation.checks import LENGTH, BadValueError, show

UNSCALED = (1.0, 1.0, 1.0)
KERNELS = find_faults, rescale_row
_STARTS = {  # for each table, the field that says where a shape's rows begin; after "grids", a field of the grid
    "vertices": "first_vertex",
    "faces": "first_face",
    "lines": "first_line",
    "triangles": "first_triangle",
    "parts": "first_part",
    "weights": "weights",
    "grids": "grid",
    "nodes": "first_node",
    "heights": "first_height",
    "cells": "first_cell",
}
_CAUSES = {
    NOT_ROUND: "would not leave {} round: a sphere or capsule needs one scale on all its axes, and a cylinder or cone "
    "on its own x and z; a box or hull takes any",
    TOO_SMALL: f"would make {{}} thinner than {LENGTH.low:g} m",
    TOO_LARGE: "would make {} too large",
}


@dataclass(frozen=True)
class Scaled(Shape):
    """What a library holds for a copy. Users never see one."""

    source: Annotated[int, checks.Integer(0, 2**31 - 1)]  # a row
    scale: Annotated[tuple[float, ...], checks.Vector(LENGTH.low, LENGTH.high)]  # a private copy's is its collider's
    number: Annotated[int, checks.Integer(0, 2**53)]  # it tells private copies apart, and is 0 for a shared one


class Piece(Shape):
    """What a library holds for a part of a compound's copy."""

    __eq__, __hash__ = object.__eq__, object.__hash__


def check_scales(geometry: Geometry, shapes: ArrayLike, scales: ArrayLike) -> None:
    """One row or scale stands for all."""
    rows, triples = np.broadcast_arrays(np.reshape(shapes, (-1, 1)), scales)
    requests = np.zeros(len(rows), REQUEST)
    requests["shape"], requests["scale"] = rows[:, 0], triples
    load(KERNELS)
    if number := find_faults(geometry, requests.ctypes.data, len(requests)):
        _, fault, part, scale = requests[number - 1].tolist()
        cause = _CAUSES[fault].format("the shape" if part < 0 else f"part {part} of the shape")
        raise BadValueError(f"the scale {show(scale)} {cause}", *[number - 1] * (len(requests) > 1))


def _room_for_pieces(geometry: Geometry, parts: NDArray[Any]) -> dict[str, NDArray[np.intp]]:
    """How many rows of some tables each may need."""
    shapes = geometry.shapes.data[parts["shape"]]
    may_shear = (shapes["kind"] == BOX) & parts["pose"][:, 3:6].any(axis=1)
    vertices, hulls = np.where(may_shear, BOX_VERTICES, 0), shapes["face_count"] > 0
    last_faces = geometry.faces.data[(shapes["first_face"] + shapes["face_count"] - 1)[hulls]]
    vertices[hulls] = last_faces["first_corner"] + last_faces["corner_count"] - shapes["first_vertex"][hulls]
    faces = np.where(may_shear, BOX_FACES, shapes["face_count"])
    lines = lines_for_hull(np.where(may_shear, 8, shapes["vertex_count"]), faces)
    return {"faces": faces, "vertices": vertices, "lines": lines}


class ScalingLibrary(ShapeLibrary):
    """`library[row]` of a copy is the shape that it is a copy of."""

    def __init__(self, geometry: Geometry) -> None:
        super().__init__(geometry)
        self._private_copies = 0  # the last number that was given to one

    def __getitem__(self, row: int) -> Shape:
        return self._value(self.source(row))

    def source(self, row: int) -> int:
        value = self._values[row]
        return value.source if type(value) is Scaled else row

    def sources(self, rows: NDArray[Any]) -> NDArray[Any]:
        return self._of_copies(rows, "source", rows.copy())

    def scales(self, rows: NDArray[Any]) -> NDArray[np.float64]:
        return self._of_copies(rows, "scale", np.ones((len(rows), 3)))

    def _of_copies(self, rows: NDArray[Any], name: str, column: NDArray[Any]) -> NDArray[Any]:
        """Put a field of each copy's `Scaling` into the column."""
        if self._geometry.scalings.count:
            scalings = self._geometry.shapes.data["scaling"][rows]
            column[scalings > 0] = self._geometry.scalings.data[name][scalings[scalings > 0] - 1]
        return column

    def rescaled(self, row: int, scale: tuple[float, ...]) -> int:
        """The row for a field that has held `row` until now, and is to have another scale."""
        value = self._values[row]
        if type(value) is Scaled and value.number:
            rescale_row(self._geometry, self._geometry.shapes[row], *scale)
            return row
        if scale == UNSCALED:
            return self.source(row)
        if type(value) is Scaled or row in self._withdrawn:
            return self.private_copy(self.source(row), scale)
        return self.add(Scaled._trusted(source=row, scale=scale, number=0))

    def private_copy(self, source: int, scale: tuple[float, ...]) -> int:
        while True:  # a snapshot may have brought any number
            self._private_copies += 1
            value = Scaled._trusted(source=source, scale=UNSCALED, number=self._private_copies)
            if value not in self._rows:
                return self.rescaled(self.add(value), scale)

    def discard_if_private(self, row: int) -> None:
        """A copy that its collider has let go of."""
        value = self._values[row]
        if type(value) is Scaled and value.number:
            self._release(row)

    def has_copies(self, row: int) -> bool:
        """Of a shape that cannot be a part."""
        return bool(self._needed[row])

    def arrange(self, values: Sequence[Shape | None] | None) -> Rows | None:
        """Copies name their sources by row, so those are put in place first."""
        if values is None or not (self._geometry.scalings.count or Scaled in map(type, values)):
            return super().arrange(values)
        copies = {place: value for place, value in enumerate(values) if type(value) is Scaled}
        present, wanted = dict(enumerate(self._values)), list(values)
        for place, copy in copies.items():
            if present.get(place) != copy or present[copy.source] is not values[copy.source]:
                wanted[place] = None
        rows: Any = super().arrange(wanted)
        for place, copy in copies.items():  # a source that is listed twice now lies at its first place
            wanted[place] = copy if rows[copy.source] == copy.source else replace(copy, source=int(rows[copy.source]))
        return super().arrange(wanted)

    def _own(self, row: int) -> int:
        """Pieces are no part of a snapshot."""
        super()._own(row)
        if type(self._values[row]) is Scaled:
            self._borrowed.update(self._bakings[row].needs[1:].tolist())
        return row

    def _bake(self, shape: Shape, baking: Baking) -> NDArray[Any]:
        if type(shape) is not Scaled:
            return super()._bake(shape, baking)
        geometry, source = self._geometry, shape.source
        check_scales(geometry, source, shape.scale)
        record = geometry.shapes.data[[source]]
        copy, counts = ShapeRow(record.view(np.uint8).data, 0), self._copy_runs(source, record, baking)
        baking.needs = np.array([source, *(self._make_pieces(copy, baking) if copy.part_count else ())], np.intp)
        copy.scaling = baking.store(self._arenas["scalings"], np.zeros(1, layout_of(Scaling).dtype)) + 1
        scaling = geometry.scalings[copy.scaling - 1]
        scaling.source, scaling.is_private, scaling.scale = source, shape.number > 0, ZERO
        scaling.node_count, scaling.triangle_count = counts.get("nodes", 0), counts.get("triangles", 0)
        rescale_row(geometry, copy, *shape.scale)
        return record

    def _copy_runs(self, source: int, record: NDArray[Any], baking: Baking) -> dict[str, int]:
        """Those that a scale changes; it shares the others. Returns how many rows each has."""
        counts: dict[str, int] = {}
        runs = {run.arena: run for run in self._bakings[source].runs} if source in self._bakings else {}
        holder = record
        for name, field in _STARTS.items():
            if run := runs.get(self._arenas[name]):
                table, counts[name] = run.arena.table, run.stop - run.start
                start = baking.store(run.arena, table.data[run.start : run.stop].copy())
                holder[field] += start - run.start
                if name == "grids":
                    holder = table.data[start : start + 1]
        return counts

    def _make_pieces(self, copy: ShapeRow, baking: Baking) -> list[int]:
        """A row of shapes for each distinct shape and rotation among a compound's parts."""
        geometry = self._geometry
        parts = geometry.parts.data[copy.first_part :][: copy.part_count]
        live = np.flatnonzero(~parts["is_gap"])
        keys = np.column_stack([parts["shape"][live], parts["pose"][live, 3:]])
        _, firsts, places = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        pieces = geometry.shapes.data[parts["shape"][live[firsts]]]
        for name, counts in _room_for_pieces(geometry, parts[live[firsts]]).items():
            if total := counts.sum():
                room = np.zeros(total, self._arenas[name].table._item.dtype)
                pieces[_STARTS[name]] = baking.store(self._arenas[name], room) + counts.cumsum() - counts
        rows = self._enter([Piece() for _ in pieces], pieces)
        parts["shape"][live] = np.array(rows)[places.ravel()]
        return rows
