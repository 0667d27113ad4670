"""A body that lies askew between a door and a wall."""

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import CUBE, body, fixed, floor, rotation_of, turn
from tests.support.rigs import face, mover, slide, team_events

UP = (0, 1, 0)
WALLS = {
    "box": lambda size: (ep.Box(np.multiply((1, 4, 20), size)), (0.5 * size, 0, 0)),
    "plane": lambda size: (ep.Plane((-1, 0, 0)), (0, 0, 0)),
    "mesh": lambda size: (
        ep.Mesh(np.multiply([(0, -1, -9), (0, -1, 9), (0, 5, 9), (0, 5, -9)], size), [(0, 1, 2), (0, 2, 3)]),
        (0, 0, 0),
    ),
    "bricks": lambda size: (
        ep.Compound([ep.Child(ep.Box((size, 4 * size, size / 4)), (0, 0, z * size / 4)) for z in range(-20, 21)]),
        (0.5 * size, 0, 0),
    ),
}


def pinched(degrees, length=1, size=1, friction=0.2, pace=1, wall="box", rigid=None, **fields):
    """A crate whose corners touch a door at x = 0 and a wall. Its long side is `degrees` off the wall."""
    world, angle = ep.World(), np.radians(degrees)
    width = size * (np.cos(angle) + length * np.sin(angle))
    floor(world)
    leaf = ep.Box((0.2, 2 * size, 9 * size))
    door = mover(world, leaf, (-0.1, 1.01 * size, 0), slide((5 * size, 0, 0), pace * size), **fields)
    shape, offset = WALLS[wall](size)
    stop = fixed(world, shape, np.add(offset, (width, 0, 0)))
    crate = body(world, ep.Box((size, size, length * size)), (width / 2, size / 2, 0), turn(UP, degrees), rigid=rigid)
    door.collider.friction = stop.collider.friction = crate.collider.friction = friction
    return world, door, crate, width


def skew(crate):
    return abs(rotation_of(crate).as_euler("yxz", degrees=True)[0])


def run(world, door, crate, steps):
    """Whether the door was blocked in each step, and how deep the crate ever was in anything."""
    blocked, deepest = [], 0
    for _ in range(int(steps)):
        world.step()
        blocked.append(door.mover.blocked)
        pose = crate.transform
        nearest = world.clip.closest(crate.collider.shape, pose.position, pose.rotation, ignore=crate)
        deepest = max(deepest, -nearest.distance)
    return blocked, deepest


def assert_straightened(world, door, crate, width, size=1, pace=1):
    blocked, deepest = run(world, door, crate, (width / size - 1) * 60 / pace + 30)
    assert blocked == sorted(blocked)  # it is free, and then blocked for good
    assert blocked[-1]
    assert width - face(door) == pytest.approx(size, abs=size * (0.006 + pace / 60))
    assert deepest < 0.012 * size


@pytest.mark.parametrize("pace", [0.5, 4])
@pytest.mark.parametrize("friction", [0, 0.2, 0.6, 1])
@pytest.mark.parametrize("length", [1, 3])
def test_a_crate_turns_just_if_the_line_between_its_corners_is_outside_the_friction_cone(length, friction, pace):
    limit = np.degrees(np.arctan(length) - np.arctan(friction))
    for degrees in np.arange(2, np.degrees(np.arctan(length)), 4.0):
        world, door, crate, width = pinched(degrees, length, friction=friction, pace=pace)
        if degrees < limit - 5:
            assert_straightened(world, door, crate, width, pace=pace)
        elif degrees > limit:
            blocked, deepest = run(world, door, crate, 130 if degrees < limit + 4 else 5)
            assert all(blocked)
            assert deepest < 1e-3
            assert skew(crate) == pytest.approx(degrees, abs=1e-3)


@pytest.mark.parametrize(
    "case",
    [
        *({"size": size} for size in (0.1, 5)),
        *({"wall": wall} for wall in WALLS),
        *({"rigid": {"mass": mass}} for mass in (0.2, 1e5)),
        {"rigid": {"lock": ["y", "rx", "rz"]}},
    ],
    ids="-".join,
)
def test_it_turns_at_any_size_and_mass_against_any_wall(case):
    assert_straightened(*pinched(25, 2, **case), size=case.get("size", 1))


