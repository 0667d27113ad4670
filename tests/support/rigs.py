"""A door whose face starts at x = 0 and moves along x, towards a wall."""

import ecs_physics as ep
from tests.support.building import CUBE, body, fixed, floor


def mover(world, shape, position, motion, name=None, rotation=(0, 0, 0, 1), **fields):
    return world.spawn(ep.Transform(position, rotation), ep.Collider(shape), ep.Mover(motion, **fields), name=name)


def slide(offset=(5, 0, 0), speed=1, **fields):
    return ep.Binary(offset=offset, duration=max(map(abs, offset)) / speed, **{"autostart": True} | fields)


def door_and_wall(wall=3, speed=1, **fields):
    world = ep.World()
    floor(world)
    door = mover(world, ep.Box((0.2, 2, 2)), (-0.1, 1, 0), slide(speed=speed), "door", **fields)
    if wall:
        fixed(world, ep.Box((1, 4, 20)), (wall + 0.5, 2, 0), name="wall")
    return world, door


def crate_at(world, x, **rigid):
    return body(world, CUBE, (x, 0.5, 0), rigid=rigid)


def face(door):
    return door.transform.position[0] + 0.1


def team_events(world):
    return [event for event in world.events if not event.kind.startswith(("contact", "area"))]
