"""Real processes, a real Dask cluster on loopback, and the command."""

import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import ecs_physics as ep
from ecs_physics.cli import main
from tests.batch.throwing import SPEED, THROW, X, measured

SWEEP = {"vary": {"settings.substeps": [0, 2, 4]}, "seeds": 2, "steps": 90}


@pytest.fixture(scope="module")
def wanted():
    with ThreadPoolExecutor(1) as thread:
        rows = ep.run_batch("bounce", executor=thread, **SWEEP)
    assert len({row["state_hash"] for row in rows}) == 5
    return rows


@pytest.fixture
def scene(tmp_path):
    (tmp_path / "throw.json").write_text(json.dumps(THROW))
    return str(tmp_path / "throw.json")


@pytest.mark.slow
def test_processes_give_the_same_rows(wanted):
    assert ep.run_batch("bounce", workers=2, **SWEEP) == wanted
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as own:
        assert ep.run_batch("bounce", executor=own, **SWEEP) == wanted
        assert own.submit(abs, -1).result() == 1


def test_a_run_that_kills_its_process_is_one_failed_row():
    def prepare(world, seed):
        if seed == 2:
            os._exit(1)

    rows = ep.run_batch(THROW, seeds=7, prepare=prepare, steps=1, workers=2)
    assert [row["error"] for row in rows] == [None, None, "RuntimeError: its worker process died", *[None] * 4]


def test_workers_find_their_kernels_in_the_shared_cache():
    def measure(world):
        return {"process": os.getpid(), "compiler": "numba" in sys.modules}

    (row,) = ep.run_batch("bounce", steps=5, measure=measure)
    assert row["measured"]["process"] != os.getpid()
    assert row["measured"]["compiler"] is False


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "sweep.py").write_text(
        "import ecs_physics as ep\n"
        "print('started')\n"
        "def count(world): return {'count': len(world)}\n"
        "print(ep.run_batch({'entities': [{}]}, measure=count)[0]['measured'])\n"
    )
    result = subprocess.run([sys.executable, tmp_path / "sweep.py"], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("started\n{'count': 1}\n", "")


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as started:
        yield started


def test_a_dask_cluster_gives_the_same_rows_and_its_loss_leaves_a_journal(cluster, wanted, scene, tmp_path, capsys):
    address = cluster.scheduler_address
    assert ep.run_batch("bounce", executor=address, **SWEEP) == wanted
    assert main(["batch", scene, "--cluster", address, "--vary", f"{SPEED}=2", "--steps", "30", "--measure", X]) == 0
    assert measured([json.loads(capsys.readouterr().out)]) == [pytest.approx(1)]

    def progress(done, total):
        if done == 1:
            cluster.close()

    options = {"seeds": 40, "prepare": lambda world, seed: time.sleep(0.2), "steps": 1, "out": tmp_path / "table.csv"}
    with pytest.raises(ConnectionError, match="was lost"):
        ep.run_batch(THROW, executor=address, progress=progress, **options)
    assert (tmp_path / "table.csv.partial").read_text().strip()
    assert not options["out"].exists()


def test_the_command_reads_values_as_typed(scene, capsys):
    values = [f"{SPEED}=0.1:0.3:3", "ball.data.label=a, True,.5", "settings.gravity=[0,0,0],[0,-1,0]"]
    assert main(["batch", scene, *(f"--vary={each}" for each in values), "--seeds", "4:5", "--steps", "1"]) == 0
    output = capsys.readouterr()
    assert [(row["seed"], *row["parameters"].values()) for row in map(json.loads, output.out.splitlines())] == [
        (4, speed, label, [0, down, 0]) for speed in (0.1, 0.2, 0.3) for label in ("a", True, 0.5) for down in (0, -1)
    ]
    assert output.err.endswith("18 runs, 0 failed\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--vary", "ball.rigid_body.mass"], "must be like"),
        (["--vary", "ball.rigid_body.mass=1,5;2,5"], "point for decimals"),
        (["--vary", "ball.rigid_body.mass=1:5"], "FIRST:LAST:COUNT"),
        (["--vary", "settings.gravity=[0,1"], "not a list of JSON values"),
        (["--vary", f"{SPEED}=1", "--vary", f"{SPEED}=2"], "given twice"),
        (["--sample", f"{SPEED}=1,5"], "LOW:HIGH"),
        (["--seeds", "0"], "from 1"),
        (["--measure", "\x1b[2J.x"], r"\x1b[2J"),
    ],
)
def test_bad_arguments_get_one_message(arguments, message, scene, capsys):
    with pytest.raises(SystemExit) as ending:
        sys.exit(main(["batch", scene, *arguments]))
    output = capsys.readouterr()
    assert (ending.value.code, output.out) == (2, "")
    assert message in output.err


@pytest.mark.parametrize("stop", ["ctrl-c", "kill"] if os.name == "posix" else ["kill"])
def test_a_stopped_command_leaves_no_workers_and_resumes(stop, scene, tmp_path, ctrl_c):
    table, journal = tmp_path / "table.jsonl", tmp_path / "table.jsonl.partial"
    command = [sys.executable, "-m", "ecs_physics", "batch", scene, "--seconds", "1", "--out", table, "--vary"]
    with subprocess.Popen(
        [*command, "settings.dt=0.1,1e-6,1e-6,1e-6"], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        while process.poll() is None and not (journal.exists() and "state_hash" in journal.read_text()):
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGINT) if stop == "ctrl-c" else process.kill()
        errors = process.communicate(timeout=60)[1]  # the pipe closes only once every worker has gone
    if stop == "ctrl-c":
        assert (process.returncode, errors.splitlines()[-1]) == (130, "interrupted")
        assert "Traceback" not in errors
    again = subprocess.run([*command, "settings.dt=0.1,0.5"], capture_output=True, text=True, check=True)
    assert again.stderr.startswith("resuming: 1 of 2 runs are done")
    assert [json.loads(line)["steps"] for line in table.read_text().splitlines()] == [10, 2]
