"""Cuts the name space into cells: sets of paths that every rule and label treats alike.

Each path that a rule or a label names is a node. A node has three slots (the path itself, what is
directly in it, what lies deeper), and a slot has a cell for each kind of file. A cell knows its
base label and what each domain may do there.
"""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from handset.host.errors import Location
from handset.model.labels import Labels, Rule, Scope, is_below
from handset.model.mounts import Mount
from handset.model.namespace import Namespace
from handset.policy.sp.model import PathRule, Reach
from handset.policy.sp.vocabulary import ADD, DEVICE_KINDS, FILE_KINDS, KINDS, PASS, REMOVE

Contexts = Mapping[str, str | None]  # by kind


@dataclass(frozen=True)
class Claim:
    """A domain's rule, with the kinds of file that it is about."""

    rule: PathRule
    kinds: tuple[str, ...]


@dataclass(slots=True)
class Cell:
    kind: str
    context: str | None
    claims: Mapping[str, Claim]  # the nearest rule of each domain
    marks: dict[str, dict[str, Location]]  # implied rights of each domain, and what implies them
    type: str = ""  # once assigned

    def causes(self) -> Iterator[Location]:
        yield from (claim.rule.location for claim in self.claims.values())
        yield from (at for marks in self.marks.values() for at in marks.values())


Slot = dict[str, Cell]


@dataclass
class Node:
    path: str
    mount: Mount
    children: dict[str, "Node"] = field(default_factory=dict)
    claims: dict[Reach, dict[str, Claim]] = field(default_factory=lambda: defaultdict(dict))
    marks: dict[str, dict[str, dict[str, Location]]] = field(default_factory=dict)  # by kind
    entries: dict[tuple[str, str], Location] = field(default_factory=dict)  # parent, new domain
    labels: list[Rule] = field(default_factory=list)
    slots: dict[Scope, Slot] = field(default_factory=dict)
    given: tuple[Contexts, Contexts] = ({}, {})  # the base labels of its children, and deeper
    suffixes: dict[Rule, Slot] = field(default_factory=dict)

    def mark(self, kind: str, domain: str, right: str, at: Location) -> None:
        self.marks.setdefault(kind, {}).setdefault(domain, {}).setdefault(right, at)

    def cells(self) -> Iterator[Cell]:
        for slot in (*self.slots.values(), *self.suffixes.values()):
            yield from slot.values()


class Regions:
    def __init__(self, namespace: Namespace, labels: Labels, device_roots: Mapping[str, list[str]]):
        self.root = Node("/", namespace.mounts["/"])
        self.labels = labels
        self._namespace = namespace
        self._device_roots = device_roots
        for point in namespace.mounts:
            self.node(point)
        for root in (root for roots in device_roots.values() for root in roots):
            self.node(root)
        for rule in labels.rules:
            self.node(posixpath.dirname(rule.path) if rule.suffix else rule.path).labels.append(
                rule
            )

    def node(self, path: str) -> Node:
        node = self.root
        for name in filter(None, path.split("/")):
            if name not in node.children:
                below = posixpath.join(node.path, name)
                node.children[name] = Node(below, self._namespace.mounts.get(below, node.mount))
            node = node.children[name]
        return node

    def walk(self, node: Node | None = None) -> Iterator[Node]:
        """Parents first, by name, leaving out file systems that have no labels of ours."""
        pending = [node or self.root]
        while pending:
            node = pending.pop()
            if node.mount.per_file:
                yield node
            pending += [child for _, child in sorted(node.children.items(), reverse=True)]

    def add(self, domain: str, rule: PathRule, kinds: tuple[str, ...]) -> None:
        """Allows on one pattern add up; a deny ends them."""
        claims = self.node(rule.path).claims[rule.reach]
        if rule.letters and domain in claims and (earlier := claims[domain].rule).letters:
            rule = PathRule(rule.path, rule.reach, rule.letters | earlier.letters, earlier.location)
        claims[domain] = Claim(rule, kinds)

    def divide(self) -> None:
        """Fills in every node's cells, once all rules are added."""
        none: Contexts = dict.fromkeys(KINDS)
        order = []
        pending: list[tuple[Node, Node | None]] = [(self.root, None)]
        while pending:
            node, parent = pending.pop()
            above = inherited(node, parent, parent.given, {}) if parent else (none, none)
            self._fill(node, parent, *above)
            order.append((node, parent))
            pending += [(child, node) for child in node.children.values()]
        for node, parent in reversed(order):
            _imply(node, parent)

    def _fill(self, node: Node, parent: Node | None, own: Contexts, tree: Contexts) -> None:
        claims = node.claims
        above = parent.slots[Scope.TREE]["dir"].claims if parent else {}
        beside = parent.slots[Scope.CHILDREN]["file"].claims if parent else {}
        deep = _nearest(above, claims[Reach.TREE])
        inside = _nearest(deep, claims[Reach.CHILDREN])
        directory = _nearest(inside, claims[Reach.DIRECTORY])
        itself = _nearest(beside, claims[Reach.TREE])

        def slot(contexts: Contexts, files: Mapping[str, Claim], dirs: Mapping[str, Claim]) -> Slot:
            claims = dict.fromkeys(node.mount.kinds, files) | {"dir": dirs}
            return {kind: Cell(kind, contexts[kind], claims.get(kind, {}), {}) for kind in KINDS}

        tree = overlaid(tree, node.labels, Scope.TREE)
        own = overlaid(overlaid(own, node.labels, Scope.TREE), node.labels, Scope.EXACT)
        node.given = (overlaid(tree, node.labels, Scope.CHILDREN), tree)
        node.slots = {
            Scope.EXACT: slot(own, itself, directory),
            Scope.CHILDREN: slot(node.given[0], inside, deep),
            Scope.TREE: slot(tree, deep, deep),
        }
        for rule in node.labels:
            if rule.suffix:
                cells = slot(dict.fromkeys(KINDS, rule.context), inside, deep)
                node.suffixes[rule] = {rule.kind: cells[rule.kind]} if rule.kind else cells
        for kind, cell in node.slots[Scope.EXACT].items():
            named = {d: claim for d, claim in claims[Reach.FILE].items() if kind in claim.kinds}
            cell.claims = _nearest(cell.claims, named)
            cell.marks = node.marks.setdefault(kind, {})
        for slot_cells in (*node.slots.values(), *node.suffixes.values()):
            for kind in DEVICE_KINDS:
                if kind in slot_cells:
                    slot_cells[kind].claims = self._for_devices(slot_cells[kind].claims, node.path)

    def _for_devices(self, claims: Mapping[str, Claim], path: str) -> Mapping[str, Claim]:
        return {
            d: claim
            for d, claim in claims.items()
            if not claim.rule.letters or self.covers_devices(d, path)
        }

    def covers_devices(self, domain: str, path: str) -> bool:
        return any(is_below(path, root) for root in self._device_roots.get(domain, ()))


