"""Every Python example in the README and the docs runs, and every link leads somewhere."""

import re
from pathlib import Path

import pytest

from tests.docs_setup import docs_namespace

ROOT = Path(__file__).parent.parent
PAGES = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", sorted(page for page in PAGES if EXAMPLE.search(PAGES[page])), ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = docs_namespace() | {"__name__": __name__}
    for example in EXAMPLE.findall(PAGES[page]):
        exec(compile(example, str(page), "exec"), namespace)


def test_links_lead_somewhere():
    broken = [
        (page.name, target)
        for page, text in PAGES.items()
        for target in re.findall(r"\]\((?!http)([^)#]+)", text)
        if not (page.parent / target).exists()
    ]
    assert not broken


def test_the_readme_lists_every_page():
    readme = PAGES[ROOT / "README.md"]
    assert not [page.name for page in ROOT.glob("docs/*.md") if page.name not in readme]
