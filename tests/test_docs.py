"""The manual's Python runs as written, and its links lead somewhere."""

import doctest
import re
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(python_of, PAGES)), ids=lambda page: page.name)
def test_the_python_of_a_page_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "page"}
    for block in python_of(page):
        exec(compile(block, str(page), "exec"), namespace)


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for path, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!http)(.*?)\)", page.read_text())):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], page.name


@pytest.mark.parametrize("module", ["_cvar", "_cressie_read", "_kl", "_worst_subgroup"])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(import_module(f"seawall.risks.{module}"))
    assert attempted
    assert not failed
