"""Small kernels, against the same code in Python."""

import math
import os
import subprocess
import sys
from typing import Annotated

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ecs_physics.kernel import cache, lanes, maths
from ecs_physics.kernel.decorators import formula, helper, inlined
from ecs_physics.kernel.host import WIDTH
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.layouts import Byte, Lanes, Long, Role, Single, Wide
from ecs_physics.kernel.maths import ZERO, Pose, Vec3
from ecs_physics.kernel.tables import Row, Span, Table, layout_of, overlay, scratch
from ecs_physics.kernel.values import Value, assemble, flatten, value_type


def rows_of(item):
    return Annotated[Table[item], Role.SCRATCH]


def assert_same_bits(found, expected):
    assert found.dtype == expected.dtype
    assert_array_equal(found.view(f"u{found.itemsize}"), expected.view(f"u{found.itemsize}"))


@formula
def tangle(pose):
    """Has every operator, and many a product that a compiler could fuse with a sum."""
    q = maths.normalised(pose.rotation)
    turn = maths.compose(maths.from_large_rotation_vector(pose.position), q)
    tensor = maths.rotate_tensor(q, maths.Symmetric(lanes.absolute(pose.position) + 0.1, ZERO))
    v = maths.inverted(tensor) @ maths.to_rotation_vector(lanes.signed(turn, turn.w))
    v = lanes.select(((v.x >= v.y) & (v.z != 0.0)) | (v.x <= -1), maths.capped(v, 0.7), -v / 3)
    return Pose(lanes.clamp(v, -2.0, 2.0) + maths.perpendicular(maths.unit(v, maths.X_AXIS)) * 1e-3, turn)


def test_a_formula_gives_the_same_bits_in_python_and_compiled():
    class Poses(Row):
        poses: rows_of(Pose)

    @kernel
    def apply(root: Poses) -> None:
        for index in range(root.poses.count):
            root.poses[index] = tangle(root.poses[index])

    given, root = np.random.default_rng(0).normal(size=(200, 7)), Poses.allocate()
    root.poses.extend(given)
    apply(root)
    assert_same_bits(root.poses.used, np.array([flatten(tangle(assemble(Pose, iter(row)))) for row in given.tolist()]))


@pytest.mark.parametrize("width", [4, 8, 16])
def test_lanes_of_any_width_give_the_bits_of_numpys_float32(width):
    class Poses(Row):
        poses: rows_of(Annotated[Pose, Lanes(width)])

    @kernel
    def apply(root: Poses) -> None:
        for index in range(root.poses.count):
            root.poses[index] = tangle(root.poses[index])

    given, root = np.random.default_rng(0).normal(size=(20, 7, width)).astype(np.float32), Poses.allocate()
    root.poses.extend(given)
    apply(root)
    assert_same_bits(root.poses.used, np.stack(flatten(tangle(assemble(Pose, iter(given.swapaxes(0, 1))))), axis=1))


class Inner(Row):
    flag: bool
    exact: float


class Mixed(Row):
    flag: bool
    small: int
    large: Long
    narrow: Single[float]
    point: Single[Vec3]
    inner: Inner
    few: Annotated[Span[int], 3]
    wide: Wide[float]


def test_a_row_is_laid_out_like_a_c_struct():
    layout = layout_of(Mixed)
    offsets = {name: offset for name, (_, offset) in layout.fields.items()}
    assert offsets == {"flag": 0, "small": 4, "large": 8, "narrow": 16, "point": 20, "inner": 32, "few": 48, "wide": 64}
    assert (layout.dtype.itemsize, layout.alignment) == (64 + 4 * WIDTH, 4 * WIDTH)
    assert Mixed.allocate()._as_parameter_.value % 64 == 0


def test_kernels_python_and_numpy_see_the_same_fields_even_after_growth():
    class Many(Row):
        items: rows_of(Mixed)

    @kernel
    def fill(root: Many, index: int, x: float) -> int:
        row = root.items[index]
        row.flag = not row.flag
        row.small = -7
        row.large = 1 << 40
        row.narrow = x
        row.point = Vec3(x, 2.0, 3.0)
        row.inner.exact = x
        row.few[2] = row.few[1] + 1
        row.wide = x
        return row.small

    root = Many.allocate()
    for index in (3, 500):
        root.items.reserve(index + 2)
        root.items[index].few[1] = 41
        assert fill(root, index, 0.1) == -7
    narrowed = float(np.float32(0.1))
    for index in (3, 500):
        row, record = root.items[index], root.items.data[index]
        assert (row.flag, row.small, row.large, row.narrow) == (True, -7, 1 << 40, narrowed)
        assert (row.point, row.inner.flag, row.inner.exact) == (Vec3(narrowed, 2.0, 3.0), False, 0.1)
        assert (record["few"].tolist(), record["wide"].tolist()) == ([0, 41, 42], [narrowed] * WIDTH)
    assert np.flatnonzero(root.items.data.view(np.uint8).reshape(len(root.items.data), -1).any(1)).tolist() == [3, 500]


