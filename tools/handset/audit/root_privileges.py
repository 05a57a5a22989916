"""The attempts to use root's powers over the whole device: init's properties, and capabilities."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from handset.audit.attempt import Attempt, Trial
from handset.audit.audited_device import AuditedDevice
from handset.audit.exemption import Exemption
from handset.audit.rights import WRITE, Rights

STORED_PROPERTIES = "persist_props_t"
# No property, service or power command has this name. So it gets the label of all the unnamed
# ones, and init does nothing for it.
_UNNAMED = "_audit"
_SETTINGS = (
    _UNNAMED,
    f"persist.{_UNNAMED}",
    "ctl.start",
    "ctl.stop",
    "ctl.restart",
    "sys.powerctl",
)
_LOAD_RC = "ctl.load"
_STORES = (("file", f"{WRITE} create unlink rename"), ("lnk_file", "create"), ("dir", "rename"))


class SetProperties(Attempt):
    def trials(self, device: AuditedDevice, domain: str) -> Iterator[Trial]:
        for name in _SETTINGS:
            key = f"{name}${_UNNAMED}" if name.startswith("ctl.") else name
            if target := self._type_of(device, key):
                yield Trial(f"setprop:{name}={_UNNAMED}", target, asks_init_for=key)

    def granted(self, device: AuditedDevice, rights: Rights, domain: str) -> Iterator[str]:
        def sets(name: str) -> bool:
            return rights.may(domain, name, "property_service", "set")

        wide = {trial.target for trial in self.trials(device, domain)}
        wide.update(filter(None, [self._type_of(device, _LOAD_RC)]))
        yield from filter(sets, wide)
        labels = {device.policy.primary(rule.context) for rule in device.properties.rules}
        narrow = (labels & device.policy.types) - wide
        if all(map(sets, narrow)):
            homes = device.owners.homes
            yield from (name for name in narrow if homes(name) and domain not in homes(name))
        # As written: on `stock` this comes with all of /data, which `files` reports.
        if device.as_written.has(domain, STORED_PROPERTIES, _STORES):
            yield STORED_PROPERTIES

    @staticmethod
    def _type_of(device: AuditedDevice, key: str) -> str | None:
        rule = device.properties.lookup(key)
        known = rule and device.policy.is_valid(rule.context)
        return device.policy.primary(rule.context) if rule and known else None


@dataclass(frozen=True)
class HoldCapabilities(Attempt):
    """Those that do their harm with no further check by SELinux. They are the targets."""

    # capability -> the attempt that cannot be made without it
    needed_for: Mapping[str, Attempt | None]

    def trials(self, device: AuditedDevice, domain: str) -> list[Trial]:
        return [Trial(name, name) for name in self.needed_for]

    def granted(self, device: AuditedDevice, rights: Rights, domain: str) -> list[str]:
        return [name for name in self.needed_for if rights.capable(domain, name)]

    def follows_from(
        self, device: AuditedDevice, exemption: Exemption, target: str, from_merging: bool
    ) -> bool:
        job, domain = self.needed_for[target], exemption.domain
        return job is not None and any(
            exemption.covers(domain, job.name, device.names_of(name), False)
            for name in job.granted(device, device.as_written, domain)
        )
