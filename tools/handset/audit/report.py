"""The audit's table, and the words below it."""

import itertools
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from handset.audit.attempts import ATTEMPTS
from handset.audit.exceptions import FILE_NAME
from handset.audit.verdicts import Cell, Verdict

WIDTH = 100
LEGEND = {
    Verdict.REFUSED: "refused with an AVC record; the same calls succeed when permissive",
    Verdict.REFUSED_BY_POLICY: "the policy refuses it; no trial could show that",
    Verdict.IDLE: "nothing runs in this domain, so it is not held against the others",
    Verdict.EXCEPTED: "allowed, and listed as an exception",
    Verdict.ALLOWED: "ALLOWED, and not listed",
}


def table(cells: Sequence[Cell]) -> str:
    margin = max((len(cell.domain) for cell in cells), default=0) + 2
    lines = [
        f"{'':{margin}}{'| ' * column}{attempt.name}: {attempt.title}"
        for column, attempt in enumerate(ATTEMPTS)
    ]
    for domain, row in itertools.groupby(cells, lambda cell: cell.domain):
        lines.append(f"{domain:{margin}}{' '.join(cell.verdict.value for cell in row)}")
    shown = (v for v in LEGEND if v is not Verdict.IDLE or any(c.verdict is v for c in cells))
    lines += ["", *(f"{verdict.value}  {LEGEND[verdict]}" for verdict in shown)]
    return "\n".join(lines)


def exceptions_used(cells: Sequence[Cell]) -> Iterator[str]:
    by_reason: dict[str, list[str]] = defaultdict(list)
    for cell in cells:
        for reason in dict.fromkeys(f.exemption.reason for f in cell.findings if f.exemption):
            by_reason[reason].append(f"{cell.domain} {cell.attempt.name}")
    for reason, names in by_reason.items():
        yield textwrap.fill(f"E  {', '.join(names)}: {reason}", WIDTH, subsequent_indent="   ")


def failures(cells: Sequence[Cell]) -> Iterator[str]:
    for cell, from_merging in itertools.product(cells, (False, True)):
        unlisted = [f for f in cell.findings if not f.exemption and f.from_merging == from_merging]
        if not unlisted:
            continue
        targets = " ".join(finding.target for finding in unlisted)
        evidence = "the probe did" if any(f.seen for f in unlisted) else "the policy allows it"
        line = f"{'stock ' * from_merging}{cell.domain} {cell.attempt.name} {targets}: REASON"
        remedy = "use a kernel with path labels" if from_merging else "remove the rule"
        yield (
            f"X  {cell.domain} can {cell.attempt.title}: {targets} ({evidence})\n"
            f"  hint: {remedy}, or add to the device's sepolicy/{FILE_NAME}:\n    {line}"
        )
