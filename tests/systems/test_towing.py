"""Joints on a character who walks."""

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import G, body, fixed, height
from tests.systems.test_characters import block, feet, level, person, ramp

HAND = np.array((0.2, 0.3, 0.5))


def armed(world, mass=3, **fields):
    walker = person(world, **fields)
    tool = body(world, ep.Box((0.5, 0.1, 0.1)), walker.transform.position + HAND, rigid={"mass": mass})
    world.spawn(ep.Joint("fixed", walker, tool))
    return walker, tool


def gap(walker, tool):
    return np.linalg.norm(tool.transform.position - walker.transform.position - HAND)


@pytest.mark.parametrize("rate", [30, 60, 240])
@pytest.mark.parametrize("mass", [0.01, 3, 20])
def test_a_welded_tool_keeps_its_place_and_has_the_velocity(mass, rate):
    world = level(dt=1 / rate)
    walker, tool = armed(world, mass)
    for wish in ((5, 0, 0), (-5, 0, 0), (0, 0, 3), (0, 0, 0)):
        walker.character.walk_velocity = wish
        for _ in range(rate):
            world.step()
            assert gap(walker, tool) < 0.01
        assert walker.velocity.linear == pytest.approx(wish, abs=0.01)
        assert tool.velocity.linear == pytest.approx(wish, abs=0.01)


@pytest.mark.parametrize("ground", ["stairs", "ramp", "jumps", "wall"])
def test_it_does_so_on_any_ground_and_the_walk_is_much_the_same(ground):
    ends = []
    for has_tool in (False, True):
        world = level()
        for k in range(5 if ground == "stairs" else 0):
            block(world, 0.3 + 0.3 * k, 0.2 * (k + 1))
        if ground == "ramp":
            ramp(world, 25)
        if ground == "wall":
            fixed(world, ep.Box((40, 4, 1)), (0, 2, -1.5))
        walker, tool = armed(world, x=-1) if has_tool else (person(world, x=-1), None)
        for pace in (4, -4):
            walker.character.walk_velocity = (pace, 0, -2 * (ground == "wall"))
            for _ in range(60):
                if ground == "jumps":
                    walker.character.jump(4)
                world.step()
                assert not tool or gap(walker, tool) < 0.01
                assert walker.character.grounded or ground == "jumps"
            ends.append(walker.transform.position * (1, ground != "jumps", 1))  # a load takes a little off each jump
    assert np.array(ends[2:]) == pytest.approx(np.array(ends[:2]), abs=0.15)


def test_a_tool_does_not_go_through_a_wall():
    world = level()
    fixed(world, ep.Box((0.1, 4, 10)), (3.05, 2, 0))
    walker, tool = armed(world, walk=(5, 0, 0))
    world.step(120)
    assert tool.transform.position[0] == pytest.approx(2.75, abs=0.01)
    assert gap(walker, tool) < 0.01


def test_a_tether_holds_against_its_strength_and_does_not_throw_it_back():
    world = level()
    walker = person(world, walk=(5, 0, 0), push_force=800)
    rope = world.spawn(ep.Joint("distance", walker, anchor=(0, 0.9, 0), limits=(0, 2))).joint
    world.step(120)
    assert (walker.transform.position[0], -rope.force[0]) == pytest.approx((2, 800), rel=0.01)
    walker.character.walk_velocity = (0, 0, 0)
    world.step(60)
    assert (walker.transform.position[0], feet(walker)) == pytest.approx((2, 0), abs=0.02)


@pytest.mark.parametrize(("mass", "follows"), [(50, True), (500, False)])
def test_it_drags_only_what_it_is_strong_enough_for(mass, follows):
    world = level()
    walker = person(world, walk=(2, 0, 0))
    crate = body(world, ep.Box((2, 1, 2)), (-3, 0.5, 0), rigid={"mass": mass})
    world.spawn(ep.Joint("distance", walker, crate, anchor=(0, 0.5, 0), limits=(0, 3)))
    world.step(180)
    assert (0.6 * mass * G < walker.character.push_force) == follows
    slowing = 0.6 * mass * G / walker.character.mass * world.settings.dt  # it makes that up at the start of each step
    assert crate.velocity.linear[0] == pytest.approx((2 - slowing) * follows, abs=0.005)
    assert walker.transform.position[0] - crate.transform.position[0] == pytest.approx(3, abs=0.01)


def test_a_lantern_swings_as_it_sets_off_and_goes_on_alike_once_stored(tmp_path):
    world = level()
    walker = person(world, walk=(2, 0, 0))
    lantern = body(world, ep.Sphere(0.1), (0, 0.7, 0.6), rigid={"mass": 0.1})
    world.spawn(ep.Joint("distance", walker, lantern, anchor=(0, 1.7, 0.6)))
    world.step()
    world.save_scene(tmp_path / "saved.json")
    restored, loaded, heights = ep.World.from_snapshot(world.snapshot()), ep.load_scene(tmp_path / "saved.json"), []
    for _ in range(60):
        for each in (world, restored, loaded):
            each.step()
        heights.append(height(lantern))
    assert max(heights) - 0.7 == pytest.approx(2**2 / (2 * G), rel=0.05)
    assert restored.state_hash() == world.state_hash()
    assert loaded.bodies.positions == pytest.approx(world.bodies.positions, abs=2e-3)


@pytest.mark.parametrize("pace", [0.2, 3])
def test_a_winch_lifts_it_off_the_ground_and_sets_it_down(pace):
    world = level()
    walker = person(world)
    winch = world.spawn(ep.Joint("distance", walker, anchor=(0, 4.9, 0), motor=ep.Motor(pace, 3, 5000))).joint
    for step in range(1, 330):
        world.step()
        assert pace > 1 or feet(walker) == pytest.approx(min(pace * step / 60, 1), abs=0.02)
    assert feet(walker) == pytest.approx(1, abs=0.01) and not walker.character.grounded
    winch.motor = None
    winch.limits = (0, 9)
    world.step(60)
    assert walker.character.grounded
