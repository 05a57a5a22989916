"""All that can be known about a boot without a kernel or an image."""

import functools
from dataclasses import dataclass

from handset.model.device import Device
from handset.model.file_labels import FileLabels
from handset.model.kernel_config import KernelConfig
from handset.model.labels import type_of
from handset.model.namespace import Namespace
from handset.model.script import Script, Service
from handset.model.tree import Tree
from handset.policy.compile import CompiledPolicy
from handset.selinux.query import Policy

POLICY = "/se-policy"
INIT = "init_t"


@dataclass(frozen=True)
class Blueprint:
    device: Device
    kernel: KernelConfig
    tree: Tree
    script: Script
    namespace: Namespace  # as booted
    policy: CompiledPolicy


class BootedDevice:
    """Its labels and domains once it has booted.

    `as_written` shows them as a kernel with path labels would have them, with no type merged.
    """

    def __init__(self, blueprint: Blueprint, *, as_written: bool = False) -> None:
        compiled = blueprint.policy
        self.blueprint, self.namespace = blueprint, blueprint.namespace
        self.policy = Policy(compiled.unmerged if as_written else compiled.binary)
        self.labels = FileLabels(
            self.namespace,
            compiled.labels,
            self.policy.file_systems,
            as_written or blueprint.kernel.has_path_labels,
            self.policy.is_valid,
        )

    def type_at(self, path: str, kind: str | None = None) -> str:
        return self.policy.primary(self.labels.expected(path, kind) or "unlabeled_t")

    def domain_of(self, service: Service) -> str | None:
        """None if it would stay in init's."""
        if service.context:
            return self.policy.primary(service.context.args[0])
        if not self.policy.has_type(INIT):
            return None
        labels = self.labels.for_transition(self.namespace.tree.resolve(service.program))
        domains = (type_of(self.policy.transition(INIT, one, "process") or INIT) for one in labels)
        return next((domain for domain in domains if domain != INIT), None)

    @functools.cached_property
    def services(self) -> dict[str, str]:
        """The domain of each that init would start."""
        valid = (service for service in self.blueprint.script.services if service.valid)
        return {service.name: domain for service in valid if (domain := self.domain_of(service))}

    def services_of(self, domain: str) -> list[str]:
        return [name for name, own in self.services.items() if own == domain]
