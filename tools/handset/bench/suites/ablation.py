"""What each kernel patch buys, and the embedded paper's two optimisations."""

import argparse
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from handset import paths
from handset.bench import arguments, device, memory
from handset.bench.lmbench import rows, subjects
from handset.bench.model import InvalidRun, Metric, Plan, Sample, Subject
from handset.bench.rig import Rig, output
from handset.build import kernel, toolchain, variants
from handset.options import Options

CLOCKS = ("icount",)
ROWS = ("null-read", "null-write", "stat", "fstat", "open-close", "pipe", "unix")
RULES_PER_SLOT = (1, 2, 4, 8)  # the embedded paper's Table 11
UNOPTIMISED = "unoptimised"


def _unoptimised() -> kernel.KernelSpec:
    patches = tuple(sorted((paths.PRODUCT / "kernel/ablation").glob("*.patch")))
    return replace(kernel.spec("stock"), name=UNOPTIMISED, patches=patches)


def _without(*switches: str) -> tuple[str, Callable[[], kernel.KernelSpec]]:
    return "tuned", lambda: variants.without(*switches)


# By column: the kernel whose policy and images it boots, and how it is built.
COLUMNS: dict[str, tuple[str, Callable[[], kernel.KernelSpec]]] = {
    "tuned": ("tuned", lambda: kernel.spec("tuned")),
    "no-0001": ("stock", lambda: variants.without("SECURITY_SELINUX_PATH_LABELS")),
    "no-0002": ("tuned", lambda: variants.apart("auditing", "CONFIG_AUDITSYSCALL=y\n")),
    "no-0003": _without("SECURITY_SELINUX_LAZY_CLASSES"),
    "no-0004": _without("SECURITY_FILE_BLOB_INLINE"),
    "no-0005-0006": _without("SECURITY_SELINUX_GRANTS", "SECURITY_SELINUX_GRANTS_SOCKETS"),
    "no-0006": _without("SECURITY_SELINUX_GRANTS_SOCKETS"),
    "no-0007": _without("SECURITY_SELINUX_SHORT_LOCKS"),
    "no-0008": _without("SECURITY_SELINUX_SMALL_OBJECTS"),
    "stock": ("stock", lambda: kernel.spec("stock")),
    UNOPTIMISED: ("stock", _unoptimised),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subjects.add_rows(parser, ROWS)
    parser.add_argument(
        "--columns",
        type=arguments.some_of(list(COLUMNS)),
        default=list(COLUMNS),
        metavar="A,B*",
        help=f"only these kernels, of: {' '.join(COLUMNS)}",
    )


def plan(args: argparse.Namespace, options: Options) -> Plan:
    sources = device.SOURCES / "ablation"
    probe = toolchain.program("policy_probe", [sources / "policy_probe.c"], ["-lselinux"])
    files: device.Files = {
        "system/bin/policy_probe": probe,
        "sepolicy/spare.te": sources / "spare.te",
    }
    options = subjects.install(options, files=files)
    metrics = [
        *(replace(metric, papers={}, target=None) for metric in rows.metrics(args.rows, True)),
        Metric("kernel image", "KB", "difference"),
        Metric("RAM in use", "KB", "difference"),
        Metric("worst wake-up in a reload", "instructions"),
        Metric("decision", "instructions"),
    ]
    if UNOPTIMISED in args.columns:
        metrics += [Metric(_density_row(n), "instructions", "none") for n in RULES_PER_SLOT]
    return Plan(
        "Ablation",
        metrics,
        [_subject(name, options, args.rows) for name in args.columns],
        runs=1,
        center="median",
        facts=device.versions(subjects.PACKAGE),
        notes=[f"`{UNOPTIMISED}` is stock with every read and write checked, and 32,768 slots."],
    )


def _density_row(rules: int) -> str:
    return f"decision, slots = rules/{rules}"


def _subject(name: str, options: Options, chosen: Sequence[str]) -> Subject:
    images, spec = COLUMNS[name]
    rig = Rig.build(replace(options, kernel=images), spec())
    lmbench = subjects.subject(name, rig, chosen)

    def measure(number: int) -> Sample:
        values = dict(lmbench.measure(number).values)
        values["kernel image"] = rig.built.kernel.stat().st_size / 1024
        with rig.seeded(number).boot() as guest:
            values["RAM in use"] = memory.used_kb(rig, guest)
            printed = output(guest, "policy_probe --latency")
        values["decision"] = parse(printed, "decision")
        values["worst wake-up in a reload"] = parse(printed, "latency")
        if name == UNOPTIMISED:
            values |= {_density_row(n): _decision(rig.seeded(number), n) for n in RULES_PER_SLOT}
        return Sample(values)

    return Subject(name, measure, lmbench.inputs)


def _decision(rig: Rig, rules_per_slot: int) -> int:
    append = f"{rig.options.append} avtab_rules_per_slot={rules_per_slot}"
    with replace(rig, options=replace(rig.options, append=append)).boot() as guest:
        return parse(output(guest, "policy_probe"), "decision")


def parse(printed: str, name: str) -> int:
    found = re.search(rf"^{name} ([1-9]\d*)$", printed, re.MULTILINE)
    if not found:
        raise InvalidRun(f"policy_probe measured no {name}: {printed.strip()!r}")
    return int(found[1])
