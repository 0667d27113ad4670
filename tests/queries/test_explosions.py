import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import BALL, CUBE, SOLIDS, body, fixed, floor, height, speed, weightless
from tests.support.invariants import check_world

ORIGIN = (0, 0, 0)
KILO = {"mass": 1}
SHEET = ep.Mesh([(0, -9, -9), (0, -9, 9), (0, 9, 9), (0, 9, -9)], [(0, 1, 2), (0, 2, 3)])  # it faces -x
WALLS = {
    "box": ep.Box((0.2, 9, 9)),
    "sheet": SHEET,
    "plane": ep.Plane((-1, 0, 0)),
    "compound": ep.Compound([ep.Child(ep.Box((0.2, 1, 9)), (0, y, 0)) for y in range(-20, 21)]),
}


def momentum(entities):
    return sum(each.rigid_body.mass * each.velocity.linear for each in entities)


@pytest.mark.parametrize(("falloff", "power"), [("none", 0), ("linear", 1), ("quadratic", 2)])
@pytest.mark.parametrize("gap", [0.01, 1, 2.5, 4.9, 4.999, 5.001])
def test_the_push_falls_off_with_the_distance_to_the_surface(falloff, power, gap):
    world = weightless()
    crate = body(world, CUBE, (gap + 0.5, 0, 0), rigid={"mass": 4})
    hits, strength = world.explode(ORIGIN, 5, 100, falloff=falloff), (1 - gap / 5) ** power * (gap < 5)
    assert crate.velocity.linear == pytest.approx((25 * strength, 0, 0), abs=1e-9)
    assert crate.velocity.angular == pytest.approx(ORIGIN, abs=1e-9)
    assert len(hits) == (gap < 5)
    for hit in hits:
        assert (hit.entity, hit.exposure, hit.part) == (crate, 1, 0)
        assert (hit.distance, hit.strength, hit.impulse) == pytest.approx((gap, strength, 100 * strength))
        assert [*hit.point, *hit.direction] == pytest.approx((gap, 0, 0, 1, 0, 0), abs=1e-9)


@pytest.mark.parametrize("kind", SOLIDS)
def test_every_shape_in_the_open_is_fully_exposed_and_flies_away(kind):
    rng = np.random.default_rng(0)
    for _ in range(10):
        world, way = weightless(), Rotation.random(rng=rng).apply((1, 0, 0))
        target = body(world, SOLIDS[kind], way * 3, Rotation.random(rng=rng).as_quat(), rigid=KILO)
        (hit,) = world.explode(ORIGIN, 8, 10)
        assert hit.exposure == 1
        assert target.velocity.linear == pytest.approx(hit.direction * hit.impulse)
        assert hit.direction @ way > (0.99999 if kind == "sphere" else 0.995)


def test_a_plank_spins_away_from_a_blast_at_its_end():
    world = weightless()
    plank = body(world, ep.Box((4, 0.2, 0.4)), (2, 1, 0))
    world.explode(ORIGIN, 4, 1000)
    assert plank.velocity.angular[2] < -0.1


@pytest.mark.parametrize("wall", WALLS)
@pytest.mark.parametrize("depth", [-1, -0.019, -6e-3, -1e-3, 0, 1e-12, 5e-3, 6e-3, 0.019])
def test_a_wall_is_cover_even_from_a_blast_on_its_very_surface(wall, depth):
    world = weightless(layers=["stone", "glass"])
    cover = fixed(world, WALLS[wall], (0.1 * (wall in ("box", "compound")), 0, 0))
    hidden, exposed = body(world, CUBE, (2, 0, 0)), body(world, CUBE, (-3, 0, 0))
    assert [(hit.entity, hit.exposure) for hit in world.explode((depth, 0, 0), 6, 100)] == [(exposed, 1)]
    assert speed(hidden) == 0
    assert [hit.entity for hit in world.explode((depth, 0, 0), 6, 0, static=True)] == [cover, exposed]
    cover.collider.layer = ["glass"]
    assert len(world.explode((depth, 0, 0), 6, 100, cover=["stone"])) == 2


