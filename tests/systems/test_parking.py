"""A parked entity is still, untouched, unseen and undrawn, and goes on where it left off."""

import numpy as np
import pytest

import ecs_physics as ep
from ecs_physics import render
from tests.support.building import BALL, CUBE, G, body, fixed, floor, height, weightless
from tests.support.invariants import check_world

DT = 1 / 60
SLIDE = ep.Binary(offset=(6, 0, 0), duration=1)


def kinds(world):
    return [event.kind for event in world.events]


def seen_at(world, x):
    """By a ray, a sweep and an overlap, which must agree."""
    ray = world.raycast((x, 9, 0), (0, -1, 0), 20)
    sweep = world.clip.translation(ep.Sphere(0.1), (x, 9, 0), (x, -9, 0))
    inside = world.clip.overlaps(ep.Box((0.1, 18, 0.1)), (x, 0, 0))
    assert (ray is not None) == (sweep.fraction < 1) == bool(inside)
    return ray and ray.entity


def opened(world):
    door = world.spawn(ep.Transform(), ep.Collider(CUBE), ep.Mover(SLIDE))
    door.mover.open()
    return door


MAKERS = {
    "rigid": lambda world: body(world, CUBE, linear=(1, 2, 0), angular=(0, 1, 0)),
    "kinematic": lambda world: body(world, CUBE, linear=(1, 0, 0), rigid={"kinematic": True}),
    "static": lambda world: fixed(world, CUBE),
    "character": lambda world: world.spawn(
        ep.Transform(), ep.Collider(ep.Capsule(0.3, 1.8)), ep.Character(walk_velocity=(1, 0, 0))
    ),
    "mover": opened,
}


@pytest.mark.parametrize("before", [0, 5])
@pytest.mark.parametrize("kind", MAKERS)
def test_it_goes_on_as_if_no_time_had_passed(kind, before):
    world, twin = ep.World(), ep.World()
    entity, other = MAKERS[kind](world), MAKERS[kind](twin)
    for _ in range(before):
        world.step()
        twin.step()
    position, velocity = entity.transform.position.copy(), entity.velocity.linear.copy()
    assert seen_at(world, position[0]) == entity
    entity.enabled = False
    assert seen_at(world, position[0]) is None
    world.step(20)
    world = ep.World.from_snapshot(world.snapshot())
    entity = world[entity.id]
    world.step(20)
    check_world(world)
    state = world._store.state
    assert (state.awake.count, state.static_bvh.leaves, state.moving_bvh.leaves) == (1, 0, 0)
    assert (entity.transform.position == position).all()
    assert (entity.velocity.linear == velocity).all()
    assert entity.collider.enabled
    entity.enabled = True
    assert seen_at(world, position[0]) == entity
    world.step(10)
    twin.step(10)
    assert entity.transform.position == pytest.approx(other.transform.position, abs=1e-9)


def test_loads_do_not_pile_up():
    world = weightless()
    ball = body(world, BALL)
    ball.rigid_body.apply_force((100, 0, 0))
    ball.enabled = False
    for _ in range(3):
        ball.rigid_body.apply_force((100, 0, 0))
        ball.rigid_body.apply_impulse((100, 0, 0))
        world.advance(0.025)
    ball.enabled = True
    world.step(5)
    assert not ball.transform.position.any()


def test_what_rested_on_it_falls():
    world = ep.World()
    floor(world)
    lower, upper = body(world, CUBE, (0, 0.5, 0)), body(world, CUBE, (0, 1.5, 0))
    hero = world.spawn(ep.Transform((0, 2.9, 0)), ep.Collider(ep.Capsule(0.3, 1.8)), ep.Character())
    world.step(30)
    assert hero.character.ground == upper
    upper.enabled = False
    world.step(60)
    assert hero.character.ground == lower
    world.despawn(hero)
    upper.enabled = True
    world.step(120)
    assert upper.rigid_body.sleeping
    lower.enabled = False
    world.step()
    assert kinds(world) == ["contact_end"] * 2
    check_world(world)
    world.step(60)
    assert height(upper) == pytest.approx(0.5, abs=0.01)


def test_areas_neither_see_it_nor_act():
    world = weightless()
    area = world.spawn(ep.Collider(ep.Box((50, 50, 50))), ep.Area(gravity=(0, -1, 0)))
    ball = body(world, BALL)
    world.step()
    for entity in (ball, area):
        velocity = ball.velocity.linear.copy()
        entity.enabled = False
        world.step(5)
        assert kinds(world) == ["area_exit"]
        assert (ball.velocity.linear == velocity).all()
        entity.enabled = True
        world.step()
        assert kinds(world) == ["area_enter"]
        assert ball.velocity.linear[1] == pytest.approx(velocity[1] - DT)


