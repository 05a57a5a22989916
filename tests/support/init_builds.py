"""Host builds of init and of the programs that test it, all through init's own Makefile."""

import json
import subprocess
from functools import cache

from handset.host import paths, processes, store
from support.sanitized import INIT

DRIVERS = paths.PRODUCT / "tests/host/init"
PACKAGES = ("clang", "libclang-rt-14-dev", "libc6-dev", "libselinux1-dev", "make")
SANITIZERS = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
COVERAGE = "-fsanitize=fuzzer-no-link"


def make(*words):
    return processes.run(["make", "-s", f"-j{processes.JOBS}", "-C", INIT, *words])


def listed(variable):
    return make(f"print-{variable}").split()


@cache
def sanitized():
    """A folder with init, toolbox, rcparse and their objects, under ASan and UBSan."""

    def build(out):
        processes.require(*PACKAGES)
        flags = " ".join([*SANITIZERS, COVERAGE])
        make(f"O={out}", "CC=clang", f"CFLAGS={flags}", "all", "rcparse")

    return store.cached("init-sanitized", [INIT, SANITIZERS], build)


def _link(name, sources, layers, flags=()):
    def build(out):
        units = [unit for layer in layers for unit in listed(layer)]
        objects = [sanitized() / "obj" / unit.replace(".c", ".o") for unit in units]
        strict = ["-std=c17", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-iquote", INIT]
        processes.run(["clang", *strict, *SANITIZERS, *flags, *sources, *objects, "-o", out / name])

    return store.cached(f"init-{name}", [sanitized(), DRIVERS, sources, list(flags)], build) / name


@cache
def simulator():
    wraps = [f"-Wl,--wrap={name}" for name in ("malloc", "calloc", "realloc", "strdup")]
    return _link("simulate", [DRIVERS / "simulate.c", DRIVERS / "fake_os.c"], ["RC", "CORE"], wraps)


@cache
def inspector():
    return _link("inspect", [DRIVERS / "inspect.c"], ["RC"])


def fuzzer(name):
    sources = [paths.PRODUCT / f"tests/fuzz/{name}.c", DRIVERS / "fake_os.c"]
    return _link(name, sources, ["RC", "CORE"], ["-fsanitize=fuzzer"])


def run_checked(argv, stdin=b"", statuses=(0,)):
    """The output of a program that must leave no sanitizer's report."""
    result = subprocess.run(argv, input=stdin, capture_output=True, timeout=600)
    assert result.returncode in statuses and not result.stderr, result.stderr.decode()[-4000:]
    return result.stdout.decode()


def each_input(argv, inputs):
    """One line of output for each input, as tests/host/init/inspect.c frames them."""
    encoded = (text.encode() if isinstance(text, str) else text for text in inputs)
    framed = b"".join(b"%d\n%s" % (len(text), text) for text in encoded)
    return run_checked(argv, framed).split("\n")[:-1]


def inspect(what, *inputs):
    return each_input([inspector(), what], inputs)


def rcparse(*words):
    return json.loads(run_checked([sanitized() / "rcparse", *words], statuses=(0, 1)))
