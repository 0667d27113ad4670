"""Kernels that come in the wheel, and code for other machines."""

import importlib
import json
import shutil
import zipfile

import pytest

import ecs_physics as ep
from ecs_physics.kernel import host, precompiled, thread_pool
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.targets import SHIPPED, targets_for
from ecs_physics.precompile import all_kernels
from ecs_physics.shipping.archives import chosen_targets
from tests.support.processes import build_wheel, python

is_shipped = pytest.mark.skipif(host.TARGET not in SHIPPED, reason="no wheel has kernels for this machine")
HASHES = """
import json
import ecs_physics as ep
worlds = {name: ep.load_scene(name, threads=2) for name in ep.bundled_scenes()}
for world in worlds.values():
    world.step(30)
ep.warmup()
print(json.dumps({name: world.state_hash() for name, world in worlds.items()}))
"""
FIRST_STEP = "import ecs_physics as ep; ep.load_scene('bounce').step()"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("wheel"), host.TARGET.name).with_name("installed")


@pytest.fixture
def altered(installed, tmp_path):
    return shutil.copytree(installed, tmp_path / "altered") / "ecs_physics"


def run(code, package, folder, **options):
    (folder / "numba.py").write_text("raise ImportError('there is no Numba')")  # for the compile workers too
    return python("-c", code, folder=folder, path=package, kernels=folder / "cache", **options)


@is_shipped
@pytest.mark.slow
def test_every_bundled_scene_runs_from_the_wheel_without_numba_or_a_cache(installed, tmp_path):
    hashes = json.loads(run(HASHES, installed, tmp_path).stdout)
    assert not list(tmp_path.rglob("*.kernel"))
    for name in ep.bundled_scenes():
        world = ep.load_scene(name)
        world.step(30)
        assert hashes[name] == world.state_hash()


def edit_a_constant(package):
    with (package / "tuning.py").open("a") as file:
        file.write("PAIR_BLOCK = 7\n")


def cut_the_archive(package):
    (archive,) = (package / "precompiled").iterdir()
    archive.write_bytes(archive.read_bytes()[:-1000])


