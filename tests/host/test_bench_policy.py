"""`handset bench policy` times a compile, and never the cache."""

import argparse

from handset.bench.setup import Setup
from handset.bench.suites import policy
from handset.model.recipe import Recipe
from handset.policy import checkpolicy
from handset.target.qemu.options import BootOptions


def test_a_device_without_added_daemons_is_compiled_in_every_run(monkeypatch):
    unchanged, *_ = policy.plan(argparse.Namespace(), Setup(Recipe(), BootOptions())).subjects
    unchanged.measure(0)
    compiles, compile_conf = [], checkpolicy.compile_conf
    monkeypatch.setattr(checkpolicy, "compile_conf", lambda *a: compiles.append(compile_conf(*a)))
    unchanged.measure(1)
    assert compiles
