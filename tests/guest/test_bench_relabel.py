"""`handset bench relabel` runs, and notices a tool that did not do its work."""

import json

import pytest

from handset.bench.model import InvalidRun
from handset.bench.suites import relabel
from support.devices import handset_cli


def test_each_kind_of_method_labels_the_tree(tmp_path):
    methods = ["3U", "6UBW", "ours-T", "debian-T"]
    words = ["--rules", 150, "--files", 1, "--methods", ",".join(methods), "--runs", 1]
    done = handset_cli("bench", "relabel", *words, "--out", tmp_path)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    rows = json.loads((tmp_path / "relabel-wall.json").read_text())["rows"]
    assert [row["metric"]["name"] for row in rows[:2]] == ["150 rules, AVC 512", "150 rules, AVC 1"]
    assert all(row["cells"][name]["value"] > 0 for row in rows[:2] for name in methods)


def test_a_trial_counts_only_if_every_label_is_right():
    assert relabel.parse("nanoseconds 2500000 files 200 wrong 0\n", 200) == 2.5
    for text in ("nanoseconds 1 files 200 wrong 3", "nanoseconds 1 files 199 wrong 0", ""):
        with pytest.raises(InvalidRun):
            relabel.parse(text, 200)
