"""`handset policy show`: what a domain may do, as paths, ports and names."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from handset.explain import formatting, transitions
from handset.explain.formatting import Row, joined
from handset.explain.label_index import DEVICE_CLASSES, FILE_CLASSES, LabelIndex
from handset.host.errors import HandsetError, did_you_mean
from handset.selinux.query import braced

# label -> (class, one of these permissions, but not this one)
FILE_VERBS: dict[str, tuple[str, set[str], str | None]] = {
    "read": ("file", {"read"}, None),
    "list": ("dir", {"read"}, None),
    "write": ("file", {"write"}, None),
    "append to": ("file", {"append"}, "write"),
    "create": ("file", {"create"}, None),
    "delete": ("file", {"unlink", "rename"}, None),
    "execute": ("file", {"execute"}, None),
    "run as itself": ("file", {"execute_no_trans"}, None),
}
_PEER_VERBS = {
    "connect to": {"unix_stream_socket": {"connectto"}, "unix_dgram_socket": {"sendto"}},
    "binder calls": {"binder": {"call"}},
    "D-Bus to": {"dbus": {"send_msg"}},
    "signal": {"process": {"signal", "sigkill", "sigstop"}},
    "trace": {"process": {"ptrace"}},
}
_PORT_VERBS = {"listen on": "name_bind", "connect to": "name_connect"}
_CAPABILITY_CLASSES = ("capability", "capability2")
_STEP_WORDS = {
    "automatic": "by running",
    "requested": "on request, by running",
    "dynamic": "by setcon",
}
# Of the classes that the named rows do not cover, only these permissions are left unsaid.
_HARMLESS = {
    "fd": {"use"},
    "filesystem": {"getattr"},
    "process": {
        *("fork", "sigchld", "signull", "signal", "sigkill", "sigstop", "ptrace", "getsched"),
        *("getsession", "getpgid", "setpgid", "getcap", "getattr", "getrlimit", "transition"),
        *("dyntransition", "noatsecure", "rlimitinh", "siginh"),
    },
    "binder": {"call", "transfer"},
    "dbus": {"send_msg"},
    "property_service": {"set"},
}
_FILE_POWERS = {"relabelfrom", "relabelto", "mounton", "execmod"}


def find_domain(index: LabelIndex, word: str) -> str:
    """From a type, a context, a type without its _t, or the name of a service."""
    policy = index.policy
    domains = sorted(policy.expand("domain"))
    for name in (policy.primary(word), policy.primary(f"{word}_t")):
        if name in domains:
            return name
    if running := [name for name in domains if word in index.services_of(name)]:
        return running[0]
    what = "is a type, but no domain" if policy.has_type(word) else "is no domain of this policy"
    hint = did_you_mean(word, domains) or f"the domains are {', '.join(domains)}"
    raise HandsetError(f"{word} {what}", hint)


def show(index: LabelIndex, domain: str) -> str:
    services = formatting.listed(index.services_of(domain))
    lines = [index.policy.context(domain) + (f" (service {services})" if services else "")]
    if domain in index.policy.permissive:
        lines.append("This domain is permissive: what is not listed is logged, but allowed.")
    return "\n".join(lines + formatting.rows(table(index, domain).items()))


def table(index: LabelIndex, domain: str) -> dict[str, list[str]]:
    """What the domain may do, by verb."""
    rows: dict[str, list[str]] = defaultdict(list)
    for label, items in _Report(index, domain).rows():
        rows[label] += items
    return rows


def may(access: Callable[[str, str], frozenset[str]], verb: str) -> Callable[[str], bool]:
    """Tells for a type whether `access` amounts to one of FILE_VERBS."""
    cls, wanted, unless = FILE_VERBS[verb]

    def test(name: str) -> bool:
        permissions = access(name, cls)
        return bool(permissions & wanted) and unless not in permissions

    return test


class _Report:
    def __init__(self, index: LabelIndex, domain: str) -> None:
        self._index, self._policy, self._domain = index, index.policy, domain
        self._access = index.policy.access(domain)

    def rows(self) -> Iterator[Row]:
        steps = transitions.steps(self._index)
        yield "entered from", [_step(s.source, s) for s in steps if s.target == self._domain]
        yield from self._files()
        yield from self._devices()
        yield from self._network()
        for label, by_class in _PEER_VERBS.items():
            peers = {n for cls, wanted in by_class.items() for n in self._types(cls, wanted)}
            yield label, joined(self._collapsed(peers - {self._domain}))
        sockets = self._index.spans("sock_file", self._types("sock_file", {"write"}).__contains__)
        yield "socket files", list(map(str, sockets))
        settable = sorted(self._types("property_service", {"set"}))
        yield "set", joined(text for name in settable for text in self._index.properties_of(name))
        own = [self._allowed(self._domain, cls) for cls in _CAPABILITY_CLASSES]
        yield "capabilities", joined(sorted(frozenset().union(*own)))
        yield "become", [_step(s.target, s) for s in steps if s.source == self._domain]
        yield "also", list(self._rest())
        yield "booleans", list(self._booleans())

    def _allowed(self, name: str, cls: str) -> frozenset[str]:
        return self._access.get((name, cls), frozenset())

    def _types(self, cls: str, wanted: set[str]) -> set[str]:
        return {
            name for (name, c), granted in self._access.items() if c == cls and granted & wanted
        }

    def _files(self) -> Iterator[Row]:
        placed = {place.type for place in self._index.places}
        for verb, (cls, _, _) in FILE_VERBS.items():
            test = may(self._allowed, verb)
            elsewhere = {name for name, c in self._access if c == cls and test(name)} - placed
            yield verb, [*map(str, self._index.spans(cls, test)), *self._pathless(elsewhere, cls)]

    def _devices(self) -> Iterator[Row]:
        placed = {place.type for place in self._index.places}
        for label, wanted in (("read devices", {"read"}), ("write devices", {"write", "append"})):
            usable = set().union(*(self._types(cls, wanted) for cls in DEVICE_CLASSES))
            opened = usable & set().union(*(self._types(cls, {"open"}) for cls in DEVICE_CLASSES))
            found = [*map(str, self._index.spans("chr_file", opened.__contains__))]
            found += map(str, self._index.spans("blk_file", opened.__contains__))
            handed = [p for name in sorted(usable - opened) for p in self._index.paths_of(name)]
            yield label, joined([*found, *(f"{path} (if handed over)" for path in handed)])
            yield label, list(self._pathless(usable - placed, "chr_file"))

    def _pathless(self, types: set[str], cls: str) -> Iterator[str]:
        """Types that no path has: processes' files in /proc, and those that transitions make."""
        domains = types & self._policy.expand("domain")
        if domains == {self._domain}:
            yield "/proc/self/**"
        elif domains:
            yield f"/proc/PID/** of {', '.join(self._collapsed(domains))}"
        for name in sorted(types - domains):
            made = [t for t in self._policy.type_transitions if (t.result, t.cls) == (name, cls)]
            folders = [path for rule in made for path in self._index.paths_of(rule.target)]
            if folders:
                makers = formatting.listed(rule.source for rule in made)
                yield f"{name}, made by {makers} in {formatting.listed(folders)}"

    def _network(self) -> Iterator[Row]:
        for label, permission in _PORT_VERBS.items():
            for protocol in ("tcp", "udp"):
                types = sorted(self._types(f"{protocol}_socket", {permission}))
                ports = [port for name in types for port in self._index.ports_of(name, protocol)]
                yield label, [f"{protocol} {text}" for text in joined(ports)]
        kinds = [
            cls.removesuffix("_socket")
            for cls in self._policy.classes
            if cls.endswith("socket") and "create" in self._allowed(self._domain, cls)
        ]
        yield "open sockets", joined(kinds)

    def _rest(self) -> Iterator[str]:
        """In the policy's own words, so that no power goes unmentioned."""
        groups: dict[tuple[str, frozenset[str]], set[str]] = defaultdict(set)
        for (name, cls), permissions in self._access.items():
            if cls in FILE_CLASSES:
                permissions &= _FILE_POWERS | ({"create"} if cls in DEVICE_CLASSES else set())
            elif cls in _CAPABILITY_CLASSES or cls.endswith("socket"):
                continue
            if rest := permissions - _HARMLESS.get(cls, set()):
                groups[cls, rest].add(name)
        classes = defaultdict(list)
        for (cls, rest), names in groups.items():
            classes[braced(self._collapsed(names)), braced(rest)].append(cls)
        yield from sorted(f"{names}:{braced(c)} {rest}" for (names, rest), c in classes.items())

    def _booleans(self) -> Iterator[str]:
        for rule in self._policy.rules(self._domain):
            if rule.booleans:
                state = "granted now" if rule.enabled else "not granted now"
                yield f"{', '.join(rule.booleans)}: {rule} ({state})"

    def _collapsed(self, types: Iterable[str]) -> list[str]:
        """With an attribute in place of three or more types that make it up."""
        given = set(types)
        left, names = set(given), []
        attributes = sorted(self._policy.attributes.items(), key=lambda a: (-len(a[1]), a[0]))
        for attribute, members in attributes:
            if members <= given | {self._domain} and len(members & left) > 2:
                names.append(attribute)
                left -= members
        return names + sorted("self" if name == self._domain else name for name in left)


def _step(other: str, step: transitions.Step) -> str:
    return f"{other} {_STEP_WORDS[step.how]} {formatting.listed(step.programs)}".rstrip()
