"""Puts trials, AVC records, the policy's answers and the exceptions together, cell by cell."""

import enum
import errno
from collections.abc import Mapping
from dataclasses import dataclass

from handset.audit.attempt import Attempt, Trial
from handset.audit.attempts import ATTEMPTS
from handset.audit.audited_device import AuditedDevice
from handset.audit.exemption import Exemption


@dataclass(frozen=True)
class Outcome:
    error: int  # errno, or 0
    record: str  # the first AVC record that it caused, if any


# (domain, attempt's name) -> how each trial ended in one boot
Outcomes = Mapping[tuple[str, str], Mapping[Trial, Outcome]]


class Verdict(enum.Enum):
    REFUSED = "."
    REFUSED_BY_POLICY = "p"
    IDLE = "-"
    EXCEPTED = "E"
    ALLOWED = "X"


@dataclass(frozen=True)
class Finding:
    """Something that a domain can do."""

    target: str
    seen: bool  # the probe did it; otherwise only the policy says so
    from_merging: bool
    exemption: Exemption | None


@dataclass(frozen=True)
class Cell:
    domain: str
    attempt: Attempt
    proven: bool  # each trial failed with an AVC record, and succeeded when permissive
    findings: tuple[Finding, ...]
    idle: bool = False  # the domain runs nothing, and so is nobody's rival
    permissive: bool = False
    records: tuple[str, ...] = ()

    @property
    def verdict(self) -> Verdict:
        if self.permissive or any(finding.exemption is None for finding in self.findings):
            return Verdict.ALLOWED
        if self.findings:
            return Verdict.EXCEPTED
        if self.idle:
            return Verdict.IDLE
        return Verdict.REFUSED if self.proven else Verdict.REFUSED_BY_POLICY


def judge(device: AuditedDevice, audited: Outcomes, twins: Outcomes) -> list[Cell]:
    """`twins` are the outcomes of the permissive boot."""
    cells = []
    for domain in device.audited:
        permissive = domain in device.policy.permissive
        for attempt in ATTEMPTS:
            # A permissive domain succeeds in all, which tells nothing of its rules.
            trials = {} if permissive else audited.get((domain, attempt.name), {})
            done = {trial.target for trial, outcome in trials.items() if outcome.error == 0}
            cells.append(
                Cell(
                    domain,
                    attempt,
                    _is_proven(trials, twins.get((domain, attempt.name), {})),
                    _findings(device, domain, attempt, done),
                    idle=attempt.is_rivalry and domain not in device.in_use,
                    permissive=permissive,
                    records=tuple(o.record for o in trials.values() if o.error and o.record),
                )
            )
    return cells


def _is_proven(trials: Mapping[Trial, Outcome], twins: Mapping[Trial, Outcome]) -> bool:
    # A service that is not running is no target.
    made = {trial: outcome for trial, outcome in trials.items() if outcome.error != errno.ESRCH}
    return bool(made) and all(
        outcome.error and outcome.record and trial in twins and twins[trial].error == 0
        for trial, outcome in made.items()
    )


def _findings(
    device: AuditedDevice, domain: str, attempt: Attempt, done: set[str]
) -> tuple[Finding, ...]:
    own = [exemption for exemption in device.exemptions if exemption.domain == domain]
    written = set(attempt.granted(device, device.as_written, domain))
    loaded = set(attempt.granted(device, device.as_loaded, domain))
    findings = []
    for target in sorted(done | written | loaded):
        merged = target in loaded - written
        names = device.names_of(target)
        covering = [e for e in own if e.covers(domain, attempt.name, names, merged)]
        covering += [e for e in own if attempt.follows_from(device, e, target, merged)]
        findings.append(Finding(target, target in done, merged, next(iter(covering), None)))
    return tuple(findings)
