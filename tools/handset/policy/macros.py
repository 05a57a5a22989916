"""Runs policy text through m4, and remembers where each line of the result was written.

m4 never sees comments or double-quoted names, so nothing in them can open a quote or call a macro.
Its own line marks blame a whole multi-line argument on the first line, so we plant ours.
"""

import re
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from handset.host import processes
from handset.host.errors import Diagnostic, HandsetError, Location, SourceErrors, source_error
from handset.host.text import read_text

# These reach outside the sources, which the cache could not see, or are words that m4 would
# swallow even without parentheses.
_REMOVED_BUILTINS = (
    "builtin changecom changequote debugfile debugmode divert divnum dumpdef esyscmd include "
    "m4exit m4wrap maketemp mkstemp sinclude syscmd sysval traceoff traceon undivert"
)
_SECONDS = 20
_HIDDEN = re.compile(r'(?P<name>"[^"$]*")|"[^"]*"|(?<!\$)#.*|(?P<dnl>\bdnl\b).*')
_LINE_MARK = re.compile("\x01([0-9]+)\x01")
_NAME_MARK = re.compile("\x02([0-9]+)\x02")
_COMPLAINT = re.compile(r"^m4:stdin:(\d+): (?:ERROR: |Warning: )?(.*)", re.MULTILINE)
_EXPLANATIONS = {
    "end of file in string": ("this ` is never closed", "an m4 quote opens with ` and ends with '"),
    "end of file in argument list": ("this macro call lacks its ')'", ""),
    "recursion limit": ("a macro calls itself without end", "quote its name: define(`name', ...)"),
}


class Line(NamedTuple):
    location: Location
    text: str


def read_lines(paths: Iterable[Path]) -> list[Line]:
    return [
        Line(Location(path, number), text.strip())
        for path in paths
        for number, text in enumerate(read_text(path).split("\n"), 1)
        if text.strip()
    ]


def expand(lines: Iterable[Line], defines: Mapping[str, str]) -> list[Line]:
    """The lines without macros and comments. What a macro makes has the location of its call."""
    names: list[str] = []
    code = [Line(line.location, text) for line in lines if (text := _hide(line, names))]
    output = _run_m4(code, defines)

    expanded, location = [], code[0].location
    for marked in output.split("\n"):
        text, *rest = _LINE_MARK.split(marked)
        pieces = [Line(location, text)]
        for number, text in zip(rest[::2], rest[1::2], strict=True):
            location = code[int(number)].location
            pieces.append(Line(location, text))
        expanded += [
            Line(piece.location, _NAME_MARK.sub(lambda mark: names[int(mark[1])], text))
            for piece in pieces
            if (text := piece.text.strip())
        ]
    return expanded


def _hide(line: Line, names: list[str]) -> str:
    def replace(match: re.Match[str]) -> str:
        if match["name"]:
            names.append(match["name"])
            return f"\x02{len(names) - 1}\x02"
        return match["dnl"] or ("" if match[0].startswith("#") else match[0])

    code = _HIDDEN.sub(replace, line.text).strip()
    if odd := re.search(r"[^\t -~]", _HIDDEN.sub("", line.text)):
        message = f"the character {odd[0]!r} (U+{ord(odd[0]):04X}) is only allowed in a comment"
        raise source_error(line.location, message)
    return code


def _mark(code: list[Line]) -> str:
    marked, previous = [], ""
    for number, (location, text) in enumerate(code):
        # No mark at the start of an argument, which a macro may paste into a name or compare.
        starts_statement = re.match(r"[\w{}]", text) and not previous.endswith(("(", ","))
        if location.path.suffix != ".m4" and starts_statement:
            marked.append(f"\x01{number}\x01")
        marked.append(f"{text}\n")
        previous = text
    return "".join(marked)


def _run_m4(code: list[Line], defines: Mapping[str, str]) -> str:
    command = ["m4", "--fatal-warnings", "--nesting-limit=256"]
    command += [f"--undefine={name}" for name in _REMOVED_BUILTINS.split()]
    command += [f"--define={name}={value}" for name, value in defines.items()]
    # A macro that expands to itself runs for ever: bound its time and its output.
    limited = ["prlimit", "--as=268435456", "--fsize=67108864", "--core=0", *command]
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        try:
            result = subprocess.run(
                limited,
                input=_mark(code),
                stdout=output,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                env=processes.environment(),
                timeout=_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise _endless() from None
        output.seek(0)
        if result.returncode == 0:
            return output.read()
    complaints = _COMPLAINT.findall(result.stderr)
    if not complaints:
        raise _endless()
    raise SourceErrors([_explain(code[int(n) - 1].location, text) for n, text in complaints])


def _endless() -> HandsetError:
    return HandsetError(
        "m4 did not finish with the policy's macros",
        hint="look for a macro of yours whose text holds its own name",
    )


def _explain(location: Location, complaint: str) -> Diagnostic:
    for start, (message, hint) in _EXPLANATIONS.items():
        if complaint.startswith(start):
            return Diagnostic(location, "error", message, hint)
    return Diagnostic(location, "error", f"m4: {complaint}")
