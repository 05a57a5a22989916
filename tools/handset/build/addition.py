"""Makes the layer that `learn`, `audit` or `bench` lays over a device for its own boots.

It lives in the cache, so nothing is written to the user's folder.
"""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from handset.host import store


@dataclass(frozen=True)
class Link:
    target: str


# By their places in the layer, such as system/bin/foo: a file to copy, a text or a link.
# The text of init.rc is appended to the device's.
Files = Mapping[str, Path | str | Link]


def make(files: Files, packages: Sequence[str] = ()) -> Path:
    every = {**files, "device.toml": f"packages = {json.dumps(list(packages))}\n"}

    def write(out: Path) -> None:
        for name, source in every.items():
            place = out / name
            place.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(source, Link):
                place.symlink_to(source.target)
            elif isinstance(source, Path):
                shutil.copy(source, place)
            else:
                place.write_text(source, encoding="utf-8", errors="surrogateescape")

    inputs = {name: [s.target] if isinstance(s, Link) else s for name, s in every.items()}
    return store.cached("addition", inputs, write)
