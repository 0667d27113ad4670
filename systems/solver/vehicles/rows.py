"""The solver's working memory for wheels. Body A is the ground, and B the chassis."""

from typing import Annotated

from ecs_physics.components import vehicle  # noqa: F401 (it declares `state.vehicles`)
from ecs_physics.dynamics.contacts import Anchors
from ecs_physics.ecs.state import State
from ecs_physics.kernel.layouts import Role, Single, Wide
from ecs_physics.kernel.maths import Spatial, Vec3
from ecs_physics.kernel.tables import Row, Table
from ecs_physics.kernel.values import Value, value_type
from ecs_physics.systems.bearers import Bearer
from ecs_physics.systems.solver.rows import ConstraintBuffer


class Probe(Row):
    """A wheel's cast down its suspension, and the nearest ground so far."""

    top: Vec3  # m
    axle: Vec3  # to the right
    least: float  # m; the shortest length at which a part that was put off might be hit
    bar: float  # m; the length that such a part must beat
    length: float  # m
    ground: int  # slot, or 0
    part: int
    point: Vec3  # m
    normal: Vec3
    on_face: bool  # and not on an edge or a curve


@value_type
class Suspension(Value):
    length: float  # m; as the step began
    travel: float  # m
    secant: float  # of its angle to the normal; 0 in the air
    stiffness: float  # N/m; with its anti-roll bar's
    damping: float  # N s/m
    relief: float  # N; what the bar takes off, for the other wheel's compression
    weight: float  # N; its load at rest


@value_type
class Tyre(Value):
    friction: float
    side_grip: float
    creep: float  # m/s; the sliding speed at the peak of the forward curve
    side_creep: float
    belt: float  # m/s; the ground's speed forwards that its body does not account for, and a track's steering
    side_belt: float
    sweep: float  # m/s²; how that speed changes within the step, on a turntable
    side_sweep: float


@value_type
class Motor(Value):
    """The engine and the brakes together, at the tread."""

    goal: float  # m/s
    margin: float  # m/s; the goal is kept so near to the ground's speed
    low: float  # N s in a substep
    high: float
    inverse_mass: float  # 1/kg; of the rotor
    owns: float  # 1 if the rotor is its own, and 0 if it is another wheel's


@value_type
class Rotor(Value):
    """What spins. All the wheels of a tracked vehicle share one."""

    speed: float  # m/s
    impulse: float  # N s; the motor's, in the last substep


@value_type
class Outcome(Value):
    total: float  # N s; along the normal, over the step
    length: float  # m
    slip: float  # m/s
    side_slip: float


class WheelConstraint(Row):
    """One wheel on its way into a lane and back."""

    row_a: int  # negated if it must not be pushed
    row_b: int
    rotor_row: int
    normal: Single[Vec3]
    forward: Single[Vec3]
    arms: Single[Anchors]
    lift: Single[float]  # m; how far above the ground the forward force acts
    side_lift: Single[float]
    suspension: Single[Suspension]
    tyre: Single[Tyre]
    motor: Single[Motor]
    rotor: Single[Rotor]
    impulse: Single[Vec3]  # N s; along the normal, forwards and to the right
    outcome: Single[Outcome]
    road_speed: float  # m/s; of its hub over the ground, as the step began
    side_speed: float
    offset: float  # m/s; its tread's speed less its rotor's


@value_type
class Axis(Value):
    """One row: its Jacobian, and what a unit impulse does to each body."""

    direction: Vec3
    levers: Anchors
    on_a: Spatial
    on_b: Spatial
    inverse_mass: float  # K


class WideWheel(Row):
    wheel: Wide[int]
    row_a: Wide[int]
    row_b: Wide[int]
    rotor_row: Wide[int]
    impulse: Wide[Vec3]
    total: Wide[float]
    normal: Wide[Axis]
    forward: Wide[Axis]
    side: Wide[Axis]
    suspension: Wide[Suspension]
    tyre: Wide[Tyre]
    motor: Wide[Motor]


class VehicleSolver(Row):
    listed: Annotated[Table[int], Role.SCRATCH]  # the slots of the vehicles in hand
    probes: Annotated[Table[Probe], Role.SCRATCH]  # these two have a row for each of `state.wheels`
    constraints: Annotated[Table[WheelConstraint], Role.SCRATCH]
    buffer: ConstraintBuffer
    bearers: Annotated[Table[Bearer], Role.WORKING]  # the bodies that were last solved with more mass, under a wheel


State.declare(vehicle_solver=VehicleSolver)
