"""Every public value survives pickle, copy and deepcopy."""

import copy
import dataclasses
import pickle
from collections.abc import Mapping

import numpy as np
import pytest

import ecs_physics as ep
from tests.support import museum
from tests.support.building import BALL, CUBE, body, floor

WAYS = pytest.mark.parametrize(
    "way", [lambda value: pickle.loads(pickle.dumps(value)), copy.copy, copy.deepcopy], ids=["pickle", "copy", "deep"]
)
BASES = {ep.Component, ep.Motion, ep.Shape}
NOT_VALUES = {ep.PhysicsProcessor, ep.Recording, ep.Viewer, ep.PendingContact}  # tied to esper, a server or a step
NOT_VALUES |= {ep.MountedWheel}  # its copy is a Wheel
TURN = (0, 0.6, 0, 0.8)
MOTIONS = [
    ep.Constant(),
    ep.Constant((1, 0, 0), (0, 2, 0)),
    ep.Binary(duration=1),
    ep.Binary(offset=(1, 0, 0), turn=(0, 1, 0), duration=4, accel_time=1, decel_time=2, wait=3, loop=True),
    ep.Path([(0, 0, 0), (1, 0, 0)], 2),
    ep.Path([(0, 0, 0), (1, 0, 0)], 2, True, True, False, (1, 2)),
    ep.Oscillate(period=1),
    ep.Oscillate(offset=(1, 0, 0), turn=(0, 1, 0), period=2, phase=0.5),
    ep.Driven(),
]
WHEELS = [ep.Wheel((1, 0, 0), 0.3), ep.Wheel((-1, 0, 0), 0.4, drive=True, travel=0.2)]


class Heavy(ep.RigidBody):
    def __init__(self, label):
        super().__init__(mass=500)
        self.label = label


class Tagged(ep.Transform):
    __slots__ = ("tag",)


def descriptions():
    motor, spring = ep.Motor(1, 2, 3), ep.Spring(2, 0.5, 1)
    return [
        *museum.SOLIDS,
        *museum.SURFACES,
        museum.model(),
        ep.Plane(),
        ep.Material("ice", friction=0.1),
        ep.Child(BALL),
        ep.Child(CUBE, (1, 2, 3), TURN),
        *MOTIONS,
        *(ep.Motor(1), motor, ep.Spring(1), spring, ep.Frame(), ep.Frame((1, 2, 3), TURN)),
        *(ep.Axis(), ep.Axis((-1, 1), motor, spring, 2)),
        *WHEELS,
        *(ep.Attachment("hook", [0, 2]), ep.Attachment(3, [1], [(0, 1, 0)])),
        ep.Bone("shin", (0, 1, 0), (0, 0, 0), "thigh", axis=(1, 0, 0), limits=(0, 2)),
    ]


def detached():
    return [
        *(ep.Transform(), ep.Transform((1, 2, 3), TURN), ep.Transform(np.eye(3))),
        *(ep.Velocity(), ep.Velocity((1, 2, 3), (4, 5, 6)), ep.ClipBounds()),
        *(ep.Collider(BALL), ep.Collider([BALL, CUBE]), ep.Collider(CUBE, friction=0.1, layer="debris", owner="gun")),
        *(ep.RigidBody(), ep.RigidBody(2, inertia=(1, 2, 3), lock=("x", "ry"), kinematic=True)),
        *(ep.Team(), ep.Team("ship", oriented=False), ep.Team(master=3)),
        *(ep.Area(), ep.Area(gravity=2, mode="replace", opens="door")),
        *(ep.Character(), ep.Character(crouch=True, walk_velocity=(1, 0, 0), time_group="slow")),
        *(ep.Vehicle(WHEELS), ep.Vehicle(WHEELS, throttle=1, gears=(3, 1), limited_slip=None, balance=False)),
        *(ep.SoftBody.ball(pressure=9), ep.SoftBody(shape={"type": "cloth"}, attachments=[ep.Attachment(3, [1])])),
        *(ep.Mover(motion) for motion in MOTIONS),
        ep.Mover(MOTIONS[3], on_blocked="crush", origin=ep.Frame((1, 2, 3)), clock=1, direction=-1),
        *(ep.Joint("ball", 1), ep.Joint("hinge", [1, 2], [3, 4], limits=(-1, 1), motor=ep.Motor(1))),
        ep.Joint("six_dof", "a", "b", axes={"x": ep.Axis((0, 1))}),
    ]


def live():
    world = museum.museum()
    for motion in MOTIONS:
        world.spawn(ep.Mover(motion))
    body(world, CUBE, (0, 50, 0)).add(ep.Vehicle(WHEELS, steering=0.5))
    hook = body(world, CUBE, (0, 60, 0))
    world.spawn(ep.SoftBody.rope((0, 60, 1), (0, 60, 2), 3, pinned=[3], attachments=[ep.Attachment(hook, [0])]))
    world.step(5)
    keys = (*museum.KEYS, "clip_bounds", "vehicle", "soft_body")
    return [handle for entity in world for key in keys if (handle := getattr(entity, key))]


