"""Where each type is to be found: its paths, ports and property names."""

import functools
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from handset.build.product import Product
from handset.build.rc import Service
from handset.policy.file_contexts import Labels, Scope, is_below
from handset.policy.mounts import Mounts
from handset.policy.query import Policy, type_of
from handset.policy.query_properties import PropertyLabels

FILE_CLASSES = ("file", "dir", "lnk_file", "chr_file", "blk_file", "sock_file", "fifo_file")
DEVICE_CLASSES = ("chr_file", "blk_file")
# Mounted by init itself or by mountd, so not in the boot script.
STANDING_MOUNTS = {"/proc": "proc", "/sys": "sysfs", "/dev/pts": "devpts", "/sdcard": "vfat"}
_ENDINGS = {Scope.EXACT: "", Scope.CHILDREN: "/*", Scope.TREE: "/**"}


@dataclass(frozen=True)
class Place:
    """Paths that one rule labels, less those of more specific rules."""

    path: str
    scope: Scope
    type: str
    kind: str | None = None
    suffix: str = ""

    def __str__(self) -> str:
        if self.scope is Scope.SUFFIX:
            return self.path + self.suffix.replace(".*", "*")
        return self.path.rstrip("/") + _ENDINGS[self.scope] or "/"


@dataclass(frozen=True)
class Span:
    place: Place
    exceptions: tuple[Place, ...]

    def __str__(self) -> str:
        but = ", ".join(map(str, self.exceptions))
        return f"{self.place} (except {but})" if but else str(self.place)


