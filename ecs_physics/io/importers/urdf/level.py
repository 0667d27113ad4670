"""Turns a robot into entities: one for each link and joint, with its name."""

import itertools
import math
from collections import defaultdict
from typing import Any

from ecs_physics.components.joint import Joint as JointComponent
from ecs_physics.dynamics.joint_parts import AXES
from ecs_physics.geometry.shapes.descriptions import Child, Mesh, Plane, Shape
from ecs_physics.io.importers.building import Entry, Level
from ecs_physics.io.importers.faults import blaming
from ecs_physics.io.importers.solids import joined, pose_fields
from ecs_physics.io.importers.sources import read_file
from ecs_physics.io.importers.urdf import joints
from ecs_physics.io.importers.urdf.elements import parse_xml
from ecs_physics.io.importers.urdf.masses import Mass, Weld, completed, stand_in, stated_mass, total
from ecs_physics.io.importers.urdf.robot import ONE_AXIS, Joint, Link, Placement, read_robot
from ecs_physics.io.importers.urdf.shapes import Colours, Part, parts_of, surface_of


class _Builder:
    def __init__(self, level: Level) -> None:
        self._level, self._options = level, level.robot
        self._root = parse_xml(read_file(level.sources.path))
        self._links, named = read_robot(self._root, level.scale)
        self._joints = list(named.values())
        self._mimics = joints.read_mimics(named)
        self._starts = joints.starts_of(level, self._joints, self._mimics)
        self._masses = {link: stated_mass(level, link) for link in self._links}
        self._poses: dict[Link, Placement] = {}  # in the world
        self._welds: dict[Link, Weld] = {}
        self._carriers: dict[Link, Link] = {}
        self._entries: dict[str, Entry] = {}  # by the name in the file
        self._solid: dict[Link, list[Entry]] = {}  # the entities that have each link's colliders

    def build(self) -> None:
        self._place_links()
        self._add_links()
        self._add_bodies()
        for joint in self._joints:
            with blaming(joint.element.error):
                self._add_joint(joint)
        for follower, mimic in self._mimics.items():
            fields, a, b = joints.transmission_of(follower, mimic)
            fields |= self._end("a", a.child, joints.axis_frame(a)) | self._end("b", b.child, joints.axis_frame(b))
            self._level.add({"name": self._level.unique(f"{follower.name}.mimic"), "joint": fields | {"collide": True}})
        self._assign_owners()
        if self._options.self_collision:
            self._part_neighbours()
        for what, line in self._root.unread():
            self._level.ignore(what, f"line {line}")

    def _place_links(self) -> None:
        for link in self._links:
            if joint := link.joint:
                self._poses[link] = self._poses[joint.parent] @ joint.moved(self._starts[joint])
                above = self._welds[joint.parent]
                is_loose = joint.parent.is_world and self._options.base == "free"
                self._welds[link] = above if joint.type == "fixed" and not is_loose else Weld(above)
            else:
                self._poses[link], self._welds[link] = Placement(rotation=self._level.turn), Weld(None)
            self._welds[link].links.append(link)
        root = self._links[0]
        base = self._welds[root]
        is_massless = not any(self._masses[link].mass for link in base.links)
        chosen = self._options.base or ("fixed" if is_massless else "free")
        base.is_static = root.is_world or chosen == "fixed"
        for weld in dict.fromkeys(self._welds.values()):
            self._carriers |= weld.carriers(self._masses)

    def _entry(self, name: str) -> Entry:
        """A joint that has a link's name shares its entity."""
        if name not in self._entries:
            self._entries[name] = self._level.add({"name": self._level.unique(name)})
        return self._entries[name]

    def _add_links(self) -> None:
        for name in [link.name for link in self._links] + [joint.name for joint in self._joints]:
            self._entry(name)  # before any name is made up
        colours = Colours(self._level, self._root, self._links)
        for link in self._links:
            entry = self._entry(link.name)
            with blaming(link.element.error):
                entry["transform"] = pose_fields(*self._poses[link])
            if colour := colours.of(link):
                entry["data"] = {"color": colour}
            if (carrier := self._carriers[link]) is not link:
                entry["team"] = {"parent": self._entry(carrier.name)["name"]}

    def _in_carrier(self, link: Link) -> Placement:
        carrier = self._carriers[link]
        return Placement() if carrier is link else self._poses[carrier].inverse() @ self._poses[link]

    def _add_bodies(self) -> None:
        loads: dict[Link, list[Link]] = defaultdict(list)
        for link in self._links:
            loads[self._carriers[link]].append(link)
        masses: dict[Link, Mass] = {}
        for carrier, links in loads.items():
            with blaming(carrier.element.error):
                shape = self._add_colliders(carrier, links)
            if not self._welds[carrier].is_static:
                mass = total([self._masses[link].placed(self._in_carrier(link)) for link in links])
                masses[carrier] = completed(self._level, carrier, mass, shape)
        heaviest: dict[Link, Mass] = {}  # of the nearest bodies with a mass at or below each link
        for link in reversed(self._links):
            own = masses.get(self._carriers[link], Mass())
            below = (heaviest[child] for child in link.children)
            heaviest[link] = own if own.mass else max(below, key=lambda each: each.mass, default=own)
        lightest = min((mass for mass in masses.values() if mass.mass), key=lambda each: each.mass, default=None)
        for link, mass in masses.items():
            if not mass.mass:
                self._level.ignore("the lack of mass in moving links without shapes, which get a slight one", link.name)
                mass = stand_in(heaviest[link] if heaviest[link].mass else lightest)
            with blaming(link.element.error):
                self._entry(link.name)["rigid_body"] = mass.fields()

    def _add_colliders(self, carrier: Link, links: list[Link]) -> Shape | None:
        """Convex parts make one compound. A mesh or a plane cannot join it, and gets an entity of its own."""
        level, entry = self._level, self._entry(carrier.name)
        surfaces = {link: surface_of(link) for link in links}
        parts: list[Part] = []
        surface = None
        for link in sorted(links, key=lambda link: link is not carrier):
            if own := parts_of(level, link, self._welds[link].is_static):
                parts += [Part(shape, self._in_carrier(link) @ placement) for shape, placement in own]
                if surface is not None and surfaces[link] not in ({}, surface):
                    level.ignore("the <contact> of links that another carries", link.name)
                surface = surfaces[link] if surface is None else surface
        children = [Child(shape, **pose_fields(*placement)) for shape, placement in parts]
        solids = [child for child in children if not isinstance(child.shape, Mesh | Plane)]
        holders = [(entry, joined(solids))] if solids else []
        for part, child in zip(parts, children, strict=True):
            if not holders and child == Child(child.shape):
                holders.append((entry, child.shape))
            elif isinstance(child.shape, Mesh | Plane):
                pose = pose_fields(*self._poses[carrier] @ part.placement)
                extra = {"name": level.unique(entry["name"]), "transform": pose, "team": {"parent": entry["name"]}}
                holders.append(
                    (level.add(extra | {key: dict(entry[key]) for key in entry.keys() & {"data"}}), child.shape)
                )
        for holder, shape in holders:
            holder["collider"] = level.collider(shape) | (surface or {})
        self._solid[carrier] = [holder for holder, _ in holders]
        return holders[0][1] if solids else None

    def _end(self, key: str, link: Link, frame: Placement) -> dict[str, Any]:
        name = self._entry(self._carriers[link].name)["name"]
        return {key: name, f"frame_{key}": pose_fields(*self._in_carrier(link) @ frame)}

    def _is_loose(self, joint: Joint) -> bool:
        is_cut = joint.type == "fixed" and self._welds[joint.parent] is not self._welds[joint.child]
        return joint.type == "floating" or is_cut

    def _add_joint(self, joint: Joint) -> None:
        if self._is_loose(joint):
            return
        level, entry, start = self._level, self._entry(joint.name), self._starts[joint]
        fields, frame = joints.fields_of(level, joint), joints.axis_frame(joint)
        if self._carriers[joint.parent] is self._carriers[joint.child]:
            return
        fields |= self._end("a", joint.parent, joint.origin @ frame) | self._end("b", joint.child, frame)
        if ratings := joints.ratings_of(joint):
            entry["data"] = entry.get("data", {}) | ratings
        if self._options.motors and joint.type in ONE_AXIS and joint not in self._mimics:
            fields |= joints.motor_of(level, joint, start)
        if joint.parent.is_world and joint.type == "planar":  # it moves over the world's shapes
            fields["collide"] = True
        JointComponent(**fields)
        entry["joint"] = fields
        if fields["type"] == "hinge" and abs(start) > math.pi / 2:  # its frames do not tell whole turns
            entry["resume"] = {"angle": start}

    def _assign_owners(self) -> None:
        """Colliders with one owner do not meet. That is the first link of a machine, or else of a weld."""
        owners: dict[Link | None, Link] = {}  # under `None`, the first that a joint lets move on the world
        for link in self._links:
            joint = link.joint
            if not joint or self._is_loose(joint):
                owners[link] = link
            elif joint.parent.is_world:
                is_own = self._options.self_collision or joint.type == "fixed"
                owners[link] = link if is_own else owners.setdefault(None, link)
            else:
                is_apart = self._options.self_collision and joint.type != "fixed"
                owners[link] = link if is_apart else owners[joint.parent]
            owner = self._entry(owners[link].name)
            for holder in self._solid.get(link, ()):
                if holder is not owner:
                    holder["collider"]["owner"] = owner["name"]

    def _part_neighbours(self) -> None:
        """Shapes on the two sides of a joint overlap, also if welded links or links without shapes lie between.

        A joint that holds nothing keeps each such pair from colliding.
        """
        solid = {weld: [link for link in weld.links if self._solid.get(link)] for weld in self._welds.values()}
        for weld, links in solid.items():
            above, joint = weld, weld.links[0].joint
            while above.parent and (step := above.links[0].joint) and not self._is_loose(step):
                above = above.parent
                if solid[above]:
                    break
            if not joint or above is weld:
                continue
            for a, b in itertools.product(solid[above], links):
                if not a.is_world and (a, b) != (self._carriers[joint.parent], self._carriers[joint.child]):
                    names = {key: self._entry(link.name)["name"] for key, link in (("a", a), ("b", b))}
                    fields = {"type": "six_dof", **names, "axes": {axis: {} for axis in AXES}}
                    self._level.add({"name": self._level.unique(f"{b.name}.clear"), "joint": fields})


def build_urdf(level: Level) -> None:
    _Builder(level).build()
