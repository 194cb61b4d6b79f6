"""Links conda packages from the cache into a prefix, with rattler, and leaves the records that conda expects."""

import asyncio
import contextlib
import tempfile
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

import rattler
from rattler import package_cache

from envgen.host.addresses import expanded
from envgen.host.build_environment import build_environment
from envgen.host.process import run
from envgen.host.signals import uninterrupted
from envgen.install.activation import LAYOUT, activated, script_command
from envgen.install.cache import PackageCache
from envgen.install.inventory import CondaPackage, conda_packages
from envgen.install.own_copies import may_link
from envgen.install.progress import Progress
from envgen.install.state import read_json_object
from envgen.lock.graph import dependencies_first
from envgen.lock.lockfile import Locked
from envgen.model.codes import InstallCode
from envgen.model.credentials import without_credentials
from envgen.model.findings import EnvgenError, Finding

FAILURE = "The conda packages could not be installed."
WIND_DOWN_SECONDS = 1  # rattler reports one package's failure while it is still linking the others.


def link(prefix: Path, packages: Sequence[Locked], remove: Collection[str], cache: PackageCache) -> None:
    """Puts `packages` in the place of any of the same name, and takes out those that `remove` names."""
    changing = {package.name for package in packages} | set(remove)
    if not changing:
        return
    present = conda_packages(prefix)
    for package in present.values():
        if package.name in changing:
            _run_script(prefix, package, "pre-unlink")
    records = [_record_of(package, cache) for package in packages]
    staying = present.keys() - changing
    with _as_envgen_error(), tempfile.TemporaryDirectory(prefix="envgen-") as scratch:
        if "python" in staying:  # It tells rattler where noarch packages go.
            staying.remove("python")
            records.append(rattler.PrefixRecord.from_path(present["python"].record))
        # rattler holds a lock on its first layer throughout. As that is ours alone, installs do not queue.
        layers = [package_cache.PackageCacheLayer(scratch)] + [_layer_of(package, cache) for package in packages]
        linking = rattler.install(
            records,
            prefix,
            reinstall_packages={package.name for package in packages},
            ignored_packages=staying,
            package_cache=package_cache.PackageCache.from_layers(layers),
            execute_link_scripts=False,
            show_progress=False,
            config=None if may_link() else rattler.Config.from_toml("allow-hard-links = false"),
        )
        # Its threads cannot be stopped, and would go on writing into a prefix that is being rolled back.
        with uninterrupted():
            try:
                asyncio.run(linking)
            except Exception:
                time.sleep(WIND_DOWN_SECONDS)
                raise


@contextlib.contextmanager
def _as_envgen_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # rattler's exceptions have no base of their own.
        raise EnvgenError(InstallCode.TOOL_FAILED, f"{FAILURE}\n{error}") from None


def _layer_of(package: Locked, cache: PackageCache) -> package_cache.PackageCacheLayer:
    return package_cache.PackageCacheLayer(cache.entry(package)).with_filter(rattler.MatchSpec(package.name))


def _record_of(package: Locked, cache: PackageCache) -> rattler.RepoDataRecord:
    index = cache.unpacked(package) / "info" / "index.json"
    with _as_envgen_error():
        record = rattler.PackageRecord.from_index_json(
            index, cache.archive_size(package), package.sha256 or None, package.md5 or None
        )
        if package.depends:
            record.depends = _corrected(record.depends, package.depends)
        url = _public_url(package.url)
        return rattler.RepoDataRecord(record, package.file, url, url.rsplit("/", 2)[0])


def _corrected(as_built: list[str], locked: dict[str, str]) -> list[str]:
    """Channels correct dependencies after a package is built. The lock has those, but without their build strings."""
    depends = []
    for name, version in locked.items():
        plain = f"{name} {version}".strip()
        depends += [spec for spec in as_built if spec.startswith(plain + " ")] or [plain]
    return depends


def _public_url(url: str) -> str:
    """With no login or token, not even as a ${VARIABLE}, which conda would take for the password itself."""
    host = urlsplit(url).netloc.rpartition("@")[2]
    if not host or "${" in host:
        return without_credentials(expanded(url))
    return without_credentials(url.replace("${", "").replace("}", ""))


def run_post_link_scripts(prefix: Path, packages: Sequence[Locked], progress: Progress) -> list[Finding]:
    """As conda does, in the order of their dependencies. Returns what they have to tell the user."""
    present = conda_packages(prefix)
    messages = prefix / ".messages.txt"
    findings = []
    for name in (package.name for package in dependencies_first(packages)):
        if not _script(prefix, name, "post-link").exists():
            continue
        with progress.doing(f"running the post-link script of {name}"):
            _run_script(prefix, present[name], "post-link")
        if messages.exists():
            text = messages.read_text(encoding="utf-8", errors="replace").strip()
            messages.unlink()
            if text:
                findings.append(Finding(InstallCode.PACKAGE_MESSAGE, "note", f"{name}: {text}"))
    return findings


def _script(prefix: Path, name: str, step: str) -> Path:
    return prefix / LAYOUT.scripts / f".{name}-{step}{LAYOUT.script_suffix}"


def _run_script(prefix: Path, package: CondaPackage, step: str) -> None:
    """rattler can run these, but it hides their output and goes on when they fail."""
    script = _script(prefix, package.name, step)
    if not script.exists():
        return
    variables = activated(prefix, build_environment()) | {
        "PREFIX": str(prefix),
        "PKG_NAME": package.name,
        "PKG_VERSION": package.version,
        "PKG_BUILDNUM": str(read_json_object(package.record).get("build_number", 0)),
    }
    try:
        run(script_command(script), f"The {step} script of {package.name} failed.", env=variables, cwd=prefix)
    except EnvgenError:
        if step == "post-link":  # A package that cannot tidy up must still be removable.
            raise


def write_history(prefix: Path, removed: Sequence[str], added: Sequence[Locked], specs: Sequence[str]) -> None:
    """conda's solver keeps what this file says was asked for, and `conda env export --from-history` prints it."""
    lines = [f"==> {time.strftime('%Y-%m-%d %H:%M:%S')} <==", "# cmd: envgen sync"]
    lines += [f"-{entry}" for entry in removed]
    present = conda_packages(prefix)
    lines += [f"+{history_entry(present[package.name])}" for package in added]
    lines.append(f"# update specs: {list(specs)!r}")
    with (prefix / "conda-meta" / "history").open("a", encoding="utf-8") as history:
        history.write("\n".join(lines) + "\n")


def history_entry(package: CondaPackage) -> str:
    return f"{package.channel}::{package.record.stem}"


def register(prefix: Path) -> None:
    """So that `conda env list` and editors find it, wherever it is."""
    known = Path.home() / ".conda" / "environments.txt"
    with contextlib.suppress(OSError):  # A home may be read-only.
        known.parent.mkdir(exist_ok=True)
        with known.open("a+", encoding="utf-8", errors="surrogateescape") as file:
            file.seek(0)
            text = file.read()
            if str(prefix) not in text.splitlines():
                gap = "\n" if text and not text.endswith("\n") else ""
                file.write(f"{gap}{prefix}\n")
