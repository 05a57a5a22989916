"""Every fault that `handset check` names shows in a boot that skips the check."""

import time

import pytest

from handset.selinux import avc
from support.devices import TestDevice
from support.faults import FAULTS, plant
from support.guest import WAIT_SECONDS, booted, domains

SEEN_IN_A_BOOT = [fault for fault in FAULTS if fault.logged or fault.denial]


def unseen(text, lines):
    denied = {
        f"{denial.source} {denial.target} {denial.tclass} {permission}"
        for denial in avc.denials(text)
        for permission in denial.permissions
    }
    return [
        fault.name
        for fault in SEEN_IN_A_BOOT
        if fault.logged.format(line=lines[fault.name]) not in text
        or (fault.denial and fault.denial not in denied)
    ]


@pytest.fixture(scope="module")
def boot(tmp_path_factory):
    """The faults that left no trace, and the domains that run."""
    device = TestDevice(tmp_path_factory.mktemp("faults") / "device")
    lines = plant(device)
    with booted(device, no_check=True, kernel="tuned") as guest:
        deadline = time.monotonic() + WAIT_SECONDS
        while (missing := unseen(guest.log(), lines)) and time.monotonic() < deadline:
            time.sleep(0.5)
        return missing, domains(guest)


@pytest.mark.parametrize("fault", SEEN_IN_A_BOOT, ids=lambda fault: fault.name)
def test_the_fault_is_real(boot, fault):
    assert fault.name not in boot[0], fault.logged or fault.denial


def test_the_sound_twin_runs_and_the_refused_do_not(boot):
    assert "sound_t" in boot[1]
    assert not {"closed_t", "door_t", "nosuid_t", "noexec_t", "roleless_t"} & boot[1].keys()
