import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, SOLIDS, G, body, fixed, floor, turn, weightless


def kinds(world):
    return [event.kind for event in world.events]


@pytest.mark.parametrize("floor_first", [True, False])
def test_a_bounce_begins_and_ends_with_point_normal_and_impulse(floor_first):
    world = weightless()
    ground = floor(world) if floor_first else None
    ball = body(world, BALL, (2, 1.5, 3), linear=(0, -4, 0), rigid={"mass": 2}, restitution=0.5)
    ground = ground or floor(world)
    world.step(60)
    begin, end = world.events
    assert (begin.kind, end.kind) == ("contact_begin", "contact_end")
    assert (begin.a, begin.b) == (end.a, end.b) == ((ground, ball) if floor_first else (ball, ground))
    assert begin.step in (15, 16)
    assert end.step == begin.step + 1
    assert begin.point == pytest.approx((2, 0, 3), abs=0.001)
    assert begin.normal == pytest.approx((0, 1 if floor_first else -1, 0))
    assert end.normal == pytest.approx(begin.normal)
    assert (begin.impulse, end.impulse) == pytest.approx((2 * 4 * 1.5, 0), rel=0.001)


@pytest.mark.parametrize("name", ["box", "sphere", "cylinder", "compound"])
def test_landing_and_sleeping_is_one_begin(name):
    world = ep.World()
    floor(world)
    landed = body(world, SOLIDS[name], (0, 0.8, 0))
    world.step(200)
    assert landed.rigid_body.sleeping
    landed.rigid_body.wake()
    assert kinds(world) == ["contact_begin"]
    world.step(100)
    assert kinds(world) == []


def test_despawning_ends_the_touch_in_the_name_of_the_dead():
    world = ep.World()
    floor(world)
    crate = world.spawn(ep.Transform((0, 0.5, 0)), ep.RigidBody(), ep.Collider(CUBE), name="crate")
    world.step(60)
    world.despawn(crate)
    world.step()
    newcomer = body(world, CUBE, (5, 5, 5))
    (event,) = world.events
    assert (event.kind, event.b, event.b.name, event.b.alive) == ("contact_end", crate, "crate", False)
    assert newcomer != crate


@pytest.mark.parametrize("speed", [0.5, 7, 60, 400])
@pytest.mark.parametrize("target", [BALL, CUBE, ep.Cylinder(0.5, 1), ep.Capsule(0.5, 2)])
@pytest.mark.parametrize("clearance", [0.003, 0.015, -0.05])
def test_a_graze_is_one_touch_and_a_near_miss_is_nothing(clearance, target, speed):
    world = weightless()
    body(world, target)
    world.step(40)
    passer = body(world, BALL, (-2.03, 0, 1 + clearance), linear=(speed, 0, 0))
    world.step(int(60 * 5 / speed) + 3)
    if clearance > 0:
        assert kinds(world) == []
        assert tuple(passer.velocity.linear) == (speed, 0, 0)
    else:
        assert kinds(world) == ["contact_begin", "contact_end"]


def test_standing_contacts_report_the_load_even_asleep():
    world = ep.World()
    ground = floor(world)
    lower, upper = (body(world, CUBE, (0, k + 0.5, 0), rigid={"mass": 10}) for k in range(2))
    world.step(200)
    assert lower.rigid_body.sleeping
    below, above = ([contact for contact in lower.contacts if contact.other == other] for other in (ground, upper))
    assert (sum(each.force for each in below), sum(each.force for each in above)) == pytest.approx(
        (20 * G, 10 * G), rel=0.01
    )
    assert np.array([each.normal for each in below + above]) == pytest.approx(
        np.array([(0, 1, 0)] * 4 + [(0, -1, 0)] * 4), abs=1e-3
    )
    assert abs(np.array([each.point for each in below])) == pytest.approx(np.array([(0.5, 0, 0.5)] * 4), abs=0.002)


def test_masks_decide_who_meets_and_who_is_pushed():
    world = weightless(layers=["player", "debris", "ghost"])
    player = body(world, BALL, linear=(2, 0, 0), layer=["player"], mask=["player"])
    ghost = body(world, BALL, (1.2, 0, 0), layer=["ghost"], mask=0)
    debris = body(world, BALL, (2.5, 0, 0), layer=["debris"], mask=["player"])
    world.step(90)
    assert (player.velocity.linear[0], ghost.velocity.linear[0]) == (2, 0)
    assert debris.velocity.linear[0] == pytest.approx(2, abs=0.01)
    assert {(event.a, event.b) for event in world.events} == {(player, debris)}


@pytest.mark.parametrize("change", [{"mask": ["debris"]}, {"layer": ["level"]}])
@pytest.mark.parametrize("changed", [0, 1])
def test_debris_that_met_only_the_level_meets_its_like_once_its_bits_say_so(change, changed):
    world = weightless(layers=["level", "debris"])
    pieces = [body(world, BALL, (0.9 * k, 0, 0), layer=["debris"], mask=["level"]) for k in range(2)]
    world.step(5)
    assert kinds(world) == []
    for name, value in change.items():
        setattr(pieces[changed].collider, name, value)
    world.step()
    assert kinds(world) == ["contact_begin"]


def test_an_owner_and_its_projectiles_pass_through_each_other():
    world = weightless()
    gun = fixed(world, CUBE, rotation=turn((0, 1, 0), 10))
    shots = [body(world, BALL, (0.1 * k, 0, 0), owner=gun) for k in range(2)]
    world.step(10)
    assert kinds(world) == []
    shots[0].collider.owner = None
    world.step()
    assert kinds(world) == ["contact_begin"] * 2


def bouncing():
    world = ep.World()
    floor(world)
    for k in range(5):
        body(world, BALL, (2 * k, 0.6 + k / 20, 0), restitution=1)
    return world


def test_a_system_that_reads_events_makes_those_of_earlier_steps_only_once():
    world, twin, firsts = bouncing(), bouncing(), set()
    world.scheduler.add(lambda world: firsts.update(world.events[:5]), after="events")
    for each in (world, twin):
        each.step(120)
    assert len(firsts) < 12 < len(world.events)
    found, wanted = ([(it.kind, it.a, it.b, it.step, it.impulse) for it in each.events] for each in (world, twin))
    assert found == wanted


def test_a_list_of_events_that_a_system_keeps_does_not_grow():
    world, kept = bouncing(), []
    world.scheduler.add(lambda world: kept.append((world.events, len(world.events))), after="events")
    world.step(60)
    assert all(len(events) == count for events, count in kept)
    world.events.clear()
    assert len(world.events) == kept[-1][1] > 0


@pytest.mark.parametrize("walks", [False, True])
@pytest.mark.parametrize("depth", [0, 1e-5, 1e-3])
def test_a_touch_whose_load_dies_away_stays_one_touch(walks, depth):
    world = ep.World(sleep=False)
    world.spawn(ep.Transform((0, -0.5, 0)), ep.Collider(ep.Box((9, 1, 9))))
    kind = ep.Character() if walks else ep.RigidBody(gravity_scale=0)
    thing = world.spawn(ep.Transform((0, 0.9 - depth, 0)), ep.Collider(ep.Capsule(0.3, 1.8)), kind)
    world.step(600)
    assert [event.kind for event in world.events] in (["contact_begin"], [] if depth == 0 and not walks else None)
    assert thing.transform.position[1] == pytest.approx(0.9, abs=1e-4)
