import json

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, body, fixed, floor, height, rotation_of, speed, turn
from tests.support.rigs import mover, slide, team_events


def track(world, entity, steps):
    positions = [entity.transform.position]
    for _ in range(steps):
        world.step()
        positions.append(entity.transform.position)
    return np.array(positions)


def test_constant_and_oscillating_motions_follow_their_formulas():
    world = ep.World()
    belt = mover(world, CUBE, (1, 2, 3), ep.Constant((1, 0, -2), (0, 3, 0)))
    bobber = mover(world, CUBE, (9, 0, 0), {"type": "oscillate", "offset": [0, 2, 0], "turn": [0, 0, 1], "period": 0.7})
    heights = track(world, bobber, 600)[:, 1]
    assert heights == pytest.approx(2 * np.sin(2 * np.pi * np.arange(601) / 60 / 0.7), abs=1e-9)
    assert rotation_of(bobber).as_rotvec() == pytest.approx((0, 0, heights[-1] / 2), abs=1e-9)
    assert belt.transform.position == pytest.approx((11, 2, -17))
    assert abs(belt.transform.rotation @ turn((0, 1, 0), np.degrees(30))) == pytest.approx(1, abs=1e-12)
    assert belt.velocity.angular == pytest.approx((0, 3, 0))


def test_ramps_and_a_reversal_without_a_jump():
    world = ep.World()
    door = mover(world, CUBE, (0, 0, 0), ep.Binary(offset=(3, 0, 0), duration=4, accel_time=1.5, decel_time=0.5))
    world.step(5)
    door.mover.open()
    out = track(world, door, 225)[:, 0]
    assert out[[60, 90, 210, 225]] == pytest.approx((1 / 3, 0.75, 2.75, 3 - 0.0625))
    door.mover.toggle()
    assert track(world, door, 225)[:, 0] == pytest.approx(out[::-1], abs=1e-9)
    assert door.mover.progress == 0


def test_waiting_looping_and_idempotent_commands():
    world = ep.World()
    door = mover(world, CUBE, (0, 0, 0), slide((1, 0, 0), wait=0.5, autostart=False))
    shuttle = mover(world, CUBE, (0, 9, 0), slide((1, 0, 0), wait=0.25, loop=True))
    door.mover.close()
    door.mover.open()
    door.mover.open()
    world.step(400)
    arrivals = {each: [event.step for event in team_events(world) if event.a == each] for each in (door, shuttle)}
    assert arrivals == {door: [60, 150], shuttle: [60, 135, 210, 285, 360]}
    world.despawn(shuttle)
    world.step()
    assert world.profile.counters["awake_bodies"] == 0


def test_a_command_goes_to_the_whole_team():
    world = ep.World()
    left, right = (mover(world, CUBE, (side, 0, 0), slide((side, 0, 0), autostart=False)) for side in (-1, 1))
    right.add(ep.Team(master=left))
    right.mover.toggle()
    world.step(90)
    assert (left.transform.position[0], right.transform.position[0], left.mover.progress) == pytest.approx((-2, 2, 1))


@pytest.mark.parametrize("loop", [False, True])
def test_a_path_passes_its_points_at_even_speed(loop):
    points = np.array([(5, 1, 0), (6, 1, 0), (12, 3, 4), (8, 1, 9), (2, 1, 5)], float)
    world = ep.World()
    train = mover(world, CUBE, points[0], ep.Path(points, 20, loop=loop))
    path = track(world, train, 1200)
    strides = np.linalg.norm(np.diff(path, axis=0), axis=1)
    assert strides.max() / strides.min() < 1.02
    assert np.linalg.norm(path[:, None] - points, axis=2).min(axis=0).max() < 0.6 * strides.mean()
    assert path[-1] == pytest.approx(points[0 if loop else -1], abs=1e-9)
    assert len(team_events(world)) == (not loop)


def test_a_steered_train_faces_along_its_track_and_never_rolls():
    angles = np.arange(12) * np.pi / 6
    world = ep.World()
    train = mover(
        world,
        CUBE,
        (8, 1, 0),
        ep.Path(np.c_[8 * np.cos(angles), np.cos(2 * angles), 8 * np.sin(angles)], 10, loop=True, steer=True),
    )
    for _ in range(70):
        world.step(10)
        axes = rotation_of(train).as_matrix()
        assert axes[:, 2] @ train.velocity.linear / speed(train) > 0.999
        assert abs(axes[1, 0]) < 1e-6


