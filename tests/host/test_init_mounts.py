"""The real init as process 1 of a namespace: its mounts, and what follows from them."""

import errno
import os
import re

import pytest

from support.init_sandbox import sandbox


def mounts_on(box, point):
    """The type and the options of each, from the bottom up."""
    rows = [line.split() for line in (box.proc / "mounts").read_text().splitlines()]
    return [(row[2], set(row[3].split(","))) for row in rows if row[1] == point]


def is_read_only(box, path):
    return bool(os.statvfs(f"{box.proc}/root{path}").f_flag & os.ST_RDONLY)


def test_mount_all_and_umount_all(tmp_path):
    fstab = """
        # alternatives, then one of each kind that is left out
        none /out/a nosuchfs defaults defaults
        none /out/a tmpfs noexec,size=1m,context="u:r:t:s0:c1,c2",pathlabels=x defaults
        none /out/a ramfs defaults defaults
        none /out/b tmpfs defaults latemount
        none /out/c tmpfs noauto 0 0
        none /out/d tmpfs nofail 0 0
        none /out/c ext4 defaults avb=vbmeta
    """
    script = """
        on init
            mount_all /fstab --early
        on property:step=late
            mount_all /fstab --late
            setprop done late
        on property:step=undo
            umount_all /fstab
            setprop done undo
    """
    files = {"fstab": fstab, **{f"out/{name}/.keep": "" for name in "abc"}}
    with sandbox(tmp_path, script, files) as box:

        def mounts():
            return re.findall(r" /out/([ab] \w+) ", (box.proc / "mounts").read_text())

        assert mounts() == ["a tmpfs"]
        assert re.search(r"/out/a tmpfs \S*noexec\S*size=1024k", (box.proc / "mounts").read_text())
        assert complaints(box) == [
            "/fstab:9: 'avb' is not supported here, so /out/c is left out",
            "/out/c is not mounted, so it is made read-only",
            "/init.rc:2: mount_all: 1 of the lines of /fstab failed",
        ]
        assert is_read_only(box, "/out/c")
        for step, expected in (("late", ["a tmpfs", "b tmpfs"]), ("undo", [])):
            box.set("step", step)
            box.await_property("done", step)
            assert mounts() == expected


def complaints(box):
    return re.findall(r"^<2[4-8]>init: (.*)", box.log(), re.MULTILINE)


@pytest.mark.parametrize("line_end", ["\n", "\r"], ids=["lf", "cr"])
def test_a_classic_fstab_twice(tmp_path, line_end):
    lines = [
        "UUID=1234 / ext4 errors=remount-ro 0 1",
        "proc /proc proc defaults 0 0",
        r"tmpfs /out/new/a\040b tmpfs nouser,async,strictatime,x-mount.mkdir,ro,rw,shared 0 0",
        "tmpfs /out/early tmpfs noexec,size=2m",
        "/out/source /out/bound none bind,ro 0 0",
        "tmpfs /out/bare tmpfs",
    ]
    script = """
        on init
            mount tmpfs tmpfs /out/early size=1m nosuid mode=0700 nodev
            write /out/early/kept 1
            mount_all
            mount_all
    """
    files = {f"out/{name}/.keep": "" for name in ("early", "source", "bound", "bare")}
    with sandbox(tmp_path, script, {"etc/fstab": line_end.join(lines), **files}) as box:
        assert complaints(box) == []
        points = ("/proc", r"/out/new/a\040b", "/out/early", "/out/bound", "/out/bare")
        [_], [(_, made)], [(_, early)], [(_, bound)], [_] = (mounts_on(box, p) for p in points)
        assert "rw" in made and "relatime" not in made and "ro" in bound
        assert re.search(r"a\\040b \S+ shared:", (box.proc / "mountinfo").read_text())
        assert {"nosuid", "nodev", "noexec", "size=2048k", "mode=700"} <= early
        assert (box.proc / "root/out/early/kept").exists()


def test_a_bad_line_fails_the_command_and_spares_the_others(tmp_path):
    with sandbox(tmp_path, "on init\n mount_all /f", {"f": "tmpfs\nt /out tmpfs rw"}) as box:
        assert mounts_on(box, "/out")
        assert [error.split(": ")[0] for error in box.errors()] == ["/f:1", "/init.rc:2"]


@pytest.mark.parametrize(
    "commands",
    [
        "mount jffs2 /dev/absent /data",
        "mount_all /fstab",
        "mount tmpfs tmpfs /data\n umount /data",
    ],
    ids=["mount", "nofail", "umount"],
)
def test_nothing_is_written_to_an_unmounted_data(tmp_path, commands):
    script = f"on init\n {commands}\n mkdir /data/property\n load_persist_props\n"
    script += " setprop persist.a 1\n write /data/note 1"
    files = {"data/.keep": "", "fstab": "/dev/absent /data ext4 nofail"}
    with sandbox(tmp_path, script, files) as box:
        with pytest.raises(OSError) as refusal:
            (box.proc / "root/data/other").touch()
        assert refusal.value.errno == errno.EROFS and box.get("persist.a") == ""
        failed = [error.split(": ")[1] for error in box.errors()]
        assert failed[-4:] == ["mkdir", "load_persist_props", "setprop", "write"]
    assert os.listdir(tmp_path / "data") == [".keep"]


def test_a_failed_mount_spoils_neither_a_later_one_nor_an_earlier(tmp_path):
    script = """
        on init
            mount ext4 /dev/absent /data
            mount tmpfs tmpfs /data
            mount ext4 /dev/absent /data
            write /data/note 1
    """
    with sandbox(tmp_path, script, {"data/.keep": ""}) as box:
        assert (box.proc / "root/data/note").read_text() == "1"
        assert [error.split(": ")[:2] for error in box.errors()] == [
            ["/init.rc:2", "mount"],
            ["/init.rc:4", "mount"],
        ]


SYSTEM_SCRIPTS = {
    "a.rc": """
        import /system/etc/more.rc
        on init
            setprop too.late 1
        on boot
            setprop seen ${seen:-x}x
        service added /tools/helper pause
        service first /tools/helper exit 1
        service replaced /tools/helper pause
            override
    """,
    "a.rc~": "on boot\n setprop backup 1",
    "upstart.conf": "start on runlevel",
    "../more.rc": "on boot\n setprop imported 1",
}


def test_the_scripts_of_system_are_read_once_it_is_mounted(tmp_path):
    script = """
        service first /tools/helper pause
        service replaced /absent
            disabled
        on fs
            mount none /image /system bind
            mount tmpfs tmpfs /out
    """
    files = {f"image/etc/init/{name}": text for name, text in SYSTEM_SCRIPTS.items()}
    with sandbox(tmp_path, script, {"system/.keep": "", **files}) as box:
        box.await_property("imported", "1")
        assert [box.get(name) for name in ("seen", "too.late", "backup")] == ["xx", "", ""]
        assert {box.get(f"init.svc.{name}") for name in ("added", "first", "replaced")} == {
            "running"
        }
        (error,) = box.errors()
        assert error.startswith("/system/etc/init/a.rc:8: error: service first is already defined")


@pytest.mark.parametrize("script", ["", "import /system/etc/init"], ids=["alone", "imported"])
def test_on_a_root_that_has_them_they_are_read_at_once(tmp_path, script):
    files = {"system/etc/init/a.rc": "on init\n setprop seen ${seen:-x}x"}
    with sandbox(tmp_path, f"{script}\non fs\n mount tmpfs tmpfs /out", files) as box:
        assert box.get("seen") == "xx" and complaints(box) == []
