"""Where matrix.toml and templates/ are: inside the package once built, beside it in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).parent
_ROOT = PACKAGE if (PACKAGE / "matrix.toml").exists() else PACKAGE.parent

MATRIX = _ROOT / "matrix.toml"
TEMPLATES = _ROOT / "templates"
