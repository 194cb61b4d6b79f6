"""Keeps credentials out of locks and messages. Addresses name them as ${VARIABLES}."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from urllib.parse import quote

from envgen.host.addresses import SETTINGS_TOKEN, VARIABLE, expanded, tokens_in_settings, variable_for
from envgen.model.codes import LockCode
from envgen.model.credentials import HIDDEN, tokens_in_path, without_credentials, without_login
from envgen.model.findings import EnvgenError
from envgen.model.text import listed


def shareable_url(url: str, sources: Sequence[str]) -> str:
    """Without credentials. Where the channel or index named them as ${VARIABLES}, so does the result."""
    url = without_login(url)
    for source in sources:
        if "${" not in source:
            continue
        origin = "/".join(source.split("/")[:3])
        # An index serves its files from anywhere on its host.
        for spelled in (source.rstrip("/"), origin):
            public = without_login(expanded(spelled))
            if url.startswith(public + "/"):
                url = spelled + url[len(public) :]
                break
    return _with_variables(url, _secrets_of(sources))


def without_settings_tokens(url: str) -> str:
    """With a variable in the place of each token that is part of an index's path in the user's settings."""
    return _with_variables(url, tokens_in_settings())


def _with_variables(url: str, secrets: Mapping[str, str]) -> str:
    """Some hosts take a token as part of the path."""
    for name, value in secrets.items():
        for spelling in _spellings(value):
            url = url.replace(f"/{spelling}/", f"/${{{name}}}/")
    return url


def _secrets_of(sources: Iterable[str]) -> dict[str, str]:
    """The value of each ${VARIABLE} that the addresses name. Raises where one is not set."""
    secrets = {name: variable_for(source, name) for source in sources for name in VARIABLE.findall(source)}
    unset = sorted(name for name, value in secrets.items() if not value)
    if not unset:
        return secrets
    fix = ""
    if any(name.startswith(SETTINGS_TOKEN) for name in unset):
        fix = "The lock was made from an index with a token in its address. Put that index in your pip settings, with "
        fix += "your own token, or set the variable to the token."
    message = f"A channel or index needs {listed(unset)} to be set in the environment."
    raise EnvgenError(LockCode.CREDENTIAL_MISSING, message, fix)


@contextlib.contextmanager
def keeping_secret(sources: Iterable[str]) -> Iterator[None]:
    """Another program's error may quote an address in a form that hides no password."""
    sources = list(sources)
    secrets = _secrets_of(sources)
    try:
        yield
    except EnvgenError as error:
        stand_ins = {value: f"${{{name}}}" for name, value in (tokens_in_settings() | secrets).items()}
        for source in sources:
            if source.startswith("http") and not source.endswith((".whl", ".gz", ".zip", ".conda", ".bz2")):
                stand_ins |= dict.fromkeys(tokens_in_path(source), HIDDEN)
        error.findings = [
            replace(found, message=_scrubbed(found.message, stand_ins), fix=_scrubbed(found.fix, stand_ins))
            for found in error.findings
        ]
        error.finding = error.findings[-1]
        error.args = (error.finding.message,)
        raise error from None


def _scrubbed(message: str, stand_ins: Mapping[str, str]) -> str:
    message = without_login(message)
    for secret, stand_in in stand_ins.items():
        for spelling in _spellings(secret):
            message = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", stand_in, message)
    return without_credentials(message)


def _spellings(secret: str) -> list[str]:
    """As it is, and as it may stand in an address."""
    return list(dict.fromkeys([secret, quote(secret, safe="%:"), quote(secret, safe="%:/=+@!$&'()*,;")]))
