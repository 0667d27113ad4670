"""Random edits on random worlds: the broad phase, the islands and the colours always match brute force."""

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, SOLIDS, body, floor, weightless
from tests.support.invariants import check_bounds_hold_shapes, check_world
from tests.support.oracle import CONVEX_KINDS, random_convex, random_rotation


def spawn_something(world, rng):
    shape = SOLIDS["compound"] if rng.random() < 0.1 else random_convex(rng.choice(CONVEX_KINDS), rng)
    pose = ep.Transform(rng.uniform((-3, 0, -3), (3, 4, 3)), random_rotation(rng))
    rigid = [ep.RigidBody(kinematic=rng.random() < 0.1)] * (rng.random() < 0.85)
    return world.spawn(pose, ep.Collider(shape, restitution=rng.choice([0, 0.5]), rolling_resistance=0.1), *rigid)


def edit_something(world, rng):
    entity, other = (list(world)[index] for index in rng.integers(1, len(world), 2))
    match rng.integers(11):
        case 0:
            world.despawn(entity)
        case 1:
            entity.transform.position = rng.uniform((-3, 0, -3), (3, 4, 3))
        case 2:
            entity.velocity.linear = rng.normal(size=3) * rng.choice([1, 30])
        case 3:
            entity.remove(ep.RigidBody) if entity.rigid_body else entity.add(ep.RigidBody())
        case 4:
            entity.collider.layer, entity.collider.mask = rng.integers(4, size=2)
        case 5:
            entity.collider.enabled = not entity.collider.enabled
        case 6:
            entity.collider.shape = random_convex(rng.choice(CONVEX_KINDS), rng)
        case 7:
            entity.collider.owner = other
        case 8 if entity != other and not entity.team:
            entity.add(ep.Team(parent=other) if rng.random() < 0.5 else ep.Team(master=other))
        case 9 if entity.team:
            entity.remove(ep.Team)
        case _:
            spawn_something(world, rng)


def busy_world(seed):
    rng, world = np.random.default_rng(seed), ep.World()
    world.spawn(ep.Collider(ep.Plane())) if seed % 2 else floor(world)
    for _ in range(50):
        spawn_something(world, rng)
    return world, rng


@pytest.mark.parametrize("seed", range(4))
def test_structures_survive_random_edits(seed):
    (world, rng), touching = busy_world(seed), set()
    for _ in range(120):
        for _ in range(rng.integers(4)):
            edit_something(world, rng)
        world.step(int(rng.choice([1, 1, 1, 30])))
        check_world(world)
        for event in world.events:
            assert ((event.a, event.b) in touching) == (event.kind == "contact_end")
            touching ^= {(event.a, event.b)}
    assert touching == {(a, contact.other) for a in world for contact in a.contacts if a.id < contact.other.id}
    check_bounds_hold_shapes(
        world, [each for each in world if not isinstance(each.collider.shape, ep.Plane | ep.Compound)]
    )
    assert np.isfinite(world.bodies.matrices()).all()


def test_reading_between_edits_changes_nothing():
    hashes = []
    for peek in (False, True):
        world, rng = busy_world(5)
        for _ in range(40):
            for _ in range(4):
                edit_something(world, rng)
                if peek:
                    assert world.bodies.masses.max() > 0
            world.step(3)
        hashes.append(world.state_hash())
    assert hashes[0] == hashes[1]


def test_a_crowd_on_one_spot_loses_no_pair():
    world = weightless()
    world.spawn_many(
        ep.Transform(np.random.default_rng(0).normal(size=(300, 3)) * 0.01), ep.RigidBody(), ep.Collider(BALL)
    )
    world.step()
    assert len(world.events) == world.profile.counters["contacts"] == 300 * 299 // 2
    check_world(world)


def test_a_tree_stays_shallow_on_any_layout():
    world = weightless()
    for power in range(90):
        body(world, ep.Sphere(1e-4), (1.4**power * 1e-5, 0, 0))
        world.step()
    check_world(world)


def hash_after_a_busy_run():
    world, rng = busy_world(1)
    for _ in range(150):
        edit_something(world, rng)
        world.step(2)
    return world.state_hash()
