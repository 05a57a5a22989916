"""Questions to a compiled policy. libsepol reads the file and makes every decision.

A source or target may be a whole context or a bare type. A bare type stands for its usual
context: the first role that may hold it, or object_r.
"""

import contextlib
import functools
import socket
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from handset.host.errors import HandsetError
from handset.model.file_labels import FileSystemRules, GenfsRule
from handset.model.labels import type_of
from handset.selinux.query_sepol import Sepol

OBJECT_ROLE = "object_r"
_PROTOCOLS = {"tcp": socket.IPPROTO_TCP, "udp": socket.IPPROTO_UDP, "dccp": 33, "sctp": 132}

Reason = Literal["rule", "constraint", "role", "bounds"]
_REASONS: dict[int, Reason] = {1: "rule", 2: "constraint", 4: "role", 8: "bounds"}


@dataclass(frozen=True)
class Decision:
    """True if all that was asked for is allowed."""

    denied: frozenset[str]
    silenced: frozenset[str]  # those of `denied` that a dontaudit rule keeps out of the log
    reason: Reason | None  # what is missing or in the way; "role" is a missing role allow

    def __bool__(self) -> bool:
        return not self.denied


@dataclass(frozen=True)
class Rule:
    """An allow or dontaudit rule as compiled: source and target may be attributes."""

    source: str
    target: str
    cls: str
    permissions: frozenset[str]
    booleans: tuple[str, ...] = ()
    enabled: bool = True  # with the booleans at their defaults

    def __str__(self) -> str:
        target = "self" if self.target == self.source else self.target
        return f"allow {self.source} {target}:{self.cls} {braced(self.permissions)};"


@dataclass(frozen=True)
class TypeTransition:
    source: str
    target: str
    cls: str
    result: str
    name: str | None = None
    enabled: bool = True


@dataclass(frozen=True)
class PortRange:
    protocol: str
    low: int
    high: int
    type: str


def braced(names: Iterable[str]) -> str:
    """`read`, or `{ open read }`."""
    ordered = sorted(names)
    return ordered[0] if len(ordered) == 1 else f"{{ {' '.join(ordered)} }}"


def _names(permissions: str | Iterable[str]) -> frozenset[str]:
    return frozenset(permissions.split() if isinstance(permissions, str) else permissions)


