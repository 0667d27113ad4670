"""The ways in which a mover can move, and their baked form. Like shapes, they are immutable and compare by value.

A motion says how the pose changes with the mover's own clock, from wherever the mover is. Offsets and turns are in
the parent's space, or the world's without one; a turn is about the mover's own origin.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.kernel.layouts import Role
from ecs_physics.kernel.library import Arena, Baking, Library
from ecs_physics.kernel.maths import Vec3
from ecs_physics.kernel.tables import Row, Table
from ecs_physics.validation import checks
from ecs_physics.validation.checks import AMOUNT, FLAG, OFFSET, RATE, BadValueError, Rule, VectorLike
from ecs_physics.validation.values import ValidatedValue, ValueRule, pickled_by_position, rules_of

CONSTANT, BINARY, PATH, OSCILLATE, DRIVEN = range(5)
_DURATION = checks.Number(1e-6, 1e9)
_NONE = (0.0, 0.0, 0.0)
_SAMPLES = 128  # for each stretch of a path


@dataclass(frozen=True)
class Motion(ValidatedValue):
    """The base of all motions."""


@dataclass(frozen=True)
class Constant(Motion):
    """Goes on for ever at `linear` m/s and `angular` rad/s."""

    linear: Annotated[VectorLike, RATE] = _NONE
    angular: Annotated[VectorLike, RATE] = _NONE


@pickled_by_position("offset", "turn", "duration", "accel_time", "decel_time", "wait", "autostart", "loop")
@dataclass(frozen=True, kw_only=True)
class Binary(Motion):
    """A door or a lift. It opens by `offset` (metres) and `turn` (a rotation vector) in `duration` seconds.

    It speeds up for `accel_time` and slows down for `decel_time`, and closes by the same curve backwards. Once open
    it closes after `wait` seconds, or stays if that is `None`. With `loop` it also opens again, after the same wait.
    """

    offset: Annotated[VectorLike, OFFSET] = _NONE
    turn: Annotated[VectorLike, RATE] = _NONE
    duration: Annotated[float, _DURATION]
    accel_time: Annotated[float, AMOUNT] = 0.0
    decel_time: Annotated[float, AMOUNT] = 0.0
    wait: Annotated[float | None, checks.Maybe(AMOUNT)] = None
    autostart: Annotated[bool, FLAG] = False
    loop: Annotated[bool, FLAG] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.accel_time + self.decel_time > self.duration * (1 + 1e-9):
            cause = f"with accel_time it is more than the whole duration of {self.duration:g}"
            raise BadValueError(cause).inside("decel_time", subject="Binary")


class _Waypoints(Rule):
    schema = checks.list_schema(checks.POSITION.schema) | {"minItems": 2}

    def parse(self, value: Any) -> Any:
        points = checks.POSITION.parse(value)
        if not isinstance(points, np.ndarray) or not (points != points[:1]).any():
            raise BadValueError(f"a path needs at least 2 different points, not {checks.show(value)}")
        return tuple(map(tuple, points.tolist()))


class _Timing(Rule):
    schema = checks.list_schema(_DURATION.schema)

    def parse(self, value: Any) -> Any:
        listed = checks.check_list(value.tolist() if isinstance(value, np.ndarray) else value)
        return tuple(_DURATION.check(share, index) for index, share in enumerate(listed))


@dataclass(frozen=True, repr=False)
class Path(Motion):
    """Follows a smooth curve through `points` (metres) at even speed in `duration` seconds.

    The first point stands for where the mover starts. With `loop` the curve is closed and it goes round for ever;
    with `steer` it turns with the curve, like a train. With `timing`, a number for each stretch, it goes in straight
    lines and shares the duration out in those proportions; a point given twice is then a pause. With `wait` it goes
    back by itself after that many seconds at its end, like a door.
    """

    points: Annotated[Sequence[VectorLike] | NDArray[Any], _Waypoints()]
    duration: Annotated[float, _DURATION]
    loop: Annotated[bool, FLAG] = False
    steer: Annotated[bool, FLAG] = False
    autostart: Annotated[bool, FLAG] = True
    timing: Annotated[VectorLike | None, checks.Maybe(_Timing())] = None
    wait: Annotated[float | None, checks.Maybe(AMOUNT)] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        stretches = len(self.points) - 1 + self.loop
        if self.timing is not None and len(self.timing) != stretches:
            cause = f"needs a number for each of the path's {stretches} stretches, but has {len(self.timing)}"
            raise BadValueError(cause).inside("timing", subject="Path")
        if self.loop and self.wait is not None:
            raise BadValueError("a loop has no end to wait at").inside("wait", subject="Path")

    def __repr__(self) -> str:
        """An unset `wait` is left out: stored hashes are made of this text, and the stored samples hold it."""
        names = [name for name in rules_of(Path) if name != "wait" or self.wait is not None]
        return f"Path({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


@pickled_by_position("offset", "turn", "period", "phase")
@dataclass(frozen=True, kw_only=True)
class Oscillate(Motion):
    """Swings by `offset` (metres) and `turn` (a rotation vector) times sin(2 pi t / `period` + `phase`)."""

    offset: Annotated[VectorLike, OFFSET] = _NONE
    turn: Annotated[VectorLike, RATE] = _NONE
    period: Annotated[float, _DURATION]
    phase: Annotated[float, RATE.number] = 0.0


@dataclass(frozen=True)
class Driven(Motion):
    """Goes in each step to the pose last given to `Mover.move_to`."""


MOTION = ValueRule("a motion", Constant, Binary, Path, Oscillate, Driven)


class MotionRow(Row):
    kind: int
    offset: Vec3  # m; for each unit of progress
    turn: Vec3
    duration: float  # s; or the period
    accel_time: float
    decel_time: float
    wait: float  # NaN to stay
    phase: float  # in periods
    autostart: bool
    loop: bool
    steer: bool
    straight: bool  # then its samples are in threes: a corner, the heading from it, and in x its share of the time
    first_sample: int
    stretches: int  # between its samples, of which there is one more beyond each end


class Motions(Row):
    rows: Annotated[Table[MotionRow], Role.BAKED]
    samples: Annotated[Table[Vec3], Role.BAKED]


def _continued(points: NDArray[np.float64], loop: bool) -> NDArray[np.float64]:
    """With a point before the first and one after the last. A loop's last point is its first."""
    ends = (points[-2], points[1]) if loop else (2 * points[0] - points[1], 2 * points[-1] - points[-2])
    return np.vstack([ends[0], points, ends[1]])


