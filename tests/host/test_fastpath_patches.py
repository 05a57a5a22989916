"""The patch series as text: its style, and what it takes for granted in the kernel's source."""

import re
import shutil

import pytest

from handset.build import kernel
from handset.host import paths, processes
from support import products

PATCHES = [
    *sorted(kernel.PATCHES.glob("*.patch")),
    *sorted((paths.PRODUCT / "kernel/ablation").glob("*.patch")),
]
# These label an inode that is new, or whose label is not valid, and so holds no slot.
FIRST_LABELLERS = {
    "inode_doinit_with_dentry",
    "sel_fill_super",
    "sel_make_bools",
    "selinux_inode_alloc_security",
    "selinux_inode_init_security",
    "selinux_inode_init_security_anon",
    "selinux_socket_accept",
    "selinux_socket_post_create",
    "grants_free_inode",  # nobody uses the inode again before it is initialised anew
}
_FUNCTION = re.compile(r"^\w[^\n;{}]*?(\w+)\([^;{}]*\)\n\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_WRITE = re.compile(r"^\s*\w*isec->(?:sid|sclass|initialized) =[^=]", re.MULTILINE)
# The same name, for the label of a System V object.
_IPC = "ipc_init_security"


@pytest.mark.parametrize("patch", PATCHES, ids=lambda patch: patch.name[:24])
def test_checkpatch_finds_nothing(patch):
    source = kernel.source()
    command = ["perl", source / "scripts/checkpatch.pl", "--no-tree", "--terse", "--no-summary"]
    command += ["--ignore", "FILE_PATH_CHANGES", "-"]
    assert processes.run(command, stdin=patch.read_bytes(), accept=(0, 1)) == ""


def test_checkpatch_finds_nothing_in_our_kconfig_tool():
    command = ["perl", kernel.source() / "scripts/checkpatch.pl", "--no-tree", "--terse"]
    file = paths.PRODUCT / "kernel/kconfig/explain.c"
    assert processes.run([*command, "--no-summary", "--file", file], accept=(0, 1)) == ""


def test_whatever_changes_a_label_drops_the_inodes_slot_first(tmp_path):
    """A point release that relabels inodes in a new place would leave stale grants behind."""
    source, series = kernel.source(), products.product().kernel_spec.patches
    shutil.copytree(source / "security/selinux", tmp_path / "security/selinux")
    for patch in series:
        for name in re.findall(r"^--- a/(\S+)", patch.read_text(), re.MULTILINE):
            if (source / name).exists() and not (tmp_path / name).exists():
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source / name, tmp_path / name)
        processes.run(["patch", "-p1", "--batch", "-i", patch], cwd=tmp_path)

    forgetful, careful = set(), set()
    for file in (tmp_path / "security/selinux").glob("*.c"):
        for name, body in _FUNCTION.findall(file.read_text()):
            if (write := _WRITE.search(body)) and name != _IPC:
                forgets = "grants_forget_inode(" in body[: write.start()]
                (careful if forgets else forgetful).add(name)
    assert forgetful == FIRST_LABELLERS
    assert {"selinux_inode_post_setxattr", "selinux_task_to_inode", "label_inode"} <= careful


def test_the_hook_that_is_left_unregistered_does_nothing():
    text = (kernel.source() / "security/commoncap.c").read_text()
    assert dict(_FUNCTION.findall(text))["cap_mmap_file"].strip() == "return 0;"


@pytest.mark.parametrize(
    ("module", "file"), [("CAP", "security/commoncap.c"), ("YAMA", "security/yama/yama_lsm.c")]
)
def test_each_hook_of_a_minor_module_has_a_slot(module, file):
    series = "".join(patch.read_text() for patch in kernel.PATCHES.glob("*.patch"))
    listed = re.findall(rf"^\+#define {module}_HOOK_(\w+) 1$", series, re.MULTILINE)
    used = re.findall(r"LSM_HOOK_INIT\((\w+),", (kernel.source() / file).read_text())
    assert used and set(used) <= set(listed)
