"""Random parking and sleeping in a busy world, against brute force and against twins."""

import numpy as np
import pytest

import ecs_physics as ep
from ecs_physics import render
from ecs_physics.schedule import features
from tests.support.building import BALL, CUBE, SOLIDS, body, fixed, floor
from tests.support.invariants import check_world

EVERYWHERE = ep.Box((1e4, 1e4, 1e4))


def busy_world():
    world = ep.World()
    floor(world)
    boxes = [body(world, CUBE, (1.1 * (k % 3), 0.5 + k // 3, 0)) for k in range(6)]
    for a, b in ((0, 1), (1, 2), (3, 4)):
        world.spawn(ep.Joint("ball", boxes[a], boxes[b], anchor=boxes[a].transform.position))
    swing = ep.Binary(offset=(0, 0, 2), duration=0.5, wait=0.1)
    door = world.spawn(ep.Transform((0, 0.6, -2)), ep.Collider(CUBE), ep.Mover(swing))
    leaf = world.spawn(ep.Transform((2, 0.6, -2)), ep.Collider(CUBE), ep.Team(parent=door), ep.Mover(swing))
    world.spawn(ep.Transform((2, 1.7, -2)), ep.Collider(BALL), ep.Team(parent=leaf))
    world.spawn(ep.Transform((4, 0.6, -2)), ep.Collider(CUBE), ep.Team(master=door), ep.Mover(swing))
    world.spawn(ep.Transform((2.2, 2.6, 0)), ep.Collider(BALL), ep.Team(parent=boxes[5]))
    hero = world.spawn(ep.Transform((-2, 0.9, 0)), ep.Collider(ep.Capsule(0.3, 1.8)), ep.Character())
    hero.character.walk_velocity = (0.5, 0, 0)
    world.spawn(ep.Transform((-2, 2.5, 0)), ep.Collider(BALL), ep.Team(parent=hero))
    world.spawn(ep.Collider(ep.Box((5, 3, 3))), ep.Area(gravity=(0, -3, 0), opens=door))
    body(world, CUBE, (4, 0.5, 0), linear=(-0.2, 0, 0), rigid={"kinematic": True})
    return world


def is_hidden(entity):
    return not entity.enabled or bool(entity.team and entity.team.parent and is_hidden(entity.team.parent))


def edit(world, identity, action, vector):
    entity = world[identity]
    if action < 4:
        entity.enabled = action > 0 and not (action == 1 and entity.enabled)
    elif action == 4 and entity.transform and identity > 1:
        entity.transform.position = entity.transform.position + 0.3 * vector
    elif action == 5 and entity.rigid_body:
        entity.rigid_body.sleep()
    elif action == 6:
        world.query(ep.RigidBody)[ep.RigidBody].sleep()
    elif action == 7 and entity.rigid_body:
        entity.rigid_body.apply_force(300 * vector)
    elif action == 8 and entity.mover:
        entity.mover.open()
    elif action == 9 and entity.team and entity.team.parent:
        parent, entity.team.parent = entity.team.parent, None
        entity.team.parent = parent


def check_what_is_seen(world):
    shown = [each.id for each in everything(world) if each.collider and not is_hidden(each)]
    assert sorted(each.id for each in world.clip.overlaps(EVERYWHERE, (0, 0, 0), areas=True)) == shown
    assert sorted(each for group in render.instances(world, areas=True) for each in group.ids) == shown


def everything(world):
    return [world[identity] for identity in range(1, len(world) + 1)]


def places(entities):
    return [(*each.transform.position, *each.transform.rotation, *each.velocity.linear) for each in entities]


@pytest.mark.parametrize("seed", range(12))
def test_random_edits_leave_a_sound_world_whoever_looks(seed):
    random, world, watched = np.random.default_rng(seed), busy_world(), busy_world()
    touching = set()
    for _ in range(120):
        for _ in range(random.integers(4)):
            change = int(random.integers(len(world))) + 1, int(random.integers(10)), random.normal(size=3)
            edit(world, *change)
            edit(watched, *change)
            check_what_is_seen(watched)
        if random.random() < 0.1:
            watched = ep.World.from_snapshot(watched.snapshot())
        still = [each for each in everything(world) if each.transform and not each.enabled]
        still = [each for each in still if not (each.team and each.team.parent)]
        before = places(still)
        world.step()
        watched.step()
        check_world(world)
        assert places(still) == before
        assert world.state_hash() == watched.state_hash()
        for event in world.events:
            pair = event.a.id, event.b and event.b.id
            if event.kind in ("contact_begin", "area_enter"):
                assert pair not in touching
                touching.add(pair)
            elif event.kind in ("contact_end", "area_exit"):
                touching.remove(pair)
        assert not any(is_hidden(world[identity]) for pair in touching for identity in pair)


@pytest.mark.parametrize("identity", range(2, 8))
def test_to_the_rest_it_is_as_good_as_despawned(identity):
    parking, despawning = ep.World(), ep.World()
    for world in (parking, despawning):
        floor(world)
        for k in range(6):
            body(world, CUBE, (0.3 * k, 0.5 + 1.05 * k, 0))
        world.step(20)
    parking[identity].enabled = False
    despawning.despawn(identity)
    parking.step(60)
    despawning.step(60)
    assert places(parking[each.id] for each in despawning) == places(despawning)


def test_a_sleeper_in_the_air_sleeps_on_in_a_saved_scene(tmp_path):
    world = ep.World()
    ball = body(world, BALL, (0, 3, 0))
    ball.rigid_body.sleep()
    world.step()
    world.save_scene(tmp_path / "saved.json")
    world = ep.load_scene(tmp_path / "saved.json")
    world.step(5)
    assert world[ball.id].transform.position[1] == 3


@ep.system(writes=[ep.RigidBody], awake=True)
def freeze_the_low(transform: ep.Transform, rigid_body: ep.RigidBody) -> None:
    if transform.position[1] < -1.0:
        rigid_body.sleep()


@pytest.mark.parametrize("where", [{}, {"after": "solver"}])
def test_a_compiled_system_puts_bodies_to_sleep(where):
    world = ep.World()
    balls = [body(world, BALL, (2 * k, k, 0)) for k in range(3)]
    world.scheduler.add(freeze_the_low, **where)
    world.step(90)
    assert all(ball.rigid_body.sleeping and -1.15 < ball.transform.position[1] < -1 for ball in balls)


def test_the_quick_look_at_edits_misses_no_feature():
    beads = ep.Compound([ep.Child(BALL, (k, 0, 0)) for k in range(40)])
    world = ep.World()
    body(world, BALL)
    world.step()
    known = world._store.state.features
    changes = [
        *(lambda make=make, shape=shape: make(world, shape) for make in (fixed, body) for shape in SOLIDS.values()),
        *(lambda make=make: make(world, beads) for make in (fixed, body, body)),
        lambda: body(world, BALL, restitution=0.5),
        lambda: body(world, BALL, rigid={"kinematic": True}),
        lambda: world.spawn(ep.Team(parent=world[1])),
        lambda: setattr(world[1], "enabled", False),
        lambda: body(world, CUBE, restitution=0.2),
    ]
    for change in changes:
        change()
        familiar, before = features.adds_no_feature.call(world._store.address), bytes(known._memory)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(features.adds_no_feature, "address", 0)
            features.update_features(world._store)
        assert familiar == (bytes(known._memory) == before)
