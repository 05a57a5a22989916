"""Collects what the compiler adds to the policy, and makes its new types."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from typing import Literal

from handset.errors import Diagnostic, Location, did_you_mean
from handset.policy.macros import Line
from handset.policy.query import braced
from handset.policy.sp.base import BasePolicy
from handset.policy.sp.vocabulary import DENIED

MAX_STEM = 40


class Output:
    """A new type is carved out of a base type, and stays what that type was to everyone else.

    It has the base type's attributes. Both join the attribute BASE_family, which takes the base
    type's place in every hand-written rule and neverallow.
    """

    def __init__(self, base: BasePolicy) -> None:
        self.base = base
        self.diagnostics: list[Diagnostic] = []
        self.families: dict[str, str] = {}
        self.dependants: dict[str, list[str]] = defaultdict(list)
        self.labels: dict[tuple[str, str, str], tuple[Location, str]] = {}
        self.revoked: dict[str, set[str]] = {}  # new type -> domains that lose their rights to it
        self.causes: dict[str, Location] = {}  # of each new type
        self.attributes: list[Line] = []
        self._declarations: list[Line] = []
        self._carved: dict[tuple[str, Hashable], str] = {}
        self._origins: dict[str, str] = {}
        self._taken: set[str] = set()
        self._rules: dict[tuple[str, str, str, bool, str], tuple[set[str], Location]] = {}
        self._statements: dict[str, Location] = {}

    def report(
        self, at: Location, severity: Literal["error", "warning"], message: str, hint: str = ""
    ) -> None:
        diagnostic = Diagnostic(at, severity, message, hint)
        if diagnostic not in self.diagnostics:
            self.diagnostics.append(diagnostic)

    def has_type(self, name: str, at: Location, among: Collection[str] | None = None) -> bool:
        """Whether the type exists; an error if not."""
        known = self.base.attributes if among is None else among
        if self.base.primary(name) not in known:
            noun = "type" if among is None else "domain"
            self.report(
                at, "error", f"there is no {noun} {name}", did_you_mean(name, sorted(known))
            )
        return self.base.primary(name) in known

    def carve(self, origin: str, access: Hashable, stem: str, at: Location) -> str:
        """The type for objects of type `origin` to which the .sp files give this access."""
        if (origin, access) not in self._carved:
            if origin not in self.families:
                family = self.families[origin] = self._fresh(origin.removesuffix("_t"), "family")
                self.attributes.append(Line(at, f"attribute {family};"))
                self._declarations.append(Line(at, f"typeattribute {origin} {family};"))
            name = self._carved[origin, access] = self._fresh(stem, "t")
            self._origins[name], self.causes[name] = origin, at
            attributes = [*sorted(self.base.attributes[origin]), self.families[origin]]
            self._declarations.append(Line(at, f"type {name}, {', '.join(attributes)};"))
        return self._carved[origin, access]

    def private(self, name: str, origin: str, at: Location) -> None:
        """Gives a bare type the attributes and neverallows of `origin`, but not its rules."""
        if (
            not self.base.attributes[self.base.primary(name)]
            and name not in self.dependants[origin]
        ):
            self.dependants[origin].append(name)
            for attribute in sorted(self.base.attributes[origin]):
                self.statement(at, f"typeattribute {name} {attribute};")

    def origin(self, name: str) -> str:
        """The base type that a type was carved out of; a base type itself."""
        return self._origins.get(name, name)

    def _fresh(self, text: str, ending: str) -> str:
        stem = re.sub(r"[^a-z0-9]+", "_", text.lower())[-MAX_STEM:].strip("_")
        stem = stem if stem[:1].isalpha() else f"path_{stem}".rstrip("_")
        name, number = f"{stem}_{ending}", 1
        while name in self._taken or self.base.declares(name):
            number += 1
            name = f"{stem}_{number}_{ending}"
        self._taken.add(name)
        return name

    def allow(
        self,
        at: Location,
        source: str,
        target: str,
        classes: str,
        permissions: str | Iterable[str],
        *,
        family: bool = False,
        keyword: str = "allow",
    ) -> None:
        """With `family`, also on all that is carved out of the target."""
        names = set(permissions.split() if isinstance(permissions, str) else permissions)
        for cls in classes.split():
            if declared := names & self.base.classes.get(cls, frozenset()):
                key = (keyword, source, target, family, cls)
                self._rules.setdefault(key, (set(), at))[0].update(declared)

    def require(self, at: Location, classes: str) -> None:
        """An error if the policy could not express a statement at all."""
        if not any(cls in self.base.classes for cls in classes.split()):
            hint = "the kernel denies what the policy does not declare; see sepolicy/flask/"
            self.report(at, "error", f"the policy has no class {classes.split()[0]}", hint)

    def forbid(self, at: Location, domain: str, target: str, kind: str) -> None:
        """Has checkpolicy prove that a deny holds."""
        self.allow(at, domain, target, kind, DENIED[kind], keyword="neverallow")

    def label(self, at: Location, keyword: str, table: str, key: str, context: str) -> None:
        """A portcon or genfscon statement, in place of the base policy's for the same key."""
        self.labels[keyword, table, key] = (at, context)

    def labelling(self, keyword: str) -> list[Line]:
        quote = '"' if keyword == "genfscon" else ""
        return [
            Line(at, f"{keyword} {table} {quote}{key}{quote} {context}")
            for (word, table, key), (at, context) in self.labels.items()
            if word == keyword
        ]

    def statement(self, at: Location, text: str) -> None:
        self._statements.setdefault(text, at)

    def lines(self) -> list[Line]:
        """The declarations, then the rules in the order of the lines that asked for them."""
        rules = [Line(at, text) for text, at in self._statements.items()]
        classes = defaultdict(list)
        for (keyword, source, target, family, cls), (names, at) in self._rules.items():
            target = self.families.get(target, target) if family else target
            classes[at, f"{keyword} {source} {target}", braced(names)].append(cls)
        for (at, head, names_text), group in classes.items():
            rules.append(Line(at, f"{head}:{braced(group)} {names_text};"))
        return self._declarations + sorted(rules)
