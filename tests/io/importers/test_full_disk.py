"""A disk that fills up in the middle of a write leaves nothing behind in either cache."""

import contextlib

import pytest

import ecs_physics as ep
from ecs_physics.kernel import cache
from tests.io.importers.models import WRITERS, box_triangles

resource = pytest.importorskip("resource")


@contextlib.contextmanager
def room_for(size):
    """The system writes this many bytes of a file, and refuses the rest."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("size", [200, 200_000], ids=["as it is closed", "as it is written"])
def test_a_kernels_entry_that_fails_leaves_no_file_and_keeps_the_old_one(tmp_path, size):
    cache.write(tmp_path / "old", b"before")
    with room_for(100):
        cache.write(tmp_path / "old", bytes(size))
        cache.write(tmp_path / "new", bytes(size))
    assert [entry.name for entry in tmp_path.iterdir()] == ["old"]
    assert cache.read(tmp_path / "old") == b"before"


def test_a_model_loads_and_leaves_no_file(write, baked):
    path = write(WRITERS["glb"](box_triangles((0, 0, 0), (1, 2, 3))), "a.glb")
    with room_for(100):
        assert len(ep.Model(path).geometry.triangles) == 12
    assert not list(baked.iterdir())
    ep.Model(path, scale=2)
    assert len(list(baked.iterdir())) == 1
