"""The kernel that the tests of the patches boot."""

import os
import re

from handset.bench.kernels import debug
from handset.build import kernel
from support import products

DEBUG = bool(os.environ.get("SEHANDSET_DEBUG_KERNEL"))
_COMPLAINT = re.compile(r"WARNING:|BUG:|Oops|Kernel panic|INFO: |turning off the locking")


def patched():
    """`tuned`; with SEHANDSET_DEBUG_KERNEL=1, under lockdep and KASAN."""
    tuned = products.product().kernel_spec
    return kernel.build(debug(tuned) if DEBUG else tuned)


def assert_no_complaint(console):
    found = _COMPLAINT.search(console)
    assert not found, console[found.start() :]
