"""glTF compounds whose children differ, concave bodies, and meshes that are morphed, skinned or instanced."""

import json

import numpy as np
import pytest
import trimesh

import ecs_physics as ep
from ecs_physics.cli import main
from ecs_physics.io.importers import decomposition
from tests.io.importers.gltf_physics import BOX, CUBE, DOWN, KHR, OMI, QUARTER, SOLID, khr, node
from tests.io.importers.models import box_triangles, embedded, gltf, gltf_document
from tests.support.building import body

MESH = {"geometry": {"mesh": 0}}
OPEN_BOX = CUBE[(CUBE[:, :, 1] < 0.5).any(axis=1)]
PROFILE = np.array([(0, -0.5), (0.5, -0.5), (0.5, 0.5), (0.4, 0.5), (0.4, -0.4), (0, -0.4)])
CUP = np.array(trimesh.creation.revolve(PROFILE, sections=12).triangles)[..., [1, 2, 0]]
SHELL = np.concatenate([CUBE, 0.8 * CUBE[:, ::-1]])
CROSS = np.concatenate([box_triangles(-half, half) for half in 0.1 + 0.4 * np.eye(3)])


def dumbbell(kind, key, **tables):
    ends = [node(f"end{k}", {kind: SOLID | {key: k}}, translation=[0, 2 * k - 1, 0]) for k in range(2)]
    whole = {"motion": {}} if kind == "collider" else {"trigger": {"nodes": [1, 2]}}
    ground = node("ground", {"collider": SOLID | {key: 2}}, translation=[0, -3.5, 0], scale=[99, 1, 99])
    return khr([node("a", whole, children=[1, 2]), *ends, ground], **tables)


@pytest.mark.parametrize(("solid_end", "height"), [(0, -1.5), (1, -3.5)])
def test_each_child_keeps_its_filter_also_in_the_cache_and_a_converted_file(solid_end, height, write, tmp_path):
    filters = [{"notCollideWithSystems": ["ground"] * (k != solid_end)} for k in range(2)]
    text = dumbbell("collider", "collisionFilter", collisionFilters=[*filters, {"collisionSystems": ["ground"]}])
    path, converted = write(text, "a.gltf"), tmp_path / "a.json"
    assert main(["convert", str(path), str(converted)]) == 0
    for world in map(ep.load_scene, (path, converted)):
        world.step(90)
        assert world["a"].transform.position[1] == pytest.approx(height, abs=0.01)


def test_each_child_keeps_its_material(write):
    materials = [{"name": name, "dynamicFriction": mu} for name, mu in (("ice", 0.1), ("tar", 0.9), ("floor", 0.3))]
    path = write(dumbbell("collider", "physicsMaterial", physicsMaterials=materials), "a.gltf")
    for name, rotation, friction in (("ice", (0, 0, 0, 1), 0.2), ("tar", (1, 0, 0, 0), 0.6)):
        world = ep.load_scene(path)
        slider = world["a"]
        slider.transform.position, slider.transform.rotation = (0, -1.5, 0), rotation
        slider.rigid_body.lock, slider.velocity.linear = ["rx", "ry", "rz"], (3, 0, 0)
        assert world.raycast((-5, -2.5, 0), (1, 0, 0)).material == name
        world.step(120)
        assert slider.transform.position[0] == pytest.approx(9 / (2 * friction * 9.81), rel=0.03)


def test_each_part_of_a_trigger_keeps_its_filter(scene):
    filters = [{"notCollideWithSystems": ["prop"]}, {}, {"collisionSystems": ["prop"]}]
    world = scene(dumbbell("trigger", "collisionFilter", collisionFilters=filters))
    like = {key: getattr(world["ground"].collider, key) for key in ("layer", "mask")}
    ball = ep.Collider(ep.Sphere(0.1), **like), ep.RigidBody(gravity_scale=0)
    visitor = world.spawn(ep.Transform((0, -1, 0)), *ball)
    for height, occupants in ((-1, []), (1, [visitor])):
        visitor.transform.position = 0, height, 0
        world.step(2)
        assert world["a"].area.occupants == occupants


@pytest.mark.parametrize(("rule", "friction"), [({}, 0.25), ({"frictionCombine": "maximum"}, 0.5)])
def test_friction_is_averaged_unless_a_rule_is_named(rule, friction, scene):
    ground = node("ground", {"collider": SOLID | {"physicsMaterial": 0}}, scale=[99, 1, 99])
    sliding = {"collider": SOLID | {"physicsMaterial": 1}, "motion": {"linearVelocity": [4, 0, 0]}}
    materials = [{"dynamicFriction": 0}, {"dynamicFriction": 0.5} | rule]
    world = scene(khr([ground, node("a", sliding, translation=[0, 1, 0])], physicsMaterials=materials))
    world.step(120)
    assert world["a"].transform.position[0] == pytest.approx(16 / (2 * friction * 9.81), rel=0.02)


