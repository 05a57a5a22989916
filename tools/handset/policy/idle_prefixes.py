"""genfscon lines that compile, and can never label the files that they name."""

import re
from collections.abc import Iterable, Iterator

from handset.host.errors import Diagnostic, did_you_mean
from handset.model.file_labels import FileSystemRules
from handset.model.mounts import Labelling, Mount
from handset.model.namespace import Namespace
from handset.policy.macros import Line
from handset.policy.sources import is_ours

_GENFSCON = re.compile(r'genfscon\s+(\S+)\s+(?:"([^"]*)"|(\S+))')
# The kernel labels a file by where it really is, and these are links to there.
_THROUGH_LINK = {
    "sysfs": re.compile(
        r"/(class/(?!firmware/|gpio/(un)?export$)[^/]+|block|bus/[^/]+/devices|dev/(char|block))/[^/]+"
    ),
    "proc": re.compile(r"/(self|thread-self|mounts|\d+)(/|$)"),
}


def find(
    lines: Iterable[Line], rules: FileSystemRules, namespace: Namespace
) -> Iterator[Diagnostic]:
    mounts = {mount.fs_type: mount for mount in (*namespace.history, *namespace.mounts.values())}
    for location, text in lines:
        found = _GENFSCON.match(text)
        if found and not is_ours(location.path):
            fs_type, path = found[1], found[2] or found[3] or ""
            if fault := _fault(fs_type, path, rules, mounts):
                message = f"genfscon {fs_type} {path} labels nothing: {fault[0]}"
                yield Diagnostic(location, "warning", message, fault[1])


def _fault(
    fs_type: str, path: str, rules: FileSystemRules, mounts: dict[str, Mount]
) -> tuple[str, str] | None:
    """The cause and a hint."""
    mount = mounts.get(fs_type)
    if fs_type in rules.fs_use:
        return f"the files of {fs_type} have labels of their own", "name them in file_contexts"
    if mount is None:
        # A daemon may mount it, so only a likely slip of the pen is named.
        hint = did_you_mean(fs_type, mounts)
        return (f"nothing mounts {fs_type}", hint) if hint and path != "/" else None
    if path == "/":
        return None
    if mount.labelling is not Labelling.PREFIX:
        hint = "file_contexts labels single files on a mount with pathlabels="
        return f"genfscon gives all of {mount.point} one label", hint
    if f"{path}/".startswith(f"{mount.point}/"):
        within = path.removeprefix(mount.point) or "/"
        return "the path starts at the file system's own root", f"write {within}"
    if re.search(r"[*?\[(]|//", path):
        return "the path is a plain prefix, not a pattern", "write a line for each file or folder"
    if fs_type in _THROUGH_LINK and _THROUGH_LINK[fs_type].match(path):
        if fs_type == "proc":
            return "a process's files have its domain as their label", ""
        hint = f"`readlink -f {mount.point}{path}` in the guest shows where it is"
        return "the path leads through a symbolic link", hint
    return None
