"""A kernel's key changes with all that it does and with nothing else, in code from outside the package."""

import importlib
import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ecs_physics.kernel import cache, host, targets, thread_pool
from ecs_physics.kernel.jit import Kernel

HEADING = """\
import collections, dataclasses, enum, functools, math, types
from typing import Annotated
import numpy as np
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.prefetch import span_of
from ecs_physics.kernel.layouts import Long, Role, Single
from ecs_physics.kernel.tables import Row, Span, Table
from ecs_physics.kernel.values import Value, value_type
"""
OTHER = """
BONUS = 1000
SPARE = 1

@helper
def deep(n):
    return n + 20

@helper
def shallow(n):
    return deep(n) * 2
"""
MAIN = """
from . import other
from .other import shallow

GAIN = 3

@value_type
class Pair(Value):
    p: float
    q: float

    def __matmul__(self, weight):
        return self.p * weight + self.q

class Data(Row):
    first: int
    second: int
    unused: Long
    pair: Pair

def unrelated():
    return 77

@formula
def scaled(n):
    if GAIN < 0:
        raise ValueError("the gain is negative")
    return n * GAIN

@helper
def near(n):
    return n + 100

@kernel
def run(data: Data) -> int:
    return near(data.first) + shallow(1) + scaled(5) + other.BONUS + int(data.pair @ 10.0)
"""
RESULT = 101 + 42 + 15 + 1000 + 67
CALLER = """
@formula
def result():
    return {}

class Data(Row):
    first: int

@kernel
def run(data: Data) -> int:
    return int(result())
"""
_numbers = itertools.count()


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Imports a new package, with `old` replaced by `new` in its modules, and returns the module `main`."""
    monkeypatch.syspath_prepend(tmp_path)

    def build(old="", new="", main=MAIN):
        assert old in main + OTHER
        package = f"cached_game_{next(_numbers)}"
        (tmp_path / package).mkdir()
        for name, source in (("__init__", ""), ("main", main), ("other", OTHER)):
            (tmp_path / package / f"{name}.py").write_text(HEADING + source.replace(old, new))
        importlib.invalidate_caches()
        return importlib.import_module(f"{package}.main")

    return build


def result_of(module):
    """The bytes are the same whatever the layout, so a field that moves or changes its type reads others."""
    data = module.Data.allocate()
    data._memory[:4] = (1).to_bytes(4, sys.byteorder)
    if hasattr(module, "Pair"):
        data._memory[4:8] = (2).to_bytes(4, sys.byteorder)
        data.pair = module.Pair(6.0, 7.0)
    return module.run(data)


def python(code, *folders, **environment):
    environment["PYTHONPATH"] = os.pathsep.join(map(str, (*folders, Path(__file__).parents[2])))
    return subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)


HARMLESS = {
    "another package": ("", ""),
    "a comment": ("n + 100", "n + 100  # why"),
    "a helper's docstring": ("def near(n):", 'def near(n):\n    """What."""'),
    "a kernel's docstring": ("-> int:", '-> int:\n    """What."""'),
    "a value type's docstring": ("(Value):", '(Value):\n    """What."""'),
    "an error message": ("is negative", "must not be negative"),
    "moved lines": ("@helper", "\n\n\n@helper"),
    "a wrapped line": ("deep(n) * 2", "deep(\n        n\n    ) * 2"),
    "an unrelated function": ("return 77", "return 78"),
    "an unrelated module attribute": ("SPARE = 1", "SPARE = 2"),
    "a module attribute named like a field": ("SPARE = 1", "q = 1"),
    "an unused field's name": ("unused: Long", "spare: Long"),
    "an unused field's type": ("unused: Long", "unused: float"),
    "a row's method named like a field": ("    pair: Pair", "    pair: Pair\n    def q(self): return 1"),
}


@pytest.mark.parametrize("edit", HARMLESS)
def test_an_edit_that_changes_no_code_keeps_the_key(edit, build):
    assert build(*HARMLESS[edit]).run.file_name == build().run.file_name


EDITS = {
    "the kernel": ("shallow(1)", "shallow(2)", 2),
    "a helper": ("n + 100", "n - 100", -200),
    "a nested helper in another module": ("n + 20", "n + 21", 2),
    "a formula": ("n * GAIN", "n + GAIN", -7),
    "the condition of a raise": ("GAIN < 0", "GAIN < 1", 0),
    "a constant": ("GAIN = 3", "GAIN = 4", 5),
    "a module attribute": ("BONUS = 1000", "BONUS = 2000", 1000),
    "a field's offset": ("first: int\n    second: int", "second: int\n    first: int", 1),
    "a field's type": ("first: int\n    second: int", "first: Long", 2 << 32),
    "a field's precision": ("pair: Pair", "pair: Single[Pair]", 0),
    "inlining": ("@helper\ndef near", "@inlined\ndef near", 0),
}


@pytest.mark.skipif(sys.byteorder != "little", reason="two fields are read as one")
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_that_a_kernel_reaches_is_compiled(edit, build, kernels):
    old, new, change = EDITS[edit]
    assert result_of(build()) == RESULT
    assert result_of(build(old, new)) == RESULT + change
    assert len(list(kernels.iterdir())) == 2


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [("weight + self.q", "weight - self.q", -14), ("p: float\n    q: float", "q: float\n    p: float", 9)],
)
def test_an_edit_to_a_value_type_is_compiled_in_the_next_process(old, new, change, build, tmp_path):
    assert result_of(build()) == RESULT
    name = build(old, new).__name__
    done = python(f"import {name}, {__name__}; print({__name__}.result_of({name}))", tmp_path)
    assert done.stdout.strip() == str(RESULT + change), done.stderr


ROUTES = {  # some definitions and an expression that is 1, and an edit that makes it 2
    "a default": ("def f(n=1): return n", "f()", "n=1", "n=2"),
    "a keyword default": ("def f(*, n=1): return n", "f()", "n=1", "n=2"),
    "a closure": ("f = (lambda n: lambda: n)(1)", "f()", "(1)", "(2)"),
    "a cached function": ("@functools.cache\ndef f(): return 1", "f()", "return 1", "return 2"),
    "a function's attribute": ("def f(): pass\nf.n = 1", "f.n", "n = 1", "n = 2"),
    "a partial": ("f = functools.partial(max, 0, 1)", "f()", "0, 1", "0, 2"),
    "a bound method": ("class C(int):\n    def f(self): return +self\nf = C(1).f", "f()", "C(1)", "C(2)"),
    "a built-in's bound method": ("f = {0: 1}.get", "f(0)", "0: 1", "0: 2"),
    "an array": ("A = np.arange(1, 2000)", "int(A[0])", "(1, 2000)", "(2, 2001)"),
    "the sign of zero": ("Z = -0.0", "1.5 + math.copysign(0.5, Z)", "-0.0", "0.0"),
    "a set": ("S = {'a', 'b'}", "len(S) - 1", "'b'", "'b', 'c'"),
    "an enum": ("class E(enum.Enum):\n    A = 1\nA = E.A", "A.value", "A = 1", "A = 2"),
    "a cycle": ("C = types.SimpleNamespace(n=1)\nC.me = C", "C.me.n", "n=1", "n=2"),
    "a default dict": ("D = collections.defaultdict(lambda: 1)", "D.default_factory()", ": 1", ": 2"),
    "a named tuple": ("T = collections.namedtuple('T', 'a b')(1, 2)", "T.a", "a b", "b a"),
    "a dataclass's default": ("@dataclasses.dataclass\nclass C:\n    n: int = 1", "C().n", "= 1", "= 2"),
    "a dataclass's own operator": (
        "@dataclasses.dataclass\nclass C:\n    def __eq__(self, other): return 1",
        "C() == 0",
        "return 1",
        "return 2",
    ),
    "a method of an object with slots": (
        "@dataclasses.dataclass(slots=True)\nclass C:\n    def f(self): return 1\nc = C()",
        "c.f()",
        "return 1",
        "return 2",
    ),
    "a base class": ("class B:\n    n = 1\nclass C(B): pass", "C.n", "n = 1", "n = 2"),
    "a metaclass": ("class M(type):\n    n = 1\nclass C(metaclass=M): pass", "C.n", "n = 1", "n = 2"),
    "a class in a function": ("N = 1\ndef f():\n    class C: n = N\n    return C.n", "f()", "N = 1", "N = 2"),
    "a row's constant": ("class R(Row):\n    N = 1\n    x: int", "R.N", "N = 1", "N = 2"),
    "an offset by name": (
        "class R(Row):\n    a: int\n    b: int\n    c: int",
        "span_of(R, 'b') // 4",
        "b: int\n    c: int",
        "c: int\n    b: int",
    ),
    "a module that is passed on": ("from . import other\ndef f(m): return m.SPARE", "f(other)", "RE = 1", "RE = 2"),
    "a module in a class": ("from . import other\nclass C: m = other", "C.m.SPARE", "RE = 1", "RE = 2"),
    "getattr": ("from . import other", "getattr(other, 'SPARE')", "RE = 1", "RE = 2"),
    "an import in a function": ("def f():\n    from .other import SPARE\n    return SPARE", "f()", "RE = 1", "RE = 2"),
    "a module's __getattr__": (
        "from . import other\nother.__getattr__ = lambda name: {'n': 1}[name] if name == 'n' else getattr(0, name)",
        "other.n",
        "'n': 1",
        "'n': 2",
    ),
    "a module named like a standard one": (
        "wave = {'__name__': 'wave', '__file__': __file__}\nf = eval('lambda: 1', wave)",
        "f()",
        ": 1",
        ": 2",
    ),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_formula_is_followed_along_every_route(route, build):
    definitions, expression, old, new = ROUTES[route]
    main = definitions + CALLER.format(expression)
    before, again, after = build(main=main), build(main=main), build(old, new, main)
    assert before.run.file_name == again.run.file_name != after.run.file_name
    assert (result_of(before), result_of(after)) == (1, 2)


def test_a_numba_function_counts_with_its_options(build):
    main = "import numba\n@numba.njit(fastmath=False)\ndef f(): return 1" + CALLER.format("f()")
    edits = ("", ""), ("", ""), ("return 1", "return 2"), ("False", "True")
    first, again, *others = (build(*edit, main).run.file_name for edit in edits)
    assert first == again
    assert len({first, *others}) == 3


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("int], 3]", "int], 4]"),
        ("Span[int]", "Span[Single[float]]"),
        ("x: int", "x: int\n    y: int"),
        ("n: int", "n: float"),
    ],
)
def test_lengths_strides_and_parameters_count(old, new, build):
    main = """
