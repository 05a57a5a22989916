"""What apps, greedy services and init itself cannot do."""

import errno
import re
from pathlib import Path

import pytest

from handset.build import toolchain
from handset.host import paths
from support import apk
from support.devices import TestDevice
from support.guest import assert_denied, booted, domains, eventually, output, wait_until
from support.products import PLATFORM
from support.web import get

HERE = Path(__file__).parent
DAEMONS = paths.PRODUCT / "device/daemons"
PLATFORM_APP = "org.example.platform"
# Every step towards a fork or a policy load but the last, which no device can grant.
ALMOST = """
    allow init_t policy_file_t:file file_read;
    allow untrusted_app_t self:unix_stream_socket socket_client;
    allow untrusted_app_t zygote_socket_t:sock_file write;
"""
SERVICES = """
    service forker /system/bin/misbehave fork
        context system_u:system_r:greedy_t
        user nobody
        rlimit nproc 20 20
        stdio_to_kmsg
        disabled

    service eater /system/bin/misbehave memory
        context system_u:system_r:greedy_t
        user nobody
        rlimit as 16777216 16777216
        stdio_to_kmsg
        disabled

    service mover /system/bin/mover move
        context system_u:system_r:mountd_t
        stdio_to_kmsg
        oneshot
        disabled

    service rewriter /system/bin/rewriter rewrite
        context system_u:system_r:zygote_t
        stdio_to_kmsg
        oneshot
        disabled

    on property:debug.escape=1
        setenforce 0
        loadpolicy /se-policy
        write /proc/1/attr/current system_u:system_r:init_early_t
        setprop debug.escape done
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    sources = [HERE / "android_curious_app.c", *sorted(DAEMONS.glob("framework/*.h"))]
    flags = ["-shared", "-fPIC", f"-I{DAEMONS}"]
    code = toolchain.dynamic(PLATFORM).program("curious-app", sources, flags).read_bytes()

    device = TestDevice(tmp_path_factory.mktemp("android") / "device")
    device.write("sdcard/curious.apk", apk.archive(code=code))
    device.write(f"system/app/{PLATFORM_APP}/app.so", code)
    label = r"/data/data/org\.example\.platform(/.*)? system_u:object_r:platform_app_data_t"
    device.append("sepolicy/file_contexts", f"{label}\n")
    for name in ("misbehave", "mover", "rewriter"):
        device.add_program(name, HERE / "android_misbehave.c")
    device.write("sepolicy/greedy.te", "daemon_domain(greedy)\n")
    device.write("sepolicy/curious.te", ALMOST)
    device.append("init.rc", SERVICES)
    # `handset check` would object to the last action, rightly.
    with booted(device, kernel="tuned", memory=64, no_check=True) as guest:
        output(guest, "service wait contacts && service call contacts add Ada 555-0100")
        wait_until(guest, "pm install /sdcard/notes.apk && pm install /sdcard/curious.apk")
        output(guest, "am start org.sehandset.notes secret")
        # Out of the way with the modes, so that only the policy is left to refuse.
        output(guest, "chmod -R a+rwX /dev/socket/zygote /data/data/org.sehandset.contacts")
        yield guest


def trials_of(guest, package):
    results = f"/data/data/{package}/results"
    output(guest, f"am force-stop {package} && rm -f {results} && am start {package}")
    wait_until(guest, f"[ -e {results} ]")
    lines = output(guest, f"cat {results}").splitlines()
    return {trial: int(value) for trial, value in map(str.split, lines)}


@pytest.fixture(scope="module")
def untrusted(guest):
    return trials_of(guest, apk.PACKAGE)


def test_an_app_keeps_nothing_of_zygote_and_cannot_return(guest, untrusted):
    assert untrusted["descriptors"] == 3
    assert untrusted["setuid"] == errno.EPERM
    assert untrusted["setcon"] == errno.EACCES
    assert_denied(guest, "untrusted_app_t", "untrusted_app_t", "file", "write")


def test_only_system_server_may_ask_for_a_fork(guest, untrusted):
    assert untrusted["zygote"] == errno.EACCES
    assert_denied(guest, "untrusted_app_t", "zygote_t", "unix_stream_socket", "connectto")


def test_an_untrusted_app_reads_neither_the_contacts_nor_another_apps_files(guest, untrusted):
    assert untrusted["contacts-file"] == untrusted["notes-file"] == errno.EACCES
    assert_denied(guest, "untrusted_app_t", "platform_app_data_t", "dir", "search")
    assert trials_of(guest, PLATFORM_APP)["contacts-file"] == 0


def test_the_policy_decides_who_finds_a_service(guest, untrusted):
    assert untrusted["find-contacts"] == untrusted["find-package"] == 0
    denial = assert_denied(
        guest, "untrusted_app_t", "contacts_service_t", "service_manager", "find"
    )
    assert denial.fields["service"] == "contacts"
    assert "Ada" in output(guest, "service call contacts list")
    assert "package:" in output(guest, "runcon system_u:shell_r:shell_t pm list")


def test_the_policy_decides_who_adds_a_service(guest, untrusted):
    assert untrusted["add-package"] == trials_of(guest, PLATFORM_APP)["add-package"] == 0
    assert_denied(guest, "platform_app_t", "system_service_t", "service_manager", "add")
    assert f"package:{PLATFORM_APP}" in output(guest, "pm list")


def test_force_stop_reaches_a_process_that_the_app_detached(guest):
    output(guest, f"am start {apk.PACKAGE} detach")
    wait_until(guest, f"[ -e /data/data/{apk.PACKAGE}/detached ]")
    assert apk.PACKAGE in domains(guest)["untrusted_app_t"]
    output(guest, f"am force-stop {apk.PACKAGE}")
    eventually(lambda: domains(guest)["untrusted_app_t"] == ["org.sehandset.notes"])


def test_greedy_services_under_rlimit_do_not_take_the_handset_down(guest):
    output(guest, "start eater")
    eventually(lambda: "memory refused after 15 MB" in guest.log())
    output(guest, "start forker")
    eventually(lambda: f"fork refused with errno {errno.EAGAIN}" in guest.log())
    assert len(domains(guest)["greedy_t"]) == 20

    assert get(guest, "/")[0] == 200
    assert "Started" in output(guest, "am start org.sehandset.notes")
    assert "Out of memory" not in guest.log()
    output(guest, "stop forker; stop eater")
    eventually(lambda: "greedy_t" not in domains(guest))


def errno_after(guest, attempt):
    pattern = re.compile(rf"{attempt} ended with errno (\d+)")
    eventually(lambda: pattern.search(guest.log()))
    return int(pattern.search(guest.log())[1])


def test_a_domain_that_may_write_its_files_in_proc_cannot_rewrite_its_code(guest):
    output(guest, "start rewriter")
    assert errno_after(guest, "writing data") == 0
    assert errno_after(guest, "writing code") == errno.EIO


def test_mountd_cannot_move_another_mount_away(guest):
    output(guest, "start mover")
    assert errno_after(guest, "move") == errno.EINVAL
    assert " /tmp tmpfs " in output(guest, "cat /proc/mounts")
    output(guest, "setprop ctl.restart mountd")


def test_init_cannot_undo_its_own_confinement(guest):
    output(guest, "setprop debug.escape 1")
    wait_until(guest, '[ "$(getprop debug.escape)" = done ]')
    assert_denied(guest, "init_t", "security_t", "security", "setenforce")
    assert_denied(guest, "init_t", "security_t", "security", "load_policy")
    assert_denied(guest, "init_t", "init_t", "process", "setcurrent")
    assert output(guest, "getenforce") == "Enforcing"
    assert output(guest, "cat /proc/1/attr/current").startswith("system_u:system_r:init_t")
    # The administrator can.
    assert output(guest, "setenforce 0 && getenforce && setenforce 1") == "Permissive"
