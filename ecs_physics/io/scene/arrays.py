"""Users' own arrays in a scene: each is declared at the top, and an entity gives the rows that are not the default."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from ecs_physics.ecs.arrays import converted, default_row
from ecs_physics.ecs.store import Store
from ecs_physics.io.descriptions import with_words, without_words
from ecs_physics.validation.checks import BadTypeError, BadValueError, InputError, check_keys, object_schema, show

_DECLARATION: dict[str, Any] = {"dtype": {"type": "string"}, "shape": {"type": ["array", "integer"]}, "default": {}}
DECLARATIONS_SCHEMA = {"type": "object", "additionalProperties": object_schema(_DECLARATION)}
ROWS_SCHEMA = {"type": "object"}
_MOST_BYTES = 1 << 30


def declarations_of(store: Store) -> dict[str, Any]:
    defaults = {name: array._default for name, array in store.arrays.items()}
    return {
        name: {"dtype": row.dtype.name, "shape": row.shape, "default": with_words(row.tolist())}
        for name, row in defaults.items()
    }


def check_size(entities: int, defaults: Iterable[NDArray[Any]]) -> None:
    if entities * sum(row.nbytes for row in defaults) > _MOST_BYTES:
        raise BadValueError(f"together they may take at most {_MOST_BYTES >> 30} GiB", "arrays").rooted()


def rows_of(store: Store, slot: int) -> dict[str, Any]:
    rows = ((name, array._by_slot[slot, ...], array._default) for name, array in store.arrays.items())
    return {name: with_words(row.tolist()) for name, row, default in rows if row.tobytes() != default.tobytes()}


class SceneArrays:
    """Checks all that a scene says of them, and writes it once its entities are there."""

    def __init__(self, declared: Any, store: Store) -> None:
        if not isinstance(declared, Mapping):
            raise BadTypeError(f"must be an object of arrays by name, not {show(declared)}", "arrays")
        self._store, self._defaults = store, dict[str, NDArray[Any]]()
        self._rows: list[tuple[str, Sequence[int], NDArray[Any]]] = []
        for name, given in declared.items():
            try:
                fields: dict[str, Any] = {"dtype": "float64", "shape": (), "default": 0} | dict(
                    check_keys(given, _DECLARATION)
                )
                self._defaults[name] = default_row(
                    name, fields["dtype"], fields["shape"], without_words(fields["default"])
                )
                store.arrays._check_fits(name, self._defaults[name])
            except InputError as error:
                raise error.inside("arrays", str(name)) from None

    def read(self, entries: Sequence[Any], ids: Sequence[Sequence[int]]) -> None:
        check_size(sum(map(len, ids)), self._defaults.values())
        for index, entry in enumerate(entries if any("arrays" in entry for entry in entries) else ()):
            try:
                for name, value in check_keys(entry.get("arrays", {}), self._defaults).items():
                    default = self._defaults[name]
                    self._rows.append(
                        (name, ids[index], converted(without_words(value), default.dtype, default.shape, name))
                    )
            except InputError as error:
                raise error.inside(index, "arrays") from None

    def write(self, spawned: Sequence[int]) -> None:
        store = self._store
        for name, default in self._defaults.items():
            store.arrays._register(name, default)._by_slot[[store.slots[identity] for identity in spawned]] = default
        for name, ids, row in self._rows:
            store.arrays[name]._by_slot[[store.slots[identity] for identity in ids]] = row
