"""Runs git. A repository may be a stranger's, so its settings must not make git run or fetch anything."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from envgen.host.build_environment import build_environment
from envgen.host.process import Finished, attempt
from envgen.model.codes import LockCode
from envgen.model.credentials import without_login
from envgen.model.findings import EnvgenError

GIT_SECONDS = 30
# These take away what git's plumbing would still run or fetch. With that gone, another user's checkout is safe to read.
_SETTINGS = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "log.showSignature=false", "safe.directory=*")
_ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
SILENT_SECONDS = 40
_PASSED_ON = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH", "GIT_SSL_NO_VERIFY")


def run_git(directory: Path, *arguments: str) -> Finished | None:
    """Runs one git command in a directory. Returns None where git is not installed.

    Use plumbing only, such as rev-list, ls-files and cat-file. Commands such as log, diff and status also run the
    filters and drivers that a repository names.
    """
    program = shutil.which("git")
    # Windows looks in the current directory first, which may be the repository.
    if not program or Path(program).resolve().is_relative_to(directory.resolve()):
        return None
    command = [program, "--no-pager", "-C", str(directory)]
    for setting in _SETTINGS:
        command += ["-c", setting]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    return attempt([*command, *arguments], env=inherited | _ENVIRONMENT, timeout=GIT_SECONDS)


# Fetching a package: with no prompt for a password, and no endless wait for a server that is silent.


def repositories_among(addresses: Iterable[str]) -> list[str]:
    """The git repositories that those addresses name, as git takes them: with no git+ and no revision."""
    repositories = []
    for address in addresses:
        if found := re.match(r"git\+(\w+://[^/]*)([^@#]*)", address):
            repositories.append(found[1] + found[2])
    return list(dict.fromkeys(repositories))


def git_variables(repositories: Iterable[str]) -> dict[str, str]:
    """For a program that fetches those repositories with git. They hold no secret."""
    variables = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    variables |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "GCM_INTERACTIVE": "never"}
    variables |= {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": str(SILENT_SECONDS)}
    # The agent signs for whoever asks it, so it is within reach only where a package comes over ssh.
    if any(repository.startswith("ssh:") for repository in repositories):
        variables |= {name: os.environ[name] for name in ("SSH_AUTH_SOCK", "GIT_SSH") if name in os.environ}
        if "GIT_SSH" not in variables:
            variables["GIT_SSH_COMMAND"] = _ssh_command()
    return variables


def git_settings_in_variables() -> list[tuple[str, str]]:
    """What GIT_CONFIG_COUNT and its fellows set. CI systems hand git its logins that way."""
    settings = []
    count = os.environ.get("GIT_CONFIG_COUNT", "")
    for number in range(int(count) if count.isdecimal() else 0):
        if key := os.environ.get(f"GIT_CONFIG_KEY_{number}"):
            settings.append((key, os.environ.get(f"GIT_CONFIG_VALUE_{number}", "")))
    return settings


def git_settings_file(settings: Iterable[tuple[str, str]]) -> str:
    """The text of a git config file. A key is section.name or section.subsection.name."""
    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        lines.append(f"[{section} {_quoted(subsection)}]" if subsection else f"[{section}]")
        lines.append(f"{name} = {_quoted(value)}")
    return "\n".join(lines) + "\n"


def require_answer(repository: str, variables: Mapping[str, str]) -> None:
    """Raises where the server accepts a connection and then says nothing. git would wait for ever on some protocols.

    Any other failure is left to the real fetch, which explains it better.
    """
    git = shutil.which("git")
    if not git:
        return
    # A refusal is an answer too, so the password can stay off the command line.
    address = without_login(repository) if repository.startswith("http") else repository
    command = [git, "-c", "credential.helper=", "ls-remote", "--", address, "HEAD"]
    with tempfile.TemporaryDirectory(prefix="envgen-") as outside_any_repository:
        finished = attempt(command, env=variables, cwd=Path(outside_any_repository), timeout=SILENT_SECONDS)
    if finished.timed_out or "Operation too slow" in finished.stderr:
        message = f"The git server of {without_login(repository)} sent nothing for {SILENT_SECONDS} s."
        raise EnvgenError(LockCode.LOCK_FAILED, message, "Check the address, and your VPN or proxy.")


def _ssh_command() -> str:
    """The user's own, told to ask nothing. Other programs than OpenSSH take other options, and are left as they are."""
    command = os.environ.get("GIT_SSH_COMMAND", "")
    if not command and (git := shutil.which("git")):
        asking = [git, "config", "--global", "--includes", "core.sshCommand"]
        command = attempt(asking, env=build_environment() | git_variables([])).stdout.strip()
    command = command or "ssh"
    if not re.search(r"(^|[/\\])ssh(\.exe)?\b(?!/)", command):
        return command
    return f"{command} -o BatchMode=yes -o ConnectTimeout={SILENT_SECONDS} -o ServerAliveInterval=15"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
