"""A root file system that something else has built: here, of Debian's BusyBox and glibc."""

import re
import shutil
import subprocess

import pytest

from handset.build import foreign, images, programs
from handset.host import paths, processes
from handset.model.tree import Tree
from handset.selinux import avc
from handset.target.qemu import arguments
from handset.target.qemu.options import BootOptions
from support import products
from support.devices import TIMEOUT, TestDevice, handset_cli

CONSOLE = "variants/userdebug/root/console.rc"
JOB = """
    until wget -qO- http://127.0.0.1:8080/; do sleep 1; done
    wget -qO- http://127.0.0.1:8080/key
    cat /proc/$(pidof httpd)/attr/current; echo
    sleep 1; dmesg; poweroff
"""


@pytest.fixture
def example(tmp_path):
    return TestDevice(tmp_path / "example", paths.PRODUCT / "device/examples/buildroot")


@pytest.fixture
def root(tmp_path):
    top = tmp_path / "root"
    for name in ("libc6", "busybox"):
        files = products.PLATFORM.archive.package(name).files
        ignored = shutil.ignore_patterns("share", "gconv")
        shutil.copytree(files, top, symlinks=True, ignore=ignored, dirs_exist_ok=True)
    shutil.copytree(programs.init(products.PLATFORM), top / "usr/sbin", True, dirs_exist_ok=True)
    for folder in ("etc", "run", "tmp", "var/www"):
        (top / folder).mkdir(parents=True, exist_ok=True)
    links = {name: f"usr/{name}" for name in ("bin", "lib", "sbin")} | {"init": "sbin/init"}
    applets = ("sh", "cat", "dmesg", "pidof", "sleep", "wget")
    links |= {f"usr/bin/{name}": "busybox" for name in applets} | {"usr/sbin/httpd": "/bin/busybox"}
    for link, target in {**links, "var/www/key": "../key"}.items():
        (top / link).symlink_to(target)
    (top / "var/key").write_text("secret\n")
    (top / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nwww-data:x:33:33::/:/bin/false\n")
    (top / "etc/group").write_text("root:x:0:\nwww-data:x:33:\n")
    return top


def said_by(verb, example, root, *words, status=0):
    done = handset_cli(verb, "--device", example.folder, "--rootfs", root, *words)
    text = (done.stdout + done.stderr).decode()
    assert done.returncode == status, text
    return "".join(line for line in text.splitlines(True) if not line.startswith("handset: "))


def console_of(root):
    tree = Tree()
    tree.add_folder("/", root)
    argv = arguments.machine_arguments(products.BOARD, BootOptions(), 1, 128)
    argv += ["-kernel", products.product().kernel.image, "-initrd", images.ramdisk(tree)]
    argv += ["-append", "console=ttyAMA0 quiet panic=-1", "-no-reboot", "-serial", "stdio"]
    streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
    return subprocess.run(argv, timeout=TIMEOUT, check=True, **streams).stdout


def test_it_boots_enforcing_and_why_explains_a_denial(example, root, tmp_path):
    example.write("root/etc/job", JOB)
    example.replace(CONSOLE, "console /bin/sh", "console /bin/sh /etc/job")
    assert said_by("install", example, root) == ""
    log = console_of(root)
    assert "Served by BusyBox" in log and "system_r:httpd_t" in log and "secret" not in log
    assert {(d.source, d.target) for d in avc.denials(log)} == {("httpd_t", "data_file_t")}
    (tmp_path / "log").write_text(log)
    assert "httpd.sp" in said_by("why", example, root, tmp_path / "log")


def test_check_holds_the_device_against_the_root(example, root):
    assert said_by("check", example, root) == ""
    for gone, cause in (("etc/passwd", "unknown user www-data"), ("usr/sbin/httpd", "not in the")):
        (root / gone).rename(root / "away")
        assert re.search(
            rf"init.rc:\d+: error: .*{cause}", said_by("check", example, root, status=1)
        )
        assert cause in said_by("install", example, root, status=1)
        assert not (root / "se-policy").exists()
        (root / "away").rename(root / gone)
    assert "not for arm64" in said_by("check", example, root, "--board", "virt-arm64", status=1)
    example.set_features("dbus")
    assert "features cannot go into" in said_by("check", example, root, status=1)


def test_the_hint_for_selinuxfs_names_a_place_that_the_root_has(example, root):
    command = "mount selinuxfs selinuxfs /sys/fs/selinux"
    example.replace("init.rc", command, "")
    assert f"put `{command}` before it" in said_by("check", example, root, status=1)


def test_an_install_that_is_out_of_date(example, root):
    old = example.write("root/etc/old.conf", "")
    said_by("install", example, root)
    assert said_by("check", example, root) == ""
    example.replace("sepolicy/httpd.sp", "8080", "8081")
    assert "se-policy: warning: this is not what the device" in said_by("check", example, root)
    old.unlink()
    said_by("install", example, root)
    assert said_by("check", example, root) == ""
    assert not (root / "etc/old.conf").exists()


def test_the_example_also_suits_the_user_variant(example, root):
    assert said_by("check", example, root, "--variant", "user") == ""


def test_the_kernel_need_not_take_a_ramdisk(example, root, tmp_path):
    text = foreign.debian(products.PLATFORM).config.read_text()
    (tmp_path / "config").write_text(text.replace("CONFIG_BLK_DEV_INITRD=y\n", ""))
    said_by("check", example, root, "--kernel-config", tmp_path / "config")


def test_init_must_be_ours_and_able_to_run(example, root):
    init = root / "usr/sbin/init"
    init.chmod(0o644)
    assert "/init is not executable" in said_by("check", example, root, status=1)
    init.unlink()
    init.symlink_to("../bin/busybox")
    assert "/sbin/init is not our init" in said_by("check", example, root, status=1)


def test_a_policy_that_the_root_has_already_is_replaced(example, root):
    example.write("sepolicy/service_contexts", "web system_u:object_r:httpd_t\n")
    names = ("se-policy", "file_contexts", "property_contexts", "service_contexts")
    for name in names:
        (root / name).write_text("stale")
    assert said_by("check", example, root).count("is not what the device folder gives") == 4
    done = handset_cli("install", "--device", example.folder, "--rootfs", root)
    for name in names:
        assert f"replaced the root's own /{name}" in done.stderr.decode()
        assert (root / name).read_bytes() != b"stale"


def test_install_takes_back_only_what_is_as_it_wrote_it(example, root):
    fstab, link = example.write("root/etc/fstab", "ours"), example.folder / "root/etc/link"
    link.symlink_to("fstab")
    said_by("install", example, root)
    (root / "etc/fstab").write_text("the builder's")
    (root / "ueventd.rc").write_text("# mine\n")
    fstab.unlink()
    link.unlink()
    said_by("install", example, root)
    assert (root / "etc/fstab").read_text() == "the builder's"
    assert (root / "ueventd.rc").read_text() == "# mine\n"
    assert not (root / "etc/link").is_symlink()


def test_a_link_in_place_of_a_folder_is_refused_before_any_change(example, root):
    (root / "var/log").mkdir()
    (example.folder / "root/var/log").symlink_to("/tmp")
    for words in (["check"], ["install"], ["install", "--no-check"]):
        said = said_by(words[0], example, root, *words[1:], status=1)
        assert "log: error: the device has a symlink in place of this folder" in said
    assert not (root / "se-policy").exists()


def test_secrets_stay_closed(example, root):
    (root / "etc/shadow").touch(0o600)
    example.write("root/etc/shadow", "root:*:::::::\n")
    example.write("root/etc/key", "secret")
    example.append("device.toml", '[files]\n"/etc/key" = { mode = "0400" }\n')
    for _ in range(2):
        said_by("install", example, root)
        modes = [(root / "etc" / name).stat().st_mode & 0o777 for name in ("shadow", "key")]
        assert modes == [0o600, 0o400]
    example.append("device.toml", '"/etc/passwd" = { mode = "0400" }\n')
    assert "[files] sets only modes of root/'s files" in said_by("check", example, root, status=1)


def test_install_writes_only_inside_the_root(example, root, tmp_path):
    (tmp_path / "outside").mkdir()
    (root / "opt").symlink_to(tmp_path / "outside")
    (root / "init.rc").symlink_to(tmp_path / "outside/init.rc")
    example.write("root/opt/file", "text")
    said_by("install", example, root)
    assert list((tmp_path / "outside").iterdir()) == []
    assert (root / "init.rc").read_text() == (example.folder / "init.rc").read_text()


def test_labels_go_into_an_image_under_fakeroot(example, root, tmp_path):
    processes.require("fakeroot")
    example.write("sepolicy/fs_use", "fs_use_xattr ext4 system_u:object_r:rootfs_t;\n")
    script = '"$0" install --device "$1" --rootfs "$2" && mke2fs -q -t ext4 -d "$2" "$3" 32M'
    image = tmp_path / "image"
    words = (paths.PRODUCT / "handset", example.folder, root, image)
    subprocess.run(["fakeroot", "sh", "-c", f"PATH=$PATH:/usr/sbin; {script}", *words], check=True)
    for path, label in (
        ("/", "rootfs"),
        ("/usr/sbin/init", "init_exec"),
        ("/usr/lib", "system_lib"),
    ):
        assert f":{label}_t" in processes.run(["debugfs", "-R", f"ea_list {path}", image])
