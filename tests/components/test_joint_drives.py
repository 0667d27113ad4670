"""The fields that steer a joint: by handle, by column and from a compiled system."""

import pickle

import numpy as np
import pytest

import ecs_physics as ep
from ecs_physics.validation.checks import resuming
from tests.support.building import BALL, UPRIGHT, body, turn, weightless

AXES = ("x", "y", "z", "rx", "ry", "rz")


def joints(kind, count=1, **fields):
    world = weightless()
    made = [world.spawn(ep.Joint(kind, body(world, BALL, (3 * i, 0, 0)), **fields)).joint for i in range(count)]
    world.step(40)
    return world, made


def test_a_motor_is_made_changed_and_taken_away_by_its_parts():
    world, (joint,) = joints("hinge")
    assert (joint.motor_speed, joint.motor_target) == (None, None)
    joint.motor_speed = 2
    assert joint.motor == ep.Motor(speed=2)
    joint.motor = ep.Motor(speed=0, max_force=1e4)
    world.step(60)
    joint.motor_speed = -1.5
    world.step(60)
    assert joint.angle == pytest.approx(-1.5, abs=0.02)
    joint.motor_target = 0.25
    world.step(120)
    assert (joint.motor, joint.angle) == (ep.Motor(-1.5, 0.25, 1e4), pytest.approx(0.25, abs=1e-3))
    joint.motor_speed = joint.motor_target = None
    assert joint.motor is None


def test_they_work_before_the_joint_is_spawned():
    joint = ep.Joint("six_dof", "wheel", axes={"ry": {}})
    joint.motor_target_ry = 1
    assert (joint.motor_target_ry, joint.motor_speed, joint.axes["ry"].motor) == (1, None, ep.Motor(target=1))


@pytest.mark.parametrize("axis", AXES)
def test_each_axis_of_a_six_dof_has_its_own(axis):
    _, (joint,) = joints("six_dof", axes={name: ep.Axis((-1, 1), ep.Motor(1, 0, 5)) for name in AXES})
    setattr(joint, f"motor_speed_{axis}", 2.0)
    setattr(joint, f"motor_target_{axis}", 0.5)
    assert joint.axes == {name: ep.Axis((-1, 1), ep.Motor(*(2, 0.5) if name == axis else (1, 0), 5)) for name in AXES}


def test_they_are_columns():
    world, made = joints("hinge", 3)
    columns = world.query(ep.Joint)[ep.Joint]
    assert np.isnan(columns.motor_target).all()
    for targets in ([0.1, 0.2, 0.3], np.array([1.0, -1.0, 0.0]), 0.5):
        columns.motor_target = targets
        world.step(60)
        assert columns.angle == pytest.approx(targets, abs=1e-3)
        assert columns.motor_target == pytest.approx(targets)
    with pytest.raises(ValueError, match="motor_target"):
        columns.motor_target = np.array([1, 2, np.inf])
    columns.motor_target = np.array([0.5, np.nan, 1])
    assert [joint.motor for joint in made] == [ep.Motor(target=0.5), None, ep.Motor(target=1)]


def test_a_column_is_not_half_written():
    world, (hinge,) = joints("hinge", motor=ep.Motor(speed=1))
    world.spawn(ep.Joint("fixed", body(world, BALL, (9, 0, 0))))
    with pytest.raises(ValueError, match="a fixed joint has no motor"):
        world.query(ep.Joint)[ep.Joint].motor_speed = np.array([2.0, 2.0])
    assert hinge.motor_speed == 1


def test_targets_of_grabs_are_columns():
    world, made = joints("grab", 2, target_rotation=UPRIGHT)
    columns = world.query(ep.Joint)[ep.Joint]
    columns.target = columns.target + np.array((0, 1, 0))
    columns.target_rotation = np.array([(0, 0, 0, 2.0), turn((0, 1, 0), 90)])
    world.step(90)
    assert made[0].target_rotation.tolist() == [0, 0, 0, 1]
    assert world.bodies.positions == pytest.approx(np.array([(0, 1, 0), (3, 1, 0)]), abs=1e-3)
    assert world.bodies.rotations == pytest.approx(columns.target_rotation, abs=1e-3)


