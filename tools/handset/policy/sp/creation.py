"""Type transitions for tmpfs and the ramdisk, where a new file takes its directory's label.

They make it take the label that its path has, whichever domain creates it.
"""

import posixpath
from collections.abc import Mapping

from handset.host.errors import Location
from handset.model.labels import Scope
from handset.model.mounts import Labelling
from handset.policy.sp.model import Reach, Temporary
from handset.policy.sp.output import Output
from handset.policy.sp.regions import Cell, Node, Regions
from handset.policy.sp.vocabulary import FILE_KINDS
from handset.selinux.cil import Transition

Temporaries = Mapping[tuple[str, str], Temporary]  # by directory and domain


def add_transitions(regions: Regions, temporaries: Temporaries, output: Output) -> None:
    transitions = _Transitions(temporaries, output)
    for node in regions.walk():
        if node.mount.labelling is Labelling.INODE:
            for kind in ("dir", *FILE_KINDS):
                transitions.add(node, kind)


class _Transitions:
    def __init__(self, temporaries: Temporaries, output: Output) -> None:
        self._output = output
        self._base = output.base
        self._temporaries: dict[str, dict[str, Temporary]] = {}
        for (path, domain), own in temporaries.items():
            self._temporaries.setdefault(path, {})[domain] = own
        self._makers: dict[tuple[str, str], list[str]] = {}
        self._made: dict[tuple[str, str, str, str | None], str] = {}

    def add(self, node: Node, kind: str) -> None:
        directory = node.slots[Scope.EXACT]["dir"]
        if not directory.context:
            return
        private = self._temporaries.get(node.path, {})
        for domain, own in private.items():
            by_hand = self._base.transition(domain, self._output.origin(directory.type), kind)
            if by_hand is None:
                self._emit(own.location, domain, directory.type, kind, own.type, None)
            elif by_hand != own.type:
                message = f"a type_transition already labels these files {by_hand}"
                self._output.report(own.location, "error", message, f"write -name {by_hand}")
        self._steer(directory, node.slots[Scope.CHILDREN][kind], None)
        for scope in (Scope.CHILDREN, Scope.TREE):
            self._steer(node.slots[scope]["dir"], node.slots[Scope.TREE][kind], None)
        for child in node.children.values():
            if child.mount is node.mount:
                cell = child.slots[Scope.EXACT][kind]
                usual = node.slots[Scope.CHILDREN][kind]
                if (
                    kind != "dir"
                    and child.claims.get(Reach.TREE)
                    and not child.claims.get(Reach.FILE)
                ):
                    continue  # the top of a tree is a directory
                self._steer(directory, cell, posixpath.basename(child.path), usual)

    def _steer(
        self, directory: Cell, cell: Cell, name: str | None, usual: Cell | None = None
    ) -> None:
        """Makes files of this name, or of any name, get the cell's type."""
        if not cell.context or not directory.context:
            return
        parent, origin = self._output.origin(directory.type), self._output.origin(cell.type)
        untouched = directory.type == parent and cell.type == origin
        writers = {d: c for d, c in cell.claims.items() if "c" in c.rule.letters}
        makers = [] if untouched else self._hand_written_makers(origin, cell.kind)
        for domain in sorted({*writers, *makers}):
            by_name = name and self._base.transition(domain, parent, cell.kind, name)
            by_default = self._base.transition(domain, parent, cell.kind)
            if domain not in writers and (by_name or by_default or parent) != origin:
                continue  # its files never had this label
            ours = self._made.get((domain, directory.type, cell.kind, None))
            if ours and name and usual and usual.type == cell.type and domain not in writers:
                continue
            if (by_name or by_default or ours or directory.type) == cell.type:
                continue
            at = self._cause(cell, directory)
            if by_name or (by_default and not name):
                if cell.claims and cell.type != origin:
                    self._output.report(
                        at,
                        "warning",
                        f"a type_transition labels what {domain} creates here "
                        f"{by_name or by_default}, so this rule does not cover it",
                        f"name the type instead: allow {by_name or by_default} LETTERS;",
                    )
            elif name or not ours:
                self._emit(at, domain, directory.type, cell.kind, cell.type, name)

    def _hand_written_makers(self, label: str, kind: str) -> list[str]:
        if (label, kind) not in self._makers:
            self._makers[label, kind] = self._base.holders(label, kind, "create")
        return self._makers[label, kind]

    def _cause(self, *cells: Cell) -> Location:
        own = [at for cell in cells for at in cell.causes()]
        return own[0] if own else min(self._output.causes.values())

    def _emit(
        self, at: Location, domain: str, directory: str, kind: str, result: str, name: str | None
    ) -> None:
        if self._made.setdefault((domain, directory, kind, name), result) == result:
            self._output.transition(at, Transition(domain, directory, kind, result, name or ""))
