"""The host's model of mounts and labels, against what a real boot has."""

import posixpath

import pytest

from handset.model.labels import type_of
from handset.policy.blueprint import BootedDevice
from support import products
from support.guest import booted, output, wait_until

KINDS = {"-": "file", "d": "dir", "l": "lnk_file", "c": "chr_file", "b": "blk_file"}
KINDS |= {"s": "sock_file", "p": "fifo_file"}
# The folders of processes come and go, and /sys is large. toybox shows no label for a bare /.
EVERY_FILE = r"""
    find / \( -path '/proc/[0-9]*' -o -path '/sys/*/*/*' -o -path '/selinux/class/*' \) -prune \
        -o ! -path / -print0 | xargs -0 ls -lZd /.
"""
RC = """
    on init
        mkdir /mnt
        mount tmpfs tmpfs /mnt context=system_u:object_r:tmp_t
        mkdir /mnt/inside
        mkdir /run/chosen
        chcon /run/chosen system_u:object_r:tmp_t
        mkdir /run/own
        symlink /data/own /run/link
    on post-fs-data
        mkdir /data/own
        mkdir /data/own/deeper
"""


def listed(guest):
    """(path, kind, type) of each file."""
    for line in output(guest, EVERY_FILE).splitlines():
        words = line.partition(" -> ")[0].split()
        context = next(word for word in words if word.count(":") == 2)
        path = posixpath.normpath(line[line.index(" /") + 1 :].partition(" -> ")[0])
        yield path, KINDS[line[0]], type_of(context)


@pytest.mark.parametrize("kernel", ["tuned", "stock"])
def test_the_model_has_the_mounts_and_labels_of_a_boot(device, kernel):
    device.append("init.rc", RC)
    device.write(
        "sepolicy/own.te",
        """
        type own_t, file_type;
        allow init_t { own_t tmp_t }:dir { create relabelto setattr getattr search };
        allow init_t tmp_t:filesystem { mount relabelfrom relabelto };
        allow init_t tmpfs_t:filesystem relabelfrom;
        allow tmp_t self:filesystem associate;
        """,
    )
    device.write(
        "sepolicy/own.fc",
        """
        /run/own(/.*)?    system_u:object_r:own_t
        /data/own/[^/]*   system_u:object_r:own_t
        """,
    )
    model = BootedDevice(products.blueprint(device, kernel=kernel))
    with booted(device, kernel=kernel) as guest:
        wait_until(guest, '[ "$(getprop mountd.state)" = mounted ]')
        files = list(listed(guest))
        table = [line.split() for line in output(guest, "cat /proc/mounts").splitlines()]

    mounts = {point: mount.fs_type for point, mount in model.namespace.mounts.items()}
    assert mounts == {point: fs_type for _, point, fs_type, *_ in table}

    sure = [(path, kind, name) for path, kind, name in files if model.labels.actual(path, kind)]
    wrong = [
        (*file, model.type_at(*file[:2])) for file in sure if model.type_at(*file[:2]) != file[2]
    ]
    assert wrong == []
    # It may be unsure only of what programs make, and of the folders of processes.
    unsure = {path for path, _, _ in set(files) - set(sure)}
    assert unsure.isdisjoint(model.namespace.tree.entries)
    assert {model.namespace.mount_of(path).point for path in unsure} <= {
        "/run",
        "/dev/pts",
        "/proc",
    }
    assert model.namespace.tree.entries.keys() <= {path for path, _, _ in files}
    assert (model.type_at("/data/own/deeper") == "own_t") == (kernel == "tuned")
