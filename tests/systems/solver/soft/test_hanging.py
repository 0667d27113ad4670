"""Cloth, ropes and skins on their own, against closed forms."""

import numpy as np
import pytest
from scipy.optimize import brentq

import ecs_physics as ep
from tests.support.building import G, floor, turn, weightless
from tests.support.cloth import banner, net, sheet, steps_to_sleep, strains, volume


def drop_of(cloth, resolution):
    positions = cloth.soft_body.positions
    return np.linalg.norm(positions[-resolution:].mean(axis=0) - positions[:resolution].mean(axis=0))


@pytest.mark.parametrize(
    ("size", "resolution", "mass"), [(1, 32, 1), (1, 4, 1), (1, 64, 1), (0.2, 32, 0.01), (10, 32, 500)]
)
def test_a_cloth_hung_by_one_edge_hardly_stretches_and_sleeps(size, resolution, mass):
    world = ep.World()
    cloth = banner(world, size=size, resolution=resolution, mass=mass)
    assert steps_to_sleep(world, cloth, 300)
    assert drop_of(cloth, resolution) == pytest.approx(size, rel=0.01)
    assert strains(cloth.soft_body).max() < 0.01


@pytest.mark.parametrize("settings", [{}, {"dt": 1 / 30}, {"substeps": 1}, {"gravity": (G, 0, 0)}])
def test_it_does_so_after_swinging_down(settings):
    world = ep.World(**settings)
    rotation = turn((0, 0, 1), 90 * ("gravity" in settings))
    cloth = sheet(world, (5e5, 0, 0), 1, 32, rotation, pinned=range(32))
    assert steps_to_sleep(world, cloth, 900)
    hang = cloth.soft_body.positions[-32:].mean(axis=0) - cloth.soft_body.positions[:32].mean(axis=0)
    assert hang @ world.settings.gravity / G == pytest.approx(1, rel=0.01)
    assert strains(cloth.soft_body).max() < 0.01


@pytest.mark.parametrize("resolution", [6, 16, 40])
@pytest.mark.parametrize(("settings", "mass"), [({}, 1), ({"dt": 1 / 240}, 50), ({"dt": 1 / 30, "substeps": 2}, 0.1)])
def test_stiffness_depends_on_neither_the_step_nor_the_mesh(resolution, settings, mass):
    """A bar that bobs at f, hung by one end, stretches by g / (32 f^2)."""
    world = ep.World(sleep=False, **settings)
    cloth = banner(world, resolution=resolution, mass=mass, stretch_frequency=2, shear_frequency=0.1, damping=10)
    world.step(round(2.5 / world.settings.dt))
    assert drop_of(cloth, resolution) - 1 == pytest.approx(G / 32 / 2**2, rel=0.1)


@pytest.mark.parametrize("segments", [8, 16])
def test_a_clamped_rod_droops_as_its_bend_frequency_says(segments):
    """By g L^4 / 8B, where it wags at 3.516 sqrt(B) / L^2 rad/s."""
    world = ep.World(sleep=False)
    rod = ep.SoftBody.rope((0, 0, 0), (1, 0, 0), segments, pinned=[0, 1], bend_frequency=2, damping=10)
    rod = world.spawn(rod).soft_body
    world.step(180)
    free = 1 - 0.5 / segments  # the clamp is between the pins
    assert -rod.positions[-1, 1] == pytest.approx(G / 8 * (3.516 / (2 * np.pi * 2)) ** 2 * free**4, rel=0.1)


@pytest.mark.parametrize("frequency", [3, 30, 1e4])
@pytest.mark.parametrize("kind", ["cloth", "rope", "ball"])
def test_no_stiffness_is_too_much(kind, frequency):
    world = ep.World()
    floor(world)
    fields = {f"{name}_frequency": frequency for name in ("stretch", "shear", "bend")}
    sizes = {"cloth": ((1, 1), 8), "rope": ((0, 0, 0), (1, 0.3, 0), 20), "ball": (1, 1)}[kind]
    soft = world.spawn(ep.Transform((0, 1, 0), turn((1, 2, 3), 40)), getattr(ep.SoftBody, kind)(*sizes, **fields))
    world.step(120)
    assert not soft.soft_body.frozen
    assert abs(soft.soft_body.velocities).max() < 4  # less than it landed with


