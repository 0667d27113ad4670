"""A small game to freeze. It prints what it did, as JSON."""

import importlib.util
import json
import math
import sys
from pathlib import Path

import rules

import ecs_physics as ep

ASSETS = Path(__file__).parent / "assets"


class OutOfFuelError(Exception):
    pass


@ep.system(writes=[rules.Rocket])
def burn(rocket: rules.Rocket, body: ep.RigidBody, dt: float):
    if rocket.fuel < 0:
        raise OutOfFuelError("the tank is dry")
    rocket.fuel -= dt
    body.apply_force((math.sin(rocket.fuel), 5 * body.mass, 0))


def wind(strength):
    @ep.system
    def blow(body: ep.RigidBody):
        body.apply_force((strength, 0, 0))

    return blow


@ep.bake
def new_world():
    world = ep.load_scene(ASSETS / "level.json")
    for system in (burn, rules.slide, wind(2.0)):
        world.scheduler.add(system)
    return world


def failure_of(action):
    try:
        action()
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def main():
    world = new_world()
    hull = ep.Model(ASSETS / "wedge.obj", kind="hull", scale=float(sys.argv[1]))
    ship = world.spawn(ep.Transform((0, 3, 0)), ep.RigidBody(), ep.Collider(hull), rules.Rocket())
    world.step(60)
    report = {"hash": world.state_hash(), "fuel": ship.get(rules.Rocket).fuel, "stages": str(world.scheduler)}
    ship.get(rules.Rocket).fuel = -1
    report["dry"] = failure_of(world.step).partition(" for ")[0]
    if getattr(sys, "frozen", False):
        report["batch"] = [row["state_hash"] for row in ep.run_batch("bounce", steps=5, seeds=2)]
        report["carried"] = [name for name in ("numba", "assimp_py", "coacd") if importlib.util.find_spec(name)]
        report["system"] = failure_of(lambda: ep.World().scheduler.add(wind(3.0)))
        report["model"] = failure_of(lambda: ep.load_scene(sys.argv[2]))
    print(json.dumps(report))


if __name__ == "__main__":
    main()
