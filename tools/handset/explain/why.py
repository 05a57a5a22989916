"""`handset why`: a log's denials by daemon, each in plain words with its narrowest fix."""

import functools
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from handset.explain import layout, wording
from handset.explain.atlas import FILE_CLASSES, Atlas
from handset.explain.remedy import Access, Advisor, Remedy, additions
from handset.policy.file_contexts import Scope
from handset.policy.query import braced, type_of
from handset.vm import log
from handset.vm.log import Denial

# For these the record names the entry, not the folder that was checked.
_NAMES_ENTRY = {"add_name", "remove_name"}
_OPENS = {
    **{cls: {"read", "write", "append"} for cls in ("file", "chr_file", "blk_file", "fifo_file")},
    "dir": {"read"},
}
_MOST_NAMES = 4


@dataclass
class _Attempts:
    """The denials that one remedy answers."""

    access: Access
    denials: list[Denial] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    stale_label: str | None = None  # what file_contexts wants for a file in memory


def explain(atlas: Atlas, text: str) -> str:
    """Empty if the log holds no denial."""
    denials = log.denials(text)
    groups = _group(_Subjects(atlas, denials), denials)
    remedies = Advisor(atlas).advise([group.access for group in groups])
    by_domain = defaultdict(list)
    for group, remedy in zip(groups, remedies, strict=True):
        by_domain[type_of(group.access.source)].append((group, remedy))

    paragraphs = []
    for domain, answered in by_domain.items():
        paragraphs.append([_heading(atlas, domain, [d for g, _ in answered for d in g.denials])])
        paragraphs += [_paragraph(group, remedy) for group, remedy in answered]
    paragraphs += [layout.wrap(line, "", "  ") for line in _refusals(text)]
    # A record can hold any bytes that a file's name can.
    return "\n\n".join("\n".join(map(_printable, lines)) for lines in paragraphs)


def _group(subjects: "_Subjects", denials: list[Denial]) -> list[_Attempts]:
    groups: dict[object, _Attempts] = {}
    for denial in denials:
        access, name, stale_label = subjects.describe(denial)
        apart = access.subject if subjects.decides_remedy(access) else None
        key = (access.source, access.target, access.cls, apart, stale_label)
        group = groups.setdefault(key, _Attempts(access, stale_label=stale_label))
        permissions = group.access.permissions | access.permissions
        subject = access.subject if access.subject == group.access.subject else None
        group.access = replace(group.access, permissions=permissions, subject=subject)
        group.denials.append(denial)
        group.names.append(name)
    return list(groups.values())


def _heading(atlas: Atlas, domain: str, denials: list[Denial]) -> str:
    services = atlas.services_of(domain)
    commands = [d.fields["comm"] for d in denials if "comm" in d.fields]
    who = f"service {layout.listed(services)}" if services else layout.listed(commands)
    count = f"{len(denials)} denial{'s' * (len(denials) > 1)}"
    if all(denial.permissive for denial in denials):
        count += ", logged but not enforced"
    return f"{domain} ({who}): {count}" if who else f"{domain}: {count}"


def _paragraph(group: _Attempts, remedy: Remedy) -> list[str]:
    first, count = group.denials[0], len(group.denials)
    denied = frozenset().union(*(denial.permissions for denial in group.denials))
    tried = wording.attempt(first.tclass, denied, layout.listed(group.names, _MOST_NAMES))
    lines = layout.wrap(f"tried to {tried}" + f" ({count} times)" * (count > 1), "  ", "    ")
    table = [("denied", [f"{first.target}:{first.tclass} {braced(denied)}"])]
    if group.stale_label:
        fix = f"file_contexts labels it {group.stale_label}, but it was made as {first.target}"
        advice = f"{fix}; let init.rc make its folder, or run `restorecon` on it there"
        return lines + layout.rows([*table, ("label", [advice])], indent=4)
    title = {"nothing": "no fix", "forbidden": "no fix", "mode": "modes"}.get(remedy.kind)
    lines += layout.rows(
        [*table, (title or remedy.kind, [remedy.reason] * bool(remedy.reason))], indent=4
    )
    for file, added in additions([remedy]).items():
        lines += [f"    add to {file}:", *(f"        {text}" for text in added)]
    return lines


def _refusals(text: str) -> Iterator[str]:
    """What SELinux refuses without an AVC record."""
    for line, count in Counter(r.partition(" op=")[2] or r for r in log.refusals(text)).items():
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


