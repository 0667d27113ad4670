"""Takes a body whose numbers have gone wrong out of the simulation, before they spread to others."""

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.character import CHARACTER
from ecs_physics.components.mover import MOVER
from ecs_physics.components.rigid_body import RIGID_BODY
from ecs_physics.dynamics.contacts import QUARANTINED
from ecs_physics.ecs.state import REBUILD
from ecs_physics.ecs.store import Store


def quarantine(store: Store, slots: NDArray[np.intp]) -> None:
    """Each stays at its last good pose, at rest. A rigid body also turns kinematic, and its collider is disabled."""
    state = store.state
    slots = slots[np.argsort(state.entities.data["id"][slots])]
    ids, components = (state.entities.data[name][slots] for name in ("id", "components"))
    state.velocities.data[slots] = state.forces.data[slots] = 0
    frozen = slots[components & (RIGID_BODY | CHARACTER | MOVER) == RIGID_BODY]
    state.rigid_bodies.data["kinematic"][frozen] = True
    state.colliders.data["enabled"][frozen] = False
    joints = [store.slots[joint] for identity in ids.tolist() for joint, _ in store.dependants.get(identity, ())]
    store.touch(np.union1d(slots, joints).astype(np.intp), REBUILD)
    events = np.zeros(len(slots), state.events.data.dtype)
    events["kind"] = QUARANTINED
    events["step"] = store.step_count + 1
    events["a"] = ids
    events["point"] = state.transforms.data["position"][slots]
    state.events.extend(events)


def quarantine_invalid(store: Store) -> None:
    """Those whose result the solver has refused."""
    invalid = store.state.bodies.data["invalid"][: store.state.entities.count]
    quarantine(store, np.flatnonzero(invalid))
    invalid[:] = store.state.counts.invalid = False
