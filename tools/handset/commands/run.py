"""`handset run -- CMD ARG...`"""

import argparse
import sys
from functools import partial
from typing import BinaryIO

from handset.commands import boot_report
from handset.commands.options import Options
from handset.host.errors import UsageError
from handset.target.qemu.guest import boot

FAILURE = 255


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "handset run [options] -- CMD [ARG...]"
    parser.add_argument("command", nargs="*", default=[], help="runs in the console's domain")
    parser.add_argument("--keep-data", action="store_true", help="keep what it writes to /data")
    boot_report.add_arguments(parser)


def main(args: argparse.Namespace, options: Options) -> int:
    if not args.command:
        raise UsageError("no command to run", "for example: handset run -- ps -Z")
    build = options.with_agent().build()
    with boot(build, options.boot) as guest, open("/dev/null", "rb") as nothing:
        # Redirected, standard error is the command's own.
        if sys.stderr.isatty() or args.verbose:
            boot_report.announce_ports(guest)
        stdout, stderr = (partial(_write, stream.buffer) for stream in (sys.stdout, sys.stderr))
        status = guest.stream(args.command, (sys.stdin or nothing).fileno(), stdout, stderr)
    return boot_report.conclude(guest, build, status, strict=args.strict)


def _write(stream: BinaryIO, data: bytes) -> None:
    stream.write(data)
    stream.flush()
