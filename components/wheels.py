"""The field `Vehicle.wheels`, and the handles that it gives."""

import dataclasses
import operator
import struct
from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.transform import Transform
from ecs_physics.components.vehicle_rows import VehicleRow
from ecs_physics.components.wheel_readings import (
    GROUND,
    LENGTH,
    LOAD,
    NORMAL,
    POINT,
    SLIP,
    SPIN,
    STEER,
    read_wheel,
    read_wheel_pose,
)
from ecs_physics.components.wheel_storage import as_given, as_wheel, mount, rows_in
from ecs_physics.dynamics.wheels import Wheel
from ecs_physics.ecs.component import Component
from ecs_physics.ecs.field import Field
from ecs_physics.ecs.host import Host
from ecs_physics.ecs.places import Place
from ecs_physics.ecs.raw_fields import RawField
from ecs_physics.ecs.state import REBUILD
from ecs_physics.ecs.surfaces import material_at
from ecs_physics.geometry.shapes.descriptions import to_json
from ecs_physics.geometry.shapes.materials import Material
from ecs_physics.kernel.interrupts import uninterrupted
from ecs_physics.kernel.tables import fields_of, layout_of
from ecs_physics.validation import checks
from ecs_physics.validation.checks import Array, BadTypeError, BadValueError, InputError, ListOf, show, suggestion
from ecs_physics.validation.values import ValueRule, rules_of

MOST_WHEELS = 1024
_RUN = struct.Struct("=ii").unpack_from
_STRIDE, _RUN_AT = layout_of(VehicleRow).dtype.itemsize, fields_of(VehicleRow)["wheels"][1]


