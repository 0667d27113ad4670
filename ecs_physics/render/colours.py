"""The colour of each body, as red, green, blue and opacity from 0 to 255."""

import functools
import re

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.area import AREA
from ecs_physics.components.character import CHARACTER
from ecs_physics.components.mover import MOVER
from ecs_physics.components.rigid_body import RIGID_BODY
from ecs_physics.dynamics.contacts import TEAM_BLOCKED
from ecs_physics.ecs.state import SOFT_BODY
from ecs_physics.ecs.store import Store
from ecs_physics.render.batches import Rows, collider_slots, is_movable

SCHEMES = ("plain", "sleep", "island", "team")
BLOCKED, BLOCKER = 1, 2
LIT = {BLOCKED: (240, 45, 45), BLOCKER: (255, 215, 0)}
GLASS = 40
_LIT_SECONDS = 0.3  # a team that reverses is blocked for one step, which nobody would see
_GROUND = (186, 192, 200)
_FIXTURE = (146, 154, 166)
_BELT = (84, 90, 100)
_AWAKE, _ASLEEP = (240, 140, 50), (95, 120, 165)
_GROUND_SHARE = 0.8  # of the largest collider's size; smaller static things are darker, to show against it
_LED = (85, 125, 180)
_WALKING = (90, 185, 110)
_AREA = (70, 160, 235)
_PALETTE = np.array(
    [
        (232, 143, 62),
        (62, 160, 170),
        (206, 104, 112),
        (132, 174, 82),
        (140, 112, 196),
        (222, 178, 104),
        (80, 140, 214),
        (196, 120, 176),
        (150, 110, 80),
        (100, 200, 160),
        (90, 96, 150),
    ]
)


def colours(store: Store, slots: Rows, own: NDArray[np.int16], scheme: str = "plain") -> NDArray[np.uint8]:
    """`own` is from `own_colours`. Other schemes than the plain one take only its opacity."""
    state = store.state
    has, ids = state.entities.data["components"][slots], state.entities.data["id"]
    moving, shades = is_movable(store, slots), np.full((len(slots), 4), (*_FIXTURE, 255), np.uint8)
    sizes, shapes = state.geometry.shapes.data["reach"], state.colliders.data["shape"]
    shades[sizes[shapes[slots]] >= _GROUND_SHARE * sizes[shapes[collider_slots(store)]].max(initial=0), :3] = _GROUND
    shades[state.colliders.data["surface_velocity"][slots].any(axis=1), :3] = _BELT
    if scheme == "plain":
        shades[moving, :3] = _LED
        free = (has & RIGID_BODY != 0) & (has & MOVER == 0) & ~state.rigid_bodies.data["kinematic"][slots]
        free |= has & SOFT_BODY != 0
        shades[free, :3] = _PALETTE[ids[slots[free]] % len(_PALETTE)]
        shades[has & CHARACTER != 0, :3] = _WALKING
    elif scheme == "sleep":
        awake = state.bodies.data["row"][slots] | state.entities.data["edits"][slots] != 0
        shades[moving, :3] = np.where(awake[moving, None], _AWAKE, _ASLEEP)
    else:
        heads = state.graph.get("leader", slots) if scheme == "island" else state.teams.get("master", slots)
        shades[heads != 0, :3] = _PALETTE[ids[heads[heads != 0]] % len(_PALETTE)]
    shades[has & AREA != 0] = (*_AREA, GLASS)
    given = (own >= 0) & ((np.arange(4) == 3) | (scheme == "plain"))
    shades[given] = own[given]
    shades[~state.colliders.data["enabled"][slots] & (has & SOFT_BODY == 0), 3] = GLASS
    return shades


def own_colours(store: Store, ids: NDArray[np.int64]) -> NDArray[np.int16]:
    """(n, 4), with -1 where none is given. `data` is the user's, so a `color` of another form means something else."""
    given = np.full((len(ids), 4), -1, np.int16)
    for row in np.flatnonzero(np.isin(ids, list(store.data))).tolist() if len(ids) else ():
        data = store.data[ids.item(row)]
        if isinstance(data, dict) and isinstance(text := data.get("color"), str):
            given[row] = _parse(text)
    return given


@functools.lru_cache(maxsize=4096)
def _parse(text: str) -> tuple[int, ...]:
    return (*bytes.fromhex(text[1:]), -1)[:4] if re.fullmatch("#([0-9a-fA-F]{2}){3,4}", text) else (-1,) * 4


def to_linear(shades: NDArray[np.uint8]) -> NDArray[np.float64]:
    """From sRGB to amounts of light, from 0 to 1."""
    share = shades / 255
    return np.where(share < 0.04045, share / 12.92, ((share + 0.055) / 1.055) ** 2.4)


class Blockages:
    """Remembers for a moment which teams were blocked, and by what."""

    def __init__(self) -> None:
        self._steps: dict[tuple[int, int], int] = {}  # the latest, by the ids of master and blocker

    def note(self, store: Store) -> None:
        """Call it after each `step` or `advance`."""
        events = store.state.events.used
        events = events[events["kind"] == TEAM_BLOCKED]
        self._steps.update(((a, b), step) for a, b, step in events[["a", "b", "step"]].tolist())
        kept = _LIT_SECONDS / store.state.settings.dt
        self._steps = {key: step for key, step in self._steps.items() if 0 <= store.step_count - step <= kept}

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(self._steps)

    def roles(self, store: Store, slots: Rows) -> NDArray[np.uint8]:
        """`BLOCKED`, `BLOCKER` or 0 for each."""
        roles = np.zeros(len(slots), np.uint8)
        if self._steps:
            masters, blockers = ([*filter(None, map(store.slot_of, ids))] for ids in zip(*self._steps, strict=True))
            roles[np.isin(store.state.teams.get("master", slots), masters) | np.isin(slots, masters)] = BLOCKED
            roles[np.isin(slots, blockers)] = BLOCKER
        return roles
