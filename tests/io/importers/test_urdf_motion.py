"""Robots move as MuJoCo says that they do, and mimic joints follow their leaders."""

import itertools

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose

import ecs_physics as ep
from tests.io.importers.robots import inertial, joint, link, random_inertial, robot, tag

FINE = 20  # MuJoCo's steps of fourth order in each of ours, which leaves it no error that counts
X, Y, Z = np.eye(3)
WIDE = {"lower": -50, "upper": 50}


def coordinates(world, names):
    joints = [world[name].joint for name in names]
    return np.array([each.angle if each.type == "hinge" else each.travel for each in joints])


def reference(text):
    model = mujoco.MjModel.from_xml_string(text)
    model.opt.timestep, model.opt.integrator = 1 / 60 / FINE, mujoco.mjtIntegrator.mjINT_RK4
    return model, mujoco.MjData(model), [model.joint(k).name for k in range(model.njnt)]


def errors(text, load, steps, substeps=(4, 16, 64), efforts=None):
    """For each count of substeps, the worst error of any joint at any step; and how far the joints went."""
    (model, data, names), track = reference(text), []
    for step in range(steps):
        data.qfrc_applied = efforts(step / 60) if efforts else 0
        mujoco.mj_step(model, data, FINE)
        track.append(data.qpos.copy())
    worst = []
    for count in substeps:
        world, ours = load(text, "robot.urdf"), []
        world.settings.substeps = count
        for step in range(steps):
            for name, effort in zip(names, efforts(step / 60) if efforts else (), strict=False):
                world[name].joint.motor = ep.Motor(speed=np.copysign(100, effort), max_force=abs(effort))
            world.step()
            ours.append(coordinates(world, names))
        worst.append(abs(np.subtract(ours, track)).max())
    return np.array(worst), np.ptp(track, axis=0)


def pendulum(count, last_mass, damping):
    """Rods of 0.5 m and 1 kg, let go 0.8 rad out. Each hinge is skewed against the last."""
    lines = [link("l0")]
    for k in range(1, count + 1):
        mass = last_mass if k == count else 1
        place = {"xyz": -0.5 * Z, "rpy": (0, 0, 0.4)} if k > 1 else {"rpy": (0, 0.8, 0)}
        lines.append(link(f"l{k}", inertial(mass, mass * np.array([0.021, 0.021, 0.001]), xyz=-0.25 * Z)))
        lines.append(
            joint(f"j{k}", "continuous", f"l{k - 1}", f"l{k}", tag("dynamics", damping=damping), axis=Y, **place)
        )
    return robot(*lines)


@pytest.mark.parametrize(
    ("count", "last_mass", "damping"), [(2, 1, 0), (5, 1, 0), (5, 1, 0.2), (3, 100, 0), (3, 1000, 0)]
)
def test_a_pendulum_follows_mujoco(count, last_mass, damping, load):
    worst, travel = errors(pendulum(count, last_mass, damping), load, 120)
    assert travel.max() > 1
    assert worst[0] < 0.015
    assert (worst[1:] < worst[:-1] / 3).all()


def arm(load_mass=2):
    """Six hinges, with inertias at odd angles, and a load welded to the last."""
    random, lines = np.random.default_rng(1), [link("l0")]
    for k, (axis, mass) in enumerate(zip((Z, Y, Y, Z, Y, Z), (6, 5, 4, 2, 1, 1), strict=True), 1):
        lines.append(link(f"l{k}", random_inertial(random, mass)))
        lines.append(
            joint(f"j{k}", "continuous", f"l{k - 1}", f"l{k}", tag("dynamics", damping=0.5), xyz=-0.3 * Z, axis=axis)
        )
    return robot(
        *lines, link("load", random_inertial(random, load_mass)), joint("grip", "fixed", "l6", "load", xyz=-0.1 * Z)
    )


@pytest.mark.parametrize(("strength", "farthest", "tolerance"), [(0.4, 1, 0.02), (1, 9, 0.3)])
def test_an_arm_that_motors_drive_by_torque_follows_mujoco(strength, farthest, tolerance, load):
    """At full strength it whirls over the top, which magnifies every error."""

    def torques(time):
        return strength * np.array([4, 30, 10, 1.5, 2, 0.7]) * np.sin(np.array([2, 1.5, 3, 2.5, 4, 3.5]) * time + 0.3)

    worst, travel = errors(arm(), load, 120, efforts=torques)
    assert travel.max() > farthest
    assert worst[0] < tolerance
    assert (worst[1:] < worst[:-1] / 3).all()


