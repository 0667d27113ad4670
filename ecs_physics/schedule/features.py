"""Works out from the edits what a world uses, so that it compiles and runs nothing else."""

import functools
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.character import CHARACTER
from ecs_physics.components.collider import COLLIDER
from ecs_physics.components.rigid_body import RIGID_BODY
from ecs_physics.ecs.places import HANDLE_KERNELS
from ecs_physics.ecs.registry import can_move
from ecs_physics.ecs.state import REBUILD, State
from ecs_physics.ecs.store import Store
from ecs_physics.geometry.collision.collide import WITH_MESH, method_for
from ecs_physics.geometry.shapes.baked import FEW_PARTS, MESH, SPHERE, TRIANGLE
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.lanes import is_set, select
from ecs_physics.kernel.objects import Object, Python, new_flag


@functools.cache
def methods_for(kinds: int, dynamic_kinds: int) -> int:
    methods = {
        WITH_MESH if other == MESH else method_for(*sorted((moving, other)))
        for moving, other in product(range(SPHERE, TRIANGLE), (*range(TRIANGLE), MESH))
        if dynamic_kinds >> moving & kinds >> other & 1
    }
    return sum(1 << method for method in methods)


@helper
def _kinds_in(state: State, shape: int) -> int:
    """As `ShapeLibrary.kinds`."""
    geometry = state.geometry
    row, kinds = geometry.shapes[shape], 0
    for part in range(row.first_part, row.first_part + row.part_count):
        kinds |= select(geometry.parts[part].is_gap, 0, 1 << geometry.shapes[geometry.parts[part].shape].kind)
    return select(0 < row.part_count <= FEW_PARTS, kinds, kinds | 1 << row.kind)


@helper
def _is_familiar(state: State, slot: int) -> bool:
    features, entity, collider = state.features, state.entities[slot], state.colliders[slot]
    kinematic = state.rigid_bodies[slot].kinematic
    dynamic = (entity.components & RIGID_BODY != 0 and not kinematic) or entity.components & CHARACTER != 0
    known = select(dynamic, features.dynamic_kinds, features.kinds)
    solid = entity.components & COLLIDER != 0
    return not (
        (solid and _kinds_in(state, collider.shape) & ~known != 0)
        or (collider.restitution != 0.0 and not features.bounces)
        or (is_set(collider.impact_speed) and solid and not features.impacts)
        or (is_set(collider.one_way.x) and solid and not features.filters)
        or (kinematic and not features.kinematic)
        or (state.teams[slot].parent != 0 and not features.followers)
        or (entity.parked and not features.parking)
    )


@direct
def adds_no_feature(python: Python, state: State) -> Object:
    """True of nearly every edit, and a hundred times quicker to ask than what the edits add."""
    features, geometry = state.features, state.geometry
    familiar = features.moves and features.materials >= (geometry.materials.count > 0)
    familiar = familiar and features.filters >= geometry.has_child_filters
    for index in range(state.edited.count):
        slot = state.edited[index]
        familiar = familiar and (state.entities[slot].edits & REBUILD == 0 or _is_familiar(state, slot))
    return new_flag(python, familiar)


HANDLE_KERNELS.append(adds_no_feature)


def update_features(store: Store) -> None:
    """It needs no kernel, so that a world's first step can compile all of its own at once."""
    if not (adds_no_feature.address and adds_no_feature.call(store.address)):
        add_features(store, store.state.edited.used)


def add_features(store: Store, slots: NDArray[Any]) -> None:
    state, features = store.state, store.state.features
    components, colliders = state.entities.get("components", slots), state.colliders.take(slots)
    kinematic, solid = state.rigid_bodies.get("kinematic", slots), components & COLLIDER != 0
    dynamic = ((components & RIGID_BODY != 0) & ~kinematic) | (components & CHARACTER != 0)

    features.kinds |= store.library.kinds(colliders["shape"][solid])
    features.dynamic_kinds |= store.library.kinds(colliders["shape"][solid & dynamic])
    features.methods = methods_for(features.kinds, features.dynamic_kinds)
    features.followers = features.followers or bool(state.teams.get("parent", slots).any())
    features.moves = features.moves or features.followers or bool(can_move(store, slots).any())
    features.bounces = features.bounces or bool(colliders["restitution"].any())
    features.materials = features.materials or state.geometry.materials.count > 0
    features.bounces = features.bounces or bool((state.geometry.materials.used["restitution"] > 0).any())
    features.impacts = features.impacts or bool((colliders["impact_speed"][solid] > 0).any())
    one_way = not np.isnan(colliders["one_way"][solid]).all()
    features.filters = features.filters or state.geometry.has_child_filters or one_way
    features.parking = features.parking or bool(state.entities.get("parked", slots).any())
    features.kinematic = features.kinematic or bool(kinematic.any())