class _Subjects:
    """Finds what a record is about. Most name only a file's last component."""

    def __init__(self, atlas: Atlas, denials: Sequence[Denial]) -> None:
        self._atlas, self._policy = atlas, atlas.policy
        self._by_inode = {
            (d.fields.get("dev"), d.fields["ino"]): d.fields["path"]
            for d in denials
            if "ino" in d.fields and d.fields.get("path", "").startswith("/")
        }

    def describe(self, denial: Denial) -> tuple[Access, str, str | None]:
        """The access against today's labels, words for its object, and a label that is due."""
        source, target = (self._context(denial.fields[key]) for key in ("scontext", "tcontext"))
        access = Access(source, target, denial.tclass, denial.permissions)
        unnamed = wording.thing(denial.tclass, denial.target, denial.source == denial.target)
        if denial.tclass in FILE_CLASSES:
            return self._file(denial, access, unnamed)
        port = denial.fields.get("src" if "name_bind" in denial.permissions else "dest", "")
        protocol, label = denial.tclass.removesuffix("_socket"), None
        if name := denial.fields.get("property"):
            rule = self._atlas.properties.lookup(name)
            access, words = replace(access, subject=name), f"the property {name}"
            label = rule.context if rule else None
        elif denial.permissions & {"name_bind", "name_connect"} and _is_port(protocol, port):
            access, words = replace(access, subject=port), f"{protocol} port {port}"
            label = self._policy.port(protocol, int(port))
        else:
            name = denial.fields.get("service") or denial.fields.get("path")
            words = f"{unnamed} ({name})" if name and not name.startswith("socket:") else unnamed
        if label and self._policy.has_type(denial.target) and self._policy.is_valid(label):
            access = replace(access, target=label)
        return access, words, None

    def decides_remedy(self, access: Access) -> bool:
        """Whether accesses that differ only in their subject may need different remedies."""
        if access.cls not in FILE_CLASSES:
            return True
        places = [p for p in self._atlas.places if p.type == type_of(access.target)]
        return any(p.scope is Scope.TREE and p.path.count("/") == 1 for p in places)

    def _file(self, denial: Denial, access: Access, unnamed: str) -> tuple[Access, str, str | None]:
        # Checked by name, so not yet open: `open` would be the next denial.
        if denial.permissions & _OPENS.get(denial.tclass, set()) and "name" in denial.fields:
            access = replace(access, permissions=access.permissions | {"open", "getattr"})
        path = self._path(denial)
        if path is None:
            name = denial.fields.get("name") or denial.fields.get("path")
            if denial.permissions & _NAMES_ENTRY and name:
                return access, f'{unnamed} (the file "{name}")', None
            where = layout.listed(self._atlas.paths_of(denial.target), 2)
            return (
                access,
                f'"{name}"' + f" (within {where})" * bool(where) if name else unnamed,
                None,
            )
        access = replace(access, subject=path)
        rule = self._atlas.labels.lookup(path, denial.tclass)
        known = self._policy.has_type(denial.target) and self._atlas.takes_file_contexts(path)
        if not (known and rule and rule.context) or rule.type == denial.target:
            return access, path, None
        if "relabelto" in denial.permissions:
            return access, path, None  # the target is the label that it was to get
        relabelled = replace(access, target=rule.context)
        if self._atlas.mounts.point_of(path) in {m.point for m in self._atlas.mounts.labelled}:
            return relabelled, path, None
        helps = self._policy.has_type(denial.source) and self._policy.decide(
            access.source, rule.context, denial.tclass, denial.permissions
        )
        return access, path, rule.type if helps else None

    def _path(self, denial: Denial) -> str | None:
        fields = denial.fields
        path = fields.get("path") or self._by_inode.get((fields.get("dev"), fields.get("ino", "")))
        if path:
            return posixpath.normpath(path) if path.startswith("/") else None
        if "name" not in fields or denial.permissions & _NAMES_ENTRY:
            return None
        candidates = self._known_paths.get(fields["name"], [])
        homes = {self._home(p.path) for p in self._atlas.places if p.type == denial.target}
        labelled = [p for p in candidates if self._type_at(p, denial.tclass) == denial.target]
        # Its label may have changed since, or have been merged with its file system's.
        found = labelled or [path for path in candidates if self._home(path) in homes]
        return found[0] if len(found) == 1 else None

    def _type_at(self, path: str, cls: str) -> str | None:
        on_file_contexts = self._atlas.takes_file_contexts(path)
        return self._atlas.labels.type_of(path, cls) if on_file_contexts else None

    def _home(self, path: str) -> str:
        return "/dev" if f"{path}/".startswith("/dev/") else self._atlas.mounts.point_of(path)

    @functools.cached_property
    def _known_paths(self) -> dict[str, list[str]]:
        """By last component: the image's files, and all that the script and the labels name."""
        product = self._atlas.product
        words = [word for command in product.script.commands() for word in command.args]
        words += [word for service in product.script.services for word in service.args]
        named = [path for word in words for path in re.findall(r"(?<![\w/])/[\w./@+-]+", word)]
        paths = {*product.tree.entries, *(product.tree.resolve(path) for path in named)}
        paths |= {place.path for place in self._atlas.places if not place.suffix}
        found = defaultdict(list)
        for path in sorted(paths):
            found[posixpath.basename(path) or "/"].append(path)
        # The root of any file system is called "/".
        found["/"] += sorted({"/dev", *(mount.point for mount in self._atlas.mounts.all)})
        return found

    def _context(self, context: str) -> str:
        """Only the type, if the rest is another policy's."""
        return context if self._policy.is_valid(context) else type_of(context)


def _is_port(protocol: str, word: str) -> bool:
    return (
        protocol in ("tcp", "udp") and bool(re.fullmatch("[0-9]{1,5}", word)) and int(word) < 65536
    )
