"""The nodes of a glTF file with their poses, and its meshes as triangles: morphed, skinned and instanced."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecs_physics.io.importers.gltf.buffers import MOST_ELEMENTS, Buffers
from ecs_physics.io.importers.gltf.extensions import INSTANCING, Ignore
from ecs_physics.io.importers.gltf.objects import COUNT, NUMBER, Item
from ecs_physics.io.importers.solids import Matrix, Points, Surface, matrix_of, transformed
from ecs_physics.io.importers.sources import Sources
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadValueError

_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_MATRIX = checks.Vector(-1e9, 1e9, 16)
_MOST_INSTANCES = 10**6  # in a file
_OF_AN_INSTANCE = {"TRANSLATION": (0.0, 0.0, 0.0), "ROTATION": (0.0, 0.0, 0.0, 1.0), "SCALE": (1.0, 1.0, 1.0)}


class Node(NamedTuple):
    item: Item
    parent: "Node | None"
    matrix: Matrix  # 4 by 4, to the world


class PosedMesh(NamedTuple):
    mesh: Item
    weights: tuple[float, ...]  # of its morph targets
    skinned: Item | None  # the node whose skin bends it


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
    def __init__(self, sources: Sources, ignore: Ignore = lambda what, instance: None) -> None:
        self._buffers, self._ignore, self._instances = Buffers(sources), ignore, 0
        self.root = self._buffers.root
        self.surfaces_of = functools.cache(self._read_mesh)

    def scene_nodes(self, matrix: Matrix) -> list[Node]:
        """Those of the default scene, each parent before its children."""
        root = self.root
        if scenes := root.items("scenes"):
            scene = root.choose("scene", scenes) if "scene" in root else scenes[0]
            tops = scene.choose_all("nodes", root.items("nodes"))
        else:
            tops = self._roots()
        return list(self.descend([(node, matrix @ local_matrix(node)) for node in tops]))

    def _roots(self) -> list[Item]:
        nodes = self.root.items("nodes")
        children = {child for node in nodes for child in node.choose_all("children", nodes)}
        return [node for node in nodes if node not in children]

    @functools.cached_property
    def _matrices(self) -> dict[Item, Matrix]:
        """To the file's own space, for nodes outside the scene too."""
        return {node.item: node.matrix for node in self.descend([(top, local_matrix(top)) for top in self._roots()])}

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

    def unposed(self, mesh: Item) -> PosedMesh:
        return PosedMesh(mesh, tuple(mesh.values("weights", NUMBER)), None)

    def mesh_of(self, node: Item) -> PosedMesh | None:
        if (mesh := node.maybe_choose("mesh", self.root.items("meshes"))) is None:
            return None
        weights = (node if "weights" in node else mesh).values("weights", NUMBER)
        return PosedMesh(mesh, tuple(weights), node if "skin" in node else None)

    def instances_of(self, node: Node) -> Matrix:
        """The matrix to the world of each copy of its mesh."""
        attributes = node.item["extensions"][INSTANCING]["attributes"]
        given = {
            key: self._buffers.read(attributes, key, f"VEC{len(usual)}")
            for key, usual in _OF_AN_INSTANCE.items()
            if key in attributes
        }
        if not given:
            return node.matrix[None]
        count, *others = {len(values) for values in given.values()}
        self._instances += count
        if others:
            raise attributes.error("they must all have the same count")
        if self._instances > _MOST_INSTANCES:
            raise attributes.error(f"a file may have at most {_MOST_INSTANCES:,} instances")
        shifts, turns, scales = (given.get(key, np.tile(usual, (count, 1))) for key, usual in _OF_AN_INSTANCE.items())
        if not turns.any(axis=1).all():
            raise attributes.error("a rotation is all zeros", "ROTATION")
        matrices = np.tile(np.eye(4), (count, 1, 1))
        if count:
            matrices[:, :3, :3], matrices[:, :3, 3] = matrix_of(turns) * scales[:, None], shifts
        return np.asarray(node.matrix @ matrices)

    def surfaces(self, nodes: Iterable[Node]) -> list[Surface]:
        meshes = [(mesh, self.instances_of(node)) for node in nodes if (mesh := self.mesh_of(node.item))]
        found = [(surface, matrices) for mesh, matrices in meshes for surface in self.surfaces_of(mesh)]
        if sum(len(surface.triangles) * len(matrices) for surface, matrices in found) > MOST_ELEMENTS:
            raise BadValueError(f"a model may have at most {MOST_ELEMENTS:,} triangles")
        return [
            Surface(surface.material, placed(surface.triangles, matrix))
            for surface, matrices in found
            for matrix in matrices
            if matrix[:3, :3].any()
        ]

    def _read_mesh(self, posed: PosedMesh) -> list[Surface]:
        surfaces = []
        for primitive in posed.mesh.items("primitives"):
            mode = primitive.get("mode", COUNT, _TRIANGLES)
            if mode in (_TRIANGLES, _STRIP, _FAN) and "POSITION" in primitive["attributes"]:
                material = primitive.maybe_choose("material", self.root.items("materials"))
                name = material.get("name", checks.TEXT, "") if material else ""
                surfaces.append(Surface(name, self._triangles(primitive, mode, self._points(primitive, posed))))
            else:
                self._ignore("points and lines", posed.mesh.label())
        return surfaces

    def _points(self, primitive: Item, posed: PosedMesh) -> Points:
        points = self._buffers.read(primitive["attributes"], "POSITION", "VEC3")
        for weight, target in zip(posed.weights, primitive.items("targets"), strict=False):
            if weight and "POSITION" in target:
                points += weight * self._for_each(points, target, "POSITION", "VEC3")
        if posed.skinned and "JOINTS_0" in primitive["attributes"]:
            return self._skinned(points, primitive["attributes"], posed.skinned)
        return points

    def _for_each(self, points: Points, owner: Item, key: str, kind: str) -> Points:
        if len(values := self._buffers.read(owner, key, kind)) != len(points):
            raise owner.error(f"it has {len(values)} elements, but there are {len(points)} vertices", key)
        return values

    def _skinned(self, points: Points, attributes: Item, node: Item) -> Points:
        """Only the joints place a skinned mesh, so the node's own transform, which is applied later, is undone."""
        skin = node.choose("skin", self.root.items("skins"))
        joints = skin.choose_all("joints", self.root.items("nodes"))
        if not joints or any(each not in self._matrices for each in (node, *joints)):
            raise skin.error("it needs joints, and none may be its own descendant")
        bones = np.linalg.pinv(self._matrices[node]) @ np.array([self._matrices[joint] for joint in joints])
        if "inverseBindMatrices" in skin:
            if len(binds := self._buffers.read(skin, "inverseBindMatrices", "MAT4")) < len(joints):
                raise skin.error(f"it has {len(binds)} matrices for {len(joints)} joints", "inverseBindMatrices")
            bones = bones @ binds[: len(joints)].reshape(-1, 4, 4).swapaxes(1, 2)
        bent = np.zeros_like(points)
        for index in itertools.takewhile(lambda index: f"JOINTS_{index}" in attributes, itertools.count()):
            numbers = self._for_each(points, attributes, f"JOINTS_{index}", "VEC4").astype(np.intp)
            weights = self._for_each(points, attributes, f"WEIGHTS_{index}", "VEC4")
            if not ((numbers >= 0) & (numbers < len(joints))).all():
                raise attributes.error(f"an index is out of range: there are {len(joints)} joints", f"JOINTS_{index}")
            for bone, weight in zip(numbers.T, weights.T, strict=True):
                bent += weight[:, None] * (np.einsum("nij,nj->ni", bones[bone, :3, :3], points) + bones[bone, :3, 3])
        return bent

    def _triangles(self, primitive: Item, mode: int, points: Points) -> Points:
        indices: NDArray[Any] = np.arange(len(points))
        if "indices" in primitive:
            indices = self._buffers.read(primitive, "indices", "SCALAR").ravel().astype(np.intp)
        if len(indices) and not 0 <= indices.min() <= indices.max() < len(points):
            raise primitive.error(f"an index is out of range: there are {len(points)} vertices", "indices")
        if mode == _TRIANGLES:
            return np.asarray(points[indices[: len(indices) // 3 * 3].reshape(-1, 3)])
        first = np.arange(max(len(indices) - 2, 0))
        odd = first % 2
        corners = (first, first + 1 + odd, first + 2 - odd) if mode == _STRIP else (0 * first, first + 1, first + 2)
        return np.asarray(points[indices[np.column_stack(corners)]])


def gltf_surfaces(sources: Sources) -> list[Surface]:
    gltf = Gltf(sources)
    return gltf.surfaces(gltf.scene_nodes(np.eye(4)))
