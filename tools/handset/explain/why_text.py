"""An explanation of denials as `handset why` prints it."""

from collections import defaultdict

from handset.explain import formatting
from handset.explain.access import additions
from handset.explain.why import Answer, Explanation
from handset.selinux.query import braced

_TITLES = {"nothing": "no fix", "forbidden": "no fix", "mode": "modes", "unknown": "no fix yet"}
_HIDDEN = "a dontaudit rule keeps this out of the log, which says that it is not needed"
_ONE_AT_A_TIME = (
    "A program stops at its first denial, so more may follow these. "
    f"A {formatting.PERMISSIVE_BOOT} logs them all at once."
)


def render(explanation: Explanation) -> str:
    """By daemon. Empty if nothing was denied."""
    answers = explanation.answers
    by_domain = defaultdict(list)
    for answer in answers:
        by_domain[answer.access.rule.source].append(answer)
    paragraphs = []
    for domain, own in by_domain.items():
        paragraphs += [[_heading(domain, own)], *map(_paragraph, own)]
    notes = list(explanation.refusals)
    enforced = any(not denial.permissive for answer in answers for denial in answer.denials)
    if enforced and any(answer.remedy.edits for answer in answers):
        notes.append(_ONE_AT_A_TIME)
    paragraphs += [formatting.wrap(note, "", "") for note in notes]
    return "\n\n".join("\n".join(map(formatting.printable, lines)) for lines in paragraphs)


def _heading(domain: str, answers: list[Answer]) -> str:
    denials, services = [d for answer in answers for d in answer.denials], answers[0].services
    commands = [d.fields["comm"] for d in denials if "comm" in d.fields]
    who = f"service {formatting.listed(services)}" if services else formatting.listed(commands)
    count = f"{len(denials)} denial{'s' * (len(denials) > 1)}"
    if all(denial.permissive for denial in denials):
        count += ", logged but not enforced"
    return f"{domain} ({who}): {count}" if who else f"{domain}: {count}"


def _paragraph(answer: Answer) -> list[str]:
    count, remedy = len(answer.denials), answer.remedy
    tried = f"tried to {formatting.printable(answer.tried)}" + f" ({count} denials)" * (count > 1)
    denied = [f"{target}:{cls} {braced(names)}" for (target, cls), names in answer.denied.items()]
    table = [
        ("denied", denied),
        ("hidden", [_HIDDEN] * answer.is_hidden),
        (_TITLES.get(remedy.kind, remedy.kind), [remedy.reason] * bool(remedy.reason)),
    ]
    lines = formatting.wrap(tried, "  ", "    ") + formatting.rows(table, indent=4)
    for file, added in additions([remedy]).items():
        lines += [f"    add to {file}:", *(f"        {text}" for text in added)]
    return lines
