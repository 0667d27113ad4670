"""The `Mover` component: a door, a lift or a train, whose pose follows its own clock unless something is in the way."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.targets import with_plain_changes
from ecs_physics.components.team import Team, master_of
from ecs_physics.components.transform import Transform, pose_of, with_changes
from ecs_physics.components.velocity import stop_unless_moving
from ecs_physics.dynamics.joint_parts import FRAME, Frame, frame_of, pose_in
from ecs_physics.dynamics.motions import BINARY, DRIVEN, MOTION, OSCILLATE, PATH, Constant, Driven, Motion, MotionRow
from ecs_physics.dynamics.trajectories import after_change, change_between
from ecs_physics.ecs.baked_fields import MotionField
from ecs_physics.ecs.component import Component, Encoded
from ecs_physics.ecs.field import ChoiceField, Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.registry import register
from ecs_physics.ecs.state import WAKE, State
from ecs_physics.ecs.time_groups import TimeGroupField
from ecs_physics.ecs.touching import touch
from ecs_physics.geometry.shapes.descriptions import to_json
from ecs_physics.kernel.cells import Cell
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.lanes import is_set, select
from ecs_physics.kernel.maths import ZERO, Pose, Vec3, attach, conjugate, relative
from ecs_physics.kernel.objects import Object, Python, as_real, new_flag, new_quaternion, new_tuple, new_vector
from ecs_physics.kernel.tables import Row, Slots
from ecs_physics.kernel.values import flatten
from ecs_physics.validation import checks
from ecs_physics.validation.checks import FLAG, BadValueError, Maybe, Number, VectorLike

MOVER = 1 << 7
WAIT, REVERSE, CRUSH = range(3)
_OPEN, _CLOSE, _TOGGLE = range(3)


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


_BLOCKED, _MOTION = Cell(MoverRow, "blocked"), Cell(MoverRow, "motion")
_TIMING = [Cell(MotionRow, name) for name in ("kind", "duration", "loop")]


@helper
def is_mover(state: State, slot: int) -> bool:
    return state.entities[slot].components & MOVER != 0


@helper
def direction_of(mover: MoverRow, motion: MotionRow) -> float:
    return select(is_set(mover.direction), mover.direction, select(motion.autostart, 1.0, 0.0))


@helper
def progress_of(kind: int, share: float, loop: bool) -> float:
    """`share` is the clock over the duration. Python calls this too."""
    if kind == OSCILLATE or (kind == PATH and loop):
        return share - math.floor(share)
    return min(max(share, 0.0), 1.0) if kind in (BINARY, PATH) else 0.0


class _Motion(MotionField):
    def write(self, handle: Component, stored: Any) -> None:
        super().write(handle, stored)
        row = handle._live_host().state.movers[handle._slot]
        row.clock = row.waited = 0.0
        row.direction, row.has_target = np.nan, False


@helper
def _change_since_origin(state: State, slot: int, clock: float) -> Pose:
    motion = state.motions.rows[state.movers[slot].motion]
    return change_between(state.motions, motion, 0.0, clock, state.settings.gravity)


@helper
def _between_spaces(state: State, slot: int, pose: Pose, into_world: bool) -> Pose:
    """Between the world and a mover's parent. The rotation of one that is not `oriented` is the same in both."""
    member = state.teams[slot]
    if not member.parent:
        return pose
    parent = pose_of(state.transforms[member.parent])
    converted = attach(parent, pose) if into_world else relative(parent, pose)
    return converted if member.oriented else Pose(converted.position, pose.rotation)


@helper
def _origin_of(state: State, slot: int) -> Pose:
    change = _change_since_origin(state, slot, state.movers[slot].clock)
    now = _between_spaces(state, slot, pose_of(state.transforms[slot]), False)
    return after_change(now, Pose(-change.position, conjugate(change.rotation)))


@helper
def _pose_at(state: State, slot: int, origin: Pose, clock: float) -> Pose:
    return _between_spaces(state, slot, after_change(origin, _change_since_origin(state, slot, clock)), True)


