"""handset learn SERVICE [-- CMD...]"""

import argparse

from handset.commands.options import Options
from handset.host import progress
from handset.host.errors import Location, UsageError
from handset.learn.session import Session
from handset.learn.workload import Outcome
from handset.selinux.avc import Denial

# A new rule can lead the service, or its peers, on to something that the first boot did not reach.
MAX_ROUNDS = 3
MAX_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "handset learn SERVICE [options] [-- CMD ARG...]"
    parser.add_argument("service", metavar="SERVICE", help="a service that has a `context`")
    parser.set_defaults(command=[])


def main(args: argparse.Namespace, options: Options) -> int:
    if not options.product().kernel_config.has_selinux:
        raise UsageError("learning needs SELinux", "use --kernel tuned or stock")
    if options.recipe.variant != "userdebug":
        raise UsageError("learning needs the userdebug variant", "its result holds for both")
    session = Session(options.recipe.with_agent(), options.boot, args.service, args.command)
    for name in session.waiting_services():
        progress.note(f"handset: {name} has no domain yet and will not start; learn it next")

    for number in range(MAX_ROUNDS):
        with progress.step(f"watching {args.service}, with {session.workload.domain} permissive"):
            watched, new = session.learn()
        if number and not new:
            break
        for proposal in new:
            print(proposal.line, flush=True)
        progress.note(f"handset: {Location(session.file)}: {_counted(len(new), 'line')} added")
        with progress.step("booting again, enforcing"):
            enforced, builds = session.enforce(checked=options.checked)
        if not new or any(proposal.withheld for proposal in new) or not _denials(enforced, session):
            break
    return _verdict(session, watched, enforced) or int(not builds)


def _denials(outcome: Outcome, session: Session) -> list[Denial]:
    return [d for d in outcome.denials if session.workload.domain in (d.source, d.target)]


def _verdict(session: Session, watched: Outcome, enforced: Outcome) -> int:
    denials, status = enforced.denials, enforced.result.status if enforced.result else 0
    for denial in list(dict.fromkeys(denials))[:MAX_SHOWN]:
        thing = next((denial.fields[k] for k in ("path", "name") if k in denial.fields), "")
        names = " ".join(sorted(denial.permissions))
        progress.note(
            f"  {denial.source}: {names} on {denial.tclass} {denial.target} {thing}".rstrip()
        )
    if status and enforced.result:
        progress.note(
            (enforced.result.stdout + enforced.result.stderr)
            .decode(errors="replace")[-2000:]
            .rstrip()
        )
    what = "the workload" if enforced.result else session.workload.service
    verdict = f"ran with {_counted(len(denials), 'denial')}"
    if not enforced.ran:
        what, verdict = session.workload.service, "did not start"
    elif status:
        also = ", as it did while learning" if watched.result and watched.result.status else ""
        verdict += f", and failed with status {status}{also}"
    progress.note(f"handset: enforcing: {what} {verdict}")
    if denials:
        held = any(
            line.startswith("# allow") for line in session.file.read_text("utf-8").splitlines()
        )
        hint = f"see the lines that are commented out in {Location(session.file)}, or " * held
        progress.note(f"  hint: {hint}run `handset why --device DIR`")
    return int(bool(denials or status or not enforced.ran))


def _counted(number: int, noun: str) -> str:
    return f"{number or 'zero'} {noun}{'s' * (number != 1)}"
