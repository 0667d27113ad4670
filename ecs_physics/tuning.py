"""The main tuning constants that are not settings. One that concerns a single algorithm may stand beside that.

Lengths are upper limits: for small bodies they shrink in step.
"""

from ecs_physics.kernel.decorators import formula
from ecs_physics.kernel.lanes import minimum

EARTH_GRAVITY = 9.81
"""In m/s². It sizes what must not depend on the world's gravity, or stands in where there is none."""

CONTACT_TOLERANCE = 0.02
"""Metres that a pair may move before its manifolds are found again; also how near it must be to have any."""
CONTACT_TOLERANCE_SHARE = 0.04
"""The same, as a share of the smaller body's radius."""
RELEASE_SHARE = 0.25
"""A touch ends when the separation exceeds this share of the pair's tolerance, so that a rattle is one event."""
FLAT_SHARE = 0.05
"""Depths that differ by less than this share of the tolerance count as equal."""
SPIN_MARGIN_SHARE = 0.5
"""Spin widens the search for contact points by at most this share of the smaller body's radius."""
ONE_WAY_COSINE = 0.5
"""A one-way collider is solid where its surface faces within 60° of its solid side."""
SWEEP_ROUNDS = 16
"""Advances that a fast pair may take towards its first touch."""

SEAM_SHARE = 0.1
"""Faces whose heights differ by less than this share of the tolerance are flush."""
FAST_SHARE = 0.5
"""A body that moves by more than this share of its inner radius in a step is checked for having tunnelled."""

BOUNDS_PADDING = 0.03
"""Metres of room in a moving body's clip bounds, so that jitter does not disturb the broad phase."""
BOUNDS_PADDING_SHARE = 0.125
BOUNDS_LOOKAHEAD = 2.0
"""Steps of travel that clip bounds cover beyond the coming one."""

STIFFNESS_SHARE = 0.125
"""The default contact frequency, as a share of the substep rate."""
STIFFEST_SHARE = 0.25
"""The highest contact frequency that stays stable, as a share of the substep rate."""
FIRMNESS = 2.0
"""A contact in which only one body gives way has so many times the frequency."""
LIFT_SHARE = 0.98
"""The share of its sag that a contact makes up for. With the rest it stays a hair deep."""
LIFT_SLOP = 1e-4
"""Metres of sag that it leaves as well, so that a lone body on the ground is left alone."""
LIFT_RATE_SHARE = 0.9
"""The rate at which it does so, as a share of that at which overlap is undone."""
LIFT_STACK = 16.0
"""Under so many cubes that rate is halved, and it falls with the square from there. Faster, a tall tower rings."""
LIFT_CROWD = 24.0
"""The same for an island of so many bodies. Faster, a wall sways."""
LIFT_PLAY = 0.05
"""By this share a load may wane before the contact gives any of that back."""
BALLAST_RATIO = 16.0
"""A squeezed body is solved with no more mass than the heaviest body of its island over this."""
BALLAST_LOAD = 80.0
"""Up to that, it is solved with a kilogram for so many newtons that squeeze it."""
BALLAST_TIME = 1.0
"""Seconds in which that mass follows a load that wanes."""
BALLAST_REBOUND_TIME = 0.05
"""The same for a load that is nearly gone."""
BALLAST_SLIP = 0.5
"""A body that slips faster than so many m/s at all its contacts has its own mass."""
JOINT_STIFFNESS_SHARE = 0.27
"""The frequency of a joint's locked coordinates and limits, as a share of the substep rate.

A little above 0.3, whatever the damping, the warm start feeds the modes that sweeps are slow to solve, and a net or a
hanging beam shakes itself apart.
"""
JOINT_DAMPING_RATIO = 2.0
STIFFEST_SPRING_SHARE = 0.14
"""The highest frequency of a joint's spring, as a share of the substep rate. From 0.16, a run of them blows up."""
LEVER_SHARE = 4e-4
"""A body with less inertia than this share of its mass at a joint's anchor would give is solved with that much more."""
HEAVY_SET = 60.0
"""Jointed bodies are solved exactly if they weigh more than so many of their lightest. A chain would stretch by 1%."""
HEAVY_LOAD = 20.0
"""The same if one of them, or a body that they touch, weighs more than so many."""
SHORT_CHAIN = 32
"""And so is anything that hangs from the world with up to so many bodies, as that costs little."""
MOST_LOOPS = 256
"""A net with more stays in lanes."""
FILL_BUDGET = 12
"""So does one whose factors take more products of blocks than this for each body. A tree takes one."""
MOST_GUESTS, FEW_GUESTS = 128, 16
"""How many bodies a linkage takes in because it touches them, and up to how many because those do."""
PRESSED = 6.0
"""A contact is pressed if it bears so many times the weight of its lighter body."""
EXACT_COMPLIANCE_SHARE = 0.1
"""How far an exact joint gives under its whole linkage, beside one in lanes under its own bodies."""
MOTOR_STIFFNESS = 300.0
"""A motor's impulse for each m/s that it is off, over its linkage's mass. Its weight makes that 0.1 mm/s."""
EFFORT_ACCELERATION = 100.0
"""In m/s². When motors push harder than this times a linkage's mass, its joints and contacts stiffen to match."""
SPAN_DAMPING, SPAN_SPIN = 0.04, 0.15
"""Seconds and rad/s. A bridge's link resists a spin w with this time * w * tension * length, up to about that spin."""
ARC_SHARE = 2e-4
"""A solve is done again if the anchors' arcs would open a joint by more than this share of the linkage's size."""
BOLD_ROUNDS, NEWTON_ROUNDS = 2, 40
"""Tries at finding which of a linkage's rows are at their bounds: those without a line search, and all."""
GRAB_ACCELERATION, GRAB_LINKAGE_ACCELERATION = 100.0, 30.0
"""A grab's usual force, in N for each kg of its body, or of all that is joined to that if it comes to more."""
GRAB_MOST = 300.0
"""The most that it uses for each kg of all that. Contacts are soft, so more would press a body into a wall."""
GRAB_DAMPING = 5.0
"""In 1/s: the least rate at which the spin of a grabbed body dies down."""
WIDEST_SWING = 2.8
"""Radians. A `six_dof` that swings both ways stops here, or at a wider limit, unless all its turns are free."""
SERVO_RATE = 30.0
"""Per second: the rate at which a position motor closes the last of its error."""
BLOW_SPEED = 0.5
"""A manifold gets more rounds in a sweep if one of its points had to change its speed by so many m/s."""
SHARED_SPEED = 0.01
"""Those rounds end once no point changes by so many."""
BLOW_ROUNDS = 16
BOUNCE_ROUNDS = 8
"""Sweeps over a manifold's points in a bounce, so that a box that lands flat leaves flat."""
PROPAGATION_RESTITUTION = 0.8
"""Contacts at least this lively pass a blow on. Duller ones would chatter without end."""
PROPAGATION_ROUNDS = 64

