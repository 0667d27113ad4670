"""What a batch runs and what its table holds."""

import copy
import csv
import json
import math
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ecs_physics as ep
from tests.batch.throwing import SPEED, THROW, X, measured


@pytest.fixture
def batch():
    with ThreadPoolExecutor(2) as threads:
        yield lambda scene=THROW, **options: ep.run_batch(scene, **{"executor": threads, "steps": 60} | options)


def test_a_grid_is_every_combination_in_order_and_leaves_the_scene_alone(batch):
    before, calls, fall = copy.deepcopy(THROW), [], "ball.velocity.linear[1]"
    vary = {SPEED: np.linspace(1, 3, 3), "settings.gravity[1]": (-1, -2)}
    rows = batch(vary=vary, measure=[X, fall], progress=lambda *counts: calls.append(counts))
    grid = [(speed, gravity) for speed in (1, 2, 3) for gravity in (-1, -2)]
    assert [(row["run"], *row["parameters"].values()) for row in rows] == [
        (run, *each) for run, each in enumerate(grid)
    ]
    assert np.transpose([measured(rows), measured(rows, fall)]) == pytest.approx(np.array(grid), abs=1e-4)
    assert calls == [(done, 6) for done in range(7)]
    assert before == THROW


def test_a_row_is_what_stepping_that_scene_gives(batch):
    (row,), world = batch("bounce", vary={"settings.substeps": [2]}, steps=120), ep.load_scene("bounce", substeps=2)
    world.step(120)
    assert (row["error"], row["steps"], row["time"], row["state_hash"]) == (None, 120, world.time, world.state_hash())
    assert row["events"]["contact_begin"] == sum(event.kind == "contact_begin" for event in world.events) > 0


def test_seconds_follow_each_runs_time_step(batch):
    rows = batch(vary={"settings.dt": [0.1, 0.01]}, steps=None, seconds=2)
    assert [(row["steps"], row["time"]) for row in rows] == [(20, 2), (200, 2)]


def test_paths_reach_named_shapes_dotted_names_repeats_and_items_of_varied_lists(batch):
    scene = copy.deepcopy(THROW)
    scene["entities"][0] |= {"name": "ball.a", "repeat": {"count": [1, 1, 1], "spacing": [0, 0, 9]}}
    scene["entities"][1]["name"] = "settings"
    vary = {"ball.a.repeat.count[2]": [3], "ball.a.repeat.count": [[2, 1, 1]], "ball.a.repeat.spacing[0]": [5]}
    vary |= {"shapes.ball.radius": [2], "settings.collider.friction": [0.25], "settings.dt": [0.5]}
    paths = ["ball.a.5.rigid_body.mass", "ball.a.5.transform.position[2]", "settings.collider.friction"]
    (row,) = batch(scene, vary=vary, measure=paths, steps=1)
    assert [*row["measured"].values(), row["time"]] == pytest.approx([1000 * 4 / 3 * math.pi * 8, 18, 0.25, 0.5])


def test_a_seed_draws_the_same_number_in_every_batch(batch):
    rows = batch(sample={SPEED: (2, 3)}, vary={"ball.rigid_body.mass": [1, 2]}, seeds=20, measure=[X])
    drawn = [row["parameters"][SPEED] for row in rows]
    assert measured(rows) == pytest.approx(drawn, abs=1e-4)
    assert (drawn[:20], len(set(drawn))) == (drawn[20:], 20)
    assert 2 <= min(drawn) < 2.3 < 2.7 < max(drawn) <= 3
    assert batch(sample={SPEED: (2, 3)}, seeds=[7])[0]["parameters"] == {SPEED: drawn[7]}


@pytest.mark.parametrize(("jitter", "most"), [(None, 0.001), (0.5, 0.5)])
def test_seeds_alone_move_the_dynamic_bodies(jitter, most, batch):
    rows = batch(seeds=20, jitter=jitter, steps=0, measure=[X, "post.transform.position"])
    assert -most <= min(measured(rows)) < -most / 2 < most / 2 < max(measured(rows)) <= most
    assert measured(rows, "post.transform.position") == [[0, 0, 50]] * 20
    assert batch(seeds=20, jitter=jitter, steps=0, measure=[X, "post.transform.position"]) == rows


def test_functions_prepare_and_measure_and_one_that_fails_is_a_row(batch):
    def prepare(world, seed):
        world["ball"].velocity.linear = (6 / seed, 0, 0)

    def measure(world):
        return {X: world["ball"].transform.position[0], "odd": (np.nan, world["post"])}

    rows = batch(seeds=[2, 0, 3], prepare=prepare, measure=measure)
    assert measured(rows) == [pytest.approx(3), None, pytest.approx(2)]
    assert [row["error"] for row in rows] == [None, "ZeroDivisionError: division by zero", None]
    assert rows[0]["measured"]["odd"] == [None, "post"]


