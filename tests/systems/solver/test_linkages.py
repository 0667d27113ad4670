"""Linkages under loads from their own weight to a thousand times that."""

import numpy as np
import pytest
from scipy.special import ellipk

import ecs_physics as ep
from tests.support import linkages
from tests.support.building import CUBE, G, body, fixed, floor, height, speed, turn, weightless
from tests.support.invariants import check_world
from tests.support.linkages import Z, bar, block, pin, total_energy, widest_gap

LOADS = pytest.mark.parametrize("load", [1, 3, 10, 19, 21, 57, 100, 300, 1000])


@pytest.mark.parametrize("links", [1, 2], ids=["in lanes", "exact"])
@pytest.mark.parametrize("kind", ["hinge", "slider"])
@pytest.mark.parametrize("motor", [{"speed": 2}, {"speed": -50}, {"target": 5}, {"speed": 2, "max_force": 1e9}])
def test_a_limit_beats_any_motor(kind, motor, links):
    world = ep.World()
    door = body(world, ep.Box((1, 2, 0.05)), (0.5, 1, 0), rigid={"mass": 20})
    joint = pin(world, kind, None, door, (0, 1, 0), axis=(0, 1, 0), limits=(0, 0.9), motor=motor)
    if links > 1:
        pin(world, "fixed", door, block(world, (0.9, 1, 0.1), 0.5, 0.05))
    for _ in range(120):
        world.step(5)
        position = joint.angle if kind == "hinge" else joint.travel
        assert -0.002 < position < 0.902
    assert position == pytest.approx(0 if motor.get("speed", 1) < 0 else 0.9, abs=0.002)


@LOADS
@pytest.mark.parametrize("side_parts", [False, True])
def test_a_servo_arm_holds_its_load_level(load, side_parts):
    world = ep.World(sleep=False)
    weight = linkages.arm(world, load, side_parts)
    for _ in range(120):
        world.step()
        assert abs(height(weight)) < 1e-3
    assert abs(world.bodies.linear_velocities).max() < 1e-3
    shoulder = next(iter(world.query(ep.Joint))).joint
    assert shoulder.torque[2] == pytest.approx(G * world.bodies.masses @ world.bodies.positions[:, 0], rel=1e-3)


@pytest.mark.parametrize("load", [1, 30, 1000])
@pytest.mark.parametrize(("share", "holds"), [(0.98, False), (1.02, True)])
def test_a_servo_gives_way_at_its_max_force(load, share, holds):
    world = ep.World()
    weight = linkages.arm(world, load, force=share * G * (16 + 4.15 * load))
    world.step(90)
    assert (height(weight) > -0.01) == holds


@pytest.mark.parametrize("load", [1, 30, 1000])
def test_a_servo_brakes_in_time_for_all_that_it_carries(load):
    world = weightless()
    linkages.arm(world, load, force=1e9)
    shoulder, inertia = next(iter(world.query(ep.Joint))).joint, 128 / 3 + load * 4.15**2
    shoulder.motor = ep.Motor(target=1, max_force=inertia)
    for _ in range(180):
        world.step()
        assert shoulder.angle < 1.002
    assert shoulder.angle == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("count", [2, 10, 40])
@pytest.mark.parametrize("order", [1, -1])
def test_a_welded_beam_stays_level_and_sleeps(count, order):
    world = ep.World()
    blocks = [None] + [block(world, (k + 0.5, 0, 0), 10, 1) for k in range(count)]
    for k in range(count)[::order]:
        pin(world, "fixed", blocks[k], blocks[k + 1], (k, 0, 0))
    world.step(60)
    assert abs(height(blocks[-1])) < 2e-3
    assert blocks[-1].rigid_body.sleeping


@pytest.mark.parametrize("load", [5, 30, 99, 101, 300, 1000, 5000])
@pytest.mark.parametrize("slope", [0, 0.3])
def test_a_crate_comes_to_rest_on_a_hanging_bridge(load, slope):
    world = ep.World()
    crate = linkages.bridge(world, load, slope)
    while not crate.rigid_body.sleeping:
        world.step(2)
        assert widest_gap(world) < 2e-3 and world.time < 10
    assert max(contact.depth for contact in crate.contacts) < 1e-3
    assert sum(contact.force * contact.normal[1] for contact in crate.contacts) > 0.5 * load * G
    check_world(world)


