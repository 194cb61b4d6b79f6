"""Checks the values of a request, and brings each into one spelling."""

import posixpath
import re
from datetime import date
from pathlib import PureWindowsPath

from envgen.facts.cards import NO_CARD, is_no_card
from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS
from envgen.model.codes import RequestCode
from envgen.model.credentials import tokens_in_path, without_credentials, without_login
from envgen.model.findings import EnvgenError
from envgen.model.text import did_you_mean
from envgen.model.versions import Driver
from envgen.resolve.request import LATEST, PINS, Request, Value, flag_of

NO_DATE = "none"
_VERSION = re.compile(r"[0-9]{1,4}(\.[0-9]{1,4}){0,3}(\.post[0-9]{1,2})?")
_DIRECTORIES = ("editable", "editable_no_deps")
_SET_BY_ACTIVATION = ("PATH", "CONDA_PREFIX", "PYTHONHOME")
# Not all that Python calls unprintable: joiners and wide spaces are part of Persian, Japanese and emoji.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]")
_ADDRESS = r"(https?|file)://[\w./:@%~+${}?=&-]+"


def checked(matrix: Matrix, request: Request) -> Request:
    """The same request without stray spaces and repeats. An error names the option that is wrong."""
    values: dict[str, Value | None] = {}
    for key, value in request.given().items():
        try:
            if isinstance(value, str):
                values[key] = clean_value(matrix, key, value)
            elif isinstance(value, tuple):
                values[key] = tuple(dict.fromkeys(clean_value(matrix, key, item) for item in value))
        except ValueError as error:
            raise EnvgenError(RequestCode.BAD_OPTION, f"{flag_of(key)}: {error}") from None
    if values.get("as_of") == NO_DATE:
        values["as_of"] = None
    request = request.having(values)
    if problem := platform_problem(matrix, request):
        raise EnvgenError(RequestCode.BAD_OPTION, f"--platform: {problem} Use --gpu {NO_CARD}.")
    return request


def refuse_tokens(request: Request) -> None:
    """Raises for a new address that seems to hold a secret. Stored ones are in the files already, and must open."""
    for key in ("indexes", "channels", "pip", "conda"):
        for text in getattr(request, key):
            if without_credentials(text) != text or (key in ("indexes", "channels") and tokens_in_path(text)):
                raise EnvgenError(
                    RequestCode.BAD_OPTION,
                    f"{flag_of(key)}: the address seems to contain a token, which would be written to files that you "
                    "commit. Put it in a variable, and name that: https://example.org/${TOKEN}/simple",
                )


def platform_problem(matrix: Matrix, request: Request) -> str:
    """Why the request's cards cannot be on its platform. Else empty."""
    platform = matrix.platforms.get(request.platform)
    if platform and request.gpus and not request.cpu_only and not platform.has_cuda:
        return f"envgen serves no NVIDIA cards on {platform}."
    return ""


def clean_value(matrix: Matrix, key: str, text: str) -> str:
    """One value of a request's key. Raises ValueError with the cause."""
    text = text.strip()
    if without_login(text) != text:
        raise ValueError(
            "the address has a credential, which would be written to files that you commit. Leave it out and use "
            "~/.netrc, or name a variable: https://${USER}:${TOKEN}@example.org/private"
        )
    if _CONTROL.search(text) or not (key in _DIRECTORIES or text.isprintable()):
        raise ValueError(f"{text!r} has a control character.")
    if key in (*PINS, "glibc"):
        return _version(key, text)
    if key == "gpus" and is_no_card(text):
        return NO_CARD
    if key == "driver":
        return str(Driver(text.lower().lstrip("rv")))
    if key == "as_of":
        return _day(text)
    if key == "platform" and text not in matrix.platforms:
        raise ValueError(f"{text!r} is not a platform that envgen supports. {did_you_mean(text, matrix.platforms)}")
    if key == "name" and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", text):
        raise ValueError(f"{text!r} cannot name a folder and an environment: use up to 64 letters, digits, - _ and .")
    if key == "channels" and not re.fullmatch(rf"{_ADDRESS}|\w[\w./-]*", text):
        raise ValueError(f"{text!r} is neither a channel's name nor its address.")
    if key == "indexes" and not re.fullmatch(_ADDRESS, text):
        raise ValueError(f"{text!r} is not the address of an index, such as https://example.org/simple")
    if key in _DIRECTORIES:
        return _editable(text)
    if key in ("conda", "pip"):
        from envgen.model.specs import parse_conda, parse_pip

        if re.match(r"[\w+]+://", text) and (key == "pip" or text.startswith("git+")):
            raise ValueError(f'an address needs the name of its package, as a pip requirement: "NAME @ {text}"')
        parse = parse_conda if key == "conda" else parse_pip
        parse(text)
    return text


def check_group_name(name: str) -> None:
    """Raises ValueError for a name that cannot be a category of a lock."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise ValueError(f"{name!r} cannot name a group: use up to 64 small letters, digits, - and _")
    if name == "main":
        raise ValueError("`main` stands for the packages that are in no group. Choose another name.")


def check_variable(name: str, value: str) -> None:
    """Raises ValueError for a variable that an environment cannot be given."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError(f"{name!r} cannot name a variable: use letters, digits and _, and start with no digit.")
    if name.upper() in _SET_BY_ACTIVATION:
        raise ValueError(f"{name} is set by activation, and a fixed value would hide the environment's own programs.")
    if _CONTROL.search(value):
        raise ValueError(f"{value!r} has a control character. For a backslash, write the value in 'single quotes'.")
    if without_login(value) != value:
        raise ValueError("the value has a credential, which would be written to files that you commit.")


def directory_and_extras(editable: str) -> tuple[str, list[str]]:
    """Of a value of --editable, such as src/lab[plots,test]."""
    match = re.fullmatch(r"(.+)\[([\w., -]*)]", editable)
    if not match:
        return editable, []
    return match[1], match[2].replace(",", " ").split()


def _editable(text: str) -> str:
    directory, extras = directory_and_extras(text)
    if "://" in directory:
        raise ValueError(f"{text!r} is an address, not a directory. Give it as a pip package: NAME @ {text}")
    if not directory or PureWindowsPath(directory).anchor or directory.startswith("~"):
        raise ValueError(f"{text!r} is not a path relative to the project's directory, such as . or src/lab.")
    directory = posixpath.normpath(directory.replace("\\", "/"))
    return f"{directory}[{','.join(extras)}]" if extras else directory


def _version(key: str, text: str) -> str:
    if key in FRAMEWORKS and text.lower() == LATEST:
        return LATEST
    if key in FRAMEWORKS and "+" in text:
        raise ValueError(f"{text!r} names a build. Give the release alone, and choose its CUDA with --cuda.")
    version = re.sub(r"^(v|==?) ?|\.[*x]$", "", text.lower())
    if not _VERSION.fullmatch(version) or ("post" in version and key not in FRAMEWORKS):
        raise ValueError(f"{text!r} is not a version, which has the form X.Y or X.Y.Z.")
    return version


def _day(text: str) -> str:
    if text.lower() == NO_DATE:
        return NO_DATE
    # Only with the year first, because 01/02/2021 is two days.
    match = re.fullmatch(r"([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})", text)
    if not match:
        raise ValueError(f"{text!r} is neither a date of the form YYYY-MM-DD nor `{NO_DATE}`.")
    try:
        return date(*map(int, match.groups())).isoformat()
    except ValueError:
        raise ValueError(f"{text!r} is not a valid date.") from None
