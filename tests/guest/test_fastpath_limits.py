"""The kernel patches in a crowd, beside other modules, and beside a mount that is stuck."""

import errno
import re
from dataclasses import replace

from handset.bench.kernels import apart
from handset.build import kernel
from handset.host import processes
from support import fastpath, kernels, products
from support.guest import booted, output

DOMAINS, LABELS = 600, 4200
HOOKS = ("inode_permission", "inode_follow_link", "inode_getattr", "file_permission", "mmap_file")
UNDEFINED = re.compile(r"Permission \w+ in class \w+ not defined in policy")


def crowded_policy(number):
    domains, labels = [f"c{n}" for n in range(DOMAINS)], [f"f{n}" for n in range(LABELS)]
    rules = [f"attribute {kind}{rest};" for kind in ("third", "label") for rest in range(3)]
    rules += [f"typeattribute {name} third{n % 3};" for n, name in enumerate(domains)]
    rules += [f"typeattribute {name} label{n % 3};" for n, name in enumerate(labels)]
    for source in range(3):
        leaving = "{ base third0 third1 third2 }:{ process dir file lnk_file }"
        rules.append(f"allow third{source} {leaving} *;")
        for target in range(3):
            verb = "allow" if (source + target + number) % 3 else "dontaudit"
            rules.append(f"{verb} third{source} label{target}:file getattr;")
    return fastpath.policy(rules, seed=number, more_types=[*domains, *labels])


def test_the_table_stays_right_as_it_grows_fills_up_and_is_freed():
    policies = [crowded_policy(0), crowded_policy(1)]
    settings = f"domains={DOMAINS} labels={LABELS}"
    *stages, freed = fastpath.run(kernels.patched(), "crowd", policies, settings)

    assert [line.split()[0] for line in stages] == ["first", "reloaded", "shrunk"]
    for line in stages:
        allowed, refused, wrong = map(int, line.split()[1:])
        assert allowed > LABELS and refused > LABELS // 2 and wrong == 0, line
    # Every domain had a row of 4 KB. KASAN holds freed memory back.
    assert kernels.DEBUG or int(freed.split()[1]) > 3 * DOMAINS


def test_another_modules_hooks_are_called_and_overlays_refused():
    tuned = products.product().kernel_spec
    spec = apart(tuned, "variant", {"CONFIG_OVERLAY_FS": "y"})
    built = kernel.build(replace(spec, patches=(*spec.patches, fastpath.SOURCES / "veto.patch")))
    lines = fastpath.run(built, "neighbours", [fastpath.policy([], seed=0)])

    assert lines[:5] == [f"{hook} 0" for hook in HOOKS]
    assert lines[5:10] == [f"{hook} {errno.ENOMSG}" for hook in HOOKS]
    assert lines[10:12] == [f"overlay {errno.EINVAL}", "overlay 0"]
    log = "\n".join(lines[12:])
    assert all(f"yama has the hook {hook}, so it is always called" in log for hook in HOOKS)
    assert "maximum fs stacking depth exceeded" in log


def test_a_policy_loads_while_another_file_system_is_being_mounted(tmp_path):
    card = tmp_path / "card"
    processes.require("dosfstools")
    processes.run(["mkfs.fat", "-C", card, "2048"])
    slow = ["-drive", f"if=none,id=card,format=raw,file={card},throttling.bps-write=1"]
    slow += ["-device", "virtio-blk-device,drive=card"]
    policies = [fastpath.policy([], seed) for seed in (0, 1)]
    lines = fastpath.run(kernels.patched(), "stuck_mount", policies, more_arguments=slow)

    assert lines[:3] == [f"early {errno.EINVAL}", "loaded 1", "mounted 0"]
    log = "\n".join(lines[3:])
    assert "pathlabels= refused: no policy is loaded" in log
    assert "is always called" not in log, "Yama has none of the hooks that the table skips"
    assert len(UNDEFINED.findall(log)) > 100, "these policies allow what they do not define"


def test_the_permissions_that_a_policy_lacks_and_denies_are_only_counted():
    with booted() as guest:
        log = output(guest, "dmesg")
    assert int(re.search(r"SELinux:  (\d+) permissions not defined", log)[1]) > 100
    assert not UNDEFINED.search(log)
