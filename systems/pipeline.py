"""One step, in order."""

import functools

from ecs_physics.schedule.stage import Stage
from ecs_physics.systems import (
    areas,
    broad_phase,
    characters,
    continuous,
    edits,
    events,
    islands,
    narrow_phase,
    refit,
    setup,
    sleep,
    teams,
)
from ecs_physics.systems.solver import articulations, contacts, joints, soft, vehicles  # noqa: F401 (they register)
from ecs_physics.systems.solver import stage as solver
from ecs_physics.systems.solver.kinds import KINDS, ConstraintKind


def pipeline() -> tuple[Stage, ...]:
    return _pipeline(tuple(KINDS))


@functools.lru_cache(1)
def _pipeline(kinds: tuple[ConstraintKind, ...]) -> tuple[Stage, ...]:
    return (
        edits.stage(kinds),  # catch up with spawns, despawns and assignments; derive mass
        teams.MOVERS,  # plan each team's move
        setup.STAGE,  # gravity, forces, damping, kinematic targets; bounds for what was disturbed
        broad_phase.STAGE,  # make and drop pairs for the bodies whose bounds changed
        areas.ARRIVALS,  # find who is in an area already, among the new pairs
        narrow_phase.STAGE,  # find manifolds for the pairs that have moved
        teams.PUSH,  # decide whether what each team would push can give way
        characters.FOOTING,  # what carries each character, and whether it falls
        islands.stage(kinds),  # link the bodies that touch, and wake what they touch
        solver.stage(kinds),  # colour the constraints, solve them in substeps, and move the bodies
        continuous.STAGE,  # take back any move that went through a wall
        teams.ROLLBACK,  # commit each free team's move, and leave each blocked team as it was
        characters.STAGE,  # walk, step, push and land
        teams.FOLLOWERS,  # place what the characters carry
        refit.STAGE,  # bounds for the next step's travel
        areas.STAGE,  # report who entered or left an area
        events.STAGE,  # report the touches that began or ended
        sleep.STAGE,  # split islands, and put those at rest to sleep
    )
