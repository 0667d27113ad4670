"""The short way to spawn one entity: a function that is written for the classes of its components.

It writes the same bytes as `Store.spawn`, and leaves every refusal, with its message, to that.
"""

import functools
import struct
from collections.abc import Callable, Sequence
from textwrap import indent
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from ecs_physics.ecs.changes import PENDING
from ecs_physics.ecs.component import Component, Encoded, is_component_class
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.field import overrides
from ecs_physics.ecs.registry import COMPONENTS, with_implied
from ecs_physics.ecs.state import EDITS, REBUILD, SLEEP, EntityRow
from ecs_physics.ecs.store import MOST_ENTITIES, Blueprint, Store
from ecs_physics.ecs.ties import tying
from ecs_physics.kernel.cells import Cell
from ecs_physics.kernel.interrupts import uninterrupted
from ecs_physics.kernel.tables import Table
from ecs_physics.validation.checks import BadValueError, InputError

Recipe = Callable[[Store, Sequence[Any], str | None, Any], Entity | None]
"""Takes the components, the name and the data. If it declines it has changed nothing, but may have baked a shape."""

_MOST_REMEMBERED = 4096
_HEAD = Cell(EntityRow, "id", "components")

_SPAWN = """
def spawn(store, components, name, data):
    if name in store.ids or len(store.slots) >= {most}:
        return None
    if store._members != len(store._declared):
        store.adopt_members()
    if store.library.may_collect or store.motions.may_collect or store.materials.may_collect:
        store.drop_unused_shapes()
    [{components}] = components
    try:
{pack}
    except (InputError, TypeError):  # the second for a vetted value that has no hash
        return None
    identity = store.next_id[0]
    if left := free._count[0]:
        left -= 1
        slot = free.numbers[left]
    else:
        slot = entities._count[0]
        store.reserve(slot + 1)
{finish}

@uninterrupted
def create({arguments}):
{create}
"""

_FINISH = """
try:
{create}
except BaseException:  # to finish after Ctrl-C costs nothing, and to hold it back a tenth of a spawn
    create({arguments})
    raise
"""

# Unless there are hooks to call, this may be broken off anywhere and run again.
_CREATE = """
free._count[0] = left
store.next_id[0] = identity + 1
store.slots[identity] = slot
if slot == entities._count[0]:
    entities._count[0] = slot + 1
put_head(entities._items, slot * {stride}, identity, bits)
{put}
if read_edits(entities._items, slot * {stride} + {edits_at})[0] & {edits_mask} == {pending}:
    store.disturbed = store.rebuilt = True
else:
    store.touch(slot, {rebuild})
if store.arrays._arrays:
    store.arrays._reset(slot)
if name is not None:
    store.ids[name], store.names[identity] = identity, name
if data is not None:
    store.data[identity] = data
{attach}
store.note_change([identity])
if identity in store.handles:
    entity = store.handles[identity]
else:
    entity = store.handles[identity] = Entity(store, slot, identity, name)
handles = entity._handles
{adopt}
return entity
"""

_PACK = """
row{n} = bytearray(blank{n})
for key in values:
    value = values[key]
    encode, pack, offset, field = columns{n}[key]
{encode}
    try:
        pack(row{n}, offset, *value) if type(value) is tuple else pack(row{n}, offset, value)
    except StructError:
        put_slowly{n}(row{n}, key, value)
"""

_ADOPT = """
if given{n}._host is None:
    given{n}._host, given{n}._slot, handles[class{n}] = store, slot, given{n}
elif given{n}._slot != slot or given{n}._host is not store:
    store.adopt(entity, given{n})
"""

_VET = """
if passed.get(vetted) != store.library.generation:
    check(store, components)
    if len(passed) > {most}:
        passed.clear()
    passed[vetted] = store.library.generation
"""


