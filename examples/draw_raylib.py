"""Draws a world with raylib: one instanced call for each shape. Needs `pip install raylib`, and OpenGL 3.3."""

import itertools

import pyray as rl

import ecs_physics as ep

COLOURS = [(150, 150, 150, 255), (230, 75, 50, 255), (50, 100, 230, 255), (75, 200, 75, 255)]
EYE, TARGET, FIELD_OF_VIEW = (5, 5, 9), (0, 1, 0), 40

# raylib's own shader has neither instances nor light.
VERTEX_SHADER = """#version 330
in vec3 vertexPosition, vertexNormal;
in mat4 instanceTransform;
uniform mat4 mvp;
out vec3 normal;
void main() {
    normal = transpose(inverse(mat3(instanceTransform))) * vertexNormal;
    gl_Position = mvp * instanceTransform * vec4(vertexPosition, 1);
}"""
FRAGMENT_SHADER = """#version 330
in vec3 normal;
uniform vec4 colDiffuse;
out vec4 colour;
void main() {
    colour = vec4(colDiffuse.rgb * (0.6 + 0.4 * dot(normalize(normal), normalize(vec3(-1, 4, 2)))), 1);
}"""


def make_world() -> ep.World:
    world = ep.World()
    world.spawn(ep.Collider(ep.Plane()))
    places = [(x - row / 2, 4.5 - row, 0) for row in range(5) for x in range(row + 1)]
    world.spawn_many(ep.Transform(places), ep.RigidBody(10), ep.Collider(ep.Box((1, 1, 1))))
    world.spawn(ep.Transform((0, 2, 9)), ep.Velocity((0, 4, -9)), ep.RigidBody(60), ep.Collider(ep.Sphere(0.7)))
    world.spawn(ep.Transform((3, 0.75, 2)), ep.RigidBody(), ep.Collider(ep.Cone(0.6, 1.5)))
    return world


def upload(mesh: ep.RenderMesh) -> rl.Mesh:
    """Without indices, as raylib's have only 16 bits."""
    vertices, normals = mesh.vertices[mesh.triangles], mesh.normals[mesh.triangles]
    result = rl.Mesh(mesh.triangles.size, len(mesh.triangles))
    result.vertices, result.normals = rl.ffi.from_buffer("float[]", vertices), rl.ffi.from_buffer("float[]", normals)
    rl.upload_mesh(result, False)
    result.vertices = result.normals = rl.ffi.NULL  # the arrays are NumPy's to free
    return result


class Window:
    def __init__(self, world: ep.World) -> None:
        rl.init_window(800, 600, "ecs-physics")
        rl.set_target_fps(60)
        self.world, self.colours = world, itertools.cycle(COLOURS)
        self.models: dict[ep.Shape, tuple[rl.Mesh, tuple[int, ...]]] = {}
        self.camera = rl.Camera3D(EYE, TARGET, (0, 1, 0), FIELD_OF_VIEW, rl.CameraProjection.CAMERA_PERSPECTIVE)
        self.material = rl.load_material_default()
        self.material.shader = rl.load_shader_from_memory(VERTEX_SHADER, FRAGMENT_SHADER)

    def draw(self) -> None:
        rl.begin_drawing()
        rl.clear_background(rl.RAYWHITE)
        rl.begin_mode_3d(self.camera)
        for shape, ids, matrices in ep.instances(self.world):
            if shape not in self.models:
                self.models[shape] = upload(ep.render_mesh(shape)), next(self.colours)
            mesh, self.material.maps[0].color = self.models[shape]
            # A raylib Matrix lies in memory row by row, as these do.
            rl.draw_mesh_instanced(mesh, self.material, rl.ffi.from_buffer("Matrix[]", matrices), len(ids))
        rl.end_mode_3d()
        rl.end_drawing()


if __name__ == "__main__":
    window = Window(make_world())
    while not rl.window_should_close():
        window.world.advance(rl.get_frame_time())
        window.draw()
    rl.close_window()
