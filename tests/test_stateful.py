"""Random calls of every kind, on a world with some of everything. Its structures always match brute force."""

import os
import subprocess
import sys

import numpy as np
import pytest

import ecs_physics as ep
from tests.kernel.test_threads import crowded_town
from tests.support.building import BALL, SOLIDS
from tests.support.busy import hash_after_a_busy_level
from tests.support.invariants import check_world
from tests.support.town import play, town
from tests.systems.test_structures import hash_after_a_busy_run

_SHAPES = list(SOLIDS.values())


def _place(rng):
    return np.round(rng.uniform((-4, 0.5, -4), (4, 4, 4)), 3)


def _act(world, rng):
    """One call, which the world may refuse."""
    bodies = world.bodies.ids[2:]
    entity, other = (world[identity] for identity in rng.choice(bodies, 2))
    match rng.integers(15):
        case 0 if len(bodies) > 12:
            world.despawn(entity)
        case 1:
            entity.transform.position = _place(rng)
        case 2:
            entity.velocity.linear = rng.uniform(-1, 1, 3) * rng.choice([2, 40])
        case 3:
            entity.remove(ep.RigidBody) if entity.rigid_body else entity.add(ep.RigidBody(mass=rng.choice([1, 500])))
        case 4:
            entity.add(ep.Team(parent=other))
        case 5:
            entity.add(ep.Team(master=other))
        case 6:
            entity.remove([ep.Team, ep.Mover, ep.Character, ep.Area][rng.integers(4)])
        case 7 | 8:
            kind = str(rng.choice(["ball", "hinge", "slider", "fixed", "distance", "cone_twist"]))
            world.spawn(ep.Joint(kind, entity, other, break_force=rng.choice([None, 1e4])))
        case 9:
            entity.add(ep.Mover(ep.Oscillate(offset=(1, 0, 0), turn=(0, 1, 0), period=2), clip=bool(rng.integers(2))))
        case 10:
            entity.add(
                ep.Character(walk_velocity=rng.uniform(-2, 2, 3)) if rng.integers(2) else ep.Area(gravity=(0, 3, 0))
            )
        case 11:
            entity.add(ep.Collider(ep.Sphere(rng.uniform(0.1, 0.6)), restitution=1))
        case _:
            pose = ep.Transform(_place(rng), rng.uniform(-1, 1, 4))
            world.spawn(pose, ep.RigidBody(), ep.Collider(_SHAPES[rng.integers(7)]), name=f"{rng.integers(99)}")


def _turn(world, rng):
    for _ in range(rng.integers(4)):
        before = world.state_hash()
        try:
            _act(world, rng)
        except ValueError:
            assert world.state_hash() == before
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


def hash_after_random_calls(seed):
    """Each restore goes back to some earlier turn, which must then end as it did before."""
    world, rng, past, handles = town(), np.random.default_rng(seed), [], []
    for turn in range(100):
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
        origin = _place(rng)
        hits, nearest = world.raycast_all(origin, (1, -1, 0)), world.raycast(origin, (1, -1, 0))
        assert (hits[0].entity if hits else None) == (nearest and nearest.entity)
        assert all(entity.alive for entity in world.clip.overlaps(BALL, origin))
    assert np.isfinite(world.bodies.matrices()).all()
    return world.state_hash()


@pytest.mark.parametrize("seed", range(1, 9))
def test_random_calls_keep_every_structure_true(seed):
    assert hash_after_random_calls(seed) != town().state_hash()


def hashes(threads):
    world = crowded_town(threads)
    events = play(world, 60)
    return [
        hash_after_random_calls(0),
        hash_after_a_busy_run(),
        hash_after_a_busy_level(),
        world.state_hash(),
        len(events),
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
    """With bounds checks, the other process would raise on any access out of bounds."""
    program = f"import ecs_physics, {__name__} as tests; ecs_physics.warmup(); print(tests.hashes(2))"
    other = subprocess.run([sys.executable, "-c", program], env=os.environ | switches, capture_output=True, text=True)
    assert other.stdout.strip() == str(hashes(1)), other.stderr
