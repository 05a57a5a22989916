"""The guest's grep, sed and expr against GNU's on the host."""

import random
import shlex
import subprocess

import pytest

LINES = "avc: denied\ndenied\na|b\na+\naab\nab\nb\nAB\na{2}\na?\na.b\n(a)\na$\na\n\nxaby ab\n"
BASIC = [
    *(r"avc\|denied", r"^avc\|^b", r"d$\|y$", r"x\|y\|B", r"\(a\|x\)ab", r"a\+b", r"^a\?b"),
    *(r"a\{2\}", r"a\{1,\}b", r"\<ab\>", r"\bab\b", r"\w\+:\s", "a|b", "a+", "a?", "a{2}", "(a)"),
    *("^.b", "^..b$", r"a\.b", r"a\$", "a$", "^$", r"\(a\)\1"),
]
EXTENDED = ["avc|denied", r"a\|b", r"a\+", r"a\?", r"\(a\)", r"a\{2}", "a{2}", "^.b", "(a|x)ab"]


def random_basic(count):
    chance = random.Random(12)
    atoms = ["a", "b", "d", ".", r"\.", "|", "+", "[ab]", r"\(a\|b\)"]
    repeats = ["", "", "", "*", r"\+", r"\?", r"\{2\}"]

    def branch():
        pieces = (
            chance.choice(atoms) + chance.choice(repeats) for _ in range(chance.randint(1, 3))
        )
        return chance.choice(["", "", "^"]) + "".join(pieces) + chance.choice(["", "", "$"])

    return [r"\|".join(branch() for _ in range(chance.randint(1, 2))) for _ in range(count)]


COMMANDS = {
    "grep": [["grep", pattern] for pattern in BASIC + random_basic(150)],
    "grep with options": [
        ["grep", option, pattern] for option in ("-i", "-v", "-c", "-x") for pattern in BASIC[:8]
    ]
    + [["grep", "-o", r"avc\|ab"], ["grep", "-w", r"avc\|ab"], ["grep", "-e", "B", "-e", r"x\|v"]],
    "grep -E": [["grep", "-E", pattern] for pattern in EXTENDED],
    "grep -F": [["grep", "-F", text] for text in ("a$", "a|b", r"a\|b", "a.b", "^a")],
    "sed": [["sed", f"s/{pattern}/<&>/"] for pattern in BASIC + random_basic(40)],
    "sed -E": [["sed", "-E", "-n", f"/{pattern}/p"] for pattern in EXTENDED],
    "expr": [["expr", "aab", ":", pattern] for pattern in (r"x\|a\+", r"a\?\(a\+b\)")],
}


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_pattern_means_what_it_means_to_gnu(handset, kind):
    lines = [f"{shlex.join(words)} <lines; echo status $?; echo ==" for words in COMMANDS[kind]]
    script = f"cd $(mktemp -d); printf %s {shlex.quote(LINES)} >lines\n" + "\n".join(lines)
    script += '\nrm -r "$PWD"\n'
    gnu = subprocess.run(["sh"], input=script, capture_output=True, text=True, check=True).stdout
    ours = handset.sh("sh", stdin=script.encode()).text
    answers = zip(COMMANDS[kind], ours.split("==\n"), gnu.split("==\n"), strict=False)
    assert [answer for answer in answers if answer[1] != answer[2]] == []
    assert ours.count("==\n") == len(lines)
