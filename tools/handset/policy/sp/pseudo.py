"""Rules for file systems that file_contexts does not label: /proc, /sys, the card, terminals."""

import posixpath
import re
from collections import defaultdict
from dataclasses import replace

from handset.host.errors import Location, did_you_mean
from handset.model.labels import is_below, type_of, with_type
from handset.model.mounts import Labelling, Mount
from handset.model.namespace import Namespace
from handset.policy.sp.model import Grant, PathRule, Reach
from handset.policy.sp.output import Output
from handset.policy.sp.vocabulary import DENIED, DEVICE_KINDS, FILE_KINDS, FOLLOW, PASS, permissions

PROC_KINDS = ("dir", "file", "lnk_file")
_KINDS_OF = {Reach.FILE: PROC_KINDS[1:], Reach.DIRECTORY: PROC_KINDS[:1], Reach.TREE: PROC_KINDS}
_OWN_PROCESS = re.compile(r"/(self|thread-self|mounts)(/|$)")


class PseudoFiles:
    def __init__(self, namespace: Namespace, output: Output) -> None:
        self._namespace = namespace
        self._output = output
        self._base = output.base
        # file system -> (path within it, form) -> domain -> rule
        self._rules: dict[str, dict[tuple[str, Reach], dict[str, PathRule]]] = defaultdict(dict)

    def grant(
        self,
        at: Location,
        domain: str,
        target: str,
        letters: frozenset[str],
        kinds: tuple[str, ...],
    ) -> None:
        """Letters on a type and on all that is carved out of it."""
        for kind in kinds:
            self._output.allow(at, domain, target, kind, permissions(letters, kind), family=True)

    def label_of(self, fs_type: str, path: str = "/") -> str | None:
        """The base context of a path within a file system."""
        return self._base.file_systems.label(fs_type, path, None)

    def type_of_mount(self, mount: Mount, at: Location) -> str | None:
        context = mount.context or self.label_of(mount.fs_type)
        if context is None:
            self._output.report(at, "error", f"the policy has no label for {mount.point}")
        return context and self._base.primary(context)

    def add_filesystem(self, domain: str, grant: Grant, devices: bool) -> None:
        """`allowfs`."""
        labelled = {mount.fs_type for mount in self._namespace.mounts.values() if mount.per_file}
        known = {*self._base.file_systems.genfs, *self._base.file_systems.fs_use} - labelled
        if grant.name not in known:
            hint = (
                did_you_mean(grant.name, sorted(known)) or f"choose from {', '.join(sorted(known))}"
            )
            if grant.name in labelled:
                hint = "its files have labels of their own: name their paths with allow"
            message = f"{grant.name} is not a pseudo file system of this policy"
            self._output.report(grant.location, "error", message, hint)
            return
        contexts = [self.label_of(grant.name), *self._base.prefixes(grant.name).values()]
        mounts = [mount for mount in self._namespace.mounts.values() if mount.fs_type == grant.name]
        kinds = ("dir", *FILE_KINDS, *DEVICE_KINDS[: 2 * devices])
        for context in filter(None, [*contexts, *(mount.context for mount in mounts)]):
            name = self._base.primary(context)
            self.grant(grant.location, domain, name, grant.letters, kinds)

    def add_path(self, domain: str, rule: PathRule, mount: Mount, devices: bool) -> None:
        at, root = rule.location, self.type_of_mount(mount, rule.location)
        if root is None:
            return
        if mount.labelling is Labelling.PREFIX:
            self._add_prefix(domain, rule, mount)
            return
        flat = mount.fs_type == "devpts" and rule.reach is Reach.CHILDREN
        if rule.path != mount.point or not (rule.reach is Reach.TREE or flat) or not rule.letters:
            message = f"all of {mount.point} has one label, so a rule cannot single out a part"
            self._output.report(at, "error", message, f"allow {mount.point}/** or nothing")
            return
        kinds = ("dir", *FILE_KINDS, *DEVICE_KINDS[: 2 * devices])
        self.grant(at, domain, root, rule.letters, kinds)

    def _add_prefix(self, domain: str, rule: PathRule, mount: Mount) -> None:
        at, path = rule.location, rule.path.removeprefix(mount.point) or "/"
        if mount.fs_type == "proc":
            path = re.sub(r"^/(self|thread-self)(?=/net(/|$))", "", path)
            if re.match(r"/[0-9]+(/|$)", path):
                hint = f"write {mount.point}/self/**, or for another domain's: allow NAME_t r,s;"
                self._output.report(at, "error", "a process id means nothing in a policy", hint)
                return
            if rule.letters and is_below(path, "/net"):
                self.grant(at, domain, "self", frozenset(PASS), ("dir",))
        ancestor = path
        while rule.letters and ancestor != "/":
            ancestor = posixpath.dirname(ancestor)
            name = self._base.primary(self.label_of(mount.fs_type, ancestor) or "")
            self.grant(at, domain, name, frozenset([PASS, FOLLOW]), ("dir", "lnk_file"))
        if mount.fs_type == "proc" and _OWN_PROCESS.match(path):
            if not rule.letters:
                self._output.report(at, "error", "a process's own files all have one label")
            self.grant(at, domain, "self", rule.letters, PROC_KINDS)
        elif rule.reach is Reach.CHILDREN:
            message = f"labels in {mount.point} go by prefix, which cannot stop at one level"
            self._output.report(at, "error", message, f"name each file, or {rule.path}/**")
        else:
            rules = self._rules[mount.fs_type].setdefault((path, rule.reach), {})
            if rule.letters and domain in rules:
                rule = replace(rule, letters=rule.letters | rules[domain].letters)
            rules[domain] = rule

    def finish(self) -> None:
        """Labels each prefix that a rule names, and those of the base policy below it."""
        for fs_type, rules in sorted(self._rules.items()):
            prefixes = {*self._base.prefixes(fs_type), *(path for path, _ in rules)}
            prefixes |= {p.rstrip("/") + "/" for p, reach in rules if reach is Reach.DIRECTORY}
            given: dict[str, str] = {}
            for prefix in sorted(prefixes):
                context = self.label_of(fs_type, prefix) or ""
                nearest = _nearest_rules(rules, prefix)
                given[prefix] = self._type_for(f"{fs_type}{prefix}", context, nearest)
                above = max(
                    (p for p in given if prefix.startswith(p) and p != prefix), default="", key=len
                )
                in_base = prefix in self._base.prefixes(fs_type)
                if given[prefix] != (type_of(context) if in_base else given.get(above)):
                    self._output.prefix_labels[fs_type, prefix] = with_type(context, given[prefix])

    def _type_for(self, stem: str, context: str, nearest: dict[tuple[str, str], PathRule]) -> str:
        name = self._base.primary(context)
        needed = {
            (domain, kind): (wanted, rule.location)
            for (domain, kind), rule in nearest.items()
            if (wanted := permissions(rule.letters, kind) & self._base.classes[kind])
            - self._base.granted(domain, name, kind)
        }
        losers = frozenset(
            domain
            for (domain, kind), rule in nearest.items()
            if not rule.letters and self._base.may(domain, name, kind, DENIED[kind])
        )
        if needed or losers:
            access = frozenset((key, wanted) for key, (wanted, _) in needed.items())
            at = min(rule.location for rule in nearest.values())
            name = self._output.carve(name, (access, losers), stem, at)
        if losers:
            self._output.revoked[name] = set(losers)
        for (domain, kind), (wanted, at) in needed.items():
            self._output.allow(at, domain, name, kind, wanted)
        for (domain, kind), rule in nearest.items():
            if not rule.letters:
                self._output.forbid(rule.location, domain, name, kind)
        return name


def _nearest_rules(
    rules: dict[tuple[str, Reach], dict[str, PathRule]], prefix: str
) -> dict[tuple[str, str], PathRule]:
    """For each domain and kind, the rule that speaks of the files with this prefix."""
    nearest = {}
    for path, reach in sorted(rules, key=lambda key: (len(key[0]), key[1] is not Reach.TREE)):
        if is_below(prefix, path) if reach is Reach.TREE else prefix == path:
            for domain, rule in rules[path, reach].items():
                nearest.update({(domain, kind): rule for kind in _KINDS_OF[reach]})
    return nearest
