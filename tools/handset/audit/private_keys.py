"""Finds the private keys in the images that every domain can read."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from handset.audit.audited_device import AuditedDevice
from handset.audit.rights import Rights
from handset.host import store
from handset.model.tree import Entry

_HEADER = rb"-{4,5} ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
# Programs that parse keys hold the header too, but no Base64 after it. `\n` is JSON's line end.
_WITH_BODY = re.compile(_HEADER + rb"(?:\s|\\[rn]){1,80}[A-Za-z0-9+/]{40}")
_AS_A_LINE = re.compile(_HEADER + rb"[ \t]*\r?$", re.MULTILINE)
_AT_THE_START = re.compile(
    rb"""PuTTY-User-Key-File-
    | \0\0\0.(?:ssh-rsa|ssh-dss|ssh-ed25519|ecdsa-sha2-nistp\d+)\0   # Dropbear
    | \x30(?:[\x20-\x7f]|\x81.|\x82..)\x02\x01                       # DER, up to its version
      (?:\0\x30.\x06 | \0\x02[\x81\x82] | \x01\x04[\x20\x30\x42])    # PKCS 8, PKCS 1, SEC 1
    """,
    re.VERBOSE | re.DOTALL,
)


def holds_key(data: bytes) -> bool:
    if _AT_THE_START.match(data):
        return True
    pattern = _WITH_BODY.search(data) if b"PRIVATE KEY" in data else None
    return bool(pattern or (b"\0" not in data and _AS_A_LINE.search(data)))


def open_to_all(device: AuditedDevice) -> Iterator[tuple[str, bool]]:
    """Each key's path, and whether it is open only because `stock` merges types."""
    for path, entry in device.tree.below("/"):
        if entry.kind != "file" or _is_debians_program(entry) or not holds_key(entry.read()):
            continue
        if _all_read(device, device.as_loaded, path):
            yield path, not _all_read(device, device.as_written, path)


def _is_debians_program(entry: Entry) -> bool:
    """GnuTLS, for one, has published keys in it for its self-tests."""
    if not entry.source or not entry.source.is_relative_to(store.root()):
        return False
    from_package = entry.source.relative_to(store.root()).parts[0].startswith("package-")
    return from_package and entry.read().startswith(b"\x7fELF")


def _all_read(device: AuditedDevice, rights: Rights, path: str) -> bool:
    needs = [(device.type_at(path, "file"), "file", name) for name in ("open", "read")]
    needs += [
        (device.type_at(str(up), "dir"), "dir", "search") for up in PurePosixPath(path).parents
    ]
    return all(rights.may(domain, *need) for domain in device.audited for need in needs)
