"""The `model` shape, and the manager and cache behind it."""

import gc
import importlib.util
import json
import os
import pickle
import shutil
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ecs_physics as ep
from ecs_physics.cli import main
from ecs_physics.io.importers import cache
from ecs_physics.io.importers.idtech import map_level
from ecs_physics.io.importers.models import libraries, manager
from tests.io.importers import maps, models
from tests.io.importers.models import WRITERS, box_triangles
from tests.support.building import body, fixed, floor

BRICK = box_triangles((0, 0, 0), (1, 2, 3))


def top_of(shape):
    world = ep.World()
    fixed(world, shape)
    return world.raycast((0.5, 100, 0.5), (0, -1, 0)).point[1]


@pytest.fixture
def conversions(monkeypatch):
    """The names of the files that were converted from their source."""
    names = []
    convert, parse = manager._convert, map_level.parse_map
    monkeypatch.setattr(manager, "_convert", lambda *given: (names.append(given[-1].path.name), convert(*given))[1])
    monkeypatch.setattr(map_level, "parse_map", lambda content: (names.append("map"), parse(content))[1])
    gc.collect()  # models of earlier tests
    return names


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_format_gives_the_same_box(suffix, write):
    path = write(WRITERS[suffix](BRICK), f"José/砖 é.{suffix}")
    mesh = ep.Model(path, scale=(2, 1, 1)).geometry
    assert_allclose([mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)], [(0, 0, 0), (2, 2, 3)], atol=1e-6)
    assert np.linalg.det(mesh.vertices[mesh.triangles]).sum() / 6 == pytest.approx(12)  # so it faces outward
    assert body(ep.World(), ep.Model(path, 0.5, "hull")).rigid_body.mass == pytest.approx(750)
    assert ep.load_scene(path).raycast((0.5, 9, 0.5), (0, -1, 0)).distance == pytest.approx(7)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("suffix", ["ASE", "obj"])
def test_a_text_model_reads_the_same_in_any_encoding(suffix, encoding, write):
    comment = {"ASE": '*COMMENT "José"\n', "obj": "# José\n"}[suffix]
    text = (WRITERS[suffix](BRICK) + "\n" + comment).replace("\n", "\r\n")
    assert top_of(ep.Model(write(text.encode(encoding), f"a.{suffix}"))) == pytest.approx(2)


def test_lines_and_points_are_passed_over(write):
    assert top_of(ep.Model(write(models.obj(BRICK) + "v 0 9 0\nl 1 37\np 37\n", "a.obj"))) == pytest.approx(2)


@pytest.mark.slow
def test_parts_keep_a_hollow_and_one_split_serves_every_scale(write, monkeypatch):
    ell = np.concatenate([box_triangles((0, 0, 0), (2, 1, 1)), box_triangles((1, 1, 0), (2, 2, 1))])
    path = write(models.obj(ell), "ell.obj")
    assert top_of(ep.Model(path, kind="hull")) == pytest.approx(1.5)
    assert top_of(ep.Model(path, kind="parts")) == pytest.approx(1, abs=0.06)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert top_of(ep.Model(path, (2, 3, 1), "parts")) == pytest.approx(3, abs=0.18)


def test_a_mesh_model_cannot_be_dynamic(write):
    with pytest.raises(ValueError, match="cannot be dynamic"):
        body(ep.World(), ep.Model(write(WRITERS["glb"](BRICK), "a.glb")))


def test_a_model_comes_from_memory_then_from_the_cache_and_is_freed(write, conversions):
    path = write(WRITERS["glb"](BRICK), "a.glb")
    first, second = ep.Model(path), ep.Model(str(path))
    assert first.geometry is second.geometry
    held, triangles = weakref.ref(first.geometry), first.geometry.triangles
    del first, second
    assert held() is None
    assert_allclose(ep.Model(path).geometry.triangles, triangles)
    assert top_of(ep.Model(path)) == pytest.approx(2)
    assert conversions == ["a.glb"]
    assert top_of(ep.Model(path, scale=2)) == pytest.approx(4)


