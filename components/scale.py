"""A collider's scale. Each of an entity's fields that holds a shape names that shape's scaled copy, if it needs one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.ecs.baked_fields import ShapeField
from ecs_physics.ecs.component import Component, Encoded
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.places import ALWAYS, DECLINED, IF_SAME, Place
from ecs_physics.ecs.registry import fields_of_kind
from ecs_physics.ecs.state import REBUILD, State
from ecs_physics.geometry.shapes import copies
from ecs_physics.geometry.shapes.copies import UNSCALED, check_scales
from ecs_physics.geometry.shapes.scaling import find_fault, rescale
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.loading import load
from ecs_physics.kernel.objects import Numbers, vector_in
from ecs_physics.kernel.tables import Slots
from ecs_physics.validation import checks
from ecs_physics.validation.checks import LENGTH, Array


class _Scale(checks.Vector):
    """A batch has a row of one number or of three for each entity."""

    def __init__(self) -> None:
        super().__init__(LENGTH.low, LENGTH.high)
        self.schema = {"anyOf": [LENGTH.schema, self.schema]}

    def parse(self, value: Any) -> Any:
        if not isinstance(value, list | tuple | np.ndarray) or getattr(value, "ndim", 1) == 0:
            return (LENGTH.parse(value),) * 3
        if isinstance(value, np.ndarray):
            return super().parse(value.repeat(3, axis=1) if value.shape[1:] == (1,) else value)
        value = [row * 3 if isinstance(row, list | tuple) and len(row) == 1 else row for row in value]
        return super().parse(value)


@helper
def _shape_at(state: State, slot: int, which: int) -> int:
    """An entity's shape, its ray mesh or its standing shape; or -1."""
    collider = state.colliders[slot]
    return (
        collider.shape
        if which == 0
        else (collider.ray_mesh if which == 1 else state.characters[slot].standing_shape) - 1
    )


@kernel
def rescale_collider(state: State, slot: int, numbers: Numbers) -> int:
    """The `Effect` of a new scale, once all the entity's shapes are private copies."""
    geometry, scale = state.geometry, vector_in(numbers)
    for which in range(3):
        shape = _shape_at(state, slot, which)
        if shape >= 0:
            scaling = geometry.shapes[shape].scaling
            if not (scaling and geometry.scalings[scaling - 1].is_private) or find_fault(geometry, shape, scale)[0]:
                return DECLINED
    for which in range(3):
        if _shape_at(state, slot, which) >= 0:
            rescale(geometry, geometry.shapes[_shape_at(state, slot, which)], scale)
    return REBUILD


KERNELS = (*copies.KERNELS, rescale_collider)


class ScaleField(Field[Array]):
    is_later = is_numbers = True

    def __init__(self, doc: str) -> None:
        super().__init__(_Scale(), UNSCALED, doc, vetted=True)

    def place_in(self, host: Host) -> Place | None:
        """Its effect is compiled only once a scale changes; see `open_short_way`."""
        place = super().place_in(host)
        assert place is not None
        place.low, place.high, place.writable, place.edit = LENGTH.low, LENGTH.high, IF_SAME, self.edit
        return place

    def open_short_way(self, host: Any) -> Place:
        load(KERNELS)
        place: Place = host.places.row(self)
        place.effect, place.writable = rescale_collider.address, ALWAYS
        return place

    def __set__(self, handle: Component, value: Any) -> None:
        host: Any = handle._host
        if handle._slot and not host.places.row(self).effect:
            self.open_short_way(host)
        is_one = type(value) is float and LENGTH.low <= value <= LENGTH.high
        super().__set__(handle, (value, value, value) if is_one else value)


def check_scale(host: Host, slot: int, proposed: Encoded, scale: Any) -> None:
    if (scale == UNSCALED) if isinstance(scale, tuple) else (scale == 1.0).all():
        return
    for cls, field in fields_of_kind(ShapeField):
        if (stored := cls._proposed(host, slot, proposed, field.name)) is not None and np.all(stored >= field.offset):
            check_scales(host.state.geometry, stored - field.offset, scale)


def check_column(host: Host, slots: NDArray[np.int64], scales: Array) -> None:
    """`scales` has a row for each slot."""
    for cls, field in fields_of_kind(ShapeField):
        check_scales(host.state.geometry, cls._storage(host).get(field.name, slots) - field.offset, scales)


def apply_scale(host: Host, slots: Slots) -> None:
    """Make these entities' shapes follow their colliders' scales, which have been checked."""
    colliders, library = host.state.colliders, host.library
    if not host.state.geometry.scalings.count and (colliders.get("scale", slots) == 1.0).all():
        return
    slots = np.atleast_1d(slots)
    scales = colliders.get("scale", slots)
    for cls, field in fields_of_kind(ShapeField):
        storage = cls._storage(host)
        rows = storage.get(field.name, slots) - field.offset
        given = np.flatnonzero((rows >= 0) & (scales[:, 0] > 0.0))  # without a collider, the scale is 0
        stale = given[(library.scales(rows[given]) != scales[given]).any(axis=1)]
        for slot, row, scale in zip(slots[stale].tolist(), rows[stale].tolist(), scales[stale].tolist(), strict=True):
            storage.set(field.name, slot, library.rescaled(row, tuple(scale)) + field.offset)
