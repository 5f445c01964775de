"""The manual: its examples run, its links lead somewhere, and its reference builds."""

import multiprocessing
import re
import runpy
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def examples(page):
    """A page's Python examples as one program, with each line where the page has it."""
    text, lines = page.read_text(encoding="utf-8"), []
    for block in FENCED.finditer(text):
        if block[1] == "python":
            lines += [""] * (text.count("\n", 0, block.start(2)) - len(lines)) + block[2].splitlines()
    return "\n".join(lines)


@pytest.fixture(scope="module")
def interpreter():
    """A process for the examples, since some register ops or alias TensorFlow. They share it, and so its Ray."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, interpreter, tmp_path):
    driver = (
        "import os, rayflow; os.chdir(folder); rayflow.reset_default_graph(); "
        "exec(compile(program, page, 'exec'), {'__name__': '__main__'})"
    )
    interpreter.submit(exec, driver, {"folder": str(tmp_path), "program": examples(page), "page": str(page)}).result()


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub("`[^`]*`", "", prose(page))):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"


def test_the_reference_builds(tmp_path):
    runpy.run_path(str(ROOT / "scripts" / "make_reference.py"))["main"](["--docs", str(tmp_path)])
    assert (tmp_path / "reference.md").read_text() == (ROOT / "docs" / "reference.md").read_text()
    text = "".join(page.read_text(encoding="utf-8") for page in (tmp_path / "reference").iterdir())
    assert "- `run(fetches, feed_dict=None, options=None, run_metadata=None)` Run what" in text
    assert "- `hidden_units`: The size" in text and " at 0x" not in text
