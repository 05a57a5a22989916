"""The real init as process 1 of a namespace: what it hands to services, and what it survives."""

import os
import re
import signal
import stat
import struct
import time
from contextlib import ExitStack

import pytest

from support import init_simulation as wire
from support.guest import eventually
from support.init_sandbox import sandbox


def test_a_service_gets_what_it_asked_for_and_no_other_descriptor(tmp_path):
    script = """
        on init
            export EVERYONE 1
            setrlimit core 0 0
        service neighbour /tools/helper pause
            socket other stream 0600
        service a /tools/helper pause
            socket sub/a-b seqpacket+listen+passcred 0660
            file /out/given r
            setenv OWN "x y"
            rlimit nofile 20 30
            priority 5
            oom_score_adjust 300
            capabilities KILL NET_RAW
            writepid /out/pid
    """
    with sandbox(tmp_path, script, {"out/given": ""}) as box:
        process = box.process("a")
        eventually(lambda: b"helper" in (process / "cmdline").read_bytes())
        variables = (process / "environ").read_text().strip("\0").split("\0")
        environment = dict(variable.split("=", 1) for variable in variables)
        socket, file = environment["ANDROID_SOCKET_sub_a_b"], environment["ANDROID_FILE__out_given"]
        opened = {fd.name: os.readlink(fd) for fd in (process / "fd").iterdir()}
        assert set(opened) == {"0", "1", "2", socket, file}
        assert all(opened[fd].endswith("/dev/null") for fd in "012")
        assert opened[socket].startswith("socket:") and opened[file].endswith("/out/given")
        assert (environment["EVERYONE"], environment["OWN"]) == ("1", "x y")
        assert (box.proc / "root/dev/socket/sub/a-b").stat().st_mode == stat.S_IFSOCK | 0o660

        limits = (process / "limits").read_text()
        assert re.search(r"open files +20 +30", limits) and re.search(
            r"core file size +0 +0", limits
        )
        status = dict(line.split(":\t") for line in (process / "status").read_text().splitlines())
        assert {int(status[f"Cap{set_}"], 16) for set_ in ("Eff", "Bnd", "Amb")} == {
            1 << 5 | 1 << 13
        }
        assert status["NSsid"] == status["NSpid"] == (tmp_path / "out/pid").read_text()
        assert (process / "stat").read_text().split()[18] == "5"
        assert (process / "oom_score_adj").read_text() == "300\n"
        assert box.errors() == []


def test_a_service_inherits_no_ignored_or_blocked_signal(tmp_path):
    before = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGHUP, 36, 64)}
    try:
        with sandbox(tmp_path, "service a /tools/helper pause") as box:
            eventually(lambda: b"helper" in (box.process("a") / "cmdline").read_bytes())
            own, service = ((p / "status").read_text() for p in (box.proc, box.process("a")))
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    assert int(re.search(r"SigIgn:\t(\w+)", own)[1], 16) >> 35 & 1
    assert re.findall(r"Sig(?:Blk|Ign):\t(\w+)", service) == ["0" * 16] * 2


def test_a_socket_goes_with_the_last_process_that_serves_it(tmp_path):
    script = """
        service stopped /tools/helper pause
            socket stopped stream 0600
        service done /tools/helper exit 0
            oneshot
            socket done stream 0600
        service forked /bin/sh -c "helper pause &"
            oneshot
            socket forked stream 0600
        service old /tools/helper pause
            socket handed stream 0600
        service new /tools/helper pause
            socket handed stream 0600
    """
    with sandbox(tmp_path, script) as box:
        for name in ("stopped", "old"):
            box.set("ctl.stop", name)
        for name in ("stopped", "done", "forked", "old"):
            box.await_property(f"init.svc.{name}", "stopped")
        left = sorted(os.listdir(box.proc / "root/dev/socket"))
        assert left == ["forked", "handed", "property_service"] and box.errors() == []


