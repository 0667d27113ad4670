"""Ends a step for the soft bodies: checks their numbers, moves their entities along, and times their rest."""

from ecs_physics.components.soft_particles import bound_patches
from ecs_physics.dynamics.soft.rows import Particle, SoftBodyRow, blocks_of, in_block, set_block, totals
from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.lanes import any_lane, minimum, select
from ecs_physics.kernel.maths import HUGE, IDENTITY, STILL, ZERO, Spatial, Vec3, capped, compose, normalised, squared
from ecs_physics.kernel.runs import indices_of
from ecs_physics.systems.solver.soft.attachments import anchor_at
from ecs_physics.systems.solver.soft.loads import mean_velocity
from ecs_physics.systems.solver.soft.neighbours import holds
from ecs_physics.tuning import SLEEP_RADIUS, SOFT_REST_SHARE

_FARTHEST = 1e8  # m; of a particle from its entity


@helper
def _snap_anchors(state: State, slot: int) -> None:
    tables, body = state.soft, state.soft_bodies[slot]
    for index in indices_of(body.pinned):
        pin = tables.anchors[index]
        tables.particles[body.positions.first + pin.vertex] = Particle(pin.point, 0.0)
    for index in indices_of(body.attachments):
        anchor = tables.anchors[index]
        if holds(state, anchor):
            row, point = body.positions.first + anchor.vertex, anchor_at(state, slot, anchor, state.settings.dt)[0]
            if state.soft_solver.holds[index].mass == 0.0:
                tables.particles[row] = Particle(point, 0.0)
            gap = tables.particles[row].position - point
            anchor.gap = select(squared(gap) < HUGE, gap, ZERO)
            solved = state.bodies[anchor.slot].row
            turn = select(solved > 0, state.solver.bodies[solved].turn, IDENTITY)
            anchor.rotation = normalised(compose(turn, state.transforms[anchor.slot].rotation))


@helper
def _is_sound(state: State, body: SoftBodyRow) -> bool:
    """It also caps the speeds. Every comparison with a NaN fails."""
    sound, (first, stop), fastest = True, blocks_of(body), state.settings.max_speed
    for index in range(first, stop):
        velocity, position = state.soft.blocks[index].velocity.lanes, in_block(state.soft.particles, index).position
        fine = (squared(position) < _FARTHEST * _FARTHEST) & (squared(velocity) < HUGE)
        sound &= not any_lane(select(fine, 0.0, squared(position) * 0.0 + 1.0) != 0.0)
        if any_lane(squared(velocity) > fastest * fastest):
            state.soft.blocks[index].velocity.lanes = capped(velocity, fastest)
    return sound


@helper
def _take_back(state: State, slot: int) -> None:
    """The world quarantines it once the step is over."""
    body = state.soft_bodies[slot]
    first, stop = blocks_of(body)
    for index in range(first, stop):
        block = state.soft.blocks[index]
        set_block(state.soft.particles, index, Particle(block.previous.lanes, block.free.lanes * 0.0))
        block.velocity.lanes = ZERO
    body.frozen = state.bodies[slot].invalid = state.counts.invalid = True


@helper
def _drift(state: State, slot: int) -> Vec3:
    """How far its centre of mass is from its origin."""
    tables, body = state.soft, state.soft_bodies[slot]
    form, (first, stop) = tables.forms[body.form], blocks_of(body)
    centre = in_block(tables.particles, first).position * tables.shares[form.shares.first].mass.lanes
    for index in range(1, stop - first):
        centre += (
            in_block(tables.particles, first + index).position * tables.shares[form.shares.first + index].mass.lanes
        )
    return totals(centre)


@helper
def _recentre(state: State, body: SoftBodyRow, offset: Vec3) -> None:
    tables, (first, stop) = state.soft, blocks_of(body)
    for index in range(first, stop):
        block, own = tables.blocks[index], in_block(tables.particles, index)
        real = tables.shares[tables.forms[body.form].shares.first + index - first].mass.lanes > 0.0
        set_block(tables.particles, index, Particle(select(real, own.position - offset, 0.0), own.inverse_mass))
        block.previous.lanes = select(real, block.previous.lanes - offset, 0.0)
        block.rested.lanes = select(real, block.rested.lanes - offset, 0.0)


@helper
def _has_strayed(state: State, body: SoftBodyRow) -> bool:
    """From where it began to rest. Distance tells a slow swing from jitter, as speed would not."""
    settings, (first, stop), strayed = state.settings, blocks_of(body), False
    share = SOFT_REST_SHARE * minimum(0.5 * state.soft.forms[body.form].size / SLEEP_RADIUS, 1.0)
    limit = share * settings.sleep_speed * settings.sleep_time
    for index in range(first, stop):
        way = in_block(state.soft.particles, index).position - state.soft.blocks[index].rested.lanes
        strayed |= any_lane(squared(way) > limit * limit)
    for index in range(first, stop * strayed):
        state.soft.blocks[index].rested.lanes = in_block(state.soft.particles, index).position
    return strayed


@helper
def _store(state: State, slot: int, pace: float) -> None:
    """Without pins, its entity goes along with its centre of mass, which keeps float32 precise wherever it goes."""
    settings, body, node = state.settings, state.soft_bodies[slot], state.graph[slot]
    solved = state.solver.bodies[state.bodies[slot].row]
    solved.shift = solved.velocity = body.reported = STILL
    if pace == 0.0:
        node.rest_time = 0.0
        return
    _snap_anchors(state, slot)
    if not _is_sound(state, body):
        _take_back(state, slot)
    elif not body.pinned.count:
        solved.shift = Spatial(_drift(state, slot), ZERO)
        _recentre(state, body, solved.shift.linear)
    rests = not _has_strayed(state, body) and body.can_sleep and settings.sleep
    node.rest_time, body.moved_in = select(rests, node.rest_time + settings.dt * pace, 0.0), state.clock.step_count + 1
    if node.rest_time < settings.sleep_time and not body.pinned.count:
        solved.velocity = body.reported = Spatial(mean_velocity(state, body) * pace, ZERO)
    bound_patches(state.soft, body)


@kernel
def store_soft_bodies(state: State, start: int, stop: int) -> None:
    for index in range(start, stop):
        number = state.soft_solver.awake[index]
        _store(state, state.soft_bodies.slots[number], state.soft_solver.jobs[number].pace)
