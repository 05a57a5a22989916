"""The parsers in init/rc: words, sections, imports, limits, ueventd.rc and fstab."""

import random
from textwrap import dedent

import pytest

from support.init_builds import inspect, rcparse


@pytest.fixture
def parse(tmp_path):
    def run(script, files=(), *flags):
        for name, text in {"init.rc": script, **dict(files)}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return rcparse("--json", "--root", tmp_path, *flags, "/init.rc")

    return run


def complaints(parsed):
    return [
        f"{d['file']}:{d['line']}: {d['severity']}: {d['message']}; {d['hint']}"
        for d in parsed["diagnostics"]
    ]


def events(parsed):
    return [action["event"] for action in parsed["actions"]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a#b #c", ["a#b"]),
        ('a"b c"d ""', ["ab cd", ""]),
        ('"a\\n#" b\\ c', ["a\\n#", "b c"]),
        ("a\\tb\\\\ \\q", ["a\tb\\", "q"]),
        ("a\\\n   b c", ["ab", "c"]),
        ("a \\\n\tb\rc", ["a", "b", "c"]),
    ],
)
def test_words(parse, text, words):
    (action,) = parse(f"on boot\n exec {text}\n")["actions"]
    assert action["commands"][0]["words"] == ["exec", *words]


CLEAN = dedent("""\
    import /other.rc
    on boot && property:a=1
        write /x "one\\
    two"
        exec -- /bin/a \\
            b
    # a comment
    service a /bin/a
        user nobody
""")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace("\n", " \t\n").replace("one\\ \t", "one\\"),
        lambda text: text.rstrip("\n"),
        lambda text: text.replace("a comment", "déjà vu ☃"),
    ],
    ids=["crlf", "bom", "tabs", "trailing blanks", "no final newline", "utf-8"],
)
def test_files_as_people_save_them(parse, save):
    clean = parse(CLEAN, {"other.rc": "on init\n"})
    assert not clean["diagnostics"] and len(clean["actions"]) == 2
    assert parse(save(CLEAN), {"other.rc": save("on init\n")}) == clean


BAD_COMMANDS = {
    "mkdri /x": "unknown command 'mkdri'; did you mean 'mkdir'?",
    "user root": "it belongs below 'service'",
    "start": "'start' takes 1 argument, not 0; usage: start SERVICE",
    "chown a b c d": "takes at most 3 arguments",
    "chmod 0689 /x": "not an octal mode",
    "chmod /x 0644": "not an octal mode",
    "mkdir /x 0755 a b c": "unknown option 'c'",
    "mount vfat /a /b context=u:r:t nosuid": "'context=u:r:t' is no mount flag",
    "chcon u:r:t /x": "the path comes first",
    "chcon /x foo_t": "not a context",
    "exec u:r:t root --": "no program follows",
    "exec foo_t -- /x": "not a context",
    "write /x ${a": "never closed",
    'write /x "$1 each"': "write $$ for a dollar sign",
    'write /x "open': "a quote is never closed",
    "setprop a..b 1": "not a property name",
    "setrlimit nofile 9 8": "above the hard limit",
    "setenforce maybe": "none of 0, 1",
    "wait /x soon": "not a number of seconds",
    "restart --now a": "not --only-if-running",
    "powerctl halt": "not shutdown[,REASON]",
    "export A=B c": "not a variable's name",
    "loglevel 99999999999999999999": "not a number from 0 to 8",
    "write /x a\0b": "NUL byte",
    "write /x " + "y" * 8192: "longer than the limit of 8192 bytes",
    "exec" + " y" * 256: "more than the limit of 256 words",
}


def test_a_bad_command_is_named_and_left_out(parse):
    bad = [line for line in BAD_COMMANDS if line != 'write /x "open'] + ['write /x "open']
    parsed = parse("on boot\n" + "".join(f"{line}\nstart a\n" for line in bad))
    for number, (line, complaint) in enumerate(zip(bad, complaints(parsed), strict=True)):
        assert complaint.startswith(f"/init.rc:{2 + 2 * number}: error: ")
        assert BAD_COMMANDS[line] in complaint
    assert [c["words"] for c in parsed["actions"][0]["commands"]] == [["start", "a"]] * len(bad)


