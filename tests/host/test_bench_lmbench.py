"""Reading lmbench's output, and the guards around a confined run."""

import pytest

from handset import cli
from handset.bench import confinement, testbed
from handset.bench.lmbench import rows, script
from handset.bench.model import InvalidRun

# As printed in a guest that counts instructions
PRINTED = """\
@ null-read
clock x1000
Simple read: 295.0939 microseconds
@ create
clock x10
0k\t251\t10000\t12500
1k\t167\t7485\t9988
@ read-256
clock x1000
: 1839.1709 microseconds
@ pipe-megabyte
clock x200
Pipe bandwidth: 8.00 MB/sec
@ rotate-read
read: 1516.0 nanoseconds
write: 1738.2 nanoseconds
stat: 2583.6 nanoseconds
fstat: 654.2 nanoseconds
open-close: 3675.6 nanoseconds
"""
EXPECTED = {
    "null-read": 295.0939,
    "create": 10_000,
    "unlink": 8_000,
    "read-256": 1839.1709,
    "pipe-megabyte": 625_000,
    "rotate-stat": 2583.6,
}


def test_latencies_and_rates_become_instructions():
    assert script.read(PRINTED, list(EXPECTED), icount=True) == pytest.approx(EXPECTED)


def test_the_wall_clock_gives_microseconds():
    printed = "@ pipe\nclock x100\nPipe latency: 14864.2 microseconds\n"
    assert script.read(printed, ["pipe"], icount=False) == pytest.approx({"pipe": 148.642})


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("Simple read", "/dev/zero: Permission denied\nSimple read", "said: /dev/zero: Perm"),
        ("Simple read: 295.0939 microseconds\n", "", "null-read has no result"),
        ("10000\t12500", "-1\t-1", "create said"),
        ("clock x200\n", "", "did not get the fast clock"),
        ("@ null-read", "write: No space left\n@ null-read", "preparing the files"),
        (PRINTED[PRINTED.index("@ rotate") :], "", "rotate-read did not run"),
    ],
)
def test_a_tool_that_complains_or_is_silent_spoils_the_run(old, new, reason):
    with pytest.raises(InvalidRun, match=reason):
        script.read(PRINTED.replace(old, new), list(EXPECTED), icount=True)


def test_only_the_wall_clock_may_lose_a_difference():
    printed = '@ switch-2\nclock x{}\n\n"size=16k ovr=1563.32\n4 10898\n'
    chosen = ["switch-2", "switch-4"]
    assert script.read(printed.format(100), chosen, icount=False) == {"switch-4": 108.98}
    with pytest.raises(InvalidRun, match="switch-2 has no result"):
        script.read(printed.format(1000), chosen, icount=True)


def test_every_figure_of_a_paper_and_every_target_belongs_to_a_row():
    named = {row for figures in rows.PAPERS.values() for row in figures} | set(rows.LIMITS)
    assert named <= set(rows.NAMES)


def test_a_misspelt_row_is_wrong_usage(capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.main(["bench", "lmbench", "--rows", "null-*,fstta"])
    assert "did you mean fstat?" in capsys.readouterr().err


def denial(serial, name=confinement.FORBIDDEN_NAME, permissive=0):
    return (
        f'audit(1.0:{serial}): avc:  denied  {{ append }} for  name="{name}" '
        "scontext=system_u:sysadm_r:bench_t tcontext=system_u:object_r:data_file_t "
        f"tclass=file permissive={permissive}\n"
    )


def test_the_trial_must_be_refused_once_and_only_under_a_module():
    confinement.check("refused", [denial(1)])
    confinement.check("allowed", None)
    for trial, records, reason in [
        ("allowed", [denial(1)], "was allowed"),
        ("refused", None, "was refused"),
        ("refused", [], "0 records"),
        ("refused", [denial(1), denial(2, "other")], 'name="other"'),
    ]:
        with pytest.raises(InvalidRun, match=reason):
            confinement.check(trial, records)


def test_any_other_denial_or_a_lost_record_spoils_the_run():
    testbed.check_log(denial(1), confinement.is_trial)
    for log, reason in [
        (denial(1) + denial(2, "other"), 'name="other"'),
        (denial(1, permissive=1), "permissive=1"),
        (denial(1) + denial(3), "record 2 is missing"),
    ]:
        with pytest.raises(InvalidRun, match=reason):
            testbed.check_log(log, confinement.is_trial)
