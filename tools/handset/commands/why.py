"""`handset why [LOG]`"""

import argparse
import re
import sys
from dataclasses import replace
from pathlib import Path

from handset.commands.options import Options
from handset.explain import why
from handset.explain.label_index import LabelIndex
from handset.host import progress
from handset.host.errors import HandsetError
from handset.model.device import VARIANTS
from handset.pipeline import Product
from handset.selinux import avc
from handset.target.qemu.transcript import last_log

_OUR_FIRST_LINE = re.compile(rf"handset: kernel=\w+ variant=({'|'.join(VARIANTS)})\b")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        nargs="?",
        metavar="LOG",
        help="from dmesg, auditd, logcat or --log; - is standard input. Default: the last boot's",
    )


def main(args: argparse.Namespace, options: Options) -> int:
    text = _read(args.source or options.boot.log, options.recipe.device)
    ours = _OUR_FIRST_LINE.match(text)
    if avc.denials(text) or avc.refusals(text):
        recipe = replace(options.recipe.with_agent(), variant=ours[1]) if ours else options.recipe
        # Advice is about the sources, so the types are never merged here.
        print(why.explain(LabelIndex(Product(recipe).as_written), text))
    else:
        print("Nothing was denied.")
    if ours and (losses := avc.losses(text)):
        progress.note(f"handset: warning: the log lacks records: {losses[0]}")
    return 0


def _read(source: str | Path | None, device: Path) -> str:
    if source == "-":
        return sys.stdin.buffer.read().decode(errors="replace")
    if source is None:
        source = last_log(device)
        if not source.exists():
            hint = "boot it first, name another with --device, or name a log: handset why LOG"
            raise HandsetError(f"there is no log of a boot of {device}", hint)
    return Path(source).read_bytes().decode(errors="replace")
