"""The log on /data: it outlives a reboot and a power cut, and stays within its bound."""

import re
import time

import pytest

from support.guest import assert_denied, assert_no_denials, booted, output, wait_until
from support.learning import add_reader, reads

KILOBYTES = 128
FLOOD = "z=$(printf %0900d 0); for n in $(seq {} {}); do logger line $n $z; done"
SYNC_SECONDS = 1


def test_it_survives_and_is_bounded(minimal):
    minimal.set_features("keptlog")
    minimal.append("init.rc", f"on init\n    setprop logd.kept_kb {KILOBYTES}\n")
    minimal.write("sepolicy/spy.te", "daemon_domain(spy)\n")
    add_reader(minimal, "spy", "spy_t", "log", "/data/logd/current")
    with booted(minimal, keep_data=True) as guest:
        output(guest, "logger before the reboot")
        guest.reboot()
        guest.log()  # so that logd has nothing left for which to rotate
        assert "before the reboot" not in output(guest, "logcat")
        assert "before the reboot" in output(guest, "logcat --kept")
        output(guest, "for n in $(seq 200); do logger line $n $(printf %0900d 0); done")
        output(guest, "logger before the cut")
        wait_until(guest, "grep -q 'before the cut' /data/logd/current")
        assert_no_denials(guest)
        time.sleep(2 * SYNC_SECONDS)
        guest.kill()
    with booted(minimal, keep_data=True) as guest:
        kept = output(guest, "logcat --kept")
        assert kept.index("line 200 ") < kept.index("before the cut") < kept.rindex("logd starts")
        assert "line 1 " not in kept
        assert KILOBYTES / 2 < len(kept) / 1024 <= KILOBYTES
        assert not reads(guest, "spy")
        assert_denied(guest, "spy_t", "kept_log_t", "dir", "search")


@pytest.mark.parametrize("option", ["-d", "--kept"])
def test_a_rotation_takes_nothing_from_a_slow_reader(minimal, option):
    minimal.set_features("keptlog")
    minimal.append("init.rc", "on init\n    setprop logd.kept_kb 400\n")
    with booted(minimal) as guest:
        output(guest, FLOOD.format(1, 200))
        wait_until(guest, f"logcat {option} | grep -q 'line 200 '")
        reader = f"read -r first; {FLOOD.format(201, 400)}; cat"
        numbers = re.findall(r"line (\d+) 0", output(guest, f"logcat {option} | {{ {reader}; }}"))
        assert len(numbers) > 100
        assert numbers == [str(int(numbers[0]) + step) for step in range(len(numbers))]
        assert "200" in numbers
        assert_no_denials(guest)


def test_a_follower_misses_no_line_at_a_rotation_or_says_so(minimal):
    seen = "until grep -q 'line {} ' /tmp/seen; do sleep 0.1; done".format
    with booted(minimal) as guest:
        script = f"""logcat --follow >/tmp/seen 2>&1 & follower=$!
            {FLOOD.format(1, 100)}; {seen(100)}
            {FLOOD.format(101, 200)}; {seen(200)}
            kill -STOP $follower; {FLOOD.format(201, 600)}; kill -CONT $follower; {seen(600)}
            kill $follower; cat /tmp/seen"""
        kept_up, warning, _ = output(guest, script).partition("lines are missing")
        numbers = [int(number) for number in re.findall(r"line (\d+) 0", kept_up)]
        assert len(numbers) >= 200
        assert numbers == list(range(1, len(numbers) + 1))
        assert warning
        assert_no_denials(guest)
