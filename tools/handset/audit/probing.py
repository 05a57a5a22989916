"""Builds the test device, and gathers what the probes found in one boot of it.

The test device is the user's, plus one service for each domain: the probe, as root, beside the
real daemon. SELinux decides by domain alone, so that is as good as swapping the daemon's program,
and it lets one boot try them all while every daemon is there to be aimed at.
"""

import re
from pathlib import Path

from handset.audit.attempts import ATTEMPTS, DECOY, MODULE, SCRATCH, Trial, data_folders
from handset.audit.audited_device import AuditedDevice
from handset.audit.verdicts import Outcome, Outcomes
from handset.build import addition, toolchain
from handset.host.errors import HandsetError
from handset.pipeline import Product
from handset.selinux import avc
from handset.target.protocol import Target

PROBE = "/system/bin/audit-probe"
WAIT_SECONDS = 300

# domain -> (attempt's name, trial), in the order in which the probe makes them
Plan = dict[str, list[tuple[str, Trial]]]


def plan(device: AuditedDevice) -> Plan:
    return {
        domain: [(a.name, trial) for a in ATTEMPTS for trial in a.trials(device, domain)]
        for domain in device.audited
        if device.can_be_probed(domain)
    }


def layer(product: Product, device: AuditedDevice, trials: Plan) -> Path:
    """What makes the test device of the user's."""
    compiler = toolchain.static(product.device.platform)
    folders = (SCRATCH, *data_folders(device).values())
    files: dict[str, Path | str] = {
        PROBE[1:]: compiler.program("probe", [Path(__file__).with_name("probe.c")]),
        "init.rc": _script(device, trials),
        **{f"{folder[1:]}/{DECOY}": "private\n" for folder in folders},
    }
    if not product.recipe.kernel_image:
        module = product.kernel.folder / "modules/mtdram.ko"
        files |= {MODULE[1:]: module} if module.exists() else {}
    return addition.make(files)


def gather(guest: Target, trials: Plan) -> Outcomes:
    """Waits for the probes, and pairs each trial with its AVC records."""
    wait = (
        f'i=0; until [ "$(getprop audit.done)" ] || ((++i > {WAIT_SECONDS * 2})); do sleep .5; done'
    )
    guest.sh(wait)
    text = guest.log()
    if lost := avc.losses(text):
        raise HandsetError(f"audit records were lost, so refusals cannot be shown: {lost[0]}")
    logged = {(denial.source, denial.fields.get("comm")) for denial in avc.denials(text)}

    outcomes: dict[tuple[str, str], dict[Trial, Outcome]] = {}
    for domain, planned in trials.items():
        report = re.search(rf"probe {domain}:((?: \d+)+)", text)
        errors = [int(word) for word in report[1].split()] if report else []
        if len(errors) != len(planned):
            raise HandsetError(
                f"the probe did not report from {domain}",
                "declare the domain with daemon_domain(); --log FILE keeps the boot's log",
            )
        for number, ((attempt, trial), error) in enumerate(zip(planned, errors, strict=True)):
            outcome = Outcome(error, (domain, f"trial-{number}") in logged)
            outcomes.setdefault((domain, attempt), {})[trial] = outcome
    return outcomes


def survivors(guest: Target, device: AuditedDevice) -> dict[str, bool]:
    """For each daemon that ran before the probes, whether the same process still does."""
    values = dict(re.findall(r"^\[(.*?)\]: \[(.*)\]$", guest.run("getprop").text, re.MULTILINE))
    before = {name: values.get(f"audit.pid.{name}", "0") for name in _daemons(device)}
    return {
        name: values.get(f"init.svc_debug_pid.{name}") == pid
        for name, pid in before.items()
        if pid != "0"
    }


def _daemons(device: AuditedDevice) -> list[str]:
    lasting = [s.name for s in device.blueprint.script.services if not s.option("oneshot")]
    return [name for name in lasting if device.services.get(name) in device.audited]


def _script(device: AuditedDevice, trials: Plan) -> str:
    """init runs the probes, one at a time: on the `user` variant no shell could."""
    lines = ["", "on property:sys.boot_completed=1"]
    lines += [f"    setprop audit.pid.{s} ${{init.svc_debug_pid.{s}:-0}}" for s in _daemons(device)]
    lines += [f"    exec_start audit-{domain}" for domain in trials]
    lines.append("    setprop audit.done 1")
    for domain, planned in trials.items():
        words = " ".join(f'"{trial.word}"' for _, trial in planned)
        lines.append(f"service audit-{domain} {PROBE} {domain} {words}")
        lines += [f"    context {device.policy.context(domain)}"]
        lines += ["    disabled", "    oneshot", "    stdio_to_kmsg"]
    return "\n".join(lines) + "\n"
