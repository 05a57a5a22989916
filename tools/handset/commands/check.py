"""`handset check`, and `handset check --syntax FILE...`"""

import argparse
from pathlib import Path

from handset import check
from handset.build import rc
from handset.build.product import prepare
from handset.errors import Diagnostic, SourceErrors
from handset.explain.merged import extra_reach
from handset.options import Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--syntax",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="only parse these rc files, each by itself; needs no device",
    )


def main(args: argparse.Namespace, options: Options) -> int:
    if args.syntax:
        files = [file.absolute() for file in args.syntax]
        return _report(list(rc.parse_files(files).diagnostics))
    try:
        product = prepare(options)
    except SourceErrors as errors:
        return _report(errors.diagnostics)
    status = _report(check.run(product))
    if status == 0 and options.kernel == "stock" and (reach := extra_reach(product)):
        print(reach)
    return status


def _report(diagnostics: list[Diagnostic]) -> int:
    for diagnostic in diagnostics:
        print(diagnostic)
    return int(any(diagnostic.severity == "error" for diagnostic in diagnostics))
