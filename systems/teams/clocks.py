"""Runs a mover's clock for one step, and finds the change of pose that this makes."""

import math

from ecs_physics.components.motions import BINARY, DRIVEN, OSCILLATE, PATH, MotionRow, Motions
from ecs_physics.components.mover import MoverRow, Plan, direction_of, has_ends
from ecs_physics.components.state import State
from ecs_physics.kernel.jit import formula, helper
from ecs_physics.kernel.lanes import clamp, is_set, maximum, minimum, reciprocal, select
from ecs_physics.kernel.maths import (
    IDENTITY,
    X_AXIS,
    Y_AXIS,
    Pose,
    Quat,
    Vec3,
    across,
    arc,
    compose,
    conjugate,
    dot,
    from_large_rotation_vector,
    normalised,
    perpendicular,
    squared,
    unit,
)

_ROUNDING = 1e-6  # of a step


@helper
def _run_clock(mover: MoverRow, motion: MotionRow, seconds: float, plan: Plan) -> None:
    if plan.direction == 0.0 and will_start(mover, motion) and seconds > 0.0:
        if plan.waited < select(is_set(motion.wait), motion.wait, 0.0) - _ROUNDING * seconds:
            plan.waited += seconds
            return
        plan.direction = select(mover.clock > 0.0, -1.0, 1.0)
    if plan.direction != 0.0 and seconds > 0.0:
        plan.clock, plan.waited = mover.clock + plan.direction * seconds, 0.0
        end = select(plan.direction > 0.0, motion.duration, 0.0)
        if has_ends(motion) and (plan.clock - end) * plan.direction >= -_ROUNDING * seconds:
            plan.clock, plan.direction, plan.reached = end, 0.0, True


@helper
def will_start(mover: MoverRow, motion: MotionRow) -> bool:
    """Whether a door that stands at an end will leave it by itself."""
    if motion.kind != BINARY:
        return False
    if mover.clock >= motion.duration:
        return motion.loop | is_set(motion.wait)
    return motion.loop & is_set(mover.direction) & (mover.clock <= 0.0)


@helper
def _share_at(motion: MotionRow, clock: float) -> float:
    """How many times its offset and its turn a motion has made."""
    if motion.kind == OSCILLATE:
        cycles = clock / motion.duration + motion.phase
        return from_large_rotation_vector(X_AXIS * ((cycles - math.floor(cycles + 0.5)) * 4.0 * math.pi)).vector.x
    if motion.kind != BINARY:
        return clock
    rising, falling, clock = motion.accel_time, motion.decel_time, clamp(clock, 0.0, motion.duration)
    unrisen, fallen = maximum(rising - clock, 0.0), maximum(clock - motion.duration + falling, 0.0)
    cruised = (
        clock - 0.5 * rising + 0.5 * (unrisen * unrisen * reciprocal(rising) - fallen * fallen * reciprocal(falling))
    )
    return cruised / (motion.duration - 0.5 * (rising + falling))


@helper
def _on_straight_path(motions: Motions, motion: MotionRow, share: float) -> tuple[Vec3, Vec3]:
    low, high = 0, motion.stretches - 1
    while low < high:
        middle = (low + high + 1) >> 1
        begun = motions.samples[motion.first_sample + 3 * middle + 2].x <= share
        low, high = select(begun, middle, low), select(begun, high, middle - 1)
    first = motion.first_sample + 3 * low
    start, leaves, arrives = motions.samples[first], motions.samples[first + 2].x, motions.samples[first + 5].x
    along = (share - leaves) * reciprocal(arrives - leaves)
    return start + (motions.samples[first + 3] - start) * along, unit(motions.samples[first + 1], X_AXIS)


@helper
def _on_path(motions: Motions, motion: MotionRow, clock: float) -> tuple[Vec3, Vec3]:
    """The point and the heading, by a Catmull-Rom curve through the even samples."""
    share = clock / motion.duration
    share = select(motion.loop, share - math.floor(share), clamp(share, 0.0, 1.0))
    if motion.straight:
        return _on_straight_path(motions, motion, share)
    place = share * motion.stretches
    stretch = minimum(int(place), motion.stretches - 1)
    first, t = motion.first_sample + stretch, place - stretch
    before, start, end, after = (
        motions.samples[first],
        motions.samples[first + 1],
        motions.samples[first + 2],
        motions.samples[first + 3],
    )
    leaving, arriving, chord = (end - before) * 0.5, (after - start) * 0.5, end - start
    second, third = chord * 3.0 - leaving * 2.0 - arriving, leaving + arriving - chord * 2.0
    return start + (leaving + (second + third * t) * t) * t, unit(
        leaving + (second * 2.0 + third * (3.0 * t)) * t, X_AXIS
    )


@formula
def _steering(before: Vec3, after: Vec3, up: Vec3) -> Quat:
    """From one heading to another by yaw and pitch alone, so that a train never rolls."""
    level_before = unit(across(before, up), perpendicular(up))
    level_after = unit(across(after, up), level_before)
    yaw = select(dot(level_before, level_after) > -0.999999, arc(level_before, level_after), Quat(up, 0.0))
    return compose(arc(level_after, after), compose(yaw, arc(before, level_before)))


@helper
def plan_own_move(state: State, slot: int, plan: Plan) -> Quat:
    """Move `plan.local` on, and set `plan.moves` if it changes. Returns the turn."""
    mover, before = state.movers[slot], plan.local
    motion, seconds = state.motions.rows[mover.motion], state.settings.dt * state.time_scales[mover.time_group]
    plan.direction = direction_of(mover, motion)
    _run_clock(mover, motion, seconds, plan)
    if plan.clock == mover.clock:
        return IDENTITY
    if motion.kind == DRIVEN:
        plan.clock, plan.reached, plan.local = mover.clock, False, select(mover.has_target, mover.target, before)
        plan.moves = mover.has_target
        return compose(plan.local.rotation, conjugate(before.rotation))
    if motion.kind == PATH:
        (start, leaving), (end, arriving) = (
            _on_path(state.motions, motion, mover.clock),
            _on_path(state.motions, motion, plan.clock),
        )
        travel, turn = (
            end - start,
            select(motion.steer, _steering(leaving, arriving, unit(-state.settings.gravity, Y_AXIS)), IDENTITY),
        )
    else:
        share = _share_at(motion, plan.clock) - _share_at(motion, mover.clock)
        travel, turn = motion.offset * share, from_large_rotation_vector(motion.turn * share)
    turned = select(squared(turn.vector) > 0.0, normalised(compose(turn, before.rotation)), before.rotation)
    plan.local, plan.moves = Pose(before.position + travel, turned), True
    return turn


@helper
def is_busy(state: State, slot: int) -> bool:
    """Whether a mover must stay awake, though it may not be moving."""
    mover = state.movers[slot]
    motion = state.motions.rows[mover.motion]
    if motion.kind == DRIVEN:
        return mover.has_target
    return (direction_of(mover, motion) != 0.0) | will_start(mover, motion)
