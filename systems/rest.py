"""Judges whether a dynamic body is at rest: slow, and not on its way to somewhere else."""

from ecs_physics.dynamics.contacts import GraphRow
from ecs_physics.ecs.settings import SettingsRow
from ecs_physics.ecs.state import SOFT_BODY, State
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.lanes import maximum, minimum, reciprocal, select
from ecs_physics.kernel.maths import ZERO, Spatial, Vec3, across, dot, length, unit
from ecs_physics.tuning import (
    ADRIFT_SHARE,
    CALM_SHARE,
    FLAT_SHARE,
    HEAP,
    LEAST_PULL,
    SETTLED_TIME,
    SLEEP_RADIUS,
    SWING_TIME,
    TREND_SHARE,
)

_BENEATH = 0.7  # cosine


@helper
def _is_under_way(node: GraphRow, settings: SettingsRow, pace: Vec3, limit: float) -> bool:
    """Whether a slow body is still far from where it would rest, as at the turning point of a swing.

    With v its speed, a its acceleration and j its jerk, that distance is a v / j. In a swing of frequency w, a is w^2
    times the distance and j = w^2 v. In a decay at the rate r, the distance is v / r, a = r v and j = r^2 v. Jitter has
    so much jerk that it counts for nothing. Damping leaves two moments at which that fails:

        v = 0, at the turning point     a^3 / j^2 is the distance over the square of twice the damping ratio
        a = 0, short of the bottom      the amplitude v / w decides, with w^2 = -j . v / v^2

    Two low-pass filters in a row, of time constant T, give all three for the same moment: the second holds v, their
    difference is a T, and the second difference is j T^2.
    """
    if node.rest_time == 0.0:
        node.pace = node.trend = pace
    lag = maximum(TREND_SHARE * settings.sleep_time, settings.dt)
    share = settings.dt / (lag + settings.dt)
    once = node.pace + (pace - node.pace) * share
    twice = node.trend + (once - node.trend) * share
    node.pace, node.trend = once, twice
    gain, bend, speed = length(once - twice), pace - once * 2.0 + twice, length(twice)
    least = LEAST_PULL * limit * lag
    jerk, near = length(bend), SETTLED_TIME * limit
    turning = (gain > least) & (gain * maximum(speed * jerk, gain * gain) * lag >= near * jerk * jerk)
    braking, reach = -dot(bend, twice), speed * speed * lag * reciprocal(SWING_TIME * limit)
    return turning | ((braking > least * lag * speed) & (reach * reach > braking))


@helper
def down_for(state: State, slot: int) -> Vec3:
    return unit(state.bodies[slot].fall, ZERO)


@helper
def is_seated(state: State, slot: int) -> bool:
    """Whether it stands on a face, with no joint. Then it swings only if what it stands on does."""
    edge, down = select(state.graph[slot].joints > 0, 0, state.graph[slot].first_edge), down_for(state, slot)
    while edge:
        pair, side = state.pairs[edge >> 1], edge & 1
        index = pair.manifold
        while index:
            manifold, touching = state.manifolds[index], 0
            for k in range(manifold.count):
                touching += manifold.points[k].load.separation < FLAT_SHARE * pair.tolerance
            if touching > 2 and dot(manifold.normal, down) * select(side == 1, -1.0, 1.0) > _BENEATH:
                return True
            index = manifold.next
        edge = pair.ends[side].next
    return False


@helper
def _is_lodged(state: State, slot: int) -> bool:
    """Whether it has no swing of its own. In a heap, some ball is always coasting in its hollow."""
    node = state.graph[slot]
    in_heap = node.contacts > 1 and not node.joints and state.graph[node.leader].members > HEAP
    return in_heap or is_seated(state, slot)


@inlined
def note_rest(state: State, slot: int, velocity: Spatial, shift: Spatial) -> None:
    """Bring a body's times at rest up to date, given its velocity after this step and its move in it."""
    settings, node = state.settings, state.graph[slot]
    if not (settings.sleep and state.rigid_bodies[slot].can_sleep):
        if not (state.soft_bodies.ever_used and state.entities[slot].components & SOFT_BODY):  # it keeps its own time
            node.rest_time = node.steady_time = 0.0
        return
    size = select(state.bodies[slot].size > 0.0, state.bodies[slot].size, SLEEP_RADIUS)
    slow = settings.sleep_speed * minimum(size / SLEEP_RADIUS, 1.0)
    touches = node.contacts > 0 or node.cushioned or (state.bodies[slot].wheeled and state.vehicles[slot].grounded)
    limit, node.cushioned = slow * select(touches, 1.0, ADRIFT_SHARE), False
    turning = length(velocity.angular) * size
    rests = turning <= limit and length(across(velocity.linear, down_for(state, slot))) + turning <= limit
    node.steady_time = select(rests, node.steady_time + settings.dt, 0.0)
    if rests:  # being pushed out of an overlap is movement too, though it leaves no velocity
        pushed = 0.5 * (length(shift.linear) + length(shift.angular) * size) / settings.dt
        rests = maximum(length(velocity.linear) + turning, pushed) <= limit
    rested = select(rests, node.rest_time + settings.dt, 0.0)
    pace, longest = (
        (shift.linear + shift.angular * size) * (1.0 / settings.dt),
        (1.0 - CALM_SHARE) * settings.sleep_time,
    )
    if rests and _is_under_way(node, settings, pace, slow) and rested > longest and not _is_lodged(state, slot):
        rested = longest
    node.rest_time = rested
