"""Which Python `envgen verify` examines."""

from pathlib import Path

from envgen.diagnose.verify.probing import active_prefix
from envgen.frameworks import FRAMEWORKS
from envgen.host.process import python_of
from envgen.install.choosing import default_prefix
from envgen.install.project_root import is_project, project_root
from envgen.model.codes import VerifyCode
from envgen.model.findings import EnvgenError

_SITES = ("lib/python*/site-packages", "Lib/site-packages")


def default_environment() -> Path:
    """The active one. But conda's base, or envgen's own, is often active where the project's is meant."""
    active, root = active_prefix(), project_root()
    if active and (_has_a_framework(active) or not is_project(root)):
        return active
    fix = "Activate one, or add --name NAME, --prefix DIR or --python PROGRAM."
    if not is_project(root):
        raise EnvgenError(VerifyCode.NO_ENVIRONMENT, "No environment is active.", fix)
    try:
        own = default_prefix(root)
    except EnvgenError as error:
        if active:
            return active
        raise EnvgenError(VerifyCode.NO_ENVIRONMENT, f"No environment is active. {error}", fix) from None
    return active if active and not own.exists() else own


def _has_a_framework(prefix: Path) -> bool:
    return any(any(prefix.glob(f"{site}/{name}")) for site in _SITES for name in FRAMEWORKS)


def python_in(prefix: Path) -> Path:
    """Raises where there is none. A system's own prefix, such as /usr, may have only python3."""
    for python in (python_of(prefix), prefix / "bin" / "python3"):
        if python.is_file():
            return python
    raise EnvgenError(VerifyCode.NO_ENVIRONMENT, f"{prefix} is not an environment: it has no Python.", "envgen install")
