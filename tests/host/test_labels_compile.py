"""The policy build: what it makes of untidy sources, and how it reports faulty ones."""

import pytest

from handset.host.errors import HandsetError, Location, SourceErrors
from handset.selinux.query import Policy
from support.devices import TestDevice
from support.policies import compiled

TE = """daemon_domain(foo)
type foo_data_t, file_type, data_file_type;
allow foo_t foo_data_t:file { read
    open };
"""
CONTEXTS = "/data/foo(/.*)? system_u:object_r:foo_data_t\n"


def errors_of(device):
    with pytest.raises(SourceErrors) as raised:
        compiled(device)
    return raised.value.diagnostics


def test_sources_as_people_save_them_give_the_same_bytes(tmp_path):
    def untidy(text):
        lines = [f"\t{line}  # don't `include(x) dnl “é”" for line in text.splitlines()]
        return ("\ufeff" + "\r\n\r\n".join(lines)).encode()

    results = []
    for name, save in [("clean", str), ("untidy", untidy)]:
        device = TestDevice(tmp_path / name)
        device.write("sepolicy/foo.te", save(TE))
        device.write("sepolicy/file_contexts", save(CONTEXTS))
        device.write("sepolicy/.#foo.te", "an editor's lock")
        for per_file_labels in (True, False):
            policy = compiled(device, per_file_labels=per_file_labels)
            results += [
                policy.binary.read_bytes(),
                policy.context_files["file_contexts"].read_bytes(),
            ]
    assert results[:4] == results[4:]


def test_words_of_m4_are_ordinary_names(device):
    names = ["index", "format", "include", "divert", "len", "shift", "eval", "unix"]
    declarations = "".join(f"type {name}, file_type;\n" for name in names)
    named = """type_transition foo_t tmp_t:file index "it's #1 `dnl";\n"""
    device.write("sepolicy/foo.te", TE + declarations + named)
    policy = Policy(compiled(device, per_file_labels=False).binary)
    assert set(names) <= policy.types
    assert policy.transition("foo_t", "tmp_t", "file", "it's #1 `dnl").endswith(":index")


@pytest.mark.parametrize(
    ("fault", "line", "message"),
    [
        ("allow foo_t foo_dta_t:file read;", 1, "did you mean foo_data_t?"),
        ("allow foo_t tmp_t:file reed;", 1, "did you mean read?"),
        ("allow foo_t tmp_t:fil read;", 1, "did you mean file?"),
        ("allow foo_t tmp_t:file read", 1, "expected ';'"),
        ("allow foo_t tmp_t:file read\n\nallow foo_t run_t:file read;", 1, "expected ';'"),
        ("reads_tree(foo_t, nothing_t)", 1, "unknown type nothing_t"),
        ("userdebug_only(`\ntype a_t;\nreads_tree(foo_t, b_t)\n')", 3, "unknown type b_t"),
        ("deamon_domain(bar)", 1, "did you mean daemon_domain?"),
        ("manages_tree(foo_t)", 1, "may lack an argument"),
        ("daemon_domain(bar", 1, "lacks its ')'"),
        ("\nuserdebug_only(`type a_t;)", 2, "never closed"),
        ("bool b true;\nif (b) {\nallow foo_t tmp_t:file read;", 2, "never closed"),
        ("daemon_domain(logd)", 1, "logd_t is declared twice"),
        ("type bar_t, demon;", 1, "did you mean daemon?"),
        ("type_transition init_t foo_exec_t:process logd_t;", 1, "conflicting"),
        ("portcon tcp 81 system_u:object_r:port_t", 1, "sepolicy/port_contexts"),
        ("allow\u00a0foo_t tmp_t:file read;", 1, "U+00A0"),
    ],
)
def test_an_error_names_the_users_line(device, fault, line, message):
    path = device.write("sepolicy/zz.te", (TE + fault).encode())
    error = errors_of(device)[0]
    assert error.location == Location(path, TE.count("\n") + line) and message in str(error)


