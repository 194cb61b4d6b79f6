"""docs/index.html is current. `make page` tries it in a browser, and compares all of its answers."""

import re

from packaging.version import Version

from tests.tools import page
from tests.tools.page.answers import page_data

# The oldest card with a last driver, and the one that most people ask about.
SAMPLE = [Version("3.7"), Version("8.6")]


def written_out(data, machine):
    """A machine's answers, with each position replaced by what it stands for."""

    def history(position):
        steps = data["histories"][position]
        outcomes = [[data["texts"][text] for text in data["outcomes"][outcome]] for outcome in steps[1::2]]
        return [data["drivers"][driver] for driver in steps[::2]], outcomes

    frameworks = [framework for system in machine["answers"] for framework in system]
    answers = [[history(latest), *map(history, data["lists"][others])] for latest, others in frameworks]
    return machine | {"answers": answers}


def test_the_page_has_todays_cards_releases_and_answers(matrix):
    stored, fresh = page.stored_data(), page_data(matrix, only=SAMPLE)
    for table in ("systems", "frameworks", "cards"):
        assert stored[table] == fresh[table], "run: make docs"
    pairs = [(old, new) for old, new in zip(stored["machines"], fresh["machines"], strict=True) if new]
    assert len(pairs) == len(SAMPLE)
    for old, new in pairs:
        assert written_out(stored, old) == written_out(fresh, new), "run: make docs"


def test_the_page_has_todays_text_style_and_script():
    assert page.PAGE.read_text(encoding="utf-8") == page.render(page.stored_data()), "run: make docs"


def test_the_page_is_small_and_links_only_to_files_of_the_manual():
    text = page.PAGE.read_text(encoding="utf-8")
    assert len(text) < 250_000
    for target in set(re.findall(r'(?:href|src)="([^"]*)"', text)) - {"data:,"}:
        assert (page.PAGE.parent / target).is_file()
