"""A body as convex parts, and how two bodies are about to move against each other."""

from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.body import BodyRow
from ecs_physics.dynamics.contacts import Pair
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.parts import Parts, begin_parts, shape_part
from ecs_physics.geometry.collision.patch import Patch
from ecs_physics.geometry.shapes.baked import shape_aabb
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import maximum, minimum, select, sqrt
from ecs_physics.kernel.maths import Pose, Vec3, grown, squared
from ecs_physics.tuning import SPIN_MARGIN_SHARE


@helper
def part_of(state: State, slot: int, part: int) -> tuple[int, Pose]:
    """The shape and the world pose of one convex part. A simple shape is its own part 0."""
    return shape_part(state.geometry, state.colliders[slot].shape, pose_of(state.transforms[slot]), part)


@helper
def relative_travel(a: BodyRow, b: BodyRow) -> Vec3:
    return b.travel + b.fall - a.travel - a.fall


@helper
def longest_fall(a: BodyRow, b: BodyRow) -> float:
    """Either may be held up while the other falls."""
    return sqrt(maximum(squared(a.fall), squared(b.fall)))


@helper
def recycle_distance_for(pair: Pair, patch: Patch, rounding: float) -> float:
    """How far a pair may move on these points. Until they touch, the plane between sharp shapes may bar a near miss."""
    apart = (rounding == 0.0) & (patch.separation > patch.flat)
    return select(apart, minimum(patch.separation, pair.tolerance), pair.tolerance)


@helper
def contact_margin(pair: Pair, a: BodyRow, b: BodyRow) -> float:
    """How much separation may close in this step by anything but straight travel."""
    return pair.tolerance + longest_fall(a, b) + minimum(a.spin + b.spin, SPIN_MARGIN_SHARE * minimum(a.size, b.size))


@helper
def begin_children_near(
    state: State, parts: Parts, slot: int, pose: Pose, other: int, margin: float, travel: Vec3
) -> None:
    """Search a body at `pose` for the parts that may come within `margin` of another, as it makes `travel`."""
    geometry = state.geometry
    box = shape_aabb(geometry, geometry.shapes[state.colliders[other].shape], pose_of(state.transforms[other]))
    begin_parts(geometry, parts, state.colliders[slot].shape, pose, grown(box, margin), -travel)
