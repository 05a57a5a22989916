"""`run`, `boot` and `build`, as a user calls them."""

import hashlib
import os
import random
import signal
import socket
import subprocess
from pathlib import Path

import pexpect
import pytest

from support.devices import LAUNCHER, TIMEOUT, handset_cli
from support.guest import booted, eventually, output

PROMPT = "# "


def qemu_of(process):
    """Waits until the tool has started its QEMU."""

    def find():
        for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
            if is_qemu(pid):
                return pid

    return eventually(find, "the start of QEMU")


def is_qemu(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"qemu-system")
    except OSError:
        return False


def test_run_passes_words_streams_and_status_through(handset):
    data = random.Random(1).randbytes(300_000)
    words = ["a b", "", "$HOME", "'\"\\n", "--", "-v", "é"]
    script = 'cat; printf "<%s>" "$@" >&2; exit 42'
    done = handset_cli("run", "--", "sh", "-c", script, "sh", *words, stdin=data)
    assert (done.returncode, done.stdout) == (42, data)
    # Progress lines come only if a step takes long.
    assert done.stderr.split(b"\n")[-1] == "".join(f"<{word}>" for word in words).encode()


def test_exit_codes_of_commands_that_do_not_finish(handset):
    missing = handset.run("no-such-program")
    assert (missing.status, missing.stderr) == (
        127,
        b"no-such-program: No such file or directory\n",
    )
    assert handset.sh("kill -9 $$").status == 137
    assert handset.run("true", stdin=bytes(1 << 20)).status == 0
    assert handset.sh("sleep 1000 & echo left").stdout == b"left\n"


def test_run_reports_a_denial_in_one_line_and_logs_it(tmp_path):
    log = tmp_path / "log"
    done = handset_cli("run", "--log", log, "--", "sh", "-c", "exec 2>&-; head -c1 /dev/mem")
    assert done.returncode == 1
    assert b"1 denial in sysadm_t" in done.stderr.splitlines()[-1]
    assert "tcontext=system_u:object_r:memory_device_t" in log.read_text()


def test_a_boot_that_hangs_ends_at_the_time_out(device):
    device.append("init.rc", "on early-boot\n  wait_for_prop never set\n")
    done = handset_cli("run", "--device", device.folder, "--timeout", 2, "--", "true")
    assert done.returncode == 255
    assert b"the boot did not finish in 2 s" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_qemu_is_left_behind(handset, number):
    argv = [*LAUNCHER, "run", "--", "sleep", "1000"]
    # A shell starts its background jobs with SIGINT ignored, and that would be inherited.
    argv = ["env", "--default-signal=INT", *argv]
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        qemu = qemu_of(process)
        process.send_signal(number)
        assert b"Traceback" not in process.stderr.read()
    eventually(lambda: not is_qemu(qemu), "the end of QEMU")


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = handset_cli("run", "--forward", f"{port}:80", "--", "true")
    assert done.returncode == 255
    assert str(port).encode() in done.stderr


def test_boot_gives_a_shell_and_keeps_data(device):
    words = [*LAUNCHER[1:], "boot", "--device", str(device.folder), "--timeout", str(TIMEOUT)]
    with pexpect.spawn(LAUNCHER[0], words, timeout=TIMEOUT, encoding="utf-8") as console:
        console.expect(r"guest port 5555 is at 127\.0\.0\.1:\d+")
        console.expect(PROMPT)
        console.sendline("echo kept > /data/note; id -Z")
        console.expect("sysadm_t")

        second = handset_cli("run", "--keep-data", "--device", device.folder, "--", "true")
        assert (second.returncode, b"another boot" in second.stderr) == (255, True)
        with booted(device) as copy:
            assert output(copy, "cat /data/note && echo changed > /data/note") == "kept"

        console.sendline("poweroff")
        console.expect(pexpect.EOF)
    assert console.exitstatus == 0

    with pexpect.spawn(LAUNCHER[0], words, timeout=TIMEOUT, encoding="utf-8") as console:
        console.expect(PROMPT)
        console.sendline("cat /data/note")
        console.expect("kept")
        console.send("\x01x")
        console.expect(pexpect.EOF)
    assert console.exitstatus == 0

    with booted(device, wipe_data=True) as fresh:
        assert fresh.run("test", "-e", "/data/note").status == 1


def test_build_needs_only_qemu_and_repeats_its_bytes(device, tmp_path):
    def build(name, *words):
        assert handset_cli("build", "--out", tmp_path / name, *words).returncode == 0
        files = (tmp_path / name).iterdir()
        return {file.name: hashlib.sha256(file.read_bytes()).digest() for file in files}

    first = build("first")
    assert {"zImage", "ramdisk.img", "system.img", "userdata.img", "init", "se-policy"} < set(first)
    os.chmod(device.folder / "init.rc", 0o600)
    assert build("second", "--device", device.folder) == first

    with pexpect.spawn(str(tmp_path / "first/run-qemu.sh"), timeout=TIMEOUT) as console:
        console.expect(PROMPT)
        console.sendline("getenforce; poweroff")
        console.expect("Enforcing")
        console.expect(pexpect.EOF)
