"""Decides whether each team can make its move, before anything is solved.

From each moving part, the travel that it needs is passed from body to body along the contact normals. A body that
meets something immovable slides along it or turns, if friction lets it. Otherwise it jams, which blocks the team.
Judging after the solve, by depth or by speed, blocks falsely and flickers.
"""

from ecs_physics.components.mover import CRUSH
from ecs_physics.components.velocity import spatial_of
from ecs_physics.dynamics.body import DYNAMIC, KINEMATIC
from ecs_physics.ecs.state import State
from ecs_physics.geometry.traversal import Traversal, begin_traversal, next_leaf
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import maximum, minimum, select, sqrt
from ecs_physics.kernel.maths import (
    STILL,
    ZERO,
    Spatial,
    Vec3,
    across,
    cross,
    dot,
    grown,
    length,
    middle_of,
    squared,
    unit,
)
from ecs_physics.kernel.tables import NO_ROOM, Row, has_room, scratch
from ecs_physics.queries.filter import are_related, is_area, is_older, is_present, is_pushed_by, may_meet
from ecs_physics.systems.activity import wake
from ecs_physics.systems.setup import reload_velocity
from ecs_physics.systems.teams.obstacles import Clash, find_clash, own_travel
from ecs_physics.systems.teams.plans import is_mover, master_of, plan_team
from ecs_physics.systems.teams.rows import Shove
from ecs_physics.systems.teams.tearing import find_tear
from ecs_physics.systems.teams.turning import Pinch, add_stops, find_turn, is_gripped
from ecs_physics.tuning import BLOCK_SHARE, LEAST_WEDGE, PUSH_SLOP_SHARE, TURN_LEVERAGE, tolerance_for


class _Search(Row):
    """One team's."""

    master: int
    squeeze: float  # the share of a body's tolerance by which it may be squeezed
    reach: float  # m; the farthest that any part's surface moves
    fits: bool  # false if a table ran out of room
    wall: int  # the immovable thing most in the way of the present shove, or 0
    clash: Clash  # with that


@formula
def _wedge_sine(first: float, second: float) -> float:
    """Two surfaces with these frictions grip a body if they are within atan(first) + atan(second) of facing."""
    sine = (first + second) / sqrt((1.0 + first * first) * (1.0 + second * second))
    return maximum(select(first * second < 1.0, sine, 1.0), LEAST_WEDGE)


@helper
def _friction(state: State, a: int, b: int) -> float:
    return sqrt(state.colliders[a].friction * state.colliders[b].friction)


@helper
def _stops_part(state: State, part: int, other: int) -> bool:
    """With `clip`, what does not give way stops a part itself."""
    wanted = (
        state.movers[state.plans[part].driver].clip and state.colliders[part].mask & state.colliders[other].layer != 0
    )
    return wanted and master_of(state, other) != master_of(state, part) and not are_related(state, part, other)


@helper
def _is_passable(state: State, search: _Search, other: int) -> bool:
    return master_of(state, other) == search.master and not (
        state.teams[other].solid_for_team or is_mover(state, other) or state.plans[other].moves
    )


@helper
def _bars(state: State, search: _Search, slot: int, other: int) -> bool:
    """Whether `other` stops a pushed body, and does not give way to it."""
    meets = is_pushed_by(state, slot, other) and may_meet(state, slot, other)
    return meets and not is_pushed_by(state, other, slot) and not _is_passable(state, search, other)


@helper
def _pass_into(state: State, slot: int, mate: int) -> None:
    """A team mate that is not solid for the team lets what the team pushes sink into it, for this step."""
    edge = state.graph[slot].first_edge
    while edge:
        pair = state.pairs[edge >> 1]
        if pair.ends[1 - (edge & 1)].body == mate:
            pair.points, pair.stale = 0, True
        edge = pair.ends[edge & 1].next


@helper
def _add_shove(state: State, search: _Search, slot: int, part: int, source: int) -> Shove:
    """If there is no room, the search is marked to be done again, and the last shove is overwritten."""
    shoves = state.shoves
    search.fits &= has_room(shoves, 1)
    shoves.count = minimum(shoves.count + 1, shoves.capacity)
    shove = shoves[shoves.count - 1]
    shove.slot = slot
    shove.part = part
    shove.source = source
    shove.depth = 0
    shove.travel = STILL
    shove.turned = shove.void = False
    return shove


