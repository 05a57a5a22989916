"""Every fault that `handset check` names shows in a boot that skips the check."""

import pytest

from support.devices import TestDevice
from support.faults import FAULTS, plant
from support.guest import assert_denied, booted, domains, eventually

SEEN_IN_A_BOOT = [fault for fault in FAULTS if fault.logged or fault.denial]


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    device = TestDevice(tmp_path_factory.mktemp("faults") / "device")
    plant(device)
    with booted(device, no_check=True, kernel="tuned") as guest:
        yield guest


def test_the_sound_twin_runs(guest):
    assert eventually(lambda: domains(guest).get("sound_t"), "its start")


@pytest.mark.parametrize("fault", SEEN_IN_A_BOOT, ids=lambda fault: fault.name)
def test_the_fault_is_real(guest, fault):
    if fault.logged:
        eventually(lambda: fault.logged in guest.log(), fault.logged)
    else:
        source, *rest = fault.denial.split()
        eventually(lambda: any(d.source == source for d in guest.denials()), fault.denial)
        assert_denied(guest, source, *rest)
