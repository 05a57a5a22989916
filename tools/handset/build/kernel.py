"""Builds kernels. Each name keeps a work tree for each architecture, so that Make rebuilds only
what a change touches."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from handset.build import toolchain
from handset.host import apt, paths, processes, store
from handset.host.errors import Diagnostic, Location, SourceErrors
from handset.model.kernel_config import KernelConfig
from handset.model.platform import ARMHF, Architecture, Platform

SOURCE_PACKAGE = "linux-source-6.12"
HOST_PACKAGES = ("bc", "bison", "flex", "patch", "perl", "xz-utils")
CONFIG = paths.PRODUCT / "kernel/config"
PATCHES = paths.PRODUCT / "kernel/patches"
# What --kernel offers: the fragments of kernel/config, and whether the series is applied.
FLAVOURS = {
    "tuned": (("base", "selinux", "path-labels", "tuned"), True),
    "stock": (("base", "selinux"), False),
    "off": (("base",), False),
}
# The source is the same for every board and suite.
_SOURCE_PLATFORM = Platform(ARMHF, "trixie")


@dataclass(frozen=True)
class KernelSpec:
    """`name` picks the work tree; a new one starts as a copy of `seed`'s, where that exists."""

    name: str
    architecture: Architecture
    config: KernelConfig
    patches: tuple[Path, ...] = ()
    seed: str = "stock"


@dataclass(frozen=True)
class Kernel:
    """Beside the image lie System.map, config, version and modules/*.ko."""

    image: Path

    @property
    def folder(self) -> Path:
        return self.image.parent

    @property
    def config(self) -> Path:
        return self.folder / "config"


def spec(flavour: str, architecture: Architecture, fragments: Sequence[Path]) -> KernelSpec:
    """`fragments` are laid over the flavour's own."""
    names, patched = FLAVOURS[flavour]
    config = KernelConfig.read([*(CONFIG / f"{name}.config" for name in names), *fragments])
    patches = sorted(PATCHES.glob("*.patch")) if patched else []
    return KernelSpec(flavour, architecture, config, tuple(patches))


def build(wanted: KernelSpec) -> Kernel:
    architecture = wanted.architecture
    command = _make_command(architecture)

    def make(out: Path) -> None:
        processes.require(*toolchain.host_packages(architecture), *HOST_PACKAGES)
        pristine = source()
        work, seed = (_work_tree(architecture, name) for name in (wanted.name, wanted.seed))
        with store.locked(work.with_name(f"{work.name}.lock")):
            _prepare(work, pristine, seed)
            _patch(work, pristine, wanted.patches)
            _configure(work, command, wanted.config)
            targets = [architecture.kernel_image, *["modules"] * wanted.config.has("MODULES")]
            processes.run([*command, f"-j{processes.JOBS}", *targets], cwd=work)
            _collect(work / "obj", wanted, out)

    diffs = [_diff_of(patch) for patch in wanted.patches]
    inputs = [source_package().files, wanted.config.settings, diffs, command]
    title = f"building the {wanted.name} kernel, which takes minutes the first time"
    folder = store.cached(f"kernel-{architecture.name}-{wanted.name}", inputs, make, title)
    return Kernel(folder / architecture.kernel_image)


def source_package() -> apt.Unpacked:
    return _SOURCE_PLATFORM.archive.package(SOURCE_PACKAGE)


def source() -> Path:
    """The unpatched source. Work trees share its files by hard links: never write to it."""
    archive = source_package().files / f"usr/src/{SOURCE_PACKAGE}.tar.xz"
    return store.cached(
        "linux", archive, lambda out: apt.unpack(archive, out), "unpacking the kernel"
    )


def _make_command(architecture: Architecture) -> list[str]:
    return [
        *("make", "-s", "O=obj"),
        f"ARCH={architecture.kernel_name}",
        f"CROSS_COMPILE={architecture.triplet}-",
        "KBUILD_BUILD_TIMESTAMP=@0",
        "KBUILD_BUILD_USER=handset",
        "KBUILD_BUILD_HOST=handset",
        "KBUILD_BUILD_VERSION=1",
    ]


def _work_tree(architecture: Architecture, name: str) -> Path:
    return paths.cache_dir() / "work" / f"kernel-{architecture.name}-{name}"


def _diff_of(patch: Path) -> bytes:
    """A patch less its message, whose wording is no reason to rebuild."""
    text = patch.read_bytes()
    start = re.search(rb"^(diff --git|--- \S)", text, re.MULTILINE)
    return text[start.start() :] if start else text


def _made_from(work: Path, pristine: Path) -> bool:
    stamp = work / ".pristine"
    return stamp.exists() and stamp.read_text() == pristine.name


def _prepare(work: Path, pristine: Path, seed: Path) -> None:
    if _made_from(work, pristine):
        return
    shutil.rmtree(work, ignore_errors=True)
    processes.run(["cp", "-al", pristine, work])
    if seed != work and _made_from(seed, pristine):
        with store.locked(seed.with_name(f"{seed.name}.lock")):
            kept = [name for name in (".patched", *_patched(seed)) if (seed / name).exists()]
            copy = ["cp", "-a", "--parents", "--remove-destination", "obj", *kept]
            processes.run([*copy, work], cwd=seed)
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
            processes.run(["patch", "-p1", "--batch", "--forward", "-i", patch], cwd=scratch)
        for name in names:
            new, old = scratch / name, work / name
            if not new.exists():
                old.unlink(missing_ok=True)
            elif not old.exists() or old.read_bytes() != new.read_bytes():
                old.parent.mkdir(parents=True, exist_ok=True)
                new.replace(old)


def _configure(work: Path, make: Sequence[str], wanted: KernelConfig) -> None:
    (work / "obj").mkdir(exist_ok=True)
    text = "".join(f"{name}={value}\n" for name, value in wanted.settings.items())
    (work / "obj/wanted.config").write_text(text, encoding="utf-8")
    processes.run([*make, "KCONFIG_ALLCONFIG=wanted.config", "allnoconfig"], cwd=work)
    # Kconfig drops a setting with unmet dependencies without a word.
    actual = KernelConfig.read([work / "obj/.config"]).settings
    errors = [
        Diagnostic(
            wanted.locations.get(name, Location(CONFIG)),
            "error",
            f"the kernel's configuration did not take {name}={value}",
            "look up what it depends on, or what selects it, in the kernel's Kconfig files",
        )
        for name, value in wanted.settings.items()
        if actual.get(name, "n") != value
    ]
    if errors:
        raise SourceErrors(errors)


def _collect(objects: Path, built: KernelSpec, out: Path) -> None:
    architecture = built.architecture
    shutil.copy(
        objects / "arch" / architecture.kernel_name / "boot" / architecture.kernel_image, out
    )
    shutil.copy(objects / "System.map", out)
    shutil.copy(objects / ".config", out / "config")
    shutil.copy(objects / "include/config/kernel.release", out / "version")
    (out / "modules").mkdir()
    if built.config.has("MODULES"):
        for module in (objects / "modules.order").read_text().split():
            shutil.copy((objects / module).with_suffix(".ko"), out / "modules")
