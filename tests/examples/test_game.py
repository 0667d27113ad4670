"""The example game: its rules without a window, and then the program itself under Xvfb, played by xdotool."""

import os
import queue
import runpy
import shutil
import subprocess
import sys
import threading
import uuid
from pathlib import Path

import esper
import numpy as np
import pytest
from PIL import ImageGrab

from tests.support.screens import HAS_SCREEN, running, virtual_screen

GAME = Path(__file__).parents[2] / "examples" / "game"
PATIENCE = 90  # s; only so that a failure ends


@pytest.fixture
def game(monkeypatch):
    monkeypatch.syspath_prepend(GAME)
    home, own = esper.current_world, uuid.uuid4().hex
    esper.switch_world(own)
    yield runpy.run_path(str(GAME / "rules.py"))["Game"]()
    esper.switch_world(home)
    esper.delete_world(own)


def play(seconds):
    for _ in range(round(seconds * 60)):
        esper.process(1 / 60)


def place(game, name, position):
    game.world[name].transform.position = position


def aim_at(game, name):
    x, y, z = game.world[name].transform.position - game.world["player"].transform.position - (0, 0.7, 0)
    game.player.yaw, game.player.pitch = np.arctan2(-x, -z), np.arctan2(y, np.hypot(x, z))


def shoot_at(game, name):
    aim_at(game, name)
    game.player.shoot = True
    play(0.1)


def test_it_can_be_won(game):
    shoot_at(game, "near_drone")
    shoot_at(game, "high_drone")
    game.player.yaw, game.player.forward = 0, 1
    play(4.2)
    shoot_at(game, "far_drone")
    game.player.yaw = 0
    play(6)
    assert game.message == "You win!"
    assert game.world["player"].character.ground.name == "ledge"
    assert "near_drone" not in game.world


def test_the_door_stops_a_player_who_missed_the_plate(game):
    place(game, "player", (0, 0.9, 1.2))
    game.player.forward = 1
    play(2)
    assert game.world["player"].transform.position[2] == pytest.approx(0.15 + 0.35, abs=0.03)


def test_a_crate_holds_the_plate_down_and_then_blocks_the_door(game):
    door = game.world["door"].mover
    place(game, "spare", (0, 0.52, 3))
    play(5)
    assert door.progress == 1
    place(game, "spare", (-0.5, 0.45, 0))
    least = 1
    for _ in range(300):
        play(1 / 60)
        least = min(least, door.progress)
    assert game.message == "The door is blocked by spare."
    assert least > 0.3


def test_shots_and_balls_move_crates_and_balls_expire(game):
    play(1)
    entities, start = len(game.world), game.world["spare"].transform.position
    shoot_at(game, "spare")
    play(1)
    shot = game.world["spare"].transform.position
    assert shot[2] < start[2] - 0.3
    game.player.throw = True
    play(1)
    assert len(game.world) == entities + 1
    play(8)
    assert len(game.world) == entities


def test_loading_brings_back_a_drone_and_a_ball(game):
    game.player.throw = True
    play(0.2)
    game.save()
    entities, saved = len(game.world), game.world.state_hash()
    shoot_at(game, "far_drone")
    shoot_at(game, "high_drone")
    play(9)
    assert len(game.world) < entities - 1
    game.load()
    assert game.world.state_hash() == saved
    shoot_at(game, "high_drone")
    assert game.message == "Hit! Drones still flying: 2."


def test_the_ladder_leads_to_the_ledge(game):
    hero = game.world["player"]
    place(game, "player", (6, 0.9, -7))
    game.player.forward, game.player.pitch = 1, 0.9
    play(0.8)
    game.player.forward = 0
    play(0.2)
    held = hero.transform.position[1]
    play(1)
    assert hero.transform.position[1] == pytest.approx(held) and held > 1.5
    game.player.forward = 1
    play(2)
    assert hero.character.ground.name == "ledge"