@pytest.mark.parametrize(
    ("mesh", "floor"), [(CUP, -0.4), (OPEN_BOX, -0.5), (OPEN_BOX[:, ::-1], -0.5), (SHELL, -0.4), (CUBE[:, ::-1], -0.5)]
)
@pytest.mark.parametrize("size", [0.2, 5])
def test_a_dynamic_mesh_holds_a_ball_in_its_hollow(mesh, floor, size, scene):
    world = scene(khr([node("cup", {"collider": MESH, "motion": {"mass": 5}}, scale=[size] * 3)], meshes=[mesh]))
    world.spawn(ep.Transform((0, -0.51 * size, 0)), ep.Collider(ep.Plane()))
    ball = world.spawn(ep.Collider(ep.Sphere(0.3 * size)), ep.RigidBody(mass=1))
    world.step(90)
    height = (ball.transform.position - world["cup"].transform.position)[1] / size
    assert height == pytest.approx(floor + 0.3, abs=0.015)


@pytest.mark.parametrize("name", ["cup", "shell", "cross", "torus", "dented"])
def test_convex_parts_fill_a_solid_and_no_more(name, scene):
    dented = trimesh.creation.icosphere(1)
    dented.vertices[:12] *= 0.5
    others = {"torus": trimesh.creation.torus(1, 0.4, 12, 8).triangles, "dented": dented.triangles}
    triangles = np.array({"cup": CUP, "shell": SHELL, "cross": CROSS, **others}[name], np.float32).astype(float)
    world = scene(khr([node("a", {"collider": MESH, "motion": {}})], meshes=[triangles]))
    size = np.ptp(triangles.reshape(-1, 3), axis=0).max()
    points = np.random.default_rng(0).uniform(triangles.min((0, 1)), triangles.max((0, 1)), (300, 3))
    for point in points:
        a, b, c = (triangles - point).swapaxes(0, 1)
        signs = np.sign([np.cross(p, q)[:, 1] for p, q in ((a, b), (b, c), (c, a))]).sum(axis=0)
        crossed = (abs(signs) == 3) & (np.sign((np.cross(a, b) * c).sum(axis=1)) == np.sign(signs))
        is_inside = np.sign(signs[crossed]).sum() > 0  # by the crossings of a ray along Y
        nearest = trimesh.triangles.closest_point(triangles, np.tile(point, (len(triangles), 1)))
        if is_inside or np.linalg.norm(nearest - point, axis=1).min() > 0.02 * size:
            assert bool(world.clip.overlaps(ep.Sphere(1e-4), point)) == is_inside


def test_a_concave_trigger_does_not_notice_what_is_in_its_hollow(scene):
    world = scene(khr([node("a", {"trigger": MESH})], meshes=[CUP]))
    _, in_wall = (body(world, ep.Sphere(0.02), (0, y, 0)) for y in (0, -0.45))
    world.step()
    assert world["a"].area.occupants == [in_wall]


def test_hollows_that_are_filled_are_listed(scene, monkeypatch, caplog):
    monkeypatch.setattr(decomposition, "MOST_CUTS", 2)
    holed = np.array(trimesh.creation.icosphere(2).triangles[1:])
    scene(khr([node("cup", {"collider": MESH, "motion": {}})], meshes=[CUP]))
    world = scene(khr([node("ball", {"collider": MESH, "motion": {}})], meshes=[holed]))
    assert isinstance(world["ball"].collider.shape, ep.Hull)
    assert "shallow hollows in intricate meshes: cup (up to" in caplog.text
    assert "small holes in meshes of dynamic bodies and triggers: ball" in caplog.text


def test_an_open_collider_mesh_is_solid_from_both_sides(scene):
    world = scene(khr([node("bin", {"collider": MESH})], meshes=[OPEN_BOX]))
    ball = body(world, ep.Sphere(0.2), (0, 1, 0))
    world.step(90)
    assert ball.transform.position[1] == pytest.approx(-0.3, abs=0.01)


@pytest.mark.parametrize("kind", ["box", "sphere", "capsule", "cylinder", "plane", "mesh"])
@pytest.mark.parametrize("use", ["collider", "trigger"])
def test_a_zero_scale_disables_a_shape_also_from_above(kind, use, scene):
    physics = {use: MESH if kind == "mesh" else SOLID}
    nodes = [{"scale": [0, 0, 0], "children": [1]}, node("below", physics), node("own", physics, scale=[0, 0, 0])]
    world = scene(khr(nodes, [BOX if kind == "mesh" else {"type": kind}]))
    assert not any(each.collider or each.area for each in world)