@direct
def read_pose(python: Python, state: State, slot: int, clock: Object) -> Object:
    """The position and the rotation that it would have at that clock, or for `None` those of its origin."""
    pose = _origin_of(state, slot)
    if clock != python.none:
        pose = _pose_at(state, slot, pose, as_real(python, clock))
    return new_tuple(python, (new_vector(python, pose.position), new_quaternion(python, pose.rotation)))


def _pose(handle: Component, clock: float | None) -> list[float]:
    host = handle._live_host()
    position, rotation = read_pose.call(host.address, handle._slot, clock)
    return [*position.tolist(), *rotation.tolist()]


def _put(host: Host, slot: int, pose: list[float]) -> None:
    """A difference that is only rounding is left, so that saving and loading keeps every bit."""
    now = flatten(pose_of(host.state.transforms[slot]))
    is_near = all(abs(new - old) <= 1e-9 + 1e-14 * abs(old) for new, old in zip(pose[:3], now, strict=False))
    if not is_near or abs(np.dot(pose[3:], now[3:])) < 1 - 1e-14:
        host.state.transforms.set("position", slot, pose[:3])  # one teleport serves both
        Transform._assign(host, slot, Transform.rotation, pose[3:])


class _Origin(Field[Frame | None]):
    """Not kept: it follows from the pose and the clock, so that it stays true through teleports and binding."""

    worked_out = True

    def encode(self, host: Host, plain: Any) -> Any:
        return 0.0 if plain is None else [*plain.position, *plain.rotation]

    def decode(self, host: Host, stored: Any) -> Any:
        return None

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        return column[:0]

    def read(self, handle: Component) -> Any:
        origin = _pose(handle, None)
        return Frame(origin[:3], origin[3:]) if max(map(abs, origin)) <= checks.FARTHEST else None


class _Clock(Field[float]):
    is_numbers = True

    def write(self, handle: Component, stored: Any) -> None:
        host, slot = handle._live_host(), handle._slot
        pose = _pose(handle, stored)
        _refuse_far(pose[:3])
        super().write(handle, stored)
        _put(host, slot, pose)


def _refuse_far(position: Any) -> None:
    farthest = checks.MOVING_POSITION.number.in_force.high
    if np.abs(position).max() > farthest:
        raise BadValueError(f"would put the mover more than {farthest:g} m away", "clock")


