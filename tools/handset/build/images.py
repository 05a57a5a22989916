"""Packs the guest's files into images: the same bytes for the same inputs, and without root."""

import gzip
import io
import os
import re
import shutil
import stat
import tarfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from handset.host import processes, store
from handset.host.errors import HandsetError
from handset.model.board import MIB, Card, Flash
from handset.model.namespace import IMAGES
from handset.model.tree import Entry, Tree

# The oldest time that FAT can store.
FAT_EPOCH = 315532800
_FILE_TYPES = {"file": stat.S_IFREG, "dir": stat.S_IFDIR, "symlink": stat.S_IFLNK}
_TAR_TYPES = {"file": tarfile.REGTYPE, "dir": tarfile.DIRTYPE, "symlink": tarfile.SYMTYPE}

# Paths relative to a file system's root, which is "." and comes first.
Files = list[tuple[str, Entry]]


def ramdisk(tree: Tree) -> Path:
    return _image("ramdisk", _files(tree, "/"), _write_cpio)


def system(tree: Tree) -> Path:
    return _image("system", _files(tree, "/system"), _write_squashfs)


def flash(tree: Tree, chip: Flash) -> Path:
    """The whole flash chip: the first /data, then the other partitions, blank."""
    return _image("userdata", _files(tree, "/data"), partial(_write_flash, chip), repr(chip))


def card(tree: Tree, slot: Card) -> Path:
    return _image("sdcard", _files(tree, "/sdcard"), partial(_write_vfat, slot.size), slot.size)


def _files(tree: Tree, mount_point: str) -> Files:
    others = tuple(f"{other}/" for other in IMAGES if other != mount_point)
    inside = [item for item in tree.below(mount_point) if not item[0].startswith(others)]
    start = len(mount_point.rstrip("/")) + 1
    root = tree.entries.get(mount_point, Entry("dir", 0o755))
    return [(".", root), *((path[start:], entry) for path, entry in inside)]


def digest(tree: Tree, mount_point: str) -> str:
    """Of the files of one image, however that is packed."""
    return store.digest(_listing(_files(tree, mount_point)))


def _listing(files: Files) -> list[tuple[object, ...]]:
    return [(path, *vars(entry).values()) for path, entry in files]


def _image(
    name: str, files: Files, write: Callable[[Files, Path], None], shape: str | int = ""
) -> Path:
    inputs = [_listing(files), shape, Path(__file__)]
    file = f"{name}.img"
    return store.cached(name, inputs, lambda out: write(files, out / file)) / file


def _write_cpio(files: Files, image: Path) -> None:
    archive = bytearray()
    for number, (path, entry) in enumerate([*files, ("TRAILER!!!", Entry("file", 0))], 1):
        name = os.fsencode(path) + b"\0"
        data = os.fsencode(entry.target) or entry.read()
        mode = _FILE_TYPES[entry.kind] | entry.mode
        fields = (number, mode, entry.uid, entry.gid, 1, 0, len(data), 0, 0, 0, 0, len(name), 0)
        for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + name, data):
            archive += part + bytes(-len(part) % 4)
    image.write_bytes(gzip.compress(archive, compresslevel=6, mtime=0))


def _write_squashfs(files: Files, image: Path) -> None:
    processes.require("squashfs-tools")
    (_, root), *inside = files
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path, entry in inside:
            data, member = entry.read(), tarfile.TarInfo(path)
            member.type, member.linkname = _TAR_TYPES[entry.kind], entry.target
            member.mode, member.uid, member.gid = entry.mode, entry.uid, entry.gid
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    options = f"-tar -quiet -no-xattrs -comp lz4 -b 32K -mkfs-time 0 -all-time 0 \
        -root-mode {root.mode:o} -root-uid {root.uid} -root-gid {root.gid}"
    processes.run(["mksquashfs", "-", image, *options.split()], stdin=stream.getvalue())


def _write_flash(chip: Flash, files: Files, image: Path) -> None:
    processes.require("mtd-utils")
    root, table = _stage(files, image.with_name("root")), image.with_name("owners")
    lines = [_device_table_line(path, entry) for path, entry in files[1:]]
    table.write_text("".join(["# mkfs.jffs2 refuses an empty table.\n", *lines]))
    # Padding marks the free blocks as clean, which spares the first boot from erasing them.
    options = f"--little-endian --faketime --squash-uids --eraseblock={chip.erase_block} \
        --pad={chip.data_size}"
    processes.run(["mkfs.jffs2", *options.split(), "-r", root, "-D", table, "-o", image])
    shutil.rmtree(root)
    if image.stat().st_size > chip.data_size:
        raise HandsetError(f"data/ does not fit into the {chip.data_size // MIB} MB of /data")
    with image.open("ab") as file:
        file.write(b"\xff" * (chip.size - chip.data_size))


def _device_table_line(path: str, entry: Entry) -> str:
    if entry.kind == "symlink" or (
        not entry.uid and not entry.gid and entry.mode in (0o644, 0o755)
    ):
        return ""
    if re.search(r"\s", path):
        raise HandsetError(
            f"/data/{path} cannot get an owner or mode: its name has a blank",
            "rename it, or use chown and chmod in init.rc",
        )
    return f"/{path} {entry.kind[0]} {entry.mode:o} {entry.uid} {entry.gid} - - - - -\n"


def _write_vfat(size: int, files: Files, image: Path) -> None:
    processes.require("dosfstools", "mtools")
    processes.run(["mkfs.vfat", "--invariant", "-F", "32", "-C", image, str(size >> 10)])
    root = _stage(files, image.with_name("root"))
    if contents := sorted(root.iterdir()):
        env = {"SOURCE_DATE_EPOCH": str(FAT_EPOCH), "LC_ALL": "C.UTF-8"}
        processes.run(["mcopy", "-s", "-i", image, *contents, "::"], env=env)
    shutil.rmtree(root)
    processes.run(["fallocate", "--dig-holes", image], accept=(0, 1))


def _stage(files: Files, root: Path) -> Path:
    """Writes the files out, for the tools that read only a folder."""
    for path, entry in files:
        place = root / path
        if entry.kind == "symlink":
            place.symlink_to(entry.target)
            continue
        if entry.kind == "dir":
            place.mkdir()
        else:
            place.write_bytes(entry.read())
        place.chmod(0o644 if entry.kind == "file" and not entry.mode & 0o100 else 0o755)
    return root
