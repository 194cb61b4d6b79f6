"""All use of conda-lock's internals. It is slow to import, so import this module only to write a lock."""

import contextlib
import importlib
import logging
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from envgen.lock.lockfile import NOTED_FIELDS, Locked, dump_yaml


@contextlib.contextmanager
def _postponed(module: str, function: str) -> Iterator[None]:
    """Within the block, `from module import function` gives a function that imports the module when it is called."""
    if module in sys.modules:
        yield
        return

    def call(*arguments: Any, **options: Any) -> Any:
        return getattr(importlib.import_module(module), function)(*arguments, **options)

    sys.modules[module] = ModuleType(module)
    setattr(sys.modules[module], function, call)
    try:
        yield
    finally:
        del sys.modules[module]


# conda-lock's command line and its copy of Poetry take half of the import's time, and writing a lock seldom needs them.
with _postponed("conda_lock.conda_lock", "main"), _postponed("conda_lock.pypi_solver", "PlatformEnv"):
    from conda_lock._vendor.conda.base.constants import DEFAULT_CHANNELS_UNIX, DEFAULT_CHANNELS_WIN
    from conda_lock.content_hash import compute_content_hashes
    from conda_lock.lockfile.v2prelim.models import DependencySource, HashModel, LockedDependency, Lockfile, LockMeta
    from conda_lock.src_parser import make_lock_spec
    from conda_lock.virtual_package import default_virtual_package_repodata

logging.getLogger("conda_lock").setLevel(logging.ERROR)


def default_channels(platform: str) -> list[str]:
    """The addresses that conda means by the channel `defaults`."""
    return list(DEFAULT_CHANNELS_WIN if platform.startswith("win") else DEFAULT_CHANNELS_UNIX)


def lock_text(environment: str, platform: str, packages: Sequence[Locked]) -> str:
    """The packages as a conda-lock.yml that belongs to the text of that environment.yml."""
    with tempfile.TemporaryDirectory(prefix="envgen-") as scratch:
        return _lock_text(environment, platform, packages, Path(scratch))


def _lock_text(environment: str, platform: str, packages: Sequence[Locked], scratch: Path) -> str:
    source, mapping = scratch / "environment.yml", scratch / "names.json"
    source.write_text(environment, encoding="utf-8")
    mapping.write_text("{}", encoding="utf-8")  # Without one, conda-lock downloads it.
    spec = make_lock_spec(src_files=[source], mapping_url=str(mapping))
    metadata = LockMeta(
        # Hashed as plain `conda-lock --check-input-hash` would, so that it leaves this lock alone.
        content_hash=compute_content_hashes(spec, default_virtual_package_repodata()),
        channels=spec.channels,
        platforms=[platform],
        sources=[source.name],
        custom_metadata=_notes(packages) or None,
    )
    lock = Lockfile(package=[_dependency(package, platform) for package in packages], metadata=metadata)
    lock.alphasort_inplace()
    return dump_yaml(lock.to_v1().dict_for_output())


def _notes(packages: Sequence[Locked]) -> dict[str, str]:
    notes = {f"{key} of {package.name}": getattr(package, key) for package in packages for key in NOTED_FIELDS}
    return {key: value for key, value in sorted(notes.items()) if value}


def _dependency(package: Locked, platform: str) -> LockedDependency:
    return LockedDependency(
        name=package.name,
        version=package.version,
        manager=package.manager,
        platform=platform,
        dependencies=package.depends,
        url=package.url,
        hash=HashModel(md5=package.md5 or None, sha256=package.sha256 or None),
        source=DependencySource(type="url", url=package.url) if package.is_checkout else None,
        categories=set(package.categories),
    )
