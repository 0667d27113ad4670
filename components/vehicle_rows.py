"""A vehicle's row, and what kernels ask of it and of its wheels."""

from typing import Annotated

from ecs_physics.components.transform import pose_of, pose_to_draw
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.wheels import WheelRow, travel_of
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import formula, helper
from ecs_physics.kernel.lanes import reciprocal, select
from ecs_physics.kernel.layouts import Long, Role
from ecs_physics.kernel.maths import (
    AABB,
    X_AXIS,
    Y_AXIS,
    Z_AXIS,
    ZERO,
    Mat3,
    Pose,
    Quat,
    Vec3,
    across,
    arc,
    attach,
    compose,
    cross,
    dot,
    from_large_rotation_vector,
    normalised,
    rotate,
    squared,
    to_rotation_vector,
    unit,
)
from ecs_physics.kernel.runs import Run, indices_of
from ecs_physics.kernel.tables import Row, Span, Table

VEHICLE = 1 << 10
MOST_GEARS = MOST_SAMPLES = 16


class FittedVehicle(Row):
    """What follows from its fields, its wheels and its mass."""

    axes: Mat3  # local: forward, up and right
    reach: AABB  # local; it holds the wheels wherever they may be
    gravity: float  # m/s²; that it was fitted for
    gear_count: int
    sample_count: int
    speed: float  # m/s; at `max_rpm`, in a gear of ratio 1
    pull: float  # N; at the peak of the torque curve, in that gear
    crawl: float  # m/s; under this, slip is measured against this
    shift_time: float  # s
    pivot: float  # m; how far the line that it turns about is ahead of the centre of mass
    middle: float  # m; and the middle of its wheels
    half_base: float  # m; the lever of its weight against pitching over
    half_track: float  # m; and against rolling over; 0 if the wheels are in one line
    balances: bool
    reversing: bool  # the way that its tyres are fitted for


class VehicleRow(Row):
    throttle: float
    brake: float
    handbrake: float
    steering: float
    gear: int
    wheels: Run  # in `state.wheels`
    forward: Vec3
    up: Vec3
    torque: float  # N m; NaN unless it was given, as are others
    min_rpm: float
    max_rpm: float
    top_speed: float  # m/s
    final_drive: float
    reverse_ratio: float
    shift_time: float  # s
    limited_slip: float
    anti_roll: float
    levelling: float  # 1/s
    turn_rate: float  # rad/s
    max_lean: float  # rad
    balance: float  # 1 or 0
    automatic: bool
    anti_lock: bool
    traction_control: bool
    anti_tip: bool
    tracks: bool
    stability_control: bool

    fitted: FittedVehicle
    revs: float  # the engine's speed over `max_rpm`
    engaged: int  # the gear of the last step
    shifting: float  # s; until the clutch closes
    eased: float  # `steering`, as far as tracks or a rider have followed it
    road_speed: float  # m/s; over its ground, as the last step began
    track_speed: float  # m/s; the mean of both
    has_left: bool  # in this step, a wheel has left a dynamic body
    grounded: bool  # whether any wheel bore a load in the last step
    placed: bool  # its wheels have looked for their ground
    running: bool  # and have taken up its speed
    stepped_in: Long  # the last step that moved its wheels

    gears: Annotated[Span[float], MOST_GEARS]  # NaN after the last
    torque_curve: Annotated[Span[float], MOST_SAMPLES]


State.declare(wheels=Annotated[Table[WheelRow], Role.LASTING])  # row 0 stands for none


@formula
def vehicle_axes(forward: Vec3, up: Vec3) -> Mat3:
    level = unit(across(forward, up), X_AXIS)
    return Mat3(level, up, cross(level, up))


@helper
def trails(vehicle: VehicleRow, wheel: WheelRow) -> bool:
    """Whether it comes after the centre of mass, the way that the vehicle is going."""
    return (wheel.fitted.ahead < 0.0) != vehicle.fitted.reversing


@helper
def carries(state: State, ground: int, slot: int) -> bool:
    """Whether a vehicle's ground is a deck, and not some litter under one wheel."""
    body = state.bodies[ground]
    return body.motion != DYNAMIC or squared(state.bodies[slot].centre - body.centre) < body.size * body.size


