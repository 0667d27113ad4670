"""A soft body's fields that lie in runs of the shared tables: how each is checked, written and read."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.soft_fields import Attachment, Listed, with_bodies
from ecs_physics.components.soft_particles import POSITIONS, VELOCITIES, catch_up, origin_of, pending_turn
from ecs_physics.components.soft_storage import read, storage_of
from ecs_physics.components.transform import pose_of
from ecs_physics.components.velocity import spatial_of
from ecs_physics.dynamics.soft.builders import mesh_of
from ecs_physics.dynamics.soft.meshes import SoftMesh, check_range, checked, first_repeat
from ecs_physics.ecs.component import Component
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.references import Identity, is_body
from ecs_physics.ecs.state import REBUILD, WAKE
from ecs_physics.geometry.shapes.descriptions import to_json
from ecs_physics.kernel.arrays import rotated
from ecs_physics.kernel.maths import STILL, conjugate
from ecs_physics.kernel.runs import append, rows_in
from ecs_physics.kernel.values import flatten
from ecs_physics.validation.checks import Array, BadValueError, InputError, Rule

MESH_FIELDS = ("vertices", "triangles", "edges")
_ANCHORS = ("pinned", "attachments")
NOTHING = Listed(())
_FARTHEST = 1e7  # m; of a particle from its entity


def _origin(host: Host, slot: int) -> Array:
    return np.array(flatten(origin_of(host.state, slot)))


def mesh_in(values: Mapping[str, Any]) -> SoftMesh:
    if values.get("shape") is None:
        return checked(SoftMesh(*(values.get(name, NOTHING).array for name in MESH_FIELDS)))
    for name in MESH_FIELDS:
        if len(values.get(name, ())):
            raise BadValueError("give these or a shape, not both", name)
    try:
        return checked(mesh_of(values["shape"]))
    except InputError as error:
        raise error.inside("shape") from None


def check_arrays(values: Mapping[str, Any], count: int) -> None:
    """Against each other, and the number of vertices."""
    pinned = values.get("pinned", NOTHING).array.astype(np.int64)
    lists: list[tuple[NDArray[Any], tuple[str | int, ...]]] = [(pinned, ("pinned",))]
    for index, each in enumerate(values.get("attachments", ())):
        lists.append((np.array(each.vertices, np.int64), ("attachments", index, "vertices")))
    for vertices, path in lists:
        check_range(vertices, count, *path)
    if (repeat := first_repeat(np.concatenate([vertices for vertices, _ in lists]))) is not None:
        for vertices, path in lists:
            if repeat < len(vertices):
                raise BadValueError(f"the vertex {vertices[repeat]} is pinned or attached already", *path, repeat)
            repeat -= len(vertices)
    _check_rows(values, count, len(pinned))


def _check_rows(values: Mapping[str, Any], count: int, pins: int) -> None:
    for name, wanted in (("positions", count), ("velocities", count), ("pin_positions", pins)):
        if values.get(name) is not None and len(values[name]) != wanted:
            noun = "pins" if name == "pin_positions" else "vertices"
            raise BadValueError(f"has {len(values[name])} rows, but there are {wanted} {noun}", name)


def check_bodies(host: Host, attachments: tuple[Attachment, ...], own: Any) -> None:
    """`own` are the ids of the entities that are to have them."""
    for index, each in enumerate(attachments):
        host.check_may_be_held(each.body, "attachments", index, "body")
        if each.body in own:
            raise BadValueError("must not be the soft body itself", "attachments", index, "body")
        if each.body not in host.spawning.bodies and not is_body(host, host.slot_of(each.body)):
            raise BadValueError("must be a body, but that entity has no transform", "attachments", index, "body")


def create(host: Host, slot: int, values: Mapping[str, Any]) -> None:
    """From stored values. Its row is there, with all its plain numbers."""
    state, mesh, storage = host.state, mesh_in(values), storage_of(host.state)
    body, attachments = state.soft_bodies[slot], values.get("attachments", ())
    if body.positions.count:
        storage.let_go(body)
    storage.place(body, mesh)
    body.rotation, body.moved_in = state.transforms[slot].rotation, -1
    held = [*values.get("pinned", NOTHING).array.tolist(), *(k for each in attachments for k in each.vertices)]
    storage.give_form(body, mesh, held)
    at_rest = rotated(body.rotation, mesh.vertices - flatten(state.soft.forms[body.form].centre))
    storage.write_positions(
        body, at_rest if values.get("positions") is None else _local(host, slot, values["positions"])
    )
    _write_pins(host, slot, values.get("pinned", NOTHING))
    _write_attachments(host, slot, attachments)
    velocity = body.reported = spatial_of(state.velocities[slot])
    catch_up(state, slot)
    for name in ("velocities", "pin_positions"):
        if values.get(name) is not None:
            _WRITERS[name](host, slot, values[name])
    if values.get("velocities") is None:  # the entity's own is yet to be passed on
        body.reported, state.velocities[slot].angular = STILL, velocity.angular


def _local(host: Host, slot: int, positions: Listed) -> Array:
    return np.asarray(np.clip(positions.array - _origin(host, slot), -_FARTHEST, _FARTHEST))


def _anchors(host: Host, slot: int, vertices: Any) -> NDArray[Any]:
    """Each where its particle is."""
    tables = host.state.soft
    rows = np.zeros(len(vertices), tables.anchors.data.dtype)
    rows["vertex"] = vertices
    rows["point"] = rows_in(tables.particles, host.state.soft_bodies[slot].positions)[rows["vertex"], :3]
    return rows


def _write_pins(host: Host, slot: int, pinned: Listed) -> None:
    append(host.state.soft.anchors, host.state.soft_bodies[slot].pinned, _anchors(host, slot, pinned.array))


def _write_attachments(host: Host, slot: int, attachments: tuple[Attachment, ...]) -> None:
    parts = [_anchors(host, slot, ())]
    for each in attachments:
        rows, other = _anchors(host, slot, each.vertices), host.slot_of(each.body)
        pose = pose_of(host.state.transforms[other])
        offsets = rows["point"] + (_origin(host, slot) - flatten(pose.position))
        rows["point"] = each.points or rotated(conjugate(pose.rotation), offsets)
        rows["body"], rows["slot"], rows["rotation"] = each.body, other, flatten(pose.rotation)
        parts.append(rows)
    rows = np.concatenate(parts).astype(parts[0].dtype)
    _, which, counts = np.unique(rows["body"], return_inverse=True, return_counts=True)
    rows["sharers"] = counts[which]
    append(host.state.soft.anchors, host.state.soft_bodies[slot].attachments, rows)


def _write_positions(host: Host, slot: int, positions: Listed) -> None:
    """Pins that this moves stay there."""
    body, local = host.state.soft_bodies[slot], _local(host, slot, positions)
    pins = rows_in(host.state.soft.anchors, body.pinned)
    before = _anchors(host, slot, pins["vertex"])["point"]
    storage_of(host.state).write_positions(body, local)
    after = _anchors(host, slot, pins["vertex"])["point"]
    pins["point"] = np.where((after != before).any(axis=1)[:, None], after, pins["point"])


def _write_velocities(host: Host, slot: int, velocities: Listed) -> None:
    storage_of(host.state).write_lanes(host.state.soft_bodies[slot], "velocity", np.clip(velocities.array, -1e9, 1e9))


def _move_pins(host: Host, slot: int, positions: Listed) -> None:
    pins = rows_in(host.state.soft.anchors, host.state.soft_bodies[slot].pinned)
    pins["point"] = _local(host, slot, positions).astype(np.float32)


_WRITERS: dict[str, Callable[[Host, int, Any], None]] = {
    "pinned": _write_pins,
    "attachments": _write_attachments,
    "positions": _write_positions,
    "velocities": _write_velocities,
    "pin_positions": _move_pins,
}


def _attachments_of(host: Host, slot: int) -> tuple[Attachment, ...]:
    """Without those whose body is gone."""
    rows = rows_in(host.state.soft.anchors, host.state.soft_bodies[slot].attachments)
    found = []
    for identity, run in itertools.groupby(range(len(rows)), rows["body"].tolist().__getitem__):
        if is_body(host, other := host.slot_of(identity)):
            own = rows[list(run)]
            points = tuple(map(tuple, own["point"].tolist()))
            found.append(
                Attachment._trusted(body=host.entity_at(other), vertices=tuple(own["vertex"].tolist()), points=points)
            )
    return tuple(found)


def array_of(host: Host, slot: int, name: str) -> NDArray[Any]:
    state, body = host.state, host.state.soft_bodies[slot]
    if name in ("positions", "velocities"):
        return read(state, slot, POSITIONS if name == "positions" else VELOCITIES)
    if name == "vertices":
        return rows_in(state.soft.vertices, body.vertices)
    if name in ("triangles", "edges"):
        return rows_in(state.soft.indices, getattr(body, name)).reshape(-1, 3 if name == "triangles" else 2)
    pins = rows_in(state.soft.anchors, body.pinned)
    if name == "pinned":
        return np.asarray(pins["vertex"])
    return _origin(host, slot) + rotated(pending_turn(state, slot), pins["point"])


class ArrayField(Field[Any]):
    """It has no short ways, and reads as a read-only copy."""

    in_row = False

    def __init__(self, rule: Rule, default: Any, doc: str) -> None:
        super().__init__(rule, default, doc)
        self.worked_out = default is None

    def place_in(self, host: Host) -> None:
        return None

    def raw_in(self, host: Host) -> None:
        return None

    def encode(self, host: Host, plain: Any) -> Any:
        return plain

    def present(self, plain: Any) -> Any:
        plain = self.rule.parse(plain) if plain is self.default else plain
        return plain.array if isinstance(plain, Listed) else plain

    def to_json(self, plain: Any) -> Any:
        return to_json(self.present(plain))

    def detached(self, plain: Any) -> Any:
        return self.present(plain)

    def plain_at(self, host: Host, slot: int) -> Any:
        array = array_of(host, slot, self.name)
        return Listed(array, np.int64 if array.dtype.kind == "i" else np.float64)

    def load(self, handle: Component) -> Any:
        return self.plain_at(handle._live_host(), handle._slot)

    def numbers_at(self, host: Host, slot: int) -> NDArray[Any]:
        return array_of(host, slot, self.name).ravel()

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        slots = host.state.soft_bodies.holders
        slots = slots[np.argsort(host.state.entities.data["id"][slots], kind="stable")]
        parts = [self.numbers_at(host, slot) for slot in slots.tolist()]
        return np.concatenate([np.array([len(part) for part in parts], float), *parts])

    def checked(self, handle: Component, value: Any) -> Any:
        host, slot = handle._live_host(), handle._slot
        if self.name not in _WRITERS:
            raise BadValueError("cannot change; give the entity a new SoftBody instead")
        if (stored := self.encode(host, self.rule.check(value))) is None:
            raise BadValueError("cannot be unset once the body is spawned")
        body, values = host.state.soft_bodies[slot], {self.name: stored}
        if self.name in _ANCHORS:
            check_arrays({name: handle._fields[name].load(handle) for name in _ANCHORS} | values, body.positions.count)
        else:
            _check_rows(values, body.positions.count, body.pinned.count)
        if self.name == "attachments":
            check_bodies(host, stored, ())
        return stored

    def write(self, handle: Component, stored: Any) -> None:
        host, slot = handle._live_host(), handle._slot
        state, storage = host.state, storage_of(host.state)
        catch_up(state, slot)
        _WRITERS[self.name](host, slot, stored)
        if self.name in _ANCHORS:
            if self.name == "pinned":  # a vertex whose body is gone may have been pinned
                _write_attachments(host, slot, with_bodies(_attachments_of(host, slot), host.resolve))
            body = state.soft_bodies[slot]
            storage.let_go(body)
            storage.renew_form(body)
            storage.tidy(state)
        if self.name in ("velocities", "pin_positions"):
            host.touch(slot, WAKE)
        else:
            catch_up(state, slot)
            host.touch(slot, REBUILD)


class SourceField(ArrayField):
    """Once the body is spawned, its vertices, triangles and edges stand for it."""

    def __init__(self, rule: Rule, doc: str) -> None:
        super().__init__(rule, None, doc)
        self.worked_out = False

    def plain_at(self, host: Host, slot: int) -> Any:
        return None

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        return column[:0]


class AttachmentsField(ArrayField):
    def encode(self, host: Host, plain: Any) -> Any:
        return with_bodies(plain, host.resolve)

    def with_referents(self, plain: Any, referent: Callable[[Any], Any]) -> Any:
        return with_bodies(plain, referent)

    def to_json(self, plain: Any) -> Any:
        return to_json(with_bodies(plain, lambda body: body.name or body.id))

    def detached(self, plain: Any) -> Any:
        return with_bodies(plain, lambda body: body.id if isinstance(body, Identity) else body)

    def plain_at(self, host: Host, slot: int) -> Any:
        return _attachments_of(host, slot)

    def numbers_at(self, host: Host, slot: int) -> NDArray[Any]:
        rows = [
            (each.body.id, vertex, *point)
            for each in _attachments_of(host, slot)
            for vertex, point in zip(each.vertices, each.points, strict=True)
        ]
        return np.array(rows, float).ravel()
