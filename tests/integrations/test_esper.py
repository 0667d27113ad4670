"""The esper processor, with each of its two ways of noticing changes."""

import gc
import uuid
from dataclasses import dataclass

import esper
import numpy as np
import pytest

import ecs_physics as ep
from ecs_physics.integrations import esper_watch
from tests.support.building import BALL, CUBE, body, floor, height

DT = 1 / 60


@dataclass
class Health:
    points: int = 10


@pytest.fixture(autouse=True)
def _own_esper_world():
    home, known = esper.current_world, esper.list_worlds()
    esper.switch_world(uuid.uuid4().hex)
    yield
    esper.switch_world(home)
    for name in set(esper.list_worlds()) - set(known):
        esper.delete_world(name)


@pytest.fixture(params=["recording", "polling"])
def processor(request, monkeypatch):
    if request.param == "polling":
        monkeypatch.setattr(esper_watch, "_recording_works", lambda: False)
    return added(ep.World())


def added(world):
    processor = ep.PhysicsProcessor(world)
    esper.add_processor(processor)
    return processor


def create_ball(*extra, position=(0, 5, 0)):
    return esper.create_entity(ep.Transform(position), ep.RigidBody(), ep.Collider(BALL), *extra)


def frames(count=1):
    for _ in range(count):
        esper.process(DT)


def test_an_esper_entity_moves_as_a_spawned_one_does(processor):
    ball, plain = create_ball(Health()), ep.World()
    twin = body(plain, BALL, (0, 5, 0))
    frames(30)
    plain.step(30)
    assert esper.component_for_entity(ball, ep.Transform).position[1] == height(twin) < 4
    assert esper.component_for_entity(ball, ep.Velocity) is processor.entity(ball).velocity
    assert processor.esper_id(processor.entity(ball)) == ball
    assert esper.component_for_entity(ball, Health) == Health()


def test_entities_from_before_the_processor_appear_on_both_sides():
    world, ball = ep.load_scene("bounce"), create_ball()
    processor = added(world)
    assert len(world) == len(esper.get_component(ep.Collider)) == 8
    assert esper.component_for_entity(processor.esper_id("floor"), ep.Collider) is world["floor"].collider
    assert processor.entity(ball) in world


def test_an_entity_without_physics_is_left_alone(processor):
    score = esper.create_entity(Health())
    frames()
    assert processor.entity(score) is None
    assert len(processor.world) == 0
    assert esper.components_for_entity(score) == (Health(),)


@pytest.mark.parametrize("how", ["deferred", "immediate", "despawn", "both"])
def test_deleting_on_one_side_deletes_on_the_other(processor, how):
    ball = create_ball(Health())
    frames()
    entity = processor.entity(ball)
    if how != "despawn":
        esper.delete_entity(ball, immediate=how == "immediate")
    if how in ("despawn", "both"):
        processor.world.despawn(entity)
    frames(2)
    assert not entity.alive
    assert list(esper.get_entities()) == []
    assert (processor.entity(ball), processor.esper_id(entity)) == (None, None)


def test_an_entity_without_components_is_mirrored_too(processor):
    deleted, grown = processor.world.spawn(), processor.world.spawn(name="grown")
    esper.delete_entity(processor.esper_id(deleted))
    esper.add_component(processor.esper_id(grown), ep.Collider(CUBE))
    frames()
    assert list(processor.world) == [grown]
    assert grown.collider.shape == CUBE


def test_components_come_and_go_from_either_side(processor):
    prop = esper.create_entity(ep.Transform((0, 5, 0)), ep.Collider(CUBE))
    frames(5)
    entity = processor.entity(prop)
    assert height(entity) == 5
    esper.add_component(prop, ep.RigidBody())
    frames(5)
    fallen = height(entity)
    esper.remove_component(prop, ep.RigidBody)
    frames(5)
    assert height(entity) == fallen < 5
    entity.add(ep.RigidBody(3))
    entity.remove(ep.Collider)
    frames()
    assert esper.component_for_entity(prop, ep.RigidBody).mass == 3
    assert not esper.has_component(prop, ep.Collider)


