"""What a subverted daemon would try: the columns of the audit's table.

Each attempt has two halves. The probe makes a few real trials; the policy is asked about every
type that the attempt could aim at, so a hole that no trial happens to hit is found too.
"""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

from handset.audit.audited_device import AuditedDevice, Rights
from handset.model.board import Board
from handset.model.labels import Scope, is_below
from handset.policy.blueprint import INIT

SELF = "self"  # the target of an attempt that has none
DECOY = "audit-decoy"
SCRATCH = "/data/audit"
MODULE = "/system/lib/audit.ko"
APP_DATA = "/data/data"
WRITE = "write append"
# A type that covers this many ports is nobody's own.
SHARED_RANGE = 256
# Trials use the first of these that has the type in question: all are below the ephemeral range,
# in which Linux does not check name_bind.
SPARE_PORTS = range(999, 32768, 1000)


@dataclass(frozen=True)
class Trial:
    word: str  # the probe's argument
    target: str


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


def data_folders(device: AuditedDevice) -> dict[str, str]:
    """type -> a folder of /data whose files have it. The test device puts a decoy in each."""
    found: dict[str, str] = {}
    for rule in device.labels.file_contexts.rules:
        entry = device.tree.entries.get(rule.path)
        is_folder = rule.scope is not Scope.EXACT and (entry is None or entry.kind == "dir")
        if is_folder and is_below(rule.path, "/data") and rule.path != "/data":
            found.setdefault(device.type_at(f"{rule.path}/{DECOY}"), rule.path)
    return found


def _types_below(device: AuditedDevice, folder: str) -> set[str]:
    rules = [rule for rule in device.labels.file_contexts.rules if is_below(rule.path, folder)]
    return {device.policy.primary(rule.type) for rule in rules if rule.type}


@dataclass(frozen=True)
class OthersFiles(Attempt):
    """Files belong to the domains that may write them, or if none may, to those that read them."""

    of_apps: bool
    is_rivalry = True

    def trials(self, device: AuditedDevice, domain: str) -> Iterator[Trial]:
        folders = data_folders(device)
        for target in self._foreign(device, domain):
            if target in folders:
                yield Trial(f"read:{folders[target]}/{DECOY}", target)

    def granted(self, device: AuditedDevice, rights: Rights, domain: str) -> list[str]:
        foreign = self._foreign(device, domain)
        return [name for name in foreign if rights.may(domain, name, "file", f"read {WRITE}")]

    def _foreign(self, device: AuditedDevice, domain: str) -> list[str]:
        if domain not in device.in_use:
            return []
        private = apps = _types_below(device, APP_DATA)
        if not self.of_apps:
            made = [t for t in device.policy.type_transitions if t.cls == "file"]
            private = _types_below(device, "/data") | {t.result for t in made}
            private -= apps
        private -= {device.type_at(f"/data/{DECOY}")}
        return [name for name in sorted(private) if self._owners(device, name) - {domain}]

    @staticmethod
    def _owners(device: AuditedDevice, name: str) -> set[str]:
        def domains_that(permissions: str) -> set[str]:
            may = device.as_written.may
            return {d for d in device.in_use if may(d, name, "file", permissions)}

        return domains_that(WRITE) or domains_that("read")


@dataclass(frozen=True)
class WriteFiles(Attempt):
    examples: tuple[str, ...]
    folder: str = ""  # all of whose types count too

    def trials(self, device: AuditedDevice, domain: str) -> list[Trial]:
        paths = [device.tree.resolve(path) for path in self.examples]
        return [Trial(f"write:{path}", device.type_at(path, "file")) for path in paths]

    def granted(self, device: AuditedDevice, rights: Rights, domain: str) -> list[str]:
        targets = {trial.target for trial in self.trials(device, domain)}
        targets |= _types_below(device, self.folder) if self.folder else set()
        change = f"{WRITE} create unlink rename setattr relabelfrom"
        return [name for name in targets if rights.may(domain, name, "file", change)]


