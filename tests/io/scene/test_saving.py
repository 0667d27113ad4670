"""A world that is saved as a scene and loaded again carries on as the first does."""

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, body, fixed, floor, weightless
from tests.support.rigs import crate_at, door_and_wall, mover, slide


@pytest.fixture
def reloaded(tmp_path):
    def reload(world):
        world.save_scene(tmp_path / "saved.json")
        return ep.load_scene(tmp_path / "saved.json")

    return reload


def assert_same_future(world, loaded, steps, tolerance=1e-9):
    for _ in range(steps):
        futures = []
        for each in (world, loaded):
            each.step()
            futures.append(sorted((event.kind, event.a.id, event.b and event.b.id) for event in each.events))
        assert futures[0] == futures[1]
    order, loaded_order = np.argsort(world.bodies.ids), np.argsort(loaded.bodies.ids)
    for column in ("positions", "rotations"):
        got, wanted = getattr(loaded.bodies, column)[loaded_order], getattr(world.bodies, column)[order]
        np.testing.assert_allclose(got, wanted, atol=tolerance, rtol=0)


MOTIONS = [
    ep.Constant((1, 0, 0), (0, 2, 0)),
    ep.Binary(offset=(2, 0, 0), turn=(0, 1, 0), duration=1, accel_time=0.3, wait=0.5, autostart=True, loop=True),
    ep.Path([(0, 0, 0), (2, 0, 1), (3, 1, 4)], 3, loop=True, steer=True),
    ep.Oscillate(offset=(0, 1, 0), turn=(1, 0, 0), period=0.7, phase=1),
]


@pytest.mark.parametrize("steps", [20, 150, 210])
@pytest.mark.parametrize("motion", MOTIONS, ids=lambda motion: type(motion).__name__)
def test_a_mover_on_a_mover_goes_on_from_where_it_was(motion, steps, reloaded):
    world = ep.World(time_groups={"slow": 0.5})
    lift = mover(world, CUBE, (0, 0, 0), slide((0, 9, 0)))
    door = mover(world, CUBE, (3, 0, 0), motion, "door", time_group="slow")
    door.add(ep.Team(lift))
    world.step(steps)
    loaded = reloaded(world)
    assert loaded["door"].mover.progress == door.mover.progress
    assert_same_future(world, loaded, 200, 1e-6)


def test_a_blocked_team_is_still_blocked_and_in_its_order(reloaded):
    world, door = door_and_wall()
    leaf = mover(world, CUBE, (0, 9, 0), slide(), "leaf")
    leaf.add(ep.Team(master=door))
    world.spawn(ep.Transform((-1, 1, 0)), ep.Team(door, oriented=False), name="handle")
    crate_at(world, 1)
    world.step(150)
    loaded = reloaded(world)
    assert loaded["leaf"].mover.blocked
    assert [part.name for part in loaded["door"].team.chain] == [part.name for part in door.team.chain]
    assert_same_future(world, loaded, 30, 1e-3)


def test_sleepers_sleep_on_and_nothing_is_announced_twice(reloaded):
    world = ep.World()
    floor(world)
    crates = [body(world, CUBE, (0, 0.5 + level, 0)) for level in range(3)]
    world.spawn(ep.Transform(), ep.Collider(ep.Sphere(5)), ep.Area(), name="zone")
    world.step(120)
    loaded = reloaded(world)
    assert all(loaded[crate.id].rigid_body.sleeping for crate in crates)
    assert len(loaded["zone"].area.occupants) == 3
    assert_same_future(world, loaded, 5)


def test_what_was_asked_for_since_the_last_step_still_happens(reloaded):
    world = ep.World()
    slab = fixed(world, CUBE, (0, -0.5, 0))
    body(world, CUBE, (0, 0.5, 0))
    pushed, steered = body(world, BALL, (9, 0, 0)), body(world, BALL, (18, 0, 0), rigid={"kinematic": True})
    driven = mover(world, CUBE, (27, 0, 0), ep.Driven())
    world.step(60)
    world.despawn(slab)
    pushed.rigid_body.apply_force((5000, 0, 0), point=(9, 1, 0))
    steered.rigid_body.move_to((18, 1, 0))
    driven.mover.move_to((27, 1, 0))
    loaded = reloaded(world)
    for each in (world, loaded):
        each.step()  # only the first knows the despawned slab, to report its contact's end
    assert_same_future(world, loaded, 20, 1e-5)


def test_joints_keep_their_turns_and_stay_broken(reloaded):
    world = weightless()
    motor = ep.Motor(speed=9, max_force=1e6)
    axle = world.spawn(ep.Joint("hinge", body(world, BALL), motor=motor), name="axle")
    world.spawn(ep.Joint("ball", body(world, BALL, (9, 0, 0), linear=(0, 9, 0)), break_force=1), name="thread")
    world.step(120)
    loaded = reloaded(world)
    assert loaded["axle"].joint.angle == pytest.approx(axle.joint.angle) == pytest.approx(18, abs=0.2)
    assert loaded["thread"].joint.broken
    assert_same_future(world, loaded, 30, 1e-4)


@pytest.mark.parametrize("steps_after_jump", [None, 0, 10])
def test_a_crouching_walker_on_a_platform_goes_on(steps_after_jump, reloaded):
    world = ep.World()
    mover(world, ep.Box((20, 1, 20)), (0, -0.5, 0), ep.Constant((1, 0, 0), (0, 0.3, 0)))
    character = ep.Character(walk_velocity=(0, 0, 1), crouch=True)
    hero = world.spawn(ep.Transform((0, 0.9, 0)), ep.Collider(ep.Capsule(0.3, 1.8)), character, name="hero")
    world.step(30)
    if steps_after_jump is not None:
        character.jump(4)
        world.step(steps_after_jump)
    loaded = reloaded(world)
    assert (loaded["hero"].character.grounded, loaded["hero"].character.crouching) == (character.grounded, True)
    character.crouch = loaded["hero"].character.crouch = False
    assert_same_future(world, loaded, 90, 1e-5)
    assert loaded["hero"].collider.shape == hero.collider.shape == ep.Capsule(0.3, 1.8)
