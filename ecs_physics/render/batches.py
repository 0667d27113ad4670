"""A world's colliders, grouped for instanced drawing."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.area import Area
from ecs_physics.components.collider import COLLIDER, Collider
from ecs_physics.ecs.registry import can_move
from ecs_physics.ecs.store import Store
from ecs_physics.geometry.shapes.baked import PLANE
from ecs_physics.geometry.shapes.descriptions import Shape
from ecs_physics.queries.drawing import SINGLE_MATRICES, checked_alpha, drawn
from ecs_physics.render.wheels import wheels_to_draw
from ecs_physics.validation.checks import FLAG, BadTypeError, show
from ecs_physics.world import World

Rows = NDArray[np.intp]


class Instances(NamedTuple):
    """All entities that have the same shape: one draw call."""

    shape: Shape
    """Hashable, so it can be the key of your cache of `render_mesh` buffers."""
    ids: NDArray[np.int64]
    """(n,) entity ids, ascending."""
    matrices: NDArray[np.float32]
    """(n, 4, 4) local-to-world matrices for column vectors, with the scale. OpenGL wants each transposed."""


def instances(
    world: World, alpha: float | None = None, *, areas: bool = False, static: bool = True, wheels: bool = True
) -> list[Instances]:
    """Every collider, by shape. `alpha` is as for `bodies.matrices`, and `areas` and `static` as for queries.

    Vehicles' `wheels` come last, as cylinders under the ids of their vehicles.
    """
    store = store_of(world, "instances")
    without = () if FLAG.check(areas, "areas", subject="instances") else (Area,)
    matches = store.matches((Collider,), without).current()
    ids, slots = matches.ids, matches.slots
    if store.state.teams.ever_used and (hidden := are_parked(store, slots)).any():
        ids, slots = ids[~hidden], slots[~hidden]
    if not FLAG.check(static, "static", subject="instances"):
        ids, slots = (np.compress(is_movable(store, slots), each) for each in (ids, slots))
    alpha, groups = checked_alpha(store, alpha), grouped(shape_rows(store, slots))
    groups.sort(key=lambda group: group[1][0])  # the library's order depends on its past
    order = np.concatenate([members for _, members in groups]) if groups else slots
    ids, matrices = ids[order], drawn(store.state, slots[order], alpha, as_matrices=SINGLE_MATRICES)
    if store.state.geometry.scalings.count:
        matrices[:, :3, :3] *= scales_of(store, slots[order])[:, None]
    ends = list(itertools.accumulate(len(members) for _, members in groups))
    batches = [
        Instances(store.library[shape], ids[end - len(members) : end], matrices[end - len(members) : end])
        for (shape, members), end in zip(groups, ends, strict=True)
    ]
    if FLAG.check(wheels, "wheels", subject="instances") and (found := wheels_to_draw(store, alpha)):
        matrices = found.matrices()
        batches += [Instances(shape, found.ids[rows], matrices[rows]) for shape, rows in found.by_shape()]
    return batches


def store_of(world: World, subject: str) -> Store:
    if not isinstance(world, World):
        raise BadTypeError(f"{subject} needs a World, not {show(world)}")
    return world._store


def label(store: Store, identity: int) -> str:
    """What to call an entity."""
    return store.names.get(identity, f"#{identity}")


def are_parked(store: Store, slots: Rows) -> NDArray[np.bool_]:
    """Themselves, or through a parent."""
    store.settle()
    return np.asarray(store.state.bodies.data["parked"][slots])


def collider_slots(store: Store) -> Rows:
    """Those to draw, in the order of their ids."""
    slots = store.body_slots
    slots = np.compress(store.state.entities.data["components"][slots] & COLLIDER, slots)
    return np.compress(~are_parked(store, slots), slots)


def shape_rows(store: Store, slots: Rows) -> Rows:
    """Of the colliders' shapes as they were given, without their scales."""
    return store.library.sources(store.state.colliders.data["shape"][slots])


def scales_of(store: Store, slots: Rows) -> NDArray[np.float64]:
    return np.asarray(store.state.colliders.data["scale"][slots])


def is_movable(store: Store, slots: Rows) -> NDArray[np.bool_]:
    return np.asarray(can_move(store, slots) | (store.state.teams.get("parent", slots) != 0))


def is_plane(store: Store, slots: Rows) -> NDArray[np.bool_]:
    return np.asarray(store.state.geometry.shapes.data["kind"][store.state.colliders.data["shape"][slots]] == PLANE)


def grouped(keys: NDArray[Any]) -> list[tuple[int, Rows]]:
    """Each distinct whole number, with the places that hold it."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    bounds = [0, *(np.flatnonzero(ordered[1:] != ordered[:-1]) + 1).tolist(), len(keys)] if len(keys) else []
    return [(ordered.item(start), order[start:stop]) for start, stop in itertools.pairwise(bounds)]
