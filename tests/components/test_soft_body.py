"""A soft body as a component: its sources, its errors, and all that any entity can do."""

import copy
import json
import pickle
import subprocess
import sys

import esper
import jsonschema
import numpy as np
import pytest
import trimesh

import ecs_physics as ep
from ecs_physics.kernel import host
from tests.support.building import CUBE, body, fixed, floor, height, turn
from tests.support.cloth import banner, net, sheet, steps_to_sleep, volume
from tests.support.invariants import check_world
from tests.support.laundry import laundry

SQUARE = [(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)]
HALVES = [(0, 1, 2), (0, 2, 3)]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"vertices": []}, "vertices: a soft body needs vertices"),
        ({"triangles": [(0, 1, 2), (0, 2, 2)]}, r"triangles\[1\]: is degenerate"),
        ({"vertices": [(0, 0, 0), (1, 0, 0), (2, 0, 0), (0, 1, 0)]}, r"triangles\[0\]: is degenerate"),
        ({"triangles": [(0, 1, 4)]}, r"triangles\[0\]\[2\]: there is no vertex 4"),
        ({"triangles": [(0, 1, -1)]}, r"triangles\[0\]\[2\]"),
        ({"triangles": [(0, 1, 1.5)]}, r"triangles\[0\]\[2\]"),
        ({"triangles": [(0, 1, 2), (2, 1, 0)]}, r"triangles\[1\]: is given twice"),
        ({"edges": [(1, 1)]}, r"edges\[0\]: is degenerate"),
        ({"vertices": [(0, 0, np.nan), *SQUARE[1:]]}, r"vertices\[0\]\[2\]"),
        ({"pinned": [0, 9]}, r"pinned\[1\]: there is no vertex 9"),
        ({"pinned": [0, 0]}, "pinned or attached already"),
        ({"pinned": [1], "attachments": [{"body": 1, "vertices": [1]}]}, r"attachments\[0\].vertices\[0\]"),
        ({"pressure": 5}, "pressure: needs a closed mesh, but it is open along the edge"),
        ({"positions": SQUARE[:3]}, "has 3 rows, but there are 4 vertices"),
        ({"shape": {"type": "ball"}}, "not both"),
        ({"mass": 0}, "mass"),
    ],
)
def test_a_fault_gets_one_error_with_its_place(fields, message):
    fields = {"vertices": SQUARE, "triangles": HALVES} | fields
    with pytest.raises(ValueError, match=message):
        ep.SoftBody(**fields)
    with pytest.raises(ep.SceneError, match=message) as caught:
        ep.load_scene({"entities": [{"id": 1, "transform": {}}, {"soft_body": fields}]})
    assert caught.value.path.startswith("entities[1].soft_body")


def test_a_refused_change_changes_nothing():
    world = ep.World()
    cloth, other, crate = banner(world), banner(world), body(world, CUBE, (5, 0, 0))
    post = world.spawn(ep.Transform((5, 1, 0)))
    world.spawn(ep.Joint("ball", post, crate))
    together = [{"name": "new", "soft_body": {"shape": {"type": "ball"}}}, {"joint": {"type": "ball", "a": "new"}}]
    before = world.state_hash()
    for change, message in [
        (lambda: setattr(cloth.soft_body, "pressure", 1), "closed mesh"),
        (lambda: setattr(cloth.soft_body, "pinned", [256]), "no vertex 256"),
        (lambda: setattr(cloth.soft_body, "vertices", SQUARE), "cannot change"),
        (lambda: setattr(cloth.soft_body, "positions", np.full((256, 3), np.inf)), "finite"),
        (lambda: setattr(cloth.soft_body, "attachments", [ep.Attachment(other, [99])]), "not be a soft body"),
        (lambda: cloth.add(ep.RigidBody()), "cannot have both"),
        (lambda: crate.add(ep.SoftBody.ball()), "cannot have both"),
        (lambda: cloth.add(ep.Team(parent=crate)), "cannot have both|cannot be bound"),
        (lambda: world.spawn(ep.Joint("ball", cloth, crate)), "soft body"),
        (lambda: crate.add(ep.Team(parent=cloth)), "soft body"),
        (lambda: world.spawn_scene({"entities": together}), r"entities\[1\].joint.a: must not be a soft body"),
        (lambda: post.add(ep.SoftBody.ball()), "has joints cannot be a soft body"),
        (lambda: ep.SoftBody.cloth(resolution=1000), "at most 262,144 vertices"),
        (lambda: ep.SoftBody.rope((0, 0, 0), (2, 0, 0), length=1), "at least the 2 m"),
    ]:
        with pytest.raises(ValueError, match=message):
            change()
        assert world.state_hash() == before


