"""Map entities by the rules of each game's source."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

import ecs_physics as ep
from ecs_physics.cli import main
from tests.io.importers.maps import (
    GATE,
    INCH,
    SLAB,
    SWITCH,
    box,
    box_planes,
    brush,
    entity,
    level,
    metres,
    opens,
    travel,
    walker,
)
from tests.support.building import rotation_of


@pytest.mark.parametrize(
    ("heading", "floor", "speed", "blocked"),
    [
        ("", {}, 100, "reverse"),
        ("", {"form": "valve"}, 100, "reverse"),
        ("", {"form": "quake2", "material": "e1u1/floor"}, 100, "wait"),
        ("", {"form": "quake2", "material": "common/caulk"}, 400, "wait"),
        ("", {"form": "brushDef"}, 400, "wait"),
        ("// Game: Quake 2\n", {}, 100, "wait"),
        ("\ufeff// Game: Quake 3\r\n// Format: Quake3 (Valve)\r\n", {"form": "valve"}, 400, "wait"),
        ("// Game: Quake\n", {"form": "quake2"}, 100, "reverse"),
        ("Version 2\n", {}, 400, "reverse"),
    ],
)
def test_the_file_tells_its_game_and_so_whether_flag_4_is_a_crusher(heading, floor, speed, blocked, load):
    door = entity("func_door", SLAB, name="door", angle=90, spawnflags=4)
    mover = load(heading + level(door, world=[box((0, 0, -9), (9, 9, 0), **floor)]))["door"].mover
    assert (mover.motion.duration, mover.on_blocked) == (pytest.approx(72 / speed), blocked)


@pytest.mark.parametrize(
    ("game", "lip", "wait"), [("quake", 8, 3), ("quake2", 8, 3), ("quake3", 0, 2), ("doom3", 0, 0)]
)
def test_zero_is_the_default_only_where_the_game_cannot_tell(game, lip, wait, play):
    motion = play(game, entity("func_door", SLAB, name="door", angle=90, lip=0, wait=0))["door"].mover.motion
    assert (math.hypot(*motion.offset) / INCH, motion.wait) == (pytest.approx(80 - lip), wait)


@pytest.mark.parametrize(
    ("game", "keys", "expected"),
    [
        *(("quake", {"spawnflags": flags}, flags == 32) for flags in (8, 16, 32)),
        *(("quake2", {"spawnflags": flags}, True) for flags in (8, 16)),
        ("doom3", {"requires": "Red key"}, False),
    ],
)
def test_a_key_door_opens_for_nobody_and_then_stays_open(game, keys, expected, play):
    world = play(game, entity("func_door", SLAB, name="door", angle=-1, **keys))
    assert opens(world, "door", -30) == expected
    assert (world["door"].mover.motion.wait is None) == (game == "quake")


@pytest.mark.parametrize(
    ("game", "kind", "keys", "expected"),
    [
        ("quake", "trigger_multiple", {"spawnflags": 1}, False),
        ("quake", "trigger_once", {"spawnflags": 1}, False),
        ("quake", "trigger_secret", {}, True),
        ("quake", "trigger_counter", {}, False),
        ("quake", "trigger_push", {}, False),
        ("quake2", "trigger_multiple", {"spawnflags": 1}, True),
        ("quake2", "trigger_multiple", {"spawnflags": 2}, False),
        ("quake2", "trigger_multiple", {"spawnflags": 4}, False),
        ("quake2", "trigger_once", {"spawnflags": 1}, False),
        ("quake3", "trigger_multiple", {"spawnflags": 1}, True),
        ("doom3", "trigger_multiple", {"noTouch": 1}, False),
        ("doom3", "trigger_multiple", {"noClient": 1}, False),
        ("doom3", "trigger_multiple", {"triggerFirst": 1}, False),
        ("doom3", "trigger_once", {"requires": "Red key"}, False),
    ],
)
def test_who_a_trigger_opens_for(game, kind, keys, expected, play):
    assert opens(play(game, GATE, entity(kind, SWITCH, target="gate", **keys)), "gate") == expected


def test_a_trigger_that_waits_to_be_triggered_is_parked_with_its_twins(play):
    far = entity("func_door", box((200, 0, 0), (208, 40, 96)), targetname="gate", angle=-1)
    world = play("quake2", GATE, far, entity("trigger_multiple", SWITCH, name="pad", target="gate", spawnflags=4))
    assert not opens(world, "gate.1")
    world["pad"].enabled = True
    world.step(5)
    assert min(world[name].mover.progress for name in ("gate", "gate.1")) > 0


@pytest.mark.parametrize(
    ("kind", "keys", "expected"),
    [
        ("trigger_multiple", {"spawnflags": 1}, True),
        ("func_door", {}, True),
        ("func_button", {}, True),
        ("trigger_counter", {"count": 1}, True),
        ("trigger_counter", {}, False),
    ],
)
def test_what_is_fired_fires_its_own_targets(kind, keys, expected, play):
    between = entity(
        kind, box((500, 0, 0), (532, 32, 32)), targetname="between", target="gate", target2="between", **keys
    )
    assert opens(play("quake", GATE, between, entity("trigger_once", SWITCH, target="between")), "gate") == expected


def test_a_trigger_that_always_fires_and_water_that_rises(play):
    water = entity("func_water", box((0, 0, 0), (64, 64, 50)), targetname="flood", angle=-1)
    world = play("quake2", water, entity("trigger_always", target="flood"))
    assert_allclose(travel(world, "flood", 60), (0, 0, 25), atol=1e-6)
    assert_allclose(travel(world, "flood", 400), (0, 0, 25), atol=1e-6)
    assert world["flood"].area.fluid_density == 1000


@pytest.mark.parametrize("game", ["quake", "quake2"])
@pytest.mark.parametrize("thickness", [8, 128])
def test_a_named_plat_stays_at_the_top_until_triggered_and_is_then_a_plat(game, thickness, play, tmp_path):
    plat = entity("func_plat", box((-48, -48, 128 - thickness), (48, 48, 128)), targetname="plat", height=120)
    world = play(game, plat, entity("trigger_multiple", SWITCH, target="plat"))
    me = walker(world, 0)
    me.transform.position = metres(0, 0, 165)
    assert_allclose(travel(world, "plat", 240), 0)
    me.transform.position = metres(-284, 0, 36)
    assert_allclose(travel(world, "plat", 90), (0, 0, -120), atol=1e-6)
    world.save_scene(tmp_path / "saved.json")
    for each in (world, ep.load_scene(tmp_path / "saved.json")):
        each["me"].transform.position = metres(0, 0, 45)
        assert_allclose(travel(each, "plat", 400), (0, 0, 120), atol=1e-6)
        assert each["me"].transform.position[1] == pytest.approx(128 * INCH + 0.9, abs=0.02)
        each["me"].transform.position = metres(200, 0, 36)
        assert_allclose(travel(each, "plat", 300), (0, 0, -120), atol=1e-6)


def test_in_quake_3_a_named_plat_waits_at_the_bottom_for_its_trigger(play):
    plat = entity("func_plat", box((-48, -48, 0), (48, 48, 128)), targetname="plat")
    world = play("quake3", plat, entity("trigger_multiple", SWITCH, target="plat"))
    assert (world["plat"].transform.position[1], "plat.trigger" in [each.name for each in world]) == (
        pytest.approx(-56 * INCH),
        False,
    )
    assert opens(world, "plat")


@pytest.mark.parametrize(("height", "seconds"), [(200, 1.4), (80, 0.8), (20, 0.4)])
def test_a_quake_2_plat_gains_500_units_a_second_up_to_200(height, seconds, play):
    motion = play("quake2", entity("func_plat", SLAB, name="plat", height=height))["plat"].mover.motion
    assert motion.duration == pytest.approx(seconds)


@pytest.mark.parametrize(("flags", "axis"), [(1, (0, 0, 1)), (3, (0, 0, -1)), (65, (1, 0, 0))])
def test_a_rotating_door_may_start_open(flags, axis, play):
    hinge = box((0, -44, 0), (8, -36, 8), "origin")
    world = play("quake2", entity("func_door_rotating", SLAB, hinge, targetname="door", spawnflags=flags, distance=60))
    assert_allclose(rotation_of(world["door"]).as_rotvec(degrees=True), metres(*axis) / INCH * 60, atol=1e-6)
    world["door"].mover.open()
    world.step(60)
    assert_allclose(rotation_of(world["door"]).as_rotvec(), 0, atol=1e-6)


def test_what_is_bound_to_a_door_that_starts_open_goes_with_it(play):
    door = entity("func_door", SLAB, name="door", movedir=-1, start_open=1, no_touch=1)
    world = play("doom3", door, entity("light", name="lamp", bind="door", origin="0 0 50"))
    assert_allclose(world["lamp"].transform.position, metres(0, 0, 138))


@pytest.mark.parametrize(("game", "seconds"), [("quake2", (0.32, 0.32)), ("quake3", (0.18, 0.08))])
def test_later_games_link_doors_only_by_their_team(game, seconds, play):
    leaves = {"wide": box((0, 0, 0), (8, 80, 96)), "narrow": box((0, -40, 0), (8, 0, 96))}
    world = play(game, *(entity("func_door", leaves[name], name=name, angle=90) for name in leaves))
    assert world["narrow"].team is None
    world = play(game, *(entity("func_door", leaves[name], name=name, angle=90, team="t") for name in leaves))
    assert [world[name].mover.motion.duration for name in leaves] == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("game", "keys", "turns"),
    [("quake2", {}, False), ("quake2", {"spawnflags": 1}, True), ("quake3", {"targetname": "fan"}, True)],
)
def test_whether_a_rotator_starts(game, keys, turns, play):
    world = play(game, entity("func_rotating", SLAB, name="fan", **keys))
    world.step(5)
    assert (rotation_of(world["fan"]).magnitude() > 0) == turns


@pytest.mark.parametrize(("game", "middle"), [("quake", (64, 64, 32)), ("quake2", (64, 64, 32)), ("quake3", (0, 0, 0))])
@pytest.mark.parametrize("has_origin", [False, True])
def test_a_train_rides_on_its_low_corner_or_in_quake_3_its_origin(game, middle, has_origin, play):
    wedge = brush([*box_planes((0, 0, 0), (128, 128, 64)), (np.array([1, 0, -3]) / math.sqrt(10), 0)])
    origin = [box((60, 60, 28), (68, 68, 36), "origin")] * has_origin
    corners = [entity("path_corner", targetname=a, target=b, origin=f"{x} 0 200") for a, b, x in ("ab0", "ba9")]
    world = play(
        game,
        entity("func_train", wedge, *origin, targetname="train", target="a"),
        entity("light", targetname="b"),
        *corners,
    )
    expected = np.add(middle if has_origin else (64, 64, 32), (0, 0, 200))
    assert_allclose(world["train"].transform.position, metres(*expected), atol=1e-6)
    assert_allclose(travel(world, "train", 3), (5 * (game == "quake3"), 0, 0), atol=1e-6)


@pytest.mark.parametrize(
    ("game", "keys", "first", "returns"),
    [
        ("quake", {}, (10, 0, 0), True),
        ("quake", {"spawnflags": 3}, (-10, 0, 0), False),
        ("quake", {"spawnflags": 4, "t_width": 25}, (0, 0, -25), True),
        ("quake2", {"spawnflags": 1}, (10, 0, 0), True),
        ("quake2", {"wait": -1}, (10, 0, 0), False),
    ],
)
def test_a_secret_door_draws_back_slides_aside_and_returns(game, keys, first, returns, play):
    secret = entity("func_door_secret", box((0, 0, 0), (10, 100, 96)), targetname="wall", angle=90, **keys)
    world = play(game, secret, entity("trigger_once", SWITCH, target="wall"))
    assert_allclose(travel(world, "wall", 10), 0)
    walker(world, -284)
    assert_allclose(travel(world, "wall", 60), first, atol=1e-6)
    assert_allclose(travel(world, "wall", 400), (0, 100, 0), atol=1e-6)
    for each in (pickle.loads(pickle.dumps(world)), world):
        assert_allclose(travel(each, "wall", 300), -np.add(first, (0, 100, 0)) * returns, atol=1e-6)


@pytest.mark.parametrize("kind", ["Nurbs", "CatmullRomSpline"])
def test_a_spline_mover_follows_its_curve(kind, play):
    points = np.array([(0, 0, 200), (100, 0, 200), (100, 100, 250), (200, 100, 250)])
    keys = {f"curve_{kind}": f"4 ( {' '.join(map(str, points.ravel()))} )", "size": "8 8 8", "origin": "0 0 190"}
    world = play("doom3", entity("func_splinemover", name="cart", time=2, **keys))
    assert_allclose(world["cart"].transform.position, metres(*points[0]), atol=1e-9)
    track = points[0] + np.cumsum([travel(world, "cart", 1) for _ in range(121)], axis=0)
    curve = BSpline(np.arange(-3, 7), [2 * points[0] - points[1], *points, 2 * points[3] - points[2]], 3)
    for point in curve(np.linspace(0.1, 3, 30)) if kind == "Nurbs" else points[1:]:
        assert np.linalg.norm(track - point, axis=1).min() < 1.5  # half a step
    assert_allclose(track[-1], points[-1], atol=1e-6)


@pytest.mark.parametrize("curve", ["3 ( 0 0 0 1 1 1 )", "2 ( 0 0 0 1 1 x )", "0 0 0", "2 ( 0 0 0 1 1 1e99 )"])
def test_a_bad_curve_names_its_line(curve, load):
    with pytest.raises(ep.SceneError, match="line 7: func_splinemover: 'curve_nurbs' must be a count"):
        load(level(entity("func_splinemover", curve_Nurbs=curve), world=(), doom=True))


@pytest.mark.parametrize(
    ("game", "keys", "absent"),
    [
        ("quake", {"spawnflags": 256 + 1024}, "easy hard"),
        ("quake2", {"spawnflags": 512 + 2048}, "normal deathmatch team ctf"),
        ("quake3", {"spawnflags": 2048, "notteam": 1}, "team ctf"),
        ("quake3", {"notfree": 1}, "easy normal hard deathmatch"),
        ("quake3", {"notsingle": 1}, "easy normal hard"),
        ("quake3", {"gametype": "ffa ctf"}, "easy normal hard team"),
        ("doom3", {"not_medium": 1, "not_multiplayer": 1}, "normal deathmatch team ctf"),
    ],
)
def test_a_mode_leaves_out_the_entities_of_others(game, keys, absent, write, caplog):
    path = write(level(entity("func_wall", SLAB, **keys), entity("func_wall", SWITCH)))
    for mode in ("easy", "normal", "hard", "deathmatch", "team", "ctf", None):
        assert "game modes" not in caplog.text
        names = {each.get("name") for each in ep.import_level(path, game=game, mode=mode)["entities"]}
        assert ("func_wall_1" not in names, "func_wall_2" in names) == (mode in absent.split(), True)
    assert "only for some game modes (choose a `mode`): func_wall" in caplog.text


def test_game_and_mode_are_options_of_convert_and_of_maps_alone(write, tmp_path):
    path, output = write(level(entity("func_wall", SLAB, notfree=1))), tmp_path / "out.json"
    assert main(["convert", str(path), str(output), "--game", "quake3", "--mode", "deathmatch"]) == 0
    assert len(ep.load_scene(output)) == len(ep.load_scene(path)) - 1
    with pytest.raises(ValueError, match="game and mode are options for a"):
        ep.import_level(write("{}", "a.gltf"), mode="hard")
    with pytest.raises(ValueError, match="mode"):
        ep.import_level(path, mode="nightmare")


@pytest.mark.parametrize(
    ("game", "kind", "keys", "is_solid"),
    [
        ("quake", "func_episodegate", {}, False),
        ("quake", "func_wall", {"spawnflags": 1}, True),
        ("quake2", "func_wall", {"spawnflags": 1}, False),
        ("quake2", "func_wall", {"spawnflags": 7}, True),
        ("doom3", "func_static", {"hide": 1}, False),
    ],
)
def test_what_appears_later_starts_parked(game, kind, keys, is_solid, play):
    world = play(game, entity(kind, SLAB, name="wall", **keys))
    assert bool(world.raycast(metres(-50, 0, 50), (1, 0, 0))) == is_solid
    world["wall"].enabled = True
    assert world.raycast(metres(-50, 0, 50), (1, 0, 0)).entity.name == "wall"


def test_what_is_left_to_the_game_is_listed(play, caplog):
    trigger = entity("trigger_once", SWITCH, name="pad", target="gate", delay=2, killtarget="x", angle=90)
    play("quake", trigger, entity("func_door", SLAB, targetname="gate", spawnflags=8 + 32, health=5))
    assert [line.strip() for line in caplog.messages[-1].splitlines()[1:]] == [
        "the entity keys: killtarget, health",
        "what opens key doors and secret doors: line 28",
        "the delays of: pad",
        "that a second trigger closes: gate",
        "the way that a player must face in the triggers: pad",
    ]
