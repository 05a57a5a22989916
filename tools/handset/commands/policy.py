"""`handset policy show DOMAIN` and `handset policy graph`"""

import argparse
import sys
from pathlib import Path

from handset.commands.options import Options
from handset.explain import show, transitions
from handset.explain.label_index import LabelIndex
from handset.host import processes
from handset.host.errors import UsageError

PICTURE_FORMATS = ("svg", "png", "pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "handset policy show DOMAIN [options]\n       handset policy graph [--out FILE]"
    parser.add_argument("action", choices=("show", "graph"))
    parser.add_argument("domain", nargs="?", metavar="DOMAIN", help="a type, or a service's name")
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        metavar="FILE",
        help="for graph: a .svg, .png, .pdf or .dot file; default: dot on standard output",
    )


def main(args: argparse.Namespace, options: Options) -> int:
    if args.action == "show":
        if args.domain is None or args.out:
            raise UsageError("show takes a domain", "for example: handset policy show lighttpd_t")
        index = _index(options)
        print(show.show(index, show.find_domain(index, args.domain)))
        return 0

    if args.domain is not None:
        raise UsageError("graph takes no domain", "to write a file: handset policy graph -o g.svg")
    kind = args.out.suffix[1:].lower() if args.out else "dot"
    if kind not in (*PICTURE_FORMATS, "dot", "gv"):
        raise UsageError(f"cannot tell the format of {args.out}", "end it in .svg, .png or .pdf")
    graph = transitions.dot(_index(options))
    if kind in PICTURE_FORMATS:
        processes.require("graphviz")
        processes.run(["dot", f"-T{kind}", "-o", args.out.absolute()], stdin=graph.encode())
    elif args.out:
        args.out.write_text(graph)
    else:
        sys.stdout.write(graph)
    return 0


def _index(options: Options) -> LabelIndex:
    return LabelIndex(options.product().blueprint)
