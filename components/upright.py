"""Which way is up for a character, and the rotation with which it stands."""

from ecs_physics.ecs.state import State
from ecs_physics.geometry.shapes.baked import BOX, CAPSULE, CONE, CYLINDER
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import is_set, select
from ecs_physics.kernel.maths import (
    Y_AXIS,
    Z_AXIS,
    ZERO,
    Quat,
    Vec3,
    arc,
    compose,
    cross,
    dot,
    normalised,
    rotate,
    squared,
    unit,
)

SAME_AXIS = 1e-24
"""The squared difference of two unit vectors that only rounding tells apart."""
_ALIKE = 1e-10  # the same, if one may have been through float32
_PILLARS = 1 << CAPSULE | 1 << CYLINDER | 1 << CONE


@helper
def follows_gravity(state: State, slot: int) -> bool:
    """Whether the gravity of areas counts for its up."""
    return state.characters[slot].follow_gravity or squared(state.settings.gravity) == 0.0


@helper
def known_up(state: State, slot: int) -> Vec3:
    """Between steps. Zero if nothing gives it one."""
    character = state.characters[slot]
    if is_set(character.up.x):
        return character.up
    in_area = follows_gravity(state, slot) and state.graph[slot].areas > 0
    return select(in_area, character.upward, unit(-state.settings.gravity, ZERO))


@helper
def _is_pillar(state: State, slot: int) -> bool:
    """Whether its shape was plainly made to stand along its own Y axis."""
    standing = state.characters[slot].standing_shape
    shape = state.geometry.shapes[select(standing > 0, standing - 1, state.colliders[slot].shape)]
    post = shape.kind == BOX and shape.half.x == shape.half.z < shape.half.y
    return state.colliders[slot].enabled and (post or _PILLARS >> shape.kind & 1 == 1)


@helper
def stood(state: State, slot: int, rotation: Quat, up: Vec3) -> Quat:
    """`rotation` with its Y axis turned to `up`, unless it lies otherwise on purpose.

    An up that is not the world's always turns it. The world's turns a pillar that has only a heading, or that stood
    along the up before. Any shape that stood along an up other than Y goes on to the next, as when `up` is unset.
    """
    character, axis = state.characters[slot], rotate(rotation, Y_AXIS)
    if squared(up) == 0.0 or squared(axis - up) < SAME_AXIS:
        return rotation
    own = squared(up - unit(-state.settings.gravity, ZERO)) > _ALIKE
    was_upright = squared(axis - character.upward) < _ALIKE and squared(up - character.upward) > 0.0
    is_heading = squared(rotate(rotation, up) - up) < _ALIKE
    parallel = squared(cross(axis, up)) < _ALIKE
    tilted = squared(axis - Y_AXIS) > _ALIKE
    asked = own or (was_upright and (tilted or character.follow_gravity or is_set(character.up.x)))
    if not (asked or (_is_pillar(state, slot) and (was_upright or is_heading) and not parallel)):
        return rotation
    if dot(axis, up) < -0.5:  # it rolls over first, as the shortest arc is ill-defined
        rotation, axis = compose(rotation, Quat(Z_AXIS, 0.0)), -axis
    return normalised(compose(arc(axis, up), rotation))
