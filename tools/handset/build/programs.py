"""Builds our own guest programs with their Makefiles."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from handset import paths
from handset.build import android, host, store, toolchain


def init() -> Path:
    """A folder with init, the toolbox and its links."""
    return _make("init", paths.PRODUCT / "init", {"PREFIX": "", "BINDIR": "/", "SBINDIR": "/"})


def daemons() -> Path:
    """The handset's own daemons, as the overlays of a device."""
    return _make("daemons", paths.PRODUCT / "device/daemons", android.make_variables())


def _make(name: str, source: Path, variables: Mapping[str, str]) -> Path:
    settings = {
        "CC": str(toolchain.static().cc),
        "CFLAGS": " ".join(toolchain.CFLAGS),
        "LDFLAGS": " ".join(toolchain.LDFLAGS),
        **variables,
    }

    def make(out: Path) -> None:
        host.require(*toolchain.HOST_PACKAGES)
        # Make cannot cope with blanks in a checkout's path, and ccache spares what is unchanged.
        work = shutil.copytree(source, out / ".work", ignore=shutil.ignore_patterns("out"))
        words = [f"{key}={value}" for key, value in settings.items()]
        host.run(["make", f"-sj{host.JOBS}", "O=out", "DESTDIR=..", *words, "install"], cwd=work)
        shutil.rmtree(work)

    return store.cached(name, [source, settings], make)
