import shlex
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envgen.facts.matrix import load_matrix
from envgen.frameworks import FRAMEWORKS, passes
from envgen.model.versions import Driver, short, sm_name, starts_with
from envgen.resolve.causes import causes
from envgen.resolve.hints import alternatives
from envgen.resolve.request import STACK_PINS, Request
from envgen.resolve.resolver import Resolver

MATRIX = load_matrix()
PINS = ("tensorflow", *STACK_PINS)
WIN = "--platform win-64"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (f"--gpu rtx3070 {WIN} --driver 461.40 --tensorflow 2.4.1 --python 3.8", "2.4.1 3.8 11.0 8.0"),
        (f"--gpu 'GTX 1050 Ti' {WIN} --tensorflow 2.2 --python 3.7", "2.2.3 3.7 10.1 7.6"),
        ("--gpu rtx3080 --driver 460.80 --tensorflow 2.5.0 --python 3.8 --cudnn 8.2", "2.5.0 3.8 11.2 8.2"),
        ("--gpu rtx3080", "2.10.1 3.10 11.2 8.1"),
        ("--gpu rtx4090", "2.10.1 3.10 11.8 8.9"),
        ("--gpu h100", "2.22.1 3.14 12.6 9.10"),
        ("--gpu h100 --allow-jit", "2.22.1 3.14 12.6 9.10"),
        ("--gpu h100 --tensorflow 2.10 --allow-jit", "2.10.1 3.10 11.8 8.9"),
        ("--gpu rtx5090", "2.19.1 3.12 12.8 9.10"),
        ("--gpu k80 --tensorflow latest", "2.11.1 3.10 11.2 8.1"),
        ("--gpu maxwell --tensorflow latest", "2.16.2 3.12 12.4 8.9"),
        (f"--gpu rtx3080 {WIN} --tensorflow latest", "2.10.1 3.10 11.2 8.1"),
        ("--gpu gtx980 --tensorflow 2.3", "2.3.4 3.8 10.1 7.6"),
        ("--gpu t4 --driver 440.33", "2.3.4 3.8 10.1 7.6"),
        ("--gpu rtx3080 --driver 455.45", "2.10.1 3.10 11.1 8.1"),
        ("--gpu a100 --driver 535.104.05 --tensorflow latest", "2.22.1 3.14 12.2 9.10"),
        ("--gpu a100 --driver 525 --tensorflow latest", "2.22.1 3.14 12.6 9.10"),
        ("--gpu a100 --driver 470.82.01 --tensorflow latest", "2.14.1 3.11 11.4 8.9"),
        ("--gpu a100 --glibc 2.17 --tensorflow latest", "2.17.1 3.12 12.4 8.9"),
        ("--gpu rtx3080 --tensorflow 2.5 --python 3.6", "2.5.2 3.6 11.2 8.1"),
        ("--gpu rtx3080 --tensorflow 2.15.0", "2.15.0 3.11 12.2 8.9"),
        ("--gpu rtx3080 --tensorflow 2.17 --pip tensorflow-text", "2.17.1 3.11 12.4 8.9"),
        ("--gpu rtx3080 --cuda 11.0", "2.4.4 3.8 11.0 8.0"),
        (
            "--gpu rtx3080 --tensorflow v2.10.x --python 3.8.10 --cuda 11.2.2 --cudnn 8.2.0",
            "2.10.1 3.8.10 11.2.2 8.2.0",
        ),
    ],
)
def test_the_stack_that_a_request_gets(envgen, options, expected):
    (made,) = envgen.json("make", "--no-lock", *shlex.split(options))["environments"]
    assert " ".join(made[key] for key in PINS) == expected


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (f"--gpu rtx3090 {WIN} --tensorflow 2.4 --cuda 11.2", "cuda-version-mismatch", ["cusolver64_10.dll", "2.4 --cuda 11.0", "2.5 --cuda 11.2"]),
        (f"--gpu rtx3070 {WIN} --tensorflow 1.15", "gpu-too-new", ["CUDA 10.0 and cuDNN 7.6 have no Ampere code", "--tensorflow 2.4", "tf.compat.v1"]),
        ("--gpu rtx3070 --tensorflow 2.3 --allow-jit", "gpu-too-new", ["--tensorflow 2.4"]),
        (f"--gpu rtx3080 {WIN} --tensorflow 2.13", "windows-native-cpu-only", ["WSL2", "--tensorflow 2.10", "linux-64"]),
        ("--gpu h100 --tensorflow 2.15", "jit-slow-start", ["--tensorflow 2.16", "--allow-jit"]),
        ("--gpu maxwell --tensorflow 2.3", "gpu-too-old", ["5.0", "--tensorflow 2.4"]),
        ("--gpu k80 --tensorflow 2.12", "gpu-too-old", ["cuDNN 8.9", "--tensorflow 2.11"]),
        ("--gpu gtx1080 --cudnn 9.12", "gpu-too-old", ["--cudnn 9.10"]),
        ("--gpu k80 --driver 535.104.05", "driver-too-new", ["470"]),
        ("--gpu rtx3080 --driver 440.33", "driver-too-old", ["450.80.02", "--driver 460.32.03"]),
        ("--gpu rtx3080 --tensorflow 2.10 --cudnn 8.0", "cudnn-too-old", ["--cudnn 8.1"]),
        ("--gpu rtx3080 --cudnn 8.6", "unknown-version", ["--cudnn 8.9"]),
        ("--gpu rtx3080 --tensorflow 2.10.7", "unknown-version", ["2.10.1"]),
        ("--gpu rtx3080 --tensorflow 2.10 --python 3.12", "python-unsupported", ["--python 3.10", "--tensorflow 2.16"]),
        ("--gpu rtx3080 --pip numpy>=2", "package-conflict", ["numpy>=2", "--tensorflow 2.18"]),
        ("--gpu rtx3080 --conda tensorflow-probability", "package-conflict", ["--pip tensorflow-probability"]),
        ("--gpu rtx3080 --conda cudatoolkit=11.8", "package-conflict", ["--cuda"]),
        ("--gpu h100 --pip tensorflow-addons", "package-conflict", ["no release for TensorFlow 2.22"]),
    ],
)  # fmt: skip
def test_a_refusal_names_the_cause_and_commands_that_work(envgen, options, code, words):
    report = envgen.json("make", "--no-lock", *shlex.split(options), status=1)
    finding = report["findings"][-1]
    assert (report["environments"], finding["code"]) == ([], code)
    assert [word for word in words if word not in finding["message"] + finding["fix"]] == []
    for command in finding["fix"].splitlines():
        envgen(*shlex.split(command)[1:])


