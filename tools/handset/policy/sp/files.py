"""Takes each statement about files to the part of the compiler that can express it."""

from collections.abc import Sequence
from dataclasses import replace

from handset.host.errors import Location
from handset.model.labels import Labels, Scope, is_below, path_problem
from handset.model.mounts import Labelling
from handset.model.namespace import Namespace
from handset.policy.entrypoints import interpreter_of
from handset.policy.sp.creation import add_transitions
from handset.policy.sp.model import Domain, Entry, Grant, PathRule, Reach, Temporary
from handset.policy.sp.output import Output
from handset.policy.sp.paths import PathTypes
from handset.policy.sp.pseudo import PROC_KINDS, PseudoFiles
from handset.policy.sp.regions import Regions
from handset.policy.sp.relabel import relabel
from handset.policy.sp.syntax import INIT_DOMAIN
from handset.policy.sp.vocabulary import (
    ADD,
    DEVICE_KINDS,
    FILE_KINDS,
    FOLLOW,
    KINDS,
    LAUNCH,
    PASS,
    REMOVE,
)
from handset.selinux.cil import Transition

PROPERTY_SOCKET = "/dev/socket/property_service"
BINDER_DEVICE = "/dev/binder"
_CONNECT, _USE_DEVICE = "o", "ro"


