"""One rule for a system's edits, at every place: they act from the next move, as if they were made between steps."""

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import CUBE, G, floor
from tests.support.invariants import check_world

STAGES = ep.World().scheduler.stages
MOVE = STAGES.index("solver")
PERSON = ep.Capsule(0.3, 1.8)


def level():
    world = ep.World(time_groups={"doors": 1})
    floor(world)

    def thing(name, position, *more, shape=CUBE):
        return world.spawn(ep.Transform(position), ep.Collider(shape), *more, name=name)

    thing("door", (10, 0.5, 0), ep.Mover(ep.Binary(offset=(0, 3, 0), duration=1, autostart=True), time_group="doors"))
    thing("knob", (11, 0.5, 0), ep.Team(parent="door"), shape=ep.Sphere(0.1))
    thing("lift", (20, 0.5, 0), ep.Mover(ep.Driven()))
    thing("paddle", (25, 3, 0), ep.RigidBody(kinematic=True), ep.Velocity((1, 0, 0)))
    thing("crate", (5, 0.5, 0), ep.RigidBody(mass=10, can_sleep=False))
    thing("victim", (-5, 0.5, 0), ep.RigidBody())
    thing("press", (-5, 1.6, 0), ep.Mover(ep.Constant((0, -1, 0))), shape=ep.Box((2, 1, 2)))
    thing("hero", (0, 0.9, 5), ep.Character(walk_velocity=(1, 0, 0)), shape=PERSON)
    world.spawn(ep.Transform((0, 2.2, 5)), ep.Team(parent="hero"), name="hat")
    thing("bob", (1, 5, -5), ep.RigidBody())
    world.spawn(ep.Joint("hinge", "bob", anchor=(0, 5, -5), axis=(0, 0, 1)), name="hinge")
    return world


def assign(name, component, field, value):
    return lambda world: setattr(getattr(world[name], component), field, value)


EDITS = {
    "bind": lambda world: world["crate"].add(ep.Team(parent="door")),
    "bind upright": lambda world: world["crate"].add(ep.Team(parent="door", oriented=False)),
    "bind to a character": lambda world: world["crate"].add(ep.Team(parent="hero")),
    "unbind": assign("knob", "team", "parent", None),
    "unbind from a character": assign("hat", "team", "parent", None),
    "close": lambda world: world["door"].mover.close(),
    "teleport a mover": assign("door", "transform", "position", (10, 0.5, 9)),
    "teleport a part": assign("knob", "transform", "position", (12, 1, 0)),
    "teleport a character": assign("hero", "transform", "position", (0, 3, 9)),
    "teleport a body": assign("crate", "transform", "position", (5, 3, 0)),
    "set a clock": assign("door", "mover", "clock", 0.7),
    "change a motion": assign("door", "mover", "motion", ep.Constant((1, 0, 0))),
    "drive": lambda world: world["lift"].mover.move_to((20, 1, 0)),
    "steer": lambda world: world["paddle"].rigid_body.move_to((25, 4, 0)),
    "launch": assign("hero", "velocity", "linear", (0, 6, 0)),
    "jump": lambda world: world["hero"].character.jump(5),
    "turn back": assign("hero", "character", "walk_velocity", (-2, 0, 0)),
    "crouch": assign("hero", "character", "crouch", True),
    "kick": lambda world: world["crate"].rigid_body.apply_impulse((0, 50, 0)),
    "push": lambda world: world["crate"].rigid_body.apply_force((0, 3000, 0)),
    "freeze": assign("bob", "rigid_body", "kinematic", True),
    "motor": assign("hinge", "joint", "motor", ep.Motor(speed=2)),
    "cut": lambda world: world.despawn("hinge"),
    "despawn a blocker": lambda world: world.despawn("victim"),
    "despawn a blocked mover": lambda world: world.despawn("press"),
    "despawn a parent": lambda world: world.despawn("door"),
    "remove a mover": lambda world: world["door"].remove(ep.Mover),
    "add a mover": lambda world: world["crate"].add(ep.Mover(ep.Constant((0, 1, 0)))),
    "remove a character": lambda world: world["hero"].remove(ep.Character),
    "spawn a character": lambda world: world.spawn(
        ep.Transform((0, 0.9, -9)), ep.Collider(PERSON), ep.Character(walk_velocity=(2, 0, 0))
    ),
    "gravity": lambda world: setattr(world.settings, "gravity", (0, -3, 0)),
    "dt": lambda world: setattr(world.settings, "dt", 1 / 40),
    "time group": lambda world: world.time_groups.__setitem__("doors", 0.25),
}


