"""Collects what a guest says on its console and in its system log, as it arrives."""

import os
import re
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from handset.host import paths
from handset.pipeline import Recipe
from handset.target.qemu.storage import make_state_dir

LAST_LINES = 20
_MARK = re.compile(r"\[[ \d.]+\] logd: mark ")
_FATAL = re.compile(r"init: boot failed: .*|Kernel panic - .*")


def last_log(device: Path) -> Path:
    return paths.state_dir(device) / "last-boot.log"


class Transcript:
    def __init__(self, recipe: Recipe, copy: TextIO | None) -> None:
        self.console: list[str] = []
        self.lines: list[str] = []
        # The console line that says the boot cannot go on.
        self.fatal = ""
        self.marks = threading.Semaphore(0)
        self._device = recipe.device
        self._copy = copy
        self._lock = threading.Lock()
        self._readers: list[threading.Thread] = []
        self._add(f"handset: kernel={recipe.kernel} variant={recipe.variant}")

    def follow_console(self, source: socket.socket, echo: Callable[[bytes], object] | None) -> None:
        self._follow(source, self._add_console, echo)

    def follow_log(self, source: socket.socket) -> None:
        self._follow(source, self._add_log, None)

    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)

    def last_lines(self) -> list[str]:
        return [line for line in self.console if line.strip()][-LAST_LINES:]

    def finish(self) -> None:
        """Reads to the end, which QEMU's exit brings, and keeps the log for `handset why`."""
        for reader in self._readers:
            reader.join()
        if self._readers:
            self._readers.clear()
            # A read-only device folder can still be booted.
            with suppress(OSError):
                self._save(last_log(self._device))

    def _save(self, path: Path) -> None:
        make_state_dir(path.parent)
        scratch = path.with_suffix(f".{os.getpid()}.{id(self)}")
        scratch.write_text(self.text())
        scratch.replace(path)

    def _follow(
        self,
        source: socket.socket,
        add: Callable[[str], None],
        echo: Callable[[bytes], object] | None,
    ) -> None:
        def read() -> None:
            rest = b""
            with suppress(OSError):
                while data := source.recv(1 << 16):
                    if echo:
                        echo(data)
                    *lines, rest = (rest + data).split(b"\n")
                    for line in lines:
                        add(line.decode(errors="replace").replace("\r", ""))
            if rest:
                add(rest.decode(errors="replace").replace("\r", ""))

        self._readers.append(threading.Thread(target=read, daemon=True))
        self._readers[-1].start()

    def _add_console(self, line: str) -> None:
        self.console.append(line)
        self._add(line)
        if fatal := _FATAL.search(line):
            self.fatal = self.fatal or fatal[0]

    def _add_log(self, line: str) -> None:
        self._add(line)
        if _MARK.match(line):
            self.marks.release()

    def _add(self, line: str) -> None:
        with self._lock:
            self.lines.append(line)
            if self._copy:
                print(line, file=self._copy, flush=True)