@helper
def _meet(state: State, search: _Search, index: int, other: int) -> None:
    shove, clash = state.shoves[index], scratch(Clash)
    slot, yields = shove.slot, False
    if state.bodies[other].motion == DYNAMIC:
        yields = may_meet(state, slot, other) and is_pushed_by(state, other, slot)
    if not yields and not (
        is_pushed_by(state, slot, other) and may_meet(state, slot, other)
        if shove.depth
        else _stops_part(state, slot, other) and state.bodies[other].motion != DYNAMIC
    ):
        return
    find_clash(state, slot, shove.travel, other, clash)
    if not clash.depth > 0.0:
        return
    if yields:
        need = minimum(clash.depth, 3.0 * search.reach + tolerance_for(state.bodies[other].size))
        onward = _add_shove(state, search, other, shove.part, index)
        onward.direction, onward.need, onward.friction, onward.depth = (
            clash.normal,
            need,
            _friction(state, slot, other),
            shove.depth + 1,
        )
    elif _is_passable(state, search, other):
        _pass_into(state, slot, other)
    elif clash.depth > search.clash.depth or (
        clash.depth == search.clash.depth and is_older(state, other, search.wall)
    ):
        search.wall = other
        search.clash.depth = clash.depth
        search.clash.normal = clash.normal


@helper
def _look_around(state: State, search: _Search, index: int) -> None:
    """Add a shove for each body that this one would push, and find the wall that is most in its way."""
    shove, traversal = state.shoves[index], scratch(Traversal)
    box = state.clip_bounds[shove.slot].box
    body = state.bodies[shove.slot]
    first = state.shoves.count
    search.wall = 0
    search.clash.depth = select(shove.depth > 0, search.squeeze, PUSH_SLOP_SHARE) * tolerance_for(body.size)
    for moving in range(2):
        bvh = state.moving_bvh if moving else state.static_bvh
        begin_traversal(traversal, middle_of(box), box.high - middle_of(box), shove.travel.linear)
        other = bvh.leaves and next_leaf(bvh.nodes, 0, traversal, 1.0)
        while other:
            if other != shove.slot and not is_area(state, other):
                _meet(state, search, index, other)
            other = next_leaf(bvh.nodes, 0, traversal, 1.0)
    _sort_shoves(state, first)


@helper
def _sort_shoves(state: State, first: int) -> None:
    """By slot, so that the shape of a BVH decides nothing."""
    shoves = state.shoves
    for index in range(first + 1, shoves.count):
        for place in range(index, first, -1):
            a, b = shoves[place - 1], shoves[place]
            if a.slot < b.slot:
                break
            a.slot, a.direction, a.need, a.friction, b.slot, b.direction, b.need, b.friction = (
                b.slot,
                b.direction,
                b.need,
                b.friction,
                a.slot,
                a.direction,
                a.need,
                a.friction,
            )


@helper
def _gives_way(state: State, search: _Search, index: int) -> bool:
    """Straight on, along one wall, or along the crease of two. A part itself never gives way."""
    shove, count = state.shoves[index], state.shoves.count
    if is_area(state, shove.slot) or not state.colliders[shove.slot].enabled:
        return True
    way = shove.direction * state.masses[shove.slot].free_axes.linear
    first_wall = ZERO
    sine = LEAST_WEDGE
    search.wall, search.clash.depth = 0, shove.need
    for walls in range(3):
        if shove.depth:
            if dot(way, shove.direction) < sine * sine:
                return search.clash.depth < search.squeeze * tolerance_for(state.bodies[shove.slot].size)
            shove.travel = Spatial(way * (shove.need / dot(way, shove.direction)), ZERO)
        state.shoves.count = count
        _look_around(state, search, index)
        if not search.wall:
            return True
        if not shove.depth:
            break
        normal = search.clash.normal
        sine = _wedge_sine(shove.friction, _friction(state, shove.slot, search.wall))
        crease = unit(cross(first_wall, normal), ZERO)
        way = select(walls == 0, across(way, normal), crease * dot(shove.direction, crease))
        way, first_wall = way * state.masses[shove.slot].free_axes.linear, normal
    return False


