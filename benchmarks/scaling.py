"""Whether costs grow with the job: the time at one size and at ten times that. A ratio near 10 is linear.

python -m benchmarks.scaling [case ...]

A case takes a size, sets the job up, and returns the work to be timed.
"""

import itertools
import sys
import tempfile
import time
from pathlib import Path

import esper
import numpy as np

import ecs_physics as ep

BALL = ep.Sphere(0.4)


def each(action, items):
    return lambda: [action(item) for item in items]


def loose(count):
    world = ep.World()
    return world, [world[identity] for identity in world.spawn_many(ep.Team(), count=count)]


def bind(pair):
    pair[1].team.parent = pair[0]


def unbind(entity):
    entity.team.parent = None


def wide(count):
    world = ep.World()
    parent = world.spawn(ep.Transform())
    return world, [parent, *(world[identity] for identity in world.spawn_many(ep.Team(parent), count=count))]


def deep(count):
    world = ep.load_scene({"entities": [{"team": {"parent": k or None}, "id": k + 1} for k in range(count)]})
    return world, list(world)


def wide_scene(count):
    children = {"team": {"parent": "ship"}, "repeat": {"count": [count, 1, 1], "spacing": [1, 1, 1]}}
    return lambda: ep.load_scene({"entities": [{"name": "ship", "transform": {}}, children]})


def deep_scene(count):
    """Children come before their parents."""
    entities = [{"id": k, "team": {"parent": k + 1 if k < count else None}} for k in range(1, count + 1)]
    return lambda: ep.load_scene({"entities": entities})


def wide_spawn_many(count):
    return lambda: wide(count)


def wide_spawn(count):
    world, (parent,) = loose(1)
    return each(lambda _: world.spawn(ep.Team(parent)), range(count))


def wide_bind(count):
    parent, *children = loose(count)[1]
    return each(bind, [(parent, child) for child in children])


def wide_join(count):
    world, (master,) = loose(1)
    return each(lambda _: world.spawn(ep.Team(master=master)), range(count))


def wide_unbind(count):
    return each(unbind, wide(count)[1])


def wide_despawn(count):
    world, members = wide(count)
    return each(world.despawn, members[::-1])


def wide_despawn_parent(count):
    world, members = wide(count)
    return lambda: world.despawn(members[0])


def deep_bind(count):
    return each(bind, list(itertools.pairwise(loose(count)[1])))


def deep_bind_upward(count):
    """Each bind gives all that are bound so far a new master."""
    return each(bind, list(itertools.pairwise(loose(count)[1]))[::-1])


def deep_despawn(count):
    world, members = deep(count)
    return each(world.despawn, members[::-1])


def deep_despawn_downward(count):
    """Each despawn gives all the rest a new master."""
    world, members = deep(count)
    return each(world.despawn, members)


def team_save(count):
    world, _ = deep(count)

    def save():
        with tempfile.TemporaryDirectory() as folder:
            world.save_scene(Path(folder) / "team.json")

    return save


def joints_on_one_body(count):
    world = ep.World()
    hub = world.spawn(ep.RigidBody())

    def tie_and_despawn():
        for _ in range(count):
            world.spawn(ep.Joint("ball", hub))
        world.despawn(hub)

    return tie_and_despawn


def events_in_a_system(count):
    world, k = ep.World(), np.arange(200)
    world.spawn(ep.Collider(ep.Plane()))
    world.spawn_many(ep.Transform(np.c_[2 * k, 1 + k / 100, 0 * k]), ep.RigidBody(), ep.Collider(BALL, restitution=1))
    world.scheduler.add(lambda world: len(world.events), after="events")
    world.step()
    return lambda: world.step(count)


def esper_use_at_once(count):
    esper.clear_database()
    esper.remove_processor(ep.PhysicsProcessor)
    esper.add_processor(ep.PhysicsProcessor())

    def throw(_):
        esper.create_entity(body := ep.RigidBody())
        body.apply_impulse((1, 0, 0))

    return each(throw, range(count))


def slab(count):
    """As near to a square as so many cubes come."""
    side = round(count**0.5)
    return ep.Compound([ep.Child(ep.Box((1, 1, 1)), (k // side, 0, k % side)) for k in range(count)])


def on_a_slab(count):
    world = ep.World(sleep=False)
    world.spawn(ep.Collider(slab(count)))
    return world


def compound_load(count):
    return lambda: on_a_slab(count)


def compound_on_compound(count):
    """Each step finds all the contacts anew."""
    world = on_a_slab(count)
    top = world.spawn(ep.Transform((0.3, 1, 0.3)), ep.RigidBody(), ep.Collider(slab(count))).transform
    world.step()

    def nudge(k):
        top.position = (0.35 + 0.05 * k, 1, 0.3)
        world.step()

    return each(nudge, range(5))


def rays_into_compound(count):
    """The same rays for any size, so the ratio should be near 1. So for the next two."""
    world = on_a_slab(count)
    origins = np.random.default_rng(0).uniform((0, 5, 0), (count**0.5 - 1, 6, count**0.5 - 1), (100_000, 3))
    world.raycast_many(origins[:1], (0, -1, 0))
    return lambda: world.raycast_many(origins, (0, -1, 0))


def cart_on_compound(count):
    world = on_a_slab(count)
    cart = ep.Compound([ep.Child(BALL, (x, 0, z)) for x in (0, 1) for z in (0, 1)])
    world.spawn(ep.Transform((0, 0.9, 0)), ep.Velocity((1, 0, 0)), ep.RigidBody(), ep.Collider(cart, friction=0))
    world.step()
    return lambda: world.step(500)


def spawns_beside_compound(count):
    world = on_a_slab(count)
    return each(lambda k: world.despawn(world.spawn(ep.Collider(ep.Sphere(1 + k / 1000)))), range(500))


def assign_height_fields(count):
    ground = ep.World().spawn(ep.Collider(BALL)).collider
    return each(lambda k: setattr(ground, "shape", ep.Heightfield(np.full((17, 17), k))), range(count))


CASES = {
    wide_scene: 1000,
    deep_scene: 1000,
    wide_spawn_many: 1000,
    wide_spawn: 1000,
    wide_bind: 1000,
    wide_join: 1000,
    wide_unbind: 1000,
    wide_despawn: 1000,
    wide_despawn_parent: 1000,
    deep_bind: 1000,
    deep_bind_upward: 1000,
    deep_despawn: 1000,
    deep_despawn_downward: 1000,
    team_save: 1000,
    joints_on_one_body: 500,
    events_in_a_system: 300,
    esper_use_at_once: 500,
    compound_load: 400,
    compound_on_compound: 400,
    rays_into_compound: 400,
    cart_on_compound: 400,
    spawns_beside_compound: 400,
    assign_height_fields: 100,
}


def seconds(case, size):
    work = case(size)
    start = time.process_time()
    work()
    return time.process_time() - start


if __name__ == "__main__":
    ep.warmup()
    by_name = {case.__name__: case for case in CASES}
    print(f"{'case':24}{'size':>7}{'s':>9}{'s at 10x':>10}{'ratio':>7}")
    for name in sys.argv[1:] or by_name:
        case, size = by_name[name], CASES[by_name[name]]
        seconds(case, 10)  # for the imports
        small, large = seconds(case, size), seconds(case, 10 * size)
        print(f"{name:24}{size:7,}{small:9.3f}{large:10.3f}{large / small:7.1f}", flush=True)
