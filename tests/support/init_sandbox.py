"""The real init as process 1 of new user, PID, mount and network namespaces, without SELinux.

That is far quicker than QEMU, so the tests that need thousands of processes run here.
"""

import os
import re
import shutil
import signal
import socket
import struct
import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from textwrap import dedent

import pytest

from handset.host import processes, store
from support import init_simulation as wire
from support.guest import WAIT_SECONDS, eventually
from support.init_builds import DRIVERS, PACKAGES, make, sanitized
from support.sanitized import INIT

UNSHARE = ["unshare", "--map-root-user", "--pid", "--mount", "--net", "--uts", "--ipc"]
UNSHARE += ["--kill-child"]


@cache
def installed():
    """What `make && make install` gives with the host's compiler, and the tests' helper."""
    helper = DRIVERS / "helper.c"

    def build(out):
        processes.require("gcc", *PACKAGES)
        make(f"O={out}/out")
        make(f"O={out}/out", "install", f"DESTDIR={out}")
        processes.run(["gcc", "-O1", "-static", helper, "-o", out / "bin/helper"])
        shutil.rmtree(out / "out")

    return store.cached("init-host", [INIT, helper], build)


class Sandbox:
    def __init__(self, root, launcher):
        self.root, self.launcher = root, launcher
        children = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children")
        self.pid = int(eventually(children.read_text, "the start of init"))
        self.proc = Path(f"/proc/{self.pid}")

    def log(self):
        return (self.root / "log").read_text()

    def errors(self):
        return re.findall(r"^<2[4-7]>init: (.*)", self.log(), re.MULTILINE)

    def connect(self):
        client = socket.socket(socket.AF_UNIX)
        client.settimeout(WAIT_SECONDS)
        try:
            client.connect(f"{self.proc}/root/dev/socket/property_service")
        except OSError:
            client.close()
            raise
        return client

    def ask(self, command, name="", value=""):
        with self.connect() as client, client.makefile("rb") as stream:
            client.sendall(wire.message(command, name, value))
            reply = stream.read()
        assert struct.unpack_from("=I", reply) == (0,), reply
        return reply[4:].decode()

    def get(self, name):
        return self.ask(wire.GET, name)

    def set(self, name, value):
        self.ask(wire.SET, name, value)

    def await_property(self, name, value):
        def holds():
            assert self.launcher.poll() is None, self.log()
            try:
                return self.get(name) == value
            except (FileNotFoundError, ConnectionRefusedError):
                return False

        eventually(holds, f"{name}={value}")

    def process(self, service):
        """The service's folder in the sandbox's /proc."""
        return self.proc / "root/proc" / self.get(f"init.svc_debug_pid.{service}")

    def children(self):
        return (self.proc / f"task/{self.pid}/children").read_text().split()

    def descriptors(self):
        return len(os.listdir(self.proc / "fd"))

    def status(self, field):
        return int(re.search(rf"^{field}:\s*(\d+)", (self.proc / "status").read_text(), re.M)[1])

    def await_end(self):
        """How process 1 left its namespace: by a power-off or by a reboot."""
        status = self.launcher.wait(WAIT_SECONDS)
        return {-signal.SIGINT: "off", -signal.SIGHUP: "reboot"}.get(status, status)


def _furnish(root, script, files, with_sanitizers):
    shutil.copytree(installed() / "bin", root / "tools", symlinks=True)
    shutil.copy(sanitized() / "init" if with_sanitizers else installed() / "sbin/init", root)
    for name in ("usr", "dev", "proc", "sys", "out"):
        (root / name).mkdir()
    for name in ("bin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    everything = {
        "log": "",
        "cmdline": "androidboot.selinux=disabled",
        "init.rc": dedent(script).lstrip("\n") + "\non boot\n class_start default\n setprop up 1\n",
        **dict(files),
    }
    for name, text in everything.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(dedent(text))
        (root / name).chmod(0o644)


@contextmanager
def sandbox(root, script, files=(), with_sanitizers=True):
    """Boots `script`. /usr is the host's, and the toolbox and the helper are in /tools."""
    if subprocess.run([*UNSHARE, "--mount-proc", "true"], capture_output=True).returncode:
        pytest.skip("this host does not allow user namespaces")
    _furnish(root, script, files, with_sanitizers)
    argv = ["setpriv", "--pdeathsig", "KILL", *UNSHARE, "sh", DRIVERS / "enter.sh", root]
    environment = {"PATH": "/usr/sbin:/usr/bin:/tools"}
    with (root / "stderr").open("w") as errors:
        launcher = subprocess.Popen(
            argv, stdin=subprocess.DEVNULL, stdout=errors, stderr=errors, env=environment
        )
    try:
        box = Sandbox(root, launcher)
        box.await_property("up", "1")
        yield box
    finally:
        launcher.kill()
        launcher.wait()
        assert (root / "stderr").read_text() == ""
