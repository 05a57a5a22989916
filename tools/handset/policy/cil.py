"""A compiled policy as data, by way of checkpolicy's flat CIL listing of it."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from handset.build import host

# A keyword, then names and nested lists, whose shape depends on the keyword.
Statement = list[Any]

_TOKEN = re.compile(r'[()]|"[^"]*"|[^\s()]+')
# checkpolicy 3.4 leaves the file name of a named transition unquoted.
_BARE_FILE_NAME = re.compile(r'^(\(typetransition \S+ \S+ \S+) ([^"\n]+) (\S+\))$', re.MULTILINE)
_OPERATORS = {"and": "&&", "or": "||", "xor": "^", "eq": "==", "neq": "!="}


@dataclass(frozen=True)
class Allow:
    source: str
    target: str
    tclass: str
    permissions: frozenset[str]
    condition: str  # in checkpolicy's language; empty if there is none


@dataclass(frozen=True, order=True)
class Transition:
    source: str
    target: str
    tclass: str
    result: str


class Listing:
    """The statements of a binary policy. Its sets, wildcards and exclusions are resolved."""

    def __init__(self, binary: Path) -> None:
        with tempfile.NamedTemporaryFile("r", encoding="utf-8") as text:
            host.run(["checkpolicy", "-b", "-C", "-o", text.name, binary])
            self.statements = _parse(_BARE_FILE_NAME.sub(r'\1 "\2" \3', text.read()))
        self.types = {name for _, name in self.all("type")}
        self.attributes = {name for _, name in self.all("typeattribute")}
        self.aliases: dict[str, str] = dict(s[1:] for s in self.all("typealiasactual"))
        self.members = {name: set(types) for _, name, types in self.all("typeattributeset")}

    def all(self, keyword: str) -> Iterator[Statement]:
        return (statement for statement in self.statements if statement[0] == keyword)

    def actual(self, name: str) -> str:
        return self.aliases.get(name, name)

    def names_of(self, type_name: str) -> set[str]:
        """The type and its attributes: all that a rule may call it."""
        return {type_name} | {name for name, types in self.members.items() if type_name in types}

    def allows(self) -> Iterator[Allow]:
        for (_, source, target, (tclass, permissions)), condition in self._rules("allow"):
            yield Allow(source, target, tclass, frozenset(permissions), condition)

    def transitions(self) -> Iterator[tuple[Transition, str]]:
        """Each type transition, with its condition."""
        for rule, condition in self._rules("typetransition"):
            yield transition_of(rule), condition

    def _rules(self, keyword: str) -> Iterator[tuple[Statement, str]]:
        for statement in self.all(keyword):
            yield statement, ""
        for _, expression, *branches in self.all("booleanif"):
            for value, *rules in branches:
                condition = _infix(expression if value == "true" else ["not", expression])
                yield from ((rule, condition) for rule in rules if rule[0] == keyword)


def transition_of(rule: Statement) -> Transition:
    return Transition(rule[1], rule[2], rule[3], rule[-1])


def words(statement: Statement) -> Iterator[str]:
    for item in statement:
        if isinstance(item, list):
            yield from words(item)
        else:
            yield item


def render(statements: Iterable[Statement]) -> str:
    def one(item: Statement | str) -> str:
        return item if isinstance(item, str) else f"({' '.join(map(one, item))})"

    return "".join(f"{one(statement)}\n" for statement in statements)


def _parse(text: str) -> list[Statement]:
    open_lists: list[Statement] = [[]]
    for token in _TOKEN.findall(text):
        if token == "(":
            open_lists.append([])
        elif token == ")":
            closed = open_lists.pop()
            open_lists[-1].append(closed)
        else:
            open_lists[-1].append(token)
    return open_lists[0]


def _infix(expression: Statement | str) -> str:
    if isinstance(expression, str):
        return expression
    operator, *operands = expression
    if not operands:
        return _infix(operator)
    if operator == "not":
        return f"(!{_infix(operands[0])})"
    return f"({_infix(operands[0])} {_OPERATORS[operator]} {_infix(operands[1])})"
