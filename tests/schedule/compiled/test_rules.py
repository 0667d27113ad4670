"""Contact rules."""

import copy

import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, G, body, fixed, floor, height, weightless

PUCK = ep.Box((1, 0.2, 1))


@ep.component
class Tweak:
    solid: bool = True
    friction: float = 1.0
    restitution: float = 0.0
    belt: ep.Vector = (0.0, 0.0, 0.0)
    breaks_at: float = 1e9
    hollow_part: int = -1


@ep.system
def tweak(contact: ep.PendingContact, own: Tweak):
    if not own.solid or abs(contact.speed) > own.breaks_at or contact.own_part == own.hollow_part:
        contact.enabled = False
    if contact.material == "mist" or (contact.other.get(Tweak) and contact.normal.y > 0.9 and contact.point.x > 50):
        contact.enabled = False
    if own.friction != 1:
        contact.friction *= own.friction
    if own.restitution:
        contact.restitution = own.restitution
    if own.belt.length:
        contact.surface_velocity -= own.belt


def ruled(world=None):
    world = world or ep.World()
    world.scheduler.add(tweak)
    return world


@pytest.mark.parametrize("speed", [2, 9, 11, 300])
@pytest.mark.parametrize("size", [0.1, 3])
def test_a_pane_gives_way_to_what_is_fast(speed, size):
    world = ruled(weightless())
    fixed(world, ep.Box((0.05, 2, 2))).add(Tweak(breaks_at=10))
    ball = body(world, ep.Sphere(size), (-size - 0.5, 0, 0), linear=(speed, 0, 0))
    world.step(60)
    assert ball.velocity.linear[0] == pytest.approx(speed if speed > 10 else 0, abs=1e-3)
    assert ball.transform.position[0] == pytest.approx(speed - size - 0.5 if speed > 10 else -size - 0.025, abs=0.01)
    assert len(world.events) == (speed < 10)


@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_change_is_made_once_in_each_step(count, restarts):
    """However often tables must grow, or a later system makes the step start over."""
    world = ruled()
    floor(world, size=2000).add(Tweak(friction=0.5))
    pucks = [body(world, PUCK, (0, 0.1, 2 * k), linear=(10, 0, 0)) for k in range(count)]
    if restarts:
        world.scheduler.add(lambda world: world.despawn(world.spawn(ep.RigidBody())), name="edit", before="solver")
    world.step(60)
    assert [puck.velocity.linear[0] for puck in pucks] == pytest.approx([10 - 0.3 * G] * count, rel=1e-3)
    world.scheduler.remove("tweak")
    world.step(30)
    assert pucks[0].velocity.linear[0] == pytest.approx(10 - 0.6 * G, rel=1e-3)


def test_restitution():
    world = ruled(weightless())
    floor(world)
    ball = body(world, BALL, (0, 1, 0), linear=(0, -10, 0))
    ball.add(Tweak(restitution=0.7))
    world.step(10)
    assert ball.velocity.linear[1] == pytest.approx(7, rel=1e-3)


@pytest.mark.parametrize("on_floor", [True, False])
def test_surface_velocity_from_either_side(on_floor):
    world = ruled()
    ground, puck = floor(world), body(world, PUCK, (0, 0.1, 0))
    (ground if on_floor else puck).add(Tweak(belt=(2, 0, 0)))
    world.step(60)
    assert puck.velocity.linear[0] == pytest.approx(2 if on_floor else -2, rel=1e-3)


def test_it_sees_parts_materials_and_the_other_entity():
    world = ruled()
    tiles = [ep.Child(CUBE, (20 * k, -0.5, 0), material="mist" if k == 2 else None) for k in range(4)]
    fixed(world, ep.Compound(tiles)).add(Tweak(hollow_part=1))
    balls = [body(world, BALL, (20 * k, 0.5, 0)) for k in range(4)]
    for ball in balls:
        ball.add(Tweak())
    world.step(60)
    assert [height(ball) > 0 for ball in balls] == [True, False, False, False]


def test_bodies_sleep_on_a_changed_contact_and_in_a_dropped_one():
    world = ruled()
    floor(world).add(Tweak(friction=0.5))
    fixed(world, CUBE, (0.3, 0.5, 0)).add(Tweak(solid=False))
    crate = body(world, CUBE, (0, 0.5, 0))
    world.step(60)
    assert crate.rigid_body.sleeping
    body(world, BALL, (-3, 0.5, 0), linear=(1, 0, 0), rigid={"mass": 0.01})
    world.step(400)
    assert crate.transform.position == pytest.approx((0, 0.5, 0), abs=0.005)


