"""A short seeded run of each libFuzzer target. SEHANDSET_FUZZ_SECONDS=N runs each for that long."""

import os
import re
import subprocess

import pytest

from handset.host import paths
from support import init_simulation as wire
from support.init_builds import fuzzer, rcparse

SECONDS = os.environ.get("SEHANDSET_FUZZ_SECONDS")
RUNS = 8000

SCRIPT = b"""import /d
on init && property:ro.boot.a=*
    loadpolicy /se-policy
    exec u:r:t root log -- /exit ${x:-1}
    mount ext4 /a /b ro wait x=1
    class_start default
service a /stubborn "b c" \\
        $$d
    socket s stream+listen 0660 root root u:r:t
    critical window=1 target=x
    timeout_period 1
    onrestart restart b
\fservice b /exit 1
    rlimit nofile 1 unlimited
on property:init.svc.b=running
    stop a
"""
REQUESTS = [
    wire.message_v1("a", "1"),
    wire.message(wire.SET_V2, "persist.a", "é"),
    wire.message(wire.SET, "ctl.start", "a"),
    wire.message(wire.LOAD, "", "/b"),
    wire.message(wire.SET, "ctl.restart", "a"),
    wire.message(wire.STATUS, "a"),
    wire.message(wire.GET, "a"),
    wire.message(wire.LIST),
    wire.message(wire.SET, "sys.powerctl", "reboot,x"),
]


def seeds(target):
    if target == "fuzz_properties":
        return [*REQUESTS, b"\f\f".join(REQUESTS)]
    shipped = [path.read_bytes() for path in sorted((paths.PRODUCT / "device").rglob("*.rc"))]
    return [SCRIPT, b"/dev/a /b ext4 ro,x wait", *shipped]


@pytest.mark.parametrize("target", ["fuzz_rc", "fuzz_properties"])
def test_fuzzer_finds_nothing(target, tmp_path):
    corpus, dictionary = tmp_path / "corpus", tmp_path / "words"
    corpus.mkdir()
    for number, seed in enumerate(seeds(target)):
        (corpus / str(number)).write_bytes(seed)
    dictionary.write_text("".join(f'"{word["name"]} "\n' for word in rcparse("--keywords")))
    length = [f"-max_total_time={SECONDS}"] if SECONDS else ["-seed=1", f"-runs={RUNS}"]
    argv = [fuzzer(target), *length, "-max_len=10000", f"-dict={dictionary}", corpus]

    result = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr[-6000:]
    summary = re.search(r"#\d+\s+DONE\s+cov: (\d+).*", result.stderr)
    print(summary[0])
    assert int(summary[1]) > 400, "the inputs no longer reach the code"
