"""Ground that changes under bodies, and is solid below its surface."""

import json
import pickle

import esper
import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, SOLIDS, body, fixed, height, speed, turn
from tests.support.invariants import check_world

FLAT = np.zeros((33, 33))


def plain(**fields):
    world = ep.World()
    return world, fixed(world, ep.Heightfield(FLAT, **fields), name="ground")


def walker(world, position):
    return world.spawn(ep.Transform(position), ep.Collider(ep.Capsule(0.3, 1.8)), ep.Character())


def level(ground, y):
    """From -4 to 4 m each way."""
    ground.collider.set_heights(12, 12, np.full((9, 9), y))


def touches(world):
    return [event.kind for event in world.events if event.kind.startswith("contact")]


@pytest.mark.parametrize(
    ("how", "rise"),
    [("edit", rise) for rise in (0.001, 0.003, 0.05, 0.5, 1, 30)] + [("assign", 1), ("teleport", 1)],
)
def test_raised_ground_takes_a_crate_a_sleeper_and_a_character_up(how, rise):
    world, ground = plain()
    sleeper, hero = body(world, CUBE, (2, 0.5, 0)), walker(world, (-2, 0.9, 0))
    world.step(90)
    crate = body(world, CUBE, (0, 0.5, 0))
    world.step(5)
    assert (sleeper.rigid_body.sleeping, crate.rigid_body.sleeping) == (True, False)
    if how == "edit":
        level(ground, rise)
    elif how == "assign":
        ground.collider.shape = ep.Heightfield(FLAT + rise)
    else:
        ground.transform.position = (0, rise, 0)
    for _ in range(60):
        world.step()
        assert max(height(crate), height(sleeper), height(hero) - 0.4) < rise + 0.51
        assert how != "edit" or not touches(world)
    for entity, (x, y) in {sleeper: (2, 0.5), crate: (0, 0.5), hero: (-2, 0.9)}.items():
        assert entity.transform.position == pytest.approx((x, rise + y, 0), abs=0.002)
    assert hero.character.ground == ground
    check_world(world)


@pytest.mark.parametrize("name", SOLIDS)
def test_every_shape_ends_on_top_of_a_spike_or_a_mound_without_being_thrown(name):
    world, ground = plain()
    things = [body(world, SOLIDS[name], (x, 0.7, 0.1)) for x in (-6, 6)]
    world.step(60)
    ground.collider.set_heights(10, 16, 2.0)
    ground.collider.set_heights(21, 15, np.full((3, 3), 2.0))
    for thing in things:
        contacts = world.clip.contacts(SOLIDS[name], thing.transform.position, thing.transform.rotation, ignore=thing)
        assert height(thing) > 1.5
        assert max((contact.depth for contact in contacts), default=0) < 0.003
        assert world.clip.overlaps(
            SOLIDS[name], thing.transform.position - (0, 0.01, 0), thing.transform.rotation, ignore=thing
        )
    world.step(3)
    assert max(map(speed, things)) < 0.7


@pytest.mark.parametrize("how", ["lower", "hole"])
def test_what_loses_its_ground_falls_and_nothing_else_wakes(how):
    world, ground = plain()
    near, far, hero = body(world, CUBE, (0, 0.5, 0)), body(world, CUBE, (6.2, 0.5, 0)), walker(world, (-2, 0.9, 0))
    fixed(world, CUBE, (2, 4, 2))
    above = body(world, CUBE, (2, 5, 2))
    world.step(90)
    before = [(contact.point.tolist(), contact.force) for contact in far.contacts]
    level(ground, -2) if how == "lower" else ground.collider.set_holes(12, 12, np.ones((8, 8), bool))
    for _ in range(70):
        world.step()
        assert far.rigid_body.sleeping and above.rigid_body.sleeping
    assert [(contact.point.tolist(), contact.force) for contact in far.contacts] == before
    if how == "lower":
        assert (height(near), height(hero)) == pytest.approx((-1.5, -1.1), abs=0.005)
    else:
        assert max(height(near), height(hero)) < -5
    check_world(world)


def test_an_edit_that_changes_nothing_wakes_nothing():
    world, ground = plain()
    crate = body(world, CUBE, (0, 0.5, 0))
    world.step(90)
    before = world.state_hash()
    level(ground, 0)
    ground.collider.set_heights(3, 3, np.zeros((0, 4)))
    assert world.state_hash() == before
    block = FLAT.copy()
    block[2, 2] = 5
    ground.collider.set_heights(0, 0, block)
    world.step()
    assert crate.rigid_body.sleeping


