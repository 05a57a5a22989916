"""`handset bench ablation` runs, and notices a probe that measured nothing."""

import json

import pytest

from handset.bench.model import InvalidRun
from handset.bench.suites import ablation
from support.devices import handset_cli


def test_a_column_has_a_figure_in_every_row(tmp_path):
    words = ["--columns", "tuned", "--rows", "null-read", "--out", tmp_path]
    done = handset_cli("bench", "ablation", *words)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    rows = json.loads((tmp_path / "ablation-icount.json").read_text())["rows"]
    assert len(rows) == 5
    assert all(row["cells"]["tuned"]["value"] > 0 for row in rows)


def test_a_missing_or_zero_figure_makes_the_run_invalid():
    assert ablation.parse("decision 9000\nlatency 7000\n", "latency") == 7000
    for text in ("decision 9000\n", "latency 0\n", ""):
        with pytest.raises(InvalidRun):
            ablation.parse(text, "latency")
