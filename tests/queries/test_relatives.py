import numba
import pytest

import ecs_physics as ep
from ecs_physics.jitted import raycast
from tests.support.building import BALL, CUBE, body, weightless

START, END, ALONG = (-2, 0, 0), (9, 0, 0), (1, 0, 0)
ROD = ep.Box((4, 0.1, 0.1))
QUERIES = {
    "raycast": lambda world, **chosen: world.raycast(START, ALONG, **chosen).entity,
    "raycast_all": lambda world, **chosen: world.raycast_all(START, ALONG, **chosen)[0].entity,
    "raycast_many": lambda world, **chosen: world[world.raycast_many([START], ALONG, **chosen).entity[0]],
    "translation": lambda world, **chosen: world.clip.translation(BALL, START, END, **chosen).entity,
    "motion": lambda world, **chosen: world.clip.motion(BALL, START, END, (0, 1, 0), **chosen).entity,
    "rotation": lambda world, **chosen: world.clip.rotation(BALL, START, (0, 99, 0), (0, 0, 1), 0.1, **chosen).entity,
    "contacts": lambda world, **chosen: world.clip.contacts(BALL, START, margin=9, **chosen)[0].entity,
    "overlaps": lambda world, **chosen: world.clip.overlaps(ep.Box((20, 1, 1)), START, **chosen)[0],
    "closest": lambda world, **chosen: world.clip.closest(START, **chosen).entity,
}


def family():
    """A rocket, its owner, its sibling and a stranger, in a row."""
    world = weightless()
    row = [body(world, CUBE, (2 * place, 0, 0), layer=1 << place) for place in range(4)]
    row[0].collider.owner = row[2].collider.owner = row[1]
    return world, *row


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
def test_a_query_can_ignore_an_entity_alone(query):
    world, rocket, owner, sibling, stranger = family()
    for _ in range(2):  # the long way, and the short one
        assert query(world, ignore=rocket) == stranger
        assert query(world, ignore=rocket, relatives=True) == owner
        assert query(world, ignore=[rocket, owner], relatives=True) == sibling
        assert query(world, relatives=True) == rocket
    with pytest.raises(TypeError, match="relatives"):
        query(world, relatives=1)


def test_so_can_contents_and_deferred_queries():
    world, rocket, owner, *_ = family()
    assert world.clip.contents(ROD, (2, 0, 0), ignore=owner) == 0
    assert world.clip.contents(ROD, (2, 0, 0), ignore=owner, relatives=True) == 0b101
    later = world.clip.defer(world.raycast, START, ALONG, ignore=rocket, relatives=True)
    world.step()
    assert later.result.entity == owner


@ep.component
class Sight:
    usual: int = 0
    by_ray: int = 0
    by_sweep: int = 0


def test_so_can_compiled_systems():
    @ep.system(writes=[Sight])
    def look(entity: ep.Entity, sight: Sight, world: ep.World) -> None:
        sight.usual = world.raycast(START, ALONG, ignore=entity).entity.id
        sight.by_ray = world.raycast(START, ALONG, ignore=entity, relatives=True).entity.id
        sight.by_sweep = world.clip.translation(BALL, START, END, ignore=entity, relatives=True).entity.id

    @numba.njit
    def look_too(clip, ids, seen):
        seen[0] = raycast(clip, (-2.0, 0.0, 0.0), (1.0, 0.0, 0.0), 20.0, ep.ALL, ids[0], True)[0]

    world, rocket, owner, _, stranger = family()
    rocket.add(Sight())
    seen = world.register_array("seen", int)
    world.scheduler.add(look)
    world.scheduler.add(look_too)
    world.step()
    sight = rocket.get(Sight)
    assert (sight.usual, sight.by_ray, sight.by_sweep, seen[rocket]) == (stranger.id, owner.id, owner.id, owner.id)
