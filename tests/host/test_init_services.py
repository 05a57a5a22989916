"""Supervision and shutdown, on a fake clock."""

import pytest

from support.init_simulation import Scenario

BOOT = "\non boot\n class_start default\n"


def booted(script, **more):
    return Scenario(script, policy="\non early-init\n loadpolicy /se-policy" + BOOT, **more)


def test_a_restart_is_due_five_seconds_after_the_last_start():
    trace = booted("service a /a").wait(2).exit("a", 1).wait(20).exit("a").play()
    assert trace.starts("a") == [0, 5000, 22000]
    assert trace.of("sweep") == ["a", "a"]


@pytest.mark.parametrize(
    ("status", "period", "starts"),
    [(0, 2, [0, 2000, 4000, 6000]), (1, 2, [0, 5000]), (1, 7, [0, 7000])],
)
def test_a_short_restart_period_applies_only_after_a_clean_exit(status, period, starts):
    trace = booted(f"service a /exit {status}\n restart_period {period}").wait(7).play()
    assert trace.starts("a") == starts


def test_a_crash_loop_is_paced_and_reported_and_harms_nobody():
    trace = booted("service bad /exit 9\nservice good /good").wait(3600).status().play()
    assert trace.starts("bad") == list(range(0, 3_600_001, 5000))
    assert trace.starts("good") == [0]
    assert [row.split() for row in trace.of("reply")[0].split("|")[1:3]] == [
        ["bad", "restarting", "-", "-", "720", "exited", "with", "status", "9"],
        ["good", "running", "101", "-", "0", "-"],
    ]


def test_states_are_published():
    scenario = booted("service a /stubborn\n gentle_kill")
    scenario.get("init.svc.a").get("init.svc_debug_pid.a").exit("a").get("init.svc.a").wait(5)
    scenario.set("ctl.stop", "a").get("init.svc.a").wait(1).get("init.svc.a")
    trace = scenario.get("init.svc_debug_pid.a").play()
    states = ["0 running", "0 100", "0 restarting", "0", "0 stopping", "0 stopped", "0"]
    assert trace.of("reply") == states
    assert trace.timed("term", "kill") == [(5000, "term a"), (5200, "kill a")]


def test_an_idle_init_has_no_deadline():
    trace = booted("service a /a\nservice b /exit 0\n oneshot").deadline().play()
    assert trace.of("deadline") == ["-1"]


def test_a_oneshot_runs_once_unless_it_is_asked_for():
    scenario = booted("service a /exit 0\n oneshot\non property:go=1\n class_start default")
    trace = scenario.wait(10).set("go", "1").wait(10).set("ctl.start", "a").wait(10).play()
    assert trace.starts("a") == [0, 20000]


@pytest.mark.parametrize(
    ("commands", "started"),
    [
        ("class_start x", "a b"),
        ("class_start x; class_start y", "a b"),
        ("start off", "off"),
        ("enable off", ""),
        ("class_start x; enable off", "a b off"),
        ("enable off; class_start x", "a b off"),
        ("class_start x; class_stop x; class_start x", "a b"),
        ("class_start x; class_reset x; class_start x", "a b a b"),
        ("start off; class_reset x; class_start x", "off a b"),
        ("enable off; class_reset x; class_start x", "a b off"),
        ("stop a; class_start x", "b"),
        ("class_start x; class_restart y", "a b b"),
        ("class_restart x", "a b off"),
        ("class_restart --only-enabled x", "a b"),
        ("restart a", "a"),
        ("restart --only-if-running a", ""),
        ("start a; start a", "a"),
    ],
)
def test_classes_and_enabling(commands, started):
    script = "service a /a\n class x\nservice b /b\n class x y\nservice off /c\n class x\n disabled"
    script += "\non boot\n" + commands.replace(";", "\n")
    assert Scenario(script).wait(10).play().started == started.split()


def test_a_start_while_stopping_follows_the_exit_at_once():
    scenario = booted("service a /stubborn\n gentle_kill\n onrestart hostname again")
    trace = scenario.set("ctl.stop", "a").set("ctl.start", "a").wait(10).play()
    assert trace.starts("a") == [0, 200]
    assert trace.marks == trace.of("error") == []


def test_stop_cancels_a_pending_restart():
    trace = booted("service a /exit 1").wait(1).set("ctl.stop", "a").wait(60).play()
    assert trace.starts("a") == [0]


