"""`--gpu none`."""

import pytest

from envgen.facts.matrix import load_matrix
from envgen.frameworks import FRAMEWORKS
from envgen.model.versions import short
from envgen.resolve.contents import contents_of
from envgen.resolve.request import Request
from envgen.resolve.resolver import Resolver
from tests.resolve.common import lines_of, make, stack_of, told

MATRIX = load_matrix()


@pytest.mark.parametrize(
    ("options", "folder", "line"),
    [
        ("--platform linux-64", "cpu-tf2.10", "tensorflow-cpu==2.10.1"),
        ("--platform win-64", "cpu-tf2.10-win", "tensorflow-cpu==2.10.1"),
        ("--platform osx-arm64", "cpu-tf2.10-osx-arm64", "tensorflow-macos==2.10.0"),
        ("--platform osx-64", "cpu-tf2.10-osx-64", "tensorflow==2.10.1"),
        ("--platform linux-aarch64", "cpu-tf2.10-linux-aarch64", "tensorflow==2.10.1"),
        ("--platform osx-arm64 --tensorflow latest", "cpu-tf2.22-osx-arm64", "tensorflow==2.22.1"),
        ("--platform win-64 --tensorflow 2.16", "cpu-tf2.16-win", "tensorflow==2.16.2"),
        ("--platform osx-arm64 --torch latest", "cpu-torch2.16-osx-arm64", "torch==2.16.0"),
        ("--platform osx-64 --torch latest", "cpu-torch2.2-osx-64", "torch==2.2.2"),
        ("--platform win-64 --jax 0.6", "cpu-jax0.6-win", "jax==0.6.2"),
        ("--jax 0.4.18", "cpu-jax0.4", "jax[cpu]==0.4.18"),
    ],
)
def test_each_platform_gets_its_wheel(envgen, options, folder, line):
    report = make(envgen, f"--gpu none {options}")
    assert (report["environments"][0]["directory"], lines_of(report)[1][0]) == (f"generated/{folder}", line)
    assert [finding for finding in report["findings"] if finding["severity"] != "note"] == []


def test_pytorch_on_linux_comes_from_conda_since_its_wheel_holds_cuda(envgen):
    assert stack_of(make(envgen, "--gpu none --torch 2.6")) == "torch 2.6.0 conda-cpu, Python 3.13, no CUDA"


@pytest.mark.parametrize(
    ("options", "nearest"),
    [
        ("--platform osx-arm64 --tensorflow 1.15", "2.5.0"),
        ("--platform osx-arm64 --tensorflow 2.10.1", "2.10.0"),
        ("--platform osx-64 --tensorflow 2.22", "2.16.2"),
        ("--platform linux-aarch64 --tensorflow 2.4", "2.10.1"),
        ("--platform osx-64 --torch 2.6", "2.2.2"),
        ("--platform win-64 --jax 0.4.13", "0.4.18"),
    ],
)
def test_a_release_that_lacks_the_platform_gives_way_to_the_nearest(envgen, options, nearest):
    assert told(make(envgen, f"--gpu none {options}"))["nearest-release"].endswith(f"that has, {nearest}.")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--tensorflow 2.15 --jax latest", "jax 0.4.34 cpu, tensorflow 2.15.1 cpu-plain"),
        ("--tensorflow 2.13 --torch latest", "tensorflow 2.13.1 cpu-plain, torch 2.1.2 cpu"),
    ],
)
def test_frameworks_must_still_agree_on_the_packages_that_they_share(envgen, options, expected):
    assert stack_of(make(envgen, f"--gpu none --platform win-64 {options}")).startswith(expected)


def test_a_release_that_does_not_exist_is_still_refused(envgen):
    assert list(told(make(envgen, "--gpu none --torch 1.99", status=1))) == ["unknown-version"]


@pytest.mark.parametrize("platform", MATRIX.platforms)
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_every_series_gets_a_stack_with_nothing_of_cuda(platform, framework):
    for series in {short(build.version) for build in MATRIX.builds(framework)}:
        resolver = Resolver(MATRIX, Request(gpus=("none",), platform=platform).having({framework: series}))
        choice = resolver.best
        assert choice.python in choice.builds[0].pythons[platform], series
        contents = contents_of(resolver, choice)
        lines = [line.text for line in (*contents.conda, *contents.pip)]
        assert [text for text in lines if "cud" in text or "nvidia" in text or "gpu" in text] == [], series
