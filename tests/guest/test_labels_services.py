"""One set of sources on both kernels: labels, entry points and plain type transitions."""

from pathlib import Path

import pytest

from support.devices import TestDevice
from support.guest import assert_denied, assert_no_denials, booted, eventually, output, wait_until
from support.policies import service

# By service: its program and arguments, and the domain that its `context` names.
SERVICES = {
    "own": ("/system/bin/own", "own_t"),
    "plain": ("/system/bin/plain", None),
    "one": ("/system/bin/shared", "one_t"),
    "two": ("/system/bin/shared", "two_t"),
    "sleeper": ("/system/bin/sleep 9999", "sleeper_t"),
    "scripted": ("/system/bin/script", "scripted_t"),
    "inline": ('/system/bin/sh -c "sleep 9999; true"', "inline_t"),
    "early": ("/sbin/early", "early_t"),
    "tenant": ("/data/tenant", "tenant_t"),
}
TE = "type own_data_t, file_type, data_file_type;\n"
CONTEXTS = """
/system/bin/plain   system_u:object_r:plain_exec_t
/data/own(/.*)?     system_u:object_r:own_data_t
"""


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    device = TestDevice(tmp_path_factory.mktemp("services") / "device")
    device.add_program("idle", Path(__file__).with_name("labels_idle.c"))
    program = (device.folder / "system/bin/idle").read_bytes()
    for name in ("own", "plain", "shared"):
        device.write(f"system/bin/{name}", program, executable=True)
    for name in ("root/sbin/early", "data/tenant"):
        device.write(name, program, executable=True)
    device.write("system/bin/script", "#!/system/bin/sh\nsleep 9999\ntrue\n", executable=True)
    device.write("data/own/file", "text")
    device.write("sepolicy/foo.te", "".join(f"daemon_domain({name})\n" for name in SERVICES) + TE)
    device.write("sepolicy/file_contexts", CONTEXTS)
    device.append("init.rc", "".join(service(name, *how) for name, how in SERVICES.items()))
    device.append("init.rc", service("homeless", "/system/bin/shared") + "    disabled\n")
    device.append("init.rc", service("linked", "/data/link", "own_t") + "    disabled\n")
    return device


@pytest.fixture(scope="module", params=["tuned", "stock"])
def kernel(request):
    return request.param


@pytest.fixture(scope="module")
def guest(sources, kernel):
    # `handset check` rightly objects to the service that has no domain.
    with booted(sources, kernel=kernel, no_check=True) as running:
        yield running


def process_types(guest):
    return {word.split(":")[2] for word in output(guest, "ps -Z").split() if ":system_r:" in word}


def test_every_service_runs_in_its_domain_without_a_denial(guest):
    eventually(lambda: {f"{name}_t" for name in SERVICES} <= process_types(guest), "every start")
    wait_until(guest, "[ $(pidof sleep | wc -w) = 3 ]")
    assert_no_denials(guest)


def test_files_have_their_labels_or_those_of_their_mount(guest, kernel):
    expected = {
        "/system/bin/own": ("own_exec_t", "system_file_t"),
        "/system/bin/plain": ("plain_exec_t", "system_file_t"),
        "/system/bin/shared": ("shared_entry_t", "system_file_t"),
        "/system/bin/toybox": ("toybox_entry_t", "system_file_t"),
        "/data/own/file": ("own_data_t", "data_file_t"),
        "/data/tenant": ("tenant_exec_t", "data_file_t"),
        "/sbin/early": ("early_exec_t", "early_exec_t"),
        "/dev/ttyAMA0": ("console_device_t", "console_device_t"),
    }
    listing = [line.split() for line in output(guest, f"ls -Z {' '.join(expected)}").splitlines()]
    found = {path: context.split(":")[2] for context, path in listing}
    assert found == {path: types[kernel == "stock"] for path, types in expected.items()}


def test_a_shared_program_does_not_lend_its_domain_to_a_service_without_one(guest):
    guest.run("start", "homeless")
    eventually(lambda: "homeless" in guest.log(), "init's complaint")
    assert output(guest, "getprop init.svc.homeless") != "running"
    assert output(guest, "pidof shared | wc -w") == "2"


def test_only_its_program_enters_a_domain_where_files_have_labels(guest, kernel):
    def start_through_link(program):
        output(guest, f"ln -sf /system/bin/{program} /data/link && start linked")

    start_through_link("own")
    wait_until(guest, "pidof link")
    output(guest, "stop linked")
    wait_until(guest, "! pidof link")
    assert_no_denials(guest)

    start_through_link("idle")
    if kernel == "stock":
        wait_until(guest, "pidof link")  # all of /system has one label there
    else:
        eventually(guest.denials, "the refusal")
        assert_denied(guest, "own_t", "system_file_t", "file", "entrypoint")
        assert guest.sh("pidof link").status != 0
