"""The motions of the stock movers of Quake and DOOM. They work in the map's units and axes, until `Moves` converts."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ecs_physics.dynamics.motions import MOTION
from ecs_physics.io.importers.building import Level
from ecs_physics.io.importers.idtech.games import QUAKE, QUAKE_2, QUAKE_3
from ecs_physics.io.importers.idtech.map_paths import corners_of_train, curve_of
from ecs_physics.io.importers.idtech.spawn_arguments import Arguments
from ecs_physics.io.importers.solids import SAME, Matrix, Points

_Z = SAME[2]
SHORTEST = 1e-3  # s
_SECRET_SPEED, _SECRET_PAUSE = 50.0, 1.0


@dataclass
class Body:
    """What a mover's rules may ask."""

    arguments: Arguments
    pivot: Points
    rotation: Matrix
    has_origin: bool  # or its pivot is just the middle of its brushes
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
    swing: Points = field(default_factory=lambda: np.zeros(3))
    """The same for its rotation, as a vector in degrees."""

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
    duration = max(arguments.number("time") or abs(distance) / _speed(arguments, speed), SHORTEST)
    rising, falling = (max(arguments.number(key, ramp), 0.0) for key in ("accel_time", "decel_time"))
    share = duration / max(rising + falling, duration)
    wait = arguments.number("wait", wait) if arguments.is_doom else arguments.number("wait") or wait
    return {
        "type": "binary",
        "duration": duration,
        "accel_time": rising * share,
        "decel_time": falling * share,
        "wait": None if wait < 0 or toggles(arguments) or needs_key(arguments) else wait,
        **({"loop": True, "autostart": True} if arguments.flag("continuous") else {}),
    }


def toggles(arguments: Arguments) -> bool:
    has_flag = arguments.classname in ("func_door", "func_door_rotating") and arguments.game != QUAKE_3
    return arguments.flag("toggle", 32 * has_flag)


def needs_key(arguments: Arguments) -> bool:
    """Quake's gold and silver."""
    return arguments.classname == "func_door" and arguments.game == QUAKE and arguments.has_bits(8 | 16)


def _lip(arguments: Arguments, default: float) -> float:
    """The first two games cannot tell 0 from unset."""
    lip = arguments.number("lip", default)
    return lip or default if arguments.game in (QUAKE, QUAKE_2) else lip


def _travel(body: Body, lip: float) -> Points:
    """On a slant, Quake lets the sizes along the axes cancel."""
    direction, size = body.arguments.direction(), body.high - body.low
    extent = abs(direction @ size) if body.arguments.game == QUAKE else abs(direction) @ size
    return np.asarray(direction * (extent - _lip(body.arguments, lip)))


def _on_blocked(arguments: Arguments) -> dict[str, Any]:
    """In Quake itself, a sliding door's flag 4 keeps it from joining its neighbours."""
    has_flag = arguments.game != QUAKE or arguments.classname == "func_door_rotating"
    stays = arguments.game in (QUAKE, QUAKE_2) and (arguments.number("wait") < 0 or needs_key(arguments))
    return {"on_blocked": "wait" if arguments.flag("crusher", 4 * has_flag) or stays else "reverse"}


def _sliding(arguments: Arguments, offset: Points, motion: dict[str, Any], options: dict[str, Any]) -> Moves:
    """One that starts open has its ends swapped."""
    if arguments.flag("start_open", 1):
        return Moves(motion | {"offset": -offset}, options, offset)
    return Moves(motion | {"offset": offset}, options)


def _door(body: Body) -> Moves:
    arguments, game, offset = body.arguments, body.arguments.game, _travel(body, 8)
    hurry = 2 if game == QUAKE_2 and body.level.map.mode in ("deathmatch", "team", "ctf") else 1
    motion = _binary(arguments, math.hypot(*offset) / hurry, game.door_speed, game.door_wait)
    return _sliding(arguments, offset, motion, _on_blocked(arguments))


def _water(body: Body) -> Moves | None:
    if body.arguments.is_doom or "targetname" not in body.arguments:
        return None
    offset = _travel(body, 0)
    return _sliding(body.arguments, offset, _binary(body.arguments, math.hypot(*offset), 25, -1), {})


