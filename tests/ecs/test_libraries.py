"""Shapes and motions are let go when nothing uses them, and what stays is never baked again."""

import numpy as np
import pytest

import ecs_physics as ep
from ecs_physics.geometry.shapes.library import ShapeLibrary
from ecs_physics.kernel.library import Arena
from ecs_physics.kernel.tables import tables_in
from tests.support.building import BALL, CUBE, body, fixed, rock


def rows_in(world):
    state = world._store.state
    return sum(table.count for part in (state.geometry, state.motions) for _, table in tables_in(part))


def varied(rng):
    """A shape that is unlike any other, with its top at y = 1."""
    size = rng.uniform(0.5, 1)
    box = ep.Box((size, 2, size))
    corners = [(x, y, z) for x in (-size, size) for y in (-1, 1) for z in (-1, 1)]
    kinds = [
        lambda: box,
        lambda: ep.Hull(corners),
        lambda: ep.Heightfield(np.ones((rng.integers(2, 9), 5)), size),
        lambda: ep.Compound([ep.Child(box), ep.Child(rock(), (0, -3, 0))]),
        lambda: ep.Compound([ep.Child(box, (0, -i, 0)) for i in range(rng.integers(30, 36))]),
    ]
    return kinds[rng.integers(len(kinds))]()


@pytest.fixture
def baked(monkeypatch):
    shapes, bake = [], ShapeLibrary._bake
    monkeypatch.setattr(ShapeLibrary, "_bake", lambda *arguments: shapes.append(arguments[1]) or bake(*arguments))
    return shapes


@pytest.mark.parametrize("stepping", [False, True])
def test_assigning_a_height_field_lets_the_old_one_go(stepping):
    world, heights = ep.World(), np.zeros((33, 33))
    ground = fixed(world, ep.Heightfield(heights))
    rows, size = rows_in(world), len(world.snapshot())
    for index in range(1, 41):
        ground.collider.shape = ep.Heightfield(heights - index)
        world.step(int(stepping))
        assert rows_in(world) < 3 * rows
    assert len(world.snapshot()) < 3 * size
    assert world.raycast((0.2, 1, 0.1), (0, -1, 0)).distance == pytest.approx(41)


def test_so_do_motions_ray_meshes_crouching_and_values_that_were_refused():
    world = ep.World()
    lift = world.spawn(ep.Collider(CUBE), ep.Mover(ep.Constant()))
    ball = body(world, BALL, (9, 0, 0))
    hero = world.spawn(ep.Transform((-9, 0, 0)), ep.Collider(ep.Capsule(0.3, 1.8)), ep.Character(crouch=True))
    counts = []
    for index in range(1, 301):
        lift.mover.motion = ep.Path([(0, 0, 0), (index, 0, 1), (0, 1, 3)], 5)
        lift.collider.ray_mesh = ep.Heightfield(np.full((3, 3), index))
        hero.character.crouch_height = 0.7 + index / 1000
        with pytest.raises(ValueError, match="dynamic"):
            ball.collider.shape = ep.Heightfield(np.full((3, 3), -index))
        counts.append(rows_in(world))
    assert max(counts[150:]) < 1.5 * max(counts[:150])
    assert lift.mover.motion.points[1][0] == 300


@pytest.mark.parametrize("seed", range(3))
def test_shapes_stay_true_while_others_come_and_go_and_snapshots_are_restored(seed):
    world, rng, past = ep.World(), np.random.default_rng(seed), []
    shapes = [varied(rng) for _ in range(8)]
    posts = [fixed(world, shape, (10 * index, 0, 0)) for index, shape in enumerate(shapes)]
    for _ in range(250):
        index = rng.integers(8)
        posts[index].collider.shape = shapes[index] = varied(rng) if rng.random() < 0.8 else shapes[index - 1]
        world.clip.overlaps(ep.Compound([ep.Child(ep.Sphere(rng.uniform(1, 2)))]), (0, 0, 0))
        if rng.random() < 0.2:
            past.append((world.snapshot(), list(shapes)))
        if past and rng.random() < 0.1:
            snapshot, shapes[:] = past[rng.integers(len(past))]
            world.restore(snapshot)
            assert ep.World.from_snapshot(snapshot).snapshot() == snapshot
        assert [post.collider.shape for post in posts] == shapes
        for index in range(8):
            assert world.raycast((10 * index + 0.1, 5, 0.1), (0, -1, 0)).distance == pytest.approx(4)
    assert world._store.state.geometry.shapes.count < 120


def test_a_level_is_baked_once_whatever_is_spawned_and_rolled_back(baked):
    world, level = ep.World(), ep.Compound([ep.Child(ep.Box((1, 1, 1 + i / 99)), (i, 0, 0)) for i in range(50)])
    fixed(world, level)
    snapshots = []
    for index in range(300):
        ball = body(world, ep.Sphere(0.1 + index / 1000), (0, 5, 0))
        snapshots.append(world.snapshot())
        world.step()
        world.despawn(ball)
        if index % 50 == 49:
            world.restore(snapshots[-40])
    assert sum(not isinstance(shape, ep.Sphere) for shape in baked) == 51


def test_an_arena_never_hands_out_a_row_twice_and_ends_empty():
    table, rng, runs = ep.World()._store.state.geometry.rings, np.random.default_rng(0), {}
    arena = Arena(table)
    for number in range(2000):
        size = rng.integers(1, 20)
        runs[number] = arena.store(np.full(size, number)), size
        while len(runs) > (30 if number < 1999 else 0):
            gone = rng.choice(list(runs))
            start, size = runs.pop(gone)
            assert (table.data[start : start + size] == gone).all()
            arena.release(start, start + size)
        assert table.count < 900
    assert table.count == 0
