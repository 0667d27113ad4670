"""Filters, freshness, deferring and bad arguments: what all queries share."""

import concurrent.futures
import subprocess
import sys

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, body, fixed, floor, turn, weightless
from tests.support.busy import hash_after_a_busy_level
from tests.support.levels import CORNERS, sheet, skin

ABOVE, DOWN, ORIGIN, PROBE = (0, 3, 0), (0, -1, 0), (0, 0, 0), ep.Sphere(0.2)
TOP = (0, 0.5, 0)


def sightings(world, **chosen):
    """How many of the nine queries see a unit shape at the origin."""
    clip = world.clip
    return sum(
        map(
            bool,
            (
                world.raycast(ABOVE, DOWN, **chosen),
                world.raycast_all(ABOVE, DOWN, **chosen),
                world.raycast_many(ABOVE, DOWN, **chosen).entity[0],
                clip.translation(PROBE, ABOVE, ORIGIN, **chosen).entity,
                clip.rotation(PROBE, ABOVE, (0, 1.5, 0), (1, 0, 0), 3, **chosen).entity,
                clip.motion(PROBE, ABOVE, ORIGIN, (1, 0, 0), **chosen).entity,
                clip.contacts(PROBE, TOP, **chosen),
                clip.overlaps(PROBE, TOP, **chosen),
                clip.contents(PROBE, TOP, **chosen),
            ),
        )
    )


@pytest.mark.parametrize("stepped", [0, 1, 60])
@pytest.mark.parametrize("make", [fixed, body])
def test_the_next_query_sees_every_change(make, stepped):
    world = weightless()
    for k in range(30):
        make(world, BALL, (5 + 2 * k, 0, 0))
    assert sightings(world) == 0
    thing = make(world, CUBE)

    def expect(count):
        assert sightings(world) == count
        world.step(stepped)
        assert sightings(world) == count

    expect(9)
    for part, field, hidden, shown in (
        (thing.transform, "position", (0, 0, 50), ORIGIN),
        (thing.collider, "enabled", False, True),
        (thing.collider, "shape", ep.Compound([ep.Child(CUBE, (0, 0, 9))]), BALL),
        (thing.collider, "layer", 0, 4),
    ):
        setattr(part, field, hidden)
        expect(0)
        setattr(part, field, shown)
        expect(9)
    for shift, count in ((40, 0), (-40, 9)):
        world.bodies.positions = world.bodies.positions + np.array([0, 0, shift])
        expect(count)
    thing.remove(ep.RigidBody) if thing.rigid_body else thing.add(ep.RigidBody())
    expect(9)
    collider = thing.remove(ep.Collider)
    expect(0)
    thing.add(collider)
    expect(9)
    world.despawn(thing)
    expect(0)
    heir = make(world, CUBE)
    assert world.raycast(ABOVE, DOWN).entity == heir


def test_a_query_sees_a_bound_part_follow_its_teleported_parent():
    world = weightless()
    parent = world.spawn(ep.Transform((5, 0, 5)), ep.RigidBody(kinematic=True))
    world.spawn(ep.Transform((5, 0, 0)), ep.Collider(CUBE), ep.Team(parent=parent))
    world.step()
    parent.transform.rotation = turn((0, 1, 0), 90)
    parent.transform.position = (5, 0, 0)
    assert sightings(world) == 9


def test_a_system_sees_the_bodies_where_they_are_after_any_stage():
    for stage in weightless().scheduler.stages:
        world, seen = weightless(), []
        fixed(world, ep.Box((0.1, 9, 9)), (2, 0, 0), mask=0)
        ball = body(world, BALL, (0, 0, 0))
        body(world, BALL, (-6, 0, 0), linear=(200, 0, 0), restitution=1)

        def look(world, ball=ball, seen=seen):
            seen.append(ball in world.clip.overlaps(PROBE, ball.transform.position))

        world.scheduler.add(look, after=stage)
        world.step(5)
        assert seen == [True] * 5, stage


