"""Work grows with the job. It is counted in lines of Python; `benchmarks/scaling.py` has the times."""

import sys

import pytest

from benchmarks import scaling
from tests.integrations.test_esper import _own_esper_world  # noqa: F401


def lines_run(work):
    count = 0

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(before)
    return count


@pytest.mark.parametrize("case", [case for case in scaling.CASES if case is not scaling.events_in_a_system])
def test_four_times_the_job_is_four_times_the_work(case):
    case(5)()
    assert lines_run(case(160)) < 4.3 * lines_run(case(40))
