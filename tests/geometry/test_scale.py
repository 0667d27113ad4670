"""A scaled collider against one whose shape was made at that size."""

import copy
import json
import pickle
import struct

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.brute import ALL_KINDS, random_shape
from tests.support.building import BALL, CUBE, body, fixed, floor, height, rock, turn, weightless
from tests.support.invariants import check_world
from tests.support.levels import grid
from tests.support.rigs import door_and_wall, face

CORNERS = np.argwhere(np.ones((2, 2, 2))) - 0.5
TILT, UNEVEN = turn((1, 2, 3), 40), (2.0, 0.5, 3.0)
WOOD, ICE = ep.Material("wood", density=500), ep.Material("ice", friction=0)
SKEWED = [ep.Child(ep.Box((1, 0.4, 0.6)), (0.5, 0, 0), TILT, density=3000), ep.Child(rock(), (-0.5, 0.2, 0), TILT)]
LYING = [ep.Child(ep.Cylinder(0.3, 1), (0, 0.4, 0), turn((0, 0, 1), 90)), ep.Child(CUBE, rotation=turn((1, 0, 0), 20))]
ROW = [ep.Child(ep.Box((0.1, 1, 1)), (k / 10 - 2, 0, 0), material=WOOD if k % 2 else None) for k in range(40)]
CASES = {
    **{kind: (random_shape(kind, np.random.default_rng(1)), 1.7) for kind in ALL_KINDS},
    **{f"uneven {kind}": (random_shape(kind, np.random.default_rng(1)), UNEVEN) for kind in ("box", "hull", "mesh")},
    **{f"long {kind}": (random_shape(kind, np.random.default_rng(1)), (0.7, 2, 0.7)) for kind in ("cylinder", "cone")},
    "uneven heightfield": (random_shape("heightfield", np.random.default_rng(1)), UNEVEN),
    "tilted plane": (ep.Plane((1, 2, 0)), UNEVEN),
    "sheared children": (ep.Compound(SKEWED), UNEVEN),
    "lying children": (ep.Compound(LYING), (3, 0.5, 0.5)),
    "many children": (ep.Compound([*ROW, None, *SKEWED]), UNEVEN),
}


def sized(shape, scale):
    """The shape, made anew at a scale that suits it."""
    scale = np.broadcast_to(scale, 3)
    match shape:
        case ep.Sphere(radius):
            return ep.Sphere(radius * scale[0])
        case ep.Box(size):
            return ep.Box(size * scale)
        case ep.Capsule(radius, tall) | ep.Cylinder(radius, tall) | ep.Cone(radius, tall):
            return type(shape)(radius * scale[0], tall * scale[1])
        case ep.Hull(points):
            return ep.Hull(points * scale)
        case ep.Plane(normal):
            return ep.Plane(normal / scale)
        case ep.Mesh():
            return ep.Mesh(shape.vertices * scale, shape.triangles)
        case ep.Heightfield():
            return ep.Heightfield(shape.heights * scale[1], shape.spacing * scale[::2], holes=shape.holes)
    return ep.Compound([child and sized_child(child, scale) for child in shape.children])


def sized_child(child, scale):
    axes = Rotation.from_quat(child.rotation).as_matrix()
    own, rest = axes.T * scale @ axes, {"density": child.density, "material": child.material}
    if np.allclose(own, np.diag(own.diagonal())):
        return ep.Child(sized(child.shape, own.diagonal()), child.position * scale, child.rotation, **rest)
    points = child.shape.points if isinstance(child.shape, ep.Hull) else CORNERS * child.shape.size
    return ep.Child(ep.Hull(points @ axes.T * scale), child.position * scale, **rest)


