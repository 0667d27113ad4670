"""The viewer, worked with the mouse in a real browser. Each test drives its clock, so none depends on the time."""

import json
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import ecs_physics as ep
from ecs_physics.cli import main
from ecs_physics.render import viewer as viewer_module
from tests.render.conftest import PATIENCE
from tests.render.looking import MARKUP, pixels, places, table

PICTURE = {"x": 0, "y": 0, "width": 470, "height": 600}  # without the panel
BALL = {
    "name": MARKUP,
    "rigid_body": {},
    "transform": {"position": [1e6, 0, 0]},
    "collider": {"shape": {"type": "sphere", "radius": 0.5}},
    "data": {"color": "#00ff00"},
}


class Tab:
    def __init__(self, page, viewer):
        self.page, self.viewer = page, viewer
        page.goto(viewer.url)
        page.add_style_tag(content=".mantine-Notifications-root { display: none }")  # it warns of software rendering
        self.until(lambda: self.reads("status"))

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while self.viewer.update() or not (result := condition()):
            assert time.monotonic() < deadline
            self.page.wait_for_timeout(20)
        return result

    def reads(self, name):
        return dict(table(self.page, name))

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def control(self, label):
        return self.page.get_by_label(label, exact=True).last

    def rewind(self, step):
        row = self.page.locator("div:has(input)", has=self.page.get_by_text("Rewind", exact=True)).last
        row.get_by_role("textbox").fill(str(step))
        self.at_step(step)

    def choose(self, label, option):
        self.page.locator("input").and_(self.page.get_by_label(label, exact=True)).click()
        self.page.get_by_role("option", name=option, exact=True).click()

    def play(self, steps):
        for _ in range(steps):
            self.viewer.update(1.000001 / 60)

    def at_step(self, step):
        self.until(lambda: self.reads("status")["step"] == str(step))

    def sees(self, strong, least=200, most=np.inf):
        """Waits for so many pixels of a colour, and gives their places."""

        def look():
            found = places(pixels(self.page.screenshot(clip=PICTURE)), strong)
            return least <= len(found) <= most and [found]

        return self.until(look)[0]


def hash_after(steps):
    world = ep.load_scene("lift")
    world.step(steps)
    return world.state_hash()


@pytest.mark.slow
def test_time_controls_and_movers(page):
    with ep.Viewer("lift", port=0, paused=True) as viewer:
        tab, world = Tab(page, viewer), viewer.world
        tab.play(5)
        tab.press("Step")
        tab.at_step(1)
        tab.press("Play")
        tab.until(page.get_by_role("button", name="Pause").is_visible)
        tab.play(259)
        tab.at_step(260)
        assert tab.reads("status")["blocked"] == "lift by tall.0"
        tab.sees("r", 2000), tab.sees("rg", 500)
        tab.until(lambda: "solver" in tab.reads("timings"))

        tab.press("Back")
        tab.at_step(259)
        assert world.state_hash() == hash_after(259)
        for step in (47, 200):
            tab.rewind(step)
            assert world.state_hash() == hash_after(step)

        tab.press("Close")
        tab.until(lambda: world["lift"].mover.direction == -1)
        tab.choose("Speed", "0.25x")
        tab.press("Play")
        tab.until(page.get_by_role("button", name="Pause").is_visible)
        tab.play(40)
        closing = world.state_hash()
        assert world.step_count == 210
        for step in (20, 210):  # the past now has the press in it
            tab.rewind(step)
        assert world.state_hash() == closing != hash_after(210)
        tab.press("Reset")
        tab.at_step(0)
        assert world.state_hash() == hash_after(0)


@pytest.mark.slow
def test_inspecting_shoving_following_and_reloading(page):
    scene, file = {"settings": {"gravity": [0, 0, 0]}, "entities": [BALL]}, Path("ball.json")
    file.write_text(json.dumps(scene))
    with ep.Viewer(file, port=0) as viewer:
        tab, ball = Tab(page, viewer), viewer.world[MARKUP]
        middle = tab.sees("g").mean(axis=0)
        page.mouse.click(*middle)
        tab.until(lambda: tab.reads("selected").get("name") == MARKUP)
        assert tab.reads("selected")["mass"] == "523.6 kg"
        page.keyboard.down("Shift")
        page.mouse.click(*middle)
        page.keyboard.up("Shift")
        tab.until(lambda: ball.velocity.linear.any())
        assert np.linalg.norm(ball.velocity.linear) == pytest.approx(5)
        assert ball.velocity.linear[2] < -3
        tab.play(600)
        tab.sees("g", 0, 2000)
        tab.control("Follow").check()
        assert tab.sees("g", 10_000).mean(axis=0) == pytest.approx(middle, abs=5)

        file.write_text('{"entities": [{"colider": {}}]}')
        tab.until(page.get_by_text("did you mean 'collider'?").is_visible)
        assert ball in viewer.world
        file.write_text(json.dumps(scene | {"entities": [BALL | {"data": {"color": "#0000ff"}}]}))
        tab.sees("b", 10_000)
        assert viewer.world.step_count == 0
        tab.until(page.get_by_text("did you mean").is_hidden)


