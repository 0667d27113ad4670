"""Users' own components, through esper."""

import sys

import esper
import pytest

import ecs_physics as ep
from tests.integrations.test_esper import _own_esper_world, added, create_ball, frames, processor  # noqa: F401
from tests.support.dungeon import Health, Mana


@ep.component
class Armour:
    thickness: float = 1.0


@pytest.fixture
def physics(processor):  # noqa: F811
    return processor


def test_they_are_live_handles_in_both_directions(physics):
    mage = create_ball(mana := Mana(5), Health())
    assert physics.entity(mage).get(Mana) is mana
    physics.world.query(Mana)[Mana].points = 6
    assert mana.points == 6
    spawned = physics.world.spawn(ep.Transform(), other := Mana(1))
    frames()
    assert dict(esper.get_component(Mana)) == {mage: mana, physics.esper_id(spawned): other}
    esper.remove_component(mage, Mana)
    armour = spawned.add(Armour())
    spawned.remove(Mana)
    frames()
    assert (esper.get_component(Mana), len(physics.world.query(Mana)), mana.points) == ([], 0, 6)
    assert esper.get_component(Armour) == [(physics.esper_id(spawned), armour)]


def test_an_entity_may_have_nothing_else(physics):
    spell = esper.create_entity(Mana(5), Health())
    entity = physics.entity(spell)
    assert (entity.transform, len(esper.components_for_entity(spell))) == (None, 2)
    esper.add_component(spell, replacement := Mana(9))
    assert physics.entity(spell) is entity and entity.get(Mana) is replacement
    esper.remove_component(spell, Mana)
    esper.add_component(spell, Armour(2))
    assert physics.entity(spell) is entity and (entity.get(Mana), entity.get(Armour).thickness) == (None, 2)
    esper.remove_component(spell, Armour)
    assert (physics.entity(spell), entity.alive, esper.components_for_entity(spell)) == (None, False, (Health(),))


def test_they_outlive_the_body(physics):
    entity = physics.entity(mage := create_ball(mana := Mana()))
    for cls in (ep.Transform, ep.Velocity, ep.ClipBounds, ep.Collider, ep.RigidBody):
        esper.remove_component(mage, cls)
    frames()
    assert (entity.transform, esper.components_for_entity(mage)) == (None, (mana,))


def test_clear_database_makes_another_entity_of_the_same_esper_id(physics):
    old = physics.entity(esper.create_entity(Mana()))
    esper.clear_database()
    assert physics.entity(esper.create_entity(Mana())) != old and not old.alive


def test_a_class_may_be_declared_while_the_game_runs(physics):
    ball = create_ball()
    frames()

    @ep.component
    class Burning:
        seconds: float = 3.0

    esper.add_component(ball, burning := Burning())
    assert physics.entity(ball).get(Burning) is burning


@pytest.mark.parametrize("meeting", ["query", "esper", "replacing"])
def test_the_real_class_takes_the_place_of_a_stand_in(physics, meeting):
    source = ep.World()
    for name in ("kept", "drained"):
        source.spawn(Mana(4), Armour(), name=name)
    source.spawn(Mana(5), name="alone")
    first = esper.create_entity()
    physics.world = world = ep.World.from_snapshot(source.snapshot())
    kept, drained, alone = map(physics.esper_id, ("kept", "drained", "alone"))
    held = world["kept"].get("mana")
    stand_in = type(held)
    assert esper.component_for_entity(kept, stand_in) is held and not esper.get_component(Mana)
    esper.remove_component(drained, stand_in)
    if meeting == "query":
        assert len(world.query(Mana)) == 3
    else:
        esper.add_component(first if meeting == "esper" else alone, Mana(5))
    frames()
    assert esper.component_for_entity(kept, Mana) is held and held.points == 4
    assert esper.component_for_entity(alone, Mana).points == 5 and physics.entity(alone).name == "alone"
    assert not esper.get_component(stand_in) and not esper.has_component(drained, Mana)
    assert world["drained"].get(Mana) is None


def test_a_change_costs_the_same_however_many_classes_exist():
    def calls():
        made = []
        for counting in (False, False, True):
            esper.delete_entity(physics.esper_id(next(iter(physics.world))), immediate=True)
            create_ball(Mana())
            sys.setprofile((lambda *event: made.append(event[1])) if counting else None)
            physics.entity(0)
            sys.setprofile(None)
        return len(made)

    physics = added(ep.World())
    create_ball(Mana())
    frames()
    few = calls()
    physics.world.spawn(*(ep.component(type(f"Tag{number}", (), {}))() for number in range(40)))
    physics.world.despawn(list(physics.world)[-1])
    assert calls() <= few < 400
