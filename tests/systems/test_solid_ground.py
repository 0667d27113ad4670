"""What a height field must not lift: ghosts, those in caves, and what its joints hold back."""

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import CUBE, G, body, fixed, height, speed
from tests.support.invariants import check_world

FLAT = np.zeros((17, 17))
PEBBLE = ep.Sphere(0.2)


@ep.component
class Phantom:
    on: bool = True


@ep.system
def let_through(contact: ep.PendingContact, own: Phantom):
    contact.enabled = not own.on


def fall(how, who, start, thickness):
    world, field = ep.World(), ep.Heightfield(FLAT, thickness=thickness)
    fixed(world, field, one_way=(0, -1, 0) if how == "one-way field" else None)
    shape = ep.Compound([ep.Child(CUBE, mask=2)]) if how == "child's mask" else CUBE
    collider = ep.Collider(shape, one_way=(0, 1, 0) if how == "one-way body" else None)
    ghost = world.spawn(ep.Transform((0, start, 0)), collider, ep.RigidBody() if who == "body" else ep.Character())
    if how == "rule":
        world.scheduler.add(let_through)
        ghost.add(Phantom())
    for step in range(150):
        ghost.collider.friction = step / 150
        world.step()
    return height(ghost)


@pytest.mark.parametrize("start", [1, 20])
@pytest.mark.parametrize("who", ["body", "character"])
@pytest.mark.parametrize("how", ["rule", "one-way field", "one-way body", "child's mask"])
def test_what_the_surface_lets_through_falls_on_even_while_it_is_edited(how, who, start):
    end = fall(how, who, start, 3)
    assert end == pytest.approx(fall(how, who, start, 0), abs=1e-6)
    if (how, who) == ("rule", "character"):  # its sweep may meet the floor a step before the rule does
        assert end < -0.5
    else:
        assert end == pytest.approx(start - G * 2.5**2 / 2, abs=0.3)


@pytest.mark.parametrize(("side", "expected"), [(1, 2.5), (-1, 0.5)])
def test_one_way_ground_lifts_only_towards_its_solid_side(side, expected):
    world = ep.World(gravity=(0, 0, 0))
    ground, crate = fixed(world, ep.Heightfield(FLAT), one_way=(0, side, 0)), body(world, CUBE, (0, 0.5, 0))
    ground.collider.set_heights(0, 0, FLAT + 2)
    assert height(crate) == pytest.approx(expected, abs=0.003)


def test_only_the_parts_that_feel_the_ground_are_lifted_out_of_it():
    world = ep.World()
    ground = fixed(world, ep.Heightfield(FLAT))
    buoy = body(world, ep.Compound([ep.Child(CUBE), ep.Child(CUBE, (0, -0.8, 0), mask=2)]), (0, 0.5, 0))
    world.step(5)
    ground.collider.set_heights(0, 0, FLAT + 2)
    assert height(buoy) == pytest.approx(2.5, abs=0.003)


def cave(steps):
    """A character walks in through the side, which takes 40 steps."""
    world = ep.World()
    fixed(world, ep.Heightfield(FLAT, thickness=3), name="ground")
    fixed(world, ep.Box((60, 1, 16)), (0, -3.5, 0))
    walking = ep.Character(walk_velocity=(3, 0, 0))
    world.spawn(ep.Transform((-10, -2.1, 0)), ep.Collider(ep.Capsule(0.3, 1.8)), walking, name="hero")
    world.step(steps)
    return world


EDITS = {
    "nothing": lambda hero, ground: None,
    "crouch": lambda hero, ground: setattr(hero.character, "crouch", True),
    "material": lambda hero, ground: setattr(hero.collider, "material", "boots"),
    "shape": lambda hero, ground: setattr(hero.collider, "shape", ep.Capsule(0.25, 1.8)),
    "friction": lambda hero, ground: setattr(ground.collider, "friction", 0.5),
    "heights": lambda hero, ground: ground.collider.set_heights(0, 0, FLAT + 0.1),
    "hole": lambda hero, ground: ground.collider.set_holes(0, 6, True),
}


@pytest.mark.parametrize("steps", [39, 40, 41, 42, 90])
@pytest.mark.parametrize("edit", EDITS)
def test_edits_and_saving_leave_a_character_in_its_cave(edit, steps, tmp_path):
    world = cave(steps)
    EDITS[edit](world["hero"], world["ground"])
    world.save_scene(tmp_path / "cave.json")
    for each in (ep.load_scene(tmp_path / "cave.json"), ep.World.from_snapshot(world.snapshot()), world):
        each.step(5)
        assert height(each["hero"]) < -2


