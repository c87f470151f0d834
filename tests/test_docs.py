"""Every Python example in the README and the docs runs, and every link leads somewhere."""

import inspect
import re
from pathlib import Path

import pytest

import semantic_entropy_guard as package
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
        for target in re.findall(r"\]\((?!http)([^)]+)", text)
        if not leads_somewhere(page, *target.partition("#")[::2])
    ]
    assert not broken


def leads_somewhere(page, file, anchor):
    path = page.parent / file if file else page
    if not anchor or not path.exists():
        return path.exists()
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[ROOT / "README.md"]
    assert not [page.name for page in ROOT.glob("docs/*.md") if page.name not in readme]


def test_the_reference_has_every_public_name_with_its_arguments():
    reference = PAGES[ROOT / "docs" / "api.md"]
    guard = package.SemanticEntropyGuard
    public = {name: getattr(package, name) for name in package.__all__}
    public |= {name: method for name, method in vars(guard).items() if not name.startswith("_")}
    for name, thing in public.items():
        if not (call := re.search(rf"(?:`|\n){name}\(([^)]*)\)", reference)):
            assert inspect.isclass(thing) and f"| `{name}` |" in reference, name
            continue
        arguments = [one for one in inspect.signature(thing).parameters if one != "self"]
        assert re.findall(r"\w+", call[1]) == arguments