def test_narrow_fields_widen_when_read():
    @kernel
    def square(row: Mixed) -> int:
        row.inner.exact = row.narrow * row.narrow
        return row.small * row.small

    row = Mixed.allocate()
    row.small, row.narrow = -(2**31), 0.1
    assert square(row) == 2**62
    assert row.inner.exact == row.narrow * row.narrow != float(np.float32(row.inner.exact))


@pytest.mark.parametrize("width", [4, 8, 16])
def test_lanes_gather_and_scatter_and_never_write_row_0(width):
    class Body(Row):
        tag: int
        pose: Single[Pose]
        mass: Single[float]

    class Bodies(Row):
        chosen: Annotated[int, Lanes(width)]
        tags: Annotated[int, Lanes(width)]
        poses: Annotated[Pose, Lanes(width)]
        bodies: rows_of(Body)

    @kernel
    def scale(root: Bodies) -> None:
        body = root.bodies[root.chosen]
        root.tags = body.tag
        root.poses = body.pose
        body.pose = body.pose * body.mass

    random, root = np.random.default_rng(0), Bodies.allocate()
    root.bodies.resize(40)
    bodies, fields = root.bodies.data, np.frombuffer(root._memory, layout_of(Bodies).dtype)[0]
    bodies["tag"], bodies["pose"] = -np.arange(40), random.normal(size=(40, 7))
    bodies["mass"] = random.uniform(2, 3, 40)
    chosen = np.r_[0, 39, 0, random.permutation(np.arange(1, 39))[: width - 3]]
    fields["chosen"], expected = chosen, bodies.copy()
    scale(root)
    assert_array_equal(fields["tags"], -chosen)
    assert_same_bits(fields["poses"], expected["pose"][chosen].T)
    expected["pose"][chosen[chosen > 0]] *= expected["mass"][chosen[chosen > 0], None]
    assert bodies.tobytes() == expected.tobytes()


def test_lanes_reduce_to_scalars():
    class Eight(Row):
        numbers: Annotated[float, Lanes(8)]
        least: float
        fifth: float
        found: bool
        first: int

    @kernel
    def reduce(row: Eight, limit: float) -> int:
        row.least = lanes.least_lane(row.numbers)
        row.fifth = lanes.lane_at(row.numbers, 5)
        row.found = lanes.any_lane(row.numbers < limit)
        row.first = lanes.lowest_bit(lanes.lane_bits(row.numbers == row.least))
        return lanes.lane_bits((row.numbers < limit) & (lanes.lane_numbers(row.numbers) != 2))

    row = Eight.allocate()
    for numbers in np.random.default_rng(0).integers(-1, 9, (50, 8)):
        np.frombuffer(row._memory, np.float32)[:8] = numbers
        assert reduce(row, 0.0) == sum(1 << lane for lane in range(8) if numbers[lane] < 0 and lane != 2)
        assert (row.least, row.fifth) == (numbers.min(), numbers[5])
        assert (row.found, row.first) == ((numbers < 0).any(), numbers.argmin())


@formula
def compare(p, q):
    return (p < q) * 1.0 + (p <= q) * 2.0 + (p == q) * 4.0 + (p != q) * 8.0 + lanes.is_set(p) * 16.0


def test_nan_compares_as_in_python():
    @kernel
    def compiled(p: float, q: float) -> int:
        return int(compare(p, q))

    pairs = [(p, q) for p in (-0.0, 0.0, math.inf, math.nan) for q in (0.0, math.inf, math.nan)]
    assert [compiled(*pair) for pair in pairs] == [compare(*pair) for pair in pairs]


class Pair(Row):
    low: int
    high: int


class Whole(Row):
    both: Long


@helper
def set_pair(pair, low, high):
    pair.low, pair.high = low, high


@inlined
def joined(pair):
    return overlay(pair, Whole).both


def test_scratch_rows_are_separate_and_an_overlay_is_not():
    @kernel
    def subtract(number: int) -> int:
        first, second = scratch(Pair), scratch(Pair)
        set_pair(first, number, 5)
        set_pair(second, 1, 2)
        return joined(first) - joined(second)

    assert subtract(9) == subtract.function(9) == (3 << 32) + 8


@formula
def branching(x):
    return x if x > 0.0 else -x


def test_a_formula_that_branches_is_refused(kernels):
    @kernel
    def caller(x: float) -> int:
        return int(branching(x))

    with pytest.raises(Exception, match="a formula cannot branch: use `select`, or make it a helper"):
        caller(1.0)
    assert not kernels.exists()


