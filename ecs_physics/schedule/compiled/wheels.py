"""A vehicle's wheels as a compiled system sees them: only to be read."""

from typing import Any

from ecs_physics.components import wheel_readings
from ecs_physics.components.vehicle_rows import ground_under
from ecs_physics.ecs.surfaces import material_at
from ecs_physics.ecs.vectors import Vector, from_vec3
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.maths import Vec3
from ecs_physics.schedule.compiled.primitives import View, state_of, to_int, view
from ecs_physics.schedule.compiled.views import EntityView, MaterialView, entity_at, material_view


@helper
def _reading(wheel: View, code: int) -> Vec3:
    return wheel_readings.wheel_reading(state_of(wheel), state_of(wheel).wheels[wheel._row], code)


def _number(code: int) -> property:
    return property(lambda self: _reading(self, code).x)


def _vector(code: int) -> property:
    return property(lambda self: from_vec3(_reading(self, code)))


class WheelView(View):
    """Its `_row` is its number in `state.wheels`."""

    _label = "a wheel"
    load, slip, spin = _number(wheel_readings.LOAD), _number(wheel_readings.SLIP), _number(wheel_readings.SPIN)
    steer_angle, length = _number(wheel_readings.STEER), _number(wheel_readings.LENGTH)
    point, normal = _vector(wheel_readings.POINT), _vector(wheel_readings.NORMAL)

    @property
    def position(self) -> Vector:
        return from_vec3(state_of(self).wheels[self._row].given.position)

    @property
    def radius(self) -> float:
        return state_of(self).wheels[self._row].given.radius

    @property
    def grounded(self) -> bool:
        return ground_under(state_of(self), state_of(self).wheels[self._row]) != 0

    @property
    def ground(self) -> EntityView | None:
        slot = ground_under(state_of(self), state_of(self).wheels[self._row])
        return entity_at(self, slot) if slot else None

    @property
    def material(self) -> MaterialView | None:
        wheel = state_of(self).wheels[self._row]
        slot = ground_under(state_of(self), wheel)
        return material_view(self, material_at(state_of(self), slot, wheel.part) if slot else 0)


class WheelsView(View):
    """A cursor is a wheel's index plus one."""

    _label = "a list of wheels"

    def __len__(self) -> int:
        return state_of(self).vehicles[self._slot].wheels.count

    def __getitem__(self, index: Any) -> WheelView:
        run, place = state_of(self).vehicles[self._slot].wheels, to_int(index)
        if not -run.count <= place < run.count:
            raise IndexError("Vehicle.wheels: the index is out of range")
        return view(WheelView, self._call, self._slot, run.first + (place + run.count if place < 0 else place))

    def _first(self) -> int:
        return 1

    def _after(self, cursor: int) -> int:
        return cursor + 1 if cursor < state_of(self).vehicles[self._slot].wheels.count else 0

    def _item(self, cursor: int) -> WheelView:
        return view(WheelView, self._call, self._slot, state_of(self).vehicles[self._slot].wheels.first + cursor - 1)
