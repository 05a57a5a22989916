"""`handset bench ablation` runs, and notices a probe that measured nothing."""

import json
import lzma

import pytest

from handset.bench.model import InvalidRun
from handset.bench.suites import ablation
from handset.build import kernel
from handset.model.recipe import Recipe
from support import products
from support.devices import handset_cli


def test_a_column_has_a_figure_in_every_row(tmp_path):
    words = ["--columns", "tuned", "--rows", "null-read", "--out", tmp_path]
    done = handset_cli("bench", "ablation", *words)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    rows = json.loads((tmp_path / "ablation-icount.json").read_text())["rows"]
    assert len(rows) == 5
    assert all(row["cells"]["tuned"]["value"] > 0 for row in rows)


def test_the_first_releases_columns_can_still_be_named():
    patches = ("0001", "0002", "0003", "0004", "0005-0006", "0006", "0007", "0008")
    assert {f"no-{number}" for number in patches} <= set(ablation.COLUMNS)


def test_a_patch_takes_effect_in_a_kernel_whose_options_are_those_of_another():
    stock = products.Product(Recipe(kernel="stock")).kernel_spec
    patched = ablation.COLUMNS[ablation.UNOPTIMISED][1](stock)
    assert patched.config == stock.config
    for spec, is_patched in ((stock, False), (patched, True)):
        image = kernel.build(spec).image.read_bytes()
        start = image.rindex(b"\xfd7zXZ\0")
        unpacked = lzma.LZMADecompressor().decompress(image[start:])
        assert (b"avtab_rules_per_slot" in unpacked) == is_patched


def test_a_missing_or_zero_figure_makes_the_run_invalid():
    assert ablation.parse("decision 9000\nlatency 7000\n", "latency") == 7000
    for text in ("decision 9000\n", "latency 0\n", ""):
        with pytest.raises(InvalidRun):
            ablation.parse(text, "latency")
