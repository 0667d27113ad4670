"""Ctrl-C at any moment of a call leaves it done or not done, and the world usable."""

import inspect
import itertools
import signal
import sys

import esper
import pytest

import ecs_physics as ep
from tests.integrations.test_esper import _own_esper_world  # noqa: F401
from tests.support.building import BALL, CUBE, body, floor
from tests.support.invariants import check_world

_sizes = itertools.count(0.3, 1e-6)


def parts():
    return ep.Transform((0, 0.4, 3)), ep.RigidBody(), ep.Collider(new_shape())


def new_shape():
    return ep.Sphere(next(_sizes))


def esper_frame(world, _):
    processor = ep.PhysicsProcessor(world)
    esper.add_processor(processor)
    esper.process()
    esper.delete_entity(processor.esper_id("last"))
    esper.create_entity(*parts())
    return esper.process


@ep.component
class Fuse:
    seconds: float = 3.0


def spawn_again(world, _):
    def spawn():
        return world.spawn(ep.Transform((0, 0.5, 6)), ep.RigidBody(), ep.Collider(BALL), Fuse(), name="again", data=1)

    world.despawn(spawn())
    world.despawn(spawn())
    return spawn


def despawn_unstepped(world, _):
    first = spawn_again(world, _)()
    world.spawn(ep.Transform((6, 0.5, 0)), ep.Collider(BALL), Fuse(1.0))
    return lambda: world.despawn(first)


JOBS = {
    "spawn again": spawn_again,
    "despawn unstepped": despawn_unstepped,
    "spawn": lambda world, ball: lambda: world.spawn(*parts()),
    "despawn": lambda world, ball: lambda: world.despawn(ball),
    "add": lambda world, ball: lambda: ball.add(ep.Team(parent="last")),
    "remove": lambda world, ball: lambda: ball.remove(ep.RigidBody),
    "teleport": lambda world, ball: lambda: setattr(ball.transform, "position", (9.0, 0.5, 0.0)),
    "shape": lambda world, ball: lambda: setattr(ball.collider, "shape", new_shape()),
    "force": lambda world, ball: lambda: ball.rigid_body.apply_force((1.0, 0.0, 0.0)),
    "sweep": lambda world, ball: lambda: world.clip.translation(new_shape(), (0, 5, 0), (0, 0, 0)),
    "step": lambda world, ball: world.step,
    "esper": esper_frame,
}


def is_interrupted(work, moment):
    """At the start of that one of its Python calls, if it makes so many."""

    def trace(frame, *_):
        closable = frame.f_code.co_flags & inspect.CO_GENERATOR  # closing one swallows exceptions
        if not closable and next(calls) == moment:
            signal.raise_signal(signal.SIGINT)

    calls, before = itertools.count(), sys.gettrace()
    sys.settrace(trace)
    try:
        work()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False


@pytest.mark.slow
@pytest.mark.parametrize("job", JOBS)
def test_ctrl_c_at_every_moment(job, ctrl_c):
    world = ep.World()
    floor(world)
    body(world, BALL, (0, 0.5, 0))
    world.spawn(ep.Transform((3, 0.5, 0)), ep.RigidBody(), ep.Collider(CUBE), name="last")
    world.step(2)
    snapshot = world.snapshot()
    for moment in itertools.count(0, {"esper": 7, "add": 3}.get(job, 1)):
        esper.clear_database()
        esper.remove_processor(ep.PhysicsProcessor)
        world = ep.World.from_snapshot(snapshot)
        for _ in range(31):  # so that shapes are about to be freed
            world.clip.overlaps(new_shape(), (0, 0, 0))
        if not is_interrupted(JOBS[job](world, world[2]), moment):
            break
        esper.process()
        assert len(world) == len(list(world)) == len(world.bodies.ids)
        assert len(esper.get_component(ep.Collider)) == len(world) * (job == "esper")
        twin = ep.World.from_snapshot(world.snapshot())
        for each in (world, twin):
            each.spawn(ep.Collider(CUBE))
            each.step(2)
            check_world(each)
            for entity in list(each)[1:-1]:
                assert entity in each.clip.overlaps(new_shape(), entity.transform.position)
        assert world.state_hash() == twin.state_hash()
    assert moment > 3
