"""`handset policy show DOMAIN` and `handset policy graph`"""

import argparse
import sys
from pathlib import Path

from handset.build import host
from handset.build.product import prepare
from handset.errors import UsageError
from handset.explain import show, transitions
from handset.explain.atlas import Atlas
from handset.options import Options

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
        atlas = Atlas(prepare(options))
        print(show.show(atlas, show.find_domain(atlas, args.domain)))
        return 0

    if args.domain is not None:
        raise UsageError("graph takes no domain", "to write a file: handset policy graph -o g.svg")
    kind = args.out.suffix[1:].lower() if args.out else "dot"
    if kind not in (*PICTURE_FORMATS, "dot", "gv"):
        raise UsageError(f"cannot tell the format of {args.out}", "end it in .svg, .png or .pdf")
    graph = transitions.dot(Atlas(prepare(options)))
    if kind in PICTURE_FORMATS:
        host.require("graphviz")
        host.run(["dot", f"-T{kind}", "-o", args.out.absolute()], stdin=graph.encode())
    elif args.out:
        args.out.write_text(graph)
    else:
        sys.stdout.write(graph)
    return 0
