"""`handset new DIR`"""

import argparse
import shlex
import shutil
from pathlib import Path

from handset import device, progress
from handset.errors import HandsetError
from handset.options import Options

EMPTY_FOLDERS = ("root", "system/bin", "data", "sepolicy")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.epilog = "It copies the default device, or the one that --device names."


def main(args: argparse.Namespace, options: Options) -> int:
    folder: Path = args.folder
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise HandsetError(f"{folder} already exists", "name a new or empty folder")
    if folder.resolve().is_relative_to(options.device):
        raise HandsetError(f"{folder} lies inside the device to be copied")
    device.load(options.device)
    copy_device(options.device, folder)
    command = f"handset boot --device {shlex.quote(str(folder))}"
    progress.note(f"handset: made {folder}; edit {folder / 'init.rc'}, then: {command}")
    return 0


def copy_device(source: Path, folder: Path) -> None:
    """A copy that its owner can edit, without the original's kept /data."""
    ignore = shutil.ignore_patterns(".handset")
    shutil.copytree(source, folder, symlinks=True, ignore=ignore, dirs_exist_ok=True)
    for path in (folder, *folder.rglob("*")):
        if not path.is_symlink():
            path.chmod(path.stat().st_mode | 0o200)
    for name in EMPTY_FOLDERS:
        (folder / name).mkdir(parents=True, exist_ok=True)
