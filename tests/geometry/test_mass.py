"""Mass properties against a sum over a fine grid."""

import numpy as np
import pytest
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import CUBE, SOLIDS, body, rock, turn

CELL = 0.0125
GRID = (np.indices((128,) * 3).reshape(3, -1).T - 63.5) * CELL


def inside(shape, points):
    y, out = points[:, 1], np.hypot(points[:, 0], points[:, 2])
    match shape:
        case ep.Sphere(radius):
            return np.hypot(y, out) < radius
        case ep.Box(size):
            return (abs(points) < np.divide(size, 2)).all(axis=1)
        case ep.Capsule(radius, height):
            return np.hypot(np.maximum(abs(y) - height / 2 + radius, 0), out) < radius
        case ep.Cylinder(radius, height):
            return (abs(y) < height / 2) & (out < radius)
        case ep.Cone(radius, height):
            return (y > -height / 2) & (out < radius * (0.5 - y / height))
        case ep.Hull(corners):
            return Delaunay(corners).find_simplex(points) >= 0
    return sum(
        inside(each.shape, Rotation.from_quat(each.rotation).inv().apply(points - each.position))
        for each in shape.children
    )


TILTED = ep.Compound(
    [ep.Child(ep.Cone(0.3, 0.8), (0.2, 0.1, 0), turn((1, 2, 3), 50)), ep.Child(rock(2, radius=0.3), (-0.4, 0, 0.2))]
)


@pytest.mark.parametrize("shape", [*SOLIDS.values(), TILTED], ids=[*SOLIDS, "tilted"])
def test_mass_centre_and_inertia(shape):
    rigid = body(ep.World(), shape, density=700).rigid_body
    masses = inside(shape, GRID) * 700 * CELL**3
    centre = masses @ GRID / masses.sum()
    moment = (GRID - centre).T * masses @ (GRID - centre)
    assert rigid.mass == pytest.approx(masses.sum(), rel=0.005)
    assert rigid.center_of_mass == pytest.approx(centre, abs=0.001)
    assert rigid.inertia == pytest.approx(np.trace(moment) * np.eye(3) - moment, abs=0.005 * np.trace(moment))


def test_what_is_given_overrides_what_is_derived_until_it_is_unset():
    crate = body(ep.World(), CUBE, rigid={"mass": 12})
    assert crate.rigid_body.inertia == pytest.approx(2 * np.eye(3))
    crate.rigid_body.inertia, crate.rigid_body.mass = (1, 2, 3), None
    crate.collider.shape = ep.Box((2, 1, 1))
    assert crate.rigid_body.mass == pytest.approx(2000)
    assert crate.rigid_body.inertia == pytest.approx(np.diag((1, 2, 3)))
