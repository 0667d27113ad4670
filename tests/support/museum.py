"""A world that has every component, shape, motion and joint type, caught with every kind of edit still pending.

The stored samples were made from it. It uses public names only, so any release can build it.
"""

import tempfile
from pathlib import Path

import numpy as np

import ecs_physics as ep

KEYS = ("transform", "velocity", "collider", "rigid_body", "team", "area", "mover", "character", "joint")
CUBE, BALL, PERSON = ep.Box((1, 1, 1)), ep.Sphere(0.5), ep.Capsule(0.3, 1.8)
CORNERS = [(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)]
SOLIDS = [
    BALL,
    CUBE,
    ep.Capsule(0.3, 1.2),
    ep.Cylinder(0.4, 0.9),
    ep.Cone(0.5, 1),
    ep.Hull(CORNERS),
    ep.Compound([ep.Child(CUBE), ep.Child(BALL, (0.5, 0.5, 0), (0, 1, 0, 1))]),
]
SURFACES = [
    ep.Plane(),
    ep.Mesh([(-3, 0, -3), (-3, 0, 3), (3, 0.5, 0)], [(0, 1, 2)]),
    ep.Heightfield([[0.1, 0.2, 0.1], [0.3, 0.5, 0.2], [0.1, 0.2, 0.1]], (2, 3)),
]
MOTIONS = [
    ep.Constant((0.1, 0, 0), (0, 0.5, 0)),
    ep.Path([(0, 0, 0), (2, 0, 1), (0, 0.5, 2)], 5, loop=True, steer=True),
    ep.Driven(),
    ep.Binary(offset=(0, 2, 0), duration=2, accel_time=0.3, wait=0.5, autostart=True, loop=True),
    ep.Oscillate(offset=(0.5, 0, 0), turn=(0, 0.2, 0), period=3, phase=1),
]
JOINTS = {
    "ball": {"friction": 2, "break_force": 1e7},
    "hinge": {"axis": (0, 1, 0), "motor": ep.Motor(speed=9, max_force=1e4)},
    "slider": {"axis": (0, 1, 0), "limits": (-0.4, 0.4), "spring": ep.Spring(2, 0.3)},
    "fixed": {"collide": True, "break_torque": 1e7},
    "distance": {"length": 1.2},
    "cone_twist": {"swing_limit": 0.5, "limits": (-0.2, 0.2)},
    "six_dof": {"axes": {"x": ep.Axis(limits=(-0.1, 0.1)), "rz": ep.Axis(motor=ep.Motor(target=0.4), friction=1)}},
}


def model():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "corner.obj")
        path.write_text("".join(f"v {x} {y} {z}\n" for x, y, z in CORNERS) + "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n")
        return ep.Model(path, kind="hull")


