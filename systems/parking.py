"""Takes parked entities out of the simulation, and brings them back.

To the engine a parked body is a static one without a collider. What is bound to it is parked with it, and its joints
are idle. `derive` hides a body from queries at once; this pass has the `edits` stage look at all else that it affects.
"""

from ecs_physics.ecs.state import REBUILD, State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import select
from ecs_physics.systems.activity import look_again


@helper
def is_parked(state: State, slot: int) -> bool:
    """Itself, or through its parent as that was last derived."""
    return state.entities[slot].parked | state.bodies[state.teams[slot].parent].parked


@helper
def next_descendant(state: State, root: int, slot: int) -> int:
    """The one after `slot`, parents first. It begins with `root` and ends with 0."""
    following = state.teams[slot].next
    return select(state.teams[following].depth > state.teams[root].depth, following, 0)


@kernel
def park_descendants(state: State) -> None:
    for index in range(state.edited.count):
        root = slot = state.edited[index]
        if state.bodies[root].parked != state.graph[root].parked:
            while slot:
                if state.bodies[slot].parked != state.graph[slot].parked:
                    state.graph[slot].parked = state.bodies[slot].parked
                    if not state.entities[slot].edits & REBUILD:
                        look_again(state, slot)
                slot = next_descendant(state, root, slot)


@helper
def is_idle(state: State, joint: int) -> bool:
    row = state.joints[joint]
    return state.bodies[joint].parked | state.bodies[row.base].parked | state.bodies[row.tip].parked


@kernel
def park_joints(state: State) -> None:
    """An idle joint has no pair that leads to it, so all are searched when a body that has one comes back."""
    search = False
    for index in range(state.edited.count):
        slot = state.edited[index]
        node = state.graph[slot]
        if node.parked:
            edge = node.first_edge
            while edge:
                pair = state.pairs[edge >> 1]
                if pair.joint:
                    look_again(state, pair.joint)
                edge = pair.ends[edge & 1].next
        elif node.has_idle_joints:
            search, node.has_idle_joints = True, False
    for row in range(1, select(search, state.joints.rows.count, 0)):
        joint = state.joints.slots[row]
        if not (state.graph[joint].joint_pair or state.joints[joint].broken or is_idle(state, joint)):
            look_again(state, joint)
        elif not state.graph[joint].joint_pair:
            note_idle(state, joint)


@helper
def note_idle(state: State, joint: int) -> None:
    row = state.joints[joint]
    for side in range(2):
        slot = row.tip if side else row.base
        if state.bodies[slot].parked:
            state.graph[slot].has_idle_joints = True
