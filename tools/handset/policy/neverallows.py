"""Neverallows. A binary policy holds none, so this works on the source that m4 leaves."""

import functools
import re
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from handset.host import processes
from handset.host.errors import HandsetError, Location
from handset.policy.macros import Line
from handset.selinux.query import Rule

_USERS = re.compile(r"^(?=user\s)", re.MULTILINE)
_TYPE_SETS = re.compile(r"(?<![\w\"/.-])neverallow\w*\s[^:;]*")
_NAME = re.compile(r"(-\s*)?(\w+(?:[.-]\w+)*)")
_LINE_MARK = re.compile(r'#line (\d+)(?: "(.*)")?')
_VIOLATION = re.compile(
    r"neverallow on line .* \(or line (?P<line>\d+) of .*\) "
    r"violated by allow (?P<source>\S+) (?P<target>[^\s:]+):(?P<cls>\S+) \{(?P<names>[^}]*)\}"
)


@dataclass(frozen=True)
class Violation:
    location: Location  # of the neverallow
    statement: str  # the neverallow, macros expanded
    rule: Rule  # the part of the proposal that it forbids, in types


def widened(lines: list[Line], kin: Mapping[str, Collection[str]]) -> list[Line]:
    """With each neverallow binding, or sparing, a type's kin wherever it does the type."""

    def with_kin(found: re.Match[str]) -> str:
        minus, name = found.groups()
        if name not in kin:
            return found[0]
        if minus:
            return " -".join([found[0], *sorted(kin[name])])
        return f"{{ {' '.join([name, *sorted(kin[name])])} }}"

    text = "\n".join(line.text for line in lines)
    text = _TYPE_SETS.sub(lambda sets: _NAME.sub(with_kin, sets[0]), text)
    return [Line(old.location, new) for old, new in zip(lines, text.split("\n"), strict=True)]


def violations(conf: Path, rules: Iterable[Rule], declarations: str = "") -> list[Violation]:
    """What `rules` would break in the policy whose m4 output is `conf`. One compile for all.

    `declarations` is policy text without macros, for types that the rules need.
    """
    added = "\n".join([declarations, *dict.fromkeys(map(str, rules)), ""])
    if not added.strip():
        return []
    text = conf.read_text(errors="replace")
    # The rules end where the users begin. There every attribute is declared, and no line moves.
    output = _compile(_USERS.sub(lambda _: added, text, count=1))
    lines = text.split("\n")

    @functools.cache
    def promise(number: int) -> tuple[Location, str]:
        return _origin(conf, lines, number), _statement_at(lines, number)

    return [
        Violation(
            *promise(int(match["line"])),
            Rule(match["source"], match["target"], match["cls"], frozenset(match["names"].split())),
        )
        for match in _VIOLATION.finditer(output)
    ]


def _compile(source: str) -> str:
    processes.require("checkpolicy")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "policy.conf").write_text(source)
        result = subprocess.run(
            ["checkpolicy", "-o", "policy", "policy.conf"],
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    if result.returncode != 0 and not _VIOLATION.search(result.stdout):
        raise HandsetError(f"the proposed rules do not compile: {result.stdout.strip()[:400]}")
    return result.stdout


def _statement_at(lines: list[str], last_line: int) -> str:
    """checkpolicy names the line on which a statement ends."""
    code = " ".join(line.partition("#")[0] for line in lines[max(0, last_line - 60) : last_line])
    return " ".join(code[code.rfind("neverallow") :].partition(";")[0].split()) + ";"


def _origin(conf: Path, lines: list[str], number: int) -> Location:
    """Follows m4's marks, of which checkpolicy heeds only some."""
    path, line = conf, 1
    for text in lines[: number - 1]:
        if mark := _LINE_MARK.match(text):
            path, line = Path(mark[2]) if mark[2] else path, int(mark[1])
        else:
            line += 1
    return Location(path, line)
