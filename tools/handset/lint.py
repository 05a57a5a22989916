"""Runs the linters and the type check over the checkout."""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from handset import paths, progress
from handset.board import BOARD
from handset.build import android, host

HOST_PACKAGES = ("clang-format", "clang-tidy", "git", "libselinux1-dev", "shellcheck")
_SHELL_SCRIPT = re.compile(rb"#!\S*/(env )?(ba|mk)?sh\b")


def run(python: Path, selection: Sequence[str] = ()) -> bool:
    """Prints what the tools find in the selected paths, or in all. True if there is nothing."""
    host.require(*HOST_PACKAGES)
    with progress.step("linting"), ThreadPoolExecutor(host.JOBS) as pool:
        results = list(pool.map(_run_tool, _commands(python, _files(selection))))
    for result in results:
        if result.returncode:
            print(result.stdout, end="", flush=True)
    return not any(result.returncode for result in results)


def _files(selection: Sequence[str]) -> list[str]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"]
    chosen = [os.path.abspath(path) for path in selection]
    names = host.run([*listing, *chosen], cwd=paths.PRODUCT, inherit_environment=True).split("\0")
    return [name for name in names if (paths.PRODUCT / name).is_file()]


def _commands(python: Path, files: list[str]) -> Iterator[Sequence[host.Word]]:
    if scripts := [name for name in files if name.endswith(".py") or name == "handset"]:
        yield [python, "-m", "ruff", "check", *scripts]
        yield [python, "-m", "ruff", "format", "--diff", *scripts]
    if sources := [name for name in scripts if name.startswith("tools/")]:
        yield [python, "-m", "mypy", *sources]
    if c_files := [name for name in files if name.endswith((".c", ".h"))]:
        yield ["clang-format", "--dry-run", "--Werror", *c_files]
    for name in c_files:
        if name.endswith(".c"):
            extra = [f"--extra-arg={flag}" for flag in _extra_flags(name)]
            yield ["clang-tidy", "--quiet", *extra, name]
    if shell := [name for name in files if _is_shell(paths.PRODUCT / name)]:
        yield ["shellcheck", *shell]


def _extra_flags(name: str) -> list[str]:
    """On top of the compile_flags.txt nearest to the file: the guest's target, fetched headers."""
    if not name.startswith(("device/", "tests/")):
        return []
    fetched = android.make_variables()
    flags = ["-isystem", fetched["AOSP_SERVICEMANAGER"], *fetched["ZIP_CFLAGS"].split()]
    for_guest = name.startswith(("device/", "tests/guest/"))
    return [*flags, f"--target={BOARD.triplet}"] if for_guest else flags


def _is_shell(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix == ".sh" or bool(_SHELL_SCRIPT.match(file.read(64)))


def _run_tool(argv: Sequence[host.Word]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        argv, cwd=paths.PRODUCT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
