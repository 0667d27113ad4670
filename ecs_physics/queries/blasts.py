"""What an explosion reaches, how much of each body it sees, and how it pushes them."""

from typing import Annotated

from ecs_physics.components.collider import COLLIDER
from ecs_physics.components.loads import BETWEEN_CALLS, IMPULSE, add_load
from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.ecs.state import State
from ecs_physics.ecs.touching import LoadLog
from ecs_physics.geometry.collision.rays import Ray
from ecs_physics.geometry.shapes.baked import COMPOUND, MESH, PLANE
from ecs_physics.kernel.atomics import call
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import clamp, maximum, minimum, select
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.maths import (
    HUGE,
    IDENTITY,
    ONES,
    Y_AXIS,
    ZERO,
    Pose,
    Vec3,
    around,
    conjugate,
    intersection,
    length,
    middle_of,
    place,
    rotate,
    squared,
    unit,
)
from ecs_physics.kernel.tables import NO_ROOM, Row, Table, can_hold, has_room, scratch
from ecs_physics.queries.closest import EVERY, FROM_POINT
from ecs_physics.queries.filter import is_sought
from ecs_physics.queries.quick import Entries, send_ray
from ecs_physics.queries.rays import ONLY_COLLIDERS, hit_body
from ecs_physics.queries.search import Found, Search
from ecs_physics.queries.shapes import sort_found
from ecs_physics.tuning import tolerance_for

FALLOFFS = ("none", "linear", "quadratic")
"""The place of each is its exponent."""
_SIGHT_LINES = 32
_CORNER = 3  # surfaces that a blast may lie on at once
_SHORT = 1.0 - 1e-9  # of a line of sight, so that it stops before its own body


class Victim(Row):
    """A body within the radius. Row 0 stands for none."""

    slot: int
    found: int  # its place in the search's list, or -1 for a carrier that is only there for its parts
    linkage: int  # towards the first victim that it is jointed to
    carrier: int  # the victim that moves when this one is pushed: itself, or the dynamic body that it is bound to
    mass: float  # kg; of its linkage, kept by the first
    strongest: float  # among a carrier and its parts
    total: float
    exposure: float
    strength: float
    aim: Vec3  # m; the centre of pressure
    direction: Vec3
    impulse: float  # N s


class Blast(Row):
    position: Vec3
    radius: float
    impulse: float
    max_speed: float
    falloff: int
    mask: Long
    cover: Long
    eye: Vec3  # m; where lines of sight start
    victims: Annotated[Table[Victim], Role.SCRATCH]
    places: Annotated[Table[int], Role.SCRATCH]  # each slot's victim; all 0 between explosions


@helper
def falloff_at(blast: Blast, distance: float) -> float:
    left, share = clamp(1.0 - distance / blast.radius, 0.0, 1.0), select(distance <= blast.radius, 1.0, 0.0)
    for _ in range(blast.falloff):
        share *= left
    return share


@helper
def away_from(state: State, blast: Blast, point: Vec3) -> Vec3:
    away = point - blast.position
    return unit(select(squared(away) > 1e-18, away, -state.settings.gravity), Y_AXIS)


@helper
def _faces(state: State, blast: Blast, found: Found, normal: Vec3, skin: float) -> bool:
    """Whether a mesh has a front on this side of the point."""
    ray = scratch(Ray)
    ray.origin, ray.direction, ray.distance, ray.part = found.point + normal * (0.5 * skin), -normal, skin, 0
    return hit_body(state, found.slot, ray, blast.cover)


@helper
def _step_out(state: State, blast: Blast, found: Found, skin: float) -> bool:
    """Move the eye clear of a surface that it is on or just behind. Returns whether it was."""
    normal, height = found.normal, found.distance
    is_mesh = state.geometry.shapes[state.colliders[found.slot].shape].kind == MESH
    if is_mesh and not _faces(state, blast, found, normal, skin) and _faces(state, blast, found, -normal, skin):
        normal, height = -normal, -height  # a mesh has no inside, so distances behind it are positive too
    if not -skin <= height <= 0.25 * skin:
        return False
    blast.eye = found.point + normal * (0.5 * skin)
    return True


