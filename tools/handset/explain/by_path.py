"""An access as statements of the .sp language, where it has words for it."""

from handset.explain.label_index import DEVICE_CLASSES, FILE_CLASSES, LabelIndex
from handset.model.mounts import Labelling
from handset.policy.sp.syntax import is_nameable, is_property_name, quoted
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
        return [f"allowprop {subject};"] * is_property_name(subject)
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
    if path:
        labelling = index.namespace.mount_of(path).labelling
        by_prefix = labelling is Labelling.PREFIX and rule.target in index.kernel_trees
        has_rules = index.labels.takes_file_contexts(path) or (by_prefix and not ending)
        patterns = [path.rstrip("/") + ending] * (has_rules and is_nameable(path))
    else:
        places = (p for p in index.places if p.type == rule.target and not p.suffix)
        usable = (p for p in places if index.labels.takes_file_contexts(p.path))
        patterns = [str(place) for place in usable if is_nameable(place.path)]
    return [f"allow {quoted(pattern)} {spell(letters)};" for pattern in patterns]
