"""Many company mirrors and private indexes give no upload dates. A date that nobody typed gives way to them."""

from collections.abc import Callable
from dataclasses import replace

from packaging.version import Version

from envgen.lock.job import SETUPTOOLS, LockJob, Solution
from envgen.lock.uv_solver import best_file
from envgen.model.codes import LockCode
from envgen.model.findings import EnvgenError


def solve_despite_missing_dates(job: LockJob, python: Version, solve: Callable[[LockJob], Solution]) -> Solution:
    """The packages that have no dates get the newest versions that fit, and the solution lists them."""
    while True:
        try:
            solution = solve(job)
        except EnvgenError as error:
            names = set(error.finding.about) - set(job.dateless)
            if error.finding.code != LockCode.NO_UPLOAD_DATES or job.date_is_typed or not names:
                raise
            if not job.dateless and _has_no_dates_at_all(job, python):
                return replace(solve(replace(job, as_of=None)), is_dateless=True)
            job = replace(job, dateless=sorted({*job.dateless, *names}))
        else:
            return replace(
                solution, dateless=[package for package in solution.packages if package.name in job.dateless]
            )


def _has_no_dates_at_all(job: LockJob, python: Version) -> bool:
    """Every mirror has setuptools. If that has no date, it is the main index that lacks them, and not a private one."""
    setuptools = best_file(job, python, SETUPTOOLS)
    return setuptools is not None and not setuptools.uploaded
