"""What the present policy and image say about the service being learned."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from handset.build.product import Product
from handset.learn.proposal import UNUSED
from handset.learn.trace import Use
from handset.policy.file_contexts import Scope, is_below
from handset.policy.query import Policy, type_of
from handset.policy.sp.layout import Labelling, Layout
from handset.policy.sp.model import Domain
from handset.text import read_text

# Directories that are for many programs, whether or not another uses them yet.
_COMMON = {
    "/": "init.d root sbin",
    "/dev": "block input mtd shm socket",
    "/run": "lock",
    "/system": "app bin etc lib libexec local share",
    "/data": "app cache data etc home lib local log misc run tmp var",
    "/data/var": "cache lib lock log run spool tmp",
}
_CHECKS = {
    "g": "getattr",
    "r": "read",
    "w": "watch",
    "o": "write",
    "a": "append",
    "c": "create",
    "e": "unlink",
    "t": "setattr",
    "x": "execute execute_no_trans",
    "m": "execute",
}
_DIRECTORY_CHECKS = {**_CHECKS, "e": "rmdir", "x": "search", "g": "getattr search"}
_WRITING = frozenset(["write", "append", "create"])


class Knowledge:
    def __init__(self, product: Product, domain: Domain) -> None:
        self.policy = Policy(product.policy.unmerged)
        self.labels = product.policy.labels
        self.layout = Layout(product.script, product.tree)
        self.domain = domain
        self.name = domain.name
        self.rules = [replace(r, path=self.layout.follow(r.path)[0]) for r in domain.paths]
        self.provisional = [
            rule
            for rule in self.rules
            if not rule.letters
            and UNUSED in read_text(rule.location.path).split("\n")[rule.location.line - 1]
        ]
        self._others = sorted(self.policy.expand("daemon") - {self.name})

    def label_of(self, use: Use) -> str:
        """Without path labels, the guest has seen only the merged type."""
        if self.layout.mount_of(use.path).labelling is Labelling.PATH:
            return self.labels.type_of(use.path, use.kind or "file") or use.label
        return use.label

    def lacks(self, target: str, cls: str, permissions: str) -> bool:
        """Whether any of these would be denied, and logged."""
        if not self.policy.has_type(target):
            return True
        decision = self.policy.decide(self.name, target, cls, permissions)
        return decision.denied != decision.silenced

    def can_reach(self, path: str) -> bool:
        return not any(self.lacks(label, "dir", "search") for label in self._labels_above(path))

    def permits(self, use: Use) -> bool:
        checks = _DIRECTORY_CHECKS if use.kind == "dir" else _CHECKS
        needed = " ".join(checks.get(act, "") for act in use.acts)
        if use.kind in ("file", "chr_file", "blk_file") and set(use.acts) & set("roa"):
            needed += " open"
        if self.lacks(self.label_of(use), use.kind, needed) or not self.can_reach(use.path):
            return False
        parent = next(self._labels_above(use.path), None)
        names = " ".join(
            n for act, n in (("c", "add_name"), ("e", "remove_name")) if act in use.acts
        )
        return not (parent and names and self.lacks(parent, "dir", names))

    def _labels_above(self, path: str) -> Iterator[str]:
        while path != "/":
            path = posixpath.dirname(path)
            mount = self.layout.mount_of(path)
            if mount.per_file:
                label = self.labels.type_of(path, "dir")
            else:
                inside = path.removeprefix(mount.point) or "/"
                label = mount.context or self.policy.genfs(mount.fs_type, inside)
            if label:
                yield type_of(label)

    def is_shared(self, directory: str, deep: bool = False) -> bool:
        """Whether a pattern for its files, or with `deep` for its tree, could cover another's."""
        parent, name = posixpath.split(directory)
        if directory in self.layout.mounts or name in _COMMON.get(parent, "").split():
            return True
        if is_below(directory, "/dev") and not is_below(posixpath.dirname(directory), "/dev/shm"):
            return True
        usual = self.labels.type_of(f"{directory}/\0")
        if usual is None or self._others_may(usual, _WRITING):
            return True
        for rule in self.labels.rules:
            inside = posixpath.dirname(rule.path) == directory and rule.scope is Scope.EXACT
            inside = (inside and rule.kind != "dir") or (deep and is_below(rule.path, directory))
            if inside and rule.type != usual and not self._is_ours(rule.type):
                return True
        return False

    def _others_may(self, label: str, permissions: frozenset[str]) -> bool:
        return any(self.policy.allowed(d, label, "file") & permissions for d in self._others)

    def _is_ours(self, label: str | None) -> bool:
        """Whether a label exists only for this domain's sake, or for passing through."""
        if label is None or self._others_may(label, _WRITING):
            return False
        return label.endswith("_dir_t") or any(
            rule.source == self.name and rule.target == label
            for rule in self.policy.rules(self.name, label)
        )

    def shipped_files(self, directory: str, deep: bool = False) -> list[str]:
        return [
            path
            for path, kind in self.layout.kinds.items()
            if kind == "file"
            and (is_below(path, directory) if deep else posixpath.dirname(path) == directory)
        ]

    def is_shipped(self, path: str) -> bool:
        """Whether the image or the boot script provides it."""
        return path in self.layout.kinds

    def keeps_labels(self, path: str) -> bool:
        return self.layout.mount_of(path).labelling is Labelling.INODE

    def is_like(self, label: str, types: set[str]) -> bool:
        """Whether the label is one of these types, or was carved out of one."""
        families = (self.policy.expand(f"{name.removesuffix('_t')}_family") for name in types)
        return label in types or any(label in family for family in families)
