"""From boot through normal use to power-off, enforcing, nothing is denied and nothing is lost."""

import random

import pytest

from handset.host import paths
from handset.selinux import avc
from support import web
from support.adb import connected_adb
from support.guest import assert_no_denials, booted, domains, output, wait_until

BUS = "dbus-send --system --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus"


@pytest.mark.parametrize("kernel", ["tuned", "stock"])
def test_daily_use(kernel, tmp_path):
    with booted(kernel=kernel) as guest:
        assert output(guest, "getenforce") == "Enforcing"
        use_web_server(guest)
        use_bus(guest)
        use_adb(guest, tmp_path)
        look_at_processes(guest)
        look_at_file_systems(guest)
        assert "lighttpd" in output(guest, "logcat")
        assert_no_denials(guest)
    assert_no_denials(guest)
    lines = guest.log().splitlines()
    assert any(line.endswith("logd: stopped") for line in lines)
    assert any(line.endswith("reboot: Power down") for line in lines)
    assert avc.losses(guest.log().replace(":1):", ":2):")), "a gap would have gone unnoticed"


def use_web_server(guest):
    page = (paths.DEFAULT_DEVICE / "data/www/index.html").read_bytes()
    assert web.get(guest, "/") == (200, page)
    assert web.get(guest, "/absent")[0] == 404
    wait_until(guest, "grep -q 'GET /absent' /data/log/lighttpd/access.log")


def use_bus(guest):
    wait_until(guest, "test -S /run/dbus/system_bus_socket")
    assert "org.freedesktop.DBus" in output(guest, f"{BUS}.ListNames")


def use_adb(guest, folder):
    data = random.Random(1).randbytes(200_000)
    (folder / "sent").write_bytes(data)
    with connected_adb(guest) as adb:
        assert adb("shell", "id -Z").stdout == b"system_u:shell_r:shell_t\n"
        assert b"/dev/pts/" in adb("shell", "-tt", "tty").stdout
        assert b"init_t" in adb("shell", "ps -Z").stdout
        assert adb("shell", "exit 7").returncode == 7
        assert adb("shell", f"{BUS}.GetId").returncode == 0
        assert adb("push", folder / "sent", "/data/local/tmp/sub/file").returncode == 0
        assert adb("pull", "/data/local/tmp/sub/file", folder / "back").returncode == 0
    assert (folder / "back").read_bytes() == data
    assert guest.run("cat", "/data/local/tmp/sub/file").stdout == data


def look_at_processes(guest):
    listing = output(guest, "ps -Z").splitlines()
    assert listing[0].split() == ["PID", "CONTEXT", "STAT", "COMMAND"]
    assert listing[1].split()[:2] == ["1", "system_u:system_r:init_t"]
    running = domains(guest)
    assert running["init_t"] == ["/init"]
    assert "[kthreadd]" in running["kernel_t"]
    for domain, program in {"adbd_t": "adbd", "dbusd_t": "dbus", "lighttpd_t": "lighttpd"}.items():
        assert program in running[domain][0]


def look_at_file_systems(guest):
    mounts = {
        line.split()[1]: line.split() for line in output(guest, "cat /proc/mounts").split("\n")
    }
    assert (mounts["/system"][2], mounts["/data"][2]) == ("squashfs", "jffs2")
    assert "adbd_exec_t" in output(guest, "ls -Z /sbin/adbd")
    refused = guest.run("chcon", "system_u:object_r:tmp_t", "/data/www/index.html")
    assert b"ot supported" in refused.stderr
