"""The components' methods, for many entities at once. Each argument is one value for all, or a row for each."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components import loads
from ecs_physics.components.character import Character
from ecs_physics.components.mover import Mover
from ecs_physics.components.rigid_body import RigidBody
from ecs_physics.components.sleeping import put_to_sleep
from ecs_physics.dynamics.motions import DRIVEN
from ecs_physics.ecs.component import Component
from ecs_physics.ecs.state import WAKE
from ecs_physics.ecs.store import Store
from ecs_physics.validation.checks import AMOUNT, FLAG, POSITION, ROTATION, BadValueError, InputError, Rule

Slots = NDArray[np.int64]


def check_count(rows: int, entities: int) -> None:
    if rows != entities:
        raise BadValueError(f"has {rows} rows, but there are {entities} entities")


def _rows(rule: Rule, given: Any, count: int, name: str, subject: str) -> NDArray[Any]:
    try:
        if isinstance(plain := rule.check(given, batch=True), np.ndarray):
            check_count(len(plain), count)
            return plain
    except InputError as error:
        raise error.inside(name, subject=subject) from None
    return np.broadcast_to(plain, (count, *np.shape(plain)))


def _apply(kind: int, store: Store, slots: Slots, vectors: Any, points: Any) -> None:
    subject, name = loads.CALLS[kind]
    vectors = _rows(loads.LOAD, vectors, len(slots), name, subject)
    points = None if points is None else _rows(POSITION, points, len(slots), "point", subject)
    loads.apply_to_all(store, slots, kind, vectors, points)


def _apply_force(store: Store, slots: Slots, force: Any, point: Any = None) -> None:
    _apply(loads.FORCE, store, slots, force, point)


def _apply_torque(store: Store, slots: Slots, torque: Any) -> None:
    _apply(loads.TORQUE, store, slots, torque, None)


def _apply_impulse(store: Store, slots: Slots, impulse: Any, point: Any = None) -> None:
    _apply(loads.IMPULSE, store, slots, impulse, point)


def _jump(store: Store, slots: Slots, speed: Any, in_air: Any = False) -> None:
    asked = _rows(AMOUNT, speed, len(slots), "speed", "jump"), _rows(FLAG, in_air, len(slots), "in_air", "jump")
    store.state.characters.set("jump_speed", slots, asked[0])
    store.state.characters.set("jump_in_air", slots, asked[1])
    store.disturbed = True


def _move_to(cls: type[Component], store: Store, slots: Slots, position: Any = None, rotation: Any = None) -> None:
    given = ((POSITION, position, "position"), (ROTATION, rotation, "rotation"))
    poses = [
        [None] * len(slots) if each is None else _rows(rule, each, len(slots), name, "move_to")
        for rule, each, name in given
    ]
    state, entities = store.state, [store.entity(each) for each in store.state.entities.data["id"][slots].tolist()]
    if cls is Mover:
        able, wanted = state.motions.rows.data["kind"][state.movers.get("motion", slots)] == DRIVEN, "driven mover"
    else:
        able, wanted = state.rigid_bodies.get("kinematic", slots), "kinematic body"
    if not able.all():
        raise BadValueError(f"move_to needs a {wanted}, and {entities[able.argmin()]!r} is none")
    for entity, *pose in zip(entities, *poses, strict=True):
        handle: Any = entity._component(cls)
        handle.move_to(*pose)


METHODS: dict[tuple[type, str], Callable[..., None]] = {
    (RigidBody, "apply_force"): _apply_force,
    (RigidBody, "apply_torque"): _apply_torque,
    (RigidBody, "apply_impulse"): _apply_impulse,
    (RigidBody, "wake"): lambda store, slots: store.touch(np.unique(slots), WAKE),
    (RigidBody, "sleep"): lambda store, slots: put_to_sleep(store, np.unique(slots)),
    (RigidBody, "move_to"): functools.partial(_move_to, RigidBody),
    (Mover, "move_to"): functools.partial(_move_to, Mover),
    (Character, "jump"): _jump,
}
"""Any other method is called for one entity after another."""
