"""Users' own per-entity arrays."""

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, body


def test_rows_start_at_the_default_grow_and_are_not_inherited():
    world = ep.World()
    first = body(world, BALL)
    health = world.register_array("health", int, default=100)
    health[first] = 5
    ids = world.spawn_many(ep.Transform(np.zeros((500, 3))))
    assert (health[first], health[ids[-1]], health.values.sum()) == (5, 100, 50_005)
    world.despawn(first)
    assert health[world.spawn()] == 100
    assert world.register_array("health", int) is health is world.arrays["health"]


def test_a_system_gets_one_by_name():
    world = ep.World()
    ball, trail = body(world, BALL, (1, 2, 3)), world.register_array("trail", shape=3)

    def follow(trail, positions):
        trail += positions

    world.scheduler.add(follow)
    world.step()
    assert trail[ball].tolist() == [1, 2, 3]


def test_snapshots_and_the_hash_cover_them():
    world = ep.World()
    ball, heat = body(world, BALL), world.register_array("heat", np.float32)
    heat[ball] = 3
    snapshot, before = world.snapshot(), world.state_hash()
    heat.values = 4
    assert world.state_hash() != before
    later = world.register_array("later", default=1)
    later[ball] = 2
    world.restore(snapshot)
    assert world.state_hash() == before
    assert (heat[ball], later[ball], ep.World.from_snapshot(snapshot).arrays["heat"][ball.id]) == (3, 1, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda world: world.register_array("positions"), "must be free"),
        (lambda world: world.register_array("two words"), "must be free"),
        (lambda world: world.register_array("things", object), "dtype: must be a type"),
        (lambda world: world.register_array("huge", shape=(4096, 4096)), "shape: a row has at most"),
        (lambda world: world.register_array("ammo", float), "registered already"),
        (lambda world: world.arrays["ammo"].__setitem__(1, 300), "ammo: must be uint8"),
        (lambda world: world.arrays["ammo"].__setitem__(1, 2.5), "ammo: must be uint8"),
        (lambda world: setattr(world.arrays["ammo"], "values", [1, 2]), r"of shape \(1,\)"),
        (lambda world: world.register_array("far", np.float32, default=1e300), "default: must be float32"),
        (lambda world: list(world.arrays["ammo"]), "indexed by entity"),
        (lambda world: world.arrays["amo"], "did you mean 'ammo'"),
    ],
)
def test_bad_use_is_refused(call, message):
    world = ep.World()
    ball, ammo = body(world, BALL), world.register_array("ammo", np.uint8, default=9)
    with pytest.raises((ValueError, TypeError, KeyError), match=message):
        call(world)
    assert (ammo[ball], list(world.arrays)) == (9, ["ammo"])


def test_a_saved_scene_keeps_them(tmp_path):
    world = ep.World()
    balls = [body(world, BALL, (k, 0, 0)) for k in range(40)]
    world.register_array("aim", np.float32, 2, default=np.nan)[balls[3]] = (0.1, -np.inf)
    world.register_array("seen", bool)[balls[4]] = True
    world.register_array("key", np.uint64, default=2**64 - 1)
    world.save_scene(tmp_path / "saved.json")
    loaded = ep.load_scene(tmp_path / "saved.json")
    assert list(loaded.arrays) == list(world.arrays)
    assert all(loaded.arrays[name].values.tobytes() == array.values.tobytes() for name, array in world.arrays.items())
    with pytest.raises(ep.SceneError, match=r"entities\[1\].arrays.seen: must be bool"):
        world.spawn_scene({"arrays": {"seen": {"dtype": "bool"}, "new": {}}, "entities": [{}, {"arrays": {"seen": 2}}]})
    assert (len(world), len(world.arrays)) == (40, 3)