@pytest.mark.slow
def test_colours_and_overlays_of_a_world_that_its_owner_steps(page):
    world, grey = ep.World(gravity=(0, 0, -9.81)), {"color": "#808080"}
    world.spawn(ep.Collider(ep.Plane((0, 0, 1))))
    crates = [
        world.spawn(ep.Transform((x, 0, 0.5)), ep.RigidBody(), ep.Collider(ep.Box((1, 1, 1))), data=grey)
        for x in (-1, 1)
    ]
    with ep.Viewer(world, port=0) as viewer:
        tab = Tab(page, viewer)
        world.step(2)
        tab.at_step(2)
        tab.choose("See through", "all")
        for label, colour in (("Contacts", "r"), ("Clip bounds", "g")):
            tab.control(label).check()
            tab.sees(colour, 5)
            tab.control(label).uncheck()
            tab.sees(colour, 0, 0)

        def oranges():
            red, _, blue = pixels(page.screenshot(clip=PICTURE))
            return (red > blue + 80).sum()

        tab.choose("See through", "nothing")
        tab.choose("Colour by", "sleep")
        both = tab.until(oranges)
        world.step(60)
        crates[0].rigid_body.wake()
        tab.until(lambda: 0.3 * both < oranges() < 0.7 * both)
        world.despawn(crates[0])
        tab.until(lambda: oranges() == 0)


def test_view_lets_no_time_pass_until_a_browser_is_there(monkeypatch):
    world, naps = ep.load_scene("bounce"), iter(range(5))

    def nap(seconds, sleep=time.sleep):
        sleep(0.02)
        if next(naps, None) is None:
            raise KeyboardInterrupt

    monkeypatch.setattr(viewer_module, "time", SimpleNamespace(sleep=nap, monotonic=time.monotonic))
    ep.view(world, port=0)
    assert world.step_count == 0


def test_five_thousand_boxes_of_all_sizes_are_one_batch_and_the_world_is_left_alone():
    def build():
        world = ep.World()
        for size in range(50):
            places = np.indices((1, 10, 10)).reshape(3, -1).T * 2 + (2 * size, 0, 0)
            world.spawn_many(ep.Transform(places), ep.RigidBody(), ep.Collider(ep.Box((0.5 + size / 100, 1, 1))))
        return world

    world, twin, calls = build(), build(), []
    with ep.Viewer(world, port=0, step=lambda: calls.append(world.step())) as viewer:
        for _ in range(3):
            viewer.update(1.000001 / 60)
        (batch,) = viewer._panel._drawing._nodes.values()
        assert batch.batched_positions.shape == (5000, 3)
    twin.step(3)
    assert (len(calls), world.state_hash()) == (3, twin.state_hash())
    with pytest.raises(ValueError, match="closed"):
        viewer.update()


@pytest.mark.parametrize(("scheme", "groups"), [("island", [[1, 2], [3]]), ("team", [[1, 3], [2]])])
def test_bodies_that_belong_together_share_a_colour(scheme, groups):
    world, parts = ep.World(), (ep.RigidBody(), ep.Collider(ep.Sphere(0.5)))
    first = world.spawn(ep.Transform((0, 0.5, 0)), *parts)
    world.spawn(ep.Transform((0, 1.5, 0)), *parts)
    world.spawn(ep.Transform((5, 0.5, 0)), ep.Team(master=first), *parts)
    world.spawn(ep.Collider(ep.Plane()))
    world.step(5)
    with ep.Viewer(world, port=0) as viewer:
        viewer._panel._scheme.value = scheme
        viewer.update()
        sent = viewer._server.scene.get_handle_by_name("/world/1").batched_colors.tolist()
    assert [[k + 1 for k in range(3) if sent[k] == sent[group[0] - 1]] for group in groups] == groups


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.slow
def test_the_command_serves_on_loopback_past_a_busy_port_until_ctrl_c(page):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        command = [sys.executable, "-m", "ecs_physics", "view", "bounce", "--port", str(port)]
        options = {"stdout": subprocess.PIPE, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
        with subprocess.Popen(command, text=True, **options) as process:
            try:
                url = process.stdout.readline().split()[1]
                assert url.startswith("http://127.0.0.1:") and not url.endswith(f":{port}")
                page.goto(url)
                page.wait_for_function("() => +document.querySelector('#status td + td')?.textContent > 10")
                page.goto("about:blank")
                process.send_signal(signal.SIGINT)
                assert process.wait(PATIENCE) == 0
            finally:
                process.kill()


@pytest.mark.parametrize(
    ("line", "message"), [("view bonce", "did you mean 'bounce'"), ("view bounce --port 70000", "port: must be")]
)
def test_bad_input_is_one_message(line, message, capsys):
    assert main(line.split()) == 2
    assert message in capsys.readouterr().err


def test_it_draws_ground_as_it_is_edited_and_keeps_no_old_states_of_it():
    world = ep.World()
    ground = world.spawn(ep.Collider(ep.Heightfield(np.zeros((5, 5))))).collider
    with ep.Viewer(world, port=0, paused=True) as viewer:
        drawing = viewer._panel._drawing
        for height in (1, 2, 0, 3):
            ground.set_heights(2, 2, height)
            world.step()
            viewer.update()
            (node,) = (node for key, node in drawing._nodes.items() if isinstance(key, int))
            assert node.vertices[:, 1].max() == height
        assert sum(isinstance(shape, ep.Heightfield) for shape in drawing._meshes) == 1


def test_without_viser_it_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "viser", None)
    assert main(["view", "bounce"]) == 2
    assert "pip install viser" in capsys.readouterr().err
