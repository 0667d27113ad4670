"""The `Mover` component: a door, a lift or a train, whose pose follows its own clock unless something is in the way."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components import chains
from ecs_physics.components.transform import Transform
from ecs_physics.dynamics.body import TransformRow, pose_of, with_changes
from ecs_physics.dynamics.joint_parts import FRAME, Frame
from ecs_physics.dynamics.motions import BINARY, MOTION, OSCILLATE, PATH, Constant, Driven, Motion, MotionRow
from ecs_physics.dynamics.trajectories import after_change, change_between
from ecs_physics.ecs.component import MOVER, WAKE, ChoiceField, Component, EntityRow, Field, Host, Slots
from ecs_physics.ecs.time_groups import TimeGroupField
from ecs_physics.geometry.shapes.descriptions import to_json
from ecs_physics.geometry.shapes.library import to_pose
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import is_set, select
from ecs_physics.kernel.maths import Pose, Spatial, Vec3, attach, conjugate, relative
from ecs_physics.kernel.tables import Long, Row
from ecs_physics.kernel.values import flatten
from ecs_physics.validation import checks
from ecs_physics.validation.checks import FLAG, BadValueError, Maybe, Number, VectorLike

WAIT, REVERSE, CRUSH = range(3)


class MoverRow(Row):
    motion: int  # in the motion tables
    on_blocked: int
    clip: bool
    time_group: int
    clock: float  # s
    direction: float  # 1, 0 or -1; NaN until it first runs, when its motion decides
    waited: float  # s
    origin: Pose  # all zero, except between being given and being moved by it
    blocked: bool
    has_target: bool
    target: Pose  # of a driven mover; in its parent's space


class Plan(Row):
    """What a team member is to do in this step. Nothing of it happens if the team is blocked."""

    pose: Pose
    local: Pose
    clock: float
    direction: float
    waited: float
    driver: int  # the nearest mover among itself and its ancestors, or 0
    moves: bool
    reached: bool
    listed: bool  # this and the next two are the master's, for the team
    blocked_part: int
    blocker: int
    linkage: Long  # the last search through joints that reached it
    visit: Long  # this and the next are for a body that a team pushes: the search that last reached it,
    need: float  # m; and how far that has it go


class Shove(Row):
    """A body that must give way, in a team's search for what would block it."""

    slot: int
    part: int  # of the team, where the path began
    source: int  # the shove that caused it, or -1
    depth: int
    direction: Vec3
    need: float  # m
    friction: float  # with what pushes it
    travel: Spatial  # what it must do, given what it slides along


class Crushing(Row):
    part: int
    victim: int


@helper
def direction_of(mover: MoverRow, motion: MotionRow) -> float:
    return select(is_set(mover.direction), mover.direction, select(motion.autostart, 1.0, 0.0))


class _MotionField(Field[Motion]):
    def encode(self, host: Host, plain: Any) -> Any:
        return host.motions.add(plain)

    def decode(self, host: Host, stored: Any) -> Any:
        return host.motions.motions[stored]

    def to_json(self, plain: Any) -> Any:
        return {"type": type(plain).__name__.lower(), **to_json(plain)}

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        return np.array([hashlib.sha256(repr(host.motions.motions[row]).encode()).digest() for row in column], "S32")

    def write(self, handle: Component, stored: Any) -> None:
        super().write(handle, stored)
        row = handle._live_host().table(MoverRow)[handle._slot]
        row.clock = 0.0
        row.direction = np.nan
        row.waited = 0.0
        row.has_target = False


def _change_since_origin(host: Host, slot: int, clock: float) -> Pose:
    tables = host.motions.tables
    return change_between(tables, tables.rows[host.table(MoverRow)[slot].motion], 0.0, clock, host.settings.gravity)


