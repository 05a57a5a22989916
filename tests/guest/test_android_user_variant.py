"""The `user` variant: no administrator, no adbd unless asked for, and no way out of enforcing."""

import pytest

from handset.host import paths
from support.devices import TestDevice
from support.guest import assert_denied, assert_no_denials, booted, domains, output, wait_until


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    device = TestDevice(tmp_path_factory.mktemp("user") / "device")
    # The console's commands run as root here, to show that it makes no difference.
    console = paths.PRODUCT / "device/features/agent/variants/user/root/init.d/console.agent.rc"
    device.write(
        "root/init.d/console.agent.rc", console.read_text().replace("user shell", "user root")
    )
    device.append("init.rc", "on property:debug.adb=1\n    setprop persist.adb.enable 1\n")
    with booted(device, kernel="tuned", variant="user", permissive=True) as guest:
        yield guest


def test_it_boots_enforcing_whatever_the_kernel_is_told(guest):
    assert "androidboot.selinux=permissive" in output(guest, "cat /proc/cmdline")
    assert output(guest, "getenforce; id -u; id -Z").split() == [
        "Enforcing",
        "0",
        "system_u:shell_r:shell_t",
    ]


def test_the_shell_installs_and_starts_an_app(guest):
    wait_until(guest, '[ "$(getprop mountd.state)" = mounted ]')
    output(guest, "pm install /sdcard/notes.apk && am start org.sehandset.notes")
    assert "untrusted_app_t" in domains(guest)
    assert_no_denials(guest)


def test_adbd_runs_only_once_its_property_is_set(guest):
    assert "adbd_t" not in domains(guest)
    assert guest.sh("setprop persist.adb.enable 1 || start adbd").status != 0
    assert_denied(guest, "shell_t", "default_prop_t", "property_service", "set")
    output(guest, "setprop debug.adb 1")
    wait_until(guest, "ps -Z | grep -q :adbd_t")


@pytest.mark.parametrize("command", ["setenforce 0", "load_policy /se-policy"])
def test_root_cannot_turn_selinux_off(guest, command):
    assert guest.sh(command).status != 0
    assert output(guest, "getenforce") == "Enforcing"


def test_the_refusals_are_the_policys(guest):
    guest.sh("echo 0 >/selinux/enforce")
    assert_denied(guest, "shell_t", "selinuxfs_t", "file", "write")
