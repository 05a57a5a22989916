"""All that is particular to the emulated board."""

from dataclasses import dataclass

MIB = 1 << 20


@dataclass(frozen=True)
class Partition:
    name: str
    size: int


@dataclass(frozen=True)
class Board:
    debian_architecture: str
    triplet: str
    musl_triplet: str
    compiler_flags: tuple[str, ...]
    elf_machine: int
    kernel_architecture: str
    kernel_config: str
    kernel_image: str
    qemu: str
    qemu_package: str
    machine: tuple[str, ...]
    console: str
    network: str
    cpus: range
    memory_mb: range
    flash_name: str
    flash_offset: int
    erase_block: int
    partitions: tuple[Partition, ...]
    card_size: int

    @property
    def flash_size(self) -> int:
        return sum(partition.size for partition in self.partitions)

    @property
    def data_size(self) -> int:
        return self.partitions[0].size

    @property
    def kernel_arguments(self) -> list[str]:
        first, *rest = self.partitions
        layout = [f"{first.size}@{self.flash_offset}({first.name})"]
        layout += [f"{partition.size}({partition.name})" for partition in rest]
        return [
            f"console={self.console}",
            f"mtdparts={self.flash_name}:{','.join(layout)}",
            f"ip={self.network}",
        ]


BOARD = Board(
    debian_architecture="armhf",
    triplet="arm-linux-gnueabihf",
    musl_triplet="arm-linux-musleabihf",
    compiler_flags=("-mthumb",),
    elf_machine=40,
    kernel_architecture="arm",
    kernel_config="virt-armv7.config",
    kernel_image="zImage",
    qemu="qemu-system-arm",
    qemu_package="qemu-system-arm",
    machine=("-M", "virt,highmem=off", "-cpu", "cortex-a15"),
    console="ttyAMA0",
    network="10.0.2.15::10.0.2.2:255.255.255.0:handset:eth0:off",
    cpus=range(1, 9),
    # The kernel has no high memory.
    memory_mb=range(32, 769),
    # Linux joins the machine's two flash banks; ours is the upper one.
    flash_name="0.flash",
    flash_offset=64 * MIB,
    erase_block=256 << 10,
    partitions=(
        Partition("data", 48 * MIB),
        Partition("recovery", 8 * MIB),
        Partition("spare", 8 * MIB),
    ),
    card_size=512 * MIB,
)
