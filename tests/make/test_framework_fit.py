"""`latest`, beside a package that pins its framework."""

import pytest

from envgen.make.framework_fit import with_fitting_frameworks
from envgen.make.plan import Order, plan_folder
from envgen.resolve.request import Request
from envgen.resolve.resolver import Resolver


@pytest.fixture
def fit(envgen, mirror, matrix):
    mirror.pip("server", "0.2", "torch>=2.1", day="2023-12-01")
    mirror.pip("server", "0.8", "torch==2.7.1", day="2025-06-01")
    mirror.pip("server", "0.9", "torch==2.9.0", "torchvision==0.24.0", day="2025-11-01")
    mirror.pip("server", "1.0", "torch==2.10.0", 'torch==2.8.0; sys_platform == "win32"', day="2026-03-01")
    mirror.pip("plugin", "1.0", "torch<2.10")
    mirror.pip("relaxed", "1.0", "torch>=2", 'torch<2.5; extra == "old"')

    def fit(*pip, gpu="h100", torch="latest", locked=None, **more):
        request = Request(gpus=(gpu,), platform="linux-64", frameworks=(("torch", torch),), pip=pip, **more)
        plan, notes = with_fitting_frameworks(plan_folder(Order(resolver=Resolver(matrix, request))), locked or {})
        return str(plan.choice.builds[0].version), [note.message for note in notes]

    return fit


def test_latest_is_the_newest_that_a_current_release_allows(fit):
    version, (note,) = fit("server")
    assert (version, "server 1.0" in note) == ("2.10.0", True)


def test_a_package_that_accepts_the_newest_changes_nothing(fit):
    assert fit("relaxed", "unknown") == (fit()[0], [])


def test_an_older_release_is_taken_where_the_newest_cannot_be_had(fit):
    assert fit("plugin", "server")[0] == "2.9.0"
    assert fit("server<1")[0] == "2.9.0"
    assert fit("server", as_of="2026-02-01")[0] == "2.9.0"


def test_the_version_that_the_lock_keeps_decides(fit):
    assert fit("server", locked={"server": "0.8"})[0] == "2.7.1"


def test_a_pinned_framework_stays_and_no_index_is_asked(fit, mirror):
    assert (fit("server", torch="2.6"), mirror.requests) == (("2.6.0", []), [])


@pytest.mark.usefixtures("fit")
def test_the_package_that_moved_the_framework_cannot_fall_back_to_an_ancient_release(matrix):
    request = Request(gpus=("h100",), platform="linux-64", frameworks=(("torch", "latest"),), pip=("server",))
    plan, _ = with_fitting_frameworks(plan_folder(Order(resolver=Resolver(matrix, request))), {})
    assert "server>=0.8" in [line.text for line in plan.contents.pip]
