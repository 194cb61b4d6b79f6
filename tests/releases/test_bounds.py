import pytest
from packaging.version import Version

from envgen.releases.bounds import NameUse, bounds_of_names, bounds_of_neighbours, first_release_that_fits
from envgen.releases.lookup import Lookup

CHOSEN = {"lib": Version("1.0"), "Hub": Version("2.0")}
LAZY = "_t = {'heavy': ['Heavy']}\nif TYPE_CHECKING:\n    from .heavy import Heavy\nelse:\n    sys.modules[__name__] = Lazy(_t)\n"


@pytest.fixture(autouse=True)
def hub(index):
    index.wheel("hub", "1.0", {"hub/__init__.py": "old = kept = 1", "hub/gone.py": ""}, day="2020-01-01")
    index.wheel("hub", "2.0", {"hub/__init__.py": "kept = 1"}, day="2022-01-01")


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("from hub import kept, old", 1),
        (
            '"""Text\nfrom hub import old\n"""\ndef f(\n    a,\n):\n    """It\'s\n# here"""\n    pass\nimport hub.gone',
            10,
        ),
        ("import hub as h\nclass A(h.old): pass", 2),
        ("import hub\nclass A:\n    def f(self, x=hub.old):\n        pass", 3),
        ("import hub\ndef f(x: hub.old): pass", 2),
        ("from __future__ import annotations\nimport hub\ndef f(x: hub.old): pass", None),
        ("try:\n    from hub import old\nexcept ImportError:\n    pass", None),
        ("if OLD:\n    from hub import old", None),
        ("def f():\n    from hub import old", None),
        ("import hub\nx = hub.old if OLD else 1", None),
        ("import hub\nif NEW:\n    hub.old = 1\nx = hub.old", None),
        ("from hub import never_there", None),
    ],
)
def test_only_what_always_runs_on_import_bounds_a_neighbour(index, code, line):
    files = {"lib/__init__.py": "from .a import b", "lib/a/__init__.py": "", "lib/a/b.py": code}
    index.wheel("lib", "1.0", files | {"lib/unreached.py": "from hub import old"}, "hub>=1")
    bounds = bounds_of_neighbours(Lookup(), CHOSEN)
    expected = [("hub<2.0", "lib 1.0", f"lib/a/b.py:{line}")] if line else []
    assert [(bound.requirement, bound.needed_by, bound.origin) for bound in bounds] == expected


def test_a_lazy_module_counts_where_the_project_uses_it(index):
    index.wheel("lib", "1.0", {"lib/__init__.py": LAZY, "lib/heavy.py": "from hub import old"}, "hub")
    assert bounds_of_neighbours(Lookup(), CHOSEN) == []
    (bound,) = bounds_of_neighbours(Lookup(), CHOSEN, [NameUse("lib.Heavy", "train.py:1")])
    assert bound.reason == "lib 1.0 imports hub.old (lib/heavy.py:1), which hub 2.0 does not have."


def test_releases_of_one_time_are_not_opened(index):
    index.wheel("lib", "1.0", {"lib.py": "from hub import old"}, "hub", day="2022-01-10")
    assert bounds_of_neighbours(Lookup(), CHOSEN) == []
    assert not [path for path in index.requests if path.endswith(".whl")]


def test_setuptools_is_a_neighbour_that_nobody_names(index):
    index.wheel("setuptools", "80.0", {"setuptools/__init__.py": "", "pkg_resources/__init__.py": ""})
    index.wheel("setuptools", "82.0", {"setuptools/__init__.py": ""}, day="2026-01-01")
    index.wheel("lib", "1.0", {"lib.py": "import pkg_resources"})
    (bound,) = bounds_of_neighbours(Lookup(), {"lib": Version("1.0"), "setuptools": Version("82.0")})
    assert bound.requirement == "setuptools<82.0"


def test_the_first_release_that_fits_the_neighbour(index):
    for minor, (code, needs) in enumerate(
        [("old", "hub"), ("old", "hub"), ("kept", "hub<2"), ("kept", "hub"), ("kept", "hub>=3")]
    ):
        index.wheel("lib", f"1.{minor}", {"lib.py": f"from hub import {code}"}, needs)
    lookup = Lookup()
    (bound,) = bounds_of_neighbours(lookup, CHOSEN)
    assert str(first_release_that_fits(lookup, bound, CHOSEN)) == "lib 1.3"


def test_a_projects_names_bound_the_package_that_gives_them(index):
    uses = [
        NameUse("hub.kept", "a.py:1"),
        NameUse("hub.old.method", "a.py:2"),
        NameUse("hub.typo", "a.py:3"),
        NameUse("mine.x", "a.py:4"),
    ]
    (bound,) = bounds_of_names(Lookup(), CHOSEN, uses)
    assert (bound.requirement, bound.origin) == ("hub<2.0", "a.py:2")
    assert index.packages_asked == {"hub"}
