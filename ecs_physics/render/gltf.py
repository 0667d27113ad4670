"""Writes tracks as binary glTF 2.0: a node for each, and one animation."""

import json
import struct
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ecs_physics.geometry.shapes.descriptions import Shape
from ecs_physics.kernel.values import flatten
from ecs_physics.render.colours import to_linear
from ecs_physics.render.framing import around, upright
from ecs_physics.render.meshes import RenderMesh, render_mesh
from ecs_physics.render.soft_tracks import SoftTrack
from ecs_physics.render.tracks import FRAME, POSITION, ROTATION, SCALE, Track, Tracks
from ecs_physics.validation.checks import Array

_FLOAT = 5126
_UNSIGNED = 5125
_VERTICES = 34962
_INDICES = 34963
_TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4"}
_LARGEST = 2**32 - 1


class _Document:
    def __init__(self, plane_size: float) -> None:
        self.lists: dict[str, list[Any]] = {}
        self.binary = bytearray()
        self.channels: list[Any] = []
        self.samplers: list[Any] = []
        self._plane_size = plane_size
        self._primitives: dict[Shape, dict[str, Any]] = {}
        self._materials: dict[tuple[tuple[int, ...], bool], int] = {}
        self._meshes: dict[tuple[Shape, int], int] = {}

    def add(self, kind: str, item: dict[str, Any]) -> int:
        self.lists.setdefault(kind, []).append(item)
        return len(self.lists[kind]) - 1

    def _view(self, array: NDArray[Any], target: int | None = None) -> int:
        view = {"buffer": 0, "byteOffset": len(self.binary), "byteLength": array.nbytes}
        self.binary += array.tobytes()
        return self.add("bufferViews", view | ({"target": target} if target else {}))

    def one_by_one(self, count: int) -> int:
        """Weights for a key with none of `count` morph targets, and then one for each alone. Zeros are not stored."""
        places, ones = (count + np.arange(count) * (count + 1)).astype("<u4"), np.ones(count, "<f4")
        sparse = {
            "count": count,
            "indices": {"bufferView": self._view(places), "componentType": _UNSIGNED},
            "values": {"bufferView": self._view(ones)},
        }
        accessor = {"componentType": _FLOAT, "type": "SCALAR", "count": (count + 1) * count, "sparse": sparse}
        return self.add("accessors", accessor)

    def accessor(self, values: ArrayLike, target: int | None = None) -> int:
        array = np.asarray(values, "<u4" if target == _INDICES else "<f4")
        array = array.reshape(len(array), -1)
        accessor = {
            "bufferView": self._view(array, target),
            "componentType": _UNSIGNED if target == _INDICES else _FLOAT,
            "type": _TYPES[array.shape[1]],
            "count": len(array),
        }
        return self.add("accessors", accessor | {"min": array.min(0).tolist(), "max": array.max(0).tolist()})

    def mesh(self, shape: Shape, colour: tuple[int, ...]) -> int:
        if shape not in self._primitives:
            mesh = render_mesh(shape, plane_size=self._plane_size)
            if not len(mesh.triangles):  # a height field of nothing but holes; glTF has no empty meshes
                mesh = RenderMesh(
                    np.zeros((3, 3), np.float32), np.eye(3, dtype=np.float32), np.arange(3, dtype=np.uint32)
                )
            self._primitives[shape] = self.primitive(*mesh)
        if (key := (shape, self.material(colour))) not in self._meshes:
            primitive = self._primitives[shape] | {"material": key[1]}
            self._meshes[key] = self.add("meshes", {"name": type(shape).__name__.lower(), "primitives": [primitive]})
        return self._meshes[key]

    def attributes(self, vertices: ArrayLike, normals: ArrayLike) -> dict[str, int]:
        return {"POSITION": self.accessor(vertices, _VERTICES), "NORMAL": self.accessor(normals, _VERTICES)}

    def primitive(self, vertices: ArrayLike, normals: ArrayLike, triangles: ArrayLike) -> dict[str, Any]:
        return {
            "attributes": self.attributes(vertices, normals),
            "indices": self.accessor(np.ravel(triangles), _INDICES),
        }

    def material(self, colour: tuple[int, ...], two_sided: bool = False) -> int:
        if (colour, two_sided) not in self._materials:
            factor = [*to_linear(np.array(colour[:3])).tolist(), colour[3] / 255]
            surface = {"baseColorFactor": factor, "metallicFactor": 0, "roughnessFactor": 0.7}
            material: dict[str, Any] = {
                "pbrMetallicRoughness": surface,
                "alphaMode": "OPAQUE" if colour[3] == 255 else "BLEND",
            }
            material |= {"doubleSided": True} if two_sided else {}
            self._materials[colour, two_sided] = self.add("materials", {"name": f"#{bytes(colour).hex()}", **material})
        return self._materials[colour, two_sided]

    def animate(self, node: int, path: str, times: int, values: int, interpolation: str = "LINEAR") -> None:
        self.channels.append({"sampler": len(self.samplers), "target": {"node": node, "path": path}})
        self.samplers.append({"input": times, "output": values, "interpolation": interpolation})


