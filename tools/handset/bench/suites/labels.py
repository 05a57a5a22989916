"""Path labels: a file's first lookup with 100 and with 10,000 rules."""

import argparse
from dataclasses import replace

from handset.bench import device
from handset.bench.model import Metric, Plan, Sample, Subject
from handset.bench.rig import Rig, output
from handset.build import store, toolchain
from handset.errors import UsageError
from handset.options import Options
from handset.text import read_text

CLOCKS = ("icount",)
RULES = (100, 10000)
FILES = 100

FIRST = Metric("first lookup", "ns", "ratio")
LATER = Metric("later lookups", "ns", "ratio")
LOAD = Metric("policy load", "ms", "ratio")

_PLAIN = "system_u:object_r:data_file_t"
_RULED = "system_u:object_r:shell_data_t"


def plan(args: argparse.Namespace, options: Options) -> Plan:
    if options.kernel != "tuned":
        raise UsageError("only the tuned kernel has path labels", "pass --kernel tuned")
    return Plan(
        "Path labels",
        [FIRST, LATER, LOAD],
        [_subject(options, rules) for rules in (0, *RULES)],
        runs=1,
        center="median",
        facts=device.versions(),
        notes=[
            f"The mean of stat() on {FILES} files of a JFFS2 mount, three levels deep.",
            "All rules are for that one directory, which is the worst case for the search.",
        ],
    )


def _paths(count: int) -> list[str]:
    """Spread evenly over the largest rule set, so that every subject has the same files."""
    return [f"app/files/{number:05}" for number in range(0, max(RULES), max(RULES) // count)]


def _subject(options: Options, rules: int) -> Subject:
    own = options.device / "sepolicy/genfs_contexts"
    text = f"{read_text(own)}\n" if own.exists() else ""
    if rules:
        text += f'genfscon path.bench "//**" {_PLAIN}\n'
        text += "".join(f'genfscon path.bench "/{path}" {_RULED}\n' for path in _paths(rules))
    generated = store.cached("bench-rules", text, lambda out: (out / own.name).write_text(text))
    program = toolchain.program("first-lookup", [device.SOURCES / "labels/first_lookup.c"])
    files = {"system/bin/first-lookup": program, "sepolicy/genfs_contexts": generated / own.name}
    rig = Rig.build(replace(options, device=device.assemble(options, files=files)))
    mount = f"pathlabels=bench {_RULED}" if rules else f"'' {_PLAIN}"
    command = f"first-lookup {mount} {' '.join(_paths(FILES))}"

    def measure(number: int) -> Sample:
        with rig.seeded(number).boot() as guest:
            first, later, load = map(int, output(guest, command).split())
        return Sample({FIRST.name: first / FILES, LATER.name: later / FILES, LOAD.name: load / 1e6})

    return Subject(f"{rules} rules" if rules else "one label", measure, [rig.inputs, command])
