"""Lays out a Debian package for the guest, with the libraries that its ELF files need."""

import difflib
import os
import posixpath
import re
import shutil
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from handset.build import debian, elf, store

DOCUMENTATION = tuple(
    f"/usr/share/{name}" for name in ("bug", "doc", "doc-base", "info", "lintian", "man")
)


def overlay(name: str, without: tuple[str, ...] = ()) -> Path:
    """The package as root/, system/ and data/ folders, like those of a device."""
    unpacked = debian.package(name)
    left_out = tuple(f"{folder}/" for folder in DOCUMENTATION + without)

    def make(out: Path) -> None:
        wanted = {p: file for p, file in _contents(unpacked) if not f"{p}/".startswith(left_out)}
        for path, file in wanted.items():
            _install(path, file, out)
        _install_libraries(list(wanted.values()), unpacked, out)

    inputs = [unpacked, left_out, Path(__file__), Path(debian.__file__)]
    return store.cached(f"package-{name}", inputs, make, f"unpacking {name}")


def _contents(unpacked: Path) -> Iterator[tuple[str, Path]]:
    for file in sorted(unpacked.rglob("*")):
        yield f"/{file.relative_to(unpacked)}", file


def _guest_path(path: str) -> str:
    """/usr and / are merged into /system, with one folder of programs."""
    if re.match(r"/var(/|$)", path):
        return f"/data{path}"
    if not re.match(r"/(usr|bin|sbin|lib|etc)(/|$)", path):
        return path
    return "/system" + re.sub(r"^/(sbin|games)(?=/|$)", "/bin", path.removeprefix("/usr"))


def _place(path: str, out: Path) -> Path:
    guest = _guest_path(path)
    place = out / (guest[1:] if re.match(r"/(system|data)(/|$)", guest) else f"root{guest}")
    place.parent.mkdir(parents=True, exist_ok=True)
    return place


def _link_target(path: str, link: Path) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), os.readlink(link)))


def _install(path: str, file: Path, out: Path) -> None:
    place = _place(path, out)
    if file.is_symlink():
        target = _guest_path(_link_target(path, file))
        # A link from /bin to /usr/bin would now point at itself.
        if target != _guest_path(path) and not os.path.lexists(place):
            place.symlink_to(target)
    elif file.is_dir():
        place.mkdir(exist_ok=True)
    else:
        place.unlink(missing_ok=True)
        shutil.copy(file, place)
    # /sbin is the ramdisk's own folder, not a link into /system.
    if posixpath.dirname(path) == "/sbin":
        (out / "root/sbin").mkdir(parents=True, exist_ok=True)
        (out / f"root{path}").symlink_to(_guest_path(path))


def _install_libraries(files: list[Path], unpacked: Path, out: Path) -> None:
    # Breadth first, so that the versions which the package itself asks for win.
    pending = deque((file, unpacked) for file in files if not file.is_symlink() and file.is_file())
    seen: set[str] = set()
    while pending:
        file, owner = pending.popleft()
        program = elf.parse(file.read_bytes())
        for soname in sorted(set(program.needed if program else ()) - seen):
            # What is not to be found serves an optional plug-in; `check` tells if it matters.
            if found := _find_library(soname, owner):
                seen.add(soname)
                path, library, package = found
                if not os.path.lexists(_place(path, out)):
                    shutil.copy(library, _place(path, out))
                    pending.append((library, package))


def _find_library(soname: str, owner: Path) -> tuple[str, Path, Path] | None:
    """The library's path in the guest, its file, and its package."""
    for package in _candidates(soname, owner):
        for pattern in ("lib/*/", "usr/lib/*/", "usr/lib/*/*/", "lib/", "usr/lib/"):
            for file in package.glob(pattern + soname):
                path = real = f"/{file.relative_to(package)}"
                while (package / real[1:]).is_symlink():
                    real = _link_target(real, package / real[1:])
                if (package / real[1:]).is_file():
                    return path, package / real[1:], package
    return None


def _candidates(soname: str, owner: Path) -> Iterator[Path]:
    """Debian makes each library's package a direct dependency. The likeliest is fetched first."""
    yield owner
    yield debian.package("libc6")
    stem = soname.replace(".so.", "")

    def likeness(dependency: debian.Dependency) -> float:
        return difflib.SequenceMatcher(None, stem, dependency.name).ratio()

    for dependency in sorted(debian.dependencies(owner), key=likeness, reverse=True):
        try:
            yield debian.package(dependency)
        except debian.UnknownPackage:
            continue  # a virtual package
