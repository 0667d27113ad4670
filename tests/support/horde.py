"""A small game with components of its own. Stored samples hold these classes, so they must not change."""

import math

import numpy as np

import ecs_physics as ep


@ep.component
class Health:
    points: float = 100.0
    knock: ep.Vector = (0.0, 0.0, 0.0)

    @property
    def dead(self):
        return self.points <= 0


@ep.component
class Brain:
    level: int
    leader: ep.Entity
    target: ep.Entity | None = None
    alert: bool = False
    facing: ep.Quaternion = (0, 0, 0, 1)
    span: tuple[float, float] = (0.0, math.inf)
    grid: tuple[tuple[int, int], tuple[int, int]] = ((0, 0), (0, 0))


@ep.component
class Enemy:
    pass


CLASSES = (Health, Brain, Enemy)


def changed(cls, **fields):
    """Another class with its key. Each field is a type, a type and a default, or `None` to drop it."""
    own = {name: (hint, getattr(cls, name).default) for name, hint in cls.__annotations__.items()} | fields
    own = {name: each if isinstance(each, tuple) else (each,) for name, each in own.items() if each}
    members = {name: each[1] for name, each in own.items() if len(each) > 1}
    hints = {name: each[0] for name, each in own.items()}
    return ep.component(type(cls.__name__, (), {"__annotations__": hints, **members}))


def build(orcs=20):
    """Orcs at rest on a floor, a chief with a hat in his team, and a score that is no body."""
    world, box = ep.World(), ep.Box((1, 1, 1))
    world.spawn(ep.Collider(ep.Plane()), name="floor")
    chief = world.spawn(ep.Transform((0, 0.5, -3)), ep.RigidBody(), ep.Collider(box), Health(math.inf), name="chief")
    world.spawn(ep.Transform((0, 1.2, -3)), ep.Team(parent=chief), Health(-math.inf, (1e-300, 0, 1e300)), name="hat")
    ghost = world.spawn(Enemy())
    world.spawn(Brain(2**63 - 1, ghost, ghost, True, (0, 1, 0, 1), (-math.inf, 0.1), [[1, 2], [3, 4]]), name="score")
    places = np.c_[np.arange(orcs) * 2, np.full(orcs, 0.5), np.zeros(orcs)]
    brains = Brain(range(orcs), chief, [("hat", "score", None)[each % 3] for each in range(orcs)])
    world.spawn_many(
        ep.Transform(places), ep.RigidBody(), ep.Collider(box), Health(np.arange(orcs) / 3), brains, Enemy()
    )
    world.despawn(ghost)
    return world


def described(world):
    """All of the game's own values, through keys, so that it also works without the classes."""

    def plain(value):
        return value.id if isinstance(value, ep.Entity) else np.asarray(value).tolist()

    def fields(entity, cls):
        try:
            handle = entity.get(cls.__name__.lower())
        except KeyError:
            return None
        return handle and {name: plain(getattr(handle, name)) for name in cls.__annotations__}

    return [[entity.id, entity.enabled, *(fields(entity, cls) for cls in CLASSES)] for entity in world]
