"""What compiled systems ask of the world: loads, queries, contacts, events, spawns and despawns."""

import copy
import pickle

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import body, fixed, floor, weightless
from tests.support.invariants import check_world

BALL, PELLET = ep.Sphere(0.5), ep.Sphere(0.1)


@ep.component
class Push:
    force: ep.Vector = (0.0, 0.0, 0.0)
    torque: ep.Vector = (0.0, 0.0, 0.0)
    impulse: ep.Vector = (0.0, 0.0, 0.0)


@ep.component
class Seen:
    what: ep.Entity = None
    number: float = -1.0
    point: ep.Vector = (0.0, 0.0, 0.0)
    normal: ep.Vector = (0.0, 0.0, 0.0)
    count: int = 0

    def tally(self, more):
        self.count += more


@ep.component
class Fuse:
    steps: int = 3


@ep.system
def push(rigid: ep.RigidBody, transform: ep.Transform, push: Push):
    rigid.apply_force(push.force)
    rigid.apply_torque(push.torque)
    rigid.apply_impulse(push.impulse, point=transform.position + (0, 1, 0))  # noqa: RUF005


@pytest.mark.parametrize("count", [1, 300])
def test_loads_are_those_of_handles(count):
    worlds = weightless(threads=2), weightless()
    for world in worlds:
        rng = np.random.default_rng(3)
        for k in range(count):
            body(world, BALL, (9 * k, 0, 0)).add(Push(*rng.normal(size=(3, 3))))
    worlds[0].scheduler.add(push)
    worlds[0].step(20)
    for _ in range(20):
        for each in worlds[1].query(Push):
            push(each.rigid_body, each.transform, each.get(Push))
        worlds[1].step()
    assert worlds[0].bodies.positions == pytest.approx(worlds[1].bodies.positions, abs=1e-12)
    assert worlds[0].bodies.angular_velocities == pytest.approx(worlds[1].bodies.angular_velocities, abs=1e-12)


@pytest.mark.parametrize("after", [None, *ep.World().scheduler.stages])
def test_a_force_acts_once_in_each_step_from_any_place(after):
    world = weightless()
    ball = body(world, BALL, rigid={"mass": 2})
    ball.add(Push(force=(12, 0, 0)))
    world.scheduler.add(push, after=after)
    world.step(5)
    before = ball.velocity.linear[0]
    world.step(10)
    assert ball.velocity.linear[0] - before == pytest.approx(1)


def test_no_load_lets_it_sleep():
    world = weightless()
    ball = body(world, BALL)
    ball.add(Push())
    world.scheduler.add(push)
    world.step(60)
    assert ball.rigid_body.sleeping


@ep.system(writes=[Seen])
def look(transform: ep.Transform, seen: Seen, entity: ep.Entity, world: ep.World):
    if hit := world.raycast(transform.position, (0.3, -1, 0), 8.0, ignore=entity):
        seen.what, seen.number, seen.point, seen.normal = hit.entity, hit.distance, hit.point, hit.normal
    else:
        seen.what, seen.number = None, -1


@ep.system(writes=[Seen])
def feel(transform: ep.Transform, collider: ep.Collider, seen: Seen, entity: ep.Entity, world: ep.World):
    start = transform.position
    trace = world.clip.translation(collider.shape, start, start - (0, 8, 0), ignore=entity)
    seen.what, seen.number, seen.point = trace.entity, trace.fraction, trace.position
    seen.count = world.clip.translation(PELLET, start, start, ignore=entity).start_solid * 1


def litter(threads):
    world, rng = ep.World(threads=threads), np.random.default_rng(5)
    for at in rng.uniform(-6, 6, (150, 3)):
        fixed(world, ep.Box((1, 0.2, 1)), at * (1, 0.1, 1))
    for at in rng.uniform(-7, 7, (200, 3)):
        body(world, BALL, at * (1, 0.5, 1) + (0, 5, 0)).add(Seen())
    return world


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("after", [None, "narrow_phase", "solver", "sleep"])
def test_rays_and_sweeps_answer_as_they_do_in_python(threads, after):
    world, answers = litter(threads), []

    def compare(world):
        for entity in world.query(Seen):
            seen, start = entity.get(Seen), entity.transform.position
            if world.scheduler.stages.count("look"):
                hit = world.raycast(start, (0.3, -1, 0), 8.0, ignore=entity)
                assert (seen.what, seen.number) == ((hit.entity, hit.distance) if hit else (None, -1))
                assert not hit or [*seen.point, *seen.normal] == [*hit.point, *hit.normal]
            else:
                trace = world.clip.translation(BALL, start, start - (0, 8, 0), ignore=entity)
                assert (seen.what, seen.number, [*seen.point]) == (trace.entity, trace.fraction, [*trace.position])
                assert seen.count == world.clip.translation(PELLET, start, start, ignore=entity).start_solid
            answers.append(seen.what is None)

    for system in (look, feel):
        world.scheduler.add(system, after=after)
        world.scheduler.add(compare, after=system.__name__)
        world.step(4)
        world.scheduler.remove(system.__name__)
        world.scheduler.remove("compare")
    assert 0.02 < np.mean(answers) < 0.8


