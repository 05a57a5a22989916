"""Reboots, power cuts and a full /data. SEHANDSET_POWER_CUTS=N cuts the power N times."""

import os
import random
import re
import threading
from contextlib import suppress

import pytest

from handset.host.errors import HandsetError
from support.guest import assert_no_denials, booted, output
from support.init_builds import DRIVERS
from support.products import BOARD

CUTS = int(os.environ.get("SEHANDSET_POWER_CUTS", "3"))
# A small /data fills quickly, and keeps JFFS2's garbage collector at work.
SMALL_DATA = f"mtdparts={BOARD.flash.name}:3m@{BOARD.flash.offset}(data)"


@pytest.fixture
def boot(device):
    (device.folder / "system/bin").mkdir(exist_ok=True)
    device.add_program("helper", DRIVERS / "helper.c")
    return lambda **more: booted(device, keep_data=True, append=SMALL_DATA, **more)


def test_a_full_data_refuses_new_values_and_a_reboot_keeps_the_old(device, boot):
    # The log daemon is gone by the time of the unmounts, so they must reach the console.
    device.write("root/init.d/verbose.rc", "on shutdown\n    loglevel 7\n")
    with boot(kernel="stock") as guest:  # path labels would refuse the hard link
        output(guest, "setprop persist.kept old")
        # What a power cut in the middle of JFFS2's rename leaves behind.
        output(guest, "ln /data/property/persist.kept /data/property/.new")
        output(guest, "setprop persist.other new")

        assert guest.sh("cat /dev/urandom > /data/fill").status != 0
        guest.sh("while head -c 64 /dev/urandom >> /data/fill; do :; done")
        refused = guest.run("setprop", "persist.kept", "new")
        assert refused.status == 1 and b"No space left on device" in refused.stderr
        assert output(guest, "getprop persist.kept") == "old"

        with suppress(HandsetError):  # the agent may go down before it answers
            guest.run("reboot", "recovery")
        guest.await_exit()
        assert re.search(r"Restarting system with command 'recovery'", guest.log())
        assert_no_denials(guest)

    with boot() as guest:
        assert output(guest, "getprop persist.kept; getprop persist.other") == "old\nnew"
        output(guest, "rm /data/fill; setprop persist.kept new")
    unmounted = re.findall(r"init: unmounted (\S+)", guest.log())
    assert unmounted[-2:] == ["/data", "/system"]


def count_until_the_power_is_cut(guest, first, delay):
    """Returns the last number that init acknowledged."""
    printed = bytearray()
    cut = threading.Timer(delay, guest.machine.process.kill)

    def collect(data):
        if not printed:
            cut.start()
        printed.extend(data)

    with open(os.devnull) as nothing, pytest.raises(HandsetError, match="went down"):
        guest.stream(["helper", "count", str(first)], nothing.fileno(), collect, collect)
    return int(printed.split(b"\n")[-2])


def test_each_value_is_old_or_new_after_a_power_cut(boot):
    chance = random.Random(5)
    acknowledged = 0
    for cut in range(CUTS + 1):
        with boot() as guest:
            if cut == 0:
                output(guest, "setprop persist.still 1; echo kept > /data/file; sync")
            else:
                a, b = (output(guest, f"getprop persist.{name}").split() for name in "ab")
                assert a == a[:1] * 3 and b == b[:1] * 3
                assert acknowledged <= int(b[0]) <= int(a[0]) <= int(b[0]) + 1
                acknowledged = int(a[0])
            state = output(guest, "getenforce; getprop persist.still; cat /data/file")
            assert state.split() == ["Enforcing", "1", "kept"]
            assert_no_denials(guest)
            if cut < CUTS:
                acknowledged = count_until_the_power_is_cut(
                    guest, acknowledged + 1, chance.uniform(0, 1)
                )
