"""Which of the wished-for versions a solve grants."""

from hypothesis import given
from hypothesis import strategies as st

from envgen.lock.conda_half import granting
from envgen.lock.errors import Conflict
from envgen.lock.lockfile import Locked


@given(st.lists(st.sets(st.integers(0, 11), min_size=1, max_size=3), max_size=4))
def test_a_wish_is_given_up_only_for_earlier_ones(conflicts):
    def fails(numbers):
        return any(conflict <= set(numbers) for conflict in conflicts)

    def solve_with(wishes):
        numbers = [int(wish[1:].partition("=")[0]) for wish in wishes]
        if fails(numbers):
            raise Conflict("conda", "")
        return [Locked(manager="conda", name=f"p{number}", version="1", url="", sha256="") for number in numbers]

    expected = []
    for number in range(12):
        if not fails([*expected, number]):
            expected.append(number)
    solution = granting(solve_with, [f"p{number}==1" for number in range(12)], [])
    assert [package.name for package in solution] == [f"p{number}" for number in expected]
