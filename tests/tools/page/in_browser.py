"""`make page`: docs/index.html in a real Chromium. Screenshots go to .work/page.

The browser is the one that CHROMIUM names, or else the one on PATH. Without one, these tests fail.
"""

import os
import random
import re
import shlex
import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from envgen.model.versions import Driver
from tests.conftest import ROOT
from tests.tools.page import PAGE, stored_data
from tests.tools.page.answers import just_below, page_data

SCREENSHOTS = ROOT / ".work" / "page"
PHONE, DESKTOP = {"width": 320, "height": 640}, {"width": 1100, "height": 900}
DATA = stored_data()


@pytest.fixture(scope="module")
def browser():
    names = [os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "No Chromium was found. Install it (apt-get install chromium), or set CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def tab(browser):
    """At a phone's width. A script error, or a request for anything but the page, fails the test."""
    context = browser.new_context(viewport=PHONE, permissions=["clipboard-read", "clipboard-write"])
    tab, problems = context.new_page(), []
    tab.on("pageerror", lambda error: problems.append(error))
    tab.on("console", lambda message: problems.append(message.text))
    tab.on("request", lambda request: request.url.startswith(PAGE.as_uri()) or problems.append(request.url))
    tab.goto(PAGE.as_uri())
    yield tab
    context.close()
    assert not problems


def ask(tab, **question):
    """As by a link that someone has shared."""
    question = {"system": "Linux", "framework": "tensorflow", "version": "latest", "driver": ""} | question
    script = """hash => new Promise(done => {
        addEventListener("hashchange", () => done(), {once: true});
        location.hash = hash;
    })"""
    tab.evaluate(script, urlencode(question) + "&shared")


def test_every_answer_is_current(matrix):
    assert page_data(matrix) == DATA, "run: make docs"


def random_question(chance):
    """Drivers are at, just below, or in the branch of one at which some answer changes."""
    framework, edge = chance.choice(DATA["frameworks"]), chance.choice([d for d in DATA["drivers"] if d != "0"])
    machine = chance.choice([card for card in DATA["cards"] if card[1] > 2])[1]
    return {
        "card": chance.choice([card for card in DATA["cards"] if card[1] == machine and card[2][:3] != "sm_"]),
        "system": chance.choice(DATA["systems"]),
        "framework": framework["name"],
        "version": chance.choice(["latest", chance.choice(framework["series"]), chance.choice(framework["series"])]),
        "driver": chance.choice(["", edge, just_below(Driver(edge)), edge[:3], "575.57", "610"]),
    }


def test_the_page_and_the_command_line_agree(tab, envgen):
    envgen.refusals = None  # The suite follows the hints of these refusals already.
    chance, fitting = random.Random(1), 0
    for number in range(200):
        question = random_question(chance)
        (name, _, option, *_), system = question["card"], question["system"]
        ask(tab, **question | {"card": name, "system": system["title"]})
        output = ["--no-lock", "--output", f"made{number}"]
        if tab.is_visible("#command"):
            (made,) = envgen.json(*shlex.split(tab.inner_text("#command"))[1:], *output)["environments"]
            shown = re.sub(r"\+\w+", "", tab.inner_text("#verdict"))
            assert shown.endswith(f" {made[question['framework']]} with CUDA {made['cuda']}"), question
            assert tab.locator("#stack dd").all_inner_texts()[:2] == [made["cudnn"], made["python"]], question
            fitting += 1
        else:
            assert tab.inner_text("#reason") and "{" not in tab.inner_text("#reason")
            options = ["--gpu", option.strip('"'), "--platform", system["platform"]]
            if question["driver"]:
                options += ["--driver", question["driver"], *["--wsl"] * system["wsl"]]
            envgen("make", *options, f"--{question['framework']}", question["version"], *output, status=1)
    assert 40 < fitting < 160


def test_by_keyboard_alone(tab):
    keys = tab.keyboard
    keys.press("Tab")
    keys.type("rtx 3080 lap")
    expect(tab.locator("#answer")).to_be_hidden()
    keys.press("Enter")
    expect(tab.locator(":focus")).to_have_text("GeForce RTX 3080 Laptop GPU")
    keys.press("Enter")
    expect(tab.locator(":focus")).to_contain_text("TensorFlow")
    for _ in range(3):
        keys.press("Shift+Tab")
    keys.press("ArrowRight")  # From TensorFlow to PyTorch.
    keys.press("Tab")
    keys.type("2.4")
    keys.press("Tab")
    keys.type("550.54.14")
    keys.press("Tab")
    keys.press("Enter")
    expect(tab.locator(":focus")).to_have_text("Copied")
    expect(tab.locator("#verdict")).to_have_text("PyTorch 2.4.1 with CUDA 12.1")
    assert tab.evaluate("navigator.clipboard.readText()") == (
        'envgen make --gpu "GeForce RTX 3080 Laptop GPU" --platform linux-64 --driver 550.54.14 --torch 2.4'
    )
    tab.reload()
    expect(tab.locator("#verdict")).to_have_text("PyTorch 2.4.1 with CUDA 12.1")


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("rtx3080", "GeForce RTX 3080"),
        ("NVIDIA GeForce RTX 3080 Ti", "GeForce RTX 3080 Ti"),
        (" 4090", "GeForce RTX 4090"),
        ("a100", "A100"),
        ("T4", "Tesla T4"),
        ("rtx 4050", "RTX 4050"),
    ],
)
def test_a_card_is_found_by_the_names_that_people_type(tab, typed, found):
    tab.fill("#card", typed)
    expect(tab.locator("#card-help")).to_have_text(f"Found: {found}")


