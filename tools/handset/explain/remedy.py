"""The narrowest change that grants an access, or why there should be none."""

import functools
import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from handset.explain import by_path, known_needs
from handset.explain.access import Access, Edit, Kind, Remedy
from handset.explain.formatting import PERMISSIVE_BOOT, listed
from handset.explain.label_index import FILE_CLASSES, LabelIndex
from handset.host.errors import Location
from handset.model.labels import Scope, escape, path_problem, type_of
from handset.policy import checkpolicy
from handset.policy.neverallows import Violation, violations
from handset.policy.sources import BASE
from handset.policy.sp.syntax import is_property_name
from handset.policy.sp.vocabulary import ADMIN_DOMAIN, MACRO_PRIVILEGES
from handset.selinux import kernel_classes
from handset.selinux.query import Rule

_KIND_ATTRIBUTES = ("file_type", "data_file_type", "dev_type", "port_type", "property_type")
_MODE_CAPABILITIES = {"dac_override", "dac_read_search"}


class Advisor:
    """Advises on the policy as written, which is the one that can be edited."""

    def __init__(self, index: LabelIndex) -> None:
        self._index, self._policy = index, index.policy
        self._device = index.blueprint.device
        self._names: dict[tuple[str, tuple[str, str]], str] = {}
        self._taken: set[str] = set()
        self._needs: known_needs.KnownNeeds | None = None
        self._numbers: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))

    def advise(self, accesses: Sequence[Access], *, from_log: bool = False) -> list[Remedy]:
        """One remedy each. All are held against the neverallows in one compile.

        A log shows only the first step of a need, so that is completed.
        """
        self._needs = known_needs.KnownNeeds(self._index, accesses) if from_log else None
        known = (access.rule for access in accesses if not self._unknown_names(access))
        # No neverallow names what is not declared.
        rules = [r for r in known if r.permissions <= self._policy.classes.get(r.cls, set())]
        broken: dict[tuple[str, str, str], list[Violation]] = defaultdict(list)
        for found in violations(self._index.blueprint.policy.conf, rules):
            broken[found.rule.source, found.rule.target, found.rule.cls].append(found)

        def advise_on(access: Access) -> Remedy:
            source, target = map(self._policy.primary, (access.source, access.target))
            remedy = self._advise(access, broken[source, target, access.cls])
            return self._denied_by_hand(source, remedy) or self._for_every_variant(remedy)

        return list(map(advise_on, accesses))

    def _advise(self, access: Access, broken: list[Violation]) -> Remedy:
        if unknown := self._unknown_names(access):
            reason = f"this device's policy has no {listed(unknown)}; in the one that logged it"
            return Remedy("rule", f"{reason}, the rule would be: {access.rule}")
        question = (access.source, access.target, access.cls, access.permissions)
        decision = self._policy.decide(*question)
        if decision:
            return Remedy("nothing", "the policy as it is now allows this; boot again")
        access = replace(access, permissions=decision.denied)
        if booleans := self._policy.booleans_granting(*question):
            return self._boolean(*next(iter(booleans.items())))
        if access.cls in ("node", "peer") and (admitted := self._by_path(access)):
            reason = "its `allowpeer` lines keep this peer out. Only if it is no stranger"
            return replace(admitted, kind="peer", reason=reason)
        if type_of(access.target) == "unlabeled_t":
            reason = "it has no label: give its file system a genfscon line, or context= at mount"
            return Remedy("label", reason)
        if violation := next((v for v in broken if v.rule.permissions & access.permissions), None):
            return _forbidden(violation)
        if decision.reason != "rule":
            return self._role(access, decision.reason)
        return self._special(access) or self._grant(access)

    def _unknown_names(self, access: Access) -> list[str]:
        rule, declared = access.rule, self._policy.classes
        unknown = [f"type {n}" for n in (rule.source, rule.target) if not self._policy.has_type(n)]
        if rule.cls not in declared and not kernel_classes.checks(rule.cls):
            return [*unknown, f"class {rule.cls}"]
        others = sorted(rule.permissions - declared.get(rule.cls, set()))
        return unknown + [
            f"permission {n}" for n in others if not kernel_classes.checks(rule.cls, [n])
        ]

    def _denied_by_hand(self, domain: str, remedy: Remedy) -> Remedy | None:
        """A later allowpriv would cancel a denypriv without a word."""
        written = self._index.written_by_path.get(domain)
        for name, privilege in written.privileges.items() if written else ():
            grants = (f"allowpriv {name};", MACRO_PRIVILEGES.get(name, "\0").format(domain[:-2]))
            if not privilege.allowed and any(g in line for _, line in remedy.edits for g in grants):
                return Remedy("forbidden", f"the denypriv at {privilege.location} forbids this")
        return None

    def _for_every_variant(self, remedy: Remedy) -> Remedy:
        def guarded(edit: Edit) -> Edit:
            file, line = edit
            names = set(re.findall(r"\w+", line))
            if file.suffix != ".te" or "userdebug_only" in names or ADMIN_DOMAIN not in names:
                return edit
            return file, f"userdebug_only(`{line}')"

        fallback = remedy.fallback and self._for_every_variant(remedy.fallback)
        return replace(remedy, edits=tuple(map(guarded, remedy.edits)), fallback=fallback)

    def _boolean(self, name: str, value: bool) -> Remedy:
        line = f"`bool {name} {str(value).lower()};`"
        reason = f"`setsebool {name} {int(value)}` at the console allows it; to keep that, write"
        return Remedy("boolean", f"{reason} {line} in {Location(self._declarations[name])}")

    def _role(self, access: Access, reason: str | None) -> Remedy:
        roles = [self._policy.context(end).split(":")[1] for end in (access.source, access.target)]
        if reason == "role":
            edit = (self._source_of(access.source, ".te"), f"allow {roles[0]} {roles[1]};")
            return Remedy("role", f"nothing may go from {roles[0]} to {roles[1]}", (edit,))
        if reason == "bounds":
            return Remedy("forbidden", "the type that bounds this domain may not do it either")
        where = f"see {Location(BASE / 'constraints')}"
        if access.cls == "process" and roles[0] != roles[1]:
            where = f"only a login_daemon() goes from {roles[0]} to {roles[1]}; {where}"
        return Remedy("forbidden", f"a constraint forbids this on purpose: {where}")

    def _special(self, access: Access) -> Remedy | None:
        domain = type_of(access.source)
        if access.cls == "capability" and access.permissions <= _MODE_CAPABILITIES:
            reason = (
                "the owner or mode of some file keeps it out, and it tried root's way round that. "
                "Correct them in device.toml or init.rc. Only if it must pass all modes"
            )
            return replace(self._grant(access), kind="mode", reason=reason, fallback=None)
        is_command = "system_command" in self._policy.attributes_of(access.target)
        if is_command and access.permissions & {"execute", "execute_no_trans"}:
            reason = "the commands of /system then run in its own domain"
            return self._whole(
                domain, reason, [f"runs_commands({domain})"], ["allowpriv commands;"]
            )
        if need := self._needs and self._needs.of(access):
            whole = self._whole(domain, need.reason, need.rules, need.statements)
            return replace(whole, fallback=self._grant(access))
        return None

    def _whole(self, domain: str, reason: str, rules: list[str], statements: list[str]) -> Remedy:
        if self._is_by_path(domain):
            return Remedy("rule", reason, self._in_sp(domain, statements))
        return Remedy("rule", reason, tuple((self._source_of(domain, ".te"), r) for r in rules))

    def _is_by_path(self, domain: str) -> bool:
        return self._declarations.get(domain, BASE).suffix == ".sp"

    def _in_sp(self, domain: str, statements: list[str]) -> tuple[Edit, ...]:
        file = self._source_of(domain, ".sp")
        return tuple((file, by_path.block(domain, statement)) for statement in statements)

    def _grant(self, access: Access) -> Remedy:
        makes = access.cls == "dir" and bool(access.permissions & by_path.CHANGES_FOLDER)
        if makes and access.subject in self._index.shared_folders:
            return self._own_folder(access)
        by_type = self._kernel_file if self._is_kernel_file(access) else self._rule
        rule, in_sp = access.rule, self._by_path(access)
        is_generated = self._declarations.get(rule.target, BASE).suffix in (".sp", ".rc")
        if in_sp and (self._is_by_path(rule.source) or is_generated):
            return in_sp
        # A new type shuts the others out, where a path rule leaves them what they had.
        return replace(self._label(access, makes) or by_type(access), fallback=in_sp)

    def _is_kernel_file(self, access: Access) -> bool:
        """Whether it is a file whose type covers a whole tree of /sys or /proc."""
        name = self._policy.primary(access.target)
        return access.cls == "file" and name in self._index.kernel_trees

    def _kernel_file(self, access: Access) -> Remedy:
        rule, path = access.rule, access.subject
        others = listed(self._index.paths_of(rule.target))
        if path and (key := self._index.genfs_key(path)):
            name = posixpath.basename(path)
            remedy = self._new_type(access, name, "genfs_contexts", f"genfscon {key}", others)
            return self._with_others_access(remedy, rule.target)
        if rule.permissions.isdisjoint({"write", "append", "setattr"}):
            return self._rule(access)
        lack = "No rule can name this path" if path else "The record lacks the path"
        find = "" if path else f", which a {PERMISSIVE_BOOT} logs"
        return Remedy("unknown", f"a rule for {rule.target} would open {others}. {lack}{find}")

    def _with_others_access(self, remedy: Remedy, old: str) -> Remedy:
        """No attribute carries over what init and the rest may do to a file of /sys or /proc."""
        declaration, (te, own), label = remedy.edits
        name = label[1].rpartition(":")[2]
        held: dict[str, frozenset[str]] = defaultdict(frozenset)
        for rule in self._policy.rules(target=old, cls="file"):
            if rule.target == self._policy.primary(old) and not rule.booleans:
                held[rule.source] |= rule.permissions
        kept = []
        for source, permissions in sorted(held.items()):
            text = str(Rule(source, name, "file", permissions))
            if source == "sysadm_t":
                kept.append((te, f"userdebug_only(`{text}')"))
            elif source != own.split()[1] and self._is_named_in_te(source):
                kept.append((te, text))
        return replace(remedy, edits=(declaration, (te, own), *kept, label))

    def _is_named_in_te(self, name: str) -> bool:
        """Whether a rule of the device can name it in every build."""
        declared = self._declarations.get(name, BASE)
        return declared.is_relative_to(BASE) or declared.is_relative_to(self._device.sepolicy)

    def _rule(self, access: Access) -> Remedy:
        rule = access.rule
        covered = self._index.paths_of(rule.target) if rule.cls in FILE_CLASSES else []
        reason = f"{rule.target} labels {listed(covered)}" if covered else ""
        is_broad = self._index.is_shared(rule.target) or self._is_kernel_file(access)
        is_vague = False
        if covered and is_broad and not access.subject:
            learn = f"handset learn {(self._index.services_of(rule.source) or ['SERVICE'])[0]}"
            reason += f", so this is broad. The record lacks the path; `{learn}` finds it"
            is_vague = True
        elif covered and is_broad and path_problem(access.subject or ""):
            reason += ", and no label can name this file alone. Give it a plainer name"
            return Remedy("unknown", reason)
        edit = (self._source_of(rule.source, ".te"), str(rule))
        return Remedy("rule", reason, (edit,), is_broad=is_vague)

    def _by_path(self, access: Access) -> Remedy | None:
        rule = access.rule
        is_broad = self._index.is_shared(rule.target) or self._is_kernel_file(access)
        if (is_broad and not access.subject) or rule.source not in self._policy.expand("daemon"):
            return None
        if not (lines := by_path.statements(self._index, rule, access.subject)):
            return None
        kind: Kind = "label" if access.subject else "rule"
        return Remedy(kind, "", self._in_sp(rule.source, lines))

    def _label(self, access: Access, makes_files: bool) -> Remedy | None:
        """Where the target's type is a catch-all, the subject gets a type of its own."""
        subject, target, index = access.subject, self._policy.primary(access.target), self._index
        if subject is None:
            return None
        if access.cls == "property_service":
            rule = index.properties.lookup(subject)
            if rule and rule.prefix in ("", "ctl.") and is_property_name(subject):
                return self._new_type(access, "prop", "property_contexts", subject, "other names")
        elif access.cls not in FILE_CLASSES:
            protocol = access.cls.removesuffix("_socket")
            if index.ports_of(target, protocol) != [subject]:
                label = f"portcon {protocol} {subject}"
                return self._new_type(access, "port", "port_contexts", label, "other ports")
        elif index.is_shared(target) and self._can_label(subject):
            pattern = escape(subject) + Scope.TREE.value * (access.cls == "dir")
            name, others = posixpath.basename(subject), listed(index.paths_of(target))
            remedy = self._new_type(access, name, "file_contexts", pattern, others)
            return self._with_tree_rule(remedy, access) if makes_files else remedy
        return None

    def _can_label(self, path: str) -> bool:
        fit = not path_problem(path) and self._index.labels.takes_file_contexts(path)
        return fit and path not in self._index.shared_folders

    def _own_folder(self, access: Access) -> Remedy:
        shared = access.subject or "/"
        folder = posixpath.join(shared, type_of(access.source).removesuffix("_t"))
        instead = replace(access, subject=folder)
        remedy = self._grant(instead)
        reason = (
            f"{shared} is shared. Let it keep its files in {folder}, "
            f"and make that in init.rc: `mkdir {folder} 0700 USER`"
        )
        if remedy.kind != "label":
            return remedy
        return replace(remedy, reason=reason, instead=instead, fallback=None)

    def _with_tree_rule(self, remedy: Remedy, access: Access) -> Remedy:
        """Making a file takes half a dozen permissions, which the kernel denies one at a time."""
        declaration, (te, _), label = remedy.edits
        name = label[1].rpartition(":")[2]
        grant = (te, f"manages_tree({type_of(access.source)}, {name})")
        return replace(remedy, edits=(declaration, grant, label))

    def _new_type(self, access: Access, what: str, file: str, key: str, others: str) -> Remedy:
        rule = access.rule
        owner = rule.source.removesuffix("_t")
        word = "_".join(re.findall("[a-z0-9]+", what.lower()))
        name = self._fresh_name(f"{owner}_{'files' if word in ('', owner) else word}", (file, key))
        held = self._policy.attributes_of(rule.target)
        declaration = ", ".join([name, *(a for a in _KIND_ATTRIBUTES if a in held)])
        # What it may do to the old type, it must still be able to do to the new one.
        kept = self._policy.allowed(access.source, access.target, rule.cls)
        te = self._source_of(rule.source, ".te")
        edits = (
            (te, f"type {declaration};"),
            (te, str(Rule(rule.source, name, rule.cls, rule.permissions | kept))),
            (self._device.sepolicy / file, f"{key} system_u:object_r:{name}"),
        )
        return Remedy("label", f"a rule for {rule.target} would also open {others}", edits)

    def _fresh_name(self, stem: str, purpose: tuple[str, str]) -> str:
        """One that is in neither the policy nor another remedy."""
        if (stem, purpose) not in self._names:
            numbers = self._numbers[stem]
            names = (f"{stem}{number if number > 1 else ''}_t" for number in numbers)
            fresh = next(n for n in names if not (self._policy.has_type(n) or n in self._taken))
            self._names[stem, purpose] = fresh
            self._taken.add(fresh)
        return self._names[stem, purpose]

    def _source_of(self, domain: str, suffix: str) -> Path:
        """The file in which a domain's rules belong."""
        name = type_of(domain)
        declared = self._declarations.get(name)
        if (
            declared
            and declared.suffix == suffix
            and declared.is_relative_to(self._device.sepolicy)
        ):
            return declared
        return self._device.sepolicy / f"{name.removesuffix('_t')}{suffix}"

    @functools.cached_property
    def _declarations(self) -> dict[str, Path]:
        lines = checkpolicy.from_text(self._index.blueprint.policy.conf.read_text())
        return {
            name: location.path
            for location, text in lines
            for name in re.findall(r"\b(?:type|bool)\s+([\w.-]+)", text)
        }


def _forbidden(violation: Violation) -> Remedy:
    comment = " ".join(checkpolicy.comment_above(violation.location))
    reason = f"the policy forbids this on purpose, at {violation.location}: "
    reason += f'"{comment}"' if comment else violation.statement
    if exception := re.search(r"-may_(\w+)", violation.statement):
        claim = f"claim_exception({violation.rule.source}, {exception[1]})"
        reason += f" If it is this daemon's job, `{claim}` lets a rule grant it"
    return Remedy("forbidden", reason)
