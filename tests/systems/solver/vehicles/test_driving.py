"""A car with no tuning, from a toy to a lorry, with any up."""

import math

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.vehicles import MU, G, Yard, loads

KINDS = [
    (2, 0.12, "y"),
    (2, 1, "slanted"),
    (150, 0.5, "z"),
    (1200, 1, "y"),
    (1200, 1, "slanted"),
    (40_000, 1, "z"),
    (40_000, 2.5, "slanted"),
]


@pytest.fixture(params=KINDS, ids=lambda kind: "-".join(map(str, kind)))
def yard(request):
    return Yard(*request.param)


def cruise(yard, car, speed, seconds):
    for moment in yard.steps(seconds):
        car.vehicle.throttle = float(np.clip(speed - car.vehicle.speed, 0, 1))
        yield moment


def test_at_rest_its_wheels_carry_its_weight_and_it_sleeps(yard):
    yard.floor()
    car = yard.car((0, 1, 0))
    yard.run(4)
    assert car.rigid_body.sleeping
    assert loads(car).sum() == pytest.approx(yard.mass * G, rel=0.01)
    assert [wheel.length for wheel in car.vehicle.wheels] == pytest.approx([0.35 * yard.size * 2 / 3] * 4, rel=0.02)


@pytest.mark.parametrize("heading", [0, 50, 90, 180])
def test_braked_on_a_slope_it_does_not_creep(yard, heading):
    yard.world.settings.sleep = False
    yard.floor((0, 0, 20))
    slope = math.radians(20)
    car = yard.car((-0.79 * math.sin(slope), 0.79 * math.cos(slope), 0), tilt=(0, heading, 20), brake=1)
    yard.run(2)
    start = yard.position(car)
    yard.run(10)
    assert np.linalg.norm(yard.position(car) - start) < 0.01 * min(yard.size, 1)
    assert loads(car).sum() == pytest.approx(yard.mass * G * math.cos(slope), rel=0.01)


@pytest.mark.parametrize("driven", [(1, -1), (1,), (-1,)], ids=["all", "front", "rear"])
def test_full_throttle_reaches_100_km_h_in_12_s_in_a_straight_line(yard, driven):
    yard.floor()
    car = yard.car(throttle=1, wheel=lambda hub: {"drive": bool(np.sign(hub[0]) in driven)})
    yard.run(12)
    x, _, z = yard.position(car)
    assert car.vehicle.speed > 100 / 3.6
    assert abs(z) < 0.002 * x


@pytest.mark.parametrize("anti_lock", [True, False])
@pytest.mark.parametrize("friction", [0.01, 0.6, 1.0])
def test_it_stops_in_the_distance_that_friction_allows(yard, friction, anti_lock):
    yard.floor(friction=friction)
    car = yard.car(speed=20, brake=1, anti_lock=anti_lock)
    yard.run(1.5 * 20 / (friction**0.5 * G) + 2)
    x, _, z = yard.position(car)
    assert np.linalg.norm(yard.velocity(car)) < 0.01
    assert 0.95 < x / (20**2 / (2 * friction**0.5 * G)) < 1.35
    assert abs(z) < 0.02 * x


@pytest.mark.parametrize("lock", [0.3, 0.6])
@pytest.mark.parametrize("way", [1, -1])
def test_at_walking_pace_it_turns_on_the_circle_of_its_geometry(yard, lock, way):
    yard.floor()
    car = yard.car(steering=way, wheel=lambda hub: {"max_steer": lock * (hub[0] > 0)})
    list(cruise(yard, car, 1.4 * min(yard.size, 1) ** 0.5, 5))
    radius = np.linalg.norm(yard.velocity(car)) / -yard.spin(car)[1]
    assert radius == pytest.approx(way * 2.6 * yard.size / math.tan(lock), rel=0.15)


@pytest.mark.parametrize("friction", [0.6, 1.0, 2.0])
@pytest.mark.parametrize("steering", [1, 0.15])
def test_at_speed_it_corners_within_its_grip_and_stays_on_its_wheels(yard, friction, steering):
    yard.floor(friction=friction)
    car = yard.car(speed=25)
    yard.run(0.2)
    car.vehicle.steering, before, hardest = steering, yard.velocity(car), 0
    for _ in cruise(yard, car, 25, 4):
        velocity = yard.velocity(car)
        hardest, before = max(hardest, np.linalg.norm((velocity - before)[::2]) * 60), velocity
        assert yard.axis(car)[1] > 0.98
        assert yard.axis(car, (1, 0, 0)) @ velocity > 0.9 * np.linalg.norm(velocity)  # it has not spun
    assert 0.65 * steering < hardest / (friction**0.5 * G) < 1.1
    assert all(wheel.grounded for wheel in car.vehicle.wheels)


