"""Turns what the user asked for into runs. A mistake that would spoil every run is refused before any starts."""

import contextlib
import hashlib
import inspect
import itertools
import json
import math
import pickle
import random
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

import ecs_physics
from ecs_physics.batch.paths import Steps, place_in, plain
from ecs_physics.batch.trials import Recipe, Variation
from ecs_physics.io.documents.errors import SceneError
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadTypeError, BadValueError, InputError, show

MOST_RUNS = 10**6
_SEED = checks.Integer(0, 2**53)
_BOUNDS = checks.Vector(-1e18, 1e18, 2)


def _listed(values: Any, *place: str) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise BadTypeError(f"must be a list of values, not {show(values)}", *place)
    if not 0 < len(listed := list(itertools.islice(values, MOST_RUNS + 1))) <= MOST_RUNS:
        raise BadValueError(f"must have from 1 to {MOST_RUNS:,} values", *place)
    return listed


def _by_path(given: Any, name: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping | None) or not all(isinstance(path, str) for path in given or ()):
        raise BadTypeError(f"must be a dict with paths as its keys, not {show(given)}", name)
    return given or {}


def _as_json(values: list[Any], path: str) -> list[Any]:
    def from_numpy(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return plain(value)
        raise TypeError(f"write it as in a scene file, not as a {type(value).__name__}")

    try:
        return list(json.loads(json.dumps(values, default=from_numpy, allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise BadValueError(f"a value is not JSON: {error}", path) from None


def list_variations(vary: Any, sample: Any, seeds: Any) -> list[Variation]:
    """Every combination of the values, with every seed. The seed counts fastest."""
    grid = {path: _as_json(_listed(values, path), path) for path, values in _by_path(vary, "vary").items()}
    ranges = {path: _BOUNDS.check(bounds, path) for path, bounds in _by_path(sample, "sample").items()}
    if both := sorted(grid.keys() & ranges.keys()):
        raise BadValueError("cannot be both varied and sampled", both[0])
    if seeds is not None and not isinstance(seeds, Iterable):
        seeds = range(checks.Integer(1, MOST_RUNS).check(seeds, "seeds"))
    seeds = [None] if seeds is None else [_SEED.check(seed, "seeds") for seed in _listed(seeds, "seeds")]
    if (count := len(seeds) * math.prod(map(len, grid.values()))) > MOST_RUNS:
        raise BadValueError(f"a batch may have at most {MOST_RUNS:,} runs, and this has {count:,}")
    # A draw depends on the seed and the path alone, so a seed means the same throughout the grid.
    drawn = {
        seed: {path: random.Random(f"{seed} {path}").uniform(*bounds) for path, bounds in ranges.items()}
        for seed in seeds
    }
    return [
        Variation(seed, dict(zip(grid, values, strict=True)) | drawn[seed])
        for *values, seed in itertools.product(*grid.values(), seeds)
    ]


def list_paths(measure: Any) -> list[str]:
    paths = [measure] if isinstance(measure, str) else measure
    if not isinstance(paths, list | tuple):
        raise BadTypeError(f"must be a list of paths or a function, not {show(measure)}", "measure")
    return [checks.TEXT.check(path, "measure", index) for index, path in enumerate(paths)]


def find_places(document: Mapping[str, Any], paths: Iterable[str]) -> dict[str, Steps]:
    places = {}
    for path in paths:
        try:
            places[path] = place_in(document, path)
        except InputError as error:
            raise error.inside(path) from None
    return places


def check_paths(recipe: Recipe, first: Variation) -> None:
    """A path that leads nowhere is an error. A value that the scene refuses spoils only its own runs."""
    for path, place in recipe.places.items():
        wholes = {
            other: first.parameters[other] for other, steps in recipe.places.items() if place[: len(steps)] == steps
        }
        try:
            recipe.load(wholes)
        except InputError as error:
            raise error.inside(path) from None
        except SceneError as error:
            if error.cause.startswith("unknown key"):
                raise BadValueError(error.cause, path) from None
    if recipe.measure and not callable(recipe.measure) and not recipe.prepare:
        with contextlib.suppress(SceneError):
            recipe.measured(recipe.load(first.parameters))


def pickled(recipe: Recipe) -> bytes:
    """Cloudpickle also carries lambdas, and the functions of a script or a notebook."""
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(recipe))
    except (pickle.PicklingError, TypeError) as error:
        raise BadTypeError(f"the scene, prepare and measure are copied to the workers, but: {error}") from None


def fingerprint(recipe: Recipe, pickled: bytes) -> bytes:
    """Covers all that the runs share, so that results are never resumed into a batch that would give others.

    A pickle names an importable function without its code, and a scene names its models without their geometry.
    """
    digest = hashlib.sha256(pickled + ecs_physics.__version__.encode() + recipe.load({}).state_hash().encode())
    for function in filter(callable, (recipe.prepare, recipe.measure)):
        with contextlib.suppress(OSError, TypeError):
            digest.update(inspect.getsource(getattr(function, "func", function)).encode())
    return digest.digest()


def key_of(shared: bytes, variation: Variation) -> str:
    return hashlib.sha256(shared + json.dumps([variation.seed, variation.parameters]).encode()).hexdigest()[:32]
