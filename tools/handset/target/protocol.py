"""What the verbs and the tests may ask of a running device, however it is reached."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from handset.host.errors import HandsetError
from handset.selinux import avc

Sink = Callable[[bytes], object]


@dataclass(frozen=True)
class Result:
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace")


class Target(ABC):
    """Commands and file transfers run as the console's user, in the console's domain."""

    @abstractmethod
    def stream(self, argv: Sequence[str], stdin: int, stdout: Sink, stderr: Sink) -> int:
        """Runs a command on a descriptor's input and returns its exit code."""

    @abstractmethod
    def log(self) -> str:
        """Console, kernel log and system log, with every record made before this call."""

    @abstractmethod
    def reboot(self) -> None:
        """Returns once the device has booted again."""

    @abstractmethod
    def failure(self, message: str, hint: str = "") -> HandsetError:
        """Gives the device up, and adds to the message what it last said."""

    def run(self, *argv: str, stdin: bytes = b"") -> Result:
        stdout, stderr = bytearray(), bytearray()
        with tempfile.TemporaryFile() as file:
            file.write(stdin)
            file.seek(0)
            status = self.stream(argv, file.fileno(), stdout.extend, stderr.extend)
        return Result(status, bytes(stdout), bytes(stderr))

    def sh(self, script: str, stdin: bytes = b"") -> Result:
        return self.run("sh", "-c", script, stdin=stdin)

    def push(self, source: Path, path: str) -> None:
        """Copies a file of the host, with its permission bits."""
        mode = f"{source.stat().st_mode & 0o777:o}"
        script = 'cat >"$1" && chmod -- "$2" "$1"'
        copied = self.run("sh", "-c", script, "push", path, mode, stdin=source.read_bytes())
        _require(copied, f"cannot write {path}")

    def pull(self, path: str) -> bytes:
        copied = self.run("sh", "-c", 'cat <"$1"', "pull", path)
        _require(copied, f"cannot read {path}")
        return copied.stdout

    def denials(self) -> list[avc.Denial]:
        return avc.denials(self.log())


def _require(result: Result, message: str) -> None:
    if result.status:
        cause = result.stderr.decode(errors="replace").strip()
        raise HandsetError(f"{message} on the device: {cause}")
