"""An entity's `resume` key: what a running world knows about it besides the fields of its components."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ecs_physics.components.collider import Collider
from ecs_physics.ecs.component import Component
from ecs_physics.ecs.references import ID, is_body
from ecs_physics.ecs.registry import COMPONENTS, components_at, from_registry
from ecs_physics.ecs.state import REBUILD, SLEEP, WAKE
from ecs_physics.ecs.store import Store
from ecs_physics.kernel.maths import Vec3
from ecs_physics.systems.reshaping.burial import field_over, leave_under
from ecs_physics.validation import checks
from ecs_physics.validation.checks import FLAG, BadValueError, InputError, Rule

RunStages = Callable[[Sequence[str]], None]
_LOADS = {"force": "asked", "impulse": "carried"}
_FINDING_CONTACTS = ("edits", "setup", "broad_phase", "area_arrivals", "narrow_phase", "islands", "events")
_LOAD = checks.Vector(-1e24, 1e24, 6, checks.RATE_REACH)
_OF_BODIES: dict[str, Rule] = {**dict.fromkeys(("asleep", "dozing", "edited"), FLAG), **dict.fromkeys(_LOADS, _LOAD)}
_OF_BODIES["under"] = ID


@from_registry
def resume_rules() -> dict[str, Rule]:
    return _OF_BODIES | {key: rule for cls in COMPONENTS for key, rule in cls._resume_rules.items()}


def _owner_of(key: str, classes: Sequence[type[Component]]) -> type[Component] | None:
    """Of two components with the same key, the later takes precedence, as a mover does over a rigid body."""
    return next((cls for cls in reversed(classes) if key in cls._resume_rules), None)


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
        if link := state.graph[slot].joint_pair:  # of a joint that may be gone
            leaders |= {state.graph[state.pairs[link].ends[side].body].leader for side in range(2)}
    return leaders - {0}


def resume_of(store: Store, slot: int, disturbed: set[int]) -> dict[str, Any]:
    state, classes = store.state, components_at(store, slot)
    edited = state.entities[slot].edits
    values: dict[str, Any] = {"edited": bool(is_body(store, slot) and edited & REBUILD and store.step_count)}
    if any(cls._moves for cls in classes) or state.bodies[slot].led:
        values["asleep"] = not (edited or state.bodies[slot].row or state.graph[slot].leader in disturbed)
        values["dozing"] = edited & SLEEP != 0
        if state.geometry.has_grids:
            store.settle()
            values["under"] = state.entities[field_over(state, slot)].id
        for key, column in _LOADS.items():
            values[key] = state.forces.data[column][slot].tolist()
    for cls in classes:
        values |= cls._paused(store, slot)
    return {key: value for key, value in values.items() if (any(value) if isinstance(value, list) else value)}


def parse_resume(given: Any, classes: tuple[type[Component], ...], ids: Mapping[Any, int]) -> dict[str, Any]:
    """`ids` leads from the file's ids to the world's."""
    try:
        values, rules = {}, resume_rules()
        for key, value in checks.check_keys(given, rules).items():
            values[key] = rules[key].check(value, key)
            if not (any(cls._is_body for cls in classes) if key in _OF_BODIES else _owner_of(key, classes)):
                raise BadValueError("the entity has no component that this applies to", key)
            if rules[key] is ID:
                if values[key] not in ids:
                    raise BadValueError(f"no entity of this scene has the id {values[key]}", key)
                values[key] = ids[values[key]]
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

    for identity, values in resumes.items():
        if "under" in values:
            leave_under(state, store.slots[identity], store.slots[values["under"]])
    hidden = [slot for slot in marked("edited") if state.colliders[slot].enabled]
    state.colliders.data["enabled"][hidden] = False
    run(_FINDING_CONTACTS)
    state.graph.data["rest_time"][marked("asleep")] = state.settings.sleep_time
    run(["sleep"])
    state.events.count = 0
    if hidden:
        Collider._assign(store, hidden, Collider.enabled, True)


def resume(store: Store, slot: int, values: Mapping[str, Any], offset: tuple[float, ...]) -> None:
    """`offset` is how far the scene was moved."""
    for key in values.keys() & _LOADS:
        store.state.forces.data[_LOADS[key]][slot] = values[key]
        store.note_force(slot)
        store.touch(slot, WAKE)
    classes = components_at(store, slot)
    for cls in classes:
        own = {key: value for key, value in values.items() if _owner_of(key, classes) is cls}
        cls._resume(store, slot, own, Vec3(*offset))