@helper
def rpm_of(vehicle: VehicleRow) -> float:
    rpm = vehicle.revs * vehicle.max_rpm
    return select(rpm > vehicle.min_rpm, rpm, vehicle.min_rpm)


@helper
def ground_under(state: State, wheel: WheelRow) -> int:
    """The slot of what a wheel touches: 0 in the air, and once that is despawned."""
    ground = state.entities[wheel.ground]
    touches = wheel.load > 0.0 or wheel.length < travel_of(wheel)
    return select(touches and ground.id == wheel.ground_id and not ground.despawned, wheel.ground, 0)


@helper
def speed_of(state: State, slot: int) -> float:
    vehicle, carried, touching = state.vehicles[slot], ZERO, 0.0
    for index in indices_of(vehicle.wheels):
        ground = ground_under(state, state.wheels[index])
        if ground and carries(state, ground, slot):
            velocity, arm = state.velocities[ground], state.wheels[index].point - state.bodies[ground].centre
            belt = rotate(state.transforms[ground].rotation, state.colliders[ground].surface_velocity)
            carried, touching = carried + velocity.linear + cross(velocity.angular, arm) + belt, touching + 1.0
    forward = rotate(state.transforms[slot].rotation, vehicle_axes(vehicle.forward, vehicle.up).x)
    return dot(state.velocities[slot].linear - carried * reciprocal(touching), forward)


@helper
def is_grounded(state: State, slot: int) -> bool:
    found = False
    for index in indices_of(state.vehicles[slot].wheels):
        found |= ground_under(state, state.wheels[index]) != 0
    return found


@helper
def room_to_stop(state: State, slot: int, wheel: WheelRow) -> float:
    """How far the ground under a wheel can come, along its normal, before the bump stop is met."""
    return wheel.length * dot(wheel.normal, rotate(state.transforms[slot].rotation, state.vehicles[slot].fitted.axes.y))


@formula
def steer_angle(tangent: float) -> float:
    return to_rotation_vector(arc(X_AXIS, unit(Vec3(1.0, tangent, 0.0), X_AXIS))).z


@formula
def _rotation_of(m: Mat3) -> Quat:
    """Each candidate is the quaternion times one of its own parts, so the longest is the most exact (Shepperd)."""
    skew = Vec3(m.y.z - m.z.y, m.z.x - m.x.z, m.x.y - m.y.x)
    trace = m.x.x + m.y.y + m.z.z
    best = Quat(skew, 1.0 + trace)
    for axis, column, row in (
        (X_AXIS, m.x, Vec3(m.x.x, m.y.x, m.z.x)),
        (Y_AXIS, m.y, Vec3(m.x.y, m.y.y, m.z.y)),
        (Z_AXIS, m.z, Vec3(m.x.z, m.y.z, m.z.z)),
    ):
        other = Quat(column + row + axis * (1.0 - trace), dot(skew, axis))
        longer = squared(other.vector) + other.w * other.w > squared(best.vector) + best.w * best.w
        best = select(longer, other, best)
    return normalised(best)


@helper
def wheel_pose(state: State, slot: int, wheel: WheelRow, alpha: float) -> Pose:
    """In the world, at `alpha` between the last two steps. Its Y axis is the axle, and points to the left."""
    vehicle = state.vehicles[slot]
    axes = vehicle_axes(vehicle.forward, vehicle.up)
    back = select(vehicle.stepped_in == state.clock.step_count, 1.0 - alpha, 0.0)
    heading = unit(axes.x + axes.z * wheel.steer, axes.x)
    steered = _rotation_of(Mat3(heading, cross(axes.y, heading), axes.y))
    angle = wheel.angle - back * state.settings.dt * wheel.speed / wheel.given.radius
    length = wheel.length + (wheel.last_length - wheel.length) * back
    rolled = compose(steered, from_large_rotation_vector(Y_AXIS * angle))
    chassis = select(alpha < 1.0, pose_to_draw(state, slot, alpha), pose_of(state.transforms[slot]))
    return attach(chassis, Pose(wheel.given.position - axes.y * length, rolled))
