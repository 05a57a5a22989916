"""`handset why` on records of each form, against the default device with one more daemon."""

import pytest

from handset.explain import why, why_text
from handset.explain.label_index import LabelIndex
from handset.model.labels import Scope
from handset.policy.sp import syntax
from handset.policy.sp.model import Reach
from handset.selinux import avc, file_contexts
from support import products
from support.devices import TestDevice, handset_cli

POLICY = """
    daemon_domain(foo)
    bool foo_reads_proc false;
    if (foo_reads_proc) { allow foo_t proc_t:file file_read; }
    type foo_run_t, file_type;
    manages_tree(foo_t, foo_run_t)
    allow foo_t shell_t:process transition;
"""


def record(permissions, target, cls, details="", source="foo_t", permissive=0):
    context = target if ":" in target else f"system_u:object_r:{target}"
    return (
        f'avc:  denied  {{ {permissions} }} for  pid=7 comm="foo" {details} '
        f"scontext=system_u:system_r:{source} tcontext={context} tclass={cls} "
        f"permissive={permissive}"
    )


@pytest.fixture(scope="module")
def foo(tmp_path_factory):
    device = TestDevice(tmp_path_factory.mktemp("why") / "device")
    device.write("sepolicy/foo.te", POLICY)
    device.write("sepolicy/file_contexts", "/run/foo(/.*)? system_u:object_r:foo_run_t\n")
    device.write("data/notes/todo", "")
    device.append("init.rc", "service foo /bin/sleep 9\n    context system_u:system_r:foo_t\n")
    return device


@pytest.fixture(scope="module")
def index(foo):
    return LabelIndex(products.blueprint(foo, kernel="tuned"))


@pytest.fixture(scope="module")
def explain(index):
    return lambda *lines: " ".join(
        why_text.render(why.explain(index, avc.read("\n".join(lines)))).split()
    )


@pytest.mark.parametrize(
    "form",
    [
        "[   12.3] audit: type=1400 audit(1700000000.1:5): {}",
        "type=AVC msg=audit(1700000000.100:5): {}",
        "12-25 10:00:00.000     7     7 W foo     : type=1400 audit(0.0:5): {}",
        "type=USER_AVC msg=audit(1.0:5): pid=1 uid=0 msg='{} exe=\"/x\"'",
    ],
)
def test_every_form_of_record_is_read(explain, form):
    line = record("read", "data_file_t", "file", 'name="todo" dev="mtdblock0" ino=9')
    line = line.replace("  ", " ") if " W " in form else line
    text = explain(form.format(line))
    assert text.startswith("foo_t (service foo): 1 denial tried to read /data/notes/todo ")
    assert "type foo_todo_t, file_type, data_file_type;" in text
    assert "allow foo_t foo_todo_t:file { getattr open read };" in text
    assert "file_contexts: /data/notes/todo system_u:object_r:foo_todo_t" in text


@pytest.mark.parametrize(
    ("denial", "expected"),
    [
        (("read", "proc_t", "file", 'name="uptime"'), "`setsebool foo_reads_proc 1`"),
        (("write", "recovery_device_t", "chr_file"), "the policy forbids this on purpose, at"),
        (("mknod", "system_u:system_r:foo_t", "capability"), "claim_exception(foo_t, mknod)"),
        (
            ("net_raw", "system_u:system_r:foo_t", "capability"),
            "allow foo_t self:capability net_raw;",
        ),
        (("dac_override", "system_u:system_r:foo_t", "capability"), "the owner or mode of"),
        (("name_bind", "port_t", "tcp_socket", "src=8080"), "portcon tcp 8080 system_u:object_r:"),
        (("name_connect", "http_port_t", "tcp_socket", "dest=80"), "allow foo_t http_port_t:"),
        (("set", "default_prop_t", "property_service", "property=a.b"), "a.b system_u:object_r:"),
        (("execute", "system_file_t", "file", 'name="ls"'), "runs_commands(foo_t)"),
        (("read", "data_file_t", "file", 'name="made-later"'), "`handset learn foo` finds it"),
        (("write", "tmp_t", "dir", 'name="/" dev="tmpfs"'), "keep its files in /tmp/foo"),
        (("open", "run_t", "file", 'path="/run/foo/pid"'), "file_contexts labels it foo_run_t"),
        (("read", "foo_run_t", "file"), "the policy as it is now allows this"),
        (("transition", "system_u:shell_r:shell_t", "process"), "a constraint forbids this"),
        (("read", "unlabeled_t", "file"), "it has no label"),
        (("read", "u:object_r:etc_t:s0", "file"), "this device's policy has no type etc_t"),
        (("open", "data_file_t", "file", "path=2F646174612F612062"), r"/data/a\x20b system_u:"),
        # A .te file cannot name the type that lighttpd.sp made; a stock kernel logs the merged one.
        (
            ("open read", "data_file_t", "file", 'path="/data/www/index.html"'),
            "foo.sp: { domain foo_t; allow /data/www/index.html r; }",
        ),
    ],
)
def test_the_narrowest_fix(explain, denial, expected):
    assert expected in explain(record(*denial))


