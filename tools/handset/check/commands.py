"""Plays one command of the script: those about services and the policy here, the rest elsewhere."""

import re
from collections.abc import Callable

from handset.build import modules
from handset.check import file_commands, labelling, mounting, services
from handset.check.guest import Guest, need
from handset.host.errors import did_you_mean
from handset.model.labels import is_below, type_of
from handset.model.script import Statement
from handset.model.timeline import is_known

_OWN_CONTEXT = re.compile(r"/proc/(1|self|thread-self)/attr/current")
_CONTROL = {"ctl.start": "start", "ctl.stop": "stop", "ctl.restart": "restart"}


def play(guest: Guest, command: Statement) -> None:
    if command.keyword == "write" and _OWN_CONTEXT.fullmatch(command.args[0]):
        _setcon(guest, command)
    elif command.keyword in ("exec", "exec_background"):
        services.run_once(guest, command)
    elif command.keyword in _PLAYERS and is_known(*_deciding_words(command)):
        _PLAYERS[command.keyword](guest, command)


def _deciding_words(command: Statement) -> tuple[str, ...]:
    if command.keyword == "mount":
        return (command.args[0], command.args[2])
    return command.args[:1] if command.keyword == "write" else command.args


def _loadpolicy(guest: Guest, command: Statement) -> None:
    files, path = guest.files, command.args[0]
    if not guest.has_selinux:
        return
    if not any(mount.fs_type == "selinuxfs" for mount in files.mounts.values()):
        hint = f"put `{guest.selinuxfs_mount}` before it"
        guest.findings.error(command.location, "selinuxfs is not mounted yet", hint)
    real = files.tree.resolve(path)
    if image := files.awaited_image(real):
        message = f"{path} is not there yet: {image} is mounted later"
        guest.findings.error(command.location, message, "keep the policy on the ramdisk")
    elif real not in files.tree.entries and files.is_fixed(real):
        hint = "the build writes the policy to /se-policy"
        guest.findings.error(command.location, f"{path} is not in the image", hint)
    reload = need(guest.init, "security_t", "security", "load_policy")
    guest.require(command.location, "init cannot load a second policy", [reload])
    guest.awaited_policy = None


def _setcon(guest: Guest, command: Statement) -> None:
    guest.require_policy(command.location, "this change of init's domain")
    old, new = (
        guest.init,
        guest.context(command.location, command.args[-1].strip(), of_process=True),
    )
    needs = [need(old, old, "process", "setcurrent"), need(old, new, "process", "dyntransition")]
    if new and not guest.require(command.location, f"init cannot enter {type_of(new)}", needs):
        # Whichever domain was meant, judging the rest by this one would only add noise.
        new = None
    guest.init = new


def _setenforce(guest: Guest, command: Statement) -> None:
    guest.require_policy(command.location, "setenforce")
    # init leaves the mode alone if it is the one asked for.
    if command.args[0] in ("0", "false", "off") and not guest.is_permissive:
        needs = [need(guest.init, "security_t", "security", "setenforce")]
        hint = "boot with --permissive, or write `permissive foo_t;` for one domain"
        guest.require(command.location, "init cannot leave enforcing mode", needs, hint)


def _setsebool(guest: Guest, command: Statement) -> None:
    name, value = command.args
    guest.require_policy(command.location, "setsebool")
    if guest.has_selinux and name not in guest.policy.booleans:
        hint = did_you_mean(name, guest.policy.booleans) or f"declare it: bool {name} false;"
        guest.findings.error(command.location, f"unknown boolean {name}", hint)
    elif guest.has_selinux:
        on = value in ("1", "true", "on")
        needs = [need(guest.init, "security_t", "security", "setbool")]
        hint = f"give it that value in the policy: bool {name} {str(on).lower()};"
        guest.require(command.location, f"init cannot set {name}", needs, hint)
        guest.policy.set_booleans({name: on})


def _service(guest: Guest, command: Statement, verb: str | None = None) -> None:
    name, script = command.args[-1], guest.blueprint.script
    service = script.service(name)
    if service is None:
        hint = did_you_mean(name, (s.name for s in script.services)) if guest.may_search() else ""
        hint = hint or f"define it: service {name} /system/bin/{name}"
        guest.findings.error(command.location, f"there is no service {name}", hint)
    elif service.from_system and not guest.files.has_system():
        message = f"there is no service {name} yet: init reads its file once /system is mounted"
        guest.findings.error(command.location, message, "use `on post-fs` or a later event")
    elif (verb or command.keyword) in ("start", "exec_start", "restart"):
        if "--only-if-running" not in command.args:
            services.start(guest, service, command.location)


def _setprop(guest: Guest, command: Statement) -> None:
    name = command.args[0]
    if name in _CONTROL:
        _service(guest, command, _CONTROL[name])
    elif name.startswith("ctl."):
        hint = did_you_mean(name, _CONTROL)
        guest.findings.error(command.location, f"init has no control message {name}", hint)


def _wait_for_ready(guest: Guest, command: Statement) -> None:
    if command.args:
        _service(guest, command)


def _insmod(guest: Guest, command: Statement) -> None:
    """The kernel's own modules are known only to a build, which looks at these lines again."""
    files, at = guest.files, command.location
    path = files.tree.resolve(command.args[command.args[0] == "-f" and len(command.args) > 1])
    if image := files.awaited_image(path):
        hint = guest.unmounted_hint(image, "move this line to `on post-fs`")
        guest.findings.warning(at, f"{path} is used before {image} is mounted", hint)
    elif files.is_fixed(path) and not files.tree.find(path) and not is_below(path, modules.FOLDER):
        hint = f"the kernel's modules are in {modules.FOLDER}"
        guest.findings.warning(at, f"{path} is not in the image", hint)


def _export(guest: Guest, command: Statement) -> None:
    guest.exported[command.args[0]] = command.args[1]


def _class_start(guest: Guest, command: Statement) -> None:
    for service in guest.blueprint.script.classes.get(command.args[0], ()):
        is_known_yet = guest.files.has_system() or not service.from_system
        if is_known_yet and not service.option("disabled"):
            services.start(guest, service, command.location)


_PLAYERS: dict[str, Callable[[Guest, Statement], None]] = {
    **dict.fromkeys(("start", "stop", "restart", "enable", "exec_start"), _service),
    "class_start": _class_start,
    "export": _export,
    "insmod": _insmod,
    "wait_for_ready": _wait_for_ready,
    "loadpolicy": _loadpolicy,
    "setcon": _setcon,
    "setenforce": _setenforce,
    "setsebool": _setsebool,
    "setprop": _setprop,
    **file_commands.PLAYERS,
    **labelling.PLAYERS,
    **mounting.PLAYERS,
}
