"""docs/index.html: one static page that tells which versions fit a card.

`answers.py` asks envgen's resolver every question in advance. The page's script only looks the answers up.
"""

import json
import re
from pathlib import Path
from typing import Any

import jinja2

from tests.proof.harness import ROOT

HERE = Path(__file__).parent
PAGE = ROOT / "docs" / "index.html"


def render(data: dict[str, list[Any]]) -> str:
    """The page is one file, so that it also works when it is saved or mailed."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return templates.get_template("page.html.j2").render(data=data, json=as_json(data))


def as_json(data: dict[str, list[Any]]) -> str:
    """One item a line, for git. No `<`, which could end the script element."""
    tables = []
    for name, items in data.items():
        lines = ",\n".join(json.dumps(item, separators=(",", ":")) for item in items)
        tables.append(f'"{name}":[\n{lines}]')
    return ("{" + ",\n".join(tables) + "}").replace("<", "\\u003c")


def stored_data() -> dict[str, list[Any]]:
    """What the committed page holds."""
    return json.loads(re.findall(r'id="data">(.*?)</script>', PAGE.read_text(encoding="utf-8"), re.DOTALL)[0])
