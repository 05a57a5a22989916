"""Finished runs on disk, so that an interrupted benchmark resumes where it stopped."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO

from handset.bench.model import Run
from handset.host.errors import HandsetError


class Journal:
    """One line of JSON for each run."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.runs: list[Run] = []
        file.seek(0)
        intact = 0
        for line in file:
            if not line.endswith(b"\n"):
                break  # the interruption came in the middle of a write
            try:
                self.runs.append(Run(**json.loads(line)))
            except (ValueError, TypeError):
                raise HandsetError(
                    f"{file.name}:{len(self.runs) + 1}: not the record of a run",
                    hint="remove that line to measure the run again, or the file to start anew",
                ) from None
            intact += len(line)
        file.truncate(intact)

    def add(self, run: Run) -> None:
        self._file.write(json.dumps(asdict(run)).encode() + b"\n")
        self._file.flush()
        self.runs.append(run)


@contextmanager
def resume(path: Path) -> Iterator[Journal]:
    """Opens the journal at `path`, and removes it if the block ends without an exception."""
    with path.open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HandsetError(
                f"the same benchmark is already running in {path.parent}",
                hint="wait for it, or choose another folder with --out",
            ) from None
        yield Journal(file)
        path.unlink()
