"""Command-line values that several suites take."""

import argparse
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from handset.host.errors import did_you_mean

COMPARED_KERNELS = ("off", "stock", "tuned")


def positive(word: str) -> int:
    if not (word.isdecimal() and int(word) > 0):
        raise argparse.ArgumentTypeError(f"{word!r} is not a positive whole number")
    return int(word)


def some_of(known: Sequence[str]) -> Callable[[str], list[str]]:
    """Parses `a,b*` into the known names that it matches, in their own order."""

    def parse(word: str) -> list[str]:
        patterns = word.split(",")
        for pattern in patterns:
            if not any(fnmatchcase(name, pattern) for name in known):
                hint = did_you_mean(pattern, known) or f"choose from {', '.join(known)}"
                raise argparse.ArgumentTypeError(f"nothing matches {pattern!r}; {hint}")
        return [name for name in known if any(fnmatchcase(name, each) for each in patterns)]

    return parse


def add_kernels(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--kernels",
        type=some_of(COMPARED_KERNELS),
        metavar="A,B",
        help="the kernels to compare (default: all three; with --kernel, that one and off)",
    )


def kernels(args: argparse.Namespace) -> list[str]:
    chosen = args.kernels or (("off", args.kernel) if args.kernel else COMPARED_KERNELS)
    return [name for name in COMPARED_KERNELS if name in chosen]
