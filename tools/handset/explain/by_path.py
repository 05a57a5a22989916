"""An access as statements of the .sp language, where it has words for it."""

import re

from handset.explain.atlas import DEVICE_CLASSES, FILE_CLASSES, Atlas
from handset.policy.query import Rule
from handset.policy.sp.vocabulary import spell

PORT_USES = {"name_bind": "server", "name_connect": "client"}
CHANGES_FOLDER = frozenset({"write", "add_name", "remove_name"})
_LETTERS = {
    **{"read": "r", "map": "r", "write": "o", "append": "a", "create": "c", "link": "c"},
    **{"unlink": "e", "rename": "e", "rmdir": "e", "setattr": "t", "execute": "x"},
    **{"execute_no_trans": "x", "getattr": "s", "search": "s", "open": "", "ioctl": "", "lock": ""},
}


def statements(atlas: Atlas, rule: Rule, subject: str | None) -> list[str]:
    """`subject` is the path, port or property name, if it is known."""
    if rule.cls in ("capability", "capability2"):
        return [f"allowpriv cap_{name};" for name in sorted(rule.permissions)]
    if rule.cls in FILE_CLASSES and rule.cls not in DEVICE_CLASSES:
        return _files(atlas, rule, subject)
    if subject and rule.cls == "property_service":
        return [f"allowprop {subject};"]
    if subject and (uses := [use for name, use in PORT_USES.items() if name in rule.permissions]):
        protocol = rule.cls.removesuffix("_socket")
        return [f"allownet -protocol {protocol} -port {subject} {','.join(uses)};"]
    return []


def _files(atlas: Atlas, rule: Rule, path: str | None) -> list[str]:
    if rule.cls == "dir" and rule.permissions & CHANGES_FOLDER:
        letters, ending = {"r", "w", "s"}, "/*"
    elif rule.permissions - _LETTERS.keys():
        return []
    elif rule.cls == "dir":
        letters, ending = {"s"}, "/"
    else:
        # The nearest rule replaces its ancestor's, so it must repeat what that one grants.
        held = atlas.policy.allowed(rule.source, rule.target, rule.cls)
        letters = {_LETTERS.get(name, "") for name in rule.permissions | held}
        letters, ending = letters - {"", "s"} or {"s"}, ""
    patterns = [path.rstrip("/") + ending] if path else atlas.paths_of(rule.target)
    usable = [
        p for p in patterns if atlas.takes_file_contexts(p) and re.fullmatch(r"[\w/.*+@-]+", p)
    ]
    return [f"allow {pattern} {spell(letters)};" for pattern in usable]