def test_a_world_lets_go_of_large_models_that_it_no_longer_uses(write):
    sheet = np.random.default_rng(0).random((20_000, 3, 3))
    world, model = ep.World(), ep.Model(write(WRITERS["glb"](sheet), "a.glb"))
    world.despawn(fixed(world, model))
    held = weakref.ref(model.geometry)
    del model
    floor(world)
    gc.collect()
    assert held() is None


@pytest.mark.parametrize("settled", [0, 3e9])
def test_an_edit_is_seen_even_with_the_same_size_and_time(settled, write, monkeypatch):
    monkeypatch.setattr("ecs_physics.io.importers.sources._SETTLED", settled)
    path = write(models.obj(BRICK), "a.obj")
    before, status = ep.Model(path), path.stat()
    write(models.obj(BRICK * 2), "a.obj")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert (top_of(before), top_of(ep.Model(path))) == pytest.approx((2, 4))
    assert before != ep.Model(path)


def test_a_level_follows_the_files_that_it_uses(write, conversions):
    path = write(maps.level(maps.entity("func_static", model="parts/a.gltf"), world=()))
    assert ep.load_scene(path).raycast((0.01, 9, 0.01), (0, -1, 0)) is None
    for scale in (1, 1, 2):
        document, buffer = models.gltf_document([{"mesh": 0}], [BRICK * scale])
        write(json.dumps(document | {"buffers": [{"uri": "a%20b.bin"}]}), "parts/a.gltf")
        write(buffer, "parts/a b.bin")
        assert ep.load_scene(path).raycast((0.01, 9, 0.01), (0, -1, 0)).point[1] == pytest.approx(2 * scale * maps.INCH)
    assert conversions == ["map", "map", "a.gltf", "map", "a.gltf"]


@pytest.mark.parametrize("damage", [lambda raw: b"", lambda raw: raw[:-9], lambda raw: raw[:-9] + b"!" + raw[-8:]])
def test_a_damaged_cache_file_is_rebuilt(damage, baked, conversions):
    def ending():
        world = ep.load_scene("depot")
        world.step(30)
        return world.state_hash()

    first = ending()
    (entry,) = baked.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [ending(), ending()] == [first, first]
    assert conversions == ["map", "map"]


def test_the_cache_may_be_unwritable_and_does_not_grow_for_ever(write, baked, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 10_000)
    for scale in range(1, 9):
        ep.Model(write(WRITERS["glb"](BRICK), "a.glb"), scale)
    assert 0 < sum(each.stat().st_size for each in baked.iterdir()) <= 10_000
    shutil.rmtree(baked)
    baked.write_text("a file, where the folder should be")
    assert top_of(ep.Model(write(WRITERS["glb"](BRICK), "a.glb"), 9)) == pytest.approx(18)


def test_paths_start_from_the_scene_and_preloading_holds_models(write, tmp_path, conversions):
    for name, scale in (("a", 1), ("b", 2)):
        write(WRITERS["glb"](BRICK * scale), f"game/models/{name}.glb")
    shape = {"type": "model", "path": "..\\models\\a.glb", "kind": "hull"}
    scene = {"preload": ["../models/b.glb", shape], "entities": [{"name": "a", "collider": {"shape": shape}}]}
    world = ep.load_scene(write(json.dumps(scene), "game/scenes/one.json"))
    assert conversions == ["b.glb", "a.glb"]
    assert weakref.ref(ep.Model(tmp_path / "game/models/b.glb").geometry)() is not None
    world.save_scene(tmp_path / "game/saved.json")
    moved = shutil.move(tmp_path / "game", tmp_path / "elsewhere") / "saved.json"
    assert json.loads(moved.read_text())["preload"][0]["path"] == "models/b.glb"
    assert ep.load_scene(moved).state_hash() == world.state_hash()
    with pytest.raises(ep.SceneError, match=r"preload\[0\]\.path: .*gone\.obj: no such file"):
        ep.load_scene({"preload": ["gone.obj"], "entities": []})


