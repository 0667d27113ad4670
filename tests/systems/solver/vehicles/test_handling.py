"""Untuned vehicles of odd layouts, and any in reverse, neither spin nor tip over."""

import math

import numpy as np
import pytest

from tests.support.vehicles import MU, G, Yard

FOUR = [(x, -0.2, z) for x in (1.3, -1.3) for z in (-0.8, 0.8)]
LAYOUTS = {
    "car": (FOUR, (0, 0, 0)),
    "tail-heavy": (FOUR, (-1, 0, 0)),
    "nose-heavy": (FOUR, (1, 0, 0)),
    "lopsided": (FOUR, (0.3, 0.4, 0.4)),
    "one in front": ([(1, -0.4, 0), (-0.9, -0.4, 0.6), (-0.9, -0.4, -0.6)], (0, 0.2, 0)),
    "one behind": ([(1, -0.4, 0.6), (1, -0.4, -0.6), (-0.9, -0.4, 0)], (0, 0.2, 0)),
}
LAID_OUT = pytest.mark.parametrize("layout", LAYOUTS)
SIZES = pytest.mark.parametrize("kind", [(2, 0.12, "z"), (1200, 1, "slanted"), (40_000, 2.5, "y")], ids=str)


def build(kind, layout, **options):
    yard, (hubs, centre) = Yard(*kind), LAYOUTS[layout]
    yard.floor()
    car = yard.vehicle((3, 0.5, 1.4), hubs, 0.35, (0, 0.59 - hubs[0][1], 0), **options)
    car.rigid_body.center_of_mass = np.multiply(centre, yard.size)
    return yard, car


def keeps_its_line(yard, car, seconds, way=1):
    for _ in range(round(10 * seconds)):
        yard.run(0.1)
        assert yard.axis(car)[1] > 0.97
        if (pace := np.linalg.norm(car.velocity.linear)) > 3:
            assert way * car.vehicle.speed > 0.9 * pace


@SIZES
@LAID_OUT
def test_it_pulls_away_and_brakes_straight_and_level(kind, layout):
    yard, car = build(kind, layout, throttle=1)
    keeps_its_line(yard, car, 12)
    speed, (start, _, aside) = car.vehicle.speed, yard.position(car)
    assert speed > 100 / 3.6
    assert abs(aside) < 0.03 * start
    car.vehicle.throttle, car.vehicle.brake = 0, 1
    keeps_its_line(yard, car, 8)
    assert 0.95 < (yard.position(car)[0] - start) / (speed**2 / (2 * MU * G)) < 1.35


@SIZES
@LAID_OUT
@pytest.mark.parametrize("way", [1, -1])
def test_it_slaloms_forwards_and_in_reverse(kind, layout, way):
    yard, car = build(kind, layout, throttle=way)
    keeps_its_line(yard, car, 4, way)
    for car.vehicle.steering in (1, -1, 0.3):
        right = yard.axis(car, (0, 0, 1))
        keeps_its_line(yard, car, 1.5, way)
        assert way * car.vehicle.steering * (yard.axis(car, (1, 0, 0)) @ right) > 0.02


@SIZES
def test_rear_steering_does_not_spin_it(kind):
    yard, car = build(kind, "car", speed=25, throttle=1, wheel=lambda hub: {"max_steer": -0.6 * (hub[0] < 0)})
    for car.vehicle.steering in (1, -1):
        keeps_its_line(yard, car, 1.5)
        assert -car.vehicle.steering * yard.spin(car)[1] > 0.1


def test_reversing_at_walking_pace_it_has_its_full_lock():
    yard, car = build((1200, 1, "y"), "car", speed=-2, steering=1)
    yard.run(1)
    radius = np.linalg.norm(yard.velocity(car)) / yard.spin(car)[1]
    assert radius == pytest.approx(2.6 / math.tan(0.6), rel=0.15)


@SIZES
@pytest.mark.parametrize("heading", [0, 45, 90])
def test_a_tank_holds_on_a_slope_whichever_way_it_faces(kind, heading):
    yard = Yard(*kind, sleep=False)
    yard.floor((0, 0, 30))
    tank = yard.tank((-0.535, 0.927, 0), tilt=(0, heading, 30), brake=1)
    yard.run(2)
    start = yard.position(tank)
    yard.run(5)
    assert np.linalg.norm(yard.position(tank) - start) < 0.005 * min(yard.size, 1)


@SIZES
def test_a_rider_brings_a_lopsided_load_over_the_wheels(kind):
    yard = Yard(*kind)
    yard.floor()
    bike = yard.bike()
    bike.rigid_body.center_of_mass = np.multiply((0, 0.3, 0.05), yard.size)
    yard.run(1)
    bike.vehicle.throttle = 1
    yard.run(10)
    x, _, z = yard.position(bike)
    assert yard.axis(bike)[2] == pytest.approx(-0.055, abs=0.005)
    assert abs(z) < 0.03 * x
