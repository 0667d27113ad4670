"""Takes the sag out of a contact that bears a standing load.

A soft row is a spring, which the impulse p compresses by d = K p / (h omega^2). So each manifold has a lift, by which
the sweeps take its separations to be less than they are. It follows d slowly, and the surfaces end where they touch.
To anything quicker, the contact is the same damped spring as without it.

That is integral control, and it feeds any swing that is slower than itself. Three things keep stacks calm. All points
share one lift, so it does nothing to the sway of a tower, which is very slow. It is slower under a greater load and in
a larger island, whose modes are slower too. And once the surfaces touch, it holds still while the load varies a little.
"""

import math

from ecs_physics.ecs.settings import SettingsRow
from ecs_physics.kernel.decorators import inlined
from ecs_physics.kernel.lanes import clamp, maximum, minimum, select
from ecs_physics.kernel.maths import length
from ecs_physics.systems.solver.impulses import softness
from ecs_physics.tuning import (
    EARTH_GRAVITY,
    FIRMNESS,
    LIFT_CROWD,
    LIFT_PLAY,
    LIFT_RATE_SHARE,
    LIFT_SHARE,
    LIFT_SLOP,
    LIFT_STACK,
)

_LEAST_DAMPING = 10.0  # a lower ratio undoes overlap sooner, but bears no quicker lift
_MOST = 2.0  # times the compression; so the lift goes when its load does


@inlined
def next_lift(
    settings: SettingsRow, lift: float, depth: float, speed: float, firm: bool, members: float
) -> tuple[float, float]:
    """The new lift, and the sag that is left.

    `depth` is the overlap that the sweeps saw and `speed` is K p, both as means that are weighted by impulse.
    `members` counts the bodies of the island.
    """
    substep, frequency = settings.dt / settings.substeps, settings.contact_frequency
    omega, gravity = 2.0 * math.pi * frequency, length(settings.gravity)
    rate = (
        LIFT_RATE_SHARE
        * softness(frequency, maximum(settings.contact_damping_ratio, _LEAST_DAMPING), substep).bias_rate
    )
    per_cube = 2.0 * select(gravity > 0.0, gravity, EARTH_GRAVITY) / (omega * omega)  # or else it comes from areas
    compression = speed * select(firm, 1.0 / (FIRMNESS * FIRMNESS), 1.0) * (1.0 / (substep * omega * omega))
    burden = maximum(compression, lift) * (1.0 / (LIFT_STACK * per_cube))
    burden = maximum(burden, members * (1.0 / LIFT_CROWD))
    bearing = minimum(compression, depth)
    wanted = clamp(lift, LIFT_SHARE * bearing - LIFT_SLOP, (1.0 + LIFT_PLAY) * bearing)
    share = minimum(rate * settings.dt, 0.5) / (1.0 + burden * burden)
    lift = clamp(lift + (wanted - lift) * share, 0.0, _MOST * compression)
    return lift, LIFT_SHARE * depth - LIFT_SLOP - lift
