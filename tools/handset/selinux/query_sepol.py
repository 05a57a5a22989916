"""libsepol through ctypes: one loaded policy, in libsepol's own terms. Use query.Policy."""

import ctypes
import functools
import threading
import weakref
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_uint8, c_uint16, c_uint32, c_void_p
from pathlib import Path
from typing import Any

from handset.host import processes, store
from handset.host.errors import HandsetError

_SOURCE = Path(__file__).with_suffix(".c")
_FLAGS = ["-std=c17", "-O1", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-Wl,-Bsymbolic"]
_selection = threading.RLock()  # libsepol keeps the current policy in a global


class _AccessVectors(ctypes.Structure):
    _fields_ = tuple(
        (name, c_uint32) for name in ("allowed", "decided", "auditallow", "auditdeny", "seqno")
    )


_OUT = POINTER(c_uint32)
_SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "query_open": (c_void_p, [c_char_p, c_size_t]),
    "query_close": (None, [c_void_p]),
    "query_select": (None, [c_void_p]),
    "query_set_boolean": (c_int, [c_void_p, c_char_p, c_int]),
    "query_list": (c_void_p, [c_void_p, c_int]),
    "free": (None, [c_void_p]),
    "sepol_context_to_sid": (c_int, [c_char_p, c_size_t, _OUT]),
    "sepol_sid_to_context": (c_int, [c_uint32, POINTER(c_void_p), POINTER(c_size_t)]),
    "sepol_transition_sid": (c_int, [c_uint32, c_uint32, c_uint16, _OUT]),
    "sepol_genfs_sid": (c_int, [c_char_p, c_char_p, c_uint16, _OUT]),
    "sepol_port_sid": (c_int, [c_uint16, c_uint16, c_uint8, c_uint16, _OUT]),
    "sepol_compute_av_reason": (
        c_int,
        [c_uint32, c_uint32, c_uint16, c_uint32, POINTER(_AccessVectors), _OUT],
    ),
}


@functools.cache
def _library() -> ctypes.CDLL:
    def make(out: Path) -> None:
        processes.require("gcc", "libc6-dev", "libsepol-dev")
        processes.run(["gcc", *_FLAGS, str(_SOURCE), "-l:libsepol.a", "-o", str(out / "query.so")])

    library = ctypes.CDLL(str(store.cached("policy-query", [_SOURCE, *_FLAGS], make) / "query.so"))
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")


class Sepol:
    """A policy in libsepol's memory. Classes are numbers here, and permissions bit masks."""

    def __init__(self, binary: Path) -> None:
        try:
            image = binary.read_bytes()
        except OSError as error:
            raise HandsetError(f"cannot read {binary}: {error.strerror}") from error
        self._library = _library()
        with _selection:
            self._handle = self._library.query_open(image, len(image))
        if not self._handle:
            raise HandsetError(f"{binary} is not a binary SELinux policy")
        weakref.finalize(self, self._library.query_close, self._handle)

    def listing(self, *, rules: bool) -> list[list[str]]:
        """The records that query_sepol.c writes, split into fields."""
        text = self._take(self._library.query_list(self._handle, rules))
        return [line.split("\t") for line in text.split("\n") if line]

    def set_boolean(self, name: str, value: bool) -> None:
        if self._call("query_set_boolean", self._handle, _encode(name), value) != 0:
            raise HandsetError(f"the policy has no boolean {name}")

    def sid(self, context: str) -> int | None:
        """None if the context is not valid."""
        text, sid = _encode(context), c_uint32()
        if b"\0" in text or self._call("sepol_context_to_sid", text, len(text), byref(sid)) != 0:
            return None
        return sid.value

    def decide(self, source: int, target: int, cls: int, requested: int) -> tuple[int, int, int]:
        """The permissions allowed, those whose denial is logged, and SEPOL_COMPUTEAV_* reasons."""
        vectors, reason = _AccessVectors(), c_uint32()
        arguments = (source, target, cls, requested, byref(vectors), byref(reason))
        if self._call("sepol_compute_av_reason", *arguments) != 0:
            raise HandsetError("libsepol could not compute a decision")
        return vectors.allowed, vectors.auditdeny, reason.value

    def transition(self, source: int, target: int, cls: int) -> str | None:
        return self._context_from("sepol_transition_sid", source, target, cls)

    def genfs(self, filesystem: str, path: str, cls: int) -> str | None:
        return self._context_from("sepol_genfs_sid", _encode(filesystem), _encode(path), cls)

    def port(self, protocol: int, number: int) -> str | None:
        return self._context_from("sepol_port_sid", 0, 0, protocol, number)

    def _context_from(self, function: str, *arguments: object) -> str | None:
        sid, text, size = c_uint32(), c_void_p(), c_size_t()
        if self._call(function, *arguments, byref(sid)) != 0:
            return None
        if self._call("sepol_sid_to_context", sid, byref(text), byref(size)) != 0:
            return None
        return self._take(text.value)

    def _call(self, function: str, *arguments: object) -> int:
        with _selection:
            self._library.query_select(self._handle)
            return int(getattr(self._library, function)(*arguments))

    def _take(self, text: int | None) -> str:
        if not text:
            raise MemoryError
        try:
            return ctypes.string_at(text).decode(errors="replace")
        finally:
            self._library.free(text)
