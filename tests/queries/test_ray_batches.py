"""A large batch takes its rays through the BVHs in turns, by other code than one ray alone."""

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.brute import SOLID_KINDS, random_shape
from tests.support.building import body, fixed, weightless
from tests.support.oracle import random_rotation


def crowd(rng):
    world = weightless()
    for index in range(120):
        kind = rng.choice([*SOLID_KINDS, "mesh", "mesh", "heightfield"])
        shape, pose = random_shape(kind, rng), (rng.normal(size=3) * 3, random_rotation(rng))
        extra = [{}, {}, {"layer": 2}, {"one_way": (0, 1, 0)}, {"scale": 1.5}][index % 5]
        for _ in range(1 + (index % 7 == 0)):  # twins tie
            if kind in SOLID_KINDS and index % 2:
                body(world, shape, pose[0], rotation=pose[1], **extra)
            else:
                fixed(world, shape, *pose, **extra)
    fixed(world, ep.Sphere(1), ray_mesh=random_shape("mesh", rng))
    return world


@pytest.mark.parametrize("count", [512, 543, 544, 545, 2047, 2048])
@pytest.mark.parametrize("options", [{}, {"mask": 1}, {"static": False}, {"max_distance": 2.0}])
def test_each_ray_gets_the_bits_that_it_would_alone(count, options):
    rng = np.random.default_rng(count)
    world = crowd(rng)
    origins, directions = rng.normal(size=(count, 3)) * 4, rng.normal(size=(count, 3))
    directions[::9] = np.sign(directions[::9]) * np.eye(3)[rng.integers(3, size=len(directions[::9]))]
    hits = world.raycast_many(origins, directions, **options)
    assert 20 < np.count_nonzero(hits.entity) < count
    for start in range(0, count, 500):  # so few go one by one
        some = slice(start, start + 500)
        alone = world.raycast_many(origins[some], directions[some], **options)
        for name in ("entity", "distance", "point", "normal", "part", "material"):
            np.testing.assert_array_equal(getattr(hits, name)[some], getattr(alone, name))


@pytest.mark.parametrize("row", [0, 4095, 140_000])
@pytest.mark.parametrize(
    ("which", "bad", "cause"),
    [("origins", np.nan, ""), ("origins", 2e9, ""), ("directions", np.inf, ""), ("directions", 0.0, "zero")],
)
def test_one_bad_ray_among_many_is_named(row, which, bad, cause):
    given = {"origins": np.zeros((150_000, 3)), "directions": np.ones((150_000, 3))}
    given[which][row] = bad
    with pytest.raises(ValueError, match=rf"{which}\[{row}\].*{cause}"):
        weightless().raycast_many(**given)


def test_a_bad_row_that_stands_for_all_is_named_even_if_there_are_none():
    with pytest.raises(ValueError, match=r"directions\[0\].*zero"):
        weightless().raycast_many(np.zeros((0, 3)), np.zeros((1, 3)))
    with pytest.raises(ValueError, match=r"origins\[0\]"):
        weightless().raycast_many(np.full((1, 3), np.nan), np.zeros((0, 3)))


def test_the_callers_arrays_stay_theirs():
    world, origins = weightless(), np.zeros((3000, 3))
    fixed(world, ep.Plane((0, 1, 0)), (0, -2, 0))
    later = world.clip.defer(world.raycast_many, origins, np.tile([0.0, -3.0, 0.0], (3000, 1)))
    now = world.raycast_many(origins[::-1], (0, -1, 0))
    origins += 5
    world.step()
    assert now.distance.tolist() == later.result.distance.tolist() == [2.0] * 3000
    assert now.material.tolist() == [None] * 3000
    assert not now.material.flags.writeable
