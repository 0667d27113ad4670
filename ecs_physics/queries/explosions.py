"""`world.explode`: checks its arguments, runs the kernel, and reads what was hit."""

import math
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from ecs_physics.components.loads import LARGEST_LOAD
from ecs_physics.ecs.entity import Entity
from ecs_physics.geometry.shapes.materials import Material
from ecs_physics.kernel.interrupts import uninterrupted
from ecs_physics.kernel.maths import HUGE, IDENTITY, Pose, Vec3
from ecs_physics.kernel.tables import NO_ROOM, grow_wanted
from ecs_physics.queries.blasts import FALLOFFS, Blast, detonate
from ecs_physics.queries.closest import find_closest
from ecs_physics.queries.rays import cast_ray
from ecs_physics.queries.results import maker_of
from ecs_physics.queries.searcher import POINT, Filter, Searcher
from ecs_physics.queries.soft_blasts import blow_soft_bodies
from ecs_physics.validation import checks
from ecs_physics.validation.checks import Array, frozen
from ecs_physics.validation.layers import Bits, layer_bits

_IMPULSE = checks.Number(-LARGEST_LOAD, LARGEST_LOAD)
_SPEED = checks.Number(0, math.inf)
_FALLOFF = checks.Choice(*FALLOFFS)
_COVER = Bits()


@dataclass(frozen=True, eq=False, slots=True)
class BlastHit:
    """What an explosion did to one entity."""

    entity: Entity
    distance: float
    """From the blast to `point`, in metres; 0 if the blast was inside it."""
    point: Array
    """The nearest on its surface."""
    part: int
    """The number of the compound's child or the mesh's triangle at `point`."""
    material: Material | None
    """That part's, or else the collider's."""
    exposure: float
    """The share of it that was not behind cover, up to 1."""
    strength: float
    """`exposure` times the falloff at `distance`: what to multiply damage by."""
    impulse: float
    """What it received, in N s, whether or not it can move."""
    direction: Array
    """Away from the blast; of length 1."""


_new_hit = maker_of(BlastHit)


class Explosions:
    def __init__(self, searcher: Searcher) -> None:
        self._searcher, self._blast = searcher, Blast.allocate()

    def explode(
        self, chosen: Filter, position: Any, radius: Any, impulse: Any, falloff: Any, max_speed: Any, cover: Any
    ) -> list[BlastHit]:
        searcher, blast, store = self._searcher, self._blast, self._searcher.store
        with searcher.lock:
            blast.position = centre = Vec3(*checks.POSITION.check(position, "position"))
            blast.radius, blast.impulse = checks.LENGTH.check(radius, "radius"), _IMPULSE.check(impulse, "impulse")
            blast.falloff = FALLOFFS.index(_FALLOFF.check(falloff, "falloff"))
            blast.max_speed = min(_SPEED.check(max_speed, "max_speed"), HUGE)
            blast.cover = layer_bits(_COVER.check(cover, "cover"), store.layers)
            searcher.place(POINT, Pose(centre, IDENTITY))
            searcher.prepare(chosen, detonate, find_closest, cast_ray)
            if self._has_soft_bodies():
                searcher.prepare(chosen, blow_soft_bodies)
            self._detonate()
            return self._hits() if searcher.search.found.count else []

    def _has_soft_bodies(self) -> bool:
        return bool(self._searcher.store.state.soft_bodies.rows.count > 1)

    def _material(self, slot: int, part: int) -> Material | None:
        """A soft body has none. Its empty collider's row would name the world's first shape."""
        return self._searcher.material(slot, part) if self._searcher.store.state.colliders[slot].enabled else None

    def _hits(self) -> list[BlastHit]:
        searcher, store = self._searcher, self._searcher.store
        found = searcher.search.found.used
        victims = self._blast.victims.data[1 : len(found) + 1]
        reached = victims["strength"] > 0.0
        found, victims = found[reached], victims[reached]
        if self._has_soft_bodies():  # they were listed last
            order = np.argsort(found["distance"], kind="stable")
            found, victims = found[order], victims[order]
        slots, parts = found["slot"], found["part"].tolist()
        columns = (
            map(store.entity, store.state.entities.data["id"][slots].tolist()),
            np.maximum(found["distance"], 0.0).tolist(),
            frozen(found["point"]),
            parts,
            map(self._material, slots.tolist(), parts) if store.state.geometry.materials.count else repeat(None),
            *(victims[name].tolist() for name in ("exposure", "strength", "impulse")),
            frozen(victims["direction"]),
        )
        return list(map(_new_hit, *columns))

    @uninterrupted
    def _detonate(self) -> None:
        searcher = self._searcher
        searcher.store.disturbed = True
        while detonate(searcher.store.state, searcher.entries, searcher.search, self._blast) == NO_ROOM:
            grow_wanted(searcher.search)
            grow_wanted(self._blast)
        if self._has_soft_bodies():
            blow_soft_bodies(searcher.store.state, searcher.entries, searcher.search, self._blast)
