"""Revocation on one CPU against access on another. `stock` shows that the test itself is fair."""

import pytest

from support import fastpath, kernels, products

ROUNDS = 60
SWAPS = 10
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
        kernels.patched() if name == "tuned" else products.product(kernel=name).kernel
    )


def swapping_policy(closed, readable, seed):
    """The frame gives d0 all of the unlabeled context, so that is no place to hide a file."""
    rules = [f"allow d0 {{ {readable} o2 }}:file *;", f"dontaudit d0 {closed}:file *;"]
    labels = {"//**": "base", "/forbidden": closed, "/permitted": readable, "/unchanged": "o2"}
    return fastpath.policy(rules, seed, labels=labels)


def test_no_decision_pairs_one_policys_label_with_the_others_rules():
    policies = [swapping_policy("o0", "o1", seed=0), swapping_policy("o1", "o0", seed=1)]
    program = fastpath.program("relabel_race")
    lines = fastpath.run(kernels.patched(), program, policies, f"rounds={SWAPS}", cpus=2)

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
