"""A map entity's keys as numbers, vectors and a pose, in the map's units and axes. Z is up."""

import numpy as np

from ecs_physics.io.importers.faults import at_line
from ecs_physics.io.importers.idtech.games import DOOM_3, Game
from ecs_physics.io.importers.idtech.map_file import MapEntity
from ecs_physics.io.importers.idtech.scanner import LARGEST, NUMBER
from ecs_physics.io.importers.solids import SAME, Matrix, Points
from ecs_physics.validation.checks import BadValueError, show


def turned(pitch: float, yaw: float, roll: float) -> Matrix:
    """In degrees. A positive pitch looks down."""
    from scipy.spatial.transform import Rotation

    return np.asarray(Rotation.from_euler("xyz", (roll, pitch, yaw), degrees=True).as_matrix().round(15))


class Arguments:
    def __init__(self, entity: MapEntity, game: Game) -> None:
        self.entity, self.game, self.is_doom = entity, game, game == DOOM_3
        self.classname = self.text("classname").lower()
        self.is_world = self.classname.startswith(("worldspawn", "func_group", "func_detail"))
        self.given_name = self.text("name") or self.text("targetname")

    def __contains__(self, key: str) -> bool:
        return bool(self.text(key))

    def text(self, key: str) -> str:
        return self.entity.keys[key][1].strip() if key in self.entity.keys else ""

    def data(self) -> dict[str, str]:
        return {key: value for key, value, _ in self.entity.keys.values()}

    def error(self, cause: str, key: str = "") -> BadValueError:
        """It has the key's line, or else the entity's."""
        line = self.entity.keys[key][2] if key in self.entity.keys else self.entity.line
        name = f" {self.given_name[:100]!r}" if self.given_name else ""
        return at_line(line, f"{self.classname[:100] or 'entity'}{name}: {cause}")

    def vector(self, key: str, count: int = 3) -> Points:
        """Numbers that are missing read as 0."""
        words = self.text(key).split()
        if len(words) > count or not all(NUMBER.fullmatch(word) and abs(float(word)) <= LARGEST for word in words):
            wanted = "a number" if count == 1 else f"{count} numbers"
            raise self.error(f"{key!r} must be {wanted} such as -1.5, not {show(self.text(key))}", key)
        return np.array([*map(float, words), *[0.0] * (count - len(words))])

    def number(self, key: str, default: float = 0.0) -> float:
        return float(self.vector(key, 1)[0]) if key in self else default

    def flag(self, key: str, quake_bit: int = 0) -> bool:
        """DOOM has a key for what Quake keeps in `spawnflags`."""
        if self.text(key).lower() in ("true", "false"):
            return self.text(key).lower() == "true"
        return bool(self.number(key)) or self.has_bits(quake_bit)

    def has_bits(self, bits: int) -> bool:
        """Whether any of them is in Quake's `spawnflags`."""
        return bool(bits and not self.is_doom and int(self.number("spawnflags")) & bits)

    def targets(self) -> list[str]:
        keys = (key for key in self.entity.keys if key.rstrip("0123456789") == "target")
        return [self.text(key).lower() for key in keys if key in self]

    def orientation(self, by_angles: bool) -> Matrix:
        """It may scale too. Without `by_angles`, the angles say something else, such as where a door goes."""
        if "rotation" in self and len(self.text("rotation").split()) > 3:
            axes = self.vector("rotation", 9).reshape(3, 3).T
            if abs(np.linalg.det(axes)) < 1e-9:
                raise self.error("the three axes of 'rotation' lie in one plane", "rotation")
            return axes
        return self.angles() if by_angles else SAME

    def angles(self) -> Matrix:
        """Its columns are forward, left and up."""
        if "angles" in self:
            return turned(*self.vector("angles"))
        return turned(0, self.number("angle"), 0) if "angle" in self else SAME

    def direction(self) -> Points:
        """Of a door or a button."""
        if "angles" in self and "movedir" not in self:
            pitch, yaw, _ = self.vector("angles")
        else:
            pitch, yaw = 0.0, self.number("movedir" if "movedir" in self else "angle")
        if pitch == 0 and yaw in (-1, -2):  # up and down
            pitch, yaw = (-90 if yaw == -1 else 90), 0
        return turned(pitch, yaw, 0)[:, 0]
