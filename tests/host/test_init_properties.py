"""The property service's protocol, rights and persistence, and reading rc files after boot."""

import struct

import pytest

from support.init_simulation import LIST, SET_V2, Scenario, message, message_v1

IDLE = "service a /a\n disabled\nservice ab /ab\n disabled\non init\n load_persist_props"
DEBUGGABLE = {"/default.prop": "ro.debuggable=1"}


def test_both_versions_set_and_only_the_second_replies():
    scenario = Scenario(IDLE).send(message_v1("one", "1")).send(message(SET_V2, "two", "2"))
    assert scenario.get("one").get("two").play().of("reply") == ["none", "0", "0 1", "0 2"]


def test_version_one_cuts_unterminated_fields():
    trace = Scenario(IDLE).send(message_v1("n" * 32, "v" * 92)).get("n" * 31).play()
    assert trace.of("reply")[1] == "0 " + "v" * 91


@pytest.mark.parametrize("request_", [message_v1("a", "1"), message(SET_V2, "name", "value")])
def test_every_prefix_of_a_request_waits_for_more(request_):
    scenario = Scenario(IDLE)
    for length in range(len(request_)):
        scenario.send(request_[:length])
    assert set(scenario.play().of("reply")) == {"incomplete"}


@pytest.mark.parametrize(
    ("request_", "result"),
    [
        (message(SET_V2, "n" * 255, "v" * 91), "0"),
        (message(SET_V2, "ro.long", "v" * 4096), "0"),
        (message(SET_V2, "a", "é☃"), "0"),
        *((message(SET_V2, bad, "v"), "0x10") for bad in ["", ".a", "a.", "a..b", "a/b", "a\nb"]),
        (message(SET_V2, "a\0b", "v"), "0x10"),
        (struct.pack("=II", SET_V2, 256), "0x10"),
        (struct.pack("=II", SET_V2, 0xFFFFFFFF), "0x10"),
        (message(SET_V2, "a", "v" * 92), "0x14"),
        (message(SET_V2, "a", b"\xc0\x80"), "0x14"),
        (message(SET_V2, "ro.long", "v" * 4097), "0x14"),
        (message(SET_V2, "sys.powerctl", "explode"), "0x14"),
        (message(SET_V2, "ro.boot.selinux", "permissive"), "0xb"),
        (message(SET_V2, "ctl.start", "nobody"), "0x20"),
        (message(SET_V2, "ctl.dance", "a"), "0x20"),
        (struct.pack("=I", 99), "0x1b"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[:24].hex(),
)
def test_results_are_androids(request_, result):
    assert Scenario(IDLE).send(request_).play().of("reply") == [result]


def test_ro_is_set_once_and_ctl_is_not_stored():
    scenario = Scenario(IDLE).set("ro.a", "1").set("ro.a", "2").set("ctl.start", "a")
    trace = scenario.get("ro.a").send(message(LIST)).play()
    assert trace.of("reply")[1:4] == ["0xb ro.a is read-only, and set already", "0", "0 1"]
    assert "|ro.a|1|" in trace.of("reply")[4] and "ctl." not in trace.of("reply")[4]


CONTEXTS = """\ufeff# é\r
net.dns.    u:r:dns_t\t\r
net.        u:r:net_t
net.dns.one u:r:one_t exact string
ctl.        u:r:ctl_t
ctl.start$a u:r:a_t exact  # not ab
sys.powerctl u:r:power_t"""


@pytest.mark.parametrize(
    ("name", "value", "label"),
    [
        ("net.x", "1", "net_t"),
        ("net.dns.one", "1", "one_t"),
        ("net.dns.one2", "1", "dns_t"),
        ("ctl.start", "a", "a_t"),
        ("ctl.start", "ab", "ctl_t"),
        ("ctl.stop", "a", "ctl_t"),
        ("sys.powerctl", "reboot", "power_t"),
    ],
)
def test_the_policy_decides_by_the_most_specific_label_even_for_root(name, value, label):
    scenario = Scenario(IDLE, {"/property_contexts": CONTEXTS})
    refused = scenario.set(name, value, context="u:r:other_t").get(name).play()
    assert refused.of("reply")[0].startswith("0x18 permission denied")
    assert refused.of("reply")[1] == "0" and not refused.of("spawn", "halt")
    assert scenario.set(name, value, uid=9, context=f"u:r:{label}").play().of("reply")[2] == "0"


@pytest.mark.parametrize("contexts", ["other u:r:a_t", "* u:r:a_t\nbroken", None])
def test_a_property_without_a_label_cannot_be_set(contexts):
    trace = Scenario(IDLE, {"/property_contexts": contexts}).set("a", "1").play()
    assert trace.of("reply") == ["0x18 permission denied: /property_contexts has no line for a"]


def test_without_selinux_only_root_controls_services_and_power():
    scenario = Scenario(IDLE, cmdline="androidboot.selinux=disabled")
    scenario.set("a", "1", uid=9).set("ctl.start", "a", uid=9).set("sys.powerctl", "reboot", uid=9)
    replies = scenario.set("ctl.start", "a").play().of("reply")
    assert [reply.split()[0] for reply in replies] == ["0", "0x18", "0x18", "0"]


def test_properties_come_from_the_command_line_and_from_files():
    scenario = Scenario(
        "import /init.${ro.hardware}.rc\n",
        {
            "/default.prop": "\ufeff# é\r\n a = x y \r\nnonsense\r\nctl.start=a\r\nb=",
            "/init.virt.rc": "on init\n load_system_props\n hostname ${a}/${ro.boot.n}/${c}",
            "/system/build.prop": "c=z",
        },
        'quiet androidboot.hardware=virt androidboot.n="1 2" androidboot.n=3\n',
    )
    trace = scenario.play()
    assert trace.marks == ["x y/1 2/z"]
    places = [error.split(": ")[0] for error in trace.of("error")]
    assert places == ["/default.prop:3", "/default.prop:4", "/proc/cmdline:1"]


def test_among_files_the_last_read_only_value_wins():
    files = {
        "/default.prop": "ro.a=1\rro.a=2\rro.b=1\rro.build.type=user\rro.debuggable=0",
        "/system/build.prop": "ro.b=2\nro.set=2\nro.boot.x=2\nro.build.type=eng\nro.debuggable=1",
    }
    script = "on init\n setprop ro.set 1\n load_all_props\n setprop ro.a 3\n hostname "
    script += "${ro.a}${ro.b}/${ro.set}${ro.boot.x}/${ro.build.type}${ro.debuggable}"
    trace = Scenario(script, files, "androidboot.x=1").play()
    assert trace.marks == ["22/11/user0"] and len(trace.of("error")) == 5


def test_properties_of_the_boot_have_defaults_that_give_way():
    script = """
        import /init.${ro.hardware}.rc
        on init
            hostname ${ro.hardware}/${ro.hardware:-own}/${ro.revision}/${ro.bootmode}
            setprop ro.hardware board
            setprop ro.hardware other
            hostname ${ro.hardware}
    """
    files = {"/init.unknown.rc": "on boot\n hostname imported"}
    trace = Scenario(script, files, "androidboot.mode=charger").get("ro.bootloader").play()
    assert trace.marks == ["unknown/own/0/charger", "board", "imported"]
    assert trace.of("reply") == ["0 unknown"] and len(trace.of("error")) == 1


def test_persistent_properties_are_loaded_and_saved():
    saved = {f"/data/property/{name}": "old" for name in ("persist.a", ".new", "ro.secure")}
    scenario = Scenario("on init\n setprop persist.a default\n load_persist_props", saved)
    trace = scenario.get("persist.a").get("ro.secure").set("persist.a", "new").set("b", "1").play()
    assert trace.of("reply")[:2] == ["0 old", "0"]
    assert trace.of("save") == ["/data/property/persist.a new"]


def test_a_value_that_cannot_be_saved_is_refused_and_triggers_nothing():
    scenario = Scenario(IDLE + "\non property:persist.a=*\n hostname ${persist.a}")
    scenario.set("persist.a", "old").file("/data-is-full", "").set("persist.a", "new")
    trace = scenario.get("persist.a").play()
    assert trace.of("reply")[1].endswith("No space left on device")
    assert (trace.of("reply")[2], trace.marks) == ("0 old", ["old"])


def test_clients_cannot_fill_memory_or_crowd_out_init():
    scenario = Scenario(IDLE).set("old", "1")
    for number in range(260):
        scenario.set(f"ro.fill.{number}", "v" * 4096)
    replies = scenario.set("old", "2").set("ctl.start", "a").get("init.svc.a").play().of("reply")
    assert replies[-4] == "0x24 properties have reached their limit of 1048576 bytes"
    assert replies[-3:] == ["0", "0", "0 running"]


def test_a_loaded_file_replaces_services_and_its_own_actions():
    scenario = Scenario(IDLE, DEBUGGABLE).set("ctl.start", "a")
    for version in "12":
        scenario.file("/new.rc", f"service a /a {version}\non property:x=*\n hostname {version}")
        scenario.load("/new.rc").set("x", "1").wait(5).set("ctl.restart", "a")
    trace = scenario.play()
    assert trace.of("spawn") == ["a as root: /a", "a as root: /a 1", "a as root: /a 2"]
    assert trace.marks == ["1", "2"]


def test_an_action_deleted_from_a_file_is_gone_once_that_is_loaded():
    scenario = Scenario(IDLE, {**DEBUGGABLE, "/new.rc": "on property:x=1\n hostname old"})
    scenario.load("/new.rc").set("x", "1").file("/new.rc", "# nothing").load("/new.rc")
    assert scenario.set("x", "1").play().marks == ["old"]


def test_a_file_may_be_loaded_while_its_old_action_runs():
    scenario = Scenario(IDLE, DEBUGGABLE)
    scenario.file("/new.rc", "on property:x=1\n exec -- /job\n hostname old").load("/new.rc")
    scenario.set("x", "1").file("/new.rc", "on property:x=1\n hostname new").load("/new.rc")
    assert scenario.exit("/job").set("x", "1").play().marks == ["old", "new"]


def test_a_bad_file_changes_nothing():
    bad = "service a /new\nservice c /c\non property:x=1\n hostname new\n chmod x /y"
    scenario = Scenario(IDLE, {**DEBUGGABLE, "/new.rc": bad}).load("/new.rc").load("/absent.rc")
    trace = scenario.set("x", "1").set("ctl.start", "c").set("ctl.start", "a").play()
    assert trace.of("reply")[0].startswith("0x20 /new.rc:5: error: 'x' is not an octal mode")
    assert "cannot read /absent.rc" in trace.of("reply")[1]
    assert (trace.of("spawn"), trace.marks) == (["a as root: /a"], [])


@pytest.mark.parametrize(
    ("defaults", "context"),
    [("", "any"), ("ro.debuggable=1\nro.build.type=user", "any"), ("ro.debuggable=1", "u:r:x_t")],
)
def test_loading_takes_a_debuggable_build_and_the_right(defaults, context):
    scenario = Scenario(IDLE, {"/default.prop": defaults, "/new.rc": "service c /c"})
    trace = scenario.load("/new.rc", context=context).set("ctl.start", "c").play()
    assert trace.of("reply")[0].startswith("0x18") and not trace.started
