"""A saved game with teams, characters, joints, a pool, and a compiled system that spawns and despawns."""

import random

import esper
import pytest

import ecs_physics as ep
from tests.integrations.test_esper import _own_esper_world, processor  # noqa: F401
from tests.integrations.test_saved_games import fresh, physics
from tests.support.building import BALL, CUBE
from tests.support.dungeon import Brain, Health, described
from tests.support.invariants import check_world

pytestmark = pytest.mark.usefixtures("processor")
FLOOR, LIFT, LAMP, WALKER, DOOR, HINGE, BOMB, KEEPER = range(1, 9)
POOL = range(9, 13)


@ep.component
class Wick:
    steps: int = 7


@ep.system(writes=[Wick])
def burn(wick: Wick, entity: ep.Entity, world: ep.World):
    wick.steps -= 1
    if wick.steps == 0:
        world.despawn(entity)
        world.spawn(ep.Transform((9.0, 2.0, 0.1 * world.step_count)), ep.RigidBody(), ep.Collider(BALL), Wick())


def build():
    entity, lift = physics().entity, ep.Mover(ep.Binary(offset=(0, 2, 0), duration=1), direction=1)
    physics().world.scheduler.add(burn)
    esper.create_entity(ep.Collider(ep.Plane()))
    esper.create_entity(ep.Transform((0, 0.5, 0)), ep.Collider(CUBE), lift)
    esper.create_entity(ep.Transform((0, 3, 0)), ep.Team(entity(LIFT)), Health(1))
    esper.create_entity(ep.Transform((3, 1, 0)), ep.Collider(ep.Capsule(0.3, 1.8)), ep.Character(), Health(2))
    esper.create_entity(ep.Transform((6, 3, 0)), ep.RigidBody(), ep.Collider(CUBE))
    esper.create_entity(ep.Joint("hinge", entity(DOOR), anchor=(6, 3, 1), axis=(1, 0, 0)), Health(3))
    esper.create_entity(Wick())
    held = {"team": entity(LAMP).team, "walker": entity(WALKER).character, "hinge": entity(HINGE).joint}
    esper.create_entity(Brain(**held))
    for x in POOL:
        shot = esper.create_entity(ep.Transform((-x, 2, 0)), ep.RigidBody(), ep.Collider(BALL), Health(x))
        entity(shot).enabled = False


def play(seed, length):
    chance = random.Random(seed)
    for _ in range(length):
        esper.component_for_entity(KEEPER, Brain).walker.walk_velocity = (0, 0, chance.uniform(-3, 3))
        shot = physics().entity(chance.choice(POOL))
        shot.enabled = not shot.enabled
        for esper_id, _ in esper.get_component(Wick):
            esper.add_component(esper_id, Health(esper_id))
        esper.process(1 / 60)


def summary():
    return described(physics()), [physics().entity(each).enabled for each in POOL]


@pytest.mark.parametrize("elsewhere", [False, True])
def test_it_goes_on_alike_after_its_parts_were_destroyed(elsewhere):
    build()
    play(1, 17)
    saved, then = physics().snapshot(), summary()
    assert {*then[1]} == {False, True}
    play(2, 30)
    future = summary()
    for esper_id in (LIFT, WALKER, DOOR, *POOL):
        esper.delete_entity(esper_id)
    esper.process(1 / 60)
    assert not esper.entity_exists(HINGE)
    if elsewhere:
        fresh().world.scheduler.add(burn)
    physics().restore(saved)
    assert summary() == then
    brain, entity = esper.component_for_entity(KEEPER, Brain), physics().entity
    assert brain.team is esper.component_for_entity(LAMP, ep.Team) and brain.team.parent is entity(LIFT)
    assert brain.hinge is esper.component_for_entity(HINGE, ep.Joint) and brain.hinge.a is entity(DOOR)
    assert brain.walker is esper.component_for_entity(WALKER, ep.Character)
    play(2, 30)
    assert summary() == future
    check_world(physics().world)


def test_esper_follows_what_a_compiled_system_spawns_and_despawns():
    build()
    play(1, 7)
    ((esper_id, wick),) = esper.get_component(Wick)
    assert not esper.entity_exists(BOMB)
    assert physics().entity(esper_id).get(Wick) is wick
    assert esper.component_for_entity(esper_id, ep.Transform).position[0] == 9


def test_a_save_has_what_was_spawned_and_despawned_since_the_processor_last_ran():
    build()
    physics().world.step(15)
    saved, then = physics().snapshot(), summary()
    physics().world.step(15)
    physics().restore(saved)
    assert summary() == then
    assert [wick.steps for _, wick in esper.get_component(Wick)] == [6]
