"""envgen without the limits of tested.json: `python -m tests.proof.unlimited make ...` takes the newest packages."""

from contextlib import AbstractContextManager
from unittest import mock

from envgen.__main__ import main
from envgen.facts import tested


def without_tested_limits() -> AbstractContextManager[object]:
    return mock.patch.object(tested, "proven_series", return_value=[])


if __name__ == "__main__":
    with without_tested_limits():
        main()
