"""Builds the binary policy and the context files from the base policy and a device's additions."""

import pickle
import re
from dataclasses import dataclass
from pathlib import Path

from handset import paths
from handset.build import host, store
from handset.build.rc import Script
from handset.build.tree import Tree
from handset.errors import Diagnostic, SourceErrors
from handset.policy import checkpolicy, cil, entrypoints, file_contexts, macros
from handset.policy.cil import Listing
from handset.policy.entrypoints import EntryPoint, Start
from handset.policy.file_contexts import Labels
from handset.policy.macros import Line
from handset.policy.merge import Merge, merge
from handset.policy.mounts import Mount, Mounts
from handset.policy.sp.compiler import PathPolicy
from handset.policy.sp.layout import Layout
from handset.text import read_text

BASE = paths.PRODUCT / "sepolicy"
JOINED_FILES = ("property_contexts", "service_contexts", "seapp_contexts")

_MACROS = "macros/*.m4"
# checkpolicy wants its sections in this order: (the base policy's files, a device's).
_SECTIONS = (
    (_MACROS, "**/*.m4"),
    ("flask/classes", None),
    ("flask/initial_sids", None),
    ("flask/access_vectors", None),
    ("attributes.te", None),
    ("types/*.te", None),
    ("domains/*.te", "**/*.te"),
    ("neverallows.te", None),
    ("users", None),
    ("constraints", None),
    ("sid_contexts", None),
    ("fs_use", None),
    ("genfs_contexts", "genfs_contexts"),
    ("port_contexts", "port_contexts"),
)
_CONTEXT = re.compile(r"\w+:\w+:([\w.-]+)")
_PORTS = re.compile(r"portcon\s+\w+\s+(\d+)(?:\s*-\s*(\d+))?\s+\S+$")


@dataclass(frozen=True)
class CompiledPolicy:
    binary: Path  # what the guest loads
    unmerged: Path  # the policy as written; `binary` itself where files have labels of their own
    conf: Path  # checkpolicy's input for `unmerged`, with #line marks
    labels: Labels  # in the types of `unmerged`
    context_files: dict[str, Path]  # for the ramdisk's root
    mounts: tuple[Mount, ...]  # those with pathlabels=
    entry_points: tuple[EntryPoint, ...]
    merge: Merge | None
    warnings: tuple[Diagnostic, ...] = ()


@dataclass(frozen=True)
class _Inputs:
    device: Path
    variant: str
    mounts: Mounts
    starts: list[Start]
    by_path: PathPolicy
    layout: Layout


@dataclass(frozen=True)
class _Summary:
    """What a cached build knows beyond its files."""

    labels: Labels
    entry_points: tuple[EntryPoint, ...]
    warnings: tuple[Diagnostic, ...] = ()


def compile_policy(
    device_sepolicy: Path, variant: str, per_file_labels: bool, script: Script, tree: Tree
) -> CompiledPolicy:
    """Raises SourceErrors for faults in the sources, a broken neverallow among them."""
    mounts = Mounts(script, tree)
    by_path = read_path_policy(device_sepolicy)
    starts = by_path.with_programs(entrypoints.find_starts(script, tree), script, tree)
    layout = Layout(script, tree, starts)
    inputs = _Inputs(device_sepolicy, variant, mounts, starts, by_path, layout)
    sources = [BASE, str(BASE), device_sepolicy, str(device_sepolicy), Path(__file__).parent]
    key = [sources, variant, repr(mounts.all), repr(starts), layout.fingerprint()]
    built = store.cached("policy", key, lambda out: _build(inputs, out), "compiling the policy")
    summary: _Summary = pickle.loads((built / "summary").read_bytes())
    mounts.check_hard_links(tree, summary.labels)

    final, merged = built, None
    if not per_file_labels:
        named = _types_named_by(script)
        final = store.cached(
            "merged-policy",
            [built, sorted(named)],
            lambda out: _build_merged(built, summary.labels, mounts, named, out),
            "merging the policy's types",
        )
        merged = pickle.loads((final / "summary").read_bytes())
    return CompiledPolicy(
        binary=final / "se-policy",
        unmerged=built / "se-policy",
        conf=built / "policy.conf",
        labels=summary.labels,
        context_files={"file_contexts": final / "file_contexts"}
        | {name: built / name for name in JOINED_FILES},
        mounts=mounts.labelled,
        entry_points=summary.entry_points,
        merge=merged,
        warnings=(*summary.warnings, *mounts.idle_rules(tree, summary.labels)),
    )


def source_files(device_sepolicy: Path, name: str) -> list[Path]:
    """The files that make up one of the context files, the base policy's first."""
    if name == "file_contexts":
        base = _find(BASE, name) + _find(BASE, "domains/*.fc")
        return base + _find(device_sepolicy, name) + _find(device_sepolicy, "**/*.fc")
    return _find(BASE, name) + _find(device_sepolicy, name)


def read_path_policy(device_sepolicy: Path) -> PathPolicy:
    """The .sp files, the base policy's first. A device's include/ is searched before the base's."""
    own = [p for p in _find(device_sepolicy, "**/*.sp") if p.parent != device_sepolicy / "include"]
    includes = [device_sepolicy / "include", BASE / "include"]
    return PathPolicy(_find(BASE, "domains/*.sp") + own, includes)