def test_a_sweep_through_more_than_it_has_room_for():
    world = weightless()
    world.spawn_many(ep.Transform([(0, -0.9 - 0.01 * k, 0) for k in range(500)]), ep.Collider(BALL))
    probe = world.spawn(ep.Collider(BALL), Seen())
    world.scheduler.add(feel)
    world.step()
    expected = world.clip.translation(BALL, (0, 0, 0), (0, -8, 0), ignore=probe)
    assert (probe.get(Seen).what, probe.get(Seen).number) == (expected.entity, expected.fraction)


@ep.system(writes=[Seen])
def weigh(entity: ep.Entity, seen: Seen):
    seen.count, seen.number, seen.normal, seen.point = len(entity.contacts), 0.0, (0, 0, 0), (0, 0, 0)
    for contact in entity.contacts:
        seen.what = contact.other
        seen.number += contact.force + contact.depth
        seen.normal += contact.normal
        seen.point += contact.point


def test_contacts_are_those_of_handles():
    world = litter(1)
    world.step(70)
    world.scheduler.add(weigh, after="sleep")
    world.step()
    for entity in world.query(Seen):
        seen, contacts = entity.get(Seen), entity.contacts
        assert seen.count == len(contacts)
        assert seen.number == pytest.approx(sum(each.force + each.depth for each in contacts))
        assert seen.normal == pytest.approx(sum((each.normal for each in contacts), np.zeros(3)))
        assert seen.point == pytest.approx(sum((each.point for each in contacts), np.zeros(3)))
    assert world.query(Seen)[Seen].count.sum() > 100


@ep.system(writes=[Seen])
def bruise(entity: ep.Entity, seen: Seen):
    for event in entity.events:
        if event.kind in ("contact_begin", "reached") and not event.kind == "crushed":  # noqa: SIM201
            seen.count += 1
            seen.number += event.impulse
            seen.what = event.a if event.b == entity else event.b


@ep.system
def keep_score(world: ep.World):
    for event in world.events:
        if event.kind != ep.EventKind.CONTACT_END and (seen := event.b.get(Seen)) is not None:
            seen.tally(1000)


@pytest.mark.parametrize("steps", [1, 80])
def test_each_event_is_seen_once(steps):
    world, events = litter(2), []
    world.scheduler.add(bruise)
    world.scheduler.add(keep_score)
    assert world.scheduler.stages[-2:] == ["bruise", "keep_score"]
    for _ in range(80 // steps):
        world.step(steps)
        events += [event for event in world.events if event.kind == "contact_begin"]
    assert len(events) > 100
    for entity in world.query(Seen):
        seen, own = entity.get(Seen), [event for event in events if entity in (event.a, event.b)]
        assert seen.count == len(own) + 1000 * sum(event.b is entity for event in own)
        assert seen.number == pytest.approx(sum(event.impulse for event in own) - 1)
        assert not own or {seen.what, entity} == {own[-1].a, own[-1].b}


@ep.system(writes=[Fuse])
def split(fuse: Fuse, transform: ep.Transform, entity: ep.Entity, world: ep.World):
    fuse.steps -= 1
    if fuse.steps == 0:
        world.despawn(entity)
        world.despawn(entity)
        for side in (-1, 1):
            world.spawn(
                ep.Transform(transform.position + (0, 0, side * 0.5**world.step_count)),  # noqa: RUF005
                ep.Velocity(linear=(side, 0.0, 0.0)),
                ep.RigidBody(mass=2.0, lock=("x", "ry")),
                ep.Collider(PELLET),
                Fuse(),
                Seen(what=None, count=entity.id),
            )


def splitting():
    world = weightless()
    world.spawn(ep.Transform(), Fuse())
    world.scheduler.add(split)
    return world


def test_spawns_and_despawns_happen_within_the_step_in_the_order_of_ids():
    world = splitting()
    world.step(24)
    assert len(world) == 256
    columns = world.query(Seen)
    assert columns[Seen].count.tolist() == np.repeat(range(128, 256), 2).tolist()
    assert {*columns[ep.RigidBody].mass} == {2}
    assert {each.collider.shape for each in columns} == {PELLET}
    check_world(world)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda world: pickle.loads(pickle.dumps(world))])
