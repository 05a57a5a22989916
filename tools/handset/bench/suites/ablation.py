"""What each kernel patch buys, and the embedded paper's two optimisations."""

import argparse
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from handset.bench import arguments, kernels, memory
from handset.bench.lmbench import rows, subjects
from handset.bench.model import InvalidRun, Metric, Plan, Sample, Subject
from handset.bench.setup import SOURCES, Setup
from handset.bench.testbed import Testbed, output
from handset.build import addition
from handset.build.kernel import KernelSpec
from handset.host import paths

CLOCKS = ("icount",)
ROWS = ("null-read", "null-write", "stat", "fstat", "open-close", "create", "pipe", "unix", "mmap")
RULES_PER_SLOT = (1, 2, 4, 8)  # the embedded paper's Table 11
UNOPTIMISED = "unoptimised"
_AUDIT_RULES = {"CONFIG_AUDIT_RULES": "y"}


Change = Callable[[KernelSpec], KernelSpec]


def _unchanged(spec: KernelSpec) -> KernelSpec:
    return spec


def _unoptimised(stock: KernelSpec) -> KernelSpec:
    patches = tuple(sorted((paths.PRODUCT / "kernel/ablation").glob("*.patch")))
    return replace(stock, name=UNOPTIMISED, patches=patches)


def _auditing(tuned: KernelSpec) -> KernelSpec:
    return kernels.apart(tuned, "auditing", {"CONFIG_AUDITSYSCALL": "y", **_AUDIT_RULES})


def _rebuilt(settings: Mapping[str, str]) -> tuple[str, Change]:
    return "tuned", lambda tuned: kernels.apart(tuned, "variant", settings)


def _without(*switches: str) -> tuple[str, Change]:
    return "tuned", lambda tuned: kernels.without(tuned, *switches)


# By column: the kernel that it starts from, and what is changed.
COLUMNS: dict[str, tuple[str, Change]] = {
    "tuned": ("tuned", _unchanged),
    "no-0001": _without("SECURITY_SELINUX_PATH_LABELS"),
    "no-0002": ("tuned", _auditing),
    "no-0003": _without("SECURITY_SELINUX_LAZY_CLASSES"),
    "no-0004": _without("SECURITY_FILE_BLOB_INLINE"),
    "no-0005-0006": _without(
        "SECURITY_SELINUX_GRANTS", "SECURITY_SELINUX_GRANTS_SOCKETS", "SECURITY_SELINUX_GRANTS_MMAP"
    ),
    "no-0006": _without("SECURITY_SELINUX_GRANTS_SOCKETS"),
    "no-0007": _without("SECURITY_SELINUX_SHORT_LOCKS"),
    "no-0008": _without("SECURITY_SELINUX_SMALL_OBJECTS"),
    "no-0009": _without("SECURITY_SELINUX_QUICK_AVC"),
    "no-0010": _without("SECURITY_SELINUX_TRANSITION_CACHE"),
    "no-0011": _without("SECURITY_SELINUX_LEAN_TMPFS"),
    "no-0012": _rebuilt(_AUDIT_RULES),
    "no-0013": _without("SECURITY_FEWER_HOOK_SLOTS"),
    "no-0016": _without("SECURITY_SELINUX_GRANTS_MMAP"),
    "no-0018": _rebuilt({"CONFIG_SECURITY_INODE_BLOB_INLINE": "n"}),
    "stock": ("stock", _unchanged),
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


def plan(args: argparse.Namespace, setup: Setup) -> Plan:
    sources = SOURCES / "ablation"
    probe = setup.program("policy_probe", [sources / "policy_probe.c"], ["-lselinux"])
    files: addition.Files = {
        "system/bin/policy_probe": probe,
        "sepolicy/spare.te": sources / "spare.te",
    }
    setup = subjects.install(setup, files=files)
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
        [_subject(name, setup, args.rows) for name in args.columns],
        runs=1,
        center="median",
        facts=setup.facts(subjects.PACKAGE),
        notes=[f"`{UNOPTIMISED}` is stock with every read and write checked, and 32,768 slots."],
    )


def _density_row(rules: int) -> str:
    return f"decision, slots = rules/{rules}"


def _subject(name: str, setup: Setup, chosen: Sequence[str]) -> Subject:
    flavour, change = COLUMNS[name]
    spec = change(setup.kernel_spec(flavour))
    images = "tuned" if spec.config.has_path_labels else "stock"
    testbed = Testbed.build(setup.with_recipe(kernel=images), spec)
    lmbench = subjects.subject(name, testbed, chosen)

    def measure(number: int) -> Sample:
        values = dict(lmbench.measure(number).values)
        values["kernel image"] = testbed.built.kernel.stat().st_size / 1024
        with testbed.seeded(number).boot() as guest:
            values["RAM in use"] = memory.used_kb(testbed, guest)
            printed = output(guest, "policy_probe --latency")
        values["decision"] = parse(printed, "decision")
        values["worst wake-up in a reload"] = parse(printed, "latency")
        if name == UNOPTIMISED:
            values |= {
                _density_row(n): _decision(testbed.seeded(number), n) for n in RULES_PER_SLOT
            }
        return Sample(values)

    return Subject(name, measure, lmbench.inputs)


def _decision(testbed: Testbed, rules_per_slot: int) -> int:
    append = f"{testbed.setup.boot.append} avtab_rules_per_slot={rules_per_slot}"
    with replace(testbed, setup=testbed.setup.with_boot(append=append)).boot() as guest:
        return parse(output(guest, "policy_probe"), "decision")


def parse(printed: str, name: str) -> int:
    found = re.search(rf"^{name} ([1-9]\d*)$", printed, re.MULTILINE)
    if not found:
        raise InvalidRun(f"policy_probe measured no {name}: {printed.strip()!r}")
    return int(found[1])
