"""Builds toybox with SELinux support, which Debian's binary lacks."""

import re
import shutil
from pathlib import Path

from handset.build import toolchain
from handset.host import apt, processes, store
from handset.model.platform import Platform

SOURCE = apt.Source(
    "toybox", "bookworm", "16fb5967531e88ca33b8c9142376987617ebe52e34e2b3f3a779603674b7d07c"
)
# On top of its default configuration.
ADDED = ("DD", "DIFF", "EXPR", "MORE", "ROUTE", "STTY", "TR", "VI")
SELINUX = (
    *("TOYBOX_SELINUX", "CHCON", "GETENFORCE", "LOAD_POLICY", "RUNCON", "SETENFORCE"),
    *("ID_Z", "MKDIR_Z", "MKFIFO_Z", "MKNOD_Z"),
)
# init's toolbox has the first two; the rest need libcrypt.
REMOVED = ("REBOOT", "RESTORECON", "LOGIN", "MKPASSWD", "PASSWD", "SU")


def build(platform: Platform, selinux: bool = True) -> Path:
    """A folder with toybox and a link to it for each command."""
    source, compiler = apt.source(SOURCE).files, toolchain.static(platform).cc
    settings = dict.fromkeys(ADDED, True) | dict.fromkeys(REMOVED, False)
    settings |= dict.fromkeys(SELINUX, selinux) | {"TOYBOX_LSM_NONE": not selinux}

    def make(out: Path) -> None:
        processes.require(*toolchain.host_packages(platform.architecture))
        work = shutil.copytree(source, out / ".work", symlinks=True)
        strip = f"{platform.architecture.triplet}-strip"
        env = {"CC": str(compiler), "STRIP": strip, "LDFLAGS": "-Wl,--build-id=none"}
        processes.run(["make", "defconfig"], cwd=work, env=env)
        _configure(work / ".config", settings)
        processes.run(["make", "install_flat"], cwd=work, env={**env, "PREFIX": str(out)})
        shutil.rmtree(work)

    return store.cached("toybox", [source, compiler, settings], make)


def _configure(config: Path, settings: dict[str, bool]) -> None:
    text = config.read_text()
    for name, wanted in settings.items():
        line = f"CONFIG_{name}=y" if wanted else f"# CONFIG_{name} is not set"
        text, found = re.subn(rf"(?m)^(# )?CONFIG_{name}[= ].*$", line, text)
        text += "" if found else f"{line}\n"
    config.write_text(text)
