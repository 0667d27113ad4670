"""A plain field takes a short way to its row. It must do just what the long way does."""

import math

import numpy as np
import pytest

import ecs_physics as ep
from ecs_physics.ecs.field import Places
from ecs_physics.ecs.places import ALWAYS
from ecs_physics.ecs.registry import COMPONENTS
from tests.support.museum import museum

SHORT = [(cls, field) for cls in COMPONENTS for field in cls._fields.values()]
VALUES = [
    *(0.25, 1, -0.0, 1e-40, -1.0, 1e300, math.nan, True, False, np.True_, np.float32(0.5), None, "1", [0.5, 0.5]),
    *((1.0, 2.0, 3.0), [1, 2, 3], np.ones(3), (1.0, math.inf, 0.0), (True, 0.0, 0.0), np.ones((2, 3)), (0.0,) * 3),
    *((0.0, 3.0, 0.0, 4.0), (0.0,) * 4, {"euler_degrees": [0, 90, 0]}),
    *(2**31, 2**70, -(2**53), np.float64(0.5), np.arange(6.0)[::2], np.arange(3), np.ones(3, ">f8"), (1, 2**70, 0), ()),
]


@pytest.fixture(scope="module")
def snapshot():
    ep.World().step()  # which loads the short way
    world = museum()
    world.spawn(ep.RigidBody(), ep.Collider(ep.Sphere(1)), ep.Vehicle([ep.Wheel((0, -1, 0), 0.3)]))
    world.spawn(ep.SoftBody.ball(subdivisions=0, pinned=[0]))
    return world.snapshot()


def outcomes(snapshot, cls, field):
    world, seen = ep.World.from_snapshot(snapshot), []
    handles = [handle for entity in world if (handle := getattr(entity, cls._key))]
    for value in VALUES:
        for handle in handles[:: max(1, len(handles) // 4)]:
            try:
                setattr(handle, field.name, value)
            except (ValueError, TypeError, KeyError) as error:
                seen.append((type(error), str(error)))
            read = getattr(handle, field.name)
            assert not (isinstance(read, np.ndarray) and read.flags.writeable)
            seen.append(repr(read))
    return seen, world.snapshot()


@pytest.mark.parametrize(("cls", "field"), SHORT, ids=lambda each: getattr(each, "name", None))
def test_values_errors_and_edits_are_those_of_the_long_way(cls, field, snapshot, monkeypatch):
    short = outcomes(snapshot, cls, field)
    monkeypatch.setattr(Places, "__missing__", lambda self, field: 0)
    assert short == outcomes(snapshot, cls, field)


def test_the_fields_that_games_use_most_are_short():
    places = ep.World()._store.places
    for field in (ep.Transform.position, ep.Transform.rotation, ep.Velocity.linear, ep.Collider.friction):
        assert places.row(field).writable == ALWAYS


def test_a_read_is_a_copy_and_a_handle_follows_its_row():
    world = ep.World()
    first, second = (world.spawn(ep.Character(walk_velocity=(speed, 0, 0))) for speed in (1, 2))
    before = second.character.walk_velocity
    world.despawn(first)  # the second takes its row
    world.spawn_many(ep.Character(), count=100)  # and the tables grow
    assert second.character.walk_velocity.tolist() == [2, 0, 0]
    second.character.walk_velocity = (3.0, 0.0, 0.0)
    assert (before[0], second.character.walk_velocity[0]) == (2, 3)
