"""Reads audit records out of a log, in the kernel's, auditd's, logcat's or D-Bus's form."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

_AVC = re.compile(r"avc: +denied +\{ ([^}]*?) \}(.*)")
_FIELD = re.compile(r"""(\w+)=("[^"]*"|[^\s']*)""")
_SERIAL = re.compile(r"audit\([\d.]+:(\d+)\)")
_LOSS = re.compile(r"audit_lost=[1-9]|logd: lost |kauditd_printk_skb: \d+ callbacks suppressed")
# The kernel writes these in hexadecimal when they hold a blank or a quote.
_UNTRUSTED = ("path", "name", "comm", "exe")


@dataclass(frozen=True)
class Denial:
    """`source` and `target` are types; `fields` has the rest, such as path, name and scontext."""

    source: str
    target: str
    tclass: str
    permissions: frozenset[str]
    permissive: bool
    fields: Mapping[str, str] = field(compare=False, repr=False)
    line: str = field(compare=False)


def parse_denial(line: str) -> Denial | None:
    match = _AVC.search(line)
    if not match:
        return None
    fields = {name: _decode(name, value) for name, value in _FIELD.findall(match[2])}
    contexts = [fields.get(name, "").split(":") for name in ("scontext", "tcontext")]
    if "tclass" not in fields or any(len(parts) < 3 for parts in contexts):
        return None
    source, target = (parts[2] for parts in contexts)
    permissions, permissive = frozenset(match[1].split()), fields.get("permissive") == "1"
    return Denial(source, target, fields["tclass"], permissions, permissive, fields, line.strip())


def denials(log: str) -> list[Denial]:
    """Every denial, once: a record can reach both the console and the system log."""
    found: dict[object, Denial] = {}
    for number, line in enumerate(log.splitlines()):
        if denial := parse_denial(line):
            stamp = _SERIAL.search(line)
            found.setdefault((stamp[0], denial) if stamp else number, denial)
    return list(found.values())


def refusals(log: str) -> list[str]:
    """SELinux's other refusals, such as a transition to an invalid context."""
    return [line for line in log.splitlines() if re.search(r"type=(1401|SELINUX_ERR)\b", line)]


def losses(log: str) -> list[str]:
    """Evidence that records of one boot are missing: the kernel numbers them from 1."""
    serials = {int(serial) for serial in _SERIAL.findall(log)}
    gaps = sorted(set(range(1, max(serials, default=0))) - serials)
    reports = [line for line in log.splitlines() if _LOSS.search(line)]
    return reports + [f"audit record {serial} is missing" for serial in gaps]


def _decode(name: str, value: str) -> str:
    if value.startswith('"'):
        return value[1:-1]
    if name in _UNTRUSTED and re.fullmatch(r"([0-9A-F]{2})+", value):
        return bytes.fromhex(value).decode(errors="replace")
    return value
