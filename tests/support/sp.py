"""Compiles .sp text for a test device, and asks about it in terms of paths."""

from textwrap import dedent

import pytest

from handset.host.errors import SourceErrors
from handset.selinux.query import Policy
from support.policies import compiled


def block(domain, *lines):
    return "\n".join(["{", f"domain {domain};", *map(dedent, lines), "}\n"])


class Compiled:
    def __init__(self, device, **options):
        self.result = compiled(device, **options)
        self.policy, self.labels = Policy(self.result.binary), self.result.labels

    def may(self, domain, path, permissions, kind="file"):
        return bool(self.policy.decide(domain, self.labels.type_of(path, kind), kind, permissions))


def errors(device):
    """(file name, line, message, hint) of each error."""
    with pytest.raises(SourceErrors) as caught:
        compiled(device)
    found = caught.value.diagnostics
    return [(d.location.path.name, d.location.line, d.message, d.hint) for d in found]
