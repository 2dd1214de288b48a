"""Every relative link in the Markdown files leads to a file, and to a heading in it."""

import re
from collections import Counter

import pytest

from support.programs import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/*/*.md")])


def read_prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def list_anchors(page):
    """The anchors that GitHub gives to the page's headings."""
    seen = Counter()
    for heading in re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE):
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def list_links(page):
    """Each relative link as it is written, with the path and the anchor that it leads to."""
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", read_prose(page)):
        path, _, anchor = link.partition("#")
        yield link, (page.parent / path).resolve() if path else page, anchor


def find_broken_links(page):
    return [
        link
        for link, path, anchor in list_links(page)
        if not path.exists() or (anchor and anchor not in list_anchors(path))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_resolves(page):
    assert find_broken_links(page) == []


def test_a_broken_link_is_caught(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `store`'s size\n```sh\n# comment\n```\n"
        "[a](#a-stores-size) [b](page.md#comment) [c](gone.md) [d](https://example.org)\n"
    )
    assert find_broken_links(page) == ["page.md#comment", "gone.md"]


def test_the_readme_links_to_every_page():
    linked = {path for _, path, _ in list_links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/**/*.md")) <= linked
