"""Soft bodies as arrays, in recordings and in the viewer."""

import itertools
import json
import struct
from pathlib import Path

import assimp_py
import numpy as np
import pytest
import trimesh

import ecs_physics as ep
from ecs_physics.render import soft_surfaces, soft_tracks
from ecs_physics.render.batches import label
from ecs_physics.render.viewer import drawing
from tests.render.looking import places
from tests.render.test_recordings import picture_at
from tests.render.test_viewer import Tab
from tests.support.cloth import banner, sheet, volume
from tests.support.laundry import laundry

GREEN = {"color": "#00a000"}


def test_meshes_are_the_particles_blended_between_steps():
    world = laundry()
    world.step(20)
    before = world["net"].soft_body.positions
    world.step()
    meshes, net, ball = ep.soft_meshes(world, alpha=0.25), world["net"].soft_body, world["ball"]
    assert list(meshes) == world.query(ep.SoftBody).ids.tolist()
    vertices, normals, triangles = meshes[world["net"].id]
    assert (vertices.dtype, normals.dtype, triangles.dtype) == (np.float32, np.float32, np.uint32)
    assert vertices == pytest.approx(0.75 * before + 0.25 * net.positions, abs=1e-5)
    assert (triangles == net.triangles).all()
    vertices, normals, _ = meshes[ball.id]
    assert ((vertices - vertices.mean(axis=0)) * normals).sum(axis=1) == pytest.approx(0.3, rel=0.05)
    assert len(ep.debug_lines(world, shapes=True, contacts=False).points) > len(triangles)


def test_a_rope_is_a_closed_tube_that_faces_outward():
    world = ep.World()
    rope = world.spawn(ep.SoftBody.rope((0, 0, 0), (0, 3, 4), 1, radius=0.1))
    vertices, _, triangles = ep.soft_meshes(world)[rope.id]
    hexagon = 1.5 * np.sqrt(3) * 0.1**2
    assert volume(vertices, triangles) == pytest.approx(hexagon * (5 + 2 * 0.1 / 3), rel=1e-4)


def test_a_glb_morphs_through_the_recorded_positions():
    world = ep.World()
    cloth = world.spawn(
        ep.Transform((7, 0, 0)), ep.SoftBody.cloth(resolution=4, plane="xz", pinned=[0, 3]), name="cloth"
    )
    recording, truth = ep.Recording(world), [cloth.soft_body.positions]
    for step in range(12):
        cloth.soft_body.frozen = 3 <= step < 8
        world.step()
        recording.capture()
        truth.append(cloth.soft_body.positions)
    recording.save("cloth.glb")
    content = Path("cloth.glb").read_bytes()
    (size,) = struct.unpack_from("<I", content, 12)
    document, binary = json.loads(content[20 : 20 + size]), content[28 + size :]

    def view(holder, dtype="<f4"):
        where = document["bufferViews"][holder["bufferView"]]
        return np.frombuffer(binary, dtype, where["byteLength"] // 4, where["byteOffset"])

    accessors, (primitive,) = document["accessors"], document["meshes"][0]["primitives"]
    (sampler,) = document["animations"][0]["samplers"]
    times, output = view(accessors[sampler["input"]]), accessors[sampler["output"]]
    weights = np.zeros(output["count"])
    weights[view(output["sparse"]["indices"], "<u4")] = view(output["sparse"]["values"])
    base, *targets = (view(accessors[each["POSITION"]]) for each in (primitive["attributes"], *primitive["targets"]))
    played = (base + weights.reshape(len(times), -1) @ targets).reshape(len(times), -1, 3)
    frames = np.round(times * 60).astype(int)
    assert frames.tolist() == [0, 1, 2, 3, 8, 9, 10, 11, 12]
    assert played + document["nodes"][0]["translation"] == pytest.approx(np.array(truth)[frames], abs=1e-5)
    assert trimesh.load("cloth.glb").area == pytest.approx(1)
    assert len(assimp_py.import_file("cloth.glb", 0).meshes) == 1


def test_sleepers_get_no_new_surface_and_every_change_does(monkeypatch):
    world, built = ep.World(gravity=(0, 0, 0)), []
    cloths = [world.spawn(ep.Transform((3 * x, 0, 0)), ep.SoftBody.cloth(resolution=4)) for x in range(3)]
    first, second, third = cloths
    for module in (soft_tracks, drawing):
        monkeypatch.setattr(module, "surface_of", lambda *given: built.append(1) or soft_surfaces.surface_of(*given))

    def frame(steps=1):
        """How many surfaces it took. Both must show each body as it is."""
        built.clear()
        world.step(steps)
        viewer.update()
        recording.capture()
        meshes, drawn = ep.soft_meshes(world, alpha=1), viewer._panel._drawing
        shown = {track.name: track for track in recording._tracks.soft.tracks if track.end is None}
        assert len(shown) == len(meshes) == sum(str(key).startswith("soft") for key in drawn._nodes)
        for identity, (vertices, *_) in meshes.items():
            assert drawn._nodes[f"soft{identity}"].vertices == pytest.approx(drawn.camera.drawn(vertices), abs=1e-5)
            track = shown[label(world._store, identity)]
            assert track.origin + track.vertices[-1] == pytest.approx(vertices, abs=1e-5)
        return len(built)

    def dent():
        second.soft_body.positions = second.soft_body.positions + np.eye(16)[5, :, None] * (0.01, 0, 0)

    edits = [
        dent,
        lambda: setattr(first.transform, "position", (0, 5, 0)),
        lambda: setattr(third, "enabled", False),
        lambda: setattr(third, "enabled", True),
        lambda: third.add(ep.SoftBody.cloth(resolution=3)),
        lambda: world.despawn(first),
        lambda: setattr(viewer._panel._drawing.camera, "zoom", 3.0),
    ]
    with ep.Viewer(world, port=0, paused=True) as viewer:
        recording = ep.Recording(world)
        for steps, edit in zip(itertools.cycle((300, 1)), edits):  # with 300, it is asleep again before anyone looks
            frame(300)
            frame()
            assert frame() == 0
            edit()
            frame(steps)
        second.soft_body.frozen = True
        frame(2)
        dent()
        frame(2)


def test_the_replay_shows_both_sides_for_as_long_as_it_lives(page):
    world = ep.World()
    cloth = sheet(world, size=1, resolution=6, rotation=(1, 0, 0, 0), pinned=range(6))  # its back is up
    cloth.data = GREEN
    recording = ep.Recording(world)
    for step in range(40):
        if step == 35:
            world.despawn(cloth)
        world.step()
        recording.capture()
    recording.save("cloth.html")
    page.goto(Path("cloth.html").resolve().as_uri())
    page.get_by_text("Drag to orbit").wait_for()
    level, hanging, gone = (places(picture_at(page, frame), "g") for frame in (0, 30, 38))
    assert min(len(level), len(hanging)) > 3000
    assert hanging[:, 1].mean() > level[:, 1].mean() + 30
    assert len(gone) == 0


@pytest.mark.slow
def test_the_viewer_shows_it_as_it_changes(page):
    world = ep.World()
    cloth = banner(world, resolution=6)
    cloth.data = GREEN

    with ep.Viewer(world, port=0, paused=True) as viewer:
        tab = Tab(page, viewer)
        whole = len(tab.sees("g", 20_000))
        cloth.soft_body.positions = cloth.soft_body.positions / 2
        tab.sees("g", 0.15 * whole, 0.35 * whole)
        world.despawn(cloth)
        tab.sees("g", 0, 0)
