"""What a character touches: contacts and events, light props, readouts and one-sided meshes."""

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import CUBE, G
from tests.support.stages import ANY_GRAVITY, ANY_UP, Stage, sheet


def events_of(stage, a, b):
    return [each for each in stage.world.events if {each.a, each.b} == {a, b} and each.kind.startswith("contact")]


def force_on(entity, other):
    return sum(contact.force for contact in entity.contacts if contact.other == other)


@ANY_GRAVITY
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("mass", "fields"), [(0.5, {}), (10, {}), (10, {"acceleration": 4}), (60, {})])
def test_pushing_a_crate_is_one_contact(mass, fields, order, up):
    stage, rows = Stage(up), []
    for lane, pace in enumerate(np.linspace(0.5, 8, 11)):
        makers = (
            lambda: stage.person(-9 - 0.013 * lane, 0, 3 * lane, walk=(pace, 0, 0), **fields),  # noqa: B023
            lambda: stage.add(CUBE, (-8, 0.5, 3 * lane), ep.RigidBody(mass=mass)),  # noqa: B023
        )
        rows.append([make() for make in makers[::order]][::order])
    stage.step(90)
    for walker, crate in rows:
        assert [event.kind for event in events_of(stage, walker, crate)] == ["contact_begin"]
        assert events_of(stage, walker, crate)[0].impulse > 0
        assert force_on(walker, crate) == force_on(crate, walker) > 0.55 * mass * G
        assert stage.place(crate)[0] - stage.place(walker)[0] == pytest.approx(0.8, abs=0.005)
    assert force_on(*rows[0]) == pytest.approx(0.6 * mass * G, rel=0.02)


def test_the_contact_with_a_crate_ends_when_it_stops_pushing():
    stage = Stage()
    walker, crate = stage.person(walk=(4, 0, 0)), stage.add(CUBE, (1, 0.5, 0), ep.RigidBody(mass=10))
    stage.step(60)
    walker.character.walk_velocity = (0, 0, 0)
    stage.step(2)
    assert ([event.kind for event in events_of(stage, walker, crate)], force_on(walker, crate)) == (["contact_end"], 0)


@ANY_UP
@pytest.mark.parametrize("ground", ["box", "mesh", "crate"])
@pytest.mark.parametrize("rate", [30, 240])
def test_a_landing_has_its_impulse_and_standing_its_weight(rate, ground, up):
    stage = Stage(up, floor=ground != "mesh", dt=1 / rate)
    under = stage.add(sheet(60, 20), (0, 0, 0)) if ground == "mesh" else stage.floor
    if ground == "crate" and up != "given":
        under = stage.add(ep.Box((50, 1, 4)), (0, 0.5, 0), ep.RigidBody(mass=900))
    cases = [(29, 70, 1), (28.9, 70, 1), (5, 200, 3), (2, 1, 0.2), (1.3, 70, 1)]
    top = float(under.rigid_body is not None)
    walkers = [stage.person(3 * k, top + drop, size=size, mass=mass) for k, (drop, mass, size) in enumerate(cases)]
    stage.step(3 * rate)
    for walker, (drop, mass, _) in zip(walkers, cases, strict=True):
        (event,) = events_of(stage, walker, under)
        assert event.impulse == pytest.approx(mass * ((2 * G * drop) ** 0.5 + G / rate), rel=0.04)
        assert event.speed == pytest.approx((2 * G * drop) ** 0.5, rel=0.01)
        assert force_on(walker, under) == pytest.approx(mass * G, rel=0.01)


def test_a_landing_counts_though_it_jumps_again_at_once():
    stage = Stage()
    walker, impulses = stage.person(), []
    for _ in range(200):
        walker.character.jump(4)
        stage.step()
        impulses += [event.impulse for event in stage.world.events if event.kind == "contact_begin"]
    assert impulses[-3:] == pytest.approx([280] * 3, rel=0.03)


