"""lmbench on the off, stock and tuned kernels, confined and enforcing."""

import argparse

from handset.bench import arguments
from handset.bench.lmbench import rows, subjects
from handset.bench.model import Plan
from handset.bench.setup import Setup
from handset.bench.testbed import Testbed

CLOCKS = ("wall", "icount")

_NOTES = {
    True: "Instruction counts model no caches, no TLB and no branch prediction.",
    False: "These are the emulator's times: traps and switches cost far more than on hardware.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_kernels(parser)
    subjects.add_rows(parser)


def plan(args: argparse.Namespace, setup: Setup) -> Plan:
    testbeds = Testbed.for_kernels(subjects.install(setup), arguments.kernels(args))
    return Plan(
        "lmbench",
        rows.metrics(args.rows, setup.boot.icount),
        [subjects.subject(name, testbed, args.rows) for name, testbed in testbeds.items()],
        # A few rows have two levels, and a seed falls on either: their mean would be neither.
        center="median" if setup.boot.icount else "mean",
        facts=setup.facts(subjects.PACKAGE),
        notes=[_NOTES[setup.boot.icount]],
    )
