"""A bad value gives one error that names its place and its cause, and changes nothing."""

import math
import re

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, body, floor

NAN, INFINITY = math.nan, math.inf
SQUARE = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 0)]


def build():
    world = ep.World(layers=["ground"])
    floor(world, name="floor")
    world.spawn(ep.Transform((0, 0.5, 0)), ep.RigidBody(), ep.Collider(CUBE), name="crate")
    world.spawn(ep.Transform((0, 3, 0)), ep.Team("crate"), name="flag")
    dead = body(world, BALL, (9, 9, 9))
    world.step(2)
    world.despawn(dead)
    return world, dead


def refused(statement, error, message):
    (world, dead), (twin, _) = build(), build()
    names = {name: getattr(ep, name) for name in ep.__all__} | globals()
    names |= {"world": world, "crate": world["crate"], "dead": dead, "stranger": ep.World().spawn(ep.Transform())}
    with pytest.raises(error, match=message) as caught:
        exec(statement, names)
    assert "\n" not in str(caught.value)
    assert (len(world), world.state_hash(), repr(world.settings)) == (len(twin), twin.state_hash(), repr(twin.settings))
    world.step(3), twin.step(3)
    assert (world.state_hash(), world.spawn().id) == (twin.state_hash(), twin.spawn().id)


VECTORS = ["(0, NAN, 0)", "(INFINITY, 0, 0)", "(1e300, 0, 0)", "(1, 2)", "1", "'abc'", "(1, 'a', 3)", "np.ones((2, 3))"]
NUMBERS = ["NAN", "INFINITY", "-1e9", "10**400", "'1'", "True", "[1, 2]", "1j"]
FLAGS = ["'yes'", "None", "2"]
FIELDS = {
    "crate.transform.position": [*VECTORS, "None", "(True, 0, 0)"],
    "crate.transform.rotation": ["(0, 0, 0, 0)", "(0, 0, NAN, 1)", "(0, 0, 1)"],
    "crate.velocity.linear": VECTORS,
    "crate.velocity.angular": VECTORS[:2],
    "crate.collider.shape": ["None", "'box'", "Box", "{'type': 'ball'}", "Plane()", "[BALL, BALL]"],
    "crate.collider.friction": NUMBERS,
    "crate.collider.restitution": ["1.5", "-0.1"],
    "crate.collider.density": ["0", "NAN"],
    "crate.collider.layer": ["-1", "2**32", "1.5", "['sky']"],
    "crate.collider.owner": ["dead", "stranger", "'nobody'", "99"],
    "crate.collider.enabled": FLAGS,
    "crate.collider.friction_mix": ["'mean'"],
    "crate.rigid_body.mass": [*NUMBERS, "0"],
    "crate.rigid_body.center_of_mass": VECTORS[:4],
    "crate.rigid_body.inertia": ["(1, 0, 1)", "np.ones((3, 3))", "np.triu(np.ones((3, 3)))", "np.ones((2, 3))"],
    "crate.rigid_body.linear_damping": ["-1"],
    "crate.rigid_body.lock": ["['w']", "3"],
    "crate.team.parent": ["crate", "'flag'", "dead"],
    "world.settings.gravity": VECTORS,
    "world.settings.dt": [*NUMBERS, "0", "None"],
    "world.settings.substeps": ["0", "1.5", "10**9"],
    "world.settings.time_scale": ["-1"],
    "world.settings.sleep": FLAGS,
    "world.bodies.positions": [*VECTORS, "np.ones((3, 4))", "np.ones((0, 3))", "[(1, 1, 1), (1, 1, 1), (NAN, 1, 1)]"],
    "world.bodies.rotations": ["np.zeros((3, 4))"],
}


@pytest.mark.parametrize(("field", "value"), [(field, value) for field, values in FIELDS.items() for value in values])
def test_a_bad_assignment(field, value):
    refused(f"{field} = {value}", (ValueError, TypeError, KeyError), rf"^\w+\.{field.rpartition('.')[2]}\S*: \w")