@ANY_UP
@pytest.mark.parametrize("pace", [0.5, 3, 9])
def test_a_walk_into_a_wall_is_a_blow_and_then_a_push(pace, up):
    stage = Stage(up)
    wall, walker = stage.wall(0.3 + 0.31 * pace), stage.person(walk=(pace, 0, 0.75 * pace))
    stage.step(40)
    (event,) = events_of(stage, walker, wall)
    assert (event.impulse, force_on(walker, wall)) == pytest.approx((70 * pace, 0.8 * 500), rel=0.01)
    assert (walker.character.on_wall, walker.character.wall_normal) == (
        True,
        pytest.approx(stage.out(-1, 0, 0), abs=1e-6),
    )
    walker.character.walk_velocity = (0, 0, 0)
    stage.step(3)
    assert (walker.character.on_wall, force_on(walker, wall)) == (True, pytest.approx(0, abs=1))
    walker.character.walk_velocity = stage.out(-pace, 0, 0)
    stage.step()
    assert (walker.character.on_wall, walker.character.wall_normal.tolist()) == (False, [0, 0, 0])


@pytest.mark.parametrize("pace", [2, 3, 6, 7.3])
@pytest.mark.parametrize("obstacle", ["mesh", "crate", "character"])
def test_each_blow_is_one_impact_with_its_speed_also_within_a_standing_touch(obstacle, pace):
    stage = Stage(floor=False)
    corners = [(x, y, z) for x, y in ((-9, 0), (2.3 if obstacle == "mesh" else 90, 0), (2.3, 90)) for z in (-9, 9)]
    triangles = [(0, 1, 3), (0, 3, 2), (2, 3, 5), (2, 5, 4)]
    level, walker = stage.add(ep.Mesh(corners, triangles), (0, 0, 0)), stage.person(0, 1, 1, walk=(pace, 0, 0))
    if obstacle != "mesh":
        level = stage.person(2.6, 0, 1) if obstacle == "character" else stage.add(CUBE, (2.8, 0.5, 1), ep.RigidBody(10))
    walker.collider.impact_speed, walker.character.walk_velocity = 1, (0, 0, 0)
    stage.step(60)
    assert [event.speed for event in walker.events if event.kind == "impact"] == pytest.approx(
        [(2 * G) ** 0.5], rel=0.01
    )
    walker.character.walk_velocity = (pace, 0, 0)
    stage.step(120)
    (impact,) = (event for event in walker.events if event.kind == "impact")
    assert ({impact.a, impact.b}, impact.speed) == ({walker, level}, pytest.approx(pace, rel=0.01))
    assert obstacle == "crate" or impact.impulse == pytest.approx(70 * pace, rel=0.01)
    assert obstacle != "mesh" or impact.part_a in (2, 3)


def test_two_that_walk_into_each_other_push_with_the_force_of_one():
    stage = Stage()
    left, right = stage.person(-1, walk=(2, 0, 0)), stage.person(1, walk=(-2, 0, 0))
    stage.step(60)
    assert (len(events_of(stage, left, right)), force_on(left, right)) == (1, pytest.approx(500, rel=0.01))


@ANY_UP
def test_it_reads_the_slope_under_it_and_the_ceiling_that_it_hits(up):
    stage = Stage(up, floor=False)
    ramp = stage.add(ep.Box((40, 1, 40)), (0, -0.6, 0), tilt=25)
    stage.add(ep.Box((1, 1, 1)), (0, 3, 0))
    walker = stage.person(y=0.1)
    stage.step(30)
    slope = stage.out(-np.sin(np.radians(25)), np.cos(np.radians(25)), 0)
    assert walker.character.ground_normal == pytest.approx(slope, abs=1e-6)
    walker.character.jump(8)
    seen = []
    for _ in range(20):
        stage.step()
        seen.append(walker.character.on_ceiling)
        assert (walker.character.on_wall, walker.character.ground_normal.tolist()) == (False, [0, 0, 0])
    assert 1 <= sum(seen) <= 2
    walker.character.max_slope = 0.3
    stage.step(20)
    assert (walker.character.on_wall, walker.character.wall_normal) == (True, pytest.approx(slope, abs=1e-5))
    walker.character.max_slope = 0.7
    stage.step(2)
    stage.world.despawn(ramp)
    assert walker.character.ground_normal.tolist() == [0, 0, 0]


