"""esper shows the restored world."""

import uuid

import esper
import pytest

import ecs_physics as ep
from tests.support.building import BALL


@pytest.fixture
def processor():
    esper.switch_world(name := uuid.uuid4().hex)
    esper.add_processor(made := ep.PhysicsProcessor())
    yield made
    esper.switch_world("default")
    esper.delete_world(name)


def _ball(x, *more):
    return esper.create_entity(ep.Transform((x, 0, 0)), ep.RigidBody(), ep.Collider(BALL), *more)


def _places():
    return sorted(transform.position[0] for _, transform in esper.get_component(ep.Transform))


def test_entities_come_back_and_go(processor):
    kept, deleted = _ball(0, "mine"), _ball(2)
    snapshot = processor.world.snapshot()
    esper.process(0.1)
    esper.delete_entity(deleted)
    _ball(4)
    esper.process(0.1)
    _ball(6)
    processor.world.restore(snapshot)
    assert _places() == [0, 2]
    esper.process(0.1)
    assert _places() == [0, 2] and len(processor.world) == 2
    assert esper.component_for_entity(kept, str) == "mine"
    assert [transform.position[1] < 0 for _, transform in esper.get_component(ep.Transform)] == [True, True]


def test_a_despawn_that_esper_never_saw_costs_no_component(processor):
    ball = _ball(0, "mine")
    entity, snapshot = processor.entity(ball), processor.world.snapshot()
    processor.world.despawn(entity)
    processor.world.restore(snapshot)
    esper.process(0.1)
    assert processor.entity(ball) is entity and esper.component_for_entity(ball, str) == "mine"


def test_another_entity_with_the_same_id_gets_its_own_esper_entity(processor):
    other = ep.World()
    other.spawn(ep.Transform((7, 0, 0)), name="stranger")
    ball = _ball(0, "mine")
    processor.world.restore(other.snapshot())
    assert _places() == [7] and not esper.entity_exists(ball)
