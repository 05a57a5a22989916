"""The shell script that runs chosen probes in the guest, and the reading of its output."""

import re
from collections.abc import Sequence

from handset.bench.confinement import SCRATCH
from handset.bench.lmbench.probes import FILE, PROBES, Probe
from handset.bench.model import InvalidRun

FAST_CLOCK = "/system/lib/fast_clock.so"
REPETITIONS = 3  # of each timing; lmbench reports their median
WALL_INTERVAL_US = 10_000
WALL_FACTOR = 100  # brings lmbench's fixed second down to the interval


def write(rows: Sequence[str], icount: bool) -> str:
    lines = [
        "set -e",
        "exec 2>&1",
        # Whether a wake-up preempts is settled by chance, and changes a round trip by more than
        # SELinux does. Under SCHED_BATCH, none does.
        "chrt -b -p $$ 0",
        f"export TMPDIR={SCRATCH} TIMING_O=0 LOOP_O=0",
        f"timed='env LD_PRELOAD={FAST_CLOCK}' N='-N {REPETITIONS}'",
        f"lmdd if=internal of={FILE} bs=64k move=4m print=0",
    ]
    for probe in _probes(rows):
        factor = _factor(probe, icount)
        interval = probe.icount_millions * 1000 if icount else WALL_INTERVAL_US
        lines.append(f"echo '@ {probe}'")
        lines.append(f"export BENCH_CLOCK_FACTOR={factor} ENOUGH={interval * factor}")
        lines.append(probe.command)
    return "\n".join(lines)


def read(output: str, rows: Sequence[str], icount: bool) -> dict[str, float]:
    """Instructions or microseconds by row. lmbench goes on after most errors, and exits with 0,
    so any line that is not expected makes the run invalid."""
    before, *parts = re.split(r"^@ (\S+)\n", output, flags=re.MULTILINE)
    if before.strip():
        raise InvalidRun(f"preparing the files: {before.strip()}")
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    values: dict[str, float] = {}
    for probe in _probes(rows):
        if str(probe) not in sections:
            raise InvalidRun(f"{probe} did not run")
        values |= _read_probe(probe, sections[str(probe)], icount)
    return {row: values[row] for row in rows if row in values}


def _probes(rows: Sequence[str]) -> list[Probe]:
    return [probe for probe in PROBES if not probe.rows.keys().isdisjoint(rows)]


def _factor(probe: Probe, icount: bool) -> int:
    if not probe.fast_clock:
        return 1
    return probe.icount_factor if icount else WALL_FACTOR


def _read_probe(probe: Probe, output: str, icount: bool) -> dict[str, float]:
    factor = _factor(probe, icount)
    lines = [line for line in output.splitlines() if line]
    if probe.fast_clock:
        if f"clock x{factor}" not in lines:
            raise InvalidRun(f"{probe} did not get the fast clock: {output.strip()}")
        lines.remove(f"clock x{factor}")

    printed: dict[str, float] = {}
    for line in lines:
        matches = {row: m for row, form in probe.rows.items() if (m := re.fullmatch(form, line))}
        if not matches and not re.fullmatch(probe.chatter, line):
            raise InvalidRun(f"{probe} said: {line}")
        printed |= {row: float(match[1]) for row, match in matches.items()}

    values = {}
    for row in probe.rows:
        if printed.get(row, 0) > 0:
            microseconds = probe.microseconds(printed[row]) / factor
            values[row] = microseconds * 1000 if icount else microseconds
        elif icount or not probe.is_difference:
            # By the wall clock, a pause of the host can make a difference negative.
            raise InvalidRun(f"{row} has no result")
    return values