def _nearest(far: Mapping[str, Claim], near: Mapping[str, Claim]) -> Mapping[str, Claim]:
    return {**far, **near} if near else far


def overlaid(contexts: Contexts, rules: list[Rule], scope: Scope) -> Contexts:
    """`contexts` with a node's rules of one scope laid over them."""
    for rule in sorted(rules, key=lambda rule: rule.kind is not None):
        if rule.scope is scope:
            contexts = {
                **contexts,
                **dict.fromkeys([rule.kind] if rule.kind else KINDS, rule.context),
            }
    return contexts


def inherited(
    node: Node,
    parent: Node,
    given: tuple[Contexts, Contexts],
    relabelled: Mapping[tuple[Rule, str], str | None],
) -> tuple[Contexts, Contexts]:
    """The labels that a node, and what is below it, have without rules of its own.

    `given` is what the parent's rules give its children and what lies deeper, suffix patterns
    aside; `relabelled` has the new contexts of those.
    """
    own, tree = given
    if any(node.path.startswith(rule.path) for rule in parent.suffixes):
        patterns = Labels(parent.suffixes)
        for kind in KINDS:
            if rule := patterns.lookup(node.path, kind):
                own = {**own, kind: relabelled.get((rule, kind), rule.context)}
            if rule := patterns.lookup(f"{node.path}/below", kind):
                tree = {**tree, kind: relabelled.get((rule, kind), rule.context)}
    return own, tree


def _imply(node: Node, parent: Node | None) -> None:
    """What a domain may do in a directory lets it pass, add and remove names there."""

    def spread(cells: Slot, directory: Node) -> None:
        seen = None
        for kind, cell in cells.items():
            if cell.claims is seen:
                continue
            seen = cell.claims
            for domain, claim in cell.claims.items():
                letters, at = claim.rule.letters, claim.rule.location
                if letters:
                    directory.mark("dir", domain, PASS, at)
                for letter, right in (("c", ADD), ("e", REMOVE)):
                    if letter in letters and kind in ("dir", *FILE_KINDS):
                        directory.mark("dir", domain, right, at)

    if node.mount.per_file:
        spread(node.slots[Scope.CHILDREN], node)
    if parent is None:
        return
    if node.mount is parent.mount:
        spread(node.slots[Scope.EXACT], parent)
    elif node.mount.per_file:
        for domain, claim in node.slots[Scope.EXACT]["dir"].claims.items():
            if claim.rule.letters:
                parent.mark("dir", domain, PASS, claim.rule.location)
    for marks in node.marks.values():
        for domain, rights in marks.items():
            parent.mark("dir", domain, PASS, min(rights.values()))
