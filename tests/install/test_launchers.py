"""Commands on Python 3.6 and 3.7 on Windows."""

import pytest
from distlib import scripts

from envgen.install.inventory import Inventory
from envgen.install.launchers import replace_uv_launchers


@pytest.mark.parametrize(("python", "is_replaced"), [("3.6.15", True), ("3.7.12", True), ("3.8.20", False)])
def test_only_old_pythons_get_pips_kind_of_launcher(tmp_path, monkeypatch, python, is_replaced):
    prefix = tmp_path / "José Pérez"
    files = {
        "python.exe": "",
        f"conda-meta/python-{python}-0.json": "{}",
        "Scripts/bar.exe": "uv's",
        "Lib/site-packages/bar-1.0.dist-info/RECORD": "../../Scripts/bar.exe,,\n",
        "Lib/site-packages/bar-1.0.dist-info/entry_points.txt": "[console_scripts]\nbar = bar.cli:main [pretty]\n",
    }
    for name, text in files.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(text)
    # distlib writes an .exe only on Windows, and has its launchers only there.
    monkeypatch.setattr(scripts.ScriptMaker, "_is_nt", property(lambda self: True, lambda self, value: None), False)
    monkeypatch.setattr(scripts.ScriptMaker, "_get_launcher", lambda self, kind: b"MZ", False)
    replace_uv_launchers(Inventory(prefix), ["bar"])
    launcher = (prefix / "Scripts" / "bar.exe").read_bytes()
    assert (launcher != b"uv's") == is_replaced
    if is_replaced:
        assert b"from bar.cli import main" in launcher
        assert f'"{prefix}/python.exe"'.encode() in launcher
