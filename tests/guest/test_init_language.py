"""What only a real kernel can show of the rc language: identities, labels, devices, denials."""

import re
import shutil
import struct

import pytest

from handset.host import processes
from support import init_simulation as wire
from support import products
from support.devices import TestDevice
from support.guest import assert_denied, booted, eventually, output, wait_until
from support.init_builds import DRIVERS

PROBE = "system_u:system_r:probe_t"
AS_SHELL = "runcon system_u:shell_r:shell_t"

SCRIPT = f"""
service probe /system/bin/helper pause
    context {PROBE}
    user www-data
    group www-data log 4242
    capabilities NET_BIND_SERVICE
    ioprio be 6
    priority -5
    namespace pid
    writepid /run/probe.pid
    socket probe stream+listen 0660 shell log

service no_user /system/bin/helper pause
    context {PROBE}
    user nemo
service no_context /system/bin/helper pause
    context system_u:system_r:nemo_t
service no_domain /system/bin/sleep 1000
service init_domain /system/bin/sleep 1000
    context system_u:system_r:init_t
service no_transition /system/bin/sleep 1000
    context system_u:system_r:stranger_t
service no_socket /system/bin/sleep 1000
    context system_u:system_r:stranger_t
    socket stranger dgram 0600
service no_file /system/bin/helper pause
    context {PROBE}
    file /dev/mtd/mtd1 w

service target /system/bin/helper pause
    context {PROBE}
    disabled
service target2 /system/bin/helper pause
    context {PROBE}
    disabled

on property:debug.plug=1
    insmod /system/mtdram.ko total_size=1024 erase_size=64
    setprop debug.plugged 1
on property:debug.chcon=1
    chcon /system/mtdram.ko system_u:object_r:probe_exec_t
"""

