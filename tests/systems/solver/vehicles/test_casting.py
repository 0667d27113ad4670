"""A wheel's cast, against a sweep of a hull of its shape."""

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import SOLIDS

RADIUS, SHOULDER, TRAVEL = 0.4, 0.12, 1.5


def tyre():
    around, over = np.meshgrid(np.linspace(np.pi, 2 * np.pi, 49), np.linspace(-np.pi / 2, np.pi / 2, 15))
    out = RADIUS - SHOULDER + SHOULDER * np.cos(over)
    return ep.Hull(np.stack([out * np.cos(around), out * np.sin(around), SHOULDER * np.sin(over)], -1).reshape(-1, 3))


@pytest.mark.parametrize("ground", ["coarse field", "fine field", "litter"])
def test_it_lands_where_a_sweep_does(ground):
    rng, world, shape = np.random.default_rng(1), ep.World(), tyre()
    if ground == "litter":
        world.spawn(ep.Collider(ep.Plane()))
        for solid in list(SOLIDS.values()) * 6:
            pose = ep.Transform(rng.uniform((-3, -0.4, -3), (3, -0.2, 3)), rng.normal(size=4))
            world.spawn(pose, ep.Collider(solid))
    else:
        spacing = 0.7 if ground == "coarse field" else 0.15
        heights = rng.uniform(0, 0.4 * spacing, [round(10 / spacing)] * 2)
        world.spawn(ep.Collider(ep.Heightfield(heights, spacing)))
    wheels = [ep.Wheel((x, 0, z), RADIUS, travel=TRAVEL) for x, z in rng.uniform(-3, 3, (80, 2))]
    held = ep.RigidBody(lock=("x", "y", "z", "rx", "ry", "rz"))
    pose = ep.Transform((0, 1.5, 0), {"euler_degrees": [2, 30, -2]})
    rig = world.spawn(pose, held, ep.Collider(ep.Sphere(0.01)), ep.Vehicle(wheels))
    world.step()
    turn, compared = ep.Quaternion(*pose.rotation), 0
    for wheel in rig.vehicle.wheels:
        top = pose.position + turn.rotate(wheel.position)
        trace = world.clip.translation(shape, top, top + turn.rotate((0, -TRAVEL, 0)), rotation=turn, ignore=rig)
        if trace.normal[1] > 0.5:  # steeper ground magnifies the hull's error, and at last is a wall
            assert wheel.length == pytest.approx(trace.fraction * TRAVEL, abs=4e-3)
            compared += 1
    assert compared > 65
