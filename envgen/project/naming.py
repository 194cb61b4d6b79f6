"""The name of a project, which starts the names of its environments.

Every project for one card has a folder of the same name. conda keeps all environments in one place, so without the
project's name the second project's environment would take the place of the first one's.
"""

import re
import unicodedata
from pathlib import Path

from envgen.model.seal import digest

LONGEST = 24  # Windows limits the length of each path in an environment.
_PLAIN_NAME = re.compile(r"[a-z0-9][a-z0-9_-]*")


def project_name(directory: Path) -> str:
    """The directory's name, in the letters that every shell and every conda accepts."""
    original = directory.resolve().name
    without_accents = unicodedata.normalize("NFKD", original).encode("ascii", "ignore").decode()
    name = "-".join(re.findall(r"[a-z0-9]+", without_accents.lower()))[:LONGEST].rstrip("-")
    if re.search(r"[a-z]", name):
        return name
    # Nothing is left of a name in another script, and two such projects must still differ.
    return f"project-{digest(unicodedata.normalize('NFC', original))[:6]}"


def is_project_name(text: str) -> bool:
    """Whether a folder's record is one that `project_name` could have given. It becomes part of a path."""
    return len(text) <= LONGEST and bool(_PLAIN_NAME.fullmatch(text))


def environment_name(project: str, folder_name: str) -> str:
    """Without a project's name, as in folders of formats 1 and 2, it is the folder's own."""
    if not project:
        return folder_name
    return f"{project}-{folder_name}"
