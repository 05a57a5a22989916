"""The pages lead somewhere, and what they name in the repository exists."""

import itertools
import re

import pytest

from handset.host import paths
from handset.model import board, feature

ROOT = paths.PRODUCT
DOCS = ROOT / "docs"
PAGES = [
    *(ROOT / name for name in ("README.md", "CONTRIBUTING.md", "SECURITY.md")),
    *sorted(DOCS.rglob("*.md")),
]
TOP_FOLDERS = (".ci", "device", "docs", "init", "kernel", "sepolicy", "tests", "tools")
# Make writes it.
NOT_IN_THE_REPOSITORY = ("init/out/root",)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """(file, anchor) of each link within the repository."""
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        yield (page.parent / name).resolve() if name else page, anchor


def exists(path):
    """NAME stands for any name, and {a,b} for both. A sepolicy/ may also be a layer's."""
    choices = [part.split(",") for part in re.split(r"[{}]", path.replace("NAME", "*"))]
    patterns = ["".join(parts).rstrip("/") for parts in itertools.product(*choices)]
    places = ("", "device/*/*/") if path.startswith("sepolicy/") else ("",)
    return all(any(any(ROOT.glob(place + one)) for place in places) for one in patterns)


def table_under(page, heading):
    """The cells of each row, for the first table after the heading."""
    table = re.search(rf"^## {heading}$.*?^\| ---.*?\n(.*?)\n\n", prose(page), re.M | re.S)[1]
    return [[cell.strip(" `") for cell in row.split("|")[1:-1]] for row in table.splitlines()]


@each_page
def test_every_link_has_its_file_and_heading(page):
    for target, anchor in links(page):
        assert target.exists(), target
        assert not anchor or anchor in anchors(target), f"{target}#{anchor}"


def test_every_page_is_reached_from_the_contents():
    reached, pending = set(), [DOCS / "README.md"]
    while pending:
        page = pending.pop()
        if page in PAGES and page not in reached:
            reached.add(page)
            pending += [target for target, _ in links(page)]
    assert sorted(set(PAGES) - reached) == []


@each_page
def test_every_path_of_the_repository_exists(page):
    words = [word for code in re.findall(r"`([^`]+)`", prose(page)) for word in code.split()]
    named = [word for word in words if word.startswith(tuple(f"{top}/" for top in TOP_FOLDERS))]
    assert [path for path in named if not exists(path) and path not in NOT_IN_THE_REPOSITORY] == []


def test_the_listed_features_are_ours():
    rows = table_under(DOCS / "reference/features.md", "Our features")
    assert [(name, needs, default) for name, _, needs, default in rows] == [
        (each.name, "`, `".join(each.needs), "yes" if each.is_default else "no")
        for each in feature.ours()
    ]


def test_the_listed_boards_are_ours():
    def span(numbers):
        return f"{numbers[0]:,} to {numbers[-1]:,}"

    rows = table_under(DOCS / "reference/boards.md", "Our boards")
    assert sorted((name, *facts) for name, _, *facts in rows) == [
        (each.name, each.architecture.name, span(each.cpus), span(each.memory_mb))
        for each in map(board.find, board.OURS.names())
    ]