def test_builders_give_the_same_in_a_scene():
    pairs = [
        (
            {"type": "cloth", "size": [2, 1], "resolution": [5, 3], "plane": "xz"},
            ep.SoftBody.cloth((2, 1), (5, 3), "xz"),
        ),
        (
            {"type": "rope", "start": [0, 0, 0], "end": [1, 0, 0], "length": 2},
            ep.SoftBody.rope((0, 0, 0), (1, 0, 0), length=2),
        ),
        ({"type": "ball", "subdivisions": 1}, ep.SoftBody.ball(subdivisions=1)),
    ]
    document, built = {"entities": [{"soft_body": {"shape": shape}} for shape, _ in pairs]}, ep.World()
    jsonschema.validate(document, ep.scene_schema())
    for _, soft in pairs:
        built.spawn(soft)
    assert ep.load_scene(document).state_hash() == built.state_hash()
    assert [len(each.soft_body.positions) for each in built] == [15, 33, 42]


def test_a_model_with_split_vertices_is_welded_and_holds_a_gas(tmp_path):
    torus = trimesh.creation.torus(0.5, 0.2, 16, 8)
    torus.export(tmp_path / "ring.stl")
    ring = {"shape": {"type": "model", "path": "ring.stl"}, "pressure": 500}
    entities = [{"collider": {"shape": {"type": "plane"}}}, {"transform": {"position": [0, 1, 0]}, "soft_body": ring}]
    (tmp_path / "ring.json").write_text(json.dumps({"entities": entities}))
    world = ep.load_scene(tmp_path / "ring.json")
    world.step(120)
    ring = world[2].soft_body
    assert len(ring.positions) == 16 * 8
    assert volume(ring.positions, ring.triangles) == pytest.approx(torus.volume, rel=0.05)


def test_its_transform_places_it_and_teleports_it():
    world = ep.World()
    cloth = world.spawn(ep.Transform((1, 2, 3), turn((0, 1, 0), 90)), ep.SoftBody(SQUARE, HALVES, pinned=[2, 3]))
    assert cloth.soft_body.positions[1] == pytest.approx((1, 2, 2), abs=1e-6)
    assert cloth.soft_body.normals == pytest.approx(np.tile((1, 0, 0), (4, 1)), abs=1e-6)
    assert steps_to_sleep(world, cloth, 100)
    cloth.transform.position, cloth.transform.rotation = (1e6, 0, 0), (0, 0, 0, 1)
    for _ in range(2):
        assert cloth.soft_body.positions - (1e6, 0, 0) == pytest.approx(np.array(SQUARE), abs=2e-3)
        world.step(10)


