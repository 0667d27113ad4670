"""Turns a glTF scene into entities: by its physics extensions if it uses one, and else as static scenery."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ecs_physics.components.collider import Collider
from ecs_physics.geometry.shapes.baked import Geometry
from ecs_physics.geometry.shapes.descriptions import Child, Mesh, Plane, Shape
from ecs_physics.geometry.shapes.library import ShapeLibrary
from ecs_physics.io.documents.limits import data_size
from ecs_physics.io.importers.building import Entry, Level
from ecs_physics.io.importers.faults import blaming
from ecs_physics.io.importers.gltf.bodies import Filters, material_fields, motion_components
from ecs_physics.io.importers.gltf.file import Gltf, Node
from ecs_physics.io.importers.gltf.joints import End, joints_of
from ecs_physics.io.importers.gltf.objects import Item
from ecs_physics.io.importers.gltf.shapes import KHR, OMI, Shapes
from ecs_physics.io.importers.solids import (
    Matrix,
    NoAreaError,
    Points,
    hull_of,
    joined,
    matrix_of,
    pose_fields,
    split_matrix,
)
from ecs_physics.kernel.maths import Vec3, dot
from ecs_physics.kernel.values import flatten
from ecs_physics.validation import checks

_READ = (KHR, OMI, "KHR_implicit_shapes", "OMI_physics_shape")


@dataclass
class _Part:
    """A collider or a trigger, in the space of the entity that it belongs to."""

    shape: Shape
    pose: dict[str, Any]
    material: Item | None
    filter: Item | None


@dataclass
class _Holder:
    """A node that has become an entity."""

    entry: Entry
    position: Points
    rotation: Matrix
    parts: list[_Part] = field(default_factory=list)
    shape: Shape | None = None
    filter: Item | None = None  # a compound trigger's own
    gathers: bool = False  # whether the triggers below it are its parts

    @property
    def is_dynamic(self) -> bool:
        return "rigid_body" in self.entry and "kinematic" not in self.entry["rigid_body"]

    def local(self, node: Node) -> tuple[Points, Matrix]:
        return self.rotation.T @ (node.matrix[:3, 3] - self.position), self.rotation.T @ _split(node)[0]

    def mobility(self, angular: bool, axis: Points, point: Points) -> float:
        if not self.is_dynamic:
            return 0.0
        body, geometry = self.entry["rigid_body"], Geometry.allocate()
        row = geometry.shapes[ShapeLibrary(geometry).add(self.shape)] if self.shape else None
        mass = body.get("mass") or (row.volume * Collider.density.default if row else 1.0)
        if not angular:
            return float(1 / mass)
        if "inertia" in body:
            moment = axis @ body["inertia"] @ axis
        else:
            moment = mass * dot(Vec3(*axis), row.inertia @ Vec3(*axis)) if row else mass
        arm = np.cross(axis, body.get("center_of_mass", flatten(row.centroid) if row else point) - point)
        return float(1 / (moment + mass * arm @ arm))


def _split(node: Node) -> tuple[Matrix, Matrix]:
    return split_matrix(node.matrix[:3, :3])


def _physics(node: Node) -> tuple[Item, str]:
    extensions = node.item["extensions"]
    return (extensions[KHR], KHR) if KHR in extensions else (extensions[OMI], OMI)


class _Builder:
    def __init__(self, level: Level) -> None:
        self._level, self._gltf = level, Gltf(level.sources)
        self._shapes, self._filters = Shapes(self._gltf), Filters()
        matrix = np.eye(4)
        matrix[:3, :3] = level.matrix
        self._nodes = {node.item: node for node in self._gltf.scene_nodes(matrix)}
        self._holders: list[_Holder] = []
        self._bodies: dict[Item, _Holder | None] = {}  # for each node, the nearest with a motion at or above it
        self._statics: dict[Item, _Holder | None] = {}  # and the nearest static collider
        self._triggers: dict[Item, _Holder] = {}  # the compound trigger that a node is part of

    def build(self) -> None:
        has_physics = any(_physics(node)[0] for node in self._nodes.values())
        for step in (self._add_solid, self._add_trigger) if has_physics else (self._add_scenery,):
            for node in self._nodes.values():
                with blaming(node.item.error):
                    step(node)
        for holder in self._holders:
            self._give_collider(holder)
        for node in self._nodes.values():
            with blaming(node.item.error):
                self._add_joint(node)
        self._filters.assign()
        for name in self._gltf.root.values("extensionsUsed", checks.TEXT):
            if name not in _READ and any(word in name.lower() for word in ("physics", "collider", "collision")):
                self._level.ignore("extensions", name)
        for key in ("animations", "skins"):
            for each in self._gltf.root.items(key):
                self._level.ignore(key, each.get("name", checks.TEXT, "") or str(each.path[-1]))

    def _name(self, node: Node) -> str:
        return node.item.get("name", checks.TEXT, "") or f"node{node.item.path[-1]}"

    def _hold(self, node: Node, suffix: str = "") -> _Holder:
        position, rotation = node.matrix[:3, 3], _split(node)[0]
        entry = {"name": self._level.unique(self._name(node) + suffix), "transform": pose_fields(position, rotation)}
        if "extras" in node.item and not suffix:
            data_size(node.item.fields["extras"])
            entry["data"] = node.item.fields["extras"]
        self._holders.append(_Holder(self._level.add(entry), position, rotation))
        return self._holders[-1]

    def _add_scenery(self, node: Node) -> None:
        if (mesh := node.item.maybe_choose("mesh", self._gltf.root.items("meshes"))) is not None:
            try:
                shape = self._shapes.of(mesh, _split(node)[1])
            except NoAreaError:
                self._level.ignore("meshes without area", self._name(node))
            else:
                self._hold(node).parts.append(_Part(shape, {}, None, None))

    def _add_solid(self, node: Node) -> None:
        (physics, dialect), above = _physics(node), node.parent and node.parent.item
        body, static = (self._bodies[above], self._statics[above]) if above else (None, None)
        if physics["motion"]:
            body = self._hold(node)
            body.entry |= motion_components(self._level, physics["motion"], dialect, *_split(node))
        if physics["collider"]:
            holder = body or (static := self._hold(node))
            self._add_part(holder, node, physics["collider"])
        self._bodies[node.item], self._statics[node.item] = body, static

    def _add_trigger(self, node: Node) -> None:
        """One with no shape of its own is made of the nodes that it lists, or else of the triggers below it."""
        physics = _physics(node)[0]
        inherited = node.parent and self._triggers.get(node.parent.item)
        trigger, holder = physics["trigger"], self._triggers.get(node.item)
        if inherited and not holder and not physics["motion"] and inherited.gathers:
            holder = self._triggers[node.item] = inherited
        if not trigger:
            return
        if not holder:
            holder = self._hold(node, ".trigger" if physics["motion"] or physics["collider"] else "")
            holder.entry["area"] = {}
            if body := self._bodies[node.item]:
                holder.entry["team"] = {"parent": body.entry["name"]}
        members = trigger.choose_all("nodes", self._gltf.root.items("nodes"))
        self._triggers |= dict.fromkeys(members, holder)
        if not self._add_part(holder, node, trigger) and not members:
            holder.gathers, self._triggers[node.item] = True, holder
        holder.filter = holder.filter or self._table(node, trigger, "collisionFilter")

    def _table(self, node: Node, collider: Item, key: str) -> Item | None:
        return collider.maybe_choose(key, self._gltf.root["extensions"][_physics(node)[1]].items(f"{key}s"))

    def _add_part(self, holder: _Holder, node: Node, collider: Item) -> bool:
        shape = self._shapes.of_collider(collider, _physics(node)[1], _split(node)[1])
        if shape is None:
            return False
        if holder.is_dynamic or "area" in holder.entry:
            if isinstance(shape, Plane):
                self._level.ignore("endless planes of dynamic bodies and triggers", self._name(node))
                return True
            if isinstance(shape, Mesh):
                self._level.ignore("the hollows in meshes of dynamic bodies and triggers", self._name(node))
                shape = hull_of(np.asarray(shape.vertices))
        pose = pose_fields(*holder.local(node))
        Child(shape, **pose)
        tables = (self._table(node, collider, key) for key in ("physicsMaterial", "collisionFilter"))
        holder.parts.append(_Part(shape, pose, *tables))
        return True

    def _give_collider(self, holder: _Holder) -> None:
        """Convex parts make one compound. A mesh or a plane cannot join it, and gets an entity of its own."""
        entry, level = holder.entry, self._level
        sheets = [part for part in holder.parts if isinstance(part.shape, Mesh | Plane)]
        if solids := [part for part in holder.parts if not isinstance(part.shape, Mesh | Plane)]:
            if any((part.material, part.filter) != (solids[0].material, solids[0].filter) for part in solids):
                level.ignore("all but the first material and filter of the bodies", entry["name"])
            holder.shape = joined([Child(part.shape, **part.pose) for part in solids])
            entry["collider"] = self._collider(holder.shape, solids[0].material, holder.filter or solids[0].filter)
        for part in sheets:
            collider = self._collider(part.shape, part.material, part.filter)
            child = Child(part.shape, **part.pose)
            if "collider" not in entry and child == Child(part.shape):
                entry["collider"] = collider
                continue
            pose = pose_fields(
                holder.position + holder.rotation @ np.array(child.position),
                holder.rotation @ matrix_of(child.rotation),
            )
            team = {"team": {"parent": entry["name"]}} if "rigid_body" in entry else {}
            level.add({"name": level.unique(entry["name"]), "transform": pose, "collider": collider} | team)
        if "collider" not in entry:
            entry.pop("area", None)

    def _collider(self, shape: Shape, material: Item | None, rules: Item | None) -> dict[str, Any]:
        collider = self._level.collider(shape) | material_fields(self._level, material)
        self._filters.enrol(rules, collider)
        return collider

    def _add_joint(self, node: Node) -> None:
        if not (joint := node.item["extensions"][KHR]["joint"]):
            return
        root, level = self._gltf.root, self._level
        description = joint.choose("joint", root["extensions"][KHR].items("physicsJoints"))
        other = self._nodes.get(joint.choose("connectedNode", root.items("nodes")))
        if other is None:
            raise joint.error("that node is not in the scene", "connectedNode")
        first, second = self._end(node), self._end(other)
        if first.name == second.name:
            level.ignore("joints within one body", self._name(node))
            return
        collide = joint.get("enableCollision", checks.FLAG, False)
        for fields in joints_of(level, description, (first, second), collide, self._name(node)):
            level.add({"name": level.unique(f"{self._name(node)}.joint"), "joint": fields})

    def _end(self, node: Node) -> End:
        holder = self._bodies[node.item] or self._statics[node.item] or self._hold(node, ".anchor")
        return End(holder.entry["name"], *holder.local(node), holder.mobility)


def build_gltf(level: Level) -> None:
    _Builder(level).build()
