"""mount, mount_all and umount."""

from handset.build.rc import Action, Script, Statement
from handset.check.guest import Guest, need
from handset.errors import Location, did_you_mean
from handset.policy.mounts import GENFS_PREFIX, Mount, Mounts

PATH_LABELLED_TYPES = ("jffs2", "squashfs", "ubifs")
_CONTEXT_OPTIONS = ("context", "fscontext", "defcontext", "rootcontext")
_PROPAGATION = {"private", "shared", "slave", "unbindable"}


def _mount(guest: Guest, command: Statement) -> None:
    fs_type, _, point, *rest = command.args
    options = tuple(",".join(rest).split(","))
    if not _PROPAGATION & {*options}:
        _play(guest, Mount(guest.files.tree.resolve(point), fs_type, options, command.location))


def _mount_all(guest: Guest, command: Statement) -> None:
    alone = Script((Action(command.location, "", {}, (command,)),))
    for mount in Mounts(alone, guest.files.tree).all:
        if mount.fs_type != "swap" and mount.point != "/" and "noauto" not in mount.options:
            _play(guest, mount)


def _umount(guest: Guest, command: Statement) -> None:
    guest.files.unmount(guest.files.tree.resolve(command.args[0]))


def _play(guest: Guest, mount: Mount) -> None:
    files = guest.files
    if "remount" not in mount.options:
        if mount.point not in files.tree.entries and files.is_fixed(mount.point):
            hint = f"put `mkdir {mount.point}` before it"
            guest.findings.error(mount.location, f"there is no folder {mount.point}", hint)
        if guest.has_selinux and "bind" not in mount.options and _can_be_labelled(guest, mount):
            _check_permissions(guest, mount)
    files.mount(mount)


def _can_be_labelled(guest: Guest, mount: Mount) -> bool:
    chosen = [context for key in _CONTEXT_OPTIONS if (context := mount.option(key))]
    if chosen or mount.name:
        guest.require_policy(mount.location, f"this labelled mount of {mount.point}")
    if None in [guest.context(mount.location, context, of_process=False) for context in chosen]:
        return False
    if mount.name and guest.files.has_path_labels:
        return _takes_path_labels(guest, mount)
    if mount.option("context") or guest.files.default_label(mount.fs_type):
        return True
    policy = guest.policy
    known = {*policy.fs_use, *(rule.filesystem for rule in policy.genfs_rules)}
    close = did_you_mean(mount.fs_type, sorted(n for n in known if not n.startswith(GENFS_PREFIX)))
    file = Location(guest.product.device.sepolicy / "genfs_contexts")
    hint = f"add to {file}: genfscon {mount.fs_type} / system_u:object_r:TYPE, with an fs_type"
    message = f"the policy cannot label {mount.fs_type}, so {mount.point} would be unlabeled_t"
    guest.findings.error(mount.location, message, f"{close} If not, {hint}" if close else hint)
    return False


def _takes_path_labels(guest: Guest, mount: Mount) -> bool:
    if mount.fs_type not in PATH_LABELLED_TYPES:
        message = f"the kernel refuses pathlabels= on {mount.fs_type}"
        hint = f"it works on {', '.join(PATH_LABELLED_TYPES)}; context= gives a mount one label"
    elif mount.option("context"):
        message, hint = "pathlabels= and context= exclude each other", "keep one"
    else:
        return True
    guest.findings.error(mount.location, message, hint)
    return False


def _check_permissions(guest: Guest, mount: Mount) -> None:
    files, init = guest.files, guest.init
    final = files.file_system_label(mount)
    relabelled = bool(mount.option("fscontext") or mount.option("context"))
    needs = [
        need(init, files.label(mount.point, "dir"), "dir", "mounton"),
        need(init, final, "filesystem", "mount relabelto" if relabelled else "mount"),
    ]
    if relabelled:
        first = files.default_label(mount.fs_type) or "unlabeled_t"
        needs.append(need(init, first, "filesystem", "relabelfrom"))
    for key in ("rootcontext", "defcontext", *["context"] * bool(mount.option("fscontext"))):
        if context := mount.option(key):
            needs.append(need(init, final, "filesystem", "relabelfrom"))
            needs.append(need(context, final, "filesystem", "associate"))
    guest.require(mount.location, f"init cannot mount {mount.point}", needs)


PLAYERS = {"mount": _mount, "mount_all": _mount_all, "umount": _umount}
