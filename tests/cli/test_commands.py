"""The command line, run in this process."""

import csv
import json
import math
import re
import sys

import numpy as np
import pytest

import ecs_physics as ep
from ecs_physics.cli import main, progress


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def output(capsys):
    def run(line):
        assert main(line.split()) == 0
        return capsys.readouterr().out

    return run


def bounced(steps):
    world = ep.load_scene("bounce")
    world.step(steps)
    return world


def test_run_gives_the_librarys_result_and_no_timings(output):
    text, world = output("run bounce --steps 90 --json"), bounced(90)
    result = json.loads(text)
    assert list(result) == ["steps", "time", "state_hash", "entities", "events"]
    assert (result["steps"], result["time"], result["state_hash"]) == (90, 1.5, world.state_hash())
    assert [entity["name"] for entity in result["entities"]] == [entity.name for entity in world]
    assert [entity["position"] for entity in result["entities"]] == world.bodies.positions.tolist()
    assert [entity["rotation"] for entity in result["entities"]] == world.bodies.rotations.tolist()
    assert result["events"]["contact_begin"] == 6
    assert output("run bounce --seconds 1.5 --threads 2 --json") == text


@pytest.mark.parametrize("name", ep.bundled_scenes())
def test_each_bundled_scene_is_listed_checks_and_runs(name, output):
    assert name in [line.split()[0] for line in output("scenes").splitlines()]
    assert output(f"check {name}").startswith(f"{name}: ok")
    assert output(f"run {name} --steps 3").startswith(f"{name}: 3 steps")


def test_an_empty_scene_runs_for_the_default_length(output, tmp_path):
    (tmp_path / "empty.json").write_text('{"entities": []}')
    assert "600 steps to 10.000 s" in output("run empty.json --record empty.npz")


def test_recording_as_npz(output):
    output("run bounce --steps 5 --record path.npz")
    with np.load("path.npz") as recording:
        assert recording["time"] == pytest.approx(np.arange(6) / 60)
        assert (recording["names"][0], recording["ids"].tolist()) == ("floor", list(range(1, 8)))
        for column in ("positions", "rotations", "linear_velocities", "angular_velocities"):
            expected = [getattr(bounced(steps).bodies, column) for steps in (0, 5)]
            np.testing.assert_array_equal(recording[column][[0, 5]], expected)


def test_recording_as_csv(output):
    output("run bounce --steps 5 --record path.CSV")
    with open("path.CSV", newline="") as file:
        rows = list(csv.DictReader(file))
    last = bounced(5)[7]
    assert len(rows) == 6 * 7
    assert (rows[-1]["step"], rows[-1]["name"]) == ("5", last.name)
    assert (float(rows[-1]["y"]), float(rows[-1]["vy"])) == (last.transform.position[1], last.velocity.linear[1])


def test_odd_names_are_harmless_on_a_terminal_and_in_a_spreadsheet(output, tmp_path):
    entities = [{"name": name, "rigid_body": {}} for name in ("=1+1", "red\x1b[31m", "café, bar")]
    (tmp_path / "odd.json").write_text(json.dumps({"entities": entities}))
    assert r"red\x1b[31m" in output("run odd.json --steps 0 --record odd.csv")
    with open("odd.csv", newline="", encoding="utf-8") as file:
        assert [row["name"] for row in csv.DictReader(file)][::2] == ["'=1+1", "café, bar"]


def test_profile(output, tmp_path):
    assert set(ep.World().scheduler.stages) <= set(output("profile bounce --steps 4").split())
    report = json.loads(output("profile bounce --steps 4 --json --trace trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert report["steps"] == report["systems"]["solver"]["calls"] == sum(e["name"] == "solver" for e in events) == 4


def test_schema_and_warmup(output):
    assert json.loads(output("schema")) == ep.scene_schema()
    assert "all kernels are ready" in output("warmup")


def test_a_long_run_logs_whole_lines_on_stderr_alone(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0.0)
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0.0)
    main(["run", "bounce", "--steps", "10", "--json"])
    printed = capsys.readouterr()
    assert re.findall(r"(?m)^step: +\d+% (\d+)/10 \[.*\]$", printed.err) == [str(done) for done in range(2, 11)]
    assert not set(printed.err) & set("\r\033")
    assert json.loads(printed.out)["steps"] == 10


def test_a_terminal_gets_one_bar_that_is_wiped_at_the_end(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0.0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert list(progress.with_progress(10)) == list(range(10))
    shown = capsys.readouterr().err
    assert re.fullmatch(r"\rstep: +20%\|.*\| 2/10 .*\r +\r", shown)


def test_a_short_job_shows_nothing(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", math.inf)
    assert list(progress.with_progress(10)) == list(range(10))
    assert capsys.readouterr().err == ""


def test_an_interrupted_run_leaves_no_half_recording(monkeypatch, tmp_path):
    def interrupt(world):
        raise KeyboardInterrupt

    monkeypatch.setattr(ep.World, "step", interrupt)
    assert main(["run", "bounce", "--record", "path.csv"]) == 130
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "COMMAND"),
        ("fly", "invalid choice"),
        ("run", "SCENE"),
        ("run bonce", "did you mean 'bounce'"),
        ("check nowhere.json", "nowhere.json: no such file"),
        ("check bad.json", "bad.json: entities[0].colider: unknown key 'colider'; did you mean 'collider'?"),
        ("run bounce --steps -1", "--steps"),
        ("run bounce --steps 1.5", "whole number"),
        ("run bounce --seconds nan", "--seconds"),
        ("run bounce --steps 1 --seconds 1", "not allowed with"),
        ("run bounce --threads 0", "--threads"),
        ("run bounce --threads 9999", "threads: must be"),
        ("run bounce --record path.txt", ".npz or .csv"),
        ("run bounce --record missing/path.csv", "missing/path.csv: No such file"),
        ("run bounce --steps 999999999999999 --record path.npz", "memory"),
        ("profile bounce --trace missing/trace.json", "missing/trace.json: No such file"),
        ("profile good.json --trace ./good.json", "is the scene itself"),
    ],
)
def test_bad_input_is_one_message_and_status_2(line, message, capsys, tmp_path):
    (tmp_path / "bad.json").write_text('{"entities": [{"colider": {}}]}')
    (tmp_path / "good.json").write_text('{"entities": []}')
    try:
        status = main(line.split())
    except SystemExit as stop:
        status = stop.code
    printed = capsys.readouterr()
    assert (status, printed.out, printed.err.count("error:")) == (2, "", 1)
    assert message in printed.err
    assert len(list(tmp_path.iterdir())) == 2
