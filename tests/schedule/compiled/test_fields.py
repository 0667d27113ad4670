"""Compiled systems read and write components. Most are checked against the same function, called from Python."""

import math
from typing import ClassVar

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import body, floor, weightless
from tests.support.invariants import check_world

BALL, CUBE = ep.Sphere(0.5), ep.Box((1, 1, 1))
UP = ep.Vector(0, 1, 0)
WEIGHTS = [0.5, 1.5, 2.5]


@ep.component
class Health:
    MOST: ClassVar[float] = 100.0
    points: float = 100.0
    knock: ep.Vector = (0.0, 0.0, 0.0)

    @property
    def share(self):
        return self.points / self.MOST

    @share.setter
    def share(self, share):
        self.points = share * Health.MOST

    def hurt(self, amount):
        self.points = self._floored(self.points - amount)

    @staticmethod
    def _floored(points):
        return max(points, 0.0)


@ep.component
class Everything:
    real: float = 0.0
    whole: int = 0
    flag: bool = False
    vector: ep.Vector = (0.0, 0.0, 0.0)
    turn: ep.Quaternion = (0.0, 0.0, 0.0, 1.0)
    friend: ep.Entity = None
    grid: np.ndarray = np.zeros((2, 3))
    counts: tuple[int, int, int] = (0, 0, 0)


@ep.component
class Tag:
    pass


@ep.system(writes=[ep.Velocity, Health])
def knock_back(velocity: ep.Velocity, health: Health, dt: float) -> None:
    health.points -= dt
    velocity.linear = (health.knock[0], velocity.linear[1], health.knock[2])


