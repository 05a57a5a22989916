"""Whether proposed rules would break a neverallow.

A binary policy holds no neverallows, so checkpolicy compiles the source with the rules added.
"""

import re
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from handset.build import host
from handset.errors import HandsetError, Location
from handset.policy.query import Rule

_NEVERALLOW = re.compile(r"^[^#\n]*?\b(?=neverallow\s)", re.MULTILINE)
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


def violations(conf: Path, rules: Iterable[Rule], declarations: str = "") -> list[Violation]:
    """What `rules` would break in the policy whose m4 output is `conf`. One compile for all.

    `declarations` is policy text without macros, for types that the rules need.
    """
    text = conf.read_text(errors="replace")
    first = _NEVERALLOW.search(text)
    added = " ".join([re.sub(r"#.*|\n", " ", declarations), *map(str, rules)])
    if first is None or not added.strip():
        return []
    # On the line of a neverallow: that is among the rules, and no line number moves.
    output = _compile(f"{text[: first.end()]}{added} {text[first.end() :]}")
    lines = text.split("\n")
    return [
        Violation(
            _origin(conf, lines, int(match["line"])),
            _statement_at(lines, int(match["line"])),
            Rule(match["source"], match["target"], match["cls"], frozenset(match["names"].split())),
        )
        for match in _VIOLATION.finditer(output)
    ]


def _compile(source: str) -> str:
    host.require("checkpolicy")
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