def test_a_world_restores_without_its_model_files(write, baked):
    path, world = write(WRITERS["glb"](BRICK), "a.glb"), ep.World()
    fixed(world, ep.Model(path, 5), (-2, -10, -2))
    body(world, ep.Compound([ep.Model(path, kind="hull")]), (0, 1, 0))
    world.step(20)
    snapshot, pickled, shape = world.snapshot(), pickle.dumps(world), pickle.dumps(ep.Model(path))
    world.step(40)
    path.unlink()
    shutil.rmtree(baked)
    for copy in (ep.World.from_snapshot(snapshot), pickle.loads(pickled)):
        copy.step(40)
        assert copy.state_hash() == world.state_hash()
    assert top_of(pickle.loads(shape)) == pytest.approx(2)


@pytest.mark.parametrize("suffix", WRITERS)
def test_an_empty_cut_or_foreign_file_is_one_error(suffix, write):
    whole = WRITERS[suffix](BRICK)
    for content in (b"", whole[: len(whole) // 2], whole[:-4], whole[:-14], np.random.default_rng(0).bytes(300)):
        with pytest.raises(ValueError, match=rf"^Model\.path: .*bad\.{suffix}: "):
            ep.Model(write(content, f"bad.{suffix}"))


@pytest.mark.parametrize(("code", "cause"), [("os.abort()", "crashed"), ("time.sleep(60)", "had not finished")])
def test_a_library_that_crashes_or_hangs_is_an_error(code, cause, write, tmp_path, monkeypatch):
    write(f"import os, time\n{code}", "mock/assimp_py.py")
    monkeypatch.syspath_prepend(tmp_path / "mock")
    monkeypatch.setattr(libraries, "_READING_SECONDS", 1.0 if "sleep" in code else 60.0)
    with pytest.raises(ValueError, match=cause):
        ep.Model(write(models.obj(BRICK * 7), "a.obj"))


@pytest.mark.parametrize(("name", "kind", "extra"), [("a.obj", "mesh", "models"), ("a.glb", "parts", "parts")])
def test_a_missing_extra_is_named(name, kind, extra, write, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ValueError, match=rf'pip install "\.\[{extra}\]"'):
        ep.Model(write(WRITERS[name[2:]](BRICK * 9), name), kind=kind)


def test_convert_writes_a_scene_that_is_the_same_world(write, tmp_path, capsys):
    output = tmp_path / "out.json"
    for source in ("depot", str(write(WRITERS["glb"](BRICK), "a.glb"))):
        assert main(["convert", source, str(output)]) == 0
        assert ep.load_scene(output).state_hash() == ep.load_scene(source).state_hash()
    table = write('{"brick": "none"}', "table.json")
    assert main(["convert", "depot", str(output), "--scale", "1", "--up", "z", "--materials", str(table)]) == 0
    assert ep.load_scene(output).raycast((340, 0, 500), (0, 0, -1)).distance == pytest.approx(500)
    before = output.read_bytes()
    assert main(["convert", str(write('{\n"classname"')), str(output)]) == 2
    assert "level.map: line 2: the key 'classname' has no value" in capsys.readouterr().err
    assert main(["convert", "depot", str(tmp_path / "level.map")]) == 2
    assert output.read_bytes() == before


def test_a_batch_takes_levels_and_finds_models_beside_its_scene(write):
    write(WRITERS["glb"](BRICK), "game/a.glb")
    rock = {"name": "rock", "collider": {"shape": {"type": "model", "path": "a.glb", "kind": "hull"}}, "rigid_body": {}}
    with ThreadPoolExecutor(1) as executor:
        options = {"steps": 0, "executor": executor}
        scene = write(json.dumps({"entities": [rock]}), "game/one.json")
        rows = ep.run_batch(scene, vary={"rock.collider.density": [1, 2]}, measure=["rock.rigid_body.mass"], **options)
        assert [row["measured"]["rock.rigid_body.mass"] for row in rows] == pytest.approx([6, 12])
        rows = ep.run_batch("depot", vary={"crate.rigid_body.mass": [7]}, measure=["barrel.rigid_body.mass"], **options)
        assert [row["measured"]["barrel.rigid_body.mass"] for row in rows] == [120]