def seen(world):
    """What rays, sweeps and the closest point make of a world."""
    rng = np.random.default_rng(0)
    starts = rng.normal(size=(200, 3)) * 3 + (0, 9, 0)
    hits = world.raycast_many(starts, rng.normal(size=(200, 3)) - starts)
    assert (hits.entity > 0).sum() > 5
    sweeps = [world.clip.translation(ep.Sphere(0.2), start, (0, 0, 0)).fraction for start in starts[:10]]
    gaps = [world.clip.closest(start).distance for start in starts[:10]]
    return np.nan_to_num(np.r_[hits.distance, hits.normal.ravel(), hits.part, sweeps, gaps], posinf=-1)


def weight(entity):
    rigid = entity.rigid_body
    return np.r_[rigid.mass, rigid.center_of_mass, rigid.inertia.ravel()]


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_it_is_the_shape_at_that_size(case, live):
    (shape, scale), worlds = CASES[case], (ep.World(), ep.World())
    dynamic = not isinstance(shape, ep.Plane | ep.Mesh | ep.Heightfield)
    add, pose = body if dynamic else fixed, {"rotation": turn((0, 1, 0.2), 30)}
    scaled, made = (
        add(worlds[0], shape, scale=3 if live else scale, **pose),
        add(worlds[1], sized(shape, scale), **pose),
    )
    for each in (0.5, scale, 1, scale) if live else ():
        scaled.collider.scale = each
    assert scaled.collider.shape == shape
    assert scaled.collider.scale.tolist() == np.broadcast_to(scale, 3).tolist()
    assert seen(worlds[0]) == pytest.approx(seen(worlds[1]), abs=1e-4)
    if dynamic:
        assert weight(scaled) == pytest.approx(weight(made), rel=1e-9, abs=1e-6)
    heights = []
    for world, entity in zip(worlds, (scaled, made), strict=True):
        other = fixed(world, ep.Plane(), (0, -2.5, 0)) if dynamic else body(world, CUBE, (0.2, 2, 0.1))
        world.step(55)
        heights.append(height(entity) + height(other))
        check_world(world)
    assert heights[0] == pytest.approx(heights[1], abs=0.01)


def heap():
    world = ep.World()
    fixed(world, CASES["mesh"][0], (0, -1, 0), scale=(3, 1, 2))
    for place, name in enumerate(("box", "hull", "sheared children", "many children", "capsule")):
        body(world, CASES[name][0], (0, 1 + 2 * place, 0), scale=0.8).collider.scale = 0.9
    return world


def animate(world, steps):
    for _ in range(steps):
        swell = 1 + 0.2 * np.sin(world.step_count / 9)
        for entity in world:
            entity.collider.scale = swell if entity.id == 6 else (swell, 1, 2 - swell)
        world.step()
    return world.state_hash()


def test_it_is_saved_snapshotted_and_hashed(tmp_path):
    world = heap()
    before, early = animate(world, 3), world.snapshot()
    world.save_scene(tmp_path / "heap.json")
    loaded = ep.load_scene(tmp_path / "heap.json")
    assert [each.collider.scale.tolist() for each in loaded] == [each.collider.scale.tolist() for each in world]
    assert seen(loaded).tolist() == seen(world).tolist()
    twins = [ep.World.from_snapshot(early), pickle.loads(pickle.dumps(world))]
    assert {twin.state_hash() for twin in twins} == {before}
    after = animate(world, 60)
    for k in range(90):  # so that its rows are used for other shapes
        world[2 + k % 3].collider.shape = ep.Box((1, 1, 1 + k))
    other = heap()
    for each in (world, other):
        each.restore(early)
    assert {animate(each, 60) for each in (*twins, world, other)} == {after}
    world[2].collider.scale = 1.01
    other[2].collider.scale = 1.02
    assert world.state_hash() != other.state_hash()
    assert copy.copy(world[2].collider).scale.tolist() == [1.01] * 3


def test_a_scale_of_one_is_no_scale():
    worlds = heap(), ep.World()
    for entity in worlds[0]:
        entity.collider.scale = 2
        entity.collider.scale = 1
        worlds[1].spawn(*filter(None, (entity.transform, entity.collider, entity.rigid_body)))
    for world in worlds:
        world.step(60)
    assert worlds[0].state_hash() == worlds[1].state_hash()


