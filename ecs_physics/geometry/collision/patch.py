"""Builds a contact manifold: clips the two features that face each other, and reduces the result to four points."""

from typing import Annotated

from ecs_physics.geometry.collision.convex import MOST_POINTS, Polygon
from ecs_physics.geometry.collision.nearest import share_along
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import clamp, maximum, minimum, select, signed
from ecs_physics.kernel.maths import HUGE, Vec3, across, cross, dot, squared
from ecs_physics.kernel.tables import Row, Span, scratch

MOST_CONTACT_POINTS = 4
_PARALLEL = 0.05  # sine
_FACING = 0.3  # cosine; a face more oblique than this to the normal gives poor depths
_TIE_BREAK = Vec3(0.61, 0.53, 0.59)  # along no likely edge


class Patch(Row):
    """A contact manifold in the making. The caller sets `margin` and `flat`, and a guess at `normal`."""

    margin: float  # m; the speculative margin: points with a greater separation are left out
    flat: float  # m; the linear tolerance: smaller differences do not count
    normal: Vec3  # from A to B
    separation: float  # m; the shapes are at least this far apart along the normal; negative in penetration
    witness: Vec3  # the point of B that has that separation
    count: int
    points: Annotated[Span[Vec3], MOST_POINTS]  # on B's surface
    separations: Annotated[Span[float], MOST_POINTS]  # m; to A's surface, against the normal


@helper
def add_point(patch: Patch, point: Vec3, separation: float) -> None:
    patch.points[patch.count] = point
    patch.separations[patch.count] = maximum(separation, patch.separation)
    patch.count += separation <= patch.margin


@helper
def add_witness(patch: Patch) -> None:
    """Add the deepest point, unless one as deep is there."""
    for index in range(patch.count):
        if patch.separations[index] < patch.separation + patch.flat:
            return
    add_point(patch, patch.witness, patch.separation)


@helper
def add_shared_stretch(patch: Patch, start_a: Vec3, run_a: Vec3, start_b: Vec3, run_b: Vec3) -> None:
    """If two edges lie side by side, add both ends of the stretch that they share."""
    if not squared(cross(run_a, run_b)) < _PARALLEL * _PARALLEL * squared(run_a) * squared(run_b):
        return
    for end in range(2):
        on_b = start_b + run_b * share_along(start_b, run_b, start_a + run_a * end)
        between = on_b - start_a - run_a * share_along(start_a, run_a, on_b)
        if dot(between, run_a) * dot(between, run_a) < patch.margin * patch.margin * squared(run_a):
            add_point(patch, on_b, dot(between, patch.normal))


@helper
def _clip(source: Polygon, corner: Vec3, outward: Vec3, tolerance: float, kept: Polygon) -> None:
    """Sutherland-Hodgman clipping against one side plane. Points less than `tolerance` beyond it stay as they are."""
    count, limit = 0, tolerance * tolerance * squared(outward)
    start = source.points[source.count - 1]
    before = dot(start - corner, outward)
    for index in range(source.count):
        end = source.points[index]
        after = dot(end - corner, outward)
        inside = after * abs(after) <= limit
        if inside != (before * abs(before) <= limit):
            kept.points[count] = start + (end - start) * clamp(before / (before - after), 0.0, 1.0)
            count = minimum(count + 1, MOST_POINTS - 2)
        kept.points[count] = end
        count = minimum(count + inside, MOST_POINTS - 2)
        start, before = end, after
    kept.count = count


@helper
def _add_clipped(patch: Patch, face: Polygon, other: Polygon, face_is_a: bool) -> None:
    """Clip the incident feature `other` to the reference `face`, seen along the normal, and add what is left."""
    look, spare = select(face_is_a, patch.normal, -patch.normal), scratch(Polygon)
    corner = face.points[face.count - 1]
    for index in range(face.count):
        _clip(other, corner, cross(face.points[index] - corner, look), patch.flat, spare)
        other, spare = spare, other
        corner = face.points[index]
        if other.count == 0:
            return
    slope = face.normal * (1.0 / dot(face.normal, look))
    for index in range(other.count):
        point = other.points[index]
        separation = dot(point - corner, slope)
        add_point(patch, select(face_is_a, point, point + patch.normal * separation), separation)


@helper
def add_features(patch: Patch, of_a: Polygon, of_b: Polygon) -> None:
    """Add the points where two facing features meet. Overwrites the polygons."""
    facing_a = select(of_a.count > 2, dot(of_a.normal, patch.normal), 0.0)
    facing_b = select(of_b.count > 2, -dot(of_b.normal, patch.normal), 0.0)
    if maximum(facing_a, facing_b) > _FACING:
        face_is_a = facing_a >= facing_b
        _add_clipped(patch, of_a if face_is_a else of_b, of_b if face_is_a else of_a, face_is_a)
    elif of_a.count == 2 and of_b.count == 2:
        start_a, start_b = of_a.points[0], of_b.points[0]
        add_shared_stretch(patch, start_a, of_a.points[1] - start_a, start_b, of_b.points[1] - start_b)


@helper
def _score(patch: Patch, chosen: int, index: int) -> float:
    """What a point would add to those chosen: depth, then width, then area, then more area."""
    points, normal = patch.points, patch.normal
    point = points[index]
    if chosen == 0:
        return (
            0.1 * patch.flat * clamp(dot(point - points[0], _TIE_BREAK) / patch.margin, -1.0, 1.0)
            - patch.separations[index]
        )
    if chosen == 1:
        gain = squared(across(point - points[0], normal))
    else:
        side = dot(cross(points[1] - points[0], point - points[0]), normal)
        gain = abs(side)
        if chosen == 3:
            turn = dot(cross(points[1] - points[0], points[2] - points[0]), normal)
            second = dot(cross(points[2] - points[1], point - points[1]), normal)
            third = dot(cross(points[0] - points[2], point - points[2]), normal)
            gain = -minimum(signed(side, turn), minimum(signed(second, turn), signed(third, turn)))
    # A point that carries load is worth more than a speculative one.
    return gain * patch.margin / (patch.margin + 4.0 * maximum(patch.separations[index] - patch.separations[0], 0.0))


@helper
def keep_best_four(patch: Patch) -> None:
    """Manifold reduction. Opposite corners come first, which suits a solver that takes them in turn."""
    if patch.count < 2:
        return
    points, separations = patch.points, patch.separations
    count = minimum(patch.count, MOST_CONTACT_POINTS)
    for chosen in range(count):
        best, most = chosen, -HUGE
        for index in range(chosen, patch.count):
            score = _score(patch, chosen, index)
            best, most = select(score > most, index, best), maximum(score, most)
        if chosen > 0 and most < patch.flat * patch.flat:
            count = chosen
            break
        points[chosen], points[best] = points[best], points[chosen]
        separations[chosen], separations[best] = separations[best], separations[chosen]
    patch.count = count
