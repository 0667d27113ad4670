"""Draws a world with OpenGL: `render_mesh` fills a buffer once for each shape, and `instances` places its copies."""

import numpy as np
from pyglet import gl
from pyglet.graphics.shader import Shader, ShaderProgram
from pyglet.graphics.vertexarray import VertexArray
from pyglet.graphics.vertexbuffer import BufferObject
from pyglet.math import Mat4, Vec3

import ecs_physics as ep

VERTEX = """#version 330 core
layout(location = 0) in vec3 vertex;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec4 x;
layout(location = 3) in vec4 y;
layout(location = 4) in vec4 z;
layout(location = 5) in vec4 origin;
uniform mat4 camera;
out vec3 local, facing;
void main() {
    mat4 model = mat4(x, y, z, origin);
    local = vertex - 0.01 * normal;
    facing = mat3(model) * normal;
    gl_Position = camera * model * vec4(vertex, 1);
}"""
FRAGMENT = """#version 330 core
in vec3 local, facing;
uniform vec4 colour;
out vec4 pixel;
void main() {
    vec3 cell = floor(local);
    float light = 0.68 + 0.32 * dot(normalize(facing), normalize(vec3(0.3, 0.8, 0.5)));
    pixel = vec4(colour.rgb * light * (1 - 0.08 * mod(cell.x + cell.y + cell.z, 2)), colour.a);
}"""


def upload(buffer: BufferObject, array: np.ndarray) -> None:
    array = np.ascontiguousarray(array)
    buffer.bind()
    gl.glBufferData(gl.GL_ARRAY_BUFFER, array.nbytes, array.ctypes.data, gl.GL_DYNAMIC_DRAW)


def colour_of(entity: ep.Entity) -> list[float]:
    """Red, green, blue and alpha. An area without a colour is invisible."""
    text = (entity.data or {}).get("color", "#00000000" if entity.area else "#9aa3b0")
    return [level / 255 for level in bytes.fromhex(text[1:].ljust(8, "f"))]


class Mesh:
    def __init__(self, shape: ep.Shape) -> None:
        mesh = ep.render_mesh(shape)
        corners = np.hstack([mesh.vertices, mesh.normals])[mesh.triangles.ravel()]
        self.count, self.layout = len(corners), VertexArray()
        self.corners, self.models = BufferObject(4), BufferObject(4)
        with self.layout:
            upload(self.corners, corners)
            for location in range(2):
                gl.glEnableVertexAttribArray(location)
                gl.glVertexAttribPointer(location, 3, gl.GL_FLOAT, False, 24, 12 * location)
            self.models.bind()
            for column in range(4):
                gl.glEnableVertexAttribArray(2 + column)
                gl.glVertexAttribPointer(2 + column, 4, gl.GL_FLOAT, False, 64, 16 * column)
                gl.glVertexAttribDivisor(2 + column, 1)

    def draw(self, matrices: np.ndarray) -> None:
        upload(self.models, matrices.transpose(0, 2, 1))
        with self.layout:
            gl.glDrawArraysInstanced(gl.GL_TRIANGLES, 0, self.count, len(matrices))


class Drawing:
    def __init__(self) -> None:
        self.program = ShaderProgram(Shader(VERTEX, "vertex"), Shader(FRAGMENT, "fragment"))
        self.meshes: dict[ep.Shape, Mesh] = {}

    def draw(self, world: ep.World, eye: np.ndarray, aim: np.ndarray, aspect: float) -> None:
        gl.glClearColor(0.55, 0.72, 0.92, 1)
        gl.glClear(gl.GL_COLOR_BUFFER_BIT | gl.GL_DEPTH_BUFFER_BIT)
        gl.glEnable(gl.GL_DEPTH_TEST)
        gl.glEnable(gl.GL_CULL_FACE)  # which also hides the player's own capsule, seen from inside
        gl.glEnable(gl.GL_BLEND)
        gl.glBlendFunc(gl.GL_SRC_ALPHA, gl.GL_ONE_MINUS_SRC_ALPHA)
        view = Mat4.look_at(Vec3(*eye), Vec3(*(eye + aim)), Vec3(0, 1, 0))
        self.program.use()
        self.program["camera"] = Mat4.perspective_projection(aspect, 0.05, 200, fov=70) @ view
        # In this level, things of one shape have one colour.
        batches = [(colour_of(world[ids[0]]), shape, each) for shape, ids, each in ep.instances(world, areas=True)]
        for colour, shape, matrices in sorted(batches, key=lambda batch: -batch[0][3]):  # the opaque first
            if shape not in self.meshes:
                self.meshes[shape] = Mesh(shape)
            self.program["colour"] = colour
            self.meshes[shape].draw(matrices)
        self.program.stop()
        gl.glDisable(gl.GL_DEPTH_TEST)
