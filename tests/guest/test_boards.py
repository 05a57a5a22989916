"""The default device on the second board, and on a board of the user's own."""

import json
import shutil
from pathlib import Path

import pytest

from handset.build import toolchain
from handset.model import board
from handset.model.platform import ARCHITECTURES, Platform
from support import web
from support.devices import handset_cli
from support.guest import assert_denied, assert_no_denials, booted, domains, output, wait_until

ARM64 = "virt-arm64"
PLATFORM = Platform(ARCHITECTURES["arm64"], "trixie")
HERE = Path(__file__).parent


def add_program(device, name, source):
    program = toolchain.static(PLATFORM).program(name, [HERE / source])
    shutil.copy(program, device.folder / "system/bin")


def on_arm64(verb, *words):
    done = handset_cli(verb, "--board", ARM64, *words)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return (done.stdout + done.stderr).decode()


def test_arm64_runs_what_armv7_runs(handset):
    def daemons(guest):
        wait_until(guest, "service wait contacts")
        return domains(guest).keys()

    with booted(board=ARM64) as guest:
        assert output(guest, "uname -m; getenforce").split() == ["aarch64", "Enforcing"]
        assert daemons(guest) == daemons(handset)
        labels = "ls -Z /data/www /system/bin/lighttpd /system/bin/logd"
        assert output(guest, labels) == output(handset, labels)
        assert web.get(guest, "/")[0] == 200
        wait_until(guest, '[ "$(getprop mountd.state)" = mounted ]')
        output(guest, "pm install /sdcard/notes.apk && am start org.sehandset.notes")
        assert "untrusted_app_t" in domains(guest)
        assert_no_denials(guest)


def test_arm64_has_tombstones_and_refuses_by_path(device):
    add_program(device, "misbehave", "android_misbehave.c")
    device.write("data/www/page", "public")
    device.write("data/key", "secret")
    (device.folder / "data/www/key").symlink_to("../key")
    device.write("sepolicy/key.te", "type key_t, file_type;\n")
    device.write("sepolicy/key.fc", "/data/key system_u:object_r:key_t\n")
    with booted(device, board=ARM64) as guest:
        assert guest.run("misbehave", "crash").status == 128 + 11
        tombstone = output(guest, "cat /data/tombstones/tombstone_00")
        assert "fault address 0x0000bad0" in tombstone
        assert "pc: /system/bin/misbehave+0x" in tombstone
        assert "x4 000000005e11beef" in tombstone
        assert web.get(guest, "/page") == (200, b"public")
        assert web.get(guest, "/key")[0] == 403
        assert_denied(guest, "lighttpd_t", "key_t", "file", "getattr")


def test_learn_on_arm64(device):
    device.write("data/notes/today", "text\n")
    device.write("system/bin/reader", "#!/bin/sh\ncat /data/notes/today\nsleep 900\n", True)
    device.append("init.rc", "service reader /bin/reader\n    context system_u:system_r:reader_t\n")
    said = on_arm64("learn", "reader", "--device", device.folder)
    assert "reader ran with zero denials" in said
    assert "allow /data/notes/today r;" in (device.folder / "sepolicy/reader.sp").read_text()


def test_audit_on_arm64():
    from_armv7 = (board.OURS.folder.parents[1] / "docs/reference/containment.md").read_text()
    rows = [line for line in on_arm64("audit").splitlines() if "_t " in line and " . " in line]
    assert len(rows) >= 9
    assert [row for row in rows if row not in from_armv7] == []


def test_bench_on_arm64(tmp_path):
    on_arm64(
        "bench",
        "lmbench",
        "--kernels",
        "tuned",
        "--rows",
        "null-read",
        "--icount",
        "--runs",
        1,
        "--out",
        tmp_path,
    )
    report = json.loads((tmp_path / "lmbench-icount.json").read_text())
    assert report["rows"][0]["cells"]["tuned"]["value"] > 0
    assert ARM64 in json.dumps(report)


@pytest.fixture
def own_board(tmp_path):
    folder = shutil.copytree(board.OURS.folder / board.DEFAULT, tmp_path / "my board")
    text = (folder / "board.toml").read_text()
    for old, new in (("cortex-a15", "cortex-a7"), ("size_mb = 512", "size_mb = 64")):
        assert old in text
        text = text.replace(old, new)
    (folder / "board.toml").write_text(text)
    (folder / "root/init.d/own.rc").write_text("on boot\n    setprop ro.own.board yes\n")
    return folder


def test_a_board_of_ones_own(device, own_board):
    device.replace("device.toml", '"virt-armv7"', '"../my board"')
    with booted(device) as guest:
        assert "0xc07" in output(guest, "grep 'CPU part' /proc/cpuinfo")
        assert output(guest, "getprop ro.own.board") == "yes"
        assert int(output(guest, "cat /sys/block/vdb/size")) == (64 << 20) // 512
        assert_no_denials(guest)


def test_each_board_keeps_its_own_data(device):
    for name in (board.DEFAULT, ARM64):
        with booted(device, board=name, keep_data=True) as guest:
            output(guest, "test ! -e /data/machine && uname -m >/data/machine")
    for name in (board.DEFAULT, ARM64):
        with booted(device, board=name) as guest:
            assert output(guest, "cat /data/machine") == output(guest, "uname -m")


def test_build_out_on_arm64(tmp_path):
    on_arm64("build", "--out", tmp_path)
    assert (tmp_path / "Image").read_bytes()[56:60] == b"ARMd"
    assert "CONFIG_ARM64=y\n" in (tmp_path / "kernel.config").read_text()
    versions = dict(map(str.split, (tmp_path / "packages.txt").read_text().splitlines()))
    assert {"adbd", "libc6", "lighttpd", "linux-source-6.12", "musl-dev", "toybox"} <= set(versions)
    assert versions["lighttpd"] == PLATFORM.archive.package("lighttpd").version
