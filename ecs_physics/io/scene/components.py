"""Users' components in a scene: each is described at the top, and an entity gives the fields that differ."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ecs_physics.ecs.user_classes import UserComponent, check_fits, row_dtype
from ecs_physics.ecs.user_tables import UserTables
from ecs_physics.io.descriptions import described_class, description_of
from ecs_physics.validation.checks import BadTypeError, BadValueError, InputError, show

MOST_COMPONENTS = 1024
_MOST_BYTES = 1 << 30


def check_amounts(holders: Mapping[type[UserComponent], int]) -> None:
    """Of the classes, and of the entities that have each."""
    if len(holders) > MOST_COMPONENTS:
        raise BadValueError(f"a scene may have at most {MOST_COMPONENTS:,} of them", "components").rooted()
    if sum(row_dtype(cls).itemsize * count for cls, count in holders.items()) > _MOST_BYTES:
        raise BadValueError(f"together they may take at most {_MOST_BYTES >> 30} GiB", "components").rooted()


def described_in(document: Mapping[str, Any]) -> dict[str, type[UserComponent]]:
    """A stand-in for each key."""
    described, classes = document.get("components", {}), {}
    if not isinstance(described, Mapping):
        raise BadTypeError(f"must be an object of descriptions by key, not {show(described)}", "components")
    for key, description in described.items():
        try:
            classes[key] = described_class(key, description)
        except InputError as error:
            raise error.inside("components", str(key)) from None
        if len(classes) > MOST_COMPONENTS:
            check_amounts(dict.fromkeys(classes.values(), 0))
    return classes


def with_descriptions(document: Mapping[str, Any], classes: Iterable[type[UserComponent]]) -> Mapping[str, Any]:
    """A scene that loads without the classes as this one does with them."""
    described = dict(document.get("components", {}))
    for cls in classes:
        defaults = {name: field for name, field in described.get(cls._key, {}).items() if "default" in field}
        described[cls._key] = description_of(cls._specs) | defaults
    return {**document, "components": described} if described else document


class SceneComponents:
    """Which class serves each key. Making one changes nothing."""

    def __init__(self, document: Mapping[str, Any], tables: UserTables) -> None:
        self._tables, self.classes = tables, dict(tables.by_key)
        self._defaults: dict[str, dict[str, Any]] = {}  # the file's, where the class has others
        for key, described in described_in(document).items():
            try:
                cls = self.classes[key] = self._serving(described)
            except InputError as error:
                raise error.inside("components", key) from None
            own = {spec.name: spec for spec in cls._specs}
            if differing := [spec for spec in described._specs if not spec.required and spec != own[spec.name]]:
                self._defaults[key] = {spec.name: spec.default for spec in differing}

    def _serving(self, described: type[UserComponent]) -> type[UserComponent]:
        """Of two descriptions, it is the one that has all the fields."""
        known = self.classes.get(described._key, described)
        if known._stands_in and (known is described or not len(self._tables[known].holders)):
            return described
        if known._stands_in and len(described._specs) > len(known._specs):
            with contextlib.suppress(InputError):
                check_fits(known._specs, described)
                return described
        check_fits(described._specs, known)
        return known

    def completed(self, entries: Sequence[Any]) -> Sequence[Any]:
        """What an entity leaves out is at the file's default, so a class may change its own."""
        if not self._defaults:
            return entries
        return [{key: self._completed(key, given) for key, given in entry.items()} for entry in entries]

    def _completed(self, key: str, given: Any) -> Any:
        return {**self._defaults[key], **given} if key in self._defaults and isinstance(given, Mapping) else given

    def check_size(self, entries: Iterable[Mapping[str, Any]], counts: Iterable[int]) -> None:
        holders: dict[type[UserComponent], int] = {}
        for entry, count in zip(entries, counts, strict=True) if self.classes else ():
            for cls in filter(None, map(self.classes.get, entry)):
                holders[cls] = holders.get(cls, 0) + count
        check_amounts(holders)

    @contextlib.contextmanager
    def bound(self) -> Iterator[None]:
        """The world has the classes from here on, unless the block refuses the scene."""
        tables, before = self._tables, dict(self._tables.by_key)
        new = {key: cls for key, cls in self.classes.items() if before.get(key) is not cls}
        for cls in new.values():
            tables.bind(cls)
        try:
            yield
        except (InputError, RecursionError):
            for key in new:
                if key in before:
                    tables.bind(before[key])
                else:
                    tables.unbind(key)
            raise