def results():
    world = ep.World(time_groups={"slow": 0.5})
    floor(world)
    crate, gone = body(world, CUBE, (0, 0.5, 0)), world.spawn(name="gone")
    world.despawn(gone)
    down = (0, 5, 0), (0, -1, 0)
    answered = world.clip.defer(world.raycast, *down)
    world.step(3)
    facets = ("bodies", "clip", "profile", "scheduler", "settings", "time_groups")
    return [
        *(world, crate, gone, world.register_array("heat", default=3), *(getattr(world, name) for name in facets)),
        *(world.raycast(*down), world.raycast_many([(0, 5, 0), (0, -5, 0)], (0, -1, 0)), answered),
        *(world.clip.translation(BALL, (0, 5, 0), (0, end, 0)) for end in (0, 9)),
        *(world.clip.contacts(BALL, (0, 1.2, 0))[0], crate.contacts[0], world.events[0], *ep.EventKind),
        *(world.bodies.poses, world.profile["solver"], ep.instances(world)[0], ep.debug_lines(world)),
        *(ep.render_mesh(BALL), ep.SceneError("cause"), ep.SceneError("cause", "a.json", "entities[0]")),
        *(world.query(ep.Collider, awake=True), world.select([crate]), world.query(ep.Collider)[ep.Transform]),
        *(world.event_arrays(), ep.Vector(1, 2, 3), ep.Quaternion(*TURN)),
        ep.Puppet(world.spawn_scene(ep.ragdoll(), position=(9, 0, 0))),
        *world.explode((0, 2, 0), 2, 0),
    ]


def public(value, *names):
    return [summary(getattr(value, name)) for name in names]


def summary(value):
    """Plain data that is equal only for values that a user could not tell apart."""
    if isinstance(value, ep.World):
        return value.state_hash()
    if isinstance(value, ep.Entity):
        return public(value, "id", "name", "alive")
    if isinstance(value, ep.Component):
        given = value._values()
        fields = {name: field.detached(given.get(name, field.default)) for name, field in value._fields.items()}
        return type(value), summary(fields)
    if isinstance(value, ep.Hit):
        return public(value, "entity", "distance", "point", "normal", "part")
    if isinstance(value, ep.Deferred):
        return public(value, "done", "result")
    if isinstance(value, Exception):
        return type(value), str(value), vars(value)
    if isinstance(value, ep.Bodies):
        return summary(value.poses)
    if isinstance(value, ep.Query):
        return summary(list(value))
    if isinstance(value, ep.Puppet):
        return summary(value.pose())
    if isinstance(value, ep.Columns):
        return summary(value.position)
    if isinstance(value, ep.Clip):
        return summary(value.overlaps(BALL, (0, 0, 0)))
    if isinstance(value, ep.Profile):
        return type(value)  # a copied world has taken no time yet
    if isinstance(value, ep.Scheduler | ep.Settings):
        return str(value)
    if isinstance(value, np.ndarray | ep.EntityArray):
        return repr(np.asarray(value).tolist())
    if isinstance(value, Mapping):
        return {key: summary(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [summary(item) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, ep.Shape):
        return type(value), public(value, *(field.name for field in dataclasses.fields(value)))
    return value


@pytest.fixture(scope="module")
def values():
    return {make.__name__: make() for make in (descriptions, detached, live, results)}


@WAYS
@pytest.mark.parametrize("group", ["descriptions", "detached", "live", "results"])
def test_a_copy_is_like_the_original(values, group, way):
    for value in values[group]:
        twin = way(value)
        assert type(twin) is type(value)
        assert summary(twin) == summary(value)
        if group == "descriptions":
            assert (twin, hash(twin)) == (value, hash(value))


def test_every_public_class_is_covered(values):
    classes = {value for name in ep.__all__ if isinstance(value := getattr(ep, name), type)} - BASES - NOT_VALUES
    assert classes - {cls for group in values.values() for value in group for cls in type(value).__mro__} == set()
    components = {cls for cls in classes if issubclass(cls, ep.Component)}
    assert components == set(map(type, values["live"])) == set(map(type, values["detached"]))


@WAYS
def test_an_error_keeps_its_class_and_place(way):
    for fault in (lambda: ep.Sphere(-1), lambda: ep.Transform("here"), lambda: ep.World()["nobody"]):
        with pytest.raises((ValueError, TypeError, KeyError)) as caught:
            fault()
        assert summary(way(caught.value)) == summary(caught.value)


@WAYS
def test_a_subclass_keeps_its_class_and_attributes(way):
    heavy, tagged = Heavy("anvil"), Tagged((1, 2, 3))
    tagged.tag = 7
    for _ in ("detached", "live"):
        assert (type(way(heavy)), way(heavy).mass, way(heavy).label) == (Heavy, 500, "anvil")
        assert (way(tagged).tag, way(tagged).position.tolist()) == (7, [1, 2, 3])
        ep.World().spawn(heavy, tagged)


def test_a_component_that_lost_its_values_with_its_entity_says_so():
    world = ep.World()
    (identity,) = world.spawn_many(ep.Mover(ep.Driven()))
    mover = world[identity].mover
    world.despawn(identity)
    with pytest.raises(ValueError, match="despawned"):
        pickle.dumps(mover)


def test_a_door_still_takes_only_keywords():
    with pytest.raises(TypeError):
        ep.Binary((1, 0, 0), duration=1)


def test_read_only_mappings_can_be_copied():
    axes = ep.Joint("six_dof", 1, axes={"x": ep.Axis(limits=(0, 1))}).axes
    for mapping in (ep.MATERIALS, axes):
        assert pickle.loads(pickle.dumps(mapping)) == copy.deepcopy(mapping) == mapping | {}
        with pytest.raises(TypeError):
            mapping["x"] = None
