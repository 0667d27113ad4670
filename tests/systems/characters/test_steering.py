"""Acceleration, gravity, jumps, flight and locks."""

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import CUBE, G
from tests.support.stages import ANY_GRAVITY, ANY_UP, Stage


def apex(stage, walker, steps):
    heights = []
    for _ in range(steps):
        stage.step()
        heights.append(stage.place(walker)[1])
    return max(heights)


@ANY_UP
@pytest.mark.parametrize(("rate", "acceleration"), [(30, 4), (60, 20), (240, 10)])
def test_it_gains_and_loses_speed_at_its_acceleration(rate, acceleration, up):
    stage = Stage(up, dt=1 / rate)
    walker = stage.person(walk=(3, 0, 4), acceleration=acceleration)
    for speeds in (lambda gained: min(gained, 5), lambda gained: max(5 - gained, 0)):
        for step in range(1, int(1.5 * rate)):
            stage.step()
            wanted = np.multiply((0.6, 0, 0.8), speeds(acceleration * step / rate))
            assert stage.velocity(walker) == pytest.approx(wanted, abs=1e-3)
        walker.character.walk_velocity = (0, 0, 0)


@ANY_UP
@pytest.mark.parametrize("control", [0, 3, None])
def test_a_jump_keeps_its_run_up_and_is_steered_at_its_air_acceleration(control, up):
    stage = Stage(up)
    walker = stage.person(walk=(4, 0, 0), acceleration=50, air_acceleration=control)
    stage.step(20)
    walker.character.jump(5)
    walker.character.walk_velocity = stage.out(-4, 0, 0)
    stage.step(30)
    assert stage.velocity(walker) == pytest.approx((-4 if control is None else 4 - control / 2, 5 - G / 2, 0), abs=0.01)
    stage.step(60)
    assert stage.velocity(walker) == pytest.approx((-4, 0, 0), abs=0.01)


def test_a_wall_takes_the_speed_that_it_had_built_up():
    stage = Stage()
    stage.wall(3)
    walker = stage.person(walk=(5, 0, 0), acceleration=10)
    stage.step(120)
    walker.character.walk_velocity = (-5, 0, 0)
    stage.step(6)
    assert walker.velocity.linear == pytest.approx((-1, 0, 0), abs=1e-3)


def test_a_launch_is_steered_like_any_other_speed_and_a_time_group_slows_that():
    stage = Stage(time_groups={"slow": 0.5})
    walker = stage.person(y=50, walk=(6, 0, 0), air_acceleration=10, time_group="slow")
    stage.step()
    walker.velocity.linear = (-3.5, 3.5, 0)
    stage.step(60)
    assert walker.velocity.linear == pytest.approx(((-7 + 5) / 2, (7 - G / 2) / 2, 0), abs=0.01)


@ANY_UP
@pytest.mark.parametrize("scale", [0.4, 3])
def test_gravity_scale_sets_the_height_of_a_jump_and_its_weight(scale, up):
    stage = Stage(up)
    walker = stage.person(gravity_scale=scale)
    walker.character.jump(4)
    assert apex(stage, walker, 140) - 0.9 == pytest.approx(16 / (2 * G * scale), abs=0.015)
    assert sum(contact.force for contact in walker.contacts) == pytest.approx(70 * G * scale, rel=0.01)


def test_it_rises_with_a_negative_gravity_scale():
    stage = Stage()
    walker = stage.person()
    stage.step(5)
    walker.character.gravity_scale = -0.5
    stage.step(60)
    assert (walker.character.grounded, walker.velocity.linear[1]) == (False, pytest.approx(G / 2, abs=0.01))


@ANY_UP
@pytest.mark.parametrize("wait", [0, 10, 45])
def test_a_jump_in_the_air_replaces_its_rise_or_fall(wait, up):
    stage = Stage(up)
    walker = stage.person(walk=(2, 0, 0))
    walker.character.jump(5)
    stage.step(wait)
    start = stage.place(walker)[1]
    walker.character.jump(3, in_air=True)
    assert apex(stage, walker, 40) - start == pytest.approx(9 / (2 * G), abs=0.015)
    assert stage.velocity(walker)[0] == pytest.approx(2, abs=1e-3)


