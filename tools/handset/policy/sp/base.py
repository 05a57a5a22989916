"""What the hand-written policy declares and grants, read from its compiled form."""

import functools
from collections import defaultdict
from collections.abc import Iterator

from handset.model.labels import type_of
from handset.selinux import cil
from handset.selinux.cil import Allow, Listing


class BasePolicy:
    def __init__(self, listing: Listing) -> None:
        self.listing = listing
        self.attributes = listing.attributes_of  # of each type
        self.classes = listing.classes
        self.file_systems = listing.file_systems
        self.domains = sorted(listing.expand("domain"))
        self.sids = {name: cil.context_text(c) for _, name, c in listing.all("sidcontext")}
        self.ports = [
            (protocol, cil.port_range(ports), cil.context_text(context))
            for _, protocol, ports, context in listing.all("portcon")
        ]
        self._allows: dict[tuple[str, str], list[Allow]] = defaultdict(list)
        for rule in listing.allows():
            self._allows[rule.target, rule.tclass].append(rule)
        self._transitions = {
            (t.source, t.target, t.tclass, t.name): t.result for t, _ in listing.transitions()
        }
        self._granted: dict[tuple[str, str, str], frozenset[str]] = {}

    def primary(self, type_or_context: str) -> str:
        return self.listing.actual(type_of(type_or_context))

    def declares(self, name: str) -> bool:
        listing = self.listing
        return name in listing.types or name in listing.aliases or name in listing.attributes

    def roles_of(self, domain: str) -> set[str]:
        pairs = self.listing.all("roletype")
        return {role for _, role, name in pairs if name == self.primary(domain)} - {"object_r"}

    def prefixes(self, fs_type: str) -> dict[str, str]:
        """The contexts that genfscon gives to files of every kind, by prefix."""
        rules = self.file_systems.genfs.get(fs_type, ())
        return {rule.prefix: rule.context for rule in rules if rule.kind is None}

    def granted(self, source: str, target: str, cls: str) -> frozenset[str]:
        """The permissions that hold whatever the booleans are."""
        key = (source, target, cls)
        if key not in self._granted:
            rules = (rule for rule in self._matching(source, target, cls) if not rule.condition)
            self._granted[key] = frozenset().union(*(rule.permissions for rule in rules))
        return self._granted[key]

    def may(self, source: str, target: str, cls: str, permissions: str) -> bool:
        """Whether any of the permissions holds under some setting of the booleans."""
        wanted = set(permissions.split())
        return any(rule.permissions & wanted for rule in self._matching(source, target, cls))

    def holders(self, target: str, cls: str, permission: str) -> list[str]:
        """The domains that have a permission under some setting of the booleans."""
        rules = (rule for rule in self._on(target, cls) if permission in rule.permissions)
        sources = {name for rule in rules for name in self.listing.expand(rule.source)}
        return [name for name in self.domains if name in sources]

    def transition(self, source: str, target: str, cls: str, name: str | None = None) -> str | None:
        """The result of the type_transition with just this file name, or with none."""
        return self._transitions.get((self.primary(source), target, cls, name or ""))

    @functools.cached_property
    def assigned_types(self) -> frozenset[str]:
        """Types that objects get from the policy itself, whatever their path."""
        contexts = [*self.sids.values(), *self.file_systems.fs_use.values()]
        contexts += [r.context for rules in self.file_systems.genfs.values() for r in rules]
        results = (result for (*_, name), result in self._transitions.items() if not name)
        return frozenset([*map(type_of, contexts), *results])

    def _matching(self, source: str, target: str, cls: str) -> Iterator[Allow]:
        names = self.listing.names_of(self.primary(source))
        return (rule for rule in self._on(target, cls) if rule.source in names)

    def _on(self, target: str, cls: str) -> Iterator[Allow]:
        for name in self.listing.names_of(self.primary(target)):
            yield from self._allows.get((name, cls), ())
