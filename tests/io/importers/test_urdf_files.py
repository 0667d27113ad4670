"""A URDF as a file: its shapes and meshes, the forms that it comes in, and its faults."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ecs_physics as ep
from tests.io.importers import models
from tests.io.importers.robots import collision, dae, inertial, joint, link, robot, tag

BRICK = models.box_triangles((0, 0, 0), (1, 2, 3))


def bounds(path):
    """Of all that collides, in the file's axes, as a thin wide plate finds them."""
    world, found = ep.load_scene(ep.import_level(path, up="z")), []
    for way in (*np.eye(3), *-np.eye(3)):
        hit = world.clip.translation(ep.Box(40 - 39.9 * abs(way)), -20 * way, 20 * way)
        found.append(hit.point @ abs(way))
    return np.reshape(found, (2, 3))


@pytest.mark.parametrize("mass", [0, 1])
@pytest.mark.parametrize(
    ("shapes", "low", "high"),
    [
        (collision("box", (1, 0, 0), (0, 0, np.pi / 2), size=(1, 2, 3)), (0, -0.5, -1.5), (2, 0.5, 1.5)),
        (collision("cylinder", radius=0.5, length=3), (-0.5, -0.5, -1.5), (0.5, 0.5, 1.5)),
        (collision("capsule", rpy=(0, np.pi / 2, 0), radius=0.5, length=3), (-2, -0.5, -0.5), (2, 0.5, 0.5)),
        (collision("sphere", radius=1) + collision("sphere", (0, 3, 0), radius=0.5), (-1, -1, -1), (1, 3.5, 1)),
        (collision("sphere", radius=1) + collision("mesh", (0, 0, 1), filename="a.stl"), (-1, -1, -1), (1, 2, 4)),
        (collision("mesh", filename="a.stl", scale=(2, -1, 0.5)), (0, -2, 0), (2, 0, 1.5)),
    ],
)
def test_shapes_lie_where_the_file_says(shapes, low, high, mass, write):
    write(models.stl(BRICK), "a.stl")
    assert_allclose(bounds(write(robot(link("a", inertial(mass), shapes)), "a.urdf")), [low, high], atol=0.005)


def meshed(name):
    return robot(link("a", inertial(), collision("mesh", filename=name)))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.STL", models.stl(BRICK)),
        ("a.obj", models.obj(BRICK)),
        *(("a.dae", dae(BRICK, up, metres)) for up, metres in (("Z_UP", 1), ("Y_UP", 0.001), ("X_UP", 1))),
        ("a.glb", models.WRITERS["glb"](models.box_triangles((0, 0, -2), (1, 3, 0)))),
    ],
    ids=range(6),
)
def test_each_mesh_format_gives_the_same_box(name, content, write):
    write(content, name)
    assert_allclose(bounds(write(meshed(name), "a.urdf")), [(0, 0, 0), (1, 2, 3)], atol=0.005)


def test_collada_alone_is_a_model_with_y_up(write):
    vertices = ep.Model(write(dae(BRICK), "a.dae")).geometry.vertices
    assert_allclose([vertices.min(axis=0), vertices.max(axis=0)], [(0, 0, -2), (1, 3, 0)], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("../meshes/a.stl", "src/arm/meshes/a.stl"),
        ("meshes\\a.stl", "src/arm/urdf/meshes/a.stl"),
        ("package://arm/meshes/a.stl", "src/arm/meshes/a.stl"),
        ("package://hand/a.stl", "src/hand/a.stl"),
        ("package://renamed/meshes/a.stl", "src/arm/meshes/a.stl"),
        ("package://one/a.stl", "ros/one/a.stl"),
        ("package://two/a.stl", "ament/share/two/a.stl"),
        ("file://{}/far%20off/a.stl", "far off/a.stl"),
        ("{}/a.stl", "a.stl"),
    ],
)
def test_a_mesh_is_found_and_read_again_when_it_changes(name, place, write, tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path / "ros"))
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "ament"))
    path = write(meshed(name.format(tmp_path.as_posix())), "src/arm/urdf/a.urdf")
    for size in (1, 2):
        write(models.stl(size * BRICK), place)
        assert np.max(ep.load_scene(path)["a"].collider.shape.points) == 3 * size


