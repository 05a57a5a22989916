"""Compiles a test device's policy without building any of its programs."""

from handset import paths
from handset.build import rc
from handset.build.tree import Tree
from handset.policy.compile import compile_policy


def compiled(device, variant="userdebug", per_file_labels=True):
    tree = Tree()
    for folder in ("base", f"variants/{variant}"):
        tree.add_overlays(paths.PRODUCT / "device" / folder)
    tree.add_text("/system/bin/toybox", "")
    tree.add_symlink("/system/bin/sleep", "toybox")
    tree.add_file("/init.rc", device.folder / "init.rc")
    tree.add_overlays(device.folder)
    script = rc.parse(tree, {})
    return compile_policy(device.folder / "sepolicy", variant, per_file_labels, script, tree)


def service(name, program, domain=None):
    """rc text for a service that runs in `domain`, or has no context."""
    context = f"    context system_u:system_r:{domain}\n" if domain else ""
    return f"service {name} {program}\n{context}"
