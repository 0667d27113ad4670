"""Arms, beams, bridges and trusses. Each builder returns the body that bears or is the load."""

from itertools import pairwise

import numpy as np
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import G, body, turn

Z = (0, 0, 1)


def pin(world, kind, a, b, anchor=None, **fields):
    """`a` may be `None`, for the world."""
    return world.spawn(ep.Joint(kind, *([b] if a is None else [a, b]), anchor=anchor, **fields)).joint


def bar(world, start, end, mass, thickness=0.04, **collider):
    way = np.subtract(end, start)
    rotation = Rotation.align_vectors([way], [(1, 0, 0)])[0].as_quat()
    shape = ep.Box((np.linalg.norm(way), thickness, thickness))
    return body(world, shape, np.add(start, end) / 2, rotation, rigid={"mass": mass}, **collider)


def block(world, position, mass, size=0.3, **collider):
    return body(world, ep.Box((size, size, size)), position, rigid={"mass": mass}, **collider)


def arm(world, load, side_parts=False, force=1e6):
    """Four links of 1 m and 2 kg, on servos."""
    last = None
    for k in range(4):
        link = bar(world, (k, 0, 0), (k + 1, 0, 0), 2)
        pin(world, "hinge", last, link, (k, 0, 0), axis=Z, motor=ep.Motor(target=0, max_force=force))
        if side_parts:
            pin(world, "fixed", link, block(world, (k + 0.5, 0.1, 0), 0.1, 0.05))
        last = link
    weight = block(world, (4.15, 0, 0), load)
    pin(world, "fixed", last, weight, (4, 0, 0))
    return weight


def bridge(world, load, slope=0.3):
    """Twenty planks of 5 kg, each tied to the next by two ball joints. The crate begins 10 cm above them."""
    places, last = [np.zeros(3)], None
    for angle in np.linspace(-slope, slope, 20):
        places.append(places[-1] + 0.5 * np.array([np.cos(angle), np.sin(angle), 0]))
        middle, rotation = (places[-2] + places[-1]) / 2, turn(Z, np.degrees(angle))
        plank = body(world, ep.Box((0.46, 0.1, 2)), middle, rotation, rigid={"mass": 5})
        for side in (-0.9, 0.9):
            pin(world, "ball", last, plank, np.add(places[-2], (0, 0, side)))
        last = plank
    for side in (-0.9, 0.9):
        pin(world, "ball", None, last, np.add(places[-1], (0, 0, side)))
    return block(world, np.add(places[10], (0.1, 0.65, 0)), load, 1)


def truss(world, load, kind="hinge"):
    """Five bays of 1 m with both diagonals, in bars of 1 kg."""
    holders = {(0, 0, 0): None, (0, 1, 0): None}
    for k in range(5):
        for (x, y), (u, v) in [
            ((0, 0), (1, 0)),
            ((0, 1), (1, 1)),
            ((1, 0), (1, 1)),
            ((0, 1), (1, 0)),
            ((0, 0), (1, 1)),
        ]:
            ends = (k + x, y, 0), (k + u, v, 0)
            made = bar(world, *ends, 1, mask=0)
            for end in ends:
                if holders.setdefault(end, made) is not made:
                    pin(world, kind, holders[end], made, end, axis=Z)
    weight = block(world, (5, -0.3, 0), load, mask=0)
    pin(world, "ball", holders[5, 0, 0], weight, (5, 0, 0))
    return weight


def run_of_links(world, last, start, end, count):
    places = np.linspace(start, end, count + 1)
    for first, second in pairwise(places):
        link = bar(world, first, second, 1, mask=0)
        pin(world, "ball", last, link, first)
        last = link
    return last


def sling(world, load):
    """A Y of three chains, let go with its tail level."""
    fork = (0, -2, 0)
    left, right = (run_of_links(world, None, (x, 0, 0), fork, 6) for x in (-2, 2))
    pin(world, "ball", left, right, fork)
    tail, weight = run_of_links(world, left, fork, (3, -2, 1), 6), block(world, (3.1, -2, 1), load, mask=0)
    pin(world, "ball", tail, weight, (3, -2, 1))
    return weight


def widest_gap(world):
    joints = world.query(ep.Joint)[ep.Joint]
    pinned = np.isin(joints.type, ["ball", "hinge", "fixed", "cone_twist"])
    return np.linalg.norm(joints.anchor - joints.anchor_b, axis=1)[pinned].max(initial=0)


def total_energy(world):
    """Of bodies whose centres of mass are at their origins."""
    bodies = world.query(ep.RigidBody)
    rigid, velocity, transform = (bodies[cls] for cls in (ep.RigidBody, ep.Velocity, ep.Transform))
    spins = Rotation.from_quat(transform.rotation.copy()).inv().apply(velocity.angular.copy())
    moving = rigid.mass @ ((velocity.linear**2).sum(axis=1) / 2 + G * transform.position[:, 1])
    return moving + np.einsum("ni,nij,nj", spins, rigid.inertia, spins) / 2
