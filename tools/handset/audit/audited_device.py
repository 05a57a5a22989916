"""What the audit needs to know of a device: its domains, its labels, and what they may do."""

from dataclasses import dataclass

from handset.policy.blueprint import INIT, Blueprint, BootedDevice
from handset.selinux.query import Policy

EARLY_INIT = "init_early_t"
# The audit's premise is that these are not subverted.
TRUSTED = frozenset({"kernel_t", EARLY_INIT, INIT, "sysadm_t"})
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


class AuditedDevice(BootedDevice):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint, as_written=True)
        self.tree, self.board = blueprint.tree, blueprint.device.board
        self.as_written = self.as_loaded = Rights(self.policy, {})
        if merge := blueprint.policy.merge:
            self.as_loaded = Rights(Policy(blueprint.policy.binary), merge.merged)
        self.domains = self.policy.expand("domain")
        self.audited = sorted(self.domains - TRUSTED - {SHELL})
        self.in_use = self._domains_in_use()

    def can_be_probed(self, domain: str) -> bool:
        """Whether init may start a program in it. zygote's children have none to swap."""
        return self.as_written.may(INIT, domain, "process", "transition")

    def _domains_in_use(self) -> set[str]:
        """Those that the boot script starts, and all that their processes may enter.

        A domain that runs nothing has no files or ports that another could take from it.
        """
        programs = (program for program in self.blueprint.script.programs() if program.valid)
        found = {"kernel_t", *filter(None, map(self.domain_of, programs))} & self.domains
        # init may enter every daemon's domain, but does so only as the script says.
        pending = list(found - {INIT})
        while pending:
            source = pending.pop()
            entered = {
                domain
                for domain in self.domains - found - {INIT, EARLY_INIT}
                if self.as_written.may(source, domain, "process", "transition dyntransition")
            }
            found |= entered
            pending += entered
        return found - TRUSTED
