"""Builds the binary policy and the context files from the sources of a device's layers."""

import pickle
import re
from dataclasses import dataclass
from pathlib import Path

from handset.host import paths, processes, store
from handset.host.errors import Diagnostic, SourceErrors
from handset.host.text import read_text
from handset.model.file_labels import FileLabels
from handset.model.labels import Labels
from handset.model.mounts import Mount
from handset.model.namespace import Namespace
from handset.model.script import Script
from handset.policy import (
    checkpolicy,
    entrypoints,
    idle_prefixes,
    loopholes,
    macros,
    neverallows,
    shields,
)
from handset.policy.entrypoints import EntryPoint, Start
from handset.policy.macros import Line
from handset.policy.merge import Merge, merge
from handset.policy.path_rules import PathRules
from handset.policy.sources import BASE, Sources
from handset.policy.sp import private_types
from handset.policy.sp.compiler import PathPolicy
from handset.selinux import cil, file_contexts
from handset.selinux.cil import Listing

# Each is made if some layer has a part of it.
JOINED_FILES = ("property_contexts", "service_contexts", "seapp_contexts")

_CODE = [paths.PACKAGE / name for name in ("model", "policy", "selinux")]
_MANY_SHIELDS = 200  # from here on, one more draft costs less than checking each
_CONTEXT = re.compile(r"\w+:\w+:([\w.-]+)")
_PORTS = re.compile(r"portcon\s+\w+\s+(\d+)(?:\s*-\s*(\d+))?\s+\S+$")


@dataclass(frozen=True)
class CompiledPolicy:
    binary: Path  # what the guest loads
    unmerged: Path  # the policy as written; `binary` itself where files have labels of their own
    conf: Path  # the source that the neverallows were checked on, with #line marks
    labels: Labels  # in the types of `unmerged`
    context_files: dict[str, Path]  # for the ramdisk's root
    mounts: tuple[Mount, ...]  # those with pathlabels=
    entry_points: tuple[EntryPoint, ...]
    merge: Merge | None
    warnings: tuple[Diagnostic, ...] = ()


@dataclass(frozen=True)
class _Inputs:
    sources: Sources
    variant: str
    namespace: Namespace
    starts: list[Start]
    by_path: PathPolicy


@dataclass(frozen=True)
class _Summary:
    """What a cached build knows beyond its files."""

    labels: Labels
    entry_points: tuple[EntryPoint, ...]
    warnings: tuple[Diagnostic, ...] = ()


def compile_policy(
    sources: Sources, variant: str, script: Script, namespace: Namespace, *, path_labels: bool
) -> CompiledPolicy:
    """Raises SourceErrors for faults in the sources, a broken neverallow among them."""
    path_rules, by_path = PathRules(namespace), sources.path_policy()
    starts = by_path.with_programs(entrypoints.find_starts(script.programs(), namespace), namespace)
    inputs = _Inputs(sources, variant, namespace, starts, by_path)
    files = [[path, str(path)] for files in sources.files.values() for path in files]
    key = [_CODE, files, variant, repr(starts), _fingerprint(namespace)]
    built = store.cached("policy", key, lambda out: _build(inputs, out), "compiling the policy")
    summary: _Summary = pickle.loads((built / "summary").read_bytes())
    path_rules.check_hard_links(summary.labels)

    final, merged = built, None
    if not path_labels:
        named = _types_named_by(script)
        final = store.cached(
            "merged-policy",
            [built, sorted(named)],
            lambda out: _build_merged(built, summary.labels, path_rules, named, out),
            "merging the policy's types",
        )
        merged = pickle.loads((final / "summary").read_bytes())
    return CompiledPolicy(
        binary=final / "se-policy",
        unmerged=built / "se-policy",
        conf=built / "policy.conf",
        labels=summary.labels,
        context_files={"file_contexts": final / "file_contexts"}
        | {name: built / name for name in JOINED_FILES if (built / name).exists()},
        mounts=path_rules.mounts,
        entry_points=summary.entry_points,
        merge=merged,
        warnings=(*summary.warnings, *path_rules.idle_rules(summary.labels)),
    )


def without_dontaudit(binary: Path) -> Path:
    """The same policy, but that it logs every denial."""

    def make(out: Path) -> None:
        statements = Listing.read(binary).statements
        loud = cil.map_rules(statements, lambda s: [] if s[0].startswith("dontaudit") else [s])
        cil.write_binary(loud, out / binary.name)

    return store.cached("loud-policy", [_CODE, binary], make) / binary.name


def _fingerprint(namespace: Namespace) -> str:
    """Changes whenever the compiler could come to another result."""
    entries = [(path, e.kind, e.target) for path, e in namespace.tree.entries.items()]
    return repr([entries, namespace.history, namespace.chosen, sorted(namespace.sockets)])


