"""`check` and `make` share their rules, so neither may contradict the other."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from envgen.diagnose.check.checker import Checker
from envgen.facts.matrix import load_matrix
from envgen.frameworks import FRAMEWORKS
from envgen.make.plan import Order, plan_folder
from envgen.model.codes import StackCode
from envgen.model.findings import errors_in
from envgen.model.versions import short, sm_name
from envgen.resolve import fleet
from envgen.resolve.request import Request
from envgen.resolve.resolver import Resolver

MATRIX = load_matrix()
CARDS = st.sampled_from([sm_name(capability) for capability in sorted(MATRIX.served)])
DRIVERS = st.sampled_from([None, None, None, "418.67", "440.33", "460.91", "470.82", "535.104", "570.86", "590.44"])
WITH_CUDA = st.sampled_from([name for name, platform in MATRIX.platforms.items() if platform.has_cuda])
EXTRAS = st.sampled_from([{}, {}, {"conda": ("pandas",)}, {"pip": ("tqdm", "scipy")}, {"pip": ("tensorflow-text",)}])


@st.composite
def requests(draw):
    if draw(st.integers(0, 5)) == 5:
        request = Request(gpus=("none",), platform=draw(st.sampled_from(list(MATRIX.platforms))))
    else:
        request = Request(gpus=(draw(CARDS),), platform=draw(WITH_CUDA), driver=draw(DRIVERS))
    first, *others = draw(st.lists(st.sampled_from(list(FRAMEWORKS)), min_size=1, max_size=2, unique=True))
    releases = sorted({str(build.version) for build in MATRIX.builds(first) if request.platform in build.pythons})
    pins = {first: draw(st.sampled_from(releases or ["latest"])), **dict.fromkeys(others, "latest")}
    return request.having({**pins, **draw(EXTRAS), "allow_jit": draw(st.booleans())})


def written(resolver, directory):
    plan = plan_folder(Order(resolver=resolver))
    (directory / "environment.yml").write_text(plan.environment)
    (directory / plan.wheel.file).touch()
    return directory / "environment.yml"


def objections(path, request):
    machine = Request(gpus=request.gpus, platform=request.platform, driver=request.driver)
    return [
        finding
        for finding in Checker(MATRIX, offline=False, is_trusted=False).check(path, machine, request.platform).findings
        if finding.severity != "note"
    ]


def require_a_pass(resolver, directory):
    found = objections(written(resolver, directory), resolver.request)
    # `make` has told of these itself.
    told = [StackCode.DRIVER_PARTIAL_SUPPORT, *[StackCode.JIT_SLOW_START] * resolver.best.allow_jit]
    if resolver.request.cpu_only and "tensorflow-text" in resolver.request.pip:
        told.append(StackCode.DUPLICATE_TENSORFLOW)  # Without the lock, pip adds `tensorflow` to `tensorflow-cpu`.
    assert [finding.message for finding in found if finding.severity == "error" or finding.code not in told] == []


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_the_newest_of_each_series_passes_on_each_architecture(tmp_path, framework):
    series = dict.fromkeys(short(build.version) for build in MATRIX.builds(framework))
    checked = 0
    for gpu in [*fleet.every_architecture(MATRIX), "none"]:
        for name, platform in MATRIX.platforms.items():
            for pin in series if platform.has_cuda or gpu == "none" else ():
                resolver = Resolver(MATRIX, Request(gpus=(gpu,), platform=name).having({framework: pin}))
                if resolver.best:
                    require_a_pass(resolver, tmp_path)
                    checked += 1
    assert checked > 3 * len(series)


@given(requests())
def test_whatever_make_writes_passes(tmp_path, request_):
    resolver = Resolver(MATRIX, request_)
    assume(resolver.best)
    require_a_pass(resolver, tmp_path)


@given(requests(), CARDS, DRIVERS, st.none() | st.sampled_from([short(python) for python in MATRIX.pythons]))
def test_whatever_stack_make_refuses_is_rejected(tmp_path, request_, card, driver, python):
    """A file that was made for one machine goes to another, perhaps with another Python."""
    resolver = Resolver(MATRIX, request_)
    choice = resolver.best
    assume(choice)
    path, python = Path(written(resolver, tmp_path)), python or str(choice.python)
    path.write_text(re.sub(r"- python=\S+", f"- python={python}", path.read_text()))
    pins = {build.framework: str(build.version) for build in choice.builds}
    pins |= {"python": python, "cuda": choice.cuda and str(choice.cuda), "cudnn": choice.cudnn and str(choice.cudnn)}
    moved = replace(request_.having(pins), gpus=(card,), driver=driver, allow_jit=True)
    assume(MATRIX.platforms[moved.platform].has_cuda and not Resolver(MATRIX, moved).best)
    assert errors_in(objections(path, moved))