class Atlas:
    """Of the policy that the product's kernel loads, or with `as_written` of the unmerged one."""

    def __init__(self, product: Product, *, as_written: bool = False) -> None:
        compiled = product.policy
        self.product = product
        self.policy = Policy(compiled.unmerged if as_written else compiled.binary)
        self.labels: Labels = compiled.labels
        self.properties = PropertyLabels(compiled.context_files["property_contexts"].read_text())
        self.mounts = Mounts(product.script, product.tree)
        self._merged = {} if as_written or not compiled.merge else compiled.merge.generic

    @functools.cached_property
    def places(self) -> list[Place]:
        by_rule = [
            Place(rule.path, rule.scope, self.policy.primary(rule.type), rule.kind, rule.suffix)
            for rule in self.labels.rules
            if rule.type and self.takes_file_contexts(rule.path)
        ]
        fixed = [place for places in self._fixed.values() for place in places]
        everywhere = [*by_rule, *self._chcons(), *fixed]
        latest = {(p.path, p.scope, p.suffix, p.kind): p for p in everywhere}
        return sorted(latest.values(), key=lambda place: (place.path, str(place)))

    def takes_file_contexts(self, path: str) -> bool:
        return not any(is_below(path, point) for point in self._fixed)

    @functools.cached_property
    def shared_folders(self) -> set[str]:
        """The roots of the file systems."""
        return {"/", "/dev", *(mount.point for mount in self.mounts.all)}

    def is_shared(self, name: str) -> bool:
        """Whether it is the catch-all type of a whole file system."""
        trees = (p for p in self.places if p.scope is Scope.TREE and p.type == name)
        return any(place.path in self.shared_folders for place in trees)

    def spans(self, cls: str, chosen: Callable[[str], bool], within: str = "/") -> list[Span]:
        """The shortest description of all files of a class whose type is `chosen`."""
        inside = (place for place in self.places if is_below(place.path, within))
        ordered = sorted(inside, key=lambda place: place.kind is not None)
        places = {(p.path, p.scope, p.suffix): p for p in ordered if self._can_hold(p, cls)}
        tops: dict[Place, list[Place]] = {}
        holes = []
        for place in places.values():
            parent = _enclosing(place, places)
            within_chosen = parent is not None and chosen(parent.type)
            if chosen(place.type) and not within_chosen:
                tops[place] = []
            elif within_chosen and not chosen(place.type):
                holes.append(place)
        for hole in holes:
            top = _enclosing(hole, places)
            while top and top not in tops:
                top = _enclosing(top, places)
            if top:
                tops[top].append(hole)
        spans = (Span(top, tuple(sorted(found, key=str))) for top, found in tops.items())
        return sorted(spans, key=str)

    def paths_of(self, name: str) -> list[str]:
        """Patterns of the paths that have this type."""
        return [str(place) for place in self.places if place.type == name]

    def ports_of(self, name: str, protocol: str) -> list[str]:
        ports = [p for p in self.policy.ports if (p.type, p.protocol) == (name, protocol)]
        named = [str(p.low) if p.low == p.high else f"{p.low}-{p.high}" for p in ports]
        return named + ["any port without a label"] * (name == self.unlabelled_port)

    @functools.cached_property
    def unlabelled_port(self) -> str:
        return type_of(self.policy.port("tcp", 0) or "")

    def properties_of(self, name: str) -> list[str]:
        rules = self.properties.rules
        found = [rule for rule in rules if self.policy.primary(rule.context) == name]
        return sorted(str(rule) if rule.prefix else "any name without a label" for rule in found)

    def services_of(self, domain: str) -> list[str]:
        return [s.name for s in self.product.script.services if self._domain_of(s) == domain]

    def _domain_of(self, service: Service) -> str | None:
        if service.context:
            return self.policy.primary(service.context.args[0])
        path = self.product.tree.resolve(service.program)
        label = next((p.type for p in self._chcons() if p.path == path), self.labels.type_of(path))
        if label is None or not (self.policy.has_type(label) and self.policy.has_type("init_t")):
            return None
        domain = type_of(self.policy.transition("init_t", label, "process") or "")
        return domain if domain != "init_t" else None

    def _can_hold(self, place: Place, cls: str) -> bool:
        if place.kind not in (None, cls):
            return False
        in_dev = is_below(place.path, "/dev")
        if place.scope is Scope.EXACT and (entry := self.product.tree.entries.get(place.path)):
            return cls == {"file": "file", "dir": "dir", "symlink": "lnk_file"}[entry.kind]
        if cls in DEVICE_CLASSES:
            return in_dev and not place.path.startswith("/dev/socket/")
        is_node = in_dev and place.scope is not Scope.TREE
        return not is_node or (cls == "sock_file" and is_below(place.path, "/dev/socket"))

    def _chcons(self) -> Iterator[Place]:
        for command in self.product.script.commands("chcon"):
            path, context = command.args
            if "$" not in path and self.policy.is_valid(context):
                path = self.product.tree.resolve(path)
                yield Place(path, Scope.EXACT, self.policy.primary(context))

    @functools.cached_property
    def _fixed(self) -> dict[str, list[Place]]:
        return {point: list(places) for point, places in self._fixed_mounts()}

    def _fixed_mounts(self) -> Iterator[tuple[str, Iterator[Place]]]:
        """The mounts whose labels do not come from file_contexts."""
        for point, fs_type in STANDING_MOUNTS.items():
            yield point, self._genfs_places(point, fs_type)
        for mount in self.mounts.all:
            label = mount.option("context") or self._merged.get(mount.point)
            if label:
                yield (
                    mount.point,
                    iter([Place(mount.point, Scope.TREE, self.policy.primary(label))]),
                )
            elif mount.name is None and mount.fs_type not in self.policy.fs_use:
                yield mount.point, self._genfs_places(mount.point, mount.fs_type)

    def _genfs_places(self, point: str, fs_type: str) -> Iterator[Place]:
        if fs_type in self.policy.fs_use:
            yield Place(point, Scope.TREE, type_of(self.policy.fs_use[fs_type][1]))
        for rule in self.policy.genfs_rules:
            if rule.filesystem == fs_type:
                # genfscon does not say whether a path is a folder, but the rules for its type do.
                listed = any(r.target == rule.type for r in self.policy.rules(cls="dir"))
                is_tree = listed or rule.path == "/"
                scope, kind = (Scope.TREE, None) if is_tree else (Scope.EXACT, "file")
                yield Place(point + rule.path.rstrip("/"), scope, rule.type, kind)


def _enclosing(place: Place, places: dict[tuple[str, Scope, str], Place]) -> Place | None:
    """The place that would take over these paths."""
    parent = posixpath.dirname(place.path)
    keys = []
    if place.scope in (Scope.EXACT, Scope.CHILDREN):
        keys.append((place.path, Scope.TREE))
    if place.scope in (Scope.EXACT, Scope.SUFFIX) and place.path != "/":
        keys.append((parent, Scope.CHILDREN))
    ancestor = place.path
    while ancestor != "/":
        ancestor = posixpath.dirname(ancestor)
        keys.append((ancestor, Scope.TREE))
    return next((places[*key, ""] for key in keys if (*key, "") in places), None)
