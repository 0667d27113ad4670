"""Reads and replaces all entities of the current esper world. esper has no public way to choose an id."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import esper

Entities = dict[int, dict[type, Any]]
_LAYOUT = {"_entities": dict, "_components": dict, "_dead_entities": set, "_entity_count": itertools.count}


def check_layout() -> None:
    if not all(isinstance(getattr(esper, name, None), kind) for name, kind in _LAYOUT.items()):
        raise RuntimeError(f"this release of ecs-physics cannot save or restore the entities of esper {esper.version}")


def entities() -> Entities:
    """Those that are marked for deletion too."""
    return esper._entities


def marked_for_deletion() -> list[int]:
    return sorted(esper._dead_entities)


def next_id() -> int:
    return int(repr(esper._entity_count).removeprefix("count(")[:-1])  # any other way would use it up


def settle_order() -> None:
    """esper's queries go in the order of its sets, which follows their history. Make it follow only their members."""
    for members in esper._components.values():
        if len(members):
            _refill(members, sorted(members))
        else:
            members.clear()
    esper.clear_cache()


def replace(new: Entities, marked: Iterable[int], first_free_id: int) -> None:
    """In place, as a watcher's sets must stay."""
    holders = defaultdict(list)
    for esper_id in sorted(new):
        for cls in new[esper_id]:
            holders[cls].append(esper_id)
    for cls, members in list(esper._components.items()):
        members.clear()
        if not members:
            del esper._components[cls]
    for cls, ids in holders.items():
        _refill(esper._components.setdefault(cls, set()), ids)
    esper._entities.clear()
    esper._entities.update(new)
    _refill(esper._dead_entities, marked)
    esper._entity_count = itertools.count(first_free_id)
    esper.clear_cache()


def _refill(members: set[int], ids: Iterable[int]) -> None:
    members.clear()
    members.update(ids)
