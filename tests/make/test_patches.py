"""Releases of a framework that came out after this envgen."""

import pytest
from packaging.version import Version

from envgen.make.patches import with_later_patches
from envgen.make.plan import Order, plan_folder
from envgen.model.findings import EnvgenError
from envgen.resolve.request import Request
from envgen.resolve.resolver import Resolver

CUDA = 'nvidia-cuda-runtime-cu12>=12.5.82,<13.0; extra == "and-cuda"'


@pytest.fixture
def known(matrix, mirror):
    version = matrix.gpu_wheels("tensorflow")[0].version
    mirror.pip("tensorflow", str(version), CUDA)
    return version


@pytest.fixture
def later(known):
    return Version(f"{known.major}.{known.minor}.{known.micro + 1}")


@pytest.fixture
def choose(envgen, matrix):
    def choose(tensorflow="latest", locked=None):
        request = Request(gpus=("h100",), platform="linux-64", frameworks=(("tensorflow", tensorflow),))
        plan, notes = with_later_patches(plan_folder(Order(resolver=Resolver(matrix, request))), locked or {})
        assert f"=={plan.choice.builds[0].version}" in plan.environment
        return plan.choice.builds[0].version, " ".join(note.message for note in notes)

    return choose


def test_a_later_patch_with_the_same_cuda_is_taken_unless_the_lock_keeps_another(choose, mirror, known, later):
    mirror.pip("tensorflow", str(later), CUDA.replace("12.5.82", "12.5.90"))
    assert choose() == choose(str(later)) == (later, "")
    assert choose(locked={"tensorflow": str(known)})[0] == known


def test_one_with_another_cuda_is_not(choose, mirror, known, later):
    mirror.pip("tensorflow", str(later), CUDA.replace("12.5.82", "12.9.0"))
    version, said = choose()
    assert (version, "does not show the same CUDA" in said) == (known, True)
    with pytest.raises(EnvgenError, match="does not show the same CUDA"):
        choose(str(later))


def test_a_newer_series_is_named_and_not_taken(choose, mirror, known):
    newer = f"{known.major}.{known.minor + 1}"
    mirror.pip("tensorflow", f"{newer}.0", CUDA)
    version, said = choose()
    assert (version, newer in said) == (known, True)
