"""The kernel that the tests of the patches boot."""

import os
import re

from handset.build import kernel, variants

DEBUG = bool(os.environ.get("SEHANDSET_DEBUG_KERNEL"))
_COMPLAINT = re.compile(r"WARNING:|BUG:|Oops|Kernel panic|INFO: |turning off the locking")


def patched():
    """`tuned`; with SEHANDSET_DEBUG_KERNEL=1, under lockdep and KASAN."""
    return kernel.build(variants.debug() if DEBUG else kernel.spec("tuned"))


def assert_no_complaint(console):
    found = _COMPLAINT.search(console)
    assert not found, console[found.start() :]
