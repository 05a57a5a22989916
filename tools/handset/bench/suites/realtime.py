"""cyclictest under stress, while the policy is reloaded and a web page is refused."""

from __future__ import annotations

import argparse
import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from handset.bench import arguments
from handset.bench.model import InvalidRun, Metric, Plan, Sample, Subject, Target
from handset.bench.report import Report
from handset.bench.setup import SOURCES, Setup
from handset.bench.testbed import Testbed, output
from handset.selinux.avc import Denial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CLOCKS = ("wall", "icount")
PACKAGES = ("rt-tests", "stress")
PAPER = "real-time paper"  # Real-Time Performance of a SELinux-Enabled RedHawk Linux System
WAKEUPS_A_SECOND = {True: 10_000, False: 1_000}  # by whether instructions are counted
HISTOGRAM_BINS = 64_000  # of a nanosecond when counting instructions, else of a microsecond


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_kernels(parser)
    parser.add_argument(
        "--duration",
        type=arguments.positive,
        metavar="S",
        help="of a run, by the guest's clock (default: 1 with --icount, else 10)",
    )


def plan(args: argparse.Namespace, setup: Setup) -> Plan:
    icount = setup.boot.icount
    seconds = args.duration or (1 if icount else 10)
    files = {"system/bin/realtime-trial": SOURCES / "realtime-trial"}
    if not setup.product.blueprint.script.service("lighttpd"):
        setup = setup.with_features("web")
    setup = setup.with_tools(files, PACKAGES)
    setup = setup.with_boot(cpus=setup.boot.cpus or (1 if icount else 2))
    testbeds = Testbed.for_kernels(setup, arguments.kernels(args))
    worst_target = Target("tuned", 10) if icount else None
    metrics = [
        Metric("median", "µs"),
        Metric("99.9th percentile", "µs"),
        Metric("worst case", "µs", papers={PAPER: (18 / 17 - 1) * 100}, target=worst_target),
        Metric("policy loads", "a run", compare="none"),
        Metric("pages refused", "a run", compare="none"),
    ]
    note = (
        "A microsecond here is 1,000 instructions. Each run has a seed of its own."
        if icount
        else "These latencies are mostly the host's: it schedules the emulator as it pleases."
    )
    return Plan(
        f"Wake-up latency over {seconds} s",
        metrics,
        [_subject(name, testbed, seconds) for name, testbed in testbeds.items()],
        runs=10 if icount else 3,
        center="median",
        facts=setup.facts(*PACKAGES),
        notes=[note],
        draw=_draw,
    )


def _subject(name: str, testbed: Testbed, seconds: int) -> Subject:
    testbed = replace(testbed, services=("lighttpd",))
    rate, selinux = WAKEUPS_A_SECOND[testbed.setup.boot.icount], testbed.has_selinux
    command = f"realtime-trial -i {10**6 // rate} -l {rate * seconds} -h {HISTOGRAM_BINS}"
    command += " -N" if testbed.setup.boot.icount else ""

    def measure(number: int) -> Sample:
        with testbed.seeded(number).boot(expected=is_page) as guest:
            sample = parse(output(guest, command), rate * seconds, selinux)
            if selinux and not any(map(is_page, guest.denials())):
                raise InvalidRun("the refused page left no record")
        return sample

    return Subject(name, measure, [testbed.inputs, command])


def is_page(denial: Denial) -> bool:
    return (denial.source, denial.target, denial.permissive) == ("lighttpd_t", "tmp_t", False)


def parse(printed: str, wakeups: int, selinux: bool) -> Sample:
    """Reads what realtime-trial prints: a line for each event, then cyclictest's JSON."""
    head, brace, rest = printed.partition("{")
    events = Counter(head.splitlines())
    _check_events(events, selinux)
    try:
        result = json.loads(brace + rest)
        thread = result["thread"]["0"]
        scale = 1000 if result["resolution_in_ns"] else 1
        histogram = {int(time) / scale: count for time, count in thread["histogram"].items()}
        worst, cycles = thread["max"] / scale, thread["cycles"]
    except (ValueError, KeyError) as error:
        raise InvalidRun(f"cyclictest's result cannot be read: {error!r}") from None
    if cycles != wakeups:
        raise InvalidRun(f"cyclictest woke {cycles} times instead of {wakeups}")
    # All that is known of wake-ups beyond the histogram is that none was later than the worst.
    if beyond := cycles - sum(histogram.values()):
        histogram[worst] = beyond
    values = {
        "median": _percentile(histogram, 0.5),
        "99.9th percentile": _percentile(histogram, 0.999),
        "worst case": worst,
        "policy loads": events["policy loaded"],
        "pages refused": events["page 403"],
    }
    return Sample(values, {"histogram": _coarse(histogram)})


def _check_events(events: Counter[str], selinux: bool) -> None:
    wanted = {"policy loaded", "page 403"} if selinux else {"page 200"}
    if stray := events.keys() - wanted:
        raise InvalidRun(f"while cyclictest ran: {min(stray)}")
    if missing := wanted - events.keys():
        raise InvalidRun(f"no '{min(missing)}' while cyclictest ran")


def _percentile(histogram: Mapping[float, int], share: float) -> float:
    remaining = share * sum(histogram.values())
    for latency in sorted(histogram):
        remaining -= histogram[latency]
        if remaining <= 0:
            break
    return latency


def _coarse(histogram: Mapping[float, int]) -> dict[str, list[float]]:
    """Bins of two significant digits."""
    bins: Counter[float] = Counter()
    for latency in sorted(histogram):
        bins[float(f"{latency:.2g}")] += histogram[latency]
    return {"µs": list(bins), "wake-ups": list(bins.values())}


def _draw(report: Report, figure: Figure) -> None:
    panels = figure.subplots(len(report.subjects), sharex=True, sharey=True, squeeze=False)[:, 0]
    for place, (axes, name) in enumerate(zip(panels, report.subjects, strict=True)):
        total: Counter[float] = Counter()
        for details in report.details[name]:
            total.update(dict(zip(*details["histogram"].values(), strict=True)))
        axes.vlines(list(total), 0.5, list(total.values()), color=f"C{place}")
        axes.set(xscale="log", yscale="log", ylabel=f"{name}: wake-ups")
    for tick in (panels[-1].xaxis.set_major_formatter, panels[-1].xaxis.set_minor_formatter):
        tick(lambda value, _: f"{value:g}" if f"{value:e}"[0] in "125" else "")
    panels[-1].set_xlabel("latency in µs, all runs together (the paper's worst cases: 17 and 18)")
