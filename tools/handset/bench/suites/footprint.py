"""The flash and the RAM that SELinux takes, beside Debian's reference policy."""

import argparse
from dataclasses import replace
from pathlib import Path

from handset.bench import arguments, device, flash, memory, papers, reference_policy
from handset.bench.model import InvalidRun, Metric, Plan, Sample, Subject, Target
from handset.bench.rig import Rig, output
from handset.build import product, toybox
from handset.options import Options
from handset.policy.query import Policy
from handset.vm import guest as guests

CLOCKS = ("icount",)
KB = 1024
REFERENCE = "reference policy"
_REFERENCE_FILE = "/system/etc/reference-policy"


def _metric(name: str, *figures: float | None, limit: float | None = None) -> Metric:
    """`figures` are the embedded paper's, before and after tuning, and the Android paper's."""
    columns = (papers.EMBEDDED, papers.EMBEDDED_TUNED, papers.ANDROID)
    given = {paper: kb for paper, kb in zip(columns, figures, strict=False) if kb is not None}
    target = Target("tuned", limit) if limit else None
    return Metric(name, "KB", "difference", papers=given, target=target)


METRICS = [
    _metric("flash: kernel", 74, 74, 98_156 / KB, limit=85),
    _metric("flash: init, with libselinux", 482, 66),
    _metric("flash: commands", 375, 11),
    _metric("flash: policy", 1356, 60, 17_400 / KB),
    _metric("flash: context files"),
    _metric("flash: total", 2287, 211, limit=211),
    _metric("RAM: kernel and loaded policy", 5365, 465, 1232),
    _metric("RAM: of that, the rules' hash table", 252, 1),
    _metric("RAM: files on the ramdisk"),
    _metric("RAM: total", 5365, 465, 1232, limit=465),
    Metric("rules", "", compare="none", papers={papers.EMBEDDED_TUNED: 2000, papers.ANDROID: 533}),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_kernels(parser)
    parser.add_argument("--no-reference", action="store_true", help="leave Debian's policy out")


def plan(args: argparse.Namespace, options: Options) -> Plan:
    rigs = Rig.for_kernels(options, arguments.kernels(args))
    subjects = [_subject(name, rig) for name, rig in rigs.items()]
    facts = device.versions()
    if not args.no_reference:
        subjects.append(_reference(options, reference_policy.build()))
        facts |= device.versions(reference_policy.PACKAGE)
    libraries = flash.shared_libraries(next(iter(rigs.values())).built.product.tree)
    listed = ", ".join(f"{name} {size / KB:.0f} KB" for name, size in libraries.items())
    notes = [f"Apart from this, Debian's daemons bring {listed}."] if libraries else []
    return Plan("Footprint", METRICS, subjects, center="median", facts=facts, notes=notes)


def _files(rig: Rig) -> dict[str, int]:
    """The size of each part. `off` boots the images of `stock`, so its own are built apart."""
    tree, policy = rig.built.product.tree, rig.built.product.policy
    if rig.options.kernel == "off":
        commands = [toybox.build(selinux=False) / "toybox", flash.without_selinux("toolbox")]
        return {
            "init, with libselinux": flash.without_selinux("init").stat().st_size,
            "commands": sum(program.stat().st_size for program in commands),
            "policy": 0,
            "context files": 0,
        }
    names = ("toybox", "toolbox", "selinuxenabled")
    return {
        "init, with libselinux": flash.size(tree, "/init"),
        "commands": sum(flash.size(tree, f"/system/bin/{name}") for name in names),
        "policy": flash.size(tree, product.POLICY),
        "context files": sum(flash.size(tree, f"/{name}") for name in policy.context_files),
    }


def _rule_table(binary: Path | None) -> dict[str, float]:
    """Computed, not measured: the kernel does not tell the size of its table."""
    rules = 0
    if binary:
        policy = Policy(binary)
        access = policy.rules(kind="allow") + policy.rules(kind="dontaudit")
        rules = sum(not rule.booleans for rule in access)
        rules += sum(transition.name is None for transition in policy.type_transitions)
    return {"rules": rules, "RAM: of that, the rules' hash table": hash_table_bytes(rules) / KB}


def hash_table_bytes(rules: int) -> int:
    """As the kernel's avtab_alloc() has it, with pointers of four bytes."""
    slots = 1 << max(rules.bit_length() - 2, 1) if rules else 0
    return 4 * min(slots, 1 << 16)


def _on_ramdisk(files: dict[str, int]) -> float:
    return sum(size for part, size in files.items() if part != "commands") / KB


def _ram_less_files(rig: Rig, guest: guests.Guest) -> float:
    """What is in use, less the ramdisk's copy of the files that `_files` counts."""
    built = rig.built.product
    names = ["/init", product.POLICY, *(f"/{name}" for name in built.policy.context_files)]
    return memory.used_kb(rig, guest) - sum(flash.size(built.tree, name) for name in names) / KB


def _subject(name: str, rig: Rig) -> Subject:
    files = _files(rig)
    sizes = {"kernel": rig.built.kernel.stat().st_size, **files}
    fixed = {f"flash: {part}": size / KB for part, size in sizes.items()}
    fixed["flash: total"] = sum(fixed.values())
    fixed["RAM: files on the ramdisk"] = _on_ramdisk(files)
    fixed |= _rule_table(None if name == "off" else rig.built.product.policy.binary)

    def measure(number: int) -> Sample:
        with rig.seeded(number).boot() as guest:
            if name != "off" and (mode := output(guest, "getenforce").strip()) != "Enforcing":
                raise InvalidRun(f"SELinux is not enforcing, but {mode}")
            used = _ram_less_files(rig, guest)
        total = used + _on_ramdisk(files)
        return Sample({**fixed, "RAM: kernel and loaded policy": used, "RAM: total": total})

    return Subject(name, measure, [rig.inputs, fixed])


def _reference(options: Options, policy: Path) -> Subject:
    """`stock`, started with no policy and then given Debian's. That one knows none of our
    programs, so it stays permissive and its denials are no fault of the run."""
    folder = device.assemble(options, files={_REFERENCE_FILE[1:]: policy})
    append = f"{options.append} androidboot.selinux=disabled"
    rig = Rig.build(
        replace(options, device=folder, kernel="stock", kernel_image=None, append=append)
    )
    load = f"""set -e
        grep -q selinuxfs /proc/mounts || mount -t selinuxfs selinuxfs /selinux
        load_policy {_REFERENCE_FILE}
        test -d /selinux/class/x_drawable"""
    sizes = {"flash: kernel": rig.built.kernel, "flash: policy": policy}
    fixed = {row: file.stat().st_size / KB for row, file in sizes.items()} | _rule_table(policy)

    def measure(number: int) -> Sample:
        with rig.seeded(number).boot(expected=lambda denial: denial.permissive) as guest:
            output(guest, load)
            used = _ram_less_files(rig, guest)
        return Sample({**fixed, "RAM: kernel and loaded policy": used})

    return Subject(REFERENCE, measure, rig.inputs)
