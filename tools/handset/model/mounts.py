"""A mounted file system, and the way in which its files get their labels."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from handset.host.errors import Location
from handset.model.labels import KIND_FLAGS
from handset.model.script import Statement
from handset.model.tree import Tree

_KEEP_LABELS = ("rootfs", "tmpfs", "ramfs", "devtmpfs", "ext2", "ext4", "f2fs")
_BY_PREFIX = (
    *("proc", "sysfs", "debugfs", "tracefs", "binder", "bpf", "pstore", "securityfs"),
    *("cgroup", "cgroup2"),
)
_IMAGES = ("squashfs", "erofs", "cramfs")
_READ_ONLY = (*_IMAGES, "romfs", "iso9660")
_PROPAGATION = {"private", "shared", "slave", "unbindable"}


class Labelling(enum.Enum):
    PATH = enum.auto()  # the label follows from the path, on a kernel with path labels
    INODE = enum.auto()  # given when the file is made, by its directory and its maker
    PREFIX = enum.auto()  # the longest genfscon prefix
    SINGLE = enum.auto()  # one for the whole file system


@dataclass(frozen=True)
class Mount:
    point: str
    fs_type: str
    options: tuple[str, ...]
    location: Location

    def option(self, key: str) -> str | None:
        values = [o.partition("=")[2] for o in self.options if o.startswith(f"{key}=")]
        return values[-1].strip('"') if values else None

    @property
    def rule_set(self) -> str | None:
        """Its name, if the mount asks for path labels."""
        return self.option("pathlabels")

    @property
    def context(self) -> str | None:
        return self.option("context")

    @property
    def labelling(self) -> Labelling:
        if self.context:
            return Labelling.SINGLE
        if self.rule_set is not None:
            return Labelling.PATH
        if self.fs_type in _KEEP_LABELS:
            return Labelling.INODE
        return Labelling.PREFIX if self.fs_type in _BY_PREFIX else Labelling.SINGLE

    @property
    def per_file(self) -> bool:
        """Whether file_contexts says what its files' labels are meant to be."""
        return self.labelling in (Labelling.PATH, Labelling.INODE)

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of file that it can hold. An image has no sockets, fifos or devices."""
        return ("dir", "file", "lnk_file") if self.fs_type in _IMAGES else tuple(KIND_FLAGS)

    @property
    def is_read_only(self) -> bool:
        return "ro" in self.options or self.fs_type in _READ_ONLY

    @property
    def is_bind(self) -> bool:
        return "bind" in self.options or "rbind" in self.options


def made_by(command: Statement, tree: Tree) -> Iterator[Mount]:
    """The mounts of a `mount` or `mount_all`."""
    if command.keyword == "mount_all":
        for path in command.args:
            yield from _read_fstab(tree, path)
    elif len(command.args) >= 3:
        fs_type, _, point, *rest = command.args
        options = tuple(",".join(rest).split(","))
        if _PROPAGATION.isdisjoint(options):
            yield Mount(tree.resolve(point), fs_type, options, command.location)


def _read_fstab(tree: Tree, path: str) -> Iterator[Mount]:
    entry = tree.find(path)
    if entry is None or entry.kind != "file":
        return
    for number, line in enumerate(entry.read().decode("utf-8-sig", "replace").split("\n"), 1):
        words = line.split()
        if len(words) >= 4 and not words[0].startswith("#") and words[1].startswith("/"):
            location = Location(entry.source or Path(path), number)
            mount = Mount(tree.resolve(words[1]), words[2], tuple(words[3].split(",")), location)
            if mount.fs_type != "swap" and mount.point != "/" and "noauto" not in mount.options:
                yield mount
