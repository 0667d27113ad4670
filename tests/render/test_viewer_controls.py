"""What a newcomer tries first: the door's buttons, the time controls, and editing the file."""

import json
from pathlib import Path

import numpy as np
import pytest

import ecs_physics as ep
from tests.render.test_viewer import Tab

pytestmark = pytest.mark.slow
FLOOR = {
    "name": "floor",
    "transform": {"position": [0, -0.5, 0]},
    "collider": {"shape": {"type": "box", "size": [6, 1, 6]}},
}


def ball(name, position, colour="#00ff00", **more):
    parts = {"transform": {"position": position}, "collider": {"shape": {"type": "sphere", "radius": 0.5}}}
    return {"name": name, "rigid_body": {}, "data": {"color": colour}, **parts, **more}


def write(*entities, **settings):
    Path("scene.json").write_text(json.dumps({"settings": settings, "entities": entities}))
    return "scene.json"


def test_the_double_door_obeys_buttons_that_stay_where_they_are(page):
    with ep.Viewer("double_door", port=0) as viewer:
        tab, left = Tab(page, viewer), viewer.world["left"]
        buttons = {name: page.get_by_role("button", name=name).first for name in ("Open", "Close")}
        tab.until(buttons["Open"].is_visible)
        place = buttons["Open"].bounding_box()
        for name, direction, x, blocked in (("Open", 1, -3, "nothing"), ("Close", -1, -1.5, "left by crate")):
            tab.play(30)
            buttons[name].click()
            tab.until(lambda direction=direction: left.mover.direction == direction)
            tab.play(300)
            tab.at_step(viewer.world.step_count)
            assert (left.transform.position[0], tab.reads("status")["blocked"]) == (pytest.approx(x, abs=0.01), blocked)
            assert buttons["Open"].bounding_box() == place
        page.mouse.click(*tab.sees("r")[100].tolist())
        tab.until(lambda: "name" in tab.reads("selected"))
        assert buttons["Open"].bounding_box() == place
        tab.rewind(600)  # a snapshot's step, and there are no events in a snapshot
        assert tab.reads("status")["blocked"] == "left by crate"


def test_looking_at_the_past_loses_none_of_it(page):
    with ep.Viewer(write(FLOOR | {"data": {"color": "#0000ff"}}, ball("ball", [0, 3, 0])), port=0) as viewer:
        tab, world, twin = Tab(page, viewer), viewer.world, ep.load_scene("scene.json")
        tab.play(150)
        tab.at_step(150)
        end = world.state_hash()
        for step in (30, 60):  # falling and resting, and both have a snapshot
            twin.step(30)
            tab.rewind(step)
            shown = {name.replace("_", " "): str(count) for name, count in twin.profile.counters.items()}
            tab.until(lambda shown=shown: tab.reads("counters") == shown)
        for button, step in (("Back", 59), ("Step", 60), ("Step", 61)):
            tab.press(button)
            tab.at_step(step)
        spot = np.add(tab.sees("b").mean(axis=0), (0, 40)).tolist()
        page.keyboard.down("Shift")
        page.mouse.click(*spot)
        page.keyboard.up("Shift")
        page.mouse.click(*spot)
        tab.until(lambda: tab.reads("selected").get("name") == "floor")
        tab.rewind(150)
        assert world.state_hash() == end


def test_a_reload_keeps_the_selection_and_outlives_a_world_that_cannot_step(page):
    green, other = ball("green", [0, 0.5, 0]), ball("other", [1.5, 0.5, 0], "#808080")
    with ep.Viewer(write(FLOOR, green), port=0) as viewer:
        tab = Tab(page, viewer)
        page.mouse.click(*tab.sees("g").mean(axis=0))
        tab.until(lambda: tab.reads("selected").get("name") == "green")
        write(FLOOR, other, green)
        tab.until(lambda: tab.reads("selected").get("id") == "3")
        assert tab.reads("selected")["name"] == "green"

        write(FLOOR, other | {"repeat": {"count": [9, 1, 1], "spacing": [0, 0, 0]}}, max_pairs=5)
        tab.play(3)
        tab.until(page.get_by_text("scene.json: stopped in step 1: more than 5 pairs").is_visible)
        assert "name" not in tab.reads("selected")
        write(FLOOR, green)
        tab.play(3)
        tab.at_step(3)
        assert page.get_by_text("stopped in step").is_hidden()


def test_the_camera_comes_back_from_far_away(page):
    floor, falling = FLOOR | {"data": {"color": "#0000ff"}}, ball("ball", [0, 1, 0], velocity={"linear": [3, 0, 0]})
    with ep.Viewer(write(floor, falling), port=0) as viewer:
        tab = Tab(page, viewer)
        page.mouse.click(*tab.sees("g").mean(axis=0))
        tab.until(lambda: tab.reads("selected").get("name") == "ball")
        tab.control("Follow").check()
        viewer.world.step(3000)
        tab.sees("b", 0, 0), tab.sees("g")
        tab.control("Follow").uncheck()
        tab.press("Reset")
        tab.sees("b", 10_000), tab.sees("g")

        tab.control("Follow").check()
        viewer.world.step(3000)
        tab.sees("b", 0, 0)
        elsewhere = floor | {"transform": {"position": [5000, 0, 0]}}
        write(elsewhere, ball("another", [5000, 0, 3.5], "#ff0000"), gravity=[0, 0, -9.81])
        first_view = tab.sees("r").mean(axis=0)
        page.mouse.move(200, 100)
        page.mouse.wheel(0, -5000)
        page.keyboard.down("a")
        tab.sees("r", 0, 0)
        page.keyboard.up("a")
        tab.press("Home view")
        tab.until(lambda: abs(tab.sees("r").mean(axis=0) - first_view).max() < 3)


def test_the_camera_falls_along_with_a_scene_that_has_no_floor(page):
    with ep.Viewer(write(ball("ball", [0, 0, 0])), port=0) as viewer:
        tab = Tab(page, viewer)
        tab.sees("g", 10_000)
        viewer.world.step(600)
        viewer.world.spawn(
            ep.Transform(viewer.world["ball"].transform.position + np.array([1, 0, 0])),
            ep.RigidBody(),
            ep.Collider(ep.Sphere(0.3)),
            data={"color": "#0000ff"},
        )
        tab.sees("b"), tab.sees("g", 10_000)


def test_but_not_with_one_that_hangs():
    pendulum = {"joint": {"type": "ball", "a": "ball", "anchor": [0, 0, 0]}}
    with ep.Viewer(write(ball("ball", [20, 0, 0]), pendulum), port=0) as viewer:
        assert not viewer._panel._drawing.camera.falls_along


def test_a_scripts_own_world_raises_as_it_always_does():
    world = ep.load_scene(
        write(ball("ball", [0, 0, 0], repeat={"count": [9, 1, 1], "spacing": [0, 0, 0]}), max_pairs=5)
    )
    with ep.Viewer(world, port=0) as viewer, pytest.raises(ValueError, match="more than 5 pairs"):
        viewer.update(0.1)