def test_rays_hit_cloth_from_both_sides_and_ropes():
    world = ep.World()
    wall, ball = fixed(world, CUBE, (0, 0, -3)), world.spawn(ep.SoftBody.ball(pressure=100, layer=2, pinned=[0]))
    rope = world.spawn(ep.SoftBody.rope((-1, 0, 2), (1, 0, 2), 4, radius=0.05, pinned=range(5)))
    hits = world.raycast_all((0.1, 0, 5), (0, 0, -1))
    assert [hit.entity for hit in hits] == [rope, ball, wall]
    assert (hits[0].distance, hits[0].part, *hits[0].normal) == pytest.approx((2.95, 2, 0, 0, 1))
    assert world.raycast((0.1, 0, 5), (0, 0, -1), mask=1, ignore=[rope]).entity == wall
    assert world.raycast((0, 0, 0), (0, 1, 0.1)).entity == ball
    world.step(20)
    skin, random = ball.soft_body, np.random.default_rng(1)
    origins, ways = (
        ball.soft_body.positions.mean(axis=0) + random.normal(size=(200, 3)) * 0.5,
        random.normal(size=(200, 3)),
    )
    ways /= np.linalg.norm(ways, axis=1)[:, None]
    a, b, c = skin.positions[skin.triangles].transpose(1, 0, 2)
    for origin, way, found in zip(origins, ways, world.raycast_many(origins, ways, mask=2).distance, strict=True):
        u, v, t = np.linalg.solve(np.stack([b - a, c - a, 0 * a - way], axis=2), (origin - a)[..., None])[..., 0].T
        assert found == pytest.approx(t[(u >= 0) & (v >= 0) & (u + v <= 1) & (t >= 0)].min(initial=np.inf), abs=1e-5)


def test_snapshots_pickles_and_copies_have_the_same_future():
    world = laundry()
    world.step(25)
    world["sheet"].transform.rotation = turn((0, 1, 0), 20)  # an edit that waits
    snapshot, other = world.snapshot(), ep.load_scene("flags")
    other.restore(snapshot)
    copies = [ep.World.from_snapshot(snapshot), copy.deepcopy(world), pickle.loads(pickle.dumps(world)), other]
    world.step(40)
    future = world.state_hash()
    world.despawn("net")
    world.restore(snapshot)
    for each in (*copies, world):
        each.step(40)
        assert each.state_hash() == future
        check_world(each)


def test_a_saved_scene_carries_on_closely(tmp_path):
    world = laundry()
    world.step(45)
    world.save_scene(tmp_path / "saved.json")
    loaded = ep.load_scene(tmp_path / "saved.json")
    for each in (world, loaded):
        each.step(5)
    for entity in world.query(ep.SoftBody):
        assert loaded[entity.id].soft_body.positions == pytest.approx(entity.soft_body.positions, abs=0.01)


def test_a_sleeper_is_saved_asleep(tmp_path):
    world = ep.World()
    floor(world)
    cloth = sheet(world, (0, 0.1, 0), 1, 6)
    assert steps_to_sleep(world, cloth, 200)
    world.save_scene(tmp_path / "saved.json")
    loaded = ep.load_scene(tmp_path / "saved.json")
    loaded.step()
    assert loaded[cloth.id].soft_body.sleeping
    loaded.despawn(1)
    loaded.step(60)
    assert height(loaded[cloth.id]) < -0.5


def test_threads_and_reads_change_no_bit(monkeypatch):
    monkeypatch.setattr(host, "usable_cores", lambda: 8)
    hashes = set()
    for threads in (1, 3):
        with laundry(threads=threads) as world:
            for k in range(6):
                net(world, (20 + 3 * k, 2, 0), resolution=24)
            for _ in range(20):
                world.step(2)
                if threads > 1:
                    assert world.raycast((20, 9, 0), (0, -1, 0)) and ep.soft_meshes(world)
            hashes.add(world.state_hash())
    assert len(hashes) == 1


def test_many_can_come_and_go_without_disturbing_one_that_stays():
    quiet, busy = ep.World(), ep.World()
    first = sheet(busy, (9, 0, 0))
    cloths = [net(world).soft_body for world in (quiet, busy)]
    for k in range(60):
        busy.despawn(first)
        first = sheet(busy, (9, 0, 0), resolution=30 + k % 7, pinned=[k])
        quiet.step()
        busy.step()
    assert (cloths[0].positions == cloths[1].positions).all()
    assert busy._store.state.soft.particles.count < 25_000


