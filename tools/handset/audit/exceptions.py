"""The files of exceptions: what a daemon may do in spite of the audit, and why."""

import re
from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path

from handset.audit.attempts import ATTEMPTS
from handset.host.errors import Diagnostic, Location, SourceErrors, did_you_mean
from handset.host.text import read_text

FILE_NAME = "audit_exceptions"
ANY_TARGET = "*"
_LINE = re.compile(r"(stock\s+)?(\w+)\s+([\w-]+)\s+([\w\s*]+?)\s*:\s*(\S.*)")


@dataclass(frozen=True)
class Exemption:
    location: Location
    domain: str
    attempt: str
    targets: frozenset[str]
    reason: str
    merged_only: bool  # covers only what `stock` adds to the policy as written

    def covers(self, domain: str, attempt: str, names: Set[str], from_merging: bool) -> bool:
        """`names` are those of the target: its type and attributes."""
        return (
            (self.domain, self.attempt) == (domain, attempt)
            and bool({*names, ANY_TARGET} & self.targets)
            and (from_merging or not self.merged_only)
        )


def read(path: Path) -> list[Exemption]:
    """Nothing if there is no such file."""
    names = [attempt.name for attempt in ATTEMPTS]
    found, errors = [], []
    for number, line in enumerate(read_text(path).splitlines() if path.exists() else [], 1):
        where, line = Location(path, number), line.strip()
        if not line or line.startswith("#"):
            continue
        if not (match := _LINE.fullmatch(line)):
            message = "expected [stock] DOMAIN ATTEMPT TARGET...: REASON"
            hint = "for example: updater_t flash mtd_device_t: it writes the new firmware"
            errors.append(Diagnostic(where, "error", message, hint))
            continue
        stock, domain, attempt, targets, reason = match.groups()
        if attempt not in names:
            hint = did_you_mean(attempt, names) or f"the attempts are {', '.join(names)}"
            errors.append(Diagnostic(where, "error", f"unknown attempt {attempt}", hint))
        found.append(
            Exemption(where, domain, attempt, frozenset(targets.split()), reason, bool(stock))
        )
    if errors:
        raise SourceErrors(errors)
    return found
