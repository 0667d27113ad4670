"""The links and joints of a URDF."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import ecs_physics as ep
from ecs_physics.cli import main
from tests.io.importers.robots import collision, inertial, joint, link, robot, tag

G = 9.81
WORLD = link("world")
BALL = collision("sphere", radius=0.1)
BOB = link("bob", inertial(2, (0.02, 0.02, 0.02), xyz=(0.5, 0, 0)))
Y, Z = (0, 1, 0), (0, 0, 1)


@pytest.fixture
def build(write):
    """A world with the file's own axes, in which nothing sleeps."""

    def build(*lines, gravity=(0, 0, -G), **options):
        scene = ep.import_level(write(robot(*lines), "robot.urdf"), **{"up": "z"} | options)
        return ep.load_scene(scene, gravity=gravity, sleep=False)

    return build


def test_z_is_up_in_the_file_and_y_in_the_world(load):
    hinge = joint("pin", "continuous", "world", "bob", xyz=(1, 2, 3), axis=Y)
    world = load(robot(WORLD, BOB, hinge), "robot.URDF")
    assert [each.name for each in world] == ["world", "bob", "pin"]
    assert_allclose([world["bob"].transform.position, world["pin"].joint.axis], [(1, 3, -2), (0, 0, -1)], atol=1e-12)
    world.step(6)
    assert world["pin"].joint.angle == pytest.approx(0.5 * G / 0.52 * 0.1**2, rel=0.06)


def test_an_inertia_is_turned_into_the_links_space(build):
    matrix, angles = np.array([[2, 0.1, 0.2], [0.1, 3, 0.3], [0.2, 0.3, 4]]), (0.3, -0.7, 1.9)
    turn = Rotation.from_euler("xyz", angles)
    for origin in ({"rpy": angles}, {"quat_xyzw": turn.as_quat()}):
        body = build(link("a", inertial(5, matrix, xyz=(1, 2, 3), **origin), BALL))["a"].rigid_body
        assert [body.mass, *body.center_of_mass] == [5, 1, 2, 3]
        assert_allclose(body.inertia, turn.as_matrix() @ matrix @ turn.as_matrix().T, atol=1e-12)


@pytest.mark.parametrize(
    ("root", "base", "falls"),
    [
        (link("a", inertial()), None, True),
        (link("a", inertial()), "fixed", False),
        (link("a", inertial(0), BALL), None, False),
        (link("a", BALL), None, False),
        (link("a", BALL), "free", True),
        (link("r") + link("a", inertial()) + joint("w", "fixed", "r", "a"), None, True),
        (link("r") + link("a", inertial()) + joint("w", "fixed", "r", "a"), "fixed", False),
        (WORLD + link("a", inertial()) + joint("w", "fixed", "world", "a"), None, False),
        (WORLD + link("a", inertial()) + joint("w", "fixed", "world", "a"), "free", True),
        (WORLD + link("a", inertial()) + joint("w", "floating", "world", "a"), None, True),
    ],
)
def test_a_base_is_fixed_or_free(root, base, falls, build):
    world = build(root, BOB, joint("pin", "continuous", "a", "bob"), base=base)
    world.step(60)
    assert world["a"].transform.position[2] == pytest.approx(-G / 2 * falls, abs=0.03)


@pytest.mark.parametrize("kind", ["revolute", "prismatic"])
@pytest.mark.parametrize("axis", [None, (0, -2, 0), (1, 2, -3), (-1, 0, 0)])
def test_a_joint_moves_about_its_axis_and_stops_at_its_limits(kind, axis, build):
    angles = (0.4, 0.5, -2)
    pin = joint("pin", kind, "world", "a", xyz=(1, 0, 0), rpy=angles, axis=axis, lower=-0.3, upper=0.8)
    world = build(WORLD, link("a", inertial()), pin, gravity=(0, 0, 0))
    frame, unit = Rotation.from_euler("xyz", angles), np.divide(axis or (1, 0, 0), np.linalg.norm(axis or 1))
    for speed, end in ((2, 0.8), (-2, -0.3)):
        world["pin"].joint.motor = ep.Motor(speed=speed, max_force=10)
        world.step(90)
        slide, turn = (unit * end, 0 * unit) if kind == "prismatic" else (0 * unit, unit * end)
        pose = world["a"].transform
        assert_allclose(pose.position, frame.apply(slide) + np.array([1, 0, 0]), atol=0.005)
        assert (Rotation.from_quat(pose.rotation).inv() * frame * Rotation.from_rotvec(turn)).magnitude() < 0.005


@pytest.mark.parametrize(("lower", "upper", "start"), [(0.5, 1, 0.5), (-3, -0.1, -0.1), (4, 5, 4), (-9, -7, -7)])
def test_a_joint_starts_within_its_limits(lower, upper, start, build):
    world = build(WORLD, BOB, joint("pin", "revolute", "world", "bob", axis=Z, lower=lower, upper=upper))
    for _ in range(2):
        assert world["pin"].joint.angle == pytest.approx(start, abs=1e-4)
        world.step(10)


