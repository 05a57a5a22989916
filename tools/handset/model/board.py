"""A board, as its board.toml describes it."""

from dataclasses import dataclass
from pathlib import Path

from handset.host import paths
from handset.host.errors import Location
from handset.model import layer
from handset.model.layer import Kind, Layer, Shelf
from handset.model.platform import ARCHITECTURES, Architecture
from handset.model.toml_table import Table

OURS = Shelf(Kind.BOARD, paths.PRODUCT / "device/boards")
DEFAULT = "virt-armv7"
MIB = 1 << 20
MIN_MEMORY_MB = 32

_SIZES_MB = range(1, 1 << 16)
_WORD = r"[^\s\"]+"
_NODE = r"/dev/[\w./-]+"


@dataclass(frozen=True)
class Flash:
    name: str  # in the kernel's mtdparts=
    offset: int
    erase_block: int
    partitions: dict[str, int]  # sizes; `data` comes first

    @property
    def size(self) -> int:
        return sum(self.partitions.values())

    @property
    def data_size(self) -> int:
        return self.partitions["data"]

    @property
    def nodes(self) -> dict[str, str]:
        return {name: f"/dev/mtd/mtd{number}" for number, name in enumerate(self.partitions)}

    @property
    def kernel_argument(self) -> str:
        (first, size), *rest = self.partitions.items()
        parts = [f"{size}@{self.offset}({first})", *(f"{size}({name})" for name, size in rest)]
        return f"mtdparts={self.name}:{','.join(parts)}"


@dataclass(frozen=True)
class Card:
    node: str
    size: int


@dataclass(frozen=True)
class Emulation:
    """Values of QEMU's options: -M, -cpu, -drive for the flash, and -device for the rest."""

    machine: str
    cpu: str
    flash: str
    system: str
    card: str
    network: str
    serial_bus: str


@dataclass(frozen=True)
class Board:
    layer: Layer
    architecture: Architecture
    console: str
    extra_kernel_arguments: tuple[str, ...]
    cpus: range
    memory_mb: range
    system_node: str
    flash: Flash
    card: Card
    qemu: Emulation

    @property
    def name(self) -> str:
        return self.layer.folder.name

    @property
    def kernel_arguments(self) -> list[str]:
        return [f"console={self.console}", self.flash.kernel_argument, *self.extra_kernel_arguments]


def find(word: str = DEFAULT, beside: Path = Path(), named_at: Location | None = None) -> Board:
    found = OURS.find(word, beside, named_at)
    assert found.settings
    top = found.settings
    required = ("architecture", "console", "max_cpus", "max_memory", "system_device")
    required_tables = ("flash", "card", "qemu")
    top.only(*required, *required_tables, "kernel_arguments", *layer.KEYS)
    top.require(*required, *required_tables)
    return Board(
        found,
        ARCHITECTURES[top.choice("architecture", ARCHITECTURES, "")],
        top.text("console", _WORD, "the kernel's name for it, such as ttyAMA0"),
        tuple(top.items("kernel_arguments", str, '["earlycon"]')),
        range(1, top.number("max_cpus", range(1, 513), 0) + 1),
        range(MIN_MEMORY_MB, top.number("max_memory", range(MIN_MEMORY_MB, 1 << 20), 0) + 1),
        top.text("system_device", _NODE, "a node below /dev"),
        _flash(top.table("flash")),
        _card(top.table("card")),
        _emulation(top.table("qemu")),
    )


def _complete(table: Table, *keys: str) -> None:
    table.only(*keys)
    table.require(*keys)


def _flash(table: Table) -> Flash:
    _complete(table, "name", "offset_mb", "erase_block_kb", "partitions_mb")
    erase_block = table.number("erase_block_kb", range(8, 1025), 0) << 10
    if MIB % erase_block:
        raise table.error("erase_block_kb", "erase_block_kb must be a power of two")
    sizes = table.table("partitions_mb")
    for name in sizes.values:
        if not (name.isidentifier() and name.isascii()):
            raise sizes.error(name, f"{name!r} cannot name a partition")
    if next(iter(sizes.values), None) != "data":
        raise table.error("partitions_mb", "the first partition must be data")
    return Flash(
        table.text("name", r"[\w.@-]+", "the kernel's name for the chip"),
        table.number("offset_mb", range(_SIZES_MB.stop), 0) * MIB,
        erase_block,
        {name: sizes.number(name, _SIZES_MB, 0) * MIB for name in sizes.values},
    )


def _card(table: Table) -> Card:
    _complete(table, "device", "size_mb")
    # FAT32 takes no less.
    size = table.number("size_mb", range(64, _SIZES_MB.stop), 0) * MIB
    return Card(table.text("device", _NODE, "a node below /dev"), size)


def _emulation(table: Table) -> Emulation:
    keys = tuple(Emulation.__annotations__)
    _complete(table, *keys)
    return Emulation(*(table.text(key, _WORD, "the value of one QEMU option") for key in keys))