@helper
def _lift_eye(state: State, entries: Entries, search: Search, blast: Blast) -> int:
    """A blast on a wall may lie a hair inside it, from where rays would go right through."""
    skin = tolerance_for(blast.radius)
    blast.eye, search.margin = blast.position, skin
    for _ in range(_CORNER):
        search.pose, search.found.count = Pose(blast.eye, IDENTITY), 0
        if call(entries.find_closest, state, search, EVERY | FROM_POINT):
            return NO_ROOM
        sort_found(state, search.found)
        index = 0
        while index < search.found.count and not _step_out(state, blast, search.found[index], skin):
            index += 1
        if index == search.found.count:
            break
    return 0


@helper
def _enlist(blast: Blast, slot: int) -> int:
    if not blast.places[slot]:
        index = blast.places[slot] = blast.victims.count
        victim = blast.victims[index]
        victim.slot, victim.found, victim.linkage, victim.carrier = slot, -1, index, index
        victim.mass = victim.strongest = victim.total = victim.exposure = victim.strength = victim.impulse = 0.0
        blast.victims.count += 1
    return blast.places[slot]


@helper
def _list_victims(state: State, search: Search, blast: Blast) -> None:
    blast.victims.count = 1
    for index in range(search.found.count):
        blast.victims[_enlist(blast, search.found[index].slot)].found = index
    for index in range(1, search.found.count + 1):
        root = blast.victims[index].slot
        while state.teams[root].parent:
            root = state.teams[root].parent
        spared = state.entities[root].components & COLLIDER != 0 and not is_sought(state, search, root)
        if state.bodies[root].motion == DYNAMIC and not spared:
            blast.victims[index].carrier = _enlist(blast, root)


@helper
def _linkage_of(blast: Blast, index: int) -> int:
    victims = blast.victims
    while victims[index].linkage != index:
        victims[index].linkage = victims[victims[index].linkage].linkage
        index = victims[index].linkage
    return index


@helper
def _join(state: State, blast: Blast, slot: int) -> None:
    """If the entity is a joint between two dynamic victims."""
    joint = state.joints[slot]
    a, b = blast.places[joint.base], blast.places[joint.tip]
    dynamic = (state.bodies[joint.base].motion == DYNAMIC) & (state.bodies[joint.tip].motion == DYNAMIC)
    if a and b and dynamic and not joint.broken:
        a, b = _linkage_of(blast, a), _linkage_of(blast, b)
        blast.victims[maximum(a, b)].linkage = minimum(a, b)


@helper
def _find_linkages(state: State, blast: Blast) -> None:
    for index in range(1, blast.victims.count):
        node = state.graph[blast.victims[index].slot]
        edge = node.first_edge if node.joints else 0
        while edge:
            _join(state, blast, state.pairs[edge >> 1].joint)
            edge = state.pairs[edge >> 1].ends[edge & 1].next
    for index in range(state.edited.count):  # a ragdoll may be blown away before any step has seen its joints
        _join(state, blast, state.edited[index])
    for index in range(1, blast.victims.count):
        blast.victims[_linkage_of(blast, index)].mass += state.masses[blast.victims[index].slot].mass


@helper
def _is_in_sight(entries: Entries, search: Search, blast: Blast, index: int, direction: Vec3, distance: float) -> bool:
    """Bodies of one linkage do not cover each other."""
    travelled = 0.0
    while travelled < distance * _SHORT:
        start = blast.eye + direction * travelled
        send_ray(entries, search, start, direction, distance * _SHORT - travelled, ONLY_COLLIDERS)
        if not search.ray.slot:
            break
        other = blast.places[search.ray.slot]
        if not other or _linkage_of(blast, other) != _linkage_of(blast, index):
            return False
        travelled += search.ray.distance + 1e-6 * blast.radius
    return True


@helper
def _sample(number: int) -> Vec3:
    """Points in the cube from -1 to 1, at 16 levels along each axis. Half a turn about an axis leaves the set alike."""
    k, flip_x, flip_y = number >> 2, 1.0 - 2.0 * (number & 1), 1.0 - (number & 2)
    levels = Vec3(float(k), float((3 * k + 5) % 8), float((5 * k + 3) % 8))
    return (levels + 0.5) * Vec3(flip_x, flip_y, flip_x * flip_y * (1.0 - 2.0 * (k & 1))) * 0.125


