"""`handset audit [-- CMD...]`: tries each daemon's confinement in a real boot."""

import argparse
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from handset import paths, progress
from handset.audit import exceptions, probing, report
from handset.audit.image import Image
from handset.audit.verdicts import judge
from handset.build import product
from handset.errors import HandsetError, UsageError
from handset.options import Options
from handset.vm.guest import Guest, boot


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "handset audit [options] [-- CMD ARG...]"
    parser.epilog = (
        "CMD runs in the guest after the probes, to show that the services still answer."
    )
    parser.set_defaults(command=[])


def main(args: argparse.Namespace, options: Options) -> int:
    if options.kernel == "off":
        raise UsageError("the kernel `off` confines nothing", "audit `tuned` or `stock`")
    original = product.build(options).product
    folders = (paths.PRODUCT / "sepolicy", original.device.sepolicy)
    exemptions = [e for folder in folders for e in exceptions.read(folder / exceptions.FILE_NAME)]
    if original.tree.entries[product.POLICY].source != original.policy.binary:
        raise HandsetError(
            "the device brings its own root/se-policy", "the audit needs the policy's sources"
        )
    image = Image(original)
    trials = probing.plan(image)

    # A throw-away copy of the first /data, which is where the decoys are.
    probed = replace(options, wipe_data=True, keep_data=False)
    with _boot(probed, image, trials, "probing the daemons") as guest:
        outcomes = twins = probing.gather(guest, trials)
        health = _health(guest, image, args.command)
    if not options.permissive or options.variant == "user":
        # Only userdebug boots permissive.
        control = replace(probed, permissive=True, variant="userdebug", log=None)
        with _boot(control, image, trials, "probing again, permissive") as guest:
            twins = probing.gather(guest, trials)

    cells = judge(image, outcomes, twins, exemptions)
    failures = [*report.failures(cells), *(f"X  {line}" for line, ok in health if not ok)]
    notes = [line for line, ok in health if ok]
    notes += [
        f"Not audited: the service {name}, which runs in {domain}."
        for name, domain in image.services.items()
        if domain not in image.audited
    ]
    sections = [[report.table(cells)], list(report.exceptions_used(cells)), notes, failures]
    print("\n\n".join("\n".join(lines) for lines in sections if lines))
    return 1 if failures else 0


@contextmanager
def _boot(options: Options, image: Image, trials: probing.Plan, title: str) -> Iterator[Guest]:
    with progress.step(title), boot(options, probing.build(options, image, trials)) as guest:
        yield guest


def _health(guest: Guest, image: Image, command: Sequence[str]) -> list[tuple[str, bool]]:
    """What became of the real daemons: (a line to print, whether it is good news)."""
    survivors = probing.survivors(guest, image)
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
