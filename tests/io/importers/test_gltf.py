"""glTF scenery and both physics extensions, against closed forms."""

import json
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ecs_physics as ep
from tests.io.importers import models
from tests.io.importers.gltf_physics import CUBE, DOWN, OMI, QUARTER, SOLID, khr, node
from tests.io.importers.models import gltf
from tests.support.building import turn


def test_a_plain_file_is_static_scenery(load):
    nodes = [
        {"children": [1, 2], "translation": [10, 0, 0], "scale": [1, 4, 1]},
        {"name": "mirrored", "mesh": 0, "scale": [-1, 1, 1], "extras": {"kind": "wall"}},
        {"name": "sheared", "mesh": 0, "translation": [5, 0, 0], "rotation": turn((0, 0, 1), 45).tolist()},
        {"name": "matrix", "mesh": 0, "matrix": [2, 0, 0, 0, 0, 6, 0, 0, 0, 0, 2, 0, 0, 1, 0, 1]},
    ]
    world = load(models.glb(nodes, [CUBE]), "scene.glb")
    hits = world.raycast_many([(10, 9, 0), (15.1, 9, 0), (0, 9, 0)], [DOWN] * 3)
    assert_allclose(hits.point[:, 1], [2, 4 * (math.sqrt(0.5) - 0.1), 4], atol=1e-6)
    assert (world["mirrored"].data, world["mirrored"].rigid_body) == ({"kind": "wall"}, None)


@pytest.mark.parametrize(("mode", "order"), [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_strips_fans_strides_and_sparse_quantised_points(mode, order, scene):
    corners = np.array([(0, 0, 0, 9), (0, 0, 255, 9), (255, 0, 255, 9), (255, 0, 0, 9)], "u1")[order]
    stale = np.concatenate([corners[:3], [(1, 1, 1, 1)]]).astype("u1")
    document, _ = models.gltf_document([{"mesh": 0}])
    sparse = {"count": 1, "indices": {"bufferView": 1, "componentType": 5121}, "values": {"bufferView": 1}}
    sparse["values"]["byteOffset"] = 1
    document |= {
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "mode": mode}]}],
        "accessors": [
            {"bufferView": 0, "componentType": 5121, "normalized": True, "count": 4, "type": "VEC3", "sparse": sparse}
        ],
        "bufferViews": [
            {"buffer": 0, "byteLength": 16, "byteStride": 4},
            {"buffer": 0, "byteOffset": 16, "byteLength": 5},
        ],
    }
    (sheet,) = scene(models.embedded(document, stale.tobytes() + b"\3" + corners[3].tobytes()))
    a, b, c = sheet.collider.shape.vertices[sheet.collider.shape.triangles.T]
    assert_allclose(np.cross(b - a, c - a), [(0, 1, 0)] * 2)


@pytest.mark.parametrize(
    ("kind", "fields", "scale", "expected"),
    [
        ("box", {"size": [1, 2, 3]}, [2, -1, 1], ep.Box((2, 2, 3))),
        ("sphere", {}, [3, 3, 3], ep.Sphere(1.5)),
        ("capsule", {"height": 1}, [2, 2, 2], ep.Capsule(0.5, 3)),
        ("cylinder", {}, [2, 4, 2], ep.Cylinder(0.5, 2)),
        ("cylinder", {"radiusTop": 0}, [1, 1, 1], ep.Cone(0.25, 0.5)),
        ("plane", {}, [1, 1, 1], ep.Plane()),
    ],
)
def test_implicit_shapes_take_their_nodes_scale(kind, fields, scale, expected, scene):
    world = scene(khr([node("a", {"collider": SOLID}, scale=scale)], [{"type": kind, kind: fields}]))
    assert world["a"].collider.shape == expected


