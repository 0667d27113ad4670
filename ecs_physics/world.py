"""The world: entities, settings and the passing of time."""

import contextlib
import math
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from time import perf_counter_ns
from typing import Any, Self

from numpy.typing import ArrayLike, DTypeLike

from ecs_physics.components.collider import ALL, parse_layers
from ecs_physics.dynamics.forces import hold_forces, release_forces
from ecs_physics.ecs.arrays import EntityArray, default_row
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.hashing import hash_state
from ecs_physics.ecs.registry import with_hook
from ecs_physics.ecs.settings import Settings
from ecs_physics.ecs.state import WAKE
from ecs_physics.ecs.store import Store
from ecs_physics.ecs.time_groups import TimeGroups
from ecs_physics.ecs.user_tables import CarriedClasses
from ecs_physics.io.scene.reader import SceneReader
from ecs_physics.io.scene.source import Source, opened
from ecs_physics.io.scene.writer import write_scene
from ecs_physics.io.snapshot import Snapshots
from ecs_physics.kernel.files import FilePath
from ecs_physics.population import Population
from ecs_physics.queries.bodies import Bodies
from ecs_physics.queries.clip import Clip
from ecs_physics.queries.events import Event, EventLog
from ecs_physics.queries.explosions import BlastHit, Explosions
from ecs_physics.queries.requests import Ignore, Mask
from ecs_physics.schedule.profiler import Profile
from ecs_physics.schedule.runner import Runner
from ecs_physics.schedule.scheduler import Scheduler
from ecs_physics.schedule.timeline import SCHEDULER
from ecs_physics.systems.edits import derive
from ecs_physics.systems.pipeline import pipeline
from ecs_physics.systems.reshaping import editing as reshaping
from ecs_physics.validation import checks
from ecs_physics.validation.checks import VectorLike

_STEPS = checks.Integer(0, 2**53)
_SECONDS = checks.Number(0, 1e18)
_ROUNDING = 1e-6  # of a step; so that frames of exactly dt never step twice or not at all