@helper
def _hem_in(state: State, search: _Search, index: int, jammed: int, pinch: Pinch) -> None:
    """Gather the contact points with its pusher, with what is jammed beyond it, and with all that is immovable."""
    shove, traversal = state.shoves[index], scratch(Traversal)
    source, box = state.shoves[shove.source], grown(state.clip_bounds[shove.slot].box, pinch.margin)
    first = state.shoves.count
    for moving in range(2):
        bvh = state.moving_bvh if moving else state.static_bvh
        begin_traversal(traversal, middle_of(box), box.high - middle_of(box), ZERO)
        other = bvh.leaves and next_leaf(bvh.nodes, 0, traversal, 1.0)
        while other:
            solid = other != shove.slot and not is_area(state, other) and _bars(state, search, shove.slot, other)
            if solid or other == source.slot or other == jammed:
                _add_shove(state, search, other, shove.part, index)  # only as a list, to be sorted
            other = next_leaf(bvh.nodes, 0, traversal, 1.0)
    _sort_shoves(state, first)
    for place in range(first, state.shoves.count):
        other = state.shoves[place].slot
        add_stops(state, pinch, other, source.travel if other == source.slot else own_travel(state, other))
    state.shoves.count = first


@helper
def _void_after(state: State, index: int) -> None:
    """Drop the shoves that this one has caused, however indirectly."""
    for later in range(index + 1, state.shoves.count):
        shove = state.shoves[later]
        if shove.depth and (shove.source == index or state.shoves[shove.source].void):
            shove.void, shove.travel = True, STILL
            state.plans[shove.slot].visit = 0


@helper
def _turns_free(state: State, search: _Search, index: int, jammed: int) -> bool:
    shove, pinch = state.shoves[index], scratch(Pinch)
    slot, body = shove.slot, state.bodies[shove.slot]
    if shove.turned or state.graph[slot].joints or squared(state.masses[slot].free_axes.angular) == 0.0:
        return False
    if body.swing == 0.0 or is_gripped(state, slot, state.shoves[shove.source].slot, jammed, shove.need):
        return False
    pinch.slot, pinch.count = slot, 0
    pinch.margin = tolerance_for(body.size) + minimum(TURN_LEVERAGE * shove.need, search.reach + body.swing)
    pinch.floor, pinch.wall = unit(-state.settings.gravity, shove.direction), -search.clash.normal
    _hem_in(state, search, index, jammed, pinch)
    travel = find_turn(state, pinch)
    if not 0.0 < length(travel.angular) * body.swing <= pinch.margin:
        return False
    _void_after(state, index)
    shove.travel, shove.turned = travel, True
    _look_around(state, search, index)  # for what it pushes on the way; its walls have been dealt with
    return True


@helper
def _any_turns_free(state: State, search: _Search, index: int) -> bool:
    """The body that is jammed, or else one of those that push it."""
    jammed = search.wall
    while jammed and state.shoves[index].depth:
        if _turns_free(state, search, index, jammed):
            return True
        jammed, index = state.shoves[index].slot, state.shoves[index].source
    return False


@helper
def _change_speed(state: State, slot: int, direction: Vec3, speed: float, at_least: bool) -> None:
    velocity = state.velocities[slot]
    change = speed - dot(velocity.linear, direction)
    if (change > 0.0) == at_least:
        wake(state, slot)
        velocity.linear += direction * change
        reload_velocity(state, slot)


@helper
def _speed_up_row(state: State, search: _Search) -> None:
    """The solver would need many steps to pass a push down a row, or through a light body to a heavy one."""
    for index in range(state.shoves.count):
        shove = state.shoves[index]
        slop = PUSH_SLOP_SHARE * tolerance_for(state.bodies[shove.slot].size)
        travel = minimum(length(shove.travel.linear) - slop * shove.depth, search.reach + 2.0 * slop)
        if shove.depth > 1 and travel > 0.0 and not state.graph[shove.slot].joints:
            _change_speed(state, shove.slot, unit(shove.travel.linear, ZERO), travel / state.settings.dt, True)


@helper
def _halt(state: State, search: _Search, index: int) -> None:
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
def _note_victim(state: State, search: _Search, index: int) -> None:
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
def _start_search(state: State, search: _Search) -> None:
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
            _add_shove(state, search, slot, slot, -1).travel = travel
            search.reach = maximum(
                search.reach, length(travel.linear) + length(travel.angular) * state.bodies[slot].swing
            )
        slot = state.teams[slot].next


@helper
def _push_team(state: State, search: _Search) -> None:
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
            stuck = torn != 0 or not (_gives_way(state, search, index) or _any_turns_free(state, search, index))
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
    search = scratch(_Search)
    for index in range(start, stop):
        search.master = state.active_teams[index]
        _push_team(state, search)
        if not search.fits:
            state.resume_at = index
            return NO_ROOM
    return 0
