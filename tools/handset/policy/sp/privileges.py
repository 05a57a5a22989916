"""Statements that name no path or port: privileges, peers and changes of domain."""

from handset.policy.sp import vocabulary
from handset.policy.sp.model import Domain, Entry, Grant
from handset.policy.sp.output import Output
from handset.policy.sp.syntax import INIT_DOMAIN

_INHERITED = "getattr ioctl read write append"


def add_privileges(domain: Domain, output: Output) -> None:
    for name, privilege in domain.privileges.items():
        keyword = "allow" if privilege.allowed else "neverallow"
        for target, cls, names in vocabulary.PRIVILEGES.get(name, ()):
            if privilege.allowed:
                output.require(privilege.location, cls)
            output.allow(privilege.location, domain.name, target, cls, names, keyword=keyword)
    for channel, grant in domain.peers:
        if output.has_type(grant.name, grant.location, output.base.domains):
            _add_peer(domain.name, channel, grant, output)
    for entry in domain.entries:
        if output.has_type(entry.parent, entry.location, output.base.domains):
            _add_entry(domain.name, entry, output)
    for _, at in domain.properties:
        output.allow(at, domain.name, "self", "unix_stream_socket", f"{vocabulary.SOCKET} connect")
        output.allow(at, domain.name, INIT_DOMAIN, "unix_stream_socket", "connectto")


def _add_peer(domain: str, channel: str, grant: Grant, output: Output) -> None:
    at, peer = grant.location, grant.name
    if channel == "binder":
        output.require(at, "binder")
        output.allow(at, domain, peer, "binder", "call transfer")
        output.allow(at, peer, domain, "binder", "transfer")
        output.allow(at, domain, peer, "fd", "use")
    elif channel == "dbus":
        output.require(at, "dbus")
        output.allow(at, domain, peer, "dbus", "send_msg")
        output.allow(at, peer, domain, "dbus", "send_msg")  # the replies
    for letter in grant.letters:
        for classes, names in vocabulary.CHANNELS[channel][letter]:
            output.require(at, classes)
            output.allow(at, domain, peer, classes, names)
    if channel == "unix":
        classes, names = vocabulary.OWN_UNIX_SOCKETS
        serving = " bind listen accept" if peer == domain else ""
        output.allow(at, domain, "self", classes, names + serving)


def _add_entry(domain: str, entry: Entry, output: Output) -> None:
    """What a change of domain needs besides the program, which is a matter of labels."""
    at, parent = entry.location, entry.parent
    if entry.path is None:
        output.allow(at, parent, "self", "process", "setcurrent")
        output.allow(at, parent, domain, "process", "dyntransition")
    elif "transition" not in output.base.granted(parent, domain, "process"):
        output.allow(at, parent, domain, "process", "transition noatsecure rlimitinh siginh")
    if parent != INIT_DOMAIN:
        output.allow(at, domain, parent, "process", "sigchld")
        output.allow(at, domain, parent, "fd", "use")
        output.allow(at, domain, parent, "fifo_file", _INHERITED)
        for role in sorted(output.base.roles_of(parent) - output.base.roles_of(domain)):
            output.authorise(at, role, domain)