def test_file_commands(tmp_path):
    script = """
        on init
            mkdir /out/d
            mkdir /out/d 2750
            mkdir /out/d
            write /out/d/f "long text"
            write /out/d/f short
            copy /out/d/f /out/copy
            copy_per_line /lines /out/joined
            chmod 640 /out/copy
            symlink /out/d/f /out/link
            symlink /out/d/f /out/link
            write /out/gone x
            rm /out/gone
            mkdir /out/empty
            rmdir /out/empty
            readahead /out/d --fully
            load_exports /exports
            hostname box
            domainname example
            ifup lo
            exec -- /bin/sh -c "echo $$A $$(uname -n) > /out/said"
            exec -- /bin/sh -c "grep -c . /proc/net/fib_trie > /out/up"
    """
    with sandbox(tmp_path, script, {"lines": "a\r\nb\n", "exports": "# x\nexport A 1\n"}) as box:
        assert box.errors() == []
    out = tmp_path / "out"
    modes = [(out / name).stat().st_mode & 0o7777 for name in ("d", "d/f", "copy")]
    assert modes == [0o2750, 0o600, 0o640]
    texts = [(out / name).read_text() for name in ("copy", "joined", "said")]
    assert texts == ["short", "ab", "1 box\n"] and int((out / "up").read_text()) > 2
    assert sorted(os.listdir(out)) == ["copy", "d", "joined", "link", "said", "up"]


def test_file_commands_do_not_follow_a_planted_link_or_block(tmp_path):
    refused = [
        "write /out/link x",
        "chmod 0777 /out/link",
        "mkdir /out/link 0777",
        "copy /out/link /out/stolen",
        "copy /out/open /out/victim",
        "copy /out/victim /out/victim",
        "symlink /elsewhere /out/link",
        "write /out/fifo x",
        "chown nobody /out/victim",
        "wait /never 0.05",
    ]
    script = "on init\n" + "\n".join(refused) + "\non early-init\n symlink /out/victim /out/link"
    script += "\n write /out/open x\n chmod 0666 /out/open\n exec -- /bin/mkfifo /out/fifo"
    with sandbox(tmp_path, script, {"out/victim": "safe"}) as box:
        places = [error.split(": ")[:2] for error in box.errors()]
    assert places == [[f"/init.rc:{n}", line.split()[0]] for n, line in enumerate(refused, 2)]
    victim = tmp_path / "out/victim"
    assert (victim.read_text(), victim.stat().st_mode & 0o777) == ("safe", 0o644)


def test_stopping_a_service_kills_its_process_group(tmp_path):
    script = 'service a /bin/sh -c "helper pause & setprop forked 1; wait"'
    with sandbox(tmp_path, script) as box:
        box.await_property("forked", "1")
        box.set("ctl.stop", "a")
        eventually(lambda: box.children() == [])
        assert box.get("init.svc.a") == "stopped"


def test_what_a_oneshot_leaves_in_the_background_lives_on(tmp_path):
    with sandbox(tmp_path, 'service a /bin/sh -c "helper pause &"\n oneshot') as box:
        box.await_property("init.svc.a", "stopped")
        box.set("another", "turn")  # by then init would have reaped a killed child
        assert len(box.children()) == 1


def test_sigstop_holds_a_service_before_its_exec(tmp_path):
    with sandbox(tmp_path, "service a /tools/setprop ran 1\n oneshot\n sigstop") as box:
        eventually(lambda: "State:\tT" in (box.process("a") / "status").read_text())
        assert box.get("ran") == ""
        os.kill(int(box.children()[0]), signal.SIGCONT)
        box.await_property("ran", "1")


@pytest.mark.parametrize(("number", "end"), [(signal.SIGTERM, "reboot"), (signal.SIGUSR2, "off")])
def test_the_usual_signals_shut_down_in_order(tmp_path, number, end):
    script = """
        service a /bin/sh -c "trap 'echo bye > /out/a; exit' TERM; setprop ready 1; helper pause"
        on shutdown
            write /out/why ${sys.powerctl}
    """
    with sandbox(tmp_path, script, {"default.prop": "ro.build.shutdown_timeout=100"}) as box:
        box.await_property("ready", "1")
        os.kill(box.pid, number)
        assert box.await_end() == end
    assert (tmp_path / "out/a").read_text() == "bye\n"
    assert (tmp_path / "out/why").read_text() == {"off": "shutdown"}.get(end, end)


