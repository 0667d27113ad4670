"""Random edits and random questions, for the stateful tests."""

import contextlib

import numpy as np

import ecs_physics as ep
from tests.support.building import BALL, CUBE, SOLIDS, body, fixed
from tests.support.town import town

_SHAPES = list(SOLIDS.values())
_RAFT = ep.Compound([ep.Child(ep.Box((0.3, 0.2, 0.3)), (0.3 * (i % 6), 0, 0.3 * (i // 6))) for i in range(36)])


def place(rng):
    return np.round(rng.uniform((-4, 0.5, -4), (4, 4, 4)), 3)


def town_of_ties(rng):
    """Characters and a team meet rows of like things at their very seams, so casts hit several bodies at once."""
    world = town()
    for z in rng.permutation(8) - 4:
        body(world, CUBE, (2.5, 0.5, z), rigid={"mass": 10})
        fixed(world, ep.Box((1, 0.2, 1)), (0, 0.1, z))
    for z in (-2.5, 0.5, 2.5):
        walker = ep.Character(walk_velocity=(2, 0, 0))
        world.spawn(ep.Transform((-1, 0.9, z)), ep.Collider(ep.Capsule(0.3, 1.8)), walker)
    motion = ep.Binary(offset=(-2, 0, 0), duration=1, autostart=True, loop=True)
    ram = world.spawn(ep.Transform((4.5, 0.55, 0)), ep.Collider(ep.Box((0.3, 1, 3))), ep.Mover(motion))
    world.spawn(ep.Transform((4.5, 1.3, 0)), ep.Collider(_RAFT), ep.Team(parent=ram))
    return world


def edit(world, rng):
    """One call, which the world may refuse."""
    bodies = world.bodies.ids[2:]
    entity, other = (world[identity] for identity in rng.choice(bodies, 2))
    match rng.integers(22):
        case 0 if len(bodies) > 12:
            world.despawn(entity)
        case 1:
            entity.transform.position = place(rng)
        case 2:
            entity.velocity.linear = rng.uniform(-1, 1, 3) * rng.choice([2, 40])
        case 3:
            entity.remove(ep.RigidBody) if entity.rigid_body else entity.add(ep.RigidBody(mass=rng.choice([1, 500])))
        case 4:
            entity.add(ep.Team(parent=other))
        case 5:
            entity.add(ep.Team(master=other))
        case 6:
            entity.remove([ep.Team, ep.Mover, ep.Character, ep.Area][rng.integers(4)])
        case 7 | 8:
            kind = str(rng.choice(["ball", "hinge", "slider", "fixed", "distance", "cone_twist"]))
            world.spawn(ep.Joint(kind, entity, other, break_force=rng.choice([None, 1e4])))
        case 9:
            entity.add(ep.Mover(ep.Oscillate(offset=(1, 0, 0), turn=(0, 1, 0), period=2), clip=bool(rng.integers(2))))
        case 10:
            entity.add(
                ep.Character(walk_velocity=rng.uniform(-2, 2, 3)) if rng.integers(2) else ep.Area(gravity=(0, 3, 0))
            )
        case 11:
            entity.add(ep.Collider(ep.Sphere(rng.uniform(0.1, 0.6)), restitution=1))
        case 12 if entity.collider:
            entity.collider.shape = _RAFT if rng.integers(2) else ep.Box(rng.uniform(0.2, 1, 3))
        case 13 if characters := [each.character for each in world if each.character]:
            character = characters[rng.integers(len(characters))]
            character.crouch = bool(rng.integers(2))
            character.walk_velocity = rng.choice([-2, 0, 2], 3)
            character.jump(rng.choice([0, 4]), in_air=bool(rng.integers(2)))
            character.mode, character.acceleration = (
                ("walk", "walk", "fly")[rng.integers(3)],
                (None, 9)[rng.integers(2)],
            )
            character.up, character.lock = (None, None, (1, 0, 1))[rng.integers(3)], ((), (), ["z"])[rng.integers(3)]
        case 14:
            for each in (each for each in world if each.mover):
                each.mover.motion = ep.Binary(offset=rng.uniform(-2, 2, 3), duration=1, autostart=True, loop=True)
        case 15 if entity.rigid_body:
            entity.rigid_body.apply_force(rng.uniform(-500, 500, 3))
        case 16:
            world.settings.gravity = (0, rng.uniform(-12, -6), 0)
        case 17:
            body(
                world, ep.Sphere(0.1), (-3, 0.5, rng.integers(-3, 3) + 0.5), linear=(200, 0, 0), rigid={"bullet": True}
            )
        case _:
            pose = ep.Transform(place(rng), rng.uniform(-1, 1, 4))
            world.spawn(pose, ep.RigidBody(), ep.Collider(_SHAPES[rng.integers(7)]), name=f"{rng.integers(99)}")


def edit_or_be_refused(world, rng):
    before = world.state_hash()
    try:
        edit(world, rng)
    except ValueError:
        assert world.state_hash() == before


def ask(world, rng):
    """One read or query, none of which may change the future. Returns the answer as text."""
    origin, end, entity = place(rng), place(rng), world[rng.choice(world.bodies.ids)]
    shape = [BALL, _RAFT, ep.Box(rng.uniform(0.2, 1, 3))][rng.integers(3)]
    questions = [
        lambda: world.raycast((0, 50, 0), (0, 1, 0)),
        lambda: world.raycast_all(origin, end - origin),
        lambda: world.clip.translation(shape, origin, end),
        lambda: world.clip.translation(CUBE, (-2, 0.75, rng.integers(-3, 3) + 0.5), (5, 0.75, 0.5)),
        lambda: world.clip.rotation(shape, origin, end, (0, 1, 0), 1.0),
        lambda: world.clip.contacts(shape, origin),
        lambda: world.clip.overlaps(shape, origin),
        lambda: (entity.clip_bounds.min, entity.rigid_body and entity.rigid_body.inertia),
        lambda: [each.ids for each in ep.render.instances(world)],
    ]
    return repr(questions[rng.integers(len(questions))]())


@contextlib.contextmanager
def system_anywhere(world, rng, action):
    """`action(world, rng)` runs in each step, after any stage."""
    after = str(rng.choice([name for name in world.scheduler.stages if not name.startswith("random")]))
    name = f"random {action.__name__}"
    world.scheduler.add(lambda world: action(world, rng), name=name, after=after)
    yield
    world.scheduler.remove(name)
