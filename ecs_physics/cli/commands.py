"""One function for each command. Its docstring is the command's help."""

import contextlib
import json
import time
from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any

import ecs_physics
from ecs_physics import World, bundled_scenes, load_scene
from ecs_physics.cli.comparison import as_table, compare, read_profile
from ecs_physics.cli.progress import printable, with_progress
from ecs_physics.cli.recording import recording
from ecs_physics.io.scene.source import opened
from ecs_physics.kernel import cache
from ecs_physics.kernel.files import replacing
from ecs_physics.queries.events import count_events

_DEFAULT_STEPS = 600
_BODIES_SHOWN = 10
_ARRAYS = {
    "position": "positions",
    "rotation": "rotations",
    "linear_velocity": "linear_velocities",
    "angular_velocity": "angular_velocities",
    "sleeping": "sleeping",
}


def _load(options: Namespace) -> tuple[World, int]:
    world = load_scene(options.scene, **({"threads": options.threads} if options.threads else {}))
    if options.seconds is not None:
        return world, round(options.seconds / world.settings.dt)
    return world, _DEFAULT_STEPS if options.steps is None else options.steps


def _bodies(world: World) -> list[dict[str, Any]]:
    columns = {key: getattr(world.bodies, name).tolist() for key, name in _ARRAYS.items()}
    return [
        {"id": identity, "name": world._store.names.get(identity)}
        | {key: column[row] for key, column in columns.items()}
        for row, identity in enumerate(world.bodies.ids.tolist())
    ]


def run(options: Namespace) -> None:
    """simulate a scene and print where things end up"""
    world, steps = _load(options)
    _refuse_overwriting(options, {"the recording": options.record})
    events = Counter(count_events(world._store))
    with recording(world, options.record, steps + 1) as record:
        record()
        for _ in with_progress(steps):
            world.step()
            events.update(count_events(world._store))
            record()
    bodies = _bodies(world)
    if options.json:
        result = {"steps": steps, "time": world.time, "state_hash": world.state_hash(), "entities": bodies}
        print(json.dumps(result | {"events": events}))
        return
    rigid = [body for body, mass in zip(bodies, world.bodies.masses, strict=True) if mass]
    spent = world.profile._recurring_total()
    print(
        f"{printable(options.scene)}: {steps} steps to {world.time:.3f} s, {spent / max(steps, 1) * 1e3:.3f} ms a step"
    )
    print(f"{len(world)} entities, {len(rigid)} rigid bodies, {sum(body['sleeping'] for body in rigid)} asleep")
    print("events:", ", ".join(f"{count} {kind}" for kind, count in events.items()))
    print("state hash:", world.state_hash())
    for body in rigid[:_BODIES_SHOWN]:
        name, position = printable(body["name"] or f"#{body['id']}"), "".join(f"{x:z10.3f}" for x in body["position"])
        print(f"  {name:20}{position}{'  asleep' if body['sleeping'] else ''}")
    if len(rigid) > _BODIES_SHOWN:
        print(f"  and {len(rigid) - _BODIES_SHOWN} more; --json lists them all")


def profile(options: Namespace) -> None:
    """simulate a scene and print the time that each system took"""
    world, steps = _load(options)
    earlier = None if options.compare is None else read_profile(options.compare)
    _refuse_overwriting(options, {"the trace": options.trace, "the report": options.html})
    with contextlib.ExitStack() as files:  # opened first, so that a bad path fails before the run
        trace, report = (
            None if path is None else files.enter_context(replacing(path)) for path in (options.trace, options.html)
        )
        for _ in with_progress(steps):
            world.step()
        result = world.profile.to_dict()
        comparison = None if earlier is None else compare(earlier, result)
        if trace:
            json.dump(world.profile.to_trace(), trace)
        if report:
            report.write(world.profile._report(f"Profile of {Path(options.scene).name}", comparison))
    if options.json:
        print(json.dumps(result | ({"comparison": comparison} if comparison else {})))
    else:
        print(f"{world.profile}\n\n{as_table(comparison)}" if comparison else world.profile)


def _refuse_overwriting(options: Namespace, outputs: dict[str, str | None]) -> None:
    inputs = {"the scene itself": options.scene, "the earlier profile": getattr(options, "compare", None)}
    taken = {Path(path).resolve(): role for role, path in inputs.items() if path}
    for role, path in outputs.items():
        if path and (other := taken.setdefault(Path(path).resolve(), role)) != role:
            raise ValueError(f"{path} is {other}; give {role} another name")


def view(options: Namespace) -> None:
    """watch a scene in a browser, and poke it"""
    try:
        ecs_physics.view(options.scene, host=options.host, port=options.port, paused=options.paused)
    except ImportError as error:  # the extra is not installed
        raise ValueError(str(error)) from None


def check(options: Namespace) -> None:
    """validate a scene without simulating it"""
    entities = len(load_scene(options.scene))
    print(f"{printable(options.scene)}: ok, {entities} entities")


def schema(options: Namespace) -> None:
    """print the JSON Schema of scene files"""
    print(json.dumps(ecs_physics.scene_schema(), indent=2))


def scenes(options: Namespace) -> None:
    """list the bundled scenes"""
    for name, path in bundled_scenes().items():
        with opened(path) as document:
            print(f"{name:14}{document['description']}")


def warmup(options: Namespace) -> None:
    """compile every kernel now, so that no scene waits later"""
    began = time.monotonic()
    ecs_physics.warmup()
    print(
        f"all kernels are ready after {time.monotonic() - began:.1f} s; the cache is {printable(str(cache.folder()))}"
    )
