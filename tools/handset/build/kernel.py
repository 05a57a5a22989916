"""Builds kernels. Each name keeps a work tree, so that Make rebuilds only what a change touches."""

import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from handset import paths
from handset.board import BOARD
from handset.build import debian, host, store, toolchain
from handset.errors import HandsetError

SOURCE_PACKAGE = "linux-source-6.12"
HOST_PACKAGES = (*toolchain.HOST_PACKAGES, "bc", "bison", "flex", "patch", "perl", "xz-utils")
CONFIG = paths.PRODUCT / "kernel/config"
PATCHES = paths.PRODUCT / "kernel/patches"
_MAKE = (
    "make",
    "-s",
    "O=obj",
    f"ARCH={BOARD.kernel_architecture}",
    f"CROSS_COMPILE={BOARD.triplet}-",
    "KBUILD_BUILD_TIMESTAMP=@0",
    "KBUILD_BUILD_USER=handset",
    "KBUILD_BUILD_HOST=handset",
    "KBUILD_BUILD_VERSION=1",
)


@dataclass(frozen=True)
class KernelSpec:
    """`config` is fragment text, of which later lines win.

    `name` picks the work tree; a new one starts as a copy of `seed`'s, where that exists.
    """

    name: str
    config: str
    patches: tuple[Path, ...] = ()
    seed: str = "stock"


@dataclass(frozen=True)
class Kernel:
    """A folder with the image, System.map, config, version and modules/*.ko."""

    folder: Path

    @property
    def image(self) -> Path:
        return self.folder / BOARD.kernel_image

    @property
    def version(self) -> str:
        return (self.folder / "version").read_text().strip()


def spec(name: str) -> KernelSpec:
    fragments = ["base.config", BOARD.kernel_config]
    patches: list[Path] = []
    if name != "off":
        fragments.append("selinux.config")
    if name == "tuned":
        fragments += ["path-labels.config", "tuned.config"]
        patches = sorted(PATCHES.glob("*.patch"))
    config = "".join((CONFIG / fragment).read_text() for fragment in fragments)
    return KernelSpec(name, config, tuple(patches))


def build(wanted: KernelSpec) -> Kernel:
    package = debian.package(SOURCE_PACKAGE)
    settings = _settings(wanted.config)

    def make(out: Path) -> None:
        host.require(*HOST_PACKAGES)
        pristine = source()
        work = _work_tree(wanted.name)
        with store.locked(work.with_name(f"{work.name}.lock")):
            _prepare(work, pristine, wanted.seed)
            _patch(work, pristine, wanted.patches)
            _configure(work, settings)
            host.run([*_MAKE, f"-j{host.JOBS}", BOARD.kernel_image, "modules"], cwd=work)
            _collect(work / "obj", out)

    inputs = [package, settings, [_diff_of(patch) for patch in wanted.patches], _MAKE]
    title = f"building the {wanted.name} kernel, which takes minutes the first time"
    return Kernel(store.cached(f"kernel-{wanted.name}", inputs, make, title))


def source() -> Path:
    """The unpatched source. Work trees share its files by hard links: never write to it."""
    archive = debian.package(SOURCE_PACKAGE) / f"usr/src/{SOURCE_PACKAGE}.tar.xz"
    return store.cached(
        "linux", archive, lambda out: debian.unpack(archive, out), "unpacking the kernel"
    )


def _work_tree(name: str) -> Path:
    return paths.cache_dir() / "work" / f"kernel-{name}"


def _settings(config: str) -> dict[str, str]:
    lines = re.findall(r"^(?:(CONFIG_\w+)=(.*)|# (CONFIG_\w+) is not set)$", config, re.MULTILINE)
    return {name or unset: value if name else "n" for name, value, unset in lines}


def _diff_of(patch: Path) -> bytes:
    """A patch less its message, whose wording is no reason to rebuild."""
    text = patch.read_bytes()
    start = re.search(rb"^(diff --git|--- \S)", text, re.MULTILINE)
    return text[start.start() :] if start else text


def _made_from(work: Path, pristine: Path) -> bool:
    stamp = work / ".pristine"
    return stamp.exists() and stamp.read_text() == pristine.name


def _prepare(work: Path, pristine: Path, seed_name: str) -> None:
    if _made_from(work, pristine):
        return
    shutil.rmtree(work, ignore_errors=True)
    host.run(["cp", "-al", pristine, work])
    seed = _work_tree(seed_name)
    if seed != work and _made_from(seed, pristine):
        with store.locked(seed.with_name(f"{seed.name}.lock")):
            kept = [name for name in (".patched", *_patched(seed)) if (seed / name).exists()]
            copy = ["cp", "-a", "--parents", "--remove-destination", "obj", *kept]
            host.run([*copy, work], cwd=seed)
    (work / ".pristine").write_text(pristine.name)


def _patched(work: Path) -> list[str]:
    listing = work / ".patched"
    return listing.read_text().split() if listing.exists() else []


def _patch(work: Path, pristine: Path, patches: tuple[Path, ...]) -> None:
    """Patches copies, then replaces only the files that differ, to keep the others' times."""
    names = set(_patched(work))
    for patch in patches:
        names.update(re.findall(r"^(?:--- a|\+\+\+ b)/(\S+)", patch.read_text(), re.MULTILINE))
    (work / ".patched").write_text("\n".join(sorted(names)))
    with tempfile.TemporaryDirectory(dir=work) as folder:
        scratch = Path(folder)
        for name in names:
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            if (pristine / name).exists():
                shutil.copy(pristine / name, scratch / name)
        for patch in patches:
            host.run(["patch", "-p1", "--batch", "--forward", "-i", patch], cwd=scratch)
        for name in names:
            new, old = scratch / name, work / name
            if not new.exists():
                old.unlink(missing_ok=True)
            elif not old.exists() or old.read_bytes() != new.read_bytes():
                old.parent.mkdir(parents=True, exist_ok=True)
                new.replace(old)


def _configure(work: Path, settings: dict[str, str]) -> None:
    (work / "obj").mkdir(exist_ok=True)
    text = "".join(f"{name}={value}\n" for name, value in settings.items())
    (work / "obj/wanted.config").write_text(text)
    host.run([*_MAKE, "KCONFIG_ALLCONFIG=wanted.config", "allnoconfig"], cwd=work)
    # Kconfig drops a setting with unmet dependencies without a word.
    actual = _settings((work / "obj/.config").read_text())
    if lost := [name for name, value in settings.items() if actual.get(name, "n") != value]:
        raise HandsetError(
            f"the kernel's configuration did not take {', '.join(lost)}",
            "look up what they depend on, or what selects them, in the kernel's Kconfig files",
        )


def _collect(objects: Path, out: Path) -> None:
    shutil.copy(objects / "arch" / BOARD.kernel_architecture / "boot" / BOARD.kernel_image, out)
    shutil.copy(objects / "System.map", out)
    shutil.copy(objects / ".config", out / "config")
    shutil.copy(objects / "include/config/kernel.release", out / "version")
    (out / "modules").mkdir()
    for module in (objects / "modules.order").read_text().split():
        shutil.copy((objects / module).with_suffix(".ko"), out / "modules")
