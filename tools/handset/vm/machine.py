"""A running QEMU, with sockets to its console, agent, system log and monitor."""

import json
import re
import shlex
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO

from handset import progress
from handset.build import host
from handset.build.product import Build
from handset.errors import HandsetError
from handset.options import Options
from handset.vm import qemu
from handset.vm.storage import open_storage
from handset.vm.transcript import Transcript

CHANNELS = ("console", "agent", "log", "monitor")
MONITOR_SECONDS = 60


@dataclass(frozen=True)
class Machine:
    process: subprocess.Popen[bytes]
    channels: dict[str, socket.socket]
    transcript: Transcript
    errors: IO[bytes]
    data_is_outdated: bool

    def kill(self) -> None:
        """Pulls the plug."""
        self.process.kill()
        self.process.wait()
        self.transcript.finish()

    def failure(self, message: str, hint: str = "") -> HandsetError:
        """Ends the machine, and explains why with its last words."""
        self.kill()
        self.errors.seek(0)
        complaint = self.errors.read().decode(errors="replace").strip()
        if "host forwarding rule" in complaint:
            return HandsetError(complaint, "the host's port is taken; --forward another")
        lines = [f"  {line}" for line in self.transcript.last_lines()]
        parts = [message, complaint, *(["the console's last lines:", *lines] if lines else [])]
        return HandsetError("\n".join(filter(None, parts)), hint)

    def forwarded_ports(self) -> dict[int, int]:
        """The host's port for each forwarded port of the guest."""
        query = {"command-line": "info usernet"}
        requests = [
            {"execute": "qmp_capabilities"},
            {"execute": "human-monitor-command", "arguments": query, "id": "ports"},
        ]
        monitor = self.channels["monitor"]
        monitor.settimeout(MONITOR_SECONDS)
        try:
            monitor.sendall("".join(map(json.dumps, requests)).encode())
            with monitor.makefile() as replies:
                reply = next(r for r in map(json.loads, replies) if r.get("id") == "ports")
        except (OSError, StopIteration):
            raise self.failure("QEMU did not start") from None
        rows = re.findall(r"HOST_FORWARD\] +\d+ +\S+ +(\d+) +\S+ +(\d+)", reply["return"])
        return {int(inner): int(outer) for outer, inner in rows}


@contextmanager
def start(
    build: Build, options: Options, console: Callable[[bytes], object] | None = None
) -> Iterator[Machine]:
    """With `console`, which gets the console's output, a reboot reboots; without, it ends QEMU."""
    with ExitStack() as stack:
        copy = stack.enter_context(options.log.open("w")) if options.log else None
        storage = stack.enter_context(open_storage(build, options))
        errors = stack.enter_context(tempfile.TemporaryFile())
        pairs = {name: socket.socketpair() for name in CHANNELS}
        ours = {name: stack.enter_context(pair[0]) for name, pair in pairs.items()}
        theirs = {name: stack.enter_context(pair[1]).fileno() for name, pair in pairs.items()}
        disks = [storage.flash.fileno(), storage.card.fileno()]
        argv = _arguments(build, options, disks, theirs) + ([] if console else ["-no-reboot"])
        progress.detail(f"+ {shlex.join(argv)}")
        process = subprocess.Popen(
            # QEMU dies with us even after SIGKILL, and the terminal's signals go to us alone.
            ["setpriv", "--pdeathsig", "KILL", *argv],
            stdin=subprocess.DEVNULL,
            stdout=errors,
            stderr=errors,
            pass_fds=[*disks, *theirs.values()],
            env={"PATH": host.SEARCH_PATH},
            process_group=0,
        )
        machine = Machine(process, ours, Transcript(options, copy), errors, storage.outdated)
        stack.callback(machine.kill)
        for _, end in pairs.values():
            end.close()
        machine.transcript.follow_console(ours["console"], console)
        machine.transcript.follow_log(ours["log"])
        yield machine


def _arguments(
    build: Build, options: Options, disks: list[int], channels: dict[str, int]
) -> list[str]:
    device = build.product.device
    images = [str(path) for path in (build.kernel, build.ramdisk, build.system)]
    media = qemu.Media(*images, *(f"/proc/self/fd/{disk}" for disk in disks))
    ports = qemu.forwards(options, device)
    argv = qemu.arguments(options, device, media, ports, ["androidboot.agent=1"])
    for name, descriptor in channels.items():
        argv += ["-chardev", f"socket,id={name},fd={descriptor}"]
    argv += ["-serial", "chardev:console", "-mon", "monitor,mode=control"]
    argv += ["-device", "virtio-serial-device,max_ports=3,bus=virtio-mmio-bus.3"]
    for name in ("agent", "log"):
        argv += ["-device", f"virtserialport,chardev={name},name={name}"]
    return argv