def test_animating_it_and_spawning_at_random_sizes_take_no_more_memory():
    world = heap()
    geometry = world._store.state.geometry

    def rows():
        return [table.count for table in (geometry.shapes, geometry.vertices, geometry.nodes, geometry.scalings)]

    animate(world, 3)
    before = rows()
    animate(world, 100)
    assert rows() == before
    for k in range(600):
        world.despawn(body(world, CASES["sheared children"][0], scale=(1, 1, 1 + k / 99)))
    assert geometry.shapes.count < 200


@pytest.mark.parametrize(
    ("shape", "scale", "message"),
    [
        (BALL, (1, 2, 1), "would not leave the shape round"),
        (ep.Capsule(0.3, 2), (1, 2, 1), "would not leave the shape round"),
        (ep.Cylinder(0.3, 2), (1, 1, 2), "would not leave the shape round"),
        (ep.Compound(LYING[::-1]), (1, 2, 1), "would not leave part 1 of the shape round"),
        (ep.Compound([ep.Child(ep.Cone(1, 1), rotation=TILT)]), (1, 2, 1), "part 0"),
        (ep.Box((0.01, 1, 1)), 1e-4, "thinner than"),
        (ep.Box((99, 1, 1)), 1e6, "too large"),
        *((CUBE, scale, "scale") for scale in (0, -1, (1, -1, 1), np.nan, (1, 2))),
    ],
)
def test_what_it_cannot_do_exactly_is_refused_and_changes_nothing(shape, scale, message):
    world = weightless()
    entity, other = body(world, shape), body(world, CUBE, (9, 0, 0))
    for _ in range(3):
        before = world.state_hash()
        for refused in (
            lambda: body(world, shape, scale=scale),
            lambda: world.spawn_many(ep.Collider([CUBE, shape], scale=scale)),
            lambda: entity.add(ep.Collider(shape, scale=scale)),
            lambda: setattr(entity.collider, "scale", scale),
            lambda: setattr(world.select([other, entity])[ep.Collider], "scale", scale),
        ):
            with pytest.raises(ValueError, match=message):
                refused()
        assert world.state_hash() == before
        entity.collider.scale = entity.collider.scale * 1.1


def test_a_new_shape_or_ray_mesh_gets_the_scale_and_a_new_collider_does_not():
    world = ep.World()
    entity = fixed(world, CUBE, scale=(1, 2, 1), ray_mesh=grid(np.ones((2, 2)), 1))

    def top():
        return world.raycast((0.1, 9, 0), (0, -1, 0)).point[1]

    assert top() == 2
    entity.collider.scale = (1, 3, 1)
    assert top() == 3
    entity.collider.ray_mesh = None
    entity.collider.shape = ep.Cylinder(1, 4)
    assert top() == 6
    with pytest.raises(ValueError, match="round"):
        entity.collider.shape = BALL
    entity.add(ep.Collider(CUBE))
    assert top() == 0.5


@ep.system(writes=[ep.Collider])
def grow(collider: ep.Collider) -> None:
    collider.scale = collider.scale * 2.0


def test_batches_columns_and_compiled_systems():
    world, sizes = weightless(), np.array([[1.0], [2], [3]])
    places = ep.Transform([(0, 0, 0), (99, 0, 0), (199, 0, 0)])
    cubes = world.select(world.spawn_many(places, ep.Collider(CUBE, scale=sizes), ep.RigidBody()))
    for factor in (1, 0.5, 0.25, 0.125):
        assert cubes[ep.RigidBody].mass == pytest.approx(1000 * (sizes[:, 0] * factor) ** 3)
        cubes[ep.Collider].scale = cubes[ep.Collider].scale / 2
    body(world, CUBE, (-99, 0, 0))
    world.scheduler.add(grow)
    world.step(4)
    assert world.query(ep.RigidBody)[ep.RigidBody].mass == pytest.approx(1000 * np.array([1, 2, 3, 16]) ** 3)


