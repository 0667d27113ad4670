"""Suspension, tyres, drivetrain, tracks and riders, each against its own law."""

import itertools
import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.vehicles import MU, G, Yard, loads

SIZES = pytest.mark.parametrize("kind", [(2, 0.12, "z"), (300, 1, "slanted"), (40_000, 1, "y")], ids=str)


@pytest.fixture
def yard():
    yard = Yard()
    yard.floor()
    return yard


@pytest.mark.parametrize("frequency", [1, 2, 5])
def test_a_spring_has_its_frequency(yard, frequency):
    car = yard.car(wheel={"frequency": frequency, "damping_ratio": 0.3, "travel": 0.4})
    yard.world.settings.sleep = False
    yard.run(6)
    assert 0.4 - car.vehicle.wheels[0].length == pytest.approx(G / (2 * math.pi * frequency) ** 2, rel=0.01)


@pytest.mark.parametrize("frequency", [8, 15, 30, 1000])
def test_the_stiffest_springs_and_bars_come_to_rest(yard, frequency):
    car = yard.car(tilt=(3, 0, 0), anti_roll=frequency / 10, wheel={"frequency": frequency})
    assert max(np.linalg.norm(yard.velocity(car)) for _ in yard.steps(6)) < 9
    assert car.rigid_body.sleeping


def test_the_bump_stop_takes_a_fall_and_an_overload(yard):
    car = yard.car((0, 8, 0))
    assert min(yard.position(car)[1] for _ in yard.steps(4)) == pytest.approx(0.55, abs=0.02)
    yard.box((2, 1, 1.5), (0, 1.6, 0), ep.RigidBody(9 * yard.mass))
    yard.run(4)
    assert yard.position(car)[1] == pytest.approx(0.55, abs=0.01)
    assert loads(car).sum() == pytest.approx(10 * yard.mass * G, rel=0.01)


def test_it_stands_level_with_its_weight_off_centre(yard):
    car = yard.car()
    car.rigid_body.center_of_mass = (0.5, 0, 0.1)
    yard.run(3)
    assert yard.axis(car) == pytest.approx((0, 1, 0), abs=5e-3)
    assert loads(car)[:2].sum() == pytest.approx(yard.mass * G * 1.8 / 2.6, rel=0.01)


def test_anti_roll_bars_stiffen_it_in_roll_by_their_share(yard):
    cars = [yard.car((0, 0.79, 9 * bar), anti_roll=bar, brake=1) for bar in (0, 0.5, 2)]
    for _ in yard.steps(3):
        for car in cars:
            car.rigid_body.apply_torque((1500, 0, 0))
    springs, stiffness = yard.mass * G / (0.35 / 3) * 0.8**2, np.array([1500 / yard.axis(car)[2] for car in cars])
    assert (stiffness - stiffness[0]) / (2 * springs) == pytest.approx([0, 0.5, 2], rel=0.03)


@pytest.mark.parametrize("anti_tip", [True, False])
def test_a_tall_van_tips_over_only_without_the_aid(yard, anti_tip):
    van = yard.car(speed=20, steering=0.5, anti_tip=anti_tip)
    van.rigid_body.center_of_mass = (0, 0.7, 0)
    assert (min(yard.axis(van)[1] for _ in yard.steps(3)) > 0.9) == anti_tip


def test_grip_mixes_with_the_material_under_each_wheel():
    yard, ice = Yard(), ep.Material("ice", friction=0.04)
    halves = [ep.Child(ep.Box((400, 1, 20)), (0, 0, z), material=each) for z, each in ((-10, ice), (10, None))]
    yard.world.spawn(yard.at((0, -0.5, 0)), ep.Collider(ep.Compound(halves)))
    options = {"speed": 15, "brake": 1, "anti_lock": False, "wheel": {"grip": 0.25, "sliding_grip": 1}}
    cars = [yard.car((0, 0.783, z), **options) for z in (-10, 10)]
    yard.run(1)
    assert [15 - car.vehicle.speed for car in cars] == pytest.approx([0.1 * G, 0.5 * MU * G], rel=0.06)
    assert [car.vehicle.wheels[0].material for car in cars] == [ice, None]
    assert [wheel.slip for wheel in cars[0].vehicle.wheels] == pytest.approx([1] * 4, abs=0.02)


def test_the_hand_brake_locks_the_rear_wheels_and_swings_the_tail(yard):
    car = yard.car(speed=20, steering=0.3, handbrake=1)
    yard.run(1)
    assert [abs(wheel.spin) < 0.01 for wheel in car.vehicle.wheels] == [False, False, True, True]
    assert car.vehicle.speed < 0.8 * np.linalg.norm(yard.velocity(car))


