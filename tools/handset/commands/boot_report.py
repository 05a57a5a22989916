"""What `boot` and `run` tell the user around a boot."""

from pathlib import Path

from handset.host import paths, progress
from handset.selinux import avc
from handset.target.protocol import Target
from handset.target.qemu.arguments import LOOPBACK
from handset.target.qemu.guest import Guest


def announce(guest: Guest) -> None:
    for inner, outer in sorted(guest.ports.items()):
        progress.note(f"handset: guest port {inner} is at {LOOPBACK}:{outer}")
    if guest.machine.data_is_outdated:
        progress.note("handset: the kept /data predates a change to data/; --wipe-data renews it")


def summarize_denials(target: Target, device: Path) -> None:
    """One line, if anything was denied."""
    text = target.log()
    denials, refusals = avc.denials(text), avc.refusals(text)
    if count := len(denials) + len(refusals):
        domains = ", ".join(sorted({denial.source for denial in denials}))
        why = "handset why" + ("" if device == paths.DEFAULT_DEVICE else " --device DIR")
        what = f"{count} denial{'s' * (count > 1)}" + (f" in {domains}" if domains else "")
        progress.note(f"handset: SELinux logged {what}; `{why}` explains")