def test_a_growing_pedestal_lifts_a_sleeper_and_a_growing_area_takes_it_in():
    world = ep.World()
    pedestal, crate = fixed(world, ep.Box((3, 1, 3))), body(world, CUBE, (0, 1, 0))
    area = world.spawn(ep.Transform((0, 5, 0)), ep.Collider(BALL), ep.Area())
    world.step(60)
    assert crate.rigid_body.sleeping
    for swell in np.linspace(1, 3, 120):
        pedestal.collider.scale, area.collider.scale = (1, swell, 1), 2 * swell
        world.step()
    world.step(30)
    assert height(crate) == pytest.approx(2, abs=0.01)
    assert area.area.occupants == [crate]


def test_a_door_is_blocked_where_its_scaled_crate_meets_the_wall():
    world, door = door_and_wall()
    crate = body(world, CUBE, (1.5, 0.5, 0), scale=(2, 1, 1))
    world.step(150)
    assert face(door) == pytest.approx(1, abs=0.02)
    crate.collider.scale = (0.5, 1, 1)
    world.step(150)
    assert face(door) == pytest.approx(2.5, abs=0.02)


def test_a_character_crouches_grows_and_stands_up(tmp_path):
    world, capsule = ep.World(), ep.Capsule(0.3, 1.8)
    floor(world)
    walker = world.spawn(ep.Transform((0, 1.8, 0)), ep.Collider(capsule, scale=2), ep.Character())
    walker.character.crouch = True
    world.step(5)
    assert height(walker) == pytest.approx(0.6 * 1.8, abs=0.01)
    assert walker.character.standing_shape == capsule
    for swell in np.linspace(2, 3, 60):
        walker.collider.scale = swell
        world.step()
    world.save_scene(tmp_path / "giant.json")
    for each in (world, ep.load_scene(tmp_path / "giant.json")):
        each[walker.id].character.crouch = False
        each.step(30)
        assert (each[walker.id].collider.shape, height(each[walker.id])) == (capsule, pytest.approx(2.7, abs=0.01))
    walker.character.crouch_height, walker.character.crouch = 2, True
    world.step(5)
    assert height(walker) == pytest.approx(1, abs=0.01)


def test_materials_and_layers_stay():
    world, square = ep.World(), grid(np.zeros((2, 2)), 1)
    shapes = (
        ep.Compound([ep.Child(CUBE, (0, 5, 0), layer=2), ep.Child(CUBE, rotation=TILT, material=ICE)]),
        ep.Mesh(square.vertices, square.triangles, materials=[WOOD, ICE], material_indices=[1, 1]),
        ep.Heightfield(np.zeros((2, 2)), materials=[WOOD, ICE], material_indices=[[1]]),
    )
    for place, shape in enumerate(shapes):
        fixed(world, shape, (9 * place, 0, 0), scale=UNEVEN)
        assert world.raycast((9 * place + 0.1, 9, 0), (0, -1, 0), mask=1).material == ICE


def test_a_scaled_height_field_is_edited_in_place():
    world, field = ep.World(), ep.Heightfield(np.zeros((9, 9)))
    ground, twin = fixed(world, field, scale=UNEVEN), fixed(world, field, (0, -50, 0), scale=UNEVEN)
    crate = body(world, CUBE, (5, 0.5, 7.5))
    world.step(60)
    early = world.snapshot()
    ground.collider.set_heights(6, 6, np.full((2, 2), 4.0))
    ground.collider.set_holes(3, 3, True)
    world.step(30)
    assert height(crate) == pytest.approx(2.5, abs=0.01)
    assert (ground.collider.shape.heights.max(), twin.collider.shape) == (4, field)
    assert world.raycast((-1, 9, -1), (0, -1, 0)).entity == twin
    assert seen(ep.World.from_snapshot(world.snapshot())).tolist() == seen(world).tolist()
    ground.collider.scale = 2
    assert world.raycast((5, 99, 5), (0, -1, 0)).point[1] == 8
    world.restore(early)
    assert world.raycast((5, 99, 5), (0, -1, 0)).point[1] == 0


