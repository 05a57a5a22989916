"""Names the feature that has what an error misses, if the device lacks that feature."""

import functools
import re
from collections.abc import Iterable
from dataclasses import replace

from handset.host.errors import Diagnostic, Location
from handset.host.text import read_text
from handset.model import feature as features
from handset.model.contents import Contents
from handset.model.device import Device
from handset.model.feature import Feature

_MISSED = re.compile(
    r"(?:unknown|there is no|has no) (?:type|domain|attribute|class|macro|user|group|service) "
    r"([\w-]+)|^attribute (\w+) is not declared|^(/\S+) is not in the image"
)
_DECLARED = re.compile(r"(?m)^(?:type|attribute|class|domain|service) ([\w-]+)|^define\(`(\w+)'")
_DAEMON = re.compile(r"(?m)^daemon_domain\((\w+)\)")


def hinted(diagnostics: Iterable[Diagnostic], device: Device) -> list[Diagnostic]:
    @functools.cache
    def absent() -> list[tuple[Feature, set[str]]]:
        return [(f, _names_in(f)) for f in features.ours() if f not in device.features]

    def with_hint(diagnostic: Diagnostic) -> Diagnostic:
        if found := _MISSED.search(diagnostic.message):
            name = "".join(found.groups(""))
            for feature, names in absent():
                if name in names:
                    settings = Location(device.folder / "device.toml")
                    add = f'add "{feature.name}" to features in {settings}'
                    hint = f"the feature {feature.name} has it: {add}"
                    return replace(diagnostic, hint=hint)
        return diagnostic

    return list(map(with_hint, diagnostics))


def _names_in(feature: Feature) -> set[str]:
    layer, contents = feature.layer, Contents()
    assert layer.settings
    contents.add(layer.settings)
    files = [*layer.sepolicy.rglob("*"), *layer.folder.glob("root/init.d/*.rc")]
    text = "".join(read_text(file) for file in files if file.is_file())
    return {
        *("".join(groups) for groups in _DECLARED.findall(text)),
        *(f"{stem}{ending}" for stem in _DAEMON.findall(text) for ending in ("_t", "_exec_t")),
        *contents.users,
        *contents.groups,
        *(f"/sbin/{path.rpartition('/')[2]}" for path in contents.ramdisk),
    }
