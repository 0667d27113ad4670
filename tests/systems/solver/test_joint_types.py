"""Each type of joint, and each part of one, against its closed form."""

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, G, angular_momentum, body, height, rotation_of, turn, weightless


def tie(world, kind, a, b=None, **fields):
    return world.spawn(ep.Joint(kind, a, b, **fields)).joint


def period(world, read, steps):
    values = []
    for _ in range(steps):
        world.step()
        values.append(read())
    values = np.array(values)
    rising = np.flatnonzero((values[:-1] < 0) & (values[1:] >= 0))
    return np.diff(rising + values[rising] / (values[rising] - values[rising + 1])).mean() * world.settings.dt


@pytest.mark.parametrize("kind", ["ball", "hinge", "cone_twist", "distance"])
@pytest.mark.parametrize(("scale", "mass"), [(1, 1), (0.1, 0.001), (100, 1e6)])
def test_a_pendulum_of_any_size_has_its_period(scale, mass, kind):
    world, angle = ep.World(), np.radians(5)
    bob = body(
        world, ep.Sphere(0.05 * scale), np.array((np.sin(angle), -np.cos(angle), 0)) * scale, rigid={"mass": mass}
    )
    joint = tie(world, kind, bob, anchor=(0, 0, 0), axis=(0, 0, 1))
    measured = period(world, lambda: bob.transform.position[0], int(400 * np.sqrt(scale)))
    assert measured / np.sqrt(scale) == pytest.approx(2.008, abs=0.01)
    assert np.linalg.norm(bob.transform.position) == pytest.approx(scale, abs=0.001 * min(scale, 1))
    assert joint.force[1] == pytest.approx(mass * G, rel=0.02)


def one_axis(kind, mass=2, **fields):
    """A weightless body that is free along or about X alone. Returns what reads its position, and its inertia."""
    world = weightless()
    turning = kind in ("hinge", "cone_twist", "rx")
    held = body(
        world, BALL, (0, 0, 0) if kind == "cone_twist" else (0, 2, 0) if turning else (3, 0, 0), rigid={"mass": mass}
    )
    if kind in ("x", "rx"):
        joint = tie(world, "six_dof", held, anchor=(0, 0, 0), axes={kind: fields})
    else:
        joint = tie(world, kind, held, anchor=(0, 0, 0), **fields)
    start = joint.travel
    inertia = mass * (0.1 + 4 * (kind != "cone_twist")) if turning else mass

    def kick(rate):
        held.velocity.linear = np.cross((rate, 0, 0), held.transform.position) if turning else (rate, 0, 0)
        held.velocity.angular = (rate * turning, 0, 0)

    return world, (lambda: joint.angle) if turning else (lambda: joint.travel - start), inertia, kick, start


KINDS = pytest.mark.parametrize("kind", ["hinge", "slider", "distance", "cone_twist", "x", "rx"])


@KINDS
@pytest.mark.parametrize("way", [-1, 1])
def test_limits_stop_it(way, kind):
    offset = 3 * (kind == "distance")
    world, read, _, kick, _ = one_axis(kind, limits=(offset - 0.5, offset + 0.7))
    kick(4 * way)
    for _ in range(60):
        world.step()
        assert -0.502 < read() < 0.702
    assert read() == pytest.approx(0.1 + 0.6 * way, abs=0.002)


@KINDS
def test_a_motor_accelerates_at_its_cap_up_to_its_speed(kind):
    inertia = one_axis(kind)[2]
    world, read, *_ = one_axis(kind, motor=ep.Motor(speed=2, max_force=inertia))
    world.step(60)
    assert read() == pytest.approx(0.5, abs=0.005)
    world.step(300)
    assert read() == pytest.approx(10, abs=0.02)


@KINDS
def test_a_position_motor_arrives_without_overshoot(kind):
    world, read, *_ = one_axis(kind, motor={"target": 4 + 3 * (kind == "distance"), "max_force": 30})
    for _ in range(300):
        world.step()
        assert read() < 4.005
    assert read() == pytest.approx(4, abs=0.002)


@KINDS
def test_a_spring_has_its_frequency_and_its_damping(kind):
    world, read, _, kick, _ = one_axis(kind, spring=ep.Spring(2))
    kick(1)
    assert period(world, read, 240) == pytest.approx(0.5, rel=0.005)
    world, read, _, kick, _ = one_axis(kind, spring=ep.Spring(1, 0.2))
    kick(1)
    world.step(15)
    swing = 2 * np.pi * np.sqrt(1 - 0.2**2)
    assert read() == pytest.approx(np.exp(-0.2 * 2 * np.pi / 4) * np.sin(swing / 4) / swing, rel=0.02)


@pytest.mark.parametrize("kind", ["hinge", "slider", "cone_twist", "x", "rx"])
def test_friction_stops_it_in_the_right_distance(kind):
    world, read, _, kick, _ = one_axis(kind, friction=one_axis(kind)[2])
    kick(1)
    world.step(120)
    assert read() == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("kind", ["ball", "hinge", "slider", "fixed", "distance", "cone_twist", "six_dof"])
@pytest.mark.parametrize("share", [0.95, 1.05])
def test_it_breaks_above_its_force_and_not_below(share, kind):
    world = ep.World()
    load = body(world, BALL, (0, -1, 0), rigid={"mass": 10})
    entity = world.spawn(ep.Joint(kind, load, anchor=(0, 0, 0), break_force=share * 10 * G))
    world.step(60)
    assert [(event.kind, event.a) for event in world.events] == [("joint_broken", entity)] * (share < 1)
    assert (entity.joint.broken, height(load) < -5) == (share < 1,) * 2


