"""Cross compilers for the guest: static on musl and a trimmed libselinux, or dynamic on glibc."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from handset.board import BOARD
from handset.build import debian, host, store

GCC = f"{BOARD.triplet}-gcc"
STRIP = f"{BOARD.triplet}-strip"
HOST_PACKAGES = (
    "ccache",
    "gcc",
    "libc6-dev",
    "make",
    f"gcc-{BOARD.triplet}",
    f"libc6-dev-{BOARD.debian_architecture}-cross",
)
CFLAGS = ("-Os", "-ffunction-sections", "-fdata-sections", "-fno-asynchronous-unwind-tables")
LDFLAGS = ("-s", "-Wl,--gc-sections", "-Wl,--as-needed", "-Wl,--build-id=none")

LIBSELINUX = debian.Source(
    "libselinux", "trixie", "ec2d2789f931152d21c1db1eb4bc202ce4eccede34d9be9e360e3b45243cee2c"
)
# What needs PCRE2, libsepol, fts or Python. The linker drops the rest that a program leaves unused.
_LIBSELINUX_LEFT_OUT = ("label", "match", "regex", "selinux_restorecon", "audit2why")
# ANDROID: no /etc/selinux/config, and no libsepol to rewrite a policy while loading it.
_LIBSELINUX_FLAGS = (
    "-D_GNU_SOURCE",
    "-DANDROID",
    "-DDISABLE_SETRANS",
    "-DHAVE_STRLCPY",
    "-DHAVE_REALLOCARRAY",
)


@dataclass(frozen=True)
class Toolchain:
    """A folder with include/, lib/ and `cc`, a compiler that finds them by itself."""

    folder: Path

    @property
    def cc(self) -> Path:
        return self.folder / "cc"


def static() -> Toolchain:
    """Links statically; `-lselinux` works."""
    musl, libselinux = debian.package("musl-dev"), debian.source(LIBSELINUX)
    flags = (
        '-static -fno-pie -no-pie -nostdinc -isystem "$here/include" -iwithprefix include '
        '-B"$here/lib" -L"$here/lib"'
    )

    def make(out: Path) -> None:
        host.require(*HOST_PACKAGES)
        shutil.copytree(musl / "usr/include" / BOARD.musl_triplet, out / "include")
        shutil.copytree(musl / "usr/lib" / BOARD.musl_triplet, out / "lib", symlinks=True)
        for name in ("asm", "asm-generic", "linux", "mtd"):
            shutil.copytree(Path("/usr", BOARD.triplet, "include", name), out / "include" / name)
        shutil.copytree(libselinux / "include/selinux", out / "include/selinux")
        _write_compiler(out, flags)
        _build_libselinux(libselinux, out)

    inputs = [musl, libselinux, flags, CFLAGS, _LIBSELINUX_FLAGS, _LIBSELINUX_LEFT_OUT]
    return Toolchain(store.cached("musl", inputs, make, "building libselinux"))


def dynamic(*packages: str) -> Toolchain:
    """Links against glibc and these Debian packages: name each -dev package and its library."""
    unpacked = [debian.package(name) for name in packages]
    flags = '-isystem "$here/include" -L"$here/lib" -Wl,--allow-shlib-undefined'

    def make(out: Path) -> None:
        (out / "include").mkdir()
        (out / "lib").mkdir()
        for files in unpacked:
            for headers in (files / "usr/include", files / "usr/include" / BOARD.triplet):
                if headers.is_dir():
                    shutil.copytree(headers, out / "include", dirs_exist_ok=True)
            for library in files.glob(f"**/lib/{BOARD.triplet}/lib*"):
                if library.is_symlink():
                    (out / "lib" / library.name).symlink_to(library.readlink().name)
                elif library.is_file():
                    shutil.copy(library, out / "lib")
        _write_compiler(out, flags)

    return Toolchain(store.cached("glibc", [unpacked, flags], make))


def program(
    name: str,
    sources: Sequence[Path],
    flags: Sequence[str] = (),
    toolchain: Toolchain | None = None,
) -> Path:
    """One guest program from C files. List its headers too, so that their changes count."""
    compiler = (toolchain or static()).cc

    def make(out: Path) -> None:
        host.require(*HOST_PACKAGES)
        strict = ["-std=c17", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror"]
        units = [path for path in sources if path.suffix != ".h"]
        host.run([compiler, *strict, *CFLAGS, *LDFLAGS, "-o", out / name, *units, *flags])

    inputs = [list(sources), list(flags), compiler, CFLAGS, LDFLAGS]
    return store.cached(f"program-{name}", inputs, make, f"compiling {name}") / name


def _write_compiler(out: Path, flags: str) -> None:
    board = " ".join(BOARD.compiler_flags)
    script = out / "cc"
    script.write_text(f'#!/bin/sh\nhere=${{0%/*}}\nexec {GCC} {board} {flags} "$@"\n')
    script.chmod(0o755)


def _build_libselinux(source: Path, out: Path) -> None:
    objects = out / "objects"
    objects.mkdir()
    units = sorted((source / "src").glob("*.c"))
    units = [path for path in units if not path.name.startswith(_LIBSELINUX_LEFT_OUT)]
    names = f"-ffile-prefix-map={source}=."
    host.run([out / "cc", *CFLAGS, *_LIBSELINUX_FLAGS, names, "-c", *units], cwd=objects)
    host.run([f"{BOARD.triplet}-ar", "rcsD", out / "lib/libselinux.a", *sorted(objects.iterdir())])
    shutil.rmtree(objects)