@pytest.mark.parametrize("typed", ["GT 730", "RTX 3095", "Radeon RX 6800", "M1", "???", "<b>3080</b>"])
def test_a_doubtful_name_gets_no_answer(tab, typed):
    tab.fill("#card", typed)
    expect(tab.locator("#answer")).to_be_hidden()
    expect(tab.locator("#card-help")).to_contain_text(re.compile("Choose your card|No NVIDIA card"))


def test_a_mistyped_driver_reaches_no_command(tab):
    ask(tab, card="rtx3080", driver="12.4", system="Mars", version="9.9")
    expect(tab.locator("#answer")).to_be_hidden()
    expect(tab.locator("#driver-help")).to_contain_text("as nvidia-smi shows it")
    tab.fill("#driver", "")
    expect(tab.locator("#command")).to_have_text("envgen make --gpu rtx3080 --platform linux-64 --tensorflow latest")


def test_a_refusal_gives_the_reason_and_leads_to_a_choice_that_fits(tab):
    ask(tab, card="rtx3080", system="Windows", framework="jax")
    expect(tab.locator("#reason")).to_contain_text("native Windows")
    tab.get_by_role("button", name="on WSL2").click()
    expect(tab.locator("#command")).to_have_text("envgen make --gpu rtx3080 --platform linux-64 --jax latest")


def test_only_a_stack_that_was_installed_is_called_tested(tab):
    ask(tab, card="rtx3080", version="2.10")
    expect(tab.locator("#proof strong")).to_have_text("Tested.")
    ask(tab, card="rtx3080", version="2.10", system="Windows")
    expect(tab.locator("#proof strong")).to_have_text("Not tested.")
    ask(tab, card="rtx3080", framework="torch", system="Windows")
    expect(tab.locator("#proof")).to_contain_text(re.compile("Not tested.*own index"))


@pytest.mark.parametrize(
    ("name", "size", "colours", "question"),
    [
        ("phone-suggestions", PHONE, "light", {"card": "rtx pro 6000"}),
        ("phone-answer", PHONE, "light", {"card": "RTX 3080", "framework": "torch", "driver": "550.54.14"}),
        ("phone-refusal", PHONE, "dark", {"card": "RTX 5070", "system": "Windows"}),
        ("desktop-answer", DESKTOP, "light", {"card": "RTX 3080"}),
    ],
)
def test_nothing_is_wider_than_the_screen(tab, name, size, colours, question):
    tab.set_viewport_size(size)
    tab.emulate_media(color_scheme=colours)
    ask(tab, **question)
    tab.screenshot(path=SCREENSHOTS / f"{name}.png", full_page=True)
    assert tab.evaluate("document.documentElement.scrollWidth") <= size["width"]
