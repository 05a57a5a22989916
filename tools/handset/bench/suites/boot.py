"""`handset run -- true`, warm and after an edit, against a bare boot of the same kernel."""

import argparse
import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from handset import paths
from handset.bench import device
from handset.bench.model import InvalidRun, Metric, Plan, Sample, Subject, Target
from handset.bench.rig import Rig, check_log
from handset.board import BOARD
from handset.build import host, images, product, toolchain
from handset.build.tree import Tree
from handset.options import Options
from handset.vm import qemu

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


def plan(args: argparse.Namespace, options: Options) -> Plan:
    rig = Rig.build(options)
    metrics = [
        Metric(case, "s", "ratio", target=Target("handset run", limit))
        for case, (_, limit) in _CASES.items()
    ]
    metrics += [Metric(f"{case}, CPU time", "s", "ratio") for case in _CASES]
    return Plan(
        f"Boot to power-off, {options.kernel} kernel",
        metrics,
        [_bare(rig), _handset(rig)],
        center="median",
        facts=device.versions(),
        notes=["The bare boot has no disk and no network, and its init powers off at once."],
    )


def _bare(rig: Rig) -> Subject:
    tree = Tree()
    tree.add_file("/init", toolchain.program("power_off", [device.SOURCES / "power_off.c"]))
    fitted = rig.built.product.device
    argv: list[host.Word] = ["timeout", str(rig.options.timeout)]
    argv += qemu.machine_arguments(rig.options, fitted.cpus, fitted.memory)
    argv += ["-kernel", rig.built.kernel, "-initrd", images.ramdisk(tree)]
    argv += ["-append", f"console={BOARD.console} quiet panic=-1", "-no-reboot", "-serial", "stdio"]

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


def _handset(rig: Rig) -> Subject:
    def measure(number: int) -> Sample:
        values: dict[str, float] = {}
        with tempfile.TemporaryDirectory() as scratch:
            folder, log = Path(scratch, "device"), Path(scratch, "log")
            ignore = shutil.ignore_patterns(".handset")
            shutil.copytree(rig.options.device, folder, symlinks=True, ignore=ignore)
            options = replace(rig.options, device=folder, log=log)
            product.build(options)
            for case, (edit, _) in _CASES.items():
                if edit:
                    edit(folder, str(time.time_ns()))  # a text that no cache has seen
                _timed(case, _run_true(options), values)
                check_log(log.read_text())
        return Sample(values)

    return Subject("handset run", measure, [rig.inputs, paths.PACKAGE])


def _run_true(options: Options) -> list[host.Word]:
    argv: list[host.Word] = ["env", f"PYTHONPATH={paths.PACKAGE.parent}", sys.executable]
    argv += ["-m", "handset", "run"]
    for name in ("device", "kernel", "kernel_image", "cpus", "memory", "append", "timeout", "log"):
        if value := getattr(options, name):
            argv.append(f"--{name.replace('_', '-')}={value}")
    return [*argv, "--", "true"]


def _timed(case: str, argv: Sequence[host.Word], values: dict[str, float]) -> str:
    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start, cpu_start = time.monotonic(), cpu()
    printed = host.run(argv, inherit_environment=True)
    values[case] = time.monotonic() - start
    values[f"{case}, CPU time"] = cpu() - cpu_start
    return printed