def _add_track(document: _Document, track: Track, keys: Array, times: Array) -> int:
    pose = {"translation": keys[:, POSITION], "rotation": keys[:, ROTATION]}
    fields: dict[str, Any] = {"mesh": document.mesh(track.shape, tuple(track.colour))}
    if (keys[:, SCALE] != 1.0).any():  # in a child, as the node's own scale hides it
        child = document.add("nodes", {"name": f"{track.name} (scaled)", "scale": keys[0, SCALE].tolist(), **fields})
        fields = {"children": [child]}
        if (keys[:, SCALE] != keys[0, SCALE]).any():
            moments = document.accessor(times[keys[:, FRAME].astype(int)])
            document.animate(child, "scale", moments, document.accessor(keys[:, SCALE]))
    fields = {"name": track.name, **fields}
    fields |= {path: values[0].tolist() for path, values in pose.items()}
    node = _add_node(document, track, fields, times)
    if moving := [path for path, values in pose.items() if (values != values[0]).any()]:
        moments = document.accessor(times[keys[:, FRAME].astype(int)])
        for path in moving:
            document.animate(node, path, moments, document.accessor(pose[path]))
    return node


def _add_soft_track(document: _Document, track: SoftTrack, times: Array) -> int:
    """Each key after the first is a morph target."""
    vertices = track.vertices
    normals = [np.where(each.any(axis=1, keepdims=True), each, (0, 1, 0)) for each in track.normals]
    primitive = document.primitive(vertices[0], normals[0], track.triangles)
    primitive["material"] = document.material(tuple(track.colour), two_sided=True)
    if later := range(1, len(vertices)):
        primitive["targets"] = [document.attributes(vertices[k] - vertices[0], normals[k] - normals[0]) for k in later]
    mesh = document.add("meshes", {"name": track.name, "primitives": [primitive]})
    node = _add_node(document, track, {"name": track.name, "mesh": mesh, "translation": track.origin.tolist()}, times)
    if later:
        document.animate(node, "weights", document.accessor(times[track.frames]), document.one_by_one(len(later)))
    return node


def _add_node(document: _Document, track: Track | SoftTrack, fields: dict[str, Any], times: Array) -> int:
    node = document.add("nodes", fields | ({"scale": [0, 0, 0]} if track.first else {}))
    if track.first or track.end:  # glTF cannot hide a node, so it shrinks to nothing
        sizes = {0: 0, track.first: 1} | ({track.end: 0} if track.end else {})
        scales = np.repeat(list(sizes.values()), 3).reshape(-1, 3)
        document.animate(node, "scale", document.accessor(times[list(sizes)]), document.accessor(scales), "STEP")
    return node


def to_glb(recorded: Tracks, title: str) -> bytes:
    (keys, firsts), times = recorded.keys(), np.array(recorded.times) - recorded.times[0]
    centre, radius = around(np.vstack([keys[:, POSITION], recorded.soft.visits().places, *recorded.opening.corners]))
    document = _Document(min(1e6, 2 * float(np.linalg.norm(centre)) + 8 * radius))
    nodes = [
        _add_track(document, track, keys[first:end], times)
        for track, first, end in zip(recorded.tracks, firsts, firsts[1:], strict=False)
    ]
    nodes += [_add_soft_track(document, track, times) for track in recorded.soft.tracks]
    root = {"name": title, "rotation": flatten(upright(recorded.store))} | ({"children": nodes} if nodes else {})
    document.add("scenes", {"nodes": [document.add("nodes", root)]})
    if document.channels:
        document.add("animations", {"name": title, "channels": document.channels, "samplers": document.samplers})
    if document.binary:
        document.add("buffers", {"byteLength": len(document.binary)})
    text = json.dumps({"asset": {"version": "2.0", "generator": "ecs-physics"}, "scene": 0, **document.lists}).encode()
    chunks = [(b"JSON", text + b" " * (-len(text) % 4)), (b"BIN\0", bytes(document.binary))][: 1 + bool(nodes)]
    if (size := 12 + sum(8 + len(chunk) for _, chunk in chunks)) > _LARGEST:
        raise ValueError("a .glb file holds at most 4 GiB; record fewer steps")
    parts = [part for kind, chunk in chunks for part in (struct.pack("<I4s", len(chunk), kind), chunk)]
    return b"".join([struct.pack("<4sII", b"glTF", 2, size), *parts])
