"""Vectors, quaternions, matrices, poses and AABBs, written once for scalars, lanes and plain Python."""

from ecs_physics.kernel.decorators import formula, inlined
from ecs_physics.kernel.lanes import absolute, any_lane, maximum, minimum, reciprocal, select, signed, sqrt
from ecs_physics.kernel.values import Value, value_type

HUGE = 1e30
"""Beyond any real quantity, yet finite in float32."""


@value_type
class Vec3(Value):
    x: float
    y: float
    z: float


@value_type
class Quat(Value):
    vector: Vec3
    w: float


@value_type
class Mat3(Value):
    """Stored by columns: the images of the three axes."""

    x: Vec3
    y: Vec3
    z: Vec3

    def __matmul__(self, v: Vec3) -> Vec3:
        return self.x * v.x + self.y * v.y + self.z * v.z


@value_type
class Symmetric(Value):
    """A symmetric 3 by 3 matrix. `off` holds the entries yz, zx and xy."""

    diagonal: Vec3
    off: Vec3

    def __matmul__(self, v: Vec3) -> Vec3:
        off = self.off
        return self.diagonal * v + Vec3(off.z * v.y + off.y * v.z, off.z * v.x + off.x * v.z, off.y * v.x + off.x * v.y)


@value_type
class Spatial(Value):
    """A spatial vector: a velocity (twist), a small displacement, a force with its torque (wrench), or an impulse."""

    linear: Vec3
    angular: Vec3


@value_type
class Pose(Value):
    position: Vec3
    rotation: Quat


@value_type
class AABB(Value):
    """An axis-aligned bounding box."""

    low: Vec3
    high: Vec3


ZERO = Vec3(0.0, 0.0, 0.0)
ONES = Vec3(1.0, 1.0, 1.0)
X_AXIS = Vec3(1.0, 0.0, 0.0)
Y_AXIS = Vec3(0.0, 1.0, 0.0)
Z_AXIS = Vec3(0.0, 0.0, 1.0)
IDENTITY = Quat(ZERO, 1.0)
STILL = Spatial(ZERO, ZERO)
EMPTY_AABB = AABB(ONES * HUGE, ONES * -HUGE)


@formula
def dot(p: Vec3, q: Vec3) -> float:
    return p.x * q.x + p.y * q.y + p.z * q.z


@formula
def cross(p: Vec3, q: Vec3) -> Vec3:
    return Vec3(p.y * q.z - p.z * q.y, p.z * q.x - p.x * q.z, p.x * q.y - p.y * q.x)


@formula
def squared(v: Vec3) -> float:
    return dot(v, v)


@formula
def length(v: Vec3) -> float:
    return sqrt(dot(v, v))


@formula
def unit(v: Vec3, fallback: Vec3) -> Vec3:
    size = length(v)
    return select(size > 0.0, v * reciprocal(size), fallback)


@formula
def capped(v: Vec3, limit: float) -> Vec3:
    """Clamp its length."""
    return select(squared(v) > limit * limit, v * (limit / length(v)), v)


@inlined
def kept_within(v: Vec3, limit: float) -> Vec3:
    """`capped` for a vector that seldom needs it, so the square root is skipped."""
    return capped(v, limit) if any_lane(squared(v) > limit * limit) else v


@formula
def across(v: Vec3, normal: Vec3) -> Vec3:
    """The projection of `v` on the plane with this unit normal."""
    return v - normal * dot(v, normal)


@formula
def perpendicular(normal: Vec3) -> Vec3:
    """A unit tangent to a unit normal."""
    v = select(abs(normal.x) > 0.5, Vec3(normal.y, -normal.x, 0.0), Vec3(0.0, normal.z, -normal.y))
    return v * (1.0 / length(v))


@formula
def largest(v: Vec3) -> float:
    return maximum(v.x, maximum(v.y, v.z))


@formula
def axis_of_largest(v: Vec3) -> Vec3:
    most = largest(v)
    return select(v.x == most, X_AXIS, select(v.y == most, Y_AXIS, Z_AXIS))


@formula
def main_axis(v: Vec3) -> Vec3:
    """The coordinate axis, with its sign, that lies closest to `v`."""
    return signed(axis_of_largest(absolute(v)), v)


@formula
def rotate(q: Quat, v: Vec3) -> Vec3:
    return v + cross(q.vector, cross(q.vector, v) + v * q.w) * 2.0


@formula
def conjugate(q: Quat) -> Quat:
    return Quat(-q.vector, q.w)


@formula
def compose(p: Quat, q: Quat) -> Quat:
    """The quaternion product: first `q`, then `p`."""
    return Quat(q.vector * p.w + p.vector * q.w + cross(p.vector, q.vector), p.w * q.w - dot(p.vector, q.vector))


@formula
def normalised(q: Quat) -> Quat:
    return q * (1.0 / sqrt(squared(q.vector) + q.w * q.w))


@formula
def arc(start: Vec3, end: Vec3) -> Quat:
    """The shortest-arc rotation between two unit vectors that are not antiparallel."""
    return normalised(Quat(cross(start, end), 1.0 + dot(start, end)))


@formula
def turn_between(start: Quat, end: Quat) -> Quat:
    """The rotation from `start` to `end` in world space, the shorter way round."""
    turn = compose(end, conjugate(start))
    return signed(turn, turn.w)


