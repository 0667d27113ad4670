"""The narrow phase against brute force, on seeded random input."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import CUBE, body, fixed, turn, weightless
from tests.support.oracle import (
    CONVEX_KINDS,
    distance_to_surface,
    extent,
    gap_along,
    random_convex,
    random_rotation,
    separation,
)

TOLERANCE = 0.0012  # depths within a millimetre count as equal


def contacts_between(a, b):
    """As `b` sees them, so the normals point from `a` to `b`. Nothing pushes out, so nothing moves."""
    world = weightless(max_push_speed=0)
    fixed(world, *a)
    moving = body(world, *b)
    world.step()
    return moving.contacts


@pytest.mark.parametrize("kinds", list(combinations_with_replacement(CONVEX_KINDS, 2)), ids="-".join)
def test_every_pair_of_convex_shapes(kinds):
    rng = np.random.default_rng(sum(map(ord, "".join(kinds))))
    for wanted in (0.002, 0.01, -0.001, -0.004, -0.02, None) * 2:
        first, second = (random_convex(kind, rng) for kind in rng.permutation(kinds))
        a = first, rng.normal(size=3), random_rotation(rng)
        b = second, a[1] + rng.normal(size=3) * (0.15 if wanted is None else 0.6), random_rotation(rng)
        if wanted is not None:
            gap, direction = separation(a, b)
            b = second, b[1] + direction * (wanted - gap), b[2]
        gap, contacts = separation(a, b)[0], contacts_between(a, b)
        assert bool(contacts) == (gap < 0)
        if contacts:
            assert len(contacts) <= 4
            normal, deepest = contacts[0].normal, max(contacts, key=lambda contact: contact.depth)
            assert gap_along(a, b, normal) > gap - TOLERANCE
            assert deepest.depth == pytest.approx(-gap_along(a, b, normal), abs=TOLERANCE)
        for contact in contacts[:2] if wanted else ():
            assert max(abs(distance_to_surface(each, contact.point)) for each in (a, b)) < -gap + 0.006


@pytest.mark.parametrize("kind", CONVEX_KINDS)
def test_every_convex_shape_on_a_plane(kind):
    rng = np.random.default_rng(3)
    for depth in (-0.002, 0.001, 0.01, 0.3) * 4:
        plane = ep.Plane(rng.normal(size=3)), rng.normal(size=3), random_rotation(rng)
        normal, shape, rotation = (
            Rotation.from_quat(plane[2]).apply(plane[0].normal),
            random_convex(kind, rng),
            random_rotation(rng),
        )
        position = (
            plane[1]
            + np.cross(normal, rng.normal(size=3))
            + normal * (extent(shape, (0, 0, 0), rotation, -normal) - depth)
        )
        contacts = contacts_between(plane, (shape, position, rotation))
        assert max((contact.depth for contact in contacts), default=-0.002) == pytest.approx(depth, abs=TOLERANCE)
        for contact in contacts:
            assert contact.normal == pytest.approx(normal, abs=1e-6)
            assert -(contact.point - plane[1]) @ normal == pytest.approx(contact.depth, abs=0.006)


def test_compounds_touch_where_their_children_do():
    rng = np.random.default_rng(11)

    def compound():
        children = [
            ep.Child(random_convex(kind, rng), rng.normal(size=3) * 0.6, random_rotation(rng))
            for kind in rng.choice(CONVEX_KINDS, 3)
        ]
        position, turned = rng.normal(size=3) * 0.6, Rotation.from_quat(random_rotation(rng))
        placed = [
            (each.shape, position + turned.apply(each.position), (turned * Rotation.from_quat(each.rotation)).as_quat())
            for each in children
        ]
        return (ep.Compound([children[0], ep.Child(ep.Compound(children[1:]))]), position, turned.as_quat()), placed

    touching = 0
    for _ in range(20):
        (a, parts_a), (b, parts_b) = compound(), compound()
        depths = [-separation(p, q)[0] for p in parts_a for q in parts_b]
        found = np.array([contact.depth for contact in contacts_between(a, b)])
        assert found.max(initial=0) == pytest.approx(max(0, *depths), abs=2 * TOLERANCE)
        for depth in (depth for depth in depths if depth > 0):
            touching += 1
            assert abs(found - depth).min() < 2 * TOLERANCE
    assert touching > 10


@pytest.mark.parametrize(
    ("shape", "rotation", "lift", "count"),
    [
        (CUBE, turn((0, 1, 0), 45), 0.5, 4),
        (CUBE, turn((0, 0, 1), 45), np.sqrt(0.5), 2),
        (ep.Capsule(0.2, 3), turn((0, 0, 1), 90), 0.2, 2),
        (ep.Cylinder(0.2, 3), turn((0, 0, 1), 90), 0.2, 2),
        (ep.Cylinder(0.3, 1), (0, 0, 0, 1), 0.5, 4),
        (ep.Cone(0.3, 1), turn((0, 0, 1), 180), 0.5, 1),
    ],
)
@pytest.mark.parametrize("table", [CUBE, ep.Hull(np.indices((2, 2, 2)).reshape(3, -1).T - 0.5), ep.Cylinder(0.5, 1)])
def test_faces_and_edges_get_a_full_manifold(table, shape, rotation, lift, count):
    contacts = contacts_between((table, (0, -0.5, 0)), (shape, (0, lift - 0.001, 0), rotation))
    assert [contact.depth for contact in contacts] == pytest.approx([0.001] * count, abs=1e-5)
    assert np.array([contact.normal for contact in contacts]) == pytest.approx(np.array([(0, 1, 0)] * count), abs=1e-6)
