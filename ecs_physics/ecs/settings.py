"""The world's settings, which may change between any two steps."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, Self, TypeVar, overload

from ecs_physics.ecs.views import WorldView
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.maths import Y_AXIS, Quat, Vec3, rotate, unit
from ecs_physics.kernel.tables import Row
from ecs_physics.tuning import STIFFEST_SHARE, STIFFNESS_SHARE
from ecs_physics.validation import checks
from ecs_physics.validation.checks import AMOUNT, FLAG, Array, Integer, Number, Rule

T = TypeVar("T")
_POSITIVE = Number(1e-6, 1e6)


class SettingsRow(Row):
    """The settings that kernels read."""

    gravity: Vec3
    dt: float
    substeps: int
    iterations: int
    contact_frequency: float  # the one in effect
    contact_damping_ratio: float
    max_speed: float
    max_spin: float
    max_push_speed: float
    bounce_threshold: float
    sleep: bool
    sleep_speed: float
    sleep_time: float
    max_pairs: Long
    threads: int


@helper
def up_for(settings: SettingsRow, rotation: Quat) -> Vec3:
    """Against gravity; without any, a body's own Y axis."""
    return unit(-settings.gravity, rotate(rotation, Y_AXIS))


class Setting(Generic[T]):
    def __init__(self, rule: Rule, default: Any, doc: str) -> None:
        self.rule = rule
        self.default = default
        self.__doc__ = doc

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, settings: None, owner: type) -> Self: ...
    @overload
    def __get__(self, settings: "Settings", owner: type) -> T: ...
    def __get__(self, settings: "Settings | None", owner: type) -> Any:
        if settings is None:
            return self
        value = settings._values[self.name]
        if value is None:
            return getattr(settings._row, self.name)
        return checks.frozen(value) if isinstance(value, tuple) else value

    def __set__(self, settings: "Settings", value: Any) -> None:
        settings._update({self.name: value})


class Settings(WorldView):
    """`world.settings`. Assigning a field is an edit like any other."""

    __slots__ = ("_on_change", "_row", "_values")

    gravity = Setting[Array](checks.RATE, (0.0, -9.81, 0.0), "In m/s².")
    dt = Setting[float](Number(1e-6, 10), 1 / 60, "The length of a fixed step, in seconds.")
    substeps = Setting[int](Integer(1, 1024), 4, "Solver substeps in a step. More make contacts stiffer.")
    iterations = Setting[int](Integer(1, 1024), 1, "Solver sweeps in a substep.")
    contact_frequency = Setting[float](
        checks.Maybe(_POSITIVE),
        None,
        "Contact stiffness in Hz. Unset: an eighth of the substep rate; at most a quarter.",
    )
    contact_damping_ratio = Setting[float](AMOUNT, 10.0, "Higher values push overlapping bodies apart more slowly.")
    max_speed = Setting[float](_POSITIVE, 500.0, "The cap on a dynamic body's speed, in m/s.")
    max_spin = Setting[float](_POSITIVE, 500.0, "The cap on a dynamic body's spin, in rad/s.")
    max_push_speed = Setting[float](AMOUNT, 3.0, "The cap on the speed at which overlap is undone, in m/s.")
    bounce_threshold = Setting[float](AMOUNT, 1.0, "Slower impacts do not bounce, in m/s.")
    sleep = Setting[bool](FLAG, True, "Whether bodies at rest leave the simulation until disturbed.")
    sleep_speed = Setting[float](AMOUNT, 0.05, "A body whose surface is slower than this is at rest, in m/s.")
    sleep_time = Setting[float](_POSITIVE, 0.5, "How long touching bodies must all rest to sleep, in seconds.")
    threads = Setting[int](Integer(1, 1024), 1, "The most threads that a step may use. Results do not depend on it.")
    max_pairs = Setting[int](
        Integer(0, 2**29),
        0,
        "A step that needs more pairs of near bodies raises. 0 means a million, and 64 for each entity.",
    )
    time_scale = Setting[float](Number(0, 1000), 1.0, "Simulated seconds for each second given to `advance`; 0 pauses.")
    max_frame_time = Setting[float](
        _POSITIVE, 0.25, "The most seconds that one `advance` takes on; the rest is dropped."
    )

    def __init__(self, row: SettingsRow, on_change: Callable[[set[str]], None]) -> None:
        self._row, self._on_change = row, on_change
        self._values = {name: setting.default for name, setting in SETTINGS.items()}
        self._update({})

    def _update(self, given: Mapping[str, Any]) -> None:
        """Change all of these, or none."""
        try:
            checks.check_keys(given, SETTINGS)
            parsed = {name: SETTINGS[name].rule.check(value, name) for name, value in given.items()}
        except checks.InputError as error:
            raise error.inside("settings") from None
        changed = {name for name, value in parsed.items() if value != self._values[name]}
        self._values |= parsed
        rate = self.substeps / self.dt
        frequency = min(self._values["contact_frequency"] or STIFFNESS_SHARE * rate, STIFFEST_SHARE * rate)
        in_effect = self._values | {"gravity": Vec3(*self._values["gravity"]), "contact_frequency": frequency}
        for name in SettingsRow.__annotations__:
            setattr(self._row, name, in_effect[name])
        if changed:
            self._on_change(changed)

    def __repr__(self) -> str:
        return f"Settings({', '.join(f'{name}={value!r}' for name, value in self._values.items())})"


SETTINGS: dict[str, Setting[Any]] = {name: item for name, item in vars(Settings).items() if isinstance(item, Setting)}
