"""A change to the code that converts a file never leaves an old conversion in use."""

import ast
import importlib
import os
import time
from pathlib import Path

import pytest

import ecs_physics as ep
from ecs_physics.io.importers import cache
from tests.io.importers.maps import level


def test_all_that_the_importers_import_is_in_the_key():
    files = set(cache._converting_files())
    for source in Path(cache.__file__).parent.rglob("*.py"):
        for statement in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(statement, ast.ImportFrom) and statement.module.startswith("ecs_physics."):
                assert Path(importlib.import_module(statement.module).__file__) in files


@pytest.fixture
def restart(monkeypatch, write):
    """As a new process would, whose importer is a file with this text."""

    def restart(code):
        os.utime(importer := write(code, "importer.py"), (1e9, 1e9))
        monkeypatch.setattr(cache, "_converting_files", lambda: [importer])
        monkeypatch.setattr(cache, "_IMPORTED", time.time_ns() - 10**10)
        cache._converting_code.cache_clear()

    yield restart
    cache._converting_code.cache_clear()


def test_an_entry_serves_only_the_code_that_made_it(restart, write, baked):
    path = write(level())
    for code, entries in (("old", 1), ("old", 1), ("new", 2)):
        restart(code)
        ep.import_level(path)
        assert len(list(baked.iterdir())) == entries


def test_a_process_that_outlives_an_upgrade_writes_nothing_that_the_next_would_use(restart, write, baked):
    path = write(level())
    restart("old")
    os.utime(write("new", "importer.py"), (time.time() - 5,) * 2)
    ep.import_level(path)
    restart("new")
    ep.import_level(path)
    assert len(list(baked.iterdir())) == 2