@formula
def from_rotation_vector(turn: Vec3) -> Quat:
    """The exponential map, within 1e-6 rad up to 1 rad.

    A Padé approximant of the tangent stands in for libm, whose bits vary.
    """
    x = squared(turn) * 0.25
    return normalised(Quat(turn * (0.5 * (105.0 - 10.0 * x)), 105.0 - x * (45.0 - x)))


@formula
def from_large_rotation_vector(turn: Vec3) -> Quat:
    """The exponential map by scaling and squaring, within 1e-12 rad up to a whole turn."""
    q = from_rotation_vector(turn * (1.0 / 64.0))
    for _ in range(6):
        q = compose(q, q)
    return q


@formula
def to_rotation_vector(q: Quat) -> Vec3:
    """The logarithmic map, for `q.w` >= 0, within 2e-7 of the angle's size.

    It halves the angle twice, then uses a Padé approximant of the arctangent.
    """
    tangent = q.vector * (1.0 / (1.0 + q.w))
    tangent = tangent * (1.0 / (1.0 + sqrt(1.0 + squared(tangent))))
    x = squared(tangent)
    return tangent * (8.0 * (945.0 + x * (735.0 + 64.0 * x)) / (945.0 + x * (1050.0 + 225.0 * x)))


@formula
def axes_of(q: Quat) -> Mat3:
    """The rotation matrix."""
    v, d = q.vector, q.vector * 2.0
    square = v * d
    mixed = Vec3(v.y * d.z, v.z * d.x, v.x * d.y)
    skew = d * q.w
    return Mat3(
        Vec3(1.0 - square.y - square.z, mixed.z + skew.z, mixed.y - skew.y),
        Vec3(mixed.z - skew.z, 1.0 - square.x - square.z, mixed.x + skew.x),
        Vec3(mixed.y + skew.y, mixed.x - skew.x, 1.0 - square.x - square.y),
    )


@formula
def transposed(m: Mat3) -> Mat3:
    return Mat3(Vec3(m.x.x, m.y.x, m.z.x), Vec3(m.x.y, m.y.y, m.z.y), Vec3(m.x.z, m.y.z, m.z.z))


@formula
def outer(v: Vec3) -> Symmetric:
    return Symmetric(v * v, Vec3(v.y * v.z, v.z * v.x, v.x * v.y))


@formula
def rotate_tensor(q: Quat, tensor: Symmetric) -> Symmetric:
    """R T Rᵀ, which takes an inertia tensor from local to world space."""
    rows = transposed(axes_of(q))
    x = tensor @ rows.x
    y = tensor @ rows.y
    z = tensor @ rows.z
    return Symmetric(
        Vec3(dot(rows.x, x), dot(rows.y, y), dot(rows.z, z)), Vec3(dot(rows.y, z), dot(rows.z, x), dot(rows.x, y))
    )


@formula
def inverted(tensor: Symmetric) -> Symmetric:
    """The inverse of a positive definite matrix, and zero unless the determinant is positive."""
    d, o = tensor.diagonal, tensor.off
    cofactors = Symmetric(Vec3(d.y * d.z, d.z * d.x, d.x * d.y) - o * o, Vec3(o.y * o.z, o.z * o.x, o.x * o.y) - d * o)
    return cofactors * reciprocal(d.x * cofactors.diagonal.x + o.z * cofactors.off.z + o.y * cofactors.off.y)


@formula
def place(pose: Pose, point: Vec3) -> Vec3:
    """Transform a point from local to world space."""
    return pose.position + rotate(pose.rotation, point)


@formula
def attach(parent: Pose, local: Pose) -> Pose:
    return Pose(place(parent, local.position), compose(parent.rotation, local.rotation))


@formula
def relative(parent: Pose, pose: Pose) -> Pose:
    """The inverse of `attach`."""
    back = conjugate(parent.rotation)
    return Pose(rotate(back, pose.position - parent.position), compose(back, pose.rotation))


@formula
def point_velocity(velocity: Spatial, arm: Vec3) -> Vec3:
    return velocity.linear + cross(velocity.angular, arm)


@formula
def around(centre: Vec3, half: Vec3) -> AABB:
    return AABB(centre - half, centre + half)


@formula
def middle_of(box: AABB) -> Vec3:
    return (box.low + box.high) * 0.5


@formula
def placed_aabb(box: AABB, pose: Pose) -> AABB:
    """The AABB in world space that holds a local one."""
    middle = middle_of(box)
    return around(place(pose, middle), absolute(axes_of(pose.rotation)) @ (box.high - middle))


@formula
def grown(box: AABB, margin: float) -> AABB:
    return AABB(box.low - margin, box.high + margin)


@formula
def stretched(box: AABB, travel: Vec3) -> AABB:
    """The swept AABB."""
    return AABB(box.low + minimum(travel, 0.0), box.high + maximum(travel, 0.0))


@formula
def union(p: AABB, q: AABB) -> AABB:
    return AABB(minimum(p.low, q.low), maximum(p.high, q.high))


@formula
def intersection(p: AABB, q: AABB) -> AABB:
    return AABB(maximum(p.low, q.low), minimum(p.high, q.high))


@formula
def at_most(p: Vec3, q: Vec3) -> bool:
    return (p.x <= q.x) & (p.y <= q.y) & (p.z <= q.z)


@formula
def overlap(p: AABB, q: AABB) -> bool:
    return at_most(p.low, q.high) & at_most(q.low, p.high)


@formula
def contains(outside: AABB, inside: AABB) -> bool:
    return at_most(outside.low, inside.low) & at_most(inside.high, outside.high)
