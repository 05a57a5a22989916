"""`run` and `boot` say what was wrong with a boot, and only what really was."""

import pexpect

from support.devices import LAUNCHER, TIMEOUT, handset_cli

PROMPT = "# "


def run(device, *words, script="true"):
    done = handset_cli("run", "--device", device.folder, *words, "--", "sh", "-c", script)
    return done.returncode, done.stderr.decode()


def add_daemon(device, name, body, *options):
    device.write(f"system/bin/{name}", f"#!/system/bin/sh\n{body}\n", executable=True)
    device.write(f"sepolicy/{name}.te", f"daemon_domain({name})\n")
    lines = [f"service {name} /system/bin/{name}", f"context system_u:system_r:{name}_t", *options]
    return device.append("init.rc", "\n    ".join(lines) + "\n")


def test_a_sound_boot_passes_strict_with_the_commands_own_status(device):
    add_daemon(device, "once", "exit 0", "oneshot")
    status, said = run(device, "--strict", script="exit 7")
    assert (status, "warning" in said) == (7, False), said


def test_failed_commands_and_dying_services_are_reported(minimal):
    mount = minimal.append("init.rc", "on boot\n    mount nosuchfs none /tmp\n") + 1
    frail = add_daemon(minimal, "frail", "echo no such port >&2; exit 3")
    add_daemon(minimal, "hasty", "exit 0")
    twice = "until [ $(logcat | grep -c 'service frail exited') -ge 2 ]; do sleep 1; done"
    status, said = run(minimal, "--no-check", script=twice)
    assert status == 0
    assert f"warning: /init.rc:{mount}: mount: " in said
    assert f"/init.rc:{frail}: service frail exited with status 3 (" in said
    assert "its last words:\n    no such port\n" in said
    assert "service hasty exited with status 0, though it is no `oneshot`" in said
    assert run(minimal, "--no-check", "--strict")[0] == 255


def test_a_log_that_cannot_be_read_is_no_clean_bill(minimal):
    status, said = run(minimal, "--strict", script="stop logd; sleep 1")
    assert (status, "the log cannot be read in full" in said) == (255, True), said
    why = handset_cli("why", "--device", minimal.folder)
    assert (why.returncode, why.stdout) == (1, b"")


def test_an_old_kept_data_is_reported(minimal):
    assert run(minimal, "--keep-data", "--strict")[0] == 0
    minimal.write("data/new", "")
    status, said = run(minimal, "--strict")
    assert (status, "--wipe-data" in said) == (255, True)


def test_show_dontaudit_shows_what_is_hidden(minimal):
    minimal.write("data/key", "")
    add_daemon(minimal, "quiet", "cat /data/key; exit 0", "oneshot")
    minimal.append("sepolicy/quiet.te", "dontaudit quiet_t data_file_t:file file_read;\n")
    ended = "until [ $(getprop init.svc.quiet) = stopped ]; do sleep 1; done"
    assert run(minimal, "--strict", script=ended)[0] == 0
    status, said = run(minimal, "--strict", "--show-dontaudit", script=ended)
    assert (status, "in quiet_t" in said) == (255, True), said
    why = handset_cli("why", "--device", minimal.folder)
    assert b"explaining the boot of 20" in why.stderr
    assert b"tried to read /data/key" in why.stdout
    assert b"a dontaudit rule keeps this out" in why.stdout


def test_a_full_disk_under_the_log_is_an_error(minimal):
    status, said = run(minimal, "--log", "/dev/full")
    assert (status, "No space left" in said) == (255, True)


def boot(device, *words):
    words = [*LAUNCHER[1:], "boot", "--device", str(device.folder), *words]
    return pexpect.spawn(LAUNCHER[0], words, timeout=TIMEOUT, encoding="utf-8")


def test_text_on_the_console_is_no_crash_and_neither_is_a_reboot(minimal):
    with boot(minimal, "--strict") as console:
        console.expect(PROMPT)
        console.sendline(
            "echo 'Kernel panic - not syncing' 'init: boot failed: no'; sleep 2; reboot"
        )
        console.expect("Restarting system")
        console.expect(PROMPT)
        console.sendline("sleep 2; poweroff")
        console.expect(pexpect.EOF)
    assert console.exitstatus == 0, console.before


def test_a_real_panic_ends_the_boot(minimal):
    with boot(minimal, "--append", "rdinit=/absent") as console:
        console.expect("the guest crashed")
        console.expect("Kernel panic - ")
        console.expect(pexpect.EOF)
    assert console.exitstatus == 1
