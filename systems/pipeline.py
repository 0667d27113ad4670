"""One step, in order."""

from ecs_physics.systems import (
    areas,
    broad_phase,
    continuous,
    edits,
    events,
    islands,
    narrow_phase,
    refit,
    setup,
    sleep,
    solver,
    team_rollback,
)

STAGES = (
    edits.STAGE,  # catch up with spawns, despawns and assignments; derive mass
    setup.STAGE,  # gravity, forces, damping, kinematic targets; bounds for what was disturbed
    broad_phase.STAGE,  # make and drop pairs for the bodies whose bounds changed
    areas.ARRIVALS,  # find who is in an area already, among the new pairs
    narrow_phase.STAGE,  # find manifolds for the pairs that have moved
    islands.STAGE,  # link the bodies that touch, and wake what they touch
    solver.STAGE,  # colour the manifolds, solve them in substeps, and move the bodies
    continuous.STAGE,  # take back any move that went through a wall
    team_rollback.STAGE,  # commit each team's move: bound parts take their places
    refit.STAGE,  # bounds for the next step's travel
    areas.STAGE,  # report who entered or left an area
    events.STAGE,  # report the touches that began or ended
    sleep.STAGE,  # split islands, and put those at rest to sleep
)
