"""Edits the hand-written policy, line for line, so that it covers the new types."""

import re
from collections.abc import Iterator

from handset.policy.sp.base import NAME, RULE_KEYWORDS, operands
from handset.policy.sp.output import Output
from handset.policy.sp.vocabulary import DENIED

_Edit = tuple[int, int, str]  # from, to, the new text
_RULES = frozenset(RULE_KEYWORDS.split("|"))


def rewrite(output: Output) -> str:
    base = output.base
    edits = [(*span, "") for key, span in base.labellings if key in output.labels]
    changing = {*output.families, *output.dependants, *base.aliases}
    for statement in base.statements:
        if statement[1] == "allow" and (lost := _revoked_by(statement, output)):
            edits.append((*statement.span(), _without(statement, lost, output)))
        elif statement[1] in _RULES and not changing.isdisjoint(NAME.findall(statement[2])):
            edits += _widen(statement, output)
    pieces, done = [], 0
    for start, end, replacement in sorted(edits):
        pieces += [base.text[done:start], replacement, "\n" * base.text.count("\n", start, end)]
        done = end
    return "".join([*pieces, base.text[done:]])


def _widen(statement: re.Match[str], output: Output) -> Iterator[_Edit]:
    """Puts its family in the place of each type that selects, as against a rule's result.

    The private types of `allowtmp` join in only for neverallows and `associate`.
    """
    keyword, body = statement.groups()
    code, (start, end) = output.base.code, statement.span(2)
    if keyword in ("constrain", "validatetrans"):
        start += max(body.find("("), 0)
    elif ":" in body:
        end = start + body.index(":")
    for word in NAME.finditer(code, start, end):
        name = output.base.primary(word[0])
        members = [output.families.get(name, word[0])]
        if keyword.startswith("neverallow") or "associate" in body:
            members += output.dependants.get(name, ())
        if code[start : word.start()].rstrip().endswith("-"):
            yield *word.span(), " -".join(members)
        else:
            yield *word.span(), members[0] if len(members) == 1 else f"{{ {' '.join(members)} }}"


def _revoked_by(statement: re.Match[str], output: Output) -> dict[str, list[str]]:
    """The new types on which this allow gives what a deny rules out, and to whom."""
    if not output.revoked or len(parts := operands(statement[2])) != 4:
        return {}
    source, target, classes, permissions = parts
    names = (name for cls in classes.included for name in DENIED.get(cls, "").split())
    if not any(permissions.holds(frozenset([name])) for name in names):
        return {}
    names_of = output.base.names_of
    found = {
        name: [domain for domain in sorted(domains) if source.holds(names_of(domain))]
        for name, domains in output.revoked.items()
        if target.holds(names_of(output.origin(name)))
    }
    return {name: domains for name, domains in found.items() if domains}


def _without(statement: re.Match[str], lost: dict[str, list[str]], output: Output) -> str:
    """The rule without those types, and again for each of them without those domains."""
    source, target, *_ = operands(statement[2])
    access = " ".join(statement[2].partition(":")[2].split())

    def listed(included: frozenset[str], excluded: list[str]) -> str:
        wide = {n: output.families.get(output.base.primary(n), n) for n in (*included, *excluded)}
        names = [*(wide[n] for n in sorted(included)), *(f"-{wide[n]}" for n in sorted(excluded))]
        return f"{{ {' '.join(names)} }}"

    rules = [
        (
            listed(source.included, [*source.excluded]),
            listed(target.included, [*target.excluded, *lost]),
        ),
        *(
            (listed(source.included, [*source.excluded, *domains]), name)
            for name, domains in lost.items()
        ),
    ]
    return " ".join(f"allow {sources} {targets}:{access};" for sources, targets in rules)
