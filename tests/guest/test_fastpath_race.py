"""Revocation on one CPU against access on another. `stock` shows that the test itself is fair."""

import pytest

from support import fastpath, kernels, products

ROUNDS = 30
SWAPS = 6
_GRANT = """
    allow d0 o0:{ file unix_stream_socket } *;
    allow { d0 o0 } self:unix_dgram_socket sendto;
    type_transition d0 o0:fifo_file o2;
"""
_FRAME = [
    "allow d0 { o0 o1 }:{ dir unix_dgram_socket } *;",
    "allow d0 self:unix_dgram_socket { create read write };",
    "allow d0 o2:fifo_file create;",
    "allow d0 { o0 o1 o2 }:fifo_file unlink;",
    "dontaudit { d0 o0 } { d0 o0 o1 }:{ file fifo_file unix_stream_socket unix_dgram_socket } *;",
]
POLICIES = [
    fastpath.policy([*_FRAME, f"if (b0) {{ {_GRANT} }}"], seed=0),
    fastpath.policy(_FRAME, seed=1),
]
both_boards = pytest.mark.parametrize(
    "board", [products.BOARD, kernels.ARM64], ids=["armv7", "arm64"]
)


def assert_revocation_holds(built, board=products.BOARD, rounds=ROUNDS):
    lines = fastpath.run(built, "race", POLICIES, f"rounds={rounds}", cpus=2, board=board)

    assert len(lines) == 4 * 10
    for line in lines:
        event, access, *counts = line.split()
        _, _, allowed, wrongly_refused, wrongly_allowed, refused = map(int, counts)
        assert allowed >= rounds and wrongly_refused == 0, line
        if event == "relabel" and access in ("send", "datagram", "own-datagram"):
            assert refused == 0, "the socket is not the file that was relabelled"
        else:
            assert refused >= rounds and wrongly_allowed == 0, line


@both_boards
def test_no_access_succeeds_once_its_revocation_has_returned(board):
    assert_revocation_holds(kernels.patched(board), board)


def test_stock_keeps_the_same_promise():
    assert_revocation_holds(products.product(kernel="stock").kernel, rounds=ROUNDS // 3)


def swapping_policy(closed, readable, seed):
    """The frame gives d0 all of the unlabeled context, so that is no place to hide a file."""
    rules = [f"allow d0 {{ {readable} o2 }}:file *;", f"dontaudit d0 {closed}:file *;"]
    labels = {"//**": "base", "/forbidden": closed, "/permitted": readable, "/unchanged": "o2"}
    return fastpath.policy(rules, seed, labels=labels)


@both_boards
@pytest.mark.parametrize("expedited", [0, 1], ids=["plain", "expedited"])
def test_no_decision_pairs_one_policys_label_with_the_others_rules(board, expedited):
    policies = [swapping_policy("o0", "o1", seed=0), swapping_policy("o1", "o0", seed=1)]
    built, words = kernels.patched(board), f"rounds={SWAPS} rcupdate.rcu_expedited={expedited}"
    lines = fastpath.run(built, "relabel_race", policies, words, cpus=2, board=board)

    assert len(lines) == 3 * 4
    for line in lines:
        file, _, *counts = line.split()
        allowed, refused, allowed_in_a_load, refused_in_a_load = map(int, counts)
        assert allowed_in_a_load + refused_in_a_load >= SWAPS, line
        if file == "forbidden":
            assert refused >= SWAPS and allowed == allowed_in_a_load == 0, line
        else:
            assert allowed >= SWAPS and refused == 0, line
            assert file == "permitted" or refused_in_a_load == 0, line