def test_a_sleeping_crate_turns_and_one_that_is_locked_blocks():
    world, door, crate, width = pinched(25, 2)
    door.mover.close()
    world.step(90)
    assert crate.rigid_body.sleeping
    door.mover.open()
    assert_straightened(world, door, crate, width)
    world, door, crate, _ = pinched(25, 2, rigid={"lock": ["rx", "ry", "rz"]})
    assert all(run(world, door, crate, 30)[0])


@pytest.mark.parametrize("square_first", [True, False])
def test_it_turns_within_a_row(square_first):
    world, door, crate, width = pinched(20, 2)
    if square_first:
        door.transform.position = (-1.1, 1.01, 0)
    else:
        world[3].transform.position = (width + 1.5, 0, 0)
    body(world, ep.Box((1, 1, 6)), (-0.5 if square_first else width + 0.5, 0.5, 0), friction=0.2)
    _, deepest = run(world, door, crate, 90)
    assert skew(crate) < 1.5
    assert door.mover.blocked
    assert deepest < 0.012


def test_it_pushes_a_loose_body_aside_but_not_a_post():
    for add, clearance in ((body, 0.3), (fixed, 0.9)):
        world, door, crate, width = pinched(25, 3)
        add(world, ep.Box((0.3, 0.3, 0.3)), (width - 0.75, 0.15, -1.2), friction=0.2)
        blocked, deepest = run(world, door, crate, 90)
        assert width - face(door) - 1 == pytest.approx(clearance, abs=0.25)
        assert blocked[-1]
        assert deepest < 0.012


@pytest.mark.parametrize("pace", [0.3, 1])
def test_a_hinged_door_turns_a_crate_until_it_lies_flat_on_the_wall(pace):
    world, door, crate, _ = pinched(20, 2, friction=0.3)
    door.collider.shape = ep.Compound([ep.Child(ep.Box((0.2, 2, 9)), (0, 0, -4.5))])
    door.transform.position = (-0.1, 1.01, 6)
    door.mover.motion = ep.Binary(turn=(0, -1, 0), duration=6 / pace, autostart=True)
    _, deepest = run(world, door, crate, 90 / pace)
    assert skew(crate) < 1.5
    assert door.mover.blocked
    assert deepest < 0.012


def test_a_crusher_does_not_crush_what_turns():
    world, *_ = pinched(25, 2, on_blocked="crush")
    world.step(30)
    assert team_events(world) == []


def test_a_turn_leaves_no_trace_if_another_part_is_blocked():
    world, door, crate, width = pinched(25, 2)
    body(world, CUBE, (0.5, 0.5, 3.5))
    fixed(world, CUBE, (1.5, 0.5, 3.5))
    assert all(run(world, door, crate, 30)[0])
    assert skew(crate) == pytest.approx(25, abs=1e-3)
    assert crate.transform.position == pytest.approx((width / 2, 0.5, 0), abs=1e-3)


@pytest.mark.parametrize("friction", [0.05, 1])
def test_the_materials_that_touch_decide(friction):
    world, door, crate, _ = pinched(20, friction=0.6)
    surface = ep.Material("surface", friction=friction)
    crate.collider.shape = ep.Compound([ep.Child(CUBE, material=surface)])
    run(world, door, crate, 40)
    assert skew(crate) == pytest.approx(20 * (friction == 1), abs=1.5)


@pytest.mark.parametrize(
    ("wall", "blocks"),
    [
        ({"one_way": (-1, 0, 0)}, True),
        ({"one_way": (1, 0, 0)}, False),
        ({"shape": ep.Compound([ep.Child(ep.Box((1, 4, 9)), layer=2, mask=0), ep.Child(CUBE, (0, 9, 0))])}, False),
    ],
)
@pytest.mark.parametrize("degrees", [0, 40])
def test_only_what_is_solid_for_the_crate_blocks(wall, blocks, degrees):
    world, door, crate, _ = pinched(degrees, friction=0.6)
    crate.collider.mask = 1
    for name, value in wall.items():
        setattr(world[3].collider, name, value)
    assert run(world, door, crate, 60)[0] == [blocks] * 60
