"""The base policy is strict in the ways that its text can show."""

import re

import pytest

from handset.host import paths

FOLDERS = [paths.PRODUCT / "sepolicy", *(paths.PRODUCT / "device").glob("*/*/sepolicy")]
SOURCES = sorted(p for folder in FOLDERS for p in folder.rglob("*") if p.suffix in (".te", ".m4"))


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: path.name)
def test_no_blanket_grant_and_no_unexplained_silence(path):
    text = path.read_text()
    rules = re.sub(r"#.*", "", text)
    assert not re.search(r"\bpermissive\b|unconfined", rules)
    assert [rule for rule in re.findall(r"\ballow [^;]*", rules) if re.search(r"[*~]", rule)] == []
    for paragraph in text.split("\n\n"):
        before, silenced, _ = paragraph.partition("\ndontaudit ")
        assert not paragraph.startswith("dontaudit ")
        assert not silenced or before.splitlines()[-1].startswith("#")


def test_the_documented_macros_exist():
    page = (paths.PRODUCT / "docs/reference/policy.md").read_text()
    section = page[page.index("## Macros") : page.index("## Attributes")]
    cells = [row.split("|")[1] for row in section.splitlines() if row.startswith("| `")]
    documented = set(re.findall(r"(?:^ |`, )`+(\w+)", "\n".join(cells), re.MULTILINE))
    defined = {name for path in SOURCES for name in re.findall(r"define\(`(\w+)", path.read_text())}
    assert len(documented) > 20
    assert documented <= defined
