"""Booting a guest, and what tests commonly assert of it."""

import time

from handset import paths
from handset.options import Options
from handset.vm import log
from handset.vm.guest import boot
from support.devices import TIMEOUT

WAIT_SECONDS = 120


def booted(device=None, **options):
    """`with booted(device, kernel="stock") as guest:`. The device may also be a folder."""
    folder = getattr(device, "folder", device) or paths.DEFAULT_DEVICE
    return boot(Options(device=folder, **{"timeout": TIMEOUT, **options}))


def output(guest, script):
    """The output of a shell script that must succeed."""
    result = guest.sh(script)
    assert result.status == 0, f"{script}: {result}\n{guest.denials()}"
    return result.text.strip()


def eventually(probe, what="it"):
    """The first true value that `probe` returns."""
    deadline = time.monotonic() + WAIT_SECONDS
    while not (value := probe()):
        assert time.monotonic() < deadline, f"{what} did not happen"
        time.sleep(0.2)
    return value


def wait_until(guest, script):
    eventually(lambda: guest.sh(script).status == 0, script)


def domains(guest):
    """The command lines that `ps -Z` shows, by type."""
    found = {}
    for line in output(guest, "ps -Z").splitlines()[1:]:
        _, context, _, command = line.split(maxsplit=3)
        found.setdefault(context.split(":")[2], []).append(command)
    return found


def assert_denied(guest, source, target, tclass, permission):
    """Returns the AVC record of this refusal."""
    denials = guest.denials()
    for denial in denials:
        subject = (denial.source, denial.target, denial.tclass)
        if subject == (source, target, tclass) and permission in denial.permissions:
            return denial
    raise AssertionError(f"no denial of {source} {target}:{tclass} {permission} in {denials}")


def assert_no_denials(guest):
    """Nothing was denied so far, and no record was lost."""
    text = guest.log()
    assert [denial.line for denial in log.denials(text)] == []
    assert log.refusals(text) == []
    assert log.losses(text) == []
