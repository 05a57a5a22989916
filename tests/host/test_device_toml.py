import pytest

from handset.build import contents
from handset.host.errors import SourceErrors
from handset.model import device as devices
from handset.model.contents import User

SAMPLE = """\
format = 1  # café
memory = 64
packages = ["dropbear-bin"]
ports = [22]
[groups]
radio = 1001
[users]
foo = 3000
bar = { uid = 3001, group = "foo", groups = ["radio"], home = "/data/bar" }
[files]
"/data/bar/" = { owner = "bar", group = "radio", mode = "0750" }
"""


def load(device, content):
    device.write("device.toml", content)
    return devices.load(device.folder)


def test_a_device_adds_to_the_base(device):
    loaded = load(device, SAMPLE)
    assert (loaded.memory, loaded.contents.ports) == (64, [5555, 22])
    assert {"adbd", "dropbear-bin"} <= set(loaded.contents.packages)
    assert loaded.contents.users["foo"] == User(3000, 3000)
    assert loaded.contents.users["bar"] == User(3001, 3000, "/data/bar", groups=("radio",))
    access = loaded.contents.files["/data/bar/"]
    assert (access.uid, access.gid, access.mode, access.location.line) == (3001, 1001, 0o750, 11)


@pytest.mark.parametrize(
    "saved",
    [
        SAMPLE.replace("\n", "\r\n"),
        "\ufeff" + SAMPLE,
        SAMPLE.replace(" = ", "\t=\t"),
        SAMPLE.replace("\n", " \t\n"),
        SAMPLE.rstrip(),
    ],
    ids=["crlf", "bom", "tabs", "trailing-blanks", "no-final-newline"],
)
def test_files_as_people_save_them(device, saved):
    got, clean = load(device, saved.encode()), load(device, SAMPLE)
    assert (got.contents, got.memory) == (clean.contents, clean.memory)


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("format = 1", "format = 2", 1, "format 1 only"),
        ("format = 1", "", 1, "format is missing"),
        ("memory", "memroy", 2, "did you mean memory"),
        ("64", '"64"', 2, "must be a number"),
        ("64", "true", 2, "must be a number"),
        ("64", "8", 2, "from 32 to"),
        ('"dropbear-bin"', '"../x"', 3, "not the name of a Debian package"),
        ("[22]", "22", 4, "must be a list"),
        ("[22]", "[70000]", 4, "not a port"),
        ("radio = 1001", "radio = ", 6, "not valid TOML"),
        ("radio = 1001", "radio =\xa01001", 6, r"the line reads 'radio =\xa01001'"),
        ("foo = 3000", "foo = 0", 8, "already belongs to root"),
        ("foo = 3000", '"f:oo" = 3000', 8, "not a valid name"),
        ('["radio"]', '["raido"]', 9, "did you mean radio"),
        ('owner = "bar"', 'owner = "nobody2"', 11, "unknown user"),
        ('"0750"', "750", 11, "octal digits in quotes"),
        ('"0750"', '"0790"', 11, "not an octal mode"),
        ("café", "x" * 70_000, 1, "longer than the limit"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_is_named_with_its_line(device, old, new, line, words):
    with pytest.raises(SourceErrors, match=f"device.toml:{line}: error") as raised:
        load(device, SAMPLE.replace(old, new))
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('packages = ["no-such-package-here"]', "no package no-such-package-here"),
        ('files."/data/www/index.htm".mode = "0600"', "did you mean /data/www/index.html"),
    ],
)
def test_what_is_absent_is_named_with_its_line(device, text, words):
    with pytest.raises(SourceErrors, match=r"device.toml:2: error") as raised:
        contents.gather(load(device, f"format = 1\n{text}\n"))
    assert words in str(raised.value)
