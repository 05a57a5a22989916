"""`handset build [--out DIR]`"""

import argparse
import shlex
from pathlib import Path

from handset import progress
from handset.board import BOARD
from handset.build import product
from handset.options import Options
from handset.vm import qemu
from handset.vm.storage import copy_sparse

MEDIA = qemu.Media(BOARD.kernel_image, "ramdisk.img", "system.img", "userdata.img", "sdcard.img")
SCRIPT = """\
#!/bin/sh
# Boots the images beside this script, and writes to userdata.img and sdcard.img.
# Arguments go to QEMU. Leave with `poweroff`, or Ctrl-A x.
cd "$(dirname "$0")" || exit
exec {command} "$@"
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("out"), metavar="DIR", help="default: out")


def main(args: argparse.Namespace, options: Options) -> int:
    build = product.build(options)
    out: Path = args.out
    out.mkdir(parents=True, exist_ok=True)
    images = (build.kernel, build.ramdisk, build.system, build.flash, build.card)
    for name, image in zip(vars(MEDIA).values(), images, strict=True):
        scratch = out / f".{name}.part"
        with scratch.open("wb") as file:
            copy_sparse(image, file)
        scratch.replace(out / name)
    for path in ("/init", product.POLICY):
        entry = build.product.tree.entries[path]
        _write(out / path[1:], entry.read(), entry.mode)
    _write(out / "run-qemu.sh", _script(build, options).encode(), 0o755)
    progress.note(f"handset: built {out}; {out / 'run-qemu.sh'} boots it")
    return 0


def _write(path: Path, data: bytes, mode: int) -> None:
    path.write_bytes(data)
    path.chmod(mode)


def _script(build: product.Build, options: Options) -> str:
    argv = qemu.arguments(options, build.product.device, MEDIA, options.forward)
    words = [shlex.quote(word) for word in (*argv, "-serial", "mon:stdio")]
    command = " ".join(f"\\\n    {word}" if word.startswith("-") else word for word in words)
    return SCRIPT.format(command=command)
