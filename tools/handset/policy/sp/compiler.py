"""The steps of compiling .sp files, in the order in which the policy build takes them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from handset.build.rc import Script, Service, Statement
from handset.build.tree import Tree
from handset.errors import Diagnostic, Location, SourceErrors
from handset.policy import entrypoints
from handset.policy.entrypoints import Start
from handset.policy.file_contexts import Labels
from handset.policy.macros import Line
from handset.policy.sp import syntax
from handset.policy.sp.base import BasePolicy
from handset.policy.sp.files import FileRules
from handset.policy.sp.layout import Layout
from handset.policy.sp.output import Output
from handset.policy.sp.ports import add_network
from handset.policy.sp.powers import add_powers
from handset.policy.sp.properties import add_properties
from handset.policy.sp.rewrite import rewrite
from handset.policy.sp.vocabulary import MACRO_CHANNELS, MACRO_PRIVILEGES

_DECLARATION = re.compile(r"(?<![\w\"/.-])(?:type|alias)\s+(\w+)")


@dataclass(frozen=True)
class Refined:
    lines: list[Line]  # the policy so far, with families in place of the types that were split
    attributes: list[Line]  # go first: low numbers make each type's bitmap of attributes shorter
    te: list[Line]
    genfscon: list[Line]
    portcon: list[Line]
    labels: Labels
    property_contexts: str
    warnings: tuple[Diagnostic, ...]


class PathPolicy:
    def __init__(self, files: Iterable[Path], include_dirs: Sequence[Path]) -> None:
        self.domains = syntax.parse(files, include_dirs)

    def declarations(self) -> list[Line]:
        """For m4, ahead of the .te files, which may then name these types."""
        lines = [Line(d.location, f"daemon_domain({d.stem})") for d in self.domains]
        private = {t.type: t.location for d in self.domains for t in reversed(d.temporaries)}
        return lines + [Line(at, f"type {name};") for name, at in private.items()]

    def macro_calls(self) -> list[Line]:
        """For m4, after the .te files."""
        calls: dict[str, Location] = {}
        for domain in self.domains:
            for name, privilege in domain.privileges.items():
                if privilege.allowed and name in MACRO_PRIVILEGES:
                    calls[MACRO_PRIVILEGES[name].format(domain.stem)] = privilege.location
            for channel, grant in domain.peers:
                if channel in MACRO_CHANNELS:
                    calls[MACRO_CHANNELS[channel].format(domain.stem)] = grant.location
        return [Line(at, call) for call, at in calls.items()]

    def without_repeats(self, expanded: list[Line]) -> list[Line]:
        """m4's output, less our declaration of each type that a .te file declares as well."""
        by_hand = {
            name
            for location, text in expanded
            if "type" in text and location.path.suffix != ".sp"
            for name in _DECLARATION.findall(text)
        }
        repeats = {d.location for d in self.domains if d.name in by_hand}
        private = {f"type {name};" for name in by_hand}
        return [
            line
            for line in expanded
            if line.location.path.suffix != ".sp"
            or not (line.location in repeats or line.text in private)
        ]

    def with_programs(self, starts: list[Start], script: Script, tree: Tree) -> list[Start]:
        """Programs get their labels as those of services with a `context` do."""
        programs = tuple(
            Service(
                entry.location,
                domain.stem,
                (entry.path,),
                True,
                (Statement(entry.location, ("context", f"system_u:system_r:{domain.name}")),),
            )
            for domain in self.domains
            for entry in domain.entries
            if entry.path
        )
        ours = {service.location for service in programs}
        found = entrypoints.find_starts(replace(script, services=programs), tree)
        added = [start for start in found if start.location in ours]
        claimed = {start.program for start in added}
        return [s for s in starts if s.domain or s.program not in claimed] + added

    def refine(self, lines: list[Line], labels: Labels, properties: str, layout: Layout) -> Refined:
        """Everything else, once the rest of the policy is known. Raises SourceErrors."""
        if not self.domains:
            return Refined(lines, [], [], [], [], labels, properties, ())
        output = Output(BasePolicy("\n".join(line.text for line in lines)))
        for domain in self.domains:
            if "domain" not in output.base.attributes.get(output.base.primary(domain.name), ()):
                output.report(domain.location, "error", f"{domain.name} is not a process's type")
        _stop_on_errors(output)
        files = FileRules(self.domains, labels, layout, output)
        for domain in self.domains:
            add_powers(domain, output)
        _stop_on_errors(output)
        labels = files.finish()
        add_network(self.domains, output)
        properties = add_properties(self.domains, properties, output)
        _stop_on_errors(output)

        text = rewrite(output)
        kept = [
            Line(old.location, new)
            for old, new in zip(lines, text.split("\n"), strict=True)
            if new.strip()
        ]
        return Refined(
            kept,
            output.attributes,
            output.lines(),
            output.labelling("genfscon"),
            output.labelling("portcon"),
            labels,
            properties,
            tuple(output.diagnostics),
        )


def _stop_on_errors(output: Output) -> None:
    if errors := [found for found in output.diagnostics if found.severity == "error"]:
        raise SourceErrors(sorted(errors, key=lambda error: error.location))
