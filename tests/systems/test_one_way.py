"""Colliders that are solid from one side."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import BALL, CUBE, SOLIDS, G, body, fixed, height, turn, weightless

UP = (0, 1, 0)
SHEET = ep.Mesh([(x, 0, z) for x in (-9, 9) for z in (-9, 9)], [(0, 1, 2), (2, 1, 3), (2, 1, 0), (3, 1, 2)])
TILES = ep.Compound([ep.Child(ep.Box((9, 0.2, 9)), (x, -0.1, z)) for x in (-4.5, 4.5) for z in (-4.5, 4.5)])
PLATFORMS = {
    "thin": (ep.Box((18, 0.02, 18)), -0.01),
    "thick": (ep.Box((18, 1, 18)), -0.5),
    "two-sided mesh": (SHEET, 0),
    "tiles": (TILES, 0),
}
platforms = pytest.mark.parametrize("platform", PLATFORMS.values(), ids=PLATFORMS)


def with_platform(platform, world=None):
    """Its top is at y = 0."""
    world = world or ep.World()
    return world, fixed(world, platform[0], (0, platform[1], 0), one_way=UP)


@platforms
@pytest.mark.parametrize("shape", SOLIDS.values(), ids=SOLIDS)
def test_what_is_thrown_up_through_it_lands_on_it(platform, shape):
    world, _ = with_platform(platform)
    thing = body(world, shape, (0.2, -3, 0.1), linear=(0, 10, 0))
    world.step(60)
    assert world.events == []
    assert thing.velocity.linear == pytest.approx((0, 10 - G, 0), abs=1e-3)
    world.step(120)
    assert thing.clip_bounds.max[1] > 0.2 < height(thing) + 0.1 and thing.contacts


@platforms
@pytest.mark.parametrize("peak", [-0.6, -0.2, 0.1, 0.3, 0.44, 0.52, 1])
def test_only_what_clears_it_lands(platform, peak):
    world, _ = with_platform(platform)
    crate = body(world, CUBE, (0, -3, 0), linear=(0, np.sqrt(2 * G * (3 + peak)) + G / 480, 0))
    world.step(150)
    assert height(crate) == pytest.approx(0.5, abs=0.005) if peak > 0.5 else height(crate) < -3


@platforms
@pytest.mark.parametrize("speed", [1, 30, 400])
def test_any_speed(platform, speed):
    world, _ = with_platform(platform, weightless())
    pellet = ep.Sphere(0.05)
    falling, rising = (
        body(world, pellet, (x, y, 1), linear=(0, -speed * y / 1.3, 0)) for x, y in ((1, 1.3), (2, -1.3))
    )
    sideways = body(world, pellet, (-9.5, -0.04, 3), linear=(speed, 0, 0))
    world.step(100)
    assert height(falling) == pytest.approx(0.05, abs=0.005)
    assert rising.velocity.linear == pytest.approx((0, speed, 0))
    assert sideways.velocity.linear == pytest.approx((speed, 0, 0))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("size", [0.5, 5])
def test_its_side_turns_with_it_whichever_body_is_larger(seed, size):
    rotation = Rotation.random(random_state=seed)
    way, world = rotation.apply((0, 0, 1)), weightless()
    fixed(world, ep.Box((size, size, 0.1)), rotation=rotation.as_quat(), one_way=(0, 0, 2))
    ball = body(world, ep.Sphere(1), -2 * way, linear=4 * way)
    world.step(60)
    assert ball.transform.position == pytest.approx(2 * way, abs=1e-3)
    ball.velocity.linear = -4 * way
    world.step(60)
    assert ball.transform.position == pytest.approx(1.05 * way, abs=0.01)


def test_a_heavy_landing_does_not_press_through():
    world, _ = with_platform(PLATFORMS["thin"])
    light = body(world, CUBE, (0, 0.5, 0), rigid={"mass": 1})
    body(world, CUBE, (0, 1.7, 0), rigid={"mass": 1000})
    world.step(120)
    assert height(light) == pytest.approx(0.5, abs=0.005)


def test_a_body_drops_through_when_its_mask_lets_go_for_a_moment():
    world, _ = with_platform(PLATFORMS["thin"])
    crate = body(world, CUBE, (0, 0.5, 0))
    world.step(60)
    crate.collider.mask = 0
    world.step(8)
    crate.collider.mask = ep.ALL
    world.step(60)
    assert height(crate) < -3


def test_it_is_live():
    world = ep.World()
    platform = fixed(world, ep.Box((4, 0.2, 4)), (0, -0.1, 0))
    crate = body(world, CUBE, (0, 0.5, 0))
    world.step(60)
    platform.collider.one_way = UP
    world.step(60)
    assert height(crate) == pytest.approx(0.5, abs=0.005)
    platform.transform.rotation = turn((1, 0, 0), 180)
    world.step(60)
    assert height(crate) < -3


@platforms
def test_rays_and_sweeps_meet_only_the_solid_side(platform):
    world, entity = with_platform(platform)
    for _ in range(2):
        assert world.raycast((1, 3, 2), (0, -1, 0)).distance == pytest.approx(3)
        assert world.raycast((1, -3, 2), (0, 1, 0)) is None
        assert world.raycast((-20, -0.005, 2), (1, 0, 0)) is None
        assert world.clip.translation(BALL, (1, 3, 2), (1, -3, 2)).position[1] == pytest.approx(0.5, abs=1e-3)
        assert world.clip.translation(BALL, (1, 0.499, 2), (1, -3, 2)).entity == entity
        for start, end in ((-3, 3), (0.3, -3), (-0.3, 3)):
            assert world.clip.translation(BALL, (1, start, 2), (1, end, 2)).fraction == 1
        assert world.clip.overlaps(BALL, (1, -0.3, 2)) == [entity]


def test_a_ray_goes_on_to_another_part():
    world = ep.World()
    fixed(world, ep.Compound([ep.Child(CUBE), ep.Child(ep.Box((9, 1, 1)), (3, -2, 0))]), one_way=UP)
    hit = world.raycast((-1.5, 0.5, 0), (2, -1, 0))
    assert (hit.part, *hit.point) == pytest.approx((1, 2.5, -1.5, 0))


def hero_at(world, position, **fields):
    return world.spawn(ep.Transform(position), ep.Collider(ep.Capsule(0.3, 1.8)), ep.Character(**fields))


@platforms
@pytest.mark.parametrize("jump", [0.5, 1.54, 1.95, 2.1, 2.25, 2.5, 6])
def test_a_character_lands_on_it_only_if_its_feet_clear_it(platform, jump):
    world, top = with_platform(platform)
    ground = fixed(world, ep.Plane(), (0, -2.2, 0))
    hero, highest = hero_at(world, (1, -1.3, 2), walk_velocity=(0.5, 0, 0)), -9
    world.step(5)
    hero.character.jump(np.sqrt(2 * G * jump) + G / 480)
    for _ in range(150):
        world.step()
        highest = max(highest, height(hero))
    assert highest == pytest.approx(jump - 1.3, abs=0.02)
    assert hero.character.ground == (top if jump > 2.2 else ground)
    assert hero.transform.position[0] == pytest.approx(1 + 0.5 * world.time, abs=0.02)


@pytest.mark.parametrize("level", [0.2, 0.5, 1.2, 1.75])
def test_a_character_walks_through_its_edge(level):
    world = ep.World()
    fixed(world, ep.Plane())
    fixed(world, ep.Box((2, 0.1, 4)), (2, level - 0.05, 0), one_way=UP)
    hero = hero_at(world, (0, 0.9, 0), walk_velocity=(3, 0, 0))
    world.step(100)
    assert hero.transform.position == pytest.approx((5, 0.9, 0), abs=0.03)


def test_a_character_drops_through():
    world, _ = with_platform(PLATFORMS["thin"])
    hero = hero_at(world, (0, 0.9, 0))
    world.step(10)
    hero.collider.mask = 0
    world.step(6)
    hero.collider.mask = ep.ALL
    world.step(60)
    assert height(hero) < -3


def test_a_one_way_lift_passes_down_through_riders_and_then_picks_them_up():
    world = ep.World()
    fixed(world, ep.Plane())
    riders = [body(world, CUBE, (1, 0.5, 0)), hero_at(world, (-1, 0.9, 0))]
    motion = ep.Binary(offset=(0, -3.2, 0), duration=2)
    lift = world.spawn(ep.Transform((0, 3, 0)), ep.Collider(ep.Box((4, 0.1, 4)), one_way=UP), ep.Mover(motion))
    lift.mover.open()
    world.step(130)
    assert [height(each) for each in (lift, *riders)] == pytest.approx([-0.2, 0.5, 0.9], abs=0.005)
    lift.mover.close()
    world.step(200)
    assert [height(each) for each in (lift, *riders)] == pytest.approx([3, 3.55, 3.95], abs=0.005)


@pytest.mark.parametrize("thickness", [0.2, 1])
@pytest.mark.parametrize("in_one", [False, True])
def test_tumbling_bodies_do_not_fall_through_seams(thickness, in_one):
    world, rng = ep.World(), np.random.default_rng(0)
    tiles = [ep.Child(ep.Box((1, thickness, 900)), (x, -thickness / 2, 0)) for x in range(-15, 15)]
    for tile in [ep.Child(ep.Compound(tiles))] if in_one else tiles:
        fixed(world, tile.shape, tile.position, one_way=UP)
    shapes = ep.Box((0.5, 0.5, 0.5)), ep.Box((0.2, 0.6, 0.3)), ep.Cylinder(0.2, 0.5), ep.Capsule(0.1, 0.6)
    dropped = [
        body(world, shapes[k % 4], (rng.random(), rng.uniform(1, 4), 2 * k - 400), angular=rng.normal(0, 8, 3))
        for k in range(400)
    ]
    world.step(120)
    assert sum(height(each) < 0 for each in dropped) == 0
