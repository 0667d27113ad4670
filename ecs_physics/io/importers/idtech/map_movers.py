"""The motions of the stock movers of Quake and DOOM. They work in the map's units and axes, until `Moves` converts."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ecs_physics.dynamics.motions import MOTION
from ecs_physics.io.importers.building import Level
from ecs_physics.io.importers.idtech.spawn_arguments import Arguments
from ecs_physics.io.importers.solids import SAME, Matrix, Points

_X, _Y, _Z = SAME
_SHORTEST = 1e-3  # s
_DOOM_GRAVITY, _QUAKE_GRAVITY = 1066.0, 800.0  # units/s²


@dataclass
class Body:
    """What a mover's rules may ask."""

    arguments: Arguments
    pivot: Points
    low: Points
    high: Points
    named: Mapping[str, list[Arguments]]
    level: Level


@dataclass
class Moves:
    motion: dict[str, Any]
    options: dict[str, Any] = field(default_factory=dict)
    shift: Points = field(default_factory=lambda: np.zeros(3))
    """From where it was built to where it starts."""

    def component(self, turn: Matrix, scale: float) -> dict[str, Any]:
        """`turn` leads from the map's axes to those of the mover's parent."""
        factors = {"offset": scale, "points": scale, "turn": math.pi / 180, "angular": math.pi / 180}
        motion = {
            key: (np.asarray(value) @ turn.T * factors[key] + 0.0).tolist() if key in factors else value
            for key, value in self.motion.items()
        }
        MOTION.check(motion, "motion")
        return {"motion": motion, **self.options}


def _speed(arguments: Arguments, default: float) -> float:
    return abs(arguments.number("speed")) or default


def _binary(arguments: Arguments, distance: float, speed: float, wait: float, ramp: float = 0.0) -> dict[str, Any]:
    duration = max(arguments.number("time") or abs(distance) / _speed(arguments, speed), _SHORTEST)
    rising, falling = (max(arguments.number(key, ramp), 0.0) for key in ("accel_time", "decel_time"))
    share = duration / max(rising + falling, duration)
    wait = arguments.number("wait", wait) if arguments.is_doom else arguments.number("wait") or wait
    return {
        "type": "binary",
        "duration": duration,
        "accel_time": rising * share,
        "decel_time": falling * share,
        "wait": None if wait < 0 or arguments.flag("toggle", 32) else wait,
        **({"loop": True, "autostart": True} if arguments.flag("continuous") else {}),
    }


def _travel(body: Body, lip: float) -> Points:
    direction = body.arguments.direction()
    return np.asarray(direction * (abs(direction) @ (body.high - body.low) - body.arguments.number("lip", lip)))


def _on_blocked(arguments: Arguments) -> dict[str, Any]:
    presses_on = arguments.flag("crusher") or (not arguments.is_doom and arguments.number("wait") < 0)
    return {"on_blocked": "wait" if presses_on else "reverse"}


def _door(body: Body) -> Moves:
    arguments, offset = body.arguments, _travel(body, 8)
    motion = _binary(arguments, math.hypot(*offset), 400 if arguments.is_doom else 100, 3)
    if arguments.flag("start_open", 1):
        return Moves(motion | {"offset": -offset}, _on_blocked(arguments), offset)
    return Moves(motion | {"offset": offset}, _on_blocked(arguments))


def _axis(arguments: Arguments, reverse_bit: int, x_bit: int, y_bit: int) -> Points:
    axis = _X if arguments.flag("x_axis", x_bit) else _Y if arguments.flag("y_axis", y_bit) else _Z
    return np.asarray(-axis if arguments.flag("reverse", reverse_bit) else axis)


def _hinged_door(body: Body) -> Moves:
    arguments, degrees = body.arguments, body.arguments.number("distance") or 90.0
    motion = _binary(arguments, degrees, 100, 3) | {"turn": _axis(arguments, 2, 64, 128) * degrees}
    return Moves(motion, _on_blocked(arguments))


def _button(body: Body) -> Moves:
    offset = _travel(body, 4)
    return Moves(_binary(body.arguments, math.hypot(*offset), 40, 1) | {"offset": offset})


