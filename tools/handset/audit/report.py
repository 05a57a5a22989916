"""The audit's table, and the words below it."""

import itertools
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from handset.audit.attempts import ATTEMPTS
from handset.audit.results import Problem, Results, describe
from handset.audit.verdicts import Cell, Verdict

WIDTH = 100
LEGEND = {
    Verdict.REFUSED: "refused with an AVC record; the same calls succeed when permissive",
    Verdict.REFUSED_BY_POLICY: "the policy refuses it; no trial could show that",
    Verdict.IDLE: "nothing runs in this domain, so it is not held against the others",
    Verdict.EXCEPTED: "allowed, and listed as an exception",
    Verdict.ALLOWED: "ALLOWED, and not listed",
}


def text(results: Results) -> str:
    notes = [f"{sum(results.survivors.values())} daemons ran on through the probes."]
    if results.afterwards and not results.afterwards.status:
        notes.append(describe(results.afterwards))
    notes += [
        f"Not audited: the service {name}, which runs in {domain}."
        for name, domain in results.not_audited.items()
    ]
    sections = [
        [_table(results.cells)],
        list(_exceptions_used(results.cells)),
        notes,
        [_problem("warning: ", problem) for problem in results.warnings],
        [_problem("X  ", problem) for problem in results.failures],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _table(cells: Sequence[Cell]) -> str:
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


def _exceptions_used(cells: Sequence[Cell]) -> Iterator[str]:
    by_reason: dict[str, list[str]] = defaultdict(list)
    for cell in cells:
        for reason in dict.fromkeys(f.exemption.reason for f in cell.findings if f.exemption):
            by_reason[reason].append(f"{cell.domain} {cell.attempt.name}")
    for reason, names in by_reason.items():
        yield textwrap.fill(f"E  {', '.join(names)}: {reason}", WIDTH, subsequent_indent="   ")


def _problem(mark: str, problem: Problem) -> str:
    return mark + problem.message + (f"\n  hint: {problem.hint}" if problem.hint else "")
