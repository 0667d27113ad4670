"""A saved game: the world, and all of esper's entities with the game's own components.

    magic (8 bytes) | version (u32) | the sizes of three sections (u64 each) | sections | checksum

The sections are the world's snapshot, the names of the users' component classes in JSON, and a pickled dict of all
else. Numbers are little-endian. The checksum is the XXH3-128 of all before it.
"""

import json
import struct
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from typing import Any

from ecs_physics.ecs.component import SUBCLASSES, Component
from ecs_physics.ecs.user_tables import find_classes
from ecs_physics.integrations import esper_database as database
from ecs_physics.integrations.esper_watch import watched
from ecs_physics.integrations.mirrors import Mirrors, mirror_of
from ecs_physics.integrations.pickling import Loader, dumps
from ecs_physics.io.snapshot import container
from ecs_physics.io.snapshot.container import refusal
from ecs_physics.validation.checks import BadTypeError, show
from ecs_physics.world import World

VERSION = 1
_MAGIC = b"ECSGAME\x00"
_HEAD = struct.Struct("<8sI3Q")


def save_game(processor: object, world: World, mirrors: Mirrors, without: Any) -> bytes:
    """esper and the world must be in step."""
    database.check_layout()
    left_out, kinds, store = _classes_in(without), watched(), world._store
    hidden, nothing_of_ours = left_out | kinds.keys(), left_out - kinds.keys()
    snapshot = world.snapshot(data=False)
    plain: database.Entities = {}
    for esper_id, components in database.entities().items():
        skipped = hidden if esper_id in mirrors else nothing_of_ours  # the world may have refused an entity
        plain[esper_id] = {cls: component for cls, component in components.items() if cls not in skipped}
    game: dict[str, Any] = {
        "components": plain,
        "data": store.data,
        "subclassed": [(handle, handle.__getstate__()) for _, handle in _subclassed(mirrors)],
        "entity_ids": {esper_id: mirror.entity._id for esper_id, mirror in mirrors.items()},
        "marked": database.marked_for_deletion(),
        "next_id": database.next_id(),
        "without": sorted(map(_name_of, nothing_of_ours)),
    }
    try:
        pickled = dumps(game, processor, world)
    except Exception as error:
        raise _blame(error, game, processor, world) from error
    classes = [(*_name_of(cls), cls._key) for cls in store.user_tables.in_use() if not cls._stands_in]
    sections = snapshot, json.dumps(classes).encode(), pickled
    database.settle_order()  # as a restore does, so that both go on alike
    return container.sealed([_HEAD.pack(_MAGIC, VERSION, *map(len, sections)), *sections])


def _classes_in(without: Any) -> set[type]:
    classes: list[Any] = [*without] if isinstance(without, Iterable) and not isinstance(without, str | type) else [None]
    if not all(isinstance(cls, type) for cls in classes):
        raise BadTypeError(f"must be a list of classes, not {show(without)}", "without")
    for cls in classes:
        if issubclass(cls, Component):
            raise BadTypeError(f"{cls.__name__} is part of the world, which is saved whole", "without")
    return set(classes)


def _name_of(cls: type) -> tuple[str, str]:
    return cls.__module__, cls.__qualname__


def _subclassed(mirrors: Mirrors) -> Iterator[tuple[Any, Component]]:
    """The handles of users' subclasses, with their entities."""
    for entity, handles, held in mirrors.values():
        if len(held) > len(handles):
            yield from ((entity, handle) for cls, handle in handles.items() if type(handle) is not cls)


def _blame(error: Exception, game: dict[str, Any], processor: object, world: World) -> BadTypeError:
    """Find the first object that cannot be pickled."""
    suspects = [
        (f"the {cls.__name__} of esper entity {esper_id}", (cls, component), f"; give without=[{cls.__name__}]")
        for esper_id, components in game["components"].items()
        for cls, component in components.items()
    ]
    suspects += [(f"{world[identity]!r}.data", value, "") for identity, value in game["data"].items()]
    suspects += [(f"a {type(pair[0]).__name__}", pair, "") for pair in game["subclassed"]]
    for label, value, hint in suspects:
        try:
            dumps(value, processor, world)
        except Exception as cause:
            return BadTypeError(f"{label} cannot be saved ({cause}){hint and f'{hint} to leave that class out'}")
    return BadTypeError(f"the game's objects cannot be saved ({error})")