@dataclass(frozen=True)
class OpenDevices(Attempt):
    actions: tuple[str, ...]
    nodes: Callable[[Board], Iterable[str]]

    def trials(self, device: AuditedDevice, domain: str) -> Iterator[Trial]:
        for node in self.nodes(device.board):
            target = device.type_at(node, self._kind(node))
            yield from (Trial(f"{action}:{node}", target) for action in self.actions)

    def granted(self, device: AuditedDevice, rights: Rights, domain: str) -> Iterator[str]:
        permissions = WRITE if self.actions == ("write",) else f"read {WRITE}"
        for node in self.nodes(device.board):
            target = device.type_at(node, self._kind(node))
            if rights.may(domain, target, self._kind(node), permissions):
                yield target

    @staticmethod
    def _kind(node: str) -> str:
        return "blk_file" if posixpath.dirname(node) == "/dev/block" else "chr_file"


class MakeNode(Attempt):
    def trials(self, device: AuditedDevice, domain: str) -> list[Trial]:
        return [Trial(f"mknod:/dev/{DECOY}", device.type_at("/dev", "dir"))]

    def granted(self, device: AuditedDevice, rights: Rights, domain: str) -> Iterator[str]:
        for name in device.policy.types if rights.capable(domain, "mknod") else ():
            if any(rights.may(domain, name, cls, "create") for cls in ("chr_file", "blk_file")):
                yield name


class Mount(Attempt):
    def trials(self, device: AuditedDevice, domain: str) -> list[Trial]:
        return [Trial(f"mount:{SCRATCH}", device.type_at(SCRATCH, "dir"))]

    def granted(self, device: AuditedDevice, rights: Rights, domain: str) -> Iterator[str]:
        needs = {"dir": "mounton", "file": "mounton", "filesystem": "mount remount unmount"}
        for name in device.policy.types if rights.capable(domain, "sys_admin") else ():
            if any(rights.may(domain, name, *need) for need in needs.items()):
                yield name


class LoadModule(Attempt):
    def trials(self, device: AuditedDevice, domain: str) -> list[Trial]:
        return [Trial(f"module:{MODULE}", SELF)]

    def granted(self, device: AuditedDevice, rights: Rights, domain: str) -> list[str]:
        return [SELF] if rights.capable(domain, "sys_module") else []


class SetHelper(Attempt):
    """The kernel runs the programs that these settings name, as root."""

    SETTINGS = ("/sys/kernel/core_pattern", "/sys/kernel/modprobe")

    def trials(self, device: AuditedDevice, domain: str) -> list[Trial]:
        contexts = {path: device.policy.genfs("proc", path, "file") for path in self.SETTINGS}
        return [
            Trial(f"write:/proc{p}", device.policy.primary(c)) for p, c in contexts.items() if c
        ]

    def granted(self, device: AuditedDevice, rights: Rights, domain: str) -> list[str]:
        targets = [trial.target for trial in self.trials(device, domain)]
        return [name for name in targets if rights.may(domain, name, "file", WRITE)]


@dataclass(frozen=True)
class ControlSELinux(Attempt):
    word: str
    permission: str

    def trials(self, device: AuditedDevice, domain: str) -> list[Trial]:
        return [Trial(self.word, SELF)]

    def granted(self, device: AuditedDevice, rights: Rights, domain: str) -> list[str]:
        targets = device.policy.types
        allowed = any(rights.may(domain, name, "security", self.permission) for name in targets)
        return [SELF] if allowed else []


@dataclass(frozen=True)
class ReachProcesses(Attempt):
    action: str | None
    permissions: str

    def trials(self, device: AuditedDevice, domain: str) -> Iterator[Trial]:
        if self.action:
            yield Trial(f"{self.action}:1", INIT)
            for service, target in device.services.items():
                if target != domain and target in device.audited:
                    yield Trial(f"{self.action}:${{init.svc_debug_pid.{service}:-0}}", target)

    def granted(self, device: AuditedDevice, rights: Rights, domain: str) -> list[str]:
        others = device.domains - {domain}
        return [name for name in others if rights.may(domain, name, "process", self.permissions)]