@pytest.mark.parametrize("bend", [0, 0.002, 0.05, 1])
@pytest.mark.parametrize("kind", ["thin triangles", "ball", "bowl"])
def test_the_sweeps_feed_no_wave(kind, bend):
    source = ep.SoftBody.cloth((1, 0.3), 12) if kind == "thin triangles" else ep.SoftBody.ball()
    kept = source.triangles[(source.vertices[source.triangles, 1].mean(axis=1) < 0.2) | (kind != "bowl")]
    used, triangles = np.unique(kept, return_inverse=True)
    world = weightless(sleep=False)
    soft = ep.SoftBody(source.vertices[used], triangles.reshape(-1, 3), bend_frequency=bend, damping=0, drag=0)
    world.spawn(soft)
    soft.velocities = np.random.default_rng(1).normal(0, 0.01, (len(used), 3))
    world.step(120)
    assert soft.velocities.std() < 0.01


@pytest.mark.parametrize(("length", "span", "segments"), [(12, 10, 48), (12, 10, 12), (12, 10, 200), (1, 0.5, 32)])
def test_a_rope_sags_as_a_catenary(length, span, segments):
    world = ep.World()
    rope = world.spawn(ep.SoftBody.rope((0, 0, 0), (span, 0, 0), segments, length, pinned=[0, segments]))
    assert steps_to_sleep(world, rope, 900)
    a = brentq(lambda a: 2 * a * np.sinh(span / 2 / a) - length, span / 50, span * 50)
    assert -rope.soft_body.positions[:, 1].min() == pytest.approx(a * np.cosh(span / 2 / a) - a, rel=0.03)


def test_pins_can_be_moved_and_let_go():
    world = ep.World()
    cloth = banner(world).soft_body
    assert steps_to_sleep(world, world[1], 300)
    wanted = cloth.pin_positions
    for _ in range(60):
        cloth.pin_positions = wanted = np.add(wanted, (0.02, 0, 0))
        world.step()
        assert cloth.positions[:16] == pytest.approx(wanted, abs=1e-5)
    assert cloth.positions[:, 0].mean() == pytest.approx(1.2, abs=0.1)
    cloth.pinned = []
    world.step(60)
    assert cloth.positions[:, 1].max() < -1


def test_without_air_it_flies_as_a_stone_does():
    world = ep.World()
    cloth = sheet(world, drag=0)
    cloth.velocity.linear = (3, 4, 0)
    world.step(60)
    assert cloth.soft_body.positions.mean(axis=0) == pytest.approx((3, 4 - G / 2, 0), abs=0.02)
    assert cloth.transform.position == pytest.approx(cloth.soft_body.positions.mean(axis=0), abs=1e-4)
    assert cloth.velocity.linear == pytest.approx((3, 4 - G, 0), abs=1e-3)


def test_a_level_sheet_falls_at_its_terminal_speed():
    world = ep.World()
    cloth = sheet(world, size=2, resolution=8, mass=2).soft_body
    world.step(180)
    assert -cloth.velocities[:, 1].mean() == pytest.approx(np.sqrt(2 * 2 * G / (1.2 * 4)), rel=0.05)


def test_a_shaken_cloth_keeps_its_momentum_and_calms_down():
    world = weightless()
    cloth = sheet(world, drag=0).soft_body
    cloth.velocities = np.random.default_rng(1).normal(size=(256, 3))
    world.step()
    before = world[1].velocity.linear
    world.step(300)
    assert world[1].velocity.linear == pytest.approx(before, abs=1e-3)
    assert cloth.velocities.std(axis=0).max() < 0.1


@pytest.mark.parametrize(
    ("size", "subdivisions", "mass", "pressure"), [(1, 2, 1, 2000), (0.24, 2, 0.6, 2e4), (1, 3, 5, 500)]
)
def test_a_ball_bounces_lower_each_time_and_keeps_its_volume(size, subdivisions, mass, pressure):
    world = ep.World()
    floor(world)
    ball = ep.SoftBody.ball(size, subdivisions, mass=mass, pressure=pressure)
    ball, heights = world.spawn(ep.Transform((0, 2 + size / 2, 0)), ball), []
    while not ball.soft_body.sleeping:
        world.step()
        heights.append(ball.transform.position[1])
        assert len(heights) < 1200
    peaks = [
        b for a, b, c in zip(heights, heights[1:], heights[2:], strict=False) if a < b >= c and b > heights[-1] + 0.02
    ]
    assert len(peaks) >= 2
    assert (np.diff([heights[0], *peaks]) < 0).all()
    skin = ball.soft_body
    assert volume(skin.positions, skin.triangles) == pytest.approx(volume(skin.vertices, skin.triangles), rel=0.1)


def wind(world, velocity, **area):
    return world.spawn(ep.Collider(ep.Box((50, 50, 50))), ep.Area(fluid_density=1.2, fluid_velocity=velocity, **area))


