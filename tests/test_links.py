"""Every link of the docs leads to a file and a heading, and the code names only real pages."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    """As GitHub spells them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


def resolves(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    # A heading that stands twice would take the reader to the first, whichever was meant.
    return target.exists() and (not anchor or anchors(target).count(anchor) == 1)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_anchor_resolves(page):
    links = re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_the_readme_lists_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def test_the_code_names_only_pages_that_exist():
    broken = [
        f"{file.relative_to(ROOT)}: {link}"
        for folder in ("marl", "plugins", "conf", "experiments", "benchmarks")
        for pattern in ("*.py", "*.yaml")
        for file in (ROOT / folder).rglob(pattern)
        for link in re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", file.read_text("utf-8"))
        if not resolves(link, ROOT / "README.md")
    ]
    assert broken == []


def test_the_pages_set_only_keys_that_exist():
    known = re.findall(r"^\| `([\w.]+)`", (ROOT / "docs/config.md").read_text("utf-8"), re.M)
    sections = "|".join({key.partition(".")[0] for key in known if "." in key} - {"hydra"})
    unknown = [
        f"{page.name}: {key}"
        for page in PAGES
        if page.name != "plugins.md"  # Its examples add keys.
        for key in re.findall(rf"(?<![\w.])((?:{sections})\.\w+)[\w.]*=", page.read_text("utf-8"))
        if not any(f"{other}.".startswith(f"{key}.") for other in known)
    ]
    assert known and unknown == []
