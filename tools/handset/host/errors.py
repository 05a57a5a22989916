"""Expected failures. They reach the user as a message, never as a traceback."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Severity = Literal["error", "warning"]


class HandsetError(Exception):
    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return _with_hint(f"handset: error: {self.message}", self.hint)


class UsageError(HandsetError):
    """The command line itself is wrong."""


@dataclass(frozen=True, order=True)
class Location:
    """A line of a file on the host. Line 0 is the file as a whole."""

    path: Path
    line: int = 0

    @property
    def file(self) -> str:
        """Relative, if it is below the current folder."""
        here = Path.cwd()
        return str(self.path.relative_to(here) if self.path.is_relative_to(here) else self.path)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True)
class Diagnostic:
    location: Location
    severity: Severity
    message: str
    hint: str = ""

    def __str__(self) -> str:
        return _with_hint(f"{self.location}: {self.severity}: {self.message}", self.hint)


class SourceErrors(HandsetError):
    """Faults in files that users edit."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = list(diagnostics)
        super().__init__("\n".join(map(str, self.diagnostics)))

    def __str__(self) -> str:
        return self.message


def source_error(location: Location, message: str, hint: str = "") -> SourceErrors:
    return SourceErrors([Diagnostic(location, "error", message, hint)])


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A hint that names the closest known word, or nothing."""
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"did you mean {close[0]}?" if close else ""


def _with_hint(line: str, hint: str) -> str:
    return f"{line}\n  hint: {hint}" if hint else line
