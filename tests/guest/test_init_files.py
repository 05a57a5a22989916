"""What only a real kernel can show of /system/etc/init, fstab, /sys rules and a broken /data."""

import os
import re

import pytest

from handset.commands.new import MINIMAL
from handset.host import paths
from support.devices import TestDevice, handset_cli
from support.guest import booted, output, wait_until

LATE = "system_u:system_r:late_t"
SCRIPT = f"""
on post-fs
    mount_all
    mkdir /run/outer
    mkdir /run/outer/inner
    mount tmpfs tmpfs /run/outer/inner size=1m nosuid
    restorecon --recursive /run/outer
on property:debug.cross=1
    restorecon --recursive --cross-filesystems /run/outer
    setprop debug.crossed 1
service late /system/bin/sleep 1000
    context {LATE}
    socket late stream+listen 0600
service brief /system/bin/sleep 0
    context {LATE}
    socket brief stream+listen 0600
    oneshot
"""
FSTAB = r"""
/dev/block/vda /system squashfs ro,nodev 0 0
mtd@data /data jffs2 defaults 0 0
proc /proc proc defaults 0 0
devpts /dev/pts devpts gid=5,mode=620 0 0
tmpfs /run tmpfs nosuid,size=4m 0 0
tmpfs /tmp/a\040b tmpfs nouser,async,exec,strictatime,x-mount.mkdir 0 0
/dev/block/vdx /misc emmc defaults defaults
"""
RULES = """
/sys/devices/virtual/me*      dev     0440 root log
/sys/devices/*/lo             mtu     0660 root log no_fnm_pathname
/sys/devices/*/lo             flags   0660 root log
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    device = TestDevice(tmp_path_factory.mktemp("files") / "device", MINIMAL)
    device.write("system/etc/init/late.rc", SCRIPT)
    device.write("system/etc/fstab", FSTAB)
    base = (paths.PRODUCT / "device/base/root/ueventd.rc").read_text()
    device.write("root/ueventd.rc", base + RULES)
    policy = "daemon_domain(late)\nallow late_t self:unix_stream_socket socket_server;\n"
    device.write("sepolicy/late.te", policy)
    with booted(device) as running:
        yield running


def test_a_service_from_system_runs_in_its_domain_and_takes_its_socket_along(guest):
    pid = output(guest, "getprop init.svc_debug_pid.late")
    wait_until(guest, f"grep -q late_t /proc/{pid}/attr/current")
    output(guest, "test -S /dev/socket/late && stop late")
    wait_until(guest, "[ ! -e /dev/socket/late ] && [ ! -e /dev/socket/brief ]")


def test_an_fstab_puts_no_mount_over_its_like(guest):
    mounts = output(guest, "cat /proc/mounts")
    points = [line.split()[1] for line in mounts.splitlines()]
    assert len(points) == len(set(points)) and r"/tmp/a\040b" in points
    assert re.search(r" /run tmpfs \S*nodev,noexec\S*size=4096k", mounts)
    assert re.search(r" /dev/pts devpts \S*gid=5,mode=620", mounts)


def test_restorecon_enters_another_mount_only_if_told(guest):
    assert output(guest, "stat -c %C /run/outer/inner").endswith(":tmpfs_t")
    output(guest, "setprop debug.cross 1")
    wait_until(guest, '[ "$(getprop debug.crossed)" ]')
    assert output(guest, "stat -c %C /run/outer/inner").endswith(":run_t")


def test_a_star_spans_slashes_as_on_android(guest):
    files = "/sys/class/mem/null/dev /sys/class/net/lo/mtu /sys/class/net/lo/flags"
    assert output(guest, f"stat -c %a:%G {files}").split() == ["440:log", "660:log", "644:root"]


@pytest.mark.parametrize("action", ["change", "bind", "online"])
def test_an_event_renews_the_attributes_of_its_device_alone(guest, action):
    # Only init may set modes in /sys, so the test does it with the policy out of the way.
    null, zero = "/sys/class/mem/null", "/sys/class/mem/zero"
    output(guest, f"setenforce 0; chmod 400 {null}/dev {zero}/dev; setenforce 1")
    output(guest, f"echo {action} > {null}/uevent")
    wait_until(guest, f"[ $(stat -c %a {null}/dev) = 440 ]")
    assert output(guest, f"stat -c %a {zero}/dev") == "400"


def test_init_failed_at_nothing_and_was_denied_nothing(guest):
    assert re.findall(r"init: /\S+:\d+: (?!\w+ took).*", guest.log()) == []
    assert [denial.line for denial in guest.denials() if denial.source != "sysadm_t"] == []


def test_a_data_that_does_not_mount_takes_no_write(minimal):
    def run(script):
        return handset_cli(
            "run", "--device", minimal.folder, "--keep-data", "--", "sh", "-c", script
        )

    assert run("echo saved > /data/note").returncode == 0
    with (minimal.folder / ".handset/userdata.img").open("r+b") as image:
        image.write(b"not JFFS2 " * (os.fstat(image.fileno()).st_size // 10))
    result = run("echo lost > /data/note || setprop persist.a 1 || logcat")
    assert b"/data/note: create: Read-only file system" in result.stderr
    assert b"cannot save /data/property/persist.a" in result.stderr
    assert re.search(rb"init: /init.d/\S+:\d+: mount: cannot mount mtd@data", result.stdout)
