"""`make docs`: writes the pages of the manual that are made from data."""

from pathlib import Path

import jinja2

from envgen.facts.matrix import load_matrix
from envgen.model.codes import TOPICS
from tests.proof.harness import ROOT
from tests.tools import compatibility, page
from tests.tools.page.answers import page_data

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)


def pages() -> dict[Path, str]:
    """Those in Markdown. index.html takes longer to make, so tests/test_page.py checks it by itself."""
    variables = {"codes.md": {"topics": TOPICS}, "compatibility.md": compatibility.variables()}
    return {ROOT / "docs" / name: TEMPLATES.get_template(f"{name}.j2").render(own) for name, own in variables.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
    page.PAGE.write_text(page.render(page_data(load_matrix())), encoding="utf-8")