def test_masks_areas_and_static_choose_what_is_seen():
    world = weightless(layers=["wall", "prop", "water"])
    thing = fixed(world, CUBE, layer=["prop"], mask=0)
    assert [sightings(world, mask=mask) for mask in (2, ["prop", "wall"], "prop", ep.ALL)] == [9] * 4
    assert [sightings(world, mask=mask) for mask in (0, 5, ["water"], [])] == [0] * 4
    assert sightings(world, static=False) == 0
    thing.add(ep.RigidBody(kinematic=True))
    assert sightings(world, static=False) == 9
    thing.add(ep.Area())
    assert (sightings(world), sightings(world, areas=True)) == (0, 9)


def test_ignoring_a_projectile_spares_its_owner_and_siblings():
    world = weightless()
    gunner, stranger = fixed(world, CUBE, name="gunner"), fixed(world, CUBE)
    shot, sibling = (body(world, CUBE, owner=gunner) for _ in range(2))
    foreign = body(world, CUBE, owner=stranger)
    for ignore in (shot, gunner, "gunner", sibling.id, np.array([shot.id]), {shot, gunner}):
        assert world.clip.overlaps(PROBE, ORIGIN, ignore=ignore) == [stranger, foreign]
    assert (sightings(world, ignore=shot), sightings(world, ignore=[shot, foreign])) == (9, 0)
    assert len(world.clip.overlaps(PROBE, ORIGIN)) == 5


def test_contents_is_the_masked_union_of_layers():
    world = weightless()
    fixed(world, CUBE, layer=1)
    body(world, BALL, (0.7, 0, 0), layer=1 << 31 | 2)
    fixed(world, ep.Plane(), (0, -3, 0), layer=8)
    fixed(world, skin(CORNERS * 9), layer=16)
    points = (ORIGIN, (0.4, 0, 0), (0, 0.501, 0), (1e5, -50, 0))
    assert [world.clip.contents(point) for point in points] == [1, 1 << 31 | 3, 0, 8]
    assert world.clip.contents(ep.Sphere(5), mask=0xFE) == 26


def test_the_shapes_of_queries_do_not_pile_up_nor_take_a_colliders_with_them():
    world, kept = weightless(), {}
    for k in range(1000):
        ball = ep.Sphere(1 + k / 1000)
        assert world.clip.overlaps(ep.Compound([ball, ep.Hull(CORNERS)]), (0, 9, 0)) == []
        if k % 300 == 299:
            kept[k] = fixed(world, ball, (k, 0, 0))
    for k, entity in kept.items():
        assert entity.collider.shape == ep.Sphere(1 + k / 1000)
        assert world.raycast((k, 9, 0), DOWN).distance == pytest.approx(8 - k / 1000)
    assert world._store.state.geometry.shapes.count < 250


def test_queries_change_nothing():
    assert hash_after_a_busy_level(queries=False) == hash_after_a_busy_level()


def test_threads_may_ask_at_once():
    world = weightless()
    floor(world)

    def ask(rise):
        rays = [world.raycast((0, rise, 0), DOWN).distance for _ in range(300)]
        return {
            *rays,
            *(round(world.clip.translation(BALL, (0, rise, 0), ORIGIN).fraction * rise + 0.5) for _ in range(50)),
        }

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, range(1, 5))) == [{1}, {2}, {3}, {4}]


def test_a_deferred_query_is_answered_before_anything_moves():
    world = weightless()
    origin = np.array([0.0, 9, 0])
    ray, rays = world.clip.defer(world.raycast, origin, DOWN), world.clip.defer("raycast_many", origin[None], DOWN)
    sweep = world.clip.defer(world.clip.translation, BALL, origin, ORIGIN)
    origin[0] = 50
    crate = body(world, CUBE, linear=(0, -60, 0))
    assert world.advance(0.001) == 0
    assert not ray.done
    with pytest.raises(RuntimeError, match="next step"):
        _ = ray.result
    world.step(3)
    assert (ray.result.entity, ray.result.distance, rays.result.distance[0]) == (crate, 8.5, 8.5)
    assert sweep.result.position[1] == pytest.approx(1, abs=1e-3)


def test_a_deferred_query_outlives_what_it_ignores():
    world = weightless()
    gone = fixed(world, CUBE)
    deferred = world.clip.defer("overlaps", BALL, ORIGIN, ignore=gone)
    world.despawn(gone)
    heir = fixed(world, CUBE)
    world.step()
    assert deferred.result == [heir]


