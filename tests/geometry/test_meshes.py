"""Broken meshes are cleaned, or refused with the cause."""

import pickle

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import CUBE, body, fixed, height, weightless
from tests.support.levels import sheet, track

SQUARE = [(-2, 0, -2), (-2, 0, 2), (2, 0, -2), (2, 0, 2)]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"vertices": SQUARE, "triangles": [(0, 1, 2), (1, 4, 2)]}, r"triangles\[1\]\[1\].*out of range.*4 vertices"),
        ({"vertices": SQUARE, "triangles": [(0, -1, 2)]}, r"triangles\[0\]\[1\]"),
        ({"vertices": SQUARE, "triangles": [(0, 1.5, 2)]}, "whole number"),
        ({"vertices": SQUARE, "triangles": [(0, 1, 2, 3)]}, "3 indices"),
        ({"vertices": SQUARE, "triangles": [0, 1, 2]}, "3 indices"),
        ({"vertices": SQUARE, "triangles": []}, "triangles"),
        ({"vertices": SQUARE, "triangles": [(0, 1, 1), (2, 2, 2)]}, "no triangle has any area"),
        ({"vertices": [*SQUARE, (0, np.nan, 0)], "triangles": [(0, 1, 4)]}, r"vertices\[4\]\[1\]"),
        ({"vertices": "teapot", "triangles": [(0, 1, 2)]}, "vertices"),
        ({"heights": [[0, 0], [0]]}, "equal length"),
        ({"heights": [[0, 0]]}, "at least 2"),
        ({"heights": np.zeros((2, 2, 2))}, "heights"),
        ({"heights": [[0, 0], [np.inf, 0]]}, r"heights\[1\]\[0\]"),
        ({"heights": [[0, 0], [0, 0]], "spacing": (1, 0)}, "spacing"),
    ],
)
def test_a_broken_mesh_is_refused_with_the_cause(fields, cause):
    cls = ep.Mesh if "vertices" in fields else ep.Heightfield
    with pytest.raises((ValueError, TypeError), match=cause):
        cls(**fields)
    with pytest.raises(ep.SceneError, match=cause):
        ep.load_scene({"entities": [{"collider": {"shape": {"type": cls.__name__.lower(), **fields}}}]})


def test_flat_and_repeated_triangles_are_left_out_and_the_rest_keep_their_numbers():
    world = weightless()
    mesh = ep.Mesh([*SQUARE, (0, 0, 0)], [(0, 0, 1), (0, 1, 2), (1, 2, 0), (1, 4, 2), (1, 3, 2), (0, 1, 2)])
    fixed(world, mesh)
    assert repr(mesh) == "<Mesh of 2 triangles>"
    assert world.raycast_many([(-1, 1, -1), (1, 1, 1)], (0, -1, 0)).part.tolist() == [1, 4]


@pytest.mark.parametrize("flaw", ["soup", "cracked", "two-sided", "doubled"])
def test_a_crate_slides_over_an_untidy_mesh(flaw):
    world, tidy = ep.World(), sheet(12, 24)
    vertices = tidy.vertices[tidy.triangles].reshape(-1, 3)
    triangles = np.arange(len(vertices)).reshape(-1, 3)
    if flaw == "cracked":
        vertices = vertices + np.random.default_rng(0).normal(size=vertices.shape) * 1e-6
    extra = {"two-sided": triangles[:, ::-1], "doubled": triangles}.get(flaw, triangles[:0])
    fixed(world, ep.Mesh(vertices, np.r_[triangles, extra]))
    crate = body(world, CUBE, (-5, 0.5, -1), linear=(4.8, 0, 1.4), friction=0)
    positions, _, _ = track(world, crate, 120)
    assert crate.velocity.linear == pytest.approx((4.8, 0, 1.4), abs=0.05)
    assert abs(positions[:, 1] - 0.5).max() < 0.0055


@pytest.mark.parametrize("shape", [sheet(4), ep.Heightfield(np.zeros((2, 2)))], ids=repr)
def test_a_dynamic_mesh_is_refused_with_what_to_use(shape):
    world = ep.World()
    crate, ground = body(world, CUBE, (0, 1, 0)), body(world, shape, rigid={"kinematic": True})
    for attempt in (
        lambda: body(world, shape),
        lambda: setattr(crate.collider, "shape", shape),
        lambda: setattr(ground.rigid_body, "kinematic", False),
        lambda: ground.add(ep.RigidBody()),
    ):
        with pytest.raises(ValueError, match=r"(?i)hull.*compound"):
            attempt()
    world.step(90)
    assert (len(world), height(crate)) == (2, pytest.approx(0.5, abs=0.003))


def test_a_mesh_is_a_value_that_keeps_no_tie_to_its_arrays():
    vertices, triangles = np.array(SQUARE, np.float32), np.array([(0, 1, 2)], np.uint16)
    mesh = ep.Mesh(vertices, triangles)
    vertices[0], triangles[0] = 9, 0
    assert mesh == ep.Mesh(SQUARE, [(0, 1, 2)]) == pickle.loads(pickle.dumps(mesh)) != ep.Mesh(SQUARE, [(0, 1, 3)])
