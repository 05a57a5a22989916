"""A binary policy that the build did not compile has been held to no neverallow."""

from collections.abc import Iterator

from handset.host import store
from handset.host.errors import Diagnostic, Location, Severity
from handset.policy.blueprint import POLICY, Blueprint

_POLICY_MAGIC = b"\x8c\xff\x7c\xf9"


def find(blueprint: Blueprint) -> Iterator[Diagnostic]:
    is_user = blueprint.device.variant == "user"
    severity: Severity = "error" if is_user else "warning"
    for command in blueprint.script.commands("loadpolicy"):
        entry = blueprint.tree.find(command.args[0])
        if not (entry and entry.source and entry.read().startswith(_POLICY_MAGIC)):
            continue
        if not entry.source.is_relative_to(store.root()):
            message = (
                f"this loads {Location(entry.source)} in place of the policy that the build "
                "compiles, so neither the neverallows nor `check` have seen it"
            )
            hint = f"remove that file, load {POLICY}, and put your rules into sepolicy/"
            yield Diagnostic(command.location, severity, message, hint)
