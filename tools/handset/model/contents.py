"""What the TOML file of any layer can add to a device: packages, ports, accounts and modes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from handset.host.apt import PACKAGE_NAME
from handset.host.errors import Location, did_you_mean
from handset.model.toml_table import Table

KEYS = ("packages", "ports", "ramdisk", "mounts", "users", "groups", "files")
ACCOUNT_NAME = re.compile(r"[a-z_][a-z0-9_-]{0,31}")
# JFFS2 stores owners in 16 bits.
IDS = range(65535)
PORTS = range(1, 65536)


@dataclass(frozen=True)
class User:
    uid: int
    gid: int
    home: str = "/"
    shell: str = "/sbin/sh"
    groups: tuple[str, ...] = ()


@dataclass(frozen=True)
class FileAccess:
    location: Location
    uid: int | None
    gid: int | None
    mode: int | None


@dataclass
class Contents:
    packages: dict[str, Location] = field(default_factory=dict)
    ports: list[int] = field(default_factory=list)
    # Programs of packages that move to /sbin.
    ramdisk: dict[str, Location] = field(default_factory=dict)
    # What a daemon mounts, and the boot script therefore does not show: the type, by mount point.
    mounts: dict[str, tuple[str, Location]] = field(default_factory=dict)
    users: dict[str, User] = field(default_factory=dict)
    groups: dict[str, int] = field(default_factory=dict)
    files: dict[str, FileAccess] = field(default_factory=dict)

    def add(self, top: Table) -> None:
        self.packages |= {name: top.locate(name) for name in package_names(top, "packages")}
        for port in top.items("ports", int, "[80]"):
            if port not in PORTS:
                raise top.error("ports", f"{port} is not a port number")
            self.ports += [] if port in self.ports else [port]
        for path in top.items("ramdisk", str, '["/system/bin/adbd"]'):
            self.ramdisk[path] = top.locate(path)
        mounts = top.table("mounts")
        for point in _guest_paths(mounts):
            fs_type = mounts.text(point, r"[\w.]+", "the type of a file system")
            self.mounts[point] = fs_type, mounts.locate(point)
        groups = top.table("groups")
        for name in _account_names(groups):
            self.groups[name] = groups.number(name, IDS, 0)
        _add_users(top.table("users"), self)
        _add_files(top.table("files"), self)


def package_names(table: Table, key: str) -> list[str]:
    names = table.items(key, str, '["dropbear-bin"]')
    for name in names:
        if not PACKAGE_NAME.fullmatch(name):
            raise table.error(name, f"{name!r} is not the name of a Debian package")
    return names


def _account_names(table: Table) -> Iterator[str]:
    for name in table.values:
        if not ACCOUNT_NAME.fullmatch(name):
            hint = "use up to 32 lower-case letters, digits, _ and -"
            raise table.error(name, f"{name!r} is not a valid name", hint)
        yield name


def _guest_paths(table: Table) -> Iterator[str]:
    for path in table.values:
        if not path.startswith("/"):
            raise table.error(path, f"{path!r} is not an absolute path in the guest")
        yield path


def _add_users(users: Table, contents: Contents) -> None:
    detailed = {}
    for name in _account_names(users):
        if isinstance(users.values[name], dict):
            entry = detailed[name] = users.table(name)
            entry.only("uid", "group", "groups", "home", "shell")
            if "uid" not in entry.values:
                raise users.error(name, f"user {name} has no uid")
            uid = entry.number("uid", IDS, 0)
        else:
            uid = users.number(name, IDS, 0)
        for other, user in contents.users.items():
            if other != name and user.uid == uid:
                raise users.error(name, f"uid {uid} already belongs to {other}", "pick another")
        if name not in detailed or "group" not in detailed[name].values:
            contents.groups.setdefault(name, uid)
        contents.users[name] = User(uid, contents.groups.get(name, uid))
    # Apart, so that a user can join the group of one listed later.
    for name, entry in detailed.items():
        plain = contents.users[name]
        groups = entry.items("groups", str, '["log"]')
        for group in groups:
            _lookup(entry, group, "group", contents.groups)
        gid = _id(entry, "group", "group", contents.groups)
        home, shell = _path(entry, "home", plain.home), _path(entry, "shell", plain.shell)
        gid = plain.gid if gid is None else gid
        contents.users[name] = User(plain.uid, gid, home, shell, tuple(groups))


def _add_files(files: Table, contents: Contents) -> None:
    uids = {name: user.uid for name, user in contents.users.items()}
    for path in _guest_paths(files):
        entry = files.table(path)
        entry.only("owner", "group", "mode")
        mode = entry.get("mode", str, "", 'octal digits in quotes, such as "0640"')
        if "mode" in entry.values and not re.fullmatch(r"0?[0-7]{3,4}", mode):
            raise entry.error("mode", f"{mode!r} is not an octal mode", 'such as "0640"')
        contents.files[path] = FileAccess(
            entry.start,
            _id(entry, "owner", "user", uids),
            _id(entry, "group", "group", contents.groups),
            int(mode, 8) if mode else None,
        )


def _path(entry: Table, key: str, default: str) -> str:
    path = entry.get(key, str, default, "a path")
    if not re.fullmatch(r"/[^:\n]*", path):
        raise entry.error(key, f"{key} must be an absolute path without a colon")
    return path


def _id(entry: Table, key: str, kind: str, known: dict[str, int]) -> int | None:
    if key not in entry.values:
        return None
    if isinstance(entry.values[key], str):
        return _lookup(entry, entry.values[key], kind, known)
    return entry.number(key, IDS, 0)


def _lookup(entry: Table, name: str, kind: str, known: dict[str, int]) -> int:
    if name not in known:
        hint = did_you_mean(name, known) or f"add it under [{kind}s]"
        raise entry.error(name, f"unknown {kind} {name}", hint)
    return known[name]