def paved(yard, kind):
    if kind == "boxes":
        for x in range(-2, 40):
            yard.box((2 / yard.size, 1, 20), (2 * x / yard.size, -0.5, 0))
        return
    x, z = (each.ravel() for each in np.meshgrid(np.arange(-8, 80, 0.7), np.arange(-4, 4.1, 0.8), indexing="ij"))
    corner = (np.arange(125)[:, None] * 11 + np.arange(10)).ravel()[:, None]
    triangles = np.concatenate([np.add(corner, [0, 1, 11]), np.add(corner, [1, 12, 11])])
    shapes = {"mesh": ep.Mesh(np.c_[x, 0 * x, z], triangles), "field": ep.Heightfield(np.zeros((200, 12)), (0.8, 0.8))}
    yard.world.spawn(yard.at((0, 0, 0)), ep.Collider(shapes[kind]))


@pytest.mark.parametrize("kind", ["boxes", "mesh", "field"])
def test_seams_give_no_jolt(yard, kind):
    def ride(yard):
        car = yard.car(speed=120 / 3.6)
        return np.array([[*loads(car) / (yard.mass * G), *yard.velocity(car)] for _ in yard.steps(2)])

    smooth = Yard(yard.mass, yard.size, yard.up)
    smooth.floor()
    paved(yard, kind)
    assert ride(yard) == pytest.approx(ride(smooth), abs=2e-3)


@pytest.mark.parametrize("speed", [0, 3, 12, 120 / 3.6])
def test_it_climbs_a_kerb(yard, speed):
    yard.floor()
    height = 0.1 * min(yard.size, 1) / yard.size
    yard.box((400 / yard.size, 2 * height, 400), (200 / yard.size + 2.5, 0, 0))
    car = yard.car(speed=speed, throttle=0.5)
    rise = max(yard.velocity(car)[1] for _ in yard.steps(3))
    assert rise < 1.5
    assert yard.position(car)[1] / yard.size == pytest.approx(0.783 + height, abs=0.02)
    assert car.vehicle.speed > 0.9 * speed


@pytest.mark.parametrize("speed", [15, 120 / 3.6])
def test_it_lands_from_a_ramp_and_drives_on(yard, speed):
    yard.floor()
    angle = math.radians(10)
    yard.box((8, 1, 8), (10 + 0.5 * math.sin(angle), 4 * math.sin(angle) - 0.5 * math.cos(angle), 0), tilt=(0, 0, 10))
    car = yard.car(speed=speed, throttle=0.5)
    flight = sum(not car.vehicle.grounded for _ in yard.steps(5)) / 60
    assert flight > 0.4
    assert yard.axis(car)[1] > 0.999
    assert car.vehicle.speed > 0.85 * speed
    assert all(wheel.grounded for wheel in car.vehicle.wheels)


def test_it_rides_a_lift_that_starts_while_it_sleeps(yard):
    lift = yard.box((8, 0.4, 6), (0, -0.2, 0), ep.Mover(ep.Binary(offset=yard.turn.apply((0, 3, 0)), duration=3)))
    car = yard.car(brake=1)
    yard.run(2)
    assert car.rigid_body.sleeping
    lift.mover.open()
    yard.run(6)
    assert yard.position(car) == pytest.approx((0, 3 + 0.783 * yard.size, 0), abs=0.01)
    lift.mover.close()
    yard.run(6)
    assert yard.position(car) == pytest.approx((0, 0.783 * yard.size, 0), abs=0.01)
    assert car.rigid_body.sleeping


def test_it_rides_a_turntable(yard):
    spin = ep.Velocity(angular=yard.turn.apply((0, 0.6, 0)))
    table = yard.box((16, 0.4, 16), (0, -0.2, 0), ep.RigidBody(kinematic=True), spin)
    car = yard.car((3, 0.79, 0), brake=1)

    def place():
        return [yard.position(car) @ yard.axis(table, axis) for axis in np.eye(3)]

    yard.run(3)
    start, heading = place(), yard.axis(car, (1, 0, 0)) @ yard.axis(table, (0, 0, 1))
    yard.run(10)
    assert place() == pytest.approx(start, abs=0.01)
    assert yard.axis(car, (1, 0, 0)) @ yard.axis(table, (0, 0, 1)) == pytest.approx(heading, abs=0.01)