def test_a_fixed_joint_holds_a_cantilever_and_reports_the_moment():
    world = ep.World()
    beam = body(world, ep.Box((4, 0.1, 0.1)), (2, 0, 0), rigid={"mass": 5})
    joint = tie(world, "fixed", beam, anchor=(0, 0, 0))
    world.step(60)
    assert height(beam) == pytest.approx(0, abs=0.001)
    assert (*joint.force, *joint.torque) == pytest.approx((0, 5 * G, 0, 0, 0, 10 * G), abs=0.1)
    joint.break_torque = 9 * G
    world.step(2)
    assert joint.broken


def test_a_rope_is_slack_until_it_is_taut():
    world = ep.World()
    load = body(world, BALL, (0, -1, 0))
    rope = tie(world, "distance", load, anchor=(0, 0, 0), limits=(0, 3))
    world.step(30)
    assert height(load) == pytest.approx(-1 - G / 8, abs=0.02)
    world.step(60)
    assert rope.travel == pytest.approx(3, abs=0.001)


@pytest.mark.parametrize("heading", [0, 40, 200])
def test_a_cone_limits_the_swing_in_every_direction(heading):
    angle = np.radians(heading)
    world = ep.World(gravity=(G * np.cos(angle), 0, G * np.sin(angle)))
    joint = tie(world, "cone_twist", body(world, BALL, (0, -1, 0)), anchor=(0, 0, 0), axis=(0, -1, 0), swing_limit=0.6)
    world.step(120)
    assert joint.swing == pytest.approx(0.6, abs=0.003)


def test_a_ball_joint_with_a_spring_or_friction():
    world = weightless()
    sprung, rubbing = (body(world, BALL, (3 * k, 0, 0), angular=(0, 1, 0), rigid={"mass": 10}) for k in range(2))
    tie(world, "ball", sprung, spring=ep.Spring(1))
    tie(world, "ball", rubbing, friction=1)
    assert period(world, lambda: rotation_of(sprung).as_rotvec()[1], 240) == pytest.approx(1, rel=0.005)
    assert rotation_of(rubbing).as_rotvec() == pytest.approx((0, 0.5, 0), abs=0.01)


@pytest.mark.parametrize("kind", ["ball", "hinge", "slider", "fixed", "distance"])
def test_two_free_bodies_keep_their_momentum(kind):
    world = weightless()
    a = body(world, ep.Box((1, 0.5, 0.3)), linear=(0, 1, 0), angular=(1, 0, 1), rigid={"mass": 3})
    b = body(world, CUBE, (2, 0, 0), turn((1, 1, 0), 30), linear=(0, 0, 1), rigid={"mass": 1})
    tie(world, kind, a, b, anchor=(1, 0, 0), axis=(0, 1, 1))

    def momenta():
        linear = [each.rigid_body.mass * each.velocity.linear for each in (a, b)]
        return (
            *sum(linear),
            *sum(
                np.cross(each.transform.position, p) + angular_momentum(each)
                for each, p in zip((a, b), linear, strict=True)
            ),
        )

    before = momenta()
    world.step(120)
    assert momenta() == pytest.approx(before, abs=0.04)


def test_a_hinge_works_between_bodies_locked_to_a_plane():
    world = ep.World()
    arm = body(world, ep.Box((2, 0.1, 0.1)), (1, 0, 0), rigid={"lock": ["z", "rx", "ry"]})
    tie(world, "hinge", arm, anchor=(0, 0, 0), axis=(0, 0, 1), limits=(-1, 1))
    world.step(120)
    assert arm.transform.position == pytest.approx((np.cos(1), -np.sin(1), 0), abs=0.003)


@pytest.mark.parametrize(("arm", "radius"), [(1, 0.005), (10, 0.005), (100, 0.5)])
def test_a_motor_and_a_limit_hold_a_speck_on_a_long_arm(arm, radius):
    world, inertia = weightless(), 2 * (arm**2 + 0.4 * radius**2)
    speck = body(world, ep.Sphere(radius), (arm, 0, 0), rigid={"mass": 2})
    hinge = tie(world, "hinge", speck, anchor=(0, 0, 0), axis=(0, 0, 1), motor={"speed": 2, "max_force": inertia})
    world.step(60)
    assert speck.velocity.angular[2] == pytest.approx(1, rel=0.001)
    world.step(240)
    assert hinge.angle == pytest.approx(8, abs=0.01)
    hinge.limits = (0, 9)
    world.step(120)
    assert hinge.angle == pytest.approx(9, abs=0.001)


def test_a_new_axis_starts_the_angle_anew():
    world = weightless()
    hinge = tie(world, "hinge", body(world, BALL), axis=(0, 0, 1), motor={"speed": 10})
    world.step(60)
    hinge.axis = (0, 0, -1)
    assert hinge.angle == pytest.approx(0)
    world.step(60)
    assert hinge.angle == pytest.approx(10, abs=0.01)


@pytest.mark.parametrize("broken", [True, False])
def test_a_joint_that_holds_nothing_reports_no_force(broken):
    world = ep.World()
    load = body(world, BALL, rigid={"mass": 2})
    weld = tie(world, "fixed", load)
    world.step(10)
    assert weld.force[1] == pytest.approx(2 * G, rel=0.001)
    weld.broken, load.rigid_body.kinematic = broken, not broken
    world.step()
    assert not weld.force.any()
