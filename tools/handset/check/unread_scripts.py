"""The user's rc files that init will not read, and those that it reads against expectation."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from handset.check.guest import Guest
from handset.host.errors import Location
from handset.model.layer import Kind, Layer
from handset.model.namespace import IMAGES
from handset.model.script import BOOT_SCRIPT, DEVICE_RULES, SYSTEM_SCRIPTS
from handset.model.tree import OVERLAYS
from handset.policy import sources

_PLACEHOLDERS = (".gitignore", ".gitkeep", ".keep")
_SECTION = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|[\r\n])[ \t]*(?:on|service|import)[ \t]")
_OFF_RAMDISK = tuple(f"{image}/" for image in IMAGES)


def check(guest: Guest) -> None:
    script, tree = guest.blueprint.script, guest.blueprint.tree
    read = {tree.resolve(path) for path in script.files}
    folders = {posixpath.dirname(path) for path in read} - {"/"} | {SYSTEM_SCRIPTS}
    named = {d.location.path for d in script.diagnostics if not d.location.line}
    for layer in filter(_is_the_users, guest.blueprint.device.layers):
        for file, path in _files_of(layer):
            if file in named or file.name in _PLACEHOLDERS:
                continue
            if (real := _as_parsed(tree.resolve(path))) not in read:
                _check_unread(guest, file, tree.resolve(path, follow_last=False), folders)
            elif ".rc." in posixpath.basename(real) and not real.endswith(".rc"):
                hint = "init reads each file of an imported folder; move it out to disable it"
                guest.findings.warning(Location(file), "init runs this file despite its name", hint)
    _check_boot_script(guest)


def _is_the_users(layer: Layer) -> bool:
    return layer.kind is not Kind.ADDITION and not sources.is_ours(layer.folder)


def _as_parsed(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def _files_of(layer: Layer) -> Iterator[tuple[Path, str]]:
    """Each with its path in the guest. A link to a folder counts as a file."""
    for name, top in OVERLAYS.items():
        for folder, subfolders, files in os.walk(layer.folder / name):
            links = [each for each in subfolders if os.path.islink(f"{folder}/{each}")]
            inside = os.path.relpath(folder, layer.folder / name)
            for each in (*files, *links):
                yield Path(folder, each), posixpath.normpath(posixpath.join(top, inside, each))


def _check_unread(guest: Guest, file: Path, path: str, folders: set[str]) -> None:
    """`folders` are those from which init reads some file."""
    folder, name = posixpath.split(path)
    is_rc = name.lower().endswith(".rc") and name[0] != "."
    rules = guest.blueprint.tree.resolve(DEVICE_RULES)
    if path in (DEVICE_RULES, rules) and not rules.startswith(_OFF_RAMDISK):
        return
    if "ueventd" in name and is_rc:
        cause, hint = (
            f"it takes device rules only from the ramdisk's {DEVICE_RULES}",
            "add its lines to root/ueventd.rc",
        )
    elif (
        file.is_symlink() and folder in folders and (is_rc or folder in ("/init.d", SYSTEM_SCRIPTS))
    ):
        cause, hint = "it follows no link in a folder of scripts", "put the file itself here"
    elif not _is_script(file, path, is_rc):
        return
    elif any(folder.startswith(f"{each}/") for each in folders):
        cause, hint = "it enters no subfolder of a folder of scripts", "move it up, or import it"
    elif path.startswith(_OFF_RAMDISK):
        cause, hint = "nothing imports it in time", f"move it into {SYSTEM_SCRIPTS[1:]}/"
    else:
        cause, hint = "nothing imports it", "import it in init.rc, or move it into root/init.d/"
    guest.findings.warning(Location(file), f"init does not read this file: {cause}", hint)


def _is_script(file: Path, path: str, is_rc: bool) -> bool:
    """Off the ramdisk, other programs' settings end in .rc too."""
    if path.startswith(("/init.d/", f"{SYSTEM_SCRIPTS}/")):
        return True
    if not is_rc or file.is_symlink():
        return False
    if not path.startswith(_OFF_RAMDISK):
        return True
    with file.open("rb") as text:
        return bool(_SECTION.search(text.read(1 << 16)))


def _check_boot_script(guest: Guest) -> None:
    entry, own = guest.blueprint.tree.find(BOOT_SCRIPT), guest.blueprint.device.folder / "init.rc"
    if entry and entry.source and entry.source != own:
        message = f"init does not read this file: {Location(entry.source)} takes its place"
        guest.findings.warning(Location(own), message, "remove one of the two")
