"""Reads file_contexts, in the patterns that we support."""

import posixpath
import re
from pathlib import Path

from handset.host.errors import Diagnostic, Location, SourceErrors
from handset.model.labels import KIND_FLAGS, NO_LABEL, Rule, Scope, escape, path_problem

_KINDS = {flag: kind for kind, flag in KIND_FLAGS.items()}
_CONTEXT = re.compile(r"[\w.-]+:[\w.-]+:[\w.-]+", re.ASCII)
_PLAIN = r"\\x[0-9a-fA-F]{2}|\\[^0-9A-Za-z]|[^\\^$*+?()\[\]{}|]"
_LITERAL = re.compile(rf"(?:(?:{_PLAIN})(?![*+?{{]))*")
_RANGE = r"(?:\w-\w|\w)"
_SUFFIX = re.compile(rf"(?:(?:\[\^/\]|\[{_RANGE}+\]|[\w-]|\\\.)[*+?]?)*(?:\.\*)?", re.ASCII)


class _BadLine(Exception):
    """Its arguments are a message and a hint."""


def parse(text: str, path: Path) -> list[Rule]:
    """The rules of one file. Raises SourceErrors with every bad line."""
    rules: dict[tuple[str, str | None], Rule] = {}
    errors = []
    for number, line in enumerate(text.split("\n"), 1):
        words = re.findall(r"[^ \t\r]+", re.sub(r"(^|[ \t])#.*", "", line))
        if not words:
            continue
        location = Location(path, number)
        try:
            rule = _parse_rule(words, location)
            first = rules.setdefault((rule.pattern, rule.kind), rule)
            if first.context != rule.context:
                raise _BadLine(
                    f"{words[0]} has another label on line {first.location.line}",
                    "keep one of the two lines",
                )
        except _BadLine as bad:
            errors.append(Diagnostic(location, "error", *bad.args))
    if errors:
        raise SourceErrors(errors)
    return list(rules.values())


def _parse_rule(words: list[str], location: Location) -> Rule:
    if len(words) not in (2, 3):
        raise _BadLine(
            "expected PATTERN [KIND] CONTEXT",
            r"for example: /data/foo(/.*)? system_u:object_r:foo_data_t; write a blank as \x20",
        )
    pattern, *flag, context = words
    if flag and flag[0] not in _KINDS:
        raise _BadLine(f"unknown file kind '{flag[0]}'", f"the kinds are {' '.join(_KINDS)}")
    if context != NO_LABEL and not _CONTEXT.fullmatch(context):
        named = re.search(r"\w+_t\b", context)
        raise _BadLine(
            f"'{context}' is not a context",
            f"write three fields, system_u:object_r:{named[0] if named else 'TYPE'}, or {NO_LABEL}",
        )
    path, scope, suffix = _parse_pattern(pattern)
    kind = _KINDS[flag[0]] if flag else None
    return Rule(path, scope, kind, None if context == NO_LABEL else context, location, suffix)


def _parse_pattern(pattern: str) -> tuple[str, Scope, str]:
    if pattern in ("/.*", Scope.TREE.value):
        return "/", Scope.TREE, ""
    if pattern == Scope.CHILDREN.value:
        return "/", Scope.CHILDREN, ""
    literal = _LITERAL.match(pattern)
    assert literal is not None
    path, rest = _unescape(literal[0]), pattern[literal.end() :]
    if rest == "[^/]*" and path.endswith("/"):
        path, rest = path[:-1], Scope.CHILDREN.value

    if rest in (Scope.EXACT.value, Scope.CHILDREN.value, Scope.TREE.value):
        problem = "has an empty component" if rest and path == "/" else path_problem(path)
        if problem:
            tidy = posixpath.normpath("/" + path.lstrip("/"))
            example = "/data/foo" if path_problem(tidy) else escape(tidy).rstrip("/")
            raise _BadLine(f"'{pattern}' {problem}", _forms(example))
        return path, Scope(rest), ""
    if path.startswith("/dev/") and not path_problem(path + "x") and _is_suffix(rest):
        return path, Scope.SUFFIX, rest
    raise _BadLine(f"unsupported pattern '{pattern}'", _nearest_forms(path, rest))


def _is_suffix(text: str) -> bool:
    ranges = re.findall(r"(\w)-(\w)", "".join(re.findall(r"\[.*?\]", text)))
    return bool(_SUFFIX.fullmatch(text)) and all(low <= high for low, high in ranges)


def _unescape(literal: str) -> str:
    def one(match: re.Match[bytes]) -> bytes:
        return bytes.fromhex(match[1].decode()) if match[1] else match[2]

    raw = re.sub(rb"\\x(..)|\\(.)", one, literal.encode(errors="surrogateescape"))
    return raw.decode(errors="surrogateescape")


def _forms(path: str) -> str:
    return (
        f"write {path or '/'} for that path alone, {path}/[^/]* for what is directly in it, "
        f"or {path + '(/.*)?' if path else '/.*'} for it and all below"
    )


def _nearest_forms(literal_start: str, rest: str) -> str:
    is_whole_name = rest.startswith(("/", "(/"))
    directory = literal_start if is_whole_name else posixpath.dirname(literal_start)
    hint = _forms("/data/foo" if path_problem(directory) else escape(directory).rstrip("/"))
    if literal_start.startswith("/dev/"):
        return f"{hint}; device names may also end like /dev/tty[0-9]* or /dev/tty.*"
    return f"{hint}; use one line for each alternative"
