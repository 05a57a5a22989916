"""ueventd.rc: the owners that it names, and the rules of other layers that it hides."""

from fnmatch import fnmatchcase

from handset.build import rc
from handset.check.guest import Guest
from handset.explain.formatting import listed
from handset.host.errors import Location, Severity
from handset.model.script import DEVICE_RULES


def check(guest: Guest) -> None:
    for rule in guest.blueprint.script.device_rules:
        # A node keeps the mode 0 then, while an attribute keeps the kernel's.
        severity: Severity = "warning" if rule.attribute else "error"
        guest.account(rule.location, "user", rule.user, severity)
        guest.account(rule.location, "group", rule.group, severity)
    _check_replaced(guest)


def _check_replaced(guest: Guest) -> None:
    blueprint = guest.blueprint
    entry = blueprint.tree.find(DEVICE_RULES)
    if entry is None or entry.source is None:
        return
    own = [(rule.pattern, rule.attribute) for rule in blueprint.script.device_rules]
    own += [(command.args[0], None) for command in blueprint.script.commands("device")]
    for layer in blueprint.device.layers:
        file = layer.folder / "root" / DEVICE_RULES[1:]
        if file == entry.source or not file.is_file():
            continue
        lost = [
            rule.pattern
            for rule in rc.parse_files([file]).device_rules
            if not any(a == rule.attribute and fnmatchcase(rule.pattern, p) for p, a in own)
        ]
        if lost:
            message = f"this file replaces the {layer.kind.value}'s ueventd.rc, "
            message += f"and has no rule for {listed(lost)}"
            hint = f"copy those lines from {Location(file)}, "
            hint += "or give your own as `device PATH MODE USER GROUP` in init.rc instead"
            guest.findings.warning(Location(entry.source), message, hint)
