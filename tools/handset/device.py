"""A device folder, and its device.toml laid over the product's own."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from handset import paths
from handset.board import BOARD
from handset.build.debian import PACKAGE_NAME
from handset.errors import HandsetError, Location, SourceErrors, did_you_mean, source_error
from handset.options import PORTS
from handset.text import read_text

FORMAT = 1
BASE = paths.PRODUCT / "device/base"
ACCOUNT_NAME = re.compile(r"[a-z_][a-z0-9_-]{0,31}")
# JFFS2 stores owners in 16 bits.
IDS = range(65535)

Value = TypeVar("Value")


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
class Device:
    folder: Path
    memory: int = 128
    cpus: int = 1
    packages: dict[str, Location] = field(default_factory=dict)
    ports: list[int] = field(default_factory=list)
    users: dict[str, User] = field(default_factory=dict)
    groups: dict[str, int] = field(default_factory=dict)
    files: dict[str, FileAccess] = field(default_factory=dict)

    @property
    def sepolicy(self) -> Path:
        return self.folder / "sepolicy"


def load(folder: Path) -> Device:
    for name in ("device.toml", "init.rc"):
        if not (folder / name).is_file():
            raise HandsetError(
                f"{folder} is not a device folder: it has no {name}",
                "`handset new DIR` makes one",
            )
    device = Device(folder)
    for layer in (BASE, folder):
        _apply(_Table.read(layer / "device.toml"), device)
    return device


@dataclass(frozen=True)
class _Table:
    """A TOML table whose getters check their values and name the line of a bad one."""

    values: dict[str, Any]
    lines: Sequence[str]
    start: Location

    @classmethod
    def read(cls, path: Path) -> "_Table":
        text = read_text(path)
        try:
            return cls(tomllib.loads(text), text.split("\n"), Location(path, 1))
        except tomllib.TOMLDecodeError as error:
            cause, _, position = str(error).partition(" (at ")
            line = re.search(r"line (\d+)", position)
            where = Location(path, int(line[1]) if line else text.count("\n"))
            raise source_error(where, f"not valid TOML: {cause}") from None

    def locate(self, word: str) -> Location:
        """tomllib keeps no positions: take the word's first mention since the table began."""
        mention = re.compile(rf"^[^#]*(?<![\w/-]){re.escape(word)}(?![\w/-])")
        for number in range(self.start.line, len(self.lines) + 1):
            if mention.search(self.lines[number - 1]):
                return Location(self.start.path, number)
        return self.start

    def error(self, key: str, message: str, hint: str = "") -> SourceErrors:
        return source_error(self.locate(key), message, hint)

    def only(self, *known: str) -> None:
        for key in self.values:
            if key not in known:
                hint = did_you_mean(key, known) or f"the keys here are {', '.join(known)}"
                raise self.error(key, f"unknown key {key}", hint)

    def get(self, key: str, kind: type[Value], default: Value, expected: str) -> Value:
        value: Value = self.values.get(key, default)
        if type(value) is not kind:
            raise self.error(key, f"{key} must be {expected}, not {value!r}")
        return value

    def number(self, key: str, allowed: range, default: int) -> int:
        expected = f"a number from {allowed[0]} to {allowed[-1]}"
        value = self.get(key, int, default, expected)
        if value not in allowed:
            raise self.error(key, f"{key} must be {expected}, not {value}")
        return value

    def items(self, key: str, kind: type[Value], example: str) -> list[Value]:
        expected = f"a list such as {example}"
        values: list[Value] = self.get(key, list, [], expected)
        if any(type(value) is not kind for value in values):
            raise self.error(key, f"{key} must be {expected}, not {values!r}")
        return values

    def table(self, key: str) -> "_Table":
        return _Table(self.get(key, dict, {}, "a table"), self.lines, self.locate(key))

    def account_names(self) -> Iterator[str]:
        for name in self.values:
            if not ACCOUNT_NAME.fullmatch(name):
                hint = "use up to 32 lower-case letters, digits, _ and -"
                raise self.error(name, f"{name!r} is not a valid name", hint)
            yield name


