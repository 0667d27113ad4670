"""Where a motion takes a mover between two readings of its clock."""

import math

from ecs_physics.dynamics.motions import BINARY, OSCILLATE, PATH, MotionRow, Motions
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.lanes import clamp, maximum, minimum, reciprocal, select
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
    dot,
    from_large_rotation_vector,
    length,
    normalised,
    perpendicular,
    squared,
    unit,
)


@helper
def _share_at(motion: MotionRow, clock: float) -> float:
    """How many times its offset and its turn a motion has made."""
    if motion.kind == OSCILLATE:
        cycles = clock / motion.duration + motion.phase
        return from_large_rotation_vector(X_AXIS * ((cycles - math.floor(cycles + 0.5)) * 4.0 * math.pi)).vector.x
    if motion.kind != BINARY:
        return clock
    rising = motion.accel_time
    falling = motion.decel_time
    clock = clamp(clock, 0.0, motion.duration)
    unrisen = maximum(rising - clock, 0.0)
    fallen = maximum(clock - motion.duration + falling, 0.0)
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
    start = motions.samples[first]
    leaves = motions.samples[first + 2].x
    arrives = motions.samples[first + 5].x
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
    before = motions.samples[first]
    start = motions.samples[first + 1]
    end = motions.samples[first + 2]
    after = motions.samples[first + 3]
    leaving = (end - before) * 0.5
    arriving = (after - start) * 0.5
    chord = end - start
    second, third = chord * 3.0 - leaving * 2.0 - arriving, leaving + arriving - chord * 2.0
    return start + (leaving + (second + third * t) * t) * t, unit(
        leaving + (second * 2.0 + third * (3.0 * t)) * t, X_AXIS
    )


@formula
def _steering(before: Vec3, after: Vec3, up: Vec3) -> Quat:
    """From one heading to another by yaw and pitch alone, so that a train never rolls."""
    level_before = unit(across(before, up), perpendicular(up))
    level_after = unit(across(after, up), level_before)
    about = dot(level_before, level_after) <= -0.999999
    yaw = select(about, Quat(up, 0.0), arc(level_before, select(about, level_before, level_after)))
    return compose(arc(level_after, after), compose(yaw, arc(before, level_before)))


@helper
def change_between(motions: Motions, motion: MotionRow, earlier: float, later: float, gravity: Vec3) -> Pose:
    """The travel, and the turn about the mover's own origin."""
    if motion.kind == PATH:
        (start, leaving) = _on_path(motions, motion, earlier)
        (end, arriving) = _on_path(motions, motion, later)
        return Pose(end - start, select(motion.steer, _steering(leaving, arriving, unit(-gravity, Y_AXIS)), IDENTITY))
    share = _share_at(motion, later) - _share_at(motion, earlier)
    turn = motion.turn * share
    turns = length(turn) / (2.0 * math.pi)
    if turns > 1.0:
        turn = turn * ((turns - math.floor(turns)) / turns)
    return Pose(motion.offset * share, from_large_rotation_vector(turn))


@formula
def after_change(pose: Pose, change: Pose) -> Pose:
    turned = normalised(compose(change.rotation, pose.rotation))
    return Pose(pose.position + change.position, select(squared(change.rotation.vector) > 0.0, turned, pose.rotation))
