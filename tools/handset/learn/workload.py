"""Boots a build, and puts the service through its start, the user's command and its end."""

import re
import time
from dataclasses import dataclass, replace

from handset.build.product import Build
from handset.errors import HandsetError
from handset.policy.query import type_of
from handset.vm import log
from handset.vm.guest import Guest, Result, boot
from handset.vm.log import Denial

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
        return log.denials(self.log)


def run(build: Build, workload: Workload, traced: bool) -> Outcome:
    """On a throw-away copy of the device's first /data."""
    options = replace(build.product.options, keep_data=False, wipe_data=True)
    with boot(options, build) as guest:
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
                raise guest.machine.failure("the tracer is not running")
            trace = ended.text
        elif processes:
            guest.run("kill", *processes)
            _settle(guest, workload, _END_POLLS)
        outcome = Outcome(result, ran, trace, guest.log())
    if lost := log.losses(outcome.log):
        raise HandsetError(f"some denials were not logged: {lost[0]}", "try a shorter workload")
    return outcome


def _has_run(guest: Guest, workload: Workload) -> bool:
    return bool(guest.run("getprop", f"init.svc.{workload.service}").text.strip())


def _settle(guest: Guest, workload: Workload, polls: int) -> list[str]:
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