@pytest.mark.parametrize("lightness", [0.3, 3])
def test_it_weighs_on_a_raft_as_a_crate_does(yard, lightness):
    yard.world.settings.sleep = False  # or the two would stop at different points of their bobbing
    area, raft_mass = 48 * yard.size**2, yard.mass / lightness
    density = (yard.mass + raft_mass) / (area * 0.6 * yard.size)  # for a draught of 0.6
    yard.box((90, 10, 90), (0, -5, 0), ep.Area(fluid_density=density))
    raft, other = (yard.box((8, 1, 6), (x, 0, 0), ep.RigidBody(raft_mass)) for x in (0, 20))
    yard.box((3, 0.5, 2), (20, 0.75, 0), ep.RigidBody(yard.mass))
    car = yard.car((0, 1.29, 0), brake=1)
    heights = np.mean([(yard.position(raft)[1], yard.position(other)[1]) for _ in yard.steps(15)][450:], axis=0)
    assert heights[0] / yard.size == pytest.approx(heights[1] / yard.size, abs=0.01)
    assert heights[0] / yard.size < -0.09
    assert (yard.position(car) - yard.position(raft)) / yard.size == pytest.approx((0, 1.283, 0), abs=0.03)


@pytest.mark.parametrize("lightness", [1, 50])
def test_it_tips_a_see_saw(yard, lightness):
    yard.floor(friction=0)
    plank = yard.box((14, 0.2, 4), (0, 1, 0), ep.RigidBody(yard.mass / lightness))
    yard.world.spawn(ep.Joint("hinge", plank, anchor=plank.transform.position, axis=yard.turn.apply((0, 0, 1))))
    car = yard.car((3, 1.89, 0), brake=1)
    yard.run(6)
    assert yard.axis(plank, (1, 0, 0))[1] == pytest.approx(-0.9 / 7, abs=0.005)
    assert car.rigid_body.sleeping
    assert plank.rigid_body.sleeping
    borne = sum(contact.force for contact in plank.contacts)
    assert borne == pytest.approx(yard.mass * G * yard.position(car)[0] / (6.93 * yard.size), rel=0.05)


@pytest.mark.parametrize("walled", [False, True])
def test_a_door_pushes_it_or_is_blocked(yard, walled):
    yard.floor()
    slide = ep.Binary(offset=yard.turn.apply((0, 0, 3 * yard.size)), duration=3 * yard.size)
    door = yard.box((6, 2, 0.4), (0, 1.05, -2), ep.Mover(slide))
    if walled:
        yard.box((6, 2, 0.4), (0, 1, 2))
    car = yard.car(brake=1)
    yard.run(1)
    door.mover.open()
    yard.run(3 * yard.size + 2)
    assert door.mover.blocked == walled
    skid = 0 if walled else 1 / (2 * MU * G)  # from the door's 1 m/s
    assert -0.04 < yard.position(car)[2] - (0.9 if walled else 2.1) * yard.size < skid + 0.02
    assert yard.axis(car)[1] > 0.98


@pytest.mark.parametrize(("gravity", "rate"), [(1.62, 60), (25, 60), (G, 20), (G, 30), (G, 240)])
@pytest.mark.parametrize(("mass", "size"), [(2, 0.12), (1200, 1)])
def test_it_suits_other_gravities_and_step_rates(mass, size, gravity, rate):
    yard = Yard(mass, size, gravity=gravity, rate=rate)
    yard.floor()
    car = yard.car()
    yard.run(6)
    assert car.rigid_body.sleeping
    assert yard.position(car)[1] / size == pytest.approx(0.783, abs=0.005)
    car.vehicle.throttle = 1
    yard.run(5)
    speed, start = car.vehicle.speed, yard.position(car)[0]
    assert speed > 0.4 * MU * min(gravity, G) * 5
    car.vehicle.throttle, car.vehicle.brake = 0, 1
    yard.run(9)
    assert 0.95 < (yard.position(car)[0] - start) / (speed**2 / (2 * MU * gravity)) < 1.35
    assert abs(yard.position(car)[2]) < 0.2
