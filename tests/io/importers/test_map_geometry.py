"""Brushes, patches, materials and clip models, against closed forms."""

import logging
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ecs_physics as ep
from tests.io.importers import maps, models
from tests.io.importers.maps import FLOOR, FORMS, INCH, box, brush, entity, level, metres, patch
from tests.support.building import rotation_of

DOWN = (0, -1, 0)


def height_at(world, x, y, **options):
    """In the map's units."""
    hit = world.raycast(metres(x, y, 1000), DOWN, **options)
    return hit and hit.point[1] / INCH


def bounds_of(world, name):
    """In the map's units and axes."""
    corners = ep.render_mesh(world[name].collider.shape).vertices.astype(float)
    x, y, z = (rotation_of(world[name]).apply(corners) + world[name].transform.position).T / INCH
    return np.min([x, -z, y], axis=1), np.max([x, -z, y], axis=1)


def random_planes(random, count):
    normals = np.concatenate([np.eye(3), -np.eye(3), random.normal(size=(count - 6, 3))])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    middle = random.uniform(-500, 500, 3)
    return [(normal, normal @ middle + random.uniform(60, 64)) for normal in normals], middle


@pytest.mark.parametrize("sides", [6, 11, 150])
@pytest.mark.parametrize("form", FORMS)
def test_a_brush_is_the_intersection_of_its_sides(form, sides, load):
    random = np.random.default_rng(sides)
    planes, middle = random_planes(random, sides)
    world = load(level(world=[brush([*planes, planes[1]], form=form)]))
    normals, offsets = (np.array(column) for column in zip(*planes, strict=True))
    ways = random.normal(size=(200, 3))
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    reach = 1 / (ways @ normals.T / (offsets - normals @ middle)).max(axis=1)
    hits = world.raycast_many([metres(*middle + 300 * way) for way in ways], [metres(*-way) for way in ways])
    assert_allclose(hits.distance / INCH, 300 - reach, atol=0.02)  # corners within 0.01 are welded
    assert [type(each.collider.shape) for each in world if each.collider] == [ep.Hull]


def test_scale_and_up_are_options(write):
    path = write(level(entity("light", origin="1 2 3", angle=90), world=[box((0, 0, 0), (32, 64, 96))]))
    world = ep.load_scene(ep.import_level(path, scale=1 / 32, up="z"))
    assert world.raycast((0.9, 1.9, 10), (0, 0, -1)).distance == pytest.approx(7)
    assert_allclose(world.settings.gravity, (0, 0, -9.81))
    assert_allclose(world["light_1"].transform.position * 32, (1, 2, 3))
    assert_allclose(world["light_1"].transform.rotation, (0, 0, math.sqrt(0.5), math.sqrt(0.5)), atol=1e-12)
    with pytest.raises(ValueError, match="scale: must be positive"):
        ep.import_level(path, scale=0)


def test_only_plane_equations_are_measured_from_the_origin(load):
    keys = {"origin": "100 0 0", "rotation": "0 1 0 -1 0 0 0 0 1"}
    world = load(
        level(
            entity("func_static", box((0, 0, 0), (40, 8, 8), form="brushDef3"), name="local", **keys),
            entity("func_static", box((100, 0, 0), (140, 8, 8), form="brushDef"), name="placed", **keys),
            entity("func_static", model="local", name="copy", origin="0 0 50"),
            doom=True,
        )
    )
    for name in ("local", "placed"):
        assert_allclose(bounds_of(world, name), [(92, 0, 0), (100, 40, 8)], atol=1e-4)
    assert_allclose(bounds_of(world, "copy"), [(0, 0, 50), (40, 8, 58)], atol=1e-4)


@pytest.mark.parametrize(
    ("cuts", "doom", "sag"), [((16, 1), True, 64 / 16**2), (None, True, 64 / 4**2), (None, False, 1)]
)
def test_a_patch_follows_its_curve_and_faces_its_front(cuts, doom, sag, load):
    arch = [[(x, y, z) for y in (0, 32, 64)] for x, z in ((0, 0), (128, 128), (256, 0))]
    world = load(level(world=[patch(arch, cuts)], doom=doom))
    xs = np.arange(1, 256)
    errors = 256 * (xs / 256) * (1 - xs / 256) - [height_at(world, x, 20) for x in xs]
    assert (errors.min(), errors.max()) == pytest.approx((0, sag), abs=1e-4)
    assert world.raycast(metres(128, 20, 1000), DOWN).normal[1] > 0.9