def test_colours_and_surfaces_are_kept(load):
    def visual(*inside, name):
        return tag("visual", tag("geometry", tag("mesh", filename="absent.dae")) + tag("material", *inside, name=name))

    contact = tag("contact", tag("lateral_friction", value=1.5) + tag("restitution", value=0.25))
    lines = [link("a", visual(name="glass"), contact, collision("plane")), link("b", visual(name="red"))]
    lines += [link("c", visual(tag("color", rgba=(0, 0, 1, 0.2)), name="glass")), link("d", visual(name="unknown"))]
    lines += [joint(f"to_{name}", "fixed", "a", name) for name in "bcd"]
    world = load(robot(*lines, tag("material", tag("color", rgba=(1, 0, 0, 1)), name="red")), "a.urdf")
    assert [(world[name].data or {}).get("color") for name in "abcd"] == ["#0000ff33", "#ff0000", "#0000ff33", None]
    assert (world["a"].collider.friction, world["a"].collider.restitution) == (1.5, 0.25)
    assert world.raycast((9, 5, 9), (0, -1, 0)).distance == pytest.approx(5)


GOOD = robot(
    link("base", inertial(2), collision("box", size="1 2 3")),
    link("armé", inertial(3, xyz="0.5 0 0")),
    joint("pin", "revolute", "base", "armé", tag("dynamics", damping=1), axis="0 0 1", lower=-1, upper=1, effort=7),
)
DECLARED = '<?xml version="1.0" encoding="{}"?>\n' + GOOD
FORMS = {
    "BOM and CRLF": GOOD.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16 that says UTF-8": DECLARED.format("utf-8").encode("utf-16"),
    "Latin-1": DECLARED.format("ISO-8859-1").encode("latin-1"),
    "a late declaration": "\n<!-- ---- licence ---- -->\n" + DECLARED.format("UTF-8"),
    "a trailing NUL": GOOD + "\0",
    "numbers": GOOD.replace("0.5 0 0", " +.5,\t0.\n0E0 "),
    "a namespace": GOOD.replace("<robot", '<robot xmlns:xacro="http://www.ros.org/wiki/xacro" version="1.2"'),
    "xacro in a comment": GOOD.replace("</robot>", "<!-- <xacro:arm/> ${x} --></robot>"),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them(form, load, caplog):
    world = load(FORMS[form], "a.urdf")
    assert world.state_hash() == load(GOOD, "b.urdf").state_hash()
    assert "armé" in world
    assert not caplog.text


def test_all_that_is_not_read_is_listed_in_one_warning(load, caplog):
    text = GOOD.replace("</robot>", "<gazebo><sensor:camera/></gazebo>\n<transmission/></robot>")
    load(
        text.replace("collision>", "colision>").replace("damping", "dampng").replace("<axis", "<origin/><axis"),
        "a.urdf",
    )
    (record,) = caplog.records
    assert [line.strip() for line in record.getMessage().splitlines()[1:]] == [
        "<colision> in <link>: line 2",
        "<origin> in <joint>: line 4",
        "'dampng' of <dynamics>: line 4",
        "<gazebo> in <robot>: line 5",
        "<transmission> in <robot>: line 6",
    ]


END = "</robot>"
FAULTS = [
    ("robot", "sdf", 1, "<sdf name='test'>: the outermost element of a URDF is <robot>"),
    ("<robot", '<robot version="2.0"', 1, "version '2.0' is not known"),
    ("</collision>", "", 2, "in the <collision> of line 2: mismatched tag"),
    (END, "", 4, "in the <robot name='test'> of line 1: the file ends too early"),
    (END, "<!-- " + END, 5, "this comment is never closed"),
    ("<robot", '<!DOCTYPE robot [<!ENTITY a "b">]><robot', 1, "entities are not expanded"),
    (END, '<xacro:include filename="a"/>' + END, 5, "<xacro:include>: this is xacro"),
    ("1 2 3", "${width} 2 3", 2, "<box> in <link name='base'>: size='${width} 2 3': this is xacro"),
    ("1 2 3", "1 2", 2, "<box> in <link name='base'>: 'size' must be 3 numbers"),
    ("1 2 3", "1 -2 3", 2, "'size' must be above 0"),
    ("1 2 3", "1 2 1e9", 2, "<box> in <link name='base'>: "),
    ("0.5 0 0", "0,5 0 0", 3, "write 1.5, not 1,5"),
    ("0.5 0 0", "nan 0 0", 3, "<origin> in <link name='armé'>: 'xyz' must be 3 numbers"),
    ("0.5 0 0", "1e999 0 0", 3, "'xyz' must be within"),
    ("<box", "<bx", 2, "unknown shape; did you mean 'box'?"),
    ('<box size="1 2 3"/>', "", 2, "<geometry> in <link name='base'>: it has no shape"),
    ('<box size="1 2 3"/>', "<plane/>", 2, "its link cannot move"),
    ('box size="1 2 3"', 'mesh filename="package://a/b.stl"', 2, "package://a/b.stl: no such file; put the folder"),
    ('box size="1 2 3"', 'mesh filename="a.urdf"', 2, "<mesh> in <link name='base'>: a.urdf: a model's name must end"),
    ('box size="1 2 3"', 'mesh filename="ftp://a.stl"', 2, "'ftp://' is not read"),
    ('value="3.0"', 'value="-3"', 3, "<mass> in <link name='armé'>: 'value' must be at least 0"),
    ('<mass value="3.0"/>', "", 3, "<mass> is missing"),
    ('ixx="0.1"', 'ixx="-0.1"', 2, "<inertia> in <link name='base'>: 'ixx' cannot be below 0"),
    ('link name="armé"', 'link name="base"', 3, "the link on line 2 has that name already"),
    ('link name="armé"', "link", 3, "<link>: 'name' is missing"),
    ('link="base"', 'link="bse"', 4, "<parent> in <joint name='pin'>: no link is named 'bse'; did you mean 'base'?"),
    ('link="base"', 'link="armé"', 4, "it makes 'armé' its own ancestor"),
    ("revolute", "revolve", 4, "did you mean 'revolute'?"),
    ("0 0 1", "0 0 0", 4, "<axis> in <joint name='pin'>: 'xyz' cannot be zero"),
    ('lower="-1.0"', 'lower="2"', 4, "'lower' (2) is above 'upper' (1)"),
    ("<limit", "<limits", 4, "<joint name='pin'>: <limit> is missing"),
    ('damping="1.0"', 'damping="-1"', 4, "'damping' must be at least 0"),
    ("<axis", '<mimic joint="pi"/><axis', 4, "no joint is named 'pi'"),
    ("<axis", '<mimic joint="pin"/><axis', 4, "<mimic> in <joint name='pin'>: the joint would follow itself"),
    (END, link("spare") + END, 5, "<link name='spare'>: no joint has it as its child"),
    (END, joint("again", "fixed", "base", "armé") + END, 5, "is the child of <joint name='pin'> on line 4 already"),
    (END, joint("back", "fixed", "armé", "base") + END, 4, "its own ancestor"),
]


@pytest.mark.parametrize(("old", "new", "line", "cause"), FAULTS, ids=range(len(FAULTS)))
def test_a_fault_names_the_file_the_line_and_the_element(old, new, line, cause, write):
    path, world = write(GOOD.replace(old, new), "a.urdf"), ep.World()
    with pytest.raises(ep.SceneError, match=re.escape(cause)) as caught:
        world.spawn_scene(path)
    assert (caught.value.file, caught.value.path, len(world)) == (str(path), f"line {line}", 0)


def test_a_xacro_file_is_told_what_it_needs(load):
    with pytest.raises(ep.SceneError, match=r"a\.urdf\.xacro: line 2: <xacro:arm>: .*xacro FILE > robot\.urdf"):
        load(robot("<xacro:arm/>"), "a.urdf.xacro")


def test_any_wrong_value_anywhere_is_an_error_with_a_line_or_else_runs(load):
    text = GOOD.replace(END, link("c") + joint("j", "prismatic", "armé", "c", "{}", lower=0, upper=1, velocity=1) + END)
    text, refusals = text.format(tag("mimic", joint="pin", multiplier=1, offset=0)), 0
    for value in re.finditer(r'(?<==")[^"]*', text):
        for wrong in ("", "0", "-1", "1e-30", "1e17", "-inf"):
            try:
                world = load(text[: value.start()] + re.sub(r"\S+", wrong, value[0]) + text[value.end() :], "a.urdf")
            except ep.SceneError as error:
                refusals += 1
                assert error.path.startswith("line "), error
            else:
                world.step()
                assert np.isfinite(world.bodies.positions).all()
    assert refusals > 100
