"""One line of a file of exceptions."""

from collections.abc import Set
from dataclasses import dataclass

from handset.host.errors import Location

ANY_TARGET = "*"


@dataclass(frozen=True)
class Exemption:
    location: Location
    domain: str
    attempt: str
    targets: frozenset[str]
    reason: str
    merged_only: bool  # covers only what `stock` adds to the policy as written

    def covers(self, domain: str, attempt: str, names: Set[str], from_merging: bool) -> bool:
        """`names` are those of the target: its type and attributes."""
        return (
            (self.domain, self.attempt) == (domain, attempt)
            and bool({*names, ANY_TARGET} & self.targets)
            and (from_merging or not self.merged_only)
        )
