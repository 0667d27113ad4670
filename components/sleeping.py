"""Putting bodies to sleep on request. `systems/dozing.py` grants it."""

import numpy as np

from ecs_physics.ecs.host import Host
from ecs_physics.ecs.state import SLEEP, WAKE
from ecs_physics.kernel.tables import Slots


def put_to_sleep(host: Host, slots: Slots) -> None:
    """Stop rigid bodies, and drop their forces and targets. Those that may not sleep stay awake.

    Characters, movers and bound bodies are not moved as rigid bodies, and are left alone.
    """
    state, every = host.state, np.atleast_1d(slots)
    led = state.characters.index.data[every] | state.movers.index.data[every] | state.teams.get("parent", every)
    every = every[led == 0]
    allowed = state.rigid_bodies.data["can_sleep"][every] & state.settings.sleep
    host.touch(every, WAKE)
    state.velocities.data[every] = state.forces.data[every] = 0
    sleepers, graph = every[allowed], state.graph.data
    state.features.dozing = True
    graph["edits_before"][sleepers] = state.edited.count
    graph["dozes_until"][sleepers] = host.step_count + 1 + host.moved
    host.touch(sleepers, SLEEP)
