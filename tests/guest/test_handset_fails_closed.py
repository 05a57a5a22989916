"""Without a policy nothing starts; a bad service harms only itself."""

import pytest

from support import products
from support.devices import handset_cli
from support.guest import booted, domains, output


def spoil(device, how):
    policy = products.blueprint().policy.binary.read_bytes()
    if how == "missing":
        device.replace("init.rc", "loadpolicy /se-policy", "loadpolicy /absent-policy")
    elif how == "truncated":
        device.write("root/se-policy", policy[: len(policy) // 2])
    else:
        device.write("root/se-policy", policy[:64] + bytes(len(policy) - 64))


@pytest.mark.parametrize("how", ["missing", "truncated", "corrupt"])
def test_no_service_starts_without_a_policy(device, tmp_path, how):
    spoil(device, how)
    log = tmp_path / "log"
    done = handset_cli("run", "--no-check", "--device", device.folder, "--log", log, "--", "true")
    assert done.returncode == 255
    assert b"init: boot failed:" in done.stderr
    assert b"-policy" in done.stderr
    assert "logd never sent a line" in log.read_text()


@pytest.mark.parametrize("mode", ["permissive", "disabled"])
def test_the_kernel_command_line_can_waive_the_policy(device, mode):
    spoil(device, "truncated")
    with booted(device, append=f"androidboot.selinux={mode}", no_check=True) as guest:
        assert output(guest, "getprop init.svc.lighttpd") == "running"


def test_a_bad_service_is_named_and_the_rest_boots(device):
    line = device.append(
        "init.rc",
        """
        service no_type /system/bin/sleep 1001
            context system_u:system_r:absent_t
        service no_user /system/bin/sleep 1002
            context system_u:system_r:nap_t
            user absent
        service nap /system/bin/sleep 1003
            context system_u:system_r:nap_t
        """,
    )
    device.write("sepolicy/nap.te", "daemon_domain(nap)\n")
    with booted(device, no_check=True) as guest:
        running = domains(guest)
        assert running["nap_t"] == ["/system/bin/sleep 1003"]
        assert "lighttpd_t" in running
        assert "sleep 1001" not in str(running)
        logged = guest.log().splitlines()
    assert any(f"/init.rc:{line + 1}" in text and "absent_t" in text for text in logged)
    assert any(f"/init.rc:{line + 4}" in text and "absent" in text for text in logged)
