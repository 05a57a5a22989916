"""Device folders for tests, and the command line as a user runs it."""

import json
import re
import shutil
import subprocess
import sys
from textwrap import dedent

from handset.commands.new import copy_device
from handset.host import paths
from support import products

# Bounds a hang; it is no measure of speed.
TIMEOUT = 900
LAUNCHER = [sys.executable, str(paths.PRODUCT / "handset")]


class TestDevice:
    __test__ = False

    def __init__(self, folder, source=paths.DEFAULT_DEVICE):
        self.folder = folder
        copy_device(source, folder)

    def write(self, name, content, executable=False):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = dedent(content).lstrip("\n").encode()
        path.write_bytes(content)
        path.chmod(0o755 if executable else 0o644)
        return path

    def append(self, name, text):
        """Returns the number of the first added line."""
        path = self.folder / name
        old = path.read_text() if path.exists() else ""
        self.write(name, (old + dedent(text).lstrip("\n")).encode())
        return old.count("\n") + 1

    def replace(self, name, old, new):
        path = self.folder / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def set_features(self, *names):
        path = self.folder / "device.toml"
        line = f"features = {json.dumps(names)}"
        path.write_text(re.sub(r"(?m)^features = .*", line, path.read_text()))

    def add_program(self, name, *sources, flags=()):
        """Compiles C files into system/bin/NAME."""
        shutil.copy(products.program(name, sources, flags), self.folder / "system/bin" / name)


def handset_cli(*words, stdin=b"", **settings):
    argv = [*LAUNCHER, *map(str, words)]
    return subprocess.run(argv, input=stdin, capture_output=True, timeout=TIMEOUT, **settings)