@pytest.mark.parametrize(
    ("material", "layers", "is_area"),
    [
        ("{fence", ["solid"], False),
        ("*water1", ["water"], True),
        ("e1u1/CLIP", ["player_clip", "monster_clip"], False),
        ("common/monster_clip", ["monster_clip"], False),
        ("common/trigmulti", ["trigger"], True),
        (["common/nodraw"] * 5 + ["liquids/pool"], ["water"], True),
        (["common/nodraw"] * 5 + ["stone"], ["solid"], False),
        (["skip"] * 5 + ["hint"], [], False),
        ("common/nodraw", [], False),
    ],
)
def test_materials_give_contents(material, layers, is_area, load):
    world = load(level(world=[box((0, 0, 0), (8, 8, 8), material)]))
    found = [(each.collider.layer, each.area is not None) for each in world if each.collider]
    assert found == [(sum(1 << world.layers[name] for name in layers), is_area)] * bool(layers)


def test_quake_2_flags_give_contents_too(load):
    world = load(level(world=[box((0, 0, 0), (8, 8, 8), form="quake2").replace("1 1 0 0 0", "1 1 32 0 0")]))
    assert [each.area.fluid_density for each in world if each.collider] == [1000]


def test_the_table_can_be_replaced_or_added_to(write):
    path = write(level(world=[box((0, 0, 0), (8, 8, 8), "goo2"), box((16, 0, 0), (24, 8, 8), "*water")]))

    def fluids(**options):
        return [bool(each.area) for each in ep.load_scene(ep.import_level(path, **options)) if each.collider]

    assert fluids() == [False, True]
    assert fluids(materials={"goo*": "water"}) == [True, False]
    assert fluids(materials={**ep.MATERIALS, "goo*": "water"}) == [True, True]
    with pytest.raises(ValueError, match=r"materials\.goo: unknown value 'watr'; did you mean 'water'"):
        fluids(materials={"goo": "watr"})


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"clipmodel": "models/a.obj", "noclipmodel": 1, "size": "2 2 2"}, [(0, -6, 0), (4, 0, 5)]),
        ({"clipmodel": "models/gone.obj", "size": "2 4 6"}, [(-1, -2, 0), (1, 2, 6)]),
        ({"noclipmodel": 1, "size": "2 4 6", "model": "models/a.obj"}, None),
        ({"mins": "-1 -2 -3", "maxs": "4 5", "size": "2 2 2"}, [(-1, -2, -3), (4, 5, 0)]),
        ({"mins": "-1 -2 -3", "size": "2 4 6", "model": "models/a.obj"}, [(-1, -2, 0), (1, 2, 6)]),
        ({"model": "Models\\A.obj"}, [(0, -6, 0), (4, 0, 5)]),
        ({"model": "models/b.lwo"}, [(0, 0, 0), (7, 8, 9)]),
        ({"model": "models/gone.ase"}, None),
    ],
)
def test_the_default_clip_model_is_chosen_in_order(keys, expected, write, load):
    write(models.obj(models.box_triangles((0, 0, 0), (4, 5, 6))), "models/a.obj")
    write(maps.CM_HEADING + maps.collision_model([((0, 0, 0), (7, 8, 9), '"solid"')], name="b"), "models/b.cm")
    world = load(level(entity("func_static", name="thing", **keys), doom=True), "maps/deep/level.map")
    if expected is None:
        assert world["thing"].collider is None
    else:
        assert_allclose(bounds_of(world, "thing"), expected, atol=1e-4)


