"""Explosions against soft bodies."""

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, body, fixed, floor, turn, weightless
from tests.support.cloth import banner, sheet, steps_to_sleep, strains


@pytest.mark.parametrize("falloff", ["none", "linear", "quadratic"])
@pytest.mark.parametrize(("impulse", "max_speed"), [(10, np.inf), (-10, np.inf), (100, 3)])
def test_each_particle_gains_what_the_whole_would_there(falloff, impulse, max_speed):
    world, centre = weightless(), np.array([1e5, 0.2, 0.5])
    cloth = banner(world, (1e5, 0, 0), 4, 9, mass=2)
    cloth.transform.rotation = turn((0, 1, 0), 10)
    away = cloth.soft_body.positions - centre
    distances = np.linalg.norm(away, axis=1)
    (hit,) = world.explode(centre, 2.2, impulse, falloff=falloff, max_speed=max_speed)
    shares = (distances < 2.2) * (1 - distances / 2.2) ** ["none", "linear", "quadratic"].index(falloff)
    speeds = np.clip(impulse / 2 * shares, -max_speed, max_speed) * (np.arange(81) >= 9)
    assert cloth.soft_body.velocities == pytest.approx(away * (speeds / distances)[:, None], abs=1e-4)
    assert (hit.entity, hit.exposure) == (cloth, 1)
    assert hit.distance == pytest.approx(0.5 * np.cos(np.radians(10)), abs=1e-5)
    assert world.raycast(centre, hit.point - centre).part == hit.part


def test_a_distant_blast_gives_a_ball_what_it_gives_a_rigid_one():
    world = weightless()
    soft = world.spawn(ep.Transform((20, 0, 0)), ep.SoftBody.ball(mass=2, pressure=1000, drag=0))
    near, far = (body(world, BALL, (x, 0, 0), rigid={"mass": 2}) for x in (-10, 30))
    hits = world.explode((0, 0, 0), 40, 10, falloff="none")
    assert [hit.entity for hit in hits] == [near, soft, far]
    assert [hit.impulse for hit in hits] == pytest.approx([10, 10, 10], rel=1e-3)  # it is no cover
    for _ in range(2):
        assert soft.velocity.linear == pytest.approx((5, 0, 0), abs=0.01)
        world.step(10)


def test_a_soft_body_does_not_take_on_the_material_of_another_shape():
    world, ice = weightless(), ep.Material("ice")
    rink = fixed(world, ep.Heightfield([[0, 0], [0, 0]], materials=[ice], material_indices=[[0]]), (0, -1, 0))
    cloth = world.spawn(ep.SoftBody.cloth(resolution=2))
    hits = world.explode((0, 0, 0.2), 2, 1, static=True)
    assert [(hit.entity, hit.material) for hit in hits] == [(cloth, None), (rink, ice)]
    assert world.raycast((0.1, 0, 1), (0, 0, -1)).material is None


def test_a_wall_shelters_the_particles_behind_it():
    world = weightless()
    cloth = banner(world, (0, 0, -2), 2, 8, pinned=()).soft_body
    fixed(world, ep.Box((10, 10, 0.1)), (5, 0, -1))
    (hit,) = world.explode((0, 0, 0), 5, 10)
    assert hit.exposure == pytest.approx(0.5, abs=0.01)
    assert (cloth.velocities.any(axis=1) == (cloth.positions[:, 0] < 0)).all()
    assert world.explode((3, 0, 0), 9, 10) == []
    assert world.explode((3, 0, 0), 9, 10, cover=0)[0].exposure == 1


def test_a_small_blast_between_the_particles_is_felt():
    world = weightless()
    cloth = sheet(world, size=4, resolution=2)
    (hit,) = world.explode((0.5, 0.1, 0.2), 0.2, 10)
    assert (hit.distance, hit.strength) == pytest.approx((0.1, 0.5))
    assert cloth.soft_body.velocities.sum(axis=0) == pytest.approx((0, -5, 0), abs=1e-4)


@pytest.mark.parametrize("how", ["mask", "ignore", "park", "freeze", "distance"])
def test_what_is_left_out_stays_still(how):
    world = weightless()
    cloth = sheet(world, (0, 9 if how == "distance" else 1, 0), resolution=4, frozen=how == "freeze")
    cloth.enabled = how != "park"
    hits = world.explode((0, 0, 0), 5, 10, **{"mask": {"mask": 2}, "ignore": {"ignore": [cloth]}}.get(how, {}))
    assert len(hits) == (how == "freeze")
    assert not cloth.soft_body.velocities.any()


@pytest.mark.parametrize("impulse", [5, 1e6])
def test_it_wakes_and_outlasts_any_blast(impulse):
    world = ep.World()
    floor(world)
    cloths = [banner(world, (0, 1, z), resolution=6, mass=0.1) for z in range(1, 41)]
    assert steps_to_sleep(world, cloths[0], 300)
    assert [hit.entity for hit in world.explode((0, 0, 0), 50, impulse)] == cloths
    twin = ep.World.from_snapshot(world.snapshot())
    assert not cloths[0].soft_body.sleeping
    world.step(120)
    twin.step(120)
    assert twin.state_hash() == world.state_hash()
    assert max(strains(cloth.soft_body).max() for cloth in cloths) < 0.05
