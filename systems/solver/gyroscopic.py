"""How a body whose inertia differs between axes tumbles.

The inertia tensor is that of the step's start, so spins are turned back to then by `turn`, the body's rotation since.
"""

from ecs_physics.kernel.decorators import formula, inlined
from ecs_physics.kernel.lanes import absolute, any_lane, reciprocal, select, sqrt
from ecs_physics.kernel.maths import (
    IDENTITY,
    ONES,
    X_AXIS,
    Y_AXIS,
    Z_AXIS,
    ZERO,
    Quat,
    Symmetric,
    Vec3,
    arc,
    conjugate,
    cross,
    dot,
    rotate,
    squared,
    unit,
)

_ASTRAY = 0.01
"""Newton's method has failed if it changes the square of the angular momentum by this share."""
_BRISK = 0.01
"""Radians in a substep. One step of that method leaves an error of (w h / 2)^3, which below this is float32's own."""


@formula
def _towards_midpoint(middle: Vec3, start: Vec3, inertia: Symmetric, half: float) -> Vec3:
    """A step of Newton's method on F(m) = I (m - start) + m x I m h / 2, by Cramer's rule."""
    momentum = inertia @ middle
    error = inertia @ (middle - start) + cross(middle, momentum) * half
    x, y, z = (
        inertia @ axis + (cross(axis, momentum) + cross(middle, inertia @ axis)) * half
        for axis in (X_AXIS, Y_AXIS, Z_AXIS)
    )
    change = Vec3(dot(error, cross(y, z)), dot(error, cross(z, x)), dot(error, cross(x, y)))
    return middle - change * reciprocal(dot(x, cross(y, z)))


@formula
def proportions_of(inertia: Symmetric) -> Symmetric:
    """Only they matter here, and the determinant of a small body's tensor would underflow."""
    return inertia * reciprocal(dot(inertia.diagonal, ONES))


@formula
def _mirrored(spin: Vec3, start: Vec3, middle: Vec3, turn: Quat, inertia: Symmetric) -> Vec3:
    """Scaling to the old energy removes what rounding has left. A spin too fast for the substep stays as it is."""
    end = middle * 2.0 - start
    end = end * sqrt(dot(start, inertia @ start) * reciprocal(dot(end, inertia @ end)))
    before, after = squared(inertia @ start), squared(inertia @ end)
    return select(absolute(after - before) < _ASTRAY * before, rotate(turn, end), spin)


@inlined
def tumbled(spin: Vec3, turn: Quat, proportions: Symmetric, substep: float) -> Vec3:
    """Euler's equations by the implicit midpoint rule, which keeps both energy and the size of angular momentum."""
    start = rotate(conjugate(turn), spin)
    middle = _towards_midpoint(start, start, proportions, 0.5 * substep)
    brisk = squared(spin * substep) > _BRISK * _BRISK
    if any_lane(brisk):
        middle = select(brisk, _towards_midpoint(middle, start, proportions, 0.5 * substep), middle)
    return _mirrored(spin, start, middle, turn, proportions)


@formula
def momentum_axis(spin: Vec3, turn: Quat, proportions: Symmetric) -> Vec3:
    """The direction of the angular momentum, or zero."""
    return unit(rotate(turn, proportions @ rotate(conjugate(turn), spin)), ZERO)


@formula
def realignment(axis: Vec3, spin: Vec3, turn: Quat, proportions: Symmetric) -> Quat:
    """The rotation that brings a free body's angular momentum back to `axis`.

    A body moves by its spin at the substep's end, which is the one that constraints act on, and not by that at the
    midpoint. So its momentum strays by an angle of the order of (w h)^2.
    """
    strayed = momentum_axis(spin, turn, proportions)
    return select(dot(strayed, axis) > 0.0, arc(strayed, axis), IDENTITY)
