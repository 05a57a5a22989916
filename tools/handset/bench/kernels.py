"""Kernels that differ from `tuned` in one respect."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from handset.build import kernel
from handset.build.kernel import KernelSpec
from handset.model.kernel_config import KernelConfig

# Switching these rebuilds a few dozen files. Those that rebuild everything are not here.
FAST_PATHS = (
    "SECURITY_SELINUX_LAZY_CLASSES",
    "SECURITY_FILE_BLOB_INLINE",
    "SECURITY_SELINUX_GRANTS",
    "SECURITY_SELINUX_GRANTS_SOCKETS",
    "SECURITY_SELINUX_SHORT_LOCKS",
    "SECURITY_SELINUX_SMALL_OBJECTS",
    "SECURITY_SELINUX_QUICK_AVC",
    "SECURITY_SELINUX_TRANSITION_CACHE",
    "SECURITY_SELINUX_LEAN_TMPFS",
    "SECURITY_FEWER_HOOK_SLOTS",
    "SECURITY_SELINUX_BRIEF_LOAD",
    "SECURITY_SELINUX_GRANTS_MMAP",
)


def without(tuned: KernelSpec, *switches: str, patches: tuple[Path, ...] = ()) -> KernelSpec:
    """With these Kconfig switches off and further patches applied.

    It is built incrementally, from a copy of `tuned`'s work tree.
    """
    variant = apart(tuned, "variant", {f"CONFIG_{switch}": "n" for switch in switches})
    return replace(variant, patches=tuned.patches + patches)


def apart(tuned: KernelSpec, name: str, settings: Mapping[str, str]) -> KernelSpec:
    """With settings that rebuild everything, and so in a work tree of its own."""
    config = tuned.config.with_settings(settings)
    return replace(tuned, name=name, config=config, seed=tuned.name, tree="")


def debug(tuned: KernelSpec) -> KernelSpec:
    """Under lockdep and KASAN."""
    return apart(tuned, "debug", KernelConfig.read([kernel.CONFIG / "debug.config"]).settings)
