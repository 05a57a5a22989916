"""The files of exceptions: what a daemon may do in spite of the audit, and why."""

import re
from pathlib import Path

from handset.audit.attempts import ATTEMPTS
from handset.audit.exemption import Exemption
from handset.host.errors import Diagnostic, Location, SourceErrors, did_you_mean
from handset.host.text import read_text

FILE_NAME = "audit_exceptions"
_LINE = re.compile(r"(stock\s+)?(\w+)\s+([\w-]+)\s+([\w\s*]+?)\s*:\s*(\S.*)")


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