@pytest.mark.parametrize("children", [ROW, ROW[18:22]], ids=["many", "few"])
def test_a_scaled_compound_is_edited_in_place(children):
    world = weightless()
    wall = body(world, ep.Compound(children), scale=UNEVEN)
    with pytest.raises(ValueError, match="round"):
        wall.collider.add_children(BALL)
    higher = [ep.Child(each.shape, (k, 1, 0), TILT) for k, each in enumerate(SKEWED)]
    add, remove = wall.collider.add_children, wall.collider.remove_children
    for edit, argument in ((add, SKEWED), (remove, [0, 2]), (add, higher), (remove, [0, 2])):
        edit(argument)
        world.step()
        made = weightless()
        assert weight(body(made, sized(wall.collider.shape, UNEVEN))) == pytest.approx(weight(wall), abs=1e-6)
        assert seen(made) == pytest.approx(seen(world), abs=1e-4)
        assert seen(ep.World.from_snapshot(world.snapshot())).tolist() == seen(world).tolist()


def test_it_is_drawn_as_one_shape_with_the_scale_in_its_matrix(tmp_path):
    world = weightless()
    crates = body(world, CUBE, (1, 2, 3), TILT, scale=UNEVEN), body(world, CUBE, (9, 0, 0))
    ((shape, _, matrices),) = ep.instances(world)
    corners = Rotation.from_quat(TILT).apply(CORNERS * UNEVEN) + np.array((1, 2, 3))
    assert shape == CUBE
    assert CORNERS @ matrices[0, :3, :3].T + matrices[0, :3, 3] == pytest.approx(corners, abs=1e-5)
    assert ep.debug_lines(world, shapes=True).points[..., 2].max() == pytest.approx(corners[:, 2].max())
    recording = ep.Recording(world)
    for swell in (2, 3, 4):
        crates[1].collider.scale = swell
        world.step()
        recording.capture()
    recording.save(tmp_path / "swell.glb")
    content = (tmp_path / "swell.glb").read_bytes()
    document = json.loads(content[20:][: struct.unpack_from("<I", content, 12)[0]])
    (animation,) = document["animations"]
    assert [node["scale"] for node in document["nodes"] if "mesh" in node] == [[*UNEVEN], [1, 1, 1]]
    assert document["accessors"][animation["samplers"][0]["output"]]["max"] == [4, 4, 4]


@pytest.mark.parametrize("scale", [2, (1, 2, 3)])
def test_a_copied_world_with_a_scaled_compound_can_be_saved_and_restored_again(scale):
    world = ep.World()
    pair = ep.Compound([ep.Child(ep.Box((1, 1, 1))), ep.Child(ep.Box((1, 2, 1)), (2, 0, 0))])
    world.spawn(ep.Collider(pair, scale=scale))
    saved, twin = world.snapshot(), world
    for _ in range(3):
        twin = ep.World.from_snapshot(twin.snapshot())
        twin.spawn(ep.Collider(ep.Sphere(1)))
        twin = ep.World.from_snapshot(twin.snapshot())
        twin.restore(saved)
        assert twin.state_hash() == world.state_hash()
        assert twin.raycast((4, 9, 0) if scale == 2 else (2, 9, 0), (0, -1, 0)).distance == pytest.approx(7)


def test_a_list_may_have_a_row_of_one_number_for_each():
    world = ep.World()
    ids = world.spawn_many(ep.Transform([(0, 0, 0), (9, 0, 0)]), ep.Collider(ep.Sphere(1), scale=[[1], [2]]))
    assert world.select(ids)[ep.Collider].scale.tolist() == [[1, 1, 1], [2, 2, 2]]
