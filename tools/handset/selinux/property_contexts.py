"""property_contexts, read and matched as init does (init/core/property_contexts.c)."""

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class PropertyRule:
    prefix: str  # empty for *
    context: str
    exact: bool

    def __str__(self) -> str:
        return self.prefix if self.exact else f"{self.prefix}*"


def read_lines(text: str) -> Iterator[tuple[int, PropertyRule | None]]:
    """Each line that is not blank or a comment, with its rule; None if init would refuse it."""
    for number, line in enumerate(text.split("\n"), 1):
        match line.partition("#")[0].split():
            case []:
                continue
            case [name, context, *rest] if rest[:1] in ([], ["exact"], ["prefix"]):
                prefix = "" if name == "*" else name
                yield number, PropertyRule(prefix, context, rest[:1] == ["exact"])
            case _:
                yield number, None


class PropertyLabels:
    def __init__(self, text: str) -> None:
        latest = {(rule.prefix, rule.exact): rule for _, rule in read_lines(text) if rule}
        self.rules = sorted(latest.values(), key=lambda rule: (not rule.exact, -len(rule.prefix)))

    def lookup(self, name: str) -> PropertyRule | None:
        """An exact rule, or else the longest prefix."""
        for rule in self.rules:
            if name == rule.prefix if rule.exact else name.startswith(rule.prefix):
                return rule
        return None
