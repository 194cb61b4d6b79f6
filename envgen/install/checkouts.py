"""Git dependencies in offline bundles. Each is built here, where its build tools can still be downloaded."""

import re
import shutil
import sys
import tempfile
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from envgen.host.addresses import expanded
from envgen.host.files import replace_files
from envgen.host.process import attempt, last_words
from envgen.host.uv import uv_access
from envgen.install.download import digest_of
from envgen.install.inventory import pip_name
from envgen.install.progress import Progress
from envgen.install.wheel_cache import uv_settings
from envgen.lock.lockfile import Locked
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError
from envgen.model.records import frozen

CHECKSUM = "SHA256SUMS"


@frozen()
class _Source:
    repository: str
    commit: str
    subdirectory: str


def _source_of(package: Locked) -> _Source:
    parts = urlsplit(package.url.removeprefix("git+"))
    path, _, commit = parts.path.rpartition("@")
    if not re.fullmatch(r"[0-9a-f]{40,64}", commit):
        raise EnvgenError(InstallCode.NOT_DOWNLOADABLE, f"The lock names no commit of {package.name}.")
    subdirectory = parse_qs(parts.fragment).get("subdirectory", [""])[0]
    return _Source(parts._replace(path=path, fragment="").geturl(), commit, subdirectory)


def directory_name(package: Locked) -> str:
    return f"{pip_name(package.name)}-{_source_of(package).commit}"


def built_in(directory: Path) -> Path | None:
    """The file that `build` left there, if it is still whole."""
    try:
        digest, name = (directory / CHECKSUM).read_text(encoding="utf-8").split()
        return directory / name if digest_of(directory / name) == digest else None
    except (OSError, ValueError):
        return None


def build(package: Locked, directory: Path, progress: Progress) -> None:
    """A wheel, if it is pure Python. Compiled code goes as a source archive, which the other machine builds."""
    if not shutil.which("git"):
        raise EnvgenError(InstallCode.NOT_DOWNLOADABLE, f"{package.name} comes from git, and git is not on PATH.")
    progress.say(f"building {package.name} from git")
    source = _source_of(package)
    address = expanded(package.url)
    with (
        uv_access([address]) as access,
        tempfile.TemporaryDirectory(prefix="envgen-", ignore_cleanup_errors=True) as scratch,
    ):
        tree, output = Path(scratch, "tree"), Path(scratch, "output")
        access.require_git_servers()
        _check_out(package, source, tree, access.variables)
        command = access.command("build", tree / source.subdirectory, "--out-dir", output, "--python", sys.executable)
        variables = access.variables | uv_settings()
        finished = attempt([*command, "--wheel"], env=variables, cwd=Path(scratch))
        built = list(output.glob("*-none-any.whl"))
        if not built:
            finished = attempt([*command, "--sdist"], env=variables, cwd=Path(scratch))
            built = list(output.glob("*.tar.gz"))
            progress.say(f"{package.name} goes in as source, so the other machine needs its compiler and build tools")
        if not built:
            message = f"{package.name} could not be built from git.\n{last_words(finished.stderr)}"
            raise EnvgenError(InstallCode.NOT_DOWNLOADABLE, message)
        checksum = f"{digest_of(built[0])}  {built[0].name}\n"
        replace_files(directory, {built[0].name: built[0].read_bytes(), CHECKSUM: checksum.encode()})


def fetch(package: Locked, tree: Path) -> Path:
    """Checks it out there, and returns the package's directory."""
    if not shutil.which("git"):
        raise EnvgenError(InstallCode.NOT_DOWNLOADABLE, f"{package.name} comes from git, and git is not on PATH.")
    source = _source_of(package)
    with uv_access([expanded(package.url)]) as access:
        access.require_git_servers()
        _check_out(package, source, tree, access.variables)
    return tree / source.subdirectory


def _check_out(package: Locked, source: _Source, tree: Path, base: dict[str, str]) -> None:
    """With the tags, which a version may be worked out from."""
    tree.mkdir()
    # Given so, an address with a password is in no file and no list of processes.
    index = int(base.get("GIT_CONFIG_COUNT", "0"))
    variables = base | {
        "GIT_CONFIG_COUNT": str(index + 1),
        f"GIT_CONFIG_KEY_{index}": "remote.origin.url",
        f"GIT_CONFIG_VALUE_{index}": expanded(source.repository),
    }
    for step in (
        ["init", "--quiet"],
        ["fetch", "--quiet", "--tags", "origin", source.commit],
        ["checkout", "--quiet", source.commit],
        ["submodule", "update", "--quiet", "--init", "--recursive"],
    ):
        finished = attempt(["git", *step], env=variables, cwd=tree)
        if finished.status != 0:
            message = f"{package.name} could not be fetched from git.\n{last_words(finished.stderr)}"
            raise EnvgenError(InstallCode.DOWNLOAD_FAILED, message)
