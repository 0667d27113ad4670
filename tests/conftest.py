import signal

import pytest

import ecs_physics as ep


def pytest_configure():
    """Compile once, on all cores, before the workers start. They then only load."""
    ep.warmup()


@pytest.fixture
def ctrl_c():
    """A job in the background starts with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)
