"""A column of the audit's table: one thing that a subverted daemon would try.

Each attempt has two halves. The probe makes a few real trials; the policy is asked about every
type that the attempt could aim at, so a hole that no trial happens to hit is found too.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from handset.audit.audited_device import DECOY, AuditedDevice
from handset.audit.exemption import Exemption
from handset.audit.rights import Rights
from handset.model.labels import Scope, is_below

SELF = "self"  # the target of an attempt that has none


@dataclass(frozen=True)
class Trial:
    word: str  # the probe's argument
    target: str
    decoy: str = ""  # a file that the test device must have for it
    asks_init_for: str = ""  # the property, as init's AVC record names it


@dataclass(frozen=True)
class Attempt(ABC):
    name: str
    title: str
    # Whether its targets are what belongs to the other domains that are in use.
    is_rivalry: ClassVar[bool] = False

    @abstractmethod
    def trials(self, device: AuditedDevice, domain: str) -> Iterable[Trial]: ...

    @abstractmethod
    def granted(self, device: AuditedDevice, rights: Rights, domain: str) -> Iterable[str]:
        """The targets on which the policy lets `domain` succeed."""

    def follows_from(
        self, device: AuditedDevice, exemption: Exemption, target: str, from_merging: bool
    ) -> bool:
        """Whether the domain's exception for another attempt already gives the reason."""
        return False


def data_folders(device: AuditedDevice) -> dict[str, str]:
    """type -> a folder of /data whose files have it. The test device puts a decoy in each."""
    found: dict[str, str] = {}
    for rule in device.labels.file_contexts.rules:
        entry = device.tree.entries.get(rule.path)
        is_folder = rule.scope is not Scope.EXACT and (entry is None or entry.kind == "dir")
        if is_folder and is_below(rule.path, "/data") and rule.path != "/data":
            found.setdefault(device.type_at(f"{rule.path}/{DECOY}"), rule.path)
    return found


def types_below(device: AuditedDevice, folder: str) -> set[str]:
    rules = [rule for rule in device.labels.file_contexts.rules if is_below(rule.path, folder)]
    return {device.policy.primary(rule.type) for rule in rules if rule.type}
