import ctypes
import signal

import pytest

import ecs_physics as ep
from ecs_physics import world as world_module
from ecs_physics.schedule import profiler


def pytest_configure():
    """Compile once, on all cores, before the workers start. They then only load."""
    ep.warmup()


@pytest.fixture
def ctrl_c():
    """A job in the background starts with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


class Clock:
    nanoseconds = 0

    def wait(self, seconds):
        self.nanoseconds += round(seconds * 1e9)


@pytest.fixture
def clock(monkeypatch):
    """For worlds that are made from now on, time passes only when the test says so."""
    clock = Clock()

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_int64))
    def for_the_driver(result):
        result[0] = clock.nanoseconds
        return 0

    for module in (profiler, world_module):
        monkeypatch.setattr(module, "perf_counter_ns", lambda: clock.nanoseconds)
    monkeypatch.setattr(profiler, "CLOCK", ctypes.cast(for_the_driver, ctypes.c_void_p).value)
    yield clock
