"""`handset new DIR [--minimal]`"""

import argparse
import json
import os
import re
import shlex
import shutil
import tomllib
from pathlib import Path

from handset.commands.options import Options
from handset.host import paths, progress
from handset.host.errors import HandsetError, UsageError
from handset.host.text import read_text
from handset.model import board, device

MINIMAL = paths.PRODUCT / "device/minimal"
EMPTY_FOLDERS = ("root", "system/bin", "data", "sepolicy")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--minimal", action="store_true", help="init, the log and a console")
    parser.epilog = "It copies the default device, or the one that --device names."


def main(args: argparse.Namespace, options: Options) -> int:
    folder: Path = args.folder
    if args.minimal and args.device:
        raise UsageError("--minimal and --device both say what to copy", "leave one out")
    source = MINIMAL if args.minimal else options.recipe.device
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise HandsetError(f"{folder} already exists", "name a new or empty folder")
    if folder.resolve().is_relative_to(source):
        raise HandsetError(f"{folder} lies inside the device to be copied")
    original = device.load(source, board=options.recipe.board)
    copy_device(source, folder)
    _keep_references(original, folder, other_board=bool(options.recipe.board))
    command = f"handset boot --device {shlex.quote(str(folder))}"
    progress.note(f"handset: made {folder}; edit {folder / 'init.rc'}, then: {command}")
    return 0


def _keep_references(original: device.Device, folder: Path, *, other_board: bool) -> None:
    """Has the copy name the original's board, and the folders that lie outside the original."""
    file = folder / "device.toml"
    text = before = read_text(file)
    settings = tomllib.loads(text)

    def reference(target: Path) -> str:
        is_inside = target.is_relative_to(original.folder)
        path = os.path.relpath(target, original.folder if is_inside else folder.resolve())
        return json.dumps(path if "/" in path else f"./{path}", ensure_ascii=False)

    for word in (settings.get("board", ""), *settings.get("features", ())):
        if word.startswith("../"):
            for quote in "\"'":
                moved = reference((original.folder / word).resolve())
                text = text.replace(f"{quote}{word}{quote}", moved)
    if other_board:
        chosen = original.board.layer.folder
        name = json.dumps(chosen.name) if chosen.parent == board.OURS.folder else reference(chosen)
        line = f"board = {name}"
        text, found = re.subn(r"(?m)^[ \t]*board\s*=.*", lambda _: line, text, count=1)
        text = text if found else f"{line}\n{text}"
    if text != before:
        file.unlink()  # it may be a link to the original's
        file.write_text(text, encoding="utf-8")


def copy_device(source: Path, folder: Path) -> None:
    """A copy that its owner can edit, without the original's kept /data."""
    ignore = shutil.ignore_patterns(".handset")
    shutil.copytree(source, folder, symlinks=True, ignore=ignore, dirs_exist_ok=True)
    for path in (folder, *folder.rglob("*")):
        if not path.is_symlink():
            path.chmod(path.stat().st_mode | 0o200)
    for name in EMPTY_FOLDERS:
        (folder / name).mkdir(parents=True, exist_ok=True)
