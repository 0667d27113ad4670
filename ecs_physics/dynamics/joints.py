"""A joint's rows, and its six coordinates: travel along its three axes, then twist about X and swing about Y and Z."""

import math
from typing import Annotated

from ecs_physics.dynamics.body import Scales
from ecs_physics.dynamics.contacts import Anchors
from ecs_physics.dynamics.joint_parts import Drive
from ecs_physics.kernel.decorators import formula
from ecs_physics.kernel.lanes import maximum, select, signed, sqrt
from ecs_physics.kernel.layouts import Single
from ecs_physics.kernel.maths import (
    IDENTITY,
    X_AXIS,
    Mat3,
    Quat,
    Spatial,
    Vec3,
    axes_of,
    compose,
    conjugate,
    dot,
    rotate,
    to_rotation_vector,
)
from ecs_physics.kernel.tables import Row, Span
from ecs_physics.kernel.values import Value, value_type

TYPES: tuple[str, ...] = ("ball", "hinge", "slider", "fixed", "distance", "cone_twist", "six_dof")
TYPES += ("gear", "rack", "coupler", "pulley", "grab")
BALL, HINGE, SLIDER, FIXED, DISTANCE, CONE_TWIST, SIX_DOF, GEAR, RACK, COUPLER, PULLEY, GRAB = range(12)
MOST_DOFS = 6


@value_type
class Winding(Value):
    angle: float  # rad; within half a turn of 0
    turns: float


@value_type
class AccumulatedImpulse(Value):
    """What the rows of a degree of freedom have each given in a substep, in N s or N m s."""

    spring: float
    motor: float
    friction: float
    low: float
    high: float


class DofRow(Row):
    """A coordinate that is not locked, and has a limit, a motor, a spring or friction."""

    pick: Single[Spatial]  # 1 for that coordinate; all 0 for the whole swing of a cone
    drive: Single[Drive]  # with numbers in place of NaN
    damping: Single[float]  # N s/m or N m s/rad
    accumulated: Single[AccumulatedImpulse]


class JointConstraint(Row):
    """A joint as the solver sees it. It fills three cache lines, and is all that a plain ball joint needs."""

    count: int  # of its degrees of freedom that have rows
    size: int  # 1 for a plain ball joint, and else 2 more than `count`
    turns: int  # 1 unless it is a plain ball joint
    colour: int
    row_a: int  # as in a manifold
    row_b: int
    restless: bool  # a motor turns it for ever
    under_way: Single[float]  # 1 if a servo was on its way in the last step
    arms: Single[Anchors]  # as the step began
    offset: Single[Vec3]  # m; from the base's anchor to the tip's
    strength: Single[Scales]  # N and N m; at which it breaks
    impulse: Single[Spatial]  # on the locked coordinates, in the last substep
    reaction: Single[Spatial]  # N and N m; on the tip at its anchor, over the last step
    strain: Single[float]  # m or rad; how far it is from what it allows
    anchors: Anchors  # m; in the base's and the tip's own space
    winding: Single[Winding]
    length: Single[float]  # m; negative unless it is a distance joint
    slip: Single[float]  # m or rad; how far a gear is out of step


class JointAxes(Row):
    """The rest of a link."""

    rotation_a: Single[Quat]
    rotation_b: Single[Quat]
    locked: Single[Spatial]  # 1 for each locked coordinate
    dofs: Annotated[Span[DofRow], MOST_DOFS]


@formula
def is_transmission(kind: int) -> bool:
    """A gear, a rack, a coupler or a pulley. It locks no coordinate, but ties one body's movement to the other's."""
    return (kind >= GEAR) & (kind <= PULLEY)


@formula
def wound(before: Winding, angle: float) -> Winding:
    change = angle - before.angle
    return Winding(angle, before.turns + select(change < -math.pi, 1.0, select(change > math.pi, -1.0, 0.0)))


@formula
def whole_angle(winding: Winding) -> float:
    return winding.angle + winding.turns * math.tau


@formula
def twist_and_swing(base: Quat, tip: Quat) -> tuple[Vec3, Mat3]:
    """The three angles, and the world axis of the spin that changes each."""
    turn = compose(conjugate(base), tip)
    turn = signed(turn, turn.w)
    size = sqrt(turn.vector.x * turn.vector.x + turn.w * turn.w)
    twist = select(size > 1e-4, Quat(X_AXIS * turn.vector.x, turn.w) / maximum(size, 1e-4), IDENTITY)
    swing = compose(turn, conjugate(twist))
    angles = to_rotation_vector(swing)
    swung = axes_of(compose(base, swing))
    first = rotate(base, X_AXIS)
    between = (first + swung.x) / maximum(1.0 + dot(first, swung.x), 0.01)
    # The swings map the tip's axis as an azimuthal chart does, which stretches circles about the pole by angle / sine.
    y, z = swing.vector.y, swing.vector.z
    sine = maximum(y * y + z * z, 1e-8)  # of half the angle, squared
    stretch = maximum((angles.y * y + angles.z * z) / (2.0 * sine * maximum(swing.w, 0.01)), 1.0)
    circling = (swung.z * y - swung.y * z) * ((stretch - 1.0) / sine)
    axes = Mat3(between, swung.y - circling * z, swung.z + circling * y)
    return Vec3(to_rotation_vector(twist).x, angles.y, angles.z), axes
