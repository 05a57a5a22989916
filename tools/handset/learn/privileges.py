"""Lines for all that is not a file: ports from the trace, the rest from the denials."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from handset.learn.proposal import Proposal
from handset.learn.service_facts import ServiceFacts
from handset.learn.trace import Trace, Use, acts_for
from handset.model.script import Service
from handset.policy.sp import vocabulary
from handset.policy.sp.syntax import is_property_name
from handset.policy.sp.vocabulary import (
    CHANNELS,
    KINDS,
    PLAIN_PROTOCOLS,
    PORT_PROTOCOLS,
    PRIVILEGES,
)
from handset.selinux.avc import Denial

EPHEMERAL_PORTS = range(32768, 61000)
_CODE = "memory that is writable and executable lets an attacker run code of their own"
DANGEROUS = {
    "cap_sys_admin": "it is nearly all of root",
    "cap_sys_module": "it can run any code in the kernel",
    "cap_sys_rawio": "it reaches the hardware past every label",
    "cap_sys_ptrace": "it can take over other processes",
    "cap_mknod": "a new device node bypasses the labels in /dev",
    "cap_mac_admin": "it can set labels that the policy does not know",
    "mount": "a mount can hide or replace any file",
    **dict.fromkeys(["execmem", "execstack", "execheap"], _CODE),
}


def inherited_uses(trace: Trace, denials: Sequence[Denial]) -> Iterator[Use]:
    """Files that it was handed open: the trace has no call that names them, but a denial does."""
    traced = {use.path for use in trace.uses}
    for denial in denials:
        path = denial.fields.get("path", "")
        named = path.startswith("/") and not path.endswith(" (deleted)")
        acts = acts_for(denial.permissions)
        if denial.tclass in KINDS and named and acts and path not in traced:
            yield Use(path, denial.tclass, denial.target, acts)


def declared_needs(service: Service, known: ServiceFacts) -> Iterator[Denial]:
    """What init.rc gives the service must be usable, whether or not this workload used it."""
    needs = []
    for option in service.options:
        if option.keyword == "capabilities":
            classes = known.policy.classes
            names = [name.lower() for name in option.args]
            needs += [
                (c, n) for c in ("capability", "capability2") for n in names if n in classes[c]
            ]
        elif option.keyword == "socket" and option.args[1].startswith("dgram"):
            needs.append(("unix_dgram_socket", "read"))
        elif option.keyword == "socket":
            needs.append(("unix_stream_socket", "accept"))
    for cls, permission in needs:
        if known.lacks(known.name, cls, permission):
            yield Denial(known.name, known.name, cls, frozenset([permission]), True, {}, "")


def propose_network(
    trace: Trace, denials: Sequence[Denial], known: ServiceFacts
) -> Iterator[Proposal]:
    denied: dict[str, set[str]] = defaultdict(set)
    for denial in denials:
        denied[denial.tclass] |= denial.permissions - {"name_bind", "name_connect", "nlmsg_write"}
    for protocol, cls in PORT_PROTOCOLS.items():
        roles = {"server": ("name_bind", "bind"), "client": ("name_connect", "connect")}
        for role, (on_port, on_socket) in roles.items():
            ports = sorted(
                number
                for name, as_what, number in trace.ports
                if (name, as_what) == (protocol, role)
                and number
                and on_port in known.policy.classes[cls]
                if known.lacks(
                    known.policy.primary(known.policy.port(name, number) or ""), cls, on_port
                )
                or known.lacks(known.name, cls, on_socket)
            )
            if ports:
                yield Proposal(
                    f"allownet -protocol {protocol} -port {_listed(ports, role)} {role};"
                )
                covered = "listen accept" if role == "server" else "connect"
                denied[cls] -= {*f"{vocabulary.SOCKET} bind node_bind {covered}".split()}
    for protocol, cls in {**PORT_PROTOCOLS, **PLAIN_PROTOCOLS}.items():
        if denied[cls]:
            yield Proposal(f"allownet -protocol {protocol} use;")


def _listed(ports: list[int], role: str) -> str:
    """Several ports that the other side's kernel chose will be other ones next time."""
    chosen = [port for port in ports if port in EPHEMERAL_PORTS]
    if role == "server" or len(chosen) < 2:
        return ",".join(map(str, ports))
    fixed = [str(port) for port in ports if port not in EPHEMERAL_PORTS]
    return ",".join([*fixed, f"{EPHEMERAL_PORTS[0]}-{EPHEMERAL_PORTS[-1]}"])


