"""Recognises passwords and tokens in addresses and command lines. Those given as ${VARIABLES} are no secret."""

import re
from itertools import pairwise

HIDDEN = "****"

# Most texts hold no address, so the patterns for those are compiled only when they are used.
_VARIABLE = r"\$\{\w+\}"
_NO_SECRET = rf"(?:git|{_VARIABLE}|[\w.-]+:{_VARIABLE}|{_VARIABLE}:{_VARIABLE})@"
_NO_PORT = rf"(?!(?:\d*|{_VARIABLE})(?:$|[/\s'\"`),:]|\.(?!\S)))"
_LOGINS = (
    rf"[^/\s]+@(?![\w.-]+:{_NO_PORT}\S*@)",
    # A password with a bare / or a space in it. What follows the colon is no port, so it must be a password.
    rf"[^/\s:\[]+:{_NO_PORT}[^\n]{{0,2000}}?\S@(?=[\w\[$])(?:\S*@)?",
    # One that starts with digits and a / passes for a port, but for the name of a host that comes after it.
    r"(?!localhost:)[\w-]+:\d*/\S*@(?=[\w.-]+\.[a-z]{2,}(?::\d+)?/)",
)
_LOGIN = rf"(?<=://)(?!{_NO_SECRET})(?:{'|'.join(_LOGINS)})"
# A conda channel's token. PyPI's old addresses have /source/t/ before the projects that start with a t.
_TOKEN = rf"(://[^/\s]+(?:/[^/\s]+)*?)(?<!/source)/t/(?!{_VARIABLE})[^/\s'\"`),]{{3,}}"
_QUERY = rf"(://[^\s?]+)\?(?!\w+={_VARIABLE}(?:$|[\s#]))[^\s#]+"

# user:password@host with no scheme or a mistyped one, as in a proxy or an address in scp's style. It is not an image's
# name:tag@sha256, mailto:ada@example.org, or host:path.git@branch.
_BARE_LOGIN = (
    rf"(?<![\w.@:%$}}-])(?!{_NO_SECRET}|mailto:)(?<!://)(?:[\w.%+-]{{2,200}}|{_VARIABLE}):(?!//|:|\d+/|\\)"
    r"[^\s'\"]{1,500}(?<!\.git)@(?!sha256:)(?=[A-Za-z0-9][\w.-]*[:/]|[\w-]+\.[\w.-]*[a-z]{2}|\d+\.\d+\.\d+\.\d)"
)
# TOKEN@host:path, where a name such as git would stand.
_SCP_USER = r"(?<![\w.@:/%-])([\w.-]{8,500})@(?=[\w.-]+:)"

_VALUE = r"""(?P<value>"[^"\n]+"|'[^'\n]+'|[^\s'"`-][^\s'"`]*)"""
_SECRET_WORD = r"(?:password|passwd|token|secret|api[-_]?key|access[-_]?key)"
# These keep their names in a message, and lose their values.
_NAMED_SECRETS = (
    re.compile(rf"(?<![\w-])--(?:[a-z]{{1,20}}[-_]){{0,3}}{_SECRET_WORD}(?:=| +){_VALUE}", re.IGNORECASE),
    re.compile(rf"(?<![\w-])(?:[A-Z0-9]{{1,30}}_){{0,5}}{_SECRET_WORD.upper()}={_VALUE}"),
    re.compile(rf"(?<![\w-])(?:-u|--user|--proxy-user)[= ]+['\"]?[\w.@-]+:{_VALUE}"),
    re.compile(rf"\b(?:Authorization: *(?:Bearer|Basic|token)|PRIVATE-TOKEN:) +{_VALUE}", re.IGNORECASE),
)
_INDEX_IN_TEXT = (
    r"(?:(?:index[-_]url|find-links|--index|(?<!\S)-[if])[= '\"]{1,4})https?://[^\s'\"`]{1,2000}"
    r"|https?://[^\s'\"`]{1,2000}/simple(?![\w.-])"
)
_GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_BEFORE_A_TOKEN = ("t", "token", "auth", "priv")  # As the folder before it.


def without_login(address: str) -> str:
    """The address, or a text with several, cleared of its user and password, conda's /t/TOKEN, and its query."""
    if "://" not in address:
        return address
    return re.sub(_QUERY, r"\1", re.sub(_TOKEN, r"\1", re.sub(_LOGIN, "", address)))


def without_credentials(text: str) -> str:
    """Any text, such as a line of a user's file, with all that looks like a password or a token taken out."""
    text = without_login(text)
    if "@" in text:
        text = re.sub(_BARE_LOGIN, "", text)
        text = re.sub(_SCP_USER, lambda match: "" if _looks_random(match[1]) else match[0], text)
    if "://" in text:
        text = re.sub(_INDEX_IN_TEXT, _hide_tokens, text)
    for pattern in _NAMED_SECRETS:
        text = pattern.sub(_hide_value, text)
    return text


def tokens_in_path(index: str) -> list[str]:
    """The folders in an index's address that look like tokens. Some hosts take one there instead of a login."""
    address = re.search(r"https?://[^/]+(/[^?#]*)", index)
    if not address:
        return []
    folders = address[1].split("/")
    tokens = []
    for before, folder in pairwise(folders):
        if "$" in folder or len(folder) < 3 or folder.endswith((".whl", ".html", ".gz", ".zip")):
            continue
        if "_packaging" in folders and _GUID.fullmatch(folder):  # Azure names its projects and feeds so.
            continue
        is_announced = before in _BEFORE_A_TOKEN and folder not in ("simple", "pypi")
        if is_announced or _looks_random(folder):
            tokens.append(folder)
    return tokens


def _looks_random(word: str) -> bool:
    """Whether it looks made by a machine, unlike pypi-remote, torch-2.1.0+cu118 or MyCompanyFeed."""
    if len(word) < 8:
        return False
    if _GUID.fullmatch(word):
        return True
    if re.search(r"secret|token(?!i)", word, re.IGNORECASE) and re.search(r"[0-9]|[A-Z]{2}", word):
        return True
    for part in re.findall(r"[A-Za-z0-9]+", word):
        if re.fullmatch(r"[A-Z]{0,4}[a-z]{0,23}([A-Z][a-z]{2,})*[0-9]*", part):  # Words, and perhaps a number.
            continue
        changes = re.findall(r"(?<=[a-z])[A-Z]|(?<=[A-Za-z])[0-9]|(?<=[0-9])[A-Za-z]", part)
        if len(changes) >= 4 or len(part) >= 14:
            return True
    return False


def _hide_tokens(match: re.Match[str]) -> str:
    text = match[0]
    for token in tokens_in_path(text):
        text = text.replace(f"/{token}", f"/{HIDDEN}")
    return text


def _hide_value(match: re.Match[str]) -> str:
    if match["value"].strip("'\"").startswith(("$", "%")):  # A variable.
        return match[0]
    return match[0].removesuffix(match["value"]) + HIDDEN
