"""`handset audit [-- CMD...]`: tries each daemon's confinement in a real boot."""

import argparse
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from handset.audit import exceptions, probing, report
from handset.audit.audited_device import AuditedDevice
from handset.audit.verdicts import judge
from handset.commands.options import Options
from handset.host import progress
from handset.host.errors import HandsetError, UsageError
from handset.pipeline import Product, Recipe
from handset.policy.blueprint import POLICY
from handset.policy.sources import Sources
from handset.target.protocol import Target
from handset.target.qemu.guest import boot
from handset.target.qemu.options import BootOptions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "handset audit [options] [-- CMD ARG...]"
    parser.epilog = (
        "CMD runs in the guest after the probes, to show that the services still answer."
    )
    parser.set_defaults(command=[])


def main(args: argparse.Namespace, options: Options) -> int:
    options = options.with_agent()
    product = options.product()
    if not product.kernel_config.has_selinux:
        raise UsageError("a kernel without SELinux confines nothing", "audit `tuned` or `stock`")
    original = product.build(checked=options.checked, permissive=options.boot.permissive).blueprint
    folders = Sources(original.device.layers).folders
    exemptions = [e for folder in folders for e in exceptions.read(folder / exceptions.FILE_NAME)]
    if original.tree.entries[POLICY].source != original.policy.binary:
        raise HandsetError(
            "the device brings its own root/se-policy", "the audit needs the policy's sources"
        )
    device = AuditedDevice(original)
    trials = probing.plan(device)
    recipe = options.recipe.with_addition(probing.layer(product, device, trials))

    # A throw-away copy of the first /data, which is where the decoys are.
    probed = replace(options.boot, wipe_data=True, keep_data=False)
    with _boot(recipe, probed, "probing the daemons") as guest:
        outcomes = twins = probing.gather(guest, trials)
        health = _health(guest, device, args.command)
    if not probed.permissive or recipe.variant == "user":
        # Only userdebug boots permissive.
        control = replace(probed, permissive=True, log=None)
        with _boot(
            replace(recipe, variant="userdebug"), control, "probing again, permissive"
        ) as guest:
            twins = probing.gather(guest, trials)

    cells = judge(device, outcomes, twins, exemptions)
    failures = [*report.failures(cells), *(f"X  {line}" for line, ok in health if not ok)]
    notes = [line for line, ok in health if ok]
    notes += [
        f"Not audited: the service {name}, which runs in {domain}."
        for name, domain in device.services.items()
        if domain not in device.audited
    ]
    sections = [[report.table(cells)], list(report.exceptions_used(cells)), notes, failures]
    print("\n\n".join("\n".join(lines) for lines in sections if lines))
    return 1 if failures else 0


@contextmanager
def _boot(recipe: Recipe, options: BootOptions, title: str) -> Iterator[Target]:
    with progress.step(title), boot(Product(recipe).build(checked=False), options) as guest:
        yield guest


def _health(guest: Target, device: AuditedDevice, command: Sequence[str]) -> list[tuple[str, bool]]:
    """What became of the real daemons: (a line to print, whether it is good news)."""
    survivors = probing.survivors(guest, device)
    health = [
        (f"{name} ended during the probes", False) for name, ok in survivors.items() if not ok
    ]
    health.append((f"{sum(survivors.values())} daemons ran on through the probes.", True))
    if command:
        result = guest.run(*command)
        line = f"Afterwards, exit status {result.status} from: {shlex.join(command)}"
        errors = result.stderr.decode(errors="replace") if result.status else ""
        health.append((f"{line}\n{errors}".rstrip(), result.status == 0))
    return health