BAD_OPTIONS = {
    "usre nobody": "did you mean 'user'?",
    "seclable u:r:t": "did you mean 'seclabel'?",
    "context foo_t": "not a context",
    "user": "takes 1 argument",
    "capabilities CAP_KILL": "without CAP_",
    "socket s stream 0999": "not an octal mode",
    "socket s dgram+listen 0660": "not stream, seqpacket or dgram",
    "socket ../s stream 0660": "below /dev/socket",
    "socket property_service stream 0660": "init's own",
    "socket s stream 660\nsocket s dgram 660": "already on line",
    "file /x a": "none of r, w and rw",
    "file x r": "not an absolute path",
    "console\nstdio_to_kmsg": "exclude each other",
    "critical soon": "neither window=",
    "ioprio fast 1": "none of rt, be and idle",
    "namespace net": "neither pid nor mnt",
    "enter_namespace pid /x": "only a net namespace",
    "priority 20": "from -20 to 19",
    "oom_score_adjust -1001": "from -1000 to 1000",
    "timeout_period 0": "from 1 to",
    "rlimit files 1 1": "unknown resource",
    "onrestart chmod x /y": "not an octal mode",
    "shutdown late": "not 'critical'",
    "group" + " g" * 34: "at most 33 arguments",
}


def test_any_bad_option_spoils_its_service_and_no_other(parse):
    script = "".join(f"service s{n} /s\n{option}\n" for n, option in enumerate(BAD_OPTIONS))
    parsed = parse(script + "service good /s\n user nobody\n task_profiles x\n")
    *errors, warning = complaints(parsed)
    for expected, error in zip(BAD_OPTIONS.values(), errors, strict=True):
        assert ": error: " in error and expected in error
    assert "warning: 'task_profiles' is not supported here" in warning
    assert [s["name"] for s in parsed["services"] if s["valid"]] == ["good"]


@pytest.mark.parametrize(
    "header",
    [
        *("on", "on a b", "on a &&", "on a && b", "on property:a", "on propery:a=1"),
        *("on property:a=1 && property:a=2", "service a", "service a/b /x", "import a b"),
    ],
)
def test_a_bad_section_is_one_error_and_its_lines_join_no_other(parse, header):
    parsed = parse(f"service s /s\n{header}\n user root\n start s\non boot\n")
    assert [(d["line"], d["severity"]) for d in parsed["diagnostics"]] == [(2, "error")]
    assert events(parsed) == ["boot"] and parsed["services"][0]["options"] == []


@pytest.mark.parametrize(
    ("interruption", "valid"),
    [("on restart restart b", False), ("import /empty.rc", False), ("service b", True)],
)
def test_a_service_that_is_cut_off_from_its_options_does_not_start(parse, interruption, valid):
    parsed = parse(f"service a /a\n {interruption}\n user nobody\n", {"empty.rc": ""})
    assert len(parsed["diagnostics"]) == 1 and parsed["services"][0]["valid"] == valid


def test_the_first_service_of_a_name_stands_unless_a_later_overrides(parse):
    parsed = parse("service a /1\nservice b /1\nservice a /2\nservice b /2\n override\n")
    assert [(s["name"], s["args"]) for s in parsed["services"]] == [("a", ["/1"]), ("b", ["/2"])]
    assert "/init.rc:3: error: service a is already defined at /init.rc:1" in complaints(parsed)[0]


def test_imports_follow_their_file_depth_first_and_directories_are_sorted(parse):
    files = {
        "x.rc": "import /y.rc\non x",
        "y.rc": "on y",
        "d/b.rc": "on b",
        "d/a.rc": "on a",
        "d/deeper/c.rc": "on never",
    }
    script = "import ${name}.rc\nimport /d/\nimport /absent\nimport /${unset}\non top"
    parsed = parse(script, files, "-D", "name=x")
    assert events(parsed) == ["top", "x", "y", "a", "b"]
    assert [(d["line"], d["severity"]) for d in parsed["diagnostics"]] == [
        (3, "warning"),
        (4, "warning"),
    ]