def _axis(arguments: Arguments, reverse_bit: int, x_bit: int, y_bit: int, rotation: Matrix = SAME) -> Points:
    """The games add to Euler angles: roll is about its own X, pitch about a level axis, and yaw about the map's Z."""
    forward, left, _ = rotation.T
    if span := math.hypot(*forward[:2].round(9)):
        left = np.cross(_Z, forward) / span
    axis = forward if arguments.flag("x_axis", x_bit) else left if arguments.flag("y_axis", y_bit) else _Z
    return np.asarray(-axis if arguments.flag("reverse", reverse_bit) else axis)


def _hinged_door(body: Body) -> Moves:
    arguments, degrees = body.arguments, body.arguments.number("distance") or 90.0
    motion, turn = _binary(arguments, degrees, 100, 3), _axis(arguments, 2, 64, 128) * degrees
    if arguments.flag("start_open", 1):
        return Moves(motion | {"turn": -turn}, _on_blocked(arguments), swing=turn)
    return Moves(motion | {"turn": turn}, _on_blocked(arguments))


def _secret_door(body: Body) -> Moves:
    """It draws back by its thickness, pauses, and slides aside by its length."""
    arguments, size = body.arguments, body.high - body.low
    forward, left, up = arguments.angles().T
    back = -up if arguments.has_bits(4) else left if arguments.has_bits(2) else -left
    first = back * (arguments.number("t_width") or abs(back @ size))
    second = forward * (arguments.number("t_length") or abs(forward @ size))
    if not (first + second).any():
        return Moves({"type": "driven"})
    going, sliding = (max(math.hypot(*leg) / _SECRET_SPEED, SHORTEST) for leg in (first, second))
    wait, timing = arguments.number("wait") or 5.0, [going, _SECRET_PAUSE, sliding]
    stays = wait < 0 or (arguments.game != QUAKE_2 and arguments.has_bits(1))
    path = {"type": "path", "points": [np.zeros(3), first, first, first + second], "timing": timing}
    return Moves(path | {"duration": math.fsum(timing), "autostart": False, "wait": None if stays else wait})


def _button(body: Body) -> Moves:
    offset, wait = _travel(body, 4), body.arguments.game.button_wait
    return Moves(_binary(body.arguments, math.hypot(*offset), 40, wait) | {"offset": offset})


def is_held_up(arguments: Arguments) -> bool:
    """Whether it is a plat that stays at the top until it is triggered."""
    return arguments.classname == "func_plat" and "targetname" in arguments and arguments.game in (QUAKE, QUAKE_2)


def _plat(body: Body) -> Moves:
    """It is built at the top, and waits at the bottom."""
    arguments, game = body.arguments, body.arguments.game
    height = arguments.number("height") or body.high[2] - body.low[2] - _lip(arguments, 8)
    motion = _binary(arguments, height, game.plat_speed, game.plat_wait, 0.25 * arguments.is_doom)
    if game == QUAKE_2 and "time" not in arguments:  # its `accel` is the gain in speed in each frame of 0.1 s
        speed, cruise = _speed(arguments, game.plat_speed), motion["duration"]
        rising, falling = (0.1 * speed / (abs(arguments.number(key)) or 50.0) for key in ("accel", "decel"))
        share = min(math.sqrt(2 * cruise / (rising + falling)), 1.0)  # of that speed, which a short one never reaches
        duration = cruise / share + share * (rising + falling) / 2
        motion |= {"duration": duration, "accel_time": rising * share, "decel_time": falling * share}
    return Moves(
        motion | {"offset": _Z * height}, {"on_blocked": "reverse"}, -_Z * height * (not is_held_up(arguments))
    )


def _rotator(body: Body) -> Moves:
    arguments, game = body.arguments, body.arguments.game
    angular = _axis(arguments, 2 * (game != QUAKE_3), 4, 8, body.rotation) * (arguments.number("speed") or 100.0)
    is_switched = game == QUAKE_2 or ("targetname" in arguments if game == QUAKE else "start_on" in arguments)
    waits = is_switched and not arguments.flag("start_on", 1)
    return Moves({"type": "constant", "angular": angular}, {"direction": 0} if waits else {})


