"""The order of stages, and users' own systems."""

import functools

import numba
import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, G, body, floor, height, weightless

STAGES = ep.World().scheduler.stages
PLACES = pytest.mark.parametrize("after", [None, *STAGES])


def thrust(forces, masses):
    for row in range(len(masses)):
        forces[row, 0] += 6 * masses[row]


def steer(linear_velocities, dt):
    for row in range(len(linear_velocities)):
        linear_velocities[row, 0] += 6 * dt


SYSTEMS = {"thrust": thrust, "steer": steer, "numba_thrust": numba.njit(thrust), "numba_steer": numba.njit(steer)}


def stack():
    world = ep.World()
    floor(world)
    return world, [body(world, CUBE, (0, 0.5 + level, 0)) for level in range(3)]


def test_the_names_and_order_of_the_stages():
    named = "edits setup broad_phase narrow_phase islands solver team_rollback refit events sleep".split()  # noqa: SIM905
    assert [stage for stage in STAGES if stage in named] == named


def test_systems_at_one_place_run_in_the_order_in_which_they_were_added():
    world, ran = ep.World(), []
    places = {
        "a": {},
        "b": {},
        "c": {"before": "solver"},
        "d": {"before": "solver"},
        "e": {"after": "solver"},
        "f": {"after": "e"},
        "g": {"after": "solver"},
        "h": {"after": STAGES[-1]},
    }
    for name, place in places.items():
        world.scheduler.add(functools.partial(lambda name: ran.append(name), name), name=name, **place)
    world.step(2)
    assert "".join(ran) == "abcdefgh" * 2
    assert "c d solver e f g" in " ".join(world.scheduler.stages)
    for name in places:
        world.scheduler.remove(name)
    assert world.scheduler.stages == STAGES


@PLACES
@pytest.mark.parametrize("name", SYSTEMS)
def test_a_system_accelerates_a_body_from_any_place(name, after):
    world = weightless()
    ball = body(world, BALL)
    world.scheduler.add(SYSTEMS[name], after=after)
    world.step(30)
    late = "thrust" in name and after in STAGES[STAGES.index("solver") :]  # its force acts in the next step
    assert ball.velocity.linear == pytest.approx([(30 - late) / 10, 0, 0], abs=1e-5)


@PLACES
def test_a_system_that_changes_nothing_leaves_no_trace(after):
    def idle(positions, rotations, linear_velocities, angular_velocities, forces, torques, ids, masses, sleeping):
        pass

    plain, watched = ep.load_scene("shapes"), ep.load_scene("shapes")
    watched.scheduler.add(idle, after=after)
    plain.step(60), watched.step(60)
    assert watched.state_hash() == plain.state_hash()


@PLACES
def test_rerun_stages_apply_gravity_and_damping_once(after):
    plain, edited = ep.World(), ep.World()
    for world in (plain, edited):
        body(world, BALL, rigid={"linear_damping": 1}).rigid_body.apply_force((500, 0, 0))
    edited.scheduler.add(lambda world: setattr(world[1].collider, "friction", 0.6), after=after)
    plain.step(20), edited.step(20)
    assert edited.bodies.positions == pytest.approx(plain.bodies.positions, abs=1e-6)


@PLACES
@pytest.mark.parametrize("edit", ["despawn", "teleport", "remove_collider"])
def test_a_system_takes_the_bottom_from_a_stack(edit, after):
    def pull(world):
        if world.step_count != 5:
            return
        if edit == "despawn":
            world.despawn(bottom)
        elif edit == "teleport":
            bottom.transform.position = (9, 3, 0)
        else:
            bottom.remove(ep.Collider)

    world, (bottom, middle, top) = stack()
    world.scheduler.add(pull, after=after)
    world.step(150)
    assert [height(middle), height(top)] == pytest.approx([0.5, 1.5], abs=0.02)
    kinds = [event.kind for event in world.events if (event.a, event.b) == (bottom, middle)]
    assert kinds == ["contact_begin", "contact_end"]


