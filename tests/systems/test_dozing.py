"""`RigidBody.sleep` stops a body where it is, until it is disturbed as any sleeper is."""

import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, G, body, fixed, floor, height, speed
from tests.support.invariants import check_world

DT = 1 / 60


def sleep(*entities):
    for entity in entities:
        entity.rigid_body.sleep()


def stays(world, *entities):
    """Whether all sleep on, to the bit where they were."""
    before = [entity.transform.position.tolist() for entity in entities]
    for _ in range(4):
        world.step()
        check_world(world)
    asleep = all(entity.rigid_body.sleeping and not speed(entity) for entity in entities)
    return asleep and before == [entity.transform.position.tolist() for entity in entities]


def stack(world):
    return [body(world, CUBE, (0, 0.499 + 0.999 * level, 0)) for level in range(4)]


DISTURBANCES = {
    "edit": lambda world, ball: setattr(ball.rigid_body, "linear_damping", 0.1),
    "force": lambda world, ball: ball.rigid_body.apply_force((1, 0, 0)),
    "wake": lambda world, ball: ball.rigid_body.wake(),
    "hit": lambda world, ball: body(world, BALL, ball.transform.position + (1.2, 0, 0), linear=(-9, 0, 0)),  # noqa: RUF005
    "joint": lambda world, ball: world.spawn(ep.Joint("ball", ball, anchor=(3, 0, 0))),
}


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize("steps", [0, 5])
@pytest.mark.parametrize("name", DISTURBANCES)
def test_it_hangs_in_the_air_until_disturbed(name, steps, waits):
    world = ep.World()
    ball = body(world, BALL, linear=(1, 2, 3), angular=(1, 0, 0))
    for _ in range(steps):
        world.step()
    ball.rigid_body.apply_force((50, 0, 0))
    sleep(ball)
    assert ball.rigid_body.sleeping
    assert not ball.velocity.linear.any()
    assert not ball.velocity.angular.any()
    assert not waits or stays(world, ball)
    DISTURBANCES[name](world, ball)
    world.step(5)
    assert ball.velocity.linear[1] < -G * DT


@pytest.mark.parametrize("kinematic", [False, True])
def test_a_new_stack_sleeps_with_its_contacts(kinematic):
    world = ep.World()
    ground = body(world, CUBE, (0, -0.5, 0), rigid={"kinematic": True}) if kinematic else floor(world)
    boxes = stack(world)
    sleep(*boxes)
    world = ep.World.from_snapshot(world.snapshot())
    boxes = [world[box.id] for box in boxes]
    world.step()
    assert [event.kind for event in world.events] == ["contact_begin"] * 4
    assert stays(world, *boxes)
    assert world._store.state.active_pairs.count == 0
    assert height(boxes[-1]) == 0.499 + 0.999 * 3
    world.despawn(world[ground.id])
    world.step(6)
    assert [box.velocity.linear[1] for box in boxes] == pytest.approx([-6 * G * DT] * 4, abs=0.05)


def test_an_island_sleeps_as_one():
    world = ep.World()
    floor(world)
    boxes = stack(world)
    world.step(3)
    sleep(boxes[1])
    assert not stays(world, boxes[1])
    sleep(*boxes)
    assert stays(world, *boxes)
    sleep(boxes[2])
    assert stays(world, *boxes)
    for box in boxes:
        box.transform.position = box.transform.position + (5, 0, 0)  # noqa: RUF005
        sleep(box)
    assert stays(world, *boxes)


@pytest.mark.parametrize("sleeps_first", [False, True])
def test_only_a_later_loss_of_support_wakes_it(sleeps_first):
    world = ep.World()
    ground, box = floor(world), body(world, CUBE, (0, 0.5, 0))
    world.step(3)
    sleep(*[box] * sleeps_first)
    world.despawn(ground)
    sleep(*[box] * (not sleeps_first))
    assert stays(world, box) != sleeps_first


def test_a_new_chain_sleeps_and_wakes_whole():
    world = ep.World()
    links = [fixed(world, BALL), *(body(world, BALL, (2 * k, 0, 0)) for k in (1, 2, 3))]
    for k in range(3):
        world.spawn(ep.Joint("ball", links[k], links[k + 1], anchor=(2 * k + 1, 0, 0)))
    sleep(*links[1:])
    assert stays(world, *links[1:])
    links[0].transform.position = (0, 0.01, 0)
    world.step()
    assert not any(link.rigid_body.sleeping for link in links[1:])


def test_an_area_that_it_starts_in_does_not_wake_it():
    world = ep.World()
    area = world.spawn(ep.Collider(ep.Box((9, 9, 9))), ep.Area(gravity=(0, 1, 0)))
    ball = body(world, BALL)
    sleep(ball)
    assert stays(world, ball)
    assert area.area.occupants == [ball]


@pytest.mark.parametrize("stage", ["narrow_phase", "islands", "solver", "sleep"])
def test_a_system_may_place_a_body_asleep(stage):
    world = ep.World()
    floor(world)
    box = body(world, CUBE, (0, 9, 0))

    def place(world):
        if world.step_count == 2:
            box.transform.position = (3, 0.49, 0)
            sleep(box)

    world.scheduler.add(place, after=stage)
    world.step(3)
    assert stays(world, box)
    assert height(box) == 0.49
    assert box.contacts


@pytest.mark.parametrize(("setting", "field"), [(False, True), (True, False)])
def test_one_that_may_not_sleep_only_stops(setting, field):
    world = ep.World(sleep=setting)
    ball = body(world, BALL, linear=(5, 0, 0), rigid={"can_sleep": field})
    sleep(ball)
    assert not ball.rigid_body.sleeping
    world.step()
    assert ball.velocity.linear == pytest.approx((0, -G * DT, 0))


def test_a_kinematic_body_drops_its_target():
    world = ep.World()
    lift = body(world, CUBE, linear=(1, 0, 0), rigid={"kinematic": True})
    world.step()
    lift.rigid_body.move_to((5, 0, 0))
    sleep(lift)
    assert stays(world, lift)


@pytest.mark.parametrize("steps", [0, 3])
def test_a_saved_scene_keeps_a_request_to_sleep(steps, tmp_path):
    world = ep.World()
    ball = world.spawn(ep.Transform((0, 5, 0)), ep.RigidBody(), ep.Collider(ep.Sphere(0.5)), name="ball")
    world.step(steps)
    ball.velocity.linear = (0, 0, 0)
    awake = world.state_hash()
    ball.rigid_body.sleep()
    world.save_scene(tmp_path / "level.json")
    loaded = ep.load_scene(tmp_path / "level.json")
    assert loaded.state_hash() == world.state_hash() != awake
    loaded.step(30)
    assert loaded["ball"].transform.position[1] == ball.transform.position[1]
