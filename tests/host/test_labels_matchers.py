"""file_contexts: the build's matcher, the guest's, and libselinux's regular expressions."""

import contextlib
import ctypes
import random
import stat
import subprocess
from pathlib import Path

import pytest

from handset.host.errors import SourceErrors
from handset.model.labels import KIND_FLAGS, Labels, escape
from handset.selinux.file_contexts import parse
from support.sanitized import build_driver

MODES = {
    "file": stat.S_IFREG,
    "dir": stat.S_IFDIR,
    "lnk_file": stat.S_IFLNK,
    "chr_file": stat.S_IFCHR,
    "blk_file": stat.S_IFBLK,
    "sock_file": stat.S_IFSOCK,
    "fifo_file": stat.S_IFIFO,
}
NAMES = ["a", "ab", "a-b", "a.b", "a b", "a+", "é", "tty", "tty1", "tty12", "ttyS1", "tty1p2"]
SUFFIXES = ["[0-9]*", "[0-9]+", "[0-9]", ".*", "[^/]*", "S?[0-9]", "[0-9]p[0-9]+", "[a-zS]+.*"]
BAD_PATTERNS = [
    r"/data/.*\.log",
    "/data/(a|b)",
    "/data/www/.*",
    "/data/*",
    "/data/log[0-9]*",
    "/data/www/(/.*)?",
    "/data/www/",
    "/data//www",
    "/data/../etc",
    "/(/.*)?",
    "data/www",
    "^/data$",
    r"/data/\d",
    r"/data/\x00",
    "/data/a\\",
    "/dev/tty[0-9",
    "/dev/tty[0-9]{2}",
    "/dev/.*/tty",
    "/dev/tty[^0-9]",
    "/data/[^/]*/x",
]


@pytest.fixture(scope="module")
def c_matcher(tmp_path_factory):
    """Runs init's matcher, under sanitizers, on a file's bytes and (path, kind) pairs."""
    source = Path(__file__).with_name("file_labels_driver.c")
    driver = build_driver(
        source,
        "linux/file_labels.c",
        "linux/files.c",
        "rc/base.c",
        flags=["-Wl,--wrap=calloc,--wrap=realloc"],
    )
    rules = tmp_path_factory.mktemp("matcher") / "file_contexts"

    def run(text, queries=(), failing_allocation=0):
        rules.write_bytes(text.encode())
        lines = "".join(f"{MODES[kind]:o} {path}\n" for path, kind in queries)
        done = subprocess.run(
            [driver, rules, str(failing_allocation)], input=lines.encode(), capture_output=True
        )
        assert done.returncode in (0, 3), done.stderr.decode()
        return done.stdout.decode().splitlines()

    return run


@contextlib.contextmanager
def libselinux_matcher(rules):
    class Option(ctypes.Structure):
        _fields_ = (("type", ctypes.c_int), ("value", ctypes.c_char_p))

    library = ctypes.CDLL("libselinux.so.1")
    library.selabel_open.restype = ctypes.c_void_p
    selabel_opt_path = 3
    option = Option(selabel_opt_path, bytes(rules))
    handle = ctypes.c_void_p(library.selabel_open(0, ctypes.byref(option), 1))
    assert handle

    def matches(path, kind):
        found = ctypes.c_void_p()
        failed = library.selabel_lookup_raw(handle, ctypes.byref(found), path.encode(), MODES[kind])
        library.freecon(found)
        return not failed

    yield matches
    library.selabel_close(handle)


def labels_of(text):
    return Labels(parse(text, Path("file_contexts")))


def random_path(rng):
    return "/".join(["", rng.choice(["dev", "data"]), *rng.choices(NAMES, k=rng.randrange(3))])


def random_rules(rng, count):
    lines = {}
    for _ in range(count):
        path = random_path(rng)
        endings = ["", "/[^/]*", "(/.*)?", *(SUFFIXES if path.startswith("/dev/") else [])]
        pattern = escape(path) + rng.choice(endings)
        if rng.random() < 0.05:
            pattern = rng.choice(["/", "/.*", "/[^/]*", "/dev/.*", "/dev/[a-z]+"])
        flag = rng.choice(["", "", "--", "-d", "-c"])
        context = "<<none>>" if rng.random() < 0.1 else f"u:r:t{rng.randrange(50)}"
        lines[pattern, flag] = f"{pattern} {flag} {context}\n"
    return "".join(lines.values())


def random_queries(rng, count):
    kinds = ["file", "dir", "chr_file"]
    tails = ["", "", "", "/x", "/x/y", "1", "S"]
    return [(random_path(rng) + rng.choice(tails), rng.choice(kinds)) for _ in range(count)]


@pytest.mark.parametrize("seed", range(25))
def test_python_and_c_choose_the_same_rule(c_matcher, seed):
    rng = random.Random(seed)
    text = random_rules(rng, rng.choice([5, 40, 300]))
    labels, queries = labels_of(text), [("/", "dir"), *random_queries(rng, 800)]
    expected = [str((rule := labels.lookup(*query)) and rule.context) for query in queries]
    assert c_matcher(text, queries)[: len(queries)] == expected
    assert labels_of(labels.render()).render() == labels.render() and len(set(expected)) > 1


