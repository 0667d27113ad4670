"""Long chains, heavy ends and nets: where sweeps are slow to converge."""

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import G, body, floor, height, speed, turn, weightless
from tests.systems.solver.test_joint_types import tie

ROD, BEAD = ep.Capsule(0.05, 0.5), ep.Sphere(0.1)


def chain(world, kind, shape, links, end, along=(1, 0, 0), damping=0.5, **fields):
    """Links of 0.5 m and 1 kg from the origin. Returns the last body and the first joint."""
    last, joints, along = None, [], np.array(along)
    for k in range(links):
        rigid = {"mass": end if k == links - 1 else 1, "linear_damping": damping}
        link = body(world, shape, along * (0.25 + 0.5 * k), turn((0, 0, 1), 90), rigid=rigid)
        ends = (last, link) if k % 3 == 1 else (link, last)  # which is `a` must not matter
        if kind == "distance":
            place = {} if last else {"anchor": along * 0.25, "anchor_b": (0, 0, 0)}
        else:
            place = {"anchor": along * 0.5 * k, "axis": (0, 0, 1)}
        joints.append(tie(world, kind, *ends, **place, **fields))
        last = link
    return last, joints[0]


@pytest.mark.parametrize(("links", "end"), [(20, 100), (20, 1000), (100, 100)])
@pytest.mark.parametrize(
    ("kind", "shape"), [("ball", ROD), ("ball", BEAD), ("hinge", ROD), ("hinge", BEAD), ("distance", BEAD)]
)
def test_a_long_chain_bears_a_heavy_end(kind, shape, links, end):
    world, reach = ep.World(), links / 2 - 0.25
    last, top = chain(world, kind, shape, links, end)
    for _ in range(150):
        world.step(10)
        assert np.linalg.norm(last.transform.position) < 1.02 * reach
    assert -height(last) == pytest.approx(reach, rel=0.01)
    assert speed(last) < 0.1
    assert top.force[1] == pytest.approx((links - 1 + end) * G, rel=0.02)


@pytest.mark.parametrize(("links", "end"), [(20, 100), (20, 1000), (3, 1000)])
def test_a_run_of_ropes_bears_a_heavy_end_and_never_pushes(links, end):
    world, reach = ep.World(), links / 2
    last, top = chain(world, "distance", BEAD, links, end, limits=(0, 0.5))
    world.step(1500)
    assert -height(last) == pytest.approx(reach, rel=0.01)
    assert top.force[1] == pytest.approx((links - 1 + end) * G, rel=0.02)
    world.settings.gravity = (0, 0, 0)
    world.step(60)
    world.bodies.linear_velocities = np.zeros((links, 3))
    last.velocity.linear = (0, 1, 0)
    world.step(12)
    assert last.velocity.linear[1] == pytest.approx(np.exp(-0.5 * 0.2), abs=0.001)  # damping alone


@pytest.mark.parametrize(("links", "end"), [(2, 50), (3, 1), (4, 5)])
@pytest.mark.parametrize(
    "drive",
    [{"motor": {"target": 0}}, {"limits": (0, 0)}, {"spring": {"frequency": 1000, "damping_ratio": 1}}],
    ids=["servo", "limit", "spring"],
)
def test_an_arm_of_driven_hinges_holds_a_load_level(drive, links, end):
    world = ep.World(sleep=False)
    last, top = chain(world, "hinge", ROD, links, end, **drive)
    world.step(900)
    assert abs(world.bodies.linear_velocities).max() < 0.02
    assert -0.2 * links / 2 < height(last) < 0
    masses, arms = world.bodies.masses, world.bodies.positions[:, 0]
    assert top.torque[2] == pytest.approx(masses @ arms * G, rel=0.02)


@pytest.mark.parametrize("kind", ["hinge", "fixed"])
@pytest.mark.parametrize("links", [3, 20])
def test_a_hanging_beam_that_is_nudged_does_not_shake_itself_apart(kind, links):
    world = ep.World(sleep=False)
    last, _ = chain(world, kind, BEAD, links, 1, along=(0, -1, 0), damping=0)
    last.velocity.linear = (0, 0, 1e-3)
    world.step(1200)
    assert abs(world.bodies.linear_velocities).max() < 2e-3


def test_a_hanging_net_comes_to_rest():
    world, side = ep.World(sleep=False), 30
    knots = {(x, y): body(world, BEAD, (x, -y, 0)) for x in range(side) for y in range(side)}
    for (x, y), knot in knots.items():
        tie(world, "ball", knot, knots.get((x, y - 1)), anchor=(x, 0.5 - y, 0))
        if x:
            tie(world, "ball", knot, knots[x - 1, y], anchor=(x - 0.5, -y, 0))
    world.step(900)
    assert abs(world.bodies.linear_velocities).max() < 0.01
    assert world.bodies.positions[:, 1].min() == pytest.approx(1 - side, rel=0.005)


@pytest.mark.parametrize(("strength", "breaks"), [(2000, False), (1000, True)])
def test_a_hard_chain_breaks_by_its_true_load(strength, breaks):
    world = ep.World(gravity=(0, 0, 0))
    _, top = chain(world, "ball", BEAD, 20, 100, along=(0, -1, 0))
    top.break_force = strength
    for share in np.linspace(0, 1, 60):
        world.settings.gravity = (0, -G * share, 0)
        world.step()
    assert top.broken == breaks


def test_a_heavy_end_can_come_down_on_the_floor():
    world = ep.World()
    floor(world).transform.position = (0, -6.5, 0)
    last, _ = chain(world, "ball", BEAD, 20, 100)
    world.step(600)
    assert height(last) == pytest.approx(-5.9, abs=0.01)


@pytest.mark.parametrize("strikers", [1, 2])
@pytest.mark.parametrize("gap", [0, 0.001, 0.02])
def test_a_row_of_elastic_balls_passes_a_blow_to_its_far_end(strikers, gap):
    world, ball = weightless(), ep.Sphere(0.1)
    for k in range(6):
        moving = k < strikers
        body(world, ball, (k * (0.2 + gap) - 0.33 * moving, 0, 0), linear=(3 * moving, 0, 0), restitution=1)
    world.step(30)
    assert world.bodies.linear_velocities[:, 0] == pytest.approx([0] * (6 - strikers) + [3] * strikers, abs=0.05)


@pytest.mark.parametrize("load", [100, 1000])
@pytest.mark.parametrize(("kind", "fields"), [("fixed", {}), ("hinge", {"motor": ep.Motor(target=0)})])
def test_light_links_hold_a_heavy_load_out_sideways(kind, fields, load):
    world = ep.World()
    last, root = chain(world, kind, ep.Box((0.1, 0.5, 0.1)), 4, load, **fields)
    world.step(600)
    assert -0.2 < height(last) < 0 and speed(last) < 0.05
    assert root.torque[2] == pytest.approx(G * (0.25 + 0.75 + 1.25 + 1.75 * load), rel=0.02)
