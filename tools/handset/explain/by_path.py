"""An access as statements of the .sp language, where it has words for it."""

import re

from handset.explain.label_index import DEVICE_CLASSES, FILE_CLASSES, LabelIndex
from handset.policy.sp.vocabulary import letter_for, spell
from handset.selinux.query import Rule

PORT_USES = {"name_bind": "server", "name_connect": "client"}
CHANGES_FOLDER = frozenset({"write", "add_name", "remove_name"})


def statements(index: LabelIndex, rule: Rule, subject: str | None) -> list[str]:
    """`subject` is the path, port or property name, if it is known."""
    if rule.cls in ("capability", "capability2"):
        return [f"allowpriv cap_{name};" for name in sorted(rule.permissions)]
    if rule.cls in FILE_CLASSES and rule.cls not in DEVICE_CLASSES:
        return _files(index, rule, subject)
    if subject and rule.cls == "property_service":
        return [f"allowprop {subject};"]
    if subject and (uses := [use for name, use in PORT_USES.items() if name in rule.permissions]):
        protocol = rule.cls.removesuffix("_socket")
        return [f"allownet -protocol {protocol} -port {subject} {','.join(uses)};"]
    return []


def _files(index: LabelIndex, rule: Rule, path: str | None) -> list[str]:
    if rule.cls == "dir" and rule.permissions & CHANGES_FOLDER:
        letters, ending = {"r", "w", "s"}, "/*"
    elif any(letter_for(name, rule.cls) is None for name in rule.permissions):
        return []
    else:
        # The nearest rule replaces its ancestor's, so it must repeat what that one grants.
        held = index.policy.allowed(rule.source, rule.target, rule.cls)
        letters = {letter_for(name, rule.cls) or "" for name in rule.permissions | held} - {""}
        # Each of the others includes the weakest letter.
        weakest = letter_for("getattr", rule.cls) or ""
        letters, ending = letters - {weakest} or {weakest}, "/" * (rule.cls == "dir")
    patterns = [path.rstrip("/") + ending] if path else index.paths_of(rule.target)
    usable = [
        p
        for p in patterns
        if index.labels.takes_file_contexts(p) and re.fullmatch(r"[\w/.*+@-]+", p)
    ]
    return [f"allow {pattern} {spell(letters)};" for pattern in usable]
