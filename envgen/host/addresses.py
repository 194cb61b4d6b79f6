"""Files name the secrets in an address as ${VARIABLES}. This puts their values in, and takes them out again."""

import os
import re
from urllib.parse import quote

from envgen.host.condarc import channels_in_settings, conda_settings
from envgen.host.indexes import indexes_in_settings, server_of
from envgen.model.credentials import tokens_in_path
from envgen.model.seal import digest

VARIABLE = re.compile(r"\$\{(\w+)\}")
# Starts the name of a variable that envgen has made up, for a token in the address of an index in the user's settings.
SETTINGS_TOKEN = "ENVGEN_TOKEN_"
_LOGIN = re.compile(r"://([^/\s]*)@")


def expanded(address: str) -> str:
    """With the values of its ${VARIABLES}. One that is not set stays as it is."""
    in_login = VARIABLE.findall(" ".join(_LOGIN.findall(address)))

    def value_of(match: re.Match[str]) -> str:
        value = variable_for(address, match[1])
        if not value:
            return match[0]
        return quote(value, safe="%:") if match[1] in in_login else value

    return VARIABLE.sub(value_of, address)


def variable_for(address: str, name: str) -> str:
    """A variable's value in that address. A token from the settings goes only to the server that it is for."""
    if os.environ.get(name) or not name.startswith(SETTINGS_TOKEN):
        return os.environ.get(name, "")
    url = re.search(r"\w+://\S+", address)
    for index in _places_in_settings():
        if url and server_of(index) == server_of(url[0]) and name in _tokens_of(index):
            return _tokens_of(index)[name]
    return ""


def tokens_in_settings() -> dict[str, str]:
    """The tokens in the paths of the user's indexes and channels, by the names that stand for them in a lock."""
    tokens: dict[str, str] = {}
    for index in _places_in_settings():
        tokens |= _tokens_of(index)
    return tokens


def _places_in_settings() -> list[str]:
    """conda's /t/TOKEN is left out, for a lock drops it and the network puts it back as a login."""
    channels = [re.sub(r"/t/[^/]+", "", channel) for channel in channels_in_settings(conda_settings())]
    return [*indexes_in_settings(), *channels]


def _tokens_of(index: str) -> dict[str, str]:
    """The names depend on the rest of the address, so teammates with tokens of their own get the same ones."""
    tokens = tokens_in_path(index)
    folders = [folder for folder in index.split("/")[3:] if folder not in tokens]
    names = [digest([server_of(index), folders, number])[:8].upper() for number in range(len(tokens))]
    return {SETTINGS_TOKEN + name: token for name, token in zip(names, tokens, strict=True)}
