"""Runs git in a repository that may be a stranger's, whose settings must not make it run or fetch anything."""

import os
import shutil
from pathlib import Path

from envgen.host.process import Finished, attempt

GIT_SECONDS = 30
# These take away what git's plumbing would still run or fetch. With that gone, another user's checkout is safe to read.
_SETTINGS = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "log.showSignature=false", "safe.directory=*")
_ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}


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
