"""A host that the tool cannot work on gets one sentence."""

import ast
import platform
import sys

import pytest

from handset import __main__ as launcher
from handset.host import paths, support


def on_system(monkeypatch, **release):
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: release)


def complaint(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["handset", "check"])
    assert launcher.main() == 1
    [line] = capsys.readouterr().err.splitlines()
    return line


@pytest.mark.parametrize("version", ["12", "13"])
def test_debian_is_welcome(monkeypatch, version):
    on_system(monkeypatch, ID="debian", VERSION_ID=version)
    assert support.complaint() == ""


@pytest.mark.parametrize(("name", "version"), [("ubuntu", "24.04"), ("debian", "11"), ("arch", "")])
def test_another_system(monkeypatch, capsys, name, version):
    on_system(monkeypatch, ID=name, VERSION_ID=version, PRETTY_NAME=f"{name} {version}")
    said = complaint(monkeypatch, capsys)
    assert f"this host is {name}" in said and "Debian 12 or 13" in said


def test_an_older_python(monkeypatch, capsys):
    monkeypatch.setattr(sys, "version_info", (3, 10, 12))
    assert "this is Python 3.10, so run handset with Python 3.11" in complaint(monkeypatch, capsys)


def test_an_older_python_gets_as_far_as_the_sentence():
    on_the_way = ["__init__.py", "__main__.py", "host/__init__.py", "host/support.py"]
    for file in (paths.PRODUCT / "handset", *(paths.PACKAGE / name for name in on_the_way)):
        body = ast.parse(file.read_text(), feature_version=(3, 7)).body
        imports = [node for node in body if isinstance(node, ast.Import | ast.ImportFrom)]
        names = {alias.name for node in imports for alias in node.names}
        assert names <= {"gc", "io", "os", "platform", "sys", "main", "support"}, file
