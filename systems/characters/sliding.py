"""Moves a character by casts: along walls, up slopes and over steps, or in flight along anything."""

from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import HUGE, ZERO, Vec3, across, cross, dot, length, squared, unit
from ecs_physics.systems.characters.rows import SLIDES, Walker
from ecs_physics.systems.characters.sensing import find_ground, is_gentle, is_taller, slope_underfoot
from ecs_physics.systems.characters.sweeping import sweep

_CLEARANCE = 1e-4  # of the motion that is left, so that rounding does not hit the same wall again
_BRINK = 0.1  # the same when it is stuck: a round foot just short of an edge is told the normal of the face beyond


@formula
def along_crease(motion: Vec3, first: Vec3, second: Vec3) -> Vec3:
    """The part that runs along both of two planes."""
    crease = unit(cross(first, second), ZERO)
    return crease * dot(motion, crease)


@helper
def _up_slope(motion: Vec3, normal: Vec3, up: Vec3, clearance: float) -> Vec3:
    return motion + up * ((clearance * length(motion) - dot(motion, normal)) / dot(normal, up))


@helper
def _note_bump(walker: Walker) -> None:
    bump = walker.bumps[walker.bump_count]
    bump.other, bump.point, bump.normal = walker.hit, walker.cast.point, walker.cast.normal
    walker.bump_count += 1


@helper
def glides(state: State, walker: Walker) -> bool:
    """Whether slopes and steps are nothing special to it."""
    return walker.pinned or (walker.flies and not state.characters[walker.slot].ground)


@helper
def slide(state: State, walker: Walker, position: Vec3, wish: Vec3, slope: Vec3, highest: float) -> tuple[Vec3, bool]:
    """Go up gentle slopes and along all else, which is taken as upright unless it `glides`.

    Also returns whether it met a wall that may end below the height `highest`. If `slope` is not zero, it is the normal
    of the ground, which saves the cast that would find it.
    """
    climbs = not glides(state, walker)
    up = select(climbs, walker.up, ZERO)
    rising = climbs and dot(wish, slope) < -_CLEARANCE * length(wish)
    motion = _up_slope(wish, slope, up, _CLEARANCE) if rising else wish
    wall = ZERO
    low = False
    for turn in range(SLIDES):
        if not dot(motion, wish) > 1e-6 * squared(wish):
            break
        position = sweep(state, walker, position, motion, 0.0)
        if not walker.hit:
            break
        normal, motion = walker.cast.normal, motion * (1.0 - walker.cast.fraction)
        if is_gentle(walker, normal) and dot(normal, up) > 0.0:
            clearance = select(turn > 0 and walker.cast.fraction == 0.0, _BRINK, _CLEARANCE)
            motion = _up_slope(motion, normal, up, clearance)
            continue
        _note_bump(walker)
        low = low or (climbs and not is_taller(state, walker, highest))
        normal = unit(across(normal * walker.free, up), unit(-wish, ZERO))
        motion, away = across(across(motion, up), normal), normal
        if dot(motion, wall) < 0.0:
            motion, away = select(climbs, ZERO, along_crease(motion, wall, normal)), normal + wall
        motion, wall = motion + away * (_CLEARANCE * length(motion)), normal
    return position, low


@helper
def walk(state: State, walker: Walker, start: Vec3, wish: Vec3) -> Vec3:
    """If a low wall is in the way, try over it: up by a step's height, along, and down onto ground."""
    character, up = state.characters[walker.slot], walker.up
    highest = dot(character.ground_point, up) + character.step_height + 0.25 * walker.probe
    climbs, slope = character.ground != 0 and character.step_height > 0.0, slope_underfoot(state, walker)
    plain, low = slide(state, walker, start, wish, slope, select(climbs, highest, -HUGE))
    if not low:
        return plain
    raised = sweep(state, walker, start, up * (character.step_height + walker.probe), 0.0)
    bumps = walker.bump_count
    ahead = slide(state, walker, raised, wish, ZERO, -HUGE)[0]
    landed = find_ground(state, walker, ahead, dot(ahead - start, up) + walker.probe, -HUGE, highest)
    if walker.ground and dot(landed - plain, wish) > 1e-3 * squared(wish):
        walker.first_bump = bumps
        return landed
    walker.bump_count = bumps
    return plain