def test_an_import_cycle_is_an_error(parse):
    parsed = parse("import /d\non top", {"d/a.rc": "on a\nimport //d/.././init.rc"})
    assert complaints(parsed) == ["/d/a.rc:2: error: import cycle: /init.rc leads back to itself; "]
    assert events(parsed) == ["top", "a"]


def test_limits_on_depth_files_and_size(parse):
    chain = {f"{n}.rc": f"import /{n + 1}.rc\non e{n}" for n in range(1, 20)}
    deep = parse("import /1.rc", chain)
    assert len(deep["actions"]) == 16 and "limit of 16" in complaints(deep)[0]

    doubling = {f"{n}.rc": f"import /{n + 1}.rc\n" * 2 for n in range(1, 15)} | {"15.rc": ""}
    (complaint,) = complaints(parse("import /1.rc", doubling))
    assert "limit of 4096 files" in complaint

    assert not complaints(parse("#" * 2**20))
    assert "larger than the limit of 1048576 bytes" in complaints(parse("#" * (2**20 + 1)))[0]


def test_json_survives_bytes_that_are_not_utf8(parse):
    parsed = parse(b'on boot\n write /x \xff\\"\xc3\xa9\\n')
    assert parsed["actions"][0]["commands"][0]["words"][2] == '\ufffd"é\n'


def test_wildcards_agree_with_fnmatch():
    chance = random.Random(1)
    pieces = ["a", "b", "/", "*", "*", "?", "[ab]", "[!a]", "[a-c]", "[]a]"]
    cases = [
        "".join(chance.choices(pieces, k=chance.randint(1, 5)))
        + " "
        + "".join(chance.choices("aabc/]", k=chance.randint(0, 6)))
        for _ in range(20000)
    ]
    verdicts = [line.split() for line in inspect("wildcard", *cases)]
    assert [case for case, (a, b) in zip(cases, verdicts, strict=True) if a != b] == []
    assert {ours for ours, _ in verdicts} == {"00", "10", "11"}


def test_the_last_matching_device_rule_wins():
    rules = "/dev/tty* 0660 root tty\n/dev/ttyS1 0600 a b\n/dev/*/x 0640 c d\n/dev/bus/* 0666 e f"
    nodes = ["/dev/ttyS0", "/dev/ttyS1", "/dev/a/x", "/dev/a/b/x", "/dev/bus/usb/1"]
    found = inspect("ueventd", *(f"{node}\n{rules}" for node in nodes))
    assert found == ["660 root tty", "600 a b", "640 c d", "", "666 e f"]


def test_bad_device_rules_are_named():
    rules = (
        "/dev/a 0999 a b\n/dev/a 0600 a\ndirname /dev/x\nmodalias_handling enabled\n/etc/a 0 a b"
    )
    (report,) = inspect("ueventd", f"/dev/a\n{rules}")
    heads = [line.split(": ")[:2] for line in report.split(";")[:-1]]
    assert heads == [[str(n), "warning" if n == 4 else "error"] for n in range(1, 6)]


def test_fstab_lines():
    lines = {
        "/dev/a /a ext4 ro,nosuid,x=1,noatime,y wait,check": "/dev/a /a ext4 0x403 x=1,y wait",
        'a /a vfat context="u:r:t:c1,ro",nofail 0 2': 'a /a vfat 0 context="u:r:t:c1,ro" nofail',
        "a /a auto defaults voldmanaged=sd:auto": "a /a auto 0 - manual",
        "a /a f2fs rw latemount,fileencryption=aes": "a /a f2fs 0 - late !fileencryption",
        "a /a ext4": "expected: SOURCE PATH TYPE OPTIONS [FLAGS]",
    }
    assert inspect("fstab", *lines) == list(lines.values())
