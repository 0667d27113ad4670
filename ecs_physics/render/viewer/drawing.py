"""Keeps the browser's 3D scene like the world: a batch of instances for each mesh, sent only when it changes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.store import Store
from ecs_physics.geometry.shapes.copies import Scaled
from ecs_physics.geometry.shapes.descriptions import Box, Cylinder, Shape, Sphere
from ecs_physics.queries.drawing import drawn
from ecs_physics.render.batches import Rows, collider_slots, grouped, is_movable, is_plane, scales_of, shape_rows
from ecs_physics.render.colours import GLASS, LIT, colours, own_colours, to_linear
from ecs_physics.render.framing import around
from ecs_physics.render.lines import LINK_COLOUR, coloured, grids, nearest_on_planes, outlines, overlay, ropes
from ecs_physics.render.meshes import as_unit, render_mesh
from ecs_physics.render.soft_surfaces import Changes, boxes_of, edges_of, soft_slots, surface_of
from ecs_physics.render.viewer.camera import WXYZ, Camera
from ecs_physics.render.viewer.playback import Playback
from ecs_physics.render.viewer.server import Server
from ecs_physics.render.wheels import TYRE_COLOUR, Wheels, wheels_to_draw
from ecs_physics.validation.checks import Array
from ecs_physics.world import World

_POSITION = slice(0, 3)
_ROTATION = slice(3, 7)
_SCALE = slice(7, 10)
_COLOUR = slice(10, 13)
_OPACITY = 13
_MOVING, _CLEAR, _KINDS = 1, 2, 4  # each mesh has up to four batches, so that what stands still is not sent again
_LINEAR = np.round(255 * to_linear(np.arange(256, dtype=np.uint8)))  # viser takes arrays of colours as linear
_SELECTED_COLOUR, _GRID_COLOUR = (255, 0, 200), (145, 152, 165)
_WHEEL_PARTS = (Cylinder(1, 1), (1, 1, 1), TYRE_COLOUR), (Box((1, 1, 1)), (1.4, 1.06, 0.3), (205, 208, 214, 255))
_CROWD = 1000  # instances from which round shapes get fewer triangles


@dataclass
class Look:
    """What the panel has chosen."""

    scheme: str = "plain"
    overlays: set[str] = field(default_factory=set)
    glass: str = "nothing"
    selected: int = 0  # an id
    follow: bool = False
    chased: int = 0  # the id of a vehicle


class Drawing:
    def __init__(self, server: Server, world: World) -> None:
        self._server = server
        self._scene = server.scene
        self._jumps = -1
        self.camera, self._nodes = Camera(server, world), dict[object, Any]()
        self._planes: object = None  # those that the grids are for
        self._begin(world._store)

    def draw(self, playback: Playback, look: Look) -> None:
        with self._server.atomic():
            if playback.world._store is not self._store:
                self.camera.meet(playback.world)
                self._begin(playback.world._store)
            self._draw(playback, look)

    def is_clear(self, identity: int) -> bool:
        return identity in self._clear

    def _draw(self, playback: Playback, look: Look) -> None:
        store, camera = self._store, self.camera
        if playback.jumps != self._jumps:
            self._jumps, self._ids, self._own = playback.jumps, np.zeros(0, np.int64), np.zeros((0, 4), np.int16)
        slots, soft = collider_slots(store), soft_slots(store)
        moving, shapes = is_movable(store, slots), shape_rows(store, slots)
        positions, rotations = np.hsplit(drawn(store.state, slots, playback.alpha, as_matrices=False), [3])
        every = np.concatenate([slots, soft])
        shades = self._shades(store, every, look, playback.blockages.roles(store, every))
        self._clear, selected = self._ids[shades[:, 3] < 255], self._ids == look.selected
        (shades, soft_shades), (selected, soft_selected) = (np.split(each, [len(slots)]) for each in (shades, selected))
        self._learn_shapes(store)
        scales = self._scales[shapes] * scales_of(store, slots)
        clear, flat = shades[:, 3] < 255, is_plane(store, slots)
        ruled, followed = camera.home, camera.chase(store, look.chased, playback.alpha)
        if followed is None and look.follow:
            followed = next(iter([*positions[selected], *boxes_of(store, soft[soft_selected]).mean(axis=1)]), None)
        if followed is None and camera.falls_along and moving.all() and len(every):
            followed = around(np.vstack([positions, *boxes_of(store, soft)])).centre
        camera.centre_on(followed)
        if followed is not None:  # it would leave the planes' squares and their grids behind
            ruled = camera.ground_under(followed)
            positions[flat] = nearest_on_planes(store, slots[flat], ruled.centre)
        scales[flat] *= ruled.radius / camera.home.radius
        keys = self._mesh_of[shapes] * _KINDS + moving * _MOVING + clear * _CLEAR
        instances = self._as_instances(positions, rotations, scales, shades)
        planes = shapes[flat].tolist(), instances[flat, : _SCALE.stop].tolist()
        if wheels := wheels_to_draw(store, playback.alpha):
            keys, instances = self._with_wheels(keys, instances, wheels)
        self._draw_batches(keys, instances)
        self._draw_soft_bodies(store, soft, soft_shades, playback.alpha)
        self._draw_overlays(store, look, slots[selected], soft[soft_selected])
        if self._planes != planes:
            self._planes, rulings = planes, grids(store, slots[flat], *ruled)
            self._draw_lines("grids", *coloured([(rulings, _GRID_COLOUR)]), thickness=1)

    def _as_instances(self, positions: Array, rotations: Array, scales: Array, shades: NDArray[Any]) -> NDArray[Any]:
        columns = self.camera.drawn(positions), rotations[:, WXYZ], scales * self.camera.zoom, _LINEAR[shades[:, :3]]
        return np.column_stack([*columns, shades[:, 3] / 255]).astype(np.float32)

    def _with_wheels(self, keys: NDArray[Any], instances: NDArray[Any], wheels: Wheels) -> tuple[Any, Any]:
        """Each is a tyre, with a bar across it that shows how it turns."""
        (positions, rotations), count = np.hsplit(wheels.poses, [3]), len(wheels.poses)
        for mesh, (_, scale, colour) in enumerate(_WHEEL_PARTS):
            scales, shades = wheels.sizes[:, [0, 1, 0]] * scale, np.tile(colour, (count, 1))
            instances = np.vstack([instances, self._as_instances(positions, rotations, scales, shades)])
            keys = np.append(keys, np.full(count, self._wheel_meshes[mesh] * _KINDS + _MOVING))
        return keys, instances

    def _begin(self, store: Store) -> None:
        for node in self._nodes.values():
            node.remove()
        self._store, self._nodes = store, {}
        self._shapes: list[Shape | None] | None = None
        self._planes = None
        self._soft = Changes()
        self._meshes: dict[Any, int] = {}  # by shape; the number itself holds the place of one that is gone
        self._keys, self._instances = np.zeros(0, np.int64), np.zeros((0, _OPACITY + 1), np.float32)

    def _shades(self, store: Store, slots: Rows, look: Look, roles: NDArray[np.uint8]) -> NDArray[np.uint8]:
        ids, moving = store.state.entities.data["id"][slots], is_movable(store, slots)
        if not np.array_equal(ids, self._ids):  # an entity's `data` is read once, when it appears
            known, own = np.isin(ids, self._ids), np.empty((len(ids), 4), np.int16)
            order = np.argsort(self._ids)
            own[known] = self._own[order[np.searchsorted(self._ids, ids[known], sorter=order)]]
            own[~known] = own_colours(store, ids[~known])
            self._ids, self._own = ids, own
        shades = colours(store, slots, self._own, look.scheme)
        for role, colour in LIT.items():
            shades[roles == role, :3] = colour
        glass = np.where(moving, look.glass == "all", look.glass != "nothing")
        shades[glass, 3] = np.minimum(shades[glass, 3], GLASS + GLASS * moving[glass])
        return shades

    def _learn_shapes(self, store: Store) -> None:
        if self._shapes != (shapes := store.library.stored()):
            self._shapes = shapes
            # Nothing is drawn from a free row or from a scaled copy, so any shape will do for those.
            units = [as_unit(Sphere(1) if shape is None or type(shape) is Scaled else shape) for shape in shapes]
            self._mesh_of = np.array([self._meshes.setdefault(unit, len(self._meshes)) for unit, _ in units], np.int64)
            self._scales = np.reshape([scale for _, scale in units], (-1, 3))
            self._wheel_meshes = [self._meshes.setdefault(part[0], len(self._meshes)) for part in _WHEEL_PARTS]
            kept = {*self._mesh_of.tolist(), *self._wheel_meshes}  # or each edit of a terrain would leave a copy of it
            self._meshes = {(shape if number in kept else number): number for shape, number in self._meshes.items()}

    def _draw_batches(self, keys: NDArray[np.int64], instances: NDArray[np.float32]) -> None:
        if np.array_equal(keys, self._keys):
            rows = np.flatnonzero(np.isin(keys, keys[(instances != self._instances).any(axis=1)]))
        else:
            rows = np.arange(len(keys))
            for key in np.setdiff1d(self._keys, keys).tolist():
                self._nodes.pop(key).remove()
        self._keys, self._instances = keys, instances
        for key, members in grouped(keys[rows]):
            batch = instances[rows[members]]
            arrays = {
                "batched_positions": batch[:, _POSITION],
                "batched_wxyzs": batch[:, _ROTATION],
                "batched_scales": batch[:, _SCALE],
                "batched_colors": batch[:, _COLOUR].astype(np.uint8),
            } | ({"batched_opacities": batch[:, _OPACITY]} if key & _CLEAR else {})
            if not self._assign(key, arrays):
                shape = list(self._meshes)[key // _KINDS]
                plane_size = min(1e6, 100 * self.camera.home.radius)
                mesh = render_mesh(shape, segments=12 if len(batch) > _CROWD else 24, plane_size=plane_size)
                self._nodes[key] = self._scene.add_batched_meshes_simple(
                    f"/world/{key}", mesh.vertices, mesh.triangles, lod="off", cast_shadow=not key & _CLEAR, **arrays
                )

    def _draw_soft_bodies(self, store: Store, slots: Rows, shades: NDArray[np.uint8], alpha: float) -> None:
        view = np.tile(self.camera.drawn(np.eye(2, 3)).ravel(), (len(slots), 1))  # its origin and its zoom
        changed, gone = self._soft.since_last(store, slots, shades, view)
        for identity in gone:
            self._nodes.pop(f"soft{identity}").remove()
        for slot, (*colour, opacity) in zip(slots[changed].tolist(), shades[changed].tolist(), strict=True):
            (vertices, _, triangles), key = surface_of(store, slot, alpha), f"soft{store.state.entities[slot].id}"
            arrays = {"vertices": self.camera.drawn(vertices).astype(np.float32), "faces": triangles.astype(np.uint32)}
            style = {"color": tuple(colour), "opacity": opacity / 255 if opacity < 255 else None}
            if self._assign(key, arrays):
                for name, value in style.items():
                    setattr(self._nodes[key], name, value)
            else:
                sheet = {"side": "double", "receive_shadow": False}  # or it would be striped by its own
                self._nodes[key] = self._scene.add_mesh_simple(f"/world/{key}", **sheet, **arrays, **style)

    def _assign(self, key: object, arrays: dict[str, Any]) -> bool:
        """To a node, if it exists. viser sends only the arrays that differ."""
        for name, array in arrays.items() if key in self._nodes else ():
            setattr(self._nodes[key], name, np.ascontiguousarray(array))
        return key in self._nodes

    def _draw_overlays(self, store: Store, look: Look, selected: Rows, soft_selected: Rows) -> None:
        extra = [(ropes(store), LINK_COLOUR), (outlines(store, selected), _SELECTED_COLOUR)]
        extra.append((edges_of(store, soft_selected), _SELECTED_COLOUR))
        self._draw_lines(
            "overlays", *coloured(overlay(store, look.overlays, self.camera.radius / 20) + extra), thickness=2
        )

    def _draw_lines(self, name: str, points: Array, shades: NDArray[np.uint8], thickness: float) -> None:
        ends = np.repeat(_LINEAR[shades][:, None], 2, axis=1).astype(np.uint8)
        arrays = {"points": self.camera.drawn(points).astype(np.float32), "colors": ends}
        if not len(points):
            if name in self._nodes:
                self._nodes.pop(name).remove()
        elif not self._assign(name, arrays):
            self._nodes[name] = self._scene.add_line_segments(
                f"/world/{name}", thickness=thickness, thickness_units="screen", **arrays
            )
