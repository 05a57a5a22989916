"""One service's .sp file: watching the service, and adding what it turned out to need."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace

from handset.build import addition
from handset.host import progress
from handset.host.errors import HandsetError, SourceErrors, did_you_mean, source_error
from handset.learn import privileges, proposal, trace, workload
from handset.learn.files import propose_files
from handset.learn.proposal import Proposal
from handset.learn.service_facts import ServiceFacts
from handset.learn.workload import Outcome, Workload
from handset.model.device import Device
from handset.model.labels import type_of
from handset.model.script import Service
from handset.pipeline import Build, Product, Recipe
from handset.policy import entrypoints
from handset.policy.sources import Sources
from handset.policy.sp.model import Domain
from handset.policy.sp.syntax import is_nameable, quoted
from handset.selinux.query import Policy
from handset.target.qemu.guest import boot
from handset.target.qemu.options import BootOptions

TRACER = "/sbin/learn-trace"
LOGIN = Proposal("allowpriv login;", "its shells run in shell_t")
_SYSLOG = {"allow /dev/socket/log o;", "allowcom -unix logd_t w;"}
_SET_PROPERTY = {"allow /dev/socket/property_service o;", "allowcom -unix init_t w;"}
_CONTEXT = re.compile(r"system_u:system_r:[A-Za-z][A-Za-z0-9_]*_t")
# Only the learning boot has this. The tracer is no part of the device, so it is not confined.
_WATCHING_TE = """
daemon_domain(learn_tracer)
type learn_trace_t, file_type;
permissive learn_tracer_t;
dontaudit learn_tracer_t {{ domain file_type fs_type }}:{{ dir plain_files device_files }} *;
dontaudit learn_tracer_t domain:{{ process capability tcp_socket udp_socket }} *;
permissive {domain};
"""


class Session:
    def __init__(
        self, recipe: Recipe, options: BootOptions, service: str, command: Sequence[str]
    ) -> None:
        self._recipe = recipe
        # Each boot gets a throw-away copy of the device's first /data.
        self._options = replace(options, permissive=False, keep_data=False, wipe_data=True)
        self._blueprint = Product(recipe).blueprint
        self._service = self._find_service(service)
        self.workload = Workload(service, self._domain_of(self._service), tuple(command))
        self.file = self._blueprint.device.sepolicy / f"{service}.sp"
        self._added: list[Proposal] = []

    def _find_service(self, name: str) -> Service:
        script = self._blueprint.script
        if errors := [found for found in script.diagnostics if found.severity == "error"]:
            raise SourceErrors(errors)
        service, names = script.service(name), [service.name for service in script.services]
        if service is None:
            hint = did_you_mean(name, names) or f"the services are {', '.join(sorted(names))}"
            raise HandsetError(f"there is no service {name}", hint)
        return service

    def _domain_of(self, service: Service) -> str:
        stem = re.sub(r"[^A-Za-z0-9]", "_", service.name)
        hint = f"give it a domain of its own: context system_u:system_r:{stem}_t"
        if service.context is None:
            raise source_error(service.location, f"service {service.name} has no context", hint)
        context, policy = service.context.args[0], Policy(self._blueprint.policy.unmerged)
        domain = type_of(context)
        taken = policy.has_type(domain) and domain not in policy.expand("daemon")
        if taken or not _CONTEXT.fullmatch(context):
            raise source_error(
                service.context.location, f"{context} is not a daemon's context", hint
            )
        if "$" not in service.program and self._blueprint.tree.find(service.program) is None:
            raise source_error(service.location, f"{service.program} is not in the image")
        return domain

    def waiting_services(self) -> list[str]:
        """Other services whose domains do not exist yet, and which therefore cannot start."""
        policy = Policy(self._blueprint.policy.unmerged)
        return [
            service.name
            for service in self._blueprint.script.services
            if service.context
            and (domain := type_of(service.context.args[0])) != self.workload.domain
            if not policy.has_type(domain)
        ]

    def learn(self) -> tuple[Outcome, list[Proposal]]:
        """Watches one boot, and returns it with the lines that it added to the file."""
        first = self._opening()
        outcome, known, seen = self._watch(first)
        starts_shells = any(
            denial.source == known.name
            and "execute" in denial.permissions
            and known.is_like(denial.target, {"shell_exec_t"})
            for denial in outcome.denials
        )
        if starts_shells and "login" not in known.domain.privileges and not self._is_refused(LOGIN):
            # Without this line no login shell starts, not even from a permissive domain.
            first.append(LOGIN)
            outcome, known, seen = self._watch(first)
        denials = [denial for denial in outcome.denials if denial.source == known.name]
        denials += privileges.declared_needs(self._service, known)
        seen.uses += privileges.inherited_uses(seen, denials)
        found = [
            *propose_files(seen, known),
            *privileges.propose_network(seen, denials, known),
            *privileges.propose_privileges(denials, known),
        ]
        new = [
            one for one in _shortened(found) if not self._is_refused(one) and one not in self._added
        ]
        new = self._within_neverallows(first + new)
        self._save(new)
        return outcome, new

    def _opening(self) -> list[Proposal]:
        """The `program` line of a new file, unless the program is one that many share."""
        service = self._service
        assert service.context
        starts = entrypoints.find_starts(
            self._blueprint.script.programs(), self._blueprint.namespace
        )
        own = [s for s in starts if s.location == service.context.location and not s.multi_call]
        alone = own and sum(start.program == own[0].program for start in starts) == 1
        plain = alone and own[0].program != self._blueprint.tree.resolve("/system/bin/sh")
        plain = plain and is_nameable(service.program)
        known = self._written_domain(self._blueprint.device) is not None
        return [Proposal(f"program {quoted(service.program)};")] if plain and not known else []

    def _written_domain(self, device: Device) -> Domain | None:
        domains = Sources(device.layers).path_policy().domains
        return next((domain for domain in domains if domain.name == self.workload.domain), None)

    def _text(self) -> str:
        if self.file.exists():
            return self.file.read_bytes().decode()
        return "# Written by `handset learn`. Edit it freely: learning again only adds lines.\n"

    def _is_refused(self, one: Proposal) -> bool:
        return proposal.is_commented_out(one, self._text())

    def _merged(self, proposals: Sequence[Proposal]) -> bytes:
        return proposal.merge(self._text(), self.workload.domain, proposals).encode()

    def _save(self, proposals: list[Proposal]) -> None:
        self.file.parent.mkdir(exist_ok=True)
        target = self.file.resolve()
        draft = target.with_name(f".{target.name}.new")
        draft.write_bytes(self._merged(proposals))
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
        self._added += proposals

    def _with(self, proposals: Sequence[Proposal], files: addition.Files) -> Product:
        """The device with the proposals in a further file of its policy, and with `files`."""
        text = proposal.merge("", self.workload.domain, proposals)
        layer = addition.make({f"sepolicy/{self.file.name}": text, **files})
        return Product(self._recipe.with_addition(layer))

    def _run(self, build: Build, traced: bool) -> Outcome:
        with boot(build, self._options) as guest:
            return workload.run(guest, self.workload, traced)

    def _watch(self, proposals: list[Proposal]) -> tuple[Outcome, ServiceFacts, trace.Trace]:
        name = self.workload.domain
        start = f"exec system_u:system_r:learn_tracer_t -- {TRACER} {name} {workload.TRACE_FILE}"
        tracing: addition.Files = {
            f"root{TRACER}": trace.tracer(self._blueprint.device.platform),
            "init.rc": f"\non init\n    {start}\n",
            "sepolicy/learn-watching.te": _WATCHING_TE.format(domain=name),
        }
        watching = self._with(proposals, tracing).build(checked=False)
        domain = self._written_domain(watching.device)
        assert domain
        known = ServiceFacts(watching.blueprint, domain)
        outcome = self._run(watching, traced=True)
        seen = trace.parse(outcome.trace)
        if not seen.started:
            lines = [line for line in outcome.log.splitlines() if self.workload.service in line]
            hint = (
                "\n    ".join(["the log says:", *lines[-5:]])
                if lines
                else "`handset check` may say why"
            )
            raise HandsetError(f"service {self.workload.service} never ran in {name}", hint)
        return outcome, known, seen

    def _within_neverallows(self, proposals: list[Proposal]) -> list[Proposal]:
        """The proposals, with those that the build would refuse made comments."""
        while True:
            trial = self._with(proposals, {})
            try:
                _ = trial.as_written
                return proposals
            except SourceErrors as faults:
                file = trial.device.layers[-1].sepolicy / self.file.name
                lines = file.read_text(encoding="utf-8").splitlines()
                reasons = {
                    lines[fault.location.line - 1].strip(): _reason(fault.message)
                    for fault in faults.diagnostics
                    if fault.location.path == file
                }
                if not any(one.line in reasons for one in proposals):
                    raise
            proposals = [
                replace(one, withheld=reasons[one.line]) if one.line in reasons else one
                for one in proposals
            ]

    def enforce(self, *, checked: bool) -> tuple[Outcome, bool]:
        """Boots the device as it now is. False if an ordinary build would refuse it."""
        product = Product(self._recipe)
        try:
            build, builds = product.build(checked=checked and not self.waiting_services()), True
        except SourceErrors as faults:
            progress.note(str(faults))
            build, builds = product.build(checked=False), False
        return self._run(build, traced=False), builds


def _reason(message: str) -> str:
    promise = re.search(r"breaks the neverallow at (?:\S*/)?(\S+:\d+)", message)
    return f"it breaks the neverallow at {promise[1]}" if promise else message


def _shortened(proposals: list[Proposal]) -> list[Proposal]:
    """Pairs of lines that the language has a word for."""
    statements = {one.line for one in proposals}
    dropped, first = set(), []
    if statements >= _SYSLOG:
        dropped, first = set(_SYSLOG), [Proposal("include syslog.sp;")]
    if any(statement.startswith("allowprop ") for statement in statements):
        dropped |= _SET_PROPERTY
    return first + [one for one in proposals if one.line not in dropped]
