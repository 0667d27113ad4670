"""A height field is stored as a grid. It must act as the mesh of its triangles does, before and after edits."""

import pickle

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import CUBE, SOLIDS, body, fixed, turn, weightless
from tests.support.levels import track

SIZES = [(2, 2), (2, 70), (67, 3), (9, 5), (10, 6), (41, 38)]


def as_mesh(field):
    """With a triangle without area for each half of a hole, so that the rest keep their numbers."""
    (rows, columns), (along_x, along_z) = field.heights.shape, np.broadcast_to(field.spacing, 2)
    vertices = [
        ((x - (rows - 1) / 2) * along_x, field.heights[x, z], (z - (columns - 1) / 2) * along_z)
        for x, z in np.ndindex(rows, columns)
    ]
    triangles = []
    for x, z in np.ndindex(rows - 1, columns - 1):
        v, is_hole = x * columns + z, field.holes is not None and field.holes[x, z]
        triangles += [(v, v, v)] * 2 if is_hole else [(v, v + 1, v + columns), (v + 1, v + columns + 1, v + columns)]
    return ep.Mesh(vertices, triangles)


def rough(rng, size):
    holes = rng.random(np.subtract(size, 1)) < 0.2
    holes[0, 0] = False
    return ep.Heightfield(rng.uniform(-0.4, 0.4, size), (0.5, 0.7), holes)


def edit_at_random(collider, heights, holes, rng):
    for array, write in ((heights, collider.set_heights), (holes, collider.set_holes)):
        x, z = rng.integers(array.shape)
        part = array[x : x + rng.integers(1, 6), z : z + rng.integers(1, 6)]
        part[:] = rng.random(part.shape) < 0.2 if array is holes else rng.uniform(-1, 1) + 0.3 * rng.random(part.shape)
        write(x, z, part)


def check_like_its_mesh(world, ground, rng):
    field, twin = ground.collider.shape, weightless()
    fixed(twin, as_mesh(field), ground.transform.position, ground.transform.rotation)
    low, high = ground.clip_bounds.min - 0.5, ground.clip_bounds.max + 0.5
    origins = rng.uniform(low, high, (1500, 3))
    directions = rng.uniform(low, high, (1500, 3)) - origins
    ours, theirs = (each.raycast_many(origins, directions) for each in (world, twin))
    assert ours.part.tolist() == theirs.part.tolist()
    assert ours.distance == pytest.approx(theirs.distance)
    assert ours.normal == pytest.approx(theirs.normal, nan_ok=True)
    points = (
        origins + directions / np.linalg.norm(directions, axis=1)[:, None] * np.minimum(ours.distance, 1e3)[:, None]
    )
    points = points[ours.part >= 0][:30]
    assert len(points) > 5
    for point, shape in zip(points, list(SOLIDS.values()) * 5, strict=False):
        point = point + rng.uniform(-0.2, 0.2, 3)
        ours, theirs = (
            sorted(
                (each.part, round(each.depth, 6), *each.normal.round(4)) for each in place.clip.contacts(shape, point)
            )
            for place in (world, twin)
        )
        assert ours == theirs
        ours, theirs = (place.clip.translation(shape, np.add(point, (0.3, 4, 0.2)), point) for place in (world, twin))
        assert ours.fraction == pytest.approx(theirs.fraction, abs=1e-4)
        ours, theirs = (place.clip.closest(np.add(point, (0.5, 1, 0))) for place in (world, twin))
        assert (ours.part, ours.distance) == (theirs.part, theirs.distance)


@pytest.mark.parametrize("size", SIZES, ids=str)
def test_rays_contacts_and_sweeps_are_those_of_its_mesh_before_and_after_edits(size):
    world, rng = weightless(), np.random.default_rng(size)
    field = rough(rng, size)
    ground = fixed(world, field, (3, -2, 1), turn((1, 2, 3), 15))
    check_like_its_mesh(world, ground, rng)
    heights, holes = (
        field.heights.copy(),
        np.zeros(np.subtract(size, 1), bool) | (field.holes is not None and field.holes),
    )
    for _ in range(20):
        edit_at_random(ground.collider, heights, holes, rng)
    holes[0, 0] = False
    ground.collider.set_holes(0, 0, False)
    assert ground.collider.shape == ep.Heightfield(heights, (0.5, 0.7), holes) != field
    check_like_its_mesh(world, ground, rng)


