"""--target: a guest that its run-qemu.sh has started, through the stock adb and ssh clients."""

import os
import shutil
import subprocess
from pathlib import Path

import pexpect
import pytest

from handset.host import paths, processes
from support.adb import ADB_PORT, private_server
from support.devices import LAUNCHER, TIMEOUT
from support.guest import eventually
from support.running import Terminal, started_by_its_script

IDLE = Path(__file__).with_name("idle_daemon.c")
DROPBEAR = paths.PRODUCT / "device/examples/dropbear"


def await_login(terminal):
    terminal.await_success("test $(getprop sys.boot_completed) = 1")
    return terminal


@pytest.fixture
def over_adb(minimal):
    minimal.set_features("adb", "remote")
    with private_server() as env, started_by_its_script(minimal, ADB_PORT) as (qemu, port):
        words = ("--target", f"adb:127.0.0.1:{port}")
        yield await_login(Terminal(minimal, qemu, words, {"env": os.environ | env}))


@pytest.fixture
def over_ssh(minimal, tmp_path):
    processes.require("openssh-client")
    key = tmp_path / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    for folder in ("system", "sepolicy"):
        shutil.copytree(DROPBEAR / folder, minimal.folder / folder, dirs_exist_ok=True)
    minimal.set_features("remote")
    minimal.replace("device.toml", "packages = []", 'packages = ["dropbear-bin"]')
    user = 'guest = { uid = 3000, home = "/data/home/guest", groups = ["shell", "log"] }'
    minimal.append("device.toml", f"[users]\n{user}\n")
    minimal.append("init.rc", (DROPBEAR / "init.rc").read_text().partition("init_t\n\n")[2])
    minimal.write("data/home/guest/.ssh/authorized_keys", key.with_suffix(".pub").read_bytes())
    # The stock client, with this test's configuration in place of the user's.
    settings = f"-F none -i {key} -oIdentityAgent=none -oUserKnownHostsFile={tmp_path}/hosts"
    script = f'#!/bin/sh\nexec /usr/bin/ssh {settings} -oStrictHostKeyChecking=accept-new "$@"\n'
    client = minimal.write("../bin/ssh", script, executable=True)
    env = os.environ | {"PATH": f"{client.parent}:{os.environ['PATH']}"}
    with started_by_its_script(minimal, 22) as (qemu, port):
        words = ("--target", f"ssh:ssh://guest@127.0.0.1:{port}")
        yield await_login(Terminal(minimal, qemu, words, {"env": env}))


@pytest.mark.parametrize("way", ["over_adb", "over_ssh"])
def test_every_verb_works_until_the_connection_is_lost(way, request, tmp_path):
    running = request.getfixturevalue(way)
    device = running.device
    result = running("shell", "--", "sh", "-c", "cat; id -Z >&2; exit 255", stdin=b"\0\r\n\xff")
    assert (result.returncode, result.stdout) == (255, b"\0\r\n\xff")
    assert result.stderr == b"system_u:shell_r:shell_t\n"
    assert running("shell", "--", "echo", "a  'b' $c;*").stdout == b"a  'b' $c;*\n"
    assert running("shell", "--", "absent").returncode == 127
    argv = [*LAUNCHER[1:], *map(str, running.argv("shell"))]
    with pexpect.spawn(LAUNCHER[0], argv, timeout=TIMEOUT, **running.settings) as shell:
        shell.expect(r"\$ ")
        shell.sendline("tty; exit 5")
        shell.expect(r"/dev/pts/\d")
        shell.expect(pexpect.EOF)
    assert shell.exitstatus == 5

    running.succeed("push", IDLE, "/data/local/tmp")
    running.succeed("pull", f"/data/local/tmp/{IDLE.name}", tmp_path)
    assert (tmp_path / IDLE.name).read_bytes() == IDLE.read_bytes()
    assert "service logd started" in running.succeed("logcat")
    followed = running.sh("timeout 2 logcat --follow 2>&1; true")
    assert followed.count("service logd started") == 1 and "warning" not in followed

    device.add_program("foo", IDLE)
    device.append("init.rc", "service foo /system/bin/foo\n    context system_u:system_r:foo_t\n")
    device.write("sepolicy/foo.te", "daemon_domain(foo)\n")
    assert running.sync()[-1].startswith("started foo: pid ")
    assert running.sh("ps -Z | grep foo_t")
    refused = running("sync", "--restart", "adbd" if way == "over_adb" else "dropbear")
    assert refused.returncode == 1 and b"handset depends on it" in refused.stderr

    assert running.succeed("why").strip() == "Nothing was denied."
    running("shell", "--", "cat", "/se-policy")
    eventually(lambda: "shell_t" in running.succeed("why"), "the denial's record")

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with running.spawn("shell", "--", "sh", "-c", "echo up; sleep 1000", **pipes) as cut_off:
        assert cut_off.stdout.readline() == b"up\n"
        running.process.kill()
        assert b"is lost: " in cut_off.stderr.read()
    assert cut_off.returncode == 255
    gone = running("sync", "--timeout", "5")
    assert gone.returncode == 1 and b"cannot reach " in gone.stderr


def test_learn_leaves_the_device_enforcing_what_it_learned(over_adb):
    device = over_adb.device
    script = "#!/bin/sh\necho run >>/data/note/runs\nexec sleep 1000\n"
    device.write("system/bin/note", script, executable=True)
    device.append(
        "init.rc",
        """
        on post-fs-data
            mkdir /data/note
        service note /system/bin/note
            context system_u:system_r:note_t
        """,
    )
    result = over_adb("learn", "note", "--", "grep", "run", "/data/note/runs")
    assert result.returncode == 0, result.stderr.decode()
    assert b"the workload ran with zero denials" in result.stderr
    assert "allow /data/note/" in (device.folder / "sepolicy/note.sp").read_text()
    assert over_adb.sync() == ["the device is up to date"]
    over_adb.await_success("ps -Z | grep 'note_t .*sleep 1000'")
    assert over_adb.sh("ps -Z | grep -c 'learn[-_]'; :") == "0"


@pytest.mark.parametrize(
    ("features", "variant"), [(["adb"], "userdebug"), (["adb", "remote"], "user")]
)
def test_without_the_feature_or_in_user_a_login_administers_nothing(minimal, features, variant):
    minimal.set_features(*features)
    minimal.append("init.rc", "on boot\n    start adbd\n")
    started = started_by_its_script(minimal, ADB_PORT, "--variant", variant)
    with private_server() as env, started as (qemu, port):
        words = ("--target", f"adb:127.0.0.1:{port}")
        running = await_login(Terminal(minimal, qemu, words, {"env": os.environ | env}))
        assert running("shell", "--", "/sbin/admin", "id").returncode == 127
        minimal.write("system/etc/new", "new")
        refused = running("sync")
        assert refused.returncode == 1 and b"userdebug build" in refused.stderr
        assert running("shell", "--", "test", "-e", "/etc/new").returncode == 1
