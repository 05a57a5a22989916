"""Records as they come out of terminals, mails and other tools; and logs that cannot be read."""

import gzip
import io
import textwrap
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handset.explain import log_source
from handset.explain.log_source import Log
from handset.host.errors import SourceErrors
from handset.selinux import avc
from support.devices import handset_cli


def record(serial, name="index.html"):
    return (
        f"[   12.345678] audit: type=1400 audit(1700000000.123:{serial}): avc:  denied  "
        f'{{ read write open }} for  pid=70 comm="web" path="/data/www/{name}" dev="mtdblock0" '
        "ino=12 scontext=system_u:system_r:web_t tcontext=system_u:object_r:data_file_t "
        "tclass=file permissive=1"
    )


LINES = [record(1), record(2, "style.css")]
CLEAN = "\n".join(LINES) + "\n"


def understood(text):
    reading = avc.read(text)
    assert reading.damaged == ()
    return [(denial, dict(denial.fields)) for denial in reading.denials]


def doubts(data):
    return [(d.location.line, d.message) for d in Log.read(Path("log"), io.BytesIO(data)).doubts()]


@pytest.mark.parametrize(
    "bend",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " "),
        lambda text: text.replace("\n", ""),
        lambda text: text.replace("  ", " \xa0"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace("  ", "\t"),
        lambda text: text.replace("denied", "\x1b[1;31mdenied\x1b[0m"),
        lambda text: text.replace(" scontext", "\n    scontext").replace(" tclass", "\n\ttclass"),
        lambda text: textwrap.indent(textwrap.fill(text, 60), "> > "),
        lambda text: text.replace(
            "[   12.345678] audit: type=1400", "Jan 2 10:00 gw audit[7]: AVC"
        ),
    ],
)
def test_a_bent_log_reads_as_the_clean_one(bend):
    assert len(understood(CLEAN)) == 2
    assert understood(bend(CLEAN)) == understood(CLEAN)


@pytest.mark.parametrize("width", range(40, 133))
def test_records_folded_at_any_width(width):
    in_a_mail = [textwrap.wrap(line, width, break_long_words=False) for line in LINES]
    by_a_terminal = [[line[at : at + width] for at in range(0, len(line), width)] for line in LINES]
    for folded in (in_a_mail, by_a_terminal):
        assert understood("\n".join(map("\n".join, folded))) == understood(CLEAN)


def test_an_old_kernel_ends_its_records_at_the_class():
    text = CLEAN.replace(" permissive=1", "") + "[   13.0] eth0: link up\n"
    assert [(d.tclass, d.permissive) for d in avc.denials(text)] == [("file", False)] * 2


def test_ausearch_takes_the_quotes_off_names():
    text = (
        "type=AVC msg=audit(01/02/2026 10:00:00.123:45) : avc:  denied  { read } for  pid=70 "
        'comm=Web Content name={} dev="sda" scontext=u:r:web_t:s0 tcontext=u:object_r:x_t:s0 '
        "tclass=file permissive=0"
    ).replace("{}", "NAME")
    for name in ("my holiday.jpg", "2024", "a=b c"):
        (denial,) = avc.denials(text.replace("NAME", name))
        assert (denial.fields["comm"], denial.fields["name"]) == ("Web Content", name)


@pytest.mark.parametrize(
    "start",
    ["SELINUX_ERR ", "audit: type=1401 audit(1.0:3): ", "type=SELINUX_ERR msg=audit(1.0:3): ", ""],
)
@pytest.mark.parametrize("gap", [" ", "\n  "])
def test_a_refusal_without_an_avc_record(start, gap):
    fields = "op=security_bounded_transition seresult=denied oldcontext=u:r:a_t newcontext=u:r:b_t"
    reading = avc.read(f"{start}{fields.replace(' ', gap)}\n{CLEAN}")
    assert [text.endswith(fields) for text in reading.refusals] == [True]
    assert (len(reading.denials), reading.damaged) == (2, ())


def test_a_grant_is_no_denial():
    assert understood(CLEAN.replace("denied", "granted")) == []


@pytest.mark.parametrize("part", [slice(0, 90), slice(0, 200), slice(150, None)])
def test_a_record_that_is_cut_off_is_named(part):
    text = f"booting\n{record(1)[part]}\nbooted\n"
    assert doubts(text.encode()) == [(2, "this record is cut off or damaged")]


@pytest.mark.parametrize(
    "data",
    [
        *(CLEAN.encode(name) for name in ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp037")),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
    ids=range(6),
)
def test_what_is_no_utf8_text_is_never_called_clean(data):
    done = handset_cli("why", "-", stdin=data)
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"error: this is not UTF-8 log text" in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "kauditd_printk_skb: 12 callbacks suppressed\n",
        "handset: kernel=tuned variant=user\n[1.0] logd: mark audit(1.0:4000000000):\n",
        "handset: kernel=tuned variant=user\nhandset: the log is incomplete: logd is dead\n",
    ],
)
def test_a_log_with_holes_is_never_called_clean(text):
    done = handset_cli("why", "-", stdin=text.encode())
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"the log lacks records" in done.stderr


def test_an_empty_log_is_called_empty():
    assert handset_cli("why", "-").stdout == b"The log is empty, so it shows no denial.\n"


def test_a_log_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(log_source, "MAX_BYTES", 1 << 20)
    with open("/dev/zero", "rb") as endless, pytest.raises(SourceErrors, match="limit of 1 MiB"):
        Log.read(Path("log"), endless)


@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 30), st.text(max_size=5))))
def test_a_damaged_log_is_read_or_doubted(edits):
    text = CLEAN
    for at, length, new in edits:
        text = text[:at] + new + text[at + length :]
    found = doubts(text.encode())
    assert all(0 <= line <= len(text.splitlines()) for line, _ in found)
    if "scontext=system_u:system_r:" in text and "avc:  denied  {" in text:
        assert found or avc.denials(text)
