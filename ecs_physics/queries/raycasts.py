"""`world.raycast` and its kin. They take the same filter as the queries in `clip`."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ecs_physics.components.collider import ALL
from ecs_physics.kernel.maths import HUGE
from ecs_physics.queries.quick import SHORTEST_RAY, quick_ray
from ecs_physics.queries.requests import REACH, Ignore, Mask, Requests
from ecs_physics.queries.results import Hit, Hits
from ecs_physics.queries.searcher import BadRayError, Ray
from ecs_physics.validation.checks import POSITION, BadValueError, VectorLike

_NO_DIRECTION = "must not be zero"


def _is_plain(given: ArrayLike) -> bool:
    """Whether the kernel can check it. A lone row may stand for no rays at all, and would then go unseen."""
    return type(given) is np.ndarray and given.dtype == np.float64 and given.shape[1:] == (3,) and len(given) > 1


def _origins(given: ArrayLike) -> NDArray[np.float64]:
    starts: NDArray[np.float64] = np.atleast_2d(POSITION.check(given, "origins", batch=True))
    return starts


def _directions(given: ArrayLike) -> NDArray[np.float64]:
    ways: NDArray[np.float64] = np.atleast_2d(POSITION.check(given, "directions", batch=True))
    if (zero := np.flatnonzero(np.einsum("ij,ij->i", ways, ways) < SHORTEST_RAY**2)).size:
        raise BadValueError(_NO_DIRECTION, "directions", int(zero[0]))
    return ways


def _fault_in(origins: ArrayLike, directions: ArrayLike) -> BadValueError | None:
    try:
        _origins(origins), _directions(directions)
    except BadValueError as error:
        return error
    return None


def _ray(origin: VectorLike, direction: VectorLike, max_distance: float) -> Ray:
    start, way = POSITION.check(origin, "origin"), POSITION.check(direction, "direction")
    if math.hypot(*way) < SHORTEST_RAY:
        raise BadValueError(_NO_DIRECTION, "direction")
    plain = type(max_distance) is float and max_distance >= 0
    reach = max_distance if plain else REACH.check(max_distance, "max_distance")
    return start + way + (HUGE if reach > HUGE else reach,)  # type: ignore[no-any-return]


class Rays:
    """The ray queries of a `World`. A ray does not hit a shape that it starts in, nor a triangle from behind."""

    __slots__ = ("_clip",)

    def __init__(self, clip: Requests) -> None:
        self._clip = clip

    def raycast(
        self,
        origin: VectorLike,
        direction: VectorLike,
        max_distance: float = math.inf,
        mask: Mask = ALL,
        ignore: Ignore = None,
        *,
        areas: bool = False,
        static: bool = True,
        relatives: bool = False,
    ) -> Hit | None:
        """The nearest hit within `max_distance` metres, or `None`. The direction may have any length but 0."""
        clip = self._clip
        sought = clip._short.sought(mask, ignore, areas, static, relatives)
        if sought is not None and quick_ray.address:
            if found := quick_ray.call(clip._short.entries, sought, origin, direction, max_distance, 0):
                identity, distance, point, normal, part, material = found
                store = clip._store
                return Hit(store.entity(identity), distance, point, normal, part, store.materials.by_number[material])
            if found is not None:
                return None
        chosen = clip._filter(mask, ignore, areas, static, relatives)
        return clip._submit(clip._searcher.nearest_hit, chosen, _ray(origin, direction, max_distance))

    def raycast_all(
        self,
        origin: VectorLike,
        direction: VectorLike,
        max_distance: float = math.inf,
        mask: Mask = ALL,
        ignore: Ignore = None,
        *,
        areas: bool = False,
        static: bool = True,
        relatives: bool = False,
    ) -> list[Hit]:
        """The nearest hit on each entity along the ray, nearest first."""
        clip = self._clip
        hits = clip._short.all_hits(
            clip._short.sought(mask, ignore, areas, static, relatives), origin, direction, max_distance
        )
        if hits is not None:
            return hits
        return clip._submit(
            clip._searcher.all_hits,
            clip._filter(mask, ignore, areas, static, relatives),
            _ray(origin, direction, max_distance),
        )

    def raycast_many(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        max_distance: ArrayLike = math.inf,
        mask: Mask = ALL,
        ignore: Ignore = None,
        *,
        areas: bool = False,
        static: bool = True,
        relatives: bool = False,
    ) -> Hits:
        """`raycast` for arrays of rays. One origin, direction or distance stands for all."""
        short = self._clip._short
        if hits := short.many_hits(
            short.sought(mask, ignore, areas, static, relatives), origins, directions, max_distance
        ):
            return hits
        # Checking and copying a large array takes a tenth as long as the cast. So the kernel checks it in passing.
        clip = self._clip
        starts: Any = origins if _is_plain(origins) and not clip._deferring else _origins(origins)
        ways: Any = directions if _is_plain(directions) and not clip._deferring else _directions(directions)
        reaches = np.atleast_1d(REACH.check(max_distance, "max_distance", batch=True))
        counts = {len(starts), len(ways), len(reaches)} - {1}
        if len(counts) > 1:
            raise BadValueError(f"there are {len(starts)} origins, {len(ways)} directions and {len(reaches)} distances")
        chosen, count = clip._filter(mask, ignore, areas, static, relatives), max(counts, default=1)
        try:
            return clip._submit(clip._searcher.many_hits, chosen, count, starts, ways, reaches)
        except BadRayError as refusal:
            raise _fault_in(origins, directions) or refusal from None
