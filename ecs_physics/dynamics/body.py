"""What the engine derives from a body's components: how it moves, and its mass."""

from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.layouts import Single
from ecs_physics.kernel.maths import (
    ONES,
    ZERO,
    Quat,
    Spatial,
    Symmetric,
    Vec3,
    inverted,
    outer,
    rotate_tensor,
    squared,
)
from ecs_physics.kernel.tables import Row
from ecs_physics.kernel.values import Value, value_type

STATIC, KINEMATIC, DYNAMIC = range(3)


@value_type
class Scales(Value):
    linear: float
    angular: float


@value_type
class InverseMass(Value):
    """The inverse of mass and of inertia. The first is by world axis, so that an axis can be locked."""

    linear: Vec3
    angular: Symmetric


class BodyRow(Row):
    """What the collision stages read of both bodies of every pair, in two cache lines."""

    centre: Vec3  # m; of mass, in the world
    rotation: Quat  # a copy of the transform's
    travel: Vec3  # m; how far its velocity takes it in a step
    spin: Single[float]  # m; how far its spin moves its surface in a step
    swing: Single[float]  # m; from the centre of mass to the farthest point of the shape's core
    rounding: Single[float]  # m; how far the shape reaches beyond its core
    row: int  # its place in `awake` and in the solver; 0 while asleep or static
    motion: int
    fall: Single[Vec3]  # m; how much farther its acceleration takes it in a step
    size: Single[float]  # m; the radius of a ball that holds its shape
    inner: Single[float]  # m; the radius of a ball that fits into each of its convex parts
    led: bool  # its team's plan moves it: it is a mover, or bound
    parked: bool  # it, or one that it is bound to, is not `enabled`
    invalid: bool  # the solver's result was not finite or beyond the world's end, so it was not moved
    unpredicted: bool  # `travel`, `spin` and `fall` are out of date
    wheeled: bool  # it is a vehicle


class MassRow(Row):
    """Derived from the collider and the rigid body."""

    mass: float  # kg
    centre: Vec3  # m; local
    inertia: Symmetric  # kg m²; local, about the centre
    gravity_scale: float
    anisotropic: bool  # its inertia differs between axes
    free_axes: Single[Spatial]  # 1 on each free world axis and 0 on each locked one; all 0 unless dynamic


@formula
def free_axes_of(lock: int) -> Spatial:
    """`lock` has a bit for each axis, and then one for the turn about each."""
    free = [select(lock & 1 << bit == 0, 1.0, 0.0) for bit in range(6)]
    return Spatial(Vec3(*free[:3]), Vec3(*free[3:]))


@inlined
def inverse_on_free_axes(inertia: Symmetric, free: Vec3) -> Symmetric:
    """Inverts the free block alone; zeroing rows of the full inverse would be wrong for a tilted body."""
    if squared(free) == 3.0:
        return inverted(inertia)
    mask = outer(free)
    return inverted(inertia * mask + Symmetric(ONES - free, ZERO)) * mask


@inlined
def world_inertia(mass: MassRow, rotation: Quat) -> Symmetric:
    return rotate_tensor(rotation, mass.inertia) if mass.anisotropic else mass.inertia


@helper
def world_inverse_inertia(mass: MassRow, rotation: Quat) -> Symmetric:
    return inverse_on_free_axes(world_inertia(mass, rotation), mass.free_axes.angular)