@pytest.mark.parametrize(
    ("kind", "fields", "volume", "top"),
    [
        ("sphere", {"radius": 1}, 4 / 3 * math.pi, 1),
        ("cylinder", {"radiusBottom": 1, "radiusTop": 0.5, "height": 3}, math.pi * 1.75, 1.5),
        ("capsule", {"radiusBottom": 1, "radiusTop": 0, "height": 2}, math.pi * 1.5, 1),
    ],
)
def test_other_round_shapes_become_hulls(kind, fields, volume, top, scene):
    world = scene(khr([node("a", {"collider": SOLID, "motion": {}}, scale=[2, 1, 1])], [{"type": kind, kind: fields}]))
    assert world["a"].rigid_body.mass == pytest.approx(2000 * volume, rel=0.04)  # 24 segments lose 3% of a ball
    assert world.raycast((0, 9, 0), DOWN).point[1] == pytest.approx(top)


@pytest.mark.parametrize("geometry", [{"node": 2}, {"mesh": 0}, {"mesh": 0, "convexHull": True}])
def test_meshes_collide_and_a_dynamic_convex_one_is_its_hull(geometry, scene):
    ground = node("ground", {"collider": {"geometry": geometry}}, scale=[9, 1, 9])
    falling = node("a", {"collider": {"geometry": geometry}, "motion": {}}, translation=[0, 2, 0])
    world = scene(khr([ground, falling, {"mesh": 0, "hidden": True}]))
    world.step(90)
    assert isinstance(world["ground"].collider.shape, ep.Hull if "convexHull" in geometry else ep.Mesh)
    assert world["a"].transform.position[1] == pytest.approx(1, abs=0.006)


def test_colliders_below_a_motion_are_one_body(scene):
    motion = {"linearVelocity": [1, 0, 0], "gravityFactor": 0}
    world = scene(
        khr(
            [
                node("body", {"motion": motion}, children=[1, 3], rotation=QUARTER),
                {"children": [2], "translation": [2, 0, 0]},
                node("left", {"collider": SOLID}, scale=[1, 3, 1]),
                node("right", {"collider": SOLID, "trigger": SOLID}, translation=[-2, 0, 0]),
            ]
        )
    )
    assert world["body"].rigid_body.mass == pytest.approx(4000)
    assert_allclose(world["body"].rigid_body.center_of_mass, (1, 0, 0), atol=1e-9)
    world.step(60)
    assert_allclose(world["right.trigger"].transform.position, (0, 0, 1), atol=1e-5)


def test_mass_properties_and_zero_as_infinite(scene):
    motions = {
        "given": {"mass": 2, "inertiaDiagonal": [1, 2, 3], "inertiaOrientation": QUARTER, "centerOfMass": [0, 1, 0]},
        "stiff": {"mass": 2, "inertiaDiagonal": [0, 1, 0]},
        "pinned": {"mass": 0, "inertiaDiagonal": [1, 1, 1]},
    }
    world = scene(khr([node(name, {"motion": motion}) for name, motion in motions.items()]))
    assert_allclose(world["given"].rigid_body.inertia, np.diag([3, 2, 1]), atol=1e-9)
    assert_allclose(world["given"].rigid_body.center_of_mass, (0, 1, 0))
    world["stiff"].rigid_body.apply_torque((60, 60, 60))
    world.step()
    assert_allclose(world["stiff"].velocity.angular, (0, 1, 0), atol=1e-4)
    assert_allclose(world["pinned"].velocity.linear, 0)


@pytest.mark.parametrize(
    ("mixes", "friction"),
    [(("maximum", "average"), 0.5), (("maximum", "minimum"), 0.2), (("multiply", "maximum"), 0.8)],
)
def test_the_first_combine_rule_that_either_names_counts(mixes, friction, scene):
    materials = [{"dynamicFriction": mu, "frictionCombine": mix} for mu, mix in zip((0.2, 0.8), mixes, strict=True)]
    ground = node("ground", {"collider": SOLID | {"physicsMaterial": 0}}, scale=[99, 1, 99])
    sliding = {"collider": SOLID | {"physicsMaterial": 1}, "motion": {"linearVelocity": [5, 0, 0]}}
    world = scene(
        khr([ground, node("a", sliding, translation=[0, 0.6, 0], scale=[1, 0.2, 1])], physicsMaterials=materials)
    )
    world.step(200)
    assert world["a"].transform.position[0] == pytest.approx(25 / (2 * friction * 9.81), rel=0.02)


