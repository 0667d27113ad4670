"""Reads glTF 2.0, as text or binary: its nodes with their poses, and its meshes as triangles."""

import base64
import functools
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from ecs_physics.io.documents.text import decode, parse
from ecs_physics.io.importers.gltf.objects import COUNT, Item
from ecs_physics.io.importers.solids import Matrix, Points, Surface, matrix_of, transformed
from ecs_physics.io.importers.sources import Sources, read_file
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadValueError

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_TRIANGLES = 4
_STRIP = 5
_FAN = 6
_COMPRESSIONS = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression")
_MOST_ELEMENTS = 2**25
_MATRIX = checks.Vector(-1e9, 1e9, 16)


class Node(NamedTuple):
    item: Item
    parent: "Node | None"
    matrix: Matrix  # 4 by 4, to the world


def _chunks(content: bytes) -> tuple[bytes, bytes | None]:
    """The JSON, and the binary chunk if there is one."""
    if not content.startswith(b"glTF"):
        return content, None
    if len(content) < 20 or len(content) < (size := struct.unpack_from("<I", content, 8)[0]):
        raise BadValueError("the file ends too early", f"byte {len(content)}")
    chunks, start = dict[bytes, bytes](), 12
    while start + 8 <= size:
        length, kind = struct.unpack_from("<I4s", content, start)
        if start + 8 + length > size:
            raise BadValueError("this chunk is longer than the file", f"byte {start}")
        chunks.setdefault(kind, content[start + 8 : start + 8 + length])
        start += 8 + length
    if b"JSON" not in chunks:
        raise BadValueError("it has no JSON chunk; only glTF 2.0 is read", "byte 12")
    return chunks[b"JSON"].rstrip(b"\0"), chunks.get(b"BIN\0")


def local_matrix(node: Item) -> Matrix:
    if "matrix" in node:
        return np.reshape(node.get("matrix", _MATRIX), (4, 4)).T
    matrix = np.diag([*node.get("scale", checks.OFFSET, (1.0, 1.0, 1.0)), 1.0])
    if "rotation" in node:
        matrix[:3, :3] = matrix_of(node.get("rotation", checks.ROTATION)) @ matrix[:3, :3]
    matrix[:3, 3] = node.get("translation", checks.POSITION, 0.0)
    return matrix


def placed(triangles: Points, matrix: Matrix) -> Points:
    return transformed(triangles, matrix[:3, :3]) + matrix[:3, 3]


