"""Compiles a test device's policy without building any of its programs."""

from handset.build import rc
from handset.model import device as devices
from handset.model.namespace import Namespace
from handset.model.tree import Tree
from handset.policy.compile import compile_policy
from handset.policy.sources import Sources


def compiled(device, variant="userdebug", per_file_labels=True):
    loaded, tree = devices.load(device.folder, variant), Tree()
    tree.add_text("/system/bin/toybox", "")
    tree.add_symlink("/system/bin/sleep", "toybox")
    tree.add_file("/init.rc", device.folder / "init.rc")
    for layer in loaded.layers:
        tree.add_overlays(layer.folder)
    script = rc.parse(tree, loaded.properties)
    namespace = Namespace.as_booted(script, tree, loaded.contents.mounts)
    sources = Sources(loaded.layers)
    return compile_policy(sources, variant, script, namespace, path_labels=per_file_labels)


def service(name, program, domain=None):
    """rc text for a service that runs in `domain`, or has no context."""
    context = f"    context system_u:system_r:{domain}\n" if domain else ""
    return f"service {name} {program}\n{context}"
