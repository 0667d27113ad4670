"""Gears, racks, couplers and pulleys, against closed forms."""

from itertools import pairwise

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import G, body, height, turn, weightless
from tests.support.linkages import Z, block, pin

DISC = ep.Cylinder(0.3, 0.1)


def wheel(world, x, mass=2, carrier=None, **hinge):
    made = body(world, DISC, (x, 0, 0), turn((1, 0, 0), 90), rigid={"mass": mass})
    return made, pin(world, "hinge", carrier, made, axis=Z, **hinge)


@pytest.mark.parametrize("ratio", [3, -3, 0.01, 100])
@pytest.mark.parametrize("mass", [2, 2000])
def test_gears_keep_their_ratio_for_a_hundred_turns(ratio, mass):
    world, rate = ep.World(), 30 * min(abs(ratio), 1)
    (a, first), (b, second) = wheel(world, 0, motor=ep.Motor(speed=rate)), wheel(world, 1, mass, friction=1)
    pin(world, "gear", a, b, axis=Z, ratio=ratio)
    world.step(1300)
    assert max(abs(first.angle), abs(second.angle)) > 200 * np.pi
    assert first.angle + ratio * second.angle == pytest.approx(0, abs=2e-3 * max(abs(ratio), 1))


@pytest.mark.parametrize("stages", [1, 4])
def test_a_train_of_gears_has_the_inertia_of_all(stages):
    world = weightless()
    wheels = [wheel(world, k)[0] for k in range(stages + 1)]
    for a, b in pairwise(wheels):
        pin(world, "gear", a, b, axis=Z, ratio=0.5)
    wheels[0].rigid_body.apply_torque((0, 0, 1))
    world.step(60)
    inertia = 2 * 0.3**2 / 2 * sum(4.0**k for k in range(stages + 1))
    assert wheels[-1].velocity.angular[2] == pytest.approx((-2) ** stages / inertia, rel=2e-3)


def test_gears_count_from_a_carrier_that_turns_and_keep_its_momentum():
    world = weightless()
    frame = body(world, ep.Box((2, 1, 0.1)), (0.5, 0, -0.2), angular=(0, 0, 1), rigid={"mass": 5})
    (a, first), (b, second) = wheel(world, 0, 2, frame, motor=ep.Motor(speed=9)), wheel(world, 1, 2, frame)
    pin(world, "gear", a, b, axis=Z, ratio=3)

    def momentum():
        bodies = world.bodies
        orbit = bodies.masses @ np.cross(bodies.positions, bodies.linear_velocities)[:, 2]
        return orbit + bodies.angular_velocities[:, 2] @ [5 * 5 / 12, 0.09, 0.09]

    before = momentum()
    world.step(300)
    assert first.angle == pytest.approx(45, abs=0.1)
    assert second.angle == pytest.approx(-first.angle / 3, abs=2e-3)
    assert momentum() == pytest.approx(before, rel=0.01)


@pytest.mark.parametrize("load", [1, 30, 1000])
def test_a_rack_lifts_its_load_with_the_torque_that_it_takes(load):
    world = ep.World()
    (pinion, hinge), rack = wheel(world, 0, motor=ep.Motor(speed=2)), block(world, (1, 0, 0), load)
    slider = pin(world, "slider", None, rack, axis=(0, 1, 0))
    pin(world, "rack", pinion, rack, axis=Z, axis_b=(0, 1, 0), ratio=-1 / 0.3)
    world.step(120)
    assert slider.travel == pytest.approx(0.3 * hinge.angle, abs=1e-3) == pytest.approx(1.2, abs=0.01)
    assert hinge.torque[2] == pytest.approx(0.3 * load * G, rel=1e-3)


def test_coupled_fingers_close_alike_on_a_hand_that_tumbles():
    world = weightless()
    palm = body(world, ep.Box((1, 0.2, 0.2)), angular=(1, 2, 3), rigid={"mass": 3})
    left, right = (block(world, (side, 0.3, 0), 0.1, 0.1) for side in (-0.4, 0.4))
    driven, led = pin(world, "slider", palm, left, motor=ep.Motor(target=0.3)), pin(world, "slider", palm, right)
    pin(world, "coupler", left, right, axis=(1, 0, 0))
    world.step(120)
    assert (driven.travel, led.travel) == pytest.approx((0.3, -0.3), abs=2e-3)


@pytest.mark.parametrize(("first", "second", "ratio"), [(2, 1, 1), (1000, 1, 1), (1, 2, 2), (3, 1, 0.5)])
def test_atwoods_machine(first, second, ratio):
    world = ep.World(sleep=False)
    a, b = block(world, (0, 0, 0), first), block(world, (2, 0, 0), second)
    rope = pin(world, "pulley", a, b, pulley_a=(0, 20, 0), pulley_b=(2, 20, 0), ratio=ratio)
    world.step(60)
    falling = G * (first - second / ratio) / (first + second / ratio**2)
    assert (a.velocity.linear[1], b.velocity.linear[1]) == pytest.approx((-falling, falling / ratio), abs=2e-3)
    assert rope.force[1] == pytest.approx(second * (G + falling / ratio), rel=1e-3)
    assert height(a) + ratio * height(b) == pytest.approx(0, abs=1e-3)


def test_a_pulley_only_pulls_and_can_break():
    world = weightless()
    a, b = block(world, (0, 0, 0), 1), block(world, (2, 0, 0), 1)
    rope = pin(world, "pulley", a, b, pulley_a=(0, 5, 0), pulley_b=(2, 5, 0), break_force=100)
    a.velocity.linear = (0, 1, 0)
    world.step(60)
    assert (height(a), height(b)) == pytest.approx((1, 0))
    a.velocity.linear = (0, -10, 0)
    world.step(20)
    assert rope.broken and [event.kind for event in world.events] == ["joint_broken"]


def test_gears_hold_on_a_net_that_is_too_large_to_solve_exactly():
    world, side = weightless(), 18
    knots = {(x, y): block(world, (x + 3, y, 0), 1) for x in range(side) for y in range(side)}
    for (x, y), knot in knots.items():
        for other in ((x - 1, y), (x, y - 1)):
            pin(world, "ball", knots.get(other), knot, ((x + other[0]) / 2 + 3, (y + other[1]) / 2, 0))
    (a, first), (b, second) = wheel(world, 3, 1, knots[0, 0], motor=ep.Motor(speed=3)), wheel(world, 4, 1, knots[1, 0])
    pin(world, "gear", a, b, axis=Z, ratio=3)
    world.step(120)
    assert (first.angle, second.angle) == pytest.approx((6, -2), abs=0.05)