def crowd(count, **settings):
    world, rng = ep.World(**settings), np.random.default_rng(count)
    floor(world)
    for k in range(count):
        ball = body(world, BALL, (k % 20 * 1.1, 0.6 + k % 3, k // 20 * 1.1))
        if k % 4:
            ball.add(Health(knock=rng.uniform(-1, 1, 3)))
    return world


def by_hand(world, steps):
    for _ in range(steps):
        for entity in world.query(ep.Velocity, Health):
            knock_back(entity.velocity, entity.get(Health), world.settings.dt)
        world.step()


@pytest.mark.parametrize("count", [0, 1, 2, 85, 86, 87, 400])
@pytest.mark.parametrize("threads", [1, 3])
def test_it_does_to_the_bit_what_python_would(count, threads):
    compiled, plain = crowd(count, threads=threads), crowd(count)
    compiled.scheduler.add(knock_back)
    compiled.step(40)
    by_hand(plain, 40)
    assert compiled.state_hash() == plain.state_hash()
    assert compiled.query(Health)[Health].points.tolist() == plain.query(Health)[Health].points.tolist()
    check_world(compiled)


def test_the_step_never_comes_back_to_python_for_it(monkeypatch):
    world = crowd(100)
    world.scheduler.add(knock_back)
    world.step(100)
    monkeypatch.setattr(type(world._runner), "_attend", None)
    world.step(20)
    assert world.profile["knock_back"].calls >= 120
    assert world.scheduler.writes("knock_back") == ["health", "velocity"]


@ep.system(writes=[Everything])
def churn(own: Everything, transform: ep.Transform, entity: ep.Entity):
    own.real += WEIGHTS[own.whole % 3] * math.sqrt(own.whole)
    own.whole += 1
    own.flag = not own.flag
    own.vector = own.vector * 0.5 + transform.position
    own.grid[own.whole % 2][-1] += own.real
    own.counts = (own.counts[1], own.counts[2], own.whole)
    own.turn = (0.0, own.real, 0.0, 1.0)
    if own.friend is None:
        own.friend = entity


def test_every_type_of_field():
    world = weightless()
    entity = world.spawn(ep.Transform((1, 2, 4)), Everything())
    world.scheduler.add(churn)
    world.step(3)
    own, real = entity.get(Everything), 1.5 + 2.5 * math.sqrt(2)
    assert (own.real, own.whole, own.flag, own.friend) == (real, 3, True, entity)
    assert own.vector.tolist() == [1.75, 3.5, 7.0]
    assert own.grid.tolist() == [[0, 0, 1.5], [0, 0, real]]
    assert own.counts.tolist() == [1, 2, 3]
    assert own.turn == pytest.approx(np.array([0, real, 0, 1]) / math.hypot(real, 1))


@ep.system(writes=[Everything])
def maths(own: Everything):
    way = own.vector.normalised()
    turn = ep.Quaternion.about(UP, 0.3) * own.turn
    total = turn.rotate(way.cross(UP)) / 2 - 3 * -way + np.cross(way, (1, 0, 0)) + turn.inverse().rotate((1, 2, 3))
    x, y, z = total
    if (size := total.length) > 1:
        own.real = size + np.dot(way, UP) + np.linalg.norm(own.vector) + math.dist(way, UP) + np.clip(x, y, z)
    own.vector = ep.Vector(x, y=min(y, z), z=abs(z) ** 1.5) if own.flag else (1, 2, 3)


def test_vector_maths_is_that_of_numpy_and_scipy():
    from scipy.spatial.transform import Rotation

    world, rng = weightless(), np.random.default_rng(1)
    vectors, turns = rng.normal(size=(20, 3)), Rotation.random(20, rng=rng)
    ids = world.spawn_many(Everything(vector=vectors, turn=turns.as_quat(), flag=True))
    world.scheduler.add(maths)
    world.step()
    sizes, turn = np.linalg.norm(vectors, axis=1), Rotation.from_rotvec((0, 0.3, 0)) * turns
    way = vectors / sizes[:, None]
    total = turn.apply(np.cross(way, UP)) / 2 + 3 * way + np.cross(way, (1, 0, 0)) + turn.inv().apply((1, 2, 3))
    x, y, z = total.T
    size = np.linalg.norm(total, axis=1)
    real = size + way[:, 1] + sizes + np.linalg.norm(way - UP, axis=1) + np.clip(x, y, z)
    columns = world.select(ids)[Everything]
    assert columns.real == pytest.approx(np.where(size > 1, real, 0))
    assert columns.vector == pytest.approx(np.stack([x, np.minimum(y, z), abs(z) ** 1.5], axis=1))


@ep.system(writes=[Health], without=[Tag])
def fade(health: Health):
    health.hurt(amount=30)
    if health.share < 0.2:
        health.share = 0.5


def test_a_components_own_methods_properties_and_constants():
    world = weightless()
    health, spared = world.spawn(Health()).get(Health), world.spawn(Health(), Tag()).get(Health)
    world.scheduler.add(fade)
    seen = [world.step() or health.points for _ in range(4)]
    assert (seen, spared.points) == ([70, 40, 50, 20], 100)


def test_it_follows_who_matches():
    world = weightless()
    world.scheduler.add(fade)
    world.step()
    entities = [world.spawn(Health()) for _ in range(300)]
    world.despawn(entities.pop())
    entities[0].add(Tag())
    entities[1].enabled = False
    world.step()
    entities[0].remove(Tag)
    entities[1].enabled = True
    world.step()
    assert [each.get(Health).points for each in entities] == [70, 70] + [40] * 297


@ep.system(writes=[Health], awake=True)
def tire(health: Health, _body: ep.RigidBody):
    health.points -= 1


@pytest.mark.parametrize("sleepers", [1, 200])
def test_with_awake_it_leaves_sleepers_alone(sleepers):
    world = weightless()
    ids = world.spawn_many(ep.Transform([(2 * k, 9, 0) for k in range(sleepers)]), ep.RigidBody(), Health())
    mover = world.spawn(ep.Velocity((1, 0, 0)), ep.RigidBody(), Health())
    world.step(60)
    world.scheduler.add(tire)
    world.step(5)
    assert (mover.get(Health).points, {*world.select(ids)[Health].points}) == (95, {100})
    world[ids[-1]].velocity.linear = (0, 0, 1)
    world.step()
    assert world[ids[-1]].get(Health).points == 99


def test_a_write_wakes_only_if_it_changes_something():
    world = weightless()
    ball = body(world, BALL)
    health = ball.add(Health())
    world.scheduler.add(knock_back)
    world.step(60)
    assert ball.rigid_body.sleeping
    health.knock = (6, 0, 0)
    world.step(10)
    assert ball.transform.position[0] == pytest.approx(1)


@ep.system(writes=[ep.Transform])
def place(transform: ep.Transform, health: Health):
    transform.position = health.knock


@pytest.mark.parametrize("after", [None, *ep.World().scheduler.stages])
def test_a_teleport_at_any_place_is_indexed_and_takes_a_team_along(after):
    world = weightless()
    wall = world.spawn(ep.Collider(BALL), Health())
    child = world.spawn(ep.Transform((0, 3, 0)), ep.Collider(BALL), ep.Team(parent=wall))
    lone = world.spawn(ep.Collider(BALL), Health(knock=(0, 0, 50)))
    world.scheduler.add(place, after=after)
    world.step()
    wall.get(Health).knock = (10, 0, 0)
    world.step()
    assert child.transform.position.tolist() == [10, 3, 0]
    assert [world.raycast(at, (0, -1, 0)).entity for at in ((10, 9, 0), (10, 2, 0), (0, 9, 50))] == [child, wall, lone]
    check_world(world)


@ep.system(writes=[ep.RigidBody, ep.Collider])
def tune(rigid: ep.RigidBody, collider: ep.Collider, health: Health):
    rigid.mass = health.points
    rigid.gravity_scale = 0.5
    collider.friction = 0.25
    collider.layer = 4
    collider.shape, rigid.lock = CUBE, ("z",)


def test_fields_that_the_engine_derives_from():
    world = ep.World()
    ball = body(world, BALL)
    ball.add(Health(points=8))
    world.scheduler.add(tune)
    world.step(60)
    assert (ball.rigid_body.mass, ball.collider.friction, ball.collider.layer) == (8, 0.25, 4)
    assert (ball.collider.shape, ball.rigid_body.lock) == (CUBE, ("z",))
    assert ball.velocity.linear[1] == pytest.approx(-9.81 / 2, rel=1e-4)
    ball.rigid_body.apply_impulse((8, 0, 0))
    assert ball.velocity.linear[0] == pytest.approx(1)


@ep.system(writes=[ep.Character, Everything])
def walk(character: ep.Character, bounds: ep.ClipBounds, own: Everything):
    character.walk_velocity = (2.0, 0.0, 0.0)
    character.crouch = own.flag
    own.friend, own.real = character.ground, bounds.max.y - bounds.min.y
    if own.whole and character.grounded:
        character.jump(speed=own.whole)
        own.whole = 0


def test_a_character_walks_crouches_and_jumps():
    world = ep.World()
    ground = floor(world)
    hero = world.spawn(ep.Transform((0, 0.9, 0)), ep.Collider(ep.Capsule(0.3, 1.8)), ep.Character(), Everything())
    own = hero.get(Everything)
    world.scheduler.add(walk)
    world.step(30)
    assert (hero.transform.position[0], own.friend, own.real) == (pytest.approx(1), ground, pytest.approx(1.8, abs=0.1))
    own.flag = True
    world.step(2)
    assert hero.character.crouching
    assert own.real < 1.5
    own.whole = 5
    world.step(2)
    assert hero.velocity.linear[1] == pytest.approx(5 - 9.81 / 30, abs=0.2)


@ep.system(writes=[Everything])
def gauge(joint: ep.Joint, own: Everything):
    own.real, own.vector, own.friend = joint.angle, joint.force, joint.a


def test_it_reads_a_joint():
    world = ep.World()
    bob = body(world, BALL, (1, 0, 0))
    joint = world.spawn(ep.Joint("hinge", bob, anchor=(0, 0, 0), axis=(0, 0, 1)), Everything())
    world.scheduler.add(gauge, after="sleep")
    world.step(20)
    own = joint.get(Everything)
    assert abs(own.real) > 0.3
    assert (own.real, own.vector.tolist(), own.friend) == (joint.joint.angle, joint.joint.force.tolist(), bob)


@ep.system(writes=[Everything])
def pass_on(own: Everything):
    friend = own.friend
    if friend is not None:
        theirs = friend.get(Everything)
        own.whole = theirs.whole if theirs else -1
    else:
        own.whole = -2


@pytest.mark.parametrize("threads", [1, 2])
def test_every_call_sees_the_world_as_it_was_before_the_first(threads):
    world = weightless(threads=threads)
    ring = [world.spawn(Everything(whole=k)) for k in range(500)]
    for one, other in zip(ring, [ring[-1], *ring], strict=False):
        one.get(Everything).friend = other
    world.scheduler.add(pass_on)
    world.step(7)
    assert world.query(Everything)[Everything].whole.tolist() == np.roll(range(500), 7).tolist()
    world.despawn(ring[0])
    ring[2].remove(Everything)
    world.spawn(Everything(whole=77))  # which may take the slot
    world.step()
    assert [ring[k].get(Everything).whole for k in (1, 3)] == [-2, -1]


@ep.system(writes=[Everything])
def idioms(own: Everything, entity: ep.Entity):
    def double(number):
        return 2 * number

    own.vector = sum((UP, UP * 2), own.vector)
    for index, (weight, count) in enumerate(zip(WEIGHTS, own.counts)):  # noqa: B905
        own.real += index * weight * count
    own.whole = double(round(max(own.counts) / 2)) + int(sum(own.counts)) + divmod(7, 2)[1]
    own.flag = entity in (entity,) and own.friend != entity and not own.friend and 0 < own.real < 99
    while own.whole < 20:
        own.whole <<= 1
    if own.vector != (0, 3, 0) or 4 not in own.counts or 3 in own.counts:
        raise ValueError("no")


def test_plain_python_idioms():
    world = ep.World()
    own = world.spawn(Everything(counts=(1, 4, 2))).get(Everything)
    world.scheduler.add(idioms)
    world.step()
    assert (own.vector.tolist(), own.real, own.whole, own.flag) == ([0, 3, 0], 16, 24, True)
