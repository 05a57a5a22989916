"""Runs a benchmark under a security module, and proves by one refused access that it was."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass

from handset.bench.model import InvalidRun
from handset.bench.setup import FORBIDDEN, FORBIDDEN_NAME, SHELL
from handset.bench.testbed import Testbed, output
from handset.selinux import avc
from handset.target.protocol import Target

SCRATCH = "/tmp/bench"

_TRIAL = f"if (true >> {FORBIDDEN}) 2>/dev/null; then echo allowed; else echo refused; fi"


@dataclass(frozen=True)
class Confinement:
    """Shell text: `prepare` loads the policy, and `enter` runs the words after it confined.

    `records` gives the module's log of all that it refused; without it, nothing may be refused.
    """

    prepare: str = ""
    enter: str = "exec"
    records: Callable[[Target], list[str]] | None = None


UNCONFINED = Confinement()
SELINUX = Confinement(
    enter="PEER_CONTEXT=system_u:sysadm_r:bench_peer_t runcon system_u:sysadm_r:bench_t",
    records=lambda guest: [denial.line for denial in guest.denials()],
)


def default(testbed: Testbed) -> Confinement:
    return SELINUX if testbed.has_selinux else UNCONFINED


def run(testbed: Testbed, script: str, confinement: Confinement | None = None) -> str:
    """Boots, runs a shell script confined with SCRATCH to work in, and returns what it prints."""
    confinement = confinement or default(testbed)
    confined = shlex.quote(f"{_TRIAL}\nmkdir {SCRATCH} || exit\n{script}")
    # Until the name has been looked up, the kernel would also ask for the right to create it.
    steps = ["set -e", f"test -f {FORBIDDEN}", confinement.prepare]
    steps.append(f"{confinement.enter} {SHELL} -c {confined}")
    with testbed.boot(expected=is_trial) as guest:
        printed = output(guest, "\n".join(steps))
        trial, _, printed = printed.partition("\n")
        check(trial, confinement.records(guest) if confinement.records else None)
    return printed


def is_trial(denial: avc.Denial) -> bool:
    enforced = denial.source == "bench_t" and not denial.permissive
    return enforced and denial.fields.get("name") == FORBIDDEN_NAME


def check(trial: str, records: list[str] | None) -> None:
    """`trial` is what came of the forbidden access; `records` is None without a module."""
    if trial != ("allowed" if records is None else "refused"):
        raise InvalidRun(f"the trial access to {FORBIDDEN} was {trial}")
    if records is None:
        return
    if stray := [record for record in records if FORBIDDEN_NAME not in record]:
        raise InvalidRun(f"{len(stray)} unexpected denial(s), the first: {stray[0]}")
    if len(records) != 1:
        raise InvalidRun(f"the refused access left {len(records)} records instead of one")
