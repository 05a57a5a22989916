"""`handset test [--lint] [PATH... | PYTEST ARGUMENTS]`"""

import argparse
import subprocess

from handset import lint, paths, progress, venv
from handset.build import host, product
from handset.errors import HandsetError
from handset.options import KERNELS, Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--lint", action="store_true", help="only linters and type checks")
    parser.epilog = "Other words go to pytest, and then no linter runs; with --lint they are paths."
    parser.set_defaults(unknown=[])


def main(args: argparse.Namespace, options: Options) -> int:
    if not (paths.PRODUCT / "tests").is_dir():
        raise HandsetError("the tests are not installed", "run ./handset test in a checkout")
    everything = not args.lint and not args.unknown
    if everything:
        host.require(*dict.fromkeys((*product.HOST_PACKAGES, *lint.HOST_PACKAGES)))
    python = venv.environment("test", "bench") / "bin/python"
    clean = lint.run(python, args.unknown) if args.lint or everything else True
    if args.lint:
        return int(not clean)

    words = [*args.unknown, *(["-v"] if options.verbose else [])]
    if everything:
        # Built first, with all cores, rather than inside whichever test comes upon them.
        for kernel in KERNELS:
            product.build(Options(kernel=kernel))
        words += ["-n", str(host.JOBS), "--dist", "loadfile", "--durations", "15"]
    status = subprocess.call([python, "-m", "pytest", *words], cwd=paths.PRODUCT)
    if not clean:
        progress.note("handset: a linter or the type check failed; see above")
    return status or int(not clean)
