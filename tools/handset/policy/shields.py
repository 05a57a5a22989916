"""The neverallows of `shielded()`, one for each daemon.

checkpolicy walks all rules for each neverallow, so its time grows with the square of the daemons.
Those that surely hold are told here in one walk. Any other is left to checkpolicy.
"""

import functools
import re
from collections import defaultdict

from handset.policy.macros import Line
from handset.selinux.cil import Listing

_SIGNALS = {"signal", "sigkill", "sigstop"}
_SHIELD = re.compile(
    r"neverallow \{ *domain(?P<spared>(?: +-\w+)*) *\} (?P<target>\w+):process "
    r"\{ signal sigkill sigstop \};"
)


def count(lines: list[Line]) -> int:
    return sum(bool(_SHIELD.fullmatch(line.text)) for line in lines)


def without_those_that_hold(lines: list[Line], policy: Listing) -> list[Line]:
    """`policy` is what `lines` compile to without their neverallows."""
    senders: dict[str, set[str]] = defaultdict(set)
    for allow in policy.allows():
        if allow.tclass == "process" and allow.permissions & _SIGNALS:
            senders[allow.target].add(allow.source)

    @functools.cache
    def types_that_signal(name: str) -> set[str]:
        return {member for source in senders[name] for member in policy.expand(source)}

    def holds(line: Line) -> bool:
        shield = _SHIELD.fullmatch(line.text)
        if shield is None or shield["target"] not in policy.types:
            return False
        spared = set(shield["spared"].replace("-", " ").split())
        is_known = all(name in policy.types or name in policy.attributes for name in spared)
        return is_known and all(
            spared & policy.names_of(sender)
            for name in policy.names_of(shield["target"])
            for sender in types_that_signal(name)
        )

    return [line for line in lines if not holds(line)]
