"""`handset why`: a log's denials by daemon, each in plain words with its narrowest fix."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from handset.explain import formatting, wording
from handset.explain.by_path import CHANGES_FOLDER
from handset.explain.label_index import FILE_CLASSES, LabelIndex
from handset.explain.remedy import Access, Advisor, Remedy, additions
from handset.explain.subjects import Attempt, Subjects
from handset.model.labels import type_of
from handset.selinux import avc
from handset.selinux.avc import Denial
from handset.selinux.query import braced

_TITLES = {"nothing": "no fix", "forbidden": "no fix", "mode": "modes"}
_ONE_AT_A_TIME = (
    "A program stops at its first denial, so more may follow these. "
    "A boot with --permissive logs them all at once."
)


@dataclass
class _Group:
    """The attempts that one remedy answers."""

    access: Access
    attempts: list[Attempt] = field(default_factory=list)
    inside: list[Attempt] = field(default_factory=list)  # on new files in this folder

    @property
    def denials(self) -> list[Denial]:
        return [attempt.denial for attempt in self.attempts + self.inside]


def explain(index: LabelIndex, text: str) -> str:
    """Empty if the log holds no denial."""
    denials = avc.denials(text)
    subjects = Subjects(index, denials)
    groups = _group(index, [subjects.describe(denial) for denial in denials])
    remedies = Advisor(index).advise([group.access for group in groups])
    by_domain = defaultdict(list)
    for group, remedy in zip(groups, remedies, strict=True):
        by_domain[type_of(group.access.source)].append((group, remedy))

    paragraphs = []
    for domain, answered in by_domain.items():
        paragraphs.append([_heading(index, domain, [d for g, _ in answered for d in g.denials])])
        paragraphs += [_paragraph(group, remedy) for group, remedy in answered]
    notes = list(_refusals(text))
    if additions(remedies) and not all(denial.permissive for denial in denials):
        notes.append(_ONE_AT_A_TIME)
    paragraphs += [formatting.wrap(note, "", "") for note in notes]
    # A record can hold any bytes that a file's name can.
    return "\n\n".join("\n".join(map(_printable, lines)) for lines in paragraphs)


def _group(index: LabelIndex, attempts: list[Attempt]) -> list[_Group]:
    groups: dict[object, _Group] = {}
    # Folders of a catch-all type in which a domain makes files: one label serves all of those.
    folders: dict[tuple[str, str, str], _Group] = {}
    for attempt in attempts:
        access, subject = attempt.access, attempt.access.subject
        ends = (access.source, access.target)
        is_file = access.cls in FILE_CLASSES
        if subject and is_file and (home := folders.get((*ends, posixpath.dirname(subject)))):
            in_image = subject in index.blueprint.tree.entries
            if not (in_image and home.access.subject in index.shared_folders):
                home.inside.append(attempt)
                continue
        apart = not is_file or index.is_shared(type_of(access.target))
        key = (*ends, access.cls, subject if apart else None, attempt.due_label)
        group = groups.setdefault(key, _Group(access))
        group.attempts.append(attempt)
        group.access = replace(
            group.access,
            permissions=group.access.permissions | access.permissions,
            subject=subject if subject == group.access.subject else None,
        )
        if apart and subject and access.cls == "dir" and access.permissions & CHANGES_FOLDER:
            folders[*ends, subject] = group
    return list(groups.values())


def _heading(index: LabelIndex, domain: str, denials: list[Denial]) -> str:
    services = index.services_of(domain)
    commands = [d.fields["comm"] for d in denials if "comm" in d.fields]
    who = f"service {formatting.listed(services)}" if services else formatting.listed(commands)
    count = f"{len(denials)} denial{'s' * (len(denials) > 1)}"
    if all(denial.permissive for denial in denials):
        count += ", logged but not enforced"
    return f"{domain} ({who}): {count}" if who else f"{domain}: {count}"


def _paragraph(group: _Group, remedy: Remedy) -> list[str]:
    first, count = group.attempts[0], len(group.denials)
    denied: dict[str, frozenset[str]] = defaultdict(frozenset)
    for denial in group.denials:
        denied[f"{denial.target}:{denial.tclass}"] |= denial.permissions
    permissions = frozenset().union(*(attempt.denial.permissions for attempt in group.attempts))
    names = formatting.listed(attempt.name for attempt in group.attempts)
    tried = wording.attempt(first.denial.tclass, permissions, names)
    if group.inside:
        tried = f"make {formatting.listed(attempt.name for attempt in group.inside)}"
    lines = formatting.wrap(f"tried to {tried}" + f" ({count} denials)" * (count > 1), "  ", "    ")

    table = [("denied", [f"{what} {braced(names)}" for what, names in denied.items()])]
    if first.due_label:
        reason = f"file_contexts labels it {first.due_label}, which would do, but it was made "
        reason += "with another label. Let init.rc make its folder, or `restorecon` it there"
        remedy = Remedy("label", reason)
    table.append((_TITLES.get(remedy.kind, remedy.kind), [remedy.reason] * bool(remedy.reason)))
    lines += formatting.rows(table, indent=4)
    for file, added in additions([remedy]).items():
        lines += [f"    add to {file}:", *(f"        {text}" for text in added)]
    return lines


def _refusals(text: str) -> Iterator[str]:
    """What SELinux refuses without an AVC record."""
    for line, count in Counter(r.partition(" op=")[2] or r for r in avc.refusals(text)).items():
        fields = {name: value.strip('"') for name, value in re.findall(r"(\w+)=(\S+)", line)}
        times = f" ({count} times)" * (count > 1)
        if (invalid := fields.get("invalid_context", "")).count(":") >= 2:
            _, role, name = invalid.split(":")[:3]
            fix = f"if the type exists, `role {role} types {name};` makes it one"
            yield f"{invalid} was asked for, and is not a valid context{times}: {fix}"
        elif line.startswith("security_bounded_transition"):
            old, new = (type_of(fields.get(key, "?")) for key in ("oldcontext", "newcontext"))
            yield (
                f"{old} could not enter {new}{times}: the program is on a nosuid mount, or the "
                "process has no_new_privs or a second thread"
            )
        else:
            yield f"SELinux also refused{times}: {line}"


def _printable(line: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