def _sections(saved: Any) -> list[bytes]:
    if not isinstance(saved, bytes | bytearray | memoryview):
        cause = f"must be the bytes from PhysicsProcessor.snapshot, not {show(saved)}"
        raise BadTypeError(cause).inside(subject="snapshot")
    whole = bytes(saved)
    if whole.startswith(container.MAGIC):
        raise refusal("these bytes hold only a world; give them to world.restore")
    if not whole.startswith(_MAGIC):
        raise refusal("these bytes are not a saved game")
    _, _, sizes = container.unsealed(memoryview(whole), _HEAD, VERSION)
    return [whole[start:end] for start, end in pairwise(accumulate(sizes, initial=_HEAD.size))]


def _find_class(module: str, name: str, key: str) -> list[Any]:
    """It, or nothing. One that a function has declared cannot be imported, but may exist."""
    if found := find_classes([(module, name, key)]):
        return found
    return [cls for cls in SUBCLASSES if _name_of(cls) == (module, name) and vars(cls).get("_key") == key][-1:]


class Save:
    """A saved game that has been read. Making one changes nothing."""

    def __init__(self, saved: Any, processor: object, world: World) -> None:
        database.check_layout()
        self._snapshot, names, pickled = _sections(saved)
        self._world, known = world, world._store.user_tables.by_key
        try:
            wanted = [each for each in json.loads(names) if each[2] not in known or known[each[2]]._stands_in]
            self._classes = {cls._key: cls for each in wanted for cls in _find_class(*each)}
            self._loader = Loader(pickled, processor, world, known | self._classes)
            self._game: dict[str, Any] = self._loader.load()
            for handle, state in self._game["subclassed"]:  # a trial, while a failure can still change nothing
                _set_state(handle._holding({}), state)
        except Exception as error:
            raise refusal(f"the game's objects cannot be read ({type(error).__name__}: {error})") from error

    def restore_world(self) -> None:
        """It may still refuse, and then changes nothing."""
        store = self._world._store
        store.user_tables.meet(self._classes.values())
        self._world.restore(self._snapshot)
        self._loader.connect()
        store.data = self._game["data"]
        saved = {id(handle) for handle, _ in self._game["subclassed"]}
        for entity in list(store.handles.values()) if _any_subclass() else ():
            for cls, handle in list(entity._handles.items()):
                if type(handle) is not cls and id(handle) not in saved:
                    store.release(entity, cls)
                    store.note_change([entity.id])
        for handle, state in self._game["subclassed"]:
            _set_state(handle, state)

    def restore_esper(self, unchanged: Mirrors) -> Mirrors:
        """`unchanged` are those that may serve again."""
        game, store, mirrors = self._game, self._world._store, {}
        entities: database.Entities = game["components"]
        for esper_id, identity in game["entity_ids"].items():
            mirror = unchanged.get(esper_id)
            if mirror is None or mirror.entity._id != identity:
                mirror = mirror_of(store.entity(identity))
            mirrors[esper_id] = mirror
            entities[esper_id].update(mirror.held)
        left_out = set(game["without"])
        for esper_id, components in database.entities().items() if left_out else ():
            if esper_id in entities:
                entities[esper_id] |= {cls: each for cls, each in components.items() if _name_of(cls) in left_out}
        database.replace(entities, game["marked"], game["next_id"])
        return mirrors


def _any_subclass() -> bool:
    return any(cls is not kind for cls, kind in watched().items())


def _set_state(handle: Any, state: Any) -> None:
    """As pickle would, but on an object that may have had other attributes since."""
    if hasattr(handle, "__setstate__"):
        if state is not None:
            handle.__setstate__(state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    if hasattr(handle, "__dict__"):
        vars(handle).clear()
        vars(handle).update(attributes or {})
    for name, value in slots.items():
        setattr(handle, name, value)
