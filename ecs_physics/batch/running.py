"""`run_batch`: plan the runs, skip those that a journal has, do the rest, and write the table."""

import contextlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

from ecs_physics.batch import executors, planning
from ecs_physics.batch.tables import Output
from ecs_physics.batch.trials import Measure, Prepare, Recipe
from ecs_physics.ecs.user_tables import user_classes
from ecs_physics.io.scene.components import with_descriptions
from ecs_physics.io.scene.source import Source, opened
from ecs_physics.kernel.files import FilePath
from ecs_physics.kernel.host import usable_cores
from ecs_physics.kernel.processes import has_interpreter
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadTypeError, BadValueError, Maybe, show
from ecs_physics.world import load_scene

DEFAULT_STEPS = 600
_JITTER = 0.001


def run_batch(
    scene: Source,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    sample: Mapping[str, Sequence[float]] | None = None,
    seeds: int | Iterable[int] | None = None,
    jitter: float | None = None,
    steps: int | None = None,
    seconds: float | None = None,
    prepare: Prepare | None = None,
    measure: Measure = (),
    components: Iterable[type] = (),
    out: FilePath | None = None,
    executor: Executor | str | None = None,
    workers: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> list[dict[str, Any]]:
    """Run a scene once for each combination of values and each seed. Returns a row for each run, in order.

    `vary` gives the values for each path, such as `"crate.rigid_body.mass"`, in the scene file's units. `seeds` is a
    count or a list. A seed draws a number from each (low, high) of `sample`, and moves each dynamic body by up to
    `jitter` metres along each axis: by default 0.001 if the seeds have no other use. `prepare(world, seed)` is called
    before the run, which takes `steps` (600) or `seconds`. `measure` is a list of paths to read at the end, or a
    function from the world to a dict. A run that fails gives a row with an `error`. `components` are classes of your
    own that the scene uses without describing them.

    `out` is a `.csv` or `.jsonl` file; with it, the same call resumes an interrupted batch. `executor` is any from
    `concurrent.futures` or a Dask scheduler's address; without one, `workers` local processes are started, by default
    one for each core. `progress(done, total)` is called at the start and after each run.
    """
    _check_options(steps, seconds, prepare, progress, executor, workers)
    seeds = 1 if seeds is None and (sample or jitter) else seeds
    variations = planning.list_variations(vary, sample, seeds)
    output = None if out is None else Output(out)
    if jitter is None:
        jitter = 0.0 if seeds is None or sample or prepare else _JITTER
    classes = user_classes(components)
    load_scene(scene, components=classes)
    with opened(scene) as document:
        file = None if isinstance(scene, Mapping) else os.path.abspath(scene)
    document = with_descriptions(document, classes)  # so that the workers need no classes
    recipe = Recipe(
        document,
        file,
        planning.find_places(document, variations[0].parameters),
        checks.Integer(0, 2**53).check(DEFAULT_STEPS if steps is None else steps, "steps"),
        Maybe(checks.Number(0, 1e15)).check(seconds, "seconds"),
        checks.AMOUNT.check(jitter, "jitter"),
        prepare,
        measure if callable(measure) else planning.list_paths(measure),
    )
    planning.check_paths(recipe, variations[0])
    pickled = planning.pickled(recipe)
    keys = []
    kept = {}
    if output:
        shared = planning.fingerprint(recipe, pickled)
        keys = [planning.key_of(shared, variation) for variation in variations]
        kept = output.resume()
    results = {index: kept[key] for index, key in enumerate(keys) if key in kept}
    waiting = deque((index, variation) for index, variation in enumerate(variations) if index not in results)
    report = progress or (lambda done, total: None)
    report(len(results), len(variations))
    if waiting:
        with contextlib.closing(_start(executor, workers, pickled, waiting)) as coming:
            for index, result in coming:
                results[index] = result
                if output and result["error"] is None:  # the cause of a failure may be gone by the next try
                    output.note(keys[index], result)
                report(len(results), len(variations))
    rows = [{"run": index, **vars(variation), **results[index]} for index, variation in enumerate(variations)]
    if output:
        output.finish(rows)
    return rows


def _check_options(steps: Any, seconds: Any, prepare: Any, progress: Any, executor: Any, workers: Any) -> None:
    if steps is not None and seconds is not None:
        raise BadValueError("give steps or seconds, not both")
    for name, function in (("prepare", prepare), ("progress", progress)):
        if function is not None and not callable(function):
            raise BadTypeError(f"must be a function, not {show(function)}", name)
    if not isinstance(executor, Executor | str | None) or executor == "":
        hint = "; use its get_executor()" if hasattr(executor, "get_executor") else ""
        raise BadTypeError(f"must be an Executor or a Dask scheduler's address, not {show(executor)}{hint}", "executor")
    if Maybe(checks.Integer(1, 1024)).check(workers, "workers") and executor is not None:
        raise BadValueError("counts local processes, so it cannot go with an executor or a cluster", "workers")


def _start(
    executor: Executor | str | None, workers: int | None, recipe: bytes, waiting: executors.Waiting
) -> executors.Results:
    if executor is None and not has_interpreter():
        return executors.in_this_process(recipe, waiting)
    if executor is None:
        return executors.on_processes(int(workers or usable_cores()), recipe, waiting)
    if isinstance(executor, str):
        return executors.on_cluster(executor, recipe, waiting)
    return executors.on_executor(executor, recipe, waiting)
