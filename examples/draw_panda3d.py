"""Draws a Z-up world with Panda3D: a node for each entity, and a mesh for each shape. Needs `pip install panda3d`."""

import itertools

import numpy as np
from direct.showbase.ShowBase import ShowBase
from panda3d import core

import ecs_physics as ep

COLOURS = [(0.6, 0.6, 0.6, 1), (0.9, 0.3, 0.2, 1), (0.2, 0.4, 0.9, 1), (0.3, 0.8, 0.3, 1)]
EYE, TARGET, FIELD_OF_VIEW = (5, -9, 5), (0, 0, 1), 40


def make_world() -> ep.World:
    world = ep.World(gravity=(0, 0, -9.81))
    world.spawn(ep.Collider(ep.Plane(normal=(0, 0, 1))))
    places = [(x - row / 2, 0, 4.5 - row) for row in range(5) for x in range(row + 1)]
    world.spawn_many(ep.Transform(places), ep.RigidBody(10), ep.Collider(ep.Box((1, 1, 1))))
    world.spawn(ep.Transform((0, -9, 2)), ep.Velocity((0, 9, 4)), ep.RigidBody(60), ep.Collider(ep.Sphere(0.7)))
    upright = {"euler_degrees": [90, 0, 0]}  # round shapes lie along their own Y
    world.spawn(ep.Transform((3, -2, 0.75), upright), ep.RigidBody(), ep.Collider(ep.Cone(0.6, 1.5)))
    return world


def make_model(mesh: ep.RenderMesh) -> core.NodePath:
    vertices = core.GeomVertexData("shape", core.GeomVertexFormat.get_v3n3(), core.Geom.UH_static)
    vertices.modify_array_handle(0).copy_data_from(np.hstack([mesh.vertices, mesh.normals]))
    triangles = core.GeomTriangles(core.Geom.UH_static)
    triangles.set_index_type(core.Geom.NT_uint32)
    triangles.modify_vertices().modify_handle().copy_data_from(mesh.triangles)
    geom, node = core.Geom(vertices), core.GeomNode("shape")
    geom.add_primitive(triangles)
    node.add_geom(geom)
    return core.NodePath(node)


class Window(ShowBase):
    def __init__(self, world: ep.World) -> None:
        super().__init__()
        self.world, self.colours = world, itertools.cycle(COLOURS)
        self.models: dict[ep.Shape, core.NodePath] = {}
        self.nodes: dict[ep.Shape, list[core.NodePath]] = {}
        self.disable_mouse()
        self.camera.set_pos(EYE)
        self.camera.look_at(TARGET)
        self.camLens.set_min_fov(FIELD_OF_VIEW)
        sun, sky = core.DirectionalLight("sun"), core.AmbientLight("sky")
        sun.direction, sun.color, sky.color = (-1, 2, -3), (0.7, 0.7, 0.7, 1), (0.4, 0.4, 0.4, 1)
        for light in (sun, sky):
            self.render.set_light(self.render.attach_new_node(light))

    def place_nodes(self) -> None:
        batches = {shape: matrices for shape, _, matrices in ep.instances(self.world)}
        for shape in batches:
            if shape not in self.models:
                self.models[shape], self.nodes[shape] = make_model(ep.render_mesh(shape)), []
                self.models[shape].set_color(next(self.colours))
        for shape, nodes in self.nodes.items():
            matrices = batches.get(shape, ())
            while len(nodes) < len(matrices):
                nodes.append(self.models[shape].copy_to(self.render))
            while len(nodes) > len(matrices):
                nodes.pop().remove_node()
            for node, matrix in zip(nodes, matrices, strict=True):
                node.set_mat(core.Mat4(*matrix.T.flat))  # Panda3D multiplies row vectors

    def play(self, task):
        self.world.advance(self.clock.dt)
        self.place_nodes()
        return task.cont


if __name__ == "__main__":
    window = Window(make_world())
    window.add_task(window.play)
    window.run()
