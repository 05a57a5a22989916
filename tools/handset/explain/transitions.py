"""The ways from one domain into another, and their drawing."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from handset.explain.formatting import listed
from handset.explain.label_index import LabelIndex
from handset.model.labels import type_of
from handset.selinux.query import Policy

How = Literal["automatic", "requested", "dynamic"]
_STYLES: dict[How, str] = {"automatic": "solid", "requested": "dashed", "dynamic": "dotted"}


@dataclass(frozen=True)
class Step:
    """By running a program, with a type_transition or with setexeccon; or by setcon."""

    source: str
    target: str
    how: How
    programs: tuple[str, ...] = ()


def steps(index: LabelIndex) -> list[Step]:
    """Those for which every permission is there."""
    policy = index.policy
    pairs = {
        (source, target)
        for rule in policy.rules(cls="process")
        if rule.permissions & {"transition", "dyntransition"}
        for source in policy.expand(rule.source)
        for target in policy.expand(rule.target) - {source}
    }
    entries = {target: _entry_types(policy, target) for target in {pair[1] for pair in pairs}}
    return [step for pair in sorted(pairs) for step in _between(index, *pair, entries[pair[1]])]


def _entry_types(policy: Policy, domain: str) -> list[str]:
    rules = [rule for rule in policy.rules(domain, cls="file") if "entrypoint" in rule.permissions]
    types = {name for rule in rules for name in policy.expand(rule.target)}
    return sorted(name for name in types if policy.decide(domain, name, "file", "entrypoint"))


def _between(index: LabelIndex, source: str, target: str, entries: list[str]) -> Iterator[Step]:
    policy = index.policy
    own, across = (policy.allowed(source, other, "process") for other in (source, target))
    if "dyntransition" in across and "setcurrent" in own:
        yield Step(source, target, "dynamic")
    ways: dict[How, list[str]] = {"automatic": [], "requested": []}
    for entry in entries:
        if "transition" in across and policy.decide(source, entry, "file", "execute"):
            if type_of(policy.transition(source, entry, "process") or "") == target:
                ways["automatic"] += index.paths_of(entry)
            elif "setexec" in own:
                ways["requested"] += index.paths_of(entry)
    yield from (Step(source, target, how, tuple(paths)) for how, paths in ways.items() if paths)


def dot(index: LabelIndex) -> str:
    """The graph in Graphviz's language. Domains that nothing enters or leaves stand alone."""
    policy, found = index.policy, steps(index)
    domains = policy.expand("domain") | {name for s in found for name in (s.source, s.target)}
    legend = "solid: type transition    dashed: context named by the parent    dotted: setcon"
    lines = [
        f'graph [rankdir=LR, fontname="sans-serif", fontsize=10, label="{legend}"];',
        'node [shape=box, style=rounded, fontname="sans-serif"];',
        'edge [fontname="sans-serif", fontsize=9];',
    ]
    for name in sorted(domains):
        permissive = ' [color=red, xlabel="permissive"]' * (name in policy.permissive)
        lines.append(f'"{name}"{permissive};')
    for step in found:
        label = json.dumps(listed(step.programs, 2), ensure_ascii=False)
        attributes = f"style={_STYLES[step.how]}, label={label}"
        lines.append(f'"{step.source}" -> "{step.target}" [{attributes}];')
    return "digraph transitions {\n" + "".join(f"    {line}\n" for line in lines) + "}\n"
