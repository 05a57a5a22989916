"""Runs commands in a booted guest, through its agent (device/features/agent has the protocol)."""

import os
import select
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from handset.host.errors import HandsetError
from handset.pipeline import Build
from handset.target.protocol import Sink, Target
from handset.target.qemu import machine
from handset.target.qemu.options import BootOptions

# Without --timeout, the longest that a boot or a power-off may take.
PATIENCE_SECONDS = 120.0
POLL_SECONDS = 0.2
# How long the console's text may take to reach us after the event that it announces.
CONSOLE_LAG_SECONDS = 1.0
HEADER = struct.Struct("<II")
MAX_PAYLOAD = 128 << 10
INPUT_CHUNK = 32 << 10
HELLO, EXECUTE, INPUT, TAKEN, OUTPUT, ERROR, STATUS, QUIT = b"HXITOESQ"


class Guest(Target):
    def __init__(self, running: machine.Machine, timeout: float | None) -> None:
        self.machine = running
        self.timeout = timeout
        self.ports = running.forwarded_ports()
        self._started = self._sound_at = time.monotonic()
        self._agent = running.channels["agent"]
        self._received = bytearray()

    def await_boot(self, meanwhile: Callable[[], int | None] = lambda: None) -> None:
        """Returns once sys.boot_completed is 1, which is when init starts the agent."""
        limit = self.timeout or PATIENCE_SECONDS
        while not self._receive("the boot", limit, meanwhile()):
            pass

    def stream(self, argv: Sequence[str], stdin: int, stdout: Sink, stderr: Sink) -> int:
        words = b"".join(os.fsencode(word) + b"\0" for word in argv)
        if len(words) > MAX_PAYLOAD:
            raise HandsetError(f"the command is longer than {MAX_PAYLOAD} bytes")
        self._send(EXECUTE, words)
        wants_input = False
        while True:
            frame = self._receive("the command", self.timeout, stdin if wants_input else None)
            if frame is None:
                if wants_input and select.select([stdin], [], [], 0)[0]:
                    self._send(INPUT, _read(stdin))
                    wants_input = False
                continue
            kind, payload = frame
            if kind == STATUS:
                return payload[0]
            if kind == TAKEN:
                wants_input = True
            elif kind in (OUTPUT, ERROR):
                (stdout if kind == OUTPUT else stderr)(payload)

    def log(self) -> str:
        if self.running:
            marks = self.machine.transcript.marks
            while marks.acquire(blocking=False):
                pass
            with suppress(OSError):
                self.machine.channels["log"].sendall(b"M")
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not marks.acquire(timeout=POLL_SECONDS) and self.running:
                if time.monotonic() > deadline:
                    raise self.machine.failure("logd does not answer")
        if not self.running:
            self.machine.collect()
        return self.machine.transcript.text()

    def reboot(self) -> None:
        # Otherwise a reboot ends QEMU, so that a crash cannot pass for a slow command.
        self.machine.on_reboot("reset")
        self._send(EXECUTE, b"reboot\0")
        self._started, complaint = time.monotonic(), b""
        while True:
            frame = self._receive("the reboot", self.timeout or PATIENCE_SECONDS, None)
            kind, payload = frame or (None, b"")
            self.watch_for_crash()
            if kind == TAKEN:
                self._send(INPUT)
            elif kind == ERROR:
                complaint += payload
            elif kind == HELLO or (kind == STATUS and payload[0]):
                break
        self.machine.on_reboot("shutdown")
        if kind != HELLO:
            raise HandsetError(f"the guest did not reboot: {complaint.decode(errors='replace')}")

    def watch_for_crash(self) -> None:
        """Where a reset does not end QEMU, the guest would boot again as if all were well."""
        if self.machine.unannounced_resets() <= 0:
            self._sound_at = time.monotonic()
        elif time.monotonic() > self._sound_at + CONSOLE_LAG_SECONDS:
            raise self.machine.failure("the guest crashed: it was reset without a shutdown")

    def failure(self, message: str, hint: str = "") -> HandsetError:
        return self.machine.failure(message, hint)

    @property
    def running(self) -> bool:
        return self.machine.process.poll() is None

    def kill(self) -> None:
        """A power cut."""
        self.machine.kill()

    def power_off(self) -> None:
        self._send(QUIT)
        self.await_exit()

    def await_exit(self) -> None:
        """Waits for a power-off or reboot that is under way."""
        limit = min(self.timeout or PATIENCE_SECONDS, PATIENCE_SECONDS)
        if not self.machine.ends_within(limit):
            raise self.machine.failure(f"the guest did not power off in {limit:g} s")
        self.machine.collect()

    def _send(self, kind: int, payload: bytes = b"") -> None:
        # If QEMU is gone, the next read says so.
        with suppress(OSError):
            self._agent.sendall(HEADER.pack(kind, len(payload)) + payload)

    def _receive(
        self, task: str, limit: float | None, other: int | None
    ) -> tuple[int, bytes] | None:
        """The next frame; or nothing, if `other` turns readable or a moment passes first."""
        if limit and time.monotonic() > self._started + limit:
            message = f"{task} did not finish in {limit:g} s"
            raise self.machine.failure(message, "--timeout S allows longer")
        if len(self._received) >= HEADER.size:
            kind, size = HEADER.unpack_from(self._received)
            if len(self._received) >= HEADER.size + size:
                payload = bytes(self._received[HEADER.size : HEADER.size + size])
                del self._received[: HEADER.size + size]
                return kind, payload
        watched = [self._agent.fileno(), *([] if other is None else [other])]
        if self._agent.fileno() in select.select(watched, [], [], POLL_SECONDS)[0]:
            data = _read(self._agent.fileno())
            if not data:
                raise self.machine.failure(f"the guest went down before {task} finished")
            self._received += data
        return None


@contextmanager
def boot(build: Build, options: BootOptions) -> Iterator[Guest]:
    """Leaving the block powers the guest off."""
    with machine.start(build, options) as running:
        guest = Guest(running, options.timeout)
        guest.await_boot()
        yield guest
        if guest.running:
            guest.power_off()


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, INPUT_CHUNK)
    except OSError:
        return b""
