"""Every link in the manual leads somewhere, and so does every page that the code names."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
SOURCE_FOLDERS = ["ibsmctl", "include", "libvendor", "opensm", "routing", "tests"]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links():
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
            path, _, anchor = link.partition("#")
            yield page, (page.parent / path).resolve() if path else page, anchor


def test_links_resolve():
    assert not [(page.name, target.name, anchor) for page, target, anchor in links()
                if not target.exists() or anchor and anchor not in anchors(target)]


def test_every_page_is_linked_to():
    linked = {target for page, target, _ in links() if target != page}
    assert not {page.resolve() for page in ROOT.glob("docs/**/*.md")} - linked


def test_pages_that_the_code_names_exist():
    sources = [path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*")
               if path.suffix in (".c", ".h", ".py")]
    named = {page for path in sources for page in re.findall(r"docs/[\w/-]+\.md", path.read_text())}
    assert named and not [page for page in named if not (ROOT / page).exists()]


def test_the_manual_lists_the_facts_of_the_survey():
    facts = re.findall(r'\[FACT_\w+\] = {\s*"(\w+)"', (ROOT / "opensm/survey/facts.c").read_text())
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/hardware.md").read_text(), re.MULTILINE)
    assert facts and sorted(facts) == sorted(listed)
