"""Where the policy's sources are: sepolicy/ of the product, then that of each layer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from handset.host import paths
from handset.model.layer import Kind, Layer
from handset.policy.sp.compiler import PathPolicy

BASE = paths.PRODUCT / "sepolicy"


@dataclass(frozen=True)
class Sources:
    layers: Sequence[Layer]

    @property
    def folders(self) -> list[Path]:
        return [BASE, *(layer.sepolicy for layer in self.layers)]

    def find(self, in_base: str, in_layers: str | None = None) -> list[Path]:
        """The files that match a pattern in the base policy, then another in the layers."""
        added = [_find(layer.sepolicy, in_layers) for layer in self.layers] if in_layers else []
        return [*_find(BASE, in_base), *(path for found in added for path in found)]

    def flask(self, name: str) -> list[Path]:
        """A class comes with the feature or the board whose kernel or daemon checks it."""
        folders = [BASE, *(each.sepolicy for each in self.layers if each.kind is not Kind.DEVICE)]
        return [path for folder in folders for path in _find(folder, f"flask/{name}")]

    def context_files(self, name: str) -> list[Path]:
        """Those that make up file_contexts, property_contexts or the like."""
        patterns = (name, "**/*.fc") if name == "file_contexts" else (name,)
        return [path for folder in self.folders for one in patterns for path in _find(folder, one)]

    def path_policy(self) -> PathPolicy:
        """The .sp files. A later layer's include/ is searched before an earlier one's."""
        includes = [folder / "include" for folder in reversed(self.folders)]
        files = self.find("domains/*.sp", "**/*.sp")
        return PathPolicy([path for path in files if path.parent not in includes], includes)


def _find(folder: Path, pattern: str) -> list[Path]:
    """Hidden files, such as an editor's locks and backups, are not sources."""
    found = sorted(folder.glob(pattern))
    return [p for p in found if not any(n.startswith(".") for n in p.relative_to(folder).parts)]
