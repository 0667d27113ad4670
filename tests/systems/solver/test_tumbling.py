"""Free bodies keep their energy and their angular momentum, however they spin."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from tests.support.building import angular_momentum, body, energy, rock, rotation_of, turn, weightless

SHAPES = {
    "rod": ep.Capsule(0.05, 1.2),
    "needle": ep.Cylinder(0.01, 1),
    "pin": ep.Capsule(0.0005, 0.012),
    "disc": ep.Cylinder(1, 0.02),
    "plank": ep.Box((0.1, 0.5, 2)),
    "lath": ep.Box((0.02, 2, 0.05)),
    "rock": rock(),
}


def check_invariants(world, spinners, share):
    before = [(energy(each, 0), angular_momentum(each)) for each in spinners]
    for _ in range(12):
        world.step(300)
        for each, (start, momentum) in zip(spinners, before, strict=True):
            assert energy(each, 0) == pytest.approx(start, rel=share)
            assert np.linalg.norm(angular_momentum(each) - momentum) < share * np.linalg.norm(momentum)


@pytest.mark.parametrize("spin", [(0.3, 0.4, 0.2), (3, 4, 2), (30, 40, 20), (50, 1, -5), (2, 90, 1), (-90, 120, 60)])
@pytest.mark.parametrize("name", SHAPES)
def test_a_free_body_keeps_its_energy_and_angular_momentum_for_a_minute(name, spin):
    world = weightless(max_spin=1e4)  # a lath that flips spins fast about its length
    spinners = []
    for k, rotation in enumerate([turn((1, 0, 0), 0), turn((1, 2, 3), 70)]):
        angular = Rotation.from_quat(rotation).apply(spin)
        spinners.append(body(world, SHAPES[name], (9 * k, 0, 0), rotation, angular=angular, rigid={"mass": 1000**k}))
    check_invariants(world, spinners, 0.02)


@pytest.mark.parametrize("substeps", [1, 2, 16])
@pytest.mark.parametrize("name", ["rod", "plank"])
def test_so_it_does_with_other_substeps(name, substeps):
    world = weightless(substeps=substeps)
    check_invariants(world, [body(world, SHAPES[name], angular=(30, 40, 20))], 0.05)


@pytest.mark.parametrize("name", ["rod", "plank", "rock"])
def test_a_tumble_follows_eulers_equations(name):
    world = weightless()
    spinner = body(world, SHAPES[name], angular=(3, 4, 2))
    inverse, momentum = np.linalg.inv(spinner.rigid_body.inertia), angular_momentum(spinner)

    def rate(_, axes):
        axes = axes.reshape(3, 3)
        return np.cross(axes @ inverse @ axes.T @ momentum, axes.T).T.ravel()

    exact = solve_ivp(rate, (0, 3), np.eye(3).ravel(), rtol=1e-9, atol=1e-9).y[:, -1].reshape(3, 3)
    world.step(180)
    assert rotation_of(spinner).as_matrix() == pytest.approx(exact, abs=0.005)
