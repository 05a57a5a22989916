"""`handset why [LOG]`"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from handset.commands import json_output
from handset.commands.options import Options
from handset.explain import why, why_text
from handset.explain.label_index import LabelIndex
from handset.explain.log_source import Log
from handset.explain.remedy import additions
from handset.host import progress
from handset.host.errors import HandsetError, SourceErrors
from handset.model import board
from handset.pipeline import Product, Recipe
from handset.selinux import avc
from handset.target.qemu.transcript import last_log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        nargs="?",
        metavar="LOG",
        help="from dmesg, auditd, journalctl, logcat or --log; - is standard input. "
        "Default: the last boot's",
    )
    json_output.add_argument(parser)


def main(args: argparse.Namespace, options: Options) -> int:
    log = _read(args.source or options.boot.log, options.recipe.device)
    reading, doubts = avc.read(log.text), log.doubts()
    _introduce(log, options.recipe)
    explanation = why.Explanation()
    if reading.denials or reading.refusals:
        # Advice is about the sources, so the types are never merged here.
        product = Product(_as_booted(options.recipe, log))
        explanation = why.explain(LabelIndex(product.as_written), reading)
    elif doubts:
        raise SourceErrors(replace(doubt, severity="error") for doubt in doubts)

    if args.json:
        json_output.emit(
            "why",
            True,
            log=str(log.path),
            boot=log.boot or None,
            denials=[_as_json(answer) for answer in explanation.answers],
            refusals=explanation.refusals,
            warnings=[json_output.diagnostic(doubt) for doubt in doubts],
        )
    elif log.text.strip():
        print(why_text.render(explanation) or "Nothing was denied.")
    else:
        print("The log is empty, so it shows no denial.")
    for doubt in doubts:
        progress.note(str(doubt))
    return 0


def _read(source: str | Path | None, device: Path) -> Log:
    if source == "-":
        return Log.read(Path("standard input"), sys.stdin.buffer)
    if source is None:
        source = last_log(device)
        if not source.exists():
            hint = "boot it first, name another with --device, or name a log: handset why LOG"
            raise HandsetError(f"there is no log of a boot of {device}", hint)
    with open(source, "rb") as file:
        return Log.read(Path(source), file)


def _introduce(log: Log, recipe: Recipe) -> None:
    if log.boot:
        facts = ", ".join(f"{key} {value}" for key, value in log.boot.items() if key != "time")
        when = f" of {log.boot['time'].replace('T', ' ')}" if "time" in log.boot else ""
        progress.note(f"handset: explaining the boot{when} ({facts}), from {log.path}")
    if recipe.show_dontaudit and "dontaudit" not in log.boot:
        progress.note(
            "handset: warning: what dontaudit hides never reaches a log; "
            "give --show-dontaudit to the `run` or `boot` that makes it"
        )


def _as_booted(recipe: Recipe, log: Log) -> Recipe:
    if not log.boot:
        return replace(recipe, show_dontaudit=False)
    booted = log.boot.get("board")
    chosen = recipe.board or (booted if booted in board.OURS.names() else None)
    variant = log.boot["variant"]
    return replace(recipe.with_agent(), variant=variant, board=chosen, show_dontaudit=False)


def _as_json(answer: why.Answer) -> dict[str, object]:
    rule, remedy = answer.access.rule, answer.remedy
    return {
        "domain": rule.source,
        "services": answer.services,
        "tried": answer.tried,
        "subject": answer.access.subject,
        "count": len(answer.denials),
        "enforced": not all(denial.permissive for denial in answer.denials),
        "hidden": answer.is_hidden,
        "denied": [
            {"target": target, "class": cls, "permissions": sorted(permissions)}
            for (target, cls), permissions in answer.denied.items()
        ],
        "fix": {
            "kind": remedy.kind,
            "reason": remedy.reason or None,
            "add": [{"file": at.file, "lines": lines} for at, lines in additions([remedy]).items()],
        },
    }
