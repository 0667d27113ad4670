"""Short ways to make and measure soft bodies."""

import numpy as np

import ecs_physics as ep


def corners(resolution):
    return [0, resolution - 1, resolution * (resolution - 1), resolution * resolution - 1]


def sheet(world, position=(0, 0, 0), size=2, resolution=16, rotation=(0, 0, 0, 1), **fields):
    """A level one."""
    return world.spawn(ep.Transform(position, rotation), ep.SoftBody.cloth((size, size), resolution, "xz", **fields))


def net(world, position=(0, 0, 0), size=2, resolution=16, **fields):
    return sheet(world, position, size, resolution, pinned=corners(resolution), **fields)


def banner(world, position=(0, 0, 0), size=1, resolution=16, **fields):
    """An upright one, hung by its top edge."""
    cloth = ep.SoftBody.cloth((size, size), resolution, **{"pinned": range(resolution)} | fields)
    return world.spawn(ep.Transform(position), cloth)


def strains(soft):
    """Of each side of each triangle, and each piece of rope."""
    pairs = np.vstack([soft.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2), soft.edges])
    now, rest = (np.linalg.norm(np.diff(each[pairs], axis=1)[:, 0], axis=1) for each in (soft.positions, soft.vertices))
    return now / rest - 1


def volume(points, triangles):
    return np.linalg.det((points - points.mean(axis=0))[triangles]).sum() / 6


def deepest(world, points):
    """How far the worst of some points is inside a collider, by the world's own query."""
    return -min(world.clip.closest(point).distance for point in points)


def steps_to_sleep(world, entity, most):
    for steps in range(10, most + 1, 10):
        world.step(10)
        if entity.soft_body.sleeping:
            return steps
    return None
