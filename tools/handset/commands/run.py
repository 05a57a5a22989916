"""`handset run -- CMD ARG...`"""

import argparse
import sys
from functools import partial
from typing import BinaryIO

from handset.errors import UsageError
from handset.options import Options
from handset.vm import report
from handset.vm.guest import boot

FAILURE = 255


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "handset run [options] -- CMD [ARG...]"
    parser.add_argument("command", nargs="*", default=[], help="runs in the console's domain")
    parser.add_argument("--keep-data", action="store_true", help="keep what it writes to /data")


def main(args: argparse.Namespace, options: Options) -> int:
    if not args.command:
        raise UsageError("no command to run", "for example: handset run -- ps -Z")
    with boot(options) as guest, open("/dev/null", "rb") as nothing:
        # Redirected, standard error is the command's own.
        if sys.stderr.isatty() or options.verbose:
            report.announce(guest)
        stdout, stderr = (partial(_write, stream.buffer) for stream in (sys.stdout, sys.stderr))
        status = guest.stream(args.command, (sys.stdin or nothing).fileno(), stdout, stderr)
    report.summarize_denials(guest, options)
    return status


def _write(stream: BinaryIO, data: bytes) -> None:
    stream.write(data)
    stream.flush()
