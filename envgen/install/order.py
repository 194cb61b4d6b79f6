"""The former place of envgen.install.project_root."""

from envgen.install.project_root import is_project as is_project
from envgen.install.project_root import project_root as project_root
