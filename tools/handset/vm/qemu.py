"""QEMU's command line for a build."""

from collections.abc import Sequence
from dataclasses import dataclass

from handset.board import BOARD
from handset.device import Device
from handset.options import Options

LOOPBACK = "127.0.0.1"
# Under --icount the clock starts here, so that runs repeat.
FIXED_DATE = "2025-01-01"


@dataclass(frozen=True)
class Media:
    """The files that QEMU opens, as it is to name them."""

    kernel: str
    ramdisk: str
    system: str
    flash: str
    card: str


def machine_arguments(options: Options, cpus: int, memory: int) -> list[str]:
    words = [BOARD.qemu, *BOARD.machine, "-nodefaults", "-display", "none"]
    words += ["-m", str(options.memory or memory)]
    if options.icount:
        words += ["-icount", "shift=0,sleep=off", "-seed", str(options.seed)]
        return [*words, "-rtc", f"base={FIXED_DATE},clock=vm"]
    return [*words, "-smp", str(options.cpus or cpus)]


def kernel_arguments(options: Options) -> list[str]:
    # Unlimited, so that no denial is dropped before logd takes over.
    words = [*BOARD.kernel_arguments, "quiet", "sysctl.kernel.printk_ratelimit=0"]
    # Or whoever may write /proc/self/attr could rewrite its code through /proc/self/mem.
    words.append("proc_mem.force_override=ptrace")
    if options.kernel == "off":
        words.append("androidboot.selinux=disabled")
    elif options.permissive:
        words.append("androidboot.selinux=permissive")
    return words


def forwards(options: Options, device: Device) -> list[tuple[int, int]]:
    """Pairs of host and guest port. A host port of 0 lets the system choose a free one."""
    pinned = {guest for _, guest in options.forward}
    return [*options.forward, *((0, guest) for guest in device.ports if guest not in pinned)]


def arguments(
    options: Options,
    device: Device,
    media: Media,
    ports: Sequence[tuple[int, int]],
    append: Sequence[str] = (),
) -> list[str]:
    """All but the console."""

    def drive(settings: str, file: str) -> list[str]:
        return ["-drive", f"{settings},format=raw,file={file.replace(',', ',,')}"]

    def virtio(slot: int, settings: str) -> list[str]:
        return ["-device", f"{settings},bus=virtio-mmio-bus.{slot}"]

    rules = "".join(f",hostfwd=tcp:{LOOPBACK}:{outer}-:{inner}" for outer, inner in ports)
    command_line = " ".join([*kernel_arguments(options), *append, options.append]).strip()
    return [
        *machine_arguments(options, device.cpus, device.memory),
        *("-kernel", media.kernel, "-initrd", media.ramdisk, "-append", command_line),
        *drive("if=pflash,unit=1", media.flash),
        *drive("if=none,id=system,readonly=on", media.system),
        *drive("if=none,id=card", media.card),
        *("-netdev", f"user,id=net,restrict=on{rules}"),
        *virtio(0, "virtio-blk-device,drive=system"),
        *virtio(1, "virtio-blk-device,drive=card"),
        *virtio(2, "virtio-net-device,netdev=net"),
    ]
