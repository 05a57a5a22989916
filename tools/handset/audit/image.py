"""What the audit needs to know of a device: its domains, its labels, and what they may do."""

from dataclasses import dataclass

from handset.build.product import Product
from handset.build.rc import Service
from handset.policy.query import Policy, type_of

INIT = "init_t"
# The audit's premise is that these are not subverted.
TRUSTED = frozenset({"kernel_t", "init_early_t", INIT, "sysadm_t"})
SHELL = "shell_t"


@dataclass(frozen=True)
class Rights:
    """A policy, asked in the types of its sources even where the build has merged them."""

    policy: Policy
    merged: dict[str, tuple[str, ...]]

    def may(self, domain: str, target: str, cls: str, any_of: str) -> bool:
        if cls not in self.policy.classes:
            return False
        wanted = set(any_of.split())
        return domain in self.policy.permissive or any(
            self.policy.allowed(domain, name, cls) & wanted
            for name in (target, *self.merged.get(target, ()))
        )

    def capable(self, domain: str, capability: str) -> bool:
        return self.may(domain, domain, "capability", capability)


class Image:
    def __init__(self, product: Product) -> None:
        self.tree = product.tree
        self.script = product.script
        self.labels = product.policy.labels
        self.policy = Policy(product.policy.unmerged)
        self.as_written = self.as_loaded = Rights(self.policy, {})
        if merge := product.policy.merge:
            self.as_loaded = Rights(Policy(product.policy.binary), merge.merged)
        self.domains = self.policy.expand("domain")
        self.audited = sorted(self.domains - TRUSTED - {SHELL})
        self.services = {
            service.name: domain
            for service in self.script.services
            if service.valid and (domain := self._domain_of(service))
        }

    def can_be_probed(self, domain: str) -> bool:
        """Whether init may start a program in it. zygote's children have none to swap."""
        return self.as_written.may(INIT, domain, "process", "transition")

    def type_at(self, path: str, kind: str = "file") -> str:
        """As the boot script leaves it: `chcon` has the last word."""
        chosen = [c.args[1] for c in self.script.commands("chcon") if c.args[0] == path]
        label = chosen[-1] if chosen else self.labels.type_of(path, kind)
        return self.policy.primary(label or "unlabeled_t")

    def _domain_of(self, service: Service) -> str | None:
        if service.context:
            return self.policy.primary(service.context.args[0])
        program = self.type_at(self.tree.resolve(service.program))
        context = self.policy.transition(INIT, program, "process")
        return type_of(context) if context else None
