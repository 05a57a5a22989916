"""The commands of the console, and the line between it and shell_t, both as root."""

from support import web
from support.guest import assert_denied, domains, eventually, output, wait_until

AS_SHELL = "runcon system_u:shell_r:shell_t"


def test_identity(handset):
    assert output(handset, "id -Z") == "system_u:sysadm_r:sysadm_t"
    assert output(handset, f"{AS_SHELL} id -Z") == "system_u:shell_r:shell_t"
    assert handset.run("selinuxenabled").status == 0


def test_chcon_labels_a_file_in_memory(handset):
    script = "touch /tmp/f && chcon system_u:object_r:run_t /tmp/f && ls -Z /tmp/f"
    assert output(handset, script).split() == ["system_u:object_r:run_t", "/tmp/f"]


def test_only_the_console_leaves_enforcing_mode(handset):
    assert handset.sh(f"{AS_SHELL} setenforce 0").status != 0
    assert_denied(handset, "shell_t", "selinuxfs_t", "file", "write")
    assert output(handset, "getenforce") == "Enforcing"
    modes = output(handset, "setenforce 0 && getenforce && setenforce 1 && getenforce")
    assert modes.split() == ["Permissive", "Enforcing"]


def test_only_the_console_loads_a_policy(handset):
    assert handset.sh(f"{AS_SHELL} load_policy /se-policy").status != 0
    assert_denied(handset, "shell_t", "policy_file_t", "file", "read")
    loads = handset.log().count("type=1403")
    output(handset, "load_policy /se-policy")
    assert handset.log().count("type=1403") == loads + 1


def test_properties(handset):
    assert output(handset, "setprop example.colour green && getprop example.colour") == "green"
    assert "[sys.boot_completed]: [1]" in output(handset, "getprop")


def test_stop_and_start(handset):
    web.get(handset, "/")
    output(handset, "stop lighttpd")
    wait_until(handset, "test $(getprop init.svc.lighttpd) = stopped")
    assert "lighttpd_t" not in domains(handset)
    output(handset, "start lighttpd")
    eventually(lambda: "lighttpd_t" in domains(handset))
    assert web.get(handset, "/")[0] == 200


def test_one_log_of_bounded_size(handset):
    handset.sh(f"{AS_SHELL} cat /data/www/index.html")
    output(handset, "logger -t probe 'first\nsecond'; echo from-kmsg > /dev/kmsg")
    handset.log()
    text = output(handset, "logcat")
    assert "probe: first second" in text
    assert "kmsg: from-kmsg" in text
    assert "avc:  denied" in text

    for hundreds in range(3):
        numbers = f"$(seq {hundreds * 100 + 1} {hundreds * 100 + 100})"
        output(handset, f"for i in {numbers}; do echo flood: $i {'x' * 900}; done >/dev/kmsg")
        handset.log()
    kept = handset.run("logcat").stdout
    assert len(kept) <= 256 << 10
    assert b"flood: 300 " in kept
    assert b"probe: first" not in kept