def test_swimming_down_and_walking_out(game):
    hero = game.world["player"]
    place(game, "player", (-7.4, 2, -4.5))
    play(2)
    assert (hero.character.mode, hero.character.grounded) == ("fly", False)
    game.player.forward, game.player.pitch, game.player.yaw = 1, -0.8, np.pi
    play(0.8)
    assert hero.character.submersion == pytest.approx(1)
    game.player.pitch, game.player.yaw = 0, -np.pi / 2
    play(2.5)
    assert (hero.character.mode, hero.character.ground.name) == ("walk", "hall")


def test_jumping_up_through_the_shelves(game):
    place(game, "player", (-5.5, 0.9, -8.25))
    for shelf in range(3):
        play(0.1)
        game.player.jump = True
        play(1)
        assert game.world["player"].character.ground.name == f"shelf.{shelf}"


def test_footsteps_follow_the_ground(game):
    shoot_at(game, "near_drone")  # which is in the way
    game.player.yaw, game.player.forward, heard = 0, 1, []
    for _ in range(300):
        play(1 / 60)
        heard.append(game.sound)
    assert list(dict.fromkeys(heard))[:3] == ["", "swish", "tap"]


def test_a_grenade_scatters_the_crates_and_spares_what_is_behind_the_wall(game):
    place(game, "spare", (-4, 0.45, -0.8))
    place(game, "player", (-4, 0.9, 1))
    place(game, "near_drone", (-3, 1.6, 3))
    play(1)
    before, entities = game.world["crate.8"].transform.position, len(game.world)
    game.player.yaw, game.player.pitch, game.player.lob = np.pi, -0.6, True
    play(0.25)
    assert (game.sound, len(game.world)) == ("BOOM", entities)
    assert game.world["spare"].rigid_body.sleeping
    play(1)
    assert np.linalg.norm(game.world["crate.8"].transform.position - before) > 0.5
    assert len(game.drones) == 2


def test_the_gravity_gun_carries_a_crate_and_lets_it_go(game):
    crate = game.world["spare"]
    aim_at(game, "spare")
    game.player.grab = True
    play(0.1)
    game.player.yaw, game.player.pitch = -np.pi / 2, 0
    play(1.5)
    assert crate.transform.position == pytest.approx((2.5, 1.6, 12), abs=0.02)
    game.player.grab = True
    play(1.5)
    assert crate.contacts[0].material == "grass"


@pytest.mark.skipif(not (HAS_SCREEN and shutil.which("xdotool")), reason="needs Xvfb, xdotool and OpenGL")
@pytest.mark.slow
def test_playing_it_with_real_keys():
    with virtual_screen() as display:
        environment = os.environ | {"DISPLAY": display}

        def xdotool(*words):
            subprocess.run(["xdotool", *words], env=environment, check=True, timeout=PATIENCE, capture_output=True)

        with running(sys.executable, str(GAME), env=environment) as process:
            said = queue.SimpleQueue()
            reader = threading.Thread(target=lambda: [said.put(line) for line in process.stdout] + [said.put(None)])
            reader.start()

            def wait_for(start):
                while (line := said.get(timeout=PATIENCE)) is not None:
                    if line.startswith(start):
                        return line.strip()
                pytest.fail(f"the game ended before it said {start!r}")

            wait_for("Shoot the drones")
            xdotool("search", "--sync", "--onlyvisible", "--name", "ecs-physics game", "windowfocus", "--sync")
            xdotool("key", "f")
            assert wait_for("Hit!") == "Hit! Drones still flying: 2."
            for _ in range(1000):  # until a frame is on the screen
                red, green, blue = np.asarray(ImageGrab.grab(xdisplay=display), int).T
                if (crates := ((red > 1.3 * green) & (green > 1.8 * blue)).sum()) > 0:
                    break
            assert crates > 5000
            xdotool("keydown", "w")
            wait_for("The door is moving")
            wait_for("The lift is moving")
            assert wait_for("You reached") == "You reached the gold. Drones still flying: 2."
            xdotool("keyup", "w", "key", "Escape")
            assert process.wait(PATIENCE) == 0
            reader.join()
