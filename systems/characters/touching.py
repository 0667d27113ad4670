"""What a character's casts run into: the bodies that it pushes, and its walls and ceilings."""

from ecs_physics.components.character import CHARACTER
from ecs_physics.components.loads import load_once
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.contacts import Load, Manifold, Pair
from ecs_physics.dynamics.response import inverse_mass_along, inverse_mass_of
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import clamp, maximum, minimum, reciprocal, select
from ecs_physics.kernel.maths import HUGE, ZERO, Spatial, Vec3, across, cross, dot, point_velocity, squared, unit
from ecs_physics.systems.activity import wake
from ecs_physics.systems.characters.carrying import ground_motion
from ecs_physics.systems.characters.loads import add_touch
from ecs_physics.systems.characters.pacing import wish_of
from ecs_physics.systems.characters.rows import Bump, Walker
from ecs_physics.systems.characters.sensing import is_gentle
from ecs_physics.systems.characters.sliding import along_crease, glides
from ecs_physics.tuning import FLAT_SHARE, RELEASE_SHARE

_OVERHEAD = -0.7  # cosines
_SAME_WALL = 0.9


@helper
def _feel(state: State, walker: Walker, normal: Vec3) -> None:
    character = state.characters[walker.slot]
    if dot(normal, walker.up) < _OVERHEAD:
        character.on_ceiling = True
    elif not (character.on_wall or is_gentle(walker, normal)):
        character.on_wall, character.wall_normal = True, normal + ZERO


@helper
def _velocity_at(state: State, other: int, point: Vec3) -> Vec3:
    if state.entities[other].components & CHARACTER and not state.bodies[other].led:  # it may not have walked yet
        theirs = state.characters[other]
        return theirs.carried + theirs.drift * state.time_scales[theirs.time_group] + theirs.walked
    return point_velocity(ground_motion(state, other), point - state.bodies[other].centre)


@helper
def _push(state: State, other: int, arm: Vec3, inward: Vec3, lag: float, most: float) -> tuple[float, float]:
    """Just hard enough to keep the body ahead. Returns the force, and the speed that it would add to a free body."""
    inverse_mass, dt = inverse_mass_of(state.masses[other], state.bodies[other].rotation), state.settings.dt
    give = inverse_mass_along(inverse_mass, arm, inward)
    force = clamp(lag * select(give > 0.0, reciprocal(give * dt), HUGE), 0.0, most)
    wake(state, other)
    load_once(state, other, Spatial(inward * force, cross(arm, inward * force)))
    return force, force * give * dt


@helper
def _is_repeat(walker: Walker, bump: Bump, index: int) -> bool:
    for earlier in range(walker.first_bump, index):
        if walker.bumps[earlier].other == bump.other and dot(walker.bumps[earlier].normal, bump.normal) > _SAME_WALL:
            return True
    return False


@helper
def press(state: State, walker: Walker, pace: Vec3) -> Vec3:
    """Push what it has bumped into at `pace`, and return what is left of that. Its row is still as the step began.

    A body is pushed level with its centre, so that it slides and does not topple.
    """
    character, scale = state.characters[walker.slot], walker.scale
    up = select(glides(state, walker), ZERO, walker.up)
    left, wall, strength = pace, ZERO, character.push_force
    for index in range(walker.first_bump, walker.bump_count):
        bump = walker.bumps[index]
        other, centre = bump.other, state.bodies[bump.other].centre
        if _is_repeat(walker, bump, index) or (other == walker.ground and state.bodies[other].motion == DYNAMIC):
            continue
        inward, arm = unit(across(-bump.normal * walker.free, up), ZERO), across(bump.point - centre, up)
        ahead = dot(_velocity_at(state, other, centre + arm) - character.carried, inward)
        speed = maximum(minimum(dot(character.pace, inward) * scale, dot(character.walked, inward)) - ahead, 0.0)
        if state.bodies[other].motion == DYNAMIC and not state.entities[other].components & CHARACTER:
            force, gain = _push(state, other, arm, inward, dot(pace, inward) * scale - ahead, strength)
            impulse, strength, ahead = force * state.settings.dt, strength - force, ahead + gain
        else:
            force = character.push_force * maximum(dot(unit(wish_of(state, walker), ZERO), inward), 0.0)
            impulse = maximum(character.mass * speed, force * state.settings.dt)
        add_touch(state, walker.slot, other, bump.normal, impulse, speed)
        _feel(state, walker, bump.normal)
        excess = dot(left, inward) - maximum(ahead, 0.0) / scale
        if excess > 0.0:
            left -= inward * excess
            left, wall = select(dot(left, wall) > 1e-9 * excess, along_crease(left, wall, inward), left), inward
    return left


@helper
def _feel_manifold(state: State, walker: Walker, pair: Pair, manifold: Manifold, normal: Vec3, moved: Vec3) -> None:
    """What is low enough to be a step is no wall."""
    character, opened = state.characters[walker.slot], dot(moved, normal)
    within, centre = RELEASE_SHARE * pair.tolerance, state.bodies[pair.ends[1].body].centre
    lowest = select(
        character.ground != 0, dot(character.ground_point, walker.up) + character.step_height + walker.probe, -HUGE
    )
    shift = select(pair.ends[1].body == walker.slot, moved, ZERO)
    for k in range(manifold.count):
        load = manifold.points[k].load
        struck = load.total > 0.0 and dot(normal, walker.up) < _OVERHEAD
        is_near = load.separation + maximum(opened, 0.0) <= within and opened >= -within
        if (struck or is_near) and dot(centre - shift + manifold.points[k].anchor, walker.up) > lowest:
            _feel(state, walker, normal)


@helper
def feel_around(state: State, walker: Walker, moved: Vec3) -> None:
    """Once the casts have `moved` it: note the walls and ceilings among its contacts, and bring those up to date.

    The solver has followed only its own part of the motion, so a body that is pushed would seem to draw away.
    """
    edge = state.graph[walker.slot].first_edge
    while edge:
        pair, side = state.pairs[edge >> 1], edge & 1
        keeps_up = pair.touching and state.bodies[pair.ends[1 - side].body].row > 0
        index, edge = pair.manifold, pair.ends[side].next
        while index:
            manifold = state.manifolds[index]
            index, normal = manifold.next, manifold.normal * select(side == 1, 1.0, -1.0)
            if manifold.count and not is_gentle(walker, normal):
                _feel_manifold(state, walker, pair, manifold, normal, moved)
            for k in range(manifold.count if keeps_up and squared(moved) > 0.0 else 0):
                load = manifold.points[k].load
                separation = maximum(load.separation + dot(moved, normal), minimum(load.separation, 0.0))
                manifold.points[k].load = Load(separation, load.impulse, load.total)
            pair.stale |= manifold.count > 0 and abs(dot(moved, normal)) > FLAT_SHARE * FLAT_SHARE * pair.tolerance
