"""Runs the walk-through: each line of a `text` block is in the output of the `sh` block above."""

import os
import re
import subprocess

from handset import paths
from support.devices import TIMEOUT


def test_walkthrough(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/handset").symlink_to(paths.PRODUCT / "handset")
    env = {**os.environ, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    page = (paths.PRODUCT / "docs/walkthrough.md").read_text()
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert len(blocks) > 10

    for language, block in blocks:
        if language == "sh":
            done = subprocess.run(
                ["sh", "-ec", block],
                cwd=tmp_path,
                env=env,
                input="",
                capture_output=True,
                text=True,
                timeout=TIMEOUT,
            )
            assert done.returncode == 0, block + done.stdout + done.stderr
            if "ls -Z" in block:
                assert "SELinux logged" not in done.stderr
        else:
            for line in block.splitlines():
                assert line in " ".join(done.stdout.split())
