"""Areas. `occupancy` finds who is inside and sends the events; the solver calls `effects` for what that does."""

from ecs_physics.ecs.state import State
from ecs_physics.systems.areas.occupancy import update_occupants
from ecs_physics.systems.pairs import reserve_events
from ecs_physics.systems.stage import Stage


def _stage(name: str, moved: bool) -> Stage:
    def run(state: State) -> None:
        reserve_events(state)
        update_occupants(state, moved)

    return Stage(
        name,
        run,
        has_work=lambda state: state.counts.areas and state.active_pairs.count,
        kernels=lambda features: (update_occupants,) if features.areas and features.moves else (),
        reads="geometry entities transforms colliders teams motions",
        writes="areas movers pairs active_pairs graph bodies awake events",
    )


ARRIVALS = _stage("area_arrivals", moved=False)
STAGE = _stage("areas", moved=True)
