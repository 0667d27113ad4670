"""The short way for the arguments of a `move_to`."""

import math

from ecs_physics.ecs.places import normalise
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.maths import Pose, Vec3
from ecs_physics.kernel.objects import Numbers, Object, Python, as_vector, quaternion_in, read_reals
from ecs_physics.kernel.tables import scratch
from ecs_physics.validation.checks import FARTHEST


@helper
def with_plain_changes(python: Python, pose: Pose, position: Object, rotation: Object) -> Pose:
    """As `transform.with_changes`. Its position is NaN unless both are plainly allowed."""
    moved, turn = pose.position if position == python.none else as_vector(python, position, FARTHEST), scratch(Numbers)
    if rotation == python.none:
        return Pose(moved, pose.rotation)
    if read_reals(python, rotation, 4, -FARTHEST, FARTHEST, turn) and normalise(turn):
        return Pose(moved, quaternion_in(turn))
    return Pose(Vec3(math.nan, math.nan, math.nan), pose.rotation)
