"""lmbench on the off, stock and tuned kernels, confined and enforcing."""

import argparse

from handset.bench import arguments, device
from handset.bench.lmbench import rows, subjects
from handset.bench.model import Plan
from handset.bench.rig import Rig
from handset.options import Options

CLOCKS = ("wall", "icount")

_NOTES = {
    True: "Instruction counts model no caches, no TLB and no branch prediction.",
    False: "These are the emulator's times: traps and switches cost far more than on hardware.",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_kernels(parser)
    subjects.add_rows(parser)


def plan(args: argparse.Namespace, options: Options) -> Plan:
    rigs = Rig.for_kernels(subjects.install(options), arguments.kernels(args))
    return Plan(
        "lmbench",
        rows.metrics(args.rows, options.icount),
        [subjects.subject(name, rig, args.rows) for name, rig in rigs.items()],
        # A few rows have two levels, and a seed falls on either: their mean would be neither.
        center="median" if options.icount else "mean",
        facts=device.versions(subjects.PACKAGE),
        notes=[_NOTES[options.icount]],
    )