def outcome(world):
    bodies = world.bodies
    return np.r_[world.time, np.c_[bodies.ids, bodies.positions, bodies.rotations, bodies.linear_velocities].ravel()]


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_from_any_place_acts_as_one_between_steps_does(edit):
    start = level()
    start.step(20)
    snapshot, wanted = start.snapshot(), {}
    for late in (0, 1):
        start.restore(snapshot)
        start.step(late)
        EDITS[edit](start)
        start.step()
        start.step(14 - late)
        wanted[late] = outcome(start)
    start.restore(snapshot)
    start.step(15)
    assert outcome(start).tolist() != wanted[0].tolist()
    for place, after in enumerate([None, *STAGES], -1):
        world = ep.World.from_snapshot(snapshot)
        world.scheduler.add(lambda world: world.step_count == 20 and EDITS[edit](world), after=after, name="edit")
        world.step(15)
        assert outcome(world) == pytest.approx(wanted[place >= MOVE], abs=1e-4), after
        assert all(event.b is not None for event in world.events if "blocked" in event.kind)
        check_world(world)


@pytest.mark.parametrize("after", STAGES[MOVE:])
def test_a_system_never_sees_half_a_move(after):
    world, seen = level(), []
    world.step(10)
    world.scheduler.add(
        lambda positions, linear_velocities: seen.append(np.c_[positions, linear_velocities]), after=after
    )
    world.step()
    assert seen[0].tolist() == np.c_[world.bodies.positions, world.bodies.linear_velocities].tolist()


@pytest.mark.parametrize("after", [None, *STAGES])
def test_an_idle_system_does_not_hasten_the_engines_own_edits(after):
    plain, watched = level(), level()
    watched.scheduler.add(lambda: None, after=after)
    for world in (plain, watched):
        world["hinge"].joint.break_force = 2000
    for _ in range(20):
        plain.step(), watched.step()
        assert plain.state_hash() == watched.state_hash()
    assert plain["hinge"].joint.broken


@pytest.mark.parametrize("after", [None, *STAGES])
def test_a_system_sees_and_keeps_a_characters_walk_and_jump(after):
    def breeze(linear_velocities):
        speeds.append(linear_velocities[1, 0])
        linear_velocities[1, 2] += 1e-6

    world, speeds = ep.World(), []
    floor(world)
    walker = ep.Character(walk_velocity=(2, 0, 0))
    hero = world.spawn(ep.Transform((0, 0.9, 0)), ep.Collider(ep.Capsule(0.3, 1.8)), walker)
    world.step(6)
    world.scheduler.add(breeze, after=after)
    walker.jump(4)
    world.step(24)
    assert speeds == pytest.approx([2] * 24)
    assert hero.transform.position == pytest.approx((1, 0.9 + 4 * 0.4 - G * 0.4**2 / 2, 0), abs=0.02)


def test_a_step_that_has_moved_keeps_its_length():
    def change(world):
        world.settings.dt = 0.3
        world.settings.dt = 0.1

    world, seen = ep.World(dt=0.02), []
    world.step(2)
    world.scheduler.add(change, after="solver")
    world.scheduler.add(lambda world, dt: seen.extend([world.time, dt]), after="sleep")
    world.step(2)
    assert [*seen, world.time] == pytest.approx([0.04, 0.02, 0.06, 0.1, 0.16])


@pytest.mark.parametrize("failures", [0, 1, 3])
def test_the_forces_of_a_step_that_is_not_taken_go_with_it(failures):
    def push(world, forces):
        forces[:, 0] = 60
        ball.rigid_body.apply_force((0, 60, 0))

    def fail():
        if len(caught) < failures and world.step_count:
            raise KeyError

    world, caught = ep.World(gravity=(0, 0, 0)), []
    ball = world.spawn(ep.RigidBody(mass=1))
    world.scheduler.add(push)
    world.scheduler.add(fail)
    world.scheduler.add(lambda: ball.rigid_body.apply_force((0, 0, 60)), after="solver")
    while world.step_count < 2:
        try:
            world.step()
        except KeyError as error:
            caught.append(error)
    assert ball.velocity.linear == pytest.approx((2, 2, 1))


def test_a_removed_system_stops_at_once_and_an_added_one_begins_with_the_next_step():
    def swap():
        world.scheduler.remove("swap")
        world.scheduler.remove("old")
        world.scheduler.add(lambda: ran.append(("new", world.step_count)), after="sleep")

    world, ran = ep.World(), []
    world.scheduler.add(swap)
    world.scheduler.add(lambda: ran.append(("old", world.step_count)), name="old", after="solver")
    world.step(2)
    assert ran == [("new", 1)]
