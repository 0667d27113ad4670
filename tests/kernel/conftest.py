import pytest


@pytest.fixture(scope="session", autouse=True)
def _compiled():
    """These tests need none of the engine's kernels."""


@pytest.fixture(autouse=True)
def kernels(tmp_path, monkeypatch):
    """A cache folder for this test alone."""
    monkeypatch.setenv("ECS_PHYSICS_CACHE", str(tmp_path / "kernels"))
    return tmp_path / "kernels"
