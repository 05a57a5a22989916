"""The log that `why` is to explain, and how far it can be believed."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from handset.host.errors import Diagnostic, Location, source_error
from handset.model.device import VARIANTS
from handset.selinux import avc

MAX_BYTES = 256 << 20
MAX_NAMED = 5
# What `boot` and `run` write first, and last if they know the log to have holes.
HEADER = re.compile(rf"handset: (kernel=\w+ variant=(?:{'|'.join(VARIANTS)})\b.*)")
INCOMPLETE = "handset: the log is incomplete: "

_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


@dataclass(frozen=True)
class Log:
    path: Path
    text: str

    @classmethod
    def read(cls, path: Path, file: BinaryIO) -> "Log":
        raw = file.read(MAX_BYTES + 1)
        if len(raw) > MAX_BYTES:
            message = f"larger than the limit of {MAX_BYTES >> 20} MiB"
            raise source_error(Location(path), message, "grep -a avc: LOG | handset why -")
        return cls(path, raw.decode("utf-8-sig", "surrogateescape"))

    @property
    def boot(self) -> dict[str, str]:
        """What the tool wrote down about a boot of its own: kernel, variant, board and time."""
        header = HEADER.match(self.text)
        return dict(re.findall(r"(\w+)=(\S+)", header[1])) if header else {}

    def doubts(self) -> list[Diagnostic]:
        """Each reason why something may have been denied that cannot be read here."""
        found = []

        def doubt(line: int, message: str, hint: str = "") -> None:
            found.append(Diagnostic(Location(self.path, line), "warning", message, hint))

        if odd := _NOT_TEXT.search(self.text):
            line = self.text.count("\n", 0, odd.start()) + 1
            doubt(line, "this is not UTF-8 log text", "give the log as plain text, saved as UTF-8")
        damaged = avc.read(self.text).damaged
        for record in damaged[:MAX_NAMED]:
            doubt(record.number, "this record is cut off or damaged", "copy it whole, to tclass=")
        if len(damaged) > MAX_NAMED:
            doubt(0, f"{len(damaged) - MAX_NAMED} more records are cut off or damaged")
        losses = avc.reported_losses(self.text)
        if self.boot:
            losses = re.findall(f"(?m)^{INCOMPLETE}(.*)", self.text) or avc.losses(self.text)
        if losses:
            doubt(0, f"the log lacks records: {losses[0]}")
        return found