class Gltf:
    def __init__(self, sources: Sources) -> None:
        text, self._binary = _chunks(read_file(sources.path))
        self._sources, self.root = sources, Item(parse(decode(text)))
        if not (version := self.root["asset"].get("version", checks.TEXT)).startswith("2"):
            raise BadValueError(f"only glTF 2.0 is read, not {checks.show(version)}", "asset", "version")
        self._buffer, self.surfaces_of = functools.cache(self._read_buffer), functools.cache(self._read_mesh)

    def scene_nodes(self, matrix: Matrix) -> list[Node]:
        """Those of the default scene, each parent before its children."""
        root, nodes = self.root, self.root.items("nodes")
        if scenes := root.items("scenes"):
            tops = (root.choose("scene", scenes) if "scene" in root else scenes[0]).choose_all("nodes", nodes)
        else:
            children = {child for node in nodes for child in node.choose_all("children", nodes)}
            tops = [node for node in nodes if node not in children]
        return list(self.descend([(node, matrix @ local_matrix(node)) for node in tops]))

    def descend(self, tops: Sequence[tuple[Item, Matrix]]) -> Iterator[Node]:
        waiting, seen = [Node(item, None, matrix) for item, matrix in reversed(tops)], set()
        while waiting:
            node = waiting.pop()
            if node.item in seen:
                raise node.item.error("a node must have one parent, and cannot be its own descendant")
            if not abs(node.matrix).max() <= checks.FARTHEST:
                raise node.item.error("with those of its parents, its transform is too large")
            seen.add(node.item)
            yield node
            children = reversed(node.item.choose_all("children", self.root.items("nodes")))
            waiting += [Node(child, node, node.matrix @ local_matrix(child)) for child in children]

    def surfaces(self, nodes: Sequence[Node]) -> list[Surface]:
        meshes = [(node, node.item.maybe_choose("mesh", self.root.items("meshes"))) for node in nodes]
        found = [(node, surface) for node, mesh in meshes if mesh is not None for surface in self.surfaces_of(mesh)]
        if sum(len(surface.triangles) for _, surface in found) > _MOST_ELEMENTS:
            raise BadValueError(f"a model may have at most {_MOST_ELEMENTS:,} triangles")
        return [Surface(surface.material, placed(surface.triangles, node.matrix)) for node, surface in found]

    def _read_mesh(self, mesh: Item) -> list[Surface]:
        surfaces = []
        for primitive in mesh.items("primitives"):
            mode = primitive.get("mode", COUNT, _TRIANGLES)
            if mode in (_TRIANGLES, _STRIP, _FAN) and "POSITION" in primitive["attributes"]:
                material = primitive.maybe_choose("material", self.root.items("materials"))
                name = material.get("name", checks.TEXT, "") if material else ""
                surfaces.append(Surface(name, self._triangles(primitive, mode)))
        return surfaces

    def _triangles(self, primitive: Item, mode: int) -> Points:
        for name in self.root.values("extensionsRequired"):
            if name in _COMPRESSIONS:
                raise primitive.error(f"{name} is not read; export the file without compression")
        accessors = self.root.items("accessors")
        points = self._accessor(primitive["attributes"].choose("POSITION", accessors), "VEC3", 3)
        indices: NDArray[Any] = np.arange(len(points))
        if "indices" in primitive:
            indices = self._accessor(primitive.choose("indices", accessors), "SCALAR", 1).ravel().astype(np.intp)
        if len(indices) and not 0 <= indices.min() <= indices.max() < len(points):
            raise primitive.error(f"an index is out of range: there are {len(points)} vertices", "indices")
        if mode == _TRIANGLES:
            return np.asarray(points[indices[: len(indices) // 3 * 3].reshape(-1, 3)])
        first = np.arange(max(len(indices) - 2, 0))
        odd = first % 2
        corners = (first, first + 1 + odd, first + 2 - odd) if mode == _STRIP else (0 * first, first + 1, first + 2)
        return np.asarray(points[indices[np.column_stack(corners)]])

    def _accessor(self, accessor: Item, kind: str, width: int) -> Points:
        accessor.get("type", checks.Choice(kind))
        count = accessor.get("count", checks.Integer(0, _MOST_ELEMENTS))
        dtype = self._dtype(accessor)
        values = self._view(accessor, dtype, count, width) if "bufferView" in accessor else np.zeros((count, width))
        if sparse := accessor["sparse"]:
            changed = sparse.get("count", checks.Integer(0, count))
            places = self._view(sparse["indices"], self._dtype(sparse["indices"]), changed, 1).ravel()
            if not ((places >= 0) & (places < count)).all():
                raise sparse.error("an index is out of range", "indices")
            values[places.astype(np.intp)] = self._view(sparse["values"], dtype, changed, width)
        if not np.isfinite(values).all():
            raise accessor.error("it holds a number that is not finite")
        if dtype.kind != "f" and accessor.get("normalized", checks.FLAG, False):
            return np.asarray(np.maximum(values / np.iinfo(dtype).max, -1.0))
        return values

    def _dtype(self, item: Item) -> np.dtype[Any]:
        if (code := item.get("componentType", COUNT)) not in _COMPONENTS:
            raise item.error(f"unknown value {code}", "componentType")
        return np.dtype(_COMPONENTS[code])

    def _view(self, item: Item, dtype: np.dtype[Any], count: int, width: int) -> Points:
        view = item.choose("bufferView", self.root.items("bufferViews"))
        buffer = self._buffer(view.choose("buffer", self.root.items("buffers")))
        size = width * dtype.itemsize
        start = view.get("byteOffset", COUNT, 0)
        stride = view.get("byteStride", checks.Integer(0, 252), 0) or size
        content = memoryview(buffer)[start : start + view.get("byteLength", COUNT)][item.get("byteOffset", COUNT, 0) :]
        if count and len(content) < (needed := (count - 1) * stride + size):
            raise item.error(f"it needs {needed} bytes, but its buffer has only {len(content)} there")
        return np.ndarray((count, width), dtype, content, 0, (stride, dtype.itemsize)).astype(np.float64)

    def _read_buffer(self, buffer: Item) -> bytes:
        if "uri" not in buffer and self._binary is not None:
            return self._binary
        if (uri := buffer.get("uri", checks.TEXT)).startswith("data:"):
            try:
                return base64.b64decode(uri.partition(",")[2])
            except ValueError:
                raise buffer.error("is not valid base64", "uri") from None
        if not (path := self._sources.find(unquote(uri).replace("\\", "/")) or self._sources.find(uri)):
            raise buffer.error(f"no such file beside this one: {uri[:200]!r}", "uri")
        return read_file(path)


def gltf_surfaces(sources: Sources) -> list[Surface]:
    gltf = Gltf(sources)
    return gltf.surfaces(gltf.scene_nodes(np.eye(4)))
