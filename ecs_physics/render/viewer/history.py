"""Snapshots of the recent past. A step between two of them is reached by stepping on from the earlier."""

import copy

from ecs_physics.render.colours import Blockages
from ecs_physics.world import World

_STEPS_APART = 30
_MOST_BYTES = 2**28


class History:
    def __init__(self, world: World) -> None:
        self._world, self._start = world, world.snapshot(data=False)  # `data` may hold anything
        self._snapshots = {world.step_count: (self._start, Blockages())}  # by step, in order
        self.blockages = Blockages()
        """They come from events, which a snapshot does not hold."""
        self._bytes = len(self._start)
        self.last = world.step_count

    @property
    def first(self) -> int:
        return next(iter(self._snapshots))

    def note(self, edited: bool = False) -> None:
        """The world has stepped or been `edited`, so what came after this step is no longer its future."""
        snapshots, self.last = self._snapshots, self._world.step_count
        while snapshots and next(reversed(snapshots)) >= self.last:
            self._bytes -= len(snapshots.popitem()[1][0])
            edited = True
        if edited or self.last - next(reversed(snapshots)) >= _STEPS_APART:
            snapshots[self.last] = self._world.snapshot(data=False), copy.deepcopy(self.blockages)
            self._bytes += len(snapshots[self.last][0])
        while self._bytes > _MOST_BYTES and len(snapshots) > 1:
            self._bytes -= len(snapshots.pop(self.first)[0])

    def restore_before(self, step: int) -> int:
        """Go to the last snapshot up to `step`, or the nearest step that is kept. Returns the steps still to take."""
        step = min(max(step, self.first), self.last)
        snapshot, blockages = self._snapshots[max(kept for kept in self._snapshots if kept <= step)]
        self._world.restore(snapshot)
        self.blockages = copy.deepcopy(blockages)
        return step - self._world.step_count

    def restart(self) -> None:
        self._world.restore(self._start)
        self._snapshots, self._bytes, self.blockages = {}, 0, Blockages()
        self.note(edited=True)