@pytest.mark.parametrize(
    ("kind", "limit", "limits"),
    [
        ("revolute", {"effort": 1}, None),
        ("revolute", {"upper": 1}, [0, 1]),
        ("revolute", {"lower": "-inf", "upper": 1e30}, None),
        ("prismatic", {"lower": -1e16, "upper": 2}, [-1e6, 2]),
        ("continuous", {"lower": 0, "upper": 1}, None),
    ],
)
def test_limits_that_are_left_open(kind, limit, limits, build):
    found = build(WORLD, BOB, joint("pin", kind, "world", "bob", **limit))["pin"].joint.limits
    assert (found if found is None else found.tolist()) == limits


def test_a_planar_joint_leaves_its_plane_and_the_turn_in_it_free(build):
    normal = np.array([0, 0.6, 0.8])
    world = build(WORLD, link("a", inertial()), joint("table", "planar", "world", "a", axis=normal))
    world["a"].velocity.angular = (1, 1, 1)
    world.step(60)
    gravity = np.array([0, 0, -G])
    assert_allclose(world["a"].velocity.linear, gravity - normal * (gravity @ normal), atol=0.01)
    assert_allclose(world["a"].velocity.angular, 1.4 * normal, atol=0.01)


def test_a_joint_with_a_links_name_shares_its_entity(build):
    world = build(WORLD, BOB, joint("bob", "spherical", "world", "bob"))
    world.step(20)
    assert (len(world), world["bob"].joint.type, world["bob"].rigid_body.mass) == (2, "ball", 2)
    assert np.linalg.norm(world["bob"].transform.position) < 0.005 < world["bob"].joint.swing


@pytest.mark.parametrize(("friction", "speed"), [(5, G - 2.5), (25, 0)])
def test_friction_is_a_force(friction, speed, build):
    rail = joint("rail", "prismatic", "world", "a", tag("dynamics", friction=friction), axis=Z, effort=1)
    world = build(WORLD, link("a", inertial(2)), rail)
    world.step(60)
    assert world["a"].velocity.linear[2] == pytest.approx(-speed, abs=0.01)


@pytest.mark.parametrize(("effort", "speed"), [(100, 0.5), (15, 7.5 - G)])
def test_motors_keep_to_the_effort_and_the_velocity(effort, speed, build):
    rail = joint("rail", "prismatic", "world", "a", axis=Z, lower=-9, upper=9, effort=effort, velocity=0.5)
    passive = build(WORLD, link("a", inertial(2)), rail)["rail"]
    assert (passive.joint.motor, passive.data) == (None, {"effort": effort, "velocity": 0.5})
    world = build(WORLD, link("a", inertial(2)), rail, motors=True)
    assert world["rail"].joint.motor == ep.Motor(0.5, 0, effort)
    world["rail"].joint.motor = ep.Motor(0.5, 5, effort)
    world.step(60)
    assert world["a"].velocity.linear[2] == pytest.approx(speed, abs=0.01)


def test_links_without_mass_or_inertia_are_carried(build):
    world = build(
        link("footprint"),
        link("body", inertial(3), BALL),
        link("lump", inertial(1, (0, 0, 0))),
        link("bumper", BALL),
        link("tool", inertial(2)),
        joint("up", "fixed", "footprint", "body", xyz=(0, 0, 1)),
        joint("out", "fixed", "body", "lump", xyz=(2, 0, 0), rpy=(0, 0, np.pi / 2)),
        joint("on", "fixed", "lump", "bumper", xyz=(1, 0, 0)),
        joint("mount", "fixed", "bumper", "tool", xyz=(0, 0, 1)),
    )
    body, mount = world["body"], world["mount"].joint
    assert [body.rigid_body.mass, *body.rigid_body.center_of_mass] == pytest.approx([4, 0.5, 0, 0])
    assert_allclose(body.rigid_body.inertia, np.diag([0.1, 3.1, 3.1]), atol=1e-12)
    assert (mount.type, mount.a, mount.b, world["out"].joint) == ("fixed", body, world["tool"], None)
    assert world.raycast((2, 1, 5), (0, 0, -1)).entity == body
    world.step(30)
    for name, offset in (("footprint", (0, 0, -1)), ("bumper", (2, 1, 0)), ("tool", (2, 1, 1))):
        assert_allclose(world[name].transform.position - body.transform.position, offset, atol=1e-4)
    assert body.transform.position[2] < 0


def test_a_link_between_two_joints_needs_no_mass(build, caplog):
    yaw, pitch = (
        joint("yaw", "continuous", "world", "cross", axis=Z),
        joint("pitch", "continuous", "cross", "bob", axis=Y),
    )
    world = build(WORLD, link("cross"), BOB, yaw, pitch)
    plain = build(WORLD, BOB, joint("pitch", "continuous", "world", "bob", axis=Y))
    for each in (world, plain):
        each.step(60)
    assert world["pitch"].joint.angle == pytest.approx(plain["pitch"].joint.angle, abs=0.01)
    assert np.linalg.norm(world["bob"].transform.position) < 0.002
    assert "a slight one: cross" in caplog.text


