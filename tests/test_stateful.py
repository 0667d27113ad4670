"""Random calls of every kind, on a world with some of everything. Its structures always match brute force."""

import contextlib
import copy
import hashlib
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import ecs_physics as ep
from tests.kernel.test_threads import crowded_town
from tests.support.building import BALL
from tests.support.busy import hash_after_a_busy_level
from tests.support.invariants import check_world
from tests.support.laundry import hash_after_washing
from tests.support.random_calls import ask, edit_or_be_refused, place, system_anywhere, town_of_ties
from tests.support.town import play
from tests.systems.test_structures import hash_after_a_busy_run


def _turn(world, rng, between=lambda world: None):
    for _ in range(rng.integers(4)):
        edit_or_be_refused(world, rng)
        between(world)
    if rng.random() < 0.3:
        with system_anywhere(world, rng, edit_or_be_refused):
            world.step(2)
    if rng.random() < 0.8:
        world.step(int(rng.choice([1, 1, 12])))
        check_world(world)


def _check_handles(world, handles):
    for entity in handles:
        assert entity.alive == (entity.id in world and world[entity.id] is entity)
    assert [
        entity.transform.position.tolist() for entity in world if entity.transform
    ] == world.bodies.positions.tolist()
    assert all(world[entity.name] is entity for entity in world if entity.name)


def world_after_random_calls(seed):
    """Each restore goes back to some earlier turn, which must then end as it did before."""
    rng, past, handles = np.random.default_rng(seed), [], []
    world = town_of_ties(rng)
    for turn in range(70):
        if past and rng.random() < 0.15:
            snapshot, number, end = past[rng.integers(len(past))]
            world.restore(snapshot)
            _check_handles(world, handles)
            _turn(world, np.random.default_rng([seed, number]))
            assert world.state_hash() == end
        snapshot = world.snapshot()
        _turn(world, np.random.default_rng([seed, turn]))
        past.append((snapshot, turn, world.state_hash()))
        handles = [*handles[-200:], *world]
        origin = place(rng)
        hits, nearest = world.raycast_all(origin, (1, -1, 0)), world.raycast(origin, (1, -1, 0))
        assert (hits[0].entity if hits else None) == (nearest and nearest.entity)
        assert all(entity.alive for entity in world.clip.overlaps(BALL, origin))
    assert np.isfinite(world.bodies.matrices()).all()
    return world


@pytest.mark.parametrize("seed", range(1, 9))
def test_random_calls_keep_every_structure_true(seed):
    assert world_after_random_calls(seed).step_count > 0


def _events(world):
    return [(each.kind, each.a.id, each.b and each.b.id, each.point.tolist(), each.impulse) for each in world.events]


def _check_stored_forms(world, rng, path):
    world.save_scene(path)
    loaded = ep.load_scene(path)
    assert loaded.bodies.ids.tolist() == world.bodies.ids.tolist()
    assert loaded.bodies.positions == pytest.approx(world.bodies.positions, abs=1e-6)
    for entity in (world[identity] for identity in rng.choice(world.bodies.ids, 10)):
        for component in filter(None, (entity.transform, entity.collider, entity.mover, entity.character)):
            assert repr(pickle.loads(pickle.dumps(component))) == repr(copy.deepcopy(component))


@pytest.mark.parametrize("seed", range(8))
def test_a_twin_that_is_questioned_and_stored_at_random_has_the_same_future(seed, tmp_path):
    world, twin = (town_of_ties(np.random.default_rng(seed)) for _ in range(2))
    rng = np.random.default_rng([seed, 1000])
    copies = [
        copy.deepcopy,
        lambda each: pickle.loads(pickle.dumps(each)),
        lambda each: ep.World.from_snapshot(each.snapshot()),
    ]
    for turn in range(60):
        _turn(world, np.random.default_rng([seed, turn]))
        with system_anywhere(twin, rng, ask) if rng.random() < 0.5 else contextlib.nullcontext():
            _turn(twin, np.random.default_rng([seed, turn]), lambda twin: ask(twin, rng))
        assert twin.state_hash() == world.state_hash()
        if world.events and twin.events:  # a copy has none until it steps
            assert _events(twin) == _events(world)
        if rng.random() < 0.15:
            _check_stored_forms(twin, rng, tmp_path / "scene.json")
            twin = copies[rng.integers(3)](twin)
    for number in range(40):
        assert ask(twin, np.random.default_rng(number)) == ask(world, np.random.default_rng(number))


def _digest_of_snapshot(world):
    """Beyond its own points, a manifold holds what its lane worked out for its neighbours' sake. Nothing reads that."""
    manifolds = world._store.state.manifolds.used
    manifolds["points"]["load"][np.arange(4) >= manifolds["count"][:, None]] = 0
    return hashlib.sha256(world.snapshot()).hexdigest()


def hashes(threads):
    world = crowded_town(threads)
    events = play(world, 60)
    return [
        _digest_of_snapshot(world_after_random_calls(0)),
        hash_after_a_busy_run(),
        hash_after_a_busy_level(),
        world.state_hash(),
        len(events),
        hash_after_washing(threads),
    ]


@pytest.mark.parametrize(
    "switches",
    [
        {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "ECS_PHYSICS_LANES": "4"},
        {"ECS_PHYSICS_LANES": "16"},
    ],
    ids=["bounds checks on a generic processor", "sixteen lanes"],
)
@pytest.mark.slow
def test_process_threads_lanes_and_processor_change_no_bit(switches):
    """With bounds checks, the other process would raise on any access out of bounds, and its scratch memory is NaN."""
    program = f"import ecs_physics, {__name__} as tests; ecs_physics.warmup(); print(tests.hashes(2))"
    other = subprocess.run([sys.executable, "-c", program], env=os.environ | switches, capture_output=True, text=True)
    assert other.stdout.strip() == str(hashes(1)), other.stderr
