"""Runs a mover's clock for one step, and finds the change of pose that this makes."""

from ecs_physics.components.mover import MoverRow, direction_of, has_ends
from ecs_physics.dynamics.motions import DRIVEN, MotionRow
from ecs_physics.dynamics.trajectories import after_change, change_between
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import is_set, select
from ecs_physics.kernel.maths import IDENTITY, Quat, compose, conjugate
from ecs_physics.systems.teams.rows import Plan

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
            plan.clock = end
            plan.direction = 0.0
            plan.reached = True


@helper
def will_start(mover: MoverRow, motion: MotionRow) -> bool:
    """Whether a door that stands at an end will leave it by itself."""
    if not has_ends(motion):
        return False
    if mover.clock >= motion.duration:
        return motion.loop | is_set(motion.wait)
    return motion.loop & is_set(mover.direction) & (mover.clock <= 0.0)


@helper
def plan_own_move(state: State, slot: int, plan: Plan) -> Quat:
    """Move `plan.local` on, and set `plan.moves` if it changes. Returns the turn."""
    mover, before = state.movers[slot], plan.local
    motion = state.motions.rows[mover.motion]
    seconds = state.settings.dt * state.time_scales[mover.time_group]
    plan.direction = direction_of(mover, motion)
    _run_clock(mover, motion, seconds, plan)
    if plan.clock == mover.clock:
        return IDENTITY
    if motion.kind == DRIVEN:
        plan.clock = mover.clock
        plan.reached = False
        plan.local = select(mover.has_target, mover.target, before)
        plan.moves = mover.has_target
        return compose(plan.local.rotation, conjugate(before.rotation))
    change = change_between(state.motions, motion, mover.clock, plan.clock, state.settings.gravity)
    plan.local, plan.moves = after_change(before, change), True
    return change.rotation


@helper
def is_busy(state: State, slot: int) -> bool:
    """Whether a mover must stay awake, though it may not be moving."""
    mover = state.movers[slot]
    motion = state.motions.rows[mover.motion]
    if motion.kind == DRIVEN:
        return mover.has_target
    return (direction_of(mover, motion) != 0.0) | will_start(mover, motion)
