"""Installs the optional Python packages of `bench` and `test` into the cache on first use."""

import importlib.util
import site
import sys
import tomllib
from pathlib import Path

from handset.host import paths, processes, store


def environment(*extras: str) -> Path:
    """A virtual environment with these extras of pyproject.toml. Run its `bin/python -m ...`."""
    project = tomllib.loads((paths.PRODUCT / "pyproject.toml").read_text())["project"]
    wanted = sorted(name for extra in extras for name in project["optional-dependencies"][extra])

    def make(out: Path) -> None:
        if importlib.util.find_spec("ensurepip") is None:
            processes.require("python3-venv")
        processes.run([sys.executable, "-m", "venv", out])
        processes.run(
            [out / "bin/python", "-m", "pip", "install", *wanted], inherit_environment=True
        )

    inputs = [wanted, sys.version, sys.base_prefix]
    title = f"installing Python packages for {' and '.join(extras)}"
    return store.cached("-".join(["python", *extras]), inputs, make, title)


def make_importable(extra: str, module: str) -> None:
    """Lets this process import an extra, of which `module` is a part."""
    if importlib.util.find_spec(module) is None:
        (packages,) = environment(extra).glob("lib/python*/site-packages")
        site.addsitedir(str(packages))
