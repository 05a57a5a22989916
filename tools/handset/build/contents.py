"""Gathers what the guest's file systems hold: built programs, packages, then the overlays."""

from handset import paths
from handset.board import BOARD
from handset.build import debian, packages, programs, toybox
from handset.build.tree import Tree
from handset.device import BASE, Device
from handset.errors import did_you_mean, source_error

FOLDERS = ("/data/var", "/dev", "/proc", "/run", "/sbin", "/sdcard", "/selinux", "/sys", "/tmp")
# Where Debian's programs look for things.
LINKS = {
    "/bin": "/system/bin",
    "/etc": "/system/etc",
    "/lib": "/system/lib",
    "/usr": "/system",
    "/var": "/data/var",
    "/system/games": "bin",
    "/system/sbin": "bin",
    "/data/var/run": "/run",
}
ADBD = "/sbin/adbd"


def properties(variant: str) -> dict[str, str]:
    """What /default.prop sets."""
    return {"ro.build.type": variant, "ro.debuggable": str(int(variant == "userdebug"))}


def gather(device: Device, variant: str) -> Tree:
    """All but the compiled policy, which depends on the rest."""
    tree = Tree()
    for folder in FOLDERS:
        tree.add_dir(folder)
    for path, target in LINKS.items():
        tree.add_symlink(path, target)
    _add_programs(tree)
    _add_packages(tree, device)
    tree.add_text("/etc/passwd", _passwd(device))
    tree.add_text("/etc/group", _group(device))
    tree.add_text("/default.prop", "".join(f"{k}={v}\n" for k, v in properties(variant).items()))
    tree.add_file("/init.rc", device.folder / "init.rc")
    for layer in (BASE, paths.PRODUCT / "device/variants" / variant, device.folder):
        tree.add_overlays(layer)
    # init needs the accounts before /system is mounted.
    for name in ("passwd", "group"):
        if (accounts := tree.find(f"/etc/{name}")) and f"/{name}" not in tree.entries:
            tree.add(f"/{name}", accounts)
    _set_access(tree, device)
    return tree


def _add_programs(tree: Tree) -> None:
    tree.add_folder("/system/bin", toybox.build())
    tree.add_folder("/system/bin", programs.init())
    tree.add("/init", tree.entries.pop("/system/bin/init"))
    shell = debian.package("mksh") / "usr/lib" / BOARD.musl_triplet / "bin/mksh"
    tree.add_file("/system/bin/mksh", shell)
    tree.add_overlays(programs.daemons())


def _add_packages(tree: Tree, device: Device) -> None:
    # glibc is there for any program that a user brings, less 7 MB of character sets.
    tree.add_overlays(packages.overlay("libc6", without=(f"/usr/lib/{BOARD.triplet}/gconv",)))
    tree.add_overlays(packages.overlay("libgcc-s1"))
    for name, location in device.packages.items():
        try:
            tree.add_overlays(packages.overlay(name))
        except debian.UnknownPackage as error:
            raise source_error(location, error.message) from None
    # On the ramdisk, as in Android, where `chcon` can label it.
    if adbd := tree.find("/system/bin/adbd"):
        del tree.entries[tree.resolve("/system/bin/adbd")]
        tree.add(ADBD, adbd)
        tree.add_symlink("/system/bin/adbd", ADBD)


def _passwd(device: Device) -> str:
    return "".join(
        f"{name}:x:{user.uid}:{user.gid}:{name}:{user.home}:{user.shell}\n"
        for name, user in device.users.items()
    )


def _group(device: Device) -> str:
    def members(group: str) -> str:
        return ",".join(name for name, user in device.users.items() if group in user.groups)

    return "".join(f"{name}:x:{gid}:{members(name)}\n" for name, gid in device.groups.items())


def _set_access(tree: Tree, device: Device) -> None:
    for path, access in device.files.items():
        # git keeps no empty folders, so a trailing slash makes one.
        if path.endswith("/") and not tree.find(path):
            tree.add_dir(path)
        if not tree.find(path):
            hint = did_you_mean(path, tree.entries) or "end it with / to make an empty folder"
            raise source_error(access.location, f"{path} is not in the image", hint)
        tree.set_access(tree.resolve(path), access.uid, access.gid, access.mode)