def test_a_stack_a_linkage_and_a_team_go_up_whole():
    world, ground = plain()
    stack = [body(world, CUBE, (-2, 0.5 + k, 0)) for k in range(3)] + [walker(world, (-2, 3.9, 0))]
    post = body(world, CUBE, (2, 0.5, 0))
    balloon = body(world, BALL, (2, 4, 0), rigid={"gravity_scale": 0})
    world.spawn(ep.Joint("fixed", a=post, b=balloon))
    hat = world.spawn(ep.Transform((2, 6, 0)), ep.Collider(BALL), ep.Team(parent=post))
    world.step(120)
    everything = [*stack, post, balloon, hat]
    before = np.array([each.transform.position for each in everything])
    level(ground, 0.8)
    for _ in range(30):
        assert [each.transform.position for each in everything] == pytest.approx(np.add(before, (0, 0.8, 0)), abs=0.003)
        world.step()


@pytest.mark.parametrize("thickness", [0, 0.3, 1, 50])
@pytest.mark.parametrize("share", [0.1, 0.98, 1.02])
def test_a_body_that_is_put_within_the_thickness_comes_up(thickness, share):
    world, _ = plain(thickness=thickness)
    ball = body(world, ep.Sphere(0.1), (0.3, -share * thickness - 0.001, 0.4))
    world.step(40)
    assert height(ball) == pytest.approx(0.1, abs=0.002) if thickness and share < 1 else height(ball) < -1


def test_a_cave_under_a_hole_is_left_alone_even_just_under_the_surface():
    holes = np.zeros((32, 32), bool)
    holes[15:17, 15:17] = True
    world, ground = plain(holes=holes)
    fixed(world, ep.Box((30, 1, 30)), (0, -1.3, 0))
    ball = body(world, ep.Sphere(0.2), (-0.8, 0.3, 0), linear=(3, 0, 0), friction=0)
    world.step(120)
    assert ball.transform.position == pytest.approx((5.2, -0.6, 0), abs=0.01)
    ground.collider.set_heights(20, 14, np.full((5, 5), 3.0))
    world.step(10)
    assert height(ball) == pytest.approx(-0.6, abs=0.01)


def test_filling_a_hole_brings_up_what_is_just_inside_it():
    world, ground = plain(holes=np.ones((32, 32), bool))
    fixed(world, CUBE, (0, -1.2, 0))
    crate = body(world, ep.Box((0.4, 0.4, 0.4)), (0, -0.5, 0))
    world.step(90)
    assert crate.rigid_body.sleeping
    ground.collider.set_holes(14, 14, np.zeros((4, 4), bool))
    world.step(10)
    assert height(crate) == pytest.approx(0.2, abs=0.002)


def test_what_is_pressed_through_the_surface_comes_back():
    world, _ = plain()
    crate = body(world, ep.Box((0.4, 0.2, 0.4)), (0, 0.1, 0))
    press = body(world, ep.Box((3, 0.2, 3)), (0, 0.35, 0), linear=(0, -1, 0), rigid={"kinematic": True})
    world.step(40)
    world.despawn(press)
    world.step(120)
    assert 0.09 < height(crate) < 0.21


def test_only_what_the_ground_stops_is_lifted():
    world, ground = plain()
    still = {"gravity_scale": 0}
    things = [
        body(world, CUBE, (-3, 0.5, 0), rigid=still, mask=2),
        body(world, CUBE, (-1, 0.5, 0), rigid={"kinematic": True}),
        body(world, CUBE, (1, 0.5, 0), rigid=still, enabled=False),
        body(world, CUBE, (3, 0.5, 0)),
        fixed(world, CUBE, (0, 0.5, 3)),
        world.spawn(ep.Transform((0, 0.5, -3)), ep.RigidBody(**still), ep.Collider(CUBE), ep.Area()),
    ]
    things[3].enabled = False
    world.step()
    level(ground, 1)
    world.step(5)
    assert [height(thing) for thing in things] == [0.5] * 6


def test_any_way_may_be_up():
    world = ep.World(gravity=(0, 0, -9.81))
    ground = fixed(world, ep.Heightfield(FLAT), (100, 0, 7), turn((1, 0, 0), 90))
    crate, hero = body(world, CUBE, (101, 2, 7.5)), walker(world, (98, 0, 7.9))
    hero.transform.rotation = turn((1, 0, 0), 90)
    world.step(90)
    level(ground, 2)
    world.step(30)
    assert crate.transform.position == pytest.approx((101, 2, 9.5), abs=0.002)
    assert hero.transform.position == pytest.approx((98, 0, 9.9), abs=0.002)


