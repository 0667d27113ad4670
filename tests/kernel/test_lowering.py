"""A kernel's control flow and statements give what Python gives for the same source."""

import itertools

import pytest

from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.jit import kernel
from ecs_physics.kernel.maths import ZERO, Vec3, dot

STEPS = (3, 5, 7)
MIXED = (2, 0.5)


@helper
def _divide(first, second):
    return first // 3, second * 0.5


@helper
def _weigh(first, second, third):
    return first + 10 * second + 100 * third


@helper
def _positive(number):
    if number <= 0:
        raise ValueError("it is not")
    return number


@helper
def _twice_positive(number):
    return 2 * _positive(number)


def counts_up_and_down(first: int, second: int) -> int:
    total = 0
    for number in range(first):
        total = 3 * total + number
    for number in range(first, second):
        total = 3 * total + number
    for number in range(second, first, -2):
        total = 3 * total + number
    for number in range(-4, first, second | 1):
        total = 3 * total + number
    return total


def keeps_the_last_number_of_a_loop(first: int, second: int) -> int:
    number = -100
    for number in range(first, second):
        if number == 3:
            break
    else:
        return number + 1000
    return number


def swaps_in_a_loop(first: int, second: int) -> int:
    low, high, before = first, second, 0
    for _ in range(5):
        before = low
        low, high = high, low + high
    return _weigh(before, low, high)


def leaves_nested_loops_in_every_way(first: int, second: int) -> int:
    total, outer = 0, 0
    while outer < 6 and total < 400:
        outer += 1
        if outer == first:
            continue
        for inner in range(outer):
            if inner == second:
                continue
            if inner + first == 7:
                break
            if total == 33:
                return -outer
            total += inner * outer
    return total


def assigns_on_some_paths_only(first: int, second: int) -> int:
    total = 0
    if first > 0:
        found = first
    for number in range(second):
        if number % 3 == 0:
            earlier = number + first
        total += earlier
    return total + (found if first > 0 else 0)


def widens_and_reuses_variables(first: int, second: int) -> int:
    total, point = 0, ZERO
    for number in range(second):
        total = total + 0.25 * number
        point = point + Vec3(total, 1.0, first) if number & 1 else point * 2.0
    point = dot(point, point)
    return int(16 * (total + point))


def repeats_an_operand(first: int, second: int) -> int:
    return _weigh(first * first, first * second, second * first - second * second) + _weigh(first, second, first)


def uses_tuples(first: int, second: int) -> int:
    whole, half = pair = _divide(first, second)
    total = STEPS[first % 3] + MIXED[0] * pair[0] + MIXED[1] * pair[1] + _weigh(first, *pair)
    for step in STEPS:
        total += step * whole + half
    return int(4 * total)


def short_circuits(first: int, second: int) -> int:
    return (first and second) + 10 * (first or second) + 100 * (0 < first < second or not second)


@pytest.mark.parametrize(
    "function",
    [
        counts_up_and_down,
        keeps_the_last_number_of_a_loop,
        swaps_in_a_loop,
        leaves_nested_loops_in_every_way,
        assigns_on_some_paths_only,
        widens_and_reuses_variables,
        repeats_an_operand,
        uses_tuples,
        short_circuits,
    ],
)
def test_a_kernel_gives_what_python_does(function):
    cases = list(itertools.product(range(-6, 7), repeat=2))
    compiled = kernel(function)
    assert [compiled(*case) for case in cases] == [function(*case) for case in cases]


def test_a_failure_comes_up_through_every_helper():
    @kernel
    def run(number: int) -> int:
        return _weigh(1, 1, 1) + _twice_positive(number)

    assert run(4) == 119
    with pytest.raises(IndexError):
        run(0)


def test_a_range_with_a_step_of_zero_fails():
    @kernel
    def run(step: int) -> int:
        total = 0
        for number in range(9, 0, step):
            total += number
        return total

    assert (run(-4), run(4)) == (15, 0)
    with pytest.raises(IndexError):
        run(0)


def test_a_statement_that_has_no_type_is_named():
    @kernel
    def run(number: int) -> int:
        return int(Vec3(number, 0.0, 0.0).x + number.missing)

    with pytest.raises(Exception, match=r"(?s)missing.*test_lowering\.py"):
        run(1)