@pytest.mark.parametrize(("jump", "expected"), [(0, -2.1), (0.5, -2.1), (2, 0.9)])
def test_a_teleport_within_a_cave_lifts_but_a_nudge_does_not(jump, expected, tmp_path):
    world = cave(90)
    world["hero"].transform.position = world["hero"].transform.position + np.array((jump, 0, 0))
    world.save_scene(tmp_path / "cave.json")
    for each in (world, ep.load_scene(tmp_path / "cave.json")):
        each.step(5)
        assert height(each["hero"]) == pytest.approx(expected, abs=0.01)


def test_a_character_that_was_parked_in_a_cave_comes_back_there():
    world = cave(90)
    for enabled in (False, True):
        world["hero"].enabled = enabled
        world.step(5)
    assert height(world["hero"]) == pytest.approx(-2.1, abs=0.01)


@pytest.mark.parametrize("stepped", [0, 30])
@pytest.mark.parametrize("to", ["world", "static", "kinematic"])
@pytest.mark.parametrize("rise", [1, 3])
def test_a_tethered_chain_is_left_in_the_ground_and_not_thrown(rise, to, stepped):
    world = ep.World()
    ground = fixed(world, ep.Heightfield(FLAT))
    post = None if to == "world" else fixed(world, PEBBLE, (0, 0.2, 0))
    if to == "kinematic":
        post.add(ep.RigidBody(kinematic=True))
    first, second = (body(world, PEBBLE, (x, 0.2, 0)) for x in (0.8, 1.4))
    world.spawn(ep.Joint("distance", first, post, anchor=(0.8, 0.2, 0), anchor_b=(0, 0.2, 0), limits=(0, 1)))
    world.spawn(ep.Joint("ball", first, second, anchor=(1.1, 0.2, 0)))
    world.step(stepped)
    ground.collider.set_heights(0, 0, FLAT + rise)
    assert (height(first), height(second)) == pytest.approx((0.2, 0.2), abs=0.003)
    for _ in range(120):
        world.step()
        assert speed(first) ** 2 + speed(second) ** 2 < 2 * G * (1 + 1.6)  # all that falling can give them


@pytest.mark.parametrize(
    ("joint", "expected"),
    [
        ({"type": "distance", "anchor_b": (1, 0.2, 0), "limits": (0, 2.3)}, 2.2),
        ({"type": "distance", "anchor_b": (1, 0.2, 0), "limits": (0, 2.2)}, 0.2),
        ({"type": "slider", "axis": (0, 1, 0)}, 2.2),
        ({"type": "slider", "axis": (0, 1, 0), "limits": (-1, 1)}, 0.2),
        ({"type": "slider", "axis": (1, 0, 0)}, 0.2),
        ({"type": "hinge", "axis": (0, 1, 0)}, 0.2),
    ],
)
def test_a_joint_to_the_world_allows_the_lift_that_it_has_room_for(joint, expected):
    world = ep.World()
    ground, ball = fixed(world, ep.Heightfield(FLAT)), body(world, PEBBLE, (0, 0.2, 0))
    world.spawn(ep.Joint(a=ball, anchor=(0, 0.2, 0), **joint))
    world.step(30)
    ground.collider.set_heights(0, 0, FLAT + 2)
    assert height(ball) == pytest.approx(expected, abs=0.003)
    world.step(3)
    assert speed(ball) < 4 * G / 60


def test_what_hangs_from_a_bound_part_goes_up_with_its_carrier():
    world = ep.World()
    ground, cart = fixed(world, ep.Heightfield(FLAT)), body(world, CUBE, (0, 0.5, 0))
    mast = world.spawn(ep.Transform((0, 6, 0)), ep.Collider(PEBBLE), ep.Team(parent=cart))
    lamp = body(world, PEBBLE, (0, 5, 0))
    world.spawn(ep.Joint("ball", lamp, mast, anchor=(0, 6, 0)))
    world.step(30)
    ground.collider.set_heights(0, 0, FLAT + 2)
    assert (height(cart), height(lamp)) == pytest.approx((2.5, 7), abs=0.01)


def test_ground_that_grows_meets_what_was_beyond_its_bounds():
    world = ep.World(gravity=(0, 0, 0))
    ground = fixed(world, ep.Heightfield(FLAT))
    near, far = (body(world, PEBBLE, (x, 3, 0)) for x in (0, 6))
    world.step(60)
    ground.collider.set_heights(6, 6, np.full((5, 5), 2.79))
    ground.collider.set_heights(0, 0, 9)
    world.step()
    near.velocity.linear = far.velocity.linear = (0, -2, 0)
    world.step(120)
    assert (height(near), height(far)) == pytest.approx((2.99, 0.2), abs=0.005)
    check_world(world)
