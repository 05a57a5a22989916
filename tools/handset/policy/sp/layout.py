"""The guest's name space as the compiler needs it: links, kinds of files, and mounts."""

import enum
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass

from handset.build.rc import Script
from handset.build.tree import MAX_LINKS, Tree
from handset.policy import mounts
from handset.policy.entrypoints import Start
from handset.policy.file_contexts import is_below
from handset.policy.query import type_of
from handset.policy.sp.vocabulary import KINDS

_KINDS = {"file": "file", "dir": "dir", "symlink": "lnk_file"}
_KEEP_LABELS = ("rootfs", "tmpfs", "ramfs", "devtmpfs", "ext2", "ext4", "f2fs")
_IMAGES = ("squashfs", "erofs", "cramfs")
_BY_PREFIX = ("proc", "sysfs", "debugfs", "tracefs")
# What the boot script does not show: init mounts these before it reads that, and mountd the card.
_GIVEN = {
    "/": "rootfs",
    "/dev": "tmpfs",
    "/dev/pts": "devpts",
    "/proc": "proc",
    "/sys": "sysfs",
    "/sdcard": "vfat",
}


class Labelling(enum.Enum):
    PATH = enum.auto()  # the label follows from the path
    INODE = enum.auto()  # given when the file is made, by its directory and its maker
    PREFIX = enum.auto()  # the longest genfscon prefix
    SINGLE = enum.auto()  # one for the whole file system


@dataclass(frozen=True)
class Mount:
    point: str
    fs_type: str
    labelling: Labelling
    context: str | None = None  # of the mount option context=

    @classmethod
    def of(
        cls, point: str, fs_type: str, context: str | None = None, by_path: bool = False
    ) -> "Mount":
        if context:
            return cls(point, fs_type, Labelling.SINGLE, context)
        if by_path:
            return cls(point, fs_type, Labelling.PATH)
        if fs_type in _KEEP_LABELS:
            return cls(point, fs_type, Labelling.INODE)
        return cls(point, fs_type, Labelling.PREFIX if fs_type in _BY_PREFIX else Labelling.SINGLE)

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of file that it can hold. An image has no sockets, fifos or devices."""
        return ("dir", "file", "lnk_file") if self.fs_type in _IMAGES else KINDS

    @property
    def per_file(self) -> bool:
        """Whether file_contexts says what its files' labels are."""
        return self.labelling in (Labelling.PATH, Labelling.INODE)


class Layout:
    def __init__(self, script: Script, tree: Tree, starts: Iterable[Start] = ()) -> None:
        self.kinds = {path: _KINDS[entry.kind] for path, entry in tree.entries.items()}
        self.links = {path: entry.target for path, entry in tree.entries.items() if entry.target}
        self.interpreters = {s.program: s.interpreter for s in starts if s.interpreter}
        self.mounts = {point: Mount.of(point, name) for point, name in _GIVEN.items()}
        for mount in mounts.Mounts(script, tree).all:
            context, by_path = mount.option("context"), mount.name is not None
            self.mounts[mount.point] = Mount.of(mount.point, mount.fs_type, context, by_path)
        self.relabelled: set[str] = set()  # the types that chcon sets
        for command in script.commands("mkdir", "symlink", "chcon"):
            match command.words:
                case words if any("$" in word for word in words):
                    continue
                case "mkdir", path, *_:
                    self.kinds.setdefault(self.follow(path)[0], "dir")
                case "symlink", target, path:
                    link = self.follow(path, last=False)[0]
                    self.links[link], self.kinds[link] = target, "lnk_file"
                case "chcon", _, context:
                    self.relabelled.add(type_of(context))
        for option in (option for service in script.services for option in service.options):
            if option.keyword == "socket" and option.args:
                self.kinds[f"/dev/socket/{option.args[0]}"] = "sock_file"
        self.kinds.update(dict.fromkeys(self.mounts, "dir"))

    def fingerprint(self) -> str:
        """Changes whenever the compiler could come to another result."""
        return repr([self.kinds, self.links, self.mounts, sorted(self.relabelled)])

    def follow(self, path: str, last: bool = True) -> tuple[str, list[str]]:
        """Where `path` leads, and the links on the way."""
        done, passed = "/", list[str]()
        pending = [name for name in reversed(path.split("/")) if name]
        while pending:
            here = posixpath.normpath(posixpath.join(done, pending.pop()))
            if here in self.links and (pending or last) and len(passed) < MAX_LINKS:
                passed.append(here)
                pending += [name for name in reversed(self.links[here].split("/")) if name]
                here = "/" if self.links[here].startswith("/") else done
            done = here
        return done, passed

    def mount_of(self, path: str) -> Mount:
        return self.mounts[max((point for point in self.mounts if is_below(path, point)), key=len)]