class Policy:
    """A binary policy. Asking about a name that it lacks raises HandsetError."""

    def __init__(self, binary: Path) -> None:
        self._sepol = Sepol(binary)
        self._sids: dict[str, int] = {}
        tables = defaultdict(list)
        for kind, *fields in self._sepol.listing(rules=False):
            tables[kind].append(fields)

        def sets(kind: str) -> dict[str, frozenset[str]]:
            return {name: frozenset(members) for name, *members in tables[kind]}

        self.types = frozenset(primary for _, primary in tables["type"])
        self.aliases = {name: primary for name, primary in tables["type"] if name != primary}
        self.attributes = sets("attribute")  # attribute -> its types
        self.roles = sets("role")  # role -> the types that it may hold
        self.users = sets("user")  # user -> the roles that it may take
        self.permissive = frozenset(sets("permissive"))
        self.capabilities = frozenset(sets("policycap"))
        self.booleans = {name: state == "1" for name, state in tables["boolean"]}
        self._class_numbers = {row[0]: number for number, row in enumerate(tables["class"], 1)}
        self._bits = {
            name: {key: 1 << int(bit) for key, bit in (field.split("=") for field in fields)}
            for name, *fields in tables["class"]
        }
        self.classes = {name: frozenset(bits) for name, bits in self._bits.items()}
        genfs = defaultdict(list)
        for fs_type, prefix, kind, context in tables["genfs"]:
            genfs[fs_type].append(GenfsRule(prefix, context, kind or None))
        self.file_systems = FileSystemRules(dict(tables["fs_use"]), dict(genfs))
        protocols = {number: name for name, number in _PROTOCOLS.items()}
        self.ports = [
            PortRange(protocols[int(protocol)], int(low), int(high), type_of(context))
            for protocol, low, high, context in tables["port"]
        ]

    def has_type(self, name: str) -> bool:
        return name in self.types or name in self.aliases

    def primary(self, type_or_context: str) -> str:
        """The type's own name, if this is an alias or a context."""
        name = type_of(type_or_context)
        return self.aliases.get(name, name)

    def expand(self, name: str) -> frozenset[str]:
        """The types of an attribute, or the one type; nothing for an unknown name."""
        if self.has_type(name):
            return frozenset([self.primary(name)])
        return self.attributes.get(name, frozenset())

    def attributes_of(self, name: str) -> frozenset[str]:
        name = self.primary(name)
        return frozenset(key for key, types in self.attributes.items() if name in types)

    def is_valid(self, context: str) -> bool:
        return self._sepol.sid(context) is not None

    def context(self, type_or_context: str) -> str:
        """The usual context of a type; a context as it is."""
        if ":" in type_or_context:
            return type_or_context
        name = self.primary(type_or_context)
        for role in sorted(self.roles, key=lambda role: role != "system_r"):
            for user, roles in self.users.items():
                if role != OBJECT_ROLE and role in roles and name in self.roles[role]:
                    return f"{user}:{role}:{name}"
        return f"{next(iter(self.users))}:{OBJECT_ROLE}:{name}"

    def allowed(self, source: str, target: str, cls: str) -> frozenset[str]:
        """Every permission of the class that source has on target."""
        vector, _, _ = self._sepol.decide(self._sid(source), self._sid(target), self._class(cls), 0)
        return self._permissions(cls, vector)

    def decide(
        self, source: str, target: str, cls: str, permissions: str | Iterable[str]
    ) -> Decision:
        """Permissions are names, or one string of them. An undeclared one is denied."""
        wanted, bits = _names(permissions), self._bits.get(cls)
        if bits is None:
            return Decision(wanted, frozenset(), "rule")
        requested = sum(bits.get(name, 0) for name in wanted)
        allowed, logged, reasons = self._sepol.decide(
            self._sid(source), self._sid(target), self._class(cls), requested
        )
        denied = frozenset(name for name in wanted if not bits.get(name, 0) & allowed)
        reason: Reason = next((name for bit, name in _REASONS.items() if reasons & bit), "rule")
        silenced = denied & self._permissions(cls, ~logged)
        return Decision(denied, silenced, reason if denied else None)

    def transition(self, source: str, target: str, cls: str, name: str | None = None) -> str | None:
        """The context of a new process or object; None if the result would not be valid.

        Target is the program, or the directory in which a file called `name` is made.
        """
        result = self._sepol.transition(self._sid(source), self._sid(target), self._class(cls))
        if result is None or name is None:
            return result
        key = (self.primary(source), self.primary(target), cls, name)
        for rule in self.type_transitions:
            if (rule.source, rule.target, rule.cls, rule.name) == key:
                return f"{result.rpartition(':')[0]}:{rule.result}"
        return result

    def genfs(self, filesystem: str, path: str = "/", cls: str = "dir") -> str | None:
        """The context that genfscon gives a path within proc, sysfs and the like."""
        return self._sepol.genfs(filesystem, path, self._class(cls))

    def port(self, protocol: str, number: int) -> str | None:
        """The context of a port; that of the initial SID `port` if no portcon names it."""
        return self._sepol.port(_PROTOCOLS[protocol], number)

    @contextlib.contextmanager
    def with_booleans(self, values: dict[str, bool]) -> Iterator[None]:
        """Decisions within the block see these values."""
        before = dict(self.booleans)
        try:
            self.set_booleans(values)
            yield
        finally:
            self.set_booleans(before)

    def set_booleans(self, values: dict[str, bool]) -> None:
        for name, value in values.items():
            if self.booleans.get(name) != value:
                self._sepol.set_boolean(name, value)
                self.booleans[name] = value

    def booleans_granting(
        self, source: str, target: str, cls: str, permissions: str | Iterable[str]
    ) -> dict[str, bool]:
        """Each boolean that alone would turn this denial into a grant, with the value it needs."""
        wanted, found = _names(permissions), {}
        if not self.decide(source, target, cls, wanted):
            for name, value in sorted(self.booleans.items()):
                with self.with_booleans({name: not value}):
                    if self.decide(source, target, cls, wanted):
                        found[name] = not value
        return found

    def rules(
        self,
        source: str | None = None,
        target: str | None = None,
        cls: str | None = None,
        *,
        kind: Literal["allow", "dontaudit"] = "allow",
    ) -> list[Rule]:
        """The rules that cover these types, by name or through an attribute."""
        sources, targets = (
            name and {self.primary(name), *self.attributes_of(name)} for name in (source, target)
        )
        return [
            rule
            for rule in self._access_rules[kind]
            if (not sources or rule.source in sources)
            and (not targets or rule.target in targets)
            and cls in (None, rule.cls)
        ]

    def access(self, source: str) -> dict[tuple[str, str], frozenset[str]]:
        """All that a domain may do: (target type, class) -> permissions."""
        pairs = {(t, rule.cls) for rule in self.rules(source) for t in self.expand(rule.target)}
        found = {pair: self.allowed(source, *pair) for pair in sorted(pairs)}
        return {pair: permissions for pair, permissions in found.items() if permissions}

    @functools.cached_property
    def type_transitions(self) -> list[TypeTransition]:
        found = []
        for kind, *row in self._rule_listing:
            if kind == "transition":
                found.append(TypeTransition(row[0], row[1], row[2], row[3], None, row[4] == "1"))
            elif kind == "named":
                found += [TypeTransition(s, row[0], row[1], row[2], row[3]) for s in row[4:]]
        return found

    @functools.cached_property
    def _rule_listing(self) -> list[list[str]]:
        return sorted(self._sepol.listing(rules=True))

    @functools.cached_property
    def _access_rules(self) -> dict[str, list[Rule]]:
        found: dict[str, list[Rule]] = {"allow": [], "dontaudit": []}
        for kind, source, target, cls, data, enabled, *booleans in self._rule_listing:
            if kind in ("allow", "auditdeny"):
                names = self._permissions(cls, int(data) if kind == "allow" else ~int(data))
                rule = Rule(source, target, cls, names, tuple(booleans), enabled == "1")
                found["allow" if kind == "allow" else "dontaudit"].append(rule)
        return found

    def _permissions(self, cls: str, vector: int) -> frozenset[str]:
        return frozenset(name for name, bit in self._bits[cls].items() if vector & bit)

    def _class(self, name: str) -> int:
        if name not in self._class_numbers:
            raise HandsetError(f"the policy has no class {name}")
        return self._class_numbers[name]

    def _sid(self, type_or_context: str) -> int:
        if type_or_context not in self._sids:
            sid = self._sepol.sid(self.context(type_or_context))
            if sid is None:
                noun = "valid context" if ":" in type_or_context else "type"
                raise HandsetError(f"{type_or_context} is not a {noun} of this policy")
            self._sids[type_or_context] = sid
        return self._sids[type_or_context]