@pytest.mark.parametrize("parked", [["joint"], ["hook"], ["joint", "hook"], ["hook", "joint"]])
def test_a_joint_is_idle_while_it_or_a_body_is_parked(parked):
    world = ep.World()
    hook, ball = fixed(world, CUBE, (0, 2, 0)), body(world, BALL)
    parts = {"hook": hook, "joint": world.spawn(ep.Joint("ball", hook, ball, anchor=(0, 2, 0)))}
    world.step(90)
    for name in parked:
        parts[name].enabled = False
    for name in parked:
        assert not len(render.debug_lines(world).points)
        world.step(6)
        check_world(world)
        assert ball.velocity.linear[1] == pytest.approx(-6 * G * DT, rel=1e-3)
        ball.transform.position = ball.velocity.linear = (0, 0, 0)
        parts[name].enabled = True
    world.step(30)
    check_world(world)
    assert height(ball) == pytest.approx(0, abs=0.01)


def test_children_are_parked_with_their_parent():
    world = ep.World()
    door = opened(world)
    child = world.spawn(ep.Transform((-3, 0, 0)), ep.Collider(CUBE), ep.Team(parent=door))
    grandchild = world.spawn(ep.Transform((-6, 0, 0)), ep.Collider(CUBE), ep.Team(parent=child), ep.Mover(SLIDE))
    mate = world.spawn(ep.Transform((0, 0, 5)), ep.Collider(CUBE), ep.Team(master=door), ep.Mover(SLIDE))
    world.step()
    grandchild.mover.open()
    mate.mover.open()
    door.enabled = False
    assert [seen_at(world, x) for x in (0, -3, -6)] == [None] * 3
    world.step(70)
    check_world(world)
    assert (child.enabled, grandchild.mover.progress, mate.mover.progress) == (True, 0, 1)
    door.enabled = True
    assert [seen_at(world, x) for x in (0, -3, -6)] == [door, child, grandchild]
    world.step(70)
    check_world(world)
    assert grandchild.transform.position[0] == pytest.approx(6)


def test_a_parked_child_keeps_its_place_on_its_parent():
    world = ep.World()
    door = opened(world)
    child = world.spawn(ep.Transform((-3, 0, 0)), ep.Collider(CUBE), ep.Team(parent=door))
    child.enabled = False
    world.step(70)
    assert seen_at(world, 3) is None
    child.enabled = True
    assert seen_at(world, 3) == child


def test_parking_and_enabling_at_once_is_harmless():
    def run(looks):
        world = ep.World()
        floor(world)
        box = body(world, CUBE, (0, 0.5, 0), linear=(3, 0, 0))
        world.spawn(ep.Transform((2, 0.6, 0)), ep.Collider(CUBE), ep.Team(parent=box))
        world.step(5)
        box.enabled = False
        assert not looks or world.raycast((2.2, 9, 0), (0, -1, 0), 8.5) is None
        box.enabled = True
        world.step()
        assert not world.events
        check_world(world)
        world.step(9)
        return world.state_hash()

    assert run(True) == run(False)


@pytest.mark.parametrize("stage", ["narrow_phase", "solver", "sleep"])
@pytest.mark.parametrize("enable_first", [False, True])
def test_a_system_may_fire_from_a_pool(stage, enable_first):
    world = weightless()
    shot = body(world, BALL, linear=(0, 9, 0))

    def gun(world):
        if world.step_count == 2:
            shot.enabled = False
        if world.step_count == 5:
            shot.enabled = enable_first
            shot.transform.position, shot.velocity.linear = (10, 0, 0), (6, 0, 0)
            shot.enabled = True

    world.scheduler.add(gun, after=stage)
    world.step(16)
    check_world(world)
    assert shot.transform.position == pytest.approx((11.1 if stage == "narrow_phase" else 11, 0, 0))


@pytest.mark.parametrize("steps", [0, 1])
def test_the_heir_of_its_slot_is_enabled(steps):
    world = ep.World()
    ball = body(world, BALL)
    ball.enabled = False
    for _ in range(steps):
        world.step()
    world.despawn(ball)
    for _ in range(steps):
        world.step()
    heir = body(world, BALL)
    world.step()
    assert heir.enabled
    assert heir.velocity.linear[1] == pytest.approx(-G * DT)


def test_it_is_not_drawn():
    world = ep.World()
    floor(world)
    bare = render.debug_lines(world, shapes=True, bounds=True).points
    box = body(world, CUBE, (0, 0.5, 0))
    world.step(5)
    recording = render.Recording(world)
    box.enabled = False
    assert np.array_equal(render.debug_lines(world, shapes=True, bounds=True).points, bare)
    for enabled in (False, True):
        box.enabled = enabled
        world.step()
        recording.capture()
    assert [(track.first, track.end) for track in recording._tracks.tracks] == [(0, None), (0, 1), (2, None)]