class MountedWheel:
    """`vehicle.wheels[i]`: the fields of its `Wheel`, which can be assigned, and how it is doing."""

    __slots__ = ("_index", "_vehicle")
    _index: int
    _vehicle: Component

    def __init__(self, vehicle: Component, index: int) -> None:
        _set_vehicle(self, vehicle)
        _set_index(self, index)

    @property
    def grounded(self) -> bool:
        """Whether it touched anything after the last step."""
        return self._read(GROUND) != 0.0  # type: ignore[no-any-return]

    @property
    def ground(self) -> Any:
        """The entity that it touched, or `None`."""
        host = self._vehicle._live_host()
        return host.entity(int(identity)) if (identity := self._read(GROUND)) else None

    @property
    def material(self) -> Material | None:
        """Of the ground, at the part or triangle that it touched."""
        host, row = self._row()
        wheel = host.state.wheels[row]
        number = material_at(host.state, wheel.ground, wheel.part) if self.grounded else 0
        return host.library.materials.by_number[number]  # type: ignore[no-any-return]

    @property
    def load(self) -> float:
        """The force with which it pressed on the ground in the last step, in newtons."""
        return self._read(LOAD)  # type: ignore[no-any-return]

    @property
    def slip(self) -> float:
        """How fast its tread slides, over how fast it travels: 0 as it rolls, and 1 if it is locked."""
        return self._read(SLIP)  # type: ignore[no-any-return]

    @property
    def spin(self) -> float:
        """In rad/s; positive forwards."""
        return self._read(SPIN)  # type: ignore[no-any-return]

    @property
    def steer_angle(self) -> float:
        """In radians; positive to the right."""
        return self._read(STEER)  # type: ignore[no-any-return]

    @property
    def length(self) -> float:
        """Of its suspension, in metres: from 0 at the bump stop to `travel`."""
        return self._read(LENGTH)  # type: ignore[no-any-return]

    @property
    def point(self) -> Array:
        """Where it touched the ground as the last step began. Zero in the air."""
        return checks.frozen(self._read(POINT))

    @property
    def normal(self) -> Array:
        """Out of the ground there. Zero in the air."""
        return checks.frozen(self._read(NORMAL))

    @property
    def transform(self) -> Transform:
        """Its pose in the world, as a copy. Its Y axis is the axle, as for a `Cylinder`, and points to the left."""
        return self._pose(1.0)

    @property
    def interpolated(self) -> Transform:
        """The same between the last two steps, to go with the chassis's `transform.interpolated`."""
        return self._pose(self._vehicle._live_host().alpha)

    def _read(self, code: int) -> Any:
        vehicle = self._vehicle
        host: Any = vehicle._host if vehicle._slot else vehicle._live_host()
        if (value := read_wheel.call(host.address, vehicle._slot, self._index, code)) is None:
            self._row()
        return value

    def _pose(self, alpha: float) -> Transform:
        host = self._vehicle._live_host()
        if (pose := read_wheel_pose.call(host.address, self._vehicle._slot, self._index, alpha)) is None:
            self._row()
        return Transform._holding({"position": pose[0], "rotation": pose[1]})

    def _row(self) -> tuple[Host, int]:
        host = self._vehicle._live_host()
        run = host.state.vehicles[self._vehicle._slot].wheels
        if self._index >= run.count:
            raise BadValueError(f"its vehicle no longer has a wheel {self._index}")
        return host, run.first + self._index

    def _given(self) -> Wheel:
        host, row = self._row()
        return as_wheel(host.state.wheels.data["given"][row])

    def __getattr__(self, name: str) -> Any:
        if name not in rules_of(Wheel):
            raise AttributeError(f"a wheel has no field {name!r}{suggestion(name, dir(self))}")
        return getattr(self._given(), name)

    @uninterrupted
    def __setattr__(self, name: str, value: Any) -> None:
        if name not in rules_of(Wheel):
            known = hasattr(MountedWheel, name)
            raise AttributeError(f"a wheel's {name} cannot be assigned" if known else f"a wheel has no field {name!r}")
        try:
            changed = dataclasses.replace(self._given(), **{name: value})
        except InputError as error:
            raise error.inside("wheels", self._index, subject="Vehicle") from None
        host, row = self._row()
        host.state.wheels.data["given"][row] = as_given(changed)
        host.touch(self._vehicle._slot, REBUILD)

    def __dir__(self) -> list[str]:
        return [*rules_of(Wheel), *(name for name in vars(MountedWheel) if not name.startswith("_"))]

    def __eq__(self, other: object) -> bool:
        return self._given() == (other._given() if isinstance(other, MountedWheel) else other)

    __hash__ = None  # type: ignore[assignment]

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is the plain `Wheel`."""
        return self._given().__reduce__()

    def __repr__(self) -> str:
        return repr(self._given())


_set_vehicle, _set_index = (vars(MountedWheel)[name].__set__ for name in ("_vehicle", "_index"))


class MountedWheels(Sequence[MountedWheel]):
    """`vehicle.wheels`, once it is spawned."""

    __slots__ = ("_vehicle",)

    def __init__(self, vehicle: Component) -> None:
        self._vehicle = vehicle

    def __len__(self) -> int:
        vehicles = self._vehicle._live_host().state.vehicles
        return int(_RUN(vehicles.rows._items, vehicles.row_of(self._vehicle._slot) * _STRIDE + _RUN_AT)[1])

    @overload
    def __getitem__(self, index: int) -> MountedWheel: ...
    @overload
    def __getitem__(self, index: slice) -> list[MountedWheel]: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return list(self)[index]
        if not -(count := len(self)) <= index < count:
            raise IndexError(f"the vehicle has {count} wheels, so none has the index {index}")
        return MountedWheel(self._vehicle, operator.index(index) % count)

    def __iter__(self) -> Iterator[MountedWheel]:
        return (MountedWheel(self._vehicle, index) for index in range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    __hash__ = None  # type: ignore[assignment]

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (list(self),)

    def __repr__(self) -> str:
        return repr(tuple(self))


class _WheelList(ListOf):
    """It also takes the wheels of a vehicle that is spawned."""

    def __init__(self) -> None:
        super().__init__(ValueRule("a Wheel", Wheel), MOST_WHEELS, "wheels")

    def parse(self, value: Any) -> Any:
        if not isinstance(value, list | tuple | MountedWheels):
            raise BadTypeError(f"must be a list of wheels, not {show(value)}")
        return super().parse([wheel._given() if isinstance(wheel, MountedWheel) else wheel for wheel in value])


class WheelsField(Field[Any]):
    """Its column says where the wheels are."""

    in_row = False

    def __init__(self, doc: str) -> None:
        super().__init__(_WheelList(), None, doc, vetted=True)

    def place_in(self, host: Host) -> Place | None:
        return None

    def raw_in(self, host: Host) -> RawField | None:
        return None

    def encode(self, host: Host, plain: Any) -> Any:
        return plain

    def decode(self, host: Host, stored: Any) -> Any:
        first, count = stored.item()
        return tuple(map(as_wheel, host.state.wheels.data["given"][first : first + count]))

    def present(self, plain: Any) -> Any:
        return plain

    def read(self, handle: Component) -> Any:
        handle._live_host()
        return MountedWheels(handle)

    def write(self, handle: Component, stored: Any) -> None:
        host = handle._live_host()
        mount(host.state, [handle._slot], stored)
        host.touch(handle._slot, REBUILD)

    def to_json(self, plain: Any) -> Any:
        usual = {field.name: field.default for field in dataclasses.fields(Wheel)}
        return [
            {name: to_json(value) for name, value in vars(wheel).items() if value != usual[name]} for wheel in plain
        ]

    def for_hash(self, host: Host, column: NDArray[Any]) -> NDArray[Any]:
        """With how they and the engine are running."""
        vehicles, wheels = host.state.vehicles.rows.used, host.state.wheels.data[rows_in(column)]
        order = np.argsort(vehicles["wheels"]["first"], kind="stable")
        own = vehicles[order[np.searchsorted(vehicles["wheels"]["first"][order], column["first"])]]
        numbers = [column["count"], own["revs"], own["shifting"], own["eased"], wheels["speed"], wheels["angle"]]
        return np.concatenate([*numbers, *(wheels["given"][name].ravel() for name in rules_of(Wheel))])
