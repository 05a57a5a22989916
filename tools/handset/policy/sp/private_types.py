"""The types that `allowtmp` makes up, for a domain's own files in a shared directory.

Each gets the attributes and the neverallows of that directory's type, but none of its rules.
"""

from collections import defaultdict
from collections.abc import Sequence

from handset.host.errors import Location
from handset.model.file_labels import FileLabels
from handset.model.labels import type_of
from handset.policy.macros import Line
from handset.policy.sp.model import Domain
from handset.selinux.cil import Listing

# By the type of the directory, each with the line that asks for it.
PrivateTypes = dict[str, dict[str, Location]]


def find(domains: Sequence[Domain], labels: FileLabels, policy: Listing) -> PrivateTypes:
    """A type to which a .te file gives attributes is left as it is."""
    found: PrivateTypes = defaultdict(dict)
    for own in (temporary for domain in domains for temporary in domain.temporaries):
        directory, name = labels.namespace.tree.resolve(own.directory), policy.actual(own.type)
        mount = labels.namespace.mount_of(directory)
        shared = labels.intended(directory, "dir") if mount.per_file else labels.expected(directory)
        if shared and not policy.attributes_of.get(name):
            found[policy.actual(type_of(shared))].setdefault(name, own.location)
    return dict(found)


def attributes(private: PrivateTypes, policy: Listing) -> list[Line]:
    return [
        Line(at, f"typeattribute {name} {attribute};")
        for origin, types in private.items()
        for name, at in types.items()
        for attribute in sorted(policy.attributes_of[origin])
    ]