def _between_spaces(host: Host, slot: int, pose: Pose, convert: Callable[[Pose, Pose], Pose]) -> Pose:
    """Between the world and a mover's parent. The rotation of one that is not `oriented` is the same in both."""
    member = host.table(chains.TeamRow)[slot]
    if not member.parent:
        return pose
    converted = convert(pose_of(host.table(TransformRow)[member.parent]), pose)
    return converted if member.oriented else Pose(converted.position, pose.rotation)


def _origin_of(host: Host, slot: int) -> Pose:
    change = _change_since_origin(host, slot, host.table(MoverRow)[slot].clock)
    now = _between_spaces(host, slot, pose_of(host.table(TransformRow)[slot]), relative)
    return after_change(now, Pose(-change.position, conjugate(change.rotation)))


def _pose_at(host: Host, slot: int, origin: Pose, clock: float) -> list[float]:
    return flatten(_between_spaces(host, slot, after_change(origin, _change_since_origin(host, slot, clock)), attach))


def _place(host: Host, slot: int, pose: list[float]) -> None:
    """A difference that is only rounding is left, so that saving and loading keeps every bit."""
    now = flatten(pose_of(host.table(TransformRow)[slot]))
    if not np.allclose(pose[:3], now[:3], 1e-14, 1e-9) or abs(np.dot(pose[3:], now[3:])) < 1 - 1e-14:
        Transform._assign(host, slot, Transform.position, pose[:3])
        Transform._assign(host, slot, Transform.rotation, pose[3:])


class _Origin(Field[Frame | None]):
    """Not kept: it follows from the pose and the clock, so that it stays true through teleports and binding."""

    def encode(self, host: Host, plain: Any) -> Any:
        return 0.0 if plain is None else [*plain.position, *plain.rotation]

    def decode(self, host: Host, stored: Any) -> Any:
        return None

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        return column[:0]

    def read(self, handle: Component) -> Any:
        origin = flatten(_origin_of(handle._live_host(), handle._slot))
        return Frame(origin[:3], origin[3:]) if max(map(abs, origin)) <= checks.FARTHEST else None


class _Clock(Field[float]):
    def write(self, handle: Component, stored: Any) -> None:
        host, slot = handle._live_host(), handle._slot
        pose = _pose_at(host, slot, _origin_of(host, slot), stored)
        _refuse_far(pose[:3])
        super().write(handle, stored)
        _place(host, slot, pose)


def _refuse_far(position: Any) -> None:
    if np.abs(position).max() > checks.FARTHEST:
        raise BadValueError(f"would put the mover more than {checks.FARTHEST:g} m away", "clock")


