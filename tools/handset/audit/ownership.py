"""Whose a type of file or port is.

SELinux knows no owners, only rules, and a rule that is too wide must not make its domain the owner
of what it reaches. So the domains that use a type are ranked by their claim to it, and the best own
it. The ranking only decides who is blamed: of two daemons that use one type, at least one is.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Set
from pathlib import Path

from handset.audit.rights import WRITE, Access, Rights
from handset.model import feature
from handset.policy import checkpolicy
from handset.policy.blueprint import INIT

WRITES = (("file", WRITE), ("sock_file", "create"), ("fifo_file", "create"))
READS = (("file", "read"),)
# init's rules cover all files, and so do not tell which are its own.
_OF_INIT = frozenset({"property_socket_t"})
_DECLARATION = re.compile(r"\btype\s+([\w.-]+)")
_ALLOW = re.compile(r"\ballow\s([^:;]*):")


class Ownership:
    def __init__(
        self,
        rights: Rights,
        conf: Path,
        in_use: Set[str],
        generic: Set[str],
        is_guest: Callable[[str, str], bool],
    ) -> None:
        """`generic` types are nobody's. `is_guest(domain, type)` if an exception says so."""
        self._rights, self._policy = rights, rights.policy
        self._in_use, self._generic, self._is_guest = in_use, generic, is_guest
        self._declared_in: dict[str, Path] = {}
        self._shipped_with: dict[str, set[str]] = defaultdict(set)
        for line in checkpolicy.from_text(conf.read_text(encoding="utf-8")):
            path = line.location.path
            self._declared_in |= dict.fromkeys(_DECLARATION.findall(line.text), path)
            if path.is_relative_to(feature.OURS.folder):
                for names in map(str.split, _ALLOW.findall(line.text)):
                    self._shipped_with[names[0]].update(names[1:])
        self._owners: dict[tuple[str, str], frozenset[str]] = {}
        self._homes: dict[str, frozenset[str]] = {}

    def of_files(self, name: str) -> frozenset[str]:
        """Nobody, if no domain in use reads or writes them."""
        if (name, "file") not in self._owners:
            writers = self._users(name, WRITES)
            claims = {domain: (*self._claim(domain, name, WRITES), True) for domain in writers}
            for domain in self._users(name, READS) - writers:
                is_guest = self._is_guest(domain, name)
                claims[domain] = () if is_guest else (*self._claim(domain, name, READS), False)
            self._owners[name, "file"] = _best(claims)
        return self._owners[name, "file"]

    def of_anything(self, name: str) -> frozenset[str]:
        """Also of types that only folders and sockets have."""
        if name in _OF_INIT:
            return frozenset({INIT})
        makes = (("dir", "create"),)
        return (
            self.of_files(name)
            or _best({d: self._claim(d, name, makes) for d in self._users(name, makes)})
            or self.homes(name)
        )

    def of_port(self, name: str, cls: str) -> frozenset[str]:
        if (name, cls) not in self._owners:
            binds = ((cls, "name_bind"),)
            claims = {d: self._claim(d, name, binds) for d in self._users(name, binds)}
            self._owners[name, cls] = _best(claims)
        return self._owners[name, cls]

    def homes(self, name: str) -> frozenset[str]:
        """The domains in use that the policy's author evidently meant it for."""
        if name not in self._homes:
            self._homes[name] = self._namesakes(name) or self._neighbours(name)
        return self._homes[name]

    def _users(self, name: str, access: Access) -> set[str]:
        return {domain for domain in self._in_use if self._rights.has(domain, name, access)}

    def _claim(self, domain: str, name: str, access: Access) -> tuple[bool, ...]:
        """Greater is better."""
        return (
            domain in self._namesakes(name),
            not self._is_blanket(domain, name, access),
            domain in self._neighbours(name),
            # Our features audit clean by themselves, so a clash is the newcomer's fault.
            name in self._shipped_with[domain],
        )

    def _namesakes(self, name: str) -> frozenset[str]:
        """foo_t, for foo_data_t or data_foo_t. The longest name wins."""
        words = f"_{self._origin(name)}"
        found = [d for d in self._in_use if f"_{d.removesuffix('_t')}_" in words]
        return _best({domain: (len(domain),) for domain in found})

    def _neighbours(self, name: str) -> frozenset[str]:
        """Those that are declared in the same .te file."""
        file = self._declared_in.get(self._origin(name))
        if file is None or file.suffix == ".sp":
            return frozenset()
        return frozenset(d for d in self._in_use if self._declared_in.get(d) == file)

    def _origin(self, name: str) -> str:
        """The private type out of which an .sp file carved this one; or else itself."""
        if not self._is_carved(name):
            return name
        families = (a for a in self._policy.attributes_of(name) if a.endswith("_family"))
        kin = (member for family in families for member in self._policy.expand(family))
        return min(
            (t for t in kin if not self._is_carved(t) and t not in self._generic), default=name
        )

    def _is_carved(self, name: str) -> bool:
        return self._declared_in.get(name, Path()).suffix == ".sp"

    def _is_blanket(self, domain: str, name: str, access: Access) -> bool:
        """Whether it has this access only as a part of much else."""

        def anothers(types: Iterable[str]) -> Iterable[str]:
            return (t for t in types if self.homes(t) and domain not in self.homes(t))

        def reaches(types: Iterable[str]) -> bool:
            return any(self._rights.has(domain, other, access) for other in types)

        if name not in (named := self._rights.named_in_rules(domain, name, access)):
            groups = (self._policy.expand(attribute) for attribute in named)
            return all(group & self._generic or any(anothers(group)) for group in groups)
        # `*`, { a -b } and /data/** are compiled into a rule for each type.
        others = self._policy.types - self._policy.expand("domain") - {name}
        return reaches(self._generic) and reaches(anothers(others))


def _best(claims: Mapping[str, tuple[int, ...]]) -> frozenset[str]:
    best = max(claims.values(), default=())
    return frozenset(domain for domain, claim in claims.items() if claim == best)
