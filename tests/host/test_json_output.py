"""`--json`: one document, of the documented shape, with the exit code of the plain form."""

import json
import os

from support.devices import handset_cli

RECORD = (
    b'avc: denied { read } for pid=7 comm="logd" path="/data/a" scontext=system_u:system_r:logd_t '
    b"tcontext=system_u:object_r:data_file_t tclass=file permissive=0\n"
)


def document(*words, **settings):
    plain, done = handset_cli(*words, **settings), handset_cli(*words, "--json", **settings)
    found = json.loads(done.stdout)
    assert plain.returncode == done.returncode
    assert (found["format"], found["command"], found["ok"]) == (1, words[0], not done.returncode)
    return found


def test_check(minimal):
    assert document("check", "--device", minimal.folder)["findings"] == []
    line = minimal.append("init.rc", "on boot\n    start absent\n") + 1
    (found,) = document("check", "--device", ".", cwd=minimal.folder)["findings"]
    assert (found["file"], found["line"], found["severity"]) == ("init.rc", line, "error")
    assert "absent" in found["message"]


def test_why(minimal):
    found = document("why", "-", "--device", ".", stdin=RECORD, cwd=minimal.folder)
    (denial,) = found["denials"]
    assert (denial["domain"], denial["subject"], denial["count"]) == ("logd_t", "/data/a", 1)
    assert denial["denied"] == [{"target": "data_file_t", "class": "file", "permissions": ["read"]}]
    files = [added["file"] for added in denial["fix"]["add"]]
    assert files == ["sepolicy/logd.te", "sepolicy/file_contexts"]
    assert document("why", "-", stdin=b"fine\n")["denials"] == []


def test_policy(minimal):
    shown = document("policy", "show", "logd", "--device", minimal.folder)
    assert "/run/logd/**" in shown["may"]["append to"]
    assert any(entry["target"] == "log_file_t" for entry in shown["access"])
    steps = document("policy", "graph", "--device", minimal.folder)["transitions"]
    assert ("init_t", "logd_t") in {(step["source"], step["target"]) for step in steps}


def test_a_failure_is_a_document_too(tmp_path):
    (error,) = document("check", "--device", tmp_path)["errors"]
    assert (error["file"], "not a device folder" in error["message"]) == (None, True)
    (error,) = document("why", "-", stdin=RECORD.decode().encode("utf-16"))["errors"]
    assert (error["line"], "UTF-8" in error["message"]) == (1, True)


def test_an_ascii_locale_changes_nothing(minimal):
    minimal.write("system/etc/café", "")
    minimal.write("sepolicy/naïve.txt", "")
    minimal.write("sepolicy/file_contexts", "/system/etc/café system_u:object_r:system_lib_t\n")
    ascii_only = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = handset_cli("check", "--device", minimal.folder, env=ascii_only)
    assert (done.returncode, "naïve.txt" in done.stdout.decode()) == (0, True)