@pytest.mark.parametrize(
    ("own", "rests"),
    [
        ({"collisionSystems": ["props"]}, True),
        ({"collisionSystems": ["ghosts"]}, False),
        ({"collisionSystems": ["props"], "collideWithSystems": ["props"]}, False),
        ({"collisionSystems": ["props"], "notCollideWithSystems": ["ground"]}, False),
    ],
)
def test_both_filters_must_allow_a_touch(own, rests, scene):
    filters = [{"collisionSystems": ["ground"], "collideWithSystems": ["props"]}, own]
    ground = node("ground", {"collider": SOLID | {"collisionFilter": 0}})
    falling = node("a", {"collider": SOLID | {"collisionFilter": 1}, "motion": {}}, translation=[0, 1, 0])
    world = scene(khr([ground, falling], collisionFilters=filters))
    world.step(60)
    assert (world["a"].transform.position[1] > 0.9) == rests


def test_omi_bodies_shapes_and_compound_triggers(scene):
    shapes = [
        {"type": "capsule"},
        {"type": "convex", "convex": {"mesh": 0}},
        {"type": "trimesh", "trimesh": {"mesh": 0}},
    ]
    nodes = [
        node("pill", {"motion": {"type": "dynamic", "linearVelocity": [1, 2, 3]}}, OMI, children=[1]),
        node("shape", {"collider": {"shape": 0}}, OMI),
        node("listed", {"trigger": {"nodes": [3, 4]}}, OMI, children=[3, 4, 5]),
        *(node(f"part{k}", {"trigger": {"shape": 1}}, OMI, translation=[k, 0, 0]) for k in range(3)),
        node("lift", {"motion": {"type": "kinematic"}, "collider": {"shape": 1}}, OMI, children=[7]),
        node("deck", {"collider": {"shape": 2}}, OMI, translation=[0, 7, 0]),
        node("gathering", {"trigger": {}}, OMI, children=[9]),
        {"children": [10]},
        node("below", {"trigger": {"shape": 0}}, OMI),
    ]
    world = scene(gltf(nodes, [CUBE], extensions={"OMI_physics_shape": {"shapes": shapes}}))
    assert (world["pill"].collider.shape, world["pill"].rigid_body.mass) == (ep.Capsule(0.5, 2), 1)
    assert_allclose(world["pill"].velocity.linear, (1, 2, 3))
    assert [each.name for each in world if each.area] == ["listed", "part2", "gathering"]
    assert len(world["listed"].collider.shape.children) == 2
    assert world.raycast((0, 9, 0), DOWN).entity.team.parent.name == "lift"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes": [{"children": [0]}], "scenes": [{"nodes": [0]}]}, r"nodes\[0\]: a node must have one parent"),
        ({"nodes": [{"mesh": 3}]}, r"nodes\[0\]\.mesh: the index 3 is out of range"),
        ({"buffers": [{"uri": "gone.bin"}]}, r"buffers\[0\]\.uri: no such file beside this one: 'gone.bin'"),
        ({"buffers": [{"uri": "data:;base64,AAAA"}]}, r"accessors\[0\]: it needs 96 bytes"),
        ({"extensionsRequired": ["KHR_draco_mesh_compression"]}, "export the file without compression"),
        ({"asset": {"version": "1.0"}}, "only glTF 2.0"),
        ({"asset": {"version": "2.1", "minVersion": "2.1"}}, r"asset\.minVersion: only glTF 2.0"),
        ({"extensionsRequired": ["KHR_materials_ior", "ACME_warp"]}, r"extensionsRequired\[1\]: .* 'ACME_warp'"),
        ({"extensionsRequired": ["ACME_physics_materials"]}, "which is not read"),
    ],
)
def test_a_fault_has_its_place(change, message, scene):
    with pytest.raises(ep.SceneError, match=rf"scene\.gltf: .*{message}"):
        scene(json.dumps(json.loads(gltf([{"mesh": 0}], [CUBE])) | change))
