"""Works out from the edits what a world uses, so that it compiles and runs nothing else."""

import functools
from itertools import product

from ecs_physics.components.character import CHARACTER
from ecs_physics.components.collider import COLLIDER
from ecs_physics.components.rigid_body import RIGID_BODY
from ecs_physics.ecs.registry import can_move
from ecs_physics.ecs.store import Store
from ecs_physics.geometry.collision.collide import WITH_MESH, method_for
from ecs_physics.geometry.shapes.baked import MESH, SPHERE, TRIANGLE


@functools.cache
def methods_for(kinds: int, dynamic_kinds: int) -> int:
    methods = {
        WITH_MESH if other == MESH else method_for(*sorted((moving, other)))
        for moving, other in product(range(SPHERE, TRIANGLE), (*range(TRIANGLE), MESH))
        if dynamic_kinds >> moving & kinds >> other & 1
    }
    return sum(1 << method for method in methods)


def update_features(store: Store) -> None:
    state, features = store.state, store.state.features
    slots = state.edited.used
    components, colliders = state.entities.get("components", slots), state.colliders.take(slots)
    kinematic, solid = state.rigid_bodies.get("kinematic", slots), components & COLLIDER != 0
    dynamic = ((components & RIGID_BODY != 0) & ~kinematic) | (components & CHARACTER != 0)

    features.kinds |= store.library.kinds(colliders["shape"][solid])
    features.dynamic_kinds |= store.library.kinds(colliders["shape"][solid & dynamic])
    features.methods = methods_for(features.kinds, features.dynamic_kinds)
    features.followers = features.followers or bool(state.teams.get("parent", slots).any())
    features.moves = features.moves or features.followers or bool(can_move(store, slots).any())
    features.bounces = features.bounces or bool(colliders["restitution"].any())
    features.kinematic = features.kinematic or bool(kinematic.any())