def test_replacing_a_transform_teleports(processor):
    prop = esper.create_entity(ep.Collider(CUBE))
    entity = processor.entity(prop)
    esper.add_component(prop, replacement := ep.Transform((1, 2, 3)))
    frames()
    assert entity.transform is replacement
    assert entity.transform.position.tolist() == [1, 2, 3]


def test_removing_every_physics_component_keeps_the_rest(processor):
    ball = create_ball(Health())
    frames()
    for cls in (ep.Transform, ep.Velocity, ep.ClipBounds, ep.Collider, ep.RigidBody):
        esper.remove_component(ball, cls)
    frames()
    assert len(processor.world) == 0
    assert esper.components_for_entity(ball) == (Health(),)


def test_a_shared_component_is_a_template(processor):
    collider = ep.Collider(BALL, friction=0.25)
    first, second = (esper.create_entity(ep.Transform((x, 0, 0)), collider) for x in (0, 5))
    frames()
    esper.component_for_entity(second, ep.Collider).friction = 1
    assert [processor.entity(each).collider.friction for each in (first, second)] == [0.25, 1]


def test_a_fresh_entitys_collider_is_a_template_beside_new_components(processor):
    original = body(processor.world, CUBE)
    copy = esper.create_entity(ep.Transform((7, 0, 0)), original.collider)
    assert processor.entity(copy).transform.position.tolist() == [7, 0, 0]
    assert len(processor.world) == 2


def test_a_subclass_of_a_component_shows_under_the_engines_class(processor):
    class Heavy(ep.RigidBody):
        pass

    entity = processor.world.spawn(Heavy(50))
    frames()
    assert esper.get_component(ep.RigidBody) == [(processor.esper_id(entity), entity.rigid_body)]


def test_a_faulty_entity_is_reported_once_and_the_rest_go_on(processor):
    faulty, ball = esper.create_entity(ep.Team(parent="nobody")), create_ball()
    with pytest.raises(KeyError, match=rf"team\.parent.*nobody.*esper entity {faulty}"):
        frames()
    frames(2)
    assert list(processor.world) == [processor.entity(ball)]


def test_clear_database_despawns_even_where_ids_are_used_again(processor):
    create_ball(), create_ball(position=(3, 0, 0))
    processor.world.spawn(name="bare")
    frames()
    old = list(processor.world)
    esper.clear_database()
    ball = create_ball(position=(9, 9, 9))
    frames()
    assert not any(entity.alive for entity in old)
    assert list(processor.world) == [processor.entity(ball)]
    create_ball()
    frames()
    assert len(processor.world) == 2


def test_esper_worlds_keep_their_own_physics(processor):
    home, ball = esper.current_world, create_ball()
    frames()
    esper.switch_world("menu")
    menu = added(ep.World())
    create_ball(), create_ball()
    frames(3)
    esper.switch_world(home)
    frames()
    assert (processor.world.step_count, menu.world.step_count) == (2, 3)
    assert (list(processor.world), len(menu.world)) == ([processor.entity(ball)], 2)


def test_one_processor_may_serve_two_esper_worlds(processor):
    home, kept, lost = esper.current_world, create_ball(Health()), create_ball(position=(3, 0, 0))
    survivor, victim = processor.entity(kept), processor.entity(lost)
    esper.switch_world("editor")
    esper.add_processor(processor)
    esper.delete_entity(processor.esper_id(victim))
    frames()
    esper.switch_world(home)
    frames()
    assert list(processor.world) == [survivor]
    assert list(esper.get_entities()) == [kept] == [processor.esper_id(survivor)]


def test_switching_level_swaps_the_entities_and_spares_the_old_world(processor):
    first, score = processor.world, esper.create_entity(Health())
    ball = processor.entity(create_ball())
    frames()
    before = first.state_hash()
    processor.world = ep.load_scene("bounce")
    frames(3)
    assert len(esper.get_component(ep.Collider)) == 7
    assert first.state_hash() == before
    assert processor.esper_id(ball) is None
    processor.world = first
    assert list(esper.get_entities()) == [score, processor.esper_id(ball)]


