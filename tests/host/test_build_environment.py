import pytest

from envgen.host.build_environment import build_environment


def test_what_builds_need_is_kept():
    needed = [
        "PATH",
        "OPENBLAS_NUM_THREADS",
        "SystemRoot",
        "CXXFLAGS",
        "CUDA_HOME",
        "FORCE_CUDA",
        "TORCH_CUDA_ARCH_LIST",
        "MMCV_WITH_OPS",
    ]
    variables = dict.fromkeys(needed, "1")
    assert build_environment(variables) == variables


@pytest.mark.parametrize(
    "name", ["HF_TOKEN", "AWS_SECRET_ACCESS_KEY", "ANYTHING", "CUDA_LICENSE_KEY", "PIP_INDEX_URL", "SSH_AUTH_SOCK"]
)
def test_all_else_is_withheld_unless_the_user_names_it(name):
    assert build_environment({name: "x"}) == {}
    assert build_environment({name: "x", "ENVGEN_BUILD_VARIABLES": f"OTHER,{name}"}) == {name: "x"}


def test_no_value_brings_a_login_along():
    variables = {
        "https_proxy": "http://ada:p@ss@proxy.example.org:3128",
        "HTTP_PROXY": "ada:pw@proxy.example.org:3128",
        "CMAKE_ARGS": "-DFROM=https://ada:pw@example.org/",
    }
    assert build_environment(variables) == {
        "https_proxy": "http://proxy.example.org:3128",
        "HTTP_PROXY": "proxy.example.org:3128",
    }
