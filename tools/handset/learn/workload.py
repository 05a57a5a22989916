"""Puts the service through its start, the user's command and its end."""

import re
import time
from dataclasses import dataclass

from handset.host.errors import HandsetError
from handset.model.labels import type_of
from handset.selinux import avc
from handset.selinux.avc import Denial
from handset.target.protocol import Result, Target

TRACE_FILE = "/dev/learn-trace"
_POLL_SECONDS = 0.25
_QUIET_POLLS, _START_POLLS, _END_POLLS = 3, 60, 12
_ROW = re.compile(r"^ *(\d+) +(\S) +(\S+)", re.MULTILINE)
_END_TRACE = f"""
    read -r tracer < {TRACE_FILE} && kill "$tracer" || exit
    while [ -d /proc/"$tracer" ]; do sleep 0.1; done
    cat {TRACE_FILE}
"""


@dataclass(frozen=True)
class Workload:
    service: str
    domain: str
    command: tuple[str, ...]


@dataclass(frozen=True)
class Outcome:
    result: Result | None  # of the command
    ran: bool  # whether init started the service at all
    trace: str
    log: str

    @property
    def denials(self) -> list[Denial]:
        return avc.denials(self.log)


def run(guest: Target, workload: Workload, traced: bool) -> Outcome:
    """On a device that has just booted."""
    _settle(guest, workload, _START_POLLS)
    result = guest.run(*workload.command) if workload.command else None
    if not _has_run(guest, workload):
        guest.run("start", workload.service)
        _settle(guest, workload, _START_POLLS)
    processes = _settle(guest, workload, _END_POLLS)
    ran, trace = _has_run(guest, workload), ""
    if traced:
        ended = guest.sh(_END_TRACE)
        if ended.status != 0:
            raise guest.failure("the tracer is not running")
        trace = ended.text
    elif processes:
        guest.run("kill", *processes)
        _settle(guest, workload, _END_POLLS)
    outcome = Outcome(result, ran, trace, guest.log())
    if lost := avc.losses(outcome.log):
        raise HandsetError(f"some denials were not logged: {lost[0]}", "try a shorter workload")
    return outcome


def _has_run(guest: Target, workload: Workload) -> bool:
    return bool(guest.run("getprop", f"init.svc.{workload.service}").text.strip())


def _settle(guest: Target, workload: Workload, polls: int) -> list[str]:
    """Waits a while for the domain's processes to sleep or end, and returns their ids.

    Until its exec, a starting service is a child of init in init's domain.
    """
    quiet = 0
    for _ in range(polls):
        listing = guest.run("ps", "-A", "-o", "PID,S,LABEL").text
        rows = [(pid, state, type_of(label)) for pid, state, label in _ROW.findall(listing)]
        starting = any(domain == "init_t" and pid != "1" for pid, _, domain in rows)
        states = {pid: state for pid, state, domain in rows if domain == workload.domain}
        quiet = quiet + 1 if not starting and set(states.values()) <= {"S", "Z"} else 0
        if quiet == _QUIET_POLLS:
            break
        time.sleep(_POLL_SECONDS)
    return list(states)
