"""Finds the top of the clone that the user stands in."""

from pathlib import Path

from envgen.install.project_root import is_project

LISTS = ("requirements.txt", "environment.yml", "environment.yaml", "pyproject.toml", "setup.py")


def project_directory() -> Path:
    """The nearest directory that lists packages, up to the top of the git checkout. Outside one, the working one."""
    here = Path.cwd()
    directories = [here, *here.parents]
    for count, directory in enumerate(directories):
        if directory == Path.home():
            break
        if (directory / ".git").exists() or is_project(directory):
            below = [one for one in directories[:count] if any((one / name).is_file() for name in LISTS)]
            return below[0] if below else directory
    return here
