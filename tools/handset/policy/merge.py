"""For a kernel without path labels: merges the types that share a file system.

There every file of a mount has the one label that `genfscon FSTYPE /` gives, its generic type.
Whatever a domain may do to any type of that mount it may then do to the generic type. This runs on
the compiled policy, so the neverallows have been checked and exclusions such as { a -b } are gone.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from handset.host.errors import source_error
from handset.model.labels import GENFS_PREFIX, Labels, type_of
from handset.policy.path_rules import PathRules
from handset.selinux import cil
from handset.selinux.cil import Listing, Statement, Transition

_DECLARATIONS = ("type", "roletype", "typeattributeset", "typealiasactual")
_INIT = "init_t"


@dataclass(frozen=True)
class Merge:
    generic: dict[str, str]  # mount point -> its one type
    merged: dict[str, tuple[str, ...]]  # type -> the generic types that gained its rules
    dropped: tuple[Transition, ...]  # process transitions that no longer happen by themselves


def merge(
    listing: Listing, labels: Labels, path_rules: PathRules, named_elsewhere: set[str]
) -> tuple[Merge, list[Statement], Labels]:
    """The summary, the merged policy, and file_contexts to go with it.

    A merged type becomes an alias of the generic one, unless it is still needed as itself: on the
    ramdisk or a tmpfs, on a second mount, in `named_elsewhere`, or as the key of a transition.
    """
    generic = _generic_types(listing, path_rules)
    into: dict[str, set[str]] = defaultdict(set)
    needed = {listing.actual(name) for name in named_elsewhere}
    for point in generic:
        for rule in path_rules.rules_of(point, labels):
            into[listing.actual(rule.type or "")].add(generic[point])
    for rule in labels.rules:
        if path_rules.point_of(rule.path) not in generic:
            needed.add(listing.actual(rule.type or ""))

    merger = _Merger(listing, into, needed)
    statements = cil.map_rules(listing.statements, merger.rewrite)
    merged = {name: tuple(sorted(into[name] - {name})) for name in sorted(into)}
    summary = Merge(
        generic,
        {name: types for name, types in merged.items() if types},
        tuple(sorted(merger.dropped)),
    )
    return summary, statements, labels.renamed(merger.aliases)


def _generic_types(listing: Listing, path_rules: PathRules) -> dict[str, str]:
    generic = {}
    for mount in path_rules.mounts:
        if not (context := listing.file_systems.label(mount.fs_type)):
            message = f"without path labels, the files of {mount.point} would have no label"
            hint = f"add 'genfscon {mount.fs_type} / CONTEXT' to sepolicy/genfs_contexts"
            raise source_error(mount.location, message, hint)
        generic[mount.point] = type_of(context)
    return generic


class _Merger:
    def __init__(self, listing: Listing, into: dict[str, set[str]], needed: set[str]) -> None:
        self._listing = listing
        self._into = dict(into)
        self.dropped: set[Transition] = set()
        self._transitions = [transition for transition, _ in listing.transitions()]
        self._runs_in_place = self._find_runs_in_place()

        generics = {name for types in into.values() for name in types}
        needed = needed | generics | self._named_by_other_statements()
        needed |= {t.target for t in self._transitions if t.tclass == "process"}
        made = {(t.target, t.result) for t in self._transitions if t.target not in generics}
        while grown := {new for old, new in made if old in needed or old not in into} - needed:
            needed |= grown
        self.aliases = {
            name: min(types)
            for name, types in into.items()
            if name not in needed and len(types) == 1
        }

    def rewrite(self, statement: Statement) -> Iterator[Statement]:
        keyword, *rest = statement
        if keyword in cil.ACCESS_RULES:
            source, target, *access = rest
            for new_source in self._images(source):
                for new_target in self._images(target):
                    yield [keyword, new_source, new_target, *access]
        elif keyword == "typetransition":
            yield from self._rewrite_transition(statement)
        elif keyword == "roletransition":
            yield statement
            yield from self._widen_role_transition(statement)
        elif keyword in _DECLARATIONS:
            yield from self._rewrite_declaration(statement)
        elif not _is_path_rule(statement):
            yield statement

    def _images(self, name: str) -> list[str]:
        itself = set() if name in self.aliases else {name}
        return sorted(itself | self._into.get(name, set()))

    def _rewrite_declaration(self, statement: Statement) -> Iterator[Statement]:
        keyword, name, *rest = statement
        if keyword == "type" and name in self.aliases:
            yield ["typealias", name]
            yield ["typealiasactual", name, self.aliases[name]]
        elif keyword == "typeattributeset":
            yield [keyword, name, sorted({new for old in rest[0] for new in self._images(old)})]
        else:
            yield [keyword, name, *(self.aliases.get(word, word) for word in rest)]

    def _rewrite_transition(self, statement: Statement) -> Iterator[Statement]:
        transition = cil.transition_of(statement)
        generics = self._into.get(transition.target, set())
        if transition.tclass != "process":
            # On these mounts a new file's label comes from its path, or is the generic one.
            if transition.target not in self.aliases and transition.target not in generics:
                yield statement
            return
        yield statement
        for generic in sorted(generics - {transition.target}):
            if self._holds_for_all(transition, generic):
                yield [*statement[:2], generic, *statement[3:]]
            else:
                self.dropped.add(transition)

    def _holds_for_all(self, transition: Transition, generic: str) -> bool:
        """Whether every program that the source may run from that mount leads to one domain.

        Never for init: a service without a context must be refused, not started in another's.
        """
        if transition.source == _INIT or (transition.source, generic) in self._runs_in_place:
            return False
        return all(
            other.result == transition.result
            for other in self._transitions
            if (other.source, other.tclass) == (transition.source, "process")
            and generic in self._images(other.target)
        )

    def _widen_role_transition(self, statement: Statement) -> Iterator[Statement]:
        """A role follows its domain: widened only if each domain of the role that runs it is."""
        _, role, target, tclass, new_role = statement
        domains = {name for _, holder, name in self._listing.all("roletype") if holder == role}
        for generic in sorted(self._into.get(target, set()) - {target}):
            on_mount = [
                t
                for t in self._transitions
                if t.tclass == "process" and generic in self._images(t.target)
                if t.source in domains
            ]
            runs_in_place = any((name, generic) in self._runs_in_place for name in domains)
            if not runs_in_place and all(t.target == target for t in on_mount):
                yield ["roletransition", role, generic, tclass, new_role]

    def _find_runs_in_place(self) -> set[tuple[str, str]]:
        """(domain, generic type) where the domain runs some program without a transition."""
        expand = self._listing.expand
        return {
            (domain, generic)
            for rule in self._listing.allows()
            if "execute_no_trans" in rule.permissions
            for target in expand(rule.target)
            for generic in self._into.get(target, ())
            for domain in expand(rule.source)
        }

    def _named_by_other_statements(self) -> set[str]:
        understood = (*cil.ACCESS_RULES, *_DECLARATIONS, "typetransition", "booleanif")
        return {
            word
            for statement in self._listing.statements
            if statement[0] not in understood and not _is_path_rule(statement)
            for word in cil.words(statement)
        }


def _is_path_rule(statement: Statement) -> bool:
    return bool(statement[0] == "genfscon" and statement[1].startswith(GENFS_PREFIX))
