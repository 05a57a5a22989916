"""bonnie++ on the vfat card, with a file twice the size of RAM."""

import argparse
import re
from dataclasses import replace

from handset.bench import arguments, confinement, device, papers
from handset.bench.model import InvalidRun, Metric, Plan, Sample, Subject
from handset.bench.rig import Rig
from handset.board import BOARD, MIB
from handset.errors import UsageError
from handset.options import Options

# Instruction counts leave out the wait for the disk, and let the guest's clock jump over it.
CLOCKS = ("wall",)
MEMORY_MB = 64

_AWAIT_CARD = 'until [ "$(getprop mountd.state)" = mounted ]; do sleep 0.1; done'
_CSV_FORMAT = "1.98"
_CSV_COLUMNS = 50
_FIRST_RATE, _FIRST_LATENCY = 9, 38
# In the order of the columns, with the Android paper's slowdowns in rate, CPU share and latency.
_PHASES = (
    ("write-char", "KB/s", -16.66, -0.50, -4.17),
    ("write-block", "KB/s", -0.20, 2.71, -2.63),
    ("rewrite", "KB/s", -0.02, 2.07, -2.00),
    ("read-char", "KB/s", 30.16, -0.03, 26.51),
    ("read-block", "KB/s", 0.21, 1.49, -2.11),
    ("seek", "1/s", 1.22, 4.93, 4.18),
)
_MILLISECONDS = {"": 1.0, "us": 0.001, "ms": 1.0, "s": 1000.0}

METRICS = [
    metric
    for name, unit, rate, cpu, latency in _PHASES
    for metric in (
        Metric(name, unit, higher_is_better=True, papers={papers.ANDROID: rate}),
        Metric(f"{name}-cpu", "% CPU", papers={papers.ANDROID: cpu}),
        Metric(f"{name}-latency", "ms", papers={papers.ANDROID: latency}),
    )
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_kernels(parser)


def plan(args: argparse.Namespace, options: Options) -> Plan:
    memory = options.memory or MEMORY_MB
    if 2 * memory * MIB >= BOARD.card_size:
        raise UsageError(f"a file of twice {memory} MB does not fit on the card", "lower --memory")
    # -f1: a byte at a time for 1 MB only. -n 0: no small files, as in the paper.
    command = f"bonnie++ -q -d /sdcard -s {2 * memory} -r {memory} -n 0 -f1 -z 1 -u 0 -m handset"
    folder = device.assemble(options, packages=["bonnie++"])
    options = replace(options, device=folder, memory=memory, cpus=options.cpus or 1)
    rigs = Rig.for_kernels(options, arguments.kernels(args))
    return Plan(
        "bonnie++",
        METRICS,
        [_subject(name, rig, command) for name, rig in rigs.items()],
        facts={**device.versions("bonnie++"), "guest command": command},
        notes=["The card is a file in the host's page cache: there is no device to wait for."],
    )


def _subject(name: str, rig: Rig, command: str) -> Subject:
    rig = replace(rig, services=("mountd",))
    under = replace(confinement.default(rig), prepare=_AWAIT_CARD)

    def measure(number: int) -> Sample:
        return Sample(parse(confinement.run(rig, command, under)))

    return Subject(name, measure, rig.inputs)


def parse(output: str) -> dict[str, float]:
    columns = output.strip().split(",")
    if columns[0] != _CSV_FORMAT or len(columns) != _CSV_COLUMNS:
        raise InvalidRun(f"bonnie++ printed no result in format {_CSV_FORMAT}: {output.strip()}")
    values = {}
    for place, (name, *_) in enumerate(_PHASES):
        rate, cpu = columns[_FIRST_RATE + 2 * place :][:2]
        latency = columns[_FIRST_LATENCY + place]
        if rate.startswith("+"):
            continue  # over in less than half a second, which bonnie++ declines to time
        for metric, text in ((name, rate), (f"{name}-cpu", cpu), (f"{name}-latency", latency)):
            match = re.fullmatch(r"(\d+(?:\.\d+)?)(us|ms|s|)", text)
            if not match:
                raise InvalidRun(f"bonnie++ gave {text!r} for {metric}")
            values[metric] = float(match[1]) * _MILLISECONDS[match[2]]
    return values
