"""Builds a test's driver with some of init's sources, for the host, under ASan and UBSan."""

from pathlib import Path

from handset.host import paths, processes, store

INIT = paths.PRODUCT / "init"
FLAGS = ["-std=c17", "-D_GNU_SOURCE", "-O1", "-pthread"]
FLAGS += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def build_driver(driver: Path, *init_sources: str, flags=()) -> Path:
    sources = [driver, *(INIT / name for name in init_sources)]

    def make(out):
        processes.require("gcc", "libc6-dev")
        processes.run(["gcc", *FLAGS, *flags, f"-I{INIT}", *sources, "-o", out / "driver"])

    inputs = [sources, sorted(INIT.rglob("*.h")), FLAGS, flags]
    return store.cached(driver.stem, inputs, make) / "driver"
