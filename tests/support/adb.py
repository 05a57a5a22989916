"""The host's real adb, with a server of its own that knows only our guest."""

import os
import subprocess
import tempfile
from contextlib import contextmanager

from handset.host import processes
from support.devices import TIMEOUT
from support.guest import eventually

ADB_PORT = 5555


@contextmanager
def connected_adb(guest):
    """Yields `adb(*words)`, which returns the finished process."""
    processes.require("adb")
    address = f"127.0.0.1:{guest.ports[ADB_PORT]}"
    with tempfile.TemporaryDirectory() as home:
        socket = f"{home}/server"
        # No search for emulators, USB devices or neighbours on the network.
        env = {"ADB_EMU": "0", "ADB_USB": "0", "ADB_MDNS": "0", "HOME": home, "TMPDIR": home}
        env |= {"ADB_SERVER_SOCKET": f"localfilesystem:{socket}", "PATH": processes.SEARCH_PATH}

        def adb(*words, stdin=b""):
            argv = ["adb", "-s", address, *map(str, words)]
            return subprocess.run(argv, env=env, input=stdin, capture_output=True, timeout=TIMEOUT)

        def connect():
            adb("connect", address)
            return adb("get-state").stdout.strip() == b"device"

        server = subprocess.Popen(["adb", "server", "nodaemon"], env=env, stderr=subprocess.DEVNULL)
        try:
            eventually(lambda: os.path.exists(socket), "the start of adb's server")
            eventually(connect, "adb connect")
            yield adb
        finally:
            server.kill()
            server.wait()
