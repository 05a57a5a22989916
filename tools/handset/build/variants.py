"""Kernels that differ from `tuned` in one respect."""

from dataclasses import replace
from pathlib import Path

from handset.build import kernel

# Switching these rebuilds a few dozen files. AUDITSYSCALL is not here: it rebuilds everything.
FAST_PATHS = (
    "SECURITY_SELINUX_LAZY_CLASSES",
    "SECURITY_FILE_BLOB_INLINE",
    "SECURITY_SELINUX_GRANTS",
    "SECURITY_SELINUX_GRANTS_SOCKETS",
    "SECURITY_SELINUX_SHORT_LOCKS",
    "SECURITY_SELINUX_SMALL_OBJECTS",
)


def without(*switches: str, patches: tuple[Path, ...] = ()) -> kernel.KernelSpec:
    """`tuned` with these Kconfig switches off and further patches applied.

    It is built incrementally, from a copy of `tuned`'s work tree.
    """
    tuned = kernel.spec("tuned")
    config = tuned.config + "".join(f"CONFIG_{switch}=n\n" for switch in switches)
    return replace(
        tuned, name="variant", config=config, patches=tuned.patches + patches, seed="tuned"
    )


def apart(name: str, config: str) -> kernel.KernelSpec:
    """`tuned` with settings that rebuild everything, and so in a work tree of its own."""
    tuned = kernel.spec("tuned")
    return replace(tuned, name=name, config=tuned.config + config, seed="tuned")


def debug() -> kernel.KernelSpec:
    """`tuned` under lockdep and KASAN."""
    return apart("debug", (kernel.CONFIG / "debug.config").read_text())
