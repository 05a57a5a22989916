"""Builds the test device, and gathers what the probes found in one boot of it.

The test device is the user's, plus one service for each domain: the probe, as root, beside the
real daemon. SELinux decides by domain alone, so that is as good as swapping the daemon's program,
and it lets one boot try them all while every daemon is there to be aimed at.
"""

import re
from pathlib import Path

from handset import device as devices
from handset.audit.attempts import ATTEMPTS, DECOY, MODULE, SCRATCH, Trial, data_folders
from handset.audit.image import Image
from handset.audit.verdicts import Outcome, Outcomes
from handset.build import contents, kernel, product, rc, toolchain
from handset.build.tree import Entry
from handset.errors import HandsetError
from handset.options import Options
from handset.policy.compile import compile_policy
from handset.vm import log
from handset.vm.guest import Guest

PROBE = "/system/bin/audit-probe"
WAIT_SECONDS = 300

# domain -> (attempt's name, trial), in the order in which the probe makes them
Plan = dict[str, list[tuple[str, Trial]]]


def plan(image: Image) -> Plan:
    return {
        domain: [(a.name, trial) for a in ATTEMPTS for trial in a.trials(image, domain)]
        for domain in image.audited
        if image.can_be_probed(domain)
    }


def build(options: Options, image: Image, trials: Plan) -> product.Build:
    """The test device. It exists only in memory, so nothing is written to the user's folder."""
    device = devices.load(options.device)
    tree = contents.gather(device, options.variant)
    tree.add_file(PROBE, toolchain.program("probe", [Path(__file__).with_name("probe.c")]))
    if not options.kernel_image:
        built = kernel.build(kernel.spec(options.kernel))
        tree.add_file(MODULE, built.folder / "modules/mtdram.ko")
    for folder in (SCRATCH, *data_folders(image).values()):
        tree.add_text(f"{folder}/{DECOY}", "private\n")
    boot_script = tree.entries[rc.BOOT_SCRIPT].read() + _script(image, trials).encode()
    tree.add(rc.BOOT_SCRIPT, Entry("file", 0o644, content=boot_script))

    script = rc.parse(tree, contents.properties(options.variant))
    policy = compile_policy(
        device.sepolicy, options.variant, options.kernel == "tuned", script, tree
    )
    for name, file in {product.POLICY[1:]: policy.binary, **policy.context_files}.items():
        tree.add_file(f"/{name}", file)
    return product.pack(product.Product(options, device, tree, script, policy))


def gather(guest: Guest, trials: Plan) -> Outcomes:
    """Waits for the probes, and pairs each trial with its AVC records."""
    wait = (
        f'i=0; until [ "$(getprop audit.done)" ] || ((++i > {WAIT_SECONDS * 2})); do sleep .5; done'
    )
    guest.sh(wait)
    text = guest.log()
    if lost := log.losses(text):
        raise HandsetError(f"audit records were lost, so refusals cannot be shown: {lost[0]}")
    logged = {(denial.source, denial.fields.get("comm")) for denial in log.denials(text)}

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


def survivors(guest: Guest, image: Image) -> dict[str, bool]:
    """For each daemon that ran before the probes, whether the same process still does."""
    values = dict(re.findall(r"^\[(.*?)\]: \[(.*)\]$", guest.run("getprop").text, re.MULTILINE))
    before = {name: values.get(f"audit.pid.{name}", "0") for name in _daemons(image)}
    return {
        name: values.get(f"init.svc_debug_pid.{name}") == pid
        for name, pid in before.items()
        if pid != "0"
    }


def _daemons(image: Image) -> list[str]:
    lasting = [s.name for s in image.script.services if not s.option("oneshot")]
    return [name for name in lasting if image.services.get(name) in image.audited]


def _script(image: Image, trials: Plan) -> str:
    """init runs the probes, one at a time: on the `user` variant no shell could."""
    lines = ["", "on property:sys.boot_completed=1"]
    lines += [f"    setprop audit.pid.{s} ${{init.svc_debug_pid.{s}:-0}}" for s in _daemons(image)]
    lines += [f"    exec_start audit-{domain}" for domain in trials]
    lines.append("    setprop audit.done 1")
    for domain, planned in trials.items():
        words = " ".join(f'"{trial.word}"' for _, trial in planned)
        lines.append(f"service audit-{domain} {PROBE} {domain} {words}")
        lines += [f"    context {image.policy.context(domain)}"]
        lines += ["    disabled", "    oneshot", "    stdio_to_kmsg"]
    return "\n".join(lines) + "\n"