def _find(folder: Path, pattern: str | None) -> list[Path]:
    """Hidden files, such as an editor's locks and backups, are not sources."""
    found = sorted(folder.glob(pattern)) if pattern else []
    return [p for p in found if not any(n.startswith(".") for n in p.relative_to(folder).parts)]


def _build(inputs: _Inputs, out: Path) -> None:
    host.require("m4", "checkpolicy")
    conf, binary = out / "policy.conf", out / "se-policy"
    labels = _read_labels(inputs.device)
    joined = {
        name: "".join(map(read_text, source_files(inputs.device, name))) for name in JOINED_FILES
    }
    defines = {"VARIANT": inputs.variant}
    lines = inputs.by_path.without_repeats(macros.expand(_read_sources(inputs), defines))

    # Entry points depend on what the policy says, so it is compiled first without them.
    lines = _narrowest_ports_first(lines)
    checkpolicy.compile_conf(checkpolicy.without_neverallows(lines), conf, binary)
    listing = Listing(binary)
    _check_contexts(labels, listing)
    labels = labels.renamed(listing.aliases)  # restorecon compares with the kernel's names
    mounted = {s.program for s in inputs.starts if inputs.mounts.point_of(s.program) != "/"}
    generated = entrypoints.generate(inputs.starts, labels, listing, mounted)
    te = macros.expand(macros.read_lines(_find(BASE, _MACROS)) + generated.te, defines)
    lines, labels = _insert_before("user", lines, te), generated.labels

    refined = inputs.by_path.refine(lines, labels, joined["property_contexts"], inputs.layout)
    labels, joined["property_contexts"] = refined.labels, refined.property_contexts
    lines = _insert_before("attribute", refined.lines, refined.attributes)
    lines = _insert_before("user", lines, refined.te) + refined.portcon
    lines = _insert_before("portcon", lines, refined.genfscon + inputs.mounts.genfscon(labels))
    checkpolicy.compile_conf(_narrowest_ports_first(lines), conf, binary)
    for name, text in {**joined, "file_contexts": labels.render()}.items():
        (out / name).write_text(text, encoding="utf-8")
    summary = _Summary(labels, generated.entry_points, refined.warnings)
    (out / "summary").write_bytes(pickle.dumps(summary))


def _build_merged(built: Path, labels: Labels, mounts: Mounts, named: set[str], out: Path) -> None:
    host.require("checkpolicy", "secilc")
    summary, statements, labels = merge(Listing(built / "se-policy"), labels, mounts, named)
    (out / "policy.cil").write_text(cil.render(statements), encoding="utf-8")
    version = str(checkpolicy.POLICY_VERSION)
    host.run(["secilc", "-c", version, "-o", "se-policy", "-f", "/dev/null", "policy.cil"], cwd=out)
    (out / "file_contexts").write_text(labels.render(), encoding="utf-8")
    (out / "summary").write_bytes(pickle.dumps(summary))


def _read_sources(inputs: _Inputs) -> list[Line]:
    generated = {
        "domains/*.te": inputs.by_path.declarations(),
        "neverallows.te": inputs.by_path.macro_calls(),
    }
    lines = []
    for base, added in _SECTIONS:
        lines += generated.get(base, [])
        lines += macros.read_lines(_find(BASE, base) + _find(inputs.device, added))
    return lines


def _read_labels(device: Path) -> Labels:
    labels, errors = Labels(), []
    for path in source_files(device, "file_contexts"):
        try:
            labels = labels.extended(file_contexts.parse(read_text(path), path))
        except SourceErrors as faults:
            errors += faults.diagnostics
    if errors:
        raise SourceErrors(errors)
    return labels


def _check_contexts(labels: Labels, policy: Listing) -> None:
    users = {name for _, name in policy.all("user")}
    errors = []
    for rule in labels.rules:
        if rule.context is None:
            continue
        user, role, name = rule.context.split(":")
        if policy.actual(name) not in policy.types:
            message, hint = (
                f"unknown type {name}",
                checkpolicy.unknown_type_hint(name, policy.types),
            )
        elif user not in users or role != "object_r":
            message, hint = (
                f"{rule.context} is not a file's context",
                f"use system_u:object_r:{name}",
            )
        else:
            continue
        errors.append(Diagnostic(rule.location, "error", message, hint))
    if errors:
        raise SourceErrors(errors)


def _insert_before(keyword: str, lines: list[Line], added: list[Line]) -> list[Line]:
    """Before the first statement with that keyword, or else at the end."""
    starts = (i for i, line in enumerate(lines) if line.text.split(maxsplit=1)[0] == keyword)
    at = next(starts, len(lines))
    return lines[:at] + added + lines[at:]


def _narrowest_ports_first(lines: list[Line]) -> list[Line]:
    """The first portcon that matches wins, so a device's port must precede the base's ranges."""
    ports = {i: found for i, line in enumerate(lines) if (found := _PORTS.match(line.text))}
    by_width = sorted(ports, key=lambda i: int(ports[i][2] or ports[i][1]) - int(ports[i][1]))
    moved = dict(zip(ports, by_width, strict=True))
    return [lines[moved.get(i, i)] for i in range(len(lines))]


def _types_named_by(script: Script) -> set[str]:
    statements = [*script.commands(), *(o for service in script.services for o in service.options)]
    return {name for s in statements for name in _CONTEXT.findall(" ".join(s.words))}