@ANY_UP
@pytest.mark.parametrize("wish", [1, 6, 12])
@pytest.mark.parametrize("airborne", [False, True])
def test_a_velocity_that_is_assigned_at_a_wall_acts_as_in_the_open(airborne, wish, up):
    for wall in (0.31, 90):
        stage = Stage(up)
        stage.wall(wall)
        walker = stage.person(y=10 * airborne, walk=(wish, 0, 0))
        stage.step(10)
        assert walker.character.on_wall == (wall < 1)
        walker.velocity.linear = stage.out(-7, 7, 0)
        start = stage.place(walker)
        stage.step(6)
        assert stage.velocity(walker) == pytest.approx((-7, 7 - G / 10, 0), abs=0.01)
        assert (stage.place(walker) - start)[0] == pytest.approx(-0.7, abs=0.01)
        assert not walker.character.on_wall


def test_a_lift_that_is_assigned_at_a_wall_leaves_its_wish_to_take_it_over_the_top():
    stage = Stage()
    stage.add(ep.Box((20, 1, 4)), (10.31, 0.5, 0))
    walker = stage.person(walk=(3, 0, 0))
    stage.step(10)
    walker.velocity.linear = np.add(walker.velocity.linear, (0, 6, 0))
    stage.step(55)
    assert walker.transform.position[0] > 1.5


@ANY_UP
def test_in_flight_it_hangs_still_obeys_the_whole_wish_and_leaps_on_when_that_ends(up):
    stage = Stage(up)
    walker = stage.person(y=20)
    stage.step(30)
    walker.character.mode, start = "fly", stage.place(walker)
    stage.step(60)
    assert stage.place(walker) == pytest.approx(start, abs=1e-9)
    walker.character.walk_velocity = stage.out(1, 3, -2)
    stage.step(60)
    assert stage.place(walker) - start == pytest.approx((1, 3, -2), abs=1e-6)
    walker.character.mode = "walk"
    stage.step(6)
    assert stage.velocity(walker) == pytest.approx((1, 3 - G / 10, -2), abs=0.01)


def test_in_flight_its_acceleration_brakes_a_fall():
    stage = Stage()
    walker = stage.person(y=50, acceleration=G / 2)
    stage.step(60)
    walker.character.mode = "fly"
    stage.step(60)
    assert walker.velocity.linear == pytest.approx((0, -G / 2, 0), abs=0.01)


@ANY_UP
def test_in_flight_it_slides_along_walls_ceilings_and_their_creases(up):
    stage = Stage(up)
    stage.wall(1)
    stage.add(ep.Box((100, 1, 100)), (0, 3.5, 0))
    walker = stage.person(walk=(2, 2, 1), mode="fly")
    stage.step(120)
    assert stage.place(walker) == pytest.approx((0.7, 2.1, 2), abs=0.005)
    assert (walker.character.on_wall, walker.character.on_ceiling, walker.character.grounded) == (True, True, False)
    walker.character.walk_velocity = stage.out(-2, -3, 0)
    stage.step(60)
    assert stage.place(walker) == pytest.approx((-1.3, 0.9, 2), abs=0.005)
    assert (walker.character.on_wall, walker.character.on_ceiling, walker.character.grounded) == (False, False, True)


@ANY_UP
def test_a_ladder_is_two_lines(up):
    stage = Stage(up)
    roof = stage.add(ep.Box((20, 4, 4)), (12, 2, 0))
    ladder = stage.add(ep.Box((0.2, 4, 1)), (1.9, 2, 0), ep.Area())
    walker = stage.person(walk=(2, 2, 0))
    for _ in range(240):
        walker.character.mode = "fly" if walker in ladder.area.occupants else "walk"
        stage.step()
    assert walker.character.ground == roof


@ANY_GRAVITY
def test_a_swimmer_neither_sinks_nor_floats_and_goes_with_the_current(up):
    stage = Stage(up)
    pool = stage.add(ep.Box((50, 6, 50)), (0, 3, 0), ep.Area(fluid_density=1000, fluid_velocity=(0, 0, 1)))
    walker = stage.person(y=2, mode="fly", shape=ep.Cylinder(0.3, 1.8))
    stage.step(60)
    assert (*stage.place(walker), walker.character.submersion) == pytest.approx((0, 2.9, 1, 1), abs=1e-5)
    walker.character.walk_velocity = stage.out(0, 1.5, 0)
    for _ in range(180):
        stage.step()
        assert walker.character.submersion == pytest.approx(
            np.clip((6.9 - stage.place(walker)[1]) / 1.8, 0, 1), abs=0.01
        )
    walker.transform.position = stage.out(0, 2, 0)
    stage.step()
    assert walker.character.submersion == pytest.approx(1)
    stage.world.despawn(pool)
    stage.step()
    assert walker.character.submersion == 0


