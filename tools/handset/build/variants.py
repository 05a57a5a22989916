"""Kernels that differ from `tuned` in one respect, built incrementally from its work tree."""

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
)


def without(*switches: str, patches: tuple[Path, ...] = ()) -> kernel.KernelSpec:
    """`tuned` with these Kconfig switches off and further patches applied."""
    tuned = kernel.spec("tuned")
    config = tuned.config + "".join(f"CONFIG_{switch}=n\n" for switch in switches)
    return replace(
        tuned, name="variant", config=config, patches=tuned.patches + patches, seed="tuned"
    )