@pytest.mark.parametrize("dispatch", [True, False])
def test_events_reach_handlers_on_request(processor, dispatch):
    def on_contact(event):
        hit.append(processor.esper_id(event.b))
        esper.delete_entity(hit[-1])

    hit, processor.dispatch = [], dispatch
    esper.set_handler("contact_begin", on_contact)
    processor.esper_id(floor(processor.world))
    ball = create_ball(position=(0, 0.6, 0))
    frames(20)
    assert hit == [ball] * dispatch
    assert len(processor.world) == 2 - dispatch
    assert ("esper_dispatch" in processor.world.profile.systems) == dispatch


def test_a_handler_that_switches_level_hears_no_more_of_the_old_one(processor):
    def on_contact(event):
        heard.append(event)
        processor.world = ep.World()

    heard, processor.dispatch, first = [], True, processor.world
    esper.set_handler("contact_begin", on_contact)
    floor(first), body(first, BALL, (0, 0.5, 0)), body(first, BALL, (3, 0.5, 0))
    frames()
    assert (len(first.events), len(heard)) == (2, 1)


def test_what_a_system_spawns_shows_in_the_same_frame(processor):
    processor.world.scheduler.add(lambda world: body(world, BALL))
    frames()
    assert len(esper.get_component(ep.RigidBody)) == 1


def test_the_ways_to_give_time(processor):
    esper.process()
    esper.process(2 * DT)
    esper.process(dt=4 * DT)
    processor.auto_step = False
    create_ball()
    esper.process(8 * DT)
    assert (processor.world.step_count, len(processor.world)) == (7, 1)


@pytest.mark.parametrize("seed", range(3))
def test_random_edits_on_both_sides_leave_them_the_same(processor, seed):
    world, random = processor.world, np.random.default_rng(seed)
    makers = {ep.Transform: ep.Transform, ep.RigidBody: ep.RigidBody, ep.Collider: lambda: ep.Collider(BALL)}
    for _ in range(60):
        for _ in range(5):
            cls, action = list(makers)[random.integers(3)], random.integers(8)
            shown = [each for each in esper.get_entities() if esper.entity_exists(each)]
            if action == 0 or not shown:
                esper.create_entity(makers[cls](), Health())
            elif action == 1 or not len(world):
                world.spawn(*[makers[cls]()][: random.integers(2)])
            else:
                esper_id, entity = shown[random.integers(len(shown))], list(world)[random.integers(len(world))]
                if action == 2:
                    esper.add_component(esper_id, makers[cls]())
                elif action == 3:
                    esper.try_remove_component(esper_id, cls)
                elif action == 4:
                    entity.add(makers[cls]())
                elif action == 5 and entity.rigid_body:
                    entity.remove(ep.RigidBody)
                elif action == 6 and len(shown) > 5:
                    esper.delete_entity(esper_id, immediate=random.random() < 0.5)
                elif action == 7 and len(world) > 5:
                    world.despawn(entity)
        frames()
        for cls, key in ((ep.Transform, "transform"), (ep.RigidBody, "rigid_body"), (ep.Collider, "collider")):
            held = {processor.esper_id(entity): getattr(entity, key) for entity in world if getattr(entity, key)}
            assert dict(esper.get_component(cls)) == held


def test_only_a_world_will_do(processor):
    with pytest.raises(TypeError, match="needs a World"):
        processor.world = "bounce"
    with pytest.raises(TypeError, match="needs a World"):
        ep.PhysicsProcessor("bounce")


def test_a_dropped_processor_costs_its_world_nothing():
    world = ep.World()
    ep.PhysicsProcessor(world)
    gc.collect()
    assert not world._store.journals


def test_a_frame_costs_by_its_changes_not_by_its_entities(monkeypatch):
    def counted(function):
        def call(*arguments):
            calls.append(function.__name__)
            return function(*arguments)

        return call

    def work(count):
        esper.switch_world(uuid.uuid4().hex)
        added(ep.World())
        balls = [create_ball(position=(3 * x, 0, 0)) for x in range(count)]
        frames()
        calls.clear()
        frames(3)
        assert calls == []
        esper.delete_entity(balls[0])
        create_ball(position=(0, 50, 0))
        frames()
        return list(calls)

    calls = []
    for name in ("try_component", "has_component", "entity_exists", "get_component", "get_components", "add_component"):
        monkeypatch.setattr(esper, name, counted(getattr(esper, name)))
    assert work(300) == work(3) != []
