import pytest

from handset.bench.model import InvalidRun
from handset.bench.suites import init

STATUS = "RssAnon:\t {} kB\nvoluntary_ctxt_switches:\t{}\nnonvoluntary_ctxt_switches:\t7\n"
PRINTED = STATUS.format(100, 5) + "Times: 1.0 1.5 3.5\n" + STATUS.format(200, 40)
PRINTED += STATUS.format(200, 42) + "Running: 100\n"


def test_figures_are_per_service():
    assert list(init.parse(PRINTED, 100).values.values()) == [5000, 20000, 1024, 2]


def test_a_run_in_which_a_service_is_missing_is_invalid():
    with pytest.raises(InvalidRun):
        init.parse(PRINTED, 101)
