"""The audit's results as JSON values. docs/reference/containment.md gives the shape."""

import itertools
from dataclasses import asdict

from handset.audit.attempts import ATTEMPTS
from handset.audit.exemption import Exemption
from handset.audit.results import Results
from handset.audit.verdicts import Cell, Verdict

_VERDICTS = {
    Verdict.REFUSED: "refused",
    Verdict.REFUSED_BY_POLICY: "refused-by-policy",
    Verdict.IDLE: "idle",
    Verdict.EXCEPTED: "excepted",
    Verdict.ALLOWED: "allowed",
}


def fields(results: Results) -> dict[str, object]:
    rows = itertools.groupby(results.cells, lambda cell: cell.domain)
    return {
        "failures": [asdict(problem) for problem in results.failures],
        "warnings": [asdict(problem) for problem in results.warnings],
        "attempts": {attempt.name: attempt.title for attempt in ATTEMPTS},
        "domains": {domain: {c.attempt.name: _cell(c) for c in row} for domain, row in rows},
        "survived": dict(results.survivors),
        "not_audited": dict(results.not_audited),
        "afterwards": results.afterwards and asdict(results.afterwards),
    }


def _cell(cell: Cell) -> dict[str, object]:
    findings = [
        {
            "target": finding.target,
            "seen": finding.seen,
            "from_merging": finding.from_merging,
            "exception": finding.exemption and _exception(finding.exemption),
        }
        for finding in cell.findings
    ]
    return {"verdict": _VERDICTS[cell.verdict], "findings": findings, "records": cell.records}


def _exception(exemption: Exemption) -> dict[str, object]:
    at = exemption.location
    return {"file": at.file, "line": at.line, "reason": exemption.reason}
