"""An entity's `resume` key: what a running world knows about it besides the fields of its components."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ecs_physics.components.collider import Collider
from ecs_physics.dynamics.body import ARRIVED, STEERING
from ecs_physics.dynamics.joint_parts import FRAME, Frame
from ecs_physics.dynamics.joints import Winding, whole_angle
from ecs_physics.ecs.component import BODY, CHARACTER, JOINT, MOVER, MOVING, REBUILD, RIGID_BODY, WAKE
from ecs_physics.ecs.references import ID
from ecs_physics.ecs.store import Store
from ecs_physics.geometry.shapes.descriptions import to_json
from ecs_physics.geometry.shapes.library import to_pose
from ecs_physics.kernel.maths import Pose, Vec3
from ecs_physics.kernel.values import flatten
from ecs_physics.systems import areas, broad_phase, edits, events, islands, narrow_phase, setup, sleep
from ecs_physics.systems.stage import Stage
from ecs_physics.validation import checks
from ecs_physics.validation.checks import FLAG, BadValueError, InputError, Rule

RunStages = Callable[[Sequence[Stage]], None]
_VELOCITY, _LOAD = checks.Vector(-1e9, 1e9), checks.Vector(-1e24, 1e24, 6)
_CHARACTER_VECTORS = ("drift", "carried", "walked", "reported", "ground_point")
_LOADS = {"force": "asked", "impulse": "carried"}
_FINDING_CONTACTS = (
    edits.STAGE,
    setup.STAGE,
    broad_phase.STAGE,
    areas.ARRIVALS,
    narrow_phase.STAGE,
    islands.STAGE,
    events.STAGE,
)
# Each key's rule, and the components of which it needs one.
RESUME_KEYS: dict[str, tuple[Rule, int]] = {
    "asleep": (FLAG, BODY),
    "edited": (FLAG, BODY),
    **dict.fromkeys(_LOADS, (_LOAD, BODY)),
    "target": (FRAME.rule, MOVER | RIGID_BODY),
    "arrived": (FLAG, RIGID_BODY),
    "blocked": (FLAG, MOVER),
    "angle": (checks.Number(-1e12, 1e12), JOINT),
    "ground": (ID, CHARACTER),
    "jump": (checks.AMOUNT, CHARACTER),
    **dict.fromkeys(_CHARACTER_VECTORS, (_VELOCITY, CHARACTER)),
}


def disturbed_islands(store: Store) -> set[int]:
    """The leaders of the islands that the next step will wake, because of an edit to them or to what they touch."""
    state, leaders = store.state, set()
    for slot in state.edited.used.tolist():
        leaders.add(state.graph[slot].leader)
        edge = state.graph[slot].first_edge if state.entities[slot].edits & REBUILD else 0
        while edge:
            pair = state.pairs[edge >> 1]
            if pair.linked or pair.touching:
                leaders.add(state.graph[pair.ends[1 - (edge & 1)].body].leader)
            edge = pair.ends[edge & 1].next
        leaders |= {state.graph[end].leader for end in (state.joints[slot].base, state.joints[slot].tip)}
        if constraint := state.joint_constraints[slot].pair:  # of a joint that may be gone
            leaders |= {state.graph[state.pairs[constraint].ends[side].body].leader for side in range(2)}
    return leaders - {0}


def _frame(pose: Pose) -> Any:
    return to_json(Frame(flatten(pose.position), flatten(pose.rotation)))


def resume_of(store: Store, slot: int, disturbed: set[int]) -> dict[str, Any]:
    state = store.state
    has, edited = state.entities[slot].components, state.entities[slot].edits
    values: dict[str, Any] = {"edited": bool(has & BODY and edited & REBUILD and store.step_count)}
    if has & MOVING or state.bodies[slot].led:
        values["asleep"] = not (edited or state.bodies[slot].row or state.graph[slot].leader in disturbed)
        for key, column in _LOADS.items():
            values[key] = state.forces.data[column][slot].tolist()
    if has & MOVER:
        mover = state.movers[slot]
        values |= {"blocked": mover.blocked, "target": mover.has_target and _frame(mover.target)}
    elif has & RIGID_BODY:
        steering = state.velocities[slot].steering
        values["target"] = steering == STEERING and _frame(state.targets[slot].pose)
        values["arrived"] = steering == ARRIVED
    if has & JOINT:
        values["angle"] = whole_angle(state.joint_constraints[slot].winding)
    if has & CHARACTER:
        character = state.characters[slot]
        values |= {name: flatten(getattr(character, name)) for name in _CHARACTER_VECTORS}
        standing = character.ground and character.ground_id in store.slots
        values |= {"ground": standing and character.ground_id, "jump": character.jump_speed}
    return {key: value for key, value in values.items() if (any(value) if isinstance(value, list) else value)}


def parse_resume(given: Any, components: int, ids: Mapping[Any, int]) -> dict[str, Any]:
    """`ids` leads from the file's ids to the world's."""
    try:
        values = {}
        for key, value in checks.check_keys(given, RESUME_KEYS).items():
            rule, needed = RESUME_KEYS[key]
            values[key] = rule.check(value, key)
            if not components & needed:
                raise BadValueError("the entity has no component that this applies to", key)
        if "ground" in values:
            if values["ground"] not in ids:
                raise BadValueError(f"no entity of this scene has the id {values['ground']}", "ground")
            values["ground"] = ids[values["ground"]]
    except InputError as error:
        raise error.inside("resume") from None
    return values


def find_contacts(store: Store, resumes: Mapping[int, Mapping[str, Any]], run: RunStages) -> None:
    """Learn what touches what, silently, as a running world knew it. Then its sleepers can sleep on.

    What was edited since that world's last step stays out of it, so that the next step reports what it meets.
    """
    state = store.state

    def marked(key: str) -> list[int]:
        return [store.slots[identity] for identity, values in resumes.items() if values.get(key)]

    hidden = [slot for slot in marked("edited") if state.colliders[slot].enabled]
    state.colliders.data["enabled"][hidden] = False
    run(_FINDING_CONTACTS)
    state.graph.data["rest_time"][marked("asleep")] = state.settings.sleep_time
    run([sleep.STAGE])
    state.events.count = 0
    if hidden:
        Collider._assign(store, hidden, Collider.enabled, True)


def resume(store: Store, slot: int, values: Mapping[str, Any], offset: tuple[float, ...]) -> None:
    """`offset` is how far the scene was moved."""
    state = store.state
    for key in values.keys() & _LOADS:
        state.forces.data[_LOADS[key]][slot] = values[key]
        store.note_force(slot)
        store.touch(slot, WAKE)
    if "target" in values:
        _aim(store, slot, to_pose(values["target"].position, values["target"].rotation), Vec3(*offset))
    if values.get("arrived") and state.rigid_bodies[slot].kinematic:
        state.velocities[slot].steering = ARRIVED
    if "blocked" in values:
        state.movers[slot].blocked = values["blocked"]
    if "angle" in values:
        turns = float(round(values["angle"] / math.tau))
        state.joint_constraints[slot].winding = Winding(values["angle"] - turns * math.tau, turns)
    if state.entities[slot].components & CHARACTER:
        character = state.characters[slot]
        for name in values.keys() & _CHARACTER_VECTORS:
            setattr(character, name, Vec3(*values[name]))
        character.ground_point += Vec3(*offset)
        character.ground_id, character.jump_speed = values.get("ground", 0), values.get("jump", 0.0)
        character.ground = store.slot_of(character.ground_id)


def _aim(store: Store, slot: int, target: Pose, offset: Vec3) -> None:
    state = store.state
    if not state.teams[slot].parent:
        target = Pose(target.position + offset, target.rotation)
    if state.entities[slot].components & MOVER:
        state.movers[slot].target, state.movers[slot].has_target = target, True
    elif state.rigid_bodies[slot].kinematic:
        state.targets[slot].pose, state.velocities[slot].steering = target, STEERING
    store.touch(slot, WAKE)
