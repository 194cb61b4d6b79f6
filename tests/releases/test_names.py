"""Whether one release has a name."""

import pytest

from envgen.releases.lookup import Lookup

LAZY = """
from typing import TYPE_CHECKING
_import_structure = {"model": ["Model"]}
_import_structure["model"].append("Extra")
if TYPE_CHECKING:
    try:
        from .model import Model
    except ImportError:
        from .dummies import *
else:
    import sys
    sys.modules[__name__] = _LazyModule(__name__, globals()["__file__"], _import_structure)
"""
DEPRECATIONS = """
_OLD = {"served": 1}
def __getattr__(name):
    if name in _OLD:
        return _OLD[name]
    if name == "explained":
        raise AttributeError("It is gone")
    raise AttributeError(name)
"""
ENUMS = "import sys\nclass Kind:\n    FAST = 1\nmodule = sys.modules[__name__]\nfor enum in (Kind,):\n    for item in enum:\n        setattr(module, item.name, item.value)\n"
CLASSES = "from .base import Base\nimport other\nclass Own(Base):\n    def run(self):\n        self.state = 1\nclass Foreign(other.Thing): pass\nclass Hooked:\n    def __getattr__(self, name): pass\n"
MANY = {f"p/models/m{n}.py": f"__all__ = ['M{n}']\n" for n in range(60)} | {
    "p/models/__init__.py": "".join(f"from .m{n} import *\n" for n in range(60)),
    "p/__init__.py": LAZY.replace("from .model import Model", "from .models import *"),
}
# Each has a release's files, then the names that it has, those that it lacks, and those of which it cannot be told.
CASES = {
    "plain": ({"p/__init__.py": "a = b = 1\ndef f():\n    local = 1\ndel b\ntry:\n    import c\nexcept E:\n    d = 2", "p/sub.py": ""}, "p.a p.f p.c p.d p.sub p.sub: p:sub", "p.b p.local p.a: q: p.gone:x", "p.a.real p.c.x p.__doc__"),
    "re-export": ({"p/__init__.py": "from .a import deep as b", "p/a/__init__.py": "from . import deep", "p/a/deep.py": "x = 1"}, "p.b.x", "p.b.y p.deep", "p.b:"),
    "star": ({"p/__init__.py": "from .a import *\nfrom .b import *", "p/a.py": "__all__ = ['x']\nx = y = 1", "p/b.py": "from p import *\nz = 1"}, "p.x p.z", "p.y p.w", ""),
    "star of another package": ({"p.py": "from numpy import *\nx = 1"}, "p.x", "", "p.y"),
    "computed __all__": ({"p/__init__.py": "from .a import *", "p/a.py": "__all__ = []\n__all__.append('x')\nx = 1"}, "p.x", "p.y", ""),
    "_import_structure": ({"p/__init__.py": LAZY, "p/model.py": "class Model:\n    size = 1", "p/dummies.py": "class Stale: pass"}, "p.Model p.Extra p.Model.size", "p.Stale p.Model.colour p.gone:", ""),
    "a thousand lazy files": (MANY, "p.M59", "p.M60", ""),
    "lazy stub": ({"p/__init__.py": "__getattr__, __dir__, __all__ = lazy.attach_stub(__name__, __file__)", "p/__init__.pyi": "from .a import x", "p/a.py": "x = y = 1"}, "p.x", "p.y", ""),
    "deprecations": ({"p.py": DEPRECATIONS}, "p.served", "p.other", "p.explained"),
    "forwarding __getattr__": ({"p.py": "def __getattr__(name):\n    return getattr(other, name)"}, "", "", "p.x"),
    "made __getattr__": ({"p.py": "__getattr__ = migration(__name__)"}, "", "", "p.x"),
    "computed names": ({"p.py": "for name in dir(other):\n    globals()[name] = 1"}, "", "", "p.x"),
    "own enums": ({"p.py": ENUMS}, "p.Kind.FAST", "p.SLOW", "p.FAST"),
    "only for type checkers": ({"p.py": "if TYPE_CHECKING:\n    from a import x"}, "", "p.y", "p.x"),
    "compiled": ({"p/__init__.py": "", "p/_c.cpython-311-x86_64-linux-gnu.so": "", "p/_d.so": "", "p/_d.pyi": "def f(): ..."}, "p._c: p._d.f", "p._e:", "p._c.f p._d.g p._c.sub:"),
    "classes": ({"p/__init__.py": CLASSES, "p/base.py": "class Base:\n    size: int"}, "p.Own.run p.Own.state p.Own.size", "p.Own.walk", "p.Foreign.x p.Hooked.x"),
    "namespace": ({"google/p/__init__.py": ""}, "google.p:", "google.p.x:", "google.cloud: google.cloud"),
    "registered modules": ({"p/__init__.py": "import sys\nsys.modules['p.alias'] = real"}, "", "p.other:", "p.alias:"),
    "extended path": ({"p/__init__.py": "__path__ = extend_path(__path__, __name__)"}, "", "", "p.plugin:"),
    "Python 2": ({"p.py": "print 'x'"}, "p:", "", "p.x"),
    "no code": ({}, "", "", "p: p.x"),
    "data folder": ({"p-1.0.data/purelib/p/__init__.py": "x = 1"}, "p.x", "p.y", ""),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_answers(index, case):
    files, *names = CASES[case]
    index.wheel("p", "1.0", files)
    expected = {
        name: answer for answer, text in zip(("yes", "no", "unknown"), names, strict=True) for name in text.split()
    }
    lookup = Lookup()
    release = lookup.release("p", "1.0")
    assert {name: lookup.has(release, name) for name in expected} == expected
    assert not lookup.unchecked


def test_a_source_archive_is_read_where_there_is_no_wheel(index):
    notes = {"src/p.egg-info/top_level.txt": "p\n", "src/p.egg-info/requires.txt": "six>=1\n\n[test]\npytest\n"}
    index.source("p", "1.0", notes | {"setup.py": "raise SystemExit", "src/p/__init__.py": "x = 1"})
    index.source("p", "2.0", {"p/__init__.py": "", "native/fast.c": ""})
    lookup = Lookup()
    pure, native = lookup.releases("p")
    assert [lookup.has(pure, name) for name in ("p.x", "p.y", "p.version:")] == ["yes", "no", "unknown"]
    assert (lookup.top_modules(pure), lookup.requirements(pure)) == (["p"], ["six>=1"])
    assert (lookup.has(native, "p.fast:"), lookup.requirements(native)) == ("unknown", None)


def test_a_module_that_moved_into_a_required_part_is_not_missing(index):
    index.wheel("p", "1.0", {"p/__init__.py": ""}, "p-extra")
    index.wheel("p-extra", "1.0", {"p/moved.py": ""})
    lookup = Lookup()
    assert lookup.has(lookup.release("p", "1.0"), "p.moved:") == "unknown"


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("p.load(path=)", "yes"),
        ("p.load(strict=)", "yes"),
        ("p.load(mmap=)", "no"),
        ("p.anything(mmap=)", "unknown"),
        ("p.Model(size=)", "yes"),
        ("p.Model(gpus=)", "no"),
        ("p.Model.fit(epochs=)", "yes"),
        ("p.Model.fit(steps=)", "no"),
        ("p.Child(size=)", "unknown"),
        ("p.value(x=)", "unknown"),
        ("p.missing(x=)", "no"),
    ],
)
def test_keyword_arguments(index, name, answer):
    inner = """
def load(path, *, strict=True): pass
def anything(**options): pass
class Model:
    def __init__(self, size): pass
    def fit(self, epochs): pass
class Child(Model): pass
value = 1
"""
    index.wheel("p", "1.0", {"p/__init__.py": "from .inner import *", "p/inner.py": inner})
    lookup = Lookup()
    assert lookup.has(lookup.releases("p")[0], name) == answer
