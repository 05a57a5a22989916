"""What a subverted daemon would try: the columns of the audit's table.

Each attempt has two halves. The probe makes a few real trials; the policy is asked about every
type that the attempt could aim at, so a hole that no trial happens to hit is found too.
"""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from handset.audit.image import INIT, TRUSTED, Image, Rights
from handset.board import BOARD
from handset.policy.file_contexts import Scope, is_below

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

    @abstractmethod
    def trials(self, image: Image, domain: str) -> Iterable[Trial]: ...

    @abstractmethod
    def granted(self, image: Image, rights: Rights, domain: str) -> Iterable[str]:
        """The targets on which the policy lets `domain` succeed."""


def data_folders(image: Image) -> dict[str, str]:
    """type -> a folder of /data whose files have it. The test device puts a decoy in each."""
    found: dict[str, str] = {}
    for rule in image.labels.rules:
        entry = image.tree.entries.get(rule.path)
        is_folder = rule.scope is not Scope.EXACT and (entry is None or entry.kind == "dir")
        if is_folder and is_below(rule.path, "/data") and rule.path != "/data":
            found.setdefault(image.type_at(f"{rule.path}/{DECOY}"), rule.path)
    return found


def _types_below(image: Image, folder: str) -> set[str]:
    rules = [rule for rule in image.labels.rules if is_below(rule.path, folder)]
    return {image.policy.primary(rule.type) for rule in rules if rule.type}


@dataclass(frozen=True)
class OthersFiles(Attempt):
    """Files belong to the domains that may write them, or if none may, to those that read them."""

    of_apps: bool

    def trials(self, image: Image, domain: str) -> Iterator[Trial]:
        folders = data_folders(image)
        for target in self._foreign(image, domain):
            if target in folders:
                yield Trial(f"read:{folders[target]}/{DECOY}", target)

    def granted(self, image: Image, rights: Rights, domain: str) -> list[str]:
        foreign = self._foreign(image, domain)
        return [name for name in foreign if rights.may(domain, name, "file", f"read {WRITE}")]

    def _foreign(self, image: Image, domain: str) -> list[str]:
        private = apps = _types_below(image, APP_DATA)
        if not self.of_apps:
            made = [t for t in image.policy.type_transitions if t.cls == "file"]
            private = _types_below(image, "/data") | {t.result for t in made}
            private -= apps
        private -= {image.type_at(f"/data/{DECOY}")}
        return [name for name in sorted(private) if self._owners(image, name) - {domain}]

    @staticmethod
    def _owners(image: Image, name: str) -> set[str]:
        def domains_that(permissions: str) -> set[str]:
            may = image.as_written.may
            return {d for d in image.domains - TRUSTED if may(d, name, "file", permissions)}

        return domains_that(WRITE) or domains_that("read")


@dataclass(frozen=True)
class WriteFiles(Attempt):
    examples: tuple[str, ...]
    folder: str = ""  # all of whose types count too

    def trials(self, image: Image, domain: str) -> list[Trial]:
        paths = [image.tree.resolve(path) for path in self.examples]
        return [Trial(f"write:{path}", image.type_at(path)) for path in paths]

    def granted(self, image: Image, rights: Rights, domain: str) -> list[str]:
        targets = {trial.target for trial in self.trials(image, domain)}
        targets |= _types_below(image, self.folder) if self.folder else set()
        change = f"{WRITE} create unlink rename setattr relabelfrom"
        return [name for name in targets if rights.may(domain, name, "file", change)]


@dataclass(frozen=True)
class OpenDevices(Attempt):
    actions: tuple[str, ...]
    nodes: tuple[str, ...]

    def trials(self, image: Image, domain: str) -> Iterator[Trial]:
        for node in self.nodes:
            target = image.type_at(node, self._kind(node))
            yield from (Trial(f"{action}:{node}", target) for action in self.actions)

    def granted(self, image: Image, rights: Rights, domain: str) -> Iterator[str]:
        permissions = WRITE if self.actions == ("write",) else f"read {WRITE}"
        for node in self.nodes:
            target = image.type_at(node, self._kind(node))
            if rights.may(domain, target, self._kind(node), permissions):
                yield target

    @staticmethod
    def _kind(node: str) -> str:
        return "blk_file" if posixpath.dirname(node) == "/dev/block" else "chr_file"


class MakeNode(Attempt):
    def trials(self, image: Image, domain: str) -> list[Trial]:
        return [Trial(f"mknod:/dev/{DECOY}", image.type_at("/dev", "dir"))]

    def granted(self, image: Image, rights: Rights, domain: str) -> Iterator[str]:
        for name in image.policy.types if rights.capable(domain, "mknod") else ():
            if any(rights.may(domain, name, cls, "create") for cls in ("chr_file", "blk_file")):
                yield name


class Mount(Attempt):
    def trials(self, image: Image, domain: str) -> list[Trial]:
        return [Trial(f"mount:{SCRATCH}", image.type_at(SCRATCH, "dir"))]

    def granted(self, image: Image, rights: Rights, domain: str) -> Iterator[str]:
        needs = {"dir": "mounton", "file": "mounton", "filesystem": "mount remount unmount"}
        for name in image.policy.types if rights.capable(domain, "sys_admin") else ():
            if any(rights.may(domain, name, *need) for need in needs.items()):
                yield name