@helper
def _look_at(state: State, entries: Entries, search: Search, blast: Blast, index: int) -> None:
    """Aim lines of sight at points spread through the body's own box, as far as that lies within the blast's."""
    victim, ray = blast.victims[index], scratch(Ray)
    if search.found[victim.found].distance <= 0.0:
        victim.exposure, victim.aim = 1.0, state.bodies[victim.slot].centre
        return
    shape, pose = state.geometry.shapes[state.colliders[victim.slot].shape], pose_of(state.transforms[victim.slot])
    own = around(shape.middle, select(shape.kind == PLANE, ONES * HUGE, shape.half + shape.radius))
    box = intersection(own, around(rotate(conjugate(pose.rotation), blast.eye - pose.position), ONES * blast.radius))
    met, seen, weight, moment, beside, beside_moment = 0, 0, 0.0, ZERO, 0.0, ZERO
    for number in range(_SIGHT_LINES):
        offset = place(pose, middle_of(box) + (box.high - middle_of(box)) * _sample(number)) - blast.eye
        share = falloff_at(blast, length(offset))
        ray.origin, ray.direction, ray.distance, ray.part = blast.eye, unit(offset, Y_AXIS), blast.radius, 0
        if hit_body(state, victim.slot, ray, blast.mask):
            met += 1
            if _is_in_sight(entries, search, blast, index, ray.direction, ray.distance):
                seen, weight, moment = seen + 1, weight + share, moment + offset * share
        elif shape.kind < COMPOUND:  # it passes a round body, and counts only so as to keep the aim centred
            beside, beside_moment = beside + share, beside_moment + offset * share
    nearest = search.found[victim.found].point - blast.eye
    if not met:
        met, seen = 1, int(_is_in_sight(entries, search, blast, index, unit(nearest, Y_AXIS), length(nearest)))
    victim.exposure = seen / met
    weight, moment = weight + beside * victim.exposure, moment + beside_moment * victim.exposure
    victim.aim = blast.eye + (moment * (1.0 / weight) if weight > 0.0 else nearest)


@helper
def _push(state: State, blast: Blast, victim: Victim) -> None:
    """A carrier and its parts share the push of the most exposed among them, and a linkage shares one by mass."""
    carrier = blast.victims[victim.carrier]
    mass = state.masses[carrier.slot].mass
    impulse = blast.impulse * carrier.strongest * (mass / blast.victims[_linkage_of(blast, victim.carrier)].mass)
    if state.bodies[carrier.slot].motion == DYNAMIC:
        impulse = clamp(impulse, -blast.max_speed * mass, blast.max_speed * mass)
    victim.impulse = impulse * (victim.strength / carrier.total)
    victim.direction = away_from(state, blast, victim.aim)
    if victim.impulse != 0.0:
        push = victim.direction * victim.impulse
        add_load(state, scratch(LoadLog), BETWEEN_CALLS, carrier.slot, IMPULSE, push, victim.aim)


@kernel
def detonate(state: State, entries: Entries, search: Search, blast: Blast) -> int:
    """The search has the filter of what is hit, and a sphere for its shape. It ends with the victims in `found`."""
    blast.mask, static = search.mask, search.static
    if not (can_hold(search.found, 1) & can_hold(blast.places, state.entities.count)):
        return NO_ROOM
    search.mask, search.static = blast.cover, True
    status = _lift_eye(state, entries, search, blast)
    search.mask, search.static = blast.mask, static
    if status:
        return NO_ROOM
    search.pose, search.margin, search.found.count = Pose(blast.position, IDENTITY), blast.radius, 0
    if call(entries.find_closest, state, search, EVERY | FROM_POINT):
        return NO_ROOM
    soft = state.soft_bodies.rows.count
    if not (can_hold(blast.victims, 2 * search.found.count + soft + 1) & has_room(search.found, soft)):
        return NO_ROOM
    sort_found(state, search.found)
    _list_victims(state, search, blast)
    _find_linkages(state, blast)
    search.mask, search.static = blast.cover, True
    for index in range(1, search.found.count + 1):
        _look_at(state, entries, search, blast, index)
        victim = blast.victims[index]
        victim.strength = victim.exposure * falloff_at(blast, search.found[victim.found].distance)
        carrier = blast.victims[victim.carrier]
        carrier.strongest, carrier.total = maximum(carrier.strongest, victim.strength), carrier.total + victim.strength
    search.mask, search.static = blast.mask, static
    for index in range(1, blast.victims.count):
        if blast.victims[index].strength > 0.0:
            _push(state, blast, blast.victims[index])
        blast.places[blast.victims[index].slot] = 0
    return 0
