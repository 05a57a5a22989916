"""The model that the script is played on: files, accounts, the policy, and init's own domain."""

import functools
import posixpath
from collections.abc import Iterable

from handset.build import elf
from handset.check.findings import Findings
from handset.check.missing import package_hint
from handset.explain.access import Access
from handset.host.errors import HandsetError, Location, Severity, did_you_mean
from handset.model.file_labels import FileLabels
from handset.model.labels import type_of
from handset.model.namespace import Namespace
from handset.model.timeline import is_known
from handset.policy.blueprint import POLICY, Blueprint
from handset.selinux.query import OBJECT_ROLE, Policy

_KERNEL = "kernel_t"
_ACCOUNT_FILES = {"user": "/passwd", "group": "/group"}
_MAX_SEARCHES = 50


def need(
    source: str | None, target: str | None, cls: str, permissions: str, subject: str | None = None
) -> Access | None:
    """None, which asks for nothing, if either end is unknown."""
    if source is None or target is None:
        return None
    return Access(source, target, cls, frozenset(permissions.split()), subject)


class Guest:
    def __init__(self, blueprint: Blueprint, findings: Findings, permissive: bool) -> None:
        self.blueprint, self.findings = blueprint, findings
        self.policy = self._policy_to_load()
        self.files = Namespace(blueprint.tree, blueprint.namespace.with_xattrs)
        self.labels = FileLabels(
            self.files,
            blueprint.policy.labels,
            self.policy.file_systems,
            blueprint.kernel.has_path_labels,
            self.policy.is_valid,
        )
        self.has_selinux = blueprint.kernel.has_selinux
        loads = [command.location for command in blueprint.script.commands("loadpolicy")]
        # The line that will load the policy, until it has run.
        self.awaited_policy: Location | None = loads[0] if loads and self.has_selinux else None
        self.init: str | None = self.policy.context(_KERNEL) if loads else None
        self.started: set[str] = set()
        self.exported: dict[str, str] = {}
        self.accounts = {kind: self._read_ids(path) for kind, path in _ACCOUNT_FILES.items()}
        self.library = functools.cache(lambda entry: elf.parse(entry.read()))  # most are shared
        self._searches = 0
        self.only_warned: set[Location] = set()  # lines whose errors must not stop the build
        self.is_permissive = permissive and blueprint.device.variant != "user"

    def require(
        self,
        location: Location,
        consequence: str,
        needs: Iterable[Access | None],
        hint: str = "",
        severity: Severity = "error",
    ) -> bool:
        """Reports what the policy denies of `needs`, in one message. True if it denies nothing."""
        denied = [access for access in map(self.denied, needs) if access]
        if denied:
            severity = "warning" if self.is_permissive else severity
            self.findings.refusal(severity, location, consequence, denied, hint)
        return not denied

    def denied(self, access: Access | None) -> Access | None:
        """The part of an access that will be refused."""
        if access is None or not self.has_selinux or self.awaited_policy:
            return None
        source, target, policy = access.source, access.target, self.policy
        if not all(policy.has_type(type_of(end)) for end in (source, target)):
            return None
        refused = policy.decide(source, target, access.cls, access.permissions).denied
        if not refused or policy.primary(source) in policy.permissive:
            return None
        return Access(source, target, access.cls, refused, access.subject)

    def require_policy(self, location: Location, what: str) -> None:
        if self.awaited_policy:
            message = f"{what} comes before any policy is loaded"
            hint = f"move it after the loadpolicy at {self.awaited_policy}"
            self.findings.error(location, message, hint)

    def context(self, location: Location, context: str, *, of_process: bool) -> str | None:
        """The context if it is known and sound; otherwise says what is wrong with it."""
        if not (self.has_selinux and is_known(context)):
            return None
        if fault := self._fault_of(context, of_process):
            self.findings.error(location, *fault)
            return None
        return context

    def account(
        self, location: Location, kind: str, name: str, severity: Severity = "error"
    ) -> int | None:
        """The id of a user or group; reports an unknown one."""
        known = self.accounts[kind]
        if name.isascii() and name.isdigit():
            return int(name)
        if name not in known and is_known(name):
            settings = Location(self.blueprint.device.folder / "device.toml")
            add = f"add it under [{kind}s] in {settings}"
            if self.blueprint.device.has_foreign_root:
                add = f"add it to /etc{_ACCOUNT_FILES[kind]} of the root file system"
            close = did_you_mean(name, known) if self.may_search() else ""
            hint = f"{close} If not, {add}" if close else add
            self.findings.add(severity, location, f"unknown {kind} {name}", hint)
        return known.get(name)

    def may_search(self) -> bool:
        """A search for what was meant reads all names, so only the first faults get one."""
        self._searches += 1
        return self._searches <= _MAX_SEARCHES

    @property
    def selinuxfs_mount(self) -> str:
        """The command to suggest. A root that was built elsewhere has no /selinux."""
        point = "/selinux" if self.blueprint.tree.find("/selinux") else "/sys/fs/selinux"
        return f"mount selinuxfs selinuxfs {point}"

    def unmounted_hint(self, point: str, otherwise: str) -> str:
        """For what comes before its file system is mounted."""
        if point in self.blueprint.namespace.mounts:
            return otherwise
        return f"nothing mounts {point}; `import /init.d` brings the product's mounts"

    def missing_hint(self, path: str) -> str:
        """For a file that is not in the image."""
        name = posixpath.basename(path)
        overlay = path[1:] if path.startswith(("/system/", "/data/")) else f"root{path}"
        put = f"put it at {Location(self.blueprint.device.folder / overlay)}"
        put += ", or add its package to device.toml"
        is_foreign = self.blueprint.device.has_foreign_root
        put = "have it built into the root file system" if is_foreign else put
        if not self.may_search():
            return put
        if not is_foreign and (hint := package_hint(path, self.blueprint.device)):
            return hint
        entries = self.files.tree.entries
        elsewhere = [p for p in entries if posixpath.basename(p) == name and p != path]
        if elsewhere:
            return f"did you mean {elsewhere[0]}?"
        siblings = {posixpath.basename(p): p for p in self.files.siblings(path)}
        close = did_you_mean(name, siblings)
        return f"{close} If not, {put}" if close else put

    def _fault_of(self, context: str, of_process: bool) -> tuple[str, str] | None:
        policy, fields = self.policy, context.split(":")
        usual_role = "system_r" if of_process else OBJECT_ROLE
        if len(fields) < 3:
            return f"'{context}' is not a context", f"write system_u:{usual_role}:{fields[-1]}"
        user, role, name = fields[:3]
        if len(fields) > 3 and not policy.is_valid(context):
            ours = f"system_u:{usual_role}:{name.removesuffix('_t')}_t"
            plain = f"{user}:{role}:{name}" if user in policy.users else ours
            return f"{context} has a level, but the policy has no MLS", f"write {plain}"
        if user not in policy.users:
            return f"unknown SELinux user {user}", _one_of(user, policy.users)
        if role not in policy.roles:
            return f"unknown role {role}", _one_of(role, policy.roles)
        if name in policy.attributes:
            return f"{name} is an attribute, not a type", _one_of(name, policy.attributes[name])
        if not policy.has_type(name):
            return f"unknown type {name}", self._unknown_type_hint(name, of_process)
        return self._misuse_of(user, role, name) if of_process or role != OBJECT_ROLE else None

    def _misuse_of(self, user: str, role: str, name: str) -> tuple[str, str] | None:
        policy = self.policy
        domains, usual = policy.expand("domain"), policy.context(name)
        if domains and policy.primary(name) not in domains:
            own = name.replace("_exec_t", "_t")
            hint = f"did you mean {own}?" if own in domains else "daemon_domain(foo) declares foo_t"
            return f"{name} is not a domain", hint
        if policy.primary(name) not in policy.roles[role] or role == OBJECT_ROLE:
            hint = f"write {usual}"
            if usual.split(":")[1] == OBJECT_ROLE:
                hint = f"add to {self._te_file(name)}: role system_r types {name};"
            return f"role {role} is not authorised for {name}", hint
        if role not in policy.users[user]:
            return f"user {user} is not authorised for role {role}", f"write {usual}"
        return None

    def _unknown_type_hint(self, name: str, of_process: bool) -> str:
        stem = name.removesuffix("_t")
        declaration = f"daemon_domain({stem})" if of_process else f"type {name}, file_type;"
        if self.policy.has_type(f"{name}_t") and name.endswith("_t"):
            return f"the policy has {name}_t: write {declaration}, since the macro adds the _t"
        declare = f"add to {self._te_file(name)}: {declaration}"
        if of_process and not name.endswith("_t"):
            declare += f", and write {name}_t here"
        if not self.may_search():
            return declare
        kind = self.policy.expand("domain" if of_process else "file_type") or self.policy.types
        # Without the ending that all types share, only a true likeness counts.
        close = did_you_mean(stem, (known.removesuffix("_t") for known in sorted(kind)))
        return f"{close.removesuffix('?')}_t? If not, {declare}" if close else declare

    def _te_file(self, name: str) -> Location:
        return Location(self.blueprint.device.sepolicy / f"{name.removesuffix('_t')}.te")

    def _policy_to_load(self) -> Policy:
        """A device may bring a binary policy of its own."""
        first = next(self.blueprint.script.commands("loadpolicy"), None)
        entry = self.blueprint.tree.find(first.args[0] if first else POLICY)
        if first and entry and entry.source and entry.source != self.blueprint.policy.binary:
            try:
                return Policy(entry.source)
            except HandsetError:
                hint = f"the build writes the policy to {POLICY}, unless root/ has that file"
                self.findings.error(first.location, f"{first.args[0]} is not a binary policy", hint)
        return Policy(self.blueprint.policy.binary)

    def _read_ids(self, path: str) -> dict[str, int]:
        entry = self.blueprint.tree.find(path) or self.blueprint.tree.find(f"/etc{path}")
        text = entry.read().decode(errors="replace") if entry and entry.kind == "file" else ""
        rows = [line.split(":") for line in text.splitlines()]
        return {"root": 0} | {r[0]: int(r[2]) for r in rows if len(r) > 2 and r[2].isdecimal()}


def _one_of(word: str, known: Iterable[str]) -> str:
    names = sorted(known)
    return did_you_mean(word, names) or f"the policy has {', '.join(names[:8])}"