def propose_privileges(denials: Sequence[Denial], known: ServiceFacts) -> Iterator[Proposal]:
    found = _Privileges(known)
    for denial in denials:
        for permission in sorted(denial.permissions):
            found.add(denial, permission)
    return found.write()


class _Privileges:
    def __init__(self, known: ServiceFacts) -> None:
        self._known = known
        self._peers: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._privileges: set[str] = set()
        self._statements: set[str] = set()
        self._inexpressible: set[str] = set()
        self._has_unix_sockets = False

    def add(self, denial: Denial, permission: str) -> None:
        cls, own = denial.tclass, denial.target == self._known.name
        peer = "self" if own else denial.target
        is_domain = denial.target in self._known.policy.expand("domain")
        if (cls in KINDS and permission != "mounton") and not (cls == "fifo_file" and is_domain):
            return  # the trace has the path
        if privilege := self._privilege(denial, permission):
            self._privileges.add(privilege)
        elif cls == "property_service" and is_property_name(
            name := denial.fields.get("property", "")
        ):
            self._statements.add(f"allowprop {name};")
        elif cls in ("binder", "dbus") and permission in ("call", "transfer", "send_msg"):
            self._statements.add(f"allow{cls} {peer};")
        elif (
            cls.startswith("unix_") and own and permission in vocabulary.OWN_UNIX_SOCKETS[1].split()
        ):
            self._has_unix_sockets = True
        elif cls.startswith("unix_") and own:
            self._peers["unix", peer].add("w")
        elif is_domain and (found := _channel(cls, permission)):
            self._peers[found[0], peer].add(found[1])
        elif cls not in {**PORT_PROTOCOLS, **PLAIN_PROTOCOLS}.values() or (is_domain and not own):
            self._inexpressible.add(f"allow {denial.source} {peer}:{cls} {permission};")

    def _privilege(self, denial: Denial, permission: str) -> str | None:
        for name, grants in PRIVILEGES.items():
            for target, classes, names in grants:
                targets = self._known.policy.expand(
                    self._known.name if target == "self" else target
                )
                matches = denial.tclass in classes.split() and permission in names.split()
                if matches and denial.target in targets:
                    return name
        return None

    def write(self) -> Iterator[Proposal]:
        if self._has_unix_sockets and not any(channel == "unix" for channel, _ in self._peers):
            self._peers["unix", "self"].add("w")
        for (channel, peer), letters in sorted(self._peers.items()):
            yield Proposal(f"allowcom -{channel} {peer} {','.join(sorted(letters))};")
        yield from map(Proposal, sorted(self._statements))
        for name in sorted(self._privileges):
            refusal = self._known.domain.privileges.get(name)
            reason = DANGEROUS.get(name, "")
            if refusal and not refusal.allowed:
                reason = f"denied at {refusal.location.path.name}:{refusal.location.line}"
            yield Proposal(f"allowpriv {name};", withheld=reason)
        for rule in sorted(self._inexpressible):
            yield Proposal(rule, withheld=".sp cannot say this; it belongs in a .te file")


def _channel(cls: str, permission: str) -> tuple[str, str] | None:
    for channel, letters in CHANNELS.items():
        for letter, grants in letters.items():
            if any(
                cls in classes.split() and permission in names.split() for classes, names in grants
            ):
                return channel, letter
    return None