def test_a_door_on_a_lift_moves_in_the_lifts_space():
    world = ep.World()
    lift = mover(world, CUBE, (0, 0, 0), slide((0, 2, 0), turn=(0, np.pi / 2, 0)))
    door = mover(world, CUBE, (2, 0, 0), slide((1, 0, 0)))
    door.add(ep.Team(lift))
    world.step(150)
    assert door.transform.position == pytest.approx((0, 2, -3), abs=1e-9)


def test_a_mover_works_on_a_static_parent_and_keeps_its_place_when_unbound():
    world = ep.World()
    frame = fixed(world, CUBE, rotation=turn((0, 1, 0), 90))
    door = mover(world, CUBE, (0, 2, 0), slide((2, 0, 0)))
    door.add(ep.Team(frame))
    world.step(60)
    door.team.parent = None
    world.step(90)
    assert door.transform.position == pytest.approx((1, 2, -1), abs=1e-9)


def test_a_driven_mover_brings_its_children_in_the_same_step_and_can_be_blocked():
    world = ep.World()
    floor(world)
    fixed(world, CUBE, (3.5, 0.5, 0))
    body(world, CUBE, (2, 0.5, 0))
    arm = world.spawn(ep.Transform((0, 3, 0)), ep.Mover(ep.Driven()))
    fist = fixed(world, CUBE, (0, 0.5, 0))
    fist.add(ep.Team(arm))
    for frame in range(1, 121):
        arm.mover.move_to((frame / 60, 3, 0))
        world.step()
        assert fist.transform.position[0] == pytest.approx(min(frame / 60, 1.5), abs=1e-9 if frame < 88 else 0.03)
    assert (team_events(world)[1].kind, team_events(world)[1].a) == ("part_blocked", fist)


def test_a_turntable_carries_a_sleeping_crate():
    world = ep.World()
    table = mover(
        world, ep.Cylinder(4, 0.2), (0, -0.1, 0), ep.Binary(turn=(0, np.pi, 0), duration=6, accel_time=1, decel_time=1)
    )
    crate = body(world, CUBE, (2, 0.5, 0))
    world.step(60)
    assert crate.rigid_body.sleeping
    table.mover.open()
    world.step(420)
    assert crate.transform.position == pytest.approx((-2, 0.5, 0), abs=0.005)


def test_a_rigid_body_becomes_a_mover_and_back():
    world = ep.World()
    ball = body(world, BALL)
    world.step(30)
    before = height(ball)
    ball.add(ep.Mover(ep.Constant((0, 1, 0))))
    world.step(60)
    assert height(ball) == pytest.approx(before + 1)
    ball.remove(ep.Mover)
    world.step(60)
    assert ball.velocity.linear[1] == pytest.approx(1 - 9.81, abs=0.001)


def test_time_groups_slow_and_pause_their_movers_alone():
    world = ep.World(time_groups={"slow": 0.25})
    slow, usual = (
        mover(world, CUBE, (0, 3 * k, 0), slide(), time_group=group) for k, group in enumerate(("slow", None))
    )
    world.step(60)
    world.time_groups["slow"] = 0
    world.step(60)
    assert (slow.transform.position[0], usual.transform.position[0], speed(slow)) == pytest.approx((0.25, 2, 0))
    world.time_groups["slow"] = 2
    world.step(30)
    assert slow.transform.position[0] == pytest.approx(1.25)
    with pytest.raises(KeyError, match="did you mean 'slow'"):
        usual.mover.time_group = "slwo"


def test_a_saved_scene_resumes_its_movers(tmp_path):
    world = ep.World(time_groups={"slow": 0.5})
    door = mover(world, CUBE, (0, 0, 0), slide((1, 0, 0), wait=1, accel_time=0.3), time_group="slow")
    mover(world, CUBE, (0, 5, 0), ep.Path([(0, 0, 0), (3, 1, 0), (3, 1, 5)], 7, steer=True)).add(ep.Team(door))
    world.step(150)
    world.save_scene(tmp_path / "saved.json")
    loaded = ep.load_scene(tmp_path / "saved.json")
    for each in (world, loaded):
        each.step(150)
    assert loaded.bodies.matrices() == pytest.approx(world.bodies.matrices(), abs=1e-9)


MOTIONS = [
    ep.Constant((1, 0, 0), (0, 9, 0)),
    ep.Binary(offset=(2, 0, 0), turn=(0, 1, 0), duration=3, accel_time=1, autostart=True),
    ep.Path([(0, 0, 0), (2, 0, 1), (3, 1, 4)], 1.5, loop=True, steer=True),
    ep.Path([(0, 0, 0), (2, 0, 0), (0, 0, 0)], 3, steer=True, timing=[1, 1]),
    ep.Oscillate(offset=(0, 1, 0), turn=(1, 0, 0), period=0.7, phase=1),
]


