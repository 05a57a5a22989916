"""Whether the tool can work on this host. It must load on any Python 3 and any system."""

import platform
import sys

PYTHON = (3, 11)
DEBIAN_RELEASES = ("12", "13")


def complaint() -> str:
    """One sentence that says what to do, or nothing."""
    releases = " or ".join(DEBIAN_RELEASES)
    if tuple(sys.version_info[:2]) < PYTHON:
        wanted, found = (".".join(map(str, v[:2])) for v in (PYTHON, sys.version_info))
        return (
            f"this is Python {found}, so run handset with Python {wanted} or newer, "
            f"such as /usr/bin/python3 on Debian {releases}"
        )
    try:
        system = platform.freedesktop_os_release()
    except OSError:
        system = {}
    if system.get("ID") == "debian" and system.get("VERSION_ID") in DEBIAN_RELEASES:
        return ""
    name = system.get("PRETTY_NAME") or platform.system()
    return f"this host is {name}, so run handset in a container or a VM with Debian {releases}"
