"""The rc files as init will see them, parsed on the host by init's own parser."""

import json
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from handset.host import paths, processes, store
from handset.host.errors import Diagnostic, Location
from handset.model.script import BOOT_SCRIPT, Action, Script, Service, Statement
from handset.model.tree import Tree


def parser() -> Path:
    """init's rcparse, built for the host."""
    source = paths.PRODUCT / "init"

    def make(out: Path) -> None:
        processes.require("gcc", "libc6-dev", "make")
        processes.run(["make", "-C", source, f"O={out}/obj", f"-j{processes.JOBS}", "rcparse"])
        (out / "obj/rcparse").rename(out / "rcparse")
        shutil.rmtree(out / "obj")

    return store.cached("rcparse", source, make) / "rcparse"


def parse_files(files: Sequence[Path]) -> Script:
    """Host files alone, without following their imports."""
    return _script(_run_parser(list(files)), Path)


def parse(tree: Tree, properties: Mapping[str, str]) -> Script:
    """The image's boot script with all that it imports. Locations name the host's files."""
    with tempfile.TemporaryDirectory() as folder:
        _stage(tree, Path(folder))
        settings = [word for item in properties.items() for word in ("-D", "=".join(item))]
        parsed = _run_parser(["--root", folder, *settings, BOOT_SCRIPT])

    def origin(path: str) -> Path:
        entry = tree.find(path)
        return entry.source if entry and entry.source else Path(path)

    return replace(_script(parsed, origin), constants=properties)


def _stage(tree: Tree, root: Path) -> None:
    """Copies out what an import can mean: rc files, and the ramdisk's other plain files."""
    for path, entry in tree.below("/"):
        staged = root / path[1:]
        on_ramdisk = not path.startswith(("/system/", "/data/"))
        if entry.kind == "symlink" and path.count("/") == 1:
            staged.symlink_to(tree.resolve(path)[1:] or ".")
        elif path.endswith(".rc") or (on_ramdisk and not entry.mode & 0o111):
            found = tree.find(path)
            if found and found.kind == "file":
                staged.parent.mkdir(parents=True, exist_ok=True)
                staged.write_bytes(found.read())


def _run_parser(words: Sequence[processes.Word]) -> Any:
    return json.loads(processes.run([parser(), "--json", *words], accept=(0, 1)))


def _script(parsed: Any, origin: Callable[[str], Path]) -> Script:
    def where(section: Any, item: Any = None) -> Location:
        return Location(origin(section["file"]), (item or section)["line"])

    def statements(section: Any, key: str) -> tuple[Statement, ...]:
        return tuple(Statement(where(section, s), tuple(s["words"])) for s in section[key])

    return Script(
        tuple(
            Action(where(a), a["event"] or "", a["conditions"], statements(a, "commands"))
            for a in parsed["actions"]
        ),
        tuple(
            Service(where(s), s["name"], tuple(s["args"]), s["valid"], statements(s, "options"))
            for s in parsed["services"]
        ),
        tuple(
            Diagnostic(where(d), d["severity"], d["message"], d.get("hint") or "")
            for d in parsed["diagnostics"]
        ),
    )
