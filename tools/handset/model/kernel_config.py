"""A kernel's options, and what they let it do."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from handset.host.errors import Location, source_error
from handset.host.text import read_text

_SETTING = re.compile(r'(CONFIG_\w+)\s*=\s*("(?:[^"\\]|\\.)*"|[\w-]+)\s*(?:#.*)?', re.ASCII)
_UNSET = re.compile(r"#\s*(CONFIG_\w+)\s+is\s+not\s+set", re.ASCII)


@dataclass(frozen=True)
class KernelConfig:
    settings: Mapping[str, str] = field(default_factory=dict)
    locations: Mapping[str, Location] = field(default_factory=dict)
    # False for a kernel that someone else has built, which may have further options.
    is_whole: bool = True

    @classmethod
    def read(cls, files: Iterable[Path]) -> "KernelConfig":
        """From a .config, or from fragments of which later lines win."""
        settings, locations = {}, {}
        for path in files:
            for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
                if found := _SETTING.fullmatch(line) or _UNSET.fullmatch(line):
                    settings[found[1]] = found[2] if found.re is _SETTING else "n"
                    locations[found[1]] = Location(path, number)
                elif line and not line.startswith("#"):
                    hint = "write CONFIG_NAME=y, =m, =n, a number, or a string in double quotes"
                    raise source_error(Location(path, number), "not a kernel option", hint)
        return cls(settings, locations)

    def with_settings(self, settings: Mapping[str, str]) -> "KernelConfig":
        return replace(self, settings={**self.settings, **settings})

    def has(self, option: str) -> bool:
        return self.settings.get(f"CONFIG_{option}", "n") != "n"

    def lacks(self, option: str) -> bool:
        return self.is_whole and not self.has(option)

    @property
    def has_selinux(self) -> bool:
        return self.has("SECURITY_SELINUX")

    @property
    def has_path_labels(self) -> bool:
        return self.has_selinux and self.has("SECURITY_SELINUX_PATH_LABELS")