POLICY = """
daemon_domain(probe)
allow probe_t self:unix_stream_socket socket_use;
type probe_socket_t, file_type;
type plugged_device_t, file_type, dev_type;

# A domain that init may not enter.
type stranger_t, domain;
role system_r types stranger_t;

type target_prop_t, property_type;
sets_property(shell_t, target_prop_t)
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    device = TestDevice(tmp_path_factory.mktemp("init") / "device")
    device.append("init.rc", SCRIPT)
    # Both spellings in one boot: transitions must be computed from the domain that init is in.
    early = "system_u:system_r:init_early_t"
    device.replace("init.rc", f"write /proc/1/attr/current {early}", f"setcon {early}")
    device.write("sepolicy/probe.te", POLICY)
    device.write(
        "sepolicy/file_contexts",
        """
        /dev/socket/probe  system_u:object_r:probe_socket_t
        /dev/mtd/mtd3      system_u:object_r:plugged_device_t
        """,
    )
    device.write(
        "sepolicy/property_contexts", "ctl.start$target system_u:object_r:target_prop_t exact\n"
    )
    device.write(
        "root/ueventd.rc",
        """
        /dev/null     0666 root root
        /dev/*random  0666 root root
        /dev/vport*   0660 root log
        /dev/kmsg     0640 root log
        /dev/mtd/mtd[23] 0640 shell log
        /sys/class/mtd/mtd[23] bitflip_threshold 0660 shell log
        """,
    )
    (device.folder / "system/bin").mkdir(exist_ok=True)
    device.add_program("helper", DRIVERS / "helper.c")
    modules = products.product(kernel="stock").kernel.folder / "modules"
    shutil.copy(modules / "mtdram.ko", device.folder / "system")
    with booted(device, kernel="stock", no_check=True) as running:
        yield running


def described(guest, path):
    return output(guest, f"stat -c '%a %U %G %C' {path}").replace("system_u:object_r:", "")


def last_failure(guest, service):
    wait_until(guest, f"[ $(getprop init.svc.{service}) = stopped ]")
    return output(guest, f"initctl status {service}").splitlines()[1].split(maxsplit=5)[5]


def test_a_service_has_the_identity_that_it_was_given(guest):
    pid = output(guest, "getprop init.svc_debug_pid.probe")
    wait_until(guest, f"grep -q helper /proc/{pid}/cmdline")
    lines = output(guest, f"cat /proc/{pid}/status").splitlines()
    status = {line.split(":")[0]: line.split()[1:] for line in lines}
    assert status["Uid"] == status["Gid"] == ["33"] * 4
    assert status["Groups"] == ["1007", "4242"]
    assert status["CapEff"] == status["CapBnd"] == ["0000000000000400"]
    assert status["NSpid"] == [pid, "1"] and output(guest, "cat /run/probe.pid") == pid
    assert output(guest, f"cat /proc/{pid}/attr/current").strip("\0") == PROBE
    assert output(guest, f"cat /proc/{pid}/stat").split()[18] == "-5"
    assert re.fullmatch(r"(?i)best.effort: prio 6", output(guest, f"ionice -p {pid}"))
    row = output(guest, "initctl status probe").splitlines()[1].split()
    assert row == ["probe", "running", pid, PROBE, "0", "-"]


def test_a_socket_and_its_file_are_labelled_apart(guest):
    pid = output(guest, "getprop init.svc_debug_pid.probe")
    assert described(guest, "/dev/socket/probe") == "660 shell log probe_socket_t"
    # The policy lets probe_t use only sockets of its own type; exec would have closed another.
    links = output(guest, f"readlink /proc/{pid}/fd/*").splitlines()
    assert [link.split(":")[0] for link in links] == ["/dev/null"] * 3 + ["socket"]
    assert not [denial for denial in guest.denials() if denial.source == "probe_t"]


@pytest.mark.parametrize(
    ("service", "cause"),
    [
        ("no_user", "unknown user 'nemo'"),
        ("no_context", "the policy has no context system_u:system_r:nemo_t"),
        ("no_domain", "it would stay in init's domain"),
        ("init_domain", "it would stay in init's domain"),
    ],
)
def test_a_failed_start_names_its_cause(guest, service, cause):
    assert last_failure(guest, service).startswith(f"cannot start: {cause}")
    assert re.search(rf"init: /init.rc:\d+: service {service} cannot start", guest.log())


@pytest.mark.parametrize(
    ("service", "step", "denial"),
    [
        ("no_transition", "execute /system/bin/sleep", "stranger_t process transition"),
        ("no_socket", "create the socket stranger", "stranger_t unix_dgram_socket create"),
        ("no_file", "open /dev/mtd/mtd1", "recovery_device_t chr_file write"),
    ],
)
def test_a_denied_start_names_step_errno_and_permission(guest, service, step, denial):
    target, tclass, permission = denial.split()
    assert re.fullmatch(
        rf"cannot start: cannot {step}.*: Permission denied; SELinux denies {tclass} "
        rf"{{ {permission} }} to system_u:system_r:init_t on \S+:{target}",
        last_failure(guest, service),
    )
    assert_denied(guest, "init_t", target, tclass, permission)


def test_chcon_on_a_file_system_without_labels_points_to_context(guest):
    output(guest, "setprop debug.chcon 1")
    eventually(lambda: re.search(r"chcon: .* cannot hold labels; .* 'context'", guest.log()))


def test_nodes_get_owner_mode_and_label_at_boot_and_on_hot_plug(guest):
    assert described(guest, "/dev/mtd/mtd2") == "640 shell log flash_device_t"
    assert described(guest, "/dev/block/vda") == "600 root root system_device_t"
    assert guest.sh("[ -e /dev/mtd/mtd3 ]").status == 1

    output(guest, "setprop debug.plug 1")
    wait_until(guest, '[ "$(getprop debug.plugged)" ]')
    assert described(guest, "/dev/mtd/mtd3") == "640 shell log plugged_device_t"
    assert described(guest, "/dev/mtd/mtd3ro") == "600 root root flash_device_t"
    for number in (2, 3):
        attribute = f"/sys/class/mtd/mtd{number}/bitflip_threshold"
        assert described(guest, attribute) == "660 shell log sysfs_t"

    output(guest, "rmmod mtdram")
    wait_until(guest, "[ ! -e /dev/mtd/mtd3 ]")


def test_both_protocol_versions_pass_through_the_policy(guest):
    def send(request):
        return guest.sh(f"{AS_SHELL} helper relay", stdin=request).stdout

    assert send(wire.message_v1("debug.one", "1")) == b""
    assert send(wire.message(wire.SET_V2, "debug.two", "2")) == struct.pack("=I", 0)
    assert send(wire.message_v1("other.one", "1")) == b""
    assert send(wire.message(wire.SET_V2, "other.two", "2")) == struct.pack("=I", 0x18)
    names = "debug.one debug.two other.one other.two"
    assert output(guest, f"for n in {names}; do getprop $n -; done").split() == ["1", "2", "-", "-"]
    assert_denied(guest, "shell_t", "default_prop_t", "property_service", "set")


def test_the_right_to_start_one_service_covers_no_other(guest):
    refused = guest.sh(f"{AS_SHELL} start target2")
    assert refused.status == 1
    assert (
        b"the policy does not let system_u:shell_r:shell_t set ctl.start$target2" in refused.stderr
    )
    assert_denied(guest, "shell_t", "control_prop_t", "property_service", "set")
    output(guest, f"{AS_SHELL} start target")
    assert output(guest, "getprop init.svc.target; getprop init.svc.target2 -") == "running\n-"


def test_init_itself_was_denied_nothing_else(guest):
    denials = [denial for denial in guest.denials() if denial.source in ("init_t", "init_early_t")]
    assert {denial.target for denial in denials} <= {"stranger_t", "recovery_device_t"}


def test_commands_that_the_base_policy_keeps_from_init(device):
    """A permissive boot shows that they work for a policy that allows them."""
    device.write("sepolicy/switch.te", "bool test_switch false;\ndaemon_domain(probe)\n")
    device.write("folder/hello", "from a loop device")
    image = device.folder / "system/image"
    processes.require("squashfs-tools")
    processes.run(["mksquashfs", device.folder / "folder", image, "-comp", "lz4"])
    device.append(
        "init.rc",
        f"""
        service apart /system/bin/unshare -n sleep 1000
            context {PROBE}
        service joiner /system/bin/sh -c "ls /sys/class/net > /run/interfaces"
            context {PROBE}
            enter_namespace net /run/netns
            disabled
        on property:debug.go=1
            symlink /proc/${{init.svc_debug_pid.apart}}/ns/net /run/netns
            exec_start joiner
            setsebool test_switch on
            sysclktz -60
            device /dev/mtd/mtd2* 0604 shell log
            mkdir /run/loop
            mount squashfs loop@/system/image /run/loop ro
            setprop debug.done 1
        on property:debug.go=2
            umount /run/loop
            setenforce 1
        """,
    )
    with booted(device, permissive=True, no_check=True) as guest:
        devices = f"/proc/{output(guest, 'getprop init.svc_debug_pid.apart')}/net/dev"
        wait_until(guest, f"grep -q lo: {devices} && ! grep -q eth0 {devices}")
        output(guest, "setprop debug.go 1")
        wait_until(guest, '[ "$(getprop debug.done)" ]')
        assert "eth0" in output(guest, "ls /sys/class/net")
        inside = output(guest, "cat /run/interfaces").split()
        assert "lo" in inside and "eth0" not in inside
        assert output(guest, "cat /selinux/booleans/test_switch") == "1 1"
        assert output(guest, "stat -c '%a %U' /dev/mtd/mtd2ro") == "604 shell"
        assert output(guest, "cat /run/loop/hello") == "from a loop device"
        output(guest, "setprop debug.go 2")
        wait_until(guest, "[ $(getenforce) = Enforcing ] && [ ! -e /sys/block/loop0/loop ]")
        assert not re.findall(r"init: /init.rc:\d+: \w+: .*", guest.log())
