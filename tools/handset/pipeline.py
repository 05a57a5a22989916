"""From a recipe to a bootable build. Each stage is made on demand, or comes from the cache."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from handset import check
from handset.build import contents, images, kernel, rc, toolchain
from handset.explain import absent_features
from handset.host import paths, processes, progress
from handset.host.errors import Diagnostic, HandsetError, SourceErrors, UsageError
from handset.model import device as devices
from handset.model.device import VARIANTS, Device
from handset.model.feature import AGENT
from handset.model.kernel_config import KernelConfig
from handset.model.namespace import Namespace
from handset.model.platform import Architecture
from handset.policy.blueprint import POLICY, Blueprint
from handset.policy.compile import compile_policy, without_dontaudit
from handset.policy.sources import Sources

_PATH_LABELS = {"CONFIG_SECURITY_SELINUX": "y", "CONFIG_SECURITY_SELINUX_PATH_LABELS": "y"}


@dataclass(frozen=True)
class Recipe:
    """What to build."""

    device: Path = paths.DEFAULT_DEVICE
    board: str | None = None  # a name or a folder, in place of the device's own
    kernel: str = "tuned"
    kernel_image: Path | None = None  # someone else's build of that kernel
    variant: str = VARIANTS[0]
    show_dontaudit: bool = False
    features: tuple[str, ...] = ()  # added if the device lacks them
    additions: tuple[Path, ...] = ()  # layers over all others

    def with_features(self, *names: str) -> "Recipe":
        return replace(self, features=(*self.features, *names))

    def with_agent(self) -> "Recipe":
        return self.with_features(AGENT)

    def with_addition(self, layer: Path) -> "Recipe":
        return replace(self, additions=(*self.additions, layer))


@dataclass(frozen=True)
class Build:
    recipe: Recipe
    blueprint: Blueprint
    kernel: Path
    ramdisk: Path
    system: Path
    flash: Path
    card: Path

    @property
    def device(self) -> Device:
        return self.blueprint.device


class Product:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe

    @cached_property
    def device(self) -> Device:
        r = self.recipe
        return devices.load(r.device, r.variant, r.board, r.features, r.additions)

    @cached_property
    def kernel_spec(self) -> kernel.KernelSpec:
        device = self.device
        return kernel.spec(self.recipe.kernel, device.board.architecture, device.kernel_fragments)

    @cached_property
    def kernel_config(self) -> KernelConfig:
        return replace(self.kernel_spec.config, is_whole=self.recipe.kernel_image is None)

    @cached_property
    def kernel(self) -> kernel.Kernel:
        return kernel.build(self.kernel_spec)

    @cached_property
    def contents(self) -> contents.Gathered:
        return contents.gather(self.device)

    @cached_property
    def blueprint(self) -> Blueprint:
        return self._blueprint_for(self.kernel_config)

    @cached_property
    def as_written(self) -> Blueprint:
        """The blueprint for a kernel with path labels, on which no types are merged."""
        config = self.kernel_config
        wanted = config.with_settings(_PATH_LABELS)
        return self.blueprint if config.has_path_labels else self._blueprint_for(wanted)

    def diagnostics(self, *, permissive: bool = False) -> list[Diagnostic]:
        """What `handset check` finds."""
        found = absent_features.hinted(check.run(self.blueprint, permissive), self.device)
        return [*found, *images.faults(self.blueprint.tree, self.device)]

    def build(self, *, checked: bool = True, permissive: bool = False) -> Build:
        image, board = self.recipe.kernel_image, self.device.board
        if not self.kernel_config.has_selinux and self.recipe.variant == "user":
            raise UsageError(
                "the user variant does not boot without SELinux", "pick another kernel"
            )
        if image and not image.is_file():
            raise HandsetError(f"there is no kernel image at {image}")
        processes.require(*host_packages(board.architecture))
        diagnostics = self.diagnostics(permissive=permissive) if checked else []
        if any(diagnostic.severity == "error" for diagnostic in diagnostics):
            raise SourceErrors(diagnostics)
        for warning in diagnostics:
            progress.note(str(warning))
        tree = self.blueprint.tree
        return Build(
            self.recipe,
            self.blueprint,
            image or self.kernel.image,
            images.ramdisk(tree),
            images.system(tree),
            images.flash(tree, board.flash),
            images.card(tree, board.card),
        )

    def _blueprint_for(self, config: KernelConfig) -> Blueprint:
        device, tree = self.device, self.contents.tree.copy()
        script = rc.parse(tree, device.properties)
        namespace = Namespace.as_booted(script, tree, device.contents.mounts)
        try:
            policy = compile_policy(
                Sources(device.layers),
                device.variant,
                script,
                namespace,
                path_labels=config.has_path_labels,
            )
        except SourceErrors as faults:
            raise SourceErrors(absent_features.hinted(faults.diagnostics, device)) from None
        loaded = without_dontaudit(policy.binary) if self.recipe.show_dontaudit else policy.binary
        for name, file in {POLICY[1:]: loaded, **policy.context_files}.items():
            if f"/{name}" not in tree.entries:
                tree.add_file(f"/{name}", file)
                namespace.tree.add_file(f"/{name}", file)
        return Blueprint(device, config, tree, script, namespace, policy)


def host_packages(architecture: Architecture) -> list[str]:
    """Asked for together, so that a new machine needs one round of apt and one password."""
    return [
        *kernel.HOST_PACKAGES,
        *toolchain.host_packages(architecture),
        *("checkpolicy", "libsepol-dev", "m4", "secilc"),
        *("dosfstools", "mtd-utils", "mtools", "squashfs-tools", "qemu-system-arm"),
    ]