def test_rays_along_its_lines_and_through_its_vertices_never_slip_through():
    world, heights = weightless(), np.random.default_rng(0).uniform(0, 0.05, (21, 13))
    fixed(world, ep.Heightfield(heights, 0.1))
    x, z = np.indices((39, 23)).reshape(2, -1) * 0.05
    origins = np.column_stack([x - 0.95, np.ones(len(x)), z - 0.55])
    assert (world.raycast_many(origins, (0, -1, 0)).distance <= 1).all()


@pytest.mark.parametrize("shape", ["box", "sphere", "cylinder"])
def test_a_body_slides_evenly_over_ground_that_was_levelled_and_filled(shape):
    world, rng = ep.World(), np.random.default_rng(1)
    ground = fixed(world, rough(rng, (41, 21)))
    for x in range(0, 41, 3):
        ground.collider.set_heights(x, 0, np.zeros((min(3, 41 - x), 21)))
    ground.collider.set_holes(0, 0, np.zeros((40, 20), bool))
    rest = {"box": 0.3, "sphere": 0.5, "cylinder": 0.45}[shape]
    slider = body(world, SOLIDS[shape], (-8, rest, -3), linear=(7, 0, 2), friction=0)
    positions, _, _ = track(world, slider, 120)
    assert slider.velocity.linear == pytest.approx((7, 0, 2), abs=0.02)
    assert abs(positions[:, 1] - rest).max() < 0.002


def test_a_crate_bridges_a_small_hole_and_falls_through_a_large_one():
    world, holes = ep.World(), np.zeros((32, 32), bool)
    holes[7:9, 15:17] = holes[21:27, 13:19] = True
    fixed(world, ep.Heightfield(np.zeros((33, 33)), 0.25, holes))
    crates = [body(world, CUBE, (x, 1, 0)) for x in (-2, 2)]
    world.step(90)
    assert crates[0].transform.position == pytest.approx((-2, 0.5, 0), abs=0.002)
    assert crates[1].transform.position[1] < -5


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"holes": [[True] * 3] * 3}, "holes: .*each cell, which is 2 by 2, not 3 by 3"),
        ({"holes": [[0, 0], [0, 2]]}, r"holes\[1\]\[1\]: must be true or false, not 2"),
        ({"holes": [[True], [True, False]]}, "holes: must be rows of equal length"),
        ({"holes": [True, False]}, "holes: must be rows"),
        ({"holes": "many"}, "holes: must be rows"),
        ({"materials": ["mud"]}, "both materials and material_indices"),
        ({"materials": ["mud"], "material_indices": [[0, 0]]}, "material_indices: .*2 by 2, not 1 by 2"),
        ({"materials": ["mud"], "material_indices": [[0, 0], [1, 0]]}, r"material_indices\[1\]\[0\]: .*out of range"),
        ({"materials": ["mud"], "material_indices": [[0, 0.5], [0, 0]]}, r"material_indices\[0\]\[1\]: .*whole"),
        ({"thickness": -1}, "thickness"),
    ],
)
def test_a_broken_field_is_refused_with_the_cause(fields, cause):
    fields = fields | {"heights": [[0] * 3] * 3}
    with pytest.raises((ValueError, TypeError), match=cause):
        ep.Heightfield(**fields)
    with pytest.raises(ep.SceneError, match=cause):
        ep.load_scene({"entities": [{"collider": {"shape": {"type": "heightfield", **fields}}}]})


def test_it_is_a_value_with_its_holes_and_its_thickness():
    flat, holes = np.zeros((3, 3)), np.array([[True, False], [False, False]])
    field = ep.Heightfield(flat, holes=holes, thickness=4)
    holes[1, 1] = True
    assert field == pickle.loads(pickle.dumps(field)) == ep.Heightfield(flat, 1, [[1, 0], [0, 0]], 4)
    assert len({field, ep.Heightfield(flat, holes=holes, thickness=4), ep.Heightfield(flat, thickness=4)}) == 3
    assert ep.Heightfield(flat, holes=np.zeros((2, 2))) == ep.Heightfield(flat) != ep.Heightfield(flat, thickness=4)
    assert repr(field) == "<Heightfield of 6 triangles>"


@pytest.mark.parametrize("count", [0, 1, 4])
def test_holes_are_not_drawn(count, tmp_path):
    field = ep.Heightfield(np.zeros((3, 3)), holes=np.arange(4).reshape(2, 2) < count)
    mesh, world = ep.render_mesh(field), ep.World()
    assert len(mesh.triangles) == 8 - 2 * count
    assert (mesh.normals == (0, 1, 0)).all()
    fixed(world, field)
    assert len(ep.debug_lines(world, shapes=True).points) == (8 if count < 4 else 0)
