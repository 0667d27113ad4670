"""Line segments that show what the engine sees: outlines, contacts, clip bounds and joints."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ecs_physics.dynamics.joints import CONE_TWIST, COUPLER, DISTANCE, GEAR, GRAB, HINGE, PULLEY, RACK, SLIDER
from ecs_physics.ecs.store import Store
from ecs_physics.geometry.shapes.descriptions import Box, Shape
from ecs_physics.geometry.shapes.library import to_pose
from ecs_physics.kernel.maths import ONES, X_AXIS, Pose, Vec3, attach, cross, perpendicular, place, rotate
from ecs_physics.kernel.values import flatten
from ecs_physics.render.batches import (
    Rows,
    are_parked,
    collider_slots,
    grouped,
    is_plane,
    scales_of,
    shape_rows,
    store_of,
)
from ecs_physics.render.meshes import outline
from ecs_physics.render.soft_surfaces import edges_of, soft_slots
from ecs_physics.render.wheels import wheels_to_draw
from ecs_physics.tuning import RELEASE_SHARE
from ecs_physics.validation import checks
from ecs_physics.validation.checks import Array
from ecs_physics.world import World

SHAPE_COLOUR = (60, 70, 90)
CONTACT_COLOUR = (235, 40, 60)
BOUNDS_COLOUR = (20, 170, 40)
ARM_COLOUR = (150, 90, 220)
LINK_COLOUR = (70, 55, 45)
AXIS_COLOUR = (20, 140, 255)
_GRID_CELLS = 24  # each way from the middle
Group = tuple[Array, tuple[int, int, int]]  # segments of one colour
_outline = functools.lru_cache(maxsize=256)(outline)


class Lines(NamedTuple):
    """Coloured line segments in world space."""

    points: NDArray[np.float32]
    """(n, 2, 3): both ends of each, in metres."""
    colors: NDArray[np.uint8]
    """(n, 3): red, green and blue, from 0 to 255."""


def debug_lines(
    world: World,
    *,
    shapes: bool = False,
    contacts: bool = True,
    bounds: bool = False,
    joints: bool = True,
    size: float = 0.2,
) -> Lines:
    """Outlines of `shapes`, normals of `contacts`, clip `bounds` and `joints`, as of the last step.

    Normals and joint axes are `size` metres long.
    """
    store = store_of(world, "debug_lines")
    flags = {"shapes": shapes, "contacts": contacts, "bounds": bounds, "joints": joints}
    kinds = {name for name, flag in flags.items() if checks.FLAG.check(flag, name, subject="debug_lines")}
    points, colours = coloured(overlay(store, kinds, checks.LENGTH.check(size, "size", subject="debug_lines")))
    return Lines(points.astype(np.float32), colours)


def overlay(store: Store, kinds: set[str], size: float) -> list[Group]:
    groups = [(np.zeros((0, 2, 3)), SHAPE_COLOUR)]
    if "shapes" in kinds:
        groups.append((outlines(store, collider_slots(store)), SHAPE_COLOUR))
        groups.append((edges_of(store, soft_slots(store)), SHAPE_COLOUR))
        groups.append((_wheel_outlines(store), SHAPE_COLOUR))
    if "contacts" in kinds:
        groups.append((_contacts(store, size), CONTACT_COLOUR))
    if "bounds" in kinds:
        groups.append((_bounds(store), BOUNDS_COLOUR))
    if "joints" in kinds:
        groups += _joints(store, size)
    return groups


def coloured(groups: list[Group]) -> tuple[Array, NDArray[np.uint8]]:
    points, colours = zip(*groups, strict=True)
    return np.concatenate(points), np.repeat(np.array(colours, np.uint8), [*map(len, points)], axis=0)


def outlines(store: Store, slots: Rows) -> Array:
    lines = [np.zeros((0, 2, 3))]
    for shape, members in grouped(shape_rows(store, slots)):
        scales = Vec3(*scales_of(store, slots[members]).T)
        lines.append(_placed_outlines(store.library[shape], _poses(store, slots[members]), scales))
    return np.concatenate(lines)


def _wheel_outlines(store: Store) -> Array:
    lines = [np.zeros((0, 2, 3))]
    if wheels := wheels_to_draw(store, 1.0):
        for shape, rows in wheels.by_shape():
            lines.append(_placed_outlines(shape, to_pose(*np.vsplit(wheels.poses[rows].T, [3])), ONES))
    return np.concatenate(lines)


def _placed_outlines(shape: Shape, poses: Pose, scales: Vec3) -> Array:
    ends = Vec3(*_outline(shape).reshape(-1, 1, 3).transpose(2, 0, 1))
    return np.stack(flatten(place(poses, ends * scales)), axis=-1).swapaxes(0, 1).reshape(-1, 2, 3)


def nearest_on_planes(store: Store, planes: Rows, point: Array) -> Array:
    normals = np.reshape([flatten(_plane_normal(store, slot)) for slot in planes.tolist()], (-1, 3))
    heights = ((point - store.state.transforms.data["position"][planes]) * normals).sum(axis=1, keepdims=True)
    return np.asarray(point - normals * heights)


def _plane_normal(store: Store, slot: int) -> Vec3:
    state = store.state
    plane = state.geometry.shapes[state.colliders[slot].shape]
    return rotate(state.transforms[slot].rotation, state.geometry.faces[plane.first_face].normal)


def grids(store: Store, planes: Rows, centre: Array, radius: float) -> Array:
    """Just over each plane, since motion over a bare one cannot be seen. Long lines would be drawn out of depth."""
    lines, cell = [np.zeros((0, 2, 3))], 2.0 ** round(np.log2(radius / 5))
    ends = np.indices((2 * _GRID_CELLS, 2 * _GRID_CELLS + 1)).reshape(2, -1, 1).transpose(1, 2, 0) - _GRID_CELLS
    ends = ends + np.array([(0, 0), (1, 0)])
    for slot in planes.tolist():
        normal = _plane_normal(store, slot)
        along, origin = perpendicular(normal), np.array(flatten(store.state.transforms[slot].position))
        axes = np.array([flatten(along), flatten(cross(normal, along))]) * cell
        places = np.vstack([ends, ends[..., ::-1]]) + np.round(axes @ (centre - origin) / cell**2)
        lines.append(origin + places @ axes + flatten(normal * (radius / 1000)))
    return np.concatenate(lines)


def ropes(store: Store) -> Array:
    """From anchor to anchor of each distance joint, and of each pulley by way of its two fixed points."""
    if not len(store.state.joints.holders):
        return np.zeros((0, 2, 3))
    rows, base, tip = _joint_frames(store)
    links = _between(base.position, tip.position)
    return np.concatenate([links[rows["type"] == DISTANCE], _over_pulleys(rows, links)])


def _over_pulleys(rows: NDArray[Any], links: Array) -> Array:
    points = np.stack([links[:, 0], rows["pulley_a"], rows["pulley_b"], links[:, 1]], axis=1)[rows["type"] == PULLEY]
    return np.take(points, [0, 1, 1, 2, 2, 3], axis=1).reshape(-1, 2, 3)


def _poses(store: Store, slots: Rows) -> Pose:
    """One pose whose floats are arrays. Slot 0 is the world."""
    rows = store.state.transforms.data[slots]
    rows["position"][slots == 0], rows["rotation"][slots == 0] = 0, (0, 0, 0, 1)
    return to_pose(rows["position"].T, rows["rotation"].T)


def _between(start: Vec3, end: Vec3) -> Array:
    return np.column_stack([*flatten(start), *flatten(end)]).reshape(-1, 2, 3)


def _contacts(store: Store, size: float) -> Array:
    """The points of `Entity.contacts`, each pair once."""
    state, lines = store.state, [np.zeros((0, 2, 3))]
    pairs = state.pairs.used[state.pairs.used["touching"]]
    ends = pairs["ends"]["body"]
    pairs = pairs[~(state.entities.data["despawned"][ends] | are_parked(store, ends)).any(axis=1)]
    following = pairs["manifold"]
    while following.any():
        pairs, manifolds = pairs[following != 0], state.manifolds.data[following[following != 0]]
        gaps, _, totals = np.moveaxis(manifolds["points"]["load"], -1, 0)
        touching = (totals > 0) | (gaps <= RELEASE_SHARE * pairs["tolerance"][:, None])
        row, point = np.nonzero(touching & (np.arange(gaps.shape[1]) < manifolds["count"][:, None]))
        starts = state.bodies.data["centre"][pairs["ends"]["body"][row, 1]] + manifolds["points"]["anchor"][row, point]
        lines.append(np.stack([starts, starts + manifolds["normal"][row] * size], axis=1))
        following = manifolds["next"]
    return np.concatenate(lines)


def _bounds(store: Store) -> Array:
    store.settle()
    state, slots = store.state, collider_slots(store)
    boxes = state.clip_bounds.data["box"][slots[~is_plane(store, slots)], None, None]
    return np.where(_outline(Box((1, 1, 1))) < 0, boxes[..., :3], boxes[..., 3:]).reshape(-1, 2, 3)


def _joint_frames(store: Store) -> tuple[NDArray[Any], Pose, Pose]:
    """The rows of all joints that act, with the world frames on `a` and on `b`."""
    joints = np.sort(store.state.joints.holders)
    rows = store.state.joints.take(joints)
    idle = are_parked(store, np.stack([joints, rows["base"], rows["tip"]])).any(axis=0)
    rows = rows[~(rows["broken"] | idle)]
    grabs = rows["type"] == GRAB
    rows["frame_b"][grabs, :3] = rows["target"][grabs]
    a, b = (
        attach(_poses(store, slots), to_pose(frames.T[:3], frames.T[3:]))
        for slots, frames in zip(_joined_slots(rows), (rows["frame_a"], rows["frame_b"]), strict=True)
    )
    return rows, a, b


def _joined_slots(rows: NDArray[Any]) -> tuple[Rows, Rows]:
    alone = rows["b"] == 0
    return np.where(alone, rows["tip"], rows["base"]), np.where(alone, 0, rows["tip"])


def _joints(store: Store, size: float) -> list[Group]:
    rows, a, b = _joint_frames(store)
    arms = [
        _between(_poses(store, slots).position, frame.position)[slots != 0]
        for slots, frame in zip(_joined_slots(rows), (a, b), strict=True)
    ]
    axes = []
    for frame, kinds in ((a, (HINGE, SLIDER, CONE_TWIST, GEAR, RACK, COUPLER)), (b, (GEAR, RACK, COUPLER))):
        half = rotate(frame.rotation, X_AXIS) * (size / 2)
        axes.append(_between(frame.position - half, frame.position + half)[np.isin(rows["type"], kinds)])
    links = _between(a.position, b.position)
    links = np.concatenate([links[rows["type"] != PULLEY], _over_pulleys(rows, links)])
    return [(np.concatenate(arms), ARM_COLOUR), (links, LINK_COLOUR), (np.concatenate(axes), AXIS_COLOUR)]
