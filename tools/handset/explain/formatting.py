"""Reports as a heading and rows of a label and its items."""

import textwrap
from collections.abc import Iterable

PERMISSIVE_BOOT = "boot with --permissive, or on a board with androidboot.selinux=permissive,"
WIDTH = 100

Row = tuple[str, list[str]]


def rows(table: Iterable[Row], indent: int = 2) -> list[str]:
    """An item a line, wrapped. Rows without items are left out."""
    filled = [(label, items) for label, items in table if items]
    margin = indent + max((len(label) for label, _ in filled), default=0) + 2
    lines = []
    for label, items in filled:
        for number, item in enumerate(items):
            start = (" " * indent + label * (number == 0)).ljust(margin)
            lines += wrap(item, start, " " * (margin + 2))
    return lines


def wrap(text: str, first: str, rest: str) -> list[str]:
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def joined(items: Iterable[str]) -> list[str]:
    """Short items as a single one."""
    text = ", ".join(dict.fromkeys(items))
    return [text] if text else []


def listed(items: Iterable[str], most: int = 4) -> str:
    """`a, b and c`, or `a, b, c, d and 7 more`."""
    words = list(dict.fromkeys(items))
    if len(words) > most + 1:
        words[most:] = [f"{len(words) - most} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def printable(text: str) -> str:
    """A file's name can hold any bytes. These cannot steer a terminal or start a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