def with_arrays(nodes, arrays, primitive=(), attributes=(), mesh=(), **more):
    """A cube, whose accessors are followed by these as 2, 3, ..."""
    document, buffer = gltf_document(nodes, [CUBE], **more)
    for array in map(np.asarray, arrays):
        code, dtype = (5126, "<f4") if array.dtype.kind == "f" else (5123, "<u2")
        kind = {3: "VEC3", 4: "VEC4", 16: "MAT4"}[array.shape[1]]
        view = len(document["bufferViews"])
        document["accessors"].append({"bufferView": view, "componentType": code, "count": len(array), "type": kind})
        document["bufferViews"].append({"buffer": 0, "byteOffset": len(buffer), "byteLength": 4 * array.size})
        buffer += array.astype(dtype).tobytes().ljust(4 * array.size, b"\0")
    document["meshes"][0].update(mesh)
    document["meshes"][0]["primitives"][0].update(primitive)
    document["meshes"][0]["primitives"][0]["attributes"].update(attributes)
    return embedded(document, buffer)


@pytest.fixture(params=["scenery", "collider", "model"])
def heights(request, write):
    """Of the first node's mesh at some places (x, z), however it comes into the world."""

    def heights(places, nodes, *arrays, **more):
        if request.param == "collider":
            nodes[0].setdefault("extensions", {})[KHR] = {"collider": {"geometry": {"node": 0}}}
        path = write(with_arrays(nodes, arrays, **more), "a.gltf")
        world = ep.World() if request.param == "model" else ep.load_scene(path)
        if request.param == "model":
            world.spawn(ep.Collider(ep.Model(path)))
        return [(hit := world.raycast((x, 99, z), DOWN)) and round(hit.point[1], 4) for x, z in places]

    return heights


def instancing(**attributes):
    return {"EXT_mesh_gpu_instancing": {"attributes": attributes}}


def test_instances_are_placed_within_their_node(heights):
    nodes = [{"mesh": 0, "translation": [0, 10, 0], "extensions": instancing(TRANSLATION=2, ROTATION=3, SCALE=4)}]
    shifts, scales = [(5.0, 0, 0), (10, 1, 0), (20, 0, 0)], [(1.0, 1, 1), (6, 3, 1), (0, 0, 0)]
    places = [(0, 0), (5, 0), (10, 2.5), (12, 0), (20, 0)]
    assert heights(places, nodes, shifts, [(0, 0, 0, 1), QUARTER, QUARTER], scales) == [None, 10.5, 12.5, None, None]


def test_instances_must_agree_in_number(scene):
    nodes = [{"mesh": 0, "extensions": instancing(TRANSLATION=2, SCALE=3)}]
    with pytest.raises(ep.SceneError, match=r"nodes\[0\].*attributes: they must all have the same count"):
        scene(with_arrays(nodes, [np.ones((2, 3)), np.ones((3, 3))]))


@pytest.mark.parametrize(("own", "top"), [({}, 1.5), ({"weights": [1, -0.5]}, 1), ({"weights": [0, 0]}, 0.5)])
def test_morph_weights_count_and_a_nodes_come_first(own, top, heights):
    lifts = [np.tile((0, rise, 0), (8, 1)) for rise in (2.0, 3.0)]
    more = {"primitive": {"targets": [{"POSITION": 2}, {"POSITION": 3}]}, "mesh": {"weights": [0.5, 0]}}
    assert heights([(0, 0)], [{"mesh": 0} | own], *lifts, **more) == [top]


def test_a_skinned_mesh_stands_where_its_joints_put_it(heights):
    nodes = [{"mesh": 0, "skin": 0, "translation": [50, 0, 0]}, {"translation": [0, 4, 0]}, {"translation": [8, 0, 0]}]
    binds = np.tile(np.eye(4).ravel(), (2, 1))
    binds[0, 13] = -2
    arrays = np.tile((0, 1, 0, 0), (8, 1)), np.tile((0.75, 0.25, 0, 0), (8, 1)), binds
    more = {"attributes": {"JOINTS_0": 2, "WEIGHTS_0": 3}, "skins": [{"joints": [1, 2], "inverseBindMatrices": 4}]}
    assert heights([(2, 0), (50, 0)], nodes, *arrays, **more) == [2, None]


def test_what_is_not_read_is_listed(scene, caplog):
    nodes = [node("old", {"type": "rigid"}, OMI), node("a", {"collider": MESH, "motion": {"drag": 1}})]
    document = json.loads(gltf(nodes, [CUBE], extensionsUsed=["ACME_wind", "KHR_texture_transform"]))
    document["meshes"][0]["primitives"].append({"attributes": {"POSITION": 0}, "mode": 1})
    document |= {"scenes": [*document["scenes"], {"name": "attic"}], "animations": [{}]}
    scene(json.dumps(document))
    assert {line.strip() for line in caplog.messages[-1].splitlines()[1:]} == {
        "points and lines: mesh0",
        "extensions: ACME_wind",
        f"unknown keys of {OMI}: type",
        f"unknown keys of {KHR}: drag",
        "animations: animation0",
        "scenes other than the default: attic",
    }
