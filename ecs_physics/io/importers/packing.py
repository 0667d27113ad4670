"""A document with baked shapes as one record of `io/records.py`. It holds the baked rows, so reading bakes nothing."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.geometry.bvh import Node
from ecs_physics.geometry.shapes.descriptions import Child, Compound, Hull, Mesh, Shape, parse_shape, to_json
from ecs_physics.geometry.shapes.hull_rows import FACE_ROW, SHAPE_ROW, HullRows
from ecs_physics.geometry.shapes.meshes import CleanMesh
from ecs_physics.io.records import Record, RecordWriter
from ecs_physics.kernel.tables import layout_of

Document = dict[str, Any]
"""Plain JSON, except that the values of its `shapes` are `Shape` objects."""
_MESH_ARRAYS = ("order", "vertices", "corners", "wings", "numbers", "at_rim", "rings")


def _rest_of(child: Child) -> tuple[Any, ...]:
    return child.position, child.rotation, child.material, child.density, child.layer, child.mask


class _Packer:
    def __init__(self) -> None:
        self.entries: list[list[Any]] = []  # a compound's comes after those of its children
        self.arrays: list[NDArray[Any]] = []
        self.hulls: list[Hull] = []
        self._numbers: dict[int, int] = {}

    def number(self, shape: Shape) -> int:
        if id(shape) not in self._numbers:
            entry = self._entry(shape)
            self._numbers[id(shape)] = len(self.entries)
            self.entries.append(entry)
        return self._numbers[id(shape)]

    def _entry(self, shape: Shape) -> list[Any]:
        if isinstance(shape, Hull):
            self.hulls.append(shape)
            return ["hull", len(shape.points), *map(len, vars(shape)["_rows"][1:])]
        if isinstance(shape, Mesh):
            cleaned = vars(shape)["_cleaned"]
            self.arrays += np.asarray(shape.vertices), np.asarray(shape.triangles), cleaned.nodes.view(np.uint8)
            self.arrays += [getattr(cleaned, name) for name in _MESH_ARRAYS]
            return ["mesh", vars(shape)["_digest"].hex()]
        if isinstance(shape, Compound):
            return ["compound", *([self.number(each.shape), *map(to_json, _rest_of(each))] for each in shape.children)]
        return ["plain", to_json(shape)]

    def hull_arrays(self) -> list[NDArray[Any]]:
        """Four for all hulls together, as a level has thousands."""
        points = np.array([point for hull in self.hulls for point in hull.points])
        rows = [vars(hull)["_rows"] for hull in self.hulls]
        return [points, *(np.frombuffer(b"".join(row[k].tobytes() for row in rows), np.uint8) for k in range(3))]


def pack(document: Document) -> bytes:
    packer, record = _Packer(), RecordWriter()
    numbers = {name: packer.number(shape) for name, shape in document["shapes"].items()}
    arrays = [record.add_array(array) for array in (*packer.hull_arrays(), *packer.arrays)]
    return record.finish([document | {"shapes": numbers}, packer.entries, arrays])


def _arrays(record: Record, places: list[list[Any]]) -> Iterator[NDArray[Any]]:
    for place in places:
        array = record.array_at(*place)
        array.flags.writeable = False
        yield array


def _hulls(entries: list[list[Any]], arrays: Iterator[NDArray[Any]]) -> Iterator[Hull]:
    points, rows = map(tuple, next(arrays).tolist()), next(arrays).view(SHAPE_ROW)
    vertices, faces = next(arrays).view(np.float64).reshape(-1, 3), next(arrays).view(FACE_ROW)
    vertex = face = 0
    for index, (_, point_count, vertex_count, face_count) in enumerate(entries):
        baked = HullRows(
            rows[index : index + 1], vertices[vertex : vertex + vertex_count], faces[face : face + face_count]
        )
        vertex, face = vertex + vertex_count, face + face_count
        yield Hull._trusted(points=tuple(itertools.islice(points, point_count)), _rows=baked)


def _mesh(digest: str, arrays: Iterator[NDArray[Any]]) -> Mesh:
    vertices, triangles, nodes = itertools.islice(arrays, 3)
    cleaned = CleanMesh.__new__(CleanMesh)
    vars(cleaned).update(zip(_MESH_ARRAYS, arrays, strict=False), nodes=nodes.view(layout_of(Node).dtype))
    return Mesh._trusted(vertices=vertices, triangles=triangles, _digest=bytes.fromhex(digest), _cleaned=cleaned)


def unpack(content: bytes) -> Document:
    record = Record(content)
    document, entries, places = record.tree
    arrays, shapes = _arrays(record, places), list[Shape]()
    hulls = iter(list(_hulls([entry for entry in entries if entry[0] == "hull"], arrays)))
    for kind, *rest in entries:
        if kind == "hull":
            shapes.append(next(hulls))
        elif kind == "mesh":
            shapes.append(_mesh(rest[0], arrays))
        elif kind == "compound":
            shapes.append(Compound([Child(shapes[number], *fields) for number, *fields in rest]))
        else:
            shapes.append(parse_shape(rest[0]))
    return dict(document, shapes={name: shapes[number] for name, number in document["shapes"].items()})