class FileRules:
    def __init__(
        self, domains: Sequence[Domain], labels: Labels, namespace: Namespace, output: Output
    ) -> None:
        self._labels = labels
        self._namespace = namespace
        self._output = output
        roots = {d.name: [namespace.tree.resolve(root) for root in d.device_roots] for d in domains}
        self._device_roots = roots
        self._regions = Regions(namespace, labels, roots)
        self._pseudo = PseudoFiles(namespace, output)
        self._temporaries: dict[tuple[str, str], Temporary] = {}
        for domain in domains:
            for temporary in domain.temporaries:
                self._add_temporary(domain, temporary)
        for domain in domains:
            for rule in domain.paths:
                self._add_path(domain.name, rule)
            for grant in domain.types:
                self._add_type(domain, grant)
            for grant in domain.filesystems:
                self._add_filesystem(domain, grant)
            for entry in domain.entries:
                self._add_entry(domain.name, entry)
            for _, at in domain.properties:
                self._imply(domain.name, PROPERTY_SOCKET, "sock_file", _CONNECT, at)
            for at in (grant.location for channel, grant in domain.peers if channel == "binder"):
                self._imply(domain.name, BINDER_DEVICE, "chr_file", _USE_DEVICE, at)

    def finish(self) -> Labels:
        """Writes the types and rules, and returns the labels that go with them."""
        self._regions.divide()
        types = PathTypes(self._regions, self._namespace, self._output)
        types.hold_denials()
        types.warn_of_renames()
        add_transitions(self._regions, self._temporaries, self._output)
        self._add_program_transitions()
        self._pseudo.finish()
        return relabel(self._regions, types)

    def _resolve(self, domain: str, path: str, at: Location, passing: bool = True) -> str:
        """The real path. The domain may follow the links that lead there."""
        real, links = self._namespace.tree.follow(path)
        if problem := path_problem(real):
            self._output.report(at, "error", f"{path} leads to a path that {problem}")
        for link in links if passing else ():
            self._regions.node(link).mark("lnk_file", domain, FOLLOW, at)
        return real

    def _imply(self, domain: str, path: str, kind: str, rights: str, at: Location) -> None:
        node = self._regions.node(self._resolve(domain, path, at))
        for right in rights:
            node.mark(kind, domain, right, at)

    def _reach(self, domain: str, mount_point: str, at: Location) -> None:
        self._regions.node(mount_point).mark("dir", domain, PASS, at)

    def _add_path(self, domain: str, written: PathRule) -> None:
        at = written.location
        rule = replace(written, path=self._resolve(domain, written.path, at, bool(written.letters)))
        mount, known = self._namespace.mount_of(rule.path), self._known_kinds(rule.path)
        devices = self._regions.covers_devices(domain, rule.path)
        if rule.reach is Reach.FILE and known == ("dir",):
            if self._namespace.kind_of(written.path) != "lnk_file" or not rule.letters:
                hint = f"write {written.path}/ for it alone, /* with its files or /** for the tree"
                self._output.report(at, "error", f"{written.path} is a directory", hint)
        elif rule.reach is not Reach.FILE and self._namespace.kind_of(rule.path) == "file":
            self._output.report(at, "error", f"{written.path} is not a directory")
        elif not mount.per_file:
            self._pseudo.add_path(domain, rule, mount, devices)
            if rule.letters:
                self._reach(domain, mount.point, at)
        elif self._labels.type_of(rule.path, known[0] if known else "file") is None:
            hint = "give it a context in sepolicy/file_contexts"
            self._output.report(at, "error", f"{written.path} has no label to start from", hint)
        elif known and known[0] in DEVICE_KINDS and rule.letters and not devices:
            message = f"{written.path} is a device, which allow covers only after allowdev"
            self._output.report(at, "warning", message, "add: allowdev -root /dev;")
        else:
            devices |= not rule.letters or any(
                is_below(root, rule.path) for root in self._device_roots[domain]
            )
            kinds = (*FILE_KINDS, *(DEVICE_KINDS if devices else ()))
            by_reach = {Reach.FILE: known or kinds, Reach.DIRECTORY: ("dir",)}
            self._regions.add(domain, rule, by_reach.get(rule.reach, ("dir", *kinds)))

    def _known_kinds(self, path: str) -> tuple[str, ...]:
        """What the image, the boot script or a tmpfs's file_contexts say that this very path is."""
        if known := self._namespace.kind_of(path):
            return (known,)
        if self._namespace.mount_of(path).labelling is not Labelling.INODE:
            return ()
        rules = {kind: self._labels.lookup(path, kind) for kind in KINDS}
        named = {kind: r for kind, r in rules.items() if r and r.scope is not Scope.TREE}
        if kinds := [
            k for k, rule in named.items() if rule.kind and rule.scope is not Scope.CHILDREN
        ]:
            return tuple(kinds)
        label = named["chr_file"].type if "chr_file" in named else None
        return (
            DEVICE_KINDS if "dev_type" in self._output.base.attributes.get(label or "", ()) else ()
        )

    def _add_type(self, domain: Domain, grant: Grant) -> None:
        if self._output.has_type(grant.name, grant.location):
            name = self._output.base.primary(grant.name)
            kinds = ("dir", *FILE_KINDS, *(DEVICE_KINDS if domain.device_roots else ()))
            kinds = PROC_KINDS if name in self._output.base.domains else kinds
            self._pseudo.grant(grant.location, domain.name, name, grant.letters, kinds)

    def _add_filesystem(self, domain: Domain, grant: Grant) -> None:
        points = [m.point for m in self._namespace.mounts.values() if m.fs_type == grant.name]
        devices = any(self._regions.covers_devices(domain.name, point) for point in points)
        self._pseudo.add_filesystem(domain.name, grant, devices)
        for point in points:
            self._reach(domain.name, point, grant.location)

    def _add_temporary(self, domain: Domain, temporary: Temporary) -> None:
        at, name = temporary.location, temporary.type
        directory = self._resolve(domain.name, temporary.directory, at)
        mount, origin = self._namespace.mount_of(directory), self._labels.type_of(directory, "dir")
        kinds: tuple[str, ...] = ("dir", *FILE_KINDS)
        earlier = self._temporaries.get((directory, domain.name))
        if earlier and earlier.type != name:
            message = f"its files in {directory} already get the type {earlier.type}"
            self._output.report(at, "error", message, f"see {earlier.location}")
        if mount.fs_type == "devpts" and (origin := self._pseudo.type_of_mount(mount, at)):
            kinds = ("chr_file",)
            self._pseudo.grant(at, domain.name, origin, frozenset(PASS), ("dir",))
            self._reach(domain.name, mount.point, at)
            if self._output.base.transition(domain.name, origin, "chr_file") is None:
                self._output.transition(at, Transition(domain.name, origin, "chr_file", name))
        elif mount.labelling is Labelling.INODE and origin:
            self._temporaries[directory, domain.name] = temporary
            self._imply(
                domain.name, directory, "dir", ADD + REMOVE * ("e" in temporary.letters), at
            )
        else:
            message = f"on {mount.point} a file's label does not depend on who creates it"
            hint = (
                f"give the daemon a directory of its own: allow {directory}/{domain.stem}/** r,w;"
            )
            self._output.report(at, "error", message, hint)
            return
        self._pseudo.grant(at, domain.name, name, temporary.letters | {"c"}, kinds)

    def _add_entry(self, domain: str, entry: Entry) -> None:
        if entry.path is None:
            return
        at = entry.location
        program = self._resolve(entry.parent, entry.path, at)
        self._resolve(domain, entry.path, at)  # a script is opened again by the name that was run
        if (
            self._namespace.kind_of(program) == "dir"
            or not self._namespace.mount_of(program).per_file
        ):
            self._output.report(at, "error", f"{entry.path} cannot be a program")
            return
        self._regions.node(program).entries[entry.parent, domain] = at
        self._imply(entry.parent, program, "file", LAUNCH, at)
        if interpreter := interpreter_of(self._namespace.tree, program):
            self._imply(entry.parent, interpreter, "file", LAUNCH, at)
            self._imply(domain, program, "file", "r", at)

    def _add_program_transitions(self) -> None:
        for node in self._regions.walk():
            label = node.slots[Scope.EXACT]["file"].type
            for (parent, domain), at in node.entries.items():
                by_hand = self._output.base.transition(
                    parent, self._output.origin(label), "process"
                )
                rivals = {new for old, new in node.entries if old == parent} | {by_hand or domain}
                if len(rivals) == 1 and not by_hand:
                    self._output.transition(at, Transition(parent, label, "process", domain))
                elif len(rivals) > 1 and parent != INIT_DOMAIN:  # init can choose, by `context`
                    other = min(rivals - {domain})
                    self._output.report(
                        at, "error", f"{node.path} already takes {parent} to {other}"
                    )