@pytest.mark.parametrize("depth", [0.004, 0.006, 0.012, 0.019, 0.021])
def test_a_blast_within_2_cm_under_a_height_field_is_above_it_even_beside_a_wall(depth):
    world = weightless()
    fixed(world, ep.Heightfield(np.zeros((19, 19))))
    fixed(world, WALLS["box"], (0.107, 0, 0))
    above, below = (body(world, CUBE, (-2, y, 0)) for y in (3, -3))
    hit = [hit.entity for hit in world.explode((0, -depth, 0), 6, 1)]
    assert (below in hit) == (depth > 0.02)
    assert above in hit


def test_exposure_follows_the_share_that_shows_over_a_wall():
    for share in np.linspace(0, 1, 21):
        world = weightless()
        fixed(world, ep.Box((0.02, 4, 9)), (49.9, -1.5 - share, 0))
        slab = body(world, ep.Box((0.1, 1, 1)), (50, 0, 0))
        assert sum(hit.exposure for hit in world.explode(ORIGIN, 100, 100)) == pytest.approx(share, abs=0.04)
        assert (slab.velocity.angular[2] < -1e-3) == (0 < share < 1)  # its top is pushed


def test_bodies_cover_each_other_unless_ignored_and_filters_apply():
    world = weightless(layers=["props", "ghosts"])
    near, far = (body(world, CUBE, (x, 0, 0)) for x in (2, 4))
    ghost, parked = body(world, BALL, (-2, 0, 0), layer=["ghosts"]), body(world, BALL, (0, 2, 0))
    world.spawn(ep.Transform((1, 0, 0)), ep.Collider(ep.Box((0.1, 9, 9))), ep.Area())
    parked.enabled, near.collider.owner = False, ghost

    def struck(**chosen):
        return [hit.entity for hit in world.explode(ORIGIN, 9, 10, **chosen)]

    assert struck(mask=["props"]) == [near]
    assert speed(ghost) == speed(far) == speed(parked) == 0
    assert struck(ignore=near) == [far]
    assert struck(ignore=near, relatives=True) == [ghost, far]
    assert struck(cover=0) == [near, ghost, far]


def test_a_blast_inside_its_grenade_on_the_floor_wakes_sleepers_and_throws_characters():
    world = ep.World()
    floor(world)
    grenade, crate = body(world, ep.Sphere(0.05), (0, 0.05, 0), rigid=KILO), body(world, CUBE, (2, 0.5, 0), rigid=KILO)
    walker = world.spawn(ep.Transform((-1, 0.9, 0)), ep.Collider(ep.Capsule(0.3, 1.8)), ep.Character())
    world.step(90)
    assert crate.rigid_body.sleeping
    hits = world.explode(grenade.transform.position, 5, 700, max_speed=9)
    assert [(hit.entity, hit.exposure) for hit in hits] == [(grenade, 1), (walker, 1), (crate, 1)]
    assert (hits[0].distance, speed(grenade), speed(crate)) == pytest.approx((0, 9, 9))
    assert speed(walker) == pytest.approx(hits[1].impulse / 70)
    world.step(15)
    assert crate.transform.position[0] > 3.5
    assert walker.transform.position[0] < -2
    assert height(walker) > 1.3
    check_world(world)


@pytest.mark.parametrize("steps", [0, 1])
def test_a_ragdoll_takes_one_push_and_does_not_cover_itself(steps):
    world = weightless()
    limbs = [each for each in world.spawn_scene({"entities": [{"name": "doll", "ragdoll": {}}]}) if each.rigid_body]
    world.step(steps)
    hits = world.explode((20, 1, 0), 50, 300, falloff="none")
    assert [hit.exposure for hit in hits] == [1] * len(limbs)
    assert momentum(limbs) == pytest.approx((-300, 0, 0), abs=5)
    assert np.ptp([*map(speed, limbs)]) < 1e-3


