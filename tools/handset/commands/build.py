"""`handset build [--out DIR] [--wipe-data]`"""

import argparse
import shlex
from pathlib import Path

from handset.build import kernel
from handset.commands.options import Options
from handset.host import progress
from handset.pipeline import Build, Product
from handset.policy.blueprint import POLICY
from handset.target.qemu import arguments, exported
from handset.target.qemu.options import BootOptions

IMAGES = ("ramdisk.img", "system.img", "userdata.img", "sdcard.img")
FOLDERS = {"userdata.img": "data/", "sdcard.img": "sdcard/"}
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
    product = options.product()
    build = product.build(checked=options.checked, permissive=options.boot.permissive)
    media = arguments.Media(build.device.board.architecture.kernel_image, *IMAGES)
    out: Path = args.out
    out.mkdir(parents=True, exist_ok=True)
    writable = {media.flash: build.flash, media.card: build.card}
    for kept in exported.renew(out, writable, wipe=options.boot.wipe_data):
        progress.note(_kept_note(kept))
    fixed = {media.kernel: build.kernel, media.ramdisk: build.ramdisk, media.system: build.system}
    for name, image in fixed.items():
        exported.place(image, out / name)
    for path in ("/init", POLICY):
        entry = build.blueprint.tree.entries[path]
        _write(out / path[1:], entry.read(), entry.mode)
    _write(out / "run-qemu.sh", _script(build, options.boot, media).encode(), 0o755)
    _write_origins(product, out)
    progress.note(f"handset: built {out}; {out / 'run-qemu.sh'} boots it")
    return 0


def _kept_note(kept: exported.Kept) -> str:
    why = "has been written to" if kept.is_known else "may have been written to"
    lacks = f" and lacks your changes to {FOLDERS[kept.path.name]}" if kept.is_outdated else ""
    return f"handset: kept {kept.path}, which {why}{lacks}; --wipe-data resets it"


def _write(path: Path, data: bytes, mode: int) -> None:
    path.write_bytes(data)
    path.chmod(mode)


def _write_origins(product: Product, out: Path) -> None:
    """What the images were made from. Of someone else's kernel that is not known."""
    versions = set(product.contents.versions)
    if product.recipe.kernel_image:
        (out / "kernel.config").unlink(missing_ok=True)
    else:
        source = kernel.source_package()
        versions.add((source.name, source.version))
        _write(out / "kernel.config", product.kernel.config.read_bytes(), 0o644)
    listing = "".join(f"{name} {version}\n" for name, version in sorted(versions))
    _write(out / "packages.txt", listing.encode(), 0o644)


def _script(build: Build, options: BootOptions, media: arguments.Media) -> str:
    argv = arguments.arguments(build, options, media, options.forward)
    words = [shlex.quote(word) for word in (*argv, "-serial", "mon:stdio")]
    command = " ".join(f"\\\n    {word}" if word.startswith("-") else word for word in words)
    return SCRIPT.format(command=command)