def test_a_domain_written_by_path_is_answered_by_path(explain):
    line = record("name_bind", "port_t", "tcp_socket", "src=8080", source="lighttpd_t")
    assert "allownet -protocol tcp -port 8080 server;" in explain(line)


def test_the_steps_of_making_a_file_get_one_fix(explain):
    text = explain(
        record("write", "data_file_t", "dir", 'name="notes" dev="m" ino=3', permissive=1),
        record("add_name", "data_file_t", "dir", 'name="new"', permissive=1),
        record("create", "data_file_t", "file", 'name="new"', permissive=1),
        record("write open", "data_file_t", "file", 'path="/data/notes/new"', permissive=1),
    )
    assert "4 denials, logged but not enforced tried to make /data/notes/new" in text
    assert text.count("tried to") == 1
    assert "manages_tree(foo_t, foo_notes_t)" in text


def test_denials_are_grouped_by_daemon(explain):
    ours = record("net_raw", "system_u:system_r:foo_t", "capability")
    text = explain(ours, record("read", "tmp_t", "dir", source="logd_t"), ours)
    assert text.count("foo_t (service foo): 2 denials") == text.count("logd_t (service logd)") == 1


def test_a_name_cannot_steer_the_terminal(explain):
    path = b"/data/\x1b[2J".hex().upper()
    assert "\x1b" not in explain(record("open", "data_file_t", "file", f"path={path}"))


@pytest.mark.parametrize(
    "name",
    ["**", "*", "a b", 'a" r; allow /data/** w; "', "a\n/data(/.*)? x", "a;b", "a#b", "\udcff"],
)
@pytest.mark.parametrize("source", ["foo_t", "lighttpd_t"])
def test_a_name_never_opens_another_file(foo, index, name, source):
    path = f"/data/notes/{name}"
    field = "path=" + path.encode(errors="surrogateescape").hex().upper()
    reading = avc.read(record("open read", "data_file_t", "file", field, source=source))
    (answer,) = why.explain(index, reading).answers
    for file, line in answer.remedy.edits:
        assert "\n" not in line
        assert "data_file_t" not in line.replace("data_file_type", "")
        if file.name == "file_contexts":
            (rule,) = file_contexts.parse(f"{line}\n", file)
            assert (rule.path, rule.scope) == (path, Scope.EXACT)
        elif file.suffix == ".sp":
            (domain,) = syntax.parse([foo.write(".proposal", line)], [])
            assert [(rule.path, rule.reach) for rule in domain.paths] == [(path, Reach.FILE)]
    assert answer.remedy.edits or "plainer name" in answer.remedy.reason


def test_a_property_cannot_smuggle_a_rule(explain):
    line = record("set", "default_prop_t", "property_service", "property=a;x", source="lighttpd_t")
    assert "allowprop" not in explain(line)


def test_one_attribute_of_sys_gets_a_type_of_its_own(index, device):
    path = "/sys/devices/virtual/net/lo/mtu"
    reading = avc.read(record("open write", "sysfs_t", "file", f'path="{path}" dev="sysfs"'))
    (answer,) = why.explain(index, reading).answers
    device.write("sepolicy/foo.te", "daemon_domain(foo)\n")
    for file, line in answer.remedy.edits:
        device.append(f"sepolicy/{file.name}", f"{line}\n")
    for variant in ("userdebug", "user"):
        fixed = LabelIndex(products.blueprint(device, variant=variant))
        assert fixed.policy.decide("foo_t", fixed.type_at(path), "file", "open write")
        assert fixed.policy.decide("init_t", fixed.type_at(path), "file", "open write")
        other = fixed.type_at("/sys/devices/virtual/net/lo/flags")
        assert not fixed.policy.decide("foo_t", other, "file", "write")


def test_no_rule_for_all_of_sys_is_proposed_when_the_path_is_unknown(explain):
    text = explain(record("write", "sysfs_t", "file", 'name="mtu" dev="sysfs" ino=9'))
    assert "--permissive" in text and "androidboot.selinux=permissive" in text
    assert "allow " not in text


def test_thousands_of_denials_are_all_answered(index):
    lines = (record("read", "data_file_t", "file", f'path="/data/c{n}/f"') for n in range(1500))
    forbidden = record("write", "flash_device_t", "chr_file")
    *others, last = why.explain(index, avc.read("\n".join([*lines, forbidden]))).answers
    assert len({answer.remedy.edits[0] for answer in others}) == 1500
    assert "neverallows.te" in last.remedy.reason
    assert "claim_exception(foo_t, flash)" in last.remedy.reason


def test_the_command(foo):
    assert handset_cli("why", "-", stdin=b"[0.1] all is well\n").stdout == b"Nothing was denied.\n"
    log = foo.write("boot.log", b"\xff noise\n" + record("read", "proc_t", "file").encode())
    result = handset_cli("why", log, "--device", foo.folder)
    assert (result.returncode, b"foo_reads_proc" in result.stdout) == (0, True)
    assert b"boot.log:1: warning: this is not UTF-8" in result.stderr
    for words in (["--device", foo.folder], [foo.folder / "absent.log"]):
        result = handset_cli("why", *words)
        assert result.returncode == 1
        assert result.stderr.startswith(b"handset: error:")
