"""What a policy's rules grant."""

from collections.abc import Sequence
from dataclasses import dataclass

from handset.selinux.query import Policy

WRITE = "write append"
# Pairs of a class and permissions, of which any one is enough.
Access = Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Rights:
    """A policy, asked in the types of its sources even where the build has merged them.

    Being permissive grants nothing here: it is a fault of its own, and must not make a domain
    the owner of everything.
    """

    policy: Policy
    merged: dict[str, tuple[str, ...]]

    def may(self, domain: str, target: str, cls: str, any_of: str) -> bool:
        if cls not in self.policy.classes:
            return False
        wanted = set(any_of.split())
        return any(
            self.policy.allowed(domain, name, cls) & wanted
            for name in (target, *self.merged.get(target, ()))
        )

    def has(self, domain: str, target: str, access: Access) -> bool:
        return any(self.may(domain, target, *need) for need in access)

    def capable(self, domain: str, capability: str) -> bool:
        return self.may(domain, domain, "capability", capability)

    def named_in_rules(self, domain: str, target: str, access: Access) -> set[str]:
        """What the rules that grant this call the target: its type, or attributes of it."""
        return {
            rule.target
            for cls, any_of in access
            for rule in self.policy.rules(domain, target, cls)
            if rule.enabled and rule.permissions & set(any_of.split())
        }