def _swing(arguments: Arguments, period: float) -> dict[str, Any]:
    """Its `phase` is a share of the period, but in DOOM a time."""
    delay = arguments.number("phase") / (period if arguments.is_doom else 1.0)
    return {"type": "oscillate", "period": period, "phase": -math.tau * delay}


def _bobber(body: Body) -> Moves:
    arguments = body.arguments
    seconds, height = _speed(arguments, 4), arguments.number("height", 32)
    period, reach = (2 * seconds, math.sqrt(0.5) * seconds * height) if arguments.is_doom else (seconds, height)
    return Moves(_swing(arguments, period) | {"offset": _axis(arguments, 0, 1, 2) * reach})


def _pendulum(body: Body) -> Moves:
    arguments, arm, speed = body.arguments, max(body.pivot[2] - body.low[2], 8.0), _speed(body.arguments, 30)
    frequency = abs(arguments.number("freq")) or math.sqrt(arguments.game.gravity / (3 * arm)) / math.tau
    swings, degrees = (2, math.sqrt(0.5) * speed / frequency) if arguments.is_doom else (1, speed)
    return Moves(_swing(arguments, swings / frequency) | {"turn": body.rotation[:, 0] * degrees})


def _train(body: Body) -> Moves:
    """The first two games put the low corner of its bounds on the path, and the later ones its origin."""
    arguments, (corners, loops) = body.arguments, corners_of_train(body.level, body.arguments, body.named)
    places = [corner.vector("origin") for corner in corners]
    by_origin = body.has_origin and arguments.game not in (QUAKE, QUAKE_2)
    shift = places[0] - (body.pivot if by_origin else body.low) if places else np.zeros(3)
    if not any((place != places[0]).any() for place in places):
        body.level.ignore("trains without a path", f"line {arguments.entity.line}")
        return Moves({"type": "driven"}, {}, shift)
    points, timing = [places[0]], []
    for index in range(1, len(corners) + loops):
        start, end = places[index - 1], places[index % len(corners)]
        stretches = [(end, math.dist(start, end) / _speed(corners[index - 1], _speed(arguments, 100)))]
        if arguments.game == QUAKE_3:  # it waits before it leaves a corner, and so at the very start too
            if (wait := corners[index - 1].number("wait")) > 0:
                stretches.insert(0, (start, wait))
        elif (wait := corners[index % len(corners)].number("wait")) > 0:
            stretches.append((end, wait))
        points += [point for point, _ in stretches]
        timing += [max(seconds, SHORTEST) for _, seconds in stretches]
    motion = {"type": "path", "points": points[: len(points) - loops], "timing": timing, "duration": math.fsum(timing)}
    starts = "targetname" not in arguments or arguments.game == QUAKE_3 or arguments.flag("start_on", 1)
    return Moves(motion | {"loop": loops, "autostart": starts}, {}, shift)


def _spline_mover(body: Body) -> Moves:
    """Like any of DOOM's movers on a curve, it has its origin on it and turns with it."""
    arguments = body.arguments
    if (points := curve_of(arguments)) is None:
        body.level.ignore("spline movers without a curve", f"line {arguments.entity.line}")
        return Moves({"type": "driven"})
    length = np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
    duration = max(
        arguments.number("time") or arguments.number("move_time") or length / _speed(arguments, 100), SHORTEST
    )
    starts = "start_on" not in arguments or arguments.flag("start_on")
    motion = {"type": "path", "points": points, "duration": float(duration), "steer": True, "autostart": starts}
    return Moves(motion, {}, points[0] - body.pivot)


def _scripted(body: Body) -> Moves:
    return Moves({"type": "driven"})


MOVERS: dict[str, Callable[[Body], Moves | None]] = {
    "func_door": _door,
    "func_door_rotating": _hinged_door,
    "func_door_secret": _secret_door,
    "func_water": _water,
    "func_button": _button,
    "func_plat": _plat,
    "func_rotating": _rotator,
    "func_bobbing": _bobber,
    "func_pendulum": _pendulum,
    "func_train": _train,
    "func_splinemover": _spline_mover,
    "func_mover": _scripted,
    "func_elevator": _scripted,
}
