"""Writes glTF scenes with a physics extension."""

from tests.io.importers.models import box_triangles, gltf
from tests.support.building import turn

KHR, OMI = "KHR_physics_rigid_bodies", "OMI_physics_body"
CUBE = box_triangles((-0.5,) * 3, (0.5,) * 3)
BOX, SOLID = {"type": "box"}, {"geometry": {"shape": 0}}
QUARTER = turn((0, 1, 0), 90).tolist()
DOWN = (0, -1, 0)


def node(name, physics, dialect=KHR, **fields):
    return {"name": name, "extensions": {dialect: physics}, **fields}


def khr(nodes, shapes=(BOX,), meshes=(CUBE,), **tables):
    return gltf(nodes, meshes, extensions={"KHR_implicit_shapes": {"shapes": shapes}, KHR: tables})