class Item(Row):
    x: int
class Data(Row):
    items: Annotated[Table[Item], Role.LASTING]
    few: Annotated[Span[int], 3]
@kernel
def run(data: Data, n: int) -> int:
    return int(data.items[1].x + data.few[1] + n)
"""
    assert build(old, new, main).run.file_name != build(main=main).run.file_name


def test_a_second_import_loads_from_the_cache_and_a_damaged_file_is_compiled_again(build, kernels):
    first = build()
    assert not first.run.load_cached()
    assert result_of(first) == RESULT
    assert build().run.load_cached()
    entry = kernels / first.run.file_name
    whole = entry.read_bytes()
    for damaged in (b"", whole[:-1], whole[:-1] + bytes([whole[-1] ^ 1])):
        entry.write_bytes(damaged)
        assert not build().run.load_cached()
    assert result_of(build()) == RESULT
    assert build().run.load_cached()


def test_keys_are_the_same_in_any_process_and_need_no_numba(build, tmp_path):
    sets = "S = {'a', 'b', 'c', 'd'}" + CALLER.format("len(S) + ('a' in {'a', 'b', 'c', 'd'})")
    modules = [build(), build(main=sets)]
    modules += [build(main=route[0] + CALLER.format(route[1])) for route in ROUTES.values()]
    engine = vars(thread_pool).values()
    wanted = [module.run for module in modules] + [each for each in engine if isinstance(each, Kernel)]
    code = f"""