def test_it_can_be_parked_replaced_and_removed():
    world = ep.World()
    cloth, box = net(world), body(world, CUBE, (0, 0.6, 0), rigid={"mass": 2})
    world.step(60)
    cloth.enabled, before = False, cloth.soft_body.positions
    world.step(60)
    assert (cloth.soft_body.positions == before).all()
    assert height(box) < -3
    assert world.raycast((0.8, 5, 0.8), (0, -1, 0)) is None
    assert ep.soft_meshes(world) == {}
    cloth.enabled = True
    cloth.add(ep.SoftBody.rope((0, 0, 0), (1, 0, 0), 4, pinned=[0]))
    world.step(30)
    removed = cloth.remove(ep.SoftBody)
    world.step()
    check_world(world)
    assert world.spawn(removed).soft_body.positions[-1, 1] < -0.5


def test_one_that_goes_wrong_is_quarantined_alone():
    world, calm = laundry(), laundry()
    for each in (world, calm):
        each.step(40)
    state = world._store.state
    state.soft.blocks.data["velocity"]["lanes"][state.soft_bodies[world["net"]._slot].positions.first // 8 + 9] = np.nan
    before = world["net"].soft_body.positions
    world.step()
    assert [event.a.name for event in world.events if event.kind == "quarantined"] == ["net"]
    world.step(20)
    calm.step(21)
    assert world["net"].soft_body.frozen
    assert world["net"].soft_body.positions == pytest.approx(before)
    assert np.isfinite(world.bodies.positions).all()
    assert not world["crate"].rigid_body.kinematic
    assert (world["flag"].soft_body.positions == calm["flag"].soft_body.positions).all()
    world["net"].soft_body.frozen = False
    world.step(20)
    assert 0.01 < abs(world["net"].soft_body.positions - before).max() < 2


def test_columns_and_compiled_systems_reach_its_numbers():
    @ep.system(writes=[ep.SoftBody])
    def soak(soft: ep.SoftBody, dt: float):
        soft.mass += dt

    world = ep.World()
    world.spawn_many(ep.Transform([(0, 0, 0), (5, 0, 0)]), ep.SoftBody.cloth(pinned=[0], mass=[1, 2]))
    world.scheduler.add(soak)
    world.step(60)
    columns = world.query(ep.SoftBody)[ep.SoftBody]
    columns.friction = [0.1, 0.2]
    assert columns.mass == pytest.approx([2, 3])
    assert (world[2].soft_body.friction, *world[2].soft_body.positions[0]) == pytest.approx((0.2, 4.5, 0.5, 0))


def test_a_world_without_any_loads_none_of_their_kernels():
    program = (
        "import ecs_physics as ep; from ecs_physics.precompile import all_kernels;"
        "world = ep.load_scene('pool'); world.step(5); world.raycast((0, 9, 0), (0, -1, 0)); ep.soft_meshes(world);"
        "world.restore(world.snapshot());"
        "print({kernel.loaded for kernel in all_kernels() if 'soft' in kernel.function.__module__})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "{False}"


def test_it_is_a_component_in_esper():
    esper.switch_world("soft")
    try:
        processor = ep.PhysicsProcessor(ep.World())
        esper.add_processor(processor)
        flag = esper.create_entity(ep.Transform((0, 2, 0)), ep.SoftBody.cloth(plane="xz", pinned=[0, 15]))
        for _ in range(20):
            esper.process()
        saved, positions = processor.snapshot(), esper.component_for_entity(flag, ep.SoftBody).positions
        assert positions[:, 1].min() < 1.7
        esper.delete_entity(flag)
        esper.process()
        assert len(processor.world) == 0
        processor.restore(saved)
        assert (esper.component_for_entity(flag, ep.SoftBody).positions == positions).all()
    finally:
        esper.switch_world("default")
        esper.delete_world("soft")
