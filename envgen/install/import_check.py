"""Imports the frameworks when a lock is first installed. A lock can be whole and still hold a set that fails."""

import contextlib
import hashlib
import os
import re
import signal
import tempfile
from collections.abc import Callable
from pathlib import Path

from envgen.facts.matrix import Matrix
from envgen.host.build_environment import build_environment
from envgen.host.cache import cache_folder
from envgen.host.process import Finished, attempt, python_of
from envgen.install import state
from envgen.install.activation import activated
from envgen.install.inventory import Inventory
from envgen.install.progress import Progress
from envgen.install.project_root import MANIFEST
from envgen.install.wanted import Wanted
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.text import command_line

SKIP_VARIABLE = "ENVGEN_SKIP_IMPORT"
LIMIT_SECONDS = 600  # A first import compiles thousands of files, perhaps on a network disk.
SHOWN_LINES = 5
# A login node allows few threads, and these libraries would start one for each core as they load.
VARIABLES = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
# Some builds load the driver's own libraries at once.
_NEEDS_A_DRIVER = re.compile(r"libcuda\.so|libnvidia-\w+\.so|nvcuda\.dll", re.IGNORECASE)
_NEEDS_A_NEWER_PROCESSOR = re.compile(r"AVX\w* instructions|Illegal instruction")
_HIT_A_LIMIT = re.compile(
    r"MemoryError|Cannot allocate memory|failed to map segment|bad_alloc|paging file is too small"
    r"|pthread_create|can't start new thread|Resource temporarily unavailable|Killed"
)


class ImportCheck:
    """A mark in the environment stands from before the import until it works, so no later command says all is well."""

    def __init__(
        self, prefix: Path, wanted: Wanted, matrix: Matrix, progress: Progress, tell: Callable[[Finding], None]
    ) -> None:
        self._prefix, self._wanted, self._matrix, self._progress, self._tell = prefix, wanted, matrix, progress, tell

    def mark_if_due(self) -> None:
        """For an environment that has just been changed. A lock that has passed for this user is not tried again."""
        if not _is_skipped() and not self._receipt().exists():
            state.mark_import_due(self._prefix)

    def run_if_due(self, *, has_driver: Callable[[], bool], is_kept: bool = True) -> None:
        """Raises with the cause. `is_kept` is false where a failure will bring an old environment back."""
        if _is_skipped() or not state.is_import_due(self._prefix):
            return
        passed = [self._imports(name, has_driver, is_kept) for name in self._wanted.stack.builds]
        with contextlib.suppress(OSError):  # A compute node may see both places read-only.
            state.mark_import_done(self._prefix)
            if all(passed):
                self._receipt().parent.mkdir(parents=True, exist_ok=True)
                self._receipt().touch()

    def _imports(self, name: str, has_driver: Callable[[], bool], is_kept: bool) -> bool:
        """False where this machine cannot tell."""
        title = f"{self._title_of(name)} {self._wanted.stack.builds[name]}"
        if not _has_module(Inventory(self._prefix), name):
            self._progress.say(f"no package of the lock has the module {name}, so it is not imported")
            return False
        self._progress.say(f"importing {title}, to check this lock")
        with self._progress.doing(f"importing {name}"):
            finished = self._try_importing(name)
        if finished.status == 0:
            return True
        cause = _cause_of(finished)
        is_login_node = bool(self._wanted.header.capabilities) and not has_driver()
        if excuse := _excuse_for(finished, cause, is_login_node=is_login_node):
            message = f"{title} is installed, but its import could not be checked here: {excuse}."
            fix = f"On the machine that will use it, run: {self._verify_command()}"
            self._tell(Finding(InstallCode.IMPORT_NOT_CHECKED, "warning", message, fix))
            return False
        outcome = f"in {self._prefix}" if is_kept else "with this lock, so the old environment is kept"
        message = f"{title} cannot be imported {outcome}.\n{cause}"
        raise EnvgenError(InstallCode.FRAMEWORK_BROKEN, message, self._way_out(is_kept=is_kept))

    def _try_importing(self, name: str) -> Finished:
        # -I and an empty folder keep the user's own modules out: this is about the lock.
        command: list[str | Path] = [python_of(self._prefix), "-I", "-X", "utf8", "-c", f"import {name}"]
        variables = activated(self._prefix, build_environment()) | VARIABLES
        with tempfile.TemporaryDirectory(prefix="envgen-", ignore_cleanup_errors=True) as scratch:
            return attempt(command, env=variables, cwd=Path(scratch), timeout=LIMIT_SECONDS)

    def _way_out(self, *, is_kept: bool) -> str:
        """The usual cause is a package that came out after the framework, so the way out is a lock of its date."""
        header = self._wanted.header
        dates = [build.date for build in header.stack.stack(self._matrix).builds]
        date = max(dates, default="")
        lines = []
        if date and (not header.request.as_of or header.request.as_of > date):
            reason = f"A package that came out after {date} may be the cause."
            if header.manifest:
                lines.append(f'{reason} Put as_of = "{date}" at the top of {MANIFEST}, and run: envgen make')
            else:
                pins = {name: str(version) for name, version in header.stack.builds.items()}
                request = header.request.having({**pins, "as_of": date})
                command = request.command("--output", str(self._wanted.folder.parent))
                lines.append(f"{reason} To lock the packages of that date: {command}")
        if is_kept:
            lines.append(f"To look for another cause: {self._verify_command()}")
        elif not lines:
            lines.append("To look for the cause, install it under another --name, and run `envgen verify` on that.")
        return "\n".join(lines)

    def _verify_command(self) -> str:
        return command_line("envgen", "verify", "--prefix", str(self._prefix))

    def _title_of(self, name: str) -> str:
        facts = self._matrix.frameworks.get(name)
        return facts.title if facts else name

    def _receipt(self) -> Path:
        wanted = self._wanted
        hashes = sorted(package.sha256 or package.md5 or package.url for package in wanted.packages)
        key = ascii([hashes, sorted(wanted.variables.items()), sorted(wanted.editables.items())])
        return cache_folder() / "imported" / hashlib.sha256(key.encode()).hexdigest()[:32]