def museum():
    world = ep.World(layers=["props", "people"], time_groups={"slow": 0.5}, gravity=(0, -9.5, 0))

    def thing(name, position, shape, *more, **collider):
        return world.spawn(ep.Transform(position), ep.Collider(shape, **collider), *more, name=name)

    for number, surface in enumerate(SURFACES):
        thing(f"surface {number}", (10 * number, 0, 20 * bool(number)), surface, friction=0.8)
    for number, solid in enumerate(SOLIDS):
        rigid = ep.RigidBody(linear_damping=0.01 * number, bullet=number == 1)
        thing(f"solid {number}", (10 + 10 * (number % 2), 1.5 + number, 20), solid, rigid, restitution=number / 20)
    thing("sleeper", (-5, 0.5, -5), CUBE, ep.RigidBody(mass=4, lock=["rx"]), layer=["props"], friction_mix="min")
    thing("doomed", (-8, 0.5, -5), CUBE, ep.RigidBody(inertia=(1, 2, 3), center_of_mass=(0, -0.1, 0)))
    thing("belt", (-12, 0.1, -5), ep.Box((4, 0.2, 2)), surface_velocity=(0.3, 0, 0), ray_mesh=SURFACES[1])
    thing("parcel", (-13, 0.7, -5), CUBE, ep.RigidBody(can_sleep=False), owner="sleeper", rolling_resistance=0.1)
    thing("paddle", (-5, 3, 5), CUBE, ep.RigidBody(kinematic=True))
    for number, motion in enumerate(MOTIONS):
        mover = ep.Mover(motion, on_blocked="reverse", clip=number == 3, time_group="slow" if number == 1 else None)
        thing(f"mover {number}", (6 * number, 1, -12), CUBE, mover)
    thing("knob", (18.7, 1, -12), ep.Sphere(0.1), ep.Team(parent="mover 3", oriented=False, solid_for_team=True))
    thing("mate", (18, 0.5, -15), CUBE, ep.RigidBody(), ep.Team(master="mover 3"))
    thing("pool", (5, 1, -5), ep.Box((4, 2, 4)), ep.Area(fluid_density=1500, fluid_velocity=(0.1, 0, 0), priority=2))
    thing("cork", (5, 2, -5), BALL, ep.RigidBody())
    thing("mat", (1, 1, 5), ep.Box((3, 2, 3)), ep.Area(opens="mover 3", gravity=4, linear_damping=0.2, mode="combine"))
    thing("walker", (0, 0.95, 5), PERSON, ep.Character(walk_velocity=(1, 0, 0)), layer=["people"])
    thing("sneak", (0, 0.95, 9), PERSON, ep.Character(crouch=True, crouch_height=1.1, time_group="slow", mass=50))
    for number, (kind, fields) in enumerate(JOINTS.items()):
        bob = thing(f"bob {number}", (3 * number + 1, 5, 12), ep.Sphere(0.3), ep.RigidBody())
        world.spawn(ep.Joint(kind, bob, anchor=(3 * number, 5, 12), **fields), name=kind)
    for link in range(4):  # light links and a heavy end, which the exact solver takes
        bead = thing(f"bead {link}", (0.5 * link + 0.5, 6, -20), ep.Sphere(0.2), ep.RigidBody(100 if link == 3 else 1))
        world.spawn(ep.Joint("ball", bead, f"bead {link - 1}" if link else None, anchor=(0.5 * link, 6, -20)))
    world.spawn(ep.Joint("fixed", "cork", "solid 0", broken=True), name="snapped")
    world.spawn(name="nothing", data={"friend": "walker", "lives": [3, 2.5, None]})
    world.register_array("heat", np.float32, 2, 20)["cork"] = (1, 2)

    world.step(70)
    world["sleeper"].rigid_body.apply_torque((0, 0, 0.1))
    world["parcel"].rigid_body.apply_force((0, 300, 0))
    world.advance(0.75)  # long enough for the sleeper to drop off again, with some force left over
    world.step(40)
    world["parcel"].rigid_body.apply_force((0, 300, 0))
    world.advance(0.01)
    world["cork"].rigid_body.apply_force((50, 0, 0))
    world["paddle"].rigid_body.move_to((-5, 3, 6))
    world["mover 2"].mover.move_to((12, 1.1, -12))
    world["walker"].character.jump(3)
    world.despawn("doomed")
    world.despawn("distance")
    thing("latecomer", (-5, 4, 0), BALL, ep.RigidBody())
    return world


def described(world):
    """All that the public interface says of each entity, as JSON."""
    entries = {}
    for entity in world:
        entry = {key: repr(getattr(entity, key)) for key in KEYS} | {"name": entity.name, "data": entity.data}
        entry["heat"] = world.arrays["heat"][entity].tolist()
        entry["contacts"] = [[each.other.id, each.force] for each in entity.contacts]
        entry["sleeping"] = entity.rigid_body and entity.rigid_body.sleeping
        entry["ground"] = entity.character and repr(entity.character.ground)
        entry["occupants"] = entity.area and repr(entity.area.occupants)
        entry["chain"] = entity.team and repr(entity.team.chain)
        entry["angle"] = entity.joint and [entity.joint.angle, *entity.joint.force]
        entries[str(entity.id)] = entry
    return entries


def future(world):
    world.step(60)
    events = [[event.step, event.kind.value, event.a.id, event.b and event.b.id] for event in world.events]
    return {"positions": world.bodies.positions.tolist(), "events": events}


def values(world):
    """One of each public class that pickles, by name."""
    world.step()
    found = {f"{entity.id} {key}": getattr(entity, key) for entity in world for key in KEYS if getattr(entity, key)}
    for name in ("mover 3", "mover 4"):  # the first release wrote these two so that it could not read them
        del found[f"{world[name].id} mover"]
    found |= {f"value {number}": each for number, each in enumerate([*SOLIDS, *SURFACES, *MOTIONS[:3]])}
    return found | {
        "model": model().geometry,
        "parts": [ep.Motor(1), ep.Spring(2), ep.Frame((1, 2, 3)), ep.Axis((0, 1)), ep.ClipBounds()],
        "entity": world["walker"],
        "views": [world.settings, world.arrays["heat"], world.time_groups],
        "events": [world.events[0], ep.EventKind.CRUSHED],
        "contact": world["sleeper"].contacts[0],
        "hit": world.raycast((-5, 3, -5), (0, -1, 0)),
        "hits": world.raycast_many([(-5, 3, -5)], (0, -1, 0)),
        "touch": world.clip.contacts(BALL, (-5, 1.2, -5))[0],
        "trace": world.clip.translation(BALL, (-5, 3, -5), (-5, 0, -5)),
        "poses": ep.Poses([1], [(0, 0, 0)], [(0, 0, 0, 1)]),
        "timing": ep.Timing(1, 2.0, 2.0, 2.0, 2.0, 2.0),
        "error": ep.SceneError("bad", "level.json", "entities[0]"),
        "drawn": [ep.render_mesh(CUBE), ep.instances(world)[0], ep.debug_lines(ep.World())],
    }