def test_services_that_restart_each_other_are_paced():
    script = "service a /a\n onrestart restart b\nservice b /b\n onrestart restart a"
    trace = booted(script).wait(10).exit("a", 1).wait(20).play()
    assert all(len(trace.starts(name)) <= 6 for name in "ab")
    assert 10000 in trace.starts("b")


def test_onrestart_runs_in_order_and_cannot_wait():
    script = "service a /a\n onrestart hostname 1\n onrestart wait /never\n onrestart hostname 2"
    trace = booted(script).exit("a").play()
    assert trace.marks == ["1", "2"]
    assert trace.of("error") == ["/init.rc:3: wait: onrestart cannot wait"]


def test_timeout_period():
    trace = booted("service a /a\n timeout_period 2\n restart_period 30").wait(40).play()
    assert trace.timed("kill") == [(2000, "a"), (32000, "a")]
    assert trace.of("error")[0] == "/init.rc:1: service a ran past its timeout_period"


@pytest.mark.parametrize(
    ("lines", "halts"),
    [
        ("/exit 1\n critical", [(20000, "reboot bootloader")]),
        ("/missing\n critical target=recovery", [(20000, "reboot recovery")]),
        ("/exit 1\n critical\n restart_period 59", [(236000, "reboot bootloader")]),
        ("/exit 1\n critical\n restart_period 61", []),
        ("/exit 1\n critical window=5\n restart_period 61", [(244000, "reboot bootloader")]),
        ("/exit 1\n critical window=${unset:-off}", []),
        ("/exit 0\n critical", []),
        ("/exit 1\n oneshot\n reboot_on_failure shutdown,bad", [(0, "off bad")]),
        ("/refused\n reboot_on_failure reboot", [(0, "reboot")]),
        ("/exit 0\n oneshot\n reboot_on_failure reboot", []),
    ],
)
def test_failures_that_end_the_system(lines, halts):
    assert booted(f"service a {lines}").wait(1000).play().timed("halt") == halts


@pytest.mark.parametrize(
    ("definition", "cause", "tries"),
    [
        ("/missing", "cannot run /missing: No such file or directory", 1),
        ("/refused", "cannot execute /refused", 1),
        ("/a ${unset}", "property unset is not set", 1),
        ("/a\n usre nobody", "its definition has an error on line 2", 1),
        ("/crowded", "cannot run /crowded: Resource temporarily unavailable", 3),
    ],
)
def test_a_failed_start_names_its_cause_and_is_retried_only_if_that_can_pass(
    definition, cause, tries
):
    trace = booted(f"service a {definition}\nservice b /b").wait(12).status("a").play()
    assert trace.of("error").count(f"/init.rc:1: service a cannot start: {cause}") == tries
    assert trace.of("reply")[0].endswith(f"cannot start: {cause}|")
    assert trace.starts("b") == [0]


def test_shutdown_stops_the_newest_first_and_critical_services_last():
    scenario = booted("""
        service log /log
            shutdown critical
        service first /first
        service shell /shell
            console
        service last /last
        on shutdown
            hostname ${sys.powerctl}
    """)
    trace = scenario.set("sys.powerctl", "reboot,recovery").play()
    assert ", ".join(trace.of("run", "term", "hup", "sweep", "halt")) == (
        "run hostname reboot,recovery, term last, sweep last, hup shell, term shell, sweep shell, "
        "term first, sweep first, term log, sweep log, halt reboot recovery"
    )


def test_shutdown_escalates_and_restarts_nothing():
    scenario = booted("service a /a\nservice b /stubborn\nservice c /exit 1").wait(4)
    trace = scenario.set("sys.powerctl", "shutdown").set("ctl.start", "c").wait(60).play()
    assert trace.timed("term", "kill", "halt") == [
        (4000, "term b"),
        (4500, "term a"),
        (7000, "kill b"),
        (7000, "halt off"),
    ]
    assert trace.started == ["a", "b", "c"]
    assert "shutting down" in trace.of("reply")[1]


def test_nothing_can_hold_up_a_shutdown_for_ever():
    script = "".join(f"service s{n} /unkillable\n" for n in range(40))
    script += "on property:a=1\n exec -- /hang\non shutdown\n wait_for_prop never 1"
    scenario = booted(script, files={"/default.prop": "ro.build.shutdown_timeout=2"})
    trace = scenario.set("a", "1").set("sys.powerctl", "shutdown").wait(600).play()
    assert trace.timed("halt") == [(8000, "off")]
    assert len(trace.of("term")) == 41


def test_the_first_power_request_stands():
    trace = booted("on init\n powerctl reboot,one\non shutdown\n powerctl shutdown").play()
    assert trace.of("halt") == ["reboot one"]
