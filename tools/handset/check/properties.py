"""The properties that a service will ask init to set. init's own `setprop` needs no permission."""

import posixpath
import re
from collections.abc import Iterator

from handset.check.guest import Guest, need
from handset.check.programs import Program
from handset.host.errors import Location, Severity
from handset.model.labels import type_of
from handset.model.script import Service
from handset.model.timeline import is_known
from handset.selinux.property_contexts import PropertyLabels

_SOCKET = "/dev/socket/property_service"
_SHELLS = ("sh", "mksh")
_CONTROLS = ("start", "stop")
_SHELL_CALL = re.compile(
    r"(?:^|[;&|]|\bthen|\bdo)[ \t]*(?:/system/bin/)?setprop +([\w.@:-]+) +(\S*)"
)


def check_requests(guest: Guest, service: Service, program: Program | None, domain: str) -> None:
    entry = guest.blueprint.tree.find("/property_contexts")
    requests = list(_requests(guest, service, program))
    if not (requests and entry):
        return
    labels = PropertyLabels(entry.read().decode(errors="replace"))
    socket = guest.labels.intended(_SOCKET, "sock_file")
    reaches_init = not any(
        map(
            guest.denied,
            [
                need(domain, domain, "unix_stream_socket", "create connect"),
                need(domain, socket, "sock_file", "write"),
                need(domain, guest.init, "unix_stream_socket", "connectto"),
            ],
        )
    )
    for location, severity, name in requests:
        rule, consequence = labels.lookup(name), f"{type_of(domain)} cannot set {name}"
        if rule is None:
            message = f"{consequence}: property_contexts has no line for it"
            guest.findings.add(severity, location, message, "give it, or `*`, a context there")
            continue
        needs = [need(domain, rule.context, "property_service", "set", name)]
        if guest.require(location, consequence, needs, severity=severity) and not reaches_init:
            hint = f"add to its policy: sets_property({type_of(domain)}, {type_of(rule.context)})"
            message = f"{consequence}: the policy does not let it connect to {_SOCKET}"
            guest.findings.add(severity, location, message, hint)


def _requests(
    guest: Guest, service: Service, program: Program | None
) -> Iterator[tuple[Location, Severity, str]]:
    """A line of a shell script may never be reached, so it earns only a warning."""
    name, args = posixpath.basename(service.program), service.args[1:]
    if name == "setprop" and len(args) == 2 and is_known(args[0]):
        yield from ((service.location, "error", key) for key in _key(*args))
    elif name in _CONTROLS and len(args) == 1 and program and program.path.endswith("/toolbox"):
        yield from ((service.location, "error", key) for key in _key(f"ctl.{name}", args[0]))
    elif name in _SHELLS and args[:1] == ("-c",) and args[1:]:
        yield from ((service.location, "warning", key) for key in _calls(args[1]))
    elif program and program.script and posixpath.basename(program.interpreters[0]) in _SHELLS:
        source = guest.files.tree.entries[program.path].source
        for number, line in enumerate(program.script.split("\n"), 1):
            location = Location(source, number) if source else service.location
            yield from ((location, "warning", key) for key in _calls(line.partition("#")[0]))


def _calls(text: str) -> list[str]:
    return [key for call in _SHELL_CALL.findall(text) for key in _key(*call)]


def _key(name: str, value: str) -> list[str]:
    """Its name in property_contexts, if that can be known."""
    if not name.startswith("ctl."):
        return [name]
    return [f"{name}${value}"] if re.fullmatch(r"[\w.@:-]+", value) else []
