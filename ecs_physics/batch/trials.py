"""One run of a batch, as a worker does it."""

import pickle
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ecs_physics.batch.paths import Steps, plain, read_from, with_value
from ecs_physics.io.documents.errors import SceneError
from ecs_physics.io.scene.source import models_beside
from ecs_physics.queries.events import count_events
from ecs_physics.validation.checks import BadTypeError, InputError, show
from ecs_physics.world import World, load_scene

Measure = Sequence[str] | Callable[[World], Mapping[str, Any]]
Prepare = Callable[[World, int | None], object]


@dataclass(frozen=True)
class Variation:
    """What sets one run apart."""

    seed: int | None
    parameters: dict[str, Any]


@dataclass(frozen=True)
class Recipe:
    """What all runs share."""

    document: Mapping[str, Any]
    file: str | None
    places: dict[str, Steps]
    steps: int
    seconds: float | None
    jitter: float
    prepare: Prepare | None
    measure: Measure

    def load(self, parameters: Mapping[str, Any]) -> World:
        document = self.document
        for path in sorted(parameters, key=lambda path: len(self.places[path])):  # a whole before its items
            document = with_value(document, self.places[path], parameters[path])
        with models_beside(self.file):
            return load_scene(document)

    def measured(self, world: World) -> dict[str, Any]:
        if callable(self.measure):
            if not isinstance(values := self.measure(world), Mapping):
                raise BadTypeError(f"must return a dict of named values, not {show(values)}", "measure")
            return dict(plain(values))
        values = {}
        for path in self.measure:
            try:
                values[path] = read_from(world, path)
            except InputError as error:
                raise error.inside(path) from None
        return values


def compile_kernels(recipe: bytes, parameters: Mapping[str, Any]) -> None:
    """Done once before the runs, so that the workers find the kernels in the cache and do not all compile them."""
    try:
        pickle.loads(recipe).load(parameters)._runner.prepare_kernels()
    except (SceneError, InputError):  # that run's row will say so
        return


def simulate(recipe: bytes, variation: Variation) -> dict[str, Any]:
    """The results of a row. The recipe comes pickled, so that every run has its own copy, on any executor."""
    try:
        return _simulate(pickle.loads(recipe), variation)
    except (Exception, SystemExit) as error:
        return failure(error)


def failure(error: BaseException) -> dict[str, Any]:
    cause = str(error) if isinstance(error, SceneError | InputError) else f"{type(error).__name__}: {error}"
    return {"error": cause, "steps": None, "time": None, "state_hash": None, "events": {}, "measured": {}}


def _simulate(recipe: Recipe, variation: Variation) -> dict[str, Any]:
    world = recipe.load(variation.parameters)
    if recipe.jitter:
        positions, dynamic = world.bodies.positions.copy(), world.bodies.masses > 0
        shares = np.random.default_rng(variation.seed).random(positions.shape) * 2 - 1
        positions[dynamic] += shares[dynamic] * recipe.jitter
        world.bodies.positions = positions
    if recipe.prepare:
        recipe.prepare(world, variation.seed)
    steps = recipe.steps if recipe.seconds is None else round(recipe.seconds / world.settings.dt)
    events = Counter(dict.fromkeys(count_events(world._store), 0))
    for _ in range(steps):
        world.step()
        if world._store.state.events.count:
            events.update(count_events(world._store))
    ending = {"steps": steps, "time": world.time, "state_hash": world.state_hash(), "events": dict(events)}
    return {"error": None, **ending, "measured": recipe.measured(world)}