@pytest.mark.parametrize("load_mass", [1, 30, 1000])
def test_an_arm_on_servos_holds_its_pose_with_the_torques_that_mujoco_finds(load_mass, load):
    (model, data, names), world = reference(text := arm(load_mass)), load(text, "robot.urdf")
    data.qpos = (0.5, 1.2, -0.6, 2, 0.9, -1)
    for name, target in zip(names, data.qpos, strict=True):
        world[name].joint.motor = ep.Motor(target=target, speed=1.5, max_force=500 * (1 + load_mass))
    world.settings.sleep = False
    world.step(240)
    mujoco.mj_inverse(model, data)
    torques = [world[name].joint.torque @ world[name].joint.axis for name in names]
    assert_allclose(coordinates(world, names), data.qpos, atol=0.002)
    assert_allclose(torques, data.qfrc_inverse, atol=0.01 * abs(data.qfrc_inverse).max())


@pytest.mark.parametrize("seed", range(6))
def test_a_random_tree_follows_mujoco(seed, load):
    random, lines = np.random.default_rng(seed), [link("world")]
    for k, kind in enumerate(["revolute", *random.choice(["continuous", "prismatic", "fixed"], 7)], 1):
        place = {"xyz": random.uniform(-0.4, 0.4, 3), "rpy": random.uniform(-3, 3, 3), "axis": random.normal(size=3)}
        drag = tag("dynamics", damping=random.uniform(0, 3 if kind == "prismatic" else 0.3))
        lines.append(link(f"l{k}", random_inertial(random, random.uniform(0.5, 5))))
        parent = f"l{random.integers(1, k)}" if k > 1 else "world"
        lines.append(joint(f"j{k}", kind, parent, f"l{k}", drag, **place, **WIDE))
    worst, travel = errors(robot(*lines), load, 30, (4, 32))
    assert worst[0] < 0.015 * travel.max()
    assert worst[1] < worst[0] / 6


def mimic(leader, multiplier=1, offset=0):
    return tag("mimic", joint=leader, multiplier=multiplier, offset=offset)


@pytest.mark.parametrize("kinds", list(itertools.product(("revolute", "prismatic"), repeat=2)), ids="-".join)
@pytest.mark.parametrize(("multiplier", "offset"), [(1, 0), (-0.25, 0.3), (8, -4), (0, 0.2)])
@pytest.mark.parametrize("parent", ["base", "a"])
def test_a_mimic_follows_on_a_base_that_tumbles(kinds, multiplier, offset, parent, load):
    """All the axes are parallel, so that each body has several joints that could be mistaken for its own."""
    lines = [link("base", inertial(50, (20, 20, 20))), *(link(name, inertial(xyz=0.1 * X)) for name in "abc")]
    lines.append(joint("tip", kinds[0], "a", "c", mimic("follower", -0.5, 0.1), xyz=0.2 * X, axis=Z, **WIDE))
    lines.append(
        joint("follower", kinds[1], parent, "b", mimic("leader", multiplier, offset), xyz=0.3 * Y, axis=-Z, **WIDE)
    )
    world = load(robot(*lines, joint("leader", kinds[0], "base", "a", axis=Z, **WIDE)), "robot.urdf")
    world["base"].velocity.angular = (0.2, 0.5, 0.1)
    world["leader"].joint.motor = ep.Motor(target=0.8, speed=0.5, max_force=500)
    for _ in range(12):
        leader, follower, tip = coordinates(world, ("leader", "follower", "tip"))
        assert [follower, tip] == pytest.approx([multiplier * leader + offset, 0.1 - 0.5 * follower], abs=0.005)
        world.step(10)
    assert leader == pytest.approx(0.8, abs=0.005)


@pytest.mark.parametrize(("multiplier", "start", "end"), [(2, 0.1, 0.3), (-2, 0, 1)])
def test_a_mimics_limits_stop_its_leader_unless_they_would_jam_it(multiplier, start, end, load, caplog):
    lines = [link("world"), link("a", inertial()), link("b", inertial())]
    lines.append(joint("leader", "revolute", "world", "a", lower=0, upper=1))
    lines.append(joint("follower", "revolute", "world", "b", mimic("leader", multiplier), lower=0.2, upper=0.6))
    world = load(robot(*lines), "robot.urdf")
    assert world["leader"].joint.angle == pytest.approx(start)
    world["leader"].joint.motor = ep.Motor(speed=2, max_force=10)
    world.step(90)
    assert world["leader"].joint.angle == pytest.approx(end, abs=0.005)
    assert ("no room: follower" in caplog.text) == (multiplier < 0)


def test_links_that_turn_on_the_world_pass_through_each_other(load):
    ball = tag("collision", tag("geometry", tag("sphere", radius=0.3)))
    arms = [link(name, inertial(1, np.full(3, 0.1)), ball) for name in "ab"]
    hinges = [joint(f"to {name}", "continuous", "world", name, axis=Y) for name in "ab"]
    world = load(robot(link("world"), *arms, *hinges), "robot.urdf")
    world.step(5)
    assert world["a"].contacts == []