NAN = (0, np.nan, 0)
REFUSED = [
    ("raycast", (ABOVE, ORIGIN), {}, "direction.*zero"),
    ("raycast", (NAN, DOWN), {}, "origin"),
    ("raycast", (ABOVE, (0, 1)), {}, "direction"),
    ("raycast", (ABOVE, DOWN, -1.0), {}, "max_distance"),
    ("raycast", (ABOVE, DOWN, np.nan), {}, "max_distance"),
    ("raycast", ([ABOVE, ABOVE], DOWN), {}, "origin"),
    ("raycast", (ABOVE, DOWN), {"mask": -1}, "mask"),
    ("raycast", (ABOVE, DOWN), {"mask": [1, 2]}, "mask"),
    ("raycast", (ABOVE, DOWN), {"mask": "lava"}, "lava"),
    ("raycast", (ABOVE, DOWN), {"ignore": 1.5}, "ignore"),
    ("raycast", (ABOVE, DOWN), {"ignore": [99]}, "ignore.*99"),
    ("raycast_all", (ABOVE, DOWN), {"areas": "yes"}, "areas"),
    ("raycast_many", ([ABOVE] * 2, [DOWN] * 3), {}, "2 origins, 3 directions"),
    ("raycast_many", (ABOVE, [DOWN, ORIGIN]), {}, r"directions\[1\]"),
    ("raycast_many", ([ABOVE, NAN], DOWN), {}, r"origins\[1\]"),
    ("translation", (BALL, ABOVE, (0, 2e6, 0)), {}, "sweep is .* limit"),
    ("translation", (BALL, ABOVE, (0, np.inf, 0)), {}, "end"),
    ("translation", (sheet(1), ABOVE, ORIGIN), {}, "convex"),
    ("translation", ("ball", ABOVE, ORIGIN), {}, "shape"),
    ("translation", (BALL, ABOVE, ORIGIN, (0, 0, 0, 0)), {}, "rotation"),
    ("rotation", (BALL, ABOVE, ORIGIN, ORIGIN, 1), {}, "axis"),
    ("rotation", (BALL, ABOVE, ORIGIN, DOWN, np.nan), {}, "angle"),
    ("rotation", (BALL, ABOVE, (1e7, 0, 0), DOWN, 1), {}, "sweep is .* limit"),
    ("motion", (BALL, ABOVE, ORIGIN, (7, 0, 0)), {}, "whole turn"),
    ("contacts", (BALL, ABOVE), {"margin": -1}, "margin"),
    ("overlaps", (ep.Plane(), ABOVE), {}, "convex"),
    ("contents", (NAN,), {}, "point"),
]


@pytest.mark.parametrize(("name", "arguments", "keywords", "cause"), REFUSED)
def test_a_bad_argument_is_refused_at_the_call_deferred_or_not(name, arguments, keywords, cause):
    world = weightless()
    fixed(world, CUBE)
    query = getattr(world, name, None) or getattr(world.clip, name)
    with pytest.raises((ValueError, TypeError, KeyError), match=cause):
        query(*arguments, **keywords)
    with pytest.raises((ValueError, TypeError, KeyError), match=cause):
        world.clip.defer(query, *arguments, **keywords)
    world.step()
    assert sightings(world) == 9


def test_only_this_worlds_queries_can_be_deferred():
    world = weightless()
    for query in ("raycats", world.step, weightless().raycast, print, None):
        with pytest.raises(ValueError, match="not one of this world's queries"):
            world.clip.defer(query, ABOVE, DOWN)


def test_a_plain_scene_loads_no_kernel_for_meshes_areas_or_queries():
    program = (
        "import gc, ecs_physics as ep; from ecs_physics.kernel.jit import Kernel; ep.load_scene('pyramid').step(200);"
        "print(*(each.name for each in gc.get_objects() if isinstance(each, Kernel) and each.loaded))"
    )
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "box_manifolds" in loaded
    assert [word for word in ("mesh", "area", "ray", "queries.shapes") if word in loaded] == []
