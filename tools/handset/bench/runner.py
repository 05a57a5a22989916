"""Measures a plan's subjects in turn."""

import math
import os
import time
from collections.abc import Sequence

from handset.bench.journal import Journal
from handset.bench.model import InvalidRun, Plan, Run, Sample, Subject
from handset.host import progress
from handset.host.errors import HandsetError


def schedule(subjects: Sequence[Subject], runs: int) -> list[tuple[int, Subject]]:
    """Round after round, each starting one subject later: a drift of the host favours none."""
    return [
        (number, subjects[(number + place) % len(subjects)])
        for number in range(runs)
        for place in range(len(subjects))
    ]


def measure(plan: Plan, runs: int, journal: Journal) -> list[Run]:
    """Makes the runs that the journal lacks, and returns `runs` of each subject."""
    done = {(run.number, run.subject) for run in journal.runs}
    wanted = schedule(plan.subjects, runs)
    missing = [(number, each) for number, each in wanted if (number, each.name) not in done]
    if done:
        kept = len(wanted) - len(missing)
        progress.note(f"handset: resuming, with {kept} of {len(wanted)} runs done")
    start = time.monotonic()
    for made, (number, subject) in enumerate(missing):
        label = f"{subject.name}: run {number + 1} of {runs}"
        if made >= len(plan.subjects):
            seconds = (time.monotonic() - start) / made * (len(missing) - made)
            label += f", about {math.ceil(seconds / 60)} min left"
        with progress.step(label):
            run = _measure_once(plan, subject, number)
        if run.invalid:
            progress.note(f"handset: {subject.name}: run {number + 1} is invalid: {run.invalid}")
        journal.add(run)
    return [run for run in journal.runs if run.number < runs]


def _measure_once(plan: Plan, subject: Subject, number: int) -> Run:
    try:
        sample = subject.measure(number)
        _check(plan, sample)
    except HandsetError as error:
        return Run(subject.name, number, invalid=error.message, host_load=_host_load())
    return Run(subject.name, number, sample.values, sample.details, host_load=_host_load())


def _check(plan: Plan, sample: Sample) -> None:
    if not sample.values:
        raise InvalidRun("nothing was measured")
    known = {metric.name for metric in plan.metrics}
    for name, value in sample.values.items():
        if name not in known:
            raise InvalidRun(f"'{name}' is not a metric of this suite")
        if not math.isfinite(value):
            raise InvalidRun(f"'{name}' came out as {value}")


def _host_load() -> float:
    return round(os.getloadavg()[0], 1)
