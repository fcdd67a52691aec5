"""Every link in the manual, and every docs path in the source, leads to a file and a heading that exist."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.rglob("*.md")])
SOURCE_FOLDERS = [
    *("approvals", "audit", "core", "runs", "secondkey", "workspaces", "client/secondkey_client"),
    *(".ci", "benchmarks", "examples", "scripts", "static", "templates"),
]
DOCS_PATH = re.compile(r"(?<![\w/])docs/[\w/.-]+\.(?:md|json|yaml|png)(?:#[\w-]+)?")


@cache
def parse(page: Path) -> list[Token]:
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def links(page: Path) -> Iterator[str]:
    for block in parse(page):
        for token in block.children or ():
            target = token.attrGet("href") or token.attrGet("src")
            if target and not urlsplit(str(target)).scheme:
                yield unquote(str(target))


def anchors(page: Path) -> set[str]:
    """The ids that GitHub gives the page's headings."""
    tokens = parse(page)
    headings = (tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def exists(link: str, page: Path) -> bool:
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_to_a_file_and_a_heading(page):
    assert [link for link in links(page) if not exists(link, page)] == []


def test_the_index_links_to_every_page():
    index = DOCS / "README.md"
    linked = {(DOCS / link.partition("#")[0]).resolve() for link in links(index)}
    assert {page.resolve() for page in DOCS.rglob("*.md") if page != index} - linked == set()


def test_each_docs_path_in_source_templates_and_messages_exists():
    files = [*PAGES, ROOT / "Makefile", ROOT / "Dockerfile", *ROOT.glob("*.yml"), *ROOT.glob("*.toml")]
    for folder in SOURCE_FOLDERS:
        files += [path for path in (ROOT / folder).rglob("*") if path.is_file() and path.suffix != ".pyc"]
    named = {(path, link) for path in files for link in DOCS_PATH.findall(path.read_text(errors="replace"))}
    assert (ROOT / "secondkey/environment.py", "docs/reference/settings.md") in named
    assert [(path, link) for path, link in named if not exists(link, ROOT / "README.md")] == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# The `run` key\n\n[a](#the-run-key) [b](#gone) [c](gone.md) `[d](code.md)` [e](page.md)\n")
    assert [link for link in links(page) if not exists(link, page)] == ["#gone", "gone.md"]


@pytest.mark.parametrize("page", sorted((DOCS / "maintainers").glob("*.md")), ids=lambda page: page.name)
def test_each_python_file_that_a_maintainers_page_names_exists(page):
    named = re.findall(r"`(\w+/[\w/]+\.py)`", page.read_text())
    homes = [ROOT, ROOT / "client/secondkey_client"]
    assert [path for path in named if not any((home / path).exists() for home in homes)] == []
