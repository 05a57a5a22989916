"""`keycodes` and `memcg.*`, whose kernel parts the handset lacks: plain files stand in for them."""

import os
import struct

import pytest

from support import init_simulation as wire
from support.guest import eventually
from support.init_sandbox import sandbox

EV_SYN, EV_KEY, SYN_DROPPED = 0, 1, 3
UP, DOWN, REPEAT = 0, 1, 2
CHORD = """
    service adbd /tools/helper pause
    service report /tools/helper pause
        keycodes ${keys}
        disabled
    service witness /tools/helper pause
        keycodes 1
        disabled
"""
VERSION_1 = {
    "root": "/dev/memcg",
    "mark": "memory.limit_in_bytes",
    "files": ("memory.limit_in_bytes", "memory.soft_limit_in_bytes", "memory.swappiness"),
}
VERSION_2 = {
    "root": "/sys/fs/cgroup",
    "mark": "cgroup.subtree_control",
    "files": ("memory.max", "memory.low"),
}


def test_a_chord_starts_its_service_only_when_whole_and_while_adbd_runs(tmp_path):
    files = {"chord.rc": CHORD, "default.prop": "ro.debuggable=1\n"}
    with sandbox(tmp_path, "on init\n mkdir /dev/input\n setprop keys 114,115", files) as box:
        path = box.proc / "root/dev/input/event0"
        os.mkfifo(path)
        with open(path, "r+b", buffering=0) as device:

            def send(*events):
                device.write(b"".join(struct.pack("@llHHi", 0, 0, *event) for event in events))

            def keys(*codes):
                return [(EV_KEY, abs(code), DOWN if code > 0 else UP) for code in codes]

            box.ask(wire.LOAD, "", "/chord.rc")
            send(*keys(114, 115, -114, -115))
            eventually(lambda: "keys of report do nothing while adbd" in box.log())

            box.set("ctl.start", "adbd")
            send(*keys(114, -114, 115), (EV_SYN, SYN_DROPPED, 0), *keys(114, 0xFFFF))
            send((EV_KEY, 115, REPEAT), *keys(-114, -115, 1))
            box.await_property("init.svc.witness", "running")
            assert box.get("init.svc.report") != "running"

            send(*keys(115, 114))
            box.await_property("init.svc.report", "running")
            with_device = box.descriptors()
        eventually(lambda: box.descriptors() == with_device - 1, "closing a device that has gone")


def limited(options, root, mark, files):
    names = " ".join([f"../{mark}", *files, "cgroup.procs"])
    furnish = f"mkdir -p {root}/a.service; cd {root}/a.service; printf - | tee {names}"
    lines = ["on init", "mount tmpfs tmpfs /sys", f'exec -- /bin/sh -c "{furnish}"']
    lines.append("setprop my.limit 5000")
    return "\n".join([*lines, "service a /tools/helper pause", *options])


TENTH = str(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") // 10)


@pytest.mark.parametrize(
    ("hierarchy", "options", "written"),
    [
        (VERSION_1, ["limit_in_bytes 8000000000", "swappiness 0"], ["8000000000", "-", "0"]),
        (VERSION_1, ["limit_percent 10", "limit_in_bytes 1"], [TENTH, "-", "-"]),
        (VERSION_2, ["limit_property my.limit", "limit_percent 10"], ["5000", "-"]),
        (VERSION_2, ["limit_property my.unset", "soft_limit_in_bytes 70"], ["-", "70"]),
    ],
)
def test_a_service_joins_a_memory_group_with_its_limits(tmp_path, hierarchy, options, written):
    with sandbox(tmp_path, limited([f"memcg.{each}" for each in options], **hierarchy)) as box:
        root = box.proc / f"root{hierarchy['root']}"
        eventually(lambda: (root / "a.service/cgroup.procs").read_text() == "0")
        assert [(root / "a.service" / name).read_text() for name in hierarchy["files"]] == written
        enabled = "+memory" if hierarchy is VERSION_2 else "-"
        assert (root / hierarchy["mark"]).read_text() == enabled
        assert box.errors() == []


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("service a /tools/helper pause\n memcg.limit_in_bytes 1", "needs a memory cgroup"),
        (limited(["memcg.swappiness 1"], **VERSION_2), "needs cgroup version 1"),
        (limited(["memcg.limit_property ro.boot.selinux"], **VERSION_1), "neither a number"),
        (limited(["memcg.limit_percent 101"], **VERSION_1), "error on line"),
    ],
    ids=["no controller", "swappiness", "bad property", "bad option"],
)
def test_a_service_does_not_run_without_its_limit(tmp_path, script, cause):
    with sandbox(tmp_path, script) as box:
        eventually(lambda: cause in box.ask(wire.STATUS, "a"))
        box.await_property("init.svc.a", "stopped")
