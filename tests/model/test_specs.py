import pytest
from packaging.markers import Marker
from packaging.version import Version

from envgen.model.specs import marker_holds


@pytest.mark.parametrize(
    ("marker", "python", "holds"),
    [
        ("python_full_version >= '3.9.2'", "3.9", True),
        ("python_full_version < '3.9.2'", "3.9", False),
        ("python_full_version < '3.9.2'", "3.9.0", True),
        ("implementation_version < '3.10'", "3.9", True),
        ("platform_release != ''", "3.9", False),
        ("sys_platform == 'linux'", "3.9", False),
        ("extra == 'test'", "3.9", False),
    ],
)
def test_a_marker_is_judged_for_the_target_alone(matrix, marker, python, holds):
    assert marker_holds(Marker(marker), matrix.platforms["win-64"], Version(python)) == holds
