"""The maths in plain Python, against SciPy, NumPy and closed forms. A formula takes arrays, so each test is a sweep."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from ecs_physics.kernel import lanes, maths
from ecs_physics.kernel.maths import AABB, Pose, Quat, Spatial, Symmetric, Vec3
from ecs_physics.kernel.values import assemble, flatten

COUNT = 2000


@pytest.fixture
def random():
    return np.random.default_rng(0)


def value(cls, *columns):
    return assemble(cls, iter(np.column_stack(columns).T))


def vec(rows):
    return value(Vec3, rows)


def quat(rotations):
    return value(Quat, rotations.as_quat())


def rows(bundle):
    return np.stack(np.broadcast_arrays(*flatten(bundle)), axis=-1)


def symmetric(matrices):
    return value(Symmetric, matrices[:, [0, 1, 2, 1, 2, 0], [0, 1, 2, 2, 0, 1]])


def matrices(tensor):
    return rows(tensor)[:, [[0, 5, 4], [5, 1, 3], [4, 3, 2]]]


def directions(random):
    """The six axes come first, as they are the likely special cases."""
    points = np.concatenate([np.eye(3), -np.eye(3), random.normal(size=(COUNT - 6, 3))])
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def rotations(random):
    return Rotation.from_quat(random.normal(size=(COUNT, 4)))


def angle_between(q, expected):
    return (Rotation.from_quat(rows(q)) * expected.inv()).magnitude()


def close(found, expected, tolerance=1e-14):
    assert_allclose(found, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e12])
def test_vector_products_and_lengths(scale, random):
    p, q = random.uniform(-scale, scale, (2, COUNT, 3))
    size = np.linalg.norm(p, axis=1)
    close(maths.dot(vec(p), vec(q)) / scale**2, (p * q).sum(axis=1) / scale**2)
    close(rows(maths.cross(vec(p), vec(q))) / scale**2, np.cross(p, q) / scale**2)
    close(maths.length(vec(p)) / size, 1)
    close(rows(maths.unit(vec(p), maths.X_AXIS)), p / size[:, None])
    close(rows(maths.capped(vec(p), scale)) / scale, p / np.maximum(size, scale)[:, None])
    close(matrices(maths.outer(vec(p))) / scale**2, p[:, :, None] * p[:, None] / scale**2)
    velocity = maths.point_velocity(Spatial(vec(q * scale), vec(p)), vec(q))
    close(rows(velocity) / scale**2, (q * scale + np.cross(p, q)) / scale**2)


def test_short_vectors():
    assert maths.unit(maths.ZERO, maths.Y_AXIS) == maths.Y_AXIS
    assert maths.kept_within(maths.ZERO, 0.0) == maths.ZERO
    assert maths.kept_within(Vec3(3.0, 0.0, 4.0), 6.0) == Vec3(3.0, 0.0, 4.0)
    assert maths.kept_within(Vec3(3.0, 0.0, 4.0), 2.5) == Vec3(1.5, 0.0, 2.0)


def test_tangents_and_projections(random):
    normals, points = directions(random), random.uniform(-1, 1, (COUNT, 3))
    tangents = rows(maths.perpendicular(vec(normals)))
    close((tangents * normals).sum(axis=1), 0)
    close(np.linalg.norm(tangents, axis=1), 1)
    close(rows(maths.across(vec(points), vec(normals))), np.cross(normals, np.cross(points, normals)))


def test_the_largest_axis_is_the_first_of_a_tie(random):
    points = random.integers(-3, 4, (COUNT, 3)).astype(float)
    assert_array_equal(maths.largest(vec(points)), points.max(axis=1))
    assert_array_equal(rows(maths.axis_of_largest(vec(points))), np.eye(3)[points.argmax(axis=1)])
    expected = np.eye(3)[abs(points).argmax(axis=1)] * np.where(points < 0, -1, 1)
    assert_array_equal(rows(maths.main_axis(vec(points))), expected)


def test_quaternions_and_their_matrices(random):
    p, q, points = rotations(random), rotations(random), directions(random)
    close(rows(maths.rotate(quat(p), vec(points))), p.apply(points))
    close(angle_between(maths.compose(quat(p), quat(q)), p * q), 0)
    close(angle_between(maths.conjugate(quat(p)), p.inv()), 0)
    close(rows(maths.normalised(quat(p) * 10 ** random.uniform(-9, 9, COUNT))), p.as_quat())
    axes = maths.axes_of(quat(p))
    close(rows(axes @ vec(points)), p.apply(points))
    close(rows(maths.transposed(axes)).reshape(-1, 3, 3), p.as_matrix())
    turn = maths.turn_between(quat(p), quat(q))
    close(angle_between(turn, q * p.inv()), 0)
    assert turn.w.min() >= 0


def test_the_shortest_arc(random):
    start = directions(random)
    axes = np.cross(start, random.normal(size=(COUNT, 3)))
    turn = Rotation.from_rotvec(axes * (np.linspace(0, 3.1, COUNT) / np.linalg.norm(axes, axis=1))[:, None])
    close(angle_between(maths.arc(vec(start), vec(turn.apply(start))), turn), 0, 1e-13)


@pytest.mark.parametrize(
    ("function", "largest", "bound"),
    [(maths.from_rotation_vector, 1.0, 1e-6), (maths.from_large_rotation_vector, math.tau, 1e-12)],
)
def test_the_exponential_maps_keep_their_bounds(function, largest, bound, random):
    for angles in (np.linspace(0, largest, COUNT), np.geomspace(1e-20, largest, COUNT)):
        turns = directions(random) * angles[:, None]
        found = function(vec(turns))
        close(angle_between(found, Rotation.from_rotvec(turns)), 0, bound)
        close(np.linalg.norm(rows(found), axis=1), 1, 1e-13)


def test_the_logarithmic_map_keeps_its_bound(random):
    for angles in (np.linspace(0, math.pi, COUNT), np.geomspace(1e-20, math.pi, COUNT)):
        turns = directions(random) * angles[:, None]
        errors = np.linalg.norm(rows(maths.to_rotation_vector(quat(Rotation.from_rotvec(turns)))) - turns, axis=1)
        assert (errors <= 2e-7 * angles).all()


def test_symmetric_tensors(random):
    frames, turn, points = rotations(random).as_matrix(), rotations(random), directions(random)
    tensors = frames * random.uniform(0.1, 1, (COUNT, 1, 3)) @ frames.mT
    close(rows(symmetric(tensors) @ vec(points)), (tensors @ points[..., None])[..., 0])
    close(
        matrices(maths.rotate_tensor(quat(turn), symmetric(tensors))), turn.as_matrix() @ tensors @ turn.as_matrix().mT
    )
    for scale in (1e-12, 1.0, 1e12):
        close(matrices(maths.inverted(symmetric(tensors * scale))) * scale @ tensors - np.eye(3), 0, 1e-13)


@pytest.mark.parametrize("diagonal", [(0.0, 0.0, 0.0), (1.0, 2.0, 0.0), (1.0, -2.0, 3.0)])
def test_a_tensor_without_a_positive_determinant_inverts_to_zero(diagonal):
    assert flatten(maths.inverted(Symmetric(Vec3(*diagonal), maths.ZERO))) == [0] * 6


def test_poses(random):
    p, q = rotations(random), rotations(random)
    at_p, at_q = random.uniform(-1, 1, (2, COUNT, 3))
    parent, local = Pose(vec(at_p), quat(p)), Pose(vec(at_q), quat(q))
    close(rows(maths.place(parent, vec(at_q))), at_p + p.apply(at_q))
    child = maths.attach(parent, local)
    close(rows(child.position), at_p + p.apply(at_q))
    close(angle_between(child.rotation, p * q), 0)
    close(rows(maths.relative(parent, child)), rows(local))


def test_aabbs_on_a_grid_where_many_just_touch(random):
    (low, high), (other_low, other_high) = np.sort(random.integers(-3, 4, (2, 2, COUNT, 3)), axis=1).astype(float)
    p, q = value(AABB, low, high), value(AABB, other_low, other_high)
    shared = np.maximum(low, other_low), np.minimum(high, other_high)
    assert_array_equal(rows(maths.intersection(p, q)), np.hstack(shared))
    assert_array_equal(rows(maths.union(p, q)), np.hstack([np.minimum(low, other_low), np.maximum(high, other_high)]))
    assert_array_equal(maths.overlap(p, q), (shared[0] <= shared[1]).all(axis=1))
    assert_array_equal(maths.contains(p, q), (np.hstack(shared) == rows(q)).all(axis=1))
    assert_array_equal(rows(maths.around(maths.middle_of(p), vec(high - low) / 2)), rows(p))
    assert_array_equal(rows(maths.grown(p, 0.5)), np.hstack([low - 0.5, high + 0.5]))
    moved = value(AABB, low + other_low, high + other_low)
    assert_array_equal(rows(maths.stretched(p, vec(other_low))), rows(maths.union(p, moved)))
    assert_array_equal(rows(maths.union(p, maths.EMPTY_AABB)), rows(p))
    assert not maths.overlap(p, maths.EMPTY_AABB).any()


def test_the_primitives_agree_with_numpy_on_numbers_arrays_and_values(random):
    x, y = random.integers(-4, 5, (2, 100, 3)) / 2
    for function, expected in [
        (lanes.minimum, np.minimum(x, y)),
        (lanes.maximum, np.maximum(x, y)),
        (lanes.signed, np.where(y < 0, -x, x)),
        (lambda p, q: lanes.clamp(p, -lanes.absolute(q), lanes.absolute(q)), np.clip(x, -abs(y), abs(y))),
    ]:
        assert list(map(function, x.ravel().tolist(), y.ravel().tolist())) == expected.ravel().tolist()
        assert_array_equal(function(x, y), expected)
        assert_array_equal(rows(function(vec(x), vec(y))), expected)


def test_the_primitives_at_their_edges():
    assert [lanes.reciprocal(x) for x in (4.0, 0.0, -0.0, -4.0, math.inf, math.nan)] == [0.25, 0, 0, 0, 0, 0]
    assert [lanes.is_set(x) for x in (0.0, math.inf, math.nan)] == [True, True, False]
    assert lanes.select(True, maths.ONES, math.nan) == maths.ONES
    assert lanes.signed(2.0, -0.0) == 2
    assert lanes.clamp(math.nan, 1.0, 2.0) == 1
    assert [lanes.lowest_bit(0b1011 << bit) for bit in range(60)] == list(range(60))
