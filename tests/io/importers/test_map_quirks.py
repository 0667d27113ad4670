"""Where the games' sources differ from each other in small ways that decide whether a level can be played."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.io.importers.maps import GATE, INCH, SLAB, SWITCH, box, entity, metres, opens, travel, walker
from tests.support.building import rotation_of


@pytest.mark.parametrize(
    ("game", "keys", "expected"),
    [
        ("quake", {"spawnflags": 4}, False),
        ("quake2", {"spawnflags": 4}, True),
        ("doom3", {"toggle": 1}, False),
        ("quake2", {"spawnflags": 32}, True),
    ],
)
def test_which_doors_have_no_trigger_of_their_own(game, keys, expected, play):
    assert opens(play(game, entity("func_door", SLAB, name="door", angle=-1, **keys)), "door", -30) == expected


def test_in_doom_one_door_that_toggles_makes_its_team_toggle(play):
    doors = [entity("func_door", SLAB, name=name, team="t", toggle=int(name == "b")) for name in "ab"]
    world = play("doom3", *doors)
    assert not opens(world, "a", -30)
    assert [world[name].mover.motion.wait for name in "ab"] == [None, None]


def test_quake_links_doors_that_start_open_by_where_they_were_built(play):
    left = entity("func_door", box((0, 0, 0), (8, 40, 96)), targetname="left", angle=90, spawnflags=1)
    right = entity("func_door", box((0, -40, 0), (8, 0, 96)), name="right", angle=270, spawnflags=1)
    world = play("quake", left, right, entity("trigger_once", SWITCH, target="left"))
    assert not any(each.area and each.area.opens == world["right"] for each in world)
    walker(world, -284)
    assert_allclose(travel(world, "right", 60), (0, 32, 0), atol=1e-6)


@pytest.mark.parametrize(("game", "height"), [("quake", 48), ("doom3", 48), ("quake2", 136), ("quake3", 136)])
def test_where_a_door_that_starts_open_has_its_trigger(game, height, play):
    world = play(game, entity("func_door", SLAB, name="door", angle=-1, start_open=1))
    assert world["door.trigger"].transform.position[1] == pytest.approx(height * INCH)


@pytest.mark.parametrize("game", ["quake3", "doom3"])
def test_a_plat_with_a_roof_rises_for_who_is_in_it(game, play):
    floor, roof = (box((-64, -64, z), (64, 64, z + 8)) for z in (200, 320))
    world = play(game, entity("func_plat", floor, roof, name="car", height=200))
    walker(world, 0).transform.position = metres(0, 0, 44)
    assert_allclose(travel(world, "car", 150), (0, 0, 200), atol=1e-6)


@pytest.mark.parametrize(
    ("game", "flags", "stays"),
    [("quake", 0, True), ("quake", 1, False), ("quake2", 1, False), ("quake3", 1, True), ("doom3", 0, False)],
)
def test_whether_a_rider_keeps_a_plat_up(game, flags, stays, play):
    world = play(game, entity("func_plat", box((-64, -64, 0), (64, 64, 128)), name="plat", spawnflags=flags))
    walker(world, 0).transform.position = metres(0, 0, 44)
    progress = np.array([world.step() or world["plat"].mover.progress for _ in range(300)])
    assert (progress.max(), progress[progress.argmax() :].min() == 1) == (1, stays)


@pytest.mark.parametrize(
    ("game", "kind", "keys", "expected"),
    [
        ("quake", "trigger_teleport", {}, True),
        ("quake", "trigger_teleport", {"targetname": "off"}, False),
        ("quake3", "trigger_teleport", {}, False),
        ("doom3", "trigger_multiple", {"flashlight_trigger": 1}, False),
    ],
)
def test_which_triggers_fire_their_targets(game, kind, keys, expected, play):
    assert opens(play(game, GATE, entity(kind, SWITCH, target="gate", **keys)), "gate") == expected


@pytest.mark.parametrize("game", ["quake", "quake3", "doom3"])
def test_only_in_quake_3_is_a_trigger_that_waits_for_no_time_spent(game, play):
    world = play(game, GATE, entity("trigger_multiple", SWITCH, name="pad", target="gate", wait=0))
    assert world["pad"].area.opens_once == (game == "quake3")


@pytest.mark.parametrize(("game", "period", "delay"), [("quake3", 2, 0.5), ("doom3", 4, 0.25)])
def test_a_phase_is_a_share_of_the_period_but_in_doom_a_time(game, period, delay, play):
    motion = play(game, entity("func_bobbing", SLAB, name="bob", speed=2, phase=0.25))["bob"].mover.motion
    assert (motion.period, motion.phase) == pytest.approx((period, -math.tau * delay / period))


@pytest.mark.parametrize(
    ("game", "keys", "axis"),
    [
        ("doom3", {"angle": 90, "x_axis": 1}, (0, 1, 0)),
        ("doom3", {"rotation": "0 1 0 -1 0 0 0 0 1", "y_axis": 1}, (-1, 0, 0)),
        ("doom3", {"angles": "90 90 0", "y_axis": 1}, (-1, 0, 0)),
        ("doom3", {"angles": "30 90 0"}, (0, 0, 1)),
        ("quake2", {"angle": 90, "spawnflags": 4}, (0, 1, 0)),
        ("quake3", {"angle": 90, "spawnflags": 4}, (1, 0, 0)),
    ],
)
def test_a_rotator_that_is_turned_has_its_axis_turned(game, keys, axis, play):
    world = play(game, entity("func_rotating", SLAB, name="fan", speed=30, start_on=1, **keys))
    before = rotation_of(world["fan"])
    world.step(60)
    turn = (rotation_of(world["fan"]) * before.inv()).as_rotvec(degrees=True)
    assert_allclose(turn, metres(*axis) / INCH * 30, atol=1e-5)


def test_the_angles_of_a_quake_3_pendulum_turn_its_brushes_too(play):
    world = play("quake3", entity("func_pendulum", SLAB, name="axe", angles="0 90 0"))
    assert world.raycast(metres(34, 0, 200), (0, -1, 0)).entity.name == "axe"
    assert_allclose(np.degrees(world["axe"].mover.motion.turn), metres(0, 30, 0) / INCH, atol=1e-6)


@pytest.mark.parametrize(("game", "ways"), [("quake2", (100, 0, 0, 0)), ("quake3", (0, 100, -100, 0))])
def test_a_quake_3_train_waits_at_its_first_corner_and_stops_at_none(game, ways, play):
    first = entity("path_corner", targetname="a", target="b", origin="0 0 200", wait=1)
    second = entity("path_corner", targetname="b", target="a", origin="100 0 200", wait=-1)
    world = play(game, entity("func_train", SLAB, name="train", target="a"), first, second)
    assert [travel(world, "train", 60)[0] for _ in ways] == pytest.approx(ways, abs=1e-6)


@pytest.mark.parametrize(
    ("game", "entities", "listed"),
    [
        (
            "doom3",
            [entity("func_door", SLAB, locked=2, triggerOpened2="x"), entity("trigger_once", SWITCH, noClient=1)],
            "the entity keys: locked, triggerOpened2, noClient",
        ),
        (
            "quake3",
            [GATE, entity("trigger_multiple", SWITCH, name="pad", target="gate", spawnflags=2)],
            "the team that a player must be on in the triggers: pad",
        ),
        (
            "quake",
            [entity("func_plat", SLAB, targetname="plat", spawnflags=1)],
            "that a rider does not keep these plats up: plat",
        ),
        (
            "quake2",
            [
                entity("func_train", SLAB, target="a"),
                entity("path_corner", targetname="a", target="b"),
                entity("path_corner", targetname="b", target="a", origin="9 0 0", wait=-1),
            ],
            "the way on from corners where a train stops: line 29",
        ),
    ],
)
def test_what_differs_from_the_game_is_listed(game, entities, listed, play, caplog):
    play(game, *entities)
    assert [line.strip() for line in caplog.messages[-1].splitlines()[1:]] == [listed]
