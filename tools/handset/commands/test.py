"""`handset test`. The tests and what runs them come with a checkout, not with the package."""

import argparse
import importlib.util

from handset.commands.options import Options
from handset.host.errors import HandsetError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    part = parser.add_mutually_exclusive_group()
    part.add_argument("--lint", action="store_true", help="only linters and type checks")
    part.add_argument("--quick", action="store_true", help="a choice that takes minutes")
    parser.epilog = "Other words go to pytest, and then no linter runs; with --lint they are paths."
    parser.set_defaults(unknown=[])


def main(args: argparse.Namespace, options: Options) -> int:
    if importlib.util.find_spec("handset_dev") is None:
        raise HandsetError("the tests are not installed", "run ./handset test in a checkout")
    from handset_dev import testing

    if args.lint:
        return testing.lint_only(args.unknown)
    words = [*args.unknown, *["-v"] * args.verbose]
    if args.quick:
        return testing.quick(words)
    return testing.some(words) if args.unknown else testing.everything(words)
