"""A glTF drive, whose force is stiffness * (position target - position) + damping * (velocity target - velocity).

With a stiffness that is a damped spring, whose rest is shifted by damping * velocity target / stiffness.
Without, it is a damper and the steady force damping * velocity target, which a motor gives that never gets up to speed.
Only a motor has a cap, so a drive that spends its time at the cap becomes one, as does one too stiff for a spring.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ecs_physics.dynamics.joint_parts import FORCE, SIGNED
from ecs_physics.ecs.settings import SETTINGS
from ecs_physics.io.importers.gltf.objects import BOUND, NUMBER, SIZE, Item
from ecs_physics.tuning import SERVO_RATE, STIFFEST_SPRING_SHARE
from ecs_physics.validation import checks

FASTEST = math.tau * STIFFEST_SPRING_SHARE * SETTINGS["substeps"].default / SETTINGS["dt"].default
"""rad/s; the stiffest spring with the default settings."""
_RIGID = 1e4  # 1/s; a damper this strong lets its body's weight creep by 1 mm/s
_NEAR = 0.1  # m or rad, or that share of a speed; a drive that is at its cap any farther off is as good as a motor
_MODE = checks.Choice("force", "acceleration")


class Mobility(NamedTuple):
    """Inverse masses along one axis."""

    pair: float
    heavier: float  # of the heavier dynamic body alone


class Law(NamedTuple):
    """force = pull - stiffness * position - damping * velocity, within ±cap. Several on one axis add up."""

    pull: float = 0.0
    stiffness: float = 0.0
    damping: float = 0.0
    cap: float = 0.0

    def plus(self, other: "Law") -> "Law":
        return Law(*(own + more for own, more in zip(self, other, strict=True)))


def law_of(drive: Item, is_angular: bool, scale: float, mobility: Mobility) -> Law:
    """In the world's units: `scale` stretches lengths, and so moments of inertia twice."""
    unit, weight = (1.0, scale * scale) if is_angular else (scale, 1.0)
    if (cap := drive.get("maxForce", BOUND, math.inf)) < 0:
        raise drive.error(f"cannot be negative, but is {cap:g}", "maxForce")
    gain = 1 / mobility.pair if drive.get("mode", _MODE, "force") == "acceleration" else weight
    stiffness, damping = (drive.get(key, SIZE, 0.0) * gain * (cap > 0) for key in ("stiffness", "damping"))
    position, speed = (drive.get(key, NUMBER, 0.0) * unit for key in ("positionTarget", "velocityTarget"))
    return Law(stiffness * position + damping * speed, stiffness, damping, cap * weight * unit)


def drive_fields(law: Law, mobility: Mobility, position: float, ignore: Callable[[str], None]) -> dict[str, Any]:
    """Those of a hinge or a slider, which starts at `position`."""
    if law.stiffness:
        return _to_position(law, mobility.pair, position, ignore)
    return _to_speed(law, mobility, ignore) if law.damping else {}


def _motor(law: Law, **aim: float) -> dict[str, Any]:
    return {"motor": aim | ({"max_force": law.cap} if law.cap < FORCE.high else {})}


def _to_position(law: Law, mobility: float, position: float, ignore: Callable[[str], None]) -> dict[str, Any]:
    rest, rate, lag = law.pull / law.stiffness, math.sqrt(law.stiffness * mobility), law.damping / law.stiffness
    reach = law.cap / law.stiffness  # how far off it meets its cap
    if reach <= max(_NEAR, abs(rest - position)) or (rate > FASTEST and lag * SERVO_RATE <= 1):
        if reach < FORCE.high / law.stiffness and (reach > _NEAR or lag * SERVO_RATE > 1):
            ignore("the stiffness and damping of drives that run into their maxForce")
        return _motor(law, target=rest)
    if law.cap < FORCE.high:
        ignore("the maxForce of drives that start within it")
    if rate > FASTEST:
        ignore(f"the stiffness of drives beyond {FASTEST / math.tau:.1f} Hz")
    return {"spring": spring_of(min(rate, FASTEST), lag, rest)}


def spring_of(rate: float, lag: float, rest: float) -> dict[str, float]:
    """`rate` is in rad/s, and `lag` is damping over stiffness."""
    ratio = min(lag * rate / 2, checks.AMOUNT.high)
    return {"frequency": max(rate / math.tau, 1e-6), "damping_ratio": ratio, "rest": rest}


def _to_speed(law: Law, mobility: Mobility, ignore: Callable[[str], None]) -> dict[str, Any]:
    speed, reach = law.pull / law.damping, law.cap / law.damping
    near = _NEAR * (abs(speed) or 1.0)
    if reach <= max(near, abs(speed)) or law.damping * mobility.heavier >= _RIGID:
        if near < reach <= abs(speed):
            ignore("the stiffness and damping of drives that run into their maxForce")
        return _motor(law, speed=speed)
    if law.cap < FORCE.high:
        ignore("the maxForce of drives that start within it")
    push = {"motor": {"speed": math.copysign(SIGNED.high, speed), "max_force": abs(law.pull)}} if speed else {}
    return push | {"damping": law.damping}


def without_damping(fields: dict[str, Any], mobility: Mobility) -> dict[str, Any]:
    """For a joint that has no such field: a spring that is too slack to notice damps as well."""
    if "damping" not in fields:
        return fields
    drag = fields["damping"] * mobility.pair
    rate = max(drag / checks.AMOUNT.high, 1e-4)
    spring = {"frequency": rate / math.tau, "damping_ratio": drag / (2 * rate)}
    return {key: value for key, value in fields.items() if key != "damping"} | {"spring": spring}
