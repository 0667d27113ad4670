"""How one pushed body gives way: straight on, along walls, or by turning. What it meets is pushed in its turn."""

from ecs_physics.components.mover import is_mover
from ecs_physics.components.team import master_of
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.ecs.graph import pair_with
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import layers_of, masks_of
from ecs_physics.geometry.shapes.baked import COMPOUND
from ecs_physics.geometry.traversal import Traversal, begin_traversal, next_leaf
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.lanes import maximum, minimum, select, sqrt
from ecs_physics.kernel.maths import STILL, ZERO, Spatial, across, cross, dot, grown, length, middle_of, squared, unit
from ecs_physics.kernel.tables import Row, has_room, scratch
from ecs_physics.queries.filter import are_related, is_area, is_older, is_pushed_by, is_waived, may_meet
from ecs_physics.systems.narrow_phase.surfaces import friction_between
from ecs_physics.systems.teams.obstacles import Clash, find_clash, own_travel
from ecs_physics.systems.teams.rows import Shove
from ecs_physics.systems.teams.turning import Pinch, add_stops, find_turn, is_gripped
from ecs_physics.tuning import LEAST_WEDGE, PUSH_SLOP_SHARE, TURN_LEVERAGE, tolerance_for


class PushSearch(Row):
    """One team's."""

    master: int
    squeeze: float  # the share of a body's tolerance by which it may be squeezed
    reach: float  # m; the farthest that any part's surface moves
    fits: bool  # false if a table ran out of room
    wall: int  # the immovable thing most in the way of the present shove, or 0
    clash: Clash  # with that
    friction: float


@formula
def _wedge_sine(first: float, second: float) -> float:
    """Two surfaces with these frictions grip a body if they are within atan(first) + atan(second) of facing."""
    sine = (first + second) / sqrt((1.0 + first * first) * (1.0 + second * second))
    return maximum(select(first * second < 1.0, sine, 1.0), LEAST_WEDGE)


@helper
def _stops_part(state: State, part: int, other: int) -> bool:
    """With `clip`, what does not give way stops a part itself."""
    wanted = state.movers[state.plans[part].driver].clip and masks_of(state, part) & layers_of(state, other) != 0
    return wanted and master_of(state, other) != master_of(state, part) and not are_related(state, part, other)


@helper
def _is_passable(state: State, search: PushSearch, other: int) -> bool:
    return master_of(state, other) == search.master and not (
        state.teams[other].solid_for_team or is_mover(state, other) or state.plans[other].moves
    )


@helper
def _bars(state: State, search: PushSearch, slot: int, other: int) -> bool:
    """Whether `other` stops a pushed body, and does not give way to it."""
    meets = is_pushed_by(state, slot, other) and may_meet(state, slot, other) and not is_waived(state, slot, other)
    return meets and not is_pushed_by(state, other, slot) and not _is_passable(state, search, other)


@helper
def _pass_into(state: State, slot: int, mate: int) -> None:
    """A team mate that is not solid for the team lets what the team pushes sink into it, for this step."""
    index = pair_with(state, slot, mate)
    if index:
        state.pairs[index].points, state.pairs[index].stale = 0, True


@helper
def add_shove(state: State, search: PushSearch, slot: int, part: int, source: int) -> Shove:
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
def _leaves_behind(state: State, shove: Shove, other: int) -> bool:
    """A convex body that slides away from a convex pusher cannot run into it: the plane between them stays."""
    source, shapes = state.shoves[maximum(shove.source, 0)], state.geometry.shapes
    if not shove.depth or other != source.slot or shove.turned or squared(source.travel.angular) > 0.0:
        return False
    return maximum(shapes[state.colliders[other].shape].kind, shapes[state.colliders[shove.slot].shape].kind) < COMPOUND


@helper
def _meet(state: State, search: PushSearch, index: int, other: int) -> None:
    shove, clash = state.shoves[index], scratch(Clash)
    slot, is_dynamic = shove.slot, state.bodies[other].motion == DYNAMIC
    yields = is_dynamic and may_meet(state, slot, other) and is_pushed_by(state, other, slot)
    if shove.depth:
        matters = yields or (is_pushed_by(state, slot, other) and may_meet(state, slot, other))
    else:
        matters = yields or (not is_dynamic and _stops_part(state, slot, other))
    if not matters:
        return
    find_clash(state, slot, shove.travel, other, yields, clash)
    if not clash.depth > 0.0 or is_waived(state, slot, other):
        return
    if yields:
        need = minimum(clash.depth, 3.0 * search.reach + tolerance_for(state.bodies[other].size))
        onward = add_shove(state, search, other, shove.part, index)
        onward.direction, onward.need, onward.depth = clash.normal, need, shove.depth + 1
        onward.friction = friction_between(state, slot, clash.own_part, other, clash.their_part)
    elif _is_passable(state, search, other):
        _pass_into(state, slot, other)
    elif clash.depth > search.clash.depth or (
        clash.depth == search.clash.depth and is_older(state, other, search.wall)
    ):
        search.wall = other
        search.clash.depth = clash.depth
        search.clash.normal = clash.normal
        search.friction = friction_between(state, slot, clash.own_part, other, clash.their_part)


@helper
def _look_around(state: State, search: PushSearch, index: int) -> None:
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
            if other != shove.slot and not (is_area(state, other) or _leaves_behind(state, shove, other)):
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
            a.slot, b.slot = b.slot, a.slot
            a.direction, b.direction = b.direction, a.direction
            a.need, b.need = b.need, a.need
            a.friction, b.friction = b.friction, a.friction


@helper
def gives_way(state: State, search: PushSearch, index: int) -> bool:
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
        sine = _wedge_sine(shove.friction, search.friction)
        crease = unit(cross(first_wall, normal), ZERO)
        way = select(walls == 0, across(way, normal), crease * dot(shove.direction, crease))
        way, first_wall = way * state.masses[shove.slot].free_axes.linear, normal
    return False


@helper
def _hem_in(state: State, search: PushSearch, index: int, jammed: int, pinch: Pinch) -> None:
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
                add_shove(state, search, other, shove.part, index)  # only as a list, to be sorted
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
def _turns_free(state: State, search: PushSearch, index: int, jammed: int) -> bool:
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
def any_turns_free(state: State, search: PushSearch, index: int) -> bool:
    """The body that is jammed, or else one of those that push it."""
    jammed = search.wall
    while jammed and state.shoves[index].depth:
        if _turns_free(state, search, index, jammed):
            return True
        jammed, index = state.shoves[index].slot, state.shoves[index].source
    return False
