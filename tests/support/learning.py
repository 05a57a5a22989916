"""Running `handset learn`, and looking at a file from inside a learned domain."""

from support.devices import handset_cli
from support.guest import eventually, output

MAX_LINES = 40


def learn(device, service, *command):
    result = handset_cli("learn", service, "--device", device.folder, "--", *command)
    return result.returncode, result.stderr.decode()


def learn_cleanly(device, service, *command):
    """Returns the lines of the policy."""
    status, said = learn(device, service, *command)
    assert status == 0, said
    assert "the workload ran with zero denials" in said
    lines = (device.folder / f"sepolicy/{service}.sp").read_text().splitlines()
    assert len(lines) < MAX_LINES
    return lines


def add_reader(device, name, domain, user, path):
    """A service that reads one file in a daemon's domain."""
    device.append(
        "init.rc",
        f"""
        service {name} /system/bin/cat {path}
            context system_u:system_r:{domain}
            user {user}
            stdio_to_kmsg
            oneshot
            disabled
        """,
    )


def reads(guest, name):
    """Whether that service could."""
    output(guest, f"start {name}")
    ended = f"service {name} exited with status "
    log = eventually(lambda: ended in (text := guest.log()) and text, f"the end of {name}")
    return f"{ended}0" in log
