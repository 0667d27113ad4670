"""How each wheel is doing, and its pose: for handles, columns and compiled systems alike."""

from ecs_physics.components.transform import new_pose, new_triple
from ecs_physics.components.vehicle_rows import ground_under, steer_angle, wheel_pose
from ecs_physics.dynamics.wheels import WheelRow
from ecs_physics.ecs.state import State
from ecs_physics.ecs.value_rows import PoseRow, VectorRow
from ecs_physics.kernel.atomics import peek
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.direct import direct
from ecs_physics.kernel.lanes import select
from ecs_physics.kernel.maths import ZERO, Vec3
from ecs_physics.kernel.objects import Object, Python, as_real, new_real
from ecs_physics.kernel.runs import indices_of
from ecs_physics.kernel.tables import at

GROUND, LOAD, SLIP, SPIN, STEER, LENGTH, POINT, NORMAL = range(8)


@helper
def wheel_reading(state: State, wheel: WheelRow, code: int) -> Vec3:
    """A single number is its x, and an entity is its id."""
    ground = ground_under(state, wheel)
    if code >= POINT:
        return select(ground != 0, select(code == POINT, wheel.point, wheel.normal), ZERO)
    if code == GROUND:
        number = float(state.entities[ground].id)
    elif code <= SLIP:
        number = select(ground != 0, select(code == LOAD, wheel.load, wheel.slip), 0.0)
    elif code == STEER:
        number = steer_angle(wheel.steer)
    else:
        number = select(code == SPIN, wheel.speed / wheel.given.radius, wheel.length)
    return Vec3(number, 0.0, 0.0)


@direct
def read_wheel(python: Python, state: State, slot: int, index: int, code: int) -> Object:
    """It declines a wheel that the vehicle no longer has."""
    run = state.vehicles[slot].wheels
    if index >= run.count:
        return 0
    value = wheel_reading(state, state.wheels[run.first + index], code)
    return new_triple(python, value) if code >= POINT else new_real(python, value.x)


@direct
def read_wheels(python: Python, state: State, code: int, rows: int, count: int, results: int) -> Object:
    for index in range(count):
        at(results + 24 * index, VectorRow).value = wheel_reading(state, state.wheels[peek(rows + 8 * index)], code)
    return 0


@direct
def read_wheel_pose(python: Python, state: State, slot: int, index: int, alpha: Object) -> Object:
    run = state.vehicles[slot].wheels
    if index >= run.count:
        return 0
    return new_pose(python, wheel_pose(state, slot, state.wheels[run.first + index], as_real(python, alpha)))


@direct
def read_wheel_poses(python: Python, state: State, alpha: Object, slots: int, count: int, results: int) -> Object:
    """Of all the wheels of some vehicles."""
    for place in range(count):
        slot = peek(slots + 8 * place)
        for index in indices_of(state.vehicles[slot].wheels):
            at(results, PoseRow).value = wheel_pose(state, slot, state.wheels[index], as_real(python, alpha))
            results += 56
    return 0


KERNELS = (read_wheel, read_wheels, read_wheel_pose, read_wheel_poses)