def _build(inputs: _Inputs, out: Path) -> None:
    processes.require("m4", "checkpolicy")
    sources, namespace, by_path = inputs.sources, inputs.namespace, inputs.by_path
    conf, binary = out / "policy.conf", out / "se-policy"

    def draft(lines: list[Line]) -> Listing:
        checkpolicy.compile_conf(checkpolicy.without_neverallows(lines), conf, binary)
        return Listing.read(binary)

    labels = _read_labels(sources.file_contexts())
    parts = {name: sources.named(name) for name in JOINED_FILES}
    joined = {name: "".join(map(read_text, files)) for name, files in parts.items() if files}
    defines = {"VARIANT": inputs.variant}
    written = _read_sources(sources, by_path)
    lines = macros.expand(written, defines)
    found = [
        *loopholes.in_statements(lines, inputs.variant),
        *loopholes.in_macros(written, lines, defines),
    ]
    if any(diagnostic.severity == "error" for diagnostic in found):
        raise SourceErrors(found)
    lines = _narrowest_ports_first(by_path.without_repeats(lines))

    # Entry points and private types depend on what the policy says, so it is first compiled bare.
    bare = draft(lines)
    _check_contexts(labels, bare)
    found += idle_prefixes.find(lines, bare.file_systems, namespace)
    labels = labels.renamed(bare.aliases)  # restorecon compares with the kernel's names
    if inputs.variant == "user":
        standard = _read_labels(sources.file_contexts(standard=True))
        lines = neverallows.widened(lines, loopholes.heirs(labels, standard, namespace, bare))
    file_labels = FileLabels(namespace, labels, bare.file_systems, has_path_labels=True)
    private = private_types.find(by_path.domains, file_labels, bare)
    mounted = {s.program for s in inputs.starts if namespace.mount_of(s.program).point != "/"}
    generated = entrypoints.generate(inputs.starts, labels, bare, mounted)
    te = macros.expand(macros.read_lines(sources.in_base("macros/*.m4")) + generated.te, defines)
    lines = _insert_before("user", lines, te + private_types.attributes(private, bare))
    labels, refined = generated.labels, None

    if by_path.domains:
        properties = joined["property_contexts"]
        refined = by_path.refine(draft(lines), private, labels, properties, namespace)
        labels, joined["property_contexts"] = refined.labels, refined.property_contexts
        lines = _insert_before("user", refined.with_wider_neverallows(lines), refined.te)
    lines = _insert_before("portcon", lines, PathRules(namespace).genfscon(labels))
    if shields.count(lines) > _MANY_SHIELDS:
        checkpolicy.compile_conf(shields.without_those_that_hold(lines, draft(lines)), conf, binary)
        checkpolicy.write_conf(lines, conf)  # `why` tries its proposals against all of them
    else:
        checkpolicy.compile_conf(lines, conf, binary)
    if refined:
        cil.write_binary(refined.statements(Listing.read(binary)), binary)

    for name, text in {**joined, "file_contexts": labels.render()}.items():
        (out / name).write_text(text, encoding="utf-8")
    found += refined.warnings if refined else ()
    summary = _Summary(labels, generated.entry_points, tuple(found))
    (out / "summary").write_bytes(pickle.dumps(summary))


def _build_merged(
    built: Path, labels: Labels, path_rules: PathRules, named: set[str], out: Path
) -> None:
    processes.require("checkpolicy")
    summary, statements, labels = merge(
        Listing.read(built / "se-policy"), labels, path_rules, named
    )
    cil.write_binary(statements, out / "se-policy")
    (out / "file_contexts").write_text(labels.render(), encoding="utf-8")
    (out / "summary").write_bytes(pickle.dumps(summary))


def _read_sources(sources: Sources, by_path: PathPolicy) -> list[Line]:
    """In the order in which checkpolicy wants its sections."""
    read, in_base = macros.read_lines, sources.in_base
    return [
        *read(in_base("macros/*.m4") + sources.in_layers(".m4")),
        *read([*sources.named("flask/classes"), BASE / "flask/initial_sids"]),
        *read([*sources.named("flask/access_vectors"), BASE / "attributes.te"]),
        *read(in_base("types/*.te")),
        *by_path.declarations(),
        *read(in_base("domains/*.te") + sources.in_layers(".te")),
        *by_path.macro_calls(),
        *read(BASE / name for name in ("neverallows.te", "users", "constraints")),
        *read([BASE / "sid_contexts", BASE / "fs_use"]),
        *read(sources.named("genfs_contexts") + sources.named("port_contexts")),
    ]


def _read_labels(files: list[Path]) -> Labels:
    labels, errors = Labels(), []
    for path in files:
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
