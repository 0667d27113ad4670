"""Turns a glTF scene into entities: by its physics extensions if it uses one, and else as static scenery."""

import functools
from dataclasses import dataclass, field

import numpy as np

from ecs_physics.geometry.shapes.descriptions import Child, Mesh, Plane, Shape
from ecs_physics.io.documents.limits import data_size
from ecs_physics.io.importers.building import Entry, Level
from ecs_physics.io.importers.faults import blaming
from ecs_physics.io.importers.gltf.bodies import motion_components
from ecs_physics.io.importers.gltf.colliders import Colliders, Part
from ecs_physics.io.importers.gltf.extensions import INSTANCING, KHR, OMI, OMI_JOINT, list_unread
from ecs_physics.io.importers.gltf.file import Gltf, Node
from ecs_physics.io.importers.gltf.joints import End, JointBuilder, early_omi_limits, limits_of
from ecs_physics.io.importers.gltf.mobility import inverse_mass_at
from ecs_physics.io.importers.gltf.objects import Item
from ecs_physics.io.importers.gltf.shapes import Shapes
from ecs_physics.io.importers.solids import Matrix, NoAreaError, Points, hull_of, matrix_of, pose_fields, split_matrix
from ecs_physics.validation import checks


@dataclass
class _Holder:
    """A node that has become an entity."""

    entry: Entry
    position: Points
    rotation: Matrix
    parts: list[Part] = field(default_factory=list)
    shape: Shape | None = None
    filter: Item | None = None  # a compound trigger's, for those of its parts that have none
    gathers: bool = False  # whether the triggers below it are its parts

    @property
    def is_dynamic(self) -> bool:
        return "rigid_body" in self.entry and "kinematic" not in self.entry["rigid_body"]

    def local(self, node: Node) -> tuple[Points, Matrix]:
        return self.rotation.T @ (node.matrix[:3, 3] - self.position), self.rotation.T @ _split(node)[0]


def _split(node: Node) -> tuple[Matrix, Matrix]:
    return split_matrix(node.matrix[:3, :3])


def _physics(node: Node) -> tuple[Item, str]:
    extensions = node.item["extensions"]
    return (extensions[KHR], KHR) if KHR in extensions else (extensions[OMI], OMI)


