"""QEMU's command line for a build."""

from collections.abc import Sequence
from dataclasses import dataclass

from handset.model.board import Board
from handset.model.device import Device
from handset.pipeline import Build
from handset.target.qemu.options import BootOptions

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


def machine_arguments(board: Board, options: BootOptions, cpus: int, memory: int) -> list[str]:
    words = [board.architecture.qemu, "-M", board.qemu.machine, "-cpu", board.qemu.cpu]
    words += ["-nodefaults", "-display", "none", "-m", str(options.memory or memory)]
    if options.icount:
        words += ["-icount", "shift=0,sleep=off", "-seed", str(options.seed)]
        return [*words, "-rtc", f"base={FIXED_DATE},clock=vm"]
    return [*words, "-smp", str(options.cpus or cpus)]


def kernel_arguments(build: Build, options: BootOptions) -> list[str]:
    # Unlimited, so that no denial is dropped before logd takes over.
    words = [*build.device.board.kernel_arguments, "quiet", "sysctl.kernel.printk_ratelimit=0"]
    # Or whoever may write /proc/self/attr could rewrite its code through /proc/self/mem.
    words.append("proc_mem.force_override=ptrace")
    if not build.blueprint.kernel.has_selinux:
        words.append("androidboot.selinux=disabled")
    elif options.permissive:
        words.append("androidboot.selinux=permissive")
    return words


def forwards(options: BootOptions, device: Device) -> list[tuple[int, int]]:
    """Pairs of host and guest port. A host port of 0 lets the system choose a free one."""
    pinned = {guest for _, guest in options.forward}
    free = ((0, guest) for guest in device.contents.ports if guest not in pinned)
    return [*options.forward, *free]


def arguments(
    build: Build,
    options: BootOptions,
    media: Media,
    ports: Sequence[tuple[int, int]],
    append: Sequence[str] = (),
) -> list[str]:
    """All but the console."""

    def drive(settings: str, file: str) -> list[str]:
        return ["-drive", f"{settings},format=raw,file={file.replace(',', ',,')}"]

    device, emulation = build.device, build.device.board.qemu
    rules = "".join(f",hostfwd=tcp:{LOOPBACK}:{outer}-:{inner}" for outer, inner in ports)
    command_line = " ".join([*kernel_arguments(build, options), *append, options.append]).strip()
    return [
        *machine_arguments(device.board, options, device.cpus, device.memory),
        *("-kernel", media.kernel, "-initrd", media.ramdisk, "-append", command_line),
        *drive(emulation.flash, media.flash),
        *drive("if=none,id=system,readonly=on", media.system),
        *drive("if=none,id=card", media.card),
        *("-netdev", f"user,id=net,restrict=on{rules}"),
        *("-device", f"{emulation.system},drive=system"),
        *("-device", f"{emulation.card},drive=card"),
        *("-device", f"{emulation.network},netdev=net"),
    ]