def flip_a_bit(package):
    (archive,) = (package / "precompiled").iterdir()
    content = bytearray(archive.read_bytes())
    content[len(content) // 2] ^= 1
    archive.write_bytes(content)


@is_shipped
@pytest.mark.slow
@pytest.mark.parametrize("change", [edit_a_constant, cut_the_archive, flip_a_bit])
def test_a_stale_or_damaged_archive_is_passed_over(change, altered, tmp_path):
    change(altered)
    error = run(FIRST_STEP, altered.parent, tmp_path, fails=True).stderr.splitlines()[-1]
    assert f"did not come precompiled for {host.RUNNABLE[-1].name}, and Numba is not there" in error


@is_shipped
@pytest.mark.slow
@pytest.mark.parametrize("variable", ["ECS_PHYSICS_LANES", "NUMBA_BOUNDSCHECK"])
def test_a_switch_that_changes_the_code_passes_over_the_archive(variable, installed, tmp_path):
    value = "8" if host.WIDTH == 4 else "4"
    assert "did not come precompiled" in run(FIRST_STEP, installed, tmp_path, fails=True, **{variable: value}).stderr


@pytest.mark.slow
@pytest.mark.skipif(len(host.RUNNABLE) < 3, reason="this processor runs one shipped tier at most")
def test_the_best_archive_that_the_processor_runs_is_taken(altered, tmp_path):
    folder = altered / "precompiled"
    (archive,) = folder.iterdir()
    content = archive.read_bytes()
    archive.unlink()
    which = "from ecs_physics.kernel.host import TARGET, WIDTH; print(TARGET.name, WIDTH)"
    for target in SHIPPED:  # only the choice is tested, so each may hold the same code
        if target not in host.RUNNABLE:
            precompiled.archive_of(target, folder).write_bytes(content)
    for target in host.RUNNABLE[1:]:
        precompiled.archive_of(target, folder).write_bytes(content)
        assert run(which, altered.parent, tmp_path).stdout.split() == [target.name, str(target.tier.width)]


@is_shipped
@pytest.mark.slow
def test_the_archive_has_every_kernel_of_the_package(installed):
    names = [name.removesuffix(".py").removesuffix("/__init__") for name in precompiled.package_files("*.py")]
    running = [name for name in names if not name.startswith(("shipping", "__", "jitted")) and "compiler" not in name]
    modules = [importlib.import_module(f"ecs_physics.{name.replace('/', '.')}") for name in running]
    kernels = {each.name for module in modules for each in vars(module).values() if isinstance(each, Kernel)}
    with zipfile.ZipFile(precompiled.archive_of(host.TARGET, installed / "ecs_physics" / "precompiled")) as archive:
        assert set(archive.namelist()) == kernels


@pytest.mark.slow
def test_no_kernel_depends_on_what_a_game_declares(tmp_path):
    """An archive goes by names, so nothing would notice."""
    code = """
import ecs_physics as ep
from ecs_physics.precompile import all_kernels
@ep.component
class Health:
    points: float = 1.0
ep.World().spawn(Health())
print(*(kernel.key for kernel in all_kernels()))
"""
    plain = python("-c", code.replace("@ep.component", "").replace("Health())", ")"), folder=tmp_path)
    assert python("-c", code, folder=tmp_path).stdout == plain.stdout
    assert len(plain.stdout.split()) == len(all_kernels())


def test_code_for_each_target_has_its_format_and_its_spin_hint():
    codes = dict(zip(SHIPPED, thread_pool.serve._object_codes(SHIPPED), strict=True))
    for target, code in codes.items():
        is_arm = target.tier.name == "arm64"
        if target.system == "macos":
            assert code[:8] == bytes.fromhex("cffaedfe 0c000001")  # Mach-O, for arm64
        else:
            assert (code[:4], code[18]) == (b"\x7fELF", 183 if is_arm else 62)
        assert bytes.fromhex("df3f03d5" if is_arm else "f390") in code  # isb, or pause
    assert len(set(codes.values())) >= 4


@pytest.mark.parametrize(
    ("triple", "name", "shipped"),
    [
        ("x86_64-unknown-linux-gnu", "linux-x86-64-v2", True),
        ("x86_64-conda-linux-gnu", "linux-x86-64-v2", True),
        ("x86_64-pc-windows-msvc", "windows-x86-64-v2", True),
        ("aarch64-unknown-linux-gnu", "linux-arm64", True),
        ("arm64-apple-darwin24.1.0", "macos-arm64", True),
        ("aarch64-apple-darwin22.6.0", "macos-arm64", True),
        ("aarch64-pc-windows-msvc", "windows-arm64", False),
        ("x86_64-apple-darwin23", "macos-x86-64-v2", False),
        ("x86_64-unknown-freebsd14.1", "freebsd-x86-64-v2", False),
    ],
)
def test_a_machine_finds_its_target(triple, name, shipped):
    target = targets_for(triple, SHIPPED[0].tier.adds.split())[-1]
    assert (target.name, target in SHIPPED) == (name, shipped)


@is_shipped
def test_host_is_every_tier_of_this_system_and_all_is_eight_targets(monkeypatch):
    monkeypatch.setenv("ECS_PHYSICS_PRECOMPILE", "host")
    assert {target.system for target in chosen_targets()} == {host.TARGET.system}
    assert [target.tier.width for target in chosen_targets()] == ([4, 8, 16] if "x86" in host.TARGET.name else [4])
    monkeypatch.setenv("ECS_PHYSICS_PRECOMPILE", "all")
    assert len(chosen_targets()) == 8
    monkeypatch.setenv("ECS_PHYSICS_PRECOMPILE", "macos-arm64, windows-x86-64-v3")
    assert [target.name for target in chosen_targets()] == ["macos-arm64", "windows-x86-64-v3"]


@pytest.mark.slow
def test_an_unknown_target_stops_the_build(tmp_path):
    error = build_wheel(tmp_path, "windows", fails=True)
    assert "ECS_PHYSICS_PRECOMPILE must be some of host, all, linux-x86-64-v2" in error
    assert "Traceback" not in error
    assert not list(tmp_path.iterdir())
