"""mkdir, write, copy and the like. init logs their failure and goes on, so they earn warnings."""

import posixpath
from dataclasses import replace

from handset.check.guest import Guest, need
from handset.host.errors import Location
from handset.model.namespace import KIND_OF
from handset.model.script import Statement
from handset.model.timeline import is_known
from handset.model.tree import Entry


def _mkdir(guest: Guest, command: Statement) -> None:
    path = guest.files.tree.resolve(command.args[0], follow_last=False)
    _owner(guest, command.location, *command.args[2:4])
    if path not in guest.files.tree.entries:
        create(guest, command.location, path, Entry("dir", 0o755))


def _symlink(guest: Guest, command: Statement) -> None:
    path = guest.files.tree.resolve(command.args[1], follow_last=False)
    if path not in guest.files.tree.entries:
        create(guest, command.location, path, Entry("symlink", 0o777, target=command.args[0]))


def _write(guest: Guest, command: Statement) -> None:
    text = command.args[1] if is_known(command.args[1]) else ""
    _fill(guest, command.location, command.args[0], Entry("file", 0o600, content=text.encode()))


def _copy(guest: Guest, command: Statement) -> None:
    found = guest.files.tree.find(command.args[0])
    source = found if found and found.kind == "file" else Entry("file", 0)
    _fill(guest, command.location, command.args[1], replace(source, mode=0o600, uid=0, gid=0))


def _chmod(guest: Guest, command: Statement) -> None:
    path = guest.files.tree.resolve(command.args[1])
    if _is_changeable(guest, command.location, path) and path in guest.files.tree.entries:
        guest.files.tree.set_access(path, None, None, int(command.args[0], 8))


def _chown(guest: Guest, command: Statement) -> None:
    uid, gid = _owner(guest, command.location, *command.args[:-1])
    path = guest.files.tree.resolve(command.args[-1], follow_last=False)
    if _is_changeable(guest, command.location, path) and path in guest.files.tree.entries:
        guest.files.tree.set_access(path, uid, gid, None)


def _device(guest: Guest, command: Statement) -> None:
    _owner(guest, command.location, *command.args[2:4])


def _remove(guest: Guest, command: Statement) -> None:
    path = guest.files.tree.resolve(command.args[0], follow_last=False)
    if _is_changeable(guest, command.location, path):
        guest.files.remove(path)


def _owner(guest: Guest, location: Location, *names: str) -> tuple[int | None, int | None]:
    ids = [guest.account(location, *pair) for pair in zip(("user", "group"), names, strict=False)]
    uid, gid, *_ = (*ids, None, None)
    return uid, gid


def _fill(guest: Guest, location: Location, written: str, entry: Entry) -> None:
    files = guest.files
    path = files.tree.resolve(written, follow_last=False)
    old, fs_type = files.tree.entries.get(path), files.mount_of(path).fs_type
    if old is None and files.is_modelled(path):
        create(guest, location, path, entry)
    elif (old or fs_type in ("proc", "sysfs")) and _is_changeable(guest, location, path):
        if old and old.kind == "file":
            files.tree.entries[path] = replace(old, source=entry.source, content=entry.content)
        needs = [need(guest.init, guest.labels.actual(path), "file", "open write")]
        guest.require(location, f"init cannot write {path}", needs, severity="warning")


def create(guest: Guest, location: Location, path: str, entry: Entry) -> None:
    files, parent, cls = guest.files, posixpath.dirname(path), KIND_OF[entry.kind]
    if not _is_changeable(guest, location, path):
        return
    if files.is_modelled(path) and parent not in files.tree.entries:
        hint = f"put `mkdir {parent}` before it: init makes no parents"
        guest.findings.warning(location, f"nothing has made {parent} yet", hint)
    elif files.is_modelled(path):
        needs = [
            need(guest.init, guest.labels.actual(parent, "dir"), "dir", "search write add_name"),
            need(guest.init, guest.labels.when_init_makes(path, cls), cls, "create"),
        ]
        guest.require(location, f"init cannot make {path}", needs, severity="warning")
    files.make(path, entry)


def _is_changeable(guest: Guest, location: Location, path: str) -> bool:
    files = guest.files
    if (image := files.awaited_image(path)) and image != "/sdcard":
        hint = guest.unmounted_hint(image, "move this line to `on post-fs-data`")
        guest.findings.warning(location, f"{path} is used before {image} is mounted", hint)
        return False
    if files.mount_of(path).is_read_only:
        hint = "put the file into the device folder, and its owner and mode into device.toml"
        guest.findings.warning(location, f"{path} is on a read-only file system", hint)
        return False
    return True


PLAYERS = {
    "chmod": _chmod,
    "chown": _chown,
    "copy": _copy,
    "copy_per_line": _copy,
    "device": _device,
    "mkdir": _mkdir,
    "rm": _remove,
    "rmdir": _remove,
    "symlink": _symlink,
    "write": _write,
}