import pkgutil, sys
print(*(pkgutil.resolve_name(name).file_name for name in {[each.name for each in wanted]}), "numba" in sys.modules)
"""
    for seed in ("1", "2"):  # the second also reads the modules' bytecode from disk
        done = python(code, tmp_path, PYTHONHASHSEED=seed)
        assert done.stdout.split() == [*(each.file_name for each in wanted), "False"], done.stderr


V2 = "cx16 popcnt sahf sse3 sse4.1 sse4.2 ssse3"
V3 = f"{V2} avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
V4 = f"{V3} avx512bw avx512cd avx512dq avx512f avx512vl"


@pytest.mark.parametrize(
    ("triple", "features", "name", "width"),
    [
        ("x86_64-unknown-linux-gnu", V4, "x86-64-v4", 16),
        ("x86_64-unknown-linux-gnu", f"{V3} avx512f avx512cd", "x86-64-v3", 8),
        ("x86_64-pc-windows-msvc", V3, "x86-64-v3", 8),
        ("x86_64-apple-darwin23", f"{V2} avx", "x86-64-v2", 4),
        ("x86_64-unknown-linux-gnu", V4.replace("movbe", ""), "x86-64-v2", 4),
        ("x86_64-unknown-linux-gnu", "", "x86-64", 4),
        ("aarch64-unknown-linux-gnu", "neon", "arm64", 4),
        ("arm64-apple-darwin23", "", "arm64", 4),
    ],
)
def test_the_best_tier_has_lanes_that_fill_the_processors_registers(triple, features, name, width):
    best = targets.targets_for(triple, features.split())[-1].tier
    assert (best.name, best.width) == (name, width)


def test_a_lower_tier_can_be_chosen_and_has_keys_of_its_own(build, tmp_path):
    lowest, run = host.RUNNABLE[0].tier, build().run
    code = (
        f"import pkgutil, {host.__name__} as h; print(h.TARGET.tier.name, pkgutil.resolve_name({run.name!r}).file_name)"
    )
    name, file_name = python(code, tmp_path, ECS_PHYSICS_TIER=lowest.name).stdout.split()
    assert name == lowest.name
    assert (file_name == run.file_name) == (lowest == host.TARGET.tier)


def test_a_tier_that_the_processor_lacks_is_refused():
    done = python("import ecs_physics", ECS_PHYSICS_TIER="x86-64-v9")
    assert "ValueError: ECS_PHYSICS_TIER must be one that this processor runs" in done.stderr


def test_an_entry_is_only_good_under_its_own_name(kernels):
    cache.write(kernels / "a", b"content")
    assert cache.read(kernels / "a") == b"content"
    assert cache.read((kernels / "a").rename(kernels / "b")) is None
    assert cache.read(kernels / "a") is None


def test_a_failed_write_leaves_no_file_and_keeps_the_old_one(kernels, monkeypatch):
    def full_disk(entry, content):
        assert len(list(kernels.iterdir())) == 2  # the write has begun
        raise OSError("no space left")

    cache.write(kernels / "old", b"before")
    with monkeypatch.context() as patch:
        patch.setattr(cache, "_checksum", full_disk)
        cache.write(kernels / "old", b"after")
        cache.write(kernels / "new", b"after")
    assert [entry.name for entry in kernels.iterdir()] == ["old"]
    assert cache.read(kernels / "old") == b"before"