@pytest.mark.parametrize(
    ("parts", "mass", "moments", "warning"),
    [
        ([BALL], 4.18879, [0.016755] * 3, "lack of mass"),
        ([inertial(5, (0, 0, 0)), BALL], 5, [0.02] * 3, "inertia of 0"),
        ([inertial(5, (0, 0, 0))], 5, [5e-6] * 3, "inertia of 0"),
        ([inertial(5, (2, 2, -1e-20))], 5, [0.002, 2, 2], "inertia of 0"),
        ([inertial(5, [[1, 2, 0], [2, 1, 0], [0, 0, 1]])], 5, [0.003, 1, 3], "below 0"),
    ],
)
def test_what_a_moving_link_lacks_is_made_up_and_reported(parts, mass, moments, warning, build, caplog):
    body = build(WORLD, link("a", *parts), joint("pin", "continuous", "world", "a"))["a"].rigid_body
    assert [body.mass, *np.linalg.eigvalsh(body.inertia)] == pytest.approx([mass, *moments], rel=1e-4)
    assert warning in caplog.text


def touching(world):
    world.step()
    return {(event.a.name, event.b.name) for event in world.events if event.kind == "contact_begin"}


def test_links_meet_only_if_asked_and_never_their_neighbours(build):
    ball = inertial(), BALL
    lines = [link("a", *ball), link("plate", *ball), link("cross", inertial()), link("b", *ball), link("c", *ball)]
    lines += [joint("weld", "fixed", "a", "plate"), joint("j", "continuous", "plate", "cross")]
    lines += [joint("k", "continuous", "cross", "b"), joint("l", "continuous", "b", "c", xyz=(0.15, 0, 0))]
    assert touching(build(*lines)) == set()
    assert touching(build(*lines, self_collision=True)) == {("a", "c"), ("plate", "c")}


def test_a_robot_meets_its_copy_its_world_and_what_floats(write):
    lines = link("world", collision("sphere", (0, 0, -0.15), radius=0.1)), link("a", inertial(), BALL)
    world = ep.load_scene(write(robot(*lines, joint("free", "floating", "world", "a")), "ground.urdf"))
    assert touching(world) == {("world", "a")}
    path = write(
        robot(link("a", inertial()), link("b", inertial(), BALL), joint("j", "continuous", "a", "b")), "b.urdf"
    )
    world = ep.World()
    world.spawn_scene(path, prefix="one.")
    world.spawn_scene(path, position=(0.15, 0, 0), prefix="two.")
    assert touching(world) == {("one.b", "two.b")}


def test_scale_changes_lengths_and_keeps_masses(build):
    rail = joint("rail", "prismatic", "world", "bob", xyz=(1, 0, 0), lower=1, upper=2, velocity=3)
    world = build(WORLD, BOB, rail, scale=2)
    body = world["bob"].rigid_body
    assert [body.mass, body.center_of_mass[0], body.inertia[0, 0]] == pytest.approx([2, 1, 0.08])
    assert [*world["rail"].joint.limits, world["rail"].data["velocity"]] == [2, 4, 6]
    assert world["bob"].transform.position[0] == 4


def test_a_long_chain_loads(build):
    lines = [
        link(f"l{k}", inertial()) + joint(f"j{k}", "continuous", f"l{k - 1}", f"l{k}", xyz=Z) for k in range(1, 1100)
    ]
    assert build(link("l0"), *lines)["l1099"].transform.position[2] == 1099


ARM = robot(
    WORLD,
    BOB,
    link("tip", BALL),
    link("hand", inertial(), BALL),
    joint("bob", "revolute", "world", "bob", tag("dynamics", damping=0.1), axis=Y, lower=4, upper=6, effort=5),
    joint("mount", "fixed", "bob", "tip", xyz=(1, 0, 0)),
    joint("wrist", "continuous", "tip", "hand", tag("mimic", joint="bob", multiplier=0.5), axis=Z),
)


def test_a_robot_is_cached_saved_and_copied_whole(write, tmp_path):
    world, cached = (ep.load_scene(write(ARM, "arm.urdf")) for _ in range(2))
    world.save_scene(tmp_path / "saved.json")
    copies = [cached, ep.World.from_snapshot(world.snapshot()), pickle.loads(pickle.dumps(world))]
    assert ep.load_scene(tmp_path / "saved.json").state_hash() == world.state_hash()
    for each in (world, *copies):
        each.step(30)
    assert {each.state_hash() for each in copies} == {world.state_hash()}


def test_the_commands_take_a_robot(write, tmp_path, capsys):
    path, output = str(write(ARM, "arm.urdf")), str(tmp_path / "arm.json")
    assert main(["check", path]) == main(["run", path, "--steps", "5", "--record", str(tmp_path / "arm.glb")]) == 0
    assert main(["convert", path, output, "--motors", "--self-collision", "--base", "fixed"]) == 0
    direct = ep.load_scene(ep.import_level(path, motors=True, self_collision=True))
    assert ep.load_scene(output).state_hash() == direct.state_hash() != ep.load_scene(path).state_hash()
    assert main(["convert", "depot", output, "--motors"]) == 2
    assert "options for a .urdf file" in capsys.readouterr().err
