"""`handset why [LOG]`"""

import argparse
import re
import sys
from dataclasses import replace
from pathlib import Path

from handset import progress
from handset.build.product import prepare
from handset.errors import HandsetError
from handset.explain import why
from handset.explain.atlas import Atlas
from handset.options import VARIANTS, Options
from handset.vm import log
from handset.vm.transcript import last_log

_OUR_FIRST_LINE = re.compile(rf"handset: kernel=\w+ variant=({'|'.join(VARIANTS)})\b")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        nargs="?",
        metavar="LOG",
        help="from dmesg, auditd, logcat or --log; - is standard input. Default: the last boot's",
    )


def main(args: argparse.Namespace, options: Options) -> int:
    text = _read(args.source or options.log, options)
    ours = _OUR_FIRST_LINE.match(text)
    if log.denials(text) or log.refusals(text):
        # Advice is about the sources, so the types are never merged here.
        options = replace(options, kernel="tuned", variant=ours[1] if ours else options.variant)
        print(why.explain(Atlas(prepare(options)), text))
    else:
        print("Nothing was denied.")
    if ours and (losses := log.losses(text)):
        progress.note(f"handset: warning: the log lacks records: {losses[0]}")
    return 0


def _read(source: str | Path | None, options: Options) -> str:
    if source == "-":
        return sys.stdin.buffer.read().decode(errors="replace")
    if source is None:
        source = last_log(options.device)
        if not source.exists():
            hint = "boot it first, name another with --device, or name a log: handset why LOG"
            raise HandsetError(f"there is no log of a boot of {options.device}", hint)
    return Path(source).read_bytes().decode(errors="replace")
