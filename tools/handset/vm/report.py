"""What `boot` and `run` tell the user around a boot."""

from handset import progress
from handset.options import Options
from handset.vm import log
from handset.vm.guest import Guest
from handset.vm.qemu import LOOPBACK


def announce(guest: Guest) -> None:
    for inner, outer in sorted(guest.ports.items()):
        progress.note(f"handset: guest port {inner} is at {LOOPBACK}:{outer}")
    if guest.machine.data_is_outdated:
        progress.note("handset: the kept /data predates a change to data/; --wipe-data renews it")


def summarize_denials(guest: Guest, options: Options) -> None:
    """One line, if anything was denied."""
    text = guest.log()
    denials, refusals = log.denials(text), log.refusals(text)
    if count := len(denials) + len(refusals):
        domains = ", ".join(sorted({denial.source for denial in denials}))
        why = "handset why" + ("" if options.device == Options.device else " --device DIR")
        what = f"{count} denial{'s' * (count > 1)}" + (f" in {domains}" if domains else "")
        progress.note(f"handset: SELinux logged {what}; `{why}` explains")