class _Writer:
    """A recipe runs for every shot that a game fires, so it has no loop over components, and few calls."""

    def __init__(self, store: Store, given: tuple[type[Component], ...]) -> None:
        self._store, self._given = store, given
        self._classes = [*given, *(cls for cls in with_implied(given) if cls not in given and not cls._is_derived)]
        self._has_checks = any(map(_has_checks, with_implied(given)))
        self._scope: dict[str, Any] = _TOOLS | {
            "entities": store.state.entities,
            "free": store.state.free_slots,
            "bits": sum(cls._bit for cls in with_implied(given)),
            "users": tuple(cls for cls in given if cls._is_users),
            "attaching": [cls for cls in COMPONENTS if cls in with_implied(given) and _needs_attaching(cls)],
            "passed": {},  # vetted values that go together, with the generation of the shapes that they name
        }

    def recipe(self) -> Recipe:
        components = [f"given{n}" for n in range(len(self._given))]
        rows = [f"row{n}" for n in range(len(self._classes))]
        users = [n for n, cls in enumerate(self._given) if cls._is_users]
        tables = [f"table{n}" for n in users]
        arguments = ", ".join(["store, name, data, encoded, identity, slot, left", *components, *rows, *tables])
        pack = ["encoded = check(store, components)" if self._has_checks else "encoded, vetted = None, ()"]
        pack += [self._pack(n, cls) for n, cls in enumerate(self._classes)]
        pack += [f"table{n} = class{n}._storage(store)" for n in users]  # it refuses a stand-in that was replaced
        pack += [] if self._has_checks else [_VET.format(most=_MOST_REMEMBERED)]
        create = _indented(self._create())
        finish = "return create({arguments})" if self._scope["attaching"] else _FINISH
        source = _SPAWN.format(
            most=MOST_ENTITIES,
            components=", ".join(components),
            pack=_indented(_indented(*pack)),
            finish=_indented(finish.format(create=create, arguments=arguments)),
            arguments=arguments,
            create=create,
        )
        exec(_compiled(source), self._scope)
        recipe: FunctionType = self._scope["spawn"]
        recipe.__code__ = recipe.__code__.replace()  # a copy, as Python tunes code to the one scope that it runs in
        return recipe

    def _pack(self, n: int, cls: type[Component]) -> str:
        """Code that makes its row."""
        packing = self._store.packing(cls)
        named = {"class": cls, "blank": packing.blank, "columns": packing.columns, "put_slowly": packing.put}
        self._scope |= {f"{name}{n}": value for name, value in (named | {"finish": cls._finish_row}).items()}
        finish = f"finish{n}(store, row{n})" if overrides(cls, "_finish_row") else ""
        encode = []
        if self._has_checks:
            values = f"values = encoded.get(class{n}, ())"
        elif cls not in self._given:
            return f"row{n} = bytearray(blank{n})\n{finish}" if finish else f"row{n} = blank{n}"
        else:
            values = f"values = given{n}._given if given{n}._host is None else template(given{n})"
            encode.append("if type(value) is ndarray: return None")
            if any(column.encode for column in packing.columns.values()):
                encode.append("if encode: value = encode(store, value)")
            if any(field.vetted for field in cls._fields.values()):
                encode.append("if field: vetted += field, value")
        pack = _PACK.format(n=n, encode=_indented(*encode))
        if finish:
            return "\n".join([values, pack, finish])
        return "\n".join([values, "if values:", _indented(pack), f"else: row{n} = blank{n}"])

    def _create(self) -> str:
        put = [self._put(n, cls) for n, cls in enumerate(self._classes)]
        put += ["store.user_tables.held[slot] = users"] if self._scope["users"] else []
        attach = "for cls in attaching: store.attach(cls, [([slot], encoded.get(cls, {}) if encoded else {})])"
        return _CREATE.format(
            stride=_HEAD._stride,
            put="\n".join(put),
            edits_at=EDITS._offset,
            edits_mask=PENDING | SLEEP,
            pending=PENDING,
            rebuild=REBUILD,
            attach=attach if self._scope["attaching"] else "",
            adopt="".join(_ADOPT.format(n=n) for n in range(len(self._given))),
        )

    def _put(self, n: int, cls: type[Component]) -> str:
        """Code that stores its row."""
        if cls._is_users:
            return f"table{n}.put_bytes(slot, row{n})"
        table = self._scope[f"table{n}"] = cls._storage(self._store)
        if type(table) is not Table:
            return f"table{n}.put_bytes(slot, row{n})"
        self._scope[f"put{n}"] = struct.Struct(f"{table._stride}s").pack_into
        return f"put{n}(table{n}._items, slot * {table._stride}, row{n})"


def _indented(*blocks: str) -> str:
    return indent("\n".join(blocks), "    ")


@functools.lru_cache(_MOST_REMEMBERED)
def _compiled(source: str) -> CodeType:
    return compile(source, "<recipe>", "exec")


def _check(store: Store, components: Sequence[Any]) -> Encoded:
    return store.check([Blueprint(components, store.new_ids(1))])[0]


def _template(component: Component) -> dict[str, Any]:
    """The values of one that has been spawned before."""
    if not (values := component._values()).keys() >= {*component._required}:
        raise BadValueError("they went with its entity")
    return values


_TOOLS: dict[str, Any] = {
    "Entity": Entity,
    "InputError": InputError,
    "StructError": struct.error,
    "ndarray": np.ndarray,
    "uninterrupted": uninterrupted,
    "check": _check,
    "template": _template,
    "put_head": _HEAD._pack,
    "read_edits": EDITS._unpack,
}


def _needs_attaching(cls: type[Component]) -> bool:
    hooked = overrides(cls, "_attached") or overrides(cls, "_changed")
    return cls in tying() or (hooked and not cls._spawns_plainly)


def _has_checks(cls: type[Component]) -> bool:
    """Whether it needs more than that each value can be encoded, and that the vetted ones go together."""
    hooks = "_check_together", "_check_references", "_attached"
    return cls in tying() or any(overrides(cls, hook) for hook in hooks)


def recipe_for(store: Store, classes: tuple[Any, ...]) -> Recipe | None:
    """A new one, which the store then keeps. `None` leaves it to the general way, which also binds users' classes."""
    if not all(is_component_class(cls) for cls in classes):
        return None
    given = tuple(cls._class for cls in classes)
    if len(set(given)) < len(given) or any(cls._is_derived for cls in given):
        return None
    if any(cls._is_users and cls not in store.user_tables for cls in given):
        return None
    if len(store.recipes) > _MOST_REMEMBERED:
        store.recipes.clear()
    store.adopt_members()
    recipe = store.recipes[classes] = _Writer(store, given).recipe()
    return recipe