@register("mover", MoverRow, table="movers", bit=MOVER)
class Mover(Component):
    """Moves an entity by a `motion`. It pushes and carries bodies, and stops with its whole team if one cannot yield.

    It takes precedence over a `RigidBody` or a `Character` on the same entity.
    """

    __slots__ = ()
    _moves = True
    _resume_rules = MappingProxyType({"target": FRAME.rule, "blocked": FLAG})
    _required = ("motion",)
    _inert = ("on_blocked", "clip", "time_group", "direction", "waited")

    motion = _Motion(MOTION, None, "How it moves. Assigning one starts it afresh from where it stands.")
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
        movers = self._live_host().state.movers
        return _BLOCKED.get(movers.rows, movers.row_of(self._slot))[0]  # type: ignore[no-any-return]

    @property
    def progress(self) -> float:
        """The share of its duration or period that has passed: 0 for a closed door and 1 for an open one."""
        state = self._live_host().state
        clock, (motion,) = self.clock, _MOTION.get(state.movers.rows, state.movers.row_of(self._slot))
        (kind,), (duration,), (loop,) = [cell.get(state.motions.rows, motion) for cell in _TIMING]
        return progress_of(kind, clock / duration, loop)

    def open(self) -> None:
        """Send every mover of the team towards its far end, or start it if it has none."""
        self._command(_OPEN)

    def close(self) -> None:
        """Send every mover of the team back to its start, or stop it if it has no ends."""
        self._command(_CLOSE)

    def toggle(self) -> None:
        """`close` if this mover is open, opening or running, and else `open`."""
        self._command(_TOGGLE)

    def move_to(self, position: VectorLike | None = None, rotation: VectorLike | None = None) -> None:
        """Give a driven mover the pose to reach in the next step, in its parent's space or else the world's."""
        host = self._live_host()
        slot, host.disturbed = self._slot, True
        if aim_mover.call(host.address, slot, position, rotation):
            return
        if not isinstance(self.motion, Driven):
            raise BadValueError(f"move_to needs a driven mover, and this one's motion is {self.motion!r}")
        mover, member = host.state.movers[slot], host.state.teams[slot]
        now = member.local if member.parent else pose_of(host.state.transforms[slot])
        mover.target = with_changes(mover.target if mover.has_target else now, position, rotation)
        mover.has_target = True
        host.touch(slot, WAKE)

    @classmethod
    def _check_together(cls, values: Mapping[str, Any]) -> None:
        if values.get("origin") and isinstance(motion := values["motion"], Constant):
            _refuse_far(np.multiply.outer(values.get("clock", 0.0), motion.linear) + values["origin"].position)

    @classmethod
    def _changed(cls, host: Host, slots: Slots) -> None:
        movers, every = host.state.movers, np.atleast_1d(slots)
        for slot in every[movers.get("origin", every).any(axis=1)].tolist():
            given = movers[slot].origin
            movers.set("origin", slot, 0.0)
            _put(host, slot, flatten(_pose_at(host.state, slot, given, movers[slot].clock)))

    @classmethod
    def _removed(cls, host: Host, slot: int) -> None:
        stop_unless_moving(host, slot)

    @classmethod
    def _to_scene(cls, host: Host, slot: int) -> dict[str, Any] | None:
        mover = cls._holding({}, host, slot)
        return mover._values() | ({"origin": mover.origin} if mover.clock else {})

    @classmethod
    def _place(cls, entry: Encoded, offset: tuple[float, ...], repeated: bool) -> None:
        if origin := entry[cls].get("origin"):
            if repeated:
                raise BadValueError("cannot go with repeat, as all copies would be in one place", "origin")
            if not entry.get(Team, {}).get("parent"):
                position = checks.POSITION.check(np.add(origin.position, offset), "origin", "position")
                entry[cls]["origin"] = Frame(position, origin.rotation)

    @classmethod
    def _paused(cls, host: Host, slot: int) -> dict[str, Any]:
        mover = host.state.movers[slot]
        return {"blocked": mover.blocked, "target": mover.has_target and to_json(frame_of(mover.target))}

    @classmethod
    def _resume(cls, host: Host, slot: int, values: Mapping[str, Any], offset: Vec3) -> None:
        mover = host.state.movers[slot]
        mover.blocked = values.get("blocked", False)
        if "target" in values:
            mover.target = pose_in(values["target"], ZERO if host.state.teams[slot].parent else offset)
            mover.has_target = True
            host.touch(slot, WAKE)

    def _command(self, order: int) -> None:
        host = self._live_host()
        host.disturbed = True
        command_team.call(host.address, self._slot, order)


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


@direct
def command_team(python: Python, state: State, slot: int, order: int) -> Object:
    mover, opening = state.movers[slot], order == _OPEN
    if order == _TOGGLE:
        motion = state.motions.rows[mover.motion]
        direction = direction_of(mover, motion)
        opening = direction == 0.0
        if has_ends(motion):
            opening = direction < 0.0 or (opening and mover.clock < motion.duration)
    member = master_of(state, slot)
    while member:
        if is_mover(state, member):
            command(state.movers[member], state.motions.rows[state.movers[member].motion], opening)
            touch(state, member, WAKE)
        member = state.teams[member].next
    return 0


@direct
def aim_mover(python: Python, state: State, slot: int, position: Object, rotation: Object) -> Object:
    mover, member = state.movers[slot], state.teams[slot]
    now = member.local if member.parent else pose_of(state.transforms[slot])
    target = with_plain_changes(python, mover.target if mover.has_target else now, position, rotation)
    if state.motions.rows[mover.motion].kind != DRIVEN or not is_set(target.position.x):
        return 0
    mover.target, mover.has_target = target, True
    touch(state, slot, WAKE)
    return new_flag(python, True)
