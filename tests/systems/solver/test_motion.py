"""Bodies on their own, against closed forms."""

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import (
    BALL,
    CUBE,
    G,
    angular_momentum,
    body,
    centre_of_mass,
    energy,
    fixed,
    floor,
    height,
    rotation_of,
    speed,
    turn,
    weightless,
)


@pytest.mark.parametrize("down", [(0, -1, 0), (0, 0, -1), (0.6, 0, 0.8)])
def test_free_fall(down):
    world = ep.World(gravity=G * np.array(down))
    ball = body(world, BALL)
    world.step(60)
    assert ball.velocity.linear == pytest.approx(G * np.array(down), abs=0.001)
    assert ball.transform.position == pytest.approx(4.905 * np.array(down), abs=0.03)


@pytest.mark.parametrize("spin", [(1, 30, 1), (0.1, 8, 0.1), (5, 90, 5)])
def test_a_box_spun_about_its_middle_axis_tumbles_and_keeps_its_energy(spin):
    world = weightless()
    box = body(world, ep.Box((0.1, 0.5, 2)), angular=spin)
    start, momentum, axis_heights = energy(box, 0), np.linalg.norm(angular_momentum(box)), []
    for _ in range(600):
        world.step(6)
        assert 0.99 * start < energy(box, 0) < 1.01 * start
        axis_heights.append(rotation_of(box).as_matrix()[1, 1])
    assert min(axis_heights) < -0.9
    assert np.linalg.norm(angular_momentum(box)) == pytest.approx(momentum, rel=0.01)


def test_a_spinning_disc_precesses_about_a_fixed_angular_momentum():
    world = weightless()
    disc = body(world, ep.Cylinder(1, 0.1), angular=(2, 10, 0))
    momentum = angular_momentum(disc)
    world.step(300)
    assert angular_momentum(disc) == pytest.approx(momentum, abs=0.01 * np.linalg.norm(momentum))


@pytest.mark.parametrize("rate", [1, 40, 200])
def test_steady_spin_turns_by_rate_times_time(rate):
    world = weightless()
    ball = body(world, BALL, angular=(0, 0, rate))
    world.step(60)
    assert rotation_of(ball).as_matrix()[:2, 0] == pytest.approx((np.cos(rate), np.sin(rate)), abs=1e-3)


def test_a_body_turns_about_its_centre_of_mass():
    world = weightless()
    box = body(world, CUBE, angular=(0, 0, 3), rigid={"center_of_mass": (0.4, 0, 0)})
    world.step(50)
    assert centre_of_mass(box) == pytest.approx((0.4, 0, 0), abs=1e-9)


def test_damping_decays_exponentially_and_none_is_hidden():
    world = weightless()
    damped = body(world, BALL, linear=(4, 0, 0), angular=(0, 2, 0), rigid={"linear_damping": 1, "angular_damping": 2})
    drifting = body(world, BALL, (0, 9, 0), linear=(0.01, 0, 0))
    world.step(60)
    assert damped.velocity.linear[0] == pytest.approx(4 / np.e, rel=0.005)
    assert damped.velocity.angular[1] == pytest.approx(2 / np.e**2, rel=0.01)
    assert drifting.velocity.linear[0] == pytest.approx(0.01)


def test_gravity_scale_and_speed_caps():
    world = ep.World(max_speed=5, max_spin=2)
    balloon = body(world, BALL, rigid={"gravity_scale": -0.25})
    stone = body(world, BALL, (9, 0, 0), angular=(30, 0, 0))
    world.step(60)
    assert balloon.velocity.linear[1] == pytest.approx(G / 4, rel=1e-4)
    assert (speed(stone), stone.velocity.angular[0]) == pytest.approx((5, 2), rel=1e-5)


@pytest.mark.parametrize("rate", [24, 30, 60, 144, 1000])
def test_a_force_applied_each_frame_does_not_depend_on_the_frame_rate(rate):
    world = weightless()
    ball = body(world, BALL, rigid={"mass": 1})
    for _ in range(rate):
        ball.rigid_body.apply_force((10, 0, 0))
        world.advance(1 / rate)
    assert ball.velocity.linear[0] == pytest.approx(10, abs=0.001)


def test_a_force_lasts_for_one_call_and_unstepped_time_carries_over():
    world = weightless()
    ball = body(world, BALL, rigid={"mass": 2})
    ball.rigid_body.apply_force((6, 0, 0))
    world.step(30)
    world.step(30)
    ball.rigid_body.apply_force((0, 100, 0))
    assert world.advance(0.004) == 0
    world.advance(0.1)
    assert ball.velocity.linear == pytest.approx((1.5, 0.2, 0), abs=1e-4)


