"""Edits of shapes in place, at random, among all the other edits that a game makes."""

import contextlib
import pickle

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import SOLIDS, fixed
from tests.support.invariants import check_world
from tests.support.random_calls import edit, town_of_ties

PIECES = [ep.Box((0.3, 0.2, 0.3)), *SOLIDS.values()]


def reshape(collider, rng):
    if isinstance(shape := collider.shape, ep.Heightfield):
        x, z = rng.integers(np.subtract(shape.heights.shape, 3))
        collider.set_heights(x, z, rng.uniform(-0.5, 1.5) + rng.uniform(0, 0.2, (3, 3)))
        collider.set_holes(x, z, rng.random((2, 2)) < 0.2)
    elif isinstance(shape, ep.Compound):
        collider.add_children(ep.Child(PIECES[rng.integers(len(PIECES))], rng.uniform(-1, 1, 3)))
        live = [number for number, child in enumerate(collider.shape.children) if child]
        collider.remove_children(rng.choice(live, rng.integers(min(3, len(live))), replace=False))


def play(world, seed, steps):
    for _ in range(steps):
        rng = np.random.default_rng([seed, world.step_count])
        with contextlib.suppress(ValueError):
            edit(world, rng)
        for entity in world.query(ep.Collider):
            if rng.random() < 0.3:
                reshape(entity.collider, rng)
        world.step()
    return world.state_hash()


@pytest.mark.parametrize("seed", range(3))
def test_the_world_stays_sound_and_every_copy_has_the_same_future(seed):
    world = town_of_ties(np.random.default_rng(seed))
    fixed(world, ep.Heightfield(np.full((12, 12), -0.2)))
    fixed(world, ep.Compound([ep.Child(ep.Box((1, 0.2, 1)), (x - 3, 0.1, z - 3)) for x, z in np.ndindex(6, 7)]))
    for _ in range(3):
        play(world, seed, 10)
        saved, copy = world.snapshot(), pickle.loads(pickle.dumps(world))
        future = play(world, seed, 12)
        world.restore(saved)
        assert play(world, seed, 12) == play(copy, seed, 12) == future
        check_world(world)
