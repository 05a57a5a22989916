"""`handset run -- true`, warm and after an edit, against a bare boot of the same kernel."""

import argparse
import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from handset.bench.model import InvalidRun, Metric, Plan, Sample, Subject, Target
from handset.bench.setup import SOURCES, Setup
from handset.bench.testbed import Testbed, check_log
from handset.build import images
from handset.host import paths, processes
from handset.model.tree import Tree
from handset.target.qemu import arguments

CLOCKS = ("wall",)


def _edit_script(folder: Path, mark: str) -> None:
    with (folder / "init.rc").open("a") as file:
        file.write(f"\non boot\n    setprop debug.edit {mark}\n")


def _edit_policy(folder: Path, mark: str) -> None:
    (folder / "sepolicy").mkdir(exist_ok=True)
    (folder / "sepolicy/edit.te").write_text(f"type edit_{mark}_t, file_type;\n")


# Each case, its edit, and how many bare boots it may take
_CASES: dict[str, tuple[Callable[[Path, str], None] | None, int]] = {
    "warm": (None, 3),
    "init.rc edited": (_edit_script, 5),
    ".te edited": (_edit_policy, 5),
}


def plan(args: argparse.Namespace, setup: Setup) -> Plan:
    testbed = Testbed.build(setup)
    metrics = [
        Metric(case, "s", "ratio", target=Target("handset run", limit))
        for case, (_, limit) in _CASES.items()
    ]
    metrics += [Metric(f"{case}, CPU time", "s", "ratio") for case in _CASES]
    return Plan(
        f"Boot to power-off, {setup.recipe.kernel} kernel",
        metrics,
        [_bare(testbed), _handset(testbed)],
        center="median",
        facts=setup.facts(),
        notes=["The bare boot has no disk and no network, and its init powers off at once."],
    )


def _bare(testbed: Testbed) -> Subject:
    tree = Tree()
    tree.add_file("/init", testbed.setup.program("power_off", [SOURCES / "power_off.c"]))
    fitted = testbed.built.device
    argv: list[processes.Word] = ["timeout", str(testbed.setup.boot.timeout)]
    argv += arguments.machine_arguments(
        fitted.board, testbed.setup.boot, fitted.cpus, fitted.memory
    )
    argv += ["-kernel", testbed.built.kernel, "-initrd", images.ramdisk(tree)]
    argv += [
        "-append",
        f"console={fitted.board.console} quiet panic=-1",
        "-no-reboot",
        "-serial",
        "stdio",
    ]

    def measure(number: int) -> Sample:
        values: dict[str, float] = {}
        for case in _CASES:
            check_bare(_timed(case, argv, values))
        return Sample(values)

    return Subject("bare", measure, argv)


def check_bare(console: str) -> None:
    """A kernel that panics ends QEMU just as quickly."""
    if "reboot: Power down" not in console:
        raise InvalidRun(f"the bare boot did not power off: {console.strip()[-200:]}")


def _handset(testbed: Testbed) -> Subject:
    def measure(number: int) -> Sample:
        values: dict[str, float] = {}
        with tempfile.TemporaryDirectory() as scratch:
            folder, log = Path(scratch, "device"), Path(scratch, "log")
            ignore = shutil.ignore_patterns(".handset")
            shutil.copytree(testbed.setup.recipe.device, folder, symlinks=True, ignore=ignore)
            setup = testbed.setup.with_recipe(device=folder).with_boot(log=log)
            setup.product.build()
            for case, (edit, _) in _CASES.items():
                if edit:
                    edit(folder, str(time.time_ns()))  # a text that no cache has seen
                _timed(case, _run_true(setup), values)
                check_log(log.read_text())
        return Sample(values)

    return Subject("handset run", measure, [testbed.inputs, paths.PACKAGE])


def _run_true(setup: Setup) -> list[processes.Word]:
    argv: list[processes.Word] = ["env", f"PYTHONPATH={paths.PACKAGE.parent}", sys.executable]
    argv += ["-m", "handset", "run"]
    given = {**vars(setup.recipe), **vars(setup.boot)}
    names = ("device", "board", "kernel", "kernel_image", "cpus", "memory", "append", "timeout")
    for name in (*names, "log"):
        if value := given[name]:
            argv.append(f"--{name.replace('_', '-')}={value}")
    return [*argv, "--", "true"]


def _timed(case: str, argv: Sequence[processes.Word], values: dict[str, float]) -> str:
    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start, cpu_start = time.monotonic(), cpu()
    printed = processes.run(argv, inherit_environment=True)
    values[case] = time.monotonic() - start
    values[f"{case}, CPU time"] = cpu() - cpu_start
    return printed
