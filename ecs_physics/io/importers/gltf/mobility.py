"""How readily a joint's bodies give way along its axes. Springs here have a frequency, and glTF's a stiffness."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ecs_physics.components.collider import Collider
from ecs_physics.geometry.shapes.baked import Geometry
from ecs_physics.geometry.shapes.descriptions import Shape
from ecs_physics.geometry.shapes.library import ShapeLibrary
from ecs_physics.io.importers.solids import SAME, Matrix, Points
from ecs_physics.kernel.maths import Vec3
from ecs_physics.kernel.values import flatten


def inverse_mass_at(body: dict[str, Any] | None, shape: Shape | None, point: Points, axes: Matrix) -> Matrix:
    """6 by 6, from an impulse at a point of a rigid body to its velocity there. Both are along `axes`, linear first."""
    if body is None or body.get("kinematic"):
        return np.zeros((6, 6))
    geometry = Geometry.allocate()
    row = geometry.shapes[ShapeLibrary(geometry).add(shape)] if shape else None
    mass = body.get("mass") or (row.volume * Collider.density.default if row else 1.0)
    own = np.array([flatten(row.inertia @ Vec3(*axis)) for axis in SAME.tolist()]) if row else SAME
    inertia = np.asarray(body.get("inertia", mass * own))
    arm = point - body.get("center_of_mass", flatten(row.centroid) if row else (0.0, 0.0, 0.0))
    turns = np.vstack([np.cross(arm, axes.T), axes.T])
    inverse = turns @ np.linalg.pinv(inertia) @ turns.T
    inverse[:3, :3] += SAME / mass * ("lock" not in body)
    return np.asarray(inverse)


def mobility(inverse_mass: Matrix, axis: int, locked: Collection[int]) -> float:
    """The inverse of the mass or moment that one axis moves while others are held: a Schur complement."""
    held = sorted(locked)
    coupling = inverse_mass[axis, held]
    taken = coupling @ np.linalg.pinv(inverse_mass[np.ix_(held, held)]) @ coupling if held else 0.0
    left = float(inverse_mass[axis, axis] - taken)
    return left if left > 1e-12 * inverse_mass[axis, axis] else 0.0