def test_a_compiled_system_steers_them():
    world, (hinge,) = joints("hinge")

    @ep.system(writes=[ep.Joint])
    def advance(joint: ep.Joint):
        joint.motor_target = joint.motor_target + 0.01 if joint.motor_target >= 0 else 0.0

    world.scheduler.add(advance)
    world.step(51)
    assert hinge.motor_target == pytest.approx(0.5)
    assert hinge.angle == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("kind", "fields", "name", "value", "message"),
    [
        ("fixed", {}, "motor_speed", 1.0, "a fixed joint has no motor"),
        ("hinge", {"motor": {"speed": 1}}, "motor_speed", float("nan"), "Joint.motor_speed"),
        ("hinge", {}, "motor_speed_rx", 1.0, "no 'rx' among its `axes`"),
        ("hinge", {}, "motor", ep.Motor(max_force=1), "needs a speed or a target"),
        ("hinge", {}, "target", (0, 0, 0), "a hinge joint has no target"),
        ("hinge", {}, "max_force", 0.0, "a hinge joint has no max_force"),
        ("slider", {}, "target_rotation", UPRIGHT, "a slider joint has no target_rotation"),
        ("ball", {}, "motor", ep.Motor(speed=1), "no motor without a `target_rotation`"),
        ("ball", {"target_rotation": UPRIGHT, "motor": {"speed": 1}}, "target_rotation", None, "no motor without"),
        ("ball", {"target_rotation": UPRIGHT}, "target_rotation", (0, 0, 0, 0), "must not be zero"),
        ("six_dof", {}, "axes", {"rx": {}, "rz": {"limits": (-1, 3.5)}}, "axes.rz.limits: cannot hold beyond"),
    ],
)
def test_a_bad_value_is_refused_and_changes_nothing(kind, fields, name, value, message):
    world, (joint,) = joints(kind, **fields)
    before = world.state_hash()
    with pytest.raises(ValueError, match=message):
        setattr(joint, name, value)
    assert world.state_hash() == before


def test_a_grab_has_one_body():
    world = weightless()
    with pytest.raises(ValueError, match="only one body"):
        world.spawn(ep.Joint("grab", body(world, BALL), body(world, BALL)))


def test_a_stored_limit_that_cannot_hold_still_opens(tmp_path):
    with resuming():
        world, (joint,) = joints("six_dof", axes={"rx": {}, "ry": {"limits": (-4, 4), "motor": {"speed": 0}}})
    world.save_scene(tmp_path / "old.json")
    assert ep.load_scene(tmp_path / "old.json").query(ep.Joint)[ep.Joint].motor_speed_ry == [0]
    assert pickle.loads(pickle.dumps(joint)).axes == joint.axes


def test_a_compiled_system_steers_grabs_and_the_axes_of_a_six_dof():
    world, _ = joints("grab", 2, target_rotation=UPRIGHT)
    other, (slide,) = joints("six_dof", axes={"z": {"motor": {"speed": 0}}})

    @ep.system(writes=[ep.Joint])
    def lift(joint: ep.Joint):
        joint.target = (joint.target[0], 2.0, 0.0)
        joint.target_rotation = (0.0, 1.0, 0.0, 1.0)

    @ep.system(writes=[ep.Joint])
    def push(joint: ep.Joint):
        joint.motor_speed_z = 2.0

    for each, system in ((world, lift), (other, push)):
        each.scheduler.add(system)
        each.step(60)
    assert world.bodies.positions == pytest.approx(np.array([(0, 2, 0), (3, 2, 0)]), abs=1e-3)
    assert world.bodies.rotations[1] == pytest.approx(turn((0, 1, 0), 90), abs=1e-3)
    assert slide.a.velocity.linear == pytest.approx((0, 0, 2), abs=1e-3)
    world.scheduler.add(push)
    with pytest.raises(ValueError, match="this grab joint has no 'z'"):
        world.step()
