"""What `handset why` advises, applied to the letter, is enough and opens nothing else."""

import re
from pathlib import Path

from support.devices import handset_cli
from support.guest import booted, eventually

SCRIPT = """
    #!/system/bin/sh
    try() { if (eval "$2") >/dev/null 2>&1; then echo "may $1"; else echo "may not $1"; fi; }
    try note "cat /data/notes/mine"
    try spool "echo x > /data/spool/new"
    try page "cat /data/www/index.html"
    try property "setprop nosy.state up"
    try recovery ": > /dev/mtd/mtd1"
    [ -z "$PRY" ] || try secret "cat /data/notes/secret"
    echo nosy is done
"""
SERVICE = """
    service nosy /system/bin/nosy
        context system_u:system_r:nosy_t
        oneshot
        stdio_to_kmsg
"""


def outcomes(device, **options):
    with booted(device, **options) as guest:
        eventually(lambda: "nosy is done" in guest.log(), "the end of the script")
        return {what: not no for no, what in re.findall(r"may (not )?(\w+)$", guest.log(), re.M)}


def test_the_advice_is_enough_and_narrow(device):
    for name in ("notes/mine", "notes/secret", "spool/old"):
        device.write(f"data/{name}", "text\n")
    device.write("system/bin/nosy", SCRIPT, executable=True)
    device.write("sepolicy/nosy.te", "daemon_domain(nosy)\n")
    device.append("init.rc", SERVICE)
    outcomes(device, kernel="tuned", permissive=True)

    advice = handset_cli("why", "--device", device.folder).stdout.decode()
    assert "forbids this on purpose" in advice
    for file, lines in re.findall(r"add to (\S+):\n((?: {8}.*\n)+)", advice):
        device.append(Path(file).absolute(), lines)
    device.append("init.rc", "setenv PRY 1\n")

    expected = dict.fromkeys(["note", "spool", "page", "property"], True) | {"recovery": False}
    assert outcomes(device, kernel="tuned") == expected | {"secret": False}

    # On stock, the daemon does reach what the check says it can.
    report = handset_cli("check", "--kernel", "stock", "--device", device.folder).stdout.decode()
    assert re.search(r"nosy_t can also\n  read.*  /data/\*\* \(except", report)
    assert outcomes(device, kernel="stock") == expected | {"secret": True}