def test_both_tables_hold_the_rows_and_names_stay_text(batch, tmp_path):
    options = {"vary": {"ball.rigid_body.mass": [-1, 2], "ball.data.label": ['=1+1,"戸"\n']}}
    options["measure"] = ["ball.velocity.linear", "ball.rigid_body.sleeping"]
    rows = batch(out=tmp_path / "table.jsonl", **options)
    assert [json.loads(line) for line in (tmp_path / "table.jsonl").read_text().splitlines()] == rows
    assert batch(out=tmp_path / "table.CSV", **options) == rows
    with (tmp_path / "table.CSV").open(encoding="utf-8", newline="") as file:
        failed, good = csv.DictReader(file)
    assert failed["error"].startswith("entities[0].rigid_body.mass: must be positive")
    assert (failed["parameters.ball.rigid_body.mass"], failed["measured.ball.velocity.linear[1]"]) == ("-1", "")
    assert float(good["measured.ball.velocity.linear[1]"]) == rows[1]["measured"]["ball.velocity.linear"][1]
    assert (good["error"], good["measured.ball.rigid_body.sleeping"]) == ("", "false")
    assert good["parameters.ball.data.label"] == '\'=1+1,"戸"\n'
    assert sorted(path.name for path in tmp_path.iterdir()) == ["table.CSV", "table.jsonl"]


def stop_after(count):
    def progress(done, total):
        if done == count:
            raise KeyboardInterrupt

    return progress


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({}, 3),
        ({"vary": {SPEED: range(-2, 9)}}, 3),
        ({"steps": 61}, 0),
        ({"measure": lambda world: {"count": len(world)}}, 0),
        ({"scene": THROW | {"settings": {"substeps": 2}}}, 0),
    ],
)
def test_an_interrupted_batch_keeps_just_the_runs_that_still_apply(change, kept, batch, tmp_path):
    table, calls = tmp_path / "table.csv", []
    table.write_text("old")
    options = {"vary": {SPEED: range(6)}, "measure": [X], "out": table}
    with pytest.raises(KeyboardInterrupt):
        batch(progress=stop_after(3), **options)
    assert table.read_text() == "old"
    with (tmp_path / "table.csv.partial").open("ab") as journal:
        journal.write(b'[]\n\xff\0\n{"key": "cut sho')
    rows = batch(progress=lambda done, total: calls.append(done), **options | change)
    assert calls == list(range(kept, len(rows) + 1))
    assert rows == batch(**options | change | {"out": None})
    assert list(tmp_path.iterdir()) == [table]


def test_models_are_found_beside_the_scene_and_an_edited_one_is_not_resumed(batch, tmp_path):
    def write_model(size):
        faces = "f 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
        (tmp_path / "rock.obj").write_text(f"v 0 0 0\nv {size} 0 0\nv 0 1 0\nv 0 0 1\n{faces}")

    shape = {"type": "model", "path": "rock.obj", "kind": "hull"}
    scene = {"entities": [{"name": "rock", "rigid_body": {}, "collider": {"shape": shape}}]}
    (tmp_path / "level.json").write_text(json.dumps(scene))
    options = {"vary": {"rock.collider.density": [6, 12]}, "measure": "rock.rigid_body.mass", "out": tmp_path / "a.csv"}
    write_model(1)
    with pytest.raises(KeyboardInterrupt):
        batch(tmp_path / "level.json", progress=stop_after(1), **options)
    write_model(30)
    assert measured(batch(tmp_path / "level.json", **options), "rock.rigid_body.mass") == pytest.approx([30, 60])


LOCK = threading.Lock()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": {"bal.rigid_body.mass": [1]}}, "bal.rigid_body.mass: .*did you mean 'ball'"),
        ({"vary": {"ball.rigid_body.mas": [1]}}, "ball.rigid_body.mas: .*did you mean 'mass'"),
        ({"sample": {"settings.gravty[1]": (0, 1)}}, "settings.gravty.*did you mean 'gravity'"),
        ({"vary": {"ball.velocity.linear[3]": [1]}}, "has no item 3"),
        ({"vary": {"ball.velocity.linear.x": [1]}}, "has no key 'x'"),
        ({"vary": {"ball.collider.shape.radius": [1]}}, "write shapes.ball.radius"),
        ({"vary": {"ball..mass": [1]}}, "is not a path"),
        ({"vary": {"ball": [1]}}, "needs a component"),
        ({"vary": {SPEED: []}}, "from 1 to"),
        ({"vary": {SPEED: 3}}, "must be a list"),
        ({"vary": {SPEED: [math.nan]}}, "not JSON"),
        ({"vary": {"ball.collider.shape": [ep.Sphere(1)]}}, "as in a scene file"),
        ({"vary": {SPEED: [1]}, "sample": {SPEED: (0, 1)}}, "both varied and sampled"),
        ({"vary": {SPEED: range(1001)}, "seeds": 1000}, "at most 1,000,000 runs"),
        ({"seeds": [-1]}, "seeds: must be from 0"),
        ({"measure": ["ball.transform.positon"]}, "did you mean 'position'"),
        ({"measure": ["post.rigid_body.mass"]}, "'post' has no rigid_body"),
        ({"measure": ["ball.rigid_body"]}, "choose one of its fields"),
        ({"measure": ["ball._owner"]}, "unknown field"),
        ({"prepare": lambda world, seed, lock=LOCK: None}, "copied to the workers"),
        ({"seconds": 1}, "not both"),
        ({"workers": 2}, "cannot go with an executor"),
        ({"out": "table.xlsx"}, r"\.csv or \.jsonl"),
        ({"out": "missing/table.csv"}, "no such folder"),
        ({"scene": {"entities": [3]}}, r"entities\[0\]"),
    ],
)
def test_a_mistake_that_would_spoil_every_run_is_refused_first(options, message, batch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((ValueError, TypeError), match=message):
        batch(**{"out": "table.csv"} | options)
    assert list(tmp_path.iterdir()) == []