@pytest.mark.parametrize(
    ("statement", "error", "message"),
    [
        ("Sphere(-1)", ValueError, "Sphere.radius: must be positive"),
        ("Box((1, 0, 1))", ValueError, "Box.size[1]: must be positive"),
        ("Box(1)", ValueError, "Box.size: must be 3 numbers"),
        ("Capsule(1, 1)", ValueError, "Capsule.height: is the total height"),
        ("Cone(1, NAN)", ValueError, "Cone.height: must be a finite number"),
        ("Plane((0, 0, 0))", ValueError, "Plane.normal: the normal must not be zero"),
        ("Hull(SQUARE)", ValueError, "Hull.points"),
        ("Hull([])", ValueError, "Hull.points"),
        ("Compound([])", ValueError, "at least one child"),
        ("Compound([Plane()])", ValueError, "children[0].shape: a plane"),
        ("RigidBody(mass=-1)", ValueError, "RigidBody.mass: must be positive"),
        ("RigidBody().apply_force((1, 0, 0))", ValueError, "spawn it first"),
        ("World(gravty=(0, 0, 0))", (TypeError, ValueError), "did you mean 'gravity'"),
        ("World(layers=['a', 'a'])", ValueError, "layers: must be"),
        ("world.spawn(RigidBody)", TypeError, "write RigidBody()"),
        ("world.spawn(BALL)", TypeError, "not a physics component"),
        ("world.spawn(Transform(), Transform())", ValueError, "only one Transform"),
        ("world.spawn(Transform(), name='crate')", ValueError, "'crate' is taken"),
        ("world.spawn(name=3)", TypeError, "name: must be a string"),
        ("world.spawn(Transform(np.ones((2, 3))))", ValueError, "use spawn_many"),
        ("world.spawn(RigidBody(), Collider(Plane()))", ValueError, "plane"),
        ("world.spawn(Collider(BALL), Team('crat'))", KeyError, "did you mean 'crate'"),
        ("world.spawn(Team(dead))", ValueError, "team.parent"),
        ("world.spawn(Team('crate', master='flag'))", ValueError, "not both"),
        ("world.spawn(Collider(BALL, mask=['grund']))", KeyError, "did you mean 'ground'"),
        ("world.spawn_many(Transform(np.ones((3, 3))), RigidBody([1, 2]))", ValueError, "mass: has 2 values"),
        ("world.spawn_many(RigidBody([1, 2, NAN]))", ValueError, "mass[2]: must be a finite"),
        ("world.spawn_many(RigidBody(), Collider([BALL, Plane()]))", ValueError, "plane"),
        ("world.spawn_many(Transform(), count=-1)", ValueError, "count: must be"),
        ("world.spawn_many(Transform(), count=10**12)", ValueError, "count: must be"),
        ("world.spawn_scene({'entities': [{}, {'name': 'crate'}]})", ep.SceneError, "entities[1].name"),
        ("world.spawn_scene('bounce', position=(0, NAN, 0))", ValueError, "position[1]"),
        ("world.spawn_scene(3)", TypeError, "a scene is a path"),
        ("world['crat']", KeyError, "did you mean 'crate'"),
        ("world[99]", KeyError, "99"),
        ("world[2**70]", KeyError, "id"),
        ("world[None]", TypeError, "None"),
        ("world.despawn(dead)", ValueError, "despawned"),
        ("world.despawn(stranger)", ValueError, "another world"),
        ("world.despawn(True)", TypeError, "True"),
        ("dead.transform", ValueError, "despawned"),
        ("dead.add(RigidBody())", ValueError, "despawned"),
        ("crate.add(Collider(Plane()))", ValueError, "plane"),
        ("crate.add(Team('flag'))", ValueError, "descendants"),
        ("crate.remove(Transform)", ValueError, "every body has a Transform"),
        ("crate.remove(3)", TypeError, "not a physics component class"),
        ("world['floor'].remove(RigidBody)", ValueError, "has no RigidBody"),
        ("crate.transform.position[1] += 1", ValueError, "read-only"),
        ("crate.transform.postion = (1, 2, 3)", AttributeError, "postion"),
        ("world.settings.gravty = (0, 0, 0)", AttributeError, "gravty"),
        ("world.bodies.position = (0, 0, 0)", AttributeError, "position"),
        ("crate.rigid_body.apply_force((NAN, 0, 0))", ValueError, "apply_force.force[0]"),
        ("crate.rigid_body.apply_impulse((1, 0, 0), point=(1, 2))", ValueError, "apply_impulse.point"),
        ("crate.rigid_body.apply_torque(None)", TypeError, "apply_torque.torque"),
        ("crate.rigid_body.move_to((1, 2, 3))", ValueError, "needs a kinematic body"),
        ("world.step(-1)", ValueError, "steps: must be"),
        ("world.step(1 / 60)", ValueError, "steps: must be a whole number"),
        ("world.step(2**70)", ValueError, "steps: must be"),
        ("world.advance(NAN)", ValueError, "seconds: must be a finite"),
        ("world.advance(-1)", ValueError, "seconds: must be"),
        ("world.bodies.matrices(alpha=2)", ValueError, "matrices.alpha"),
    ],
)
def test_a_bad_call(statement, error, message):
    refused(statement, error, re.escape(message))


def test_a_component_from_a_failed_spawn_is_still_free():
    world, transform = ep.World(), ep.Transform((1, 2, 3))
    with pytest.raises(KeyError):
        world.spawn(transform, ep.Team("nobody"))
    assert world.spawn(transform).transform is transform


def test_the_largest_allowed_values_keep_the_world_finite():
    world, _ = build()
    for size, mass in ((1e-5, 1e18), (1e6, 1e-12), (1e-5, 1e-12)):
        extreme = body(world, ep.Box((size,) * 3), (0, 0.5, 0), angular=(1e6, 1e6, 0), rigid={"mass": mass})
        extreme.rigid_body.apply_impulse((1e18, 0, 0), point=(0, 1e9, 0))
        extreme.rigid_body.apply_torque((0, 1e18, 0))
    world.step(10)
    assert np.isfinite(world.bodies.matrices()).all()
