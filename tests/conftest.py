import pytest

import ecs_physics as ep


@pytest.fixture(scope="session", autouse=True)
def _compiled():
    """Compile once, on all cores, and not piecemeal in whichever test comes first."""
    ep.warmup()
