"""A compound acts as its parts do, whether or not it has so many that it gets a BVH."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import BALL, CUBE, SOLIDS, body, fixed, floor, height, rotation_of, turn
from tests.support.invariants import check_world

COUNTS = pytest.mark.parametrize("count", [2, 31, 32, 33, 34, 64, 65, 400])
_PLACE = np.array([1.0, 2.0, 3.0])
_CONVEX = list(SOLIDS.values())[:6]


def cloud(count):
    """One world with a turned compound, and one with a body in the place of each part."""
    rng, side = np.random.default_rng(count), count ** (1 / 3)
    children = [ep.Child(_CONVEX[i % 6], rng.uniform(-side, side, 3), rng.normal(size=4)) for i in range(count)]
    whole, apart = ep.World(), ep.World()
    entity = fixed(whole, ep.Compound(children), _PLACE, turn((1, 2, 3), 50))
    for child in children:
        rotation = rotation_of(entity) * Rotation.from_quat(child.rotation)
        fixed(apart, child.shape, rotation_of(entity).apply(np.array(child.position)) + _PLACE, rotation.as_quat())
    return whole, apart, lambda: rng.uniform(-side - 1, side + 1, 3) + _PLACE


def slab(side, rows=None):
    return ep.Compound([ep.Child(CUBE, (i % side, 0, i // side)) for i in range(side * (rows or side))])


@COUNTS
def test_rays_sweeps_and_contacts_find_the_parts_that_separate_bodies_would_be(count):
    whole, apart, somewhere = cloud(count)
    hits = 0
    for _ in range(150):
        start, end = somewhere(), somewhere()
        ours, theirs = whole.raycast(start, end - start), apart.raycast(start, end - start)
        assert (ours and ours.part + 1) == (theirs and theirs.entity.id)
        assert (ours and ours.distance) == pytest.approx(theirs and theirs.distance, abs=1e-9)
        touched = {each.part + 1 for each in whole.clip.contacts(BALL, start)}
        assert touched == {each.entity.id for each in apart.clip.contacts(BALL, start)}
        if not touched:
            fraction = apart.clip.translation(BALL, start, end).fraction
            assert whole.clip.translation(BALL, start, end).fraction == pytest.approx(fraction, abs=1e-3)
        hits += ours is not None
    assert hits > 3


@COUNTS
def test_of_parts_on_one_spot_a_ray_names_the_first(count):
    world = ep.World()
    fixed(world, ep.Compound([ep.Child(CUBE, (i % 2 * 3, 0, 0)) for i in range(count)]))
    assert [world.raycast((x, 5, 0), (0, -1, 0)).part for x in (0, 3)] == [0, 1]


@pytest.mark.parametrize("side", [2, 5, 6, 12])
@pytest.mark.parametrize("degrees", [0, 30])
def test_a_slab_rests_on_a_slab_and_bears_a_ball(side, degrees):
    world = ep.World()
    fixed(world, slab(side + 2), (-1, 0, -1), turn((0, 1, 0), degrees))
    top = body(world, slab(side), (0.3, 1.2, 0.3), turn((0, 1, 0), degrees))
    ball = body(world, BALL, (1, 2.5, 0.3))
    world.step(120)
    check_world(world)
    assert (height(top), height(ball)) == pytest.approx((1, 2), abs=0.01)


@pytest.mark.parametrize("rows", [4, 5, 6, 9])
@pytest.mark.parametrize("ground", ["compound", "boxes", "meshes"])
def test_a_slab_slides_over_seams_without_tripping(rows, ground):
    world = ep.World(sleep=False)
    if ground == "compound":
        fixed(world, slab(24, 12), (-2, 0, -1), friction=0)
    for x in range(-2, 22, 2) if ground != "compound" else ():
        tile = ep.Box((2, 1, 30)) if ground == "boxes" else ep.Heightfield(np.full((2, 2), 0.5), (2, 30))
        fixed(world, tile, (x, 0, 0), friction=0)
    sledge = body(world, slab(6, rows), (0.25, 1, 0.25), friction=0)
    world.step(20)
    sledge.velocity.linear = (4, 0, 0)
    world.step(120)
    assert sledge.velocity.linear == pytest.approx((4, 0, 0), abs=0.02)


@pytest.mark.parametrize("side", [5, 6, 20])
def test_one_part_of_a_slab_enters_an_area_and_another_crosses_one(side):
    world = ep.World(gravity=(0, 0, 0))
    far = side - 1
    fixed(world, CUBE, (far, 3.5, far), name="entered").add(ep.Area())
    fixed(world, ep.Box((1, 0.1, 1)), (0, 1.5, far), name="crossed").add(ep.Area())
    fixed(world, CUBE, (far + 1.1, 3, 0), name="missed").add(ep.Area())
    body(world, slab(side), linear=(0, 180, 0))
    world.step()
    seen = sorted((event.a.name, event.kind.value) for event in world.events)
    assert seen == [("crossed", "area_enter"), ("crossed", "area_exit"), ("entered", "area_enter")]


@pytest.mark.parametrize("side", [5, 6, 20])
def test_a_slab_that_moves_is_blocked_by_a_crate_under_its_far_corner(side):
    world = ep.World()
    floor(world)
    crate = body(world, CUBE, (side - 1, 0.5, side - 1))
    press = world.spawn(ep.Transform((0, 2, 0)), ep.Collider(slab(side)), ep.Mover(ep.Constant(linear=(0, -1, 0))))
    world.step(90)
    assert press.mover.blocked
    assert (height(press), height(crate)) == pytest.approx((1.5, 0.5), abs=0.04)
