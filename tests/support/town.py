"""One world with some of everything, and a script of what happens in it."""

import numpy as np

import ecs_physics as ep
from tests.support.building import BALL, CUBE, SOLIDS, body, fixed, floor


def town(crowd=14, **settings):
    world, rng = ep.World(layers=["props"], time_groups={"slow": 0.5}, **settings), np.random.default_rng(3)
    floor(world, name="floor")
    fixed(world, ep.Heightfield(np.round(rng.uniform(0, 0.4, (9, 9)), 2)), (12, 0, 0))
    fixed(world, ep.Box((1, 4, 4)), (-8, 2, 0), name="wall")
    for level in range(3):
        body(world, CUBE, (0, 0.5 + level, -9))  # these fall asleep
    body(world, CUBE, (-6.5, 0.5, 0))
    motion = ep.Binary(offset=(-4, 0, 0), duration=2, wait=0.3, autostart=True, loop=True)
    door = world.spawn(
        ep.Transform((-3.5, 1.05, 0)),
        ep.Collider(ep.Box((0.3, 2, 2))),
        ep.Mover(motion, on_blocked="reverse"),
        name="door",
    )
    world.spawn(ep.Transform((-3.2, 1, 0)), ep.Collider(ep.Sphere(0.1)), ep.Team(parent=door), name="handle")
    path = ep.Path([(0, 0, 0), (3, 0, 1), (0, 0.5, 3)], 5, loop=True)
    world.spawn(ep.Transform((0, 0.2, 8)), ep.Collider(ep.Box((2, 0.2, 2))), ep.Mover(path, time_group="slow"))
    body(world, CUBE, (0, 0.85, 8))
    fixed(world, ep.Box((5, 2, 5)), (5, 1, -5), name="pool").add(ep.Area(fluid_density=1500))
    walker = ep.Character(walk_velocity=(1.5, 0, 0))
    world.spawn(
        ep.Transform((0, 0.95, -5)), ep.Collider(ep.Capsule(0.3, 1.8)), walker, name="walker", data={"lives": 3}
    )
    last = None
    for link in range(6):
        bead = body(world, ep.Sphere(0.2), (0.5 * link + 0.5, 6, 4))
        world.spawn(ep.Joint("hinge", bead, last, anchor=(0.5 * link, 6, 4), axis=(0, 0, 1)))
        last = bead
    world.spawn(
        ep.Joint("distance", body(world, BALL, (4, 5, 4)), anchor=(4, 5, 4), anchor_b=(6, 5, 4), break_force=9000)
    )
    shapes = list(SOLIDS.values())
    for index in range(crowd):
        place = (9 + 1.5 * (index % 5), 1.5 + 1.5 * (index // 25), 1.5 * (index // 5 % 5) - 3)
        body(world, shapes[index % 7], place, rng.uniform(-1, 1, 4), restitution=index % 3 / 4)
    world.register_array("heat", np.float32, default=20)
    return world


def play(world, until):
    """Step on, with edits that depend on the step alone. Returns a record of every event."""
    record = []
    while (step := world.step_count) < until:
        if step % 40 == 10:
            name = f"shot {step}"
            world.spawn(ep.Transform((5, 4, -5)), ep.RigidBody(), ep.Collider(ep.Sphere(0.2 + step / 2000)), name=name)
            world.arrays["heat"][name] = step
        if step % 40 == 9 and step > 80:
            world.despawn(f"shot {step - 79}")
        if step == 200:
            world["walker"].character.jump(4)
            world.settings.gravity = (0, -9, 0)
        world.step()
        record += [
            (each.step, each.kind.value, each.a.id, each.b and each.b.id, each.point.tolist(), each.impulse)
            for each in world.events
        ]
    return record