@pytest.mark.parametrize(("key", "given", "sides"), [("cylinder", 1, 3), ("cylinder", 99, 10), ("cone", 99, 15)])
def test_bounds_may_be_a_prism_or_a_pyramid(key, given, sides, load):
    world = load(level(entity("moveable_base", name="thing", size="20 40 30", density=0.01, **{key: given})))
    base = sides / 2 * math.sin(math.tau / sides) * 10 * 20
    assert world["thing"].rigid_body.mass == pytest.approx(0.01 * base * 30 / (3 if key == "cone" else 1))


@pytest.mark.parametrize("keys", [{"mins": "0 0 9", "maxs": "8 8 8"}, {"size": "8 -1 8"}])
def test_inverted_bounds_name_the_entity(keys, load):
    with pytest.raises(ep.SceneError, match=r"level\.map: line 7: func_static 'bad': its bounds are inverted"):
        load(level(entity("func_static", name="bad", **keys), world=()))


def test_a_models_collision_surfaces_replace_the_rest(write, load):
    parts = models.box_triangles((0, 0, 0), (9, 9, 9)), models.box_triangles((0, 0, -3), (1, 2, 0))
    write(models.ase(*parts, bitmaps=("stone", "//base/textures/common/collision.tga")), "a.ase")
    world = load(level(entity("func_static", name="thing", model="a.ase"), doom=True))
    assert_allclose(bounds_of(world, "thing"), [(0, 0, 0), (1, 3, 2)], atol=1e-4)


def test_rays_agree_in_a_map_and_its_collision_model(load):
    random = np.random.default_rng(1)
    lows = random.integers(-200, 200, (12, 3))
    boxes = [(low, low + random.integers(8, 120, 3), '"solid,opaque"') for low in lows]
    sheet = np.array([[(x, y, 0.25 * x - 300) for y in (-400, 0, 400)] for x in (-400, 0, 400)])
    in_map = load(level(world=[*(box(*each[:2], form="brushDef3") for each in boxes), patch(sheet)], doom=True))
    text = maps.collision_model([], name="door") + maps.collision_model(boxes, [sheet[[0, 2, 2, 0], [0, 0, 2, 2]]])
    in_cm = load(maps.CM_HEADING + text, "level.cm")
    rays = random.uniform(-8, 8, (3000, 3)), random.normal(size=(3000, 3))
    first, second = in_map.raycast_many(*rays), in_cm.raycast_many(*rays)
    assert np.isfinite(first.distance).sum() > 600
    assert_allclose(first.distance, second.distance, atol=1e-6)
    assert len(in_cm) == len(boxes) + 1


@pytest.mark.parametrize("contents", ['"water,unknown"', "4"])
def test_a_collision_model_has_contents(contents, load):
    (pool,) = load(maps.CM_HEADING + maps.collision_model([((0, 0, 0), (8, 8, 8), contents)]), "pool.cm")
    assert pool.area.fluid_density == 1000


def test_keys_are_kept_and_what_is_ignored_is_listed_once(load, caplog):
    open_brush = brush(maps.box_planes((0, 0, 0), (8, 8, 8))[:5])
    lights = [entity("light", Style=k, name="lamp", model="gone.ase") for k in range(3)]
    for _ in ("converted", "cached"):
        caplog.clear()
        world = load(level(*lights, world=[open_brush, FLOOR, box((0, 0, 9), (8, 8, 8))]))
        ((logger, severity, message),) = [each for each in caplog.record_tuples if each[1] > logging.INFO]
        assert (logger, severity) == ("ecs_physics.import", logging.WARNING)
        assert message.splitlines()[1:] == [
            "  brushes that are open, empty or flat: line 3, line 18",
            "  models that were not found: gone.ase",
            "  the behaviour of the classes: light (3)",
        ]
        assert world["lamp.2"].data == {"classname": "light", "Style": "2", "name": "lamp", "model": "gone.ase"}


def test_layers_that_are_not_for_export_are_left_out(load):
    layer = entity("func_group", FLOOR, _tb_id=1, _tb_layer_omit_from_export=1)
    group, inner = entity("func_group", _tb_id=2, _tb_layer=1), entity("func_wall", FLOOR, _tb_group=2)
    assert [each.name for each in load(level(layer, group, inner, world=()))] == ["worldspawn"]