@pytest.mark.parametrize("mode", ["walk", "fly"])
@pytest.mark.parametrize("holder", ["character", "rigid_body"])
def test_a_lock_keeps_it_in_its_plane_whatever_it_meets(holder, mode):
    stage = Stage()
    world, lock = stage.world, {"lock": ["z"]}
    world.spawn(ep.Transform((1, 0, 0), {"euler_degrees": [20, 0, 0]}), ep.Collider(ep.Box((1, 0.3, 2))))
    world.spawn(ep.Transform((3, -0.45, 0)), ep.Collider(CUBE, surface_velocity=(0, 0, 3)))
    world.spawn(ep.Transform((7, 1, 0.2), {"euler_degrees": [0, 45, 0]}), ep.Collider(ep.Box((1, 4, 6))))
    world.spawn(ep.Transform((2, 1.2, 3)), ep.Velocity((0, 1, -8)), ep.Collider(ep.Sphere(0.3)), ep.RigidBody(mass=40))
    others, fields = ([ep.RigidBody(**lock)], {}) if holder == "rigid_body" else ([], lock)
    walker = stage.person(-1, 0, 0, *others, walk=(3, 0, 2), mode=mode, **fields)
    for _ in range(240):
        stage.step()
        assert walker.transform.position[2] == walker.velocity.linear[2] == 0
    assert walker.transform.position[0] == pytest.approx(6.8 - 0.8 * 2**0.5, abs=0.3)
    assert walker.character.on_wall


def test_locked_along_its_up_it_neither_falls_nor_climbs():
    stage = Stage()
    stage.add(ep.Box((9, 0.2, 9)), (8, 0.1, 0), tilt=10)
    low, high = (stage.person(y=y, z=z, walk=(2, 0, 0), lock=["y"]) for y, z in ((0, 0), (9, 20)))
    low.character.jump(3)
    stage.step(300)
    assert high.transform.position == pytest.approx((10, 9.9, 20))
    assert low.transform.position[1] == 0.9
    assert low.transform.position[0] < 7.5


def test_a_rigid_bodys_gravity_scale_acts_too():
    stage = Stage()
    scales = [(0, 1, 0.5), (9, 1, 0), (20, 3, 0.25)]
    walkers = [stage.person(x, 50, 0, ep.RigidBody(gravity_scale=its), gravity_scale=own) for x, own, its in scales]
    stage.step(60)
    assert [walker.velocity.linear[1] for walker in walkers] == pytest.approx([-G / 2, 0, -0.75 * G], abs=1e-3)


@pytest.mark.parametrize(("lock", "turned"), [((), 1), (("ry",), 0)])
def test_a_lock_on_its_turn_keeps_its_heading_on_a_turntable(lock, turned):
    stage = Stage(floor=False)
    stage.add(ep.Cylinder(4, 0.2), (0, -0.1, 0), ep.Mover(ep.Constant((0, 0, 0), (0, 1, 0))))
    walker = stage.person(2, lock=lock)
    stage.step(60)
    assert 2 * np.arcsin(walker.transform.rotation[1]) == pytest.approx(turned, abs=1e-3)


@pytest.mark.parametrize("wish", [(0, 3, 0), (3, -2, 1)])
def test_a_welded_tool_flies_along(wish):
    stage = Stage()
    walker = stage.person(y=9, mode="fly", acceleration=20, walk=wish)
    tool = stage.add(ep.Box((0.5, 0.1, 0.1)), (0.2, 10, 0.5), ep.RigidBody(mass=3))
    stage.world.spawn(ep.Joint("fixed", walker, tool))
    for _ in range(90):
        stage.step()
        assert tool.transform.position - walker.transform.position == pytest.approx((0.2, 0.1, 0.5), abs=0.01)
    assert walker.velocity.linear == pytest.approx(wish, abs=0.02)
