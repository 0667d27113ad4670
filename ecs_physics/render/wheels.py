"""Vehicles' wheels, which are no entities, as cylinders to draw."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.vehicle import Vehicle
from ecs_physics.components.wheel_storage import rows_in
from ecs_physics.dynamics.wheels import WIDTH_SHARE
from ecs_physics.ecs.store import Store
from ecs_physics.geometry.shapes.descriptions import Cylinder
from ecs_physics.geometry.shapes.library import to_pose
from ecs_physics.kernel.maths import axes_of
from ecs_physics.kernel.values import flatten
from ecs_physics.queries.wheels import wheel_poses

TYRE_COLOUR = (52, 56, 63, 255)


class Wheels(NamedTuple):
    """A row for each, by the id of its vehicle and then by its index."""

    slots: NDArray[np.intp]  # of the chassis
    ids: NDArray[np.int64]
    indices: NDArray[np.intp]
    sizes: NDArray[np.float64]  # m; radius and width
    poses: NDArray[np.float64]

    def matrices(self) -> NDArray[np.float32]:
        matrices = np.zeros((len(self.poses), 4, 4), np.float32)
        axes = axes_of(to_pose(*np.vsplit(self.poses.T, [3])).rotation)
        matrices[:, :3, :3] = np.reshape(flatten(axes), (3, 3, -1)).T
        matrices[:, :3, 3], matrices[:, 3, 3] = self.poses[:, :3], 1.0
        return matrices

    def by_shape(self) -> list[tuple[Cylinder, NDArray[np.intp]]]:
        """Each shape with its rows, in the order in which they first come."""
        sizes, firsts, kinds = np.unique(self.sizes.view(np.complex128)[:, 0], return_index=True, return_inverse=True)
        order = np.argsort(firsts).tolist()
        return [(Cylinder(sizes[kind].real, sizes[kind].imag), np.flatnonzero(kinds == kind)) for kind in order]


def wheels_to_draw(store: Store, alpha: float) -> Wheels | None:
    if store.state.vehicles.rows.count < 2:
        return None
    store.settle()
    slots = store.matches((Vehicle,)).current().slots
    slots = slots[~store.state.bodies.data["parked"][slots]]
    if not len(slots):
        return None
    runs = store.state.vehicles.get("wheels", slots)
    rows, given = rows_in(runs), store.state.wheels.data["given"]
    radii, widths = given["radius"][rows], given["width"][rows]
    sizes = np.column_stack([radii, np.where(np.isnan(widths), WIDTH_SHARE * radii, widths)])
    indices = rows - np.repeat(runs["first"], runs["count"])
    owners = np.repeat(slots, runs["count"])
    return Wheels(owners, store.state.entities.data["id"][owners], indices, sizes, wheel_poses(store, slots, alpha))
