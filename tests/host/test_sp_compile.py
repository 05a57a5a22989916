"""Each .sp statement, as libsepol sees its result. test_sp_model.py covers path rules at large."""

import pytest

from handset.bench.suites.policy import TEN_DAEMONS_BYTES, write_daemons
from handset.model.labels import type_of
from support.devices import TestDevice
from support.policies import compiled
from support.sp import Compiled, block, errors

FOO = """\
    program /system/bin/foo;
    include daemon.sp;
    allow /var/log/* a,c;
    allow /data/foo/** r,s;
    allow /data/also/** s,r;
    deny /etc/secret;
    allow /dev/rtc0 r;
    allow /proc/meminfo r;
    allow /proc/sys/net/** r,o;
    deny /proc/sys/net/ipv6/**;
    allow /proc/net/tcp r;
    allow /sdcard/** r;
    allowtmp -dir /tmp -name auto r,w;
    allownet -protocol tcp -port 80,8000-8010 server;
    allownet -protocol tcp -port 443 client;
    allownet -protocol packet use;
    allowcom -unix bar_t w;
    allowcom -sig bar_t n;
    allowpriv cap_chown,cap_kill,setrlimit;
    denypriv cap_kill;
    allowprop debug.foo.,foo.;
    allowbinder bar_t;
    allowdbus bar_t;
"""
BAR = """\
    domain_trans foo_t /system/bin/bar;
    allowtmp -dir /tmp -name auto o;
    allow foo_tmp_t r;
    allowfs sysfs r,s;
    allownet -protocol tcp -port 8005 server;
    allowpriv login;
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    device = TestDevice(tmp_path_factory.mktemp("sp") / "device")
    for name in ("foo", "bar"):
        device.write(f"system/bin/{name}", "program", executable=True)
    (device.folder / "root/var").symlink_to("/data/var")
    (device.folder / "root/etc").symlink_to("system/etc")
    device.write("sepolicy/foo.sp", block("foo_t", FOO))
    device.write("sepolicy/bar.sp", block("bar_t", BAR) + block("baz_t", "domain_trans bar_t;"))
    device.write("sepolicy/bar.te", "daemon_domain(bar)\nallow baz_t foo_tmp_t:file getattr;")
    return Compiled(device)


def test_paths_go_by_whole_names_and_through_links(built):
    assert built.may("foo_t", "/data/var/log/messages", "append create")
    assert not built.may("foo_t", "/data/var/log/messages", "write")
    assert not built.may("foo_t", "/data/var/logfile", "append")
    assert not built.may("foo_t", "/data/var/log/old/messages", "append")


def test_paths_with_the_same_access_share_a_type(built):
    assert built.labels.type_of("/data/foo/x") == built.labels.type_of("/data/also/y/z")


def test_deny_takes_away_what_the_base_policy_gives_every_domain(built):
    assert not built.may("foo_t", "/system/etc/secret", "read")
    assert built.may("foo_t", "/system/etc/other", "read")
    assert built.may("bar_t", "/system/etc/secret", "read")


def test_one_device_of_a_pattern(built):
    assert built.may("foo_t", "/dev/rtc0", "open read", "chr_file")
    assert not built.may("foo_t", "/dev/rtc1", "read", "chr_file")
    assert built.may("sysadm_t", "/dev/rtc0", "open write", "chr_file")


@pytest.mark.parametrize(
    ("domain", "filesystem", "path", "permission", "allowed"),
    [
        ("foo_t", "proc", "/meminfo", "read", True),
        ("foo_t", "proc", "/uptime", "read", False),
        ("foo_t", "proc", "/net/tcp", "read", True),
        ("foo_t", "proc", "/net/udp", "read", False),
        ("foo_t", "proc", "/sys/net/ipv4/ip_forward", "write", True),
        ("foo_t", "proc", "/sys/net/ipv6/conf/all/forwarding", "write", False),
        ("init_t", "proc", "/sys/net/ipv4/ip_forward", "write", True),
        ("bar_t", "proc", "/meminfo", "read", False),
        ("bar_t", "sysfs", "/devices/x", "read", True),
        ("foo_t", "vfat", "/x", "read", True),
        ("foo_t", "vfat", "/x", "write", False),
    ],
)
def test_file_systems_without_file_contexts(built, domain, filesystem, path, permission, allowed):
    label = built.policy.genfs(filesystem, path, "file")
    assert bool(built.policy.decide(domain, label, "file", permission)) == allowed


def test_temporary_files_are_private(built):
    directory = built.labels.type_of("/tmp", "dir")
    made = {d: type_of(built.policy.transition(d, directory, "file")) for d in ("foo_t", "bar_t")}
    assert made == {"foo_t": "foo_tmp_t", "bar_t": "bar_tmp_t"}
    assert built.policy.decide("foo_t", directory, "dir", "add_name remove_name")
    assert built.policy.decide("bar_t", "foo_tmp_t", "file", "read")
    assert built.policy.decide("sysadm_t", "bar_tmp_t", "file", "read unlink")
    assert built.policy.decide("bar_tmp_t", "tmpfs_t", "filesystem", "associate")
    assert not built.policy.allowed("foo_t", "bar_tmp_t", "file")
    assert not built.may("foo_t", "/tmp/others", "read")


@pytest.mark.parametrize(
    ("permission", "port", "domains"),
    [
        ("name_bind", 80, {"foo_t", "lighttpd_t"}),
        ("name_bind", 8000, {"foo_t", "sysadm_t"}),
        ("name_bind", 8005, {"foo_t", "bar_t", "sysadm_t"}),
        ("name_bind", 8011, {"sysadm_t"}),
        ("name_bind", 443, {"sysadm_t"}),
        ("name_connect", 443, {"foo_t", "sysadm_t"}),
        ("name_connect", 8000, {"sysadm_t"}),
    ],
)
def test_ports(built, permission, port, domains):
    label, asked = built.policy.port("tcp", port), ("foo_t", "bar_t", "lighttpd_t", "sysadm_t")
    assert {d for d in asked if built.policy.decide(d, label, "tcp_socket", permission)} == domains


@pytest.mark.parametrize(
    ("access", "allowed"),
    [
        ("foo_t foo_t capability chown", True),
        ("foo_t foo_t capability kill", False),
        ("foo_t foo_t process setrlimit", True),
        ("foo_t foo_t packet_socket create", True),
        ("foo_t foo_t rawip_socket create", False),
        ("foo_t bar_t unix_stream_socket connectto", True),
        ("bar_t foo_t unix_stream_socket connectto", False),
        ("foo_t bar_t process signull", True),
        ("foo_t bar_t process sigkill", False),
        ("foo_t bar_t binder call", True),
        ("bar_t foo_t binder call", False),
        ("foo_t binder_device_t chr_file ioctl", True),
        ("foo_t bar_t dbus send_msg", True),
        ("foo_t dbusd_t unix_stream_socket connectto", True),
        ("foo_t logd_t unix_dgram_socket sendto", True),
        ("foo_t bar_t process transition", True),
        ("bar_t baz_t process dyntransition", True),
        ("foo_t baz_t process dyntransition", False),
        ("bar_t shell_t process transition", True),
        ("foo_t shell_t process transition", False),
    ],
)
def test_powers(built, access, allowed):
    assert bool(built.policy.decide(*access.split())) == allowed


def test_programs_lead_into_their_domains(built):
    for parent, name in (("init_t", "foo"), ("foo_t", "bar")):
        label = built.labels.type_of(f"/system/bin/{name}")
        assert type_of(built.policy.transition(parent, label, "process")) == f"{name}_t"
        assert built.policy.decide(parent, label, "file", "execute")
        assert built.policy.decide(f"{name}_t", label, "file", "entrypoint")
    assert not built.may("foo_t", "/system/bin/bar", "entrypoint")


def test_properties(built):
    lines = built.result.context_files["property_contexts"].read_text().splitlines()
    labels = dict(line.split() for line in lines if line.strip() and not line.startswith("#"))

    def setters(prefix):
        asked = ("foo_t", "shell_t", "sysadm_t")
        return {
            d for d in asked if built.policy.decide(d, labels[prefix], "property_service", "set")
        }

    assert setters("foo.") == {"foo_t", "sysadm_t"}
    assert setters("debug.foo.") == {"foo_t", "shell_t", "sysadm_t"}
    assert setters("debug.") == {"shell_t", "sysadm_t"}


@pytest.mark.parametrize(
    "line",
    [
        "allow /system/etc/foo.conf o;",
        "allow /data/foo/** w,x;",
        "allow /data/property/persist.foo r;",
        "allowdev -root /dev; allow /dev/mtd/mtd0 r;",
        "allowtmp -dir /tmp -name auto w,x;",
        "allownet -protocol tcp -port 5000-6000 server;",
        "allowpriv execmem;",
    ],
)
def test_the_base_neverallows_hold_for_new_types(device, line):
    device.write("sepolicy/foo.sp", block("foo_t", line))
    name, number, message, _ = errors(device)[0]
    assert (name, number) == ("foo.sp", 3)
    assert "breaks the neverallow at" in message


def test_an_exception_is_claimed_in_a_te_file(device):
    device.write("sepolicy/foo.sp", block("foo_t", "allowpriv execmem;"))
    device.write("sepolicy/foo.te", "claim_exception(foo_t, execmem)\n")
    assert Compiled(device).policy.decide("foo_t", "foo_t", "process", "execmem")


def test_rules_that_cannot_mean_anything_are_errors(device):
    lines = {
        "allow /data/www r;": "/data/www is a directory",
        "allow /data/www/index.html/** r;": "is not a directory",
        "allow /sdcard/music/** r;": "has one label",
        "allow /proc/1/status r;": "a process id",
        "allow /sys/class/* r;": "go by prefix",
        "allowtmp -dir /data/tmp -name auto w;": "does not depend on who creates it",
        "allowfs jffs2 r;": "not a pseudo file system",
        "allowcom -unix lightpd_t w;": "there is no domain lightpd_t",
        "allow nothing_t r;": "there is no type nothing_t",
    }
    device.write("sepolicy/foo.sp", block("foo_t", *lines))
    found = errors(device)
    assert [number for _, number, _, _ in found] == list(range(3, 3 + len(lines)))
    assert all(said in one[2] for said, one in zip(lines.values(), found, strict=True))


def test_warnings(device):
    device.write(
        "sepolicy/foo.sp", block("foo_t", "allow /dev/rtc0 r;", "allow /data/bar/state r;")
    )
    device.write("sepolicy/bar.sp", block("bar_t", "allow /data/bar/* w;"))
    found = {warning.location.line: warning.message for warning in compiled(device).warnings}
    assert "only after allowdev" in found[3]
    assert "bar_t cannot replace it by renaming" in found[4]


def test_ten_daemons_are_small_and_compile_to_the_same_bytes_anywhere(device, tmp_path):
    before = compiled(device).binary.stat().st_size
    twin = TestDevice(tmp_path / "elsewhere")
    for one in (device, twin):
        write_daemons(one.folder / "sepolicy", 10)
    binary = compiled(device).binary.read_bytes()
    assert len(binary) - before <= TEN_DAEMONS_BYTES
    assert binary == compiled(twin).binary.read_bytes()


def test_lighttpd_reads_its_pages_appends_to_its_log_and_nothing_else_in_data(device):
    built = Compiled(device)
    paths = {rule.path for rule in built.labels.rules if rule.path.startswith("/data")}
    reached = {
        f"{path}/x": found
        for path in paths
        if (
            found := {
                p
                for p in ("read", "write", "append", "unlink")
                if built.may("lighttpd_t", f"{path}/x", p)
            }
        )
    }
    assert reached == {"/data/www/x": {"read"}, "/data/log/lighttpd/x": {"append"}}