BLOCK_SHARE = 0.25
"""A team is blocked if it would squeeze a body by more than this share of the body's tolerance."""
PUSH_SLOP_SHARE = 0.05
"""The same once it is blocked; also the slack of each contact in a pushed row."""
PUSH_LIFT_SHARE = 0.15
"""How far above its floor a pushed body is tested."""
TEAR_SHARE = 0.25
"""A team is blocked by a joint to the world that is strained by this share of its body's tolerance."""
PUSH_ACROSS = 0.1
"""The cosine under which a contact lies across a push, and does not pass it on."""
LEAST_WEDGE = 0.342
"""The sine of 20 degrees. Two surfaces that face each other more nearly than this grip a body, however slippery."""
TURN_LEVERAGE = 6.0
"""A pinched body turns free only if its corners need go no more than so many times as far as it is pushed."""
PROBE_SHARE = 0.005
"""Of a character's size: how far it feels beyond an edge, and under its feet."""
RIDER_SHARE = 0.5
"""Where a character stands on a body, that is solved with at least this share of the character's mass."""
SAG_SHARE = 1.0 / 3.0
"""The share of its travel by which a wheel's usual spring gives under the vehicle's weight."""

SLEEP_RADIUS = 0.25
"""Bodies with a smaller radius than this, in metres, must be slower in proportion to sleep."""
ADRIFT_SHARE = 0.001
"""A body that touches nothing sleeps only under this share of the sleep speed."""
SETTLED_TIME = 0.05
"""A body sleeps only as near to its place of rest as the sleep speed takes it in so many seconds."""
SWING_TIME = 0.15
"""The same for the amplitude of a swing."""
LEAST_PULL = 0.004
"""Per second: an acceleration under this share of the sleep speed keeps nothing awake."""
CALM_SHARE = 0.3
"""A slow body must have been so near for this share of the sleep time."""
HEAP = 24
"""In an island of more bodies, one that has several contacts and no joint need only be slow."""
TREND_SHARE = 0.1
"""The time over which a slow body's velocity is smoothed, as a share of the sleep time."""
SLEEPING_SAG = 1e-4
"""Metres of sag that a contact may still have to make up for when it falls asleep."""
SLEEPING_SAG_SHARE = 0.02
"""And this share of what it has made up for."""
RISING_SHARE = 0.05
"""It need not if nothing in its island rises at this share of the sleep speed."""
LONGEST_RISE = 8.0
"""Seconds that an island at rest waits for that at most, as a load may never be steady."""
SPLIT_PERIOD = 8
"""Steps between attempts to split an island that is partly at rest."""

SOFT_STRAIN, SOFT_SKIN_STRAIN = 0.01, 0.03
"""A soft body takes enough substeps of its own to stretch by no more than this under its load, and under its gas."""
SOFT_BUDGET, MOST_SOFT_SUBSTEPS = 5e6, 64
"""But no more than so many for all its edges in a second, and so many in one of the world's."""
SOFT_MARGIN, SOFT_MARGIN_SHARE = 0.05, 0.5
"""Metres, and the same as a share of an edge: how near a particle's path must come to a shape to have a contact."""
SOFT_YANK_SHARE = 0.75
"""It may be pulled off that path by this share of the fastest travel nearby."""
SOFT_PUSH_SHARE = 0.25
"""Of the setting `max_push_speed`, for particles. They keep the speed at which their overlap is undone."""
SOFT_REST_SHARE = 0.2
"""A soft body rests while no particle strays farther than this share of the sleep speed takes it in the sleep time."""
SOFT_HYSTERESIS = 0.8
"""Held cloth throws a body back with this share less force, for each m/s and each 1/s of its damping."""
SKIN_DRAG_SHARE = 0.03
"""Cloth's drag along itself, over that across."""

BODIES_FOR_A_THREAD = 150
"""Awake bodies. With fewer, handing work over costs more than it saves."""
BODY_BLOCK = 128
PAIR_BLOCK = 256
VERDICT_BLOCK = 1024
JOB_BLOCK = 16
WIDE_BLOCK = 8
"""How many items a thread takes at a time: some microseconds of work."""


@formula
def tolerance_for(size: float) -> float:
    return minimum(CONTACT_TOLERANCE, CONTACT_TOLERANCE_SHARE * size)