def test_copies_and_threads_give_the_same_bits():
    world = ruled()
    floor(world).add(Tweak(friction=0.2))
    for k in range(320):
        body(world, BALL, (k % 8, 0.5 + k // 64, k // 8 % 8), linear=(k % 3, 0, 0)).add(Tweak(breaks_at=1 + k % 5))
    world.step(20)
    twin = copy.deepcopy(world)
    twin.settings.threads = 2
    world.step(20), twin.step(20)
    assert twin.scheduler.stages == world.scheduler.stages
    assert (twin.bodies.positions == world.bodies.positions).all()


def test_a_value_out_of_range_stops_the_step_before_anything_moves():
    world = ruled()
    floor(world)
    crate = body(world, CUBE, (0, 0.5, 0), linear=(1, 0, 0))
    own = crate.add(Tweak(restitution=2))
    with pytest.raises(
        ValueError, match=r"(?s)'tweak' failed for Entity\(2\): a contact's restitution.*own.restitution"
    ):
        world.step()
    assert (world.step_count, crate.transform.position[0]) == (0, 0)
    own.restitution = 0
    world.step()
    assert crate.contacts


def test_it_can_be_called_from_python():
    contact = ep.PendingContact(ep.World().spawn())
    ep.system(ghostly)(contact, Tweak(solid=False))
    assert not contact.enabled


def test_it_can_change_nothing_else():
    @ep.system
    def shove(contact: ep.PendingContact, own: ep.RigidBody):
        own.apply_force((1, 0, 0))

    @ep.system
    def kill(contact: ep.PendingContact, world: ep.World):
        world.despawn(contact.other)

    for rule in (shove, kill):
        with pytest.raises(TypeError, match="nothing but its contact"):
            ep.World().scheduler.add(rule)
    with pytest.raises(ValueError, match="neither `writes` nor `awake`"):
        ep.system(writes=[Tweak])(ghostly)
    with pytest.raises(ValueError, match="between 'narrow_phase' and 'team_push'"):
        ep.World().scheduler.add(tweak, after="solver")


def ghostly(contact: ep.PendingContact, own: Tweak):
    contact.enabled = own.solid


@pytest.mark.parametrize("speed", [1, 4, 12])
def test_a_character_walks_through_a_wall_and_falls_through_a_floor(speed):
    world = ruled()
    ground = floor(world).add(Tweak())
    fixed(world, ep.Box((0.2, 4, 4)), (speed / 2, 2, 0)).add(Tweak(solid=False))
    walking = ep.Character(walk_velocity=(speed, 0, 0))
    hero = world.spawn(ep.Transform((-1, 0.9, 0)), ep.Collider(ep.Capsule(0.3, 1.8)), walking)
    world.step(120)
    assert hero.transform.position == pytest.approx((2 * speed - 1, 0.9, 0), abs=0.01)
    assert len(world.events) == 1
    ground.solid = False
    world.step(60)
    assert height(hero) == pytest.approx(0.9 - G / 2, abs=0.2)


def test_a_door_closes_through_what_a_rule_lets_in():
    world = ruled()
    floor(world)
    fixed(world, ep.Box((1, 4, 4)), (3, 2, 0))
    crate = body(world, CUBE, (2, 0.5, 0))
    motion = ep.Binary(offset=(2, 0, 0), duration=1)
    door = world.spawn(ep.Transform((0, 1, 0)), ep.Collider(ep.Box((0.2, 2, 2))), ep.Mover(motion), Tweak(solid=False))
    door.mover.open()
    world.step(70)
    assert (door.transform.position[0], crate.transform.position[0]) == pytest.approx((2, 2), abs=1e-3)


@pytest.mark.parametrize("drop", [0.3, 2, 5.05, 20, 29])
@pytest.mark.parametrize("solid", [False, True])
def test_a_falling_character_lands_or_passes_without_a_check(drop, solid):
    world = ruled()
    floor(world).add(Tweak(solid=solid))
    hero = world.spawn(ep.Transform((0, 0.9 + drop, 0)), ep.Collider(ep.Capsule(0.3, 1.8)), ep.Character())
    world.step(180)
    assert hero.character.grounded == solid
    assert hero.velocity.linear[1] == pytest.approx(0 if solid else -3 * G, abs=0.01)
    landings = [70 * (2 * G * drop) ** 0.5] * solid
    assert [event.impulse for event in world.events] == pytest.approx(landings, rel=0.05, abs=12)
