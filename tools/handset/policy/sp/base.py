"""The hand-written policy, as m4 leaves it: what it declares and grants.

This reads the source because a binary policy has no neverallows and takes no new types. What it
concludes about access only ever saves a rule or a type: checkpolicy has the last word.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from handset.policy.query import type_of

RULE_KEYWORDS = (
    "allow|auditallow|auditdeny|dontaudit|neverallow|allowxperm|auditallowxperm|dontauditxperm"
    "|neverallowxperm|type_transition|type_change|type_member|role_transition"
    "|constrain|validatetrans"
)
_START = r"(?<![\w/.:-])"
_STATEMENT = re.compile(
    rf"{_START}({RULE_KEYWORDS}|type|typeattribute|typealias|attribute|role)\b([^;]*);"
)
_COMMENT_OR_STRING = re.compile(r'#[^\n]*|"[^"\n]*"')
_CONDITIONAL = re.compile(rf"{_START}(?:if\s*\(|else\b|optional\b)[^{{]*\{{")
_CLASS = re.compile(r"\b(?:class|common)\s+(\w+)\s*(?:inherits\s+(\w+)\s*)?(?:\{([^}]*)\})?")
_CONTEXT = r"(\w+:\w+:[\w.-]+)"
_PORTCON = re.compile(rf"\bportcon\s+(\w+)\s+(\d+)(?:\s*-\s*(\d+))?\s+{_CONTEXT}")
_GENFSCON = re.compile(rf'\bgenfscon\s+(\S+)\s+("[^"]*"|\S+)\s+(-\S\s+)?{_CONTEXT}')
_FS_USE = re.compile(rf"\bfs_use_(\w+)\s+(\S+)\s+{_CONTEXT}")
_SID = re.compile(rf"\bsid\s+(\w+)\s+{_CONTEXT}")
NAME = re.compile(r"[A-Za-z_]\w*(?:[.-]\w+)*")
_TOKEN = re.compile(rf"{NAME.pattern}|[{{}}~*:-]")


def port_span(ports: range) -> str:
    return f"{ports[0]}-{ports[-1]}" if len(ports) > 1 else str(ports[0])


def with_type(context: str, name: str) -> str:
    return f"{context.rpartition(':')[0]}:{name}"


@dataclass(frozen=True)
class NameSet:
    """`a`, `{ a b -c }`, `~a` or `*`."""

    included: frozenset[str]
    excluded: frozenset[str]
    inverted: bool

    def holds(self, names: frozenset[str]) -> bool:
        """Whether it holds the thing that goes by these names."""
        return (not self.included.isdisjoint(names) and self.excluded.isdisjoint(names)) != (
            self.inverted
        )


@dataclass(frozen=True)
class Rule:
    """An allow, whose `outcome` is permissions, or a type_transition, whose `outcome` is a type."""

    source: NameSet
    target: NameSet
    classes: NameSet
    outcome: NameSet
    name: str | None
    conditional: bool


class BasePolicy:
    def __init__(self, text: str) -> None:
        self.text = text
        # The same offsets as the text, with nothing in comments or quotes to mistake for policy.
        self.code = _COMMENT_OR_STRING.sub(_blank, text)
        self.statements = list(_STATEMENT.finditer(self.code))
        self.attributes: dict[str, set[str]] = {}  # of each type
        self.aliases: dict[str, str] = {}
        self._attribute_names: set[str] = set()
        self._role_types: list[tuple[str, NameSet]] = []
        for statement in self.statements:
            self._declare(statement[1], statement[2])
        self.classes: dict[str, frozenset[str]] = {}
        head = self.code[: self.statements[0].start()] if self.statements else self.code
        for name, common, own in _CLASS.findall(head):
            self.classes[name] = self.classes.get(common, frozenset()).union(own.split())
        self.sids = dict(_SID.findall(self.code))
        self.fs_use = {name: (how, context) for how, name, context in _FS_USE.findall(self.code)}
        self.ports: list[tuple[str, range, str]] = []
        self.genfs: dict[str, dict[str, str]] = {}  # file system -> prefix -> context
        self.labellings: list[tuple[tuple[str, str, str], tuple[int, int]]] = []
        self._read_labellings()
        self._names: dict[str, frozenset[str]] = {}
        self._granted: dict[tuple[str, str, str], frozenset[str]] = {}

    def _read_labellings(self) -> None:
        for found in _PORTCON.finditer(self.code):
            ports = range(int(found[2]), int(found[3] or found[2]) + 1)
            self.ports.append((found[1], ports, found[4]))
            self.labellings.append((("portcon", found[1], port_span(ports)), found.span()))
        for found in _GENFSCON.finditer(self.code):
            prefix = self.text[slice(*found.span(2))].strip('"')
            if not found[3]:
                self.genfs.setdefault(found[1], {})[prefix] = found[4]
                self.labellings.append((("genfscon", found[1], prefix), found.span()))

    def _declare(self, keyword: str, body: str) -> None:
        if keyword == "attribute":
            self._attribute_names.add(body.strip())
        elif keyword == "role" and (role := re.fullmatch(r"\s*(\w+)\s+types\b(.*)", body, re.S)):
            self._role_types += [(role[1], types) for types in operands(role[2])]
        elif keyword.startswith("type") and "_" not in keyword and (names := NAME.findall(body)):
            name = self.primary(names[0])
            if keyword == "typeattribute":
                self.attributes.get(name, set()).update(names[1:])
                return
            first, _, attributes = body.partition(",")
            self.aliases.update(dict.fromkeys(NAME.findall(first)[2:], name))
            if keyword == "type":
                self.attributes[name] = set(NAME.findall(attributes))

    def primary(self, name: str) -> str:
        return self.aliases.get(name, name)

    def declares(self, name: str) -> bool:
        return name in self.attributes or name in self.aliases or name in self._attribute_names

    def names_of(self, name: str) -> frozenset[str]:
        """All by which a rule can mean this type."""
        if name not in self._names:
            aliases = (alias for alias, primary in self.aliases.items() if primary == name)
            self._names[name] = frozenset([name, *aliases, *self.attributes.get(name, ())])
        return self._names[name]

    @functools.cached_property
    def domains(self) -> list[str]:
        return sorted(name for name, own in self.attributes.items() if "domain" in own)

    def roles_of(self, domain: str) -> set[str]:
        return {role for role, types in self._role_types if types.holds(self.names_of(domain))}

    def granted(self, source: str, target: str, cls: str) -> frozenset[str]:
        """The permissions that hold whatever the booleans are."""
        key = (source, target, cls)
        if key not in self._granted:
            rules = self._matching("allow", source, target, cls)
            self._granted[key] = self._permissions([r for r in rules if not r.conditional], cls)
        return self._granted[key]

    def may(self, source: str, target: str, cls: str, permissions: str) -> bool:
        """Whether any of the permissions holds under some setting of the booleans."""
        rules = list(self._matching("allow", source, target, cls))
        return not self._permissions(rules, cls).isdisjoint(permissions.split())

    def holders(self, target: str, cls: str, permission: str) -> list[str]:
        """The domains that have a permission under some setting of the booleans."""
        rules = [
            rule
            for rule in self._by_target("allow", target)
            if cls in rule.classes.included and rule.outcome.holds(frozenset([permission]))
        ]
        return [d for d in self.domains if any(r.source.holds(self.names_of(d)) for r in rules)]

    def transition(self, source: str, target: str, cls: str, name: str | None = None) -> str | None:
        """The result of the type_transition with just this file name, or with none."""
        for rule in self._matching("type_transition", source, target, cls):
            if rule.name == name:
                return self.primary(min(rule.outcome.included, default=""))
        return None

    @functools.cached_property
    def assigned_types(self) -> frozenset[str]:
        """Types that objects get from the policy itself, whatever their path."""
        contexts = [*self.sids.values(), *(context for _, context in self.fs_use.values())]
        contexts += [context for rules in self.genfs.values() for context in rules.values()]
        rules = (rule for group in self._rules["type_transition"].values() for rule in group)
        results = (name for rule in rules if not rule.name for name in rule.outcome.included)
        return frozenset(map(self.primary, [*map(type_of, contexts), *results]))

    def _permissions(self, rules: list[Rule], cls: str) -> frozenset[str]:
        found: set[str] = set()
        for rule in rules:
            listed = rule.outcome.included
            found |= (
                self.classes.get(cls, frozenset()) - listed if rule.outcome.inverted else listed
            )
        return frozenset(found)

    def _matching(self, keyword: str, source: str, target: str, cls: str) -> Iterator[Rule]:
        names = self.names_of(source)
        for rule in self._by_target(keyword, target):
            if cls in rule.classes.included and rule.source.holds(names):
                yield rule

    def _by_target(self, keyword: str, target: str) -> Iterator[Rule]:
        names, index = self.names_of(target), self._rules[keyword]
        for name in ("*", *sorted(names)):
            yield from (rule for rule in index.get(name, ()) if rule.target.holds(names))

    @functools.cached_property
    def _rules(self) -> dict[str, dict[str, list[Rule]]]:
        """By keyword and by each name in the target."""
        index: dict[str, dict[str, list[Rule]]] = {"allow": {}, "type_transition": {}}
        blocks = list(self._conditional_blocks())
        for statement in self.statements:
            if statement[1] in index and len(sets := operands(statement[2])) == 4:
                quoted = re.search(r'"\s*"', statement[2])
                name = quoted and self.text[slice(*statement.span(2))][slice(*quoted.span())][1:-1]
                conditional = any(statement.start() in block for block in blocks)
                rule = Rule(sets[0], sets[1], sets[2], sets[3], name, conditional)
                for key in ["*"] if rule.target.inverted else rule.target.included:
                    index[statement[1]].setdefault(key, []).append(rule)
        return index

    def _conditional_blocks(self) -> Iterator[range]:
        for opening in _CONDITIONAL.finditer(self.code):
            depth = 1
            for brace in re.compile("[{}]").finditer(self.code, opening.end()):
                depth += 1 if brace[0] == "{" else -1
                if depth == 0:
                    yield range(opening.end(), brace.start())
                    break


def _blank(found: re.Match[str]) -> str:
    size = len(found[0])
    return " " * size if found[0][0] == "#" else f'"{" " * (size - 2)}"'


def operands(text: str) -> list[NameSet]:
    """The operands of a statement, in order."""
    sets: list[NameSet] = []
    included: list[str] = []
    excluded: list[str] = []
    depth, inverted, minus = 0, False, False
    for token in _TOKEN.findall(text):
        if token in ("~", "-", ":"):
            inverted, minus = inverted or token == "~", token == "-"
            continue
        if token in ("{", "}"):
            depth += 1 if token == "{" else -1
        elif token == "*":
            inverted = True
        elif minus and depth == 0 and sets:  # `a - b`, without braces
            last = sets.pop()
            included, excluded = [*last.included], [token]
        else:
            (excluded if minus else included).append(token)
        minus = False
        if depth == 0:
            sets.append(NameSet(frozenset(included), frozenset(excluded), inverted))
            included, excluded, inverted = [], [], False
    return sets
