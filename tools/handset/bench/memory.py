"""The RAM that a guest has in use, by the embedded paper's method: what is no longer free."""

import re

from handset.bench.model import InvalidRun
from handset.bench.testbed import Testbed, output
from handset.target.protocol import Target

PAGE_KB = 4
# Twice, because objects that the first pass releases are freed only after a grace period.
_DROP_CACHES = "sync; for pass in 1 2; do echo 3 > /proc/sys/vm/drop_caches; sleep 2; done"
# Empty slabs are left by whichever daemons had got to run before they were stopped.
_DROP_SLABS = "for cache in /sys/kernel/slab/*; do echo 1 > $cache/shrink; done"
# The log fills up to the same bound on every kernel.
_DROP_LOG = ": > /run/logd/current"


def used_kb(testbed: Testbed, guest: Target) -> int:
    """Counts the kernel's own code too, which MemTotal leaves out."""
    fitted = testbed.setup.boot.memory or testbed.built.device.memory
    steps = ["set -e", _DROP_LOG, _DROP_SLABS, _DROP_CACHES, "cat /proc/zoneinfo"]
    return fitted * 1024 - free_kb(output(guest, "; ".join(steps)))


def free_kb(zoneinfo: str) -> int:
    """MemFree, plus the free pages that it misses because they wait on a CPU's own list."""
    free = re.findall(r"^ +pages free +(\d+)$", zoneinfo, re.MULTILINE)
    waiting = re.findall(r"^ +count: +(\d+)$", zoneinfo, re.MULTILINE)
    if not free or not waiting:
        raise InvalidRun("/proc/zoneinfo does not tell the free pages")
    return sum(map(int, free + waiting)) * PAGE_KB
