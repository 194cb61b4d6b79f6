import pytest
from hypothesis import given
from hypothesis import strategies as st

from envgen.model.credentials import tokens_in_path, without_credentials
from envgen.model.text import shortened
from tests.conftest import snapshot

SECRET = [
    "https://ada:hunter2@example.org/lab",
    "https://ada:hun/hunter2@example.org/lab",
    "https://ada:/hunter2@example.org/lab",
    "https://ada:42/hunter2@example.org/lab",
    "https://ada:hun hunter2@example.org/lab",
    "https://ada:a/b@c/hunter2@example.org/lab",
    "https://ada@example.org:hun/hunter2@example.org/lab",
    "https://hunter2@example.org/lab",
    "https://${USER}:hunter2@example.org/lab",
    "https://example.org/t/hunter2/lab",
    "https://example.org/lab/t/hunter2",
    "https://example.org/lab?token=hunter2",
]


@pytest.mark.parametrize("address", SECRET)
def test_a_secret_is_taken_out_and_the_words_around_it_stay(address):
    assert without_credentials(f"{address} is down") == "https://example.org/lab is down"


@pytest.mark.parametrize("option", ["--channel", "--index", "--pip", "--name", "--no-such-option"])
def test_no_option_keeps_or_repeats_a_secret(envgen, option):
    for address in SECRET:
        value = f"a @ {address}" if option == "--pip" else address
        assert "hunter2" not in envgen("make", "--gpu", "t4", "--no-lock", option, value, status=2).output
    assert snapshot() == {}


@pytest.mark.parametrize(
    "text",
    [
        "a @ git+https://example.org/lab/a.git@v1.0",
        "a @ git+https://example.org:8443/lab/a.git@release/1.0",
        "a @ git+http://gitserver:8080/a.git@v1.0.dev",
        "a @ git+ssh://git@example.org:lab/a.git@main",
        "a @ git+https://${HOST}:${PORT}/a.git@main",
        "a @ git+http://[::1]:8080/a.git@main",
        "https://${USER}:${TOKEN}@example.org/t/${KEY}",
        "https://example.org/packages/source/t/tqdm/tqdm.tar.gz",
        "git@example.org:lab/a.git@main",
        "deploy-user@example.org:lab/a.git",
        "example.org:lab/a.git@v1.0:x",
        "FROM nvidia/cuda:11.2@sha256:0123456789abcdef",
        "mailto:ada@example.org, or Author: ada@example.org",
        "--password ${PASSWORD} --token=$TOKEN --tokenizer bert --token-file x HF_TOKEN=${HF_TOKEN}",
        "https://example.org/whl/torch-2.1.0+cu118/simple",
        "https://example.org/simple/files/0a1b2c3d4e5f6a7b8c9d/a.whl",
        "file:///C:/Users/ada@lab/a.whl",
        "http://127.0.0.1:8080: refused; write to admin@example.org",
        "http://example.org: refused; write to admin@example.org",
    ],
)
def test_what_holds_no_secret_stays(text):
    assert without_credentials(text) == text


@given(st.text("abc019/:+=!#?%.-_", max_size=12), st.integers(1, 80))
def test_no_cut_of_any_password_shows_it(start, limit):
    assert "Z" not in shortened(f"https://ada:{start}{'Z' * 50}@example.org/lab", limit)


@pytest.mark.parametrize(
    "line",
    [
        "ada:hunter2@example.org/simple",
        "--proxy ada:hunter2@proxy:3128",
        "--proxy=ada:hun/hunter2@10.0.0.1",
        "https:/ada:hunter2@example.org/simple",
        "https//ada:hunter2@example.org/simple",
        "-e git+ada:hunter2@example.org:lab/a.git",
        "ghp_A1hunter2B3c4D5e6F7@example.org:lab/a.git",
        "twine upload -u ada --password hunter2 dist/*",
        "wget --http-password='a hunter2' example.org",
        "login --token=hunter2",
        "train --wandb-api-key hunter2",
        "curl -u ada:hunter2 example.org",
        'curl -H "Authorization: Bearer hunter2"',
        "ENV HF_TOKEN=hunter2",
        "--index-url https://example.org/Q7hunter2x9Zk/lab/",
        "https://example.org/Q7hunter2x9Zk/lab/python/simple/numpy/ is down",
    ],
)
def test_a_quoted_line_shows_no_secret(line):
    assert "hunter2" not in without_credentials(line)
    assert without_credentials(without_credentials(line)) == without_credentials(line)


@pytest.mark.parametrize(
    ("path", "tokens"),
    [
        ("/Q7fKx29ZkLm0pR4t/lab/python/simple/", ["Q7fKx29ZkLm0pR4t"]),
        ("/kXbTqWzRnMvLpYhD/simple", ["kXbTqWzRnMvLpYhD"]),
        ("/0123456789abcdef0123456789abcdef/simple", ["0123456789abcdef0123456789abcdef"]),
        ("/auth/short/simple", ["short"]),
        ("/${TOKEN}/simple", []),
        ("/artifactory/api/pypi/MyCompanyPythonFeed-remote2/simple", []),
        ("/api/v4/projects/12345678/packages/pypi/simple", []),
        ("/lab/6f9619ff-8b86-d011-b42d-00c04fc964ff/_packaging/feed/pypi/simple", []),
        ("/whl/cu121/torch2.4/", []),
        ("/tokenizers/rocm-rel-6.1.3/jp6/cu126/+simple", []),
    ],
)
def test_tokens_are_told_from_names_in_the_path_of_an_index(path, tokens):
    assert tokens_in_path(f"https://example.org{path}") == tokens
