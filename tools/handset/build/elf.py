"""Reads from an ELF file what it takes to run it: machine, interpreter, libraries and versions."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

MAGIC = b"\x7fELF"
_PT_LOAD, _PT_DYNAMIC, _PT_INTERP = 1, 2, 3
_DT_NEEDED, _DT_STRTAB, _DT_RPATH, _DT_RUNPATH = 1, 5, 15, 29
_DT_VERDEF, _DT_VERNEED = 0x6FFFFFFC, 0x6FFFFFFE
_VER_FLG_WEAK = 2


@dataclass(frozen=True)
class Elf:
    machine: int
    interpreter: str = ""
    needed: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    needed_versions: tuple[tuple[str, str], ...] = ()  # a library, and a version such as GLIBC_2.38
    versions: frozenset[str] = frozenset()  # that it defines


def parse(data: bytes) -> Elf | None:
    """None if `data` is not ELF, or is cut short."""
    if not data.startswith(MAGIC):
        return None
    try:
        return _Reader(data).read()
    except (struct.error, ValueError, IndexError, OverflowError):
        return None


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._wide = data, data[4] == 2
        self._order = "<" if data[5] == 1 else ">"
        header = "18xH12xQ14xHH" if self._wide else "18xH8xI10xHH"
        self._machine, table, size, count = self._unpack(header, 0)
        segment = "I4xQQ8xQ" if self._wide else "III4xI"
        self._segments = [self._unpack(segment, table + i * size) for i in range(count)]

    def read(self) -> Elf:
        interpreter = ""
        tags: list[tuple[int, int]] = []
        for kind, offset, _, length in self._segments:
            if kind == _PT_INTERP:
                interpreter = self._string(offset)
            elif kind == _PT_DYNAMIC:
                entry = self._order + ("QQ" if self._wide else "II")
                tags = list(struct.iter_unpack(entry, self._data[offset : offset + length]))
        addresses = dict(tags)
        if _DT_STRTAB not in addresses:
            return Elf(self._machine, interpreter)
        strings = self._offset_of(addresses[_DT_STRTAB])

        def name(index: int) -> str:
            return self._string(strings + index)

        def table(tag: int, layout: str) -> Iterator[tuple[int, ...]]:
            return (
                self._chain(self._offset_of(addresses[tag]), layout)
                if tag in addresses
                else iter(())
            )

        lists = [name(value) for tag, value in tags if tag in (_DT_RPATH, _DT_RUNPATH)]
        return Elf(
            self._machine,
            interpreter,
            needed=tuple(name(value) for tag, value in tags if tag == _DT_NEEDED),
            runpath=tuple(path for text in lists for path in text.split(":")),
            needed_versions=tuple(
                (name(library), name(version))
                for at, library, first in table(_DT_VERNEED, "4xIII")
                for _, flags, version in self._chain(at + first, "4xH2xII")
                if not flags & _VER_FLG_WEAK
            ),
            versions=frozenset(
                name(self._unpack("I", at + first)[0]) for at, first in table(_DT_VERDEF, "12xII")
            ),
        )

    def _chain(self, offset: int, layout: str) -> Iterator[tuple[int, ...]]:
        """Each record's offset and fields. Its last field leads to the next one."""
        step = 1
        while step:
            *fields, step = self._unpack(layout, offset)
            yield offset, *fields
            offset += step

    def _offset_of(self, address: int) -> int:
        (found,) = (
            address - start + offset
            for kind, offset, start, length in self._segments
            if kind == _PT_LOAD and start <= address < start + length
        )
        return found

    def _unpack(self, layout: str, offset: int) -> tuple[int, ...]:
        return struct.unpack_from(self._order + layout, self._data, offset)

    def _string(self, offset: int) -> str:
        return self._data[offset : self._data.index(0, offset)].decode(errors="replace")