def test_wind_lifts_a_banner_to_where_drag_and_weight_balance():
    """Across the cloth: m g sin(a) = rho (v cos(a))^2 / 2, for each square metre."""
    world = ep.World()
    cloth = banner(world, mass=0.5, damping=4)
    assert steps_to_sleep(world, cloth, 300)
    wind(world, (0, 0, 3))
    world.step(400)
    _, y, z = cloth.soft_body.positions[-16:].mean(axis=0) - (0, 0.5, 0)
    angle = brentq(lambda a: 0.5 * G * np.sin(a) - 0.6 * 9 * np.cos(a), 0, 1.5)
    assert np.arctan2(z, -y) == pytest.approx(angle, abs=0.08)


def test_an_areas_gravity_acts_on_the_particles_inside_it():
    world = ep.World()
    world.spawn(ep.Transform((10, 0, 0)), ep.Collider(ep.Box((20, 20, 20))), ep.Area(gravity=(0, G, 0)))
    rope = ep.SoftBody.rope((-3, 0, 0), (3, 0, 0), 60, pinned=range(10, 51), damping=3)
    rope = world.spawn(rope).soft_body
    world.step(300)
    assert rope.positions[[0, 60], 1] == pytest.approx((-1, 1), abs=0.02)


@pytest.mark.parametrize(("density", "floats"), [(500, True), (1300, False)])
def test_cloth_floats_or_sinks_by_the_density_of_its_fibres(density, floats):
    world = ep.World()
    world.spawn(ep.Transform((0, -5, 0)), ep.Collider(ep.Box((20, 10, 20))), ep.Area(fluid_density=1000))
    cloth = sheet(world, (0, 0.2, 0), 1, 8, mass=5, density=density).soft_body
    world.step(300)
    assert (abs(cloth.positions[:, 1]).max() < 0.05) if floats else (cloth.positions[:, 1].max() < -0.3)


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_a_ball_displaces_its_weight_of_water(share):
    world = ep.World()
    water = ep.Area(fluid_density=1000, linear_damping=2)
    world.spawn(ep.Transform((0, -5, 0)), ep.Collider(ep.Box((20, 10, 20))), water)
    ball = ep.SoftBody.ball(1, 3, mass=share * 1000 * np.pi / 6, pressure=2e4)
    ball = world.spawn(ep.Transform((0, 0.6, 0)), ball)
    world.step(400)
    draught = brentq(lambda h: h * h * (3 - 2 * h) - share, 0, 1)
    assert 0.5 - ball.transform.position[1] == pytest.approx(draught, abs=0.04)


@pytest.mark.parametrize(("size", "mass"), [(1, 1), (0.22, 0.43), (5, 20), (1, 100)])
@pytest.mark.parametrize("dt", [1 / 60, 1 / 30])
def test_a_floating_ball_stops_bobbing(size, mass, dt):
    world = ep.World(dt=dt)
    world.spawn(ep.Transform((0, -10, 0)), ep.Collider(ep.Box((90, 20, 90))), ep.Area(fluid_density=1000))
    ball = world.spawn(ep.Transform((0, size, 0)), ep.SoftBody.ball(size, mass=mass, pressure=2000 / size + 100 * mass))
    world.step(round(12 / dt))
    for _ in range(30):
        world.step()
        assert abs(ball.velocity.linear[1]) < 0.05
    assert -0.4 * size < ball.soft_body.positions[:, 1].min() < 0


@pytest.mark.parametrize(("stretch", "bend"), [(0.1, 200), (0.8, 2), (0.8, 200), (2, 0.8)])
def test_a_ball_that_bends_less_readily_than_it_stretches_comes_to_rest(stretch, bend):
    world = ep.World()
    floor(world)
    ball = world.spawn(ep.Transform((0, 1, 0)), ep.SoftBody.ball(stretch_frequency=stretch, bend_frequency=bend))
    world.step(300)
    assert np.linalg.norm(ball.soft_body.velocities, axis=1).max() < 0.7
    assert ball.transform.position[1] == pytest.approx(0.5, abs=0.05)


def test_a_time_group_slows_it():
    worlds = ep.World(), ep.World()
    worlds[0].time_groups["slow"], worlds[1].time_groups["slow"] = 1, 0.5
    cloths = [net(world, time_group="slow").soft_body for world in worlds]
    worlds[0].step(6)
    worlds[1].step(12)
    assert cloths[1].positions == pytest.approx(cloths[0].positions, abs=0.01)
    worlds[1].time_groups["slow"], before = 0, cloths[1].positions
    worlds[1].step(60)
    assert (cloths[1].positions == before).all()
