"""`handset learn` on a daemon that does all the ordinary things, and then some reckless ones."""

from pathlib import Path

from support.learning import learn, learn_cleanly

RC = """
    on post-fs-data
        mkdir /data/var/lib 0755 root root
        mkdir /data/var/lib/keeper 0700 keeper keeper
        mkdir /data/var/log 0777 root root
        chmod 0777 /data

    service keeper /system/bin/keeper
        context system_u:system_r:keeper_t
        oneshot
        stdio_to_kmsg
"""
ASK = """
    until netstat -ltn | grep -q :777; do sleep 1; done
    nc 127.0.0.1 777 < /dev/null | grep -q done
"""


def test_learning_twice(device):
    device.add_program("keeper", Path(__file__).with_name("learn_daemon.c"))
    device.write("system/bin/keeper-hook", "#!/bin/sh\ncat /data/keeper/hooked\n", executable=True)
    for name in ("first", "second", "hooked", "jailed", "private", "unused"):
        device.write(f"data/keeper/{name}", f"{name}\n")
    for name in "wxyz":  # or so few files would be left that the directory folds
        device.write(f"data/keeper/{name}", "")
    device.append("device.toml", "[users]\nkeeper = 3000\n")
    device.append("init.rc", RC)
    device.write("data/property/planted", "x")

    lines = learn_cleanly(device, "keeper", "sh", "-c", ASK)
    # Two files of one type are told apart, and nothing is folded into a shared directory.
    assert {line for line in lines if " /data" in line} == {
        "allow /data/keeper/first r;",
        "allow /data/keeper/hooked r;",
        "allow /data/keeper/jailed r;",
        "allow /data/keeper.new o,c,e;",
        "allow /data/keeper.stamp o,c,e;",
        "allow /data/var/lib/keeper/* r,o,c,e;",
        "allow /data/var/log/keeper.log a,c;",
    }
    assert {
        "program /system/bin/keeper;",
        "include syslog.sp;",
        "allow /proc/sys/kernel/ostype r;",
        "allow /run/keeper.sock c;",
        "allow /system/bin/keeper-hook x;",
        "allowtmp -dir /run -name auto o,c,e;",
        "allownet -protocol tcp -port 777 server;",
        "allowpriv cap_setuid;",
    } <= set(lines)

    policy = device.folder / "sepolicy/keeper.sp"
    device.replace(policy, "program", "deny /data/keeper/private;  # mine\nprogram")
    edited = policy.read_text()
    status, said = learn(device, "keeper", "sh", "-c", f"touch /data/keeper/reckless; {ASK}")
    assert policy.read_text().startswith(edited.removesuffix("}\n"))
    added = policy.read_text().removeprefix(edited.removesuffix("}\n")).splitlines()
    assert "allow /data/keeper/second r;" in added
    withheld = dict(line[2:].split("  # not granted: ") for line in added if line.startswith("#"))
    assert "executable" in withheld["allowpriv execmem;"]
    assert "raw flash" in withheld["allow /dev/mtd/mtd2 r;"]
    assert "denied at keeper.sp:4" in withheld["allow /data/keeper/private r;"]
    assert "neverallow" in withheld["allow /data/property/planted r;"]
    assert status == 1
    assert "keeper_t: execmem on process" in said
    assert "zero denials" not in said
