"""Where the product's own files, the cache and kept state live."""

import os
import re
from pathlib import Path

from handset.host.errors import HandsetError

PACKAGE = Path(__file__).resolve().parents[1]
# An installed package carries init/, sepolicy/ and the rest; a checkout has them at its top.
PRODUCT = PACKAGE / "product" if (PACKAGE / "product").is_dir() else PACKAGE.parents[1]
DEFAULT_DEVICE = PRODUCT / "device" / "handset"


def cache_dir() -> Path:
    folder = _xdg("XDG_CACHE_HOME", ".cache")
    if re.search(r"[\s:]", str(folder)):
        raise HandsetError(
            f"the kernel cannot be built in {folder}: the path has a blank or a colon",
            "set XDG_CACHE_HOME to another folder",
        )
    return folder


def state_dir(device: Path) -> Path:
    """Holds a device's kept /data and last log. It moves with the user's folder."""
    if device.is_relative_to(PRODUCT / "device"):
        return _xdg("XDG_STATE_HOME", ".local/state") / device.name
    return device / ".handset"


def _xdg(variable: str, default: str) -> Path:
    value = os.environ.get(variable, "")
    return (Path(value) if os.path.isabs(value) else Path.home() / default) / "sehandset"
