"""What components need of their world."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from ecs_physics.dynamics.motions import MotionLibrary
from ecs_physics.ecs.state import State
from ecs_physics.geometry.shapes.copies import ScalingLibrary
from ecs_physics.kernel.sparse import Sparse
from ecs_physics.kernel.tables import Slots

if TYPE_CHECKING:
    from ecs_physics.ecs.component import Component, Encoded
    from ecs_physics.ecs.field import Field


@dataclass
class Spawning:
    """The entities that are about to be spawned together. References may name them already."""

    ids: set[int] = dataclasses.field(default_factory=set)
    bodies: set[int] = dataclasses.field(default_factory=set)
    not_held: dict[int, str] = dataclasses.field(default_factory=dict)  # see `Component._why_not_held`
    notes: dict[type, Any] = dataclasses.field(default_factory=dict)  # for each component's checks


class Host(Protocol):
    """What a live handle needs of its world."""

    state: State
    library: ScalingLibrary
    motions: MotionLibrary
    layers: dict[str, int]
    time_groups: dict[str, int]
    spawning: Spawning
    dependants: dict[int, set[tuple[int, type["Component"]]]]
    address: int  # of the state
    stepping: bool
    moved: bool
    disturbed: bool
    alpha: float
    reshaping: Any

    @property
    def user_tables(self) -> Mapping[type["Component"], Sparse[Any]]: ...
    @property
    def step_count(self) -> int: ...
    def touch(self, slots: Slots, edit: int) -> None: ...
    def note_change(self, ids: list[int]) -> None: ...
    def vet(self, slot: int, proposed: "Encoded") -> None: ...
    def check_may_be_held(self, identity: int, *path: str | int) -> None: ...
    def settle(self) -> None: ...
    def drop_unused_shapes(self) -> None: ...
    def give(self, slot: int, cls: type["Component"]) -> None: ...
    def differing(self, cls: type["Component"], slot: int) -> "list[Field[Any]]": ...
    def resolve(self, reference: Any) -> int: ...
    def slot_of(self, identity: int) -> int: ...
    def entity(self, identity: int) -> Any: ...
    def entity_at(self, slot: int) -> Any: ...
