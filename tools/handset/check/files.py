"""The guest's files, mounts and labels at one moment of the boot."""

import posixpath
import re
from dataclasses import replace
from pathlib import Path

from handset.build.product import Product
from handset.build.tree import Entry
from handset.errors import Location
from handset.policy.file_contexts import is_below
from handset.policy.mounts import Mount
from handset.policy.query import Policy

# The image's folders that appear only when something is mounted on them.
IMAGES = ("/system", "/data", "/sdcard")
READ_ONLY_TYPES = ("squashfs", "erofs", "cramfs", "romfs", "iso9660")
CLASS_OF = {"file": "file", "dir": "dir", "symlink": "lnk_file"}
_IN_MEMORY = ("rootfs", "tmpfs")
# The kernel labels these by genfscon path by path, and lets those of the second set be relabelled.
_BY_GENFS_PATH = ("proc", "sysfs", "selinuxfs", "debugfs", "tracefs", "pstore")
_RELABELLED_GENFS = ("rootfs", "sysfs", "debugfs", "tracefs", "pstore", "cgroup", "cgroup2")
_PROCESS_FOLDER = re.compile(r"/(\d+|self|thread-self)(/|$)")

_BY_INIT = Location(Path("init"))
_FIRST_MOUNTS = (
    Mount("/", "rootfs", (), _BY_INIT),
    Mount("/dev", "tmpfs", ("nosuid",), _BY_INIT),
    Mount("/dev/pts", "devpts", ("nosuid", "noexec"), _BY_INIT),
    Mount("/proc", "proc", ("nosuid", "noexec"), _BY_INIT),
    Mount("/sys", "sysfs", ("nosuid", "noexec"), _BY_INIT),
)


class Files:
    """Paths given to its methods have their links resolved."""

    def __init__(self, product: Product, policy: Policy) -> None:
        self.tree = product.tree.copy()
        self.mounts = {mount.point: mount for mount in _FIRST_MOUNTS}
        self.file_contexts = product.policy.labels
        self.has_path_labels = product.options.kernel == "tuned"
        self._policy = policy
        self._labels: dict[str, str | None] = {}  # set during the boot

    def mount_of(self, path: str) -> Mount:
        return self.mounts[max((p for p in self.mounts if is_below(path, p)), key=len, default="/")]

    def awaited_image(self, path: str) -> str | None:
        """The mount point above `path`, if nothing is mounted there yet."""
        return next(
            (p for p in IMAGES if path.startswith(f"{p}/") and p not in self.mounts),
            None,
        )

    def is_fixed(self, path: str) -> bool:
        """Whether a file that the model lacks is surely not there."""
        mount = self.mount_of(path)
        if mount.point == "/":
            return not is_below(path, "/sdcard")
        return mount.point == "/system" and "bind" not in mount.options

    def is_modelled(self, path: str) -> bool:
        """Whether the model has all files but those that programs make."""
        mount = self.mount_of(path)
        ours = mount.point in ("/", *IMAGES) or mount.fs_type == "tmpfs"
        return ours and mount.point != "/dev" and not {"bind", "rbind"} & {*mount.options}

    def is_read_only(self, path: str) -> bool:
        mount = self.mount_of(path)
        return "ro" in mount.options or mount.fs_type in READ_ONLY_TYPES

    def holds_labels(self, mount: Mount) -> bool:
        if mount.option("context") or mount.name:
            return False
        return mount.fs_type in self._policy.fs_use or mount.fs_type in _RELABELLED_GENFS

    def class_of(self, path: str) -> str:
        if entry := self.tree.entries.get(path):
            return CLASS_OF[entry.kind]
        if path.startswith("/dev/socket/"):
            return "sock_file"
        if path in self.mounts or path in ("/dev/socket", "/dev/block", "/dev/mtd"):
            return "dir"
        if is_below(path, "/dev"):
            return "blk_file" if is_below(path, "/dev/block") else "chr_file"
        return "file"

    def file_system_label(self, mount: Mount) -> str | None:
        """The superblock's context."""
        chosen = mount.option("fscontext") or mount.option("context")
        return self._valid(chosen) if chosen else self.default_label(mount.fs_type)

    def default_label(self, fs_type: str) -> str | None:
        if fs_type in self._policy.fs_use:
            return self._policy.fs_use[fs_type][1]
        return self._policy.genfs(fs_type)

    def label(self, path: str, cls: str | None = None) -> str | None:
        """None if it cannot be known."""
        mount, cls = self.mount_of(path), cls or self.class_of(path)
        if mount.option("context"):
            return self._valid(mount.option("context"))
        if path in self._labels:
            return self._labels[path]
        if mount.name and self.has_path_labels:
            return self.intended_label(path, cls)
        if mount.point in ("/", "/dev"):
            # `loadpolicy` labels these two.
            return self.intended_label(path, cls) or self.default_label(mount.fs_type)
        if mount.fs_type in self._policy.fs_use or "bind" in mount.options:
            return None
        within = path.removeprefix(mount.point) if mount.fs_type in _BY_GENFS_PATH else ""
        if mount.fs_type == "proc" and _PROCESS_FOLDER.match(within):
            return None
        return self._policy.genfs(mount.fs_type, within or "/", cls)

    def intended_label(self, path: str, cls: str) -> str | None:
        rule = self.file_contexts.lookup(path, cls)
        return self._valid(rule.context) if rule else None

    def label_for_new(self, path: str, cls: str) -> str | None:
        """What a file that init makes will have."""
        if self.mount_of(path).fs_type in _IN_MEMORY and self.holds_labels(self.mount_of(path)):
            return self.intended_label(path, cls)
        return self.label(path, cls)

    def set_label(self, path: str, context: str | None) -> None:
        self._labels[path] = context

    def make(self, path: str, entry: Entry) -> None:
        if self.mount_of(path).fs_type in _IN_MEMORY:
            self._labels[path] = self.label_for_new(path, CLASS_OF[entry.kind])
        self.tree.add(path, entry)

    def remove(self, path: str) -> None:
        if path != "/":
            self.tree.entries.pop(path, None)
            self._labels.pop(path, None)

    def mount(self, mount: Mount) -> None:
        if "remount" in mount.options:
            if old := self.mounts.get(mount.point):
                kept = tuple(o for o in old.options if "=" in o or o == "bind")
                self.mounts[old.point] = replace(
                    old, options=kept + mount.options, location=mount.location
                )
            return
        if mount.point not in IMAGES or mount.fs_type == "tmpfs":
            for path, _ in list(self.tree.below(mount.point)):
                self.remove(path)
        self.mounts[mount.point] = mount
        self._labels.pop(mount.point, None)
        if mount.fs_type == "tmpfs":
            root = self._valid(mount.option("rootcontext")) or self.default_label("tmpfs")
            self._labels[mount.point] = root

    def unmount(self, point: str) -> None:
        if point != "/":
            self.mounts.pop(point, None)

    def siblings(self, path: str) -> list[str]:
        parent = posixpath.dirname(path)
        return [p for p in self.tree.entries if posixpath.dirname(p) == parent and p != path]

    def _valid(self, context: str | None) -> str | None:
        return context if context and self._policy.is_valid(context) else None
