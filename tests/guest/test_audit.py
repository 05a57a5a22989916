"""`handset audit`, as a user runs it."""

import re

from handset.audit.attempts import ATTEMPTS
from handset.host import paths
from support.devices import handset_cli

DAEMONS = {"adbd", "dbusd", "debuggerd", "installd", "lighttpd", "logd", "mountd"}
DAEMONS |= {"servicemanager", "zygote"}
# squashfs refuses before SELinux is asked, and no probe could return from another domain.
NEVER_TRIED = {"system", "become"}
SERVICES_ANSWER = r"""
    set -e
    service wait contacts
    service call contacts list
    pm install /sdcard/notes.apk
    am start org.sehandset.notes
    dbus-send --system --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.GetId
    wget -O - http://127.0.0.1/
    sh -c 'kill -ABRT $$' || test -s /data/tombstones/tombstone_00
    nc 127.0.0.1 5555 |&
    printf 'CNXN\1\0\0\1\0\20\0\0\0\0\0\0\0\0\0\0\274\261\247\261' >&p
    read -pN4 greeting
    kill $!
    test "$greeting" = CNXN
"""


def audit(*words):
    done = handset_cli("audit", *words)
    return done.returncode, (done.stdout + done.stderr).decode()


def cells(text):
    """(domain, attempt) -> its mark, from the first table in the text."""
    found = {}
    for domain, marks in re.findall(r"^(\w+_t) +((?:[.pEX] )+[.pEX])$", text, re.MULTILINE):
        for attempt, mark in zip(ATTEMPTS, marks.split(), strict=True):
            found.setdefault((domain, attempt.name), mark)
    return found


def marked(text, wanted):
    return {cell for cell, mark in cells(text).items() if mark == wanted}


def test_every_daemon_is_contained_as_the_manual_says():
    status, text = audit("--kernel", "tuned", "--", "sh", "-c", SERVICES_ANSWER)
    assert status == 0, text
    assert "Afterwards, exit status 0" in text
    tried = {attempt.name for attempt in ATTEMPTS} - NEVER_TRIED
    expected = {(f"{daemon}_t", attempt) for daemon in DAEMONS for attempt in tried}
    # debuggerd has a dontaudit rule for sys_ptrace.
    assert expected - marked(text, ".") - marked(text, "E") == {("debuggerd_t", "ptrace")}
    assert cells(text) == cells((paths.PRODUCT / "docs/reference/containment.md").read_text())


def test_a_dangerous_allow_fails_the_audit_also_on_stock_and_user(device):
    device.write(
        "sepolicy/holes.te",
        """
        claim_exception(lighttpd_t, flash)
        allow lighttpd_t flash_device_t:dir search;
        allow lighttpd_t flash_device_t:chr_file file_read;

        claim_exception(mountd_t, kill)
        allow mountd_t system_server_t:process sigkill;

        claim_exception(debuggerd_t, app_data)
        reads_tree(debuggerd_t, platform_app_data_t)

        claim_exception(logd_t, execmem)
        allow logd_t self:process execmem;
        """,
    )
    device.write("sepolicy/audit_exceptions", "logd_t execmem self: it has a JIT compiler\n")
    status, text = audit("--device", device.folder, "--kernel", "stock", "--variant", "user")
    assert status == 1, text
    assert marked(text, "X") == {
        ("lighttpd_t", "flash"),
        ("mountd_t", "kill"),
        ("debuggerd_t", "app-data"),
    }
    assert "lighttpd_t can open raw flash or disks: flash_device_t (the probe did)" in text
    assert "system_server_t (the policy allows it)" in text
    assert "E  logd_t execmem: it has a JIT compiler" in text
    assert ("installd_t", "app-data") in marked(text, "E")
