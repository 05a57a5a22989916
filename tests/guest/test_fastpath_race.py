"""Revocation on one CPU against access on another. `stock` shows that the test itself is fair."""

import pytest

from handset.build import kernel
from support import fastpath, kernels

ROUNDS = 60
_ACCESS = "d0 o0:{ file unix_stream_socket } *;"
_FRAME = ["allow d0 o0:dir *;", "dontaudit d0 { o0 o1 }:{ file unix_stream_socket } *;"]
POLICIES = [
    fastpath.policy([*_FRAME, f"if (b0) {{ allow {_ACCESS} }}"], seed=0),
    fastpath.policy(_FRAME, seed=1),
]


def assert_revocation_holds(built, rounds=ROUNDS):
    lines = fastpath.run(built, fastpath.program("race"), POLICIES, f"rounds={rounds}", cpus=2)

    assert len(lines) == 4 * 6
    for line in lines:
        event, access, *counts = line.split()
        _, _, allowed, wrongly_refused, wrongly_allowed, refused = map(int, counts)
        assert allowed >= rounds and wrongly_refused == 0, line
        if (event, access) == ("relabel", "send"):
            assert refused == 0, "the socket is not the file that was relabelled"
        else:
            assert refused >= rounds and wrongly_allowed == 0, line
    return lines


@pytest.mark.parametrize("name", ["stock", "tuned"])
def test_no_access_succeeds_once_its_revocation_has_returned(name):
    assert_revocation_holds(
        kernels.patched() if name == "tuned" else kernel.build(kernel.spec(name))
    )
