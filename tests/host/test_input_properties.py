"""Whatever a user types gives a result, or a message with its line; never a traceback."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from handset.explain import why, why_text
from handset.explain.label_index import LabelIndex
from handset.host.errors import SourceErrors
from handset.host.text import read_text
from handset.policy.sp import syntax
from handset.selinux import avc, file_contexts, property_contexts
from support import products

REUSES_A_FOLDER = settings(
    max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
SP = """{ domain foo_t; program /system/bin/foo; include daemon.sp; allow "/data/a b/**" r,w;
deny /data/x; allowtmp -dir /tmp -name auto r,w; allownet -protocol tcp -port 80,90-99 server;
allowcom -unix logd_t w; allowpriv cap_chown; allowprop net.; allowfs proc r; # note
}"""
CONTEXTS = r"""/data/a\.b(/.*)? -d system_u:object_r:a_t
/dev/tty[0-9]+ -c system_u:object_r:b_t # note
/data/\x20/[^/]* <<none>>
net. system_u:object_r:c_t exact"""
RECORD = (
    'audit(1.0:1): avc: denied { read open } for pid=1 comm="x" path="/data/www/a" name=2A '
    "property=a.b src=80 scontext=system_u:system_r:logd_t tcontext=system_u:object_r:data_file_t "
    "tclass=file permissive=0\nSELINUX_ERR op=security_compute_sid invalid_context=u:r:a_t"
)
WORDS = st.sampled_from(
    [*'{};,"#*/\\()[]:=. \n\r\t\0\ufeff\xa0', "..", "9" * 5000, "dir", "sysfs_t"]
)


@st.composite
def mistyped(draw, text):
    for _ in range(draw(st.integers(1, 6))):
        at, length = draw(st.integers(0, len(text))), draw(st.integers(0, 12))
        text = text[:at] + draw(WORDS | st.text(max_size=4)) + text[at + length :]
    return text


def assert_result_or_located_message(file, data, parse):
    file.write_bytes(data if isinstance(data, bytes) else data.encode())
    try:
        parse()
    except SourceErrors as errors:
        assert errors.diagnostics
        for found in errors.diagnostics:
            assert found.location.path == file
            assert 1 <= found.location.line <= len(file.read_bytes().splitlines()) + 1


@REUSES_A_FOLDER
@given(mistyped(SP) | st.binary())
def test_path_policy(tmp_path, data):
    file = tmp_path / "foo.sp"
    assert_result_or_located_message(file, data, lambda: syntax.parse([file], []))


@REUSES_A_FOLDER
@given(mistyped(CONTEXTS) | st.binary())
def test_context_files(tmp_path, data):
    file = tmp_path / "contexts"

    def parse():
        list(property_contexts.read_lines(read_text(file)))
        for rule in file_contexts.parse(read_text(file), file):
            (again,) = file_contexts.parse(f"{rule.line}\n", file)
            assert (again.path, again.scope, again.suffix) == (rule.path, rule.scope, rule.suffix)

    assert_result_or_located_message(file, data, parse)


@pytest.fixture(scope="module")
def index():
    return LabelIndex(products.blueprint())


@settings(max_examples=25)
@given(st.lists(mistyped(RECORD), min_size=10, max_size=20))
def test_any_log_is_explained_in_printable_lines(index, records):
    reading = avc.read("\n".join(records))
    text = why_text.render(why.explain(index, reading))
    assert bool(text) == bool(reading.denials or reading.refusals)
    assert text.replace("\n", "").isprintable()
