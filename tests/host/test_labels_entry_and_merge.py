"""Entry points, and the merged policy for kernels without path labels."""

import pytest

from handset.selinux.cil import Transition
from handset.selinux.query import Policy
from support.devices import TestDevice
from support.policies import compiled, service

DAEMONS = ["own", "one", "two", "sleeper", "scripted", "chosen", "tenant", "task", "both", "hook"]
TE = """
daemon_domain(runner)
allow runner_t system_file_t:file { execute execute_no_trans };
bool extra false;
if (!extra) { allow own_t system_file_t:file execute_no_trans; }

type secret_t, file_type, data_file_type;
type public_t, file_type, data_file_type;
type everywhere_t, file_type, data_file_type;
type scratch_t, file_type;
allow one_t { data_file_type -secret_t }:file read;
allow one_t data_file_t:file write;
allow two_t everywhere_t:file append;
if (extra) { allow two_t secret_t:file lock; }
type_transition one_t public_t:file secret_t;
type_transition one_t data_file_t:file public_t;
type_transition two_t tmp_t:file scratch_t;

type_transition two_t own_exec_t:process own_t;
type_transition runner_t own_exec_t:process own_t;
type_transition one_t own_exec_t:process own_t;
type_transition one_t chosen_exec_t:process chosen_t;
"""
CONTEXTS = """
/system/bin/chosen  system_u:object_r:chosen_exec_t
/data/secret(/.*)?  system_u:object_r:secret_t
/data/public(/.*)?  system_u:object_r:public_t
/data/everywhere    system_u:object_r:everywhere_t
/run/everywhere     system_u:object_r:everywhere_t
/data/scratch       system_u:object_r:scratch_t
"""
SERVICES = [
    service("own", "/system/bin/own", "own_t"),
    service("one", "/system/bin/shared", "one_t"),
    service("two", "/system/bin/shared", "two_t"),
    service("sleeper", "/system/bin/sleep 9", "sleeper_t"),
    service("scripted", "/sbin/script", "scripted_t"),
    service("chosen", "/system/bin/chosen", "chosen_t"),
    service("tenant", "/data/tenant", "tenant_t"),
    service("both", "/system/bin/both", "both_t"),
    service("without", "/system/bin/both"),
    service("misspelt", "/system/bin/misspelt", "nothing_t"),
    "    onrestart exec system_u:system_r:hook_t -- /system/bin/hook\n",
    "on boot\n    exec system_u:system_r:task_t root -- /system/bin/task\n",
]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    device = TestDevice(tmp_path_factory.mktemp("entry") / "device")
    device.write("sepolicy/a.te", "".join(f"daemon_domain({name})\n" for name in DAEMONS) + TE)
    device.write("sepolicy/file_contexts", CONTEXTS)
    device.write("root/sbin/script", "#!/system/bin/sh\n", executable=True)
    device.append("init.rc", "".join(SERVICES))
    return compiled(device, per_file_labels=False)


@pytest.fixture(scope="module")
def written(built):
    return Policy(built.unmerged)


@pytest.fixture(scope="module")
def merged(built):
    return Policy(built.binary)


@pytest.mark.parametrize(
    ("domain", "program", "label"),
    [
        ("own_t", "/system/bin/own", "own_exec_t"),
        ("one_t", "/system/bin/shared", "shared_entry_t"),
        ("two_t", "/system/bin/shared", "shared_entry_t"),
        ("sleeper_t", "/system/bin/toybox", "toybox_entry_t"),
        ("scripted_t", "/sbin/script", "scripted_exec_t"),
        ("chosen_t", "/system/bin/chosen", "chosen_exec_t"),
        ("tenant_t", "/data/tenant", "tenant_exec_t"),
        ("task_t", "/system/bin/task", "task_exec_t"),
        ("hook_t", "/system/bin/hook", "hook_exec_t"),
        ("both_t", "/system/bin/both", "both_entry_t"),
    ],
)
def test_only_its_program_is_a_domains_entry_point(built, written, domain, program, label):
    assert built.labels.type_of(program) == label
    assert written.decide("init_t", label, "file", "execute read open")
    entering = [r for r in built.labels.rules if r.type]
    entering = [r.path for r in entering if written.decide(domain, r.type, "file", "entrypoint")]
    assert entering == [program]


def test_an_unknown_domain_labels_nothing(built):
    assert built.labels.type_of("/system/bin/misspelt") == "system_file_t"


@pytest.mark.parametrize("label", ["toybox_entry_t", "shared_entry_t", "own_exec_t"])
def test_a_labelled_program_can_be_run_by_all_who_could_and_no_others(written, label):
    for domain in written.expand("domain"):
        for permission in ("read", "execute_no_trans"):
            before = written.decide(domain, "system_file_t", "file", permission)
            assert bool(written.decide(domain, label, "file", permission)) == bool(before), domain
    with written.with_booleans({"extra": True}):
        assert not written.decide("own_t", label, "file", "execute_no_trans")


def test_the_right_to_write_does_not_carry_over_to_an_entry_point(written):
    assert written.decide("one_t", "data_file_t", "file", "write")
    assert written.allowed("one_t", "tenant_exec_t", "file") == {"read"}


def test_a_shared_program_leads_init_nowhere(written, merged):
    for label in ("toybox_entry_t", "shared_entry_t", "both_entry_t", "system_file_t"):
        for policy in (written, merged):
            assert policy.transition("init_t", label, "process").endswith(":init_t")


def test_only_a_script_gains_its_interpreter_and_the_commands(written):
    assert written.decide("scripted_t", "toybox_entry_t", "file", "execute_no_trans")
    assert written.decide("scripted_t", "sh_t", "file", "read execute map")
    assert not written.decide("own_t", "sh_t", "file", "execute")


def test_the_merge_grants_the_union_and_changes_nothing_else(built, written, merged):
    generic = {"/system": "system_file_t", "/data": "data_file_t"}
    assert built.merge.generic == generic
    for domain in written.expand("domain"):
        expected = {}
        for (target, tclass), permissions in written.access(domain).items():
            for name in {merged.primary(target), *built.merge.merged.get(target, ())}:
                expected[name, tclass] = expected.get((name, tclass), frozenset()) | permissions
        assert merged.access(domain) == expected, domain
    assert not merged.decide("two_t", "data_file_t", "file", "lock")
    with merged.with_booleans({"extra": True}):
        assert merged.decide("two_t", "data_file_t", "file", "lock")


def test_merged_names_stay_valid_and_types_used_elsewhere_stay_apart(built, merged):
    assert merged.primary("secret_t") == merged.primary("public_t") == "data_file_t"
    assert {"everywhere_t", "scratch_t"} <= merged.types
    assert merged.decide("two_t", "data_file_t", "file", "append")
    assert not merged.decide("one_t", "everywhere_t", "file", "write")
    text = built.context_files["file_contexts"].read_text()
    assert "/data/secret(/.*)? system_u:object_r:data_file_t" in text


def test_only_unambiguous_transitions_survive_the_merge(built, merged):
    def result(source, target="system_file_t", tclass="process"):
        return merged.transition(source, target, tclass).rpartition(":")[2]

    assert [result(name) for name in ("two_t", "one_t", "runner_t")] == [
        "own_t",
        "one_t",
        "runner_t",
    ]
    assert Transition("runner_t", "own_exec_t", "process", "own_t") in built.merge.dropped
    assert all(transition.source != "two_t" for transition in built.merge.dropped)
    assert result("one_t", "data_file_t", "file") == "data_file_t"
    assert result("two_t", "tmp_t", "file") == "scratch_t"
