"""A kernel that we did not build: with labels in xattrs, it confines as tightly as `tuned`."""

import re

from support import debian, web
from support.devices import handset_cli
from support.guest import assert_denied, assert_no_denials, booted, domains, output, wait_until
from support.running import running_boot

RELABELLED = "relabelling /data for a new policy"
WRITER = """
    {
    domain writer_t;
    include daemon.sp;
    allow /system/bin/toybox x;
    allow /system/bin/sh x;
    allow /system/bin/mksh x;
    allow /data/box/* r,w;
    allow /data/box/own/** r,w;
    deny /data/box/sealed;
    }
"""


def succeed(*words):
    done = handset_cli(*words)
    said = (done.stdout + done.stderr).decode()
    assert done.returncode == 0, said
    return said


def types(guest, paths):
    return [line.split(":")[2] for line in output(guest, f"stat -c %C {paths}").splitlines()]


def test_the_default_device_runs_as_on_tuned(device, handset):
    def daemons(guest):
        wait_until(guest, "service wait contacts")
        return domains(guest).keys()

    def labels(guest):
        listing = output(guest, "find /system /data/www | xargs stat -c '%n %C'")
        return dict(line.rsplit(maxsplit=1) for line in listing.splitlines())

    with booted(device, kernel="debian") as guest:
        assert "armmp" in output(guest, "uname -r")
        assert output(guest, "getenforce") == "Enforcing"
        assert daemons(guest) == daemons(handset) | {"dhcp_t"}
        theirs, ours = labels(guest), labels(handset)
        assert len(shared := theirs.keys() & ours.keys()) > 300
        assert [path for path in shared if theirs[path] != ours[path]] == []
        assert web.get(guest, "/")[0] == 200
        wait_until(guest, '[ "$(getprop mountd.state)" = mounted ]')
        output(guest, "pm install /sdcard/notes.apk && am start org.sehandset.notes")
        assert "untrusted_app_t" in domains(guest)
        assert guest.sh("sh -c 'kill -ABRT $$'").status
        assert output(guest, "restorecon -Rnv /data /system") == ""
        assert_no_denials(guest)

        output(guest, "ln -s ../key /data/www/key; echo secret >/data/key; chmod 644 /data/key")
        assert web.get(guest, "/key")[0] == 403
        assert_denied(guest, "lighttpd_t", "data_file_t", "file", "getattr")


def test_new_files_get_the_label_of_their_path(minimal):
    minimal.write("sepolicy/writer.sp", WRITER)
    minimal.write("sepolicy/keys.te", "type keys_t, file_type, data_file_type;\n")
    minimal.write("sepolicy/keys.fc", "/data/keys(/.*)? system_u:object_r:keys_t\n")
    minimal.write("data/box/first", "")
    job = "cd /data/box; touch plain sealed; mkdir -p own/deep; touch own/deep/file"
    minimal.append(
        "init.rc",
        f"""
        service writer /system/bin/sh -c "{job}"
            context system_u:system_r:writer_t
            oneshot
        """,
    )
    with booted(minimal, **debian.CHOICES) as guest:
        wait_until(guest, "test -e /data/box/own/deep/file")
        assert output(guest, "ls /data/box").split() == ["first", "own", "plain"]
        output(
            guest, "mkdir -p /data/keys/a /data/other/keys; touch /data/keys/a/b /data/box/sealed"
        )
        assert types(guest, "/data/keys/a/b /data/other/keys") == ["keys_t", "data_file_t"]
        assert output(guest, "restorecon -Rnv /data") == ""
        assert_denied(guest, "writer_t", types(guest, "/data/box/sealed")[0], "file", "create")


def test_no_daemon_moves_anothers_files_out_of_their_rule(minimal):
    minimal.write("data/misc/keys/key", "secret")
    minimal.write("data/own/file", "")
    minimal.write("sepolicy/keys.fc", "/data/misc/keys(/.*)? system_u:object_r:keys_t\n")
    minimal.write(
        "sepolicy/mover.te",
        """
        type keys_t, file_type, data_file_type;
        daemon_domain(mover)
        manages_tree(mover_t, data_file_t)
        """,
    )
    job = "cd /data; mv misc own/misc; mv own moved; mkdir moved/tmp"
    minimal.append(
        "init.rc",
        f"""
        service mover /system/bin/sh -c "{job}"
            context system_u:system_r:mover_t
            oneshot
        """,
    )
    with booted(minimal, **debian.CHOICES) as guest:
        wait_until(guest, "test -d /data/moved/tmp")
        assert types(guest, "/data/misc/keys/key /data/moved/tmp") == ["keys_t", "data_file_t"]
        assert_denied(guest, "mover_t", "data_misc_dir_t", "dir", "rename")


