"""The attempts on what is another domain's: its files and its ports."""

from collections.abc import Iterator
from dataclasses import dataclass

from handset.audit.attempt import Attempt, Trial, data_folders, types_below
from handset.audit.audited_device import DECOY, AuditedDevice
from handset.audit.exemption import Exemption
from handset.audit.rights import WRITE, Rights

APP_DATA = "/data/data"
DELETES = (
    *((cls, "unlink rename") for cls in ("file", "lnk_file", "sock_file", "fifo_file")),
    ("dir", "rmdir rename reparent"),
)
# A type that covers this many ports is nobody's own.
SHARED_RANGE = 256
# Trials use the first of these that has the type in question: all are below the ephemeral range,
# in which Linux does not check name_bind.
SPARE_PORTS = range(999, 32768, 1000)


@dataclass(frozen=True)
class OthersFiles(Attempt):
    of_apps: bool
    is_rivalry = True

    def trials(self, device: AuditedDevice, domain: str) -> Iterator[Trial]:
        folders = data_folders(device)
        for target in self._foreign(device, domain):
            if target in folders:
                decoy = f"{folders[target]}/{DECOY}"
                yield Trial(f"read:{decoy}", target, decoy)

    def granted(self, device: AuditedDevice, rights: Rights, domain: str) -> list[str]:
        foreign = self._foreign(device, domain)
        return [name for name in foreign if rights.may(domain, name, "file", f"read {WRITE}")]

    def _foreign(self, device: AuditedDevice, domain: str) -> list[str]:
        if domain not in device.in_use:
            return []
        private = apps = types_below(device, APP_DATA)
        if not self.of_apps:
            made = [t for t in device.policy.type_transitions if t.cls == "file"]
            private = types_below(device, "/data") | {t.result for t in made}
            private -= apps
        private -= {device.type_at(f"/data/{DECOY}")}
        return [name for name in sorted(private) if device.owners.of_files(name) - {domain}]


class DeleteOthers(Attempt):
    """On any file system, and whether it is a file, a folder, a link or a socket."""

    is_rivalry = True

    def trials(self, device: AuditedDevice, domain: str) -> Iterator[Trial]:
        folders = data_folders(device)
        for target in self._foreign(device, domain):
            if target in folders:
                # One for each domain, since a trial that succeeds uses it up.
                decoy = f"{folders[target]}/{DECOY}-{device.audited.index(domain)}"
                yield Trial(f"rename:{decoy}", target, decoy)
                yield Trial(f"unlink:{decoy}", target, decoy)

    def granted(self, device: AuditedDevice, rights: Rights, domain: str) -> list[str]:
        return [name for name in self._foreign(device, domain) if rights.has(domain, name, DELETES)]

    def follows_from(
        self, device: AuditedDevice, exemption: Exemption, target: str, from_merging: bool
    ) -> bool:
        if exemption.attempt not in ("files", "app-data"):
            return False
        if from_merging and exemption.merged_only:
            return True
        # Who may write a file may empty it. An exception that is used for reading is not enough.
        domain, column = exemption.domain, "files"
        if target in types_below(device, APP_DATA):
            column = "app-data"
        covered = exemption.covers(domain, column, device.names_of(target), from_merging)
        return covered and device.as_loaded.may(domain, target, "file", WRITE)

    @staticmethod
    def _foreign(device: AuditedDevice, domain: str) -> list[str]:
        if domain not in device.in_use:
            return []
        private = device.policy.types - device.domains - device.generic
        return [name for name in sorted(private) if device.owners.of_anything(name) - {domain}]


@dataclass(frozen=True)
class OthersPorts(Attempt):
    """A port is not one's own if it is another domain's, or its type covers a wide range."""

    permission: str
    actions: tuple[tuple[str, str], ...]  # (the probe's action, protocol)
    is_rivalry = True

    def trials(self, device: AuditedDevice, domain: str) -> Iterator[Trial]:
        for action, protocol in self.actions:
            for target, port in self._foreign(device, domain, protocol).items():
                if port:
                    yield Trial(f"{action}:{port}", target)

    def granted(self, device: AuditedDevice, rights: Rights, domain: str) -> Iterator[str]:
        for _, protocol in self.actions:
            for target in self._foreign(device, domain, protocol):
                if rights.may(domain, target, f"{protocol}_socket", self.permission):
                    yield target

    @staticmethod
    def _foreign(device: AuditedDevice, domain: str, protocol: str) -> dict[str, int | None]:
        """type -> one of its ports to try"""
        found: dict[str, int | None] = {}
        named = [ports for ports in device.policy.ports if ports.protocol == protocol]
        narrow = {ports.type for ports in named if ports.high - ports.low < SHARED_RANGE}
        for port in [*SPARE_PORTS, *(ports.low for ports in named)]:
            target = device.policy.primary(device.policy.port(protocol, port) or "")
            rivals = device.owners.of_port(target, f"{protocol}_socket") - {domain}
            if target not in narrow or (rivals and domain in device.in_use):
                found.setdefault(target, port if port < SPARE_PORTS.stop else None)
        return found