@PLACES
def test_a_system_spawns_enough_to_grow_every_table(after):
    def rain(world):
        if world.step_count == 2:
            places = [(3 + 2 * (index % 20), 0.6, 2 * (index // 20)) for index in range(400)]
            world.spawn_many(ep.Transform(places), ep.RigidBody(), ep.Collider(CUBE))

    world, _ = stack()
    world.scheduler.add(rain, after=after)
    world.step(40)
    assert world.bodies.positions[4:, 1] == pytest.approx(np.full(400, 0.5), abs=0.01)


@PLACES
def test_a_system_despawns_whatever_just_touched(after):
    def consume(world):
        for contact in ground.contacts:
            if contact.other.alive:
                world.despawn(contact.other)

    world = ep.World()
    ground = floor(world)
    for x in range(4):
        body(world, BALL, (2 * x, 0.5 + x / 10, 0))
    world.scheduler.add(consume, after=after)
    world.step(30)
    assert list(world) == [ground]
    begun, ended = (
        sorted(each.b.id for each in world.events if each.kind == kind) for kind in ("contact_begin", "contact_end")
    )
    assert begun == ended


def test_a_system_may_write_arrays_and_spawn_and_despawn():
    def recycle(world, ids, positions):
        positions[:, 2] = ids
        world.despawn(ids[0])
        body(world, BALL, (50, 0, 0))

    world = weightless()
    body(world, BALL), body(world, BALL, (5, 0, 0))
    world.scheduler.add(recycle)
    world.step()
    assert world.bodies.positions.tolist() == [[5, 0, 2], [50, 0, 0]]


def test_a_force_from_a_handle_lasts_one_step_inside_a_system():
    world = ep.World()
    ball = body(world, BALL, rigid={"mass": 2})
    world.scheduler.add(lambda: ball.rigid_body.apply_force((0, 2 * G, 0)))
    world.step(20)
    assert height(ball) == pytest.approx(0, abs=1e-5)


def test_only_the_rows_that_a_system_changes_wake():
    def kick(torques):
        torques[1, 1] = 1

    world = weightless()
    body(world, BALL), body(world, BALL, (5, 0, 0))
    world.step(60)
    world.scheduler.add(kick)
    world.step()
    assert world.bodies.sleeping.tolist() == [True, False]


@PLACES
@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_exception_leaves_the_world_between_two_steps(error, after):
    def fail(world):
        if world.step_count == 3:
            raise error

    (world, _), (plain, _) = stack(), stack()
    world.scheduler.add(fail, after=after)
    with pytest.raises(error):
        world.step(10)
    assert world.step_count == 3 + (after in STAGES[STAGES.index("solver") :])
    world.scheduler.remove("fail")
    world.step(10 - world.step_count), plain.step(10)
    assert world.bodies.positions == pytest.approx(plain.bodies.positions, abs=1e-6)


def test_bad_values_from_a_system_are_refused_whole():
    def spoil(positions, linear_velocities):
        positions += 1
        linear_velocities[2, 1] = 1e300

    world, _ = stack()
    world.scheduler.add(spoil)
    before = world.state_hash()
    with pytest.raises(ValueError, match=r"'spoil'.*linear_velocities\[2\]\[1\]"):
        world.step()
    assert world.state_hash() == before


def test_an_array_that_is_only_read_cannot_be_written():
    world, _ = stack()
    world.scheduler.add(steer, reads=["linear_velocities"])
    with pytest.raises(ValueError, match="read-only"):
        world.step()


def test_declared_arrays_come_in_order_whatever_the_parameters_are_called():
    def system(weights, pushes, seconds):
        pushes[:, 0] = weights / seconds

    world = weightless()
    ball = body(world, BALL)
    world.scheduler.add(system, reads=["masses"], writes=["forces"])
    world.step()
    assert ball.velocity.linear[0] == pytest.approx(1)


def test_parameters_are_matched_by_name_around_the_systems_own():
    def system(ids, gain=2, dt=None, *, world):
        seen.append((len(ids), gain, dt, world))

    world, seen = ep.World(dt=0.5), []
    world.scheduler.add(system)
    world.scheduler.add(functools.partial(system, gain=3))
    world.step()
    assert seen == [(0, 2, 0.5, world), (0, 3, 0.5, world)]


def test_a_system_cannot_step_its_world():
    world = ep.World()
    world.scheduler.add(lambda world: world.step(), name="nested")
    with pytest.raises(RuntimeError, match="middle of a step"):
        world.step()
    world.scheduler.remove("nested")
    world.step()
    assert world.step_count == 1


def test_a_system_may_remove_itself():
    world, ran = ep.World(), []
    world.scheduler.add(lambda: ran.append(world.scheduler.remove("once")), name="once")
    world.step(3)
    assert len(ran) == 1


@pytest.mark.parametrize(
    ("system", "options", "error", "message"),
    [
        (steer, {"after": "solve"}, KeyError, "did you mean 'solver'"),
        (steer, {"name": "solver"}, ValueError, "is taken"),
        (steer, {"name": "compile"}, ValueError, "is taken"),
        (steer, {"after": "setup", "before": "solver"}, ValueError, "not both"),
        (steer, {"writes": ["masses"]}, ValueError, r"writes\[0\]"),
        (steer, {"reads": ["positions"]}, ValueError, r"must take \(positions, dt\)"),
        (lambda position: None, {}, ValueError, "did you mean 'positions'"),
        (lambda: (yield), {}, TypeError, "must not yield"),
        (3, {}, TypeError, "callable"),
    ],
)
def test_a_bad_system_is_refused_when_it_is_added(system, options, error, message):
    world = ep.World()
    with pytest.raises(error, match=message):
        world.scheduler.add(system, **options)
    assert world.scheduler.stages == STAGES


def test_the_engines_own_stages_stay():
    world = ep.World()
    with pytest.raises(ValueError, match="engine's own"):
        world.scheduler.remove("solver")
    assert world.scheduler.stages == STAGES
