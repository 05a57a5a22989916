"""The device that a suite boots: the user's or the default one, plus the suite's tools."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from handset import device as devices
from handset import paths
from handset.bench import confinement
from handset.build import debian, kernel, store
from handset.build import packages as debian_packages
from handset.options import Options

SOURCES = paths.PRODUCT / "device/bench"

# A place in the device folder, such as system/bin/foo, gets a copy of a Path or a link to a str.
Files = Mapping[str, Path | str]


def assemble(options: Options, packages: Sequence[str] = (), files: Files | None = None) -> Path:
    devices.load(options.device)  # so that its faults are reported in the user's own files
    overlays = [debian_packages.overlay(name) for name in packages]
    added: Files = {
        "sepolicy/bench.te": SOURCES / "bench.te",
        confinement.SHELL[1:]: "mksh",
        confinement.FORBIDDEN[1:]: SOURCES / "forbidden",
        **(files or {}),
    }

    def make(out: Path) -> None:
        ignore = shutil.ignore_patterns(".handset", ".git")
        shutil.copytree(options.device, out, symlinks=True, ignore=ignore, dirs_exist_ok=True)
        for overlay in overlays:
            shutil.copytree(overlay, out, symlinks=True, dirs_exist_ok=True)
        for name, source in added.items():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (out / name).unlink(missing_ok=True)
            if isinstance(source, Path):
                shutil.copy(source, out / name)
            else:
                (out / name).symlink_to(source)

    return store.cached("bench-device", [options.device, overlays, added], make)


def versions(*packages: str) -> dict[str, str]:
    """Of these Debian packages and of the kernel's source, for a report's facts."""
    names = (kernel.SOURCE_PACKAGE, *packages)
    return {name: debian.version(debian.Dependency(name)) for name in names}