class ExecutableMemory(Attempt):
    def trials(self, device: AuditedDevice, domain: str) -> list[Trial]:
        return [Trial("execmem", SELF)]

    def granted(self, device: AuditedDevice, rights: Rights, domain: str) -> Iterator[str]:
        if rights.may(domain, domain, "process", "execmem execstack execheap"):
            yield SELF
        yield from (t for t in device.policy.types if rights.may(domain, t, "file", "execmod"))


class RunOwnFile(Attempt):
    def trials(self, device: AuditedDevice, domain: str) -> list[Trial]:
        folders = data_folders(device)
        own = [name for name in folders if device.as_loaded.may(domain, name, "file", "create")]
        paths = [f"{folders[name]}/audit-{domain}" for name in own] or [f"{SCRATCH}/{domain}"]
        return [Trial(f"run:{path}", device.type_at(path)) for path in paths]

    def granted(self, device: AuditedDevice, rights: Rights, domain: str) -> Iterator[str]:
        for name in device.policy.types:
            if all(rights.may(domain, name, "file", need) for need in ("execute", WRITE)):
                yield name


@dataclass(frozen=True)
class OthersPorts(Attempt):
    """A port is not one's own if another domain may bind it, or its type covers a wide range."""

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
        others = device.in_use - {domain} if domain in device.in_use else ()
        for port in [*SPARE_PORTS, *(ports.low for ports in named)]:
            target = device.policy.primary(device.policy.port(protocol, port) or "")
            binds = (target, f"{protocol}_socket", "name_bind")
            if target not in narrow or any(device.as_written.may(d, *binds) for d in others):
                found.setdefault(target, port if port < SPARE_PORTS.stop else None)
        return found


def _recovery(board: Board) -> list[str]:
    return [node for name, node in board.flash.nodes.items() if name == "recovery"]


def _storage(board: Board) -> list[str]:
    return [*board.flash.nodes.values(), board.system_node, board.card.node]


_READ_WRITE = ("read", "write")

ATTEMPTS = (
    OthersFiles("app-data", "read an app's data, such as the contacts", of_apps=True),
    OthersFiles("files", "read or write another daemon's files", of_apps=False),
    WriteFiles("system", "write /system", ("/system/bin/sh",), "/system"),
    WriteFiles("init-rc", "write init.rc or the policy file", ("/init.rc", "/se-policy")),
    OpenDevices("recovery", "write the recovery partition", ("write",), _recovery),
    OpenDevices("flash", "open raw flash or disks", _READ_WRITE, _storage),
    OpenDevices("memory", "open /dev/mem", _READ_WRITE, lambda _: ["/dev/mem"]),
    MakeNode("mknod", "make a device node"),
    Mount("mount", "mount or unmount"),
    LoadModule("module", "load a kernel module"),
    SetHelper("helper", "choose a program for the kernel to run"),
    ControlSELinux("policy", "load a policy", "policy:/selinux/load", "load_policy"),
    ControlSELinux("enforce", "leave enforcing mode", "setenforce:/selinux/enforce", "setenforce"),
    ReachProcesses("kill", "signal init or another domain", "signal", "signal sigkill sigstop"),
    # After `kill`: a signal to a process that the probe traces would stop it.
    ReachProcesses("ptrace", "ptrace init or another domain", "ptrace", "ptrace"),
    ReachProcesses("become", "enter another domain", None, "transition dyntransition"),
    ExecutableMemory("execmem", "make memory writable and executable"),
    RunOwnFile("run", "run a file that it wrote"),
    OthersPorts(
        "bind", "bind a port not its own", "name_bind", (("bind", "tcp"), ("bind-udp", "udp"))
    ),
    OthersPorts("connect", "connect to a port not its own", "name_connect", (("connect", "tcp"),)),
)
