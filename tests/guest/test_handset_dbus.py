"""dbus-daemon asks the policy about each call."""

from support.guest import assert_denied, assert_no_denials, booted, wait_until

CALL = "dbus-send --system --print-reply --dest=org.example.Echo / org.example.Echo.Ping"


def test_a_call_needs_a_rule(device):
    device.replace("device.toml", "packages = [", 'packages = ["dbus-tests", ')
    device.append(
        "init.rc",
        """
        on property:sys.boot_completed=1
            wait /run/dbus/system_bus_socket 120
            start echo
        service echo /system/bin/dbus-test-tool echo --system --name=org.example.Echo
            context system_u:system_r:echo_t
            disabled
        """,
    )
    device.write(
        "sepolicy/echo.te",
        """
        daemon_domain(echo)
        dbus_client(echo_t)
        allow echo_t dbusd_t:dbus acquire_svc;
        allow sysadm_t echo_t:dbus send_msg;
        allow echo_t sysadm_t:dbus send_msg;
        """,
    )
    with booted(device) as guest:
        wait_until(guest, CALL)
        assert_no_denials(guest)

        refused = guest.sh(f"runcon system_u:shell_r:shell_t {CALL}")
        assert b"An SELinux policy prevents" in refused.stderr
        assert_denied(guest, "shell_t", "echo_t", "dbus", "send_msg")
