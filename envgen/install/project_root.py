"""Finds the project that the user stands in, without importing anything slow."""

import os
from pathlib import Path

# As envgen.project spells them. Importing that takes longer than all the rest of a `run` that has nothing to do.
MANIFEST = "envgen.toml"
GENERATED = "generated/*/environment.yml"


def is_project(directory: Path) -> bool:
    return os.access(directory / MANIFEST, os.F_OK) or any(directory.glob(GENERATED))


def project_root() -> Path:
    """The working directory, or the nearest above it that holds a project, as a relative path."""
    here = Path.cwd()
    for levels, directory in enumerate([here, *here.parents]):
        if os.access(directory, os.R_OK | os.X_OK) and is_project(directory):
            return Path(*[os.pardir] * levels)
    return Path()