@pytest.mark.parametrize(
    ("name", "fault", "message"),
    [
        ("file_contexts", "/data/x system_u:object_r:foo_dta_t", "did you mean foo_data_t?"),
        ("file_contexts", "/data/x u:object_r:foo_data_t", "system_u:object_r:foo_data_t"),
        ("file_contexts", "/data/x system_u:object_r:foo_data_t:s0", "three fields"),
        ("file_contexts", "/data/x/* system_u:object_r:foo_data_t", "/data/x(/.*)?"),
        ("file_contexts", "/data/x <<none>>", "labelled by path"),
        ("genfs_contexts", "genfscon proc /x system_u:object_r:nothing_t", "nothing_t"),
        ("port_contexts", "portcon tcp 4000 system_u:object_r:nothing_t", "nothing_t"),
        ("port_contexts", "portcon tcp 80 system_u:object_r:port_t", "http_port_t"),
    ],
)
def test_an_error_in_a_context_file_names_its_line(device, name, fault, message):
    device.write("sepolicy/foo.te", TE)
    path = device.write(f"sepolicy/{name}", f"# first\n{fault}\n")
    error = errors_of(device)[0]
    assert error.location == Location(path, 2) and message in str(error)


def test_a_broken_neverallow_names_the_rule_and_the_promise(device):
    promise = "# Its data is read-only.\nneverallow daemon foo_data_t:file write;\n"
    rules = "allow foo_t foo_data_t:file getattr;\nmanages_tree(foo_t, foo_data_t)\n"
    path = device.write("sepolicy/foo.te", TE + promise + rules)
    (error,) = errors_of(device)
    assert error.location == Location(path, 8)
    assert "allow foo_t foo_data_t:file { write }" in error.message and f"{path}:6" in error.message
    assert error.hint == "Its data is read-only. neverallow daemon foo_data_t:file write;"


def test_a_promise_that_the_base_policy_breaks_is_blamed_on_its_own_line(device):
    path = device.write("sepolicy/foo.te", "neverallow logd_t devnull_t:chr_file write;\n")
    error = errors_of(device)[0]
    assert error.location == Location(path, 1) and "granted at" in error.message


def test_neverallows_are_checked_before_the_merge(device):
    device.write("sepolicy/foo.te", TE + "allow foo_t security_t:security load_policy;\n")
    with pytest.raises(SourceErrors, match=r"foo\.te:5: .*neverallows\.te"):
        compiled(device, per_file_labels=False)


def test_a_macro_without_end_is_stopped(device):
    device.write("sepolicy/foo.te", "define(`again', `again again')again\n")
    with pytest.raises(HandsetError, match="its own name"):
        compiled(device)


def test_a_devices_port_and_label_beat_the_base_policys(device):
    device.write("sepolicy/foo.te", TE + "type foo_port_t, port_type;\n")
    device.write("sepolicy/port_contexts", "portcon tcp 999 system_u:object_r:foo_port_t")
    device.write("sepolicy/file_contexts", "/data/local/tmp(/.*)? system_u:object_r:foo_data_t")
    policy = compiled(device)
    assert Policy(policy.binary).port("tcp", 999).endswith(":foo_port_t")
    assert policy.labels.type_of("/data/local/tmp/x") == "foo_data_t"


def test_the_guest_gets_a_types_own_name_for_an_alias(device):
    device.write("sepolicy/foo.te", TE + "typealias foo_data_t alias old_t;\n")
    device.write("sepolicy/file_contexts", "/data/foo system_u:object_r:old_t\n")
    text = compiled(device).context_files["file_contexts"].read_text()
    assert "/data/foo system_u:object_r:foo_data_t" in text


def test_an_edit_that_the_policy_does_not_depend_on_compiles_nothing(device):
    before = compiled(device).binary
    device.append("init.rc", "on boot\n    setprop a b\n")
    assert compiled(device).binary == before