def test_a_refusal_word_for_word(envgen):
    result = envgen(*shlex.split(f"make --gpu rtx3070 {WIN} --tensorflow 2.4.1 --cuda 11.2"), status=1)
    assert result.stdout == ""
    assert result.stderr == (
        "error: TensorFlow 2.4.1 cannot use CUDA 11.2: it opens cusolver64_10.dll, from CUDA 11.0, and CUDA 11.2 ships "
        "only cusolver64_11.dll. It would start, skip the GPU and train on the CPU.\n"
        "hint:  envgen make --gpu rtx3070 --platform win-64 --tensorflow 2.4.1 --cuda 11.0\n"
        "       envgen make --gpu rtx3070 --platform win-64 --tensorflow 2.5 --cuda 11.2\n"
    )


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ("--gpu rtx3080", "newer-release"),
        ("--gpu rtx3080 --driver 456.38 --platform win-64 --cuda 11.2", "driver-partial-support"),
        (f"--gpu rtx3080 {WIN} --tensorflow latest", "newer-release"),
        ("--gpu rtx5090", "unproven"),
        ("--gpu h100 --tensorflow 2.10 --allow-jit", "jit-slow-start"),
    ],
)
def test_remarks_on_an_accepted_stack(envgen, options, code):
    assert [f["code"] for f in envgen.json("make", "--no-lock", *options.split())["findings"]] == [code]


