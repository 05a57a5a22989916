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
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace("\n", " \t\n").replace("one\\ \t", "one\\"),
        lambda text: text.rstrip("\n"),
        lambda text: text.replace("a comment", "déjà vu ☃"),
    ],
    ids=["crlf", "cr", "bom", "tabs", "trailing blanks", "no final newline", "utf-8"],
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
    "mount vfat /a /b " + "o" * 4096: "longer than the limit of 4095 bytes",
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


LEFTOVERS = [
    *("a.rc~", ".#a.rc", "#a.rc#", ".a.rc.swp", "a.rc.swo", "a.rc.orig", "a.rc.rej", "a.rc.bak"),
    *("a.BAK", ".DS_Store", "._a.rc", "a.rc.dpkg-old", "a.rc.rpmsave", "a.rc.save.1", "a.rc.~1~"),
    *("a_BACKUP_412.rc", "a.rc:Zone.Identifier", "Thumbs.db", "a.rc.ucf-dist", "plain~"),
]
SCRIPTS = ["plain", "rc.local", ".hidden.rc", "a.old.rc", "a.conf", "a.save.rc"]


def test_leftovers_in_a_folder_are_named_and_not_read(parse):
    files = {f"d/{name}": "on e" for name in (*LEFTOVERS, *SCRIPTS, ".gitkeep")}
    parsed = parse("import /d", files)
    assert [action["file"] for action in parsed["actions"]] == sorted(f"/d/{n}" for n in SCRIPTS)
    named = [(d["file"], d["severity"]) for d in parsed["diagnostics"]]
    assert named == sorted((f"/d/{name}", "warning") for name in LEFTOVERS)


def test_mixed_line_ends_are_named(parse):
    (complaint,) = complaints(parse("on init\n# one\ron boot\r  start a\r\n"))
    assert complaint.startswith("/init.rc:2: warning: the line ends are mixed")
    assert not complaints(parse("on init\r\r\n\r start a \r\n"))


@pytest.mark.parametrize(
    ("command", "doubt"),
    [
        ("mount vfat /a /b shortname=lower ro uid=1 wait", None),
        ("mount vfat /a /b nosiud ro", "'nosiud' is no mount flag"),
        ("restorecon --recursive --cross-filesystems /a", None),
        ("restorecon --recursiv /a", "'--recursiv' is no option"),
        ("mount_all /fstab /a.rc --early", "'/a.rc' is no option"),
        ("class_start_post_data core", "is not supported here"),
        ("load_all_props", None),
    ],
)
def test_a_doubtful_command_is_kept_with_a_warning(parse, command, doubt):
    parsed = parse(f"on boot\n{command}")
    assert parsed["actions"][0]["commands"][0]["words"] == command.split()
    found = [(d["severity"], doubt in d["message"]) for d in parsed["diagnostics"]]
    assert found == [("warning", True)] * bool(doubt)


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


def test_what_only_androids_ueventd_does_is_a_warning():
    rules = (
        "driver a\n dirname /dev/b\nsubsystem c\n devname sys_name\n dirname /dev/c\nmtd@d 0 a b"
    )
    (report,) = inspect("ueventd", f"/dev/a\n{rules}")
    heads = [line.split(": ")[:2] for line in report.split(";")[:-1]]
    assert heads == [[number, "warning"] for number in "1246"]


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("/sys/devices/soc/i2c/input/input3", True),
        ("/sys/devices/soc/*", True),
        ("/sys/devices/*/input3", False),
        ("/sys/devices/*/input3 no_fnm_pathname", True),
        ("/sys/devices/*/i2c/*/input?", True),
        ("/sys/class/input/input*", True),
        ("/sys/bus/input/devices/input3", True),
        ("/sys/class/leds/*", False),
    ],
)
def test_a_sysfs_rule_matches_a_device_as_on_android(pattern, matches):
    path, _, option = pattern.partition(" ")
    text = f"/sys/devices/soc/i2c/input/input3 input\n{path} enable 0660 a b {option}"
    assert inspect("sysfs", text) == [str(int(matches))]


def test_any_line_of_a_table_gives_an_entry_or_a_message_with_its_number(tmp_path):
    chance = random.Random(5)
    pieces = [
        *' \t,="#\\*\r\n',
        "  ",
        "/dev/a",
        "/sys/b",
        "0660",
        "\\040",
        "\\000",
        "ro",
        "é",
        "loop=",
    ]
    pieces += ["x-mount.mkdir=", "subsystem", "devname", "driver", "avb", "none", "\udcff"]
    text = "".join(chance.choices(pieces, k=60000))
    for name, key in (("fstab", "mounts"), ("ueventd.rc", "device_rules")):
        (tmp_path / name).write_text(text, errors="surrogateescape")
        parsed = rcparse("--json", tmp_path / name)
        assert len(parsed["diagnostics"]) > 100
        assert all(item["line"] > 0 for item in parsed["diagnostics"] + parsed[key])


def test_fstab_lines():
    lines = {
        "/dev/a /a ext4 ro,nosuid,x=1,noatime,y wait,check": "/dev/a /a ext4 0x403 x=1,y wait",
        'a /a vfat context="u:r:t:c1,ro",nofail 0 2': 'a /a vfat 0 context="u:r:t:c1,ro" nofail',
        "a /a auto defaults voldmanaged=sd:auto": "a /a auto 0 - manual !auto",
        "a /a f2fs rw latemount,fileencryption=aes": "a /a f2fs 0 - late !fileencryption",
        "a /a": "expected: SOURCE PATH TYPE [OPTIONS [FLAGS]]",
        "a /a ext4 # ro": "a /a ext4 0 -",
        r"a\040b /a\011\134 t x=\040 0 0": "a b /a\t\\ t 0 x= ",
        "a /a t ro,noexec,rw,exec,nodev": "a /a t 0x4 -",
        "a /a t rw,ro,users,exec": "a /a t 0x7 -",
        "a /a t strictatime,noatime,sync,async": "a /a t 0x400 -",
        "a /a t nouser,_netdev,comment=c,x-systemd.automount,X-mount.mkdir=700,y": "a /a t 0 y",
        "a /a none rbind,rslave": "a /a none 0x85000 -",
        "a /a t loop,offset=512,y": "a /a t 0 - !offset=512",
        "UUID=1 /a t ro": "UUID=1 /a t 0x1 - !UUID=1",
        "UUID=1 / auto ro 0 1": "UUID=1 / auto 0x1 - manual !UUID=1",
        "a /misc emmc defaults defaults": "a /misc emmc 0 - manual",
        "a /a t ro wait,recoveryonly": "a /a t 0x1 - wait manual",
    }
    assert inspect("fstab", *lines) == list(lines.values())
