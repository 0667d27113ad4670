"""The submerged volume of a convex shape under a fluid's level, and its centre of buoyancy.

The surface is cut into triangles, each is clipped to the level, and the tetrahedra between them and a point on the
level are summed; the cut face itself then adds nothing. Exact for spheres, boxes and hulls.
"""

import math

from ecs_physics.geometry.shapes.baked import BOX, CAPSULE, CONE, HULL, SPHERE, Geometry, ShapeRow
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import clamp, reciprocal, select
from ecs_physics.kernel.maths import Y_AXIS, ZERO, Vec3, cross, dot
from ecs_physics.kernel.tables import Row, scratch

_SIDES = 16
_COSINE, _SINE = 0.9238795325112867, 0.3826834323650898  # of a sixteenth of a turn
_RINGS = 4  # in a quarter turn


class _Sum(Row):
    up: Vec3
    apex: Vec3  # on the level
    whole: float  # six times the volume
    under: float
    moment: Vec3  # about the apex


@helper
def _add_submerged(total: _Sum, a: Vec3, b: Vec3, c: Vec3, sign: float) -> None:
    volume = sign * dot(a, cross(b, c))
    total.under, total.moment = total.under + volume, total.moment + (a + b + c) * (0.25 * volume)


@helper
def _add_triangle(total: _Sum, a: Vec3, b: Vec3, c: Vec3) -> None:
    total.whole += dot(a, cross(b, c))
    a = a - total.apex
    b = b - total.apex
    c = c - total.apex
    under = (dot(a, total.up) < 0.0) + (dot(b, total.up) < 0.0) + (dot(c, total.up) < 0.0)
    if under >= 2:
        _add_submerged(total, a, b, c, 1.0)
    for _ in range(select((under == 1) | (under == 2), 3, 0)):
        at_a = dot(a, total.up)
        at_b = dot(b, total.up)
        at_c = dot(c, total.up)
        if (at_a < 0.0) == (under == 1):  # the corner that is alone on its side
            on_b = a + (b - a) * (at_a / (at_a - at_b))
            on_c = a + (c - a) * (at_a / (at_a - at_c))
            _add_submerged(total, a, on_b, on_c, select(under == 1, 1.0, -1.0))
        a, b, c = b, c, a


@helper
def _add_band(total: _Sum, low: float, low_radius: float, high: float, high_radius: float, shape: ShapeRow) -> None:
    """The surface between two rings about Y. A box is a ring of four."""
    square = shape.kind == BOX
    spoke = select(square, Vec3(1.0, 0.0, 1.0), Vec3(1.0, 0.0, 0.0))
    scale = select(square, shape.half, 1.0)
    for _ in range(select(square, 4, _SIDES)):
        following = spoke * select(square, 0.0, _COSINE) + cross(Y_AXIS, spoke) * select(square, 1.0, _SINE)
        a = spoke * scale * low_radius + Y_AXIS * low
        b = following * scale * low_radius + Y_AXIS * low
        c = following * scale * high_radius + Y_AXIS * high
        d = spoke * scale * high_radius + Y_AXIS * high
        _add_triangle(total, a, b, c)
        _add_triangle(total, a, c, d)
        spoke = following


@helper
def _add_surface(geometry: Geometry, shape: ShapeRow, total: _Sum) -> None:
    top = shape.half.y
    if shape.kind == HULL:
        for index in range(shape.first_face, shape.first_face + shape.face_count):
            first, corners = geometry.faces[index].first_corner, geometry.vertices
            for corner in range(first + 2, first + geometry.faces[index].corner_count):
                _add_triangle(total, corners[first], corners[corner - 1], corners[corner])
    elif shape.kind == CAPSULE:
        radius, rise = shape.radius, 0.0
        _add_band(total, -top, radius, top, radius, shape)
        for _ in range(_RINGS):
            narrower, higher = radius * _COSINE - rise * _SINE, rise * _COSINE + radius * _SINE
            _add_band(total, top + rise, radius, top + higher, narrower, shape)
            _add_band(total, -top - higher, narrower, -top - rise, radius, shape)
            radius, rise = narrower, higher
    else:
        radius = select(shape.kind == BOX, 1.0, shape.half.x)
        upper = select(shape.kind == CONE, 0.0, radius)
        _add_band(total, -top, 0.0, -top, radius, shape)
        _add_band(total, -top, radius, top, upper, shape)
        _add_band(total, top, upper, top, 0.0, shape)


@helper
def immersed(geometry: Geometry, shape: ShapeRow, up: Vec3, level: float) -> tuple[float, Vec3]:
    """The volume under `level` along `up`, and its centroid, all in the shape's own space."""
    size, depth = shape.reach + shape.radius, level - dot(shape.middle, up)
    if not -size < depth < size:
        return select(depth > 0.0, shape.volume, 0.0), shape.centroid
    if shape.kind == SPHERE:
        cap = depth + size
        return math.pi * cap * cap * (size - cap / 3.0), up * (
            -0.75 * (size - depth) * (size - depth) / (3.0 * size - cap)
        )
    total = scratch(_Sum)
    total.up = up
    total.apex = shape.middle + up * depth
    total.whole = 0.0
    total.under = 0.0
    total.moment = ZERO
    _add_surface(geometry, shape, total)
    return shape.volume * clamp(total.under / total.whole, 0.0, 1.0), total.apex + total.moment * reciprocal(
        total.under
    )
