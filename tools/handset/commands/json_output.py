"""`--json`: one document on standard output. docs/guide/ci.md has the shapes."""

import argparse
import json

from handset.host.errors import Diagnostic, HandsetError, SourceErrors

FORMAT = 1


def add_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document instead")


def emit(command: str, ok: bool, **fields: object) -> None:
    """`ok` is whether the exit code will be 0."""
    print(json.dumps({"format": FORMAT, "command": command, "ok": ok, **fields}, indent=2))


def emit_failure(command: str, error: HandsetError) -> None:
    if isinstance(error, SourceErrors):
        errors = [diagnostic(one) for one in error.diagnostics]
    else:
        nowhere = {"file": None, "line": None, "severity": "error"}
        errors = [{**nowhere, "message": error.message, "hint": error.hint or None}]
    emit(command, False, errors=errors)


def diagnostic(found: Diagnostic) -> dict[str, object]:
    return {
        "file": found.location.file,
        "line": found.location.line or None,
        "severity": found.severity,
        "message": found.message,
        "hint": found.hint or None,
    }