@pytest.mark.parametrize("gear", [-1, 0, 1, 2])
def test_a_manual_gear_gives_the_force_and_the_speed_of_its_ratio(yard, gear):
    engine = {"torque": 200, "torque_curve": [1], "final_drive": 4, "gears": [3, 2], "reverse_ratio": 3.5}
    wheel = {"inertia": 1, "rolling_resistance": 0}
    car = yard.car(throttle=1, automatic=False, gear=gear, traction_control=False, wheel=wheel, **engine)
    ratio = 4 * [0, 3, 2, -3.5][gear]
    yard.run(1)
    assert car.vehicle.speed == pytest.approx(200 * ratio / 0.35 / (yard.mass + 4 / 0.35**2), rel=0.03, abs=1e-3)
    yard.run(12)
    assert car.vehicle.speed == pytest.approx(ratio and 200 * math.pi * 0.35 / ratio, rel=0.01, abs=1e-3)
    assert (car.vehicle.gear, car.vehicle.rpm) == (gear, pytest.approx(6000, rel=0.01))


def test_the_automatic_box_goes_up_to_top_speed_and_down_into_reverse_without_hunting(yard):
    car, gears = yard.car(throttle=1, top_speed=30), [1]
    for throttle, speed in ((1, 30), (-1, -30 * 0.74 / 2.9)):
        car.vehicle.throttle = throttle
        gears += [car.vehicle.gear for _ in yard.steps(15)]
        assert car.vehicle.speed == pytest.approx(speed, rel=0.01)
    assert [gear for gear, _ in itertools.groupby(gears)] == [1, 2, 3, 4, 5, 4, 3, 2, 1, -1]


def test_limited_slip_drives_off_with_one_side_on_ice():
    speeds = []
    for limit in (None, 1.4):
        yard = Yard()
        for z, friction in ((-20, 0.0025), (20, 1)):
            yard.box((200, 1, 40), (0, -0.5, z), friction=friction)
        car = yard.car(throttle=0.5, limited_slip=limit, traction_control=False)
        yard.run(1.5)
        speeds.append(car.vehicle.speed)
    assert speeds[1] > 1.5 * speeds[0] > 0


def test_driving_on_a_free_plank_keeps_momentum():
    yard = Yard()
    yard.floor(friction=0)
    plank = yard.box((30, 0.2, 4), (0, 0.1, 0), ep.RigidBody(600))
    car = yard.car((0, 0.99, 0), throttle=0.5)
    yard.run(1.5)
    assert yard.velocity(car)[0] > 2
    assert yard.velocity(plank)[0] == pytest.approx(-2 * yard.velocity(car)[0], rel=0.01)


@pytest.mark.parametrize("axes", [((0, 0, 1), (0, 1, 0)), ((0, 1, 0), (0, 0, 1)), ((0, 0, -1), (-1, 0, 0))])
def test_any_axes_of_the_chassis_drive_alike(yard, axes):
    forward, up = np.array(axes, float)
    basis = np.array([forward, up, np.cross(forward, up)])
    usual = yard.car(throttle=1, steering=0.2)
    wheels = [ep.Wheel(np.array(wheel.position) @ basis, 0.35) for wheel in usual.vehicle.wheels]
    vehicle = ep.Vehicle(wheels, forward=forward, up=up, throttle=1, steering=0.2)
    chassis = ep.Collider(ep.Box(abs(np.array([4, 0.5, 1.8]) @ basis)))
    pose = ep.Transform((0, 0.79, 50), Rotation.from_matrix(basis).as_quat())
    other = yard.world.spawn(pose, ep.RigidBody(yard.mass), chassis, vehicle)
    yard.run(3)
    assert other.transform.position - (0, 0, 50) == pytest.approx(usual.transform.position, abs=0.01)
    assert usual.transform.position[2] > 3


@SIZES
def test_a_tank_turns_on_the_spot_climbs_and_holds(kind):
    yard = Yard(*kind)
    yard.floor()
    tank = yard.tank(steering=1)
    yard.run(3)
    assert -1 < yard.spin(tank)[1] < -0.4
    assert np.linalg.norm(yard.position(tank)[::2]) < 0.05 * yard.size
    left, right = ({wheel.spin for wheel in list(tank.vehicle.wheels)[side::2]} for side in (0, 1))
    assert len(left) == len(right) == 1
    assert left.pop() == pytest.approx(-right.pop(), rel=0.01)

    yard = Yard(*kind, sleep=False)
    yard.floor((0, 0, 25))
    tank = yard.tank((-0.45, 0.97, 0), tilt=(0, 0, 25), throttle=1)
    yard.run(4)
    assert tank.vehicle.speed > 3
    tank.vehicle.throttle, tank.vehicle.brake = 0, 1
    yard.run(3)
    assert np.linalg.norm(yard.velocity(tank)) < 1e-3