def test_impulses_torques_and_forces_at_a_point():
    world = weightless()
    hit, turned, pushed = (body(world, CUBE, (0, 0, 5 * k), rigid={"mass": 6}) for k in range(3))  # inertia 1
    hit.rigid_body.apply_impulse((3, 0, 0), point=(0, 0.5, 0))
    assert (*hit.velocity.linear, *hit.velocity.angular) == pytest.approx((0.5, 0, 0, 0, 0, -1.5))
    turned.rigid_body.apply_torque((0, 6, 0))
    pushed.rigid_body.apply_force((6, 0, 0), point=(0, 0.5, 10))
    world.step(10)
    assert turned.velocity.angular == pytest.approx((0, 1, 0), abs=1e-5)
    assert (pushed.velocity.linear[0], pushed.velocity.angular[2]) == pytest.approx((1 / 6, -0.5), abs=1e-5)


def test_locks_keep_a_tumbling_box_in_its_plane():
    world = ep.World()
    fixed(world, ep.Box((20, 1, 20)), rotation=turn((1, 0, 0.3), 20), friction=0.1)
    box = body(world, CUBE, (0, 3, 0), turn((0, 0, 1), 30), (1, 0, 2), (1, 1, 1), rigid={"lock": ["z", "rx", "ry"]})
    world.step(120)
    assert box.transform.position[2] == 0
    assert box.transform.rotation[:2] == pytest.approx((0, 0), abs=1e-12)
    assert 0.5 < height(box) < 2


def test_a_hinge_like_lock_uses_the_moment_about_the_free_axis():
    world = weightless()
    plank = body(world, ep.Box((2, 0.2, 0.5)), rotation=turn((1, 1, 0), 40), rigid={"lock": ["rx", "rz"]})
    axes = rotation_of(plank).as_matrix()
    plank.rigid_body.apply_torque((50, 60, 70))
    world.step()
    moment = (axes @ plank.rigid_body.inertia @ axes.T)[1, 1]
    assert plank.velocity.angular == pytest.approx((0, 1 / moment, 0), rel=1e-5)


def test_a_body_locked_along_the_normal_stays_finite():
    world = ep.World()
    floor(world)
    sunk = body(world, CUBE, (0, 0.3, 0), linear=(1, 0, 0), rigid={"lock": ["y", "rx", "ry", "rz"]})
    world.step(60)
    assert sunk.transform.position == pytest.approx((1, 0.3, 0), abs=1e-5)


def test_a_kinematic_body_follows_its_velocity_and_carries_a_rider():
    world = ep.World()
    platform = body(world, ep.Box((6, 0.2, 6)), (0, -0.1, 0), linear=(0.02, 0.01, 0), rigid={"kinematic": True})
    rider = body(world, CUBE, (0, 0.5, 0))
    world.step(600)
    assert platform.transform.position == pytest.approx((0.2, 0, 0), abs=1e-9)
    assert rider.transform.position == pytest.approx((0.2, 0.6, 0), abs=0.001)


@pytest.mark.parametrize("steps", [1, 30])
def test_move_to_arrives_at_the_end_of_the_call_and_stops(steps):
    world = ep.World()
    hand = body(world, CUBE, rigid={"kinematic": True, "center_of_mass": (0.1, 0, 0)})
    hand.rigid_body.move_to((1, 2, 3), turn((0, 1, 0), 120))
    world.step(steps)
    assert hand.velocity.angular == pytest.approx((0, np.radians(120) * 60 / steps, 0), rel=1e-6)
    world.step(5)
    assert (*hand.transform.position, *hand.transform.rotation) == pytest.approx((1, 2, 3, *turn((0, 1, 0), 120)))
    assert speed(hand) == 0


def test_move_to_pushes_a_sleeper():
    world = ep.World()
    floor(world)
    crate, hand = body(world, CUBE, (1.5, 0.5, 0)), body(world, CUBE, (0, 0.5, 0), rigid={"kinematic": True})
    world.step(60)
    assert crate.rigid_body.sleeping
    for frame in range(1, 121):
        hand.rigid_body.move_to((frame / 60, 0.5, 0))
        world.step()
    assert crate.transform.position[0] == pytest.approx(3, abs=0.01)
