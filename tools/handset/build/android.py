"""What the Android daemons take from Debian: AOSP's servicemanager, and a zip reader."""

from handset.board import BOARD
from handset.build import debian, toolchain

FRAMEWORKS_NATIVE = debian.Source(
    "android-platform-frameworks-native",
    "bookworm",
    "e7897848382e491f375690ea3332961463e4bcd87db6c131b6f0bb18dec3a3c0",
)


def make_variables() -> dict[str, str]:
    """For device/daemons/Makefile."""
    zip_packages = [debian.package(name) / "usr" for name in ("libminizip-dev", "zlib1g-dev")]
    return {
        "GLIBC_CC": str(toolchain.dynamic().cc),
        "AOSP_SERVICEMANAGER": str(debian.source(FRAMEWORKS_NATIVE) / "cmds/servicemanager"),
        "ZIP_CFLAGS": " ".join(f"-isystem {usr}/include" for usr in zip_packages),
        "ZIP_LDFLAGS": " ".join(f"-L{usr}/lib/{BOARD.triplet}" for usr in zip_packages),
    }
