"""The joints and drives of glTF, against the force law of their specification."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

from tests.io.importers.gltf_physics import BOX, OMI, SOLID, khr, node
from tests.io.importers.models import gltf
from tests.support.building import rotation_of


def jointed(limits, drives=(), **motion):
    nodes = [
        node("frame", {"joint": {"connectedNode": 1, "joint": 0}}),
        node("a", {"collider": SOLID, "motion": {"mass": 6, "gravityFactor": 0} | motion}),
    ]
    return khr(nodes, physicsJoints=[{"limits": limits, "drives": list(drives)}])


def locked(kind, *axes):
    return {f"{kind}Axes": list(axes), "min": 0, "max": 0}


PINNED, RIGID = locked("linear", 0, 1, 2), locked("angular", 0, 1, 2)


@pytest.mark.parametrize("axis", range(3))
def test_a_driven_hinge_turns_without_end_about_any_axis(axis, scene):
    drive = {"type": "angular", "mode": "force", "axis": axis, "velocityTarget": 4, "damping": 1000}
    world = scene(jointed([PINNED, locked("angular", *{0, 1, 2} - {axis})], [drive]))
    world.step(150)
    assert world["frame.joint"].joint.type == "hinge"
    assert_allclose(world["a"].velocity.angular, 4 * np.eye(3)[axis], atol=1e-3)


@pytest.mark.parametrize("kind", ["linear", "angular"])
def test_a_drive_moves_the_connected_node_as_seen_from_the_joints_own(kind, scene):
    drive = {"type": kind, "mode": "force", "axis": 1, "velocityTarget": 2, "damping": 1000}
    limits = [locked(kind, 0, 2), RIGID if kind == "linear" else PINNED]
    body = {"collider": SOLID, "motion": {"mass": 6, "gravityFactor": 0}, "joint": {"connectedNode": 1, "joint": 0}}
    world = scene(khr([node("a", body), {}], physicsJoints=[{"limits": limits, "drives": [drive]}]))
    world.step(30)
    assert_allclose(getattr(world["a"].velocity, kind), (0, -2, 0), atol=1e-3)


@pytest.mark.parametrize("axis", range(3))
def test_a_mirrored_node_moves_as_its_mirror_image_and_its_joint_is_listed(axis, scene, caplog):
    mirror = 1 - 2 * np.eye(3)[axis]
    body = {"collider": SOLID, "motion": {"linearVelocity": [1, 2, 3], "angularVelocity": [4, 5, 6]}}
    nodes = [node("a", body | {"joint": {"connectedNode": 1, "joint": 0}}, scale=mirror.tolist()), {}]
    velocity = scene(khr(nodes, physicsJoints=[{"limits": [{"linearAxes": [0], "min": 0, "max": 1}]}]))["a"].velocity
    assert_allclose([velocity.linear, velocity.angular], [mirror * (1, 2, 3), -mirror * (4, 5, 6)])
    assert "the mirroring of joints' limits and drives: a" in caplog.text


@pytest.mark.parametrize(("mode", "stiffness"), [("acceleration", 1), ("force", 6)])
@pytest.mark.parametrize("kind", ["linear", "angular"])
def test_a_position_drive_is_a_spring(kind, mode, stiffness, scene):
    stiffness = math.pi**2 * (stiffness if kind == "linear" else 1)  # a cube of 6 kg has a moment of 1
    drive = {"type": kind, "mode": mode, "axis": 1, "positionTarget": 0.5, "stiffness": stiffness}
    world = scene(jointed([locked(kind, 0, 2), RIGID if kind == "linear" else PINNED], [drive]))
    world.step(60)  # half a swing
    reached = world["a"].transform.position if kind == "linear" else rotation_of(world["a"]).as_rotvec()
    assert_allclose(reached, (0, 1, 0), atol=0.02)


def test_limits_of_travel_distance_and_swing(scene):
    world = scene(jointed([RIGID, locked("linear", 0), {"linearAxes": [2], "max": 0.5}], linearVelocity=[1, 1, 1]))
    world.step(60)
    assert_allclose(world["a"].transform.position, (0, 1, 0.5), atol=0.01)
    world = scene(jointed([{"linearAxes": [0, 1, 2], "min": 0, "max": 1}], linearVelocity=[3, 4, 0]))
    world.step(60)
    assert_allclose(world["a"].transform.position, (0.6, 0.8, 0), atol=0.02)
    world = scene(jointed([PINNED, {"angularAxes": [0, 2], "min": 0, "max": 0.5}], angularVelocity=[1, 0, 1]))
    world.step(60)
    assert rotation_of(world["a"]).apply((0, 1, 0))[1] == pytest.approx(math.cos(0.5), abs=0.01)


LAWS = [
    {"damping": 0.1},
    {"damping": 20},
    {"damping": 3, "velocityTarget": 2},
    {"damping": 3, "velocityTarget": -0.5},
    {"damping": 600, "velocityTarget": 1},
    {"damping": 1e6, "velocityTarget": 1},
    {"damping": 1e3, "velocityTarget": 3, "maxForce": 0.5},
    {"damping": 50, "velocityTarget": 1, "maxForce": 0},
    {"damping": 4, "velocityTarget": 1, "maxForce": 3.4e38},
    {"stiffness": 30, "damping": 5, "positionTarget": 0.5, "velocityTarget": 1},
    {"stiffness": 1, "damping": 200, "positionTarget": 1},
    {"stiffness": 1e9, "damping": 1e5, "positionTarget": 0.3},
]


@pytest.mark.parametrize("law", LAWS, ids=str)
@pytest.mark.parametrize("mode", ["force", "acceleration"])
@pytest.mark.parametrize(
    ("kind", "alone"), [("linear", True), ("linear", False), ("angular", True), ("angular", False)]
)
def test_a_drive_follows_its_force_law(kind, alone, mode, law, scene):
    """On a slider, a hinge, and one of several free axes, under a steady load."""
    is_linear, load = kind == "linear", -1.5
    limits = [locked(kind, *([0, 2] if alone else [0])), RIGID if is_linear else PINNED]
    world = scene(jointed(limits, [{"type": kind, "mode": mode, "axis": 1, **law}]))
    body, mass = world["a"], 6 if is_linear else 1
    for _ in range(60):
        (body.rigid_body.apply_force if is_linear else body.rigid_body.apply_torque)((0, load, 0))
        world.step()

    def rates(time, state):
        offsets = np.subtract([law.get("positionTarget", 0), law.get("velocityTarget", 0)], state)
        force = np.dot([law.get("stiffness", 0), law.get("damping", 0)], offsets) * (mass if mode != "force" else 1)
        return state[1], (np.clip(force, -law.get("maxForce", np.inf), law.get("maxForce", np.inf)) + load) / mass

    expected = solve_ivp(rates, (0, 1), (0, 0), "Radau", rtol=1e-5).y[:, -1]
    position = body.transform.position if is_linear else rotation_of(body).as_rotvec()
    speed = body.velocity.linear if is_linear else body.velocity.angular
    assert_allclose((position[1], speed[1]), expected, rtol=0.02, atol=0.01)


@pytest.mark.parametrize("pinned", [True, False])
def test_a_stiffness_is_a_torque_wherever_the_mass_lies(pinned, scene):
    drive = {"type": "angular", "mode": "force", "axis": 1, "stiffness": 100, "damping": 40}
    world = scene(jointed([locked("angular", 0, 2), *[PINNED] * pinned], [drive], centerOfMass=[1, 0, 0]))
    for _ in range(240):
        world["a"].rigid_body.apply_torque((0, 10, 0))
        world.step()
    assert rotation_of(world["a"]).as_rotvec()[1] == pytest.approx(0.1, abs=0.002)


@pytest.mark.parametrize(("most", "lifts"), [(30, False), (90, True)])
def test_a_position_drive_lifts_no_more_than_its_max_force(most, lifts, scene):
    drive = {"type": "linear", "mode": "force", "axis": 1, "positionTarget": 1, "stiffness": 1e4, "damping": 300}
    world = scene(jointed([RIGID, locked("linear", 0, 2)], [drive | {"maxForce": most}], gravityFactor=1))
    world.step(120)
    assert world["a"].transform.position[1] == pytest.approx(1 if lifts else 2 * (most / 6 - 9.81), abs=0.03)


@pytest.mark.parametrize("stiffness", [200, 2000, 1e9])
def test_a_soft_limit_without_play_gives_by_its_stiffness(stiffness, scene):
    world = scene(jointed([PINNED | {"stiffness": stiffness, "damping": 60}], gravityFactor=1))
    world.step(180)
    assert world["a"].transform.position[1] == pytest.approx(-6 * 9.81 / stiffness, abs=0.001)


@pytest.mark.parametrize(
    ("limit", "drive", "listed"),
    [
        ({"min": -1, "max": 1, "stiffness": 5}, {}, "the softness of joint limits: frame"),
        ({}, {"stiffness": 1, "maxForce": 50}, "the maxForce of drives that start within it: frame"),
        ({}, {"damping": 1, "velocityTarget": 9, "maxForce": 5}, "drives that run into their maxForce: frame"),
        ({}, {"stiffness": 1e7, "damping": 1e7}, "the stiffness of drives beyond 33.6 Hz: frame"),
    ],
)
def test_what_a_joint_cannot_do_is_listed(limit, drive, listed, scene, caplog):
    scene(jointed([RIGID, {"linearAxes": [1], **limit}], [{"type": "linear", "axis": 1, **drive}]))
    assert listed in caplog.text


@pytest.mark.parametrize("early", [False, True])
def test_an_omi_joint_holds_a_pendulum_in_either_form(early, scene):
    pin = {"linearAxes": [0, 1, 2], "stiffness": 0.3}
    if early:
        tables = {"constraints": [pin | {"upperLimit": 5}, pin]}
        joint = {"constraints": [0, 1], "nodeA": 0, "nodeB": 1}
    else:
        tables, joint = {"physicsJoints": [{"limits": [pin | {"min": 0, "max": 0}]}]}, {"connectedNode": 3, "joint": 0}
    nodes = [
        node("beam", {"motion": {"type": "static"}}, OMI, translation=[0, 3, 0]),
        node("bob", {"motion": {}, "collider": {"shape": 0}}, OMI, translation=[2, 0, 0], children=[3]),
        node("pin", joint, "OMI_physics_joint"),
        {"translation": [-2, 0, 0]},
    ]
    world = scene(gltf(nodes, extensions={"OMI_physics_shape": {"shapes": [BOX]}, "OMI_physics_joint": tables}))
    world.step(50)
    assert world["pin.joint"].joint.type == "ball"
    assert np.linalg.norm(world["bob"].transform.position) == pytest.approx(2, abs=0.01)
    assert world["bob"].transform.position[1] < -1.9