class World(Population):
    """A simulation. Besides `layers`, `time_groups` and `components`, it takes any field of `Settings` as a keyword.

    `components` are classes of your own, for scenes and snapshots to use. A world also learns each that it meets.
    """

    __slots__ = (
        "__weakref__",
        "_bodies",
        "_busy",
        "_closed",
        "_events",
        "_explosions",
        "_profile",
        "_runner",
        "_scheduler",
        "_settings",
        "_snapshots",
        "_time_groups",
    )
    _clip: Clip

    def __init__(
        self,
        *,
        layers: Sequence[str] | Mapping[str, int] = (),
        time_groups: Mapping[str, float] | None = None,
        components: Iterable[type] = (),
        **settings: Any,
    ) -> None:
        store = self._store = Store(derive)
        state, store.reshaping = store.state, reshaping
        store.layers = parse_layers(layers)
        store.user_tables.meet(components)
        self._settings = Settings(state.settings, lambda names: _settings_changed(store, names))
        state.clock.origin_dt = self._settings.dt
        self._settings._update(settings)
        self._time_groups = TimeGroups(store)
        self._time_groups._update({} if time_groups is None else time_groups)
        self._bodies, self._profile = Bodies(store), Profile(state)
        self._runner = Runner(store, self._profile, pipeline)
        self._scheduler = Scheduler(store, self._profile, self._runner)
        super().__init__(Clip(store))
        self._events = EventLog(store)
        self._explosions: Explosions | None = None
        self._snapshots: Snapshots | None = None
        self._busy, self._closed = threading.Lock(), False
        store.world = weakref.ref(self)
        for name in ("settings", "bodies", "clip", "scheduler", "profile", "arrays", "time_groups"):
            facet = getattr(self, name)
            facet._world, facet._attribute = store.world, name
        weakref.finalize(self, state.workers.dismiss)

    @property
    def settings(self) -> Settings:
        """Gravity, the time step and the solver's settings. All are live."""
        return self._settings

    @property
    def bodies(self) -> Bodies:
        """All poses and velocities as arrays."""
        return self._bodies

    @property
    def clip(self) -> Clip:
        """Queries with shapes, and deferred queries."""
        return self._clip

    @property
    def scheduler(self) -> Scheduler:
        """The stages of a step, and the place to add your own."""
        return self._scheduler

    @property
    def profile(self) -> Profile:
        """Where the time has gone."""
        return self._profile

    @property
    def layers(self) -> dict[str, int]:
        """The bit number of each named layer."""
        return dict(self._store.layers)

    @property
    def arrays(self) -> Mapping[str, EntityArray]:
        """Your own arrays by name, from `register_array`."""
        return self._store.arrays

    @property
    def time_groups(self) -> TimeGroups:
        """The scale of time for each named group of movers and characters."""
        return self._time_groups

    @property
    def predicting(self) -> bool:
        """Set it on a network client that only mirrors a server: teams move and stop as ever, but send no events."""
        return self._store.state.clock.predicting

    @predicting.setter
    def predicting(self, value: bool) -> None:
        self._store.state.clock.predicting = checks.FLAG.check(value, "predicting")

    @property
    def step_count(self) -> int:
        """How many fixed steps it has taken."""
        return self._store.step_count

    @property
    def time(self) -> float:
        """Simulated seconds."""
        return self._store.time

    @property
    def alpha(self) -> float:
        """How far `advance` has got from the last step towards the next, from 0 to 1. After `step` it is 1."""
        return self._store.alpha

    @property
    def events(self) -> list[Event]:
        """All that happened in the last call of `step` or `advance`, in order."""
        return self._events.read()

    def spawn_scene(self, source: Source, *, position: VectorLike = (0.0, 0.0, 0.0), prefix: str = "") -> list[Entity]:
        """Add a scene's entities, moved by `position` (metres), with `prefix` before their names and new ids."""
        offset = checks.POSITION.check(position, "position")
        prefix = prefix if prefix == "" else checks.NAME.check(prefix, "prefix")
        with opened(source) as document:
            ids = SceneReader(document, self._store).spawn_into(offset, prefix)
        return [self._store.entity(identity) for identity in ids]

    def register_array(
        self, name: str, dtype: DTypeLike = float, shape: int | Sequence[int] = (), default: ArrayLike = 0
    ) -> EntityArray:
        """Give every entity, now and later, a row of `shape` that starts at `default`. Systems can ask for it by name.

        Snapshots, saved scenes and the state hash cover it. Registering it again returns the same array.
        """
        return self._store.arrays._register(name, default_row(name, dtype, shape, default))

    def explode(
        self,
        position: VectorLike,
        radius: float,
        impulse: float,
        *,
        falloff: str = "linear",
        max_speed: float = math.inf,
        cover: Mask = ALL,
        mask: Mask = ALL,
        ignore: Ignore = None,
        static: bool = False,
        relatives: bool = False,
    ) -> list[BlastHit]:
        """Push all that is within `radius` metres and not behind `cover`. Returns what it hit, nearest first.

        `impulse` (N s) is what a fully exposed body gets at the centre; a negative one pulls. `falloff` is `"linear"`,
        `"quadratic"` or `"none"`. No body gains more than `max_speed` m/s. The filter is that of queries.
        """
        self._explosions = self._explosions or Explosions(self._clip._searcher)
        chosen = self._clip._filter(mask, ignore, False, static, relatives)
        return self._explosions.explode(chosen, position, radius, impulse, falloff, max_speed, cover)

    def step(self, steps: int = 1) -> None:
        """Take fixed steps of `settings.dt` seconds."""
        if type(steps) is not int or not 0 <= steps <= _STEPS.high:
            steps = _STEPS.check(steps, "steps")
        self._run(steps, None)

    def advance(self, seconds: float) -> int:
        """Let a frame's `seconds` pass: take the fixed steps that are due, and keep the rest. Returns how many."""
        return self._run(0, _SECONDS.check(seconds, "seconds"))

    def _claim(self, verb: str) -> contextlib.AbstractContextManager[bool]:
        """A lock for `with`, which Ctrl-C cannot leave held."""
        if self._busy.locked():
            raise RuntimeError(f"this world is in the middle of a step: a system or another thread cannot {verb} it")
        return self._busy

    def _run(self, steps: int, seconds: float | None) -> int:
        if self._closed:
            raise checks.BadValueError("this world is closed, so it cannot be stepped")
        store, state, runner = self._store, self._store.state, self._runner
        with self._claim("step"):
            try:
                self._profile._timeline.last = perf_counter_ns()
                steps = self._begin_call(steps, seconds)
                store.stepping = True
                if steps:
                    runner.take_steps(self, steps)
            finally:
                store.stepping = False
                if state.forced.count:
                    runner.interrupts.hold()
                    release_forces(state.forces, state.forced)
                    self._profile._note(SCHEDULER)
                runner.interrupts.release()
        return steps

    def _begin_call(self, steps: int, seconds: float | None) -> int:
        """Work out how many steps are due, and share the forces out among them."""
        store, state = self._store, self._store.state
        dt, left = state.settings.dt, 0.0
        if seconds is None:
            seconds, store.alpha = steps * dt, 1.0
        else:
            seconds = min(seconds, max(self._settings.max_frame_time, dt)) * self._settings.time_scale
            steps = int((state.clock.unstepped + seconds) / dt + _ROUNDING)
            left = state.clock.unstepped = state.clock.unstepped + seconds - steps * dt
            store.alpha = max(0.0, left / dt)
        if state.workers.wanted > 1:
            state.workers.follow_cores()
        if state.forced.count:
            self._runner.interrupts.hold()
            hold_forces(
                state.forces, state.forced, seconds, steps * dt, min(left, seconds) if left > _ROUNDING * dt else 0.0
            )
        state.events.count = 0
        self._events.clear()
        if steps:
            store.departed = store.departing
            store.departing = {}
            self._bodies._moved_since = store.step_count
        return steps

    def state_hash(self) -> str:
        """A digest of the time and of every entity's id, components, sleep and arrays. Reading never moves it."""
        return hash_state(self._store)

    def save_scene(self, path: FilePath) -> None:
        """Write the world as a scene file, whole or not at all."""
        write_scene(self._store, self._settings, path)

    def snapshot(self, *, data: bool = True) -> bytes:
        """All of the world's state. After `restore`, the future is the same to the bit.

        Unless `data` is False it holds each entity's `data`, which may be of plain values, arrays and entities.
        """
        with self._claim("snapshot"):
            return self._snapshotter().take(checks.FLAG.check(data, "data"))

    def restore(self, snapshot: bytes) -> None:
        """Become what `snapshot` holds. Handles stay true, and those of entities that it has alive come back to life.

        Your systems, `predicting` and `settings.threads` stay as they are. Damaged bytes change nothing.
        """
        predicting = self.predicting
        self._restore(snapshot, self._settings.threads)
        self.predicting = predicting
        _call_all(self._store.after_restore)

    @classmethod
    def from_snapshot(cls, snapshot: bytes, *, components: Iterable[type] = ()) -> Self:
        """A new world that is what `snapshot` holds. `components` are classes of your own for it to use."""
        world = cls()
        world._store.user_tables.meet(components)
        world._restore(snapshot)
        return world

    def _restore(self, snapshot: bytes, threads: int | None = None) -> None:
        with self._claim("restore"):
            ready = self._snapshotter().read(snapshot, threads)
            try:
                self._runner.interrupts.hold()
                ready.commit()
                for cls in with_hook("_restored"):
                    cls._restored(self._store)
                self._events.clear()
                self._bodies._moved_since = -1
                self._store.state.workers.limit(1 if self._closed else self._settings.threads)
            finally:
                self._runner.interrupts.release()

    def _snapshotter(self) -> Snapshots:
        _call_all(self._store.before_snapshot)
        self._snapshots = self._snapshots or Snapshots(self._store, self._settings)
        return self._snapshots

    def close(self) -> None:
        """Stop its worker threads now, and not when it is collected. It can still be read, but no longer stepped."""
        with self._claim("close"):
            self._closed = True
            self._store.state.workers.limit(1)
            self._store.state.workers.dismiss()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """The data and the systems come second, as they may hold this world or its entities."""
        snapshot = self.snapshot(data=False)
        rest = {"data": self._store.data, "systems": self._scheduler._systems(), "own": getattr(self, "__dict__", {})}
        classes = CarriedClasses(cls for _, cls in sorted(self._store.user_tables.by_key.items()) if not cls._stands_in)
        return restore_world, (type(self), snapshot, *[classes] * bool(classes)), rest

    def __setstate__(self, rest: dict[str, Any]) -> None:
        self._store.data = dict(rest["data"])
        for arguments in rest["systems"]:
            self._scheduler.add(**arguments)
        getattr(self, "__dict__", {}).update(rest["own"])  # a subclass's

    def __repr__(self) -> str:
        return f"<World of {len(self)} entities at {self.time:g} s>"


def restore_world(cls: type[World], snapshot: bytes, components: Iterable[type] = ()) -> World:
    """Stored pickles name this function."""
    world = cls.__new__(cls)
    World.__init__(world, components=components)
    world._restore(snapshot)
    return world


def _call_all(hooks: Mapping[int, Callable[[], None]]) -> None:
    for hook in list(hooks.values()):
        hook()


def _settings_changed(store: Store, names: set[str]) -> None:
    state = store.state
    store.disturbed = True
    if "dt" in names:
        store.change_dt()
        state.bodies.data["unpredicted"] = True
    if "threads" in names:
        state.workers.dismiss()
        state.workers.limit(state.settings.threads)
    if "gravity" in names or "sleep" in names:
        store.touch(store.body_slots, WAKE)
        store.rebuilt = True


def load_scene(source: Source, *, components: Iterable[type] = (), **settings: Any) -> World:
    """A new world from a scene: a path, a dict, or the name of a bundled scene.

    `components` are classes of your own for it to use. Other keywords override its settings.
    """
    world = World(components=components)
    with opened(source) as document:
        SceneReader(document, world._store).load_world(world.settings, world._runner.run_outside_step)
    world.settings._update(settings)
    return world
