"""What teams and characters cost in a step.

    python -m benchmarks.teams [--steps 120] [--rounds 5]

Each figure is the best of some rounds, in ms a step. The first table shows that the team stages grow with the teams
that move and not with the world around them. The second shows the whole step of worlds that hold nothing else.
"""

import argparse
import time

import numpy as np

import ecs_physics as ep

TEAM_STAGES = ("movers", "team_push", "team_rollback")
CUBE, LEAF = ep.Box((1, 1, 1)), ep.Box((0.2, 2, 2))


def level():
    world = ep.World()
    world.spawn(ep.Collider(ep.Plane()))
    return world


def places(count, spacing):
    side = int(np.ceil(np.sqrt(count)))
    return np.array([(index // side * spacing, 0, index % side * spacing) for index in range(count)], float)


def add_teams(world, count, moving=True):
    """Each is a door with a handle and a second leaf. It pushes a crate; every other crate stands against a wall."""
    motion = ep.Binary(offset=(6, 0, 0), duration=60, autostart=moving)
    for index, place in enumerate(places(count, 10) + np.array((0, 0, 0 if moving else 1000))):

        def at(*offset, place=place):
            return ep.Transform(place + offset)

        door = world.spawn(at(-0.1, 1.01, 0), ep.Collider(LEAF), ep.Mover(motion), data=moving and index % 2 == 1)
        world.spawn(at(-0.3, 1, 0), ep.Collider(ep.Sphere(0.1)), ep.Team(door))
        world.spawn(at(-0.1, 1.01, 3), ep.Collider(LEAF), ep.Mover(motion), ep.Team(master=door))
        world.spawn(at(0.5, 0.5, 0), ep.Collider(CUBE), ep.RigidBody())
        if index % 2:
            world.spawn(at(1.5, 1, 0), ep.Collider(ep.Box((1, 2, 4))))
    return world


def add_crates(world, count, awake):
    positions = places(count, 2) + np.array((-1000, 0.5, 0))
    world.spawn_many(ep.Transform(positions), ep.Collider(CUBE), ep.RigidBody(can_sleep=not awake))
    return world


def add_characters(world, count, obstacles):
    """With obstacles, each crosses a row of kerbs while it slides along a wall."""
    for lane in range(count):
        walk = ep.Character(walk_velocity=(1.5, 0, 0.3 * obstacles))
        world.spawn(ep.Transform((-lane % 7 * 0.4, 0.9, 3 * lane)), ep.Collider(ep.Capsule(0.3, 1.8)), walk)
        if obstacles:
            world.spawn(ep.Transform((50, 1, 3 * lane + 0.8)), ep.Collider(ep.Box((120, 2, 1))))
            kerbs = [(4 + 3 * kerb, 0.1, 3 * lane) for kerb in range(30)]
            world.spawn_many(ep.Transform(kerbs), ep.Collider(ep.Box((1.5, 0.2, 2))))
    return world


def measure(world, steps, rounds):
    """The whole step, the team stages, and the rollback stage alone."""
    world.step(60)
    results = []
    for _ in range(rounds):
        world.profile.reset()
        start = time.perf_counter()
        world.step(steps)
        whole, systems = time.perf_counter() - start, world.profile.systems
        stages = [systems[name].total if name in systems else 0.0 for name in TEAM_STAGES]
        results.append((whole, sum(stages), stages[-1]))
    for entity in world:
        if entity.data is not None:
            assert entity.mover.blocked == entity.data, "just the doors with a wall are blocked"
        if entity.character:
            assert entity.transform.position[0] > 1.2 * world.time, "every character keeps walking"
    return np.min(results, axis=0) / steps * 1e3


SCALING = {
    "20 teams": lambda: add_teams(level(), 20),
    "200 teams": lambda: add_teams(level(), 200),
    "2,000 teams": lambda: add_teams(level(), 2000),
    "20 teams, 2,000 idle teams": lambda: add_teams(add_teams(level(), 20), 2000, moving=False),
    "20 teams, 50,000 sleeping crates": lambda: add_crates(add_teams(level(), 20), 50_000, awake=False),
    "20 teams, 10,000 awake crates": lambda: add_crates(add_teams(level(), 20), 10_000, awake=True),
}
CHARACTERS = {
    "200 characters on a plane": lambda: add_characters(level(), 200, obstacles=False),
    "200 characters at walls and kerbs": lambda: add_characters(level(), 200, obstacles=True),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=120)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print(f"{'half of the moving teams are blocked':38}{'step':>8}{'teams':>8}{'rollback':>10}")
    for name, build in SCALING.items():
        print("{:38}{:8.3f}{:8.3f}{:10.4f}".format(name, *measure(build(), options.steps, options.rounds)), flush=True)
    print()
    for name, build in CHARACTERS.items():
        print(f"{name:38}{measure(build(), options.steps, options.rounds)[0]:8.3f}", flush=True)
