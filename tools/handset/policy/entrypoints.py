"""Makes the program of each service with a `context` the entry point of its domain.

The program gets a label of its own, so that no other file can enter the domain. The new label
keeps every right to read and run that the old one gave, and every transition, but none to write.
A script or the shell is of no use alone, so their domains may also run the commands of /system.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from handset.host.errors import Location
from handset.model.labels import Labels, Rule, Scope, path_problem, type_of
from handset.model.namespace import Namespace
from handset.model.script import Service
from handset.model.tree import Tree
from handset.policy.macros import Line
from handset.selinux.cil import Allow, Listing, Transition
from handset.selinux.query import braced

_INIT = "init_t"
_NEVER_ENTERED = {_INIT, "kernel_t"}
_SHELL = "/system/bin/sh"
_COMMANDS = "system_command"
_LOAD = {"execute", "getattr", "map", "open", "read"}
_INHERITED = _LOAD | {"entrypoint", "execute_no_trans", "ioctl", "lock"}
_SHEBANG = re.compile(rb"#![ \t]*(/\S+)")
_SHEBANG_BYTES = 256


@dataclass(frozen=True)
class Start:
    """A service or an `exec` command: init runs `program` in `domain`."""

    location: Location
    program: str  # links resolved
    domain: str | None
    interpreter: str | None
    multi_call: bool  # the image has links to it under other names
    chcon: str | None  # the type that the boot script gives it


@dataclass(frozen=True)
class EntryPoint:
    program: str
    domain: str
    type: str
    location: Location


@dataclass(frozen=True)
class Generated:
    entry_points: tuple[EntryPoint, ...]
    te: list[Line]  # may call macros
    labels: Labels


def find_starts(services: Iterable[Service], namespace: Namespace) -> list[Start]:
    tree = namespace.tree
    names: dict[str, set[str]] = defaultdict(set)
    for link in (path for path, entry in tree.entries.items() if entry.kind == "symlink"):
        names[tree.resolve(link)].add(posixpath.basename(link))

    starts = []
    for service in (service for service in services if service.args):
        program, option = tree.resolve(service.program), service.context
        if "${" in service.program or program == "/" or path_problem(program):
            continue
        context = option.args[0] if option and option.args else ""
        chosen = namespace.chosen.get(program)
        starts.append(
            Start(
                (option or service).location,
                program,
                domain=type_of(context) if context.count(":") >= 2 else None,
                interpreter=interpreter_of(tree, program),
                multi_call=bool(names[program] - {posixpath.basename(program)}),
                chcon=chosen and type_of(chosen),
            )
        )
    return starts


def interpreter_of(tree: Tree, program: str) -> str | None:
    entry = tree.entries.get(program)
    if entry is None or entry.kind != "file":
        return None
    head = entry.content
    if entry.source:
        with entry.source.open("rb") as file:
            head = file.read(_SHEBANG_BYTES)
    found = _SHEBANG.match(head)
    return tree.resolve(found[1].decode(errors="replace")) if found else None


def generate(
    starts: Iterable[Start], labels: Labels, policy: Listing, mounted: set[str]
) -> Generated:
    """`mounted` holds the programs that are not on the ramdisk, which init need not relabel."""
    by_program: dict[str, list[Start]] = defaultdict(list)
    for start in starts:
        by_program[start.program].append(start)

    writer = _Writer(labels, policy)
    entered: list[tuple[Start, EntryPoint]] = []
    for program, all_starts in sorted(by_program.items()):
        if confined := [start for start in all_starts if writer.can_enter(start.domain)]:
            label = writer.label(confined[0], all_starts, on_ramdisk=program not in mounted)
            for start in confined:
                domain = policy.actual(start.domain or "")
                entered.append((start, EntryPoint(program, domain, label, start.location)))

    labelled = labels.extended(writer.rules)
    for start, entry in entered:
        writer.grant(start.location, entry.domain, entry.type, _LOAD | {"entrypoint"})
        writer.grant(start.location, _INIT, entry.type, _LOAD - {"map"})
        if start.interpreter and (interpreter := labelled.type_of(start.interpreter)):
            writer.grant(start.location, entry.domain, entry.type, {"ioctl"})
            writer.grant(start.location, entry.domain, interpreter, _LOAD)
            writer.grant(start.location, _INIT, interpreter, _LOAD - {"map"})
        if start.interpreter or start.program == _SHELL:
            writer.te.setdefault(f"runs_commands({entry.domain})", start.location)
    te = [Line(location, text) for text, location in writer.te.items()]
    return Generated(tuple(entry for _, entry in entered), te, labelled)


class _Writer:
    def __init__(self, labels: Labels, policy: Listing) -> None:
        self.te: dict[str, Location] = {}
        self.rules: list[Rule] = []
        self._labels = labels
        self._policy = policy
        self._allows = [a for a in policy.allows() if a.tclass in ("file", "filesystem")]
        # Indexed once, since each program asks.
        self._entering: dict[str, set[str]] = defaultdict(set)
        for allow in (a for a in self._allows if "entrypoint" in a.permissions):
            self._entering[allow.target].add(allow.source)
        self._rules_by_type: dict[str, list[Rule]] = defaultdict(list)
        for rule in labels.rules:
            self._rules_by_type[policy.actual(rule.type or "")].append(rule)
        self._transitions: dict[str, list[tuple[Transition, str]]] = defaultdict(list)
        for pair in (pair for pair in policy.transitions() if pair[0].tclass == "process"):
            self._transitions[pair[0].target].append(pair)
        self._allows_about: dict[str, list[Allow]] = {}
        self._taken = policy.types | policy.aliases.keys() | policy.attributes

    def can_enter(self, domain: str | None) -> bool:
        name = self._policy.actual(domain or "")
        return name in self._policy.members.get("domain", ()) and name not in _NEVER_ENTERED

    def grant(self, location: Location, domain: str, target: str, permissions: set[str]) -> None:
        self.te.setdefault(f"allow {domain} {target}:file {braced(permissions)};", location)

    def label(self, start: Start, all_starts: list[Start], on_ramdisk: bool) -> str:
        """The program's type: the one that someone chose for it, or else a new one."""
        if start.chcon and self._policy.actual(start.chcon) in self._policy.types:
            return start.chcon
        rule = self._labels.lookup(start.program)
        old = self._policy.actual(rule.type) if rule and rule.type else None
        if rule and old and self._is_chosen(rule, old, all_starts):
            return old

        new = self._own_exec_type(start, all_starts) or self._declare(start)
        owner = rule.context.rpartition(":")[0] if rule and rule.context else "system_u:object_r"
        self.rules.append(
            Rule(start.program, Scope.EXACT, "file", f"{owner}:{new}", start.location)
        )
        if old:
            for text in self._inherit(old, new):
                self.te.setdefault(text, start.location)
        if on_ramdisk:
            self.grant(start.location, _INIT, new, {"relabelto"})
        return new

    def _is_chosen(self, rule: Rule, label: str, starts: list[Start]) -> bool:
        """The program is alone with its label, or the policy has made that an entry point."""
        if rule.scope is Scope.EXACT and self._rules_with(label) == [rule]:
            return True
        entering = {s for name in self._policy.names_of(label) for s in self._entering[name]}
        domains = [self._policy.actual(s.domain or "") for s in starts if self.can_enter(s.domain)]
        return all(self._policy.names_of(domain) & entering for domain in domains)

    def _rules_with(self, label: str) -> list[Rule]:
        return self._rules_by_type[label]

    def _own_exec_type(self, start: Start, all_starts: list[Start]) -> str | None:
        """foo_exec_t leads init into foo_t unasked, so it suits only a program of foo alone."""
        name = f"{(start.domain or '').removesuffix('_t')}_exec_t"
        alone = not start.multi_call and all(other.domain == start.domain for other in all_starts)
        return name if alone and name in self._policy.types and not self._rules_with(name) else None

    def _declare(self, start: Start) -> str:
        stem = re.sub(r"[^A-Za-z0-9]", "_", posixpath.basename(start.program))
        stem = stem if stem[0].isalpha() else f"program_{stem}"
        name, count = f"{stem}_entry_t", 1
        while name in self._taken:
            count += 1
            name = f"{stem}_{count}_entry_t"
        self._taken.add(name)
        attributes = [a for a in ("file_type", "exec_type") if a in self._policy.attributes]
        self.te[f"type {', '.join([name, *attributes])};"] = start.location
        return name

    def _inherit(self, old: str, new: str) -> Iterator[str]:
        old_names = self._policy.names_of(old)
        if _COMMANDS in old_names:
            yield f"typeattribute {new} {_COMMANDS};"
        lost = old_names - {"file_type", "exec_type", _COMMANDS}
        if old not in self._allows_about:
            self._allows_about[old] = [a for a in self._allows if {a.source, a.target} & lost]
        for rule in self._allows_about[old]:
            if rule.tclass == "filesystem" and rule.source in lost:
                yield _when(rule.condition, f"allow {new} {rule.target}:filesystem associate;")
            elif rule.tclass == "file" and rule.target in lost and rule.permissions & _INHERITED:
                kept = braced(rule.permissions & _INHERITED)
                yield _when(rule.condition, f"allow {rule.source} {new}:file {kept};")

        settled = {t.source for t, _ in self._transitions[new]}
        for t, condition in self._transitions[old]:
            if t.source not in settled:
                yield _when(condition, f"type_transition {t.source} {new}:process {t.result};")
        roles = [s for s in self._policy.all("roletransition") if s[3] == "process"]
        settled = {role for _, role, target, _, _ in roles if target == new}
        for _, role, target, _, new_role in roles:
            if target == old and role not in settled:
                yield f"role_transition {role} {new} {new_role};"


def _when(condition: str, rule: str) -> str:
    return f"if ({condition}) {{ {rule} }}" if condition else rule
