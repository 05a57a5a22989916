"""The neverallows stop a dangerous rule at build time, unless the daemon claims the exception."""

import pytest

from handset.audit import exceptions
from handset.host.errors import SourceErrors
from handset.policy.neverallows import violations
from handset.selinux.query import Policy, Rule
from support import products

# exception -> a rule for foo_t that needs it
DANGEROUS = {
    "app_data": "platform_app_data_t file open",
    "files": "tombstone_t file open",
    "system": "system_file_t file write",
    "init_rc": "rootfs_t file write",
    "flash": "flash_device_t chr_file read",
    "recovery": "recovery_device_t chr_file write",
    "memory": "memory_device_t chr_file read",
    "mknod": "foo_t capability mknod",
    "mount": "tmpfs_t filesystem mount",
    "module": "foo_t capability sys_module",
    "helper": "kernel_helper_t file write",
    "kill": "lighttpd_t process sigkill",
    "ptrace": "init_t process ptrace",
    "execmem": "foo_t process execmem",
    "run": "data_file_t file execute",
    "bind": "adb_port_t tcp_socket name_bind",
    "connect": "adb_port_t tcp_socket name_connect",
}
# Other ways to the same ends.
DETOURS = [
    "persist_props_t dir add_name",
    "app_code_t dir add_name",
    "disk_device_t blk_file write",
]
WITHOUT_EXCEPTION = [
    "security_t security load_policy setenforce setbool",
    "init_early_t process dyntransition",
    "zygote_t unix_stream_socket connectto",
]


def rules(texts):
    return [Rule("foo_t", t, cls, frozenset(p)) for t, cls, *p in map(str.split, texts)]


def compiled(device=None, **options):
    return products.blueprint(device, **options).policy


def test_each_promise_holds_until_its_exception_is_claimed():
    conf, everything = compiled().conf, rules([*DANGEROUS.values(), *DETOURS, *WITHOUT_EXCEPTION])
    found = violations(conf, everything, "type foo_t, domain, daemon;")
    assert {violation.rule for violation in found} == set(everything)

    claims = ", ".join(f"may_{name}" for name in DANGEROUS)
    found = violations(conf, everything, f"type foo_t, domain, daemon, {claims};")
    assert {violation.rule for violation in found} == set(rules(WITHOUT_EXCEPTION))


def test_a_daemon_that_may_change_roles_cannot_turn_into_the_administrator():
    rule = Rule("adbd_t", "sysadm_t", "process", frozenset({"dyntransition"}))
    assert [violation.rule for violation in violations(compiled().conf, [rule], "")] == [rule]


def test_a_device_claims_an_exception_with_one_line(device):
    rule = "allow updater_t flash_device_t:chr_file file_edit;\n"
    device.write("sepolicy/updater.te", f"daemon_domain(updater)\n{rule}")
    with pytest.raises(SourceErrors, match=r"updater\.te:2"):
        compiled(device)
    device.append("sepolicy/updater.te", "claim_exception(updater_t, flash)\n")
    assert Policy(compiled(device).binary).decide(
        "updater_t", "flash_device_t", "chr_file", "write"
    )


@pytest.mark.parametrize("kernel", ["tuned", "stock"])
def test_nothing_in_the_user_variant_can_switch_selinux_off(kernel):
    policy = Policy(compiled(kernel=kernel, variant="user").binary)
    assert not policy.has_type("sysadm_t") and "sysadm_r" not in policy.roles
    assert not policy.permissive
    for rule in policy.rules(cls="security"):
        assert not rule.permissions & {"load_policy", "setenforce", "setbool"}


def test_roles_keep_people_apart_from_daemons():
    policy = Policy(compiled().binary)
    assert policy.roles["shell_r"] == {"shell_t"}
    assert policy.roles["sysadm_r"] == {"sysadm_t"}
    assert not policy.roles["system_r"] & {"shell_t", "sysadm_t"}


@pytest.mark.parametrize("kernel", ["tuned", "stock"])
def test_the_default_policy_is_within_the_embedded_papers_size(kernel):
    assert compiled(kernel=kernel).binary.stat().st_size < 60_000


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("foo_t flash flash_device_t", "expected [stock] DOMAIN ATTEMPT TARGET...: REASON"),
        ("foo_t flash flash_device_t:  ", "expected [stock]"),
        ("foo_t flash: it updates", "expected [stock]"),
        ("foo_t flush *: it updates", "did you mean flash?"),
    ],
)
def test_an_audit_exception_needs_a_known_attempt_a_target_and_a_reason(tmp_path, line, cause):
    (tmp_path / "list").write_text(f"# why\n{line}\n")
    with pytest.raises(SourceErrors) as raised:
        exceptions.read(tmp_path / "list")
    assert "list:2: error" in str(raised.value) and cause in str(raised.value)
