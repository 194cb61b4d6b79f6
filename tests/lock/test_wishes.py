"""Which of the wished-for versions a solve grants."""

from hypothesis import given
from hypothesis import strategies as st

from envgen.lock.conda_half import granting
from envgen.lock.conda_solver import CondaSolver
from envgen.lock.job import Conflict
from envgen.lock.lockfile import Locked
from tests.lock.common import MAKE, locked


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


def test_a_dated_lock_spends_no_solve_on_a_release_without_a_build_for_the_python(envgen, mirror, monkeypatch):
    for name in ("one", "two", "three"):
        for version, day, python in [("1.0", "2019-01-01", "3.7.*"), ("2.0", "2021-12-01", "3.10.*"), ("3.0", "2025-01-01", "3.10.*")]:  # fmt: skip
            mirror.conda(name, version, f"python {python}")
            mirror.pip(name, version, day=day)
    solves, solved = [], CondaSolver._solved
    monkeypatch.setattr(CondaSolver, "_solved", lambda *arguments: solves.append(arguments) or solved(*arguments))
    envgen(*MAKE, "--tensorflow", "2.10.1", "--python", "3.10", "--conda=one", "--conda=two", "--conda=three", "--as-of", "2020-01-01")  # fmt: skip
    assert ([locked()[f"conda:{name}"] for name in ("one", "two", "three")], len(solves)) == (["2.0"] * 3, 2)
