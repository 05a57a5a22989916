"""A bare machine for testing the kernel's fast paths: one program, small policies of its own."""

import os
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path

from handset.build import images, toolchain
from handset.build.kernel import Kernel
from handset.host import processes
from handset.model.board import Board
from handset.model.platform import Platform
from handset.model.storage import MIB
from handset.model.tree import Tree
from handset.target.qemu import arguments
from handset.target.qemu.options import BootOptions
from support import kernels
from support.products import BOARD

SOURCES = Path(__file__).parent.parent / "guest/fastpath"
DOMAINS = ("d0", "d1", "d2")
TYPES = ("o0", "o1", "o2", "o3")
_NAMING = ("create", "link", "unlink")
_FILE = ("read", "write", "append", "getattr", "open", "execute", "ioctl", "map", *_NAMING)
_SOCKET = ("read", "write", "getattr", "create", "sendto")
# Whatever a policy does not declare is allowed, so these are all that can be refused.
CLASSES = {
    "dir": (
        "read",
        "write",
        "getattr",
        "open",
        "search",
        "add_name",
        "remove_name",
        "create",
        "rmdir",
    ),
    "file": _FILE,
    "lnk_file": _FILE,
    "chr_file": _FILE,
    "fifo_file": _FILE,
    "sock_file": _FILE,
    "unix_stream_socket": _SOCKET,
    "unix_dgram_socket": _SOCKET,
    "fd": ("use",),
    "process": ("transition", "dyntransition", "execmem"),
    "capability": ("sys_admin",),
}
# The kernel goes by their order, not their names.
_INITIAL_SIDS = [f"initial{number}" for number in range(1, 28)]


def _set(words: Sequence[str]) -> str:
    return "\n".join(["{", *words, "}"])  # checkpolicy takes lines of up to 8 KB


def policy(rules, seed, open_perms=True, labels=None, more_types=()):
    """`rules` within a frame whose class numbers follow from `seed`.

    So do the path labels of /flash, unless `labels` gives the type of each key.
    """
    rng = random.Random(seed)
    classes = rng.sample(sorted(CLASSES), len(CLASSES))
    types = ("base", *DOMAINS, *TYPES, *more_types)
    everything = _set(types)
    flash = ("//**", "/a", "/a/file", "/a/other", "/a/fifo", "/a/zero")
    lines = [
        *(f"class {name}" for name in classes),
        *(f"sid {name}" for name in _INITIAL_SIDS),
        "common shared { read }",
        *(_declare(name, rng) for name in classes),
        *(["policycap open_perms;"] if open_perms else []),
        *(f"type {name};" for name in types),
        "bool b0 true; bool b1 false;",
        f"allow base {everything}:{_set(classes)} *;",
        f"allow {_set(DOMAINS)} base:{_set(classes)} *;",
        # What a domain needs in order to leave itself.
        f"allow {_set(DOMAINS)} {_set(DOMAINS)}:dir *;",
        f"allow {_set(DOMAINS)} {_set(DOMAINS)}:process {{ transition dyntransition }};",
        f"allow {_set(DOMAINS)} self:file {{ open write }};",
        *rules,
        f"role r; role r types {everything};",
        "user u roles r;",
        *(f"sid {name} u:r:base" for name in _INITIAL_SIDS),
        "fs_use_task pipefs u:r:base; fs_use_task sockfs u:r:base;",
        "fs_use_trans tmpfs u:r:o0;",
        *(f"genfscon {name} / u:r:base" for name in ("rootfs", "proc", "selinuxfs", "jffs2")),
    ]
    labels = labels or {key: rng.choice(TYPES) for key in flash}
    lines += [f'genfscon path.flash "{key}" u:r:{name}' for key, name in labels.items()]
    lines.append("netifcon lo u:r:base u:r:o0")  # the one kind of entry with two contexts
    return "\n".join(lines) + "\n"


def _declare(name: str, rng: random.Random) -> str:
    own = [permission for permission in CLASSES[name] if permission != "read"]
    rng.shuffle(own)
    return f"class {name} {'inherits shared' if 'read' in CLASSES[name] else ''} {_set(own)}"


