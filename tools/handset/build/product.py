"""From options to a bootable build. Every part comes from the cache if its inputs are unchanged."""

from dataclasses import dataclass
from pathlib import Path

from handset import device as devices
from handset import progress
from handset.board import BOARD
from handset.build import contents, host, images, kernel, rc, toolchain
from handset.build.tree import Tree
from handset.errors import HandsetError, SourceErrors, UsageError
from handset.options import Options
from handset.policy.compile import CompiledPolicy, compile_policy

POLICY = "/se-policy"
# Asked for together, so that a new machine needs one round of apt and one password.
HOST_PACKAGES = (
    *kernel.HOST_PACKAGES,
    *toolchain.HOST_PACKAGES,
    *("checkpolicy", "m4", "secilc", "dosfstools", "mtd-utils", "mtools", "squashfs-tools"),
    *("libsepol-dev", "zip"),
    BOARD.qemu_package,
)


@dataclass(frozen=True)
class Product:
    """All that can be known about a boot without a kernel or an image."""

    options: Options
    device: devices.Device
    tree: Tree
    script: rc.Script
    policy: CompiledPolicy


@dataclass(frozen=True)
class Build:
    product: Product
    kernel: Path
    ramdisk: Path
    system: Path
    flash: Path
    card: Path


def prepare(options: Options) -> Product:
    device = devices.load(options.device)
    host.require(*dict.fromkeys(HOST_PACKAGES))
    return complete(options, device, contents.gather(device, options.variant))


def complete(options: Options, device: devices.Device, tree: Tree) -> Product:
    """Parses the tree's boot script, and adds the policy that is compiled for both."""
    script = rc.parse(tree, contents.properties(options.variant))
    per_file_labels = options.kernel == "tuned"
    policy = compile_policy(device.sepolicy, options.variant, per_file_labels, script, tree)
    for name, file in {POLICY[1:]: policy.binary, **policy.context_files}.items():
        if f"/{name}" not in tree.entries:
            tree.add_file(f"/{name}", file)
    return Product(options, device, tree, script, policy)


def build(options: Options) -> Build:
    if options.kernel == "off" and options.variant == "user":
        raise UsageError("the user variant does not boot without SELinux", "pick another kernel")
    if options.kernel_image and not options.kernel_image.is_file():
        raise HandsetError(f"there is no kernel image at {options.kernel_image}")
    product = prepare(options)
    if not options.no_check:
        _check(product)
    return pack(product)


def pack(product: Product) -> Build:
    options, tree = product.options, product.tree
    return Build(
        product,
        options.kernel_image or kernel.build(kernel.spec(options.kernel)).image,
        images.ramdisk(tree),
        images.system(tree),
        images.flash(tree),
        images.card(tree),
    )


def _check(product: Product) -> None:
    from handset import check  # it needs this module's Product

    diagnostics = check.run(product)
    if any(diagnostic.severity == "error" for diagnostic in diagnostics):
        raise SourceErrors(diagnostics)
    for warning in diagnostics:
        progress.note(str(warning))