@SIZES
@pytest.mark.parametrize("speed", [0, 5, 25])
def test_a_bike_stays_up_and_leans_as_its_turn_needs(kind, speed):
    yard = Yard(*kind)
    yard.floor()
    bike = yard.bike(speed=speed, steering=0.6, tilt=(10, 0, 0))
    for _ in yard.steps(4):
        bike.vehicle.throttle = float(np.clip(speed - bike.vehicle.speed, 0, 1)) * bool(speed)
    sideways = -np.linalg.norm(yard.velocity(bike)) * yard.spin(bike)[1]
    lean = math.acos(min(yard.axis(bike)[1], 1))
    assert lean == pytest.approx(math.atan(sideways / G), abs=0.08)
    assert (lean > 0.2) == bool(speed)
    assert all(wheel.grounded for wheel in bike.vehicle.wheels)


def test_a_bike_without_a_rider_falls(yard):
    bike = yard.bike(tilt=(10, 0, 0), balance=False)
    yard.run(3)
    assert yard.axis(bike)[1] < 0.5


@pytest.mark.parametrize("mass", [100, 3000])
def test_a_trailer_follows_on_its_hitch(yard, mass):
    car = yard.car(throttle=1, steering=0.1, top_speed=15)
    wheels = [ep.Wheel((-0.3, -0.2, z), 0.35, drive=False) for z in (-0.8, 0.8)]
    parts = ep.RigidBody(mass), ep.Vehicle(wheels)
    trailer = yard.box((2.5, 0.5, 1.6), (-4.5, 0.79, 0), *parts)
    yard.world.spawn(ep.Joint("ball", car, trailer, anchor=(-2.2, 0.6, 0)))
    yard.run(8)
    assert car.vehicle.speed > 8
    assert trailer.vehicle.speed == pytest.approx(car.vehicle.speed, rel=0.03)
    assert yard.axis(trailer)[1] > 0.98
    assert loads(car).sum() + loads(trailer).sum() == pytest.approx((yard.mass + mass) * G, rel=0.03)


@pytest.mark.parametrize("mass", [0.05, 2, 100])
def test_a_lorry_drives_over_loose_planks_and_throws_none(mass):
    yard = Yard(40_000)
    yard.floor()
    planks = [yard.box((0.6, 0.08, 3), (x, 0.04, 0), ep.RigidBody(mass)) for x in range(3, 12, 2)]
    lorry = yard.car(speed=4, throttle=0.1)
    fastest = max(np.linalg.norm(yard.velocity(plank)) for _ in yard.steps(4) for plank in planks)
    assert fastest < 8
    assert yard.position(lorry)[0] > 14
    assert [yard.position(plank)[1] for plank in planks] == pytest.approx([0.04] * 5, abs=0.01)


def widest_slide(build, speed, driven, plan, **fields):
    """The greatest angle between its heading and its path. Each part of the plan takes 1.5 s."""
    yard, widest = Yard(), 0.0
    yard.floor()
    entity = build(yard, speed=speed, wheel=lambda hub: {"drive": bool(np.sign(hub[0]) in driven)}, **fields)
    for entity.vehicle.throttle, entity.vehicle.steering, entity.vehicle.brake in plan:
        for _ in yard.steps(1.5):
            if (pace := np.linalg.norm(entity.velocity.linear)) > 3:
                widest = max(widest, math.acos(min(entity.vehicle.speed / pace, 1)))
    return widest


@pytest.mark.parametrize(
    "plan",
    [[(1, 1, 0), (1, -1, 0), (1, 0, 0)], [(0, 0.4, 0), (0, -0.4, 0), (0, 0, 0)], [(0, 1, 0), (0, 0, 1), (0, 1, 1)]],
    ids=["slalom flat out", "slalom coasting", "braking out of a turn"],
)
@pytest.mark.parametrize("driven", [(1, -1), (-1,)], ids=["all", "rear"])
@pytest.mark.parametrize("speed", [10, 35])
@pytest.mark.parametrize("build", [Yard.car, Yard.bike])
def test_rough_driving_does_not_spin_it(build, speed, driven, plan):
    assert widest_slide(build, speed, driven, plan) < 0.4


def test_without_its_aids_it_does_spin():
    aids = {"stability_control": False, "traction_control": False}
    assert widest_slide(Yard.car, 20, (-1,), [(1, 0.4, 0), (1, -0.4, 0), (1, 0, 0)], **aids) > 1
