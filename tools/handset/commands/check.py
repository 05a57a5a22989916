"""`handset check`, and `handset check --syntax FILE...`"""

import argparse
import sys
from pathlib import Path

from handset.build import rc
from handset.commands import json_output
from handset.commands.options import Options
from handset.explain.merged import extra_reach
from handset.host.errors import Diagnostic, SourceErrors


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--syntax",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="only parse these rc, ueventd or fstab files, each by itself; needs no device",
    )
    json_output.add_argument(parser)


def main(args: argparse.Namespace, options: Options) -> int:
    if args.syntax:
        files = [file.absolute() for file in args.syntax]
        return _report(args, list(rc.parse_files(files).diagnostics))
    try:
        product = options.product()
        diagnostics = product.diagnostics(permissive=options.boot.permissive)
    except SourceErrors as errors:
        return _report(args, errors.diagnostics)
    status, kernel = _report(args, diagnostics), product.kernel_config
    merges_types = kernel.has_selinux and not kernel.has_path_labels
    if status == 0 and merges_types and (reach := extra_reach(product.blueprint)):
        print(reach, file=sys.stderr if args.json else sys.stdout)
    return status


def _report(args: argparse.Namespace, diagnostics: list[Diagnostic]) -> int:
    ok = all(diagnostic.severity != "error" for diagnostic in diagnostics)
    if args.json:
        json_output.emit("check", ok, findings=list(map(json_output.diagnostic, diagnostics)))
    else:
        for diagnostic in diagnostics:
            print(diagnostic)
    return int(not ok)
