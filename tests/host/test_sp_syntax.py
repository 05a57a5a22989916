"""The .sp parser: what it accepts, and what it says about the rest."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handset.host.errors import SourceErrors
from handset.policy.sp.model import Reach
from handset.policy.sp.syntax import parse
from support.sp import block


def read(folder, text, **includes):
    (folder / "include").mkdir(exist_ok=True)
    for name, content in includes.items():
        (folder / "include" / f"{name}.sp").write_text(content)
    (folder / "foo.sp").write_bytes(text.encode())
    return parse([folder / "foo.sp"], [folder / "include"])


def mistakes(folder, text, **includes):
    with pytest.raises(SourceErrors) as caught:
        read(folder, text, **includes)
    return [(d.location.line, f"{d.message}: {d.hint}") for d in caught.value.diagnostics]


def test_layout_is_free(tmp_path):
    text = '\ufeff{ domain foo_t; # why\r\n allow "/data/a b;/*" r , w;allow / s;\r\n deny /**; }'
    [domain] = read(tmp_path, text)
    assert [
        (r.path, r.reach, "".join(sorted(r.letters)), r.location.line) for r in domain.paths
    ] == [
        ("/data/a b;", Reach.CHILDREN, "aceort", 2),
        ("/", Reach.DIRECTORY, "s", 2),
        ("/", Reach.TREE, "", 3),
    ]


def test_blocks_of_one_domain_join_and_the_later_privilege_wins(tmp_path):
    text = block("foo_t", "include root.sp;") + block("foo_t", "denypriv cap_kill;")
    [domain] = read(tmp_path, text, root="allowpriv cap_chown,cap_kill;")
    assert {name: p.allowed for name, p in domain.privileges.items()} == {
        "cap_chown": True,
        "cap_kill": False,
    }


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("alow /a r;", "did you mean allow?"),
        ("allow /a;", "the form is: allow /data/www/** r,s;"),
        ("allow /a rw;", "write r,w"),
        ("allow /a q;", "unknown letter 'q'"),
        ("allow /a r,,s;", "empty item"),
        ("allow a/b r;", "not an absolute path"),
        ("allow /a/../b r;", "'..' component"),
        ("allow /a/*.log r;", "whole last name"),
        ("allow /a r\nallow /b r;", "';' is missing"),
        ("program /bin/*;", "does not name one file"),
        ("allownet -protocol tcp -port 70000 server;", "is not a port"),
        ("allownet -protocol tcp -port 90-80 server;", "is not a port"),
        ("allownet -protocol tcp -port 80 sever;", "did you mean server?"),
        ("allownet -protocol raw -port 80 server;", "allownet -protocol raw use;"),
        ("allowpriv cap_chwon;", "did you mean cap_chown?"),
        ("allowcom -sig bar_t r;", "choose from c, k, s, n, o"),
        ("allowbinder bar;", "write bar_t"),
        ("allowprop net.*;", "without a wildcard"),
        ("include nothing.sp;", "cannot include nothing.sp"),
        ("domain bar_t;", "a block of its own"),
    ],
)
def test_a_mistake_is_named_at_its_line(tmp_path, line, said):
    [(number, message)] = mistakes(tmp_path, block("foo_t", line))
    assert number == 3
    assert said in message


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{\ndomain foo_t;\n", "not closed"),
        ("allow /a r;", "outside a block"),
        ("{ allow /a r; }", "begins with the name of its domain"),
        ("{ domain my-daemon; }", "write my_daemon_t"),
        ('{ domain foo_t; allow "/a r; }', "quote is not closed"),
    ],
)
def test_a_broken_block(tmp_path, text, said):
    assert said in mistakes(tmp_path, text)[0][1]


def test_all_mistakes_come_at_once(tmp_path):
    found = mistakes(tmp_path, block("foo_t", "allow /a q;", "allow /b r;", "alow /c r;"))
    assert [line for line, _ in found] == [3, 5]


def test_includes_cannot_loop_or_explode(tmp_path):
    text = block("foo_t", "include n0.sp;")
    assert (
        "includes itself"
        in mistakes(tmp_path, text, n0="include n1.sp;", n1="include n0.sp;")[0][1]
    )
    doubling = {f"n{n}": f"include n{n + 1}.sp;" * 2 for n in range(40)}
    assert "more than 1000" in mistakes(tmp_path, text, **doubling, n40="")[0][1]


WORDS = (
    '{ } ; , " # \n domain foo_t allow deny allownet -protocol -port tcp 80 server /a /** r include'
)


@given(st.lists(st.sampled_from(WORDS.split(" ")), max_size=25))
def test_any_text_parses_or_is_refused_with_a_line(tmp_path_factory, words):
    try:
        domains = read(tmp_path_factory.getbasetemp(), "{ domain foo_t; " + " ".join(words) + " }")
        assert [domain.name for domain in domains] == ["foo_t"]
    except SourceErrors as faults:
        assert all(found.location.line >= 1 for found in faults.diagnostics)
