"""The options that all verbs share."""

import argparse
from dataclasses import dataclass, fields
from pathlib import Path

from handset import paths
from handset.board import BOARD
from handset.errors import UsageError

KERNELS = ("tuned", "stock", "off")
VARIANTS = ("userdebug", "user")
PORTS = range(1, 65536)


@dataclass(frozen=True)
class Options:
    device: Path = paths.DEFAULT_DEVICE
    kernel: str = "tuned"
    kernel_image: Path | None = None
    variant: str = "userdebug"
    permissive: bool = False
    icount: bool = False
    seed: int = 1
    cpus: int | None = None
    memory: int | None = None
    append: str = ""
    timeout: float | None = None
    wipe_data: bool = False
    keep_data: bool = False
    no_check: bool = False
    log: Path | None = None
    forward: tuple[tuple[int, int], ...] = ()
    verbose: bool = False

    @classmethod
    def from_arguments(cls, args: argparse.Namespace) -> "Options":
        given = {field.name: getattr(args, field.name, None) for field in fields(cls)}
        given["forward"] = tuple(args.forward)
        given["append"] = " ".join(args.append)
        if args.icount and (args.cpus or 1) > 1:
            raise UsageError("--icount runs on one CPU", "leave out --cpus")
        return cls(**{name: value for name, value in given.items() if value is not None})


def add_common_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("common options").add_argument
    add("--device", type=_absolute, metavar="DIR", help="a device folder (see `handset new`)")
    add("--kernel", choices=KERNELS, help=f"default: {Options.kernel}")
    add("--kernel-image", type=_absolute, metavar="FILE", help="your own build of that kernel")
    add("--variant", choices=VARIANTS, help=f"default: {Options.variant}")
    add("--permissive", action="store_true", help="log denials without enforcing them")
    add("--icount", action="store_true", help="count time in instructions: one CPU, fixed seed")
    add("--cpus", type=_Within(BOARD.cpus), metavar="N")
    add("--memory", type=_Within(BOARD.memory_mb), metavar="MB")
    add("--append", action="append", default=[], metavar="ARGS", help="more kernel arguments")
    add("--timeout", type=_seconds, metavar="S", help="end the guest after this long")
    add("--wipe-data", action="store_true", help="start from the device's first /data")
    add("--no-check", action="store_true", help="go on without `handset check`")
    add("--log", type=_absolute, metavar="FILE", help="save console, kernel log and system log")
    add(
        "--forward",
        type=_port_pair,
        action="append",
        default=[],
        metavar="HOST:GUEST",
        help="forward this port of 127.0.0.1 to the guest",
    )
    add("-v", "--verbose", action="store_true", help="show every step and command")


def _absolute(word: str) -> Path:
    return Path(word).resolve()


@dataclass(frozen=True)
class _Within:
    allowed: range

    def __call__(self, word: str) -> int:
        if not (word.isdecimal() and int(word) in self.allowed):
            low, high = self.allowed[0], self.allowed[-1]
            raise argparse.ArgumentTypeError(f"{word!r} is not a number from {low} to {high}")
        return int(word)


def _seconds(word: str) -> float:
    if not (word.replace(".", "", 1).isdecimal() and 0 < float(word) < 1e9):
        raise argparse.ArgumentTypeError(f"{word!r} is not a positive number of seconds")
    return float(word)


def _port_pair(word: str) -> tuple[int, int]:
    host, colon, guest = word.partition(":")
    if not colon:
        raise argparse.ArgumentTypeError(f"{word!r} is not HOST:GUEST, such as 8080:80")
    return _Within(PORTS)(host), _Within(PORTS)(guest)