def random_rules(seed: int) -> list[str]:
    """Decides each permission by itself, so that no two of them can be confused unnoticed."""
    rng = random.Random(seed)
    forms = {
        "allow {0}": 62,
        "if (b0) {{ allow {0} }}": 6,
        "if (!b1) {{ allow {0} }}": 6,
        "allow {0} auditallow {0}": 4,
        "allow {0} if (b1) {{ auditallow {0} }}": 4,
        "dontaudit {0}": 4,
        "": 14,
    }
    rules = []
    for source in DOMAINS:
        for target in (*DOMAINS, *TYPES):
            for name, permissions in CLASSES.items():
                for permission in permissions:
                    form = rng.choices(list(forms), list(forms.values()))[0]
                    # Or few paths could be walked to their end.
                    if permission == "search" and rng.random() < 0.6:
                        form = "allow {0}"
                    rules.append(form.format(f"{source} {target}:{name} {permission};"))
    return rules + _random_transitions(rng)


def _random_transitions(rng: random.Random) -> list[str]:
    """Plain ones, ones that a boolean switches, and ones by name for a single folder type."""
    forms = ("", "{0} {1};", "if (b0) {{ {0} {1}; }} else {{ {0} {2}; }}")
    rules = []
    for source in DOMAINS:
        pairs = [(target, name) for target in TYPES for name in ("file", "dir")]
        pairs += [(source, "unix_stream_socket"), (source, "unix_dgram_socket")]
        for target, name in pairs:
            start = f"type_transition {source} {target}:{name}"
            rules.append(rng.choice(forms).format(start, *rng.sample(TYPES, 2)))
        rules.append(f'type_transition {source} {TYPES[0]}:file {rng.choice(TYPES)} "named";')
    return rules


def run(
    kernel: Kernel,
    program: str,
    policies: Sequence[str],
    command_line: str = "",
    cpus: int = 1,
    board: Board = BOARD,
    more_arguments: Sequence[str] = (),
) -> list[str]:
    """Boots guest/fastpath/PROGRAM.c as the only program and returns the lines of its report."""
    processes.require("checkpolicy", "qemu-system-arm")
    shared = sorted([*SOURCES.glob("machine.[ch]"), *SOURCES.glob("audit.[ch]")])
    compiler = toolchain.static(Platform(board.architecture, "trixie"))
    init = compiler.program(f"fastpath-{program}", [SOURCES / f"{program}.c", *shared])
    with tempfile.TemporaryDirectory() as folder:
        disk = Path(folder, "disk")
        disk.write_bytes(b"")
        os.truncate(disk, 16 * MIB)
        words = arguments.machine_arguments(board, BootOptions(), cpus, memory=256)
        words += ["-serial", "stdio", "-no-reboot", "-kernel", str(kernel.image)]
        words += ["-initrd", str(ramdisk(Path(folder), kernel, init, policies))]
        words += ["-drive", f"if=none,id=disk,format=raw,file={disk}", *more_arguments]
        # The last disk is the guest's first.
        words += ["-device", "virtio-blk-device,drive=disk"]
        words += ["-append", f"console={board.console} panic=-1 loglevel=5 {command_line}"]
        console = processes.run(["timeout", "1800", *words])
        lines = disk.read_bytes().rstrip(b"\0").decode().splitlines()
    assert lines[-1:] == ["end"], console
    kernels.assert_no_complaint(console)
    return lines[:-1]


def ramdisk(work: Path, kernel: Kernel, init: Path, policies: Sequence[str]) -> Path:
    files = {"/init": init, "/mtdram.ko": kernel.folder / "modules/mtdram.ko"}
    for number, text in enumerate(policies):
        source, binary = work / f"policy{number}.conf", work / f"policy{number}"
        source.write_text(text)
        processes.run(["checkpolicy", "-c", "33", "-U", "allow", "-o", binary, source])
        files[f"/{binary.name}"] = binary
    tree = Tree()
    for path, file in files.items():
        tree.add_file(path, file)
    return images.ramdisk(tree)
