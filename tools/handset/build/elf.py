"""Reads from an ELF file what it takes to run it: machine, interpreter and libraries."""

import struct
from dataclasses import dataclass

MAGIC = b"\x7fELF"
_PT_LOAD, _PT_DYNAMIC, _PT_INTERP = 1, 2, 3
_DT_NEEDED, _DT_STRTAB, _DT_RPATH, _DT_RUNPATH = 1, 5, 15, 29


@dataclass(frozen=True)
class Elf:
    machine: int
    interpreter: str = ""
    needed: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()


def parse(data: bytes) -> Elf | None:
    """None if `data` is not ELF, or is cut short."""
    if not data.startswith(MAGIC):
        return None
    try:
        return _parse(data)
    except (struct.error, ValueError, IndexError, OverflowError):
        return None


def _parse(data: bytes) -> Elf:
    wide, order = data[4] == 2, "<" if data[5] == 1 else ">"
    header = "18xH12xQ14xHH" if wide else "18xH8xI10xHH"
    machine, table, size, count = struct.unpack_from(order + header, data)
    segment = order + ("I4xQQ8xQ" if wide else "III4xI")
    segments = [struct.unpack_from(segment, data, table + i * size) for i in range(count)]

    def string(offset: int) -> str:
        return data[offset : data.index(0, offset)].decode(errors="replace")

    interpreter = ""
    tags: list[tuple[int, int]] = []
    for kind, offset, _, length in segments:
        if kind == _PT_INTERP:
            interpreter = string(offset)
        elif kind == _PT_DYNAMIC:
            entry = order + ("QQ" if wide else "II")
            tags = list(struct.iter_unpack(entry, data[offset : offset + length]))
    address = dict(tags).get(_DT_STRTAB)
    if address is None:
        return Elf(machine, interpreter)
    (strings,) = (
        address - start + offset
        for kind, offset, start, length in segments
        if kind == _PT_LOAD and start <= address < start + length
    )
    needed = tuple(string(strings + value) for tag, value in tags if tag == _DT_NEEDED)
    lists = [string(strings + value) for tag, value in tags if tag in (_DT_RPATH, _DT_RUNPATH)]
    return Elf(machine, interpreter, needed, tuple(p for text in lists for p in text.split(":")))