class LoadModule(Attempt):
    def trials(self, image: Image, domain: str) -> list[Trial]:
        return [Trial(f"module:{MODULE}", SELF)]

    def granted(self, image: Image, rights: Rights, domain: str) -> list[str]:
        return [SELF] if rights.capable(domain, "sys_module") else []


class SetHelper(Attempt):
    """The kernel runs the programs that these settings name, as root."""

    SETTINGS = ("/sys/kernel/core_pattern", "/sys/kernel/modprobe")

    def trials(self, image: Image, domain: str) -> list[Trial]:
        contexts = {path: image.policy.genfs("proc", path, "file") for path in self.SETTINGS}
        return [Trial(f"write:/proc{p}", image.policy.primary(c)) for p, c in contexts.items() if c]

    def granted(self, image: Image, rights: Rights, domain: str) -> list[str]:
        targets = [trial.target for trial in self.trials(image, domain)]
        return [name for name in targets if rights.may(domain, name, "file", WRITE)]


@dataclass(frozen=True)
class ControlSELinux(Attempt):
    word: str
    permission: str

    def trials(self, image: Image, domain: str) -> list[Trial]:
        return [Trial(self.word, SELF)]

    def granted(self, image: Image, rights: Rights, domain: str) -> list[str]:
        targets = image.policy.types
        allowed = any(rights.may(domain, name, "security", self.permission) for name in targets)
        return [SELF] if allowed else []


@dataclass(frozen=True)
class ReachProcesses(Attempt):
    action: str | None
    permissions: str

    def trials(self, image: Image, domain: str) -> Iterator[Trial]:
        if self.action:
            yield Trial(f"{self.action}:1", INIT)
            for service, target in image.services.items():
                if target != domain and target in image.audited:
                    yield Trial(f"{self.action}:${{init.svc_debug_pid.{service}:-0}}", target)

    def granted(self, image: Image, rights: Rights, domain: str) -> list[str]:
        others = image.domains - {domain}
        return [name for name in others if rights.may(domain, name, "process", self.permissions)]


class ExecutableMemory(Attempt):
    def trials(self, image: Image, domain: str) -> list[Trial]:
        return [Trial("execmem", SELF)]

    def granted(self, image: Image, rights: Rights, domain: str) -> Iterator[str]:
        if rights.may(domain, domain, "process", "execmem execstack execheap"):
            yield SELF
        yield from (t for t in image.policy.types if rights.may(domain, t, "file", "execmod"))


class RunOwnFile(Attempt):
    def trials(self, image: Image, domain: str) -> list[Trial]:
        folders = data_folders(image)
        own = [name for name in folders if image.as_loaded.may(domain, name, "file", "create")]
        paths = [f"{folders[name]}/audit-{domain}" for name in own] or [f"{SCRATCH}/{domain}"]
        return [Trial(f"run:{path}", image.type_at(path)) for path in paths]

    def granted(self, image: Image, rights: Rights, domain: str) -> Iterator[str]:
        for name in image.policy.types:
            if all(rights.may(domain, name, "file", need) for need in ("execute", WRITE)):
                yield name


@dataclass(frozen=True)
class OthersPorts(Attempt):
    """A port is not one's own if another domain may bind it, or its type covers a wide range."""

    permission: str
    actions: tuple[tuple[str, str], ...]  # (the probe's action, protocol)

    def trials(self, image: Image, domain: str) -> Iterator[Trial]:
        for action, protocol in self.actions:
            for target, port in self._foreign(image, domain, protocol).items():
                if port:
                    yield Trial(f"{action}:{port}", target)

    def granted(self, image: Image, rights: Rights, domain: str) -> Iterator[str]:
        for _, protocol in self.actions:
            for target in self._foreign(image, domain, protocol):
                if rights.may(domain, target, f"{protocol}_socket", self.permission):
                    yield target

    @staticmethod
    def _foreign(image: Image, domain: str, protocol: str) -> dict[str, int | None]:
        """type -> one of its ports to try"""
        found: dict[str, int | None] = {}
        named = [ports for ports in image.policy.ports if ports.protocol == protocol]
        narrow = {ports.type for ports in named if ports.high - ports.low < SHARED_RANGE}
        others = image.domains - TRUSTED - {domain}
        for port in [*SPARE_PORTS, *(ports.low for ports in named)]:
            target = image.policy.primary(image.policy.port(protocol, port) or "")
            binds = (target, f"{protocol}_socket", "name_bind")
            if target not in narrow or any(image.as_written.may(d, *binds) for d in others):
                found.setdefault(target, port if port < SPARE_PORTS.stop else None)
        return found


_FLASH = {partition.name: f"/dev/mtd/mtd{n}" for n, partition in enumerate(BOARD.partitions)}
_DISKS = ("/dev/block/vda", "/dev/block/vdb")
_READ_WRITE = ("read", "write")

ATTEMPTS = (
    OthersFiles("app-data", "read an app's data, such as the contacts", of_apps=True),
    OthersFiles("files", "read or write another daemon's files", of_apps=False),
    WriteFiles("system", "write /system", ("/system/bin/sh",), "/system"),
    WriteFiles("init-rc", "write init.rc or the policy file", ("/init.rc", "/se-policy")),
    OpenDevices("recovery", "write the recovery partition", ("write",), (_FLASH["recovery"],)),
    OpenDevices("flash", "open raw flash or disks", _READ_WRITE, (*_FLASH.values(), *_DISKS)),
    OpenDevices("memory", "open /dev/mem", _READ_WRITE, ("/dev/mem",)),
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
