"""Writes URDF, with each link and joint on a line of its own."""

import numpy as np
from scipy.spatial.transform import Rotation


def words(values):
    return " ".join(map(repr, np.ravel(values).astype(float).tolist()))


def tag(name, inside="", /, **attributes):
    given = "".join(f' {key}="{each if isinstance(each, str) else words(each)}"' for key, each in attributes.items())
    return f"<{name}{given}>{inside}</{name}>" if inside else f"<{name}{given}/>"


def inertial(mass=1, moments=(0.1, 0.1, 0.1), **origin):
    matrix = np.diag(moments) if np.ndim(moments) == 1 else moments
    entries = {f"i{'xyz'[i]}{'xyz'[j]}": matrix[i][j] for i in range(3) for j in range(i, 3)}
    return tag("inertial", tag("origin", **origin) + tag("mass", value=mass) + tag("inertia", **entries))


def collision(shape, xyz=(0, 0, 0), rpy=(0, 0, 0), **attributes):
    return tag("collision", tag("origin", xyz=xyz, rpy=rpy) + tag("geometry", tag(shape, **attributes)))


def link(name, *parts):
    return tag("link", "".join(parts), name=name)


def joint(name, kind, parent, child, *parts, xyz=(0, 0, 0), rpy=(0, 0, 0), axis=None, **limit):
    inside = tag("parent", link=parent) + tag("child", link=child) + tag("origin", xyz=xyz, rpy=rpy)
    inside += (tag("axis", xyz=axis) if axis is not None else "") + (tag("limit", **limit) if limit else "")
    return tag("joint", inside + "".join(parts), name=name, type=kind)


def robot(*lines):
    """The first of `lines` is line 2."""
    return "\n".join(['<robot name="test">', *lines, "</robot>\n"])


def random_inertial(random, mass):
    """That of a box which is turned twice: within the matrix, and by the origin."""
    squares, turn = random.uniform(0.1, 0.4, 3) ** 2, Rotation.from_rotvec(random.normal(size=3)).as_matrix()
    matrix = turn * (mass * (squares.sum() - squares) / 12) @ turn.T
    return inertial(mass, matrix, xyz=random.uniform(-0.2, 0.2, 3), rpy=random.uniform(-3, 3, 3))


def dae(triangles, up="Z_UP", metres=1):
    """COLLADA, with a loose edge as CAD programs write them."""
    count = 3 * len(triangles)
    source = '<input semantic="VERTEX" source="#v" offset="0"/>'
    return f"""<?xml version="1.0"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><unit meter="{metres}"/><up_axis>{up}</up_axis></asset>
<library_geometries><geometry id="g"><mesh>
<source id="p"><float_array id="a" count="{3 * count}">{words(triangles / metres)}</float_array>
<technique_common><accessor source="#a" count="{count}" stride="3">
<param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/>
</accessor></technique_common></source>
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
<lines count="1">{source}<p>0 1</p></lines>
<triangles count="{len(triangles)}">{source}<p>{" ".join(map(str, range(count)))}</p></triangles>
</mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="s"><node id="n"><instance_geometry url="#g"/></node></visual_scene>
</library_visual_scenes><scene><instance_visual_scene url="#s"/></scene></COLLADA>"""