def _even_samples(path: Path) -> NDArray[np.float64]:
    """Points at equal distances along a Catmull-Rom curve whose knots are spaced by chord length."""
    points = np.array([*path.points, *path.points[: path.loop]]) - path.points[0]
    points = _continued(points[np.r_[True, np.diff(points, axis=0).any(axis=1)]], path.loop)
    chords = np.sqrt(np.square(np.diff(points, axis=0)).sum(axis=1, keepdims=True))
    slopes, spans = (points[2:] - points[:-2]) / (chords[1:] + chords[:-1]), chords[1:-1]
    t = np.linspace(0, 1, 8 * _SAMPLES + 1)[1:, None, None]
    starts, ends = points[1:-2], points[2:-1]
    curve = (
        starts + (ends - starts) * t * t * (3 - 2 * t) + spans * t * (1 - t) * (slopes[:-1] * (1 - t) - slopes[1:] * t)
    )
    curve = np.vstack([points[1], curve.swapaxes(0, 1).reshape(-1, 3)])
    along = np.r_[0, np.sqrt(np.square(np.diff(curve, axis=0)).sum(axis=1)).cumsum()]
    even = np.linspace(0, along[-1], _SAMPLES * len(spans) + 1)
    return _continued(np.column_stack([np.interp(even, along, axis) for axis in curve.T]), path.loop)


def _corner_samples(path: Path) -> NDArray[np.float64]:
    points = np.array([*path.points, *path.points[: path.loop]]) - path.points[0]
    chords, times = np.diff(points, axis=0), np.r_[0, np.cumsum(np.asarray(path.timing))]
    moving = np.flatnonzero(chords.any(axis=1))
    headings = chords[moving[np.maximum(np.searchsorted(moving, np.arange(len(points)), "right") - 1, 0)]]
    return np.stack([points, headings, np.outer(times / times[-1], (1, 0, 0))], axis=1).reshape(-1, 3)


class MotionLibrary(Library[Motion]):
    def __init__(self, tables: Motions) -> None:
        super().__init__(tables.rows)
        self.tables = tables
        self._samples = Arena(tables.samples)

    def _bake(self, motion: Motion, baking: Baking) -> NDArray[Any]:
        record, fields = np.zeros(1, self.tables.rows.data.dtype), vars(motion)
        row = MotionRow(record.view(np.uint8).data, 0)
        row.kind, row.autostart = list(MOTION.types.values()).index(type(motion)), True
        row.offset = Vec3(*_either(fields, "offset", "linear", _NONE))
        row.turn = Vec3(*_either(fields, "turn", "angular", _NONE))
        row.duration, row.phase = _either(fields, "duration", "period", 1.0), fields.get("phase", 0.0) / math.tau
        row.wait = math.nan if fields.get("wait") is None else fields["wait"]
        for name in fields.keys() & {"accel_time", "decel_time", "autostart", "loop", "steer"}:
            setattr(row, name, fields[name])
        if isinstance(motion, Path):
            row.straight = motion.timing is not None
            samples = _corner_samples(motion) if row.straight else _even_samples(motion)
            row.first_sample = baking.store(self._samples, samples)
            row.stretches = len(samples) // 3 - 1 if row.straight else len(samples) - 3
        return record


def _either(fields: Mapping[str, Any], first: str, second: str, default: Any) -> Any:
    return fields.get(first, fields.get(second, default))