@pytest.mark.parametrize("bound", [None, "oriented", "not oriented"])
@pytest.mark.parametrize("motion", MOTIONS, ids=lambda motion: type(motion).__name__)
def test_the_origin_and_the_clock_give_the_pose_that_stepping_does(motion, bound, tmp_path):
    def build(**fields):
        world = ep.World()
        base = fixed(world, CUBE, (0, 5, 0), turn((1, 1, 0), 70))
        team = [ep.Team(base, oriented=bound == "oriented")] if bound else []
        door = world.spawn(ep.Transform((1, 2, 3), turn((0, 0, 1), 30)), ep.Mover(motion, **fields), *team, name="door")
        return world, door

    (stepped, door), (sought, other) = build(), build()
    origin = door.mover.origin
    stepped.step(120)
    other.mover.clock = 2
    for world in (sought, build(origin=origin, clock=2)[0]):
        assert world.bodies.matrices() == pytest.approx(stepped.bodies.matrices(), abs=1e-9)
    assert door.mover.origin.position == pytest.approx(origin.position, abs=1e-9)
    assert abs(np.dot(door.mover.origin.rotation, origin.rotation)) == pytest.approx(1, abs=1e-12)
    stepped.save_scene(tmp_path / "saved.json")
    assert ep.load_scene(tmp_path / "saved.json").bodies.positions.tolist() == stepped.bodies.positions.tolist()
    moved = ep.World().spawn_scene(tmp_path / "saved.json", position=(9, 0, 0))[1]
    assert moved.transform.position - (9, 0, 0) == pytest.approx(door.transform.position, abs=1e-9)


def test_a_saved_clock_can_be_edited_and_an_origin_assigned(tmp_path):
    world = ep.World()
    door = mover(world, CUBE, (1, 0, 0), slide(), "door")
    world.spawn(ep.Transform((1, 2, 0)), ep.Team(door), name="handle")
    world.step(60)
    world.save_scene(tmp_path / "saved.json")
    document = json.loads((tmp_path / "saved.json").read_text())
    assert document["entities"][0]["mover"]["origin"]["position"] == pytest.approx((1, 0, 0))
    document["entities"][0]["mover"]["clock"] = 3
    assert ep.load_scene(document)["handle"].transform.position == pytest.approx((4, 2, 0))
    door.mover.origin = {"position": (0, 0, 7)}
    assert world["handle"].transform.position == pytest.approx((1, 2, 7))
    door.mover.motion = ep.Constant((1, 0, 0))
    with pytest.raises(ValueError, match=r"Mover\.clock: would put the mover more than"):
        door.mover.clock = 1e12
    assert (door.mover.clock, door.transform.position[0]) == pytest.approx((0, 1))


def test_a_client_interpolates_between_two_received_states():
    world = ep.World()
    prop, lift = fixed(world, CUBE, (9, 0, 0)), mover(world, ep.Box((3, 0.2, 3)), (0, -0.1, 0), ep.Driven())
    rider = body(world, CUBE, (0, 0.5, 0))
    older = ep.Poses([prop.id, lift.id], [(9, 0, 0), (0, -0.1, 0)], [(0, 0, 0, 1)] * 2)
    newer = ep.Poses(
        [lift.id, prop.id, 99], [(0, 0.4, 0), (9, 4, 0), (0, 0, 0)], [(0, 0, 0, 1), -turn((0, 1, 0), 90), (0, 0, 0, 1)]
    )
    for frame in range(1, 31):
        world.bodies.set_between(older, newer, frame / 60)
        world.step()
    assert (height(prop), height(lift), height(rider)) == pytest.approx((2, 0.15, 0.75), abs=0.002)
    assert prop.transform.rotation == pytest.approx(turn((0, 1, 0), 45))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ep.World().spawn(ep.Mover(ep.Constant((9, 0, 0)), origin={}, clock=1e9)), "clock: would put"),
        (lambda: ep.Binary(duration=0), "Binary.duration: must be positive"),
        (lambda: ep.Binary(duration=1, accel_time=0.7, decel_time=0.7), "more than the whole duration"),
        (lambda: ep.Path([(1, 1, 1), (1, 1, 1)], 1), "at least 2 different points"),
        (lambda: ep.Mover({"type": "binray"}), "Mover.motion.type: .*did you mean 'binary'"),
        (lambda: ep.Mover(ep.Constant(), on_blocked="stop"), "Mover.on_blocked: unknown value"),
        (lambda: mover(ep.World(), CUBE, (0, 0, 0), ep.Constant()).mover.move_to((1, 1, 1)), "needs a driven mover"),
    ],
)
def test_bad_motions_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
