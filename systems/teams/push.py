"""Decides whether each team can make its move, before anything is solved.

From each moving part, the travel that it needs is passed from body to body along the contact normals. A body that
meets something immovable slides along it or turns, if friction lets it. Otherwise it jams, which blocks the team.
Judging after the solve, by depth or by speed, blocks falsely and flickers.
"""

from ecs_physics.components.mover import CRUSH, is_mover
from ecs_physics.components.velocity import spatial_of
from ecs_physics.dynamics.body import KINEMATIC
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum, select
from ecs_physics.kernel.maths import STILL, ZERO, Vec3, dot, length, unit
from ecs_physics.kernel.tables import NO_ROOM, has_room, scratch
from ecs_physics.queries.filter import is_present
from ecs_physics.systems.activity import wake
from ecs_physics.systems.setup import reload_velocity
from ecs_physics.systems.teams.plans import plan_team
from ecs_physics.systems.teams.tearing import find_tear
from ecs_physics.systems.teams.yielding import PushSearch, add_shove, any_turns_free, gives_way
from ecs_physics.tuning import BLOCK_SHARE, PUSH_SLOP_SHARE, tolerance_for


@helper
def _change_speed(state: State, slot: int, direction: Vec3, speed: float, at_least: bool) -> None:
    velocity = state.velocities[slot]
    change = speed - dot(velocity.linear, direction)
    if (change > 0.0) == at_least:
        wake(state, slot)
        velocity.linear += direction * change
        if state.characters[slot].mass:
            state.characters[slot].shoved = True
        reload_velocity(state, slot)


@helper
def _speed_up_row(state: State, search: PushSearch) -> None:
    """The solver would need many steps to pass a push down a row, or through a light body to a heavy one."""
    for index in range(state.shoves.count):
        shove = state.shoves[index]
        slop = PUSH_SLOP_SHARE * tolerance_for(state.bodies[shove.slot].size)
        travel = minimum(length(shove.travel.linear) - slop * shove.depth, search.reach + 2.0 * slop)
        if shove.depth > 1 and travel > 0.0 and not state.graph[shove.slot].joints:
            _change_speed(state, shove.slot, unit(shove.travel.linear, ZERO), travel / state.settings.dt, True)


@helper
def _halt(state: State, search: PushSearch, index: int) -> None:
    """The solver sees the team at rest, and the jammed bodies go no farther than there is room for."""
    team, slot = state.plans[search.master], search.master
    team.blocked_part, team.blocker = state.shoves[index].part, search.wall
    while state.shoves[index].depth:
        shove = state.shoves[index]
        room = maximum(shove.need - search.clash.depth, 0.0)
        _change_speed(state, shove.slot, shove.direction, room / state.settings.dt, False)
        team.blocker, index = shove.slot, shove.source
    plan_team(state, search.master, True)
    while slot:
        row = state.bodies[slot].row
        if state.bodies[slot].led:
            reload_velocity(state, slot)
        elif state.bodies[slot].motion == KINEMATIC and 0 < row < state.solver.loaded:
            state.solver.bodies[row].velocity = state.solver.masses[row].initial = STILL
        slot = state.teams[slot].next


@helper
def policy_for(state: State, master: int, part: int) -> int:
    """The master's if it is a mover, and else that of the mover that drives the part."""
    return state.movers[select(is_mover(state, master), master, state.plans[part].driver)].on_blocked


@helper
def _note_victim(state: State, search: PushSearch, index: int) -> None:
    while state.shoves[index].depth > 1:
        index = state.shoves[index].source
    shove, crushed = state.shoves[index], state.crushed
    for earlier in range(crushed.count):
        if crushed[earlier].part == shove.part and crushed[earlier].victim == shove.slot:
            return
    search.fits &= has_room(crushed, 1)
    if search.fits:
        crushed[crushed.count].part, crushed[crushed.count].victim = shove.part, shove.slot
        crushed.count += 1


@helper
def _start_search(state: State, search: PushSearch) -> None:
    slot = search.master
    search.squeeze = BLOCK_SHARE
    search.reach = 0.0
    search.fits = True
    state.shoves.count = 0
    state.clock.searches += 1
    while slot:
        plan, travel = state.plans[slot], spatial_of(state.velocities[slot]) * state.settings.dt
        if state.movers[slot].blocked:  # once blocked, it takes less to stay so
            search.squeeze = PUSH_SLOP_SHARE
        if plan.driver and plan.moves and (is_present(state, slot) or state.graph[slot].joints):
            add_shove(state, search, slot, slot, -1).travel = travel
            search.reach = maximum(
                search.reach, length(travel.linear) + length(travel.angular) * state.bodies[slot].swing
            )
        slot = state.teams[slot].next


@helper
def _push_team(state: State, search: PushSearch) -> None:
    _start_search(state, search)
    index, crushing = 0, False
    while index < state.shoves.count and search.fits:
        shove = state.shoves[index]
        seen = state.plans[shove.slot]
        # A body is looked at again only for a clearly longer push, which bounds the search.
        is_new = not shove.depth or seen.visit != state.clock.searches or shove.need > 1.25 * seen.need + 1e-4
        if is_new and not shove.void:
            seen.visit, seen.need = state.clock.searches, shove.need
            torn = find_tear(state, shove, search.reach)
            search.wall, search.clash.depth = torn, shove.need
            stuck = torn != 0 or not (gives_way(state, search, index) or any_turns_free(state, search, index))
            if stuck and search.fits:
                if not shove.depth or policy_for(state, search.master, shove.part) != CRUSH:
                    _halt(state, search, index)
                    return
                _note_victim(state, search, index)
                crushing = True
        index += 1
    if search.fits and not crushing:
        _speed_up_row(state, search)


@kernel
def push_teams(state: State, start: int, stop: int) -> int:
    search = scratch(PushSearch)
    for index in range(start, stop):
        search.master = state.active_teams[index]
        _push_team(state, search)
        if not search.fits:
            state.resume_at = index
            return NO_ROOM
    return 0