def _plat(body: Body) -> Moves:
    """It is built at the top, and waits at the bottom."""
    arguments = body.arguments
    height = arguments.number("height") or body.high[2] - body.low[2] - arguments.number("lip", 8)
    motion = _binary(arguments, height, *((100, 1, 0.25) if arguments.is_doom else (150, 3)))
    return Moves(motion | {"offset": _Z * height}, {"on_blocked": "reverse"}, -_Z * height)


def _rotator(body: Body) -> Moves:
    arguments = body.arguments
    angular = _axis(arguments, 2, 4, 8) * (arguments.number("speed") or 100.0)
    waits = "targetname" in arguments and not arguments.flag("start_on", 1)
    if arguments.is_doom:
        waits = "start_on" in arguments and not arguments.flag("start_on")
    return Moves({"type": "constant", "angular": angular}, {"direction": 0} if waits else {})


def _swing(arguments: Arguments, period: float) -> dict[str, Any]:
    return {"type": "oscillate", "period": period, "phase": -math.tau * arguments.number("phase")}


def _bobber(body: Body) -> Moves:
    arguments = body.arguments
    seconds, height = _speed(arguments, 4), arguments.number("height", 32)
    period, reach = (2 * seconds, math.sqrt(0.5) * seconds * height) if arguments.is_doom else (seconds, height)
    return Moves(_swing(arguments, period) | {"offset": _axis(arguments, 0, 1, 2) * reach})


def _pendulum(body: Body) -> Moves:
    arguments, arm = body.arguments, max(body.pivot[2] - body.low[2], 8.0)
    gravity, speed = _DOOM_GRAVITY if arguments.is_doom else _QUAKE_GRAVITY, _speed(arguments, 30)
    frequency = abs(arguments.number("freq")) or math.sqrt(gravity / (3 * arm)) / math.tau
    swings, degrees = (2, math.sqrt(0.5) * speed / frequency) if arguments.is_doom else (1, speed)
    return Moves(_swing(arguments, swings / frequency) | {"turn": arguments.orientation(True)[:, 0] * degrees})


def _corners(body: Body) -> tuple[list[Arguments], bool]:
    """A train's corners in order, and whether they lead back to the first."""
    corners: dict[Arguments, None] = {}
    at = body.arguments
    while following := next((each for name in at.targets() for each in body.named.get(name, ())), None):
        if following in corners:
            if not (loops := following is next(iter(corners))):
                body.level.ignore("loops that leave out a train's first corner", f"line {at.entity.line}")
            return list(corners), loops
        corners[at := following] = None
        if at.number("wait") < 0 and len(corners) > 1:
            break
    return list(corners), False


def _train(body: Body) -> Moves:
    """Quake puts the low corner of its bounds on the path, unless it has an origin."""
    arguments, (corners, loops) = body.arguments, _corners(body)
    places = [corner.vector("origin") for corner in corners]
    has_origin = "origin" in arguments or (body.pivot != (body.low + body.high) / 2).any()
    shift = places[0] - (body.pivot if has_origin else body.low) if places else np.zeros(3)
    if not any((place != places[0]).any() for place in places):
        body.level.ignore("trains without a path", f"line {arguments.entity.line}")
        return Moves({"type": "driven"}, {}, shift)
    points, timing = [places[0]], []
    for index in range(1, len(corners) + loops):
        start = places[index - 1]
        end = places[index % len(corners)]
        corner = corners[index % len(corners)]
        points.append(end)
        timing.append(max(math.dist(start, end) / _speed(corners[index - 1], _speed(arguments, 100)), _SHORTEST))
        if corner.number("wait") > 0:
            points.append(end)
            timing.append(max(corner.number("wait"), _SHORTEST))
    motion = {"type": "path", "points": points[: len(points) - loops], "timing": timing, "duration": math.fsum(timing)}
    starts = "targetname" not in arguments or arguments.flag("start_on", 1)
    return Moves(motion | {"loop": loops, "autostart": starts}, {}, shift)


def _scripted(body: Body) -> Moves:
    return Moves({"type": "driven"})


MOVERS: dict[str, Callable[[Body], Moves]] = {
    "func_door": _door,
    "func_door_rotating": _hinged_door,
    "func_button": _button,
    "func_plat": _plat,
    "func_rotating": _rotator,
    "func_bobbing": _bobber,
    "func_pendulum": _pendulum,
    "func_train": _train,
    "func_mover": _scripted,
    "func_elevator": _scripted,
}