def test_a_leftover_link_does_not_corrupt_a_persistent_property(tmp_path):
    folder = tmp_path / "data/property"
    files = {"data/property/persist.a": "old"}
    with sandbox(tmp_path, "on init\n load_persist_props", files) as box:
        os.link(folder / "persist.a", folder / ".new")
        box.set("persist.b", "other")
    assert {path.name: path.read_text() for path in folder.iterdir()} == {
        "persist.a": "old",
        "persist.b": "other",
    }


def test_ten_thousand_orphans_are_reaped(tmp_path):
    script = "service a /tools/helper orphans 10000\n oneshot"
    with sandbox(tmp_path, script) as box:
        box.await_property("init.svc.a", "stopped")
        eventually(lambda: box.children() == [])
        assert "service a exited with status 0" in box.log()


def test_a_thousand_stalled_clients_stall_nobody_else(tmp_path):
    script = "service flood /tools/helper stall 1000\n disabled\n stdio_to_kmsg"
    with sandbox(tmp_path, script + "\nservice a /tools/helper pause") as box:
        idle = box.descriptors()
        box.set("ctl.start", "flood")
        eventually(lambda: "stalling" in box.log())
        with box.connect() as slow:
            for byte in wire.message(wire.SET_V2, "slow", "1"):
                slow.send(bytes([byte]))
                box.set("quick", "1")
            assert slow.recv(4) == struct.pack("=I", 0)
        box.set("ctl.stop", "a")
        box.await_property("init.svc.a", "stopped")
        assert box.get("slow") == "1" and box.descriptors() <= idle + 33
        eventually(lambda: box.descriptors() <= idle, "the clients' time-out")


def test_clients_that_do_not_read_long_replies_neither_stall_init_nor_fill_its_memory(tmp_path):
    with sandbox(tmp_path, "", with_sanitizers=False) as box, ExitStack() as stack:
        for number in range(200):
            box.set(f"ro.long.{number}", "v" * 4096)
        for _ in range(30):
            stack.enter_context(box.connect()).sendall(wire.message(wire.LIST))
        assert box.ask(wire.LIST).count("v" * 4096) == 200
        assert box.status("VmHWM") < 12_000  # kB; the replies come to 25,000


def test_a_value_of_zero_is_set_rather_than_inherited(tmp_path):
    script = """
        on init
            write /proc/1/oom_score_adj 500
        service asks /tools/helper pause
            oom_score_adjust 0
        service inherits /tools/helper pause
    """
    with sandbox(tmp_path, script) as box:
        eventually(lambda: (box.process("asks") / "oom_score_adj").read_text() == "0\n")
        assert (box.process("inherits") / "oom_score_adj").read_text() == "500\n"


def test_descriptors_and_memory_stay_flat_over_ten_thousand_restarts(tmp_path):
    script = """
        service a /tools/helper exit 0
            restart_period 0
            socket s stream 0600
            file /init.rc r
            onrestart setprop again ${init.svc.a}
        on property:again=*
            export AGAIN 1
    """

    def after(restarts):
        box.set("ctl.start", "a")
        deadline = time.monotonic() + 900
        while int(box.ask(wire.STATUS, "a").splitlines()[1].split()[4]) < restarts:
            assert time.monotonic() < deadline
            time.sleep(0.2)
        box.set("ctl.stop", "a")
        box.await_property("init.svc.a", "stopped")
        return box.descriptors(), box.status("VmData")

    with sandbox(tmp_path, script, with_sanitizers=False) as box:
        # The C library asks the kernel for 128 KiB at a time: 16 bytes a restart would show.
        assert after(200) == after(10200)
        assert box.errors() == []


def test_an_idle_init_does_not_wake_up(tmp_path):
    with sandbox(tmp_path, "service a /tools/helper pause", with_sanitizers=False) as box:

        def sleeps_through():
            before = box.status("voluntary_ctxt_switches")
            time.sleep(1.5)
            return box.status("voluntary_ctxt_switches") == before

        eventually(sleeps_through)
        assert "State:\tS" in (box.proc / "status").read_text()
