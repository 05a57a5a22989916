"""The fast paths change no result and no audit record; see docs/internals/fast-paths.md."""

import re
from collections import Counter

import pytest

from handset.bench.kernels import FAST_PATHS, without
from handset.build import kernel
from support import fastpath, kernels, products

STEPS = 15000
EACCES = "= -13"


def transcript(built, seed):
    policies = [
        fastpath.policy(fastpath.random_rules(seed), seed),
        fastpath.policy([*fastpath.random_rules(seed + 100), "permissive d2;"], seed + 100),
        fastpath.policy(fastpath.random_rules(seed + 200), seed + 200, open_perms=False),
    ]
    program = fastpath.program("differential")
    lines = fastpath.run(built, program, policies, f"seed={seed} steps={STEPS}")
    return renumbered(lines) if kernels.DEBUG else lines


def renumbered(lines):
    """The debug kernel makes more inodes at boot, from the counter that these share."""
    numbers = {}

    def by_first_use(match):
        return f"{match[1]}#{numbers.setdefault(match[2], len(numbers))}"

    counted = r'(pipe:\[|socket:\[|dev="(?:pipefs|sockfs|proc)" ino=)(\d+)'
    return [re.sub(counted, by_first_use, line) for line in lines]


def comparable(lines):
    """Less the pids. Permissive denials, which are logged once for each AVC entry, become sets."""
    ordered, permissive = [], set()
    for line in lines:
        if line.endswith("permissive=1"):
            permissive.add(re.sub(r" for .* scontext=", " scontext=", line))
            continue
        if line.startswith(("load", "boolean", "setenforce")):
            ordered += sorted(permissive)
            permissive.clear()
        ordered.append(re.sub(r'(pid=|name="|/proc/)\d+', r"\1", line))
    return ordered + sorted(permissive)


def first_difference(ours, control):
    for number, (left, right) in enumerate(zip([*ours, "end"], [*control, "end"], strict=False)):
        if left != right:
            before = "\n".join(control[max(0, number - 8) : number])
            return f"line {number}, after\n{before}\nwith fast paths: {left}\nwithout: {right}"
    return None


def assert_covers_everything(lines):
    outcomes = Counter((line.split()[0], line.endswith(EACCES)) for line in lines)
    for access in ("open", "stat", "access", "fstat", "read", "write", "send", "recv", "pass"):
        assert outcomes[access, True] >= 5, f"{access} was hardly ever refused"
        assert outcomes[access, False] >= 5, f"{access} was hardly ever allowed"
    for event in ("load", "boolean", "setenforce", "relabel", "frelabel", "setcon", "exec"):
        assert outcomes[event, False] >= 5, f"too few of {event}"
    text = "\n".join(lines)
    for record in ("granted", "permissive=1", "permissive=0", "tclass=fd", 'dev="jffs2', "note"):
        assert record in text


@pytest.mark.parametrize("seed", [1, 2])
def test_same_results_and_records_with_fast_paths_in_and_out(seed):
    ours = transcript(kernels.patched(), seed)
    control = transcript(kernel.build(without(products.product().kernel_spec, *FAST_PATHS)), seed)

    assert_covers_everything(control)
    difference = first_difference(comparable(ours), comparable(control))
    assert difference is None, difference
