"""The panel's texts, as HTML. Every name and value passes through `_text`, so none can act as markup."""

import html
from collections.abc import Iterable

import numpy as np

from ecs_physics.components.vehicle import Vehicle
from ecs_physics.ecs.entity import Entity
from ecs_physics.kernel.files import encodable
from ecs_physics.render.batches import label
from ecs_physics.render.viewer.playback import Playback
from ecs_physics.schedule.profiler import ONE_TIME_LINES
from ecs_physics.world import World

_MOST_LISTED = 6
_LONGEST_VALUE = 120
_CLIPPED = "width: 100%; max-width: 0; white-space: nowrap; overflow: hidden; text-overflow: ellipsis"


def _text(value: object) -> str:
    if isinstance(value, np.ndarray):
        value = ", ".join(f"{number:z.3f}" for number in value)
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return html.escape(encodable(text))


def _table(name: str, rows: Iterable[tuple[str, object]], wraps: bool = True) -> str:
    fit = "overflow-wrap: anywhere" if wraps else _CLIPPED
    cells = "".join(
        f'<tr><td style="opacity: .65; white-space: nowrap">{_text(key)}</td>'
        f'<td style="text-align: right; {fit}">{_text(value)}</td></tr>'
        for key, value in rows
    )
    style = "width: calc(100% - 24px); margin: 0 12px 8px; font-size: 12px; font-variant-numeric: tabular-nums"
    return f'<table id="{name}" style="{style}">{cells}</table>'


def status(playback: Playback) -> str:
    world = playback.world
    rows: list[tuple[str, object]] = [("step", world.step_count), ("time", f"{world.time:.3f} s")]
    rows.append(("entities", len(world)))
    pairs = [[label(world._store, each) for each in pair] for pair in playback.blockages.pairs[:_MOST_LISTED]]
    rows.append(("blocked", ", ".join(map(" by ".join, pairs)) or "nothing"))
    problem = f'<p style="margin: 0 12px 8px; font-size: 13px; color: #d02020">{_text(playback.problem)}</p>'
    return (problem if playback.problem else "") + _table("status", rows, wraps=False)


def inspection(world: World, entity: Entity | None) -> str:
    if entity is None or entity.transform is None or entity.velocity is None:
        return _table("selected", [("click", "inspects a body"), ("shift-click", "shoves it")])
    rows: list[tuple[str, object]] = [("name", label(world._store, entity.id)), ("id", entity.id)]
    rows += [("position", entity.transform.position), ("rotation", entity.transform.rotation)]
    rows += [("velocity", entity.velocity.linear), ("spin", entity.velocity.angular)]
    if collider := entity.collider:
        rows += [("shape", type(collider.shape).__name__.lower())]
        rows += [("friction", collider.friction), ("restitution", collider.restitution)]
    if body := entity.rigid_body:
        rows += [("mass", f"{body.mass:.4g} kg"), ("sleeping", body.sleeping)]
    if soft := entity.soft_body:
        rows += [("particles", len(soft.positions)), ("mass", f"{soft.mass:.4g} kg"), ("sleeping", soft.sleeping)]
    if mover := entity.mover:
        rows += [("progress", mover.progress), ("blocked", mover.blocked)]
    if character := entity.character:
        rows.append(("ground", label(world._store, character.ground.id) if character.ground else None))
    if team := entity.team:
        rows.append(("team", ", ".join(label(world._store, part.id) for part in team.chain[:_MOST_LISTED])))
    if entity.data is not None:
        rows.append(("data", repr(entity.data)[:_LONGEST_VALUE]))
    forces: dict[int, float] = {}
    for contact in entity.contacts:
        forces[contact.other.id] = forces.get(contact.other.id, 0.0) + contact.force
    for other in sorted(forces, key=forces.__getitem__, reverse=True)[:_MOST_LISTED]:
        rows.append(("touches", f"{label(world._store, other)}, {forces[other]:.4g} N"))
    return _table("selected", rows)


def dashboard(world: World, identity: int, vehicle: Vehicle) -> str:
    rows = [("vehicle", label(world._store, identity)), ("speed", f"{3.6 * vehicle.speed:z.0f} km/h")]
    rows += [("gear", {-1: "R", 0: "N"}.get(vehicle.gear, str(vehicle.gear))), ("rpm", f"{vehicle.rpm:.0f}")]
    rows += [("W A S D, arrows", "drive"), ("space, B, R", "hand brake, brake, recover")]
    return _table("dashboard", rows)


class Timings:
    """Milliseconds a step for each system, over the steps since it was last read, and the world's present counters."""

    def __init__(self) -> None:
        self._world: World | None = None
        self._steps, self._totals, self._times = 0, dict[str, float](), dict[str, float]()

    def read(self, world: World) -> str:
        if world is not self._world or world.profile.steps < self._steps:  # reloaded, or its profile was reset
            self._world, self._steps, self._totals, self._times = world, 0, {}, {}
        if steps := world.profile.steps - self._steps:
            totals = {name: total for name, total in world.profile._totals().items() if name not in ONE_TIME_LINES}
            self._times = {name: (total - self._totals.get(name, 0.0)) / steps for name, total in totals.items()}
            self._steps, self._totals = world.profile.steps, totals
        times = [("total", sum(self._times.values())), *self._times.items()]
        counters = ((name.replace("_", " "), count) for name, count in world.profile.counters.items())
        return _table("counters", counters) + _table("timings", ((name, f"{1e3 * t:.3f} ms") for name, t in times))