class Mover(Component):
    """Moves an entity by a `motion`. It pushes and carries bodies, and stops with its whole team if one cannot yield.

    It takes precedence over a `RigidBody` or a `Character` on the same entity.
    """

    __slots__ = ()
    _key = "mover"
    _bit = MOVER
    _row = MoverRow
    _required = ("motion",)

    motion = _MotionField(MOTION, None, "How it moves. Assigning one starts it afresh from where it stands.")
    on_blocked = ChoiceField(("wait", "reverse", "crush"), "wait", "What its team does when blocked.")
    clip = Field[bool](FLAG, False, "Whether static geometry and other teams stop it too.", WAKE)
    time_group = TimeGroupField()
    origin = _Origin(
        FRAME, None, "Its pose at clock 0, in its parent's space or the world's. Unset: by where it stands.", WAKE
    )
    clock = _Clock(Number(-1e18, 1e18), 0.0, "Seconds into its motion. Assigning it teleports the mover there.", WAKE)
    direction = Field[float | None](
        Maybe(checks.Integer(-1, 1)), None, "Of its clock: 1, 0 or -1. Unset: by `autostart`.", WAKE
    )
    waited = Field[float](Number(0, 1e18), 0.0, "Seconds that it has waited at an end.", WAKE)

    def __init__(
        self,
        motion: Motion | Mapping[str, Any],
        *,
        on_blocked: str = "wait",
        clip: bool = False,
        time_group: str | None = None,
        origin: Frame | Mapping[str, Any] | None = None,
        clock: float = 0.0,
        direction: int | None = None,
        waited: float = 0.0,
    ) -> None:
        super().__init__(
            motion=motion,
            on_blocked=on_blocked,
            clip=clip,
            time_group=time_group,
            origin=origin,
            clock=clock,
            direction=direction,
            waited=waited,
        )

    @property
    def blocked(self) -> bool:
        """Whether its team was blocked in the last step."""
        return self._live_host().table(MoverRow)[self._slot].blocked

    @property
    def progress(self) -> float:
        """The share of its duration or period that has passed: 0 for a closed door and 1 for an open one."""
        mover, motion = self._rows(self._slot)
        share = mover.clock / motion.duration
        if motion.kind == OSCILLATE or (motion.kind == PATH and motion.loop):
            return share % 1.0
        return min(max(share, 0.0), 1.0) if motion.kind in (BINARY, PATH) else 0.0

    def open(self) -> None:
        """Send every mover of the team towards its far end, or start it if it has none."""
        self._command(opening=True)

    def close(self) -> None:
        """Send every mover of the team back to its start, or stop it if it has no ends."""
        self._command(opening=False)

    def toggle(self) -> None:
        """`close` if this mover is open, opening or running, and else `open`."""
        mover, motion = self._rows(self._slot)
        direction = direction_of(mover, motion)
        if has_ends(motion):
            self._command(opening=direction < 0 or (direction == 0 and mover.clock < motion.duration))
        else:
            self._command(opening=direction == 0)

    def move_to(self, position: VectorLike | None = None, rotation: VectorLike | None = None) -> None:
        """Give a driven mover the pose to reach in the next step, in its parent's space or else the world's."""
        host, slot = self._live_host(), self._slot
        if not isinstance(self.motion, Driven):
            raise BadValueError(f"move_to needs a driven mover, and this one's motion is {self.motion!r}")
        mover, member = host.table(MoverRow)[slot], host.table(chains.TeamRow)[slot]
        now = member.local if member.parent else pose_of(host.table(TransformRow)[slot])
        mover.target = with_changes(mover.target if mover.has_target else now, position, rotation)
        mover.has_target = True
        host.touch(slot, WAKE)

    @classmethod
    def _check_together(cls, values: Mapping[str, Any]) -> None:
        if values.get("origin") and isinstance(motion := values["motion"], Constant):
            _refuse_far(np.multiply.outer(values.get("clock", 0.0), motion.linear) + values["origin"].position)

    @classmethod
    def _changed(cls, host: Host, slots: Slots) -> None:
        rows, every = host.table(MoverRow).data, np.atleast_1d(slots)
        for slot in every[rows["origin"][every].any(axis=1)].tolist():
            given, rows["origin"][slot] = rows["origin"][slot].tolist(), 0.0
            _place(host, slot, _pose_at(host, slot, to_pose(given[:3], given[3:]), rows["clock"].item(slot)))

    def _rows(self, slot: int) -> tuple[MoverRow, MotionRow]:
        host = self._live_host()
        mover = host.table(MoverRow)[slot]
        return mover, host.table(MotionRow)[mover.motion]

    def _command(self, opening: bool) -> None:
        host = self._live_host()
        for slot in chains.chain_of(host, self._slot) or [self._slot]:
            if host.table(EntityRow)[slot].components & MOVER:
                command(*self._rows(slot), opening)
                host.touch(slot, WAKE)


@helper
def has_ends(motion: MotionRow) -> bool:
    return (motion.kind == BINARY) | ((motion.kind == PATH) & (not motion.loop))


@helper
def command(mover: MoverRow, motion: MotionRow, opening: bool) -> None:
    """Send it towards an end or, if it has none, start or stop it."""
    if has_ends(motion):
        there = mover.clock >= motion.duration if opening else mover.clock <= 0.0
        mover.direction = select(there, 0.0, select(opening, 1.0, -1.0))
    else:
        direction = direction_of(mover, motion)
        mover.direction = select(opening, select(direction != 0.0, direction, 1.0), 0.0)