def due_findings(prefix: Path, fix: str) -> list[Finding]:
    """For a command that may change nothing, and so does not try the import again."""
    if _is_skipped() or not state.is_import_due(prefix):
        return []
    message = f"The framework in {prefix} failed its first import, or was stopped during it."
    return [Finding(InstallCode.FRAMEWORK_BROKEN, "error", message, f"To try again and see the cause: {fix}")]


def _is_skipped() -> bool:
    return os.environ.get(SKIP_VARIABLE, "") not in ("", "0")


def _has_module(inventory: Inventory, name: str) -> bool:
    """By the packages' records, so that a module whose files are lost still counts."""
    stem = f"{inventory.site_packages}/{name}"
    if not name.isidentifier():  # It comes from the folder's header, and goes into Python's command line.
        return False
    return any(path.startswith((f"{stem}/", f"{stem}.py")) for each in inventory.packages for path in each.files)


def _cause_of(finished: Finished) -> str:
    """The exception and the place that raised it, or else how Python died."""
    lines = [line.rstrip() for line in finished.stderr.splitlines() if line.strip(" ^~")]
    frames = [number for number, line in enumerate(lines) if line.startswith('  File "')]
    shown = lines[frames[-1] :][:SHOWN_LINES] if frames else lines[-SHOWN_LINES:]
    if finished.status is not None and finished.status < 0:
        shown.append(f"Python was stopped by a signal: {signal.strsignal(-finished.status)}.")
    elif finished.status not in (None, 1) or not shown:
        shown.append(f"Python ended with status {finished.status}.")
    return "\n".join(shown)


def _excuse_for(finished: Finished, cause: str, *, is_login_node: bool) -> str:
    """Why a failure says nothing about the lock. Empty where it does."""
    if finished.timed_out:
        return f"it took more than {LIMIT_SECONDS // 60} minutes"
    if _HIT_A_LIMIT.search(cause):
        return "it ran into this machine's limit on memory or threads"
    # Only the cause counts. TensorFlow also logs the lack of a driver on its way to failing for another reason.
    if is_login_node and _NEEDS_A_DRIVER.search(cause):
        return "this build needs the NVIDIA driver even to be imported"
    if is_login_node and _NEEDS_A_NEWER_PROCESSOR.search(cause):
        return "this machine's processor is too old for it"
    return ""
