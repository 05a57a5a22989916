"""`bootchart` records a real boot, and only when asked to."""

from support.guest import assert_no_denials, booted, output, wait_until

SCRIPT = """
    on post-fs-data
        mkdir /data/bootchart 0755 root root
        bootchart start
    on property:debug.chart=*
        bootchart ${debug.chart}
        setprop debug.done ${debug.chart}
"""


def ask(guest, verb):
    output(guest, f"setprop debug.chart {verb}")
    wait_until(guest, f'[ "$(getprop debug.done)" = {verb} ]')


def test_samples_are_taken_between_start_and_stop_if_enabled(device):
    device.append("init.rc", SCRIPT)
    with booted(device) as guest:
        assert output(guest, "ls /data/bootchart") == ""
        output(guest, "touch /data/bootchart/enabled")
        ask(guest, "start")
        wait_until(guest, "[ $(grep -c '^1 (init) ' /data/bootchart/proc_ps.log) -ge 2 ]")
        ask(guest, "stop")
        logs = output(guest, "cd /data/bootchart; cat header proc_*.log")
        assert output(guest, "sleep 1; cd /data/bootchart; cat header proc_*.log") == logs
        for part in ("title = Boot chart for handset", "\ncpu  ", " vda ", " (lighttpd) "):
            assert part in logs
        ask(guest, "start")
    assert_no_denials(guest)
    assert "busy" not in guest.log()
