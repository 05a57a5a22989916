"""`context` and `daemon_domain` are all that a new daemon needs, on any kernel."""

import shutil
from pathlib import Path

import pytest

from handset.build import toolchain
from support.guest import assert_no_denials, booted, domains, eventually
from support.products import PLATFORM


@pytest.mark.parametrize("kernel", ["tuned", "stock"])
def test_a_new_daemon_runs_in_its_domain(device, kernel):
    source = Path(__file__).with_name("idle_daemon.c")
    on_glibc = toolchain.dynamic(PLATFORM).program("foo", [source])
    shutil.copy(on_glibc, device.folder / "system/bin")
    device.append(
        "init.rc",
        """
        service foo /system/bin/foo
            context system_u:system_r:foo_t
            stdio_to_kmsg
        """,
    )
    device.write("sepolicy/foo.te", "daemon_domain(foo)\n")
    with booted(device, kernel=kernel, memory=64) as guest:
        eventually(lambda: "foo is up" in guest.log())
        assert domains(guest)["foo_t"] == ["/system/bin/foo"]
    assert_no_denials(guest)