def test_a_rule_covers_what_libselinux_matches_with_it(tmp_path):
    rng = random.Random(1)
    queries, matched = random_queries(rng, 400), 0
    for line in random_rules(rng, 150).replace("<<none>>", "u:r:t").splitlines():
        (tmp_path / "rule").write_text(line + "\n")
        labels = labels_of(line)
        with libselinux_matcher(tmp_path / "rule") as matches:
            for query in queries:
                assert bool(labels.lookup(*query)) == matches(*query), (line, query)
                matched += matches(*query)
    assert matched > 1000


SPECIFICITY = r"""
/data/app/one       u:r:exact
/data/app/one    -d u:r:exact_dir
/data/app/[^/]*     u:r:children
/data/app/own(/.*)? u:r:own_tree
/data/app(/.*)?     u:r:app
/data/app/skip      <<none>>
/dev/tty[0-9]*   -c u:r:tty
/dev/t.*            u:r:short_stem
/dev/[^/]*          u:r:device
/.*                 u:r:default
"""
EXPECTED = {
    ("/data/app/one", "file"): "u:r:exact",
    ("/data/app/one", "dir"): "u:r:exact_dir",
    ("/data/app/two", "file"): "u:r:children",
    ("/data/app/two/deep", "file"): "u:r:app",
    ("/data/app/own", "dir"): "u:r:own_tree",
    ("/data/app", "dir"): "u:r:app",
    ("/data/app-private", "dir"): "u:r:default",
    ("/data/app/skip", "file"): "None",
    ("/dev/tty7", "chr_file"): "u:r:tty",
    ("/dev/tty7", "file"): "u:r:short_stem",
    ("/dev/tun/0", "chr_file"): "u:r:short_stem",
    ("/dev/null", "chr_file"): "u:r:device",
    ("/", "dir"): "u:r:default",
}


@pytest.mark.parametrize("order", [1, -1])
def test_the_most_specific_rule_wins_in_any_order(c_matcher, order):
    text = "\n".join(SPECIFICITY.splitlines()[::order])
    labels = labels_of(text)
    assert {query: str(labels.lookup(*query).context) for query in EXPECTED} == EXPECTED
    assert c_matcher(text, EXPECTED)[: len(EXPECTED)] == list(EXPECTED.values())


def test_every_kind_matches_itself_alone(c_matcher):
    text = "".join(f"/x {flag} u:r:{kind}\n" for kind, flag in KIND_FLAGS.items())
    assert c_matcher(text, [("/x", kind) for kind in MODES])[:7] == [f"u:r:{k}" for k in MODES]


@pytest.mark.parametrize("pattern", BAD_PATTERNS)
def test_other_patterns_are_refused_with_a_form_that_works(c_matcher, pattern):
    text = f"# a comment\n\n{pattern} u:r:t\n"
    with pytest.raises(SourceErrors) as raised:
        labels_of(text)
    (error,) = raised.value.diagnostics
    assert error.location.line == 3
    offered = [word.rstrip(",;") for word in error.hint.split() if word.startswith("/")]
    assert len(offered) >= 3 and all(labels_of(f"{form} u:r:t").rules for form in offered)
    assert c_matcher(text)[0].startswith("3: unsupported pattern")


@pytest.mark.parametrize("line", ["/a", "/a -x u:r:t", "/a foo_t", "/a -- u:r:t extra"])
def test_malformed_lines_are_refused(c_matcher, line):
    with pytest.raises(SourceErrors, match="file_contexts:2: error"):
        labels_of(f"/b u:r:t\n{line}")
    assert c_matcher(f"/b u:r:t\n{line}")[0].startswith("2: ")


def test_one_file_cannot_give_a_pattern_two_labels():
    with pytest.raises(SourceErrors, match=r":2: error: /a\\.b has another label on line 1"):
        labels_of("/a.b u:r:one\n/a\\.b u:r:two\n")


def test_a_later_file_overrides_a_pattern_for_every_kind():
    base = labels_of("/a -- u:r:base\n/b u:r:base\n")
    labels = base.extended(labels_of("/a u:r:device\n/b -d u:r:device\n").rules)
    found = [labels.type_of(*query) for query in [("/a", "file"), ("/b", "dir"), ("/b", "file")]]
    assert found == ["device", "device", "base"]


def test_the_guest_reads_files_as_people_save_them(c_matcher):
    text = "\ufeff# don't, é\r\n\t/a\t--\tu:r:a  # why\r\n\r\n/b u:r:b \t"
    assert c_matcher(text, [("/a", "file"), ("/b", "dir")])[:2] == ["u:r:a", "u:r:b"]
    assert c_matcher("/a u:r:a\n\0/b u:r:b\n") == ["0: it holds a NUL byte"]


def test_each_distinct_context_is_validated_once(c_matcher):
    text = "".join(f"/{number} u:r:t{number % 3}\n" for number in range(3000))
    assert c_matcher(text) == [f"validated u:r:t{number}" for number in range(3)]


def test_a_failed_allocation_is_reported_and_leaks_nothing(c_matcher):
    outcomes = [c_matcher("/a u:r:a\n", [("/a", "file")], number)[0] for number in range(1, 9)]
    failures = outcomes[: outcomes.index("u:r:a")]
    assert len(failures) >= 4 and all("memory" in failure for failure in failures)
