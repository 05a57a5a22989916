"""The tool works from any folder once pip has installed it."""

import subprocess
import sys

import pexpect
import pytest

from handset.host import paths
from support.devices import TIMEOUT


def call(*argv, **settings):
    done = subprocess.run(argv, capture_output=True, text=True, timeout=TIMEOUT, **settings)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_tool(origin, tmp_path):
    pip = [sys.executable, "-m", "pip"]
    package = f"git+file://{paths.PRODUCT}"
    if origin == "wheel":
        call(*pip, "wheel", "--no-deps", "-w", tmp_path, paths.PRODUCT)
        (package,) = tmp_path.glob("*.whl")
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    call(*pip, "--python", tmp_path / "venv/bin/python", "install", package)
    tool = str(tmp_path / "venv/bin/handset")

    call(tool, "new", "my device", cwd=tmp_path)
    listing = call(tool, "run", "--device", "my device", "--", "ps", "-Z", cwd=tmp_path, input="")
    assert "system_u:system_r:lighttpd_t" in listing
    with pexpect.spawn(tool, ["boot", "--timeout", str(TIMEOUT)], cwd="/", timeout=TIMEOUT) as boot:
        boot.expect("# ")
        boot.sendline("getenforce; poweroff")
        boot.expect("Enforcing")
        boot.expect(pexpect.EOF)
    assert boot.exitstatus == 0