@pytest.mark.parametrize("stage", ["edits", "narrow_phase", "solver", "sleep"])
def test_a_system_can_raise_the_ground_bit_by_bit(stage):
    world, ground = plain()
    crate = body(world, CUBE, (0, 0.5, 0))

    def heave(world):
        level(ground, 0.02 * min(world.step_count, 50))

    world.scheduler.add(heave, after=stage)
    world.step(60)
    assert crate.transform.position == pytest.approx((0, 1.5, 0), abs=0.002)
    check_world(world)


def test_ground_on_a_mover_can_be_edited():
    world = ep.World()
    raft = world.spawn(ep.Collider(ep.Heightfield(FLAT)), ep.Mover(ep.Constant(linear=(1, 0, 0))))
    crates = [body(world, CUBE, (x, 0.5, 0), linear=(1, 0, 0)) for x in (0, 9)]
    world.step(60)
    level(raft, 3)
    world.step(60)
    assert [crate.transform.position for crate in crates] == pytest.approx(
        np.array([(2, 3.5, 0), (11, 0.5, 0)]), abs=0.01
    )
    check_world(world)


def test_cells_have_materials_that_can_be_painted(tmp_path):
    materials = [ep.Material("grass", friction=1), ep.Material("ice", friction=0), "mud"]
    indices = np.zeros((32, 32), int)
    indices[3, 5] = 2
    world = ep.World(gravity=(2, -9.81, 0))
    ground = fixed(world, ep.Heightfield(FLAT, materials=materials, material_indices=indices), name="ground")
    crates = [body(world, CUBE, (-10, 0.5, z)) for z in (0, 8)]
    world.step(90)
    before = world.snapshot()
    ground.collider.set_material_indices(4, 14, np.ones((28, 4), int))
    indices[4:, 14:18] = 1
    world.step(60)
    assert crates[0].velocity.linear[0] == pytest.approx(2, abs=0.01)
    assert crates[1].rigid_body.sleeping
    assert [crate.contacts[0].material for crate in crates] == ["ice", "grass"]
    world.save_scene(tmp_path / "painted.json")
    halves = np.array([(x - 16 + u, 9, z - 16 + u) for x, z in np.ndindex(8, 20) for u in (0.2, 0.8)])
    for each in (world, ep.load_scene(tmp_path / "painted.json"), ep.World.from_snapshot(world.snapshot())):
        assert each["ground"].collider.shape == ep.Heightfield(FLAT, materials=materials, material_indices=indices)
        hits = each.raycast_many(halves, (0, -1, 0), ignore=[crate.id for crate in crates])
        assert list(hits.material) == [materials[index] for index in indices[:8, :20].repeat(2)]
    with pytest.raises(ValueError, match=r"block\[0\]\[1\]: the index 3 is out of range"):
        ground.collider.set_material_indices(0, 0, [[0, 3]])
    world.restore(before)
    assert world.raycast((0, 1, 0), (0, -1, 0)).material == "grass"


def test_an_edit_changes_one_collider_and_no_value():
    world, field = ep.World(), ep.Heightfield(FLAT)
    first, second = (fixed(world, field, (x, 0, 0)) for x in (0, 100))
    level(first, 1)
    once = first.collider.shape
    third = fixed(world, once, (200, 0, 0))
    level(first, 2)
    level(second, 3)
    fixed(world, field, (300, 0, 0))
    hits = world.raycast_many([(x, 10, 0) for x in range(0, 400, 100)], (0, -1, 0))
    assert hits.distance == pytest.approx([8, 7, 9, 10])
    assert (field.heights.max(), once.heights.max(), third.collider.shape) == (0, 1, once)
    assert [batch.shape.heights.max() for batch in ep.instances(world)] == [2, 3, 1, 0]
    assert [shape.heights.max() for shape in world.query(ep.Collider)[ep.Collider].shape] == [2, 3, 1, 0]


def test_a_recording_has_each_state_of_the_ground_even_one_of_nothing_but_holes(tmp_path):
    world, ground = plain()
    recording = ep.Recording(world)
    for edit in (lambda: level(ground, 1), lambda: ground.collider.set_holes(0, 0, np.ones((32, 32)))):
        edit()
        world.step()
        recording.capture()
    recording.save(tmp_path / "dug.html")
    recording.save(tmp_path / "dug.glb")
    content = (tmp_path / "dug.glb").read_bytes()
    document = json.loads(content[20 : 20 + int.from_bytes(content[12:16], "little")])
    corners = [document["accessors"][mesh["primitives"][0]["attributes"]["POSITION"]] for mesh in document["meshes"]]
    assert [each["max"] for each in corners] == [[16, 0, 16], [16, 1, 16], [0, 0, 0]]


