"""`handset boot`"""

import argparse
import os
import select
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from handset.commands import boot_report
from handset.commands.options import Options
from handset.host import progress
from handset.target.qemu import machine
from handset.target.qemu.guest import POLL_SECONDS, Guest

STDIN, STDOUT = 0, 1
CTRL_A, CTRL_C = b"\x01", b"\x03"


class _Leave(Exception):
    """The user pressed Ctrl-A x."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    boot_report.add_arguments(parser)
    parser.epilog = "Leave with `poweroff`, or Ctrl-A x. Ctrl-A Ctrl-A sends Ctrl-A."


def main(args: argparse.Namespace, options: Options) -> int:
    build = options.with_agent().build()
    with machine.start(build, replace(options.boot, keep_data=True), console=_show) as running:
        guest = Guest(running, options.boot.timeout)
        boot_report.announce_ports(guest)
        progress.note("handset: `poweroff` or Ctrl-A x leaves")
        with suppress(_Leave), _raw_terminal():
            _attend(guest)
    return boot_report.conclude(guest, build, 0, strict=args.strict)


def _show(data: bytes) -> None:
    while data:
        data = data[os.write(STDOUT, data) :]


@contextmanager
def _raw_terminal() -> Iterator[None]:
    if not os.isatty(STDIN):
        yield
        return
    saved = termios.tcgetattr(STDIN)
    try:
        tty.setraw(STDIN, termios.TCSADRAIN)
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(STDIN, termios.TCSADRAIN, saved)
        _show(b"\n")


def _attend(guest: Guest) -> None:
    keyboard = _Keyboard()
    typed_ahead = bytearray()

    # The guest's serial driver drops what arrives before the shell has opened it.
    def hold_input() -> int | None:
        guest.watch_for_crash()
        typed_ahead.extend(keyboard.read(0))
        if CTRL_C in typed_ahead:
            raise KeyboardInterrupt
        return None if keyboard.closed else STDIN

    guest.await_boot(hold_input)
    guest.timeout = None
    if os.isatty(STDOUT):
        columns, rows = os.get_terminal_size(STDOUT)
        guest.run("stty", "-F", "/dev/console", "rows", str(rows), "cols", str(columns))
    console = guest.machine.channels["console"]
    with suppress(ConnectionError):
        console.sendall(typed_ahead)
        while guest.running:
            guest.watch_for_crash()
            console.sendall(keyboard.read(POLL_SECONDS))
    if guest.machine.process.wait():
        raise guest.machine.failure("QEMU ended unexpectedly")


class _Keyboard:
    """Standard input, less the escape sequences."""

    def __init__(self) -> None:
        self.closed = False
        self._escaped = False

    def read(self, timeout: float) -> bytes:
        if not select.select([] if self.closed else [STDIN], [], [], timeout)[0]:
            return b""
        data = os.read(STDIN, 4096)
        self.closed = not data
        return b"".join(self._key(bytes([code])) for code in data)

    def _key(self, key: bytes) -> bytes:
        escaped, self._escaped = self._escaped, key == CTRL_A and not self._escaped
        if escaped and key in b"xX":
            raise _Leave
        return b"" if self._escaped else key
