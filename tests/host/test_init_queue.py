"""The order in which init runs actions and commands."""

import pytest

from support.init_simulation import Scenario

STAGES = ["early-init", "init", "late-init", "early-fs", "fs", "post-fs", "post-fs-data"]
STAGES += ["early-boot", "boot"]
EVERY_STAGE = "".join(f"on {stage}\n hostname {stage}\n" for stage in reversed(STAGES))


def test_init_raises_the_stages_for_an_old_script():
    assert Scenario(EVERY_STAGE).play().marks == STAGES


def test_a_modern_script_raises_its_own_stages_once():
    trace = Scenario(EVERY_STAGE + "on late-init\n trigger boot\n trigger fs\n").play()
    assert trace.marks == ["early-init", "init", "late-init", "boot", "fs"]


def test_trigger_appends_and_conditions_are_tested_when_the_event_leaves_the_queue():
    trace = Scenario("""
        on init
            trigger later
            hostname after-trigger
            setprop a 1
        on late-init
            hostname late-init
        on later && property:a=1
            hostname first
            setprop a 2
        on later && property:a=1
            hostname second
        on later && property:a=2
            hostname never
    """).play()
    assert trace.marks == ["after-trigger", "late-init", "first", "second"]


def test_property_triggers_wait_for_the_sweep_and_then_fire_on_every_set():
    scenario = Scenario("""
        on init
            setprop a 1
            setprop a 1
        on boot
            hostname boot
        on property:a=1
            hostname one
        on property:b=*
            hostname any-${b:-empty}
        on property:a=1 && property:b=x
            hostname both
    """)
    trace = scenario.set("a", "1").set("a", "2").set("b", "").set("b", "x").set("a", "1").play()
    assert trace.marks == ["boot", "one", "one", "any-empty", "any-x", "one", "both"]


def test_a_change_is_judged_by_its_value_at_the_time():
    scenario = Scenario("""
        on property:go=1
            setprop a 1
            setprop a 2
        on property:a=1
            hostname saw-1-now-${a}
    """)
    assert scenario.set("go", "1").play().marks == ["saw-1-now-2"]


@pytest.mark.parametrize(
    ("word", "expanded"),
    [
        ("${a}", "x y"),
        ("<${a}${a}>", "<x yx y>"),
        ("$a", "x y"),
        ("$$a", "$a"),
        ("${unset:-d}", "d"),
        ("${empty:-d}", "d"),
        ("${a:-d}", "x y"),
        ("${dollar}", "${a}"),
    ],
)
def test_expansion(word, expanded):
    script = (
        f'on init\n setprop a "x y"\n setprop empty ""\n setprop dollar $${{a}}\n hostname {word}'
    )
    assert Scenario(script).play().marks == [expanded]


def test_a_command_that_cannot_be_expanded_or_is_then_wrong_fails_alone():
    trace = Scenario("""
        on init
            hostname ${unset}
            chmod ${mode:-rwx} /x
            hostname next
    """).play()
    assert trace.of("run") == ["hostname next"]
    assert trace.of("error") == [
        "/init.rc:2: hostname: property unset is not set",
        "/init.rc:3: chmod: 'rwx' is not an octal mode, such as 0644",
    ]


def test_exec_holds_the_queue_but_not_supervision_or_properties():
    scenario = Scenario("""
        service flaky /exit 1
        on init
            start flaky
            exec - nobody -- /slow ${x:-arg}
            hostname after-${x}
    """)
    trace = scenario.wait(7).set("x", "set").exit("/slow").play()
    assert "/slow as nobody: /slow arg" in trace.of("spawn")
    assert trace.starts("flaky") == [0, 5000]
    assert trace.timed("run") == [(7000, "hostname after-set")]


def test_exec_start_waits_and_exec_background_does_not():
    scenario = Scenario("""
        service job /job
        on init
            exec_background -- /aside
            hostname 1
            exec_start job
            hostname 2
    """)
    trace = scenario.wait(1).exit("job").wait(20).play()
    assert trace.timed("run") == [(0, "hostname 1"), (1000, "hostname 2")]
    assert trace.started == ["/aside", "job"]


@pytest.mark.parametrize("program", ["/missing", "/refused", "/exit 3"])
def test_a_failed_exec_is_logged_and_releases_the_queue(program):
    trace = Scenario(f"on init\n exec -- {program}\n hostname next").play()
    (error,) = trace.of("error")
    assert error.startswith("/init.rc:2: ") and program.split()[0] in error
    assert trace.marks == ["next"]


def test_wait_and_wait_for_prop():
    scenario = Scenario("""
        on init
            wait /never
            wait /dev/late
            wait_for_prop ready yes
            hostname done
    """)
    scenario.wait(6).file("/dev/late", "").wait(1).set("ready", "no").deadline().wait(60)
    trace = scenario.set("ready", "yes").play()
    assert trace.timed("error") == [(5000, "/init.rc:2: wait: timed out")]
    assert trace.timed("run") == [(6000, "wait /dev/late"), (67000, "hostname done")]
    assert trace.of("deadline") == ["-1"]
    assert "/init.rc:2: wait took 5000 ms" in trace.of("note")


def test_mount_all_raises_nonencrypted_unless_early():
    script = "on init\n mount_all /f --early\n mount_all /f\non nonencrypted\n hostname plain"
    assert Scenario(script).play().marks == ["plain"]


def test_a_script_that_triggers_without_end_is_bounded_and_init_still_answers():
    trace = (
        Scenario("on boot\n trigger boot\n trigger boot\non init\n trigger boot").get("a").play()
    )
    assert "the queue has reached its limit of 4096 events" in "".join(trace.of("error"))
    assert trace.of("reply") == ["0"]


def test_an_unsupported_word_warns_and_does_nothing():
    trace = Scenario("on init\n verity_update_state\n hostname next").play()
    assert trace.of("run") == ["hostname next"]
    assert "/init.rc:2: warning: 'verity_update_state' is not supported here" in trace.of("note")[0]
