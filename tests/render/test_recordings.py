"""A .glb as outside readers see it, and a replay as a browser shows it."""

import json
import re
import struct
from pathlib import Path

import assimp_py
import numpy as np
import pytest
import trimesh

import ecs_physics as ep
from ecs_physics.cli import main
from tests.render.looking import MARKUP, pixels, places


def curves(path):
    """Times and values, by the node's name and what is animated."""
    content = Path(path).read_bytes()
    total, size = struct.unpack_from("<II", content, 8)
    document, binary = json.loads(content[20 : 20 + size]), content[28 + size :]
    assert total == len(content)

    def read(index):
        accessor = document["accessors"][index]
        view = document["bufferViews"][accessor["bufferView"]]
        return np.frombuffer(binary, "<f4", view["byteLength"] // 4, view["byteOffset"]).reshape(accessor["count"], -1)

    (animation,), found = document["animations"], {}
    for channel in animation["channels"]:
        sampler, target = animation["samplers"][channel["sampler"]], channel["target"]
        times = read(sampler["input"])[:, 0]
        assert (np.diff(times) > 0).all()
        found[document["nodes"][target["node"]]["name"], target["path"]] = times, read(sampler["output"])
    return found


def test_a_glb_holds_the_same_motion_as_an_npz():
    for name in ("run.glb", "run.npz"):
        assert main(["run", "pyramid", "--steps", "400", "--record", name]) == 0
    animated = curves("run.glb")
    with np.load("run.npz") as truth:
        for row, name in list(enumerate(truth["names"]))[1:]:
            for path, column in (("translation", "positions"), ("rotation", "rotations")):
                times, values = animated[name, path]
                played = np.column_stack([np.interp(truth["time"], times, each) for each in values.T])
                expected = truth[column][:, row]
                signs = np.sign((played * expected).sum(axis=1, keepdims=True)) if path == "rotation" else 1
                np.testing.assert_allclose(played * signs, expected, atol=1e-4)
    assert ("ground", "translation") not in animated
    assert len(animated["row0.0", "translation"][0]) < 401  # it slept for a while


def test_outside_libraries_read_a_glb():
    world = ep.load_scene("shapes")
    ep.Recording(world).save("still.glb")
    scene = trimesh.load("still.glb")
    assert {entity.name for entity in world} == set(scene.graph.nodes_geometry)
    matrix, mesh = scene.graph["crate.3"]
    assert matrix[:3, 3] == pytest.approx(world["crate.3"].transform.position)
    assert scene.geometry[mesh].volume == pytest.approx(0.8**3)
    assert len(assimp_py.import_file("still.glb", 0).root_node.children) == len(world)


def test_up_is_up_in_a_glb():
    world = ep.World(gravity=(0, 0, -9.81))
    world.spawn(ep.Transform((0, 0, 7)), ep.Collider(ep.Sphere(1)), name="sun")
    ep.Recording(world).save("z.glb")
    assert trimesh.load("z.glb").graph["sun"][0][:3, 3] == pytest.approx((0, 7, 0), abs=1e-6)


def test_an_entity_shows_only_while_it_lives():
    world = ep.World(dt=0.25)
    recording = ep.Recording(world)
    for step in range(1, 7):
        if step == 2:
            world.spawn(ep.RigidBody(), ep.Collider(ep.Sphere(1)), name="ball")
        if step == 5:
            world.despawn("ball")
        world.step()
        recording.capture()
        recording.capture()
    recording.save("life.glb")
    times, scales = curves("life.glb")["ball", "scale"]
    assert (times.tolist(), scales[:, 0].tolist()) == ([0, 0.5, 1.25], [0, 1, 0])


def test_a_bad_name_or_a_rewound_world_is_refused(tmp_path):
    world = ep.load_scene("bounce")
    start, recording = world.snapshot(), ep.Recording(world)
    world.step()
    recording.capture()
    world.restore(start)
    with pytest.raises(ValueError, match="went back"):
        recording.capture()
    with pytest.raises(ValueError, match=r"\.glb or \.html"):
        recording.save("film.mp4")
    assert list(tmp_path.iterdir()) == []


def replay(page, scene, steps):
    assert main(["run", scene, "--steps", str(steps), "--record", "replay.html"]) == 0
    page.goto(Path("replay.html").resolve().as_uri())
    page.get_by_text("Drag to orbit").wait_for()


def picture_at(page, frame):
    page.get_by_label("Frame").fill(str(frame))
    page.get_by_text(f"{frame / 60:.3f} s").wait_for()
    return pixels(page.locator("canvas").screenshot())


def test_the_replay_plays_seeks_and_follows(page):
    ball = {"name": MARKUP, "rigid_body": {}, "collider": {"shape": {"type": "sphere", "radius": 0.5}}}
    Path("fall.json").write_text(json.dumps({"entities": [ball | {"data": {"color": "#00ff00"}}]}))
    replay(page, "fall.json", 45)
    top, middle, bottom = (places(picture_at(page, frame), "g").mean(axis=0) for frame in (0, 22, 45))
    assert (middle[1] - top[1]) / (bottom[1] - top[1]) == pytest.approx((22 / 45) ** 2, abs=0.08)  # less perspective
    page.get_by_label("Follow").select_option(label=MARKUP)
    picture = picture_at(page, 3)
    assert places(picture, "g").mean(axis=0) == pytest.approx(np.array(picture.shape[:0:-1]) / 2, abs=3)
    page.get_by_role("button", name="Play").click()
    page.get_by_text("0.050 s").wait_for(state="detached")


def test_the_replays_keys_work_whatever_has_the_focus(page):
    page.set_viewport_size({"width": 300, "height": 200})
    replay(page, "bounce", 600)
    for label in ("Frame", "Speed", "See through static"):
        page.get_by_label("Frame").fill("10")
        page.get_by_label(label).focus()
        for key, frame in (("ArrowRight", 11), ("ArrowLeft", 10)):
            page.keyboard.press(key)
            page.get_by_text(f"{frame / 60:.3f} s").wait_for()
    page.locator("#play").click()
    for text in ("Play", "Pause"):
        page.keyboard.press(" ")
        assert page.locator("#play").text_content() == text
    assert page.get_by_label("Speed").input_value() == "1"


def leaving_ball(ground, speed, crates):
    """Ten seconds, of which the first frame is an empty level."""
    world, green = ep.World(), {"color": "#00ff00"}
    if ground == "floor":
        world.spawn(ep.Transform((0, -0.5, 0)), ep.Collider(ep.Box((6, 1, 6))))
    elif ground == "plane":
        world.spawn(ep.Collider(ep.Plane()))
    recording = ep.Recording(world)
    for level in range(crates):
        world.spawn(ep.Transform((0, level + 0.5, 0)), ep.RigidBody(), ep.Collider(ep.Box((1, 1, 1))), data=green)
    leaving = ep.Transform((-2, 0.5, 1.2)), ep.Velocity((speed, 0, 0)), ep.RigidBody(), ep.Collider(ep.Sphere(0.5))
    world.spawn(*leaving, name="ball")
    for _ in range(600):
        world.step()
        recording.capture()
    recording.save("leaves.html")
    return Path("leaves.html")


@pytest.mark.parametrize(
    ("ground", "speed", "crates", "least", "most"),
    [
        *(("floor", 4, crates, 2, 6) for crates in (0, 1, 3)),
        *(("plane", 300, crates, 1, 10) for crates in (1, 3)),
        ("plane", 2, 0, 6, 12),  # the only body, so its whole way is the action
        ("none", 0, 0, 20, 40),
    ],
)
def test_the_picture_holds_the_action_and_not_what_leaves_it(ground, speed, crates, least, most):
    radius = re.search(r'"radius": ?([\d.]+)', leaving_ball(ground, speed, crates).read_text(encoding="utf-8"))
    assert least < float(radius[1]) < most


def test_a_replay_opens_on_the_level_that_a_ball_falls_off_and_comes_back_to_it(page):
    page.goto(leaving_ball("floor", 4, 3).resolve().as_uri())
    page.get_by_text("Drag to orbit").wait_for()
    crates = len(places(picture_at(page, 599), "g"))
    assert crates > 5000
    page.get_by_label("Follow").select_option(label="ball")
    assert len(places(picture_at(page, 600), "g")) == 0
    page.get_by_role("button", name="Home view").click()
    assert len(places(picture_at(page, 599), "g")) == crates


def test_the_replay_follows_a_changing_scale(page):
    world = ep.World()
    cube = world.spawn(ep.Collider(ep.Box((1, 1, 1))), data={"color": "#00ff00"})
    recording = ep.Recording(world)
    cube.collider.scale = 0.5
    world.step()
    recording.capture()
    recording.save("shrink.html")
    page.goto(Path("shrink.html").resolve().as_uri())
    page.get_by_text("Drag to orbit").wait_for()
    small, large = (len(places(picture_at(page, frame), "g")) for frame in (1, 0))
    assert large / small == pytest.approx(4, rel=0.25)


def test_the_replay_lights_up_a_blocked_team(page):
    replay(page, "lift", 260)
    assert len(places(picture_at(page, 100), "r")) < 300 < 3000 < len(places(picture_at(page, 255), "r"))


def test_an_empty_world_can_be_recorded(page):
    Path("empty.json").write_text('{"entities": []}')
    replay(page, "empty.json", 0)
    assert picture_at(page, 0).std(axis=(1, 2))[0] < 20
    ep.Recording(ep.World()).save("empty.glb")
    assert trimesh.load("empty.glb").is_empty
