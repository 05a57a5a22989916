"""What installd and zygote parse, under ASan and UBSan: archives, seapp_contexts and requests."""

import os
import random
import stat
import subprocess
from pathlib import Path

import pytest

from handset.host import paths, processes
from support import apk, sanitized

FRAMEWORK = paths.PRODUCT / "device/features/framework/src"
LIB = paths.PRODUCT / "device/base/src/lib"
REFUSED = 3
BAD_ARCHIVES = apk.bad_archives()


@pytest.fixture(scope="module")
def send(tmp_path_factory):
    processes.require("gcc", "libminizip-dev", "zlib1g-dev")
    program = tmp_path_factory.mktemp("android") / "driver"
    units = ["framework/packages.c", "framework/seapp.c"]
    sources = [FRAMEWORK / unit for unit in [*units, "installd/archive.c", "installd/tree.c"]]
    sources += [LIB / "command.c", Path(__file__).with_name("android_driver.c")]
    processes.run(
        [
            "gcc",
            *sanitized.FLAGS,
            f"-I{FRAMEWORK}",
            f"-I{LIB}",
            "-o",
            program,
            *sources,
            "-lminizip",
        ]
    )

    def send(packed):
        done = subprocess.run([program], input=packed, capture_output=True)
        assert done.returncode in (0, REFUSED), done.stderr.decode()
        return done.returncode == 0, done.stdout.decode(errors="replace").strip()

    return send


def pack(*words):
    return b"".join(f"{word}\0".encode() for word in words)


@pytest.fixture
def unpack(send, tmp_path):
    def unpack(content):
        (tmp_path / "app.apk").write_bytes(content)
        return send(pack("unpack", tmp_path / "app.apk", tmp_path / "out"))

    return unpack


def test_an_archive_is_unpacked_with_our_own_modes(unpack, tmp_path):
    setuid = ("res/deep/tool", b"x" * 100_000, stat.S_IFREG | 0o4777)
    assert unpack(apk.archive(setuid, ("empty/", b"", stat.S_IFDIR))) == (True, apk.PACKAGE)
    tool = tmp_path / "out/res/deep/tool"
    assert tool.read_bytes() == b"x" * 100_000
    assert tool.stat().st_mode & 0o7133 == 0
    assert (tmp_path / "out/empty").is_dir()


@pytest.mark.parametrize("name", BAD_ARCHIVES)
def test_a_bad_archive_is_refused_and_leaves_nothing(unpack, tmp_path, name):
    content, cause = BAD_ARCHIVES[name]
    accepted, message = unpack(content)
    assert not accepted and cause in message
    assert [path.name for path in tmp_path.iterdir()] == ["app.apk"]


def test_a_tree_of_any_depth_is_removed_and_no_link_followed(send, tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept/file").touch()
    here = os.open(tmp_path, os.O_RDONLY)
    for _ in range(600):  # beyond PATH_MAX
        os.mkdir("directory", dir_fd=here)
        above, here = here, os.open("directory", os.O_RDONLY, dir_fd=here)
        os.close(above)
        os.symlink(tmp_path / "kept", "link", dir_fd=here)
        os.mkdir("sibling", dir_fd=here)
        os.mkfifo("sibling/pipe", dir_fd=here)
    os.close(here)
    (tmp_path / "link").symlink_to("kept")
    for name in ("directory", "link", "absent"):
        assert send(pack("remove", tmp_path / name)) == (True, "")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "kept"]


def test_a_damaged_archive_is_unpacked_intact_or_not_at_all(send, tmp_path):
    good, chance, outcomes = apk.archive(("res/a", b"abc" * 50)), random.Random(7), set()
    for round_ in range(80):
        damaged = bytearray(good)
        for _ in range(chance.randint(1, 3)):
            damaged[chance.randrange(len(good))] = chance.choice([0, 0xFF, chance.randrange(256)])
        (tmp_path / "app.apk").write_bytes(damaged)
        out = tmp_path / str(round_)
        accepted, _ = send(pack("unpack", tmp_path / "app.apk", out))
        assert (out / "app.so").read_bytes() == b"code" if accepted else not out.exists()
        outcomes.add(accepted)
    assert outcomes == {True, False}


SEAPP = """\
isSystemServer=true uid=1000 domain=server_t  # a comment
seinfo=platform name=org.a.dialer uid=1001 domain=dialer_t
seinfo=platform uid=5000-5999 domain=first_t
seinfo=platform uid=6000-6999 domain=last_t\r
seinfo=default uid=10000-19999 domain=untrusted_t
"""


@pytest.mark.parametrize(
    ("who", "identity"),
    [
        ((), "1000-1000 server_t"),
        (("platform", "org.a.dialer"), "1001-1001 dialer_t"),
        (("platform", "org.a.other"), "6000-6999 last_t"),
        (("default", "org.a.dialer"), "10000-19999 untrusted_t"),
    ],
)
def test_the_most_specific_and_then_the_last_seapp_line_wins(send, tmp_path, who, identity):
    (tmp_path / "seapp").write_text(SEAPP)
    assert send(pack("seapp", tmp_path / "seapp", *who)) == (True, identity)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("seinfo=default uid=0 domain=a_t", "bad field 'uid=0'"),
        ("seinfo=default uid=9-3 domain=a_t", "bad field 'uid=9-3'"),
        ("seinfo=default uid=4294967296 domain=a_t", "bad field 'uid=4294967296'"),
        ("seinfo=vendor uid=5 domain=a_t", "bad field 'seinfo=vendor'"),
        ("seinfo=default uid=5 domian=a_t", "bad field 'domian=a_t'"),
        ("seinfo=default uid=5", "a line needs uid= and domain="),
        ("name=org.a.b uid=5 domain=a_t", "a line needs either"),
        ("platform", "expected KEY=VALUE"),
    ],
)
def test_one_bad_seapp_line_fails_every_lookup(send, tmp_path, line, cause):
    (tmp_path / "seapp").write_text(f"{SEAPP}{line}\n")
    found, message = send(pack("seapp", tmp_path / "seapp"))
    assert not found and f"seapp:6: {cause}" in message


@pytest.mark.parametrize(
    ("packed", "cause"),
    [
        (b"", "usage: unpack ARCHIVE DIRECTORY | seapp"),
        (pack("unpack", "one"), "usage:"),
        (b"seapp\0no final NUL", "malformed request"),
        (pack("x" * 1024), "malformed request"),
        (pack(*"x" * 17), "more than 16 words"),
    ],
)
def test_a_bad_request_is_refused(send, packed, cause):
    accepted, message = send(packed)
    assert not accepted and cause in message