def test_a_bound_shield_covers_its_carrier_and_passes_the_push_on():
    world = weightless()
    carrier = body(world, CUBE, (3, 0, 0), rigid=KILO)
    shields = [fixed(world, ep.Box((0.1, 1, 2)), (2.05, y, 0)) for y in (-0.5, 0.5)]
    for shield in shields:
        shield.add(ep.Team(carrier))
    door = world.spawn(ep.Transform((-3, 0, 0)), ep.Collider(CUBE), ep.Mover(ep.Binary(offset=(0, 1, 0), duration=1)))
    hits = world.explode(ORIGIN, 10, 10)
    assert [hit.entity for hit in hits] == [*shields, door]
    assert [hit.impulse for hit in hits] == pytest.approx((4, 4, 7.5))
    assert carrier.velocity.linear == pytest.approx((7.8, 0, 0), abs=0.1)
    world.step()
    assert speed(door) == 0


def test_a_negative_impulse_pulls():
    world = weightless()
    ball = body(world, CUBE, (0, 0, 3), rigid=KILO)
    world.explode(ORIGIN, 5, -10)
    assert ball.velocity.linear == pytest.approx((0, 0, -5))


@ep.component
class Fuse:
    steps: int = 3


def test_a_blast_in_a_heap_is_the_same_after_a_restore_and_from_systems():
    @ep.system(writes=[Fuse])
    def burn(fuse: Fuse, transform: ep.Transform, world: ep.World) -> None:
        fuse.steps -= 1
        if fuse.steps == 0:
            world.explode(transform.position, 6.0, 9000.0, falloff="quadratic")

    world = ep.World()
    floor(world)
    world.spawn_many(
        ep.Transform(np.argwhere(np.ones((9, 4, 9))) * 0.8 + 0.2), ep.Collider(ep.Sphere(0.2)), ep.RigidBody()
    )
    world.spawn(ep.Transform((3, 1, 3)), Fuse())
    copy = ep.World.from_snapshot(world.snapshot())
    world.scheduler.add(burn)
    world.step(9)
    copy.step(2)
    distances = [hit.distance for hit in copy.explode((3, 1, 3), 6, 9000, falloff="quadratic")]
    copy.step(7)
    assert len(distances) > 200
    assert distances == sorted(distances)
    assert copy.bodies.positions.tobytes() == world.bodies.positions.tobytes()


@pytest.mark.parametrize(
    "bad",
    [{"position": (0, np.nan, 0)}, {"radius": 0}, {"impulse": np.inf}, {"falloff": "cubic"}, {"max_speed": -1}],
    ids="-".join,
)
def test_bad_arguments_are_refused_and_change_nothing(bad):
    world = weightless()
    body(world, CUBE, (1, 0, 0))
    before = world.state_hash()
    with pytest.raises(ValueError, match=next(iter(bad))):
        world.explode(**{"position": ORIGIN, "radius": 5, "impulse": 10} | bad)
    assert world.state_hash() == before


def test_children_have_their_own_layers_and_materials_for_blasts_and_the_closest_point():
    world, (wood, iron) = weightless(), map(ep.Material, ("wood", "iron"))
    children = ep.Child(CUBE, (2, 0, 0), layer=2, material=wood), ep.Child(CUBE, (4, 0, 0))
    body(world, ep.Compound(children), material=iron)
    for mask, distance, part, material in ((3, 1.5, 0, wood), (1, 3.5, 1, iron)) * 2:
        for hit in (world.clip.closest(ORIGIN, mask=mask), *world.explode(ORIGIN, 9, 1, mask=mask, cover=0)):
            assert (hit.distance, hit.part, hit.material) == (distance, part, material)
    assert world.explode(ORIGIN, 9, 1, mask=1)[0].exposure == 1  # a body is no cover for itself
