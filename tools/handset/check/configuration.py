"""What can be told without playing the script: idle sections, and the files that init reads."""

from handset.check import device_rules, unread_scripts
from handset.check.guest import Guest
from handset.host.errors import Location, did_you_mean
from handset.host.text import read_text
from handset.model.script import BOOT_SCRIPT
from handset.model.timeline import Timeline, is_known
from handset.selinux import property_contexts


def check(guest: Guest, timeline: Timeline) -> None:
    _check_events(guest, timeline)
    _check_classes(guest)
    device_rules.check(guest)
    unread_scripts.check(guest)
    if guest.has_selinux:
        _check_loadpolicy(guest)
        _check_property_contexts(guest)
        _check_file_types(guest)


def _check_events(guest: Guest, timeline: Timeline) -> None:
    raised = timeline.raised
    for action in guest.blueprint.script.actions if is_known(*raised) else ():
        if action.event and action.event not in raised:
            hint = did_you_mean(action.event, raised) if guest.may_search() else ""
            hint = hint or f"raise it with `trigger {action.event}`"
            guest.findings.warning(action.location, f"nothing triggers {action.event}", hint)


def _check_classes(guest: Guest) -> None:
    script = guest.blueprint.script
    started = {command.args[-1] for command in script.commands("class_start", "class_restart")}
    named = {command.args[-1] for command in script.commands("start", "exec_start", "setprop")}
    for service in script.services if is_known(*started) else ():
        option = service.option("class")
        idle = not (started & {*service.classes} or service.name in named)
        if option and idle and not service.option("disabled"):
            message = f"nothing starts the class {option.args[0]}, so {service.name} will not run"
            hint = did_you_mean(option.args[0], started) if guest.may_search() else ""
            hint = hint or f"add `class_start {option.args[0]}` to `on boot`"
            guest.findings.warning(option.location, message, hint)


def _check_loadpolicy(guest: Guest) -> None:
    script = guest.blueprint.tree.find(BOOT_SCRIPT)
    if guest.awaited_policy is None and script and script.source:
        guest.findings.add(
            "warning" if guest.is_permissive else "error",
            Location(script.source, 1),
            "the script never loads a policy, and init starts no service without one",
            f"begin `on init` with `{guest.selinuxfs_mount}` and `loadpolicy /se-policy`",
        )


def _check_property_contexts(guest: Guest) -> None:
    for path in guest.blueprint.sources.named("property_contexts"):
        for number, rule in property_contexts.read_lines(read_text(path)):
            if rule is None:
                hint = "for example: foo. system_u:object_r:foo_prop_t"
                message = "expected NAME CONTEXT [exact|prefix]"
                guest.findings.error(Location(path, number), message, hint)
            elif not guest.policy.is_valid(rule.context):
                guest.context(Location(path, number), rule.context, of_process=False)


def _check_file_types(guest: Guest) -> None:
    policy, device = guest.policy, guest.blueprint.device
    file_types = policy.expand("file_type")
    for rule in guest.blueprint.policy.labels.rules:
        ours = rule.location.path.is_relative_to(device.sepolicy)
        if ours and rule.type and policy.has_type(rule.type):
            name = policy.primary(rule.type)
            if name not in file_types:
                message = (
                    f"{name} is no file_type: neither init nor the console can handle such files"
                )
                guest.findings.warning(
                    rule.location, message, f"declare it: type {name}, file_type;"
                )