def test_a_copy_and_a_restored_world_go_on_alike(clone):
    world = splitting()
    world.step(8)
    other, saved = clone(world), world.snapshot()
    for each in (world, other):
        each.step(8)
    future = world.state_hash()
    world.restore(saved)
    world.step(8)
    assert world.state_hash() == other.state_hash() == future


@ep.system(without=[Seen])
def dress(entity: ep.Entity, rigid: ep.RigidBody, fuse: Fuse):
    entity.add(Seen(number=rigid.mass))
    entity.remove(Fuse)
    if fuse.steps == 1:
        entity.enabled = False
    elif fuse.steps == 2:
        rigid.sleep()


def test_it_adds_removes_parks_and_calls_methods():
    world = ep.World()
    balls = [body(world, BALL, (3 * k, 0, 0), rigid={"mass": k + 1}) for k in range(3)]
    for k, ball in enumerate(balls):
        ball.add(Fuse(k))
    world.scheduler.add(dress)
    world.step()
    assert [(each.get(Seen).number, each.get(Fuse), each.enabled) for each in balls] == [
        (1, None, True),
        (2, None, False),
        (3, None, True),
    ]
    assert [each.transform.position[1] < 0 for each in balls] == [True, False, False]


@ep.system
def shoot(transform: ep.Transform, _fuse: Fuse, world: ep.World):
    hit = world.raycast(transform.position, -transform.position)
    if hit is not None:
        hit.entity.get(Seen).tally(1)
        hit.entity.get(ep.RigidBody).apply_impulse(-hit.normal * 0.01 + world.gravity * world.time * 0)


def test_many_may_act_on_one_other_entity():
    world = weightless(threads=2)
    target = body(world, BALL, rigid={"mass": 1})
    target.add(Seen())
    world.spawn_many(ep.Transform((-5, 0, 0)), Fuse(), count=300)
    world.scheduler.add(shoot)
    world.step()
    assert target.get(Seen).count == 300
    assert target.velocity.linear == pytest.approx([3, 0, 0])


def test_a_system_that_is_removed_in_mid_step_stops_at_once():
    world = ep.World()
    floor(world)
    fuse = world.spawn(ep.Transform(), Fuse(100)).get(Fuse)

    def remove(world):
        if world.step_count == 4:
            world.scheduler.remove("split")

    world.scheduler.add(remove)
    world.scheduler.add(split)
    world.step(9)
    assert fuse.steps == 96


@ep.component
class Census:
    count: int = 0
    mass: float = 0.0
    has_favourite: bool = False
    favourite: ep.Entity | None = None
    door: ep.Entity | None = None
    progress: float = 0.0


@ep.system(writes=[Census])
def take_census(area: ep.Area, census: Census):
    census.count, census.mass = len(area.occupants), 0.0
    census.has_favourite = census.favourite in area.occupants
    for occupant in area.occupants:
        if occupant.rigid_body and not occupant.character:
            census.mass += occupant.rigid_body.mass
    census.progress = census.door.mover.progress
    if area.occupants:
        census.door.mover.open()


def test_occupants_and_the_shorthands_for_components():
    world = weightless()
    door = world.spawn(ep.Transform((0, 9, 0)), ep.Mover(ep.Binary(offset=(0, 1, 0), duration=3)))
    balls = [body(world, ep.Sphere(0.2), (-3 - k, 0, 0), linear=(6, 0, 0), rigid={"mass": 2**k}) for k in range(4)]
    zone = world.spawn(ep.Collider(ep.Box((2, 2, 2))), ep.Area(), Census(favourite=balls[1], door=door))
    world.scheduler.add(take_census)
    census, counts = zone.get(Census), set()
    for _ in range(90):
        inside, progress = zone.area.occupants, door.mover.progress
        world.step()
        assert (census.count, census.has_favourite, census.progress) == (len(inside), balls[1] in inside, progress)
        assert census.mass == sum(ball.rigid_body.mass for ball in inside)
        counts.add(census.count)
    assert counts == {0, 1, 2, 3}
    assert census.progress > 0.3
