"""Meshes and floors for the tests."""

import itertools

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import fixed

CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))


def grid(heights, spacing=1.0):
    """A mesh like a height field, with its cells cut both ways."""
    rows, columns = heights.shape
    x, z = np.indices(heights.shape)
    vertices = np.stack([(x - (rows - 1) / 2) * spacing, heights, (z - (columns - 1) / 2) * spacing], axis=-1)
    cuts = np.array([(0, 1, columns, 1, columns + 1, columns), (0, 1, columns + 1, 0, columns + 1, columns)])
    triangles = (x * columns + z)[:-1, :-1, None] + cuts[(x + z)[:-1, :-1] % 2]
    return ep.Mesh(vertices.reshape(-1, 3), triangles.reshape(-1, 3))


def sheet(size, cells=1):
    return grid(np.zeros((cells + 1, cells + 1)), size / cells)


def skin(points, inward=False):
    """The closed mesh around some points."""
    hull = ConvexHull(points)
    a, b, c = points[hull.simplices.T]
    outward = (np.cross(b - a, c - a) * hull.equations[:, :3]).sum(axis=1) > 0
    return ep.Mesh(points, np.where((outward != inward)[:, None], hull.simplices, hull.simplices[:, ::-1]))


def hills(count=24, spacing=0.5, rise=0.4):
    x, z = np.indices((count, count)) * spacing
    return ep.Heightfield(rise * np.sin(x) * np.cos(0.8 * z), spacing)


def tiled(world, kind, places, size=1.0, rotation=(0, 0, 0, 1), **collider):
    """Flush tiles whose tops are centred on `places`, before all is turned about the origin."""
    block = ep.Box((size, size, size))
    centres = [np.subtract(place, (0, size / 2, 0)) for place in places]
    if kind == "children":
        return [
            fixed(world, ep.Compound([ep.Child(block, centre) for centre in centres]), (0, 0, 0), rotation, **collider)
        ]
    shapes = {"boxes": block, "hulls": ep.Hull(CORNERS * size), "closed meshes": skin(CORNERS * size)}
    shapes["sheets"] = ep.Mesh(np.add(sheet(size).vertices, (0, size / 2, 0)), sheet(size).triangles)
    if kind == "one mesh":
        block = shapes["closed meshes"]
        vertices, triangles = (
            block.vertices + np.array(centres)[:, None],
            block.triangles + 8 * np.arange(len(centres))[:, None, None],
        )
        return [
            fixed(world, ep.Mesh(vertices.reshape(-1, 3), triangles.reshape(-1, 3)), (0, 0, 0), rotation, **collider)
        ]
    chosen = itertools.cycle(shapes.values() if kind == "mixed" else [shapes[kind]])
    turned = Rotation.from_quat(rotation).apply(centres)
    return [fixed(world, next(chosen), centre, rotation, **collider) for centre in turned]


TILINGS = ("boxes", "hulls", "children", "sheets", "closed meshes", "one mesh", "mixed")


def kinds(world):
    return [event.kind for event in world.events]


def track(world, entity, steps):
    """Its positions and velocities, and the kinds of all events."""
    rows, events = [], []
    for _ in range(steps):
        world.step()
        rows.append((entity.transform.position, entity.velocity.linear))
        events += kinds(world)
    return np.array(rows)[:, 0], np.array(rows)[:, 1], events
