"""Short ways to set up a test's world."""

import numpy as np
from scipy.spatial.transform import Rotation

import ecs_physics as ep

G = 9.81
CUBE = ep.Box((1, 1, 1))
BALL = ep.Sphere(0.5)
UPRIGHT = (0, 0, 0, 1)


def turn(axis, degrees):
    return Rotation.from_rotvec(np.radians(degrees) * np.asarray(axis) / np.linalg.norm(axis)).as_quat()


def rotation_of(entity):
    return Rotation.from_quat(entity.transform.rotation.copy())


def fixed(world, shape, position=(0, 0, 0), rotation=UPRIGHT, name=None, **collider):
    return world.spawn(ep.Transform(position, rotation), ep.Collider(shape, **collider), name=name)


def floor(world, size=200, **collider):
    """Its top is at y = 0."""
    return fixed(world, ep.Box((size, 1, size)), (0, -0.5, 0), **collider)


def body(
    world, shape, position=(0, 0, 0), rotation=UPRIGHT, linear=(0, 0, 0), angular=(0, 0, 0), rigid=None, **collider
):
    return world.spawn(
        ep.Transform(position, rotation),
        ep.Velocity(linear, angular),
        ep.RigidBody(**rigid or {}),
        ep.Collider(shape, **collider),
    )


def weightless(**settings):
    return ep.World(gravity=(0, 0, 0), **settings)


def height(entity):
    return entity.transform.position[1]


def speed(entity):
    return np.linalg.norm(entity.velocity.linear)


def angular_momentum(entity):
    axes = rotation_of(entity).as_matrix()
    return axes @ entity.rigid_body.inertia @ axes.T @ entity.velocity.angular


def centre_of_mass(entity):
    return entity.transform.position + rotation_of(entity).as_matrix() @ entity.rigid_body.center_of_mass


def energy(entity, gravity=G):
    moving = entity.rigid_body.mass * speed(entity) ** 2 + angular_momentum(entity) @ entity.velocity.angular
    return moving / 2 + entity.rigid_body.mass * gravity * centre_of_mass(entity)[1]


def rock(seed=1, points=14, radius=0.6):
    cloud = np.random.default_rng(seed).normal(size=(points, 3))
    return ep.Hull(radius * cloud / np.linalg.norm(cloud, axis=1)[:, None])


SOLIDS = {
    "sphere": BALL,
    "box": ep.Box((1, 0.6, 0.8)),
    "capsule": ep.Capsule(0.3, 1.3),
    "cylinder": ep.Cylinder(0.4, 0.9),
    "cone": ep.Cone(0.5, 1),
    "hull": rock(),
    "compound": ep.Compound([ep.Child(ep.Box((1, 0.3, 0.4))), ep.Child(ep.Sphere(0.25), (0.3, 0.35, 0))]),
}