def test_a_driver_as_device_manager_shows_it():
    assert [str(Driver(text)) for text in ("31.0.15.3623", "27.21.14.6140", "32.0.15.602")] == [
        "536.23",
        "461.40",
        "506.02",
    ]


def pins(values):
    return st.none() | st.none() | st.sampled_from(sorted(map(str, values)))


DRIVERS = sorted(
    {str(driver) for toolkit in MATRIX.cuda.values() for driver in toolkit.driver.values()} | {"390", "595"}
)
MACHINES = st.builds(
    Request,
    gpus=st.tuples(st.sampled_from([*MATRIX.architectures, *map(sm_name, MATRIX.architecture_of)])),
    platform=st.sampled_from([name for name, platform in MATRIX.platforms.items() if platform.has_cuda]),
    driver=pins(DRIVERS),
    python=pins(["3", "3.5", "3.8.10", *MATRIX.pythons]),
    cuda=pins([*MATRIX.cuda, "11", "9.0"]),
    cudnn=pins([*MATRIX.cudnn, "8", "8.6"]),
    allow_jit=st.booleans(),
)


def releases(framework):
    versions = {build.version for build in MATRIX.builds(framework)}
    return pins(["latest", "1", "3.0", *versions, *map(short, versions)])


REQUESTS = st.builds(Request.having, MACHINES, st.fixed_dictionaries({name: releases(name) for name in FRAMEWORKS}))


@given(REQUESTS)
def test_a_stack_passes_every_rule_and_keeps_every_pin_or_the_hints_work(request):
    resolver = Resolver(MATRIX, request)
    if choice := resolver.best:
        assert passes(MATRIX, choice, resolver.target)
        for _, gpu in choice.gpu_builds():
            assert request.allow_jit or all(map(gpu.is_native, resolver.target.capabilities))
        for build in choice.builds:
            assert build.gpu
            assert not request.pin(build.framework) or starts_with(build.version, request.pin(build.framework))
        for key in filter(request.pin, STACK_PINS):
            chosen, pin = getattr(choice, key), request.pin(key)
            assert starts_with(chosen, pin) or starts_with(pin, chosen)
    else:
        nearest = alternatives(resolver)
        assert causes(resolver)
        # On Arm, no build of any framework has code for the old cards.
        if {name for name, _ in request.frameworks} <= {"tensorflow"} and request.platform != MATRIX.arm.platform:
            assert bool(nearest) == all(map(MATRIX.is_served, resolver.target.capabilities))
        assert all(Resolver(MATRIX, other).best for other in nearest)


@given(REQUESTS, st.sampled_from(DRIVERS), st.sampled_from(DRIVERS))
def test_a_newer_driver_never_loses_a_release(request, one, other):
    older, newer = (
        Resolver(MATRIX, replace(request, driver=driver))
        for driver in sorted([one, other], key=lambda d: Driver(d).parts)
    )
    last = MATRIX.architecture_of[newer.target.capabilities[0]].last_driver
    if not (last and newer.target.driver.past_branch(last)):
        builds = [(build,) for build in older.candidates(older.wishes[0])]
        assert [alone for alone in builds if older.choose(alone) and not newer.choose(alone)] == []


@pytest.mark.parametrize(("gpu", "series"), [("rtx5090", "2.19"), ("h100", "2.20"), ("h100", "2.21"), ("h100", "2.22")])
def test_recent_tensorflow_stays_below_the_numpy_that_breaks_its_import(envgen, tmp_path, gpu, series):
    envgen("make", "--gpu", gpu, "--tensorflow", series, "--no-lock", "--output", tmp_path / "out")
    (file,) = (tmp_path / "out").glob("*/environment.yml")
    assert "- numpy<2.6" in file.read_text()
