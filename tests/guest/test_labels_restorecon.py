"""restorecon and setfiles, in the shell and in init.rc."""

import pytest

from support.devices import TestDevice
from support.guest import assert_denied, assert_no_denials, booted, output

TE = "".join(f"type {name}_t, file_type;\n" for name in ("box", "inner", "flat", "pipe"))
CONTEXTS = r"""
/tmp/box(/.*)?          system_u:object_r:box_t
/tmp/box(/.*)?      -p  system_u:object_r:pipe_t
/tmp/box/inner(/.*)?    system_u:object_r:inner_t
/tmp/box/flat/[^/]*     system_u:object_r:flat_t
/tmp/box/left\.alone    <<none>>
/run/boot(/.*)?         system_u:object_r:box_t
/run/single(/.*)?       system_u:object_r:box_t
"""
RC = """
on boot
    mkdir /run/boot
    mkdir /run/boot/below
    mkdir /run/single
    mkdir /run/single/below
    chcon /run/boot system_u:object_r:run_t
    chcon /run/boot/below system_u:object_r:run_t
    chcon /run/single system_u:object_r:run_t
    chcon /run/single/below system_u:object_r:run_t
    restorecon_recursive /run/boot /data
    restorecon /run/single
"""
TREE = """
cd /tmp && rm -rf box && mkdir -p box/inner/deep box/flat/dir && cd box && mkfifo fifo &&
touch file left.alone inner/deep/file flat/file flat/dir/file && ln -s /tmp link
"""
LABELLED = {
    ".": "box_t",
    "./file": "box_t",
    "./link": "box_t",
    "./fifo": "pipe_t",
    "./left.alone": "tmp_t",
    "./inner": "inner_t",
    "./inner/deep": "inner_t",
    "./inner/deep/file": "inner_t",
    "./flat": "box_t",
    "./flat/file": "flat_t",
    "./flat/dir": "flat_t",
    "./flat/dir/file": "box_t",
}


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    device = TestDevice(tmp_path_factory.mktemp("restorecon") / "device")
    device.write("sepolicy/box.te", TE)
    device.write("sepolicy/file_contexts", CONTEXTS)
    device.append("init.rc", RC)
    with booted(device, kernel="tuned", cpus=2) as running:
        yield running


def types_below(guest, folder):
    listing = output(guest, f"cd {folder} && find . | xargs ls -dZ")
    return {path: label.split(":")[2] for label, path in map(str.split, listing.splitlines())}


def test_init_relabels_one_path_or_a_tree(guest):
    assert types_below(guest, "/run/boot") == {".": "box_t", "./below": "box_t"}
    assert types_below(guest, "/run/single") == {".": "box_t", "./below": "run_t"}


def test_restorecon_shows_makes_and_does_not_repeat_its_changes(guest):
    output(guest, TREE)
    planned = output(guest, "restorecon -Rnv /tmp/box")
    assert set(types_below(guest, "/tmp/box").values()) == {"tmp_t"}

    first = output(guest, "cd /tmp && restorecon -v box")
    assert first == "Relabeled /tmp/box from system_u:object_r:tmp_t to system_u:object_r:box_t"
    rest = output(guest, "restorecon -R -v /tmp/box")
    assert types_below(guest, "/tmp/box") == LABELLED
    assert planned.replace("Would relabel", "Relabeled") == f"{first}\n{rest}"
    assert output(guest, "restorecon -Rv /tmp/box; ls -dZ /tmp") == "system_u:object_r:tmp_t /tmp"


@pytest.mark.parametrize("workers", [0, 1, 8])
def test_setfiles_gives_the_same_labels_with_any_number_of_threads(guest, workers):
    output(guest, f"{TREE} setfiles -T {workers} /file_contexts /tmp/box")
    assert types_below(guest, "/tmp/box") == LABELLED


def test_setfiles_takes_another_root(guest):
    rules = "/.* system_u:object_r:box_t\n/flat -d system_u:object_r:flat_t"
    output(guest, f"{TREE} echo '{rules}' >/tmp/rules; setfiles -r /tmp/box /tmp/rules /tmp/box")
    found = types_below(guest, "/tmp/box")
    assert found.pop("./flat") == "flat_t" and set(found.values()) == {"box_t"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [("/x system_u:object_r:no_t", "no such context"), ("/(a|b) <<none>>", "unsupported pattern")],
)
def test_a_bad_line_changes_nothing(guest, line, cause):
    output(guest, f"{TREE} echo '/.* system_u:object_r:box_t\n{line}' >/tmp/rules")
    result = guest.run("setfiles", "/tmp/rules", "/tmp/box")
    assert result.status == 1 and result.stderr.startswith(b"/tmp/rules:2: error: ")
    assert cause in result.stderr.decode()
    assert set(types_below(guest, "/tmp/box").values()) == {"tmp_t"}


def test_they_explain_themselves_where_labels_cannot_be_set(guest):
    right = guest.run("restorecon", "-Rv", "/data", "/system")
    assert (right.status, right.stdout) == (0, b"") and right.stderr.count(b"path rules") == 2
    output(guest, "echo '/.* system_u:object_r:box_t' >/tmp/rules")
    wrong = guest.run("setfiles", "-T", "4", "/tmp/rules", "/data")
    assert wrong.status == 1 and wrong.stderr.count(b"change file_contexts and build again") == 1


@pytest.mark.parametrize("words", ["restorecon", "restorecon -T x /tmp", "setfiles /file_contexts"])
def test_wrong_usage_is_explained(guest, words):
    result = guest.sh(words)
    assert result.status == 2 and result.stderr.startswith(b"usage: ")


def test_relabelling_needs_the_policys_leave(guest):
    assert_no_denials(guest)
    folder = "/data/local/tmp"
    output(guest, f"cp /file_contexts {folder}/rules && chcon system_u:object_r:run_t /run/boot")
    command = f"setfiles {folder}/rules /run/boot"
    refused = guest.sh(f"runcon system_u:shell_r:shell_t {command}")
    assert refused.status == 1 and types_below(guest, "/run/boot")["."] == "run_t"
    assert_denied(guest, "shell_t", "run_t", "dir", "relabelfrom")
    output(guest, command)
    assert types_below(guest, "/run/boot")["."] == "box_t"