def _apply(top: _Table, device: Device) -> None:
    if "format" not in top.values:
        raise source_error(top.start, "format is missing", f"begin with: format = {FORMAT}")
    if top.get("format", int, FORMAT, "a number") != FORMAT:
        raise top.error("format", f"this handset reads format {FORMAT} only", "upgrade it")
    top.only("format", "memory", "cpus", "packages", "ports", "users", "groups", "files")
    device.memory = top.number("memory", BOARD.memory_mb, device.memory)
    device.cpus = top.number("cpus", BOARD.cpus, device.cpus)
    for name in top.items("packages", str, '["dropbear-bin"]'):
        if not PACKAGE_NAME.fullmatch(name):
            raise top.error(name, f"{name!r} is not the name of a Debian package")
        device.packages[name] = top.locate(name)
    for port in top.items("ports", int, "[80]"):
        if port not in PORTS:
            raise top.error("ports", f"{port} is not a port number")
        device.ports += [] if port in device.ports else [port]
    groups = top.table("groups")
    for name in groups.account_names():
        device.groups[name] = groups.number(name, IDS, 0)
    _add_users(top.table("users"), device)
    _add_files(top.table("files"), device)


def _add_users(users: _Table, device: Device) -> None:
    detailed = {}
    for name in users.account_names():
        if isinstance(users.values[name], dict):
            entry = detailed[name] = users.table(name)
            entry.only("uid", "group", "groups", "home", "shell")
            if "uid" not in entry.values:
                raise users.error(name, f"user {name} has no uid")
            uid = entry.number("uid", IDS, 0)
        else:
            uid = users.number(name, IDS, 0)
        for other, user in device.users.items():
            if other != name and user.uid == uid:
                raise users.error(name, f"uid {uid} already belongs to {other}", "pick another")
        if name not in detailed or "group" not in detailed[name].values:
            device.groups.setdefault(name, uid)
        device.users[name] = User(uid, device.groups.get(name, uid))
    # Apart, so that a user can join the group of one listed later.
    for name, entry in detailed.items():
        plain = device.users[name]
        groups = entry.items("groups", str, '["log"]')
        for group in groups:
            _lookup(entry, group, "group", device.groups)
        gid = _id(entry, "group", "group", device.groups)
        home, shell = _path(entry, "home", plain.home), _path(entry, "shell", plain.shell)
        gid = plain.gid if gid is None else gid
        device.users[name] = User(plain.uid, gid, home, shell, tuple(groups))


def _add_files(files: _Table, device: Device) -> None:
    uids = {name: user.uid for name, user in device.users.items()}
    for path in files.values:
        if not path.startswith("/"):
            raise files.error(path, f"{path!r} is not an absolute path in the guest")
        entry = files.table(path)
        entry.only("owner", "group", "mode")
        mode = entry.get("mode", str, "", 'octal digits in quotes, such as "0640"')
        if "mode" in entry.values and not re.fullmatch(r"0?[0-7]{3,4}", mode):
            raise entry.error("mode", f"{mode!r} is not an octal mode", 'such as "0640"')
        device.files[path] = FileAccess(
            entry.start,
            _id(entry, "owner", "user", uids),
            _id(entry, "group", "group", device.groups),
            int(mode, 8) if mode else None,
        )


def _path(entry: _Table, key: str, default: str) -> str:
    path = entry.get(key, str, default, "a path")
    if not re.fullmatch(r"/[^:\n]*", path):
        raise entry.error(key, f"{key} must be an absolute path without a colon")
    return path


def _id(entry: _Table, key: str, kind: str, known: dict[str, int]) -> int | None:
    if key not in entry.values:
        return None
    if isinstance(entry.values[key], str):
        return _lookup(entry, entry.values[key], kind, known)
    return entry.number(key, IDS, 0)


def _lookup(entry: _Table, name: str, kind: str, known: dict[str, int]) -> int:
    if name not in known:
        hint = did_you_mean(name, known) or f"add it under [{kind}s]"
        raise entry.error(name, f"unknown {kind} {name}", hint)
    return known[name]
