"""Changing a service and the policy without a reboot, as docs/reference/init.md describes it."""

from support.adb import connected_adb
from support.guest import assert_no_denials, booted, domains, output, wait_until
from support.policies import compiled

SERVICE = "service foo /system/bin/sleep {}\n    context system_u:system_r:foo_t\n"


def test_push_load_policy_and_read_an_rc_file(device, tmp_path):
    with booted(device, kernel="stock") as guest, connected_adb(guest) as adb:

        def push(name, content):
            (tmp_path / name).write_bytes(content)
            assert adb("push", tmp_path / name, "/data/local/tmp/").returncode == 0

        def runs(seconds):
            wait_until(guest, f"ps -Z | grep -q 'foo_t .*sleep {seconds}$'")
            return domains(guest)["foo_t"]

        device.append("init.rc", SERVICE.format(1000))
        device.write("sepolicy/foo.te", "daemon_domain(foo)\n")
        push("se-policy", compiled(device, per_file_labels=False).binary.read_bytes())
        push("foo.rc", SERVICE.format(1000).encode())

        output(guest, "initctl load /data/local/tmp/foo.rc")
        assert b"the policy has no context system_u:system_r:foo_t" in guest.sh("start foo").stderr
        output(guest, "load_policy /data/local/tmp/se-policy && start foo")
        assert len(runs(1000)) == 1

        push("foo.rc", (SERVICE.format(2000) + "    usre shell\n").encode())
        refused = guest.sh("cd /data/local/tmp && initctl load foo.rc")
        assert refused.status == 1
        assert refused.stderr.decode().splitlines() == [
            "/data/local/tmp/foo.rc:3: error: unknown service option 'usre'; did you mean 'user'?",
            "initctl: /data/local/tmp/foo.rc has errors; nothing was changed",
        ]
        output(guest, "stop foo; start foo")
        assert len(runs(1000)) == 1

        push("foo.rc", SERVICE.format(2000).encode())
        output(guest, "initctl load /data/local/tmp/foo.rc && restart foo")
        assert len(runs(2000)) == 1
        assert_no_denials(guest)

        assert adb("shell", "initctl load /data/local/tmp/foo.rc").returncode == 1
        (denial,) = guest.denials()
        assert (denial.source, denial.tclass) == ("shell_t", "property_service")