def test_data_is_relabelled_once_for_each_policy(minimal):
    def boot(script):
        with booted(minimal, **debian.CHOICES, keep_data=True) as guest:
            output(guest, script)
            assert_no_denials(guest)
            return types(guest, "/data/notes/deep/file /data/notes/link"), RELABELLED in guest.log()

    def label_as(name):
        minimal.write("sepolicy/notes.te", f"type {name}, file_type, data_file_type;\n")
        minimal.write("sepolicy/notes.fc", f"/data/notes(/.*)? system_u:object_r:{name}\n")

    label_as("old_t")
    make = "mkdir -p /data/notes/deep; cd /data/notes; echo text >deep/file; ln -s deep link"
    assert boot(f"{make}; setprop persist.kept yes") == (["old_t"] * 2, True)
    label_as("new_t")
    whole = "grep text /data/notes/deep/file && getprop persist.kept | grep yes"
    assert boot(whole) == (["new_t"] * 2, True)
    assert boot(whole) == (["new_t"] * 2, False)


def test_learn_why_and_audit(minimal, tmp_path):
    on = ("--device", minimal.folder, *debian.WORDS)
    minimal.write("data/notes/today", "text\n")
    script = (
        "#!/bin/sh\ncat /data/notes/today\nmkdir -p /data/out/a\ndate >/data/out/a/b\nsleep 900\n"
    )
    minimal.write("system/bin/reader", script, True)
    minimal.append(
        "init.rc", "service reader /bin/reader\n    context system_u:system_r:reader_t\n"
    )
    assert "reader ran with zero denials" in succeed("learn", "reader", *on)
    learned = minimal.folder / "sepolicy/reader.sp"
    assert "allow /data/notes/today r;" in learned.read_text()
    assert "flash" in succeed("audit", *on)

    minimal.replace("sepolicy/reader.sp", "allow /data/notes/today r;", "")
    succeed("run", *on, "--log", tmp_path / "log", "--", "sleep", "2")
    why = handset_cli("why", "--device", minimal.folder, tmp_path / "log")
    assert re.search(r"allow /data/notes/(today|\*) r", why.stdout.decode()), why


def test_sync_relabels_both_images(minimal):
    minimal.write("data/notes/today", "text")
    minimal.write("system/etc/notes.conf", "text")
    with running_boot(minimal, *debian.WORDS) as running:
        minimal.write("sepolicy/notes.te", "type notes_t, file_type;\n")
        paths = ("/data/notes/today", "/system/etc/notes.conf")
        rules = (f"{re.escape(path)} system_u:object_r:notes_t\n" for path in paths)
        minimal.write("sepolicy/notes.fc", "".join(rules))
        running.succeed("sync")
        assert running.sh(f"stat -c %C {' '.join(paths)}").count(":notes_t") == 2
        running("shell", "--", "reboot")  # which may or may not outlive the agent
        running.await_success("ls -Z /data/notes/today | grep -q :data_file_t")


def test_the_log_leaves_out_only_the_kernels_list_of_undefined_permissions(minimal):
    undefined = re.compile(r"SELinux:  Permission \w+ in class \w+ not defined in policy")
    mine = "SELinux:  Permission a in class b not defined in policy."
    with booted(minimal, **debian.CHOICES) as guest:
        assert len(undefined.findall(output(guest, "dmesg"))) > 100
        output(guest, f"echo '{mine}' >/dev/kmsg")
        log = guest.log()
    assert undefined.findall(log) == [mine[:-1]]
    assert "unknown classes and permissions will be denied" in log


def test_modules_follow_kernel_config(minimal):
    minimal.write("kernel.config", "CONFIG_TUN=y\nCONFIG_DUMMY=m\n")
    minimal.append("init.rc", "on boot\n    insmod /system/lib/modules/veth.ko\n")
    with booted(minimal, **debian.CHOICES) as guest:
        loaded = output(guest, "cut -d' ' -f1 /proc/modules").split()
        assert {"tun", "veth"} <= set(loaded) and "dummy" not in loaded
        output(guest, "test -c /dev/net/tun && insmod /system/lib/modules/dummy.ko")
        assert_no_denials(guest)


def test_the_user_variant_on_arm64():
    words = ("--board", "virt-arm64", *debian.WORDS, "--variant", "user", "--strict")
    assert "shell_t" in succeed("run", *words, "--", "id", "-Z")


def test_a_device_that_appears_while_the_first_policy_loads_gets_its_node(minimal):
    # Without its fs_use line, devtmpfs stays as it is for a moment of that load: unlabelled.
    minimal.write("sepolicy/moment.te", "undefine(`kernel_has_DEVTMPFS')\n")
    minimal.write("kernel.config", "CONFIG_TUN=m\nCONFIG_BLK_DEV_LOOP=m\n")
    with booted(minimal, **debian.CHOICES) as guest:
        output(guest, "cd /system/lib/modules; insmod tun.ko; rmmod tun; insmod tun.ko")
        output(guest, "insmod /system/lib/modules/loop.ko")
        assert_no_denials(guest)
        output(guest, "setenforce 0; mkdir /data/nodes; mount -t devtmpfs none /data/nodes")
        assert types(guest, "/data/nodes/net/tun /data/nodes/loop0") == ["unlabeled_t"] * 2
