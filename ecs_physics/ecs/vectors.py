"""The vector and the quaternion of users' components and compiled systems. They are tuples that can do maths.

Their methods run in Python, and are compiled into the systems that call them.
"""

from numbers import Real
from typing import Any, NamedTuple

from ecs_physics.kernel import maths
from ecs_physics.kernel.maths import ZERO, Quat, Vec3


class Vector(NamedTuple):
    """Three numbers. Arithmetic works part by part, with a number or with any three numbers.

    As the type of a component's field it reads as an array on a handle, like `Transform.position`.
    """

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0

    def __add__(self, other: Any) -> "Vector":
        return from_vec3(spread(self) + spread(other))

    def __sub__(self, other: Any) -> "Vector":
        return from_vec3(spread(self) - spread(other))

    def __mul__(self, other: Any) -> "Vector":
        return from_vec3(spread(self) * spread(other))

    def __truediv__(self, other: Any) -> "Vector":
        return from_vec3(spread(self) / spread(other))

    def __neg__(self) -> "Vector":
        return from_vec3(-to_vec3(self))

    def __rsub__(self, other: Any) -> "Vector":
        return Vector.__sub__(other, self)

    def __radd__(self, other: Any) -> "Vector":
        return Vector.__add__(self, other)

    def __rmul__(self, other: Any) -> "Vector":
        return Vector.__mul__(self, other)

    @property
    def length(self) -> float:
        """Its Euclidean length."""
        return maths.length(to_vec3(self))

    def normalised(self) -> "Vector":
        """Scaled to length 1. Zero stays zero."""
        return from_vec3(maths.unit(to_vec3(self), ZERO))

    def dot(self, other: Any) -> float:
        """The dot product."""
        return maths.dot(to_vec3(self), to_vec3(other))

    def cross(self, other: Any) -> "Vector":
        """The cross product."""
        return from_vec3(maths.cross(to_vec3(self), to_vec3(other)))


class Quaternion(NamedTuple):
    """A rotation. `p * q` turns by `q` and then by `p`. A field of this type is normalised on entry."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    w: float = 1.0

    def __mul__(self, other: Any) -> "Quaternion":
        return from_quat(maths.compose(to_quat(self), to_quat(other)))

    def rotate(self, vector: Any) -> Vector:
        """A vector, turned by it."""
        return from_vec3(maths.rotate(to_quat(self), to_vec3(vector)))

    def inverse(self) -> "Quaternion":
        """The rotation that undoes it."""
        return from_quat(maths.conjugate(to_quat(self)))

    @staticmethod
    def about(axis: Any, angle: float) -> "Quaternion":
        """A turn of `angle` radians about an axis."""
        return from_quat(maths.from_large_rotation_vector(maths.unit(to_vec3(axis), ZERO) * float(angle)))


# The compiler of systems has its own forms of these five.


def to_vec3(given: Any) -> Vec3:
    x, y, z = given
    return Vec3(float(x), float(y), float(z))


def spread(given: Any) -> Vec3:
    """One number stands for three."""
    return to_vec3((given,) * 3 if isinstance(given, Real) else given)


def to_quat(given: Any) -> Quat:
    x, y, z, w = given
    return Quat(to_vec3((x, y, z)), float(w))


def from_vec3(vector: Vec3) -> Vector:
    return Vector(vector.x, vector.y, vector.z)


def from_quat(rotation: Quat) -> Quaternion:
    return Quaternion(*from_vec3(rotation.vector), rotation.w)
