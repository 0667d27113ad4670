import shutil

import pytest

import ecs_physics as ep
from ecs_physics.io.importers import cache
from tests.io.importers.maps import level


@pytest.fixture(autouse=True)
def baked(tmp_path_factory, monkeypatch):
    """The folder of converted files. Each test has its own, and still shares the compiled kernels."""
    folder = tmp_path_factory.mktemp("baked")
    monkeypatch.setattr(cache, "folder", lambda: folder)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def write(tmp_path):
    def write(content, name="level.map"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def load(write):
    return lambda content, name="level.map": ep.load_scene(write(content, name))


@pytest.fixture
def play(write):
    return lambda game, *entities, **more: ep.load_scene(ep.import_level(write(level(*entities)), game=game, **more))


@pytest.fixture
def scene(load):
    return lambda text: load(text, "scene.gltf")