@LOADS
@pytest.mark.parametrize("kind", ["hinge", "fixed"])
def test_a_redundant_truss_hardly_droops(load, kind):
    world = ep.World()
    weight = linkages.truss(world, load, kind)
    for _ in range(60):
        world.step()
        assert height(weight) > -0.3 - 2e-3
    assert weight.rigid_body.sleeping


@LOADS
def test_a_y_of_chains_swings_its_load_and_gains_nothing(load):
    world = ep.World()
    linkages.sling(world, load)
    least = start = total_energy(world)
    for _ in range(100):
        world.step(4)
        assert total_energy(world) < least + 1e-3 * load * G
        assert widest_gap(world) < 5e-3
        least = min(least, total_energy(world))
    assert load < 100 or start - least < 0.3 * 3.2 * load * G


@pytest.mark.parametrize("degrees", [10, 90, 150])
def test_a_welded_pendulum_keeps_its_period_and_its_swing(degrees):
    world, way = ep.World(), np.array([np.sin(np.radians(degrees)), -np.cos(np.radians(degrees)), 0])
    rod, bob = bar(world, (0, 0, 0), way, 1), block(world, 1.2 * way, 50, 0.1)
    hinge = pin(world, "hinge", None, rod, (0, 0, 0), axis=Z)
    pin(world, "fixed", rod, bob, way)
    inertia, moment = 1 / 3 + 50 * (1.2**2 + 0.01 / 6), G * (0.5 + 50 * 1.2)
    period = 4 * np.sqrt(inertia / moment) * ellipk(np.sin(np.radians(degrees / 2)) ** 2)
    angles = np.array([(world.step(), hinge.angle)[1] for _ in range(round(60 * 1.25 * period))])
    back = angles[len(angles) // 2 :]
    assert (len(angles) // 2 + back.argmax() + 1) / 60 == pytest.approx(period, rel=0.015)
    assert back.max() > -0.01 * np.radians(degrees)


@pytest.mark.parametrize("mass", [0.1, 10, 100])
@pytest.mark.parametrize(("share", "holds"), [(0.9, False), (1.1, True), (100, True)])
def test_light_fingers_hold_what_their_friction_allows(mass, share, holds):
    world, squeeze = ep.World(), share * mass * G / (2 * 0.5)
    crate, palm = block(world, (0, 0, 0), mass, 0.2, friction=0.5), block(world, (0, 0.4, 0), 0.2, 0.1)
    pin(world, "fixed", None, palm)
    for side in (-1, 1):
        finger = body(world, ep.Box((0.02, 0.3, 0.1)), (0.11 * side, 0, 0), rigid={"mass": 0.1}, friction=0.5)
        pin(world, "slider", palm, finger, axis=(-side, 0, 0), motor=ep.Motor(speed=0.2, max_force=squeeze))
    world.step(60)
    assert (height(crate) > -2e-3) == holds
    assert max((contact.depth for contact in crate.contacts), default=0) < 0.015


@pytest.mark.parametrize("force", [100, 1e4, 1e8, None])
def test_no_motor_drives_an_arm_through_the_floor(force):
    world = ep.World()
    floor(world)
    upper, lower = bar(world, (0, 1, 0), (1, 1, 0), 2, 0.1), bar(world, (1, 1, 0), (2, 1, 0), 2, 0.1)
    pin(world, "hinge", None, upper, (0, 1, 0), axis=Z, motor=ep.Motor(speed=-1, max_force=force))
    pin(world, "fixed", upper, lower, (1, 1, 0))
    world.step(300)
    assert 0 < max(contact.depth for contact in lower.contacts) < 0.01
    assert widest_gap(world) < 2e-3 and speed(lower) < 0.01


@pytest.mark.parametrize(("slope", "friction"), [(20, 0.5), (30, 0.5), (40, 0.1), (5, 0)])
@pytest.mark.parametrize("heading", [0, 30, 45])
def test_a_welded_sledge_slides_by_coulombs_law(slope, friction, heading):
    down = np.array([np.cos(np.radians(heading)), 0, np.sin(np.radians(heading))])
    along, pressing = G * np.sin(np.radians(slope)), G * np.cos(np.radians(slope))
    world = ep.World(gravity=down * along - (0, pressing, 0))
    floor(world, friction=friction)
    runners = body(world, ep.Box((2, 0.1, 2)), (0, 0.05, 0), rigid={"mass": 1}, friction=friction)
    pin(world, "fixed", runners, block(world, (0, 0.25, 0), 500))
    world.step(60)
    assert runners.velocity.linear == pytest.approx(down * max(along - friction * pressing, 0), abs=0.03)


def test_a_linkage_rides_a_belt_and_bounces():
    world = ep.World()
    floor(world, surface_velocity=(1, 0, 0))
    rider, ball = block(world, (0, 0.15, 0), 1), body(world, ep.Sphere(0.3), (0, 2.3, 5), restitution=0.9)
    pin(world, "fixed", rider, block(world, (0, 0.35, 0), 1, 0.1))
    pin(world, "fixed", ball, block(world, (0, 2.3, 5), 0.1, 0.1, mask=0))
    heights = [(world.step(), height(ball))[1] for _ in range(100)]
    assert rider.velocity.linear == pytest.approx((1, 0, 0), abs=1e-3)
    assert max(heights[45:]) - 0.3 > 0.7 * 2


@pytest.mark.parametrize("links", [1, 2], ids=["in lanes", "exact"])
@pytest.mark.parametrize("rate", [0.1, 2, 1000])
def test_damping_is_a_force_for_each_unit_of_speed(rate, links):
    world = ep.World(sleep=False)
    plunger = block(world, (0, 0, 0), 3 / links)
    pin(world, "slider", None, plunger, axis=(0, 1, 0), damping=3 * rate)
    if links > 1:
        pin(world, "fixed", plunger, block(world, (1, 0, 0), 1.5))
    world.step(60)
    assert -plunger.velocity.linear[1] == pytest.approx(G / rate * (1 - np.exp(-rate)), rel=0.005)


@pytest.mark.parametrize("side", [3, 8, 16, 17, 18])  # across the limits on fill and on loops
def test_a_net_of_any_size_holds_a_ball(side):
    world = ep.World()
    knots = {
        (x, z): body(world, ep.Sphere(0.3), (x, 0, z), rigid={"mass": 1}) for x in range(side) for z in range(side)
    }
    for (x, z), knot in knots.items():
        for other in ((x - 1, z), (x, z - 1), *[(side, z)] * (x == side - 1), *[(x, side)] * (z == side - 1)):
            pin(world, "ball", knots.get(other), knot, ((x + other[0]) / 2, 0, (z + other[1]) / 2))
    ball = body(world, ep.Sphere(1), (side / 2 - 0.5, 1.5, side / 2 - 0.5), rigid={"mass": 30})
    world.step(180)
    assert widest_gap(world) < 0.03 and height(ball) > -0.1 * side
    check_world(world)


@pytest.mark.parametrize("count", [3, 40])  # 40 are more than one linkage takes in
def test_threads_and_a_restore_change_no_bit(count):
    def build(threads):
        world = ep.World(threads=threads)
        floor(world)
        fixed(world, CUBE, (1, 0.5, 0))
        for k in range(count):
            links = [bar(world, (x, 1 + 0.3 * k, 0.2 * (k % 3)), (x + 1, 1 + 0.3 * k, 0.1), 2, 0.2) for x in range(5)]
            for x in range(1, 5):
                motor = ep.Motor(speed=1, max_force=5)
                pin(world, "hinge", links[x - 1], links[x], (x, 1 + 0.3 * k, 0.1), axis=turn(Z, 90)[:3], motor=motor)
        world.step(60)
        return world

    one, two = build(1), build(2)
    again = ep.World.from_snapshot(one.snapshot())
    for world in (one, two, again):
        world.step(40)
    assert one.state_hash() == two.state_hash() == again.state_hash()
    assert one.bodies.positions[1:, 1].min() > 0.08
    check_world(one)


def random_linkage(world, random):
    """A tree of any joints with masses up to 1,000:1, and a few loops. Nothing in it drives."""
    bodies, places = [None], [np.zeros(3)]
    for _ in range(random.integers(2, 12)):
        parent, way = random.integers(max(len(bodies) - 3, 0), len(bodies)), random.normal(size=3)
        start, end = places[parent], places[parent] + way * random.uniform(0.3, 1) / np.linalg.norm(way)
        made = bar(world, start, end, 10 ** random.uniform(0, 3), random.uniform(0.04, 0.3))
        kind = str(random.choice(["ball", "hinge", "fixed", "cone_twist", "slider", "distance", "six_dof"]))
        fields = {
            "hinge": {"limits": (-1, 1) if random.random() < 0.5 else None, "friction": random.choice([0, 5])},
            "slider": {"limits": (-0.2, 0.2)},
            "distance": {"anchor": start - way * 0.1, "anchor_b": start, "limits": (0, 0.5)},
            "six_dof": {"axes": {"x": ep.Axis((-0.1, 0.1)), "ry": ep.Axis(), "rz": ep.Axis((-0.5, 0.5))}},
        }
        made.collider.mask, made.collider.layer = 1, 2
        fields = {"anchor": start, "axis": random.normal(size=3)} | fields.get(kind, {})
        pin(world, kind, bodies[parent], made, **fields)
        bodies.append(made)
        places.append(end)
    for _ in range(random.integers(3)):
        first, second = sorted(random.choice(len(bodies), 2, replace=False))
        pin(world, "ball", bodies[first], bodies[second], places[second])


@pytest.mark.parametrize("seed", range(40))
def test_no_random_linkage_gains_energy_or_comes_apart(seed):
    world = ep.World()
    random_linkage(world, np.random.default_rng(seed))
    if seed % 2:
        floor(world, layer=1).transform.position = (0, world.bodies.positions[:, 1].min() - 1.2, 0)
    least, weight = total_energy(world), G * world.bodies.masses.sum()
    for _ in range(60):
        world.step(4)
        assert total_energy(world) < least + 0.01 * weight  # a centimetre of height
        assert widest_gap(world) < 0.01
        least = min(least, total_energy(world))


@pytest.mark.parametrize(("rate", "kept"), [(5, 0.999), (20, 0.99), (50, 0.9), (100, 0.6), (200, 0.3)])
def test_a_whirling_hammer_never_speeds_up(rate, kept):
    world = weightless()
    head, stud = (body(world, ep.Sphere(r), (1, 0, 0), linear=(0, rate, 0), angular=(0, 0, rate)) for r in (0.1, 0.01))
    pin(world, "hinge", None, head, (0, 0, 0), axis=Z)
    pin(world, "fixed", head, stud)
    world.step(180)
    assert kept * rate < head.velocity.angular[2] < 1.0001 * rate
    assert widest_gap(world) < 2e-3


@pytest.mark.parametrize("force", [100, 1e3, 1e4, 1e5])
@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_press_does_not_squeeze_loose_cubes_into_each_other(count, force):
    world = ep.World()
    floor(world)
    for k in range(count):
        block(world, (0, 0.25 + 0.5 * k, 0), 1, 0.5)
    plate = body(world, ep.Box((1, 0.2, 1)), (0, 0.5 * count + 0.1, 0), rigid={"mass": 10})
    pin(world, "slider", None, plate, axis=(0, 1, 0), motor=ep.Motor(speed=-0.5, max_force=force))
    world.step(120)
    assert 0.5 * count + 0.1 - height(plate) < 0.004 * (count + 1)


@pytest.mark.parametrize("load", [30, 300, 1000])
def test_a_joint_on_the_lowest_crate_does_not_bring_a_loaded_stack_down(load):
    world = ep.World()
    floor(world)
    crates = [block(world, (0, 0.5 + k, 0), mass, 1) for k, mass in enumerate([1, 1, 1, load])]
    pin(world, "ball", crates[0], block(world, (1.5, 0.5, 0), 1, 1), (0.75, 0.5, 0))
    world.step(400)
    assert crates[-1].transform.position == pytest.approx((0, 3.5, 0), abs=0.02)
    assert crates[-1].rigid_body.sleeping


@pytest.mark.parametrize("links", [1, 2], ids=["in lanes", "exact"])
@pytest.mark.parametrize("rate", [0.001, 0.01, 0.04, 1])
@pytest.mark.parametrize("kind", ["hinge", "slider"])
def test_a_slow_servo_arrives_before_it_sleeps(kind, rate, links):
    world = ep.World()
    link = bar(world, (0, 0, 0), (1, 0, 0), 1)
    joint = pin(world, kind, None, link, (0, 0, 0), axis=Z, motor=ep.Motor(rate, 3 * rate, 100))
    if links > 1:
        pin(world, "fixed", link, block(world, (1, 0.2, 0), 1))
    world.step(300)
    assert (joint.angle if kind == "hinge" else joint.travel) == pytest.approx(3 * rate, abs=3e-4)
    assert link.rigid_body.sleeping