class _Builder:
    def __init__(self, level: Level) -> None:
        self._level, self._gltf = level, Gltf(level.sources, level.ignore)
        self._shapes = Shapes(self._gltf)
        matrix = np.eye(4)
        matrix[:3, :3] = level.matrix
        self._nodes = {node.item: node for node in self._gltf.scene_nodes(matrix)}
        self._holders: list[_Holder] = []
        self._bodies: dict[Item, _Holder | None] = {}  # for each node, the nearest with a motion at or above it
        self._statics: dict[Item, _Holder | None] = {}  # and the nearest static collider
        self._triggers: dict[Item, _Holder] = {}  # the compound trigger that a node is part of

    def build(self) -> None:
        kinds = ("motion", "collider", "trigger", "joint")
        has_physics = any(key in _physics(node)[0] for node in self._nodes.values() for key in kinds)
        for step in (self._add_solid, self._add_trigger) if has_physics else (self._add_scenery,):
            for node in self._nodes.values():
                with blaming(node.item.error):
                    step(node)
        colliders = Colliders(self._level, [part for holder in self._holders for part in holder.parts])
        for holder in self._holders:
            self._give_collider(holder, colliders)
        for node in self._nodes.values():
            with blaming(node.item.error):
                self._add_joint(node)
        list_unread(self._gltf.root, self._level.ignore)

    def _hold(self, node: Node, suffix: str = "") -> _Holder:
        position, rotation = node.matrix[:3, 3], _split(node)[0]
        entry = {"name": self._level.unique(node.item.label() + suffix), "transform": pose_fields(position, rotation)}
        if "extras" in node.item and not suffix:
            data_size(node.item.fields["extras"])
            entry["data"] = node.item.fields["extras"]
        self._holders.append(_Holder(self._level.add(entry), position, rotation))
        return self._holders[-1]

    def _add_scenery(self, node: Node) -> None:
        if (mesh := self._gltf.mesh_of(node.item)) is None:
            return
        for matrix in self._gltf.instances_of(node):
            if matrix[:3, :3].any():
                instance = node._replace(matrix=matrix)
                try:
                    shape = self._shapes.of_mesh(mesh, _split(instance)[1])
                except NoAreaError:
                    self._level.ignore("shapes without area", node.item.label())
                else:
                    self._hold(instance).parts.append(Part(shape, {}))

    def _add_solid(self, node: Node) -> None:
        (physics, dialect), above = _physics(node), node.parent and node.parent.item
        body, static = (self._bodies[above], self._statics[above]) if above else (None, None)
        if physics["motion"]:
            body = self._hold(node)
            body.entry |= motion_components(self._level, physics["motion"], dialect, body.entry["name"], *_split(node))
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
            holder.entry["area"], holder.filter = {}, self._table(node, trigger, "collisionFilter")
            if body := self._bodies[node.item]:
                holder.entry["team"] = {"parent": body.entry["name"]}
        members = trigger.choose_all("nodes", self._gltf.root.items("nodes"))
        self._triggers |= dict.fromkeys(members, holder)
        if not self._add_part(holder, node, trigger) and not members:
            holder.gathers, self._triggers[node.item] = True, holder

    def _table(self, node: Node, collider: Item, key: str) -> Item | None:
        return collider.maybe_choose(key, self._gltf.root["extensions"][_physics(node)[1]].items(f"{key}s"))

    def _add_part(self, holder: _Holder, node: Node, collider: Item) -> bool:
        """Whether it names a shape. A scale of zero disables that."""
        dialect, stretch, label = _physics(node)[1], _split(node)[1], node.item.label()
        if (source := self._shapes.source_of(collider, dialect)) is None:
            return False
        if INSTANCING in node.item["extensions"] and source is not node.item:
            self._level.ignore("instances, for colliders that do not name their own node", label)
        try:
            shapes = [self._shapes.of_collider(source, collider, dialect, stretch)] if stretch.any() else []
            if shapes and (holder.is_dynamic or "area" in holder.entry):
                shapes = self._convex(shapes[0], "area" in holder.entry, label)
            elif shapes and isinstance(shapes[0], Mesh) and dialect == KHR and source.path[-2] != "shapes":
                shapes = [self._shapes.two_sided(shapes[0])]  # KHR gives only a plane a front
        except NoAreaError:
            self._level.ignore("shapes without area", label)
            return True
        pose = pose_fields(*holder.local(node))
        material, rules = (self._table(node, collider, key) for key in ("physicsMaterial", "collisionFilter"))
        for shape in shapes:
            Child(shape, **pose)
            holder.parts.append(Part(shape, pose, material, rules or holder.filter))
        return True

    def _convex(self, shape: Shape, is_trigger: bool, label: str) -> list[Shape]:
        if isinstance(shape, Plane):
            self._level.ignore("endless planes of dynamic bodies and triggers", label)
            return []
        if not isinstance(shape, Mesh):
            return [shape]
        parts = self._shapes.parts_of(shape)
        if is_trigger and not parts.is_closed:
            self._level.ignore("the hollows in open meshes of triggers", label)
            return [hull_of(np.asarray(shape.vertices))]
        if parts.filled:
            self._level.ignore("shallow hollows in intricate meshes", f"{label} (up to {parts.filled:.2g} m)")
        if parts.is_patched:
            self._level.ignore("small holes in meshes of dynamic bodies and triggers", label)
        return list(parts.hulls)

    def _give_collider(self, holder: _Holder, colliders: Colliders) -> None:
        """Convex parts make one compound. A mesh or a plane cannot join it, and gets an entity of its own."""
        entry, level = holder.entry, self._level
        sheets = [part for part in holder.parts if isinstance(part.shape, Mesh | Plane)]
        if solids := [part for part in holder.parts if not isinstance(part.shape, Mesh | Plane)]:
            holder.shape, entry["collider"] = colliders.of(solids, entry["name"])
        for part in sheets:
            _, collider = colliders.of([part._replace(pose={})], entry["name"])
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

    def _add_joint(self, node: Node) -> None:
        extensions, label, scale = node.item["extensions"], node.item.label(), self._level.scale
        dialect = KHR if extensions[KHR]["joint"] else OMI_JOINT
        if not (joint := extensions[KHR]["joint"] or extensions[OMI_JOINT]):
            return
        tables = self._gltf.root["extensions"][dialect]
        if "constraints" in joint:  # OMI's first form, where the joint's node is the frame on both bodies
            frames = node, node
            held = [self._named(joint, key) if joint.fields.get(key, -1) != -1 else None for key in ("nodeA", "nodeB")]
            limits, drives = early_omi_limits(joint.choose_all("constraints", tables.items("constraints")), scale), []
        else:
            description = joint.choose("joint", tables.items("physicsJoints"))
            held = [*(frames := (node, self._named(joint, "connectedNode")))]
            limits, drives = limits_of(description.items("limits"), scale), description.items("drives")
        first, second = (self._end(body, frame) for body, frame in zip(held, frames, strict=True))
        if first.name == second.name:
            self._level.ignore("joints within one body", label)
            return
        is_sided = drives or any(len(limit.axes) == 1 and limit.low != -limit.high for limit in limits)
        if is_sided and any(np.linalg.det(frame.matrix[:3, :3]) < 0 for frame in frames):
            self._level.ignore("the mirroring of joints' limits and drives", label)
        start = _Holder({}, frames[0].matrix[:3, 3], _split(frames[0])[0]).local(frames[1])
        builder = JointBuilder((first, second), start, lambda what: self._level.ignore(what, label))
        builder.add_limits(limits, dialect == KHR)  # Godot writes its solver's bias, 0.3, as OMI's stiffness
        builder.add_drives(drives, scale)
        for fields in builder.joints(joint.get("enableCollision", checks.FLAG, False)):
            self._level.add({"name": self._level.unique(f"{label}.joint"), "joint": fields})

    def _named(self, joint: Item, key: str) -> Node:
        if (node := self._nodes.get(joint.choose(key, self._gltf.root.items("nodes")))) is None:
            raise joint.error("that node is not in the scene", key)
        return node

    def _end(self, held: Node | None, frame: Node) -> End:
        holder = held and (self._bodies.get(held.item) or self._statics.get(held.item))
        holder = holder or self._hold(frame, ".anchor")
        pose = holder.local(frame)
        inverse_mass = functools.partial(inverse_mass_at, holder.entry.get("rigid_body"), holder.shape, *pose)
        return End(holder.entry["name"], *pose, functools.cache(inverse_mass))


def build_gltf(level: Level) -> None:
    _Builder(level).build()
