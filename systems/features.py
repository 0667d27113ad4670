"""Works out from the edits what a world uses, so that it compiles and runs nothing else."""

import functools
import operator
from typing import Any

import numpy as np

from ecs_physics.ecs.component import AREA, CHARACTER, COLLIDER, JOINT, MOVER, MOVING, RIGID_BODY
from ecs_physics.ecs.store import Store
from ecs_physics.systems.stage import Features


def features_after_edits(store: Store, before: Features) -> Features:
    state = store.state
    slots = state.edited.used
    components, colliders = state.entities.data["components"][slots], state.colliders.data[slots]
    rigid, solid = components & RIGID_BODY != 0, components & COLLIDER != 0
    kinematic = state.rigid_bodies.data["kinematic"][slots]
    followers = bool(state.teams.data["parent"][slots].any())

    walking = components & CHARACTER != 0

    def kinds(chosen: Any, known: int) -> int:
        return functools.reduce(
            operator.or_, (store.library.kinds[row] for row in np.unique(colliders["shape"][chosen])), known
        )

    features = Features(
        kinds=kinds(solid, before.kinds),
        dynamic_kinds=kinds(solid & ((rigid & ~kinematic) | walking), before.dynamic_kinds),
        moves=before.moves or followers or bool((components & MOVING).any()),
        bounces=before.bounces or bool(colliders["restitution"].any()),
        kinematic=before.kinematic or bool(kinematic.any()),
        followers=before.followers or followers,
        areas=before.areas or bool((components & AREA).any()),
        movers=before.movers or bool((components & MOVER).any()),
        characters=before.characters or bool(walking.any()),
        joints=before.joints or bool((components & JOINT).any()),
        sleeps=before.sleeps or state.settings.sleep,
    )
    state.counts.kinematic, state.counts.followers = features.kinematic, features.followers
    state.counts.areas = features.areas
    state.counts.movers = features.movers
    state.counts.characters = features.characters
    state.counts.joints = features.joints
    return features