def test_nested_functions_and_classes_of_one_name_stay_apart():
    def made(first, second, gain):
        kind = value_type(type("Twin", (Value,), {"__annotations__": {first: float, second: float}}))

        @formula
        def scaled(x: float) -> float:
            return x * gain

        @helper
        def read(twin) -> float:
            return scaled(twin.x)

        class Holder(Row):
            twin: kind

        @kernel
        def run(holder: Holder) -> int:
            return int(read(holder.twin))

        holder = Holder.allocate()
        holder.twin = kind(1.0, 2.0)
        return run(holder)

    assert (made("x", "y", 10.0), made("y", "x", 100.0)) == (10, 200)


GAIN = 2


@helper
def gained(x: int) -> int:
    return x * GAIN


def test_a_global_that_is_rebound_puts_nothing_stale_in_the_cache(monkeypatch):
    @kernel
    def double(x: int) -> int:
        return gained(x)

    stored = cache.folder() / double.file_name
    monkeypatch.setitem(globals(), "GAIN", 3)
    assert (double(1), stored.exists()) == (3, False)


def test_a_checked_build_poisons_scratch_memory_and_lets_a_prefetch_go_anywhere(tmp_path):
    (tmp_path / "checked.py").write_text(
        """
from typing import Annotated
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.layouts import Role
from ecs_physics.kernel.prefetch import prefetch_row
from ecs_physics.kernel.tables import Row, Table, scratch

class Item(Row):
    number: int
    real: float

class Root(Row):
    items: Annotated[Table[Item], Role.SCRATCH]

@kernel
def peek(root: Root, index: int) -> None:
    prefetch_row(root.items, 1000, 0, 64)
    root.items[index].real = scratch(Item).real

root = Root.allocate()
root.items.data["real"] = 0
peek(root, 0)
print(root.items[0].real, root.items[0].number)
peek(root, 1000)
"""
    )
    switches = {"NUMBA_BOUNDSCHECK": "1", "ECS_PHYSICS_CACHE": str(tmp_path)}
    ran = subprocess.run(
        [sys.executable, tmp_path / "checked.py"], env=os.environ | switches, capture_output=True, text=True
    )
    assert ran.stdout.split() == ["nan", "-1"]
    assert "IndexError" in ran.stderr


@pytest.mark.parametrize("width", [4, 8])
def test_64_bit_lanes_read_and_write_every_kind_of_field_as_scalar_code_does(width):
    class Body(Row):
        flag: bool
        tiny: Byte
        small: int
        large: Long
        narrow: Single[maths.Spatial]
        pose: Pose

    class Bodies(Row):
        chosen: Annotated[int, Lanes(width, 64)]
        bodies: rows_of(Body)

    @inlined
    def change(body):
        pose, narrow = tangle(body.pose), body.narrow
        body.pose = lanes.select(body.flag, pose, pose * narrow.angular.z)
        body.narrow = narrow * narrow * pose.position.x
        body.large, body.small, body.tiny = body.large + body.small * body.small, body.tiny, body.tiny - 1
        body.flag = narrow.linear.y > 0.0

    @kernel
    def apply(root: Bodies, row: int) -> None:
        if row:
            change(root.bodies[row])
        else:
            change(root.bodies[root.chosen])

    random, root = np.random.default_rng(0), Bodies.allocate()
    bodies = root.bodies.data
    bodies["flag"], bodies["tiny"] = np.arange(16) % 3, random.integers(-99, 99, 16)
    bodies["small"], bodies["large"] = random.integers(-(2**31), 2**31, 16), random.integers(-(2**60), 2**60, 16)
    bodies["narrow"], bodies["pose"] = random.normal(size=(16, 6)), random.normal(size=(16, 7))
    chosen, before = np.r_[15, 0, random.permutation(np.arange(1, 15))[: width - 2]], bodies.tobytes()
    np.frombuffer(root._memory, np.int64)[:width] = chosen
    apply(root, 0)
    in_lanes = bodies.tobytes()
    bodies.view(np.uint8)[:] = np.frombuffer(before, np.uint8)
    for row in chosen[chosen > 0].tolist():
        apply(root, row)
    assert bodies.tobytes() == in_lanes != before


def test_a_broadcast_keeps_64_bits_and_the_least_lane_is_the_first():
    class Four(Row):
        numbers: Annotated[float, Lanes(4, 64)]

    @kernel
    def fill(row: Four, x: float) -> int:
        lane = lanes.lane_of_least(row.numbers)
        row.numbers = lanes.select(lanes.lane_numbers(row.numbers) == lane, lanes.broadcast(x, row.numbers), 1 / 3)
        return lane

    row = Four.allocate()
    numbers = np.frombuffer(row._memory, np.float64)
    for given, first in (([3, 2, 2, 5], 1), ([1, 1, 1, 1], 0), ([4, 3, 2, 1], 3), ([math.nan] * 4, 0)):
        numbers[:] = given
        assert fill(row, 0.1) == first
        assert numbers.tolist() == [0.1 if lane == first else 1 / 3 for lane in range(4)]
