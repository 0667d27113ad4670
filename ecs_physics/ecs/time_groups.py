"""Named groups of movers and characters, each with its own rate of time."""

from collections.abc import Iterator, Mapping
from typing import Any

from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.views import WorldView
from ecs_physics.validation import checks
from ecs_physics.validation.checks import NAME, BadTypeError, InputError, UnknownNameError

SCALE = checks.Number(0, 1000)


class TimeGroups(WorldView, Mapping[str, float]):
    """`world.time_groups`: the scale of each group. Assigning to a new name makes the group; 0 pauses it."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._scales, self._rows = host.state.time_scales, host.time_groups

    def __getitem__(self, name: str) -> float:
        return self._scales[group_row(self._rows, name)]

    def __setitem__(self, name: str, scale: float) -> None:
        self._update({name: scale})

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        return repr(dict(self))

    def _update(self, given: Any) -> None:
        for name, scale in parse_time_groups(given).items():
            if name not in self._rows:
                self._rows[name] = self._scales.extend([scale])
            self._scales[self._rows[name]] = scale
            self._host.disturbed = True


def parse_time_groups(given: Any) -> dict[str, float]:
    try:
        if not isinstance(given, Mapping):
            raise BadTypeError(f"must be an object of scales by name, not {checks.show(given)}")
        return {NAME.check(name): SCALE.check(scale, name) for name, scale in given.items()}
    except InputError as error:
        raise error.inside("time_groups") from None


def group_row(rows: Mapping[str, int], name: str) -> int:
    if name not in rows:
        raise UnknownNameError(f"no time group is named {name!r}{checks.suggestion(name, rows)}")
    return rows[name]


class TimeGroupField(Field[str | None]):
    """Row 0 of the scales is for those in no group."""

    def __init__(self) -> None:
        super().__init__(checks.Maybe(NAME), None, "The name of the time group whose scale applies to it.")

    def encode(self, host: Host, plain: Any) -> Any:
        return 0 if plain is None else group_row(host.time_groups, plain)

    def decode(self, host: Host, stored: Any) -> Any:
        return (None, *host.time_groups)[stored]
