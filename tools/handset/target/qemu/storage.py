"""The flash and the card that a boot writes to: the device's kept ones, or throw-away copies."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from handset.build import images
from handset.host import paths
from handset.host.errors import HandsetError
from handset.model import board
from handset.model.device import Device
from handset.pipeline import Build
from handset.target.qemu.options import BootOptions

FLASH, CARD, ORIGIN = "userdata.img", "sdcard.img", "first-data"


@dataclass(frozen=True)
class Storage:
    flash: BinaryIO
    card: BinaryIO
    # The kept /data began as another first /data than this build's.
    outdated: bool


def kept_in(device: Device) -> Path:
    """Each board has images of its own, since its flash and its programs differ."""
    state = paths.state_dir(device.folder)
    return state if device.board.name == board.DEFAULT else state / "boards" / device.board.name


@contextmanager
def open_storage(build: Build, options: BootOptions) -> Iterator[Storage]:
    state = kept_in(build.device)
    origin = images.digest(build.blueprint.tree, "/data")
    fresh = options.wipe_data or not (state / FLASH).exists()
    outdated = not fresh and _is_outdated(state, origin, build)
    with ExitStack() as stack:
        if options.keep_data:
            stack.enter_context(_only_writer(state))
            if fresh or (outdated and not (state / ORIGIN).exists()):
                (state / ORIGIN).write_text(origin if fresh else "unknown")
        files = []
        for name, first in ((FLASH, build.flash), (CARD, build.card)):
            kept = state / name
            source = first if options.wipe_data or not kept.exists() else kept
            if source.stat().st_size != first.stat().st_size:
                raise HandsetError(f"{kept} has the wrong size", "move it away, or --wipe-data")
            opened = _kept(kept, source) if options.keep_data else _throw_away(source)
            files.append(stack.enter_context(opened))
        yield Storage(files[0], files[1], outdated)


def _is_outdated(state: Path, origin: str, build: Build) -> bool:
    if (state / ORIGIN).exists():
        return (state / ORIGIN).read_text() != origin
    # The first release kept no record, so only the times can tell.
    written = (state / FLASH).stat().st_mtime
    own = (build.device.folder / "data").rglob("*")
    return any(path.lstat().st_mtime > written for path in own)


def copy_sparse(source: Path, target: BinaryIO) -> None:
    with source.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        target.truncate(size)
        end = 0
        while end < size:
            try:
                start = os.lseek(file.fileno(), end, os.SEEK_DATA)
            except OSError:  # only a hole is left
                return
            end = os.lseek(file.fileno(), start, os.SEEK_HOLE)
            os.lseek(target.fileno(), start, os.SEEK_SET)
            while start < end:
                start += os.sendfile(target.fileno(), file.fileno(), start, end - start)


@contextmanager
def _only_writer(state: Path) -> Iterator[None]:
    make_state_dir(state)
    with (state / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HandsetError(
                "another boot of this device is writing its kept /data",
                "power that one off, or use `handset run`, which works on a copy",
            ) from None
        yield


def make_state_dir(state: Path) -> None:
    if not state.is_dir():
        state.mkdir(parents=True, exist_ok=True)
        (state / ".gitignore").write_text("*\n")


def _kept(kept: Path, source: Path) -> BinaryIO:
    if source != kept:
        scratch = kept.with_suffix(".part")
        with scratch.open("wb") as file:
            copy_sparse(source, file)
        scratch.replace(kept)
    return kept.open("r+b")


def _throw_away(source: Path) -> BinaryIO:
    # Nameless, so that nothing is left behind however the run ends.
    file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
    copy_sparse(source, file)
    return file
