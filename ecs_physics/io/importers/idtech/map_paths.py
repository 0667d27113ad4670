"""The tracks of movers: a train's corners, and DOOM's curves."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from ecs_physics.io.importers.building import Level
from ecs_physics.io.importers.idtech.games import QUAKE_2, QUAKE_3
from ecs_physics.io.importers.idtech.scanner import LARGEST, NUMBER
from ecs_physics.io.importers.idtech.spawn_arguments import Arguments
from ecs_physics.io.importers.solids import Points

_CATMULL_ROM = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2
_B_SPLINE = np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]]) / 6
_SAMPLES = 8  # for each stretch of a curve
_MOST_POINTS = 256


def corners_of_train(
    level: Level, train: Arguments, named: Mapping[str, Sequence[Arguments]]
) -> tuple[list[Arguments], bool]:
    """In order, and whether they lead back to the first. A corner may target other things besides the next."""
    corners: dict[Arguments, None] = {}
    at = train
    while targets := [each for name in at.targets() for each in named.get(name, ())]:
        following, *others = [each for each in targets if each.classname == "path_corner"] or targets[:1]
        if others or len(targets) > 1:
            level.ignore("all targets of a train's corner but the first", f"line {at.entity.line}")
        if following.game == QUAKE_2 and following.has_bits(1):
            level.ignore("teleports between a train's corners", f"line {following.entity.line}")
        if following in corners:
            if not (loops := following is next(iter(corners))):
                level.ignore("loops that leave out a train's first corner", f"line {at.entity.line}")
            return list(corners), loops
        corners[at := following] = None
        if at.number("wait") < 0 and len(corners) > 1 and at.game != QUAKE_3:
            if at.game == QUAKE_2 and at.targets():
                level.ignore("the way on from corners where a train stops", f"line {at.entity.line}")
            break
    return list(corners), False


def curve_of(arguments: Arguments) -> Points | None:
    """Points along it. DOOM gives its NURBS even knots and weights, and goes on straight beyond both ends."""
    if not (key := next((key for key in arguments.entity.keys if key.startswith("curve_") and key in arguments), "")):
        return None
    form = re.fullmatch(r"(\d{1,9})\s*\((.*)\)", arguments.text(key))
    words = form[2].split() if form else []
    are_numbers = all(NUMBER.fullmatch(word) and abs(float(word)) <= LARGEST for word in words)
    if not form or len(words) != 3 * int(form[1]) or not are_numbers:
        raise arguments.error(f"{key!r} must be a count and that many points, such as '2 ( 0 0 0 64 0 0 )'", key)
    if len(points := np.array(words, float).reshape(-1, 3)) > _MOST_POINTS:
        raise arguments.error(f"a curve may have at most {_MOST_POINTS} points", key)
    if not (points != points[:1]).any():
        return None
    padded = np.vstack([2 * points[0] - points[1], points, 2 * points[-1] - points[-2]])
    powers = (np.arange(_SAMPLES) / _SAMPLES)[:, None] ** np.arange(4)
    weights = powers @ (_CATMULL_ROM if key == "curve_catmullromspline" else _B_SPLINE)
    return np.vstack([*(weights @ padded[first : first + 4] for first in range(len(points) - 1)), points[-1]]).round(9)
