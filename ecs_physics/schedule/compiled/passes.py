"""The engine's passes around a user's function: choosing the entities, drafting their rows, and committing."""

from ecs_physics.components.loads import add_load
from ecs_physics.ecs.places import Place, assign, holds, load_numbers, row_address_in
from ecs_physics.ecs.state import REBUILD, State
from ecs_physics.ecs.touching import LoadLog, is_awake
from ecs_physics.ecs.value_rows import FlagRow
from ecs_physics.kernel.atomics import peek, poke
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import is_set
from ecs_physics.kernel.objects import Numbers
from ecs_physics.kernel.sorting import sort
from ecs_physics.kernel.tables import at, can_hold, layout_of, push, scratch
from ecs_physics.schedule.compiled.lookup import enter_slots, slot_of
from ecs_physics.schedule.compiled.rows import ARGUMENT, CALL, Draft, Run, draft_address, match_of

DRAFT_HEAD = layout_of(Draft).dtype.itemsize


@helper
def _copy(target: int, source: int, size: int) -> None:
    """A row whose size is no multiple of 8 has nothing but flags at its end."""
    for offset in range(0, size - 7, 8):
        poke(target + offset, peek(source + offset))
    for offset in range(size & ~7, size):
        at(target + offset, FlagRow).value = at(source + offset, FlagRow).value


@helper
def begin_draft(run: Run, match: int, slot: int) -> int:
    """Returns its address."""
    address = draft_address(run, match)
    draft = at(address, Draft)
    draft.first = draft.failure = 0
    draft.invalid = False
    for index in range(run.storages.count):
        storage = run.storages[index]
        if storage.drafted:
            source = row_address_in(storage.rows, storage.index, storage.stride, slot)
            _copy(address + storage.drafted, source, storage.stride)
    return address


@helper
def find_match(state: State, run: Run, slot: int) -> int:
    """Its place among the matches, by bisection, or -1."""
    identity, low, high = state.entities[slot].id, 0, run.matches
    while low < high:
        middle = (low + high) // 2
        if peek(run.ids + 8 * middle) < identity:
            low = middle + 1
        else:
            high = middle
    return low if low < run.matches and peek(run.ids + 8 * low) == identity else -1


@helper
def _choose_if_matching(state: State, run: Run, slot: int) -> None:
    match = find_match(state, run, slot)
    if match >= 0 and is_awake(state, slot):
        push(run.chosen, match)


@helper
def _choose_awake(state: State, run: Run) -> None:
    """It goes through whichever list is the shorter."""
    run.chosen.count = 0
    if run.matches <= 8 * (state.awake.count + state.edited.count):  # a bisection costs about as much as 8 looks
        for match in range(run.matches):
            if is_awake(state, peek(run.slots + 8 * match)):
                push(run.chosen, match)
        return
    for row in range(1, state.awake.count):
        _choose_if_matching(state, run, state.awake[row])
    for index in range(state.edited.count):
        if not state.bodies[state.edited[index]].row:
            _choose_if_matching(state, run, state.edited[index])
    sort(run.chosen, 0, run.chosen.count)


@helper
def _end_slot(state: State, run: Run, end: int) -> int:
    """An end is an event's number times two, plus one for its `b`."""
    event = state.events[end >> 1]
    return slot_of(state, run, event.b if end & 1 else event.a)


@helper
def _link_events(state: State, run: Run) -> bool:
    """Those of this step, by entity. False if there is no room."""
    count = run.first_event = state.events.count
    while run.first_event and state.events[run.first_event - 1].step > state.clock.step_count:
        run.first_event -= 1
    if not (can_hold(run.next_event, 2 * count) & can_hold(run.newest_event, state.entities.count)):
        return False
    for end in range(2 * count - 1, 2 * run.first_event - 1, -1):
        slot = _end_slot(state, run, end)
        run.next_event[end] = run.newest_event[slot]
        run.newest_event[slot] = end + 1 if slot else 0
    return True


@kernel
def begin_system(state: State, start: int, stop: int, run: Run) -> None:
    run.commands_used.value, run.leftovers.count = 1, 0
    run.failed = run.cramped = run.rebuilt = run.disturbed = False
    if run.awake_only:
        _choose_awake(state, run)
    run.repeat = run.reads_events and not _link_events(state, run)
    run.count = 0 if run.repeat else run.chosen.count if run.awake_only else run.matches


@helper
def _leave(run: Run, match: int, written: int, command: int) -> None:
    left = run.leftovers[run.leftovers.count]
    left.match, left.written, left.command = match, written, command
    run.leftovers.count += 1


@helper
def _commit_rows(run: Run, match: int) -> None:
    address, slot, numbers = draft_address(run, match), peek(run.slots + 8 * match), scratch(Numbers)
    for index in range(run.storages.count):
        storage = run.storages[index]
        if storage.drafted and storage.is_own:
            target = row_address_in(storage.rows, storage.index, storage.stride, slot)
            _copy(target, address + storage.drafted, storage.stride)
    for index in range(run.written.count):
        place = at(run.written[index].place, Place)
        load_numbers(place, address + run.written[index].drafted, numbers)
        if is_set(numbers.items[0]) and not holds(place, slot, numbers):
            run.disturbed = True
            run.rebuilt |= place.edit & REBUILD != 0 and place.effect == 0
            if not assign(place, slot, numbers):
                _leave(run, match, index + 1, 0)


@helper
def _commit_commands(state: State, run: Run, match: int) -> None:
    index, in_python = at(draft_address(run, match), Draft).first, False
    while index:
        command = run.commands[index]
        in_python |= command.kind == CALL  # a load that follows a call keeps its turn
        if in_python and command.kind != ARGUMENT:
            command.target = command.target if command.kind == CALL else state.entities[command.target].id
            _leave(run, match, 0, index)
        elif command.kind >= 0:
            add_load(state, at(run.log, LoadLog), run.when, command.target, command.kind, command.vector, command.point)
            run.disturbed = True
        index = command.next


@kernel
def commit_system(state: State, start: int, stop: int, run: Run) -> None:
    """All rows go before any command, so that an impulse adds to the velocity that was written."""
    if run.reads_events and not run.repeat:
        for end in range(2 * run.first_event, 2 * state.events.count):
            run.newest_event[_end_slot(state, run, end)] = 0
    commands, log = run.commands_used.value, at(run.log, LoadLog)
    logged = log.entries.count if log.step == state.clock.step_count else 0
    fits = can_hold(run.commands, commands) & can_hold(log.entries, logged + commands)
    fits &= can_hold(run.leftovers, run.count * (run.written.count + 1) + commands)
    run.repeat |= run.cramped or not fits
    if not (run.repeat or run.failed):
        for call in range(run.count):
            if not at(draft_address(run, match_of(run, call)), Draft).invalid:
                _commit_rows(run, match_of(run, call))
        for call in range(run.count):
            if at(draft_address(run, match_of(run, call)), Draft).invalid:
                _leave(run, match_of(run, call), 0, 0)
            else:
                _commit_commands(state, run, match_of(run, call))
    run.needs_python = run.repeat or run.failed or run.rebuilt or run.leftovers.count > 0


KERNELS = begin_system, commit_system, enter_slots