@pytest.mark.parametrize("shape", [ep.Capsule(0.3, 1.8), ep.Box((0.6, 1.8, 0.6))])
@pytest.mark.parametrize("pace", [0.5, 4])
def test_stairs_are_no_walls(pace, shape):
    stage = Stage()
    for k in range(1, 5):
        stage.add(ep.Box((50, 0.4 * k, 9)), (25 + 0.4 * k, 0, 0))
    walker = stage.person(shape=shape)
    for way in (1, -1):
        walker.character.walk_velocity = (way * pace, 0, 0)
        for _ in range(int(150 / pace)):
            stage.step()
            assert not walker.character.on_wall
            assert walker.character.ground_normal[1] > 0.7


def fastest(stage, steps):
    speeds = []
    for _ in range(steps):
        stage.step()
        speeds.append(np.linalg.norm(stage.world.bodies.linear_velocities, axis=1).max())
    return max(speeds)


@pytest.mark.parametrize("mass", [0.001, 0.3, 5, 100, 3000])
@pytest.mark.parametrize(("pace", "up"), [(1, "y"), (3, "y"), (3, "z"), (8, "askew")])
@pytest.mark.parametrize("shape", [ep.Cylinder(0.05, 0.15), ep.Box((0.3, 0.15, 0.2)), ep.Sphere(0.075)], ids=repr)
def test_a_walk_through_props_throws_none(shape, pace, up, mass):
    stage = Stage(up, floor=False)
    stage.add(sheet(60, 15), (0, 0, 0))
    across = np.random.default_rng(pace).uniform(-0.4, 0.4, 16)
    props = [stage.add(shape, (1 + 0.35 * k, 0.076, z), ep.RigidBody(mass=mass)) for k, z in enumerate(across)]
    walker = stage.person(walk=(pace, 0, 0))
    assert fastest(stage, 30 + 420 // pace) < 3 * pace
    assert min(stage.place(prop)[1] for prop in props) > 0.04
    assert stage.place(walker)[0] > 4


@ANY_GRAVITY
@pytest.mark.parametrize("mass", [0.001, 0.05, 2, 30, 2000])
@pytest.mark.parametrize(("drop", "aside"), [(0, 0), (0, 0.08), (2, 0.03)])
def test_a_box_bears_it_in_peace_and_passes_its_weight_on(drop, aside, mass, up):
    stage = Stage(up)
    box = stage.add(ep.Box((0.2, 0.2, 0.2)), (0, 0.1, 0), ep.RigidBody(mass=mass))
    walker = stage.person(aside, 0.2 + drop)
    for _ in range(120):
        stage.step()
        assert np.linalg.norm(box.velocity.linear) < 0.05
    assert (walker.character.ground, stage.place(walker)) == (box, pytest.approx((aside, 1.1, 0), abs=0.005))
    assert (force_on(box, walker), force_on(box, stage.floor)) == pytest.approx((70 * G, (70 + mass) * G), rel=0.02)


@pytest.mark.parametrize("mass", [0.1, 2, 30, 400])
def test_a_raft_sinks_by_its_weight(mass):
    stage = Stage(floor=False)
    stage.add(ep.Box((50, 10, 50)), (0, -5, 0), ep.Area(fluid_density=1000, linear_damping=2))
    raft, walker = stage.add(ep.Box((2, 0.3, 2)), (0, 0.15, 0), ep.RigidBody(mass)), stage.person(y=0.3)
    stage.step(400)
    assert (walker.character.ground, stage.place(raft)[1]) == (
        raft,
        pytest.approx(0.15 - (mass + 70) / 4000, abs=0.002),
    )


@pytest.mark.parametrize("mass", [0.01, 1, 50])
def test_a_light_scale_pan_reads_its_weight(mass):
    stage = Stage(floor=False)
    pan = stage.add(ep.Box((1, 0.1, 1)), (0, -0.05, 0), ep.RigidBody(mass=mass))
    slider = stage.world.spawn(ep.Joint("slider", pan, axis=(0, 1, 0), limits=(-0.1, 0.1))).joint
    stage.person(0.2)
    assert fastest(stage, 120) < 3
    assert abs(slider.force[1]) == pytest.approx((70 + mass) * G, rel=0.02)


@ANY_UP
@pytest.mark.parametrize(
    ("width", "cells", "size", "rate"), [(20, 1, 1, 60), (6, 12, 1, 240), (1, 1, 1, 60), (9, 9, 0.3, 60)]
)
def test_it_lands_on_a_one_sided_platform_only_if_its_feet_clear_it(width, cells, size, rate, up):
    stage, pace, heights = Stage(up, dt=1 / rate), 0.6 * (width > 1), (1, 1.3, 1.32, 1.54, 1.95, 2.1, 2.25, 2.5, 4)
    mesh, lanes = sheet(width, cells), [(width + 1) * k - 80 for k in range(len(heights))]
    platforms = [stage.add(mesh, (0, 2.2 * size, z)) for z in lanes]
    walkers = [stage.person(0.1, 0, z + 0.05, size=size, walk=(pace, 0, 0), air_acceleration=0) for z in lanes]
    stage.step(2)
    for walker, height in zip(walkers, heights, strict=True):
        walker.character.jump((2 * G * (height + 0.03) * size) ** 0.5)
    stage.step(2 * rate - 2)
    for walker, platform, height, z in zip(walkers, platforms, heights, lanes, strict=True):
        under, level = (platform, 2.2) if height > 2.2 else (stage.floor, 0)
        assert walker.character.ground == under, height
        assert stage.place(walker) == pytest.approx((0.1 + 2 * pace, (0.9 + level) * size, z + 0.05), abs=0.01), height
        assert height > 2.2 or not events_of(stage, walker, platform)


@ANY_UP
@pytest.mark.parametrize("height", [1.54, 2.1, 2.3, 2.5])
def test_the_same_holds_for_a_one_way_platform(height, up):
    stage = Stage(up)
    platform, walker = stage.add(ep.Box((9, 0.2, 9)), (0, 2.1, 0)), stage.person(walk=(1, 0, 0))
    platform.collider.one_way = (0, 1, 0)
    walker.character.jump((2 * G * height) ** 0.5)
    for _ in range(120):
        stage.step()
        assert not (walker.character.on_ceiling or walker.character.on_wall)
    assert stage.place(walker) == pytest.approx((2, 0.9 + 2.2 * (height > 2.2), 0), abs=0.005)


def test_in_flight_it_can_turn_back_halfway_through_such_a_platform():
    stage = Stage()
    stage.add(sheet(9, 9), (0, 2.2, 0))
    walker = stage.person(mode="fly")
    for wish in ((0, 2, 0), (2, 0, 1), (0, -2, 0)):
        walker.character.walk_velocity = wish
        stage.step(54)
    assert walker.transform.position == pytest.approx((1.8, 0.9, 0.9), abs=0.005)


@pytest.mark.parametrize("rate", [60, 240])
@pytest.mark.parametrize("depth", [0.05, 0.5, 0.9])
def test_one_that_is_put_into_a_mesh_still_comes_up(depth, rate):
    stage = Stage(floor=False, dt=1 / rate)
    ground, walker = stage.add(sheet(20, 4), (0, 0, 0)), stage.person(1, -depth, 2)
    stage.step(rate)
    assert (walker.character.ground, stage.place(walker)[1]) == (ground, pytest.approx(0.9, abs=0.005))