def test_a_restore_that_shares_an_edited_shape_again_does_not_share_its_edits():
    world, ground = plain()
    twin = fixed(world, ground.collider.shape, (100, 0, 0))
    shared = world.snapshot()
    world.despawn(twin)
    level(ground, 1)
    level(ground, 0)
    world.restore(shared)
    level(ground, 2)
    assert world.raycast_many([(0, 10, 0), (100, 10, 0)], (0, -1, 0)).distance == pytest.approx([8, 10])


def sculpt(world, steps):
    for _ in range(steps):
        rng = np.random.default_rng(world.step_count)
        world["ground"].collider.set_heights(*rng.integers(10, 20, 2), rng.uniform(-0.5, 0.5, (3, 3)))
        world["ground"].collider.set_holes(*rng.integers(10, 20, 2), rng.random() < 0.2)
        world.step()
    return world.state_hash()


def test_copies_and_rollbacks_across_edits_have_the_same_future(tmp_path):
    world, _ = plain(thickness=2)
    for index, shape in enumerate(list(SOLIDS.values()) * 3):
        body(world, shape, (index % 5 * 1.5 - 3, 1, index // 5 * 1.5 - 3))
    walker(world, (0, 3, 0))
    sculpt(world, 30)
    level(world["ground"], 0.7)
    saved, copy, now = world.snapshot(), pickle.loads(pickle.dumps(world)), world.state_hash()
    world.save_scene(tmp_path / "dug.json")
    assert ep.load_scene(tmp_path / "dug.json")["ground"].collider.shape == world["ground"].collider.shape
    future = sculpt(world, 30)
    world.restore(saved)
    assert world.state_hash() == now != future
    copy.settings.threads = 2
    assert sculpt(world, 30) == sculpt(copy, 30) == sculpt(ep.World.from_snapshot(saved), 30) == future
    check_world(world)


def test_esper_holds_the_edited_field_and_rolls_it_back():
    esper.switch_world("terrain")
    try:
        processor = ep.PhysicsProcessor()
        esper.add_processor(processor)
        ground = esper.create_entity(ep.Collider(ep.Heightfield(FLAT)))
        esper.component_for_entity(ground, ep.Collider).set_heights(16, 16, 1)
        saved = processor.snapshot()
        esper.component_for_entity(ground, ep.Collider).set_heights(16, 16, 2)
        processor.restore(saved)
        assert esper.component_for_entity(ground, ep.Collider).shape.heights[16, 16] == 1
    finally:
        esper.switch_world("default")
        esper.delete_world("terrain")


@pytest.mark.parametrize(
    ("method", "arguments", "cause"),
    [
        ("set_heights", (31, 0, np.ones((3, 2))), r"set_heights.block: 3 by 2 from \(31, 0\) .* 33 by 33 heights"),
        ("set_heights", (0, -1, 1), "set_heights.z: must be from 0"),
        ("set_heights", (0.5, 0, 1), "set_heights.x: must be a whole number"),
        ("set_heights", (0, 0, [[1, np.nan]]), r"set_heights.block\[0\]\[1\]: must be a finite"),
        ("set_heights", (0, 0, [1, 2]), "block: must be rows"),
        ("set_heights", (0, 0, [[1, 2], [3]]), "block: must be rows of equal length"),
        ("set_heights", (0, 0, True), "block: must be numbers"),
        ("set_material_indices", (0, 0, 0), "made without materials"),
        ("set_holes", (32, 0, True), "32 by 32 cells"),
        ("set_holes", (0, 0, [[1, 0.5]]), r"block\[0\]\[1\]: must be true or false"),
    ],
)
def test_a_bad_edit_is_refused_with_the_cause_and_changes_nothing(method, arguments, cause):
    world, ground = plain()
    before = world.snapshot()
    with pytest.raises((ValueError, TypeError), match=cause):
        getattr(ground.collider, method)(*arguments)
    assert world.snapshot() == before


def test_only_a_spawned_height_field_can_be_edited():
    with pytest.raises(TypeError, match="must be a height field, not a box"):
        fixed(ep.World(), CUBE).collider.set_heights(0, 0, 1)
    with pytest.raises(ValueError, match="spawn it first"):
        ep.Collider(ep.Heightfield(FLAT)).set_holes(0, 0, True)
