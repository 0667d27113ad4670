"""The vector and the quaternion of users' components and compiled systems. They are tuples that can do maths."""

from typing import NamedTuple


class Vector(NamedTuple):
    """Three numbers. As the type of a component's field it reads as an array, like `Transform.position`."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0


class Quaternion(NamedTuple):
    """A rotation. As the type of a component's field it is normalised on entry, like `Transform.rotation`."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    w: float = 1.0
